//! Kustomize overlays, built by the real kustomize.

use super::{assert_runs_like, deployment, hpa, lab, plain, written};
use crate::lab::Lab;

const PATCH: &str = "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata:\n  name: web\nspec:\n  minReplicas: 4  # two a zone\n  maxReplicas: 25\n";
const MINIMUM: &str = "policy.spec.minReplicas=2";
const TARGET: &str = "policy.spec.metrics.0.resource.target.averageUtilization=90";
const WINDOW: &str = "policy.spec.behavior.scaleDown.stabilizationWindowSeconds=60";

fn with_overlay(kustomization: &str) -> Lab {
    let lab = lab();
    lab.write("base/kustomization.yaml", "resources: [pods.yaml, hpa.yaml]\n")
        .write("base/pods.yaml", deployment("web", "400m"));
    lab.write("base/hpa.yaml", hpa("web", [3, 20, 60])).write("live/wider.yaml", PATCH);
    lab.write("live/kustomization.yaml", format!("resources: [../base]\n{kustomization}"));
    lab
}

#[test]
#[ignore = "needs kustomize"]
fn an_overlay_runs_as_its_plain_file() {
    let lab = with_overlay("namePrefix: live-\npatches:\n  - path: wider.yaml\n");
    for policy in ["live", "live/", "live/kustomization.yaml", "live#live-web"] {
        assert_runs_like(&lab, policy, &[], &plain("web", "400m", [4, 25, 60]));
    }
    lab.write("live/kustomization.yaml", "resources: [../gone]")
        .refuses(&["inspect", "live"], &["kustomize cannot build", "gone"]);
}

#[test]
#[ignore = "needs kustomize"]
fn a_winner_is_written_into_the_patch_and_never_into_the_base() {
    let lab = with_overlay("patches:\n  - path: wider.yaml\nnamePrefix: live-\n");
    let expected = [
        "live/kustomization.yaml",
        "+  - target: {kind: HorizontalPodAutoscaler, name: \"web\"}",
        "+    patch: |-",
        "+      - op: add",
        "+        path: /spec/metrics/0/resource/target/averageUtilization",
        "+        value: 90",
        "live/wider.yaml",
        "-  minReplicas: 4  # two a zone",
        "+  minReplicas: 2  # two a zone",
        "+  behavior:",
        "+    scaleDown:",
        "+      stabilizationWindowSeconds: 60",
    ];
    assert_eq!(written(&lab, "live", &[MINIMUM, TARGET, WINDOW]), expected);
    let again = "policy.spec.metrics.0.resource.target.averageUtilization=95";
    assert_eq!(
        written(&lab, "live", &[again, "policy.spec.minReplicas=1"])[1..3],
        ["-        value: 90", "+        value: 95"]
    );
}

#[test]
#[ignore = "needs kustomize"]
fn an_overlay_with_no_patch_gets_one() {
    let expected = [
        "live/kustomization.yaml",
        "+patches:",
        "+- target: {kind: HorizontalPodAutoscaler, name: \"web\"}",
        "+  patch: |-",
        "+    - op: add",
        "+      path: /spec/minReplicas",
        "+      value: 2",
        "+    - op: add",
        "+      path: /spec/behavior",
        "+      value: {\"scaleDown\":{\"stabilizationWindowSeconds\":60}}",
    ];
    assert_eq!(written(&with_overlay(""), "live", &[MINIMUM, WINDOW]), expected);
}
