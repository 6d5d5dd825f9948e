//! One scenario under one policy, with its engine and its seeds.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::oracle::Oracle;
use super::reaction_time::ReactionTime;
use super::remedy::lever::Adjustable;
use super::runs::Runs;
use super::{diagnosis, fixed};
use crate::error::{Diagnostic, Result, WithNotes};
use crate::measure::record::Observer;
use crate::measure::{Measure, Measures};
use crate::policy::Policy;
use crate::scenario::Scenario;
use crate::scenario::service_id::ServiceId;
use crate::setup::Setup;
use crate::setup::limits::FEW_REQUESTS;
use crate::sim::engine::Engine;
use crate::sim::simulation::Simulation;
use crate::units::grouped;

/// A callback that receives each increment of work done, as a fraction of one run.
pub(crate) type Progress<'a> = &'a (dyn Fn(f64) + Sync);

/// The engine and seeds of a study, and whether its runs are diagnosed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunOptions {
    pub engine: Engine,
    pub first_seed: u64,
    /// The number of seeds. The default is ten, one where nothing is random, or one for each draw of the scenario.
    pub seeds: Option<u32>,
    pub diagnose: bool,
}

impl RunOptions {
    pub fn case(self, WithNotes { value: setup, mut notes }: WithNotes<Setup>) -> Case {
        if setup.engine_for(self.engine) != self.engine && !setup.runs_jobs() {
            let (name, few) = (setup.scenario().name(), grouped(FEW_REQUESTS));
            notes.push(Diagnostic::Fact(format!(
                "{name} has under {few} requests, so autoscalers are run on the exact engine, `request`"
            )));
        }
        let seeds = self.seeds.unwrap_or(match setup.draw_count() {
            0 if setup.scenario().is_random(self.engine == Engine::Request) => 10,
            0 => 1,
            draws => draws as u32,
        });
        Case {
            setup,
            notes: notes.into(),
            engine: self.engine,
            seeds: self.first_seed..self.first_seed + u64::from(seeds),
            references: ReferenceRuns { fixed_width: true, diagnosis: self.diagnose },
            is_cross_checked: false,
            files: None,
            oracle: None,
        }
    }

    /// The text that stands for these options in a sweep's fingerprint. Stored shards carry the fingerprint, so the
    /// text must never change.
    pub fn fingerprint_text(self) -> String {
        let Self { engine, first_seed, seeds, diagnose } = self;
        let engine = match engine {
            Engine::Flow => "Flow",
            Engine::Request => "Request",
        };
        format!("Method {{ engine: {engine}, first_seed: {first_seed}, seeds: {seeds:?}, diagnose: {diagnose} }}")
    }
}

/// Which extra runs are made for each seed. The measures that a disabled one would give have no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ReferenceRuns {
    /// The search for the smallest fixed width of a queue or a stream job.
    pub fixed_width: bool,
    /// The experiments that give a verdict.
    pub diagnosis: bool,
}

impl ReferenceRuns {
    pub const NONE: Self = Self { fixed_width: false, diagnosis: false };
}

/// One scenario under one policy.
#[derive(Clone)]
pub(crate) struct Case {
    pub setup: Setup,
    /// The facts, warnings and defaults that came from reading the two files.
    pub notes: Arc<[Diagnostic]>,
    pub engine: Engine,
    pub seeds: Range<u64>,
    pub references: ReferenceRuns,
    /// Whether a doubtful result of the `flow` engine is checked against `request`.
    pub is_cross_checked: bool,
    /// How to run the case with changed keys, which a remedy needs in order to try its suggestions.
    pub files: Option<Arc<dyn Adjustable>>,
    /// If set, a schedule built from each seed's load replaces the policy's controllers.
    pub(super) oracle: Option<Oracle>,
}

impl Case {
    pub fn scenario(&self) -> &Scenario {
        self.setup.scenario()
    }

    pub fn policy(&self) -> &Policy {
        self.setup.policy()
    }

    pub fn seed_count(&self) -> u64 {
        self.seeds.end - self.seeds.start
    }

    /// The first `count` seeds, or all of them if there are fewer.
    pub(super) fn first_seeds(&self, count: u64) -> Range<u64> {
        self.seeds.start..self.seeds.end.min(self.seeds.start + count)
    }

    pub(super) fn without_references(&self) -> Self {
        Self { references: ReferenceRuns::NONE, ..self.clone() }
    }

    /// A copy with a changed scenario or policy, if the two still fit together.
    pub fn changed(&self, change: impl Fn(&mut Scenario, &mut Policy)) -> Option<Self> {
        Some(Self { setup: self.setup.changed(change).ok()?, ..self.clone() })
    }

    /// Runs one seed, and then its reference runs. `observers` has one for each of the first few services.
    pub fn run(&self, seed: u64, observers: Vec<&mut dyn Observer>, progress: Progress<'_>) -> Result<Measures> {
        let setup = self.setup_for(seed)?;
        let diagnosed = setup.scenario().measured_ids().filter(|_| self.references.diagnosis);
        let services = Vec::from_iter(diagnosed.map(|id| setup.focused_on(id)));
        let mut attributions = Vec::from_iter(services.iter().map(diagnosis::attribution));
        let mut by_service: Vec<Vec<&mut dyn Observer>> = setup.scenario().service_ids().map(|_| Vec::new()).collect();
        by_service.iter_mut().zip(observers).for_each(|(all, observer)| all.push(observer));
        by_service.iter_mut().zip(&mut attributions).for_each(|(all, attribution)| all.push(attribution));
        let mut measures = Simulation::new(&setup, self.engine, seed)?.run(&mut by_service, progress)?.into_measures();
        measures.draw = self.setup.draw_of(seed);
        if self.references.fixed_width {
            fixed::add_fixed_width_measures(&setup, seed, &mut measures);
        }
        diagnosis::diagnose(&services, seed, &attributions, &mut measures);
        Ok(measures)
    }

    /// Runs some seeds in parallel.
    pub fn run_all(&self, seeds: Range<u64>, progress: Progress<'_>) -> Result<Runs> {
        collect_in_order(seeds.into_par_iter().map(|seed| self.run(seed, Vec::new(), progress))).map(Runs)
    }

    /// Runs the case's own seeds in parallel, and reports no progress.
    pub fn run_own_seeds(&self) -> Result<Runs> {
        self.run_all(self.seeds.clone(), &|_| {})
    }

    /// Runs a seed for some observers, with no reference runs.
    pub(super) fn observe(&self, seed: u64, observers: Vec<&mut dyn Observer>) -> Result<Measures> {
        self.without_references().run(seed, observers, &|_| {})
    }

    /// Runs a seed for an observer of one service, with no reference runs.
    pub(super) fn observe_service(&self, seed: u64, id: ServiceId, observer: &mut dyn Observer) -> Result<Measures> {
        let mut others: Vec<Vec<&mut dyn Observer>> = (0..id.0).map(|_| Vec::new()).collect();
        self.observe(seed, others.iter_mut().map(|it| it as _).chain([observer as _]).collect())
    }

    /// A copy of the case that is about one service. The copy has no files, so no remedy is tried for it.
    pub(super) fn focused_on(&self, id: ServiceId) -> Self {
        Self { setup: self.setup.focused_on(id), files: None, ..self.clone() }
    }

    fn setup_for(&self, seed: u64) -> Result<Setup> {
        let setup = self.setup.for_seed(seed);
        match self.oracle {
            Some(oracle) => oracle.setup(&setup, seed),
            None => Ok(setup),
        }
    }
}

/// A case with the measures of its seeds.
pub(crate) struct CaseResult {
    pub case: Case,
    pub runs: Runs,
}

impl CaseResult {
    /// The result of one service, as if it were the only one.
    pub(super) fn of_service(&self, id: ServiceId) -> Self {
        Self { case: self.case.focused_on(id), runs: self.runs.of_service(id) }
    }

    /// The result of each measured service.
    pub(super) fn by_service(&self) -> impl Iterator<Item = Self> {
        self.case.scenario().measured_ids().map(|id| self.of_service(id))
    }

    /// Whether the runs are those of several named services together.
    pub(super) fn is_total(&self) -> bool {
        !self.runs.0[0].services.is_empty()
    }

    /// The reaction time at the peak replica count.
    pub(super) fn reaction_time(&self) -> Option<ReactionTime> {
        ReactionTime::of(&self.case.setup, self.runs.or_zero(Measure::PeakReady) as u32)
    }
}

/// Runs every seed of every case.
pub(crate) fn run_cases(cases: Vec<Case>, progress: Progress<'_>) -> Result<Vec<CaseResult>> {
    let run = |case: Case| Ok(CaseResult { runs: case.run_all(case.seeds.clone(), progress)?, case });
    collect_in_order(cases.into_par_iter().map(run))
}

/// Collects results in order. Returns the first of several errors, where rayon would return an arbitrary one.
pub(super) fn collect_in_order<T: Send>(results: impl ParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}
