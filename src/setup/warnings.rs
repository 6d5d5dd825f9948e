//! Warnings and notes about a scenario and a policy that are valid together but may not behave as the user expects.

use super::dependencies::Connections;
use crate::error::Diagnostic;
use crate::policy::Policy;
use crate::policy::guard::GuardKind;
use crate::scenario::Scenario;
use crate::scenario::metrics::Signal;

/// The warnings about the service in focus.
pub(super) fn about_service(scenario: &Scenario, policy: &Policy) -> Vec<Diagnostic> {
    let checks = [
        warn_coarse_trace,
        warn_invisible_overload,
        warn_guard_timeout,
        warn_no_neighbour,
        warn_no_cold_start,
        warn_no_count,
        warn_connections,
        warn_retries_without_clients,
    ];
    let service = if scenario.names_services { format!("`{}`: ", scenario.primary().name) } else { String::new() };
    let warnings = checks.into_iter().filter_map(|check| check(scenario, policy));
    warnings.map(|warning| Diagnostic::Warning(format!("{service}{warning}"))).collect()
}

/// Warns if the load trace's step is longer than the autoscaler's reaction time.
fn warn_coarse_trace(scenario: &Scenario, policy: &Policy) -> Option<String> {
    let service = scenario.primary();
    let samplings = policy.signals(scenario).into_iter().map(|signal| service.metrics[signal]);
    let metric_lag = samplings.map(|sampling| sampling.window / 2 + sampling.delay).min()?;
    let reaction = metric_lag + policy.primary().summary.interval + service.cold_start.typical();
    let step = service.trace_step.filter(|&step| step > reaction)?;
    Some(format!(
        "{}: the trace has one value per {step}, which is longer than the autoscaler takes to react. Bursts within \
         a step are invisible, and the load jumps where the real load rose gradually; export a finer trace, or try \
         `between = \"linear\"` and `noise`",
        scenario.name
    ))
}

/// Warns if an overloaded replica's CPU does not clearly pass the level at which the policy scales out.
fn warn_invisible_overload(scenario: &Scenario, policy: &Policy) -> Option<String> {
    // Real fleets that are overloaded read several points below their limit.
    const MARGIN: f64 = 1.05;
    let rule = policy.primary().summary.share_target.filter(|rule| rule.signal == Signal::Cpu)?;
    let (saturated, threshold) =
        (scenario.primary().workload.saturated_cpu_share(), rule.target * (1.0 + rule.tolerance));
    let has_other_signal = policy.signals(scenario).len() > 1 || policy.primary().needs.vpa_limit_mode.is_some();
    (saturated <= MARGIN * threshold && !has_other_signal).then(|| {
        format!(
            "{} {} an overload in {}, and may stall: it scales out above {:.0}% CPU, and an overloaded replica reads \
             {:.0}%; lower the target",
            policy.name,
            if saturated <= threshold { "cannot see" } else { "can barely see" },
            scenario.name,
            100.0 * threshold,
            100.0 * saturated
        )
    })
}

/// Warns if the guard would count a typical cold start as a failed create.
fn warn_guard_timeout(scenario: &Scenario, policy: &Policy) -> Option<String> {
    let GuardKind::CreateHealth(health) = &policy.primary().removal.guard.as_ref()?.kind else { return None };
    let start = scenario.primary().cold_start.typical();
    (health.overdue <= start).then(|| {
        format!(
            "{}: the guard counts a create as failed after {}, and a cold start in {} takes {start}; raise `guard.overdue`",
            policy.name, health.overdue, scenario.name
        )
    })
}

fn warn_no_neighbour(scenario: &Scenario, policy: &Policy) -> Option<String> {
    (policy.primary().needs.reads_neighbour && !scenario.has_neighbour()).then(|| {
        format!(
            "{} has `over = \"both\"`, and {} has no `[neighbour]`, so the rule reads one service only",
            policy.name, scenario.name
        )
    })
}

/// Warns if a named service is scaled, and its replicas would be ready at once because it has no `cold_start`.
fn warn_no_cold_start(scenario: &Scenario, policy: &Policy) -> Option<String> {
    let (service, prefix) = (scenario.primary(), scenario.key_prefix(scenario.primary()));
    let is_instant = service.cold_start.stages.is_empty() && service.workload.state().is_none();
    (is_instant && !prefix.is_empty() && !policy.signals(scenario).is_empty()).then(|| {
        format!(
            "{} gives it no cold start, so its replicas are ready at once; add `[{prefix}cold_start]`",
            scenario.name
        )
    })
}

/// Warns if neither the scenario nor the policy says how many replicas one of several services has.
fn warn_no_count(scenario: &Scenario, policy: &Policy) -> Option<String> {
    let (service, bounds) = (scenario.primary(), policy.primary().bounds);
    let is_unspecified =
        service.workload.replicas.is_none() && policy.primary().controllers.is_empty() && bounds.min < bounds.max;
    (is_unspecified && scenario.services.len() > 1 && scenario.names_services).then(|| {
        format!(
            "{} does not scale it, so it keeps the replicas that its first load needs; give it a policy, or set `{}workload.replicas`",
            policy.name,
            scenario.key_prefix(service)
        )
    })
}

/// Warns if a limit on connections can have no effect, or if the callers' maximums would pass it.
fn warn_connections(scenario: &Scenario, policy: &Policy) -> Option<String> {
    match Connections::to(scenario, policy, scenario.focus)? {
        Connections { wanted: 1.., .. } if policy.primary().bounds.min == 0 && policy.primary().summary.scales => {
            Some(format!(
                "{} can scale it to zero, and its callers' new replicas then cannot connect or wake it; give it a minimum of 1",
                policy.name
            ))
        }
        Connections { wanted: 0, .. } => {
            Some("`max_connections` has no effect, because no call to it has a `pool`; add one to each call".into())
        }
        Connections { wanted, accepted } => (wanted > accepted).then(|| {
            format!(
                "it accepts {accepted} connections, and its callers want {wanted} at the maximums of {}; lower a maximum or a `pool`",
                policy.name
            )
        }),
    }
}

fn warn_retries_without_clients(scenario: &Scenario, _: &Policy) -> Option<String> {
    let service = scenario.primary();
    (service.workload.as_service()?.retries.is_some() && !service.has_clients() && scenario.names_services).then(|| {
        "`workload.retries` are those of a service's own clients, and it has none; put `retries` on the calls to it"
            .into()
    })
}
