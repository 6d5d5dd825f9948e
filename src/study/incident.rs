//! Finds the worst incidents of a comparison, and records each policy's first seed during them in more detail.

use std::ops::Range;

use rayon::prelude::*;

use super::case::CaseResult;
use super::reaction_time::ReactionTime;
use super::recording::{DecisionRow, Incident, Recording};
use crate::error::Result;
use crate::measure::record::{FleetStatus, Observer, StepTraffic};
use crate::measure::timeline::{Row, Timeline};
use crate::policy::actions::Decision;
use crate::scenario::service::ServiceSpec;
use crate::units::{Span, Time};

const MAX_INCIDENTS: usize = 3;
/// A further incident is worth showing if it is at least this share of the worst.
const LEAST_SHARE: f64 = 0.2;
/// The decisions that are kept on each side of an incident's worst moment.
const MAX_DECISIONS: usize = 10;

/// Runs the first seeds again to add the incidents to each recording, if there are any.
/// `recordings` has those of each result, by service.
pub(super) fn record(results: &[CaseResult], recordings: &mut [Vec<Recording>]) -> Result<()> {
    let windows = worst_windows(results, recordings);
    if windows.is_empty() {
        return Ok(());
    }
    let incident = |(worst_at, during): &(Time, Range<Time>)| Incident {
        worst_at: *worst_at,
        timeline: Timeline::new(during.clone()),
        decisions: Vec::new(),
    };
    recordings.par_iter_mut().zip(results).try_for_each(|(services, CaseResult { case, .. })| {
        services.iter_mut().for_each(|recording| recording.incidents = windows.iter().map(incident).collect());
        let mut recorders = Vec::from_iter(services.iter_mut().map(|it| Recorder(&mut it.incidents)));
        case.observe(case.seeds.start, recorders.iter_mut().map(|it| it as _).collect()).map(drop)
    })
}

/// The times of the most failures, or else of a queue's worst lag, each with a window around it, and the worst first. Empty
/// if a window would cover a third of the run or more.
fn worst_windows(results: &[CaseResult], recordings: &[Vec<Recording>]) -> Vec<(Time, Range<Time>)> {
    let scenario = results[0].case.scenario();
    let timing = scenario.timing;
    let harms = |is_counted: fn(&ServiceSpec) -> bool, harm: fn(&Row) -> Option<f64>| {
        let services = recordings.iter().flat_map(|services| services.iter().zip(&scenario.services));
        let rows = services.filter(|(_, service)| is_counted(service)).flat_map(|(it, _)| it.timeline.rows());
        Vec::from_iter(rows.filter(|row| row.at >= timing.measure_from).filter_map(|row| Some((row.at, harm(row)?))))
    };
    let mut moments =
        harms(ServiceSpec::is_user_facing, |row| (row.peak_failed > 1e-3 * row.load).then_some(row.failed));
    if moments.is_empty() {
        moments = harms(|it| it.workload.as_queue().is_some(), |row| Some(row.peak_lag).filter(|&lag| lag > 1.0));
    }
    moments.sort_by(|a, b| b.1.total_cmp(&a.1));

    let reaction = results.iter().filter_map(CaseResult::reaction_time).map(ReactionTime::total).min();
    let length = timing.end.since_start();
    let half_window = (reaction.unwrap_or_default() * 4).max(Span::of_seconds(300)).max(length / 600);
    let mut windows: Vec<(Time, Range<Time>)> = Vec::new();
    for (index, &(at, harm)) in moments.iter().enumerate().filter(|_| half_window < length / 6) {
        if windows.len() == MAX_INCIDENTS || harm < LEAST_SHARE * moments[0].1 {
            break;
        }
        // Harm that goes on from a worse moment is part of that incident.
        let is_near = |&(other, _): &(Time, f64)| at < other + half_window * 2 && other < at + half_window * 2;
        if !moments[..index].iter().rev().any(is_near) {
            let from = (at - half_window).round_down(Time::ZERO, Span::of_seconds(60));
            let from = from.clamp(Time::ZERO, timing.end - half_window * 2);
            windows.push((at, from..from + half_window * 2));
        }
    }
    windows
}

struct Recorder<'a>(&'a mut [Incident]);

impl Observer for Recorder<'_> {
    fn start(&mut self, status: FleetStatus, steady: &StepTraffic) {
        self.0.iter_mut().for_each(|incident| incident.timeline.start(status, steady));
    }

    fn step(&mut self, from: Time, until: Time, status: FleetStatus, traffic: &StepTraffic) {
        self.0.iter_mut().for_each(|incident| incident.timeline.step(from, until, status, traffic));
    }

    fn decision(&mut self, at: Time, status: FleetStatus, decision: Decision, explanation: &str) {
        for Incident { worst_at, timeline, decisions } in self.0.iter_mut() {
            let repeats = |last: &DecisionRow| last.desired == last.current && last.reason == decision.reason_name();
            let says_nothing_new = decision.desired == status.desired && decisions.last().is_some_and(repeats);
            if says_nothing_new || at > timeline.during.end || decisions.len() == 2 * MAX_DECISIONS {
                continue;
            } else if at <= *worst_at && decisions.len() == MAX_DECISIONS {
                decisions.remove(0);
            }
            decisions.push(DecisionRow::new(at, status, decision, explanation));
        }
    }

    fn reads_explanations(&self) -> bool {
        true
    }
}
