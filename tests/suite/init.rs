//! Tests of `init`, which writes a first scenario from nothing, or from a trace and a policy.

use crate::lab::{Lab, assert_has, assert_near, clockwork, fixed, project, rows};

/// A lab with an HPA, and a trace of twenty minutes at 100 requests a second and twenty at 300.
fn lab() -> Lab {
    let lab = Lab::new();
    lab.write("my traffic.csv", "minute,rps\n0,100\n20,300\n");
    lab.write("hpa.yaml", std::fs::read(project("policies/hpa.yaml")).unwrap());
    lab
}

const OWN: [&str; 6] = ["init", "it's ours", "--load", "my traffic.csv", "--policy", "hpa.yaml"];

#[test]
fn the_bundled_files_come_out_as_they_went_in() {
    let lab = Lab::new();
    assert_has(&lab.run(&["init", "."]).stdout, &["scalesim run", "flapping.toml"]);
    for file in ["scenarios/platforms.toml", "policies/platforms/aws.json", "policies/pid.rhai"] {
        assert_eq!(lab.read(file), std::fs::read_to_string(project(file)).unwrap());
    }
}

#[test]
fn the_command_that_it_prints_runs_the_trace_and_its_variants() {
    let lab = lab();
    let next = lab.run(&[&OWN[..], &["--capacity", "50", "--cold-start", "90s"]].concat()).stdout;
    let next = shlex::split(&next).unwrap();
    let words = next[1..].iter().map(String::as_str).chain(["--format", "csv", "--no-report"]);
    let summary = rows(&lab.run(&Vec::from_iter(words)).stdout);
    let [ordinary, spike, outage] = &summary[..] else { panic!("{summary:?}") };
    assert_near(ordinary["offered"], 480_000.0, 1e-9);
    assert_near(spike["offered"], 480_000.0 + 150.0 * 600.0, 1e-9);
    assert!(outage["failed"] > ordinary["failed"]);

    let read = rows(&lab.run(&["inspect", "it's ours/scenario.toml", "--format", "csv"]).stdout).remove(0);
    assert_eq!((read["capacity"], read["cold_start"]), (50.0, 90.0));
}

#[test]
fn its_checks_pass_until_the_policy_gets_worse() {
    let (lab, check) = (lab(), ["check", "it's ours/checks.toml"]);
    lab.run(&OWN);
    lab.run(&check);
    lab.write("hpa.yaml", lab.read("hpa.yaml").replace("minReplicas: 2", "minReplicas: 39"));
    assert_eq!(lab.try_run(&check).code, 1);
}

#[test]
fn its_guesses_let_any_target_be_reached() {
    for metric in [
        "name: memory, target: { type: Utilization, averageUtilization: 80 }",
        "name: cpu, target: { type: Utilization, averageUtilization: 150 }",
        "name: cpu, target: { type: AverageValue, averageValue: 1500m }",
    ] {
        let (lab, spec) =
            (lab(), format!("maxReplicas: 20, metrics: [{{ type: Resource, resource: {{ {metric} }} }}]"));
        let start = "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler";
        lab.write(
            "hpa.yaml",
            format!("{start}\nspec: {{ scaleTargetRef: {{ kind: Deployment, name: web }}, {spec} }}"),
        );
        lab.run(&[&OWN[..], &["--capacity", "50"]].concat());
        let run =
            rows(&lab.run(&["run", "it's ours/scenario.toml", "--no-report", "--format", "csv"]).stdout).remove(0);
        // 300 a second are 70% of 8.6 replicas.
        assert!((8.0..=12.0).contains(&run["final_replicas"]), "{metric}: {run:?}");
    }
}

#[test]
fn its_guesses_keep_within_the_limits_of_the_deployment() {
    let pod = "{ spec: { containers: [{ name: app, resources: { limits: { cpu: 500m, memory: 512Mi } } }] } }";
    let trigger = |name| format!("{{ type: {name}, metricType: Utilization, metadata: {{ value: '90' }} }}");
    let lab = lab();
    let manifest = format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{ name: web }}\nspec: {{ template: {pod} }}\n---\n\
         apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nspec: {{ scaleTargetRef: {{ name: web }}, triggers: [{}, {}] }}",
        trigger("cpu"),
        trigger("memory")
    );
    lab.write("hpa.yaml", manifest).run(&[&OWN[..], &["--capacity", "50"]].concat());
    // One replica gets six times the load that it can serve.
    let alone = ["run", "it's ours/scenario.toml", "--set", "policy.spec.maxReplicaCount=1", "--format", "csv"];
    let run = rows(&lab.run(&alone).stdout).remove(0);
    assert_eq!(run["crashed"], 0.0);
    assert_near(run["served"], 50.0 * 2400.0, 0.01);
}

#[test]
fn it_doubts_a_baseline_that_fails_its_ordinary_traffic() {
    let said = |capacity| lab().run(&[&OWN[..], &["--capacity", capacity]].concat()).stderr;
    assert!(said("1").contains("goes unserved") && !said("200").contains("goes unserved"));
}

#[test]
fn its_checks_measure_an_event_apart_from_the_calm_around_it() {
    let lab = lab();
    lab.write("my traffic.csv", "hour,rps\n0,300\n12,100\n").run(&OWN);
    assert_has(&lab.read("it's ours/checks.toml"), &[r#"measure_from" = "1m", "scenario.duration" = "41m""#]);
}

#[test]
fn a_guess_is_warned_of_until_its_mark_is_removed() {
    let (lab, file) = (lab(), "it's ours/scenario.toml");
    lab.run(&OWN);
    let text = lab.read(file);
    assert!(text.lines().any(|line| line.starts_with("capacity") && line.contains("GUESS")));
    assert_has(&lab.run(&["run", "it's ours/spike.toml", "--no-report"]).stderr, &["GUESS"]);
    lab.write(file, text.replace("GUESS", "measured"));
    assert!(!lab.run(&["run", file, "--no-report"]).stderr.contains("GUESS"));
}

#[test]
fn nothing_is_overwritten_and_a_refusal_writes_nothing() {
    let lab = lab();
    lab.write("it's ours/spike.toml", "mine").refuses(&OWN, &["overwrite", "spike.toml"]);
    assert_eq!(lab.read("it's ours/spike.toml"), "mine");
    assert!(!lab.path("it's ours/scenario.toml").exists());

    lab.write("bare.csv", "minute,n\n0,1\n1,2\n").refuses(&["init", "new", "--load", "bare.csv"], &["values"]);
    assert!(!lab.path("new").exists());
}

#[test]
fn a_variant_adds_to_the_load_of_its_base_and_replaces_other_keys() {
    let lab = Lab::new();
    lab.write("usual/day.toml", clockwork("1h", "['0s', 100]", ""));
    let variant = "base = 'usual/day.toml'\nduration = '10m'\nload = [{ shape = 'constant', rate = 50 }]";
    assert_near(lab.simulate(variant, &fixed(2), &["--no-report"])["offered"], 150.0 * 600.0, 1e-9);
    lab.write("loop.toml", "base = 'loop.toml'").refuses(&["run", "loop.toml", "-p", "p.toml"], &["leads back"]);
}

#[test]
fn it_writes_the_slo_that_it_is_given_and_its_checks_then_require_it() {
    let (lab, check) = (lab(), ["check", "it's ours/checks.toml"]);
    lab.run(&[&OWN[..], &["--capacity", "50", "--availability", "99.99%", "--latency", "2s"]].concat());
    assert_has(&lab.read("it's ours/scenario.toml"), &["[slo]\navailability = \"99.99%\"\nlatency = \"2s\"\n"]);
    // The load triples in an instant.
    assert_eq!(lab.try_run(&check).code, 1);
    lab.refuses(&["init", "other", "--latency", "300"], &["slo.latency", "300"]);
    assert!(!lab.path("other/scenario.toml").exists());
}

/// Runs `init` for a constant load and a manifest, and then the scenario. Returns its text and its summary.
fn written_for(manifest: &str, rate: u32, capacity: &str) -> (String, crate::lab::Row) {
    let lab = Lab::new();
    lab.write("load.csv", format!("minute,rps\n0,{rate}\n10,{rate}\n")).write("p.yaml", manifest);
    lab.run(&["init", "made", "--load", "load.csv", "--policy", "p.yaml", "--capacity", capacity]);
    let summary = lab.run(&["run", "made/scenario.toml", "--seeds", "1", "--no-report", "--format", "csv"]).stdout;
    (lab.read("made/scenario.toml"), rows(&summary).remove(0))
}

fn hpa_on(metric: &str, target: u32, max: u32) -> String {
    format!(
        "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nspec: {{ scaleTargetRef: {{ kind: Deployment, name: a }}, \
         maxReplicas: {max}, metrics: [{{ type: Pods, pods: {{ metric: {{ name: {metric} }}, \
         target: {{ type: AverageValue, averageValue: '{target}' }} }} }}] }}"
    )
}

#[test]
fn a_cpu_limit_does_not_cut_the_stated_capacity() {
    let service = "apiVersion: serving.knative.dev/v1\nkind: Service\nspec: { template: { \
        metadata: { annotations: { autoscaling.knative.dev/max-scale: '1' } }, \
        spec: { containers: [{ resources: { requests: { cpu: 100m }, limits: { cpu: 200m } } }] } } }";
    assert_near(written_for(service, 200, "100").1["error_rate"], 0.5, 0.01);
}

#[test]
fn a_metric_is_read_in_the_unit_of_its_name() {
    let (text, run) = written_for(&hpa_on("reply_latency_milliseconds", 90, 12), 400, "100");
    assert_has(&text, &[r#"{ signal = "latency", scale = 1000 }   # GUESS"#]);
    assert!(run["error_rate"] < 0.1, "{run:?}");
}

#[test]
fn a_count_of_errors_is_not_read_as_the_load() {
    // One replica serves 100 of 250 a second, two fail 50, and three fail almost none.
    let (text, run) = written_for(&hpa_on("http_errors_per_second", 20, 30), 250, "100");
    assert_has(&text, &[r#"= "errors""#]);
    assert!(run["peak_replicas"] <= 8.0 && run["error_rate"] > 0.01, "{run:?}");
}

#[test]
fn a_server_with_a_queue_of_its_own_is_a_service() {
    let (text, run) = written_for(&hpa_on("model_requests_waiting", 8, 2), 30, "10");
    assert_has(&text, &[r#"kind = "service"   # GUESS"#]);
    assert_near(run["error_rate"], 1.0 / 3.0, 0.03);
    assert_has(&written_for(&hpa_on("queue_messages_ready", 8, 2), 10, "10").0, &[r#"kind = "queue"   # GUESS"#]);
}
