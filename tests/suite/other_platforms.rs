//! A file of a platform that is not modelled is named, and the manual has a recipe for it.

use crate::docs::blocks;
use crate::lab::{Lab, assert_has, clockwork, project};

#[test]
fn the_error_says_what_the_file_is_and_where_its_recipe_is() {
    let page = std::fs::read_to_string(project("docs/how-to/other-platforms.md")).unwrap();
    let lab = Lab::new();
    lab.write("s.toml", clockwork("1m", "['0s', 1]", ""));
    for (file, text, platform) in [
        ("a.json", r#"{ "resources": [{ "type": "Microsoft.Insights/autoscaleSettings" }] }"#, "Azure autoscale"),
        (
            "a.bicep",
            "resource a 'Microsoft.App/containerApps@2024-03-01' = {\n  template: 1, 2\n}",
            "Azure Container Apps",
        ),
        (
            "a.tf",
            "resource \"google_compute_autoscaler\" \"a\" {\n  autoscaling_policy {}\n}",
            "Google Cloud's autoscaler",
        ),
        ("a.yaml", "apiVersion: serving.kserve.io/v1beta1\nkind: InferenceService", "KServe"),
        ("a.yaml", "apiVersion: http.keda.sh/v1alpha1\nkind: HTTPScaledObject", "KEDA's HTTP add-on"),
    ] {
        let link =
            format!("docs/how-to/other-platforms.md#{}", platform.to_lowercase().replace('\'', "").replace(' ', "-"));
        lab.write(file, text).refuses(&["inspect", file], &[platform, &link]);
        lab.refuses(&["run", "s.toml", "-p", file], &[platform, &link]);
        assert_has(&page, &[&format!("## {platform}\n")]);
    }
    lab.write("b.bicep", "param size int = 3").refuses(&["inspect", "b.bicep"], &["Bicep"]);
}

#[test]
fn a_service_for_cloud_run_gets_a_warning() {
    let service = "apiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: { annotations: { run.googleapis.com/ingress: all } }";
    assert_has(&Lab::new().write("p.yaml", service).run(&["inspect", "p.yaml"]).stderr, &["for Cloud Run"]);
}

#[test]
fn every_recipe_adds_replicas_when_the_load_rises() {
    let page = std::fs::read_to_string(project("docs/how-to/other-platforms.md")).unwrap();
    let scenario =
        "metrics.names.requests = 'rate'\n".to_owned() + &clockwork("40m", "['0s', 100], ['5m', 600]", "replicas = 3");
    let runs = blocks(&page, "toml").map(|policy| Lab::new().simulate(&scenario, policy, &[]));
    let runs =
        Vec::from_iter(runs.chain(blocks(&page, "yaml").map(|manifest| Lab::new().deploy(&scenario, manifest, &[]))));
    assert_eq!(runs.iter().filter(|run| run["final_replicas"] >= 6.0).count(), 6, "{runs:?}");
}
