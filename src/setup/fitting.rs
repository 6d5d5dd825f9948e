//! Fits a scenario to a policy, which can set pod requests, placement, the node pools' limits, metric sampling and the workload.
//!
//! Fitting a scenario that has been fitted to the same policy before changes nothing.

use std::sync::Arc;

use super::{binding, cluster};
use crate::error::{Diagnostic, Error, Result, listed};
use crate::policy::Policy;
use crate::policy::needs::{Needs, WorkloadRequirement};
use crate::policy::nodes::NodeAutoscaler;
use crate::policy::vertical::LimitMode;
use crate::scenario::Scenario;
use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::metrics::{PartialSampling, Sampling, Signal};
use crate::scenario::service::ServiceSpec;
use crate::scenario::state::Runtime;
use crate::scenario::workload::{Kind, Workload};
use crate::sim::settling::default_count;
use crate::units::round_up;

/// Fits the scenario to the policy, and gives each service that the policy omits a policy that keeps its replica count.
pub(super) fn apply_policy(scenario: &mut Scenario, policy: &mut Policy, notes: &mut Vec<Diagnostic>) -> Result<()> {
    (policy.services, policy.focus) = (binding::bind(scenario, policy)?, scenario.focus);
    for (service, service_policy) in scenario.services.iter().zip(&policy.services) {
        check_metric_names(service, &service_policy.needs, &policy.name, scenario)?;
    }
    for (service, service_policy) in scenario.services.iter_mut().zip(&policy.services) {
        let for_service = if scenario.names_services { format!(" for {}", service.name) } else { String::new() };
        let mut fitting = ServiceFitting {
            service: Arc::make_mut(service),
            needs: &service_policy.needs,
            policy: &format!("{}{for_service}", policy.name),
            scenario: &scenario.name,
            notes,
        };
        fitting.apply_resources()?;
        fitting.apply_sampling()?;
        fitting.apply_workload()?;
        fitting.service.priced_cores.get_or_insert(fitting.service.workload.cpu.request);
    }
    follow_first_load(scenario, policy);
    cluster::apply_policy(scenario, policy, notes)
}

/// If `growth` or `skip` has changed the first load, changes the counts at t = 0 with it where the policy would have
/// followed the load. A count that no signal drives keeps its size.
fn follow_first_load(scenario: &mut Scenario, policy: &Policy) {
    let Some(written) = scenario.written_rates.take() else { return };
    let rates = LoadCursor::first_rates(scenario, 0);
    let followed =
        |count: u32, before: f64, now: f64| (before > 0.0).then(|| round_up(f64::from(count) * now / before));
    for (id, service_policy) in scenario.service_ids().zip(&policy.services) {
        let (given, bounds) = (scenario.service(id).workload.replicas, service_policy.bounds);
        scenario.service_mut(id).workload.replicas = match service_policy.scaler {
            Some(_) if policy.signals_of(scenario, id).is_empty() => given,
            Some(_) => given
                .and_then(|count| Some(bounds.including(count).clamp(followed(count, written[id.0], rates[id.0])?))),
            None => given.or(Some(default_count(scenario, policy, id, written[id.0]))),
        };
    }
    if !matches!(policy.nodes.autoscaler, NodeAutoscaler::Disabled) {
        for pool in scenario.nodes.iter_mut().flat_map(|nodes| &mut nodes.pools) {
            let count = pool.count.and_then(|count| followed(count, written.iter().sum(), rates.iter().sum()));
            pool.count = count.map(|count| count.max(pool.min));
        }
    }
}

/// Refuses a policy that reads a custom metric which the scenario does not map to a signal.
fn check_metric_names(service: &ServiceSpec, needs: &Needs, policy: &str, scenario: &Scenario) -> Result<()> {
    let unknown = needs.metrics.iter().filter(|metric| metric.mapping(&service.metrics).is_none());
    let unknown: Vec<_> = unknown.map(|metric| metric.name()).collect();
    if unknown.is_empty() {
        return Ok(());
    }
    let lines: Vec<_> = unknown.iter().map(|name| format!("{} = \"rate\"", toml::Value::from(*name))).collect();
    let cause = format!("{policy} scales on {}, and {} does not say what that means", listed(&unknown), scenario.name);
    let prefix = scenario.key_prefix(service);
    Err(Error::new(cause).remedy(format!(
        "add this to the scenario, with the right one of {} for each:\n[{prefix}metrics.names]\n{}",
        listed(&Signal::NAMED.map(|(name, _)| name)),
        lines.join("\n")
    )))
}

/// One service, and what its policy needs of it.
struct ServiceFitting<'a> {
    service: &'a mut ServiceSpec,
    needs: &'a Needs,
    /// The names of the policy and the scenario, for messages.
    policy: &'a str,
    scenario: &'a str,
    notes: &'a mut Vec<Diagnostic>,
}

impl ServiceFitting<'_> {
    /// Replaces the workload's CPU and memory requests and limits with any that the policy gives.
    fn apply_resources(&mut self) -> Result<()> {
        let Self { needs, policy, scenario, .. } = *self;
        let Workload { cpu, memory, .. } = &mut self.service.workload;
        for (name, wanted, idle, request, limit) in [
            ("cpu", needs.cpu, cpu.idle, &mut cpu.request, &mut cpu.limit),
            ("memory", needs.memory, memory.idle, &mut memory.request, &mut memory.limit),
        ] {
            let Some(wanted) = wanted else { continue };
            if wanted.limit.is_some_and(|limit| limit <= idle) {
                let cause = format!("the {name} limit of {policy} is no more than an idle replica uses in {scenario}");
                match name {
                    "cpu" => return Err(Error::new(cause).remedy("check `workload.cpu.idle`")),
                    _ => self.notes.push(Diagnostic::Warning(format!("{cause}, so each is killed when it starts"))),
                }
            }
            (*request, *limit) = (wanted.request, wanted.limit);
        }
        self.service.workload.fixed_limits = needs.vpa_limit_mode == Some(LimitMode::Fixed);
        Ok(())
    }

    /// Uses the platform's metric sampling for the sampling keys that the scenario does not set.
    fn apply_sampling(&mut self) -> Result<()> {
        let (policy, metrics) = (self.policy, &mut self.service.metrics);
        let named = self.needs.metrics.iter().filter_map(|it| Some((it.mapping(metrics)?.signal, it.sampling)));
        let wanted: Vec<_> = named.chain(self.needs.sampling.iter().copied()).collect();
        for (name, signal) in Signal::NAMED {
            let partials = wanted.iter().filter(|it| it.0 == signal && it.1 != PartialSampling::default());
            let mut samplings =
                partials.map(|&(_, partial)| metrics.explicit[signal as usize].or(partial).sampling(signal));
            let Some(sampling @ Sampling { interval, window, delay, .. }) = samplings.next() else { continue };
            if samplings.any(|other| other != sampling) {
                let warning = format!("{policy} reads `{name}` in several ways, and all are sampled like the first");
                self.notes.push(Diagnostic::Warning(warning));
            }
            if let Some(key) = sampling.too_long() {
                let cause = format!("the {key} of {policy} on `{name}` is over {} intervals", Sampling::MAX_INTERVALS);
                return Err(Error::new(cause).remedy(format!("write `interval` and `{key}` under `[metrics.{name}]`")));
            }
            let window = if window.is_zero() { "at that instant".into() } else { format!("over {window}") };
            let delay = if delay.is_zero() { String::new() } else { format!(", {delay} late") };
            self.notes.push(Diagnostic::Fact(format!("{policy} sees `{name}` every {interval}, {window}{delay}")));
            metrics.sampling[signal as usize] = sampling;
        }
        Ok(())
    }

    /// Checks that the workload suits the policy's platform, and applies that platform's proxy or task slots.
    fn apply_workload(&mut self) -> Result<()> {
        let runs_on_nodes = self.service.runs_on_nodes();
        let Self { policy, scenario, .. } = *self;
        let (workload, names) = (&mut self.service.workload, format!("{policy} in {scenario}"));
        let wrong_kind = |kind: &str| {
            let cause = format!("{policy} is made for a {kind}, and {scenario} has another kind of workload");
            Err(Error::new(cause).remedy(format!("give it a scenario with `kind = \"{kind}\"` under `[workload]`")))
        };
        match self.needs.workload {
            WorkloadRequirement::Consumers if workload.as_queue().is_none_or(|queue| queue.partitions.is_none()) => {
                self.notes.push(Diagnostic::Warning(format!(
                    "{names}: KEDA stops near one consumer for each partition; give `workload.partitions` to model that"
                )));
            }
            WorkloadRequirement::Any | WorkloadRequirement::Consumers => {}
            WorkloadRequirement::Jobs => {
                if workload.as_queue().is_none() || workload.state().is_some() {
                    return wrong_kind("queue");
                }
                workload.capacity /= f64::from(workload.concurrency);
                (workload.concurrency, workload.threads, workload.replicas) = (1, 1, Some(0));
                self.notes.push(Diagnostic::Fact(format!(
                    "{names}: each job starts cold, takes one item and ends, and the run starts with no job"
                )));
            }
            WorkloadRequirement::Proxied { buffer, timeout, max_concurrency } => {
                let Kind::Service(service) = &mut workload.kind else { return wrong_kind("service") };
                (service.buffer, service.timeout) = (Some(buffer), service.timeout.min(timeout));
                let Some(max_concurrency) = max_concurrency else { return Ok(()) };
                let slots = workload.concurrency.min(max_concurrency);
                // Admitted requests with no slot wait in the pod, and the proxy queues 10 × `max_concurrency` more.
                service.queue = max_concurrency - slots + 10 * max_concurrency;
                workload.capacity *= f64::from(slots) / f64::from(workload.concurrency);
                (workload.concurrency, workload.threads) = (slots, workload.threads.min(max_concurrency));
                self.notes.push(Diagnostic::Fact(format!(
                    "{names}: a pod serves {slots} at once and queues {}, by `containerConcurrency`",
                    service.queue
                )));
            }
            WorkloadRequirement::StreamJob { slots } => {
                let Some(state) = workload.state() else { return wrong_kind("stream") };
                if !matches!(state.runtime, Runtime::Restart { .. }) {
                    self.notes.push(Diagnostic::Warning(format!(
                        "{names}: Flink restores all state on every rescale, and with `migrate` or `micro-batch` only a part \
                         moves, so its pauses are too short; write `rescale = \"restart\"`"
                    )));
                }
                if let Some(slots) = slots.filter(|&slots| slots != workload.per_machine && !runs_on_nodes) {
                    workload.per_machine = slots;
                    self.notes.push(Diagnostic::Fact(format!(
                        "{names}: a replica is a subtask, and {slots} share a machine"
                    )));
                }
            }
        }
        Ok(())
    }
}
