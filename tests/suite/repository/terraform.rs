//! Terraform's `.tf` files, against the CloudFormation or the manifests that say the same.

use super::{assert_runs_like, lab, plain, tune, written};
use crate::lab::{Lab, assert_has};

/// An ECS service with target tracking. `MIN`, `MAX` and `TARGET` stand for expressions.
const ECS: &str = r#"
resource "aws_appautoscaling_target" "web" {
  service_namespace  = "ecs"
  scalable_dimension = "ecs:service:DesiredCount"
  resource_id        = "service/${data.aws_ecs_cluster.main.name}/web"
  min_capacity       = MIN
  max_capacity       = MAX
}

resource "aws_appautoscaling_policy" "cpu" {
  name               = "cpu"
  policy_type        = "TargetTrackingScaling"
  service_namespace  = aws_appautoscaling_target.web.service_namespace
  scalable_dimension = aws_appautoscaling_target.web.scalable_dimension
  resource_id        = aws_appautoscaling_target.web.resource_id

  target_tracking_scaling_policy_configuration {
    target_value      = TARGET # percent
    scale_in_cooldown = 240
    predefined_metric_specification {
      predefined_metric_type = "ECSServiceAverageCPUUtilization"
    }
  }
}
"#;

fn ecs([min, max, target]: [&str; 3]) -> String {
    ECS.replace("MIN", min).replace("MAX", max).replace("TARGET", target)
}

/// The provider sends 0 for a cooldown that is not written.
pub(super) fn ecs_template([min, max, target]: [u32; 3]) -> String {
    format!(
        "Resources:
  Web:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Properties: {{ServiceNamespace: ecs, ResourceId: web, MinCapacity: {min}, MaxCapacity: {max}}}
  Cpu:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Properties:
      ScalingTargetId: !Ref Web
      TargetTrackingScalingPolicyConfiguration:
        TargetValue: {target}
        ScaleInCooldown: 240
        ScaleOutCooldown: 0
        PredefinedMetricSpecification: {{PredefinedMetricType: ECSServiceAverageCPUUtilization}}"
    )
}

pub(super) const GROUP_TEMPLATE: &str = "Resources:
  Machine:
    Type: AWS::EC2::LaunchTemplate
    Properties: {LaunchTemplateData: {Monitoring: {Enabled: false}}}
  Web:
    Type: AWS::AutoScaling::AutoScalingGroup
    Properties: {MinSize: 2, MaxSize: 20, TargetGroupARNs: [web], LaunchTemplate: {LaunchTemplateId: !Ref Machine}}
  Up:
    Type: AWS::AutoScaling::ScalingPolicy
    Properties: {AutoScalingGroupName: !Ref Web, AdjustmentType: ChangeInCapacity, ScalingAdjustment: 4, Cooldown: 120}
  Down:
    Type: AWS::AutoScaling::ScalingPolicy
    Properties: {AutoScalingGroupName: !Ref Web, AdjustmentType: ChangeInCapacity, ScalingAdjustment: -2}
  High:
    Type: AWS::CloudWatch::Alarm
    Properties: {Namespace: AWS/EC2, MetricName: CPUUtilization, Period: 300, EvaluationPeriods: 1, Threshold: 25,
      ComparisonOperator: GreaterThanThreshold, AlarmActions: [!Ref Up]}
  Low:
    Type: AWS::CloudWatch::Alarm
    Properties: {Namespace: AWS/EC2, MetricName: CPUUtilization, Period: 300, EvaluationPeriods: 1, Threshold: 10,
      ComparisonOperator: LessThanThreshold, AlarmActions: [!Ref Down]}";

const GROUP: &str = r#"
locals {
  directions = {
    up   = { by = 4, cooldown = 120, operator = "GreaterThanThreshold", threshold = 25 }
    down = { by = -2, operator = "LessThanThreshold", threshold = 10 }
  }
}
resource "aws_launch_template" "web" {
  image_id  = data.aws_ami.web.id
  user_data = filebase64("${path.module}/start.sh")
}
resource "aws_autoscaling_group" "web" {
  name_prefix = "web"
  min_size    = 2
  max_size    = 20
  launch_template {
    id      = aws_launch_template.web.id
    version = "$Latest"
  }
  dynamic "tag" {
    for_each = data.aws_default_tags.all.tags
    content { key = tag.key }
  }
  lifecycle { ignore_changes = [desired_capacity] }
}
resource "aws_autoscaling_attachment" "web" {
  autoscaling_group_name = aws_autoscaling_group.web.id
  lb_target_group_arn    = aws_lb_target_group.web.arn
}
resource "aws_autoscaling_policy" "cpu" {
  for_each               = local.directions
  name                   = each.key
  autoscaling_group_name = aws_autoscaling_group.web.name
  adjustment_type        = "ChangeInCapacity"
  scaling_adjustment     = each.value.by
  cooldown               = try(each.value.cooldown, null)
}
resource "aws_cloudwatch_metric_alarm" "cpu" {
  for_each            = aws_autoscaling_policy.cpu
  alarm_name          = "cpu-${each.key}"
  namespace           = "AWS/EC2"
  metric_name         = "CPUUtilization"
  statistic           = "Average"
  period              = "300"
  evaluation_periods  = 1
  threshold           = local.directions[each.key].threshold
  comparison_operator = local.directions[each.key].operator
  dimensions          = { AutoScalingGroupName = aws_autoscaling_group.web.name }
  alarm_actions       = [each.value.arn]
}
"#;

fn with_files(files: &[(&str, &str)]) -> Lab {
    let lab = lab();
    files.iter().for_each(|(name, text)| _ = lab.write(&format!("infra/{name}"), text));
    lab
}

const VARIABLES: &str =
    "variable \"least\" { default = 1 }\nvariable \"most\" { default = 6 }\nvariable \"cpu\" { default = 10 }\n";

#[test]
fn variables_come_from_their_files_in_the_order_that_terraform_reads_them() {
    let lab = with_files(&[
        ("main.tf", &ecs(["var.least", "var.most", "var.cpu"])),
        ("variables.tf", VARIABLES),
        ("terraform.tfvars", "least = 9\nmost = 9\ncpu = 25"),
        ("a.auto.tfvars.json", "{\"least\": 2, \"most\": 12}"),
        ("prod.tfvars", "most = 22"),
    ]);
    for policy in ["infra", "infra/main.tf", "infra#web"] {
        assert_runs_like(&lab, policy, &[], &ecs_template([2, 12, 25]));
    }
    assert_has(&lab.run(&["inspect", "infra"]).stderr, &["give `infra+infra/prod.tfvars`"]);
    for policy in ["infra+infra/prod.tfvars", "infra/prod.tfvars"] {
        assert_runs_like(&lab, policy, &[], &ecs_template([2, 22, 25]));
    }
    assert_runs_like(&lab, "infra/prod.tfvars", &["--set", "policy.var.most=15"], &ecs_template([2, 15, 25]));
    lab.refuses(&["inspect", "infra", "--set", "policy.var.mots=15"], &["no variable `mots`", "`most`"]);
}

#[test]
fn a_group_with_alarms_runs_as_its_template_and_has_no_warning() {
    let lab = with_files(&[("main.tf", GROUP)]);
    assert_runs_like(&lab, "infra", &[], GROUP_TEMPLATE);
    assert!(!lab.run(&["inspect", "infra"]).stderr.contains("warning"));
}

#[test]
fn a_schedule_sets_to_zero_what_it_does_not_give() {
    let schedule = |sizes| {
        format!(
            "resource \"aws_autoscaling_schedule\" \"a\" {{\nautoscaling_group_name = aws_autoscaling_group.web.name\nrecurrence = \"0 1 * * *\"\n{sizes}\n}}"
        )
    };
    let action = |sizes| {
        format!(
            "{GROUP_TEMPLATE}\n  A:\n    Type: AWS::AutoScaling::ScheduledAction\n    Properties: {{AutoScalingGroupName: !Ref Web, Recurrence: 0 1 * * *, {sizes}}}"
        )
    };
    for (written, meant) in [
        ("min_size = 9\nmax_size = -1\ndesired_capacity = -1", "MinSize: 9"),
        ("max_size = 9\ndesired_capacity = 3", "MinSize: 0, MaxSize: 9, DesiredCapacity: 3"),
    ] {
        assert_runs_like(
            &with_files(&[("main.tf", GROUP), ("night.tf", &schedule(written))]),
            "infra",
            &[],
            &action(meant),
        );
    }
}

/// What `inspect` says the maximum is when it is this expression.
fn maximum(expression: &str) -> String {
    const KNOWN: &str = r#"
        variable "env" { default = "prod" }
        variable "text" {
          type    = number
          default = "12"
        }
        variable "unset" {}
        variable "sizes" {
          type    = map(object({ max = optional(number, 14), zones = optional(list(string)) }))
          default = { prod = {}, test = { max = 3, zones = ["a", "b"] } }
        }
        locals { sizes = { prod = 30, test = 4, other = var.unset } }"#;
    let lab = with_files(&[("main.tf", &ecs(["1", expression, "50"])), ("known.tf", KNOWN)]);
    let printed = lab.try_run(&["inspect", "infra"]).stderr;
    printed
        .split_once("AWS scaling of 1 to ")
        .and_then(|it| it.1.split_once(','))
        .map_or(printed.clone(), |it| it.0.into())
}

/// OpenTofu 1.11 gives the same values.
#[test]
fn expressions_have_the_values_that_terraform_gives_them() {
    for (expression, expected) in [
        ("2 + 3 * 4 - 10 % 4", "12"),
        ("ceil(1.1 * 50)", "55"),
        ("var.env == \"prod\" && !false ? var.text : 2", "12"),
        ("var.text == 12 ? 5 : 6", "5"),
        ("local.sizes[var.env]", "30"),
        ("lookup(local.sizes, \"none\", 7)", "7"),
        ("merge(local.sizes, { prod = 31 }).prod", "31"),
        ("try(var.sizes[\"prod\"].max, 99)", "14"),
        ("try(var.sizes.none.max, 99)", "99"),
        ("var.sizes.prod.zones == null ? length(var.sizes.test.zones) : 1", "2"),
        ("max([for name, size in var.sizes : size.max if name != \"prod\"]...)", "3"),
        ("values(var.sizes)[*].max[0] == 14 ? 1 : 2", "fails"),
        ("element(values(var.sizes)[*].max, 3)", "3"),
        ("coalesce(null, \"\", \"${var.text}0\")", "120"),
        ("length(toset([\"b\", \"a\", \"b\"]))", "2"),
        ("false && var.unset ? 1 : 8", "8"),
    ] {
        let found = maximum(expression);
        assert!(
            found == expected || (expected == "fails" && found.contains("an expression that fails")),
            "{expression}: {found}"
        );
    }
}

#[test]
fn an_unknown_value_is_named_with_both_ways_to_give_it() {
    for expression in
        ["var.unset", "local.sizes.other * 2", "try(var.unset, 5)", "var.unset ? 1 : 2", "min(var.unset, 5)"]
    {
        assert_has(&maximum(expression), &["`var.unset`", "--set policy.var.unset=VALUE", "show -json"]);
    }
    assert_has(&maximum("pow(2, 3)"), &["the function pow"]);
    assert_has(&maximum("terraform.workspace == \"prod\" ? 9 : 2"), &["`terraform.workspace`"]);
    let key = "policy.Resources.\"aws_appautoscaling_target.web\".Properties.MaxCapacity";
    assert_has(
        &maximum("data.aws_ssm_parameter.most.value"),
        &["`data.aws_ssm_parameter.most.value`", key, "show -json"],
    );
    let lab = with_files(&[("main.tf", &ecs(["2", "data.a.b.c", "25"]))]);
    assert_runs_like(&lab, "infra", &["--set", &format!("{key}=22")], &ecs_template([2, 22, 25]));
    let counted =
        ecs(["2", "9", "25"]).replace("  name  ", "  count = var.on ? 1 : 0\n  name  ") + "variable \"on\" {}";
    with_files(&[("main.tf", &counted)]).refuses(&["inspect", "infra"], &["how many", "policy.var.on"]);
}

#[test]
fn a_local_module_is_read_with_its_arguments_and_a_remote_one_is_named() {
    let call = "module \"scaling\" {\nsource = \"./scaling\"\nfor_each = { web = 22, api = 9 }\nmost = each.value\ncpu = 25\n}";
    let module = ecs(["2", "var.most", "var.cpu"]).replace("/web\"", "/${var.most}\"") + VARIABLES;
    let lab = with_files(&[("main.tf", call), ("scaling/main.tf", &module)]);
    lab.refuses(&["inspect", "infra"], &["2 groups", "module.scaling[api].aws_appautoscaling_target.web"]);
    assert_runs_like(&lab, "infra#module.scaling[web].aws_appautoscaling_target.web", &[], &ecs_template([2, 22, 25]));
    let remote = "module \"asg\" { source = \"terraform-aws-modules/autoscaling/aws\" }";
    with_files(&[("main.tf", remote)]).refuses(&["inspect", "infra"], &["only local modules", "`asg`", "show -json"]);
    assert_has(
        &with_files(&[("a.tf", remote), ("b.tf", GROUP)]).run(&["inspect", "infra"]).stderr,
        &["`asg` is not local"],
    );
}

#[test]
fn what_cannot_be_read_is_refused_quickly() {
    let refuses = |files: &[(&str, &str)], words| with_files(files).refuses(&["inspect", "infra"], &[words]);
    refuses(&[("main.tf", "resource \"a\" {")], "not valid HCL");
    refuses(&[("main.tf", GROUP), ("web_override.tf", "")], "overrides other files");
    refuses(&[("main.tf", "module \"a\" { source = \"./\" }")], "calls itself");
    let chain = |link: &dyn Fn(u32) -> String, end| {
        format!("locals {{\n{}l{end} = 1\n}}", String::from_iter((0..end).map(link)))
    };
    let group = ecs(["1", "length(local.l0)", "50"]);
    refuses(&[("a.tf", &group), ("b.tf", &chain(&|nth| format!("l{nth} = local.l{}\n", nth + 1), 5000))], "too deep");
    refuses(
        &[
            ("a.tf", &group),
            ("b.tf", &chain(&|nth| format!("l{nth} = flatten([local.l{0}, local.l{0}])\n", nth + 1), 30)),
        ],
        "too large",
    );
    refuses(&[("a.tf", &group), ("b.tf", "locals { l0 = local.l0 }")], "`local.l0`");
}

#[test]
fn an_hpa_runs_as_the_object_that_the_provider_sends() {
    let text = r#"
        resource "kubernetes_deployment_v1" "web" {
          metadata { name = "web" }
          spec {
            template {
              spec {
                container {
                  name  = "main"
                  image = data.aws_ecr_image.web.uri
                  resources { requests = { cpu = "400m" } }
                }
              }
            }
          }
        }
        resource "kubernetes_horizontal_pod_autoscaler_v2" "web" {
          metadata { name = "web" }
          spec {
            min_replicas = "3"
            max_replicas = 25
            scale_target_ref {
              kind = "Deployment"
              name = kubernetes_deployment_v1.web.metadata.0.name
            }
            metric {
              type = "Resource"
              resource {
                name = "cpu"
                target {
                  type                = "Utilization"
                  average_utilization = 60
                }
              }
            }
            # BEHAVIOR
          }
        }"#;
    let expected = plain("web", "400m", [3, 25, 60]);
    assert_runs_like(&with_files(&[("main.tf", text)]), "infra", &[], &format!("{expected}  behavior: {{}}"));
    let down = "behavior {\nscale_down {\npolicy {\ntype = \"Pods\"\nvalue = 2\nperiod_seconds = 60\n}\n}\n}";
    let sent = "  behavior: {scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 2, periodSeconds: 60}]}}";
    assert_runs_like(
        &with_files(&[("main.tf", &text.replace("# BEHAVIOR", down))]),
        "infra",
        &[],
        &format!("{expected}{sent}"),
    );
    let unknown = text.replace("= 25", "= var.most") + "\nvariable \"most\" {}";
    with_files(&[("main.tf", &unknown)]).refuses(&["inspect", "infra"], &["--set policy.var.most=VALUE"]);
}

#[test]
fn a_winner_is_written_into_the_last_variable_file_or_at_its_literal() {
    let sizes = "variable \"sizes\" {\n  default = {\n    min = 4\n    max = 30\n  }\n}\n";
    let main = ecs(["var.sizes.min", "var.most", "20"]) + VARIABLES + sizes;
    let lab = with_files(&[("main.tf", &main), ("terraform.tfvars", "# Sizes.\r\nmost = 22 # the quota\r\n")]);
    let settings = [
        "policy.var.most=20",
        "policy.Resources.\"aws_appautoscaling_target.web\".Properties.MinCapacity=2",
        "policy.Resources.\"aws_appautoscaling_policy.cpu\".Properties.TargetTrackingScalingPolicyConfiguration.TargetValue=30",
    ];
    let expected = [
        "infra/main.tf",
        "-    target_value      = 20 # percent",
        "+    target_value      = 30 # percent",
        "infra/terraform.tfvars",
        "-most = 22 # the quota\r",
        "+most = 20 # the quota\r",
        "+sizes = {\r",
        "+  min = 2\r",
        "+  max = 30\r",
        "+}\r",
    ];
    assert_eq!(written(&lab, "infra", &settings), expected);
}

#[test]
fn the_usual_keys_are_those_of_the_chosen_group_alone() {
    let api = ecs(["6", "25", "40"]).replace("web", "api").replace("\"cpu\" {", "\"api_cpu\" {");
    let lab = lab();
    lab.write("infra/web.tf", ecs(["6", "25", "40"])).write("infra/api.tf", &api);
    let tuned = tune(&lab, "infra#web", &[], &["--write", "--budget", "6"]);
    assert_eq!(tuned.code, 0, "{}", tuned.stderr);
    assert!(!tuned.stdout.contains("api"), "{}", tuned.stdout);
    assert_eq!(lab.read("infra/api.tf"), api);
    assert_ne!(lab.read("infra/web.tf"), ecs(["6", "25", "40"]));
}

#[test]
fn no_winner_is_written_into_a_shared_module_or_against_a_validation() {
    let variable =
        |more: &str| format!("variable \"min\" {{\n  default = 6\n{more}}}\n{}", ecs(["var.min", "25", "40"]));
    let validated = variable("  validation {\n    condition = var.min >= 6\n  }\n");
    let lab = lab();
    lab.write("module/main.tf", variable("")).write("prod/main.tf", "module \"web\" {\n  source = \"../module\"\n}\n");
    lab.write("strict/main.tf", &validated);
    for (folder, module) in [("prod#web", "module.web."), ("strict", "")] {
        let key = format!("policy.Resources.\"{module}aws_appautoscaling_target.web\".Properties.MinCapacity=2");
        let refused = tune(&lab, folder, &[&key], &["--write"]);
        assert_has(&refused.stdout, &["No file was changed"]);
    }
    assert_eq!([lab.read("module/main.tf"), lab.read("strict/main.tf")], [variable(""), validated]);
}
