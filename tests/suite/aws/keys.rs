//! Tests that every key of an AWS file is used, is known not to matter, or gets a warning.

use serde_json::{Value, json};

use super::{TEMPLATE, inspect};
use crate::lab::assert_has;

/// What the `describe` commands print for a group that has AWS's defaults.
fn described() -> Value {
    let time = "2026-01-01T00:00:00Z";
    let alarm = |name: &str| {
        json!({ "AlarmName": name, "AlarmArn": "arn", "AlarmConfigurationUpdatedTimestamp": time, "ActionsEnabled": true,
            "OKActions": [], "AlarmActions": ["out"], "InsufficientDataActions": [], "StateValue": "OK",
            "StateReason": "fine", "StateUpdatedTimestamp": time, "MetricName": "CPUUtilization", "Namespace": "AWS/EC2",
            "Statistic": "Average", "Dimensions": [{ "Name": "AutoScalingGroupName", "Value": "web" }], "Period": 60,
            "Unit": "Percent", "EvaluationPeriods": 2, "Threshold": 70, "ComparisonOperator": "GreaterThanThreshold" })
    };
    let group = json!({ "AutoScalingGroupName": "web", "AutoScalingGroupARN": "arn", "MinSize": 1, "MaxSize": 9,
        "LaunchTemplate": { "LaunchTemplateId": "lt-1", "LaunchTemplateName": "web", "Version": "$Latest" },
        "DesiredCapacity": 2, "DefaultCooldown": 300, "AvailabilityZones": ["a"], "LoadBalancerNames": [],
        "TargetGroupARNs": ["arn"], "TrafficSources": [{ "Identifier": "arn" }], "HealthCheckType": "EC2",
        "HealthCheckGracePeriod": 300, "Instances": [{ "InstanceId": "i-1" }], "CreatedTime": time,
        "SuspendedProcesses": [], "TerminationPolicies": ["Default"], "NewInstancesProtectedFromScaleIn": false,
        "CapacityRebalance": false, "MaxInstanceLifetime": 0, "DesiredCapacityType": "units",
        "InstanceMaintenancePolicy": { "MinHealthyPercentage": -1, "MaxHealthyPercentage": -1 } });
    json!({
        "AutoScalingGroups": [group],
        "ScalingPolicies": [{ "AutoScalingGroupName": "web", "PolicyName": "out", "PolicyARN": "out", "Enabled": true,
            "PolicyType": "SimpleScaling", "AdjustmentType": "PercentChangeInCapacity", "ScalingAdjustment": 10,
            "MinAdjustmentStep": 1, "MinAdjustmentMagnitude": 1, "StepAdjustments": [], "Alarms": [{ "AlarmName": "a" }] }],
        "ScheduledUpdateGroupActions": [{ "AutoScalingGroupName": "web", "ScheduledActionName": "once",
            "ScheduledActionARN": "arn", "Time": time, "StartTime": time, "MinSize": 2 }],
        "MetricAlarms": [alarm("a"), alarm("b")],
        "CompositeAlarms": [{ "AlarmName": "page" }] })
}

#[test]
fn the_output_of_describe_gets_no_warning_at_its_defaults() {
    let said = inspect(described(), &[]);
    assert!(said.contains("1 to 9") && !said.contains("warning"), "{said}");
}

#[test]
fn a_setting_that_is_not_used_gets_a_warning() {
    for (object, key, value, words) in [
        ("", "LifecycleHooks", json!([{ "LifecycleHookName": "wait" }]), "`LifecycleHooks` is not modelled"),
        ("/AutoScalingGroups/0", "DesiredCapacityType", json!("vcpu"), "DesiredCapacityType` is not modelled"),
        ("/AutoScalingGroups/0", "SuspendedProcesses", json!([{ "ProcessName": "AddToLoadBalancer" }]), "Processes.0`"),
        (
            "/AutoScalingGroups/0",
            "MixedInstancesPolicy",
            json!({ "LaunchTemplate": { "Overrides": [1] } }),
            "Overrides`",
        ),
        ("/ScalingPolicies/0", "Cooldwn", json!(60), "did you mean `Cooldown`"),
        ("/ScheduledUpdateGroupActions/0", "Jitter", json!(60), "Jitter` is not modelled"),
        ("/MetricAlarms/0", "ThresholdMetricId", json!("band"), "ThresholdMetricId` is not modelled"),
        (
            "/MetricAlarms/1/Dimensions/0",
            "Value",
            json!("worker"),
            "`b` reads `CPUUtilization` with other `Dimensions`",
        ),
    ] {
        let mut files = described();
        files.pointer_mut(object).unwrap()[key] = value;
        assert_has(&inspect(files, &[]), &[words]);
    }
}

#[test]
fn what_a_template_leaves_unread_gets_a_warning() {
    let spot = "  Launch: { Type: AWS::AutoScaling::LaunchConfiguration, Properties: { SpotPrice: '0.1' } }";
    for (template, key) in [
        (format!("{TEMPLATE}Transform: OurMacro"), "`Transform`"),
        (format!("{TEMPLATE}  Fn::ForEach::Policies: [Name, [a], {{}}]"), "Fn::ForEach::Policies`"),
        (TEMPLATE.replace("Condition: IsScaled", "Cooldown: 60"), "`Resources.Out.Cooldown`"),
        (TEMPLATE.replace("Cooldown: '60'", "LaunchConfigurationName: !Ref Launch") + spot, "SpotPrice`"),
    ] {
        assert_has(&inspect(template, &[]), &[&format!("{key} is not modelled")]);
    }
}
