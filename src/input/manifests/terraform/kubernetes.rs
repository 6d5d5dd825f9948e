//! Rewrites Terraform's resources for Kubernetes as the objects that their provider would send.

use super::resource::{KUBERNETES_TYPES, Resource, Spelling, drop_if, number, without_version, zero_by_default};
use crate::input::doc::node::{ConfigNode, Data};
use crate::input::doc::yaml;

const SPELLING: Spelling = Spelling {
    is_capitalised: false,
    renamed: &[("target_cpu_utilization_percentage", "targetCPUUtilizationPercentage")],
    lists: &[
        ("container", "containers"),
        ("env", "env"),
        ("init_container", "initContainers"),
        ("match_expressions", "matchExpressions"),
        ("node_selector_term", "nodeSelectorTerms"),
        ("policy", "policies"),
        ("port", "ports"),
        ("preferred_during_scheduling_ignored_during_execution", "preferredDuringSchedulingIgnoredDuringExecution"),
        ("toleration", "tolerations"),
        ("topology_spread_constraint", "topologySpreadConstraints"),
        ("volume", "volumes"),
        ("volume_mount", "volumeMounts"),
    ],
    maps: &["annotations", "labels", "limits", "match_labels", "node_selector", "requests"],
};

/// Terraform converts text to a number where an argument needs one, and the provider holds some numbers as text.
const NUMBERS: [&str; 10] = [
    "averageUtilization",
    "maxReplicas",
    "maxSurge",
    "maxUnavailable",
    "minAvailable",
    "minReplicas",
    "periodSeconds",
    "replicas",
    "stabilizationWindowSeconds",
    "targetCPUUtilizationPercentage",
];

pub(super) fn object(Resource { kind, arguments, .. }: &Resource) -> Option<ConfigNode> {
    let &(name, version, object_kind) = KUBERNETES_TYPES.iter().find(|it| it.0 == without_version(kind))?;
    match name {
        "kubernetes_manifest" => return arguments.get("manifest").cloned(),
        "kubectl_manifest" => {
            let body = arguments.get("yaml_body")?;
            return yaml::embedded(body.text_at(&[])?, &body.place).ok();
        }
        _ => {}
    }
    let (mut translated, mut object) = (SPELLING.translate(arguments), ConfigNode::table(&arguments.place));
    let (mut spec, mut version) = (translated.take("spec")?, version);
    if object_kind == "HorizontalPodAutoscaler" {
        version = adapt_hpa(&mut spec, kind);
    }
    text_to_numbers(&mut spec, false);
    object.put(&["apiVersion"], ConfigNode::text(version, &arguments.place));
    object.put(&["kind"], ConfigNode::text(object_kind, &arguments.place));
    for key in ["name", "namespace", "labels", "annotations"] {
        translated.at(&["metadata", key]).into_iter().for_each(|value| object.put(&["metadata", key], value.clone()));
    }
    object.put(&["spec"], spec);
    Some(object)
}

/// Returns the `apiVersion` that the provider uses.
fn adapt_hpa(spec: &mut ConfigNode, kind: &str) -> &'static str {
    drop_if(spec, "targetCPUUtilizationPercentage", 0.0);
    let metrics = spec.take("metric");
    if !kind.contains("_v2") && metrics.is_none() && spec.get("behavior").is_none() {
        return "autoscaling/v1";
    }
    spec.take("targetCPUUtilizationPercentage");
    if let Some(metrics) = metrics {
        let all = metrics.one_or_many().iter().cloned().map(without_other_targets).collect();
        spec.put(&["metrics"], ConfigNode { place: metrics.place, data: Data::List(all) });
    }
    // The provider always sends a `behavior`, and sends a window of 0 for a direction that is written without one.
    if spec.get("behavior").is_none() {
        spec.put(&["behavior"], ConfigNode::table(&spec.place));
    }
    zero_by_default(spec, &["behavior", "scaleDown"], "stabilizationWindowSeconds");
    "autoscaling/v2"
}

/// The provider sends only the value that a target's `type` names.
fn without_other_targets(mut metric: ConfigNode) -> ConfigNode {
    for source in ["resource", "containerResource", "pods", "object", "external"] {
        let Some(target) = metric.at_path_mut(&[source.into(), "target".into()]) else { continue };
        for (kind, key) in [("Utilization", "averageUtilization"), ("AverageValue", "averageValue"), ("Value", "value")]
        {
            if target.text_at(&["type"]) != Some(kind) {
                target.take(key);
            }
        }
    }
    metric
}

fn text_to_numbers(node: &mut ConfigNode, is_number: bool) {
    match &mut node.data {
        Data::Text(text) if is_number => {
            if let Ok(value) = text.parse() {
                *node = number(value, node);
            }
        }
        Data::List(items) => items.iter_mut().for_each(|item| text_to_numbers(item, is_number)),
        Data::Table(entries) => {
            let is_policy = entries.iter().any(|entry| entry.key == "periodSeconds");
            for entry in entries {
                text_to_numbers(
                    &mut entry.value,
                    NUMBERS.contains(&entry.key.as_str()) || (is_policy && entry.key == "value"),
                );
            }
        }
        _ => {}
    }
}
