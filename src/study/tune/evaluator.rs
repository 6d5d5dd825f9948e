//! Scores a setting against the requirements in every scenario, on the training, validation or holdout split.

use std::cell::LazyCell;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use serde::Serialize;

use super::cache::{Candidate, RunCache, RunKey};
use super::goal::{Constraint, Goal};
use super::seeds::{FRESH_SEED_OFFSET, Split, Stage, holdout_start};
use crate::measure::requirement::{Condition, Relation, Requirement};
use crate::measure::{MeasureKind, Measures, Unit};
use crate::sim::engine::Engine;
use crate::study::case::{Case, ReferenceRuns};
use crate::study::cost::CostBasis;
use crate::study::judge::{Judgement, Observed};
use crate::study::runs::Runs;
use crate::study::search::Evaluation;
use crate::study::surge::Surge;

#[derive(Clone)]
pub(crate) struct Score {
    /// The cost, scaled to each scenario's full length and summed over the scenarios.
    pub cost: f64,
    /// The cost estimated from the first two seeds. `None` if the setting was pruned after them.
    pub early_cost: Option<f64>,
    pub passes: bool,
    /// For each constraint, its worst margin in any run: roughly the log of the value over the limit.
    pub margins: Vec<f64>,
    pub findings: Vec<Finding>,
}

/// How a setting did against one requirement in one scenario.
#[derive(Clone, Serialize)]
pub(crate) struct Finding {
    pub scenario: String,
    /// The surge that was added to the scenario, if any.
    pub surge: Option<Surge>,
    pub requirement: Requirement,
    pub is_work_floor: bool,
    pub passes: bool,
    /// `None` if the measure had no value.
    pub observed: Option<Observed>,
    pub seeds: usize,
    /// Whether the observed value is the worse end of the mean's interval, and not the mean.
    pub by_interval: bool,
}

pub(super) struct Evaluator<'a> {
    split: Split,
    goal: &'a Goal,
    basis: CostBasis,
    holdout: f64,
    last_stage: Stage,
    trials: Vec<Trial<'a>>,
    cache: &'a RunCache,
    pub runs_made: AtomicU64,
}

/// One scenario, as it is or with a surge, that every setting is run in.
struct Trial<'a> {
    index: usize,
    scenario: usize,
    surge: Option<&'a Surge>,
    /// The case of the policy as given.
    given: Case,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        split: Split,
        goal: &'a Goal,
        basis: CostBasis,
        holdout: f64,
        given: &[Case],
        cache: &'a RunCache,
    ) -> Self {
        let (last_stage, trials, runs_made) = (Stage::last_of(split), Vec::new(), AtomicU64::new(0));
        let evaluator = Self { split, goal, basis, holdout, last_stage, trials, cache, runs_made };
        let surges = goal.surges.iter().filter(|_| split != Split::Holdout).map(|(index, surge)| (*index, Some(surge)));
        let all = (0..given.len()).map(|scenario| (scenario, None)).chain(surges);
        let trials = all.enumerate().filter_map(|(index, (scenario, surge))| {
            Some(Trial { index, scenario, surge, given: evaluator.prepare(&given[scenario], surge)? })
        });
        Self { trials: trials.collect(), ..evaluator }
    }

    /// This evaluator, judging by the means of the user's own number of seeds.
    pub fn without_intervals(self) -> Self {
        Self { last_stage: Stage::AsGiven, ..self }
    }

    /// The case with this split's seeds and time range. `None` on the holdout split if the case has no holdout.
    pub fn apply_split(&self, case: &Case) -> Option<Case> {
        let mut split_case = match (self.split, holdout_start(case.scenario(), self.holdout)) {
            (Split::Holdout, from) => {
                from.and_then(|from| case.changed(|scenario, _| scenario.timing.measure_from = from))?
            }
            (Split::Train, Some(until)) => case.changed(|scenario, _| scenario.timing.end = until)?,
            _ => case.clone(),
        };
        if self.split != Split::Train {
            split_case.seeds = case.seeds.start + FRESH_SEED_OFFSET..case.seeds.end + FRESH_SEED_OFFSET;
        }
        Some(split_case)
    }

    fn prepare(&self, case: &Case, surge: Option<&Surge>) -> Option<Case> {
        // A surge keeps its seeds in every split, since its size is what the policy as given survives on those.
        if let Some(surge) = surge { surge.added_to(case) } else { self.apply_split(case) }
    }

    /// Scores a setting, given its case in each scenario. Each stage adds seeds, until the setting has clearly failed,
    /// or has passed with its whole interval on enough seeds. `give_up` may end the first two stages sooner. The runs
    /// are cached if the cases are those of a `candidate`.
    pub fn score(&self, cases: &[Case], candidate: Option<&Candidate>, give_up: impl Fn(&Score) -> bool) -> Score {
        let prepare = |trial: &Trial<'_>| Some((self.prepare(&cases[trial.scenario], trial.surge)?, Runs(Vec::new())));
        let mut samples = Vec::from_iter(self.trials.iter().map(prepare));
        let (mut early_cost, mut cost) = (None, None);
        let mut stage = Stage::FirstTwo;
        loop {
            samples.par_iter_mut().zip(&self.trials).for_each(|(sample, trial)| {
                if let Some((case, runs)) = sample {
                    let seeds = match trial.surge {
                        Some(_) if stage == Stage::FirstTwo => 1,
                        Some(_) => case.seed_count(),
                        None => stage.seeds(&trial.given, self.split),
                    };
                    self.extend(runs, seeds, case, trial, candidate);
                }
            });
            let on_average = self.score_runs(cases, &samples, false);
            let is_hopeless = match stage {
                Stage::FirstTwo => give_up(&on_average),
                Stage::AsGiven if give_up(&Score { early_cost, ..on_average.clone() }) => true,
                Stage::AsGiven | Stage::Fourfold if self.split != Split::Train => worst_margin(&on_average) > 1.0,
                _ => !on_average.passes,
            };
            let by_interval = (!is_hopeless && stage >= Stage::Enough).then(|| self.score_runs(cases, &samples, true));
            let is_final = is_hopeless || stage == self.last_stage || by_interval.as_ref().is_some_and(|it| it.passes);
            // Settings are compared on the same seeds, however many more each was given.
            cost = if stage <= Stage::AsGiven { Some(on_average.cost) } else { cost };
            if is_final {
                return Score { early_cost, cost: cost.unwrap_or(0.0), ..by_interval.unwrap_or(on_average) };
            }
            (early_cost, stage) = (early_cost.or(cost), stage.next());
        }
    }

    /// Runs more seeds of a case until there are `count`, with only the reference runs that a requirement needs. A
    /// setting under which a script fails has no measures, and so meets no requirement.
    fn extend(&self, runs: &mut Runs, count: u64, case: &Case, trial: &Trial<'_>, candidate: Option<&Candidate>) {
        let needs = |test: fn(&Requirement) -> bool| self.goal.constraints.iter().any(|it| test(&it.requirement));
        let references = ReferenceRuns {
            fixed_width: needs(Requirement::needs_fixed_width),
            diagnosis: case.references.diagnosis && needs(Requirement::needs_diagnosis),
        };
        let key = candidate.cloned().map(|candidate| RunKey {
            candidate,
            split: self.split,
            trial: trial.index,
            is_request_engine: case.engine == Engine::Request,
            references,
        });
        if let Some(key) = &key {
            self.cache.fill(key, runs, count as usize);
        }
        let seeds = case.seeds.start + runs.0.len() as u64..case.seeds.start + count;
        self.runs_made.fetch_add(seeds.end.saturating_sub(seeds.start), Ordering::Relaxed);
        let more = Case { references, ..case.clone() }.run_all(seeds.clone(), &|_| {}).map(|runs| runs.0);
        runs.0.extend(more.unwrap_or_else(|_| seeds.map(|_| Measures::EMPTY).collect()));
        if let Some(key) = key {
            self.cache.store(key, runs);
        }
    }

    /// The first `count` runs of the policy as given.
    fn baseline(&self, trial: &Trial<'_>, count: usize) -> Runs {
        let mut runs = Runs(Vec::new());
        self.extend(&mut runs, count as u64, &trial.given, trial, Some(&Candidate::Given));
        runs
    }

    /// With `by_interval`, a requirement is held to the worse end of the 95% interval of its mean.
    fn score_runs(&self, cases: &[Case], samples: &[Option<(Case, Runs)>], by_interval: bool) -> Score {
        let length = |case: &Case| case.scenario().timing.measured().seconds();
        let margins = vec![-2.0; self.goal.constraints.len()];
        let mut score = Score { cost: 0.0, early_cost: None, passes: true, margins, findings: Vec::new() };
        for (trial @ Trial { scenario, surge, .. }, sample) in self.trials.iter().zip(samples) {
            let Some((case, runs)) = sample else { continue };
            let share = if surge.is_some() { 1.0 } else { length(case) / length(&cases[*scenario]) };
            let baseline = LazyCell::new(|| self.baseline(trial, runs.0.len()));
            let by_interval = by_interval && surge.is_none();
            score.cost += if surge.is_some() { 0.0 } else { runs.mean_of(|run| self.basis.of_run(run)) / share };
            let constraints = self.goal.constraints.iter().zip(&mut score.margins);
            for (constraint, worst) in
                constraints.filter(|(it, _)| it.during_surge == surge.is_some() && it.scenarios.contains(scenario))
            {
                let Some(requirement) = self.scale_requirement(constraint, share) else { continue };
                let baseline = requirement.needs_baseline().then(|| &*baseline);
                let judgement = runs.judge_paired(&requirement, baseline, by_interval).ok();
                *worst = worst.max(margin(&requirement, judgement));
                let passes = judgement.is_some_and(|judgement| judgement.passes);
                score.passes &= passes;
                score.findings.push(Finding {
                    scenario: case.scenario().name.clone(),
                    surge: surge.cloned(),
                    requirement,
                    is_work_floor: constraint.is_work_floor,
                    passes,
                    observed: judgement.map(|judgement| judgement.observed),
                    seeds: runs.0.len(),
                    by_interval,
                });
            }
        }
        score
    }

    /// Adapts a requirement to a split that covers `share` of the run. A limit on a total is scaled by `share`, and on
    /// the holdout split it is dropped unless it is relative to the baseline.
    fn scale_requirement(&self, constraint: &Constraint, share: f64) -> Option<Requirement> {
        // The work that is pending at the end is a larger share of a holdout than of the run, so the floor does not apply.
        if self.split == Split::Holdout && constraint.is_work_floor {
            return None;
        }
        let mut requirement = constraint.requirement.clone();
        if let Condition::Limit(limit) = &mut requirement.test
            && limit.measure.kind() == MeasureKind::Total
        {
            limit.plus *= share;
            if self.split == Split::Holdout && limit.times_baseline.is_none() {
                return None;
            }
        }
        Some(requirement)
    }
}

/// The signed distance of a value from its limit; a positive margin is a violation. The scale is logarithmic because
/// losses span many powers of ten, and their logs are smooth enough for the surrogate to fit.
pub(super) fn margin(requirement: &Requirement, judgement: Option<Judgement>) -> f64 {
    let Some(Judgement { passes, observed }) = judgement else { return 3.0 };
    let (Some(rule), Observed::Value { value, limit, .. }) = (requirement.limit(), observed) else {
        return if passes { -1.0 } else { 1.0 };
    };
    // What matters of a share that must be nearly 1 is the rest of it.
    let is_of_good_requests = rule.measure.unit() == Unit::Share && rule.relation.is_floor();
    let [value, limit] = [value, limit].map(|share| if is_of_good_requests { 1.0 - share } else { share });
    let resolution = match rule.measure.unit() {
        Unit::Count => 1.0,
        Unit::Share => 1e-7,
        Unit::Seconds | Unit::Hours | Unit::Plain => 1e-3,
    };
    let distance =
        libm::log1p((value - limit).abs() / (value.abs().min(limit.abs()) + 0.15 * limit.abs() + resolution));
    match passes {
        false => distance.min(6.0),
        true if rule.relation == Relation::Exactly || value == limit => -0.05,
        true => -distance.min(2.0),
    }
}

/// The largest margin of any constraint. A positive margin is a violation.
pub(super) fn worst_margin(score: &Score) -> f64 {
    score.margins.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

impl Evaluation for Score {
    fn cost(&self) -> f64 {
        self.cost
    }

    fn margins(&self) -> &[f64] {
        &self.margins
    }

    fn is_feasible(&self) -> bool {
        self.passes
    }
}
