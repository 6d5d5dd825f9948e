//! Reads the job of a FlinkDeployment: its parallelism, slots and key groups, and how it is rescaled.

use super::config::Config;
use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;

const MAX_KEY_GROUPS: u32 = 32_768;

/// The keys of a FlinkDeployment's `spec` that change nothing about scaling. The last three are Amazon EMR's.
pub(super) const INERT_IN_SPEC: [&str; 11] = [
    "image",
    "imagePullPolicy",
    "ingress",
    "jobManager",
    "logConfiguration",
    "podTemplate",
    "restartNonce",
    "serviceAccount",
    "emrReleaseLabel",
    "executionRoleArn",
    "monitoringConfiguration",
];
/// A TaskManager's resources are not read, since the scenario gives the capacity of a subtask.
const INERT_IN_TASK_MANAGER: [&str; 3] = ["resource", "resources", "podTemplate"];
const INERT_IN_JOB: [&str; 6] =
    ["jarURI", "entryClass", "args", "initialSavepointPath", "allowNonRestoredState", "*Nonce"];

pub(super) struct Job {
    /// The parallelism with which the job is deployed.
    pub parallelism: u32,
    /// The slots of a TaskManager, if the file gives them.
    pub slots: Option<u32>,
    pub key_groups: u32,
    pub config: Config,
}

/// Reads a FlinkDeployment's `spec`.
pub(super) fn read(spec: &Table<'_>) -> Result<Job> {
    let config = Config::of(spec)?;
    let task_managers =
        spec.platform_section("taskManager", &INERT_IN_TASK_MANAGER, |table| table.optional("replicas", count))?;
    let (written_parallelism, is_stateless) = spec.platform_section("job", &INERT_IN_JOB, |job| {
        job.get("state").filter(|state| state.as_text() != Some("running")).inspect(Value::warn_unmodelled);
        let parallelism = job.optional("parallelism", |value| value.whole(0..=MAX_KEY_GROUPS))?.filter(|&it| it > 0);
        // A session cluster has no `job`, and what is submitted to it starts at `parallelism.default`.
        if spec.get("job").is_some() && parallelism.or(task_managers).is_none() {
            let cause = "must be at least 1 unless `taskManager.replicas` is set, or the operator refuses the job";
            return Err(job.error("parallelism", cause).remedy("add a line such as `parallelism: 4`"));
        }
        Ok((parallelism, job.optional("upgradeMode", Value::text)?.is_none_or(|mode| mode == "stateless")))
    })?;
    let (parallelism, slots, key_groups) = config.others(spec, |keys| {
        warn_of_ignored_keys(keys);
        if !rescales_in_place(spec, keys) && is_stateless {
            keys.notes.warn(format!(
                "{}: with `upgradeMode: stateless` a rescale drops the state. The simulation restores the state instead",
                spec.place.source.name
            ));
        }
        let slots = keys.optional("taskmanager.numberOfTaskSlots", count)?;
        // The operator ignores `job.parallelism` if `taskManager.replicas` is set.
        let total_slots = task_managers.map(|replicas| (replicas * slots.unwrap_or(1)).min(MAX_KEY_GROUPS));
        let default_parallelism = keys.optional("parallelism.default", count)?;
        let parallelism = total_slots.or(written_parallelism).or(default_parallelism).unwrap_or(1);
        let default_key_groups = (parallelism + parallelism / 2).next_power_of_two().clamp(128, MAX_KEY_GROUPS);
        let key_groups = keys.get("pipeline.max-parallelism").filter(|value| value.number_in(-1.0..=-1.0).is_err());
        Ok((parallelism, slots, key_groups.as_ref().map_or(Ok(default_key_groups), count)?))
    })?;
    Ok(Job { parallelism, slots, key_groups, config })
}

/// Reads a count of subtasks, slots, task managers or key groups, none of which can exceed `MAX_KEY_GROUPS`.
fn count(value: &Value<'_>) -> Result<u32> {
    value.whole(1..=MAX_KEY_GROUPS)
}

fn warn_of_ignored_keys(keys: &Table<'_>) {
    keys.unmodelled(&["pipeline.jobvertex-parallelism-overrides"]);
    if let Some(interval) = keys.get("kubernetes.operator.reconcile.interval") {
        keys.notes.warn(format!(
            "{}: `{}` has no effect in a FlinkDeployment, because the operator takes it from its own configuration. \
             Give the operator's interval as `controller.interval`",
            interval.node.place.source.name, interval.path
        ));
    }
}

/// Whether the operator rescales the job without redeploying it, so that `upgradeMode` does not apply.
fn rescales_in_place(spec: &Table<'_>, keys: &Table<'_>) -> bool {
    let is = |value: Option<Value<'_>>, word| {
        value.and_then(|it| it.as_text()).is_some_and(|it| it.eq_ignore_ascii_case(word))
    };
    let minor_of_flink_1 =
        spec.get("flinkVersion").and_then(|it| it.as_text()?.strip_prefix("v1_")?.parse::<u32>().ok());
    let (is_reactive, is_adaptive) =
        (is(keys.get("scheduler-mode"), "reactive"), is(keys.get("jobmanager.scheduler"), "adaptive"));
    let is_allowed =
        keys.get("kubernetes.operator.job.upgrade.inplace-scaling.enabled").is_none_or(|it| it.flag().unwrap_or(true));
    match is(spec.get("mode"), "standalone") {
        true => is_reactive,
        false => is_adaptive && is_allowed && minor_of_flink_1.is_none_or(|minor| minor >= 18),
    }
}
