//! Helm charts, rendered by the real helm.

use std::os::unix::fs::PermissionsExt;

use super::{SCENARIO, assert_runs_like, commit, deployment, git, hpa, lab, plain, written};
use crate::lab::{Finished, Lab, assert_has, rows};

const VALUES: &str = "# The defaults.
autoscaling:
  enabled: false
  floor: 1
  ceiling: 5
  targets: [75]
  behavior: {}
cpu: 200m
";
const LIVE: &str = "autoscaling:\n  enabled: true   # in production\n  floor: 3\n  ceiling: 18\ncpu: \"400m\"\n";

fn with_chart() -> Lab {
    let (lab, name) = (lab(), "{{ .Release.Name }}-shop ");
    let scaler = hpa(name, [111, 222, 333])
        .replace("111", "{{ .Values.autoscaling.floor }}")
        .replace("222", "{{ .Values.autoscaling.ceiling }}")
        .replace("333", "{{ first .Values.autoscaling.targets }}");
    let behavior = "{{- with .Values.autoscaling.behavior }}\n  behavior: {{ toJson . }}\n{{- end }}";
    let pods = deployment(name, "{{ .Values.cpu }} ")
        .replace("      labels:", "      annotations:\n        rollme: {{ randAlphaNum 5 | quote }}\n      labels:")
        .replace("  selector:", "  replicas: {{ .Values.autoscaling.floor }}\n  selector:");
    lab.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 0.1.0\n").write("chart/values.yaml", VALUES);
    lab.write(
        "chart/templates/hpa.yaml",
        format!("{{{{- if .Values.autoscaling.enabled }}}}\n{scaler}{behavior}\n{{{{- end }}}}\n"),
    );
    lab.write("chart/templates/pods.yaml", pods).write("live.yaml", LIVE);
    lab
}

#[test]
#[ignore = "needs helm"]
fn a_chart_runs_as_its_plain_file_however_its_values_are_given() {
    let (lab, expected) = (with_chart(), plain("shop", "400m", [3, 18, 75]));
    lab.write("chart/values-live.yaml", LIVE).write("a,b/-x.yaml", LIVE);
    lab.write("own/p.toml", "manifest = '../chart+../live.yaml#r-shop'\nhelm.release = 'r'");
    for policy in ["chart+live.yaml", "chart/Chart.yaml+a,b/-x.yaml", "chart/values-live.yaml", "own/p.toml"] {
        assert_runs_like(&lab, policy, &[], &expected);
    }
    lab.write("own/p.toml", "manifest = '../chart'\nvalues.autoscaling = { enabled = true, floor = 9, ceiling = 18 }");
    let settings = ["--set", "policy.values.autoscaling.floor=3", "--set", "policy.values.cpu=400m"];
    assert_runs_like(&lab, "own/p.toml", &settings, &expected);
    assert_runs_like(
        &lab,
        "chart+live.yaml",
        &["--set", "policy.values.autoscaling.targets.0=50"],
        &plain("shop", "400m", [3, 18, 50]),
    );
    lab.write("a/s.toml", format!("policies = ['../chart+../live.yaml']\n{SCENARIO}"))
        .write("b/c/t.toml", "base = '../../a/s.toml'");
    assert_eq!(
        rows(&lab.run(&["run", "b/c/t.toml", "--no-report", "--format", "csv"]).stdout)[0]["peak_replicas"],
        18.0
    );
}

#[test]
#[ignore = "needs helm"]
fn what_stops_a_chart_is_explained() {
    let lab = with_chart();
    lab.refuses(&["inspect", "chart"], &["no autoscaler", "--set policy.values.autoscaling.enabled=true"]);
    lab.refuses(
        &["inspect", "chart+live.yaml", "--set", "policy.values.autoscaling.flor=2"],
        &["does not use", "`floor`"],
    );
    lab.refuses(&["inspect", "chart+live.yaml", "--set", "policy.helm.relase=r"], &["`release`"]);
    lab.refuses(&["inspect", "chart+gone.yaml"], &["cannot read gone.yaml"]);
    lab.write("chart/templates/db.yaml", "a: {{ required \"give a host\" .Values.host }}");
    lab.refuses(&["inspect", "chart+live.yaml"], &["helm cannot render", "give a host"]);
    lab.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: shop\nversion: 0.1.0\ndependencies: [{name: redis, version: 1.0.0}]",
    );
    lab.refuses(&["inspect", "chart+live.yaml"], &["redis", "helm dependency build chart"]);
}

/// Sweeps three keys of a policy, and returns the rows of the results with the number of times that helm ran.
fn sweep(lab: &Lab, policy: &str, keys: [&str; 3]) -> (Vec<String>, usize) {
    let script =
        format!("#!/bin/sh\necho >> '{}'\nPATH=\"${{PATH#*:}}\" exec helm \"$@\"\n", lab.path("calls").display());
    lab.write("bin/helm", script).write("calls", "");
    std::fs::set_permissions(lab.path("bin/helm"), PermissionsExt::from_mode(0o755)).unwrap();
    let varies = keys
        .iter()
        .zip(["1..8:1", "9..16:1", "200m..500m:100m"])
        .map(|(key, range)| format!("--vary=policy.{key}={range}"));
    let mut command = lab.command(&["sweep", "s.toml", "-p", policy, "--no-report", "--format", "csv", "--out", "out"]);
    let finished = Finished::of(
        command.args(varies).env("PATH", format!("{}:{}", lab.path("bin").display(), std::env::var("PATH").unwrap())),
    );
    assert_eq!(finished.code, 0, "{}", finished.stderr);
    let figures = |row: &crate::lab::Row| ["replica_hours", "core_hours", "failed"].map(|it| row.text(it)).join(" ");
    (rows(&finished.stdout).iter().map(figures).collect(), lab.read("calls").len())
}

const VALUE_KEYS: [&str; 3] = ["values.autoscaling.floor", "values.autoscaling.ceiling", "values.cpu"];

#[test]
#[ignore = "needs helm"]
fn a_sweep_renders_each_value_and_not_each_combination() {
    let lab = with_chart();
    let account = "{{ if gt (int .Values.autoscaling.floor) 1 }}\nkind: ServiceAccount\napiVersion: v1\nmetadata: {name: a}\n{{ end }}";
    lab.write("chart/templates/more.yaml", account);
    lab.write("plain.yaml", plain("shop", "400m", [3, 18, 75]));
    let keys =
        ["spec.minReplicas", "spec.maxReplicas", "deployment.spec.template.spec.containers.0.resources.requests.cpu"];
    let ((expected, _), (found, renders)) =
        (sweep(&lab, "plain.yaml", keys), sweep(&lab, "chart+live.yaml", VALUE_KEYS));
    assert_eq!((found.len(), &found), (256, &expected));
    assert!(renders <= 80, "{renders}");
}

#[test]
#[ignore = "needs helm"]
fn values_that_a_chart_computes_with_are_rendered_together() {
    let lab = with_chart();
    let template = lab.read("chart/templates/hpa.yaml");
    lab.write(
        "chart/templates/hpa.yaml",
        template
            .replace("{{ .Values.autoscaling.ceiling", "{{ add .Values.autoscaling.floor .Values.autoscaling.ceiling"),
    );
    let varies = ["--vary=policy.values.autoscaling.floor=1..4:1", "--vary=policy.values.autoscaling.ceiling=5..9:1"];
    let sweep = lab
        .run(&[&["sweep", "s.toml", "-p", "chart+live.yaml", "--no-report", "--format", "csv"], &varies[..]].concat());
    let sums = Vec::from_iter(rows(&sweep.stdout).iter().map(|row| {
        row["peak_replicas"] - row["policy.values.autoscaling.floor"] - row["policy.values.autoscaling.ceiling"]
    }));
    assert_eq!(sums, [0.0; 20]);
}

#[test]
#[ignore = "needs helm"]
fn a_winner_is_written_into_the_last_values_file() {
    let settings = [
        "policy.spec.minReplicas=2",
        "policy.values.cpu=350m",
        "policy.spec.metrics.0.resource.target.averageUtilization=90",
        "policy.spec.behavior.scaleDown.stabilizationWindowSeconds=60",
    ];
    let added = ["+  targets:", "+  - 90", "+  behavior:", "+    scaleDown:", "+      stabilizationWindowSeconds: 60"];
    let expected =
        [&["live.yaml", "-  floor: 3", "+  floor: 2", "-cpu: \"400m\""], &added[..], &["+cpu: \"350m\""]].concat();
    assert_eq!(written(&with_chart(), "chart+live.yaml", &settings), expected);
}

#[test]
#[ignore = "needs helm"]
fn tune_searches_only_what_a_chart_can_set() {
    let lab = with_chart();
    lab.write(
        "chart/templates/hpa.yaml",
        lab.read("chart/templates/hpa.yaml").replace(".Values.autoscaling.behavior", "false"),
    );
    let tuned = lab.run(&[
        "tune",
        "s.toml",
        "-p",
        "chart+live.yaml",
        "--budget",
        "6",
        "--margin",
        "0",
        "--require",
        "error_rate <= 60%",
        "--no-report",
    ]);
    assert_has(&tuned.stderr, &["stabilizationWindowSeconds` is not searched"]);
    assert_has(&tuned.stdout, &["+++ b/live.yaml", "git apply"]);
}

#[test]
#[ignore = "needs helm"]
fn a_chart_is_compared_with_a_ref_that_lacks_its_ignored_dependency() {
    let lab = with_chart();
    lab.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: shop\nversion: 0.1.0\ndependencies: [{name: redis, version: 1.0.0}]",
    );
    lab.write("chart/charts/redis/Chart.yaml", "apiVersion: v2\nname: redis\nversion: 1.0.0")
        .write(".gitignore", "charts/");
    lab.write(
        "checks.toml",
        "[[check]]\nname = 'day'\nscenario = 's.toml'\npolicy = 'chart+live.yaml'\nrequire = 'error_rate <= baseline'",
    );
    commit(&lab);
    assert_has(
        &lab.run(&["check", "checks.toml", "--against", "main"]).stdout,
        &["No setting of a policy has changed"],
    );
    let checked =
        lab.write("live.yaml", LIVE.replace("18", "9")).try_run(&["check", "checks.toml", "--against", "main"]);
    assert_eq!((checked.code, git(&lab, &["status", "--short"]).as_str()), (1, " M live.yaml\n"));
    assert_has(&checked.stdout, &["policy.spec.maxReplicas    18    9"]);
}
