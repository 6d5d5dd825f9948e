//! Runs a scenario on the load of a history, and compares what the simulated service does with what the real one did.

pub(crate) mod playback;
pub(crate) mod score;

use std::ops::Range;

use rayon::prelude::*;

use super::case::{Case, collect_in_order};
use crate::error::Result;
use crate::history::History;
use crate::history::role::Role;
use crate::measure::record::Observer;
use crate::measure::recorder::Recorder;
use crate::measure::{Measure, Measures};
use crate::policy::bounds::Bounds;
use crate::scenario::timing::Timing;
use crate::sim::simulation::Simulation;
use crate::statistics::{central_range, mean, quantile};
use playback::Playback;
use score::{Score, Scored};

/// The most runs that are kept row by row.
const MAX_RUNS: u64 = 40;

pub(crate) struct Backtest {
    pub real: History,
    pub timing: Timing,
    pub policy: String,
    bounds: Bounds,
    /// Each run as a history, with its measures.
    runs: Vec<(History, Measures)>,
}

/// A column of the simulated runs, row by row.
pub(crate) struct Envelope {
    pub median: Vec<f64>,
    /// The 5th percentile of the runs.
    pub low: Vec<f64>,
    /// The 95th percentile of the runs.
    pub high: Vec<f64>,
}

impl Backtest {
    /// `playback` must have been applied to the case's scenario.
    pub fn run(case: &Case, playback: &Playback) -> Result<Self> {
        let record = |seed: u64| {
            let mut recorder = Recorder::like(&playback.history);
            let simulation = Simulation::new(&case.setup, case.engine, seed)?;
            let (focus, observer) = (case.scenario().focus, &mut recorder as &mut dyn Observer);
            let measures = simulation.run(&mut (focus, observer), &|_| {})?.into_measures();
            Ok((recorder.finish(), measures.of_service(focus).clone()))
        };
        Ok(Self {
            real: playback.history.clone(),
            timing: case.scenario().timing,
            policy: case.policy().name.clone(),
            bounds: case.policy().primary().bounds,
            runs: collect_in_order(case.first_seeds(MAX_RUNS).into_par_iter().map(record))?,
        })
    }

    pub fn run_count(&self) -> usize {
        self.runs.len()
    }

    /// The rows from the scenario's `measure_from` on.
    pub fn measured_rows(&self) -> Range<usize> {
        self.real.rows_in(self.timing.measure_from.since_start()).min(self.real.rows() - 1)..self.real.rows()
    }

    /// `None` for a role that a run does not record.
    pub fn envelope(&self, role: Role) -> Option<Envelope> {
        let columns = self.runs.iter().map(|(run, _)| run.get(role)).collect::<Option<Vec<_>>>()?;
        let at = |share: f64| {
            let of_row = |row: usize| quantile(columns.iter().map(|column| column[row]), share).unwrap_or(f64::NAN);
            (0..self.real.rows()).map(of_row).collect()
        };
        Some(Envelope { median: at(0.5), low: at(0.05), high: at(0.95) })
    }

    /// The `length` rows in which the median simulated count is furthest from the real one.
    pub fn worst_rows(&self, length: usize) -> Option<Range<usize>> {
        let (role, real) = self.real.asked();
        let simulated = self.envelope(role)?.median;
        let error =
            |rows: &Range<usize>| mean(rows.clone().map(|row| (real[row] - simulated[row]).abs())).unwrap_or(0.0);
        let starts = (0..=real.len().checked_sub(length)?).step_by(length / 4 + 1);
        starts.map(|first| first..first + length).max_by(|a, b| error(a).total_cmp(&error(b)))
    }

    /// Every measure that the history has the columns for, over the measured rows.
    pub fn scores(&self) -> Vec<Scored> {
        let rows = self.measured_rows();
        let real = self.real.slice(rows.clone());
        let runs = Vec::from_iter(self.runs.iter().map(|(run, measures)| (run.slice(rows.clone()), measures)));
        let compare = |score: Score| {
            let of_run = |(run, measures): &(History, &Measures)| match score {
                Score::LatencyP50 => measures[Measure::LatencyP50],
                Score::LatencyP99 => measures[Measure::LatencyP99],
                _ => score.of(run, &real),
            };
            let (values, real) = (Vec::from_iter(runs.iter().filter_map(of_run)), score.of(&real, &real)?);
            let simulated = mean(values.iter().copied())?;
            let (range, error) = (central_range(&values), (simulated - real) / real.max(score.least_divisor()));
            Some(Scored { score, real, simulated, range: range.filter(|_| values.len() > 1), error })
        };
        Score::NAMED.iter().filter_map(|&(_, score)| compare(score)).chain(self.count_errors(&real, rows)).collect()
    }

    fn count_errors(&self, real: &History, rows: Range<usize>) -> impl Iterator<Item = Scored> + use<> {
        let (role, counts) = real.asked();
        let (mean_count, mean_load) = (mean(counts.iter().copied()), mean(real.load().iter().copied()));
        let scored = |score: Score, predicted: &[f64]| {
            let simulated = mean(counts.iter().zip(predicted).map(|(real, predicted)| (real - predicted).abs()))?;
            Some(Scored { score, real: 0.0, simulated, range: None, error: simulated / mean_count?.max(1.0) })
        };
        let per_load = mean_count.zip(mean_load).map_or(f64::NAN, |(count, load)| count / load.max(1e-9));
        let in_proportion =
            |load: &f64| (per_load * load).round().clamp(self.bounds.min.into(), self.bounds.max.into());
        let errors = [
            self.envelope(role).and_then(|simulated| scored(Score::CountError, &simulated.median[rows])),
            scored(Score::NaiveCountError, &Vec::from_iter(real.load().iter().map(in_proportion))),
        ];
        errors.into_iter().flatten()
    }
}
