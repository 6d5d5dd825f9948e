//! Reads a FlinkDeployment, which its own autoscaler or a Kubernetes autoscaler may scale.

mod autoscaler;
mod config;
mod job;

use super::deployment::Deployment;
use crate::error::{Diagnostic, Result};
use crate::input::doc::table::Table;
use crate::input::platforms::shared::{CONTROLLER, OBJECT_KEYS, PolicyWithSummary, constant_policy};
use crate::policy::bounds::Bounds;
use crate::policy::flink::Flink;
use crate::policy::flink::task_managers;
use crate::policy::needs::{Needs, WorkloadRequirement};
use crate::policy::service::{PolicySummary, ServicePolicy};
use crate::scenario::metrics::{PartialSampling, Signal};
use crate::units::round_for_log;
use job::{INERT_IN_SPEC, Job};

pub(crate) fn read(root: &Table<'_>, _: Option<&Deployment<'_>>) -> Result<PolicyWithSummary> {
    root.allow(&["apiVersion"]);
    let Job { parallelism, slots, key_groups, config } = root.platform_section("spec", &INERT_IN_SPEC, job::read)?;
    let (interval, keyed) = root.section(CONTROLLER, |table| {
        Ok((
            table.with_default(("interval", "For Flink: the time between the operator's rounds."), "1m", |value| {
                value.period()
            })?,
            table.with_default(("keyed", "For Flink: whether the vertex has keyed input."), true, |value| {
                value.flag()
            })?,
        ))
    })?;
    let (spec, is_enabled) = autoscaler::read(&config.autoscaler(root), interval, key_groups, keyed)?;

    let gauge = (Signal::Backlog, PartialSampling::instant(interval));
    let averaged = [Signal::Rate, Signal::Capacity].map(|signal| (signal, PartialSampling::every(interval)));
    let needs = Needs {
        sampling: [&averaged[..], &[gauge]].concat(),
        workload: WorkloadRequirement::StreamJob { slots },
        ..Needs::default()
    };
    if !is_enabled {
        root.notes.warn(format!("{}: its autoscaler is not enabled, or only advises", root.place.source.name));
        return Ok((
            ServicePolicy { needs, ..constant_policy(parallelism) },
            format!("a Flink job of {parallelism} subtasks"),
        ));
    }
    let (Bounds { min, max }, (low, high)) = (spec.bounds, spec.band);
    let workers = slots.map_or(String::new(), |slots| format!(" ({} workers of {slots} slots)", max.div_ceil(slots)));
    let description = format!(
        "a Flink job of {min} to {max} subtasks{workers}, at utilisation {} within {} to {}, over {} after {} of \
         stabilisation, with {} for a restart and {} to catch up",
        spec.target,
        round_for_log(low),
        round_for_log(high),
        spec.window,
        spec.stabilization,
        spec.restart,
        spec.catch_up
    );
    let summary = PolicySummary::deciding_every(interval, spec.window / 2);
    Ok((ServicePolicy { needs, ..ServicePolicy::scaling(spec.bounds, Flink::new(spec), summary) }, description))
}

/// If `policy` is that of a Kubernetes autoscaler that targets a FlinkDeployment, makes it count TaskManagers.
pub(crate) fn count_task_managers(file: &Table<'_>, policy: ServicePolicy) -> Result<ServicePolicy> {
    let name = &file.place.source.name;
    let Some(target) = file.get("flink") else {
        if file.get("spec").is_some_and(|it| it.node.text_at(&["scaleTargetRef", "kind"]) == Some("FlinkDeployment")) {
            file.notes.warn(format!(
                "{name}: the FlinkDeployment is not in this file, so a replica of the scenario must be a whole \
                 TaskManager. Add the FlinkDeployment to the file to count subtasks"
            ));
        }
        return Ok(policy);
    };
    let job =
        target.platform_table(OBJECT_KEYS, |object| object.platform_section("spec", &INERT_IN_SPEC, job::read))?;
    job.config
        .autoscaler(file)
        .at(&["enabled"])
        .filter(|it| it.flag().unwrap_or(true))
        .inspect(|it| it.warn_unmodelled());
    let slots = job.slots.unwrap_or(1);
    let policy = task_managers::with_slots(policy, slots);
    let Bounds { min, max } = policy.bounds;
    file.notes.add(Diagnostic::Fact(format!(
        "{name}: a pod is a TaskManager of {slots} slots and a replica is a subtask, so the job has {min} to {max} \
         replicas. `workload.slots = {slots}` bills them by the TaskManager"
    )));
    if max > job.key_groups {
        file.notes.warn(format!(
            "{name}: the real job cannot use more than {0} subtasks, its number of key groups. Give \
             `workload.partitions = {0}` to model that",
            job.key_groups
        ));
    }
    Ok(policy)
}
