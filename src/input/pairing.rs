//! What can be wrong only with a scenario and a policy together.

use super::error::{Error, Result};
use super::notes::Note;
use crate::policy::Policy;
use crate::scenario::Scenario;
use crate::scenario::state::Runtime;
use crate::units::Span;

/// The most rounds of any one periodic thing in a run: fifteen years' worth at five seconds.
const MOST_ROUNDS: i64 = 100_000_000;

/// Refuses a run that would not end in reasonable time, and warns of one that cannot show the truth.
pub(crate) fn check(scenario: &Scenario, policy: &Policy) -> Result<Vec<Note>> {
    let signals = policy.signals();
    let samplings = signals.iter().map(|&signal| scenario.metrics[signal]);
    let shortest = samplings.clone().map(|sampling| sampling.interval).fold(policy.interval, Span::min);
    let shortest = match scenario.workload.state().map(|state| state.runtime) {
        Some(Runtime::MicroBatch { batch: period } | Runtime::Restart { checkpoint: Some(period) }) => {
            shortest.min(period)
        }
        _ => shortest,
    };
    limit_rounds(scenario.end.since_start(), shortest)
        .map_err(|error| error.remedy(format!("lengthen an `interval` of {} or {}", policy.name, scenario.name)))?;

    let seeing = samplings.map(|sampling| sampling.window / 2 + sampling.delay).min();
    let delay = seeing.map(|seeing| seeing + policy.interval + scenario.cold_start.typical());
    Ok(Vec::from_iter(scenario.trace_step.zip(delay).filter(|(step, delay)| step > delay).map(|(step, _)| {
        Note::Warning(format!(
            "{}: the trace has one value per {step}, which is longer than the scaling loop takes to react. Bursts \
             within a step are invisible, and a held value jumps where the real load climbed; export a finer trace, \
             or try `between = \"linear\"` and `noise`",
            scenario.name
        ))
    })))
}

pub(super) fn limit_rounds(duration: Span, period: Span) -> Result<()> {
    if duration.nanos() / period.nanos().max(1) > MOST_ROUNDS {
        let cause = format!("once every {period} for {duration} is over the limit of {MOST_ROUNDS} rounds in a run");
        return Err(Error::new(cause).remedy("lengthen the period, or shorten the run"));
    }
    Ok(())
}
