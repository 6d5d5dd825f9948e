//! Reads EC2 Auto Scaling and Application Auto Scaling, from the output of the AWS CLI or from CloudFormation.
//!
//! AWS keys begin with a capital letter and scalesim's never do, so both can share the top level of a policy's tree.

mod alarms;
mod group;
mod inventory;
mod launch;
mod policies;
mod schedule;
mod template;
mod values;

use super::shared::{CONTROLLER, reject_native_keys};
use crate::error::{Diagnostic, Result};
use crate::input::doc::node::{ConfigNode, Entry};
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::policy::aws::Aws;
use crate::policy::aws::alarm::State;
use crate::policy::aws::spec::{CooldownRule, Scaling, Spec};
use crate::policy::bounds::Bounds;
use crate::policy::needs::{Needs, PodPlacement};
use crate::policy::service::{PolicySummary, RemovalOrder, RemovalRules, ServicePolicy};
use crate::scenario::placement::{LossDelays, PodRules};
use crate::units::Span;
use alarms::Metrics;
use group::Group;
use inventory::{GroupObjects, Inventory};

/// A file with any of these top-level keys is an AWS file.
const MARKER_KEYS: [&str; 12] = [
    "Resources",
    "AutoScalingGroups",
    "ScalableTargets",
    "ScalingPolicies",
    "MetricAlarms",
    "ScheduledUpdateGroupActions",
    "ScheduledActions",
    "PolicyType",
    "AdjustmentType",
    "TargetValue",
    "TargetTrackingConfiguration",
    "MetricSpecifications",
];

pub(crate) fn is_aws(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| MARKER_KEYS.contains(&entry.key.as_str()))
}

pub(crate) fn is_aws_key(key: &str) -> bool {
    key.starts_with(char::is_uppercase)
}

/// Whether a template among `documents` has a resource that `#name` could mean.
pub(crate) fn has_resource(documents: &[ConfigNode], name: &str) -> bool {
    let mut resources = documents.iter().filter_map(|it| it.get("Resources")).flat_map(ConfigNode::entries);
    resources.any(|entry| entry.key == name)
}

/// Merges the documents of an AWS file into one tree. `group` names the group to use, if the file has several.
pub(crate) fn tree(documents: Vec<ConfigNode>, group: Option<&str>) -> ConfigNode {
    let mut tree = ConfigNode::table(&documents[0].place);
    documents.into_iter().for_each(|document| tree.merge(template::expand_short_forms(document)));
    group.into_iter().for_each(|group| tree.put(&["group"], ConfigNode::text(group, &tree.place.clone())));
    tree
}

/// The first two keys of each object in a policy's tree that belongs to another group than the one that is simulated.
pub(crate) fn paths_of_other_groups(policy: &ConfigNode) -> Result<Vec<[String; 2]>> {
    let aws_entries = policy.entries().iter().filter(|entry| is_aws_key(&entry.key));
    let (tree, notes) = (ConfigNode::of_entries(&policy.place, aws_entries.cloned()), Default::default());
    let tree = if tree.get("Resources").is_some() { template::resolve(&tree)? } else { tree };
    Inventory::of(&Value::root(&tree, &notes))?.paths_of_others(policy.text_at(&["group"]), &policy.place)
}

pub(crate) fn read(file: &Table<'_>) -> Result<ServicePolicy> {
    reject_native_keys(file, &[])?;
    let aws_entries = file.entries.iter().filter(|entry| is_aws_key(&entry.key));
    let mut tree = ConfigNode::of_entries(file.place, aws_entries.inspect(|entry| file.allow(&[&entry.key])).cloned());
    tree.entries().iter().for_each(|entry| file.notes.add(Diagnostic::input(&entry.place)));
    if tree.get("Resources").is_some() {
        let resources = template::resolve(&tree)?;
        template::warn_of_unresolved(&Value::root(&tree, file.notes))?;
        tree = resources;
    }
    let inventory = Inventory::of(&Value::root(&tree, file.notes))?;
    let chosen = inventory.choose(
        file.optional(("group", "For AWS: which of several groups in the file is meant."), Value::text)?,
        file,
    )?;
    let group =
        chosen.group.map_or(Ok(Group::DEFAULT), |it| group::read(it, &inventory, file.get("health").is_some()))?;
    let (in_service, draining, scale_in_below) = file.section(CONTROLLER, |table| {
        let draining = table.with_default(
            (
                "draining",
                "For AWS: the deregistration delay. The default is 5m behind a load balancer, and otherwise 0s.",
            ),
            if group.has_load_balancer { "5m" } else { "0s" },
            |value| value.span(),
        )?;
        Ok((
            table.optional(
                ("in_service", "For AWS: the time from launch until an instance is InService."),
                Value::span,
            )?,
            draining,
            table.optional(
                ("scale_in_below", "For AWS: the share of its target below which target tracking scales in."),
                Value::share,
            )?,
        ))
    })?;
    let mut metrics = Metrics::new(group.has_basic_monitoring);
    let (policies, descriptions) = policies::read(&chosen, &inventory, &group, scale_in_below, &mut metrics)?;
    let is_suspended = |names: &[&str]| names.iter().any(|name| group.suspended.iter().any(|it| it == name));
    let mut schedule = chosen.actions.iter().map(schedule::read).collect::<Result<Vec<_>>>()?;
    schedule.retain(|_| !is_suspended(&["ScheduledActions", "ScheduledScalingSuspended"]));

    let descriptions =
        Vec::from_iter(descriptions.into_iter().chain(schedule.iter().map(|it| format!("the action {}", it.name))));
    let (bounds, name) = (bounds(file, &group, &chosen, &descriptions)?, &chosen.place.source.name);
    let descriptions = if descriptions.is_empty() { "no policy".into() } else { descriptions.join("; ") };
    file.notes
        .add(Diagnostic::Fact(format!("{name}: AWS scaling of {} to {}, with {descriptions}", bounds.min, bounds.max)));
    if !group.suspended.is_empty() {
        file.notes.add(Diagnostic::Fact(format!("{name}: suspended are {}", group.suspended.join(", "))));
    }
    let sizes = || schedule.iter().flat_map(|action| [action.min, action.max]).flatten();
    let widest = Bounds { min: sizes().fold(bounds.min, u32::min), max: sizes().fold(bounds.max, u32::max) };
    let high_alarms =
        policies.iter().flat_map(|policy| &policy.alarms).filter(|alarm| alarm.above && !alarm.invokes_in(State::Ok));
    let scale_up_delay =
        high_alarms.map(|alarm| alarm.period * i64::from(alarm.datapoints_to_alarm - 1)).min().unwrap_or_default();
    let is_allowed = |direction| !is_suspended(&["AlarmNotification", direction]);
    let order = if is_ec2(&chosen, &policies) { group.termination } else { RemovalOrder::default() };
    let removal = RemovalRules { order, ..RemovalRules::default() };
    let spec = Spec {
        bounds,
        metrics: metrics.all.clone(),
        policies,
        schedule,
        in_service,
        default_warmup: group.default_warmup,
        draining,
        dynamic_scaling_allowed: [is_allowed("DynamicScalingOutSuspended"), is_allowed("DynamicScalingInSuspended")],
        may_launch_or_terminate: [!is_suspended(&["Launch"]), !is_suspended(&["Terminate"])],
    };
    let summary = PolicySummary::deciding_every(Span::of_seconds(60), scale_up_delay);
    let rules = PodRules {
        loss: LossDelays { replaces_at_notice: group.rebalances, ..LossDelays::AWS },
        ..PodRules::default()
    };
    let placement = Some(PodPlacement { rules, ..PodPlacement::default() });
    let needs = Needs { metrics: metrics.all, per_replica_samples: true, placement, ..Needs::default() };
    Ok(ServicePolicy { needs, removal, ..ServicePolicy::scaling(widest, Aws::new(spec), summary) })
}

/// Whether the files scale an EC2 group, and not a target of Application Auto Scaling.
fn is_ec2(chosen: &GroupObjects<'_>, policies: &[Scaling]) -> bool {
    match chosen.group {
        Some(group) => group.value.node.get("MinCapacity").or(group.value.node.get("ResourceId")).is_none(),
        None => policies.iter().any(|policy| !matches!(policy.cooldown_rule, CooldownRule::Cooldowns { .. })),
    }
}

/// The policy's `min` and `max`, or else the group's. `descriptions` of the scaling policies go in the error message.
fn bounds(file: &Table<'_>, group: &Group, chosen: &GroupObjects<'_>, descriptions: &[String]) -> Result<Bounds> {
    let (min, max) = (file.optional("min", Value::replicas)?, file.optional("max", Value::replicas)?);
    match (min.or(group.bounds[0]), max.or(group.bounds[1])) {
        (Some(min), Some(max)) if min <= max => Ok(Bounds { min, max }),
        (Some(min), Some(max)) => Err(chosen
            .place
            .error(format!("the minimum of {min} is above the maximum of {max}"))
            .remedy("lower the minimum or raise the maximum")),
        _ => {
            let cause = format!(
                "this file has {}, but no minimum and maximum: they belong to the group",
                descriptions.join("; ")
            );
            Err(chosen.place.error(cause).remedy(
                "add `--set policy.min=2 --set policy.max=20`; or name this file in a policy's `manifest`, with \
                 `min` and `max` or with the output of `describe-auto-scaling-groups`",
            ))
        }
    }
}
