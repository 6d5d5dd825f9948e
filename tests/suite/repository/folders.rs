//! A folder of manifests, and standard input.

use std::fs::File;

use super::{assert_runs_like, deployment, hpa, lab, measures, plain};
use crate::lab::{Finished, assert_has, rows};

#[test]
fn a_folder_is_its_manifests_and_not_those_of_its_subfolders() {
    let lab = lab();
    lab.write("k8s/hpa.yml", hpa("web", [2, 19, 65])).write("k8s/pods.yaml", deployment("web", "300m"));
    lab.write("k8s/README.md", "# {{ notes }}").write("k8s/old/hpa.yaml", hpa("old", [1, 2, 50]));
    assert_runs_like(&lab, "k8s", &[], &plain("web", "300m", [2, 19, 65]));
    lab.write("own/p.toml", "manifest = '../k8s'");
    assert_runs_like(&lab, "own/p.toml", &[], &plain("web", "300m", [2, 19, 65]));
    lab.write("top/a/hpa.yaml", "").refuses(&["inspect", "top"], &["no manifest", "`top/a`"]);
}

#[test]
fn several_autoscalers_are_listed_and_one_can_be_picked() {
    let lab = lab();
    lab.write("k8s/a.yaml", plain("api", "300m", [2, 19, 65])).write("k8s/b.yaml", plain("web", "500m", [3, 30, 50]));
    lab.refuses(&["inspect", "k8s"], &["`api`, `web`", "k8s#api"]);
    assert_runs_like(&lab, "k8s#web", &[], &plain("web", "500m", [3, 30, 50]));
    let service =
        |name| format!("[service.{name}]\nload = [{{ shape = 'constant', rate = 1 }}]\nworkload.capacity = 100\n");
    lab.write("s.toml", format!("duration = '1h'\n{}{}", service("api"), service("web")));
    assert_eq!(rows(&measures(&lab, "k8s", &[]))[0]["final_replicas"], 5.0);
}

#[test]
fn the_last_of_two_files_with_one_object_wins_with_a_warning() {
    let lab = lab();
    lab.write("k8s/1.yaml", plain("web", "300m", [1, 5, 80])).write("k8s/2.yaml", hpa("web", [2, 19, 65]));
    assert_runs_like(&lab, "k8s", &[], &plain("web", "300m", [2, 19, 65]));
    assert_has(&lab.run(&["inspect", "k8s"]).stderr, &["k8s/2.yaml replaces the `default/web` of k8s/1.yaml"]);
}

#[test]
fn standard_input_serves_every_scenario() {
    let lab = lab();
    lab.write("t.toml", super::SCENARIO)
        .write("all.yaml", format!("{}---\n{}", hpa("a", [2, 9, 20]), hpa("b", [2, 7, 20])));
    let piped =
        |arguments: &[&str]| Finished::of(lab.command(arguments).stdin(File::open(lab.path("all.yaml")).unwrap()));
    let run = piped(&["run", "s.toml", "t.toml", "-p", "-#b", "--no-report", "--no-cross-check", "--format", "csv"]);
    assert_eq!(
        Vec::from_iter(rows(&run.stdout).iter().map(|row| (row.text("policy"), row["peak_replicas"]))),
        [("stdin", 7.0); 2]
    );
    assert_has(&piped(&["inspect", "-"]).stderr, &["`a`, `b`"]);
    assert_has(&piped(&["stress", "s.toml", "-p", "-#b"]).stderr, &["cannot be piped"]);
}

#[test]
fn what_is_not_a_whole_manifest_is_called_what_it_is() {
    let lab = lab();
    lab.write("live/kustomization.yaml", "resources: [../base]\npatches:\n  - path: wider.yaml\n");
    lab.write("live/wider.yaml", "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nspec: {maxReplicas: 25}");
    lab.refuses(&["inspect", "live/wider.yaml"], &["a Kustomize patch", "`live`"]);
    lab.write("op.yaml", "- {op: replace, path: /spec/maxReplicas, value: 9}")
        .refuses(&["inspect", "op.yaml"], &["a JSON patch"]);
    lab.write("t.yaml", "kind: X\nspec:\n  max: {{ .Values.max }}")
        .refuses(&["inspect", "t.yaml"], &["a Helm template"]);
    lab.write("j.yaml", "kind: X\nspec:\n  max: {{ most }}").refuses(&["inspect", "j.yaml"], &["this is a template"]);
    lab.write("v.yaml", "autoscaling: {enabled: true}").refuses(&["inspect", "v.yaml"], &["CHART+FILE"]);
    lab.write("hpa.yaml", hpa("web", [2, 9, 60])).refuses(&["inspect", "hpa.yaml+v.yaml"], &["no Helm chart"]);
    lab.refuses(&["inspect", "hpa.yaml", "--set", "policy.values.max=3"], &["this is for a Helm chart"]);
}

#[test]
fn a_missing_program_is_named() {
    let lab = lab();
    lab.write("chart/Chart.yaml", "name: a").write("live/kustomization.yaml", "resources: []");
    for (folder, words) in [("chart", "`helm` is not installed"), ("live", "neither `kustomize` nor `kubectl`")] {
        assert_has(&Finished::of(lab.command(&["inspect", folder]).env("PATH", "")).stderr, &[words]);
    }
}

#[test]
fn a_plus_in_a_name_is_part_of_it() {
    let lab = lab();
    lab.write("c++/a+b.yaml", plain("web", "300m", [2, 19, 65]));
    assert_runs_like(&lab, "c++/a+b.yaml#web", &[], &plain("web", "300m", [2, 19, 65]));
}
