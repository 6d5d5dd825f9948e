//! Finds the worst incident of a comparison, and records each policy's first seed during it at a finer resolution.

use std::ops::Range;

use rayon::prelude::*;

use super::case::CaseResult;
use super::reaction_time::ReactionTime;
use super::recording::Recording;
use crate::error::Result;
use crate::measure::timeline::{Row, Timeline};
use crate::scenario::service::ServiceSpec;
use crate::units::{Span, Time};

/// Runs the first seeds again to add the incident to each recording, if there is an incident.
/// `recordings` has those of each result, by service.
pub(super) fn record(results: &[CaseResult], recordings: &mut [Vec<Recording>]) -> Result<()> {
    let Some(during) = worst_window(results, recordings) else { return Ok(()) };
    recordings.par_iter_mut().zip(results).try_for_each(|(services, CaseResult { case, .. })| {
        let timelines = services.iter_mut().map(|it| it.incident.insert(Timeline::new(during.clone())) as _);
        case.observe(case.seeds.start, timelines.collect()).map(drop)
    })
}

/// The window around the most failures, or else around a queue's worst lag. `None` if there is no incident, or if the
/// window would cover a third of the run or more.
fn worst_window(results: &[CaseResult], recordings: &[Vec<Recording>]) -> Option<Range<Time>> {
    let scenario = results[0].case.scenario();
    let timing = scenario.timing;
    let worst = |is_counted: fn(&ServiceSpec) -> bool, of: fn(&Row) -> f64| {
        let services = recordings.iter().flat_map(|services| services.iter().zip(&scenario.services));
        let rows = services.filter(|(_, service)| is_counted(service)).flat_map(|(it, _)| it.timeline.rows());
        rows.filter(|row| row.at >= timing.measure_from)
            .reduce(|worst, row| if of(row) > of(worst) { row } else { worst })
    };
    let failing = worst(ServiceSpec::is_user_facing, |row| row.failed).filter(|row| row.peak_failed > 1e-3 * row.load);
    let lagging = worst(|service| service.workload.as_queue().is_some(), |row| row.peak_lag);
    let row = failing.or(lagging.filter(|row| row.peak_lag > 1.0))?;

    let reaction = results.iter().filter_map(CaseResult::reaction_time).map(ReactionTime::total).min();
    let length = timing.end.since_start();
    let half_window = (reaction.unwrap_or_default() * 4).max(Span::of_seconds(300)).max(length / 600);
    (half_window < length / 6).then(|| {
        let from = (row.at - half_window).round_down(Time::ZERO, Span::of_seconds(60));
        let from = from.clamp(Time::ZERO, timing.end - half_window * 2);
        from..from + half_window * 2
    })
}
