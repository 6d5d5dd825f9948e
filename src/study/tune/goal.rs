//! What a tuned setting must achieve: the user's requirements, each scenario's SLO, and the safety margin.

use std::ops::Range;

use super::seeds::holdout_start;
use crate::measure::Measure;
use crate::measure::requirement::{Limit, Relation, Requirement};
use crate::scenario::slo::ASSUMED_AVAILABILITY;
use crate::study::backlog::has_queue;
use crate::study::case::Case;
use crate::study::objective::{self, ASSUMED_EXTRA_LAG, ASSUMED_SLOWDOWN, Objective};
use crate::study::surge::Surge;
use crate::units::Time;

/// The share of seeds in which a winner must meet the SLO. This is above the share that `run` and `check` ask for, so
/// that the winner passes those on their own seeds.
const MET_IN_SEEDS: f64 = 0.95;

/// The default margin is at most this many steps of [`MARGIN_STEP`].
const MAX_MARGIN_STEPS: u32 = 6;
const MARGIN_STEP: f64 = 0.05;

/// A requirement, and the runs that it applies to.
#[derive(Clone)]
pub(super) struct Constraint {
    pub requirement: Requirement,
    /// The indexes of the scenarios.
    pub scenarios: Vec<usize>,
    /// Whether it is for the runs with a surge, and not for the scenarios as they are.
    pub during_surge: bool,
    /// Whether it is the [`work_floor`].
    pub is_work_floor: bool,
}

#[derive(Clone, Default)]
pub(super) struct Goal {
    pub constraints: Vec<Constraint>,
    /// Each surge, with the index of its scenario.
    pub surges: Vec<(usize, Surge)>,
    /// The number of times at which a surge was wanted, but the policy as given survives none.
    pub times_without_surge: usize,
}

impl Goal {
    /// The goal without a margin. `requirements` has those of each scenario.
    pub fn new(requirements: &[Vec<Requirement>], given: &[Case]) -> Self {
        let mut goal = Self::default();
        for (scenario, requirements) in requirements.iter().enumerate() {
            requirements.iter().for_each(|requirement| goal.require(requirement, scenario, false));
        }
        let (requirement, scenarios) = (work_floor(&goal.constraints, given), (0..given.len()).collect());
        goal.constraints.push(Constraint { requirement, scenarios, during_surge: false, is_work_floor: true });
        goal
    }

    fn require(&mut self, requirement: &Requirement, scenario: usize, during_surge: bool) {
        let is_same =
            |it: &&mut Constraint| (&it.requirement.text, it.during_surge) == (&requirement.text, during_surge);
        match self.constraints.iter_mut().find(is_same) {
            Some(constraint) if constraint.scenarios.contains(&scenario) => {}
            Some(constraint) => constraint.scenarios.push(scenario),
            None => self.constraints.push(Constraint {
                requirement: requirement.clone(),
                scenarios: vec![scenario],
                during_surge,
                is_work_floor: false,
            }),
        }
    }

    /// This goal with the constraints that pass a test.
    pub fn keeping(&self, is_kept: impl Fn(&Constraint) -> bool) -> Self {
        Self { constraints: self.constraints.iter().filter(|it| is_kept(it)).cloned().collect(), ..self.clone() }
    }

    /// This goal with surges of `rise`, during which the requirements on errors, latency and lag must still be met. By
    /// default each surge is as large as the policy as given survives, up to 30%.
    pub fn with_margin(&self, rise: Option<f64>, given: &[Case], holdout: f64) -> Self {
        let mut goal = self.clone();
        for (index, case) in given.iter().enumerate() {
            let requirements = self.service_requirements(index, has_queue(case.scenario()));
            let end = holdout_start(case.scenario(), holdout).unwrap_or(case.scenario().timing.end);
            for during in Surge::times(case.scenario(), end, case.seeds.start) {
                match rise.unwrap_or_else(|| survived_rise(case, &during, &requirements)) {
                    0.0 => goal.times_without_surge += 1,
                    rise => {
                        goal.surges.push((index, Surge { during, rise }));
                        requirements.iter().for_each(|requirement| goal.require(requirement, index, true));
                    }
                }
            }
        }
        goal
    }

    /// What clients must get in a scenario. If none of that limits an overload, the assumed availability is added.
    fn service_requirements(&self, scenario: usize, keeps_backlog: bool) -> Vec<Requirement> {
        use Measure::*;
        const UNSERVED: [Measure; 4] = [UnservedRate, Availability, BudgetUsed, WithinLatency];
        const ERRORS: [Measure; 2] = [ErrorRate, WorstErrorRate];
        const LAG: [Measure; 3] = [MaxLag, MaxBacklog, OverBudgetSeconds];
        let own = self.constraints.iter().filter(|it| it.scenarios.contains(&scenario) && !it.is_work_floor);
        let is_about = |requirement: &Requirement, measures: &[Measure]| {
            requirement.measure().is_some_and(|measure| measures.contains(&measure))
        };
        let mut requirements = Vec::from_iter(own.map(|constraint| constraint.requirement.clone()));
        requirements.retain(|it| it.measure().is_some_and(Measure::is_felt_by_clients));
        // An overloaded queue has no errors, and an overloaded service has little lag.
        let shows_overload = [&UNSERVED[..], if keeps_backlog { &LAG } else { &ERRORS }].concat();
        if !requirements.iter().any(|it| is_about(it, &shows_overload)) {
            requirements.push(Objective::Availability(ASSUMED_AVAILABILITY).limit().into());
        }
        requirements
    }
}

/// The requirements of one scenario: its SLO and the user's own. With neither, latency or lag may not grow much.
pub(super) fn requirements_in(given: &Case, users: &[Requirement], has_own_slo: bool) -> Vec<Requirement> {
    let service = given.scenario().primary();
    let (measure, plus) = match service.workload.as_queue() {
        Some(_) => (Measure::MaxLag, ASSUMED_EXTRA_LAG),
        None => (Measure::ClientLatencyP99, 0.0),
    };
    let assumed = Limit { measure, relation: Relation::AtMost, times_baseline: Some(ASSUMED_SLOWDOWN), plus };
    let mut requirements = objective::requirements(given.scenario(), !users.is_empty(), MET_IN_SEEDS);
    requirements.extend((!has_own_slo && users.is_empty()).then(|| assumed.into()));
    [requirements, users.into()].concat()
}

/// The requirement that keeps a search with no keys and no requirements from finding a setting that flaps.
pub(super) fn few_more_reversals() -> Requirement {
    Limit { measure: Measure::Reversals, relation: Relation::AtMost, times_baseline: Some(2.0), plus: 10.0 }.into()
}

/// The largest rise, in whole steps, that the policy as given survives.
fn survived_rise(given: &Case, during: &Range<Time>, requirements: &[Requirement]) -> f64 {
    let survives = |rise: f64| {
        let runs = Surge { during: during.clone(), rise }.added_to(given)?.without_references().run_own_seeds().ok()?;
        let mut fixed_limits = requirements.iter().filter(|requirement| !requirement.needs_baseline());
        Some(fixed_limits.all(|requirement| runs.meets(requirement)))
    };
    let mut rises = (1..=MAX_MARGIN_STEPS).rev().map(|steps| f64::from(steps) * MARGIN_STEP);
    rises.find(|&rise| survives(rise) == Some(true)).unwrap_or(0.0)
}

/// The requirement that every search has: a setting may leave only a little more undone than the policy as given.
/// Otherwise a limit on latency, say, is met most cheaply by shedding nearly all requests.
fn work_floor(constraints: &[Constraint], given: &[Case]) -> Requirement {
    let shortest = given.iter().map(|case| case.scenario().timing.measured().seconds()).fold(f64::INFINITY, f64::min);
    let allowed = |limit: Limit| match (limit.measure, limit.relation.is_floor()) {
        (Measure::ErrorRate | Measure::UnservedRate, false) => limit.plus,
        (Measure::Availability, true) => 1.0 - limit.plus,
        (Measure::MaxLag, false) => limit.plus / shortest,
        _ => 0.0,
    };
    let allowed: f64 = constraints.iter().filter_map(|constraint| constraint.requirement.limit()).map(allowed).sum();
    let plus = (100.0 * allowed - 1e-9).ceil().clamp(1.0, 10.0) / 100.0;
    Limit { measure: Measure::UnservedRate, relation: Relation::AtMost, times_baseline: Some(1.0), plus }.into()
}
