//! Finds a change that helps with a problem, by running it.
//!
//! Every candidate is screened in `flow` on a few seeds. The best is then run with the case's own engine and seeds, so
//! the figures of a suggestion are those that the user gets from making the change.

use std::ops::Range;

use rayon::prelude::*;
use serde::Serialize;

use super::changes::Changes;
use super::lever::{Adjustable, LeverRole};
use super::problem::{ACCEPTABLE_LOSS, Problem};
use crate::measure::{Measure, Measures};
use crate::scenario::service_id::ServiceId;
use crate::setup::Setup;
use crate::sim::engine::Engine;
use crate::study::case::{Case, CaseResult};
use crate::study::cost::CostBasis;
use crate::study::runs::Runs;
use crate::study::setting::Setting;

const SCREENING_SEEDS: u64 = 4;
/// How many of the screened candidates may be run in full.
const MAX_FINALISTS: usize = 3;
/// How many of the services that call a bottleneck, nearest first, may be changed to relieve it.
const MAX_CALLERS: usize = 6;
/// The levers to fall back on if none that fits the problem helps.
const GENERAL_LEVERS: [LeverRole; 7] = [
    LeverRole::Target,
    LeverRole::Minimum,
    LeverRole::Maximum,
    LeverRole::FixedCount,
    LeverRole::ScaleDownWindow,
    LeverRole::RetryBudget,
    LeverRole::UndampScaleUp,
];

#[derive(Serialize)]
pub(crate) struct Suggestion {
    pub settings: Vec<Setting>,
    pub goal: Goal,
    /// The means over the seeds, without the change and with it.
    pub before: Measures,
    pub after: Measures,
    /// How the costs before and after are compared.
    pub basis: CostBasis,
}

/// The figure that a change is meant to bring down.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Goal {
    Errors,
    Unserved,
    Failures,
    TimeOverBudget,
    SlowRequests,
    Reversals,
    NodeReversals,
    ResizeReversals,
    MachineHours,
}

impl Goal {
    fn of(problem: Problem, before: &Measures) -> Self {
        let of = |goal: Self| before.or_zero(goal.measure());
        let most_reversals = [Self::ResizeReversals, Self::NodeReversals, Self::Reversals]
            .into_iter()
            .max_by(|&a, &b| of(a).total_cmp(&of(b)));
        let harm = match () {
            () if of(Self::Errors) > ACCEPTABLE_LOSS => Some(Self::Errors),
            () if of(Self::TimeOverBudget) > 0.0 => Some(Self::TimeOverBudget),
            () if of(Self::Unserved) > ACCEPTABLE_LOSS => Some(Self::Unserved),
            // The items of a queue behind another service can fail without its clients seeing any error.
            () => (before.caused() > ACCEPTABLE_LOSS * before.or_zero(Measure::Offered)).then_some(Self::Failures),
        };
        let goal = match problem {
            Problem::Runaway => Some(Self::MachineHours),
            Problem::Oscillation | Problem::CompetingAutoscalers | Problem::Noise => most_reversals,
            Problem::Slow => Some(Self::SlowRequests),
            Problem::Bottleneck => harm.or(before[Measure::WithinLatency].map(|_| Self::SlowRequests)),
            Problem::HotSpot | Problem::StickyConnections => harm.or(most_reversals),
            _ => harm,
        };
        goal.unwrap_or(Self::Errors)
    }

    pub fn measure(self) -> Measure {
        match self {
            Self::Errors => Measure::ErrorRate,
            Self::Unserved => Measure::UnservedRate,
            Self::Failures => Measure::FailedCaused,
            Self::TimeOverBudget => Measure::OverBudgetSeconds,
            Self::SlowRequests => Measure::WithinLatency,
            Self::Reversals => Measure::Reversals,
            Self::NodeReversals => Measure::NodeReversals,
            Self::ResizeReversals => Measure::ResizeReversals,
            Self::MachineHours => Measure::MachineHours,
        }
    }

    /// This figure in some measures.
    pub fn value(self, measures: &Measures) -> f64 {
        let value = measures.or_zero(self.measure());
        if self == Self::SlowRequests { 1.0 - value } else { value }
    }

    /// Whether a change takes a good part off this figure, and makes nothing else much worse.
    fn is_helped(self, before: &Measures, after: &Measures) -> bool {
        let is_within =
            |measure, times: f64, plus: f64| after.or_zero(measure) <= times * before.or_zero(measure) + plus;
        let is_about_harm =
            matches!(self, Self::Errors | Self::Unserved | Self::Failures | Self::TimeOverBudget | Self::SlowRequests);
        self.value(after) < 0.7 * self.value(before)
            && is_within(Measure::ErrorRate, 1.25, 0.0005)
            && is_within(Measure::UnservedRate, 1.25, 0.005)
            && is_within(Measure::OverBudgetSeconds, 1.25, 0.0)
            && (before.or_zero(Measure::ErrorRate) > 0.05 || is_within(Measure::LatencyP99, 2.0, 0.0))
            && (is_about_harm || is_within(Measure::MachineHours, 1.5, 0.0))
    }

    /// The value of this figure at which the problem counts as solved.
    fn solved_at(self, before: &Measures) -> f64 {
        let value = self.value(before);
        match self {
            Self::SlowRequests => value / 4.0,
            Self::Errors => (value / 10.0).clamp(ACCEPTABLE_LOSS / 2.0, ACCEPTABLE_LOSS),
            Self::Unserved | Self::Failures | Self::TimeOverBudget => value / 20.0,
            Self::Reversals | Self::NodeReversals | Self::ResizeReversals => (value / 5.0).max(2.0),
            Self::MachineHours => value / 2.0,
        }
    }
}

/// Returns how many changes were run, and the best that helps. `subject` is the service that has the problem.
pub(super) fn search(problem: Problem, result: &CaseResult, subject: ServiceId) -> (usize, Option<Suggestion>) {
    let Some(files) = result.case.files.as_ref().filter(|_| !problem.levers().is_empty()) else { return (0, None) };
    let (before, graph) = (result.runs.means(), &result.case.scenario().graph);
    let changes = |id| Changes::of(&**files, result.case.setup.focused_on(id), problem, before.of_service(id));
    let (own, requests) = (changes(subject), graph.requests_reaching(subject));
    let callers = graph.callers_first().iter().rev().filter(|&&id| id != subject && requests[id.0] > 0.0);
    let callers = Vec::from_iter(callers.take(MAX_CALLERS).map(|&id| changes(id)));
    // Retries multiply, so a budget at one tier may not be enough.
    let budgets = Vec::from_iter(callers.iter().chain([&own]).flat_map(|it| it.with(&[LeverRole::RetryBudget])));
    let all_budgets = (budgets.len() > 1).then(|| budgets.concat());
    let of_callers = Vec::from_iter(callers.iter().flat_map(Changes::for_a_caller).chain(all_budgets));
    let general = Vec::from_iter(GENERAL_LEVERS.into_iter().filter(|role| !problem.levers().contains(role)));
    let search = Search { result, files: &**files, goal: Goal::of(problem, &before), before };
    let mut tried = 0;
    for changes in [[of_callers, own.with(problem.levers())].concat(), own.with(&general)] {
        let (count, helpful) = search.screen(changes);
        tried += count;
        if let Some(suggestion) = helpful.into_iter().take(MAX_FINALISTS).find_map(|change| search.confirm(change)) {
            return (tried, Some(suggestion));
        }
    }
    (tried, None)
}

struct Search<'a> {
    result: &'a CaseResult,
    files: &'a dyn Adjustable,
    goal: Goal,
    before: Measures,
}

/// A change, with its runs in `flow` on the first few seeds.
struct Screened {
    settings: Vec<Setting>,
    setup: Setup,
    runs: Runs,
}

impl Search<'_> {
    /// Runs the changes that are valid. Returns their number, and those that help, best first.
    fn screen(&self, changes: Vec<Vec<Setting>>) -> (usize, Vec<Screened>) {
        let CaseResult { case, runs } = self.result;
        let run = |setup: &Setup| self.run(setup, Engine::Flow, case.first_seeds(SCREENING_SEEDS));
        let unchanged = match case.engine {
            Engine::Flow => Some(Runs(runs.0.iter().take(SCREENING_SEEDS as usize).cloned().collect())),
            Engine::Request => run(&case.setup),
        };
        let Some(before) = unchanged.as_ref().map(Runs::means) else { return (0, Vec::new()) };
        let results = changes.into_par_iter().filter_map(|settings| {
            let setup = self.files.setup(&settings).ok()?;
            let runs = run(&setup)?;
            Some((runs.means(), Screened { settings, setup, runs }))
        });
        let mut results: Vec<_> = results.collect();
        let count = results.len();
        results.retain(|(after, _)| self.goal.is_helped(&before, after));
        // Of the changes that solve the problem the cheapest is best, and of the rest the one that does most. Hours
        // are compared in steps of 1%, so that the earlier and smaller of two equal changes stays first.
        let hours = |run: &Measures| {
            (100.0 * run.or_zero(Measure::MachineHours) / before.or_zero(Measure::MachineHours).max(1e-9)).round()
        };
        let left = |run: &Measures| {
            let left = self.goal.value(run) - self.goal.solved_at(&before);
            (50.0 * left / self.goal.value(&before)).max(0.0).ceil()
        };
        results.sort_by(|(a, _), (b, _)| left(a).total_cmp(&left(b)).then(hours(a).total_cmp(&hours(b))));
        (count, results.into_iter().map(|(_, screened)| screened).collect())
    }

    fn confirm(&self, Screened { settings, setup, runs: screened }: Screened) -> Option<Suggestion> {
        let CaseResult { case, runs } = self.result;
        let mut changed = if case.engine == Engine::Flow { screened } else { Runs(Vec::new()) };
        let other_seeds = case.seeds.start + changed.0.len() as u64..case.seeds.end;
        changed.0.extend(self.run(&setup, case.engine, other_seeds)?.0);
        // With few seeds every interval is wide, and the size of the gain must do as the evidence.
        let is_luck = case.seed_count() >= 8 && changed.differs_by_chance(runs, self.goal.measure())?;
        let (goal, before, after) = (self.goal, self.before.clone(), changed.means());
        let basis = CostBasis::of([&case.setup, &setup]);
        (goal.is_helped(&before, &after) && !is_luck).then_some(Suggestion { settings, goal, before, after, basis })
    }

    fn run(&self, setup: &Setup, engine: Engine, seeds: Range<u64>) -> Option<Runs> {
        let case = Case { setup: setup.clone(), engine, ..self.result.case.without_references() };
        case.run_all(seeds, &|_| {}).ok()
    }
}
