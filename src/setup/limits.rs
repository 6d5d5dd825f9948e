//! Refuses a run that would take too long or need too much memory.

use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::scenario::Scenario;
use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::service_id::ServiceId;
use crate::scenario::state::Runtime;
use crate::units::{Span, Time, grouped};

/// The most ticks of any one periodic activity in a run: about fifteen years at one tick every five seconds.
const MAX_TICKS: i64 = 100_000_000;

/// Refuses a `period` that would tick more than [`MAX_TICKS`] times in `duration`.
pub(crate) fn check_tick_limit(duration: Span, period: Span) -> Result<()> {
    if duration.nanos() / period.nanos().max(1) > MAX_TICKS {
        let cause = format!("once every {period} for {duration} is over the limit of {MAX_TICKS} rounds in a run");
        return Err(Error::new(cause).remedy("lengthen the period, or shorten the run"));
    }
    Ok(())
}

/// Refuses a run that would not end in reasonable time.
pub(super) fn check_length(scenario: &Scenario, policy: &Policy) -> Result<()> {
    scenario.service_ids().try_for_each(|id| check_service_length(scenario, policy, id))
}

fn check_service_length(scenario: &Scenario, policy: &Policy, id: ServiceId) -> Result<()> {
    let (signals, workload) = (policy.signals_of(scenario, id), &scenario.service(id).workload);
    let runtime = match workload.state().map(|state| state.runtime) {
        Some(Runtime::MicroBatch { batch: period } | Runtime::Restart { checkpoint: Some(period) }) => Some(period),
        _ => None,
    };
    let retry = Some(scenario.service(id).create_retry.max).filter(|_| !scenario.faults.is_empty());
    let periods = [runtime, retry, workload.readiness.map(|readiness| readiness.period)].into_iter().flatten();
    let shortest = signals.iter().map(|&signal| scenario.service(id).metrics[signal].interval).chain(periods);
    check_tick_limit(
        scenario.timing.end.since_start(),
        shortest.fold(policy.services[id.0].summary.interval, Span::min),
    )
    .map_err(|error| error.remedy(format!("lengthen that period in {} or {}", policy.name, scenario.name)))
}

/// Returns how many requests the request engine would simulate in one run, and loads any request logs that it replays.
/// Fails if the requests are too many or a log cannot be read.
pub(crate) fn count_requests(scenario: &Scenario, policy: &Policy, seed: u64) -> Result<f64> {
    scenario.service_ids().map(|id| count_service_requests(scenario, policy, id, seed)).sum()
}

fn count_service_requests(scenario: &Scenario, policy: &Policy, id: ServiceId, seed: u64) -> Result<f64> {
    const MAX_IN_A_RUN: f64 = 1e11;
    const MAX_AT_ONCE: f64 = 2e7;
    let refuse = |cause: String| Error::new(cause).remedy("use `--engine flow`, or a shorter or smaller scenario");
    let (requests, workload) =
        (LoadCursor::new(scenario, id, seed).total(Time::ZERO, scenario.timing.end), &scenario.service(id).workload);
    let per_replica = workload.concurrency + workload.as_service().map_or(0, |service| service.queue);
    let service_policy = &policy.services[id.0];
    let keeps_count = service_policy.controllers.is_empty() && workload.replicas.is_some();
    let most_replicas = if keeps_count { 0 } else { service_policy.bounds.max }.max(workload.replicas.unwrap_or(0));
    let max_in_system = f64::from(per_replica) * f64::from(most_replicas);
    for (count, limit, when) in
        [(requests, MAX_IN_A_RUN, "in a run"), (requests.min(max_in_system), MAX_AT_ONCE, "at once")]
    {
        if count > limit {
            let [count, limit] = [count, limit].map(grouped);
            return Err(refuse(format!(
                "{} can have {count} requests {when}, and the limit is {limit}",
                scenario.name
            )));
        }
    }
    let log_error =
        scenario.service(id).load.iter().find_map(|component| scenario.replayable_log(id, component)?.as_ref().err());
    log_error.map_or(Ok(requests), |cause| Err(refuse(cause.clone())))
}

/// The most requests in a run that `flow` leaves to the `request` engine, which follows them in about 10 ms.
pub(crate) const FEW_REQUESTS: f64 = 1e5;

/// Whether a policy reads noisy signals in a run of at most [`FEW_REQUESTS`]. The answer is the same for every seed.
pub(super) fn has_few_requests(scenario: &Scenario, policy: &Policy) -> bool {
    const PARTS: i64 = 64;
    let is_noisy = scenario.services.iter().any(|service| service.metrics.noise && service.workload.is_random());
    if !is_noisy || scenario.service_ids().all(|id| policy.signals_of(scenario, id).is_empty()) {
        return false;
    }
    // Most runs pass the limit in their first part, which saves going through the rest of their load.
    let (part, mut requests) = (scenario.timing.end.since_start() / PARTS, 0.0);
    scenario.service_ids().all(|id| {
        let mut load = LoadCursor::new(scenario, id, 0);
        (0..PARTS).map(|nth| Time::ZERO + part * nth).all(|from| {
            requests += load.total(from, from + part);
            requests <= FEW_REQUESTS
        })
    })
}
