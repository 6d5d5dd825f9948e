//! Sets of runs, in parallel. Results come back in the order asked for, so the number of threads
//! changes nothing.

pub(crate) mod caveat;
pub(crate) mod estimate;
mod fixed;

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::measure::{Measure, Measures};
use crate::policy::Policy;
use crate::scenario::Scenario;
use crate::sim::{Audience, Engine, simulate};
use estimate::Estimate;

/// One run, with the measures that take further runs to find.
pub(crate) fn run(scenario: &Scenario, policy: &Policy, engine: Engine, seed: u64, audience: Audience<'_>) -> Measures {
    let mut measures = simulate(scenario, policy, engine, seed, audience);
    fixed::compare(scenario, seed, &mut measures);
    measures
}

/// How the runs of a study are made.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Method {
    pub engine: Engine,
    pub first_seed: u64,
    /// Unset, there are ten, or one where nothing is random.
    pub seeds: Option<u32>,
}

impl Method {
    pub fn case(self, scenario: Arc<Scenario>, policy: Arc<Policy>) -> Case {
        let seeds = self.seeds.unwrap_or(if scenario.is_random(self.engine == Engine::Request) { 10 } else { 1 });
        Case { scenario, policy, engine: self.engine, seeds: self.first_seed..self.first_seed + u64::from(seeds) }
    }
}

/// One scenario under one policy.
#[derive(Clone)]
pub(crate) struct Case {
    pub scenario: Arc<Scenario>,
    pub policy: Arc<Policy>,
    pub engine: Engine,
    pub seeds: Range<u64>,
}

impl Case {
    pub fn run(&self, seed: u64, audience: Audience<'_>) -> Measures {
        run(&self.scenario, &self.policy, self.engine, seed, audience)
    }

    pub fn runs(&self) -> u64 {
        self.seeds.end - self.seeds.start
    }
}

/// A case with its measures, seed by seed.
pub(crate) struct Outcome {
    pub case: Case,
    pub runs: Vec<Measures>,
}

impl Outcome {
    /// Over the seeds in which the measure has a value.
    pub fn estimate(&self, measure: Measure) -> Option<Estimate> {
        Estimate::of(self.runs.iter().filter_map(|run| run[measure]))
    }

    pub fn mean(&self, measure: Measure) -> Option<f64> {
        self.estimate(measure).map(|estimate| estimate.mean)
    }
}

/// Runs every seed of every case. `first` runs a case's first seed, and may watch it.
pub(crate) fn compare<Seen: Send>(
    cases: Vec<Case>,
    first: impl Fn(&Case) -> (Measures, Seen) + Sync,
    progress: &(dyn Fn(f64) + Sync),
) -> Vec<(Outcome, Seen)> {
    let outcomes = cases.into_par_iter().with_max_len(1).map(|case| {
        let others = (case.seeds.start + 1..case.seeds.end)
            .into_par_iter()
            .map(|seed| case.run(seed, Audience { watcher: None, progress }));
        let ((watched, seen), mut runs) = rayon::join(|| first(&case), || others.collect::<Vec<_>>());
        runs.insert(0, watched);
        (Outcome { case, runs }, seen)
    });
    outcomes.collect()
}
