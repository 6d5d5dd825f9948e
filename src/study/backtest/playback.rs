//! Puts a history's load and first count into a scenario, and records runs of it.

use std::ops::Range;

use crate::error::Result;
use crate::history::{History, held, window};
use crate::measure::record::Observer;
use crate::measure::recorder::Recorder;
use crate::scenario::Scenario;
use crate::scenario::points::{Interpolation, Points};
use crate::setup::Setup;
use crate::sim::engine::Engine;
use crate::sim::simulation::Simulation;
use crate::study::fixed::start_with;
use crate::units::{Span, Time};

/// A history, with the load that its rates were averaged from.
#[derive(Clone)]
pub(crate) struct Playback {
    pub history: History,
    /// Requests per second in the step that follows each row.
    pub rates: Vec<f64>,
    /// False for a later part, to whose first replicas the scenario's `age` does not apply.
    is_from_the_start: bool,
}

impl Playback {
    pub fn of(history: History) -> Self {
        Self { rates: history.restored_load(), history, is_from_the_start: true }
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let is_from_the_start = self.is_from_the_start && rows.start == 0;
        Self { history: self.history.slice(rows.clone()), rates: self.rates[rows].to_vec(), is_from_the_start }
    }

    /// Holding a rate keeps an edge sharp, but with a long step it would make every slope a series of jumps.
    pub fn interpolation(&self) -> Interpolation {
        if self.history.step > Span::of_seconds(60) { Interpolation::Linear } else { Interpolation::Hold }
    }

    /// The row after which the load is highest.
    pub fn peak_row(&self) -> usize {
        (0..self.rates.len()).max_by(|&a, &b| self.rates[a].total_cmp(&self.rates[b])).unwrap_or(0)
    }

    pub fn first_count(&self) -> u32 {
        held(self.history.asked().1)[0].round() as u32
    }

    /// Replaces the scenario's load, its first count and its timing.
    pub fn apply(&self, scenario: &mut Scenario) {
        let (history, between) = (&self.history, self.interpolation());
        let points = match between {
            Interpolation::Hold => window::with_jumps(&self.rates),
            Interpolation::Linear => {
                self.rates.iter().enumerate().map(|(row, &rate)| (row as f64 + 0.5, rate)).collect()
            }
        };
        let points =
            points.into_iter().map(|(rows, rate)| (Time::ZERO + Span::nearest(rows * history.step.seconds()), rate));
        let service = scenario.service_mut(scenario.focus);
        service.set_load(Points { points: points.collect(), between });
        service.trace_step = Some(history.step);
        service.workload.age = service.workload.age.filter(|_| self.is_from_the_start);
        start_with(scenario, scenario.focus, self.first_count());
        let timing = &mut scenario.timing;
        timing.end = Time::ZERO + history.span();
        timing.measure_from = if timing.measure_from < timing.end { timing.measure_from } else { Time::ZERO };
        if let Some(start) = history.start {
            (timing.calendar.start, timing.has_real_dates) = (start, true);
        }
    }

    /// Runs a setup to which this playback has been applied.
    pub fn record(&self, setup: &Setup, engine: Engine, seed: u64) -> Result<History> {
        let mut recorder = Recorder::like(&self.history);
        Simulation::new(setup, engine, seed)?
            .observe(&mut (setup.scenario().focus, &mut recorder as &mut dyn Observer))?;
        Ok(recorder.finish())
    }
}
