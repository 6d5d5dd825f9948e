//! `tune --write` and its patch, on manifests and on scalesim's own TOML.

use std::os::unix::fs::PermissionsExt;

use super::{commit, deployment, git, hpa, lab, measures, plain, tune, written};
use crate::lab::assert_has;

const MINIMUM: &str = "policy.spec.minReplicas=2";
const TARGET: &str = "policy.spec.metrics.0.resource.target.averageUtilization=90";
const WINDOW: &str = "policy.spec.behavior.scaleDown.stabilizationWindowSeconds=60";

#[test]
fn only_the_tuned_lines_change_in_a_file_with_crlf_anchors_and_several_documents() {
    let web = hpa("web", [6, 25, 60])
        .replace("  name: web\n", "  name: &name web  # größe\n")
        .replace("name: web}", "name: *name}")
        .replace("minReplicas: 6", "minReplicas: &least 6   # two a zone");
    let text = format!(
        "\u{feff}# Scaling.\n{}---\n{web}# The end.\n---\n{}",
        hpa("api", [6, 9, 60]),
        deployment("web", "'400m'")
    );
    let lab = lab();
    lab.write("all.yaml", text.replace('\n', "\r\n"));
    let cpu = "policy.deployment.spec.template.spec.containers.0.resources.requests.cpu=350m";
    let expected = [
        "-  minReplicas: &least 6   # two a zone",
        "+  minReplicas: &least 2   # two a zone",
        "-          averageUtilization: 60",
        "+          averageUtilization: 90",
        "+  behavior:",
        "+    scaleDown:",
        "+      stabilizationWindowSeconds: 60",
        "-          resources: {requests: {cpu: '400m'}}",
        "+          resources: {requests: {cpu: '350m'}}",
    ];
    assert_eq!(
        written(&lab, "all.yaml#web", &[MINIMUM, TARGET, WINDOW, cpu])[1..],
        expected.map(|line| format!("{line}\r"))
    );
    assert_eq!(measures(&lab, "all.yaml#web", &[]), measures(&lab, "out/all-tuned.yaml", &[]));
}

#[test]
fn a_shared_anchor_is_changed_only_if_its_aliases_are_tuned_too() {
    let text = hpa("web", [6, 25, 60]).replace(": 60", ": &busy 60")
        + "  behavior: {scaleDown: {stabilizationWindowSeconds: *busy}}\n";
    let lab = lab();
    lab.write("hpa.yaml", &text);
    let refused = tune(&lab, "hpa.yaml", &[MINIMUM, TARGET], &["--write"]);
    assert_has(&refused.stdout, &["No file was changed", "scaleDown.stabilizationWindowSeconds`", MINIMUM, TARGET]);
    assert_eq!((refused.code, lab.read("hpa.yaml")), (1, text));
    let lines =
        written(&lab, "hpa.yaml", &[MINIMUM, TARGET, "policy.spec.behavior.scaleDown.stabilizationWindowSeconds=30"]);
    assert_eq!(
        lines[5..],
        ["+          averageUtilization: &busy 90", "+  behavior: {scaleDown: {stabilizationWindowSeconds: 30}}"]
    );
}

#[test]
fn our_toml_keeps_its_comments_and_spellings_and_its_manifest_is_edited_in_place() {
    let lab = lab();
    lab.write("p.toml", "# Ours.\r\nmin = 6 # two a zone\r\nmax = 25\r\n\r\n[[rule]]\r\nkind = 'proportional'\r\nsignal = 'busy'\r\ntarget = '50%'\r\n");
    let expected = [
        "-min = 6 # two a zone",
        "+min = 2 # two a zone",
        "+down = { window = \"1m\" }",
        "-target = '50%'",
        "+target = '85%'",
    ];
    let lines = written(&lab, "p.toml", &["policy.min=2", "policy.rule.0.target=0.85", "policy.down.window=1m"]);
    assert_eq!(lines[1..], expected.map(|line| format!("{line}\r")));
    lab.write("q.toml", "manifest = 'k8s'\n").write("k8s/hpa.yaml", hpa("web", [6, 25, 60]));
    assert_eq!(written(&lab, "q.toml", &[MINIMUM]), ["k8s/hpa.yaml", "-  minReplicas: 6", "+  minReplicas: 2"]);
}

#[test]
fn json_and_annotations_get_values_of_the_type_that_they_need() {
    let lab = lab();
    let spec = "\"spec\": {\n    \"scaleTargetRef\": {\"kind\": \"Deployment\", \"name\": \"web\"},\n    \"minReplicas\": 6,\n    \"maxReplicas\": 25\n  }";
    lab.write(
        "hpa.json",
        format!("{{\n  \"apiVersion\": \"autoscaling/v2\",\n  \"kind\": \"HorizontalPodAutoscaler\",\n  {spec}\n}}\n"),
    );
    let expected = [
        "+    \"behavior\": {\"scaleDown\":{\"stabilizationWindowSeconds\":60}},",
        "-    \"minReplicas\": 6,",
        "+    \"minReplicas\": 2,",
    ];
    assert_eq!(written(&lab, "hpa.json", &[MINIMUM, WINDOW])[1..], expected);
    let annotations = "      annotations:\n        autoscaling.knative.dev/min-scale: \"20\"\n";
    lab.write(
        "kn.yaml",
        format!("apiVersion: serving.knative.dev/v1\nkind: Service\nspec:\n  template:\n    metadata:\n{annotations}"),
    );
    let [min, max] = ["min-scale\"=12", "max-scale\"=15"]
        .map(|it| format!("policy.spec.template.metadata.annotations.\"autoscaling.knative.dev/{it}"));
    let lines = written(&lab, "kn.yaml", &[&min, &max]);
    assert_eq!(
        lines[2..],
        ["+        autoscaling.knative.dev/min-scale: \"12\"", "+        autoscaling.knative.dev/max-scale: \"15\""]
    );
}

#[test]
fn without_write_the_patch_is_saved_and_git_applies_it() {
    let (lab, text) = (lab(), plain("web", "400m", [6, 25, 60]).replace('\n', "\r\n"));
    lab.write("my deploy/web.yaml", text.trim_end());
    commit(&lab);
    let printed = tune(&lab, "my deploy/web.yaml", &[MINIMUM, TARGET], &[]).stdout;
    assert_has(&printed, &["-  minReplicas: 6\n+  minReplicas: 2\n", "git apply out/web-tuned.patch"]);
    assert_eq!(git(&lab, &["diff"]), "");
    git(&lab, &["apply", "out/web-tuned.patch"]);
    assert_eq!(lab.read("my deploy/web.yaml"), plain("web", "400m", [2, 25, 90]).replace('\n', "\r\n").trim_end());
}

#[test]
fn a_link_and_the_permissions_of_its_file_stay() {
    let lab = lab();
    lab.write("real.yaml", hpa("web", [6, 25, 60]));
    std::fs::set_permissions(lab.path("real.yaml"), PermissionsExt::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("real.yaml", lab.path("link.yaml")).unwrap();
    assert_eq!(written(&lab, "link.yaml", &[MINIMUM]), ["real.yaml", "-  minReplicas: 6", "+  minReplicas: 2"]);
    assert_eq!(lab.path("real.yaml").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_key_that_a_manifest_cannot_hold_is_not_written_into_it() {
    let (lab, text) = (lab(), hpa("web", [6, 25, 60]));
    lab.write("hpa.yaml", &text);
    let refused = tune(&lab, "hpa.yaml", &[MINIMUM, "policy.guard.kind=create-health"], &["--write"]);
    assert_has(&refused.stdout, &["changes only `policy.guard.kind`"]);
    assert_eq!(lab.read("hpa.yaml"), text);
}

#[test]
fn a_value_that_another_autoscaler_shares_is_not_written() {
    let [web, api] = [("web", "&least 6"), ("api", "*least")].map(|(name, min)| {
        let object = hpa(name, [6, 25, 60]).replace("minReplicas: 6", &format!("minReplicas: {min}"));
        format!("- {}\n", object.trim_end().replace('\n', "\n  "))
    });
    let (lab, text) = (lab(), format!("apiVersion: v1\nkind: List\nitems:\n{web}{api}"));
    let refused = tune(lab.write("list.yaml", &text), "list.yaml#web", &[MINIMUM], &["--write"]);
    assert_eq!((refused.code, lab.read("list.yaml")), (1, text));
}
