//! Rewrites Terraform's resources for AWS as a CloudFormation template, in which each address is a logical ID.
//!
//! The defaults here are those of the AWS provider, where they differ from AWS's own.

use std::collections::BTreeMap;

use super::resource::{AWS_TYPES, Resource, Spelling, drop_if, zero_by_default};
use crate::error::SourceSpan;
use crate::input::doc::node::{ConfigNode, Data};
use crate::input::platforms::placeholder::Placeholder;

const SPELLING: Spelling = Spelling {
    is_capitalised: true,
    renamed: &[
        ("autoscaling_group_name", "AutoScalingGroupName"),
        ("enable_monitoring", "InstanceMonitoring"),
        ("load_balancers", "LoadBalancerNames"),
        ("ok_actions", "OKActions"),
        ("protect_from_scale_in", "NewInstancesProtectedFromScaleIn"),
        ("target_group_arns", "TargetGroupARNs"),
        ("warm_pool", "WarmPoolConfiguration"),
        // Identifiers, placement, and how Terraform waits for a change. None affects scaling.
        ("alarm_arns", ""),
        ("arn", ""),
        ("force_delete", ""),
        ("force_delete_warm_pool", ""),
        ("ignore_failed_scaling_activities", ""),
        ("instance_refresh", ""),
        ("metrics_granularity", ""),
        ("min_elb_capacity", ""),
        ("name_prefix", ""),
        ("region", ""),
        ("role_arn", ""),
        ("service_linked_role_arn", ""),
        ("tag", ""),
        ("tags", ""),
        ("tags_all", ""),
        ("timeouts", ""),
        ("vpc_zone_identifier", ""),
        ("wait_for_capacity_timeout", ""),
        ("wait_for_elb_capacity", ""),
    ],
    lists: &[
        ("dimensions", "Dimensions"),
        ("initial_lifecycle_hook", "LifecycleHookSpecificationList"),
        ("metric_dimension", "Dimensions"),
        ("metric_query", "Metrics"),
        ("metrics", "Metrics"),
        ("override", "Overrides"),
        ("step_adjustment", "StepAdjustments"),
        ("traffic_source", "TrafficSources"),
    ],
    maps: &["dimensions"],
};

/// `None` if no resource is a group, a target or a policy.
pub(super) fn template(resources: &[Resource], place: &SourceSpan) -> Option<ConfigNode> {
    resources.iter().find(|it| it.kind.starts_with("aws_") && it.kind.contains("autoscal"))?;
    let (mut template, addresses) = (ConfigNode::table(place), addresses(resources));
    let mut attachments = Vec::new();
    for Resource { kind, address, arguments } in resources {
        let Some(&(_, name)) = AWS_TYPES.iter().find(|it| it.0 == kind) else { continue };
        let mut properties = SPELLING.translate(arguments);
        properties.for_each_scalar(&mut |node| {
            if let Some(address) = node.text_at(&[]).and_then(|text| addresses.get(text)) {
                node.data = Data::Text((*address).into());
            }
        });
        if name.is_empty() {
            attachments.push(properties);
        } else {
            template.put(&["Resources", address, "Type"], ConfigNode::text(name, &arguments.place));
            template.put(&["Resources", address, "Properties"], adapted(kind, properties, &addresses));
        }
    }
    attachments.iter().for_each(|attachment| attach(attachment, &mut template));
    Some(template)
}

/// The address of each resource, by the texts with which another resource can refer to it.
fn addresses(resources: &[Resource]) -> BTreeMap<String, &str> {
    let mut addresses = BTreeMap::new();
    for Resource { kind, address, arguments } in resources {
        let unknown = ["arn", "id", "name"].map(|key| Placeholder::of_parameter(&format!("{address}.{key}")));
        let keys: &[_] = if kind == "aws_launch_template" { &["arn", "id"] } else { &["arn"] };
        let in_state = keys.iter().filter_map(|key| arguments.text_at(&[key])).map(str::to_owned);
        addresses.extend(unknown.into_iter().chain(in_state).map(|text| (text, address.as_str())));
    }
    addresses
}

fn rename(table: &mut ConfigNode, path: &[&str], [old, new]: [&str; 2]) {
    let path = Vec::from_iter(path.iter().map(ToString::to_string));
    if let Some(table) = table.at_path_mut(&path) {
        table.take(old).into_iter().for_each(|value| table.put(&[new], value));
    }
}

fn adapted(kind: &str, mut properties: ConfigNode, addresses: &BTreeMap<String, &str>) -> ConfigNode {
    let table = &mut properties;
    table.take("Id");
    if table.text_at(&["ResourceId"]).is_some_and(|id| addresses.values().any(|address| *address == id)) {
        rename(table, &[], ["ResourceId", "ScalingTargetId"]);
    }
    match kind {
        "aws_autoscaling_group" => adapt_group(table),
        "aws_autoscaling_policy" => {
            rename(table, &[], ["Name", "PolicyName"]);
            ["Cooldown", "EstimatedInstanceWarmup", "MinAdjustmentMagnitude"]
                .iter()
                .for_each(|key| drop_if(table, key, 0.0));
            if table.text_at(&["PolicyType"]).is_some_and(|it| it != "SimpleScaling") {
                drop_if(table, "ScalingAdjustment", 0.0);
            }
        }
        "aws_appautoscaling_policy" => {
            rename(table, &[], ["Name", "PolicyName"]);
            zero_by_default(table, &["TargetTrackingScalingPolicyConfiguration"], "ScaleInCooldown");
            zero_by_default(table, &["TargetTrackingScalingPolicyConfiguration"], "ScaleOutCooldown");
            zero_by_default(table, &["StepScalingPolicyConfiguration"], "Cooldown");
        }
        "aws_autoscaling_schedule" => {
            for key in ["MinSize", "MaxSize", "DesiredCapacity"] {
                zero_by_default(table, &[], key);
                drop_if(table, key, -1.0);
            }
        }
        "aws_appautoscaling_scheduled_action" => rename(table, &[], ["Name", "ScheduledActionName"]),
        "aws_cloudwatch_metric_alarm" => adapt_alarm(table),
        "aws_launch_template" | "aws_launch_configuration" => return launch_settings(kind, &properties),
        _ => {}
    }
    properties
}

fn adapt_group(group: &mut ConfigNode) {
    rename(group, &[], ["Name", "AutoScalingGroupName"]);
    rename(group, &[], ["LaunchConfiguration", "LaunchConfigurationName"]);
    rename(group, &["LaunchTemplate"], ["Id", "LaunchTemplateId"]);
    rename(group, &["LaunchTemplate"], ["Name", "LaunchTemplateName"]);
    drop_if(group, "DefaultInstanceWarmup", 0.0);
    if let Some(ConfigNode { data: Data::List(names), place }) = group.take("SuspendedProcesses") {
        let process = |name: ConfigNode| {
            let mut process = ConfigNode::table(&name.place);
            process.put(&["ProcessName"], name);
            process
        };
        group.put(
            &["SuspendedProcesses"],
            ConfigNode { place, data: Data::List(names.into_iter().map(process).collect()) },
        );
    }
}

fn adapt_alarm(alarm: &mut ConfigNode) {
    ["DatapointsToAlarm", "Period"].iter().for_each(|key| drop_if(alarm, key, 0.0));
    if let Some(map) = alarm.take("Dimensions") {
        let dimensions = map.entries().iter().map(|entry| {
            let mut dimension = ConfigNode::table(&entry.place);
            dimension.put(&["Name"], ConfigNode::text(&entry.key, &entry.place));
            dimension.put(&["Value"], entry.value.clone());
            dimension
        });
        alarm.put(&["Dimensions"], ConfigNode { place: map.place.clone(), data: Data::List(dimensions.collect()) });
    }
    if let Some(ConfigNode { data: Data::List(queries), .. }) = alarm.at_path_mut(&["Metrics".into()]) {
        queries.iter_mut().for_each(|query| rename(query, &[], ["Metric", "MetricStat"]));
    }
}

/// Keeps what bears on scaling: how often instances report, and the two settings that get a warning.
fn launch_settings(kind: &str, all: &ConfigNode) -> ConfigNode {
    let (is_template, mut kept) = (kind == "aws_launch_template", ConfigNode::table(&all.place));
    let (name, parent) = if is_template {
        ("LaunchTemplateName", &["LaunchTemplateData"][..])
    } else {
        ("LaunchConfigurationName", &[][..])
    };
    kept.put(parent, ConfigNode::table(&all.place));
    all.get("Name").into_iter().for_each(|value| kept.put(&[name], value.clone()));
    for key in ["Monitoring", "InstanceMonitoring", "CreditSpecification", "InstanceMarketOptions", "SpotPrice"] {
        all.get(key).into_iter().for_each(|value| kept.put(&[parent, &[key]].concat(), value.clone()));
    }
    kept
}

/// Puts the attachment's group behind a load balancer.
fn attach(attachment: &ConfigNode, template: &mut ConfigNode) {
    let (name, resources) = (attachment.text_at(&["AutoScalingGroupName"]), template.get("Resources"));
    let group = resources.into_iter().flat_map(ConfigNode::entries).find(|entry| {
        entry.value.text_at(&["Type"]) == Some(AWS_TYPES[0].1)
            && [Some(entry.key.as_str()), entry.value.text_at(&["Properties", "AutoScalingGroupName"])].contains(&name)
    });
    if let Some(address) = group.map(|entry| entry.key.clone()) {
        template.put(
            &["Resources", &address, "Properties", "TrafficSources"],
            ConfigNode::text("attached", &attachment.place),
        );
    }
}
