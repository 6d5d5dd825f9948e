//! Finds the most stress along one axis that a policy survives, at the worst time.

use std::sync::Arc;

use super::axis::Axis;
use super::breach::{Sample, Symptom};
use super::confirm::{self, RequestCheck};
use super::day::Stressor;
use super::failure::{Confirmed, Failure};
use super::times::Times;
use super::trial::Trials;
use crate::bisect::lowest_failing;
use crate::error::Result;
use crate::study::memo::Memo;
use crate::units::Time;

/// The minutes by which the worst of the candidate times is moved, one after another, in search of a worse one.
const NEARBY: [i64; 10] = [-15, 15, -8, 8, -4, 4, -2, 2, -1, 1];

#[derive(Clone)]
pub(crate) struct Limit {
    pub axis: Axis,
    /// The most that the policy survives. If nothing breaks it, this is the most that was tried.
    pub amount: f64,
    pub breaking: Option<Breaking>,
}

/// What happens just past a limit.
#[derive(Clone)]
pub(crate) struct Breaking {
    /// `None` for an axis that is not timed.
    pub at: Option<Time>,
    /// The least amount that fails. The saved case may have a little more.
    pub amount: f64,
    pub found: Confirmed,
    /// Whether fresh seeds fail too. If not, no case is saved.
    pub is_reliable: bool,
}

pub(super) fn find(trials: &Trials<'_>, axis: &Axis, times: &Times) -> Result<Limit> {
    let (amounts, only_zero) = (axis.amounts(trials.given.scenario()), Times::only_zero());
    let times = if axis.is_timed() { times } else { &only_zero };
    let (top, stressors) = (amounts.len() - 1, |level: usize, at| vec![axis.stressor(amounts[level], at)]);
    let test = |level, at, sample: &Sample| trials.test(stressors(level, at), Symptom::Miss, sample);
    let known = Memo::new();
    let fails_in_few_seeds = |level: usize, at: Time| {
        known.get_or_try((level, at), || test(level, at, &trials.few_seeds()).map(|breach| breach.is_some()))
    };
    let search = |guess, at| lowest_failing(guess, top, |level| fails_in_few_seeds(level, at));

    // A further time needs a search only if it fails with less than the worst so far.
    let worse = |(level, at): (usize, Time), time: Time| -> Result<(usize, Time)> {
        if level == 1 || !fails_in_few_seeds(level - 1, time)? {
            return Ok((level, at));
        }
        let found = search(if level > top { 1 } else { level - 2 }, time)?;
        Ok(found.filter(|&found| found < level).map_or((level, at), |found| (found, time)))
    };
    let first = (search(1, times.candidates[0])?.unwrap_or(top + 1), times.candidates[0]);
    let mut worst = times.candidates[1..].iter().copied().try_fold(first, worse)?;
    for steps in NEARBY {
        worst = times.shifted(worst.1, steps).map_or(Ok(worst), |time| worse(worst, time))?;
    }
    let (level, at) = worst;
    let fails_in_all_seeds = |level| test(level, at, &trials.all_seeds()).map(|breach| breach.is_some());
    let Some(level) = lowest_failing(level, top, fails_in_all_seeds)? else {
        let rest_of_run =
            (trials.given.scenario().timing.end - *times.candidates.iter().min().unwrap_or(&at)).seconds();
        let amount = if *axis == Axis::CreateOutage { amounts[top].min(rest_of_run) } else { amounts[top] };
        return Ok(Limit { axis: axis.clone(), amount, breaking: None });
    };

    let mut harsher = Vec::from_iter([0, 1, 2, 4, 8, 16, 32, 64, 128].map(|more| (level + more).min(top)));
    harsher.dedup();
    let is_close = |harsher: usize| harsher < top && amounts[harsher + 1] <= amounts[level] * (1.0 + axis.tolerance());
    let candidates = harsher.iter().map(|&level| (stressors(level, at), is_close(level)));
    let (breach, request, is_reliable) = match confirm::first_reliable(trials, Symptom::Miss, candidates)? {
        Some((attempt, breach)) => {
            let [low, high] = [(level - 1, -1.0), (harsher[attempt], 1.0)]
                .map(|(level, sign)| amounts[level] * (1.0 + sign * axis.tolerance()));
            let milder = amounts.iter().rposition(|&amount| amount <= low).filter(|&level| level > 0);
            let harsher = amounts.iter().position(|&amount| amount >= high).unwrap_or(top);
            let request =
                confirm::check_breach(trials, &breach, milder.map(|it| stressors(it, at)), stressors(harsher, at))?;
            (Some(breach), request, true)
        }
        None => (test(level, at, &trials.all_seeds())?, RequestCheck::NotMade, false),
    };
    let breach = breach.expect("the search has seen these runs fail");
    let found = Confirmed { failure: Arc::new(Failure::of(trials, &breach)?), request };
    let breaking = Breaking { at: axis.is_timed().then_some(at), amount: amounts[level], found, is_reliable };
    Ok(Limit { axis: axis.clone(), amount: amounts[level - 1], breaking: Some(breaking) })
}

/// The limit of a policy that fails with no stress: a share of today's load for `growth`, and otherwise no stress at all.
pub(super) fn of_failing(trials: &Trials<'_>, axis: &Axis, found: &Confirmed) -> Result<Limit> {
    let mut amount = axis.no_stress();
    if *axis == Axis::Growth {
        let fails = |percent: usize| -> Result<bool> {
            let stressors = vec![Stressor::Growth(percent as f64 / 100.0)];
            Ok(trials.test(stressors, Symptom::Miss, &trials.all_seeds())?.is_some())
        };
        amount = (lowest_failing(99, 99, fails)?.unwrap_or(100) - 1) as f64 / 100.0;
    }
    let breaking = Breaking { at: None, amount: axis.no_stress(), found: found.clone(), is_reliable: true };
    Ok(Limit { axis: axis.clone(), amount, breaking: Some(breaking) })
}
