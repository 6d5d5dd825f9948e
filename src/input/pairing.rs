//! What can be wrong only with a scenario and a policy together.

use super::error::{Error, Result};
use super::notes::Note;
use crate::policy::Policy;
use crate::policy::guard::Kind;
use crate::scenario::Scenario;
use crate::scenario::state::Runtime;
use crate::units::Span;

/// The most rounds of any one periodic thing in a run: fifteen years' worth at five seconds.
const MOST_ROUNDS: i64 = 100_000_000;

/// Refuses a run that would not end in reasonable time, and warns of one that cannot show the truth.
pub(crate) fn check(scenario: &Scenario, policy: &Policy) -> Result<Vec<Note>> {
    let (signals, workload) = (policy.signals(), &scenario.workload);
    let runtime = match workload.state().map(|state| state.runtime) {
        Some(Runtime::MicroBatch { batch: period } | Runtime::Restart { checkpoint: Some(period) }) => Some(period),
        _ => None,
    };
    let retry = Some(scenario.retry.max).filter(|_| !scenario.faults.is_empty());
    let periods = [runtime, retry, workload.readiness.map(|readiness| readiness.period)].into_iter().flatten();
    let shortest = signals.iter().map(|&signal| scenario.metrics[signal].interval).chain(periods);
    limit_rounds(scenario.end.since_start(), shortest.fold(policy.interval, Span::min))
        .map_err(|error| error.remedy(format!("lengthen that period in {} or {}", policy.name, scenario.name)))?;
    Ok([coarse_trace(scenario, policy), hasty_guard(scenario, policy)]
        .into_iter()
        .flatten()
        .map(Note::Warning)
        .collect())
}

fn coarse_trace(scenario: &Scenario, policy: &Policy) -> Option<String> {
    let samplings = policy.signals().into_iter().map(|signal| scenario.metrics[signal]);
    let seeing = samplings.map(|sampling| sampling.window / 2 + sampling.delay).min()?;
    let step = scenario.trace_step.filter(|&step| step > seeing + policy.interval + scenario.cold_start.typical())?;
    Some(format!(
        "{}: the trace has one value per {step}, which is longer than the scaling loop takes to react. Bursts within \
         a step are invisible, and a held value jumps where the real load climbed; export a finer trace, or try \
         `between = \"linear\"` and `noise`",
        scenario.name
    ))
}

fn hasty_guard(scenario: &Scenario, policy: &Policy) -> Option<String> {
    let (Kind::CreateHealth(health), start) = (&policy.guard.as_ref()?.kind, scenario.cold_start.typical()) else {
        return None;
    };
    (health.overdue <= start).then(|| {
        format!(
            "{}: the guard counts a create as failed after {}, and a cold start in {} takes {start}; raise `guard.overdue`",
            policy.name, health.overdue, scenario.name
        )
    })
}

pub(super) fn limit_rounds(duration: Span, period: Span) -> Result<()> {
    if duration.nanos() / period.nanos().max(1) > MOST_ROUNDS {
        let cause = format!("once every {period} for {duration} is over the limit of {MOST_ROUNDS} rounds in a run");
        return Err(Error::new(cause).remedy("lengthen the period, or shorten the run"));
    }
    Ok(())
}
