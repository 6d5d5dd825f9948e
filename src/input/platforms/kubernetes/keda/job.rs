//! Reads a KEDA ScaledJob.

use super::is_annotation_on;
use super::scalers::Context;
use super::triggers;
use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::input::platforms::kubernetes::deployment::Deployment;
use crate::input::platforms::kubernetes::hpa::MAX_INT32;
use crate::input::platforms::kubernetes::values::seconds;
use crate::input::platforms::shared::{CONTROLLER, PolicyWithSummary};
use crate::policy::bounds::Bounds;
use crate::policy::keda::job::{Combination, PendingUntil, ScaledJob, Strategy};
use crate::policy::needs::{Needs, WorkloadRequirement};
use crate::policy::service::{PolicySummary, ServicePolicy};
use crate::scenario::MAX_REPLICAS;
use crate::scenario::metrics::Signal;
use crate::units::{Span, round_for_log};

/// The rollout keys act only when the ScaledJob itself is changed.
const INERT_IN_SPEC: [&str; 4] = ["*JobsHistoryLimit", "envSourceContainerName", "rollout", "rolloutStrategy"];
/// A job whose pod is lost gets another, whatever its `backoffLimit`. Its `template` is read as a Deployment's is.
const INERT_IN_JOB: [&str; 6] =
    ["backoffLimit", "completionMode", "manualSelector", "selector", "template", "ttlSecondsAfterFinished"];

pub(crate) fn read(root: &Table<'_>, deployment: Option<&Deployment<'_>>) -> Result<PolicyWithSummary> {
    root.required("apiVersion", "keda.sh/v1alpha1")?.exactly(&[("keda.sh/v1alpha1", ())])?;
    let (gap_is_empty, pending_until) = root.section(CONTROLLER, |table| {
        let choices = [
            ("ready", PendingUntil::Ready),
            ("scheduled", PendingUntil::Scheduled),
            ("created", PendingUntil::Created),
        ];
        let key = ("pending_until", "For a ScaledJob: until when KEDA counts a job as pending.");
        Ok((triggers::gap_is_empty(table)?, table.optional(key, |value| value.choice(&choices))?))
    })?;
    let (job, strategy_name) =
        root.required("spec", "{ triggers: [...] }")?.platform_table(&INERT_IN_SPEC, |spec| {
            let poll = spec.with_default("pollingInterval", 30, |value| seconds(value, 1..=86_400))?;
            scaled_job(spec, &Context { sample_interval: poll, gap_is_empty, deployment }, pending_until)
        })?;
    warn_if_strategy_miscounts(root, &job);
    let bounds = Bounds { min: job.min, max: job.min + job.most_extra };
    let needs = Needs { workload: WorkloadRequirement::Jobs, ..triggers::needs(&job.triggers, Needs::default()) };
    let summary = PolicySummary::deciding_every(job.poll, Span::ZERO);
    let policy = ServicePolicy { needs, summary, ..ServicePolicy::within(bounds) };
    if is_annotation_on(root, "paused") {
        return Ok((policy, "a ScaledJob that is paused, so it creates no job".into()));
    }
    let targets = job
        .triggers
        .iter()
        .map(|it| format!("{} at {} a pod", it.metric_target.name, round_for_log(it.metric_target.target)));
    let description = format!(
        "a ScaledJob of {} to {} pods, polled every {}, on {}, with the `{strategy_name}` strategy",
        bounds.min,
        bounds.max,
        job.poll,
        Vec::from_iter(targets).join(" and ")
    );
    // A ScaledJob has no steady-state replica count, so there is no `scaler` to find one with before the run.
    Ok((ServicePolicy { scaler: None, ..policy.scaled_by(job) }, description))
}

/// `default` expects a trigger to count the items that jobs have taken, and `accurate` expects it not to.
fn warn_if_strategy_miscounts(root: &Table<'_>, job: &ScaledJob) {
    let mut signals = job.triggers.iter().filter_map(|it| Some(it.source.metric()?.default_mapping?.signal));
    let warning = match job.strategy {
        Strategy::Default if signals.any(|signal| signal == Signal::Backlog) => {
            "the `default` strategy subtracts running jobs from a count that leaves their items out, so it creates too few \
             jobs; use `accurate`"
        }
        Strategy::Accurate if signals.any(|signal| signal == Signal::Concurrency) => {
            "the `accurate` strategy creates a job for each item that is counted, and the trigger also counts those in \
             progress, so it creates jobs that find nothing to do; use `default`"
        }
        _ => return,
    };
    root.notes.warn(format!("{}: {warning}", root.place.source.name));
}

/// Reads a ScaledJob's `spec`, and the name of the strategy that KEDA uses for it.
fn scaled_job(
    spec: &Table<'_>,
    context: &Context<'_>,
    pending_until: Option<PendingUntil>,
) -> Result<(ScaledJob, &'static str)> {
    spec.platform_section("jobTargetRef", &INERT_IN_JOB, |job| {
        let several = ["parallelism", "completions"].into_iter().filter_map(|key| job.get(key));
        several.filter(|count| count.whole(1..=1).is_err()).for_each(|count| count.warn_unmodelled());
        Ok(())
    })?;
    let list = spec.required("triggers", "[{ type: aws-sqs-queue, ... }]")?;
    let (triggers, resources) = triggers::read(&list, context)?;
    if !resources.is_empty() || triggers.iter().any(|trigger| !trigger.metric_target.per_pod) {
        let remedy = "a ScaledJob needs a trigger that counts waiting work, with no `metricType`";
        return Err(list.error("has a trigger on CPU, memory or a `Value`, which creates no job").remedy(remedy));
    }
    let max = spec.optional("maxReplicaCount", |value| value.integer(0..=MAX_REPLICAS))?;
    let min = spec.with_default("minReplicaCount", 0, |value| value.integer(0..=MAX_REPLICAS - 100))?;
    let min = min.min(max.unwrap_or(min));
    spec.platform_section("scalingStrategy", &[], |table| {
        let (strategy, name) = strategy(table)?;
        let combinations = [
            ("max", Combination::Max),
            ("min", Combination::Min),
            ("avg", Combination::Average),
            ("sum", Combination::Sum),
        ];
        let conditions = table.optional("pendingPodConditions", |list| list.each(Value::text))?.unwrap_or_default();
        let of_conditions = if conditions == ["PodScheduled"] { PendingUntil::Scheduled } else { PendingUntil::Ready };
        let job = ScaledJob {
            triggers: triggers.into(),
            poll: context.sample_interval,
            min,
            most_extra: max.map_or(100, |max| max - min),
            strategy,
            combination: table.with_default("multipleScalersCalculation", "max", |it| it.exactly(&combinations))?,
            pending_until: pending_until.unwrap_or(of_conditions),
        };
        Ok((job, name))
    })
}

fn strategy(table: &Table<'_>) -> Result<(Strategy, &'static str)> {
    let deduction = table.optional("customScalingQueueLengthDeduction", |value| value.integer(0..=MAX_INT32))?;
    let running_share = table.optional("customScalingRunningJobPercentage", |value| value.go_float(0.0..=1e9))?;
    let names = ["default", "custom", "accurate", "eager"].map(|name| (name, name));
    Ok(match (table.with_default("strategy", "default", |value| value.exactly(&names))?, running_share) {
        (name @ "custom", Some(running_share)) => {
            (Strategy::Custom { deduction: deduction.unwrap_or(0), running_share }, name)
        }
        (name @ "accurate", _) => (Strategy::Accurate, name),
        (name @ "eager", _) => (Strategy::Eager, name),
        (name, _) => {
            if name == "custom" {
                let file = &table.place.source.name;
                table.notes.warn(format!(
                    "{file}: with no `customScalingRunningJobPercentage`, KEDA uses the `default` strategy"
                ));
            }
            (Strategy::Default, "default")
        }
    })
}
