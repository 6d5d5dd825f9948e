//! The output of `terraform show -json`, in the form that its documentation gives.

use serde_json::{Value, json};

use super::terraform::{GROUP_TEMPLATE, ecs_template};
use super::{assert_runs_like, lab};

fn resource(kind: &str, name: &str, values: Value) -> Value {
    let index = name.split_once('[').map(|(_, index)| index.trim_matches(['"', ']']));
    let address = format!("module.web.{kind}.{name}");
    json!({ "address": address, "mode": "managed", "type": kind, "name": name.split('[').next(), "index": index, "values": values })
}

fn in_module(resources: &[Value]) -> Value {
    json!({ "root_module": { "child_modules": [{ "address": "module.web", "resources": resources }] } })
}

#[test]
fn a_state_has_every_argument_and_those_that_are_not_set_are_empty() {
    let target = json!({ "id": "service/a/web", "resource_id": "service/a/web", "scalable_dimension": "ecs:service:DesiredCount", "service_namespace": "ecs" });
    let with = |more: Value| {
        Value::Object([target.clone(), more].into_iter().flat_map(|it| it.as_object().cloned().unwrap()).collect())
    };
    let tracking = json!([{
        "customized_metric_specification": [], "disable_scale_in": false, "scale_in_cooldown": 240, "scale_out_cooldown": 0, "target_value": 25,
        "predefined_metric_specification": [{ "predefined_metric_type": "ECSServiceAverageCPUUtilization", "resource_label": "" }],
    }]);
    let resources = [
        resource("aws_db_instance", "db", json!({ "password": "x".repeat(5 << 20) })),
        resource(
            "aws_appautoscaling_target",
            "web",
            with(json!({ "min_capacity": 2, "max_capacity": 22, "role_arn": "a", "tags": null })),
        ),
        resource(
            "aws_appautoscaling_policy",
            "cpu",
            with(json!({
                "arn": "arn:cpu", "alarm_arns": ["arn:high"], "name": "cpu", "policy_type": "TargetTrackingScaling",
                "step_scaling_policy_configuration": [], "target_tracking_scaling_policy_configuration": tracking,
            })),
        ),
    ];
    let lab = lab();
    lab.write(
        "state.json",
        json!({ "format_version": "1.0", "terraform_version": "1.9.0", "values": in_module(&resources) }).to_string(),
    );
    assert_runs_like(&lab, "state.json", &[], &ecs_template([2, 22, 25]));
    assert!(!lab.run(&["inspect", "state.json"]).stderr.contains("not modelled"));
    lab.write("a.tfstate", r#"{"version": 4, "terraform_version": "1.9.0", "resources": []}"#);
    lab.refuses(&["inspect", "a.tfstate"], &["show -json"]);
}

#[test]
fn a_plan_links_its_resources_by_their_references() {
    let policy = |by, cooldown: Option<u32>| json!({ "adjustment_type": "ChangeInCapacity", "policy_type": "SimpleScaling", "scaling_adjustment": by, "cooldown": cooldown });
    let alarm = |operator, threshold| {
        json!({
            "namespace": "AWS/EC2", "metric_name": "CPUUtilization", "period": 300, "evaluation_periods": 1, "comparison_operator": operator, "threshold": threshold,
        })
    };
    let references = |names: &[&str]| json!({ "references": names });
    let of_policy = (
        json!({ "arn": true, "autoscaling_group_name": true }),
        json!({ "autoscaling_group_name": references(&["aws_autoscaling_group.web.name", "aws_autoscaling_group.web"]) }),
    );
    let of_alarm =
        (json!({ "alarm_actions": true }), json!({ "alarm_actions": references(&["each.value.arn", "each.value"]) }));
    let of_group = (
        json!({ "name": true, "default_cooldown": true, "target_group_arns": true, "launch_template": [{ "id": true, "name": true }] }),
        json!({
            "target_group_arns": references(&["var.target_groups"]),
            "launch_template": [{ "id": references(&["aws_launch_template.web.id", "aws_launch_template.web"]) }],
        }),
    );
    let all = [
        (resource("aws_launch_template", "web", json!({ "monitoring": [] })), &(json!({ "id": true }), json!({}))),
        (
            resource(
                "aws_autoscaling_group",
                "web",
                json!({ "min_size": 2, "max_size": 20, "launch_template": [{ "version": "$Latest" }] }),
            ),
            &of_group,
        ),
        (resource("aws_autoscaling_policy", "cpu[\"up\"]", policy(4, Some(120))), &of_policy),
        (resource("aws_autoscaling_policy", "cpu[\"down\"]", policy(-2, None)), &of_policy),
        (resource("aws_cloudwatch_metric_alarm", "cpu[\"up\"]", alarm("GreaterThanThreshold", 25)), &of_alarm),
        (resource("aws_cloudwatch_metric_alarm", "cpu[\"down\"]", alarm("LessThanThreshold", 10)), &of_alarm),
    ];
    let changes = all
        .each_ref()
        .map(|(it, (unknown, _))| json!({ "address": it["address"], "change": { "after_unknown": unknown } }));
    let blocks = all.each_ref().map(|(it, (_, expressions))| json!({ "mode": "managed", "type": it["type"], "name": it["name"], "expressions": expressions, "for_each_expression": references(&["aws_autoscaling_policy.cpu"]) }));
    let plan = json!({
        "format_version": "1.2", "terraform_version": "1.9.0", "planned_values": in_module(&all.each_ref().map(|it| it.0.clone())), "resource_changes": changes,
        "configuration": { "root_module": { "module_calls": { "web": { "module": { "resources": blocks } } } } },
    });
    let lab = lab();
    lab.write("plan.json", plan.to_string());
    assert_runs_like(&lab, "plan.json", &[], GROUP_TEMPLATE);
}

#[test]
fn a_policy_finds_its_target_although_the_plan_does_not_know_the_id() {
    let tracking = json!([{
        "scale_in_cooldown": 240, "scale_out_cooldown": null, "target_value": 25,
        "predefined_metric_specification": [{ "predefined_metric_type": "ECSServiceAverageCPUUtilization" }],
    }]);
    let all = [
        resource(
            "aws_appautoscaling_target",
            "web",
            json!({ "min_capacity": 2, "max_capacity": 22, "service_namespace": "ecs" }),
        ),
        resource(
            "aws_appautoscaling_policy",
            "cpu",
            json!({ "target_tracking_scaling_policy_configuration": tracking }),
        ),
    ];
    let changes = all
        .each_ref()
        .map(|it| json!({ "address": it["address"], "change": { "after_unknown": { "resource_id": true } } }));
    for of_policy in ["aws_appautoscaling_target.web.resource_id", "aws_ecs_cluster.main.id"] {
        let blocks = Vec::from_iter(all.iter().zip(["aws_ecs_cluster.main.id", of_policy]).map(|(it, reference)| {
            json!({ "mode": "managed", "type": it["type"], "name": it["name"], "expressions": { "resource_id": { "references": [reference] } } })
        }));
        let plan = json!({
            "format_version": "1.2", "terraform_version": "1.9.0", "planned_values": in_module(&all), "resource_changes": changes,
            "configuration": { "root_module": { "module_calls": { "web": { "module": { "resources": blocks } } } } },
        });
        let lab = lab();
        assert_runs_like(lab.write("plan.json", plan.to_string()), "plan.json", &[], &ecs_template([2, 22, 25]));
    }
}
