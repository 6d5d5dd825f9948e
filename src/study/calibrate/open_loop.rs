//! Replays parts of a history with its own count of replicas, so that only the replicas are simulated, and not the policy.

use std::ops::Range;
use std::sync::Arc;

use super::stress::{State, Stress};
use crate::error::Result;
use crate::history::History;
use crate::policy::Policy;
use crate::policy::actions::{Actions, Decision};
use crate::policy::controller::Controller;
use crate::policy::observation::Observation;
use crate::scenario::MAX_REPLICAS;
use crate::scenario::metrics::Signal;
use crate::setup::Setup;
use crate::sim::engine::Engine;
use crate::study::backtest::playback::Playback;
use crate::units::{Span, Time};

/// A stretch of a history that begins calm.
pub(super) struct Episode {
    pub playback: Playback,
    /// The episode's rows in the whole history.
    pub rows: Range<usize>,
    counts: Arc<[u32]>,
}

impl Episode {
    /// The episodes that tell most about capacity: those with the most load per replica, and a few others. Their rows are
    /// limited, so that a month costs no more to fit than an hour. `working` is the count that served at each row.
    pub fn choose(playback: &Playback, stress: &Stress, working: &[f64]) -> Vec<Self> {
        const MOST_ROWS: usize = 600;
        const OTHERS: usize = 3;
        let history = &playback.history;
        let ranges = split_when_calm(stress, (8 * history.window_rows()).max(24), MOST_ROWS);
        let rank = |rows: &Range<usize>| {
            let pressures = rows.clone().filter(|&row| stress.states[row] != State::Excluded);
            let pressures =
                pressures.map(|row| history.load()[row] / history.serving().1[row]).filter(|it| it.is_finite());
            (rows.clone().any(|row| stress.states[row] == State::Overloaded), pressures.fold(0.0, f64::max))
        };
        let mut ranked =
            Vec::from_iter(ranges.into_iter().map(|rows| (rank(&rows), rows)).filter(|(rank, _)| rank.1 > 0.0));
        ranked.sort_by(|(a, _), (b, _)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        let rows_in_first = |count: usize| ranked[..count].iter().map(|(_, rows)| rows.len()).sum::<usize>();
        let hardest = (1..ranked.len()).find(|&count| rows_in_first(count) >= MOST_ROWS).unwrap_or(ranked.len());
        let (hardest, rest) = ranked.split_at(hardest);
        let others = rest.iter().rev().step_by(rest.len() / OTHERS + 1);
        let episode = |(_, rows): &(_, Range<usize>)| Self {
            playback: playback.slice(rows.clone()),
            rows: rows.clone(),
            counts: working[rows.clone()].iter().map(|count| count.round() as u32).collect(),
        };
        hardest.iter().chain(others).map(episode).collect()
    }

    /// What the service of `setup` does with the episode's load and ready replicas.
    pub fn replay(&self, setup: &Setup) -> Result<History> {
        let follower = Follower { counts: Arc::clone(&self.counts), step: self.playback.history.step };
        let setup = setup.changed(|scenario, policy| {
            self.playback.apply(scenario);
            (scenario.faults, scenario.nodes) = (Vec::new(), None);
            let service = scenario.service_mut(scenario.focus);
            (service.runs_on_nodes, service.workload.replicas) = (false, Some(self.counts[0]));
            let cold_start = service.cold_start.typical();
            service.cold_start.stages.clear();
            // A replica is ready at once here, so only the part of its start-up CPU that outlasts its cold start is left.
            if let Some(startup) = &mut service.workload.cpu.startup {
                startup.time = (startup.time - cold_start).max(Span::ZERO);
            }
            *policy = Policy::custom("history", 0..=MAX_REPLICAS, follower.clone());
        })?;
        self.playback.record(&setup, Engine::Flow, 0)
    }
}

/// Splits the rows into ranges of at least `length`, each of which begins in a calm stretch unless the range before would
/// then pass `longest`.
fn split_when_calm(stress: &Stress, length: usize, longest: usize) -> Vec<Range<usize>> {
    let (rows, mut ranges, mut start) = (stress.states.len(), Vec::new(), 0);
    while start < rows {
        let is_calm_around = |&row: &usize| (row - 2..(row + length / 8).min(rows)).all(|row| stress.is_calm(row));
        let end =
            (start + length..(start + longest).min(rows)).find(is_calm_around).unwrap_or((start + longest).min(rows));
        ranges.push(start..end);
        start = end;
    }
    ranges
}

/// Sets the count of each row half a step before the row, which is when it changed on average.
#[derive(Clone)]
struct Follower {
    counts: Arc<[u32]>,
    step: Span,
}

impl Controller for Follower {
    fn signals(&self) -> Vec<Signal> {
        Vec::new()
    }

    fn wake(&mut self, seen: &Observation<'_>, actions: &mut Actions) -> Time {
        let row = (((seen.now() + self.step / 2).since_start().nanos() / self.step.nanos()) as usize)
            .min(self.counts.len() - 1);
        actions.scale(Decision::recommend(self.counts[row]));
        let next = (row + 1..self.counts.len()).find(|&later| self.counts[later] != self.counts[row]);
        next.map_or(Time::NEVER, |row| Time::ZERO + self.step * row as i64 - self.step / 2)
    }
}
