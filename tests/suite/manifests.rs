//! Tests of reading Kubernetes manifests in the forms that users keep them in.

use serde_json::Value;

use crate::lab::{Lab, assert_has, clockwork, rows};
use crate::reference::reference;

pub fn hpa(min: u32, max: u32, metric: &str) -> String {
    object("v2", "", &format!("minReplicas: {min}, maxReplicas: {max}, metrics: [{metric}]"))
}

pub fn resource(name: &str, target: &str) -> String {
    format!("{{ type: Resource, resource: {{ name: {name}, target: {{ {target} }} }} }}")
}

pub fn external(name: &str, target: &str) -> String {
    format!("{{ type: External, external: {{ metric: {{ name: {name} }}, target: {{ {target} }} }} }}")
}

fn object(version: &str, metadata: &str, spec: &str) -> String {
    format!(
        "apiVersion: autoscaling/{version}\nkind: HorizontalPodAutoscaler\nmetadata: {{ name: web, {metadata} }}\n\
         spec: {{ scaleTargetRef: {{ kind: Deployment, name: web }}, {spec} }}\n"
    )
}

fn at_half_cpu() -> String {
    hpa(1, 40, &resource("cpu", "type: Utilization, averageUtilization: 50"))
}

/// A scenario of four pods at 75% CPU, whose load trebles after two minutes.
fn rising() -> String {
    clockwork("20m", "['0s', 300], ['2m', 900], ['8m', 100]", "replicas = 4")
}

fn changes(manifest: &str, flags: &[&str]) -> Vec<(u32, u32)> {
    let lab = Lab::new();
    lab.write("s.toml", rising()).write("p.yaml", manifest);
    lab.run(&[&["run", "s.toml", "-p", "p.yaml", "--out", "out"], flags].concat());
    lab.changes()
}

#[test]
fn every_version_and_wrapping_decides_alike() {
    let expected = changes(&at_half_cpu(), &[]);
    assert_eq!(expected[0], (0, 6));
    let old_metrics = r#"[{"type": "Resource", "resource": {"name": "cpu", "targetAverageUtilization": 50}}]"#;
    let annotated = format!("annotations: {{ autoscaling.alpha.kubernetes.io/metrics: '{old_metrics}' }}");
    for manifest in [
        object("v1", "", "maxReplicas: 40, targetCPUUtilizationPercentage: 50"),
        object("v1", &annotated, "maxReplicas: 40"),
        object("v2beta1", "", &format!("maxReplicas: 40, metrics: {old_metrics}")),
        at_half_cpu().replace("v2", "v2beta2") + "status: { desiredReplicas: 9 }",
        format!("---\napiVersion: v1\nkind: Service\n--- \n{}---\n", at_half_cpu()).replace('\n', "\r\n"),
        format!("apiVersion: v1\nkind: List\nitems:\n- {}", at_half_cpu().replace('\n', "\n  ")),
    ] {
        assert_eq!(changes(&manifest, &[]), expected, "{manifest}");
    }
}

#[test]
fn settings_reach_what_a_manifest_leaves_to_defaults() {
    let bare = object("v2", "", "maxReplicas: 40");
    let half = "policy.spec.metrics.0.resource.target.averageUtilization=50";
    assert_eq!(changes(&bare, &["--set", half]), changes(&at_half_cpu(), &[]));
    // The load falls at 8m, and the sample at 8m15s is the first to show it.
    let falls = |setting| *changes(&at_half_cpu(), &["--set", setting]).last().unwrap();
    assert_eq!(falls("policy.spec.behavior.scaleDown.stabilizationWindowSeconds=0").0, 495);
    assert_eq!(falls("policy.controller.downscale_stabilization=2m").0, 600);
}

#[test]
fn a_deployment_overrides_the_request_and_the_run_says_so() {
    let deployment = "---\nkind: Deployment\nmetadata: { name: web }\n\
        spec: { template: { spec: { containers: [{ name: web, resources: { requests: { cpu: 500m } } }] } } }";
    let manifest = at_half_cpu() + deployment;
    // 150% of the request asks for 12, and one step may double.
    assert_eq!(changes(&manifest, &[])[0], (0, 8));
    let said = Lab::new().write("p.yaml", manifest).run(&["inspect", "p.yaml"]).stderr;
    assert_has(&said, &["overrides the scenario's cpu: request 500m, no limit"]);
}

#[test]
fn a_decision_shows_its_arithmetic_in_the_words_of_kubectl() {
    let lab = Lab::new();
    lab.write("hpa.yaml", at_half_cpu()).simulate(&rising(), "manifest = 'hpa.yaml'", &[]);
    let log = lab.decisions();
    assert_eq!(log[0].text("reason"), "DesiredWithinRange");
    assert_has(log[0].text("explanation"), &["cpu resource utilization", "75% / 50% x 4 pods asks for 6"]);
    assert!(log.iter().any(|row| row.text("reason") == "ScaleDownStabilized"));
}

#[test]
fn our_guard_can_stand_behind_a_manifest() {
    let lab = Lab::new();
    let policy = "manifest = 'hpa.yaml'\nguard = { kind = 'manual', from = '7m' }";
    let run = lab.write("hpa.yaml", at_half_cpu()).simulate(&rising(), policy, &[]);
    assert!(run["final_replicas"] == run["peak_replicas"] && run["deferred"] > 0.0);
    assert_eq!(lab.decisions().last().unwrap().text("reason"), "guard");
}

#[test]
fn what_cannot_be_run_is_refused_with_the_way_out() {
    let lab = Lab::new();
    lab.write("s.toml", rising());
    let two = format!("{}---\n{}", at_half_cpu(), at_half_cpu().replace("name: web,", "name: api,"));
    for (manifest, words) in [
        (hpa(1, 9, &external("sqs.depth", "type: Value, value: 6")), &["[metrics.names]", "\"sqs.depth\" = "][..]),
        (format!("{{{{- if .Values.enabled }}}}\n{}{{{{- end }}}}", at_half_cpu()), &["helm template"]),
        (two, &["2 autoscalers", "p.yaml#web"]),
        (at_half_cpu().replace("maxReplicas", "maxreplicas"), &["did you mean `maxReplicas`"]),
    ] {
        lab.write("p.yaml", manifest).refuses(&["run", "s.toml", "-p", "p.yaml"], words);
    }
}

#[test]
fn replay_prints_a_row_for_each_sync() {
    let pods = r#"[{"count": 4, "phase": "Running", "ready": true, "started": -900, "requests": {"cpu": 1},
        "metrics": {"cpu": {"value": 0.9, "t": 0, "window": 15}}}]"#;
    let lab = Lab::new();
    lab.write("p.yaml", at_half_cpu())
        .write("syncs", format!(r#"{{"t": 0, "replicas": 4, "pods": {pods}}}"#).replace('\n', ""));
    let printed = lab.run(&["replay", "p.yaml", "syncs"]).stdout;
    assert!(printed.starts_with("t,desired,reason\n") && rows(&printed)[0]["desired"] == 8.0);
    lab.write("syncs", "{\"t\": 0}").refuses(&["replay", "p.yaml", "syncs"], &["syncs:1", "replicas"]);
}

/// Checks the replica bounds of a public manifest, and that the notes printed about it contain all of `words`.
#[track_caller]
pub fn assert_reads(file: &str, bounds: [u32; 2], words: &[&str]) {
    let finished = Lab::new().run(&["inspect", &reference(&format!("data/manifests/{file}")), "--format", "json"]);
    let facts: Value = serde_json::from_str(&finished.stdout).unwrap();
    assert!(facts["min"] == bounds[0] && facts["max"] == bounds[1], "{file}: {facts}");
    assert_has(&finished.stdout, words);
}

#[test]
#[ignore = "needs the reference data"]
fn public_files_of_the_other_loops_are_read() {
    let said = |file: &str| Lab::new().run(&["inspect", &reference(&format!("data/manifests/{file}"))]).stderr;
    assert_has(&said("23-vpa-with-deployment.yaml"), &["request 100m", "100m to 1,000m CPU", "to 500Mi"]);
    assert_has(&said("28-karpenter-nodepool.yaml"), &["consolidates after 1m", "100 CPUs"]);
}

#[test]
#[ignore = "needs the reference data"]
fn public_hpa_files_read_as_their_projects_mean_them() {
    let cpu = |percent: u32| format!("cpu resource utilization (percentage of request) at {percent}%");
    assert_reads("01-hpa-v1-minimal.yaml", [1, 10], &[&cpu(50)]);
    assert_reads("02-hpa-v1-kubectl-dump.yaml#cartservice-memory-hpa", [2, 100], &["on memory", "at 60%\""]);
    assert_reads("03-hpa-v2beta1-with-status.yaml", [1, 40], &["on memory", "at 150%", &cpu(80)]);
    assert_reads("04-hpa-v2beta2-with-deployment.yaml", [9, 20], &[&cpu(40), "no cpu request"]);
    assert_reads("05-hpa-v2-deployment-service.yaml", [1, 5], &[&cpu(70), "request 250m, limit 250m"]);
    assert_reads("06-hpa-v2-external-request-rate.yaml", [5, 25], &["external metric", "at 5 a pod"]);
    assert_reads("07-hpa-v2-scale-down-behavior.yaml", [1, 5], &["at 4 a pod"]);
    assert_reads("08-hpa-v2-three-metrics.yaml", [1, 10], &["at 1000 a pod", "at 10 a pod", "at 30 a pod"]);
    assert_reads("09-hpa-v2-target-100-with-pdb.yaml", [1, 20], &[&cpu(100)]);
    assert_reads("10-hpa-v2-type-mismatch.yaml", [1, 3], &["memory resource at 10Mi a pod"]);
    assert_reads("11-hpa-v2-with-v1-field.yaml", [1, 2], &[&cpu(80), "v2 has no `targetCPUUtilizationPercentage`"]);
    assert_reads("12-hpa-list-with-status.yaml#hpa6", [1, 10], &[&cpu(50)]);
    for (file, word) in [("12-hpa-list-with-status.yaml", "`hpa6`"), ("13-hpa-helm-template.yaml", "helm template")] {
        Lab::new().refuses(&["inspect", &reference(&format!("data/manifests/{file}"))], &[word]);
    }
}
