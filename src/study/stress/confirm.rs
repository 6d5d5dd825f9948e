//! Tests what a search has found on seeds that it never saw, and in the `request` engine.
//!
//! A search finds the errors of a model as readily as the faults of a policy.

use super::breach::{Breach, Symptom, meet};
use super::day::{BadDay, Stressor};
use super::trial::Trials;
use crate::error::Result;
use crate::measure::Measure;
use crate::measure::requirement::Requirement;
use crate::sim::engine::Engine;
use crate::study::case::Case;
use crate::study::fixed::start_with;
use crate::study::runs::Runs;
use crate::units::{Span, Time};

/// The most requests in one test with the `request` engine, which take about a third of a CPU-second.
const MAX_REQUESTS: f64 = 3e6;

/// The most requests in the test of an event plan, which can be larger since a plan needs only one.
const MAX_REQUESTS_OF_A_PLAN: f64 = 3e7;

/// The time that the `request` engine runs before the trouble begins.
const LEAD_IN: Span = Span::of_seconds(600);

/// What the `request` engine says of a result of `flow`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RequestCheck {
    /// The result is from the `request` engine itself.
    IsExact,
    /// The user has turned the check off, or it is yet to be made.
    NotMade,
    TooLarge,
    Agrees,
    /// The `request` engine fails with clearly less stress than `flow` does.
    IsWorse,
    /// The `request` engine passes with clearly more stress than `flow` fails with.
    IsBetter,
}

/// The first of some ever harsher candidates that fails reliably on fresh seeds. Each has a flag for whether it is close to
/// the mildest. A close one must fail in 90% of its runs, and any other in 70%.
pub(super) fn first_reliable(
    trials: &Trials<'_>,
    symptom: Symptom,
    candidates: impl Iterator<Item = (Vec<Stressor>, bool)>,
) -> Result<Option<(usize, Breach)>> {
    for (attempt, (stressors, is_close)) in candidates.enumerate() {
        // Every set of seeds has the same draws, so draws that fail once fail again.
        let needed = match () {
            () if trials.given.setup.draw_count() > 0 => 0.5,
            () if is_close => 0.9,
            () => 0.7,
        };
        if let Some(breach) = trials.test(stressors, symptom, &trials.fresh_seeds(attempt))?
            && breach.failing_seeds().len() as f64 >= needed * breach.runs.0.len() as f64
        {
            return Ok(Some((attempt, breach)));
        }
    }
    Ok(None)
}

/// Checks a breach with the `request` engine. If that fails too, it must pass with the `milder` stressors, if there are
/// any. If it passes, it must fail with the `harsher` ones.
pub(super) fn check_breach(
    trials: &Trials<'_>,
    breach: &Breach,
    milder: Option<Vec<Stressor>>,
    harsher: Vec<Stressor>,
) -> Result<RequestCheck> {
    let passes = |day: &BadDay, in_flow: bool| {
        let from = day.onset() - day.skip - LEAD_IN.max(trials.reaction);
        passes_in_request(trials, day, (from, MAX_REQUESTS), &breach.requirements, in_flow)
    };
    unless_exact(trials, &breach.day, || {
        Ok(match (passes(&breach.day, false)?, milder) {
            (None, _) => RequestCheck::TooLarge,
            (Some(false), None) => RequestCheck::Agrees,
            (Some(false), Some(stressors)) => match passes(&BadDay { stressors, ..breach.day.clone() }, true)? {
                Some(false) => RequestCheck::IsWorse,
                _ => RequestCheck::Agrees,
            },
            (Some(true), _) => {
                let in_flow = trials.test(harsher, breach.symptom, &trials.few_seeds())?;
                match in_flow.map(|harsher| passes(&harsher.day, false)).transpose()?.flatten() {
                    Some(false) => RequestCheck::Agrees,
                    _ => RequestCheck::IsBetter,
                }
            }
        })
    })
}

/// Checks a day that passes in `flow`. It is run from t = 0, since the policy may have times of its own.
pub(super) fn check_pass(trials: &Trials<'_>, day: &BadDay) -> Result<RequestCheck> {
    unless_exact(trials, day, || {
        Ok(match passes_in_request(trials, day, (Time::ZERO, MAX_REQUESTS_OF_A_PLAN), &trials.requirements, true)? {
            None => RequestCheck::TooLarge,
            Some(true) => RequestCheck::Agrees,
            Some(false) => RequestCheck::IsWorse,
        })
    })
}

fn unless_exact(
    trials: &Trials<'_>,
    day: &BadDay,
    check: impl FnOnce() -> Result<RequestCheck>,
) -> Result<RequestCheck> {
    match trials.files.setup(day, false)?.engine_for(trials.given.engine) {
        Engine::Request => Ok(RequestCheck::IsExact),
        Engine::Flow if trials.given.is_cross_checked => check(),
        Engine::Flow => Ok(RequestCheck::NotMade),
    }
}

/// Whether most runs of a day pass in the `request` engine, when the time before `from` is left out. `None` if they have
/// too many requests, or if leaving that time out changes the result `in_flow`.
fn passes_in_request(
    trials: &Trials<'_>,
    day: &BadDay,
    (from, max_requests): (Time, f64),
    requirements: &[Requirement],
    in_flow: bool,
) -> Result<Option<bool>> {
    let mut case = trials.case(day, &trials.few_seeds())?;
    if from > Time::ZERO {
        let Some(shortened) = starting_at(&case, from)? else { return Ok(None) };
        case = Case { setup: shortened.setup.always_in_flow(), ..shortened };
    }
    let (first, scenario) = (case.seeds.start, case.scenario());
    let Ok(requests) = case.setup.simulated_requests(Engine::Request, first) else { return Ok(None) };
    let seeds = if 3.0 * requests <= max_requests && scenario.is_random(true) { 3 } else { 1 };
    if requests > max_requests || (from > Time::ZERO && most_pass(&case, case.seed_count(), requirements)? != in_flow) {
        return Ok(None);
    }
    most_pass(&Case { engine: Engine::Request, ..case }, seeds, requirements).map(Some)
}

fn most_pass(case: &Case, seeds: u64, requirements: &[Requirement]) -> Result<bool> {
    let Runs(runs) = case.run_all(case.seeds.start..case.seeds.start + seeds, &|_| {})?;
    Ok(2 * runs.into_iter().filter(|run| meet(&Runs(vec![run.clone()]), requirements)).count() as u64 > seeds)
}

/// The case from a time on, with the replicas that it has by then.
fn starting_at(case: &Case, from: Time) -> Result<Option<Case>> {
    let before = case.changed(|scenario, _| (scenario.timing.measure_from, scenario.timing.end) = (Time::ZERO, from));
    let Some(before) = before else { return Ok(None) };
    let before = before.observe(case.seeds.start, Vec::new())?;
    Ok(case.changed(|scenario, _| {
        scenario.skip(from.since_start());
        for id in scenario.measured_ids() {
            let replicas = before.of_service(id).or_zero(Measure::FinalReplicas) as u32;
            start_with(scenario, id, replicas);
        }
    }))
}
