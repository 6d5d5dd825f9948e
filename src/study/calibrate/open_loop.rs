//! Replays parts of a history with its own count of replicas, so that only the replicas are simulated, and not the policy.

use std::ops::Range;
use std::sync::Arc;

use super::row_states::{RowStates, State};
use crate::error::Result;
use crate::history::History;
use crate::measure::record::Observer;
use crate::measure::recorder::Recorder;
use crate::policy::actions::{Actions, Decision};
use crate::policy::bounds::Bounds;
use crate::policy::controller::Controller;
use crate::policy::nodes::NodePolicy;
use crate::policy::observation::Observation;
use crate::policy::service::ServicePolicy;
use crate::scenario::MAX_REPLICAS;
use crate::scenario::metrics::Signal;
use crate::scenario::service::ServiceSpec;
use crate::scenario::service_id::ServiceId;
use crate::setup::Setup;
use crate::sim::engine::Engine;
use crate::sim::simulation::Simulation;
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
    pub fn choose(playback: &Playback, states: &RowStates, working: &[f64]) -> Vec<Self> {
        const MAX_ROWS: usize = 600;
        const OTHERS: usize = 3;
        let history = &playback.history;
        let ranges = split_when_calm(states, (8 * history.window_rows()).max(24), MAX_ROWS);
        let rank = |rows: &Range<usize>| {
            let pressures = rows.clone().filter(|&row| states.by_row[row] != State::Excluded);
            let pressures =
                pressures.map(|row| history.load()[row] / history.serving().1[row]).filter(|it| it.is_finite());
            (rows.clone().any(|row| states.by_row[row] == State::Overloaded), pressures.fold(0.0, f64::max))
        };
        let mut ranked =
            Vec::from_iter(ranges.into_iter().map(|rows| (rank(&rows), rows)).filter(|(rank, _)| rank.1 > 0.0));
        ranked.sort_by(|(a, _), (b, _)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        let rows_in_first = |count: usize| ranked[..count].iter().map(|(_, rows)| rows.len()).sum::<usize>();
        let hardest = (1..ranked.len()).find(|&count| rows_in_first(count) >= MAX_ROWS).unwrap_or(ranked.len());
        let (hardest, rest) = ranked.split_at(hardest);
        let others = rest.iter().rev().step_by(rest.len() / OTHERS + 1);
        hardest.iter().chain(others).map(|(_, rows)| Self::of(playback, rows.clone(), working)).collect()
    }

    pub fn of(playback: &Playback, rows: Range<usize>, working: &[f64]) -> Self {
        let counts = working[rows.clone()].iter().map(|count| count.round() as u32).collect();
        Self { playback: playback.slice(rows.clone()), rows, counts }
    }

    /// What the service of `setup` does with the episode's load and ready replicas.
    pub fn replay(&self, setup: &Setup) -> Result<History> {
        Ok(self.replay_with(setup, &[])?.swap_remove(0))
    }

    /// Replays the episode together with the same rows of some callees. Returns its history, and then theirs.
    pub fn replay_with(&self, setup: &Setup, callees: &[(ServiceId, &Self)]) -> Result<Vec<History>> {
        let all = [&[(setup.scenario().focus, self)], callees].concat();
        let setup = setup.changed(|scenario, policy| {
            self.playback.apply(scenario);
            (scenario.faults, scenario.nodes, policy.nodes) = (Vec::new(), None, NodePolicy::DEFAULT);
            for id in scenario.service_ids() {
                (scenario.service_mut(id).placement, policy.services[id.0].needs.placement) = Default::default();
            }
            all.iter()
                .for_each(|(id, episode)| episode.impose_counts(scenario.service_mut(*id), &mut policy.services[id.0]));
        })?;
        let mut recorders = Vec::from_iter(all.iter().map(|(_, episode)| Recorder::like(&episode.playback.history)));
        let mut observers: Vec<Vec<&mut dyn Observer>> = setup.scenario().service_ids().map(|_| Vec::new()).collect();
        all.iter().zip(&mut recorders).for_each(|((id, _), recorder)| observers[id.0].push(recorder));
        Simulation::new(&setup.always_in_flow(), Engine::Flow, 0)?.observe(&mut observers)?;
        Ok(recorders.into_iter().map(Recorder::finish).collect())
    }

    fn impose_counts(&self, service: &mut ServiceSpec, policy: &mut ServicePolicy) {
        service.workload.replicas = Some(self.counts[0]);
        let cold_start = service.cold_start.typical();
        service.cold_start.stages.clear();
        // A replica is ready at once here, so only the part of its start-up CPU that outlasts its cold start is left.
        if let Some(startup) = &mut service.workload.cpu.startup {
            startup.time = (startup.time - cold_start).max(Span::ZERO);
        }
        let follower = Follower { counts: Arc::clone(&self.counts), step: self.playback.history.step };
        *policy = ServicePolicy {
            applies_to: policy.applies_to.clone(),
            controllers: vec![Arc::new(follower)],
            ..ServicePolicy::within(Bounds { min: 0, max: MAX_REPLICAS })
        };
    }
}

/// Splits the rows into ranges of at least `length`, each of which begins in a calm stretch unless the range before would
/// then pass `longest`.
fn split_when_calm(states: &RowStates, length: usize, longest: usize) -> Vec<Range<usize>> {
    let (rows, mut ranges, mut start) = (states.by_row.len(), Vec::new(), 0);
    while start < rows {
        let is_calm_around = |&row: &usize| (row - 2..(row + length / 8).min(rows)).all(|row| states.is_calm(row));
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
