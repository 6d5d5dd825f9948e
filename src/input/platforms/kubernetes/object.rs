//! Accessors for a Kubernetes object's kind, name and namespace, and for the workload that an autoscaler targets.

use crate::input::doc::node::ConfigNode;

pub(crate) fn kind(object: &ConfigNode) -> &str {
    object.text_at(&["kind"]).unwrap_or_default()
}

pub(crate) fn name(object: &ConfigNode) -> &str {
    object.text_at(&["metadata", "name"]).unwrap_or_default()
}

pub(crate) fn namespace(object: &ConfigNode) -> Option<&str> {
    object.text_at(&["metadata", "namespace"])
}

pub(crate) fn full_name(object: &ConfigNode) -> String {
    format!("{}/{}", namespace(object).unwrap_or("default"), name(object))
}

/// Whether `wanted` is the object's name, or its `namespace/name`.
pub(crate) fn has_name(object: &ConfigNode, wanted: &str) -> bool {
    name(object) == wanted || full_name(object) == wanted
}

/// Whether the object sets a replica count: an HPA, a ScaledObject, a ScaledJob, a FlinkDeployment or a Knative Service.
pub(crate) fn is_horizontal_autoscaler(object: &ConfigNode) -> bool {
    let is_knative = object.text_at(&["apiVersion"]).is_some_and(|version| version.starts_with("serving.knative.dev/"));
    matches!(
        (kind(object), is_knative),
        ("HorizontalPodAutoscaler" | "ScaledObject" | "ScaledJob" | "FlinkDeployment", _) | ("Service", true)
    )
}

pub(crate) fn target(autoscaler: &ConfigNode) -> Option<&ConfigNode> {
    autoscaler.at(&["spec", "scaleTargetRef"]).or(autoscaler.at(&["spec", "targetRef"]))
}

pub(crate) fn target_name(autoscaler: &ConfigNode) -> Option<&str> {
    target(autoscaler)?.text_at(&["name"])
}

/// Whether the autoscaler's `scaleTargetRef` or `targetRef` refers to `object`.
pub(crate) fn targets(autoscaler: &ConfigNode, object: &ConfigNode) -> bool {
    Some(name(object)) == target_name(autoscaler)
        && kind(object) == target(autoscaler).and_then(|target| target.text_at(&["kind"])).unwrap_or("Deployment")
}
