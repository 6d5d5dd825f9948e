//! Recognises the files of autoscalers that are not modelled, so that an error can say what such a file is.

use crate::error::{Error, SourceSpan};

struct Platform {
    name: &'static str,
    /// A file is for this platform if it has all the words of any one list.
    markers: &'static [&'static [&'static str]],
    /// The anchor of its recipe in the manual.
    recipe: &'static str,
}

const PLATFORMS: [Platform; 6] = [
    Platform {
        name: "Azure autoscale",
        markers: &[
            &["microsoft.insights/autoscalesettings"],
            &["azurerm_monitor_autoscale_setting"],
            &["metrictrigger", "scaleaction"],
            &["targetresourceuri", "profiles"],
        ],
        recipe: "azure-autoscale",
    },
    Platform {
        name: "Azure Container Apps",
        markers: &[
            &["microsoft.app/containerapps", "template"],
            &["azurerm_container_app"],
            &["environmentid", "maxreplicas"],
        ],
        recipe: "azure-container-apps",
    },
    Platform {
        name: "Google Cloud's autoscaler",
        markers: &[&["google_compute_", "autoscaling_policy"], &["autoscalingpolicy", "maxnumreplicas"]],
        recipe: "google-clouds-autoscaler",
    },
    Platform { name: "Cloud Run", markers: &[&["google_cloud_run_"]], recipe: "cloud-run" },
    Platform { name: "KServe", markers: &[&["serving.kserve.io/"], &["serving.kubeflow.org/"]], recipe: "kserve" },
    Platform {
        name: "KEDA's HTTP add-on",
        markers: &[&["http.keda.sh/"], &["keda-add-ons-http"]],
        recipe: "kedas-http-add-on",
    },
];

/// The error for a file that could not be read, if the file is for a platform that is not modelled.
pub(crate) fn error(file: &SourceSpan) -> Option<Error> {
    let (name, text) = (file.source.name.to_lowercase(), file.source.text.to_lowercase());
    let is_for = |platform: &&Platform| platform.markers.iter().any(|all| all.iter().all(|word| text.contains(word)));
    let (cause, recipe) = match PLATFORMS.iter().find(is_for) {
        Some(Platform { name, recipe, .. }) => {
            (format!("this file is for {name}, which is not modelled"), format!("#{recipe}"))
        }
        None if name.ends_with(".bicep") => {
            ("this is a Bicep file, and Azure's autoscalers are not modelled".into(), String::new())
        }
        None => return None,
    };
    let remedy = format!("write the nearest policy by the recipe in docs/how-to/other-platforms.md{recipe}");
    Some(file.at(0..0).error(cause).remedy(remedy))
}
