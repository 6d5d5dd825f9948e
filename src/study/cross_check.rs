//! Checks a doubtful result of the `flow` engine against the `request` engine, where that is quick.
//!
//! The limit is a number of requests and not a time, so the outcome is the same on any machine.

use rayon::prelude::*;
use serde::Serialize;

use super::case::{Case, CaseResult};
use super::caveat::depend_on_queues;
use super::runs::Runs;
use crate::measure::Measure;
use crate::sim::engine::Engine;

/// The requests that one command may spend on checks, which take a second or two of CPU time.
const REQUEST_BUDGET: f64 = 2e7;
/// The requests of the first round of seeds, which is enough for a result that is well within every tolerance.
const FIRST_ROUND_REQUESTS: f64 = 4e6;

/// For each measure, the relative and the absolute difference that count as agreement.
const TOLERANCES: [(Measure, f64, f64); 4] = [
    (Measure::ErrorRate, 0.15, 0.0005),
    (Measure::MachineHours, 0.03, 0.0),
    (Measure::Reversals, 0.25, 3.0),
    (Measure::LatencyP99, 0.2, 0.0),
];

/// What the two engines gave on the same seeds.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct CrossCheck {
    pub seeds: u64,
    /// Empty if the engines agree.
    pub differences: Vec<EngineDifference>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct EngineDifference {
    pub measure: Measure,
    pub flow: f64,
    pub request: f64,
}

/// For each result, its check, if it is doubtful and small enough.
pub(super) fn check_all(results: &[CaseResult]) -> Vec<Option<CrossCheck>> {
    let requests = |result: &CaseResult| {
        let Case { setup, seeds, .. } = &result.case;
        let is_affordable = result.by_service().any(|it| is_doubtful(&it))
            && 2.0 * result.runs.or_zero(Measure::Offered) <= REQUEST_BUDGET;
        is_affordable.then(|| setup.simulated_requests(Engine::Request, seeds.start).ok()).flatten()
    };
    let requests = Vec::from_iter(results.iter().map(requests));
    let budget = REQUEST_BUDGET / requests.iter().flatten().count() as f64;
    results.par_iter().zip(requests).map(|(result, requests)| check(result, requests?.max(1.0), budget)).collect()
}

/// Whether the result depends on queues that fill and drain, or on noise, which `flow` only approximates.
fn is_doubtful(result: &CaseResult) -> bool {
    let CaseResult { case, runs } = result;
    let (service, signals) = (case.scenario().primary(), case.policy().signals(case.scenario()));
    let workload = &service.workload;
    let has_waits = runs.or_zero(Measure::LatencyMean) > 1.05 * service.idle_seconds();
    let is_sensitive = depend_on_queues(&signals)
        || has_waits
        || runs.or_zero(Measure::ErrorRate) > 1e-5
        || runs.or_zero(Measure::Reversals) >= 3.0
        || workload.readiness.is_some();
    // A user who has turned the noise off does not want what `request` would add.
    let is_noisy = workload.is_random() && service.metrics.noise;
    case.is_cross_checked && case.setup.engine_for(case.engine) == Engine::Flow && is_noisy && is_sensitive
}

fn check(result: &CaseResult, requests: f64, budget: f64) -> Option<CrossCheck> {
    let case = &result.case;
    let most = ((budget / requests) as u64).min(case.seed_count());
    // One seed cannot tell a difference from chance.
    if most < 2 {
        return None;
    }
    // A failure that feeds on itself may come in only a few seeds.
    let may_collapse = case.scenario().services.iter().any(|it| it.workload.readiness.is_some())
        || !result.flow_limitations().is_empty();
    let first_round = if may_collapse { most } else { ((FIRST_ROUND_REQUESTS / requests) as u64).clamp(2, most) };
    let exact = Case { engine: Engine::Request, ..case.without_references() };
    let mut request = Runs(Vec::new());
    let mut differences = Vec::new();
    for count in [first_round, most] {
        let seeds = case.seeds.start + request.0.len() as u64..case.seeds.start + count;
        request.0.extend(exact.run_all(seeds, &|_| {}).ok()?.0);
        let flow = Runs(result.runs.0[..request.0.len()].into());
        let compared = TOLERANCES.map(|tolerance| compare(&flow, &request, tolerance));
        differences = compared.iter().filter_map(|it| it.0).collect();
        if compared.iter().all(|it| it.1) {
            break;
        }
    }
    Some(CrossCheck { seeds: request.0.len() as u64, differences })
}

/// The difference in one measure if it is beyond the tolerance, and whether it is so far within that more seeds are
/// unlikely to change that.
fn compare(
    flow: &Runs,
    request: &Runs,
    (measure, relative, absolute): (Measure, f64, f64),
) -> (Option<EngineDifference>, bool) {
    let difference = EngineDifference { measure, flow: flow.or_zero(measure), request: request.or_zero(measure) };
    let (size, tolerance) =
        ((difference.flow - difference.request).abs(), (relative * difference.request).max(absolute));
    let gaps =
        flow.0.iter().zip(&request.0).map(|(flow, request)| (flow.or_zero(measure) - request.or_zero(measure)).abs());
    let mean_gap = gaps.sum::<f64>() / flow.0.len() as f64;
    // A few seeds miss the tolerance by chance so often that their difference must also be beyond the noise.
    let is_chance = flow.0.len() < 6 && flow.differs_by_chance(request, measure) == Some(true);
    ((size > tolerance && !is_chance).then_some(difference), mean_gap <= 0.5 * tolerance)
}
