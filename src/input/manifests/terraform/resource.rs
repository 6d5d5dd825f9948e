//! A resource that affects scaling, and the translation of its arguments to the keys of its platform's own format.

use crate::error::SourceSpan;
use crate::input::doc::node::{ConfigNode, Data, Entry};

/// Terraform's types for AWS, with those of CloudFormation.
pub(super) const AWS_TYPES: [(&str, &str); 12] = [
    ("aws_autoscaling_group", "AWS::AutoScaling::AutoScalingGroup"),
    ("aws_autoscaling_policy", "AWS::AutoScaling::ScalingPolicy"),
    ("aws_autoscaling_schedule", "AWS::AutoScaling::ScheduledAction"),
    ("aws_autoscaling_lifecycle_hook", "AWS::AutoScaling::LifecycleHook"),
    ("aws_appautoscaling_target", "AWS::ApplicationAutoScaling::ScalableTarget"),
    ("aws_appautoscaling_policy", "AWS::ApplicationAutoScaling::ScalingPolicy"),
    // CloudFormation has these inside the target. The reader of AWS files takes them as it takes those of a group.
    ("aws_appautoscaling_scheduled_action", "AWS::AutoScaling::ScheduledAction"),
    ("aws_cloudwatch_metric_alarm", "AWS::CloudWatch::Alarm"),
    ("aws_launch_template", "AWS::EC2::LaunchTemplate"),
    ("aws_launch_configuration", "AWS::AutoScaling::LaunchConfiguration"),
    // These become part of their group.
    ("aws_autoscaling_attachment", ""),
    ("aws_autoscaling_traffic_source_attachment", ""),
];

/// Terraform's types for Kubernetes, without a suffix such as `_v1`, with their `apiVersion` and `kind`.
pub(super) const KUBERNETES_TYPES: [(&str, &str, &str); 6] = [
    ("kubernetes_horizontal_pod_autoscaler", "autoscaling/v2", "HorizontalPodAutoscaler"),
    ("kubernetes_deployment", "apps/v1", "Deployment"),
    ("kubernetes_stateful_set", "apps/v1", "StatefulSet"),
    ("kubernetes_pod_disruption_budget", "policy/v1", "PodDisruptionBudget"),
    // These hold a whole object.
    ("kubernetes_manifest", "", ""),
    ("kubectl_manifest", "", ""),
];

/// One instance of a resource.
#[derive(Clone)]
pub(super) struct Resource {
    pub kind: String,
    pub address: String,
    /// Each block is a list of tables, and each unknown value is a placeholder.
    pub arguments: ConfigNode,
}

pub(super) fn without_version(kind: &str) -> &str {
    kind.rsplit_once("_v").filter(|it| it.1.starts_with(['1', '2'])).map_or(kind, |it| it.0)
}

pub(super) fn is_scaling_type(kind: &str) -> bool {
    AWS_TYPES.iter().any(|it| it.0 == kind) || KUBERNETES_TYPES.iter().any(|it| it.0 == without_version(kind))
}

impl Resource {
    /// Whether a block could take part in scaling. Most alarms and manifests do not.
    pub fn may_scale(kind: &str, block: &SourceSpan) -> bool {
        let text = block.text().to_lowercase();
        kind.contains("autoscal") || ["scaling_policy", "autoscaler", "scaledobject"].iter().any(|it| text.contains(it))
    }
}

/// How a provider's arguments differ from the keys of its platform, apart from being in snake case.
pub(super) struct Spelling {
    pub is_capitalised: bool,
    /// The arguments with another name. Those whose name is empty are dropped.
    pub renamed: &'static [(&'static str, &'static str)],
    /// The blocks that may be repeated, with the names of their lists. Any other block becomes a table.
    pub lists: &'static [(&'static str, &'static str)],
    /// The maps whose keys are the user's.
    pub maps: &'static [&'static str],
}

impl Spelling {
    pub fn translate(&self, node: &ConfigNode) -> ConfigNode {
        let data = match &node.data {
            Data::Table(entries) => Data::Table(entries.iter().filter_map(|entry| self.entry(entry)).collect()),
            Data::List(items) => Data::List(items.iter().map(|item| self.translate(item)).collect()),
            scalar => scalar.clone(),
        };
        ConfigNode { place: node.place.clone(), data }
    }

    /// `None` for an empty value, which is how a state holds an argument that is not set.
    fn entry(&self, Entry { key, place, value }: &Entry) -> Option<Entry> {
        let find = |names: &[(&str, &'static str)]| names.iter().find(|it| it.0 == key).map(|it| it.1);
        let list = find(self.lists).filter(|_| matches!(value.data, Data::List(_)));
        let name = list.or(find(self.renamed)).map_or_else(|| self.name(key), str::to_owned);
        let value = match &value.data {
            Data::Text(text) if text.is_empty() => return None,
            Data::List(items) if items.is_empty() => return None,
            Data::Table(_) if self.maps.contains(&key.as_str()) => value.clone(),
            Data::List(items) if list.is_none() && items.len() == 1 && matches!(items[0].data, Data::Table(_)) => {
                self.translate(&items[0])
            }
            _ => self.translate(value),
        };
        (!name.is_empty()).then(|| Entry { key: name, place: place.clone(), value })
    }

    fn name(&self, argument: &str) -> String {
        let word = |(nth, word): (usize, &str)| match word.split_at_checked(1) {
            Some((first, rest)) if nth > 0 || self.is_capitalised => first.to_uppercase() + rest,
            _ => word.to_owned(),
        };
        argument.split('_').enumerate().map(word).collect()
    }
}

pub(super) fn number(value: f64, beside: &ConfigNode) -> ConfigNode {
    ConfigNode { place: beside.place.clone(), data: Data::Number(value) }
}

/// Sets a number that a provider sends as 0 when it is not written, in the table at `path` if there is one.
pub(super) fn zero_by_default(node: &mut ConfigNode, path: &[&str], key: &str) {
    if let Some(table) = node.at(path).filter(|table| table.get(key).is_none()) {
        node.put(&[path, &[key]].concat(), number(0.0, table));
    }
}

/// Removes a key that has the value by which a provider means "not set".
pub(super) fn drop_if(table: &mut ConfigNode, key: &str, unset: f64) {
    let is_unset = |node: &ConfigNode| node.spelled().parse() == Ok(unset);
    if table.get(key).is_some_and(is_unset) {
        table.take(key);
    }
}
