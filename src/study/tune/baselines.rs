//! The baselines that a tuned policy is compared with: a fixed replica count, and a perfect forecast.

use super::cache::RunCache;
use super::evaluator::{Evaluator, worst_margin};
use super::goal::Goal;
use super::seeds::Split;
use crate::bisect::smallest;
use crate::measure::{Measure, Unit};
use crate::policy::Policy;
use crate::policy::bounds::Bounds;
use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::service_id::ServiceId;
use crate::scenario::{MAX_REPLICAS, Scenario};
use crate::sim::engine::Engine;
use crate::study::case::Case;
use crate::study::cost::CostBasis;
use crate::study::fixed;
use crate::study::oracle::Oracle;
use crate::units::{Span, round_up};

/// For each baseline that meets the requirements, its case in each scenario.
pub(super) struct Baselines {
    pub fixed: Option<Vec<Case>>,
    pub oracle: Option<Vec<Case>>,
}

/// Requirements on cost or on a verdict do not apply to a baseline.
pub(super) fn find(
    goal: &Goal,
    basis: CostBasis,
    holdout: f64,
    given: &[Case],
    winner: Option<&[Case]>,
    cache: &RunCache,
) -> Baselines {
    let is_cost = |measure| matches!(measure, Measure::Cost | Measure::MonthlyCost) || measure.unit() == Unit::Hours;
    let goal = goal.keeping(|constraint| constraint.requirement.measure().is_some_and(|measure| !is_cost(measure)));
    let flow_given = Vec::from_iter(given.iter().map(in_flow));
    let evaluator = || Evaluator::new(Split::Validation, &goal, basis, holdout, &flow_given, cache);
    let by_means = evaluator().without_intervals();
    let (fixed, oracle) = rayon::join(|| best_fixed(&evaluator(), given), || best_oracle(&by_means, given));
    // A perfect forecast could also do just what the winner or the fixed size does, so it never costs more than they do.
    let copy = |cases: &[Case]| {
        let renamed = |case| baseline(case, |_, policy| policy.name = ORACLE_NAME.into());
        let cases: Vec<_> = cases.iter().map(renamed).collect::<Option<_>>()?;
        Some((by_means.score(&Vec::from_iter(cases.iter().map(in_flow)), None, |_| false).cost, cases))
    };
    let candidates = oracle.into_iter().chain(winner.into_iter().chain(fixed.as_deref()).filter_map(copy));
    Baselines { oracle: candidates.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, cases)| cases), fixed }
}

const ORACLE_NAME: &str = "foresight";

/// The search for a baseline takes many runs, so it always uses the `flow` engine.
fn in_flow(case: &Case) -> Case {
    Case { engine: Engine::Flow, ..case.clone() }
}

/// A case changed to a baseline policy, without the notes, which were about the given policy.
fn baseline(case: &Case, change: impl Fn(&mut Scenario, &mut Policy)) -> Option<Case> {
    Some(Case { notes: [].into(), ..case.changed(change)? })
}

/// The cost of the cases, if they meet the requirements.
fn passing_cost(evaluator: &Evaluator<'_>, cases: &[Case]) -> Option<f64> {
    let flow_cases: Vec<_> = cases.iter().map(in_flow).collect();
    let score = evaluator.score(&flow_cases, None, |score| worst_margin(score) > 1.0);
    score.passes.then_some(score.cost)
}

/// The case of each scenario under the smallest fixed size that passes in all of them. Several services are sized in
/// proportion to their peak loads.
fn best_fixed(evaluator: &Evaluator<'_>, given: &[Case]) -> Option<Vec<Case>> {
    let (scenario, policy) = (given[0].scenario(), given[0].policy());
    let max_size = policy.scaled_ids(scenario).into_iter().map(|id| policy.services[id.0].bounds.max).max()?;
    let shares = Vec::from_iter(given.iter().map(shares_of_largest));
    let found = smallest(8, max_size.saturating_mul(4).min(MAX_REPLICAS), |size| {
        let sized = |(case, shares): (&Case, &Vec<(ServiceId, f64)>)| {
            let sizes = Vec::from_iter(
                shares.iter().map(|&(id, share)| (id, round_up(share * f64::from(size)).max(size.min(1)))),
            );
            baseline(case, |scenario, policy| fixed::make_fixed(scenario, policy, &sizes))
        };
        let cases: Vec<_> = given.iter().zip(&shares).map(sized).collect::<Option<_>>()?;
        passing_cost(evaluator, &cases).map(|_| cases)
    });
    found.map(|(_, cases)| cases)
}

/// Each scaled service, with the replicas that its peak load needs as a share of what the largest needs.
fn shares_of_largest(case: &Case) -> Vec<(ServiceId, f64)> {
    let (scenario, ids) = (case.scenario(), case.policy().scaled_ids(case.scenario()));
    let needs = Vec::from_iter(ids.iter().map(|&id| LoadCursor::peak_replicas(scenario, id).max(1e-9)));
    let largest = needs.iter().copied().fold(0.0, f64::max);
    ids.into_iter().zip(needs).map(|(id, need)| (id, need / largest)).collect()
}

/// The cost and the cases of the cheapest oracle that passes in every scenario.
fn best_oracle(evaluator: &Evaluator<'_>, given: &[Case]) -> Option<(f64, Vec<Case>)> {
    const STEPS: u32 = 50;
    let try_oracle = |hold_minutes: i64, headroom_steps: u32| {
        let oracle = Some(Oracle {
            utilization: f64::from(STEPS + 1 - headroom_steps) / f64::from(STEPS),
            hold: Span::of_seconds(60 * hold_minutes),
        });
        let unbounded = |scenario: &mut Scenario, policy: &mut Policy| {
            policy.name = ORACLE_NAME.into();
            for id in policy.scaled_ids(scenario) {
                policy.remove_controllers(id, Bounds { min: 0, max: MAX_REPLICAS });
            }
        };
        let with_oracle = |case| Some(Case { oracle, ..baseline(case, unbounded)? });
        let cases: Vec<_> = given.iter().map(with_oracle).collect::<Option<_>>()?;
        passing_cost(evaluator, &cases).map(|cost| (cost, cases))
    };
    let mut best: Option<(f64, Vec<Case>)> = None;
    for hold_minutes in [1, 4, 15, 30, 60, 240, 720] {
        match smallest(4, STEPS * 3 / 4, |headroom_steps| try_oracle(hold_minutes, headroom_steps)) {
            // Longer holds only cost more from here on.
            Some((_, found)) if best.as_ref().is_some_and(|best| best.0 < found.0) => break,
            Some((_, found)) => best = Some(found),
            None => {}
        }
    }
    best
}
