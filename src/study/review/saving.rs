//! Finds a cheaper setting that keeps the SLO and the margins.
//!
//! Each number in turn is moved as far as a screening allows. The result is then run in full, and is moved part of the way
//! back if it fails there.

use super::assessment::Assessment;
use super::change::{Change, PolicyNumber};
use super::subject::{Action, Subject};
use crate::bisect::lowest_failing;
use crate::error::Result;
use crate::measure::verdict::Verdict;
use crate::study::remedy::lever::LeverRole;
use crate::study::stress::axis::Axis;

/// A smaller share of the cost is not worth a change.
const LEAST_SAVING: f64 = 0.02;
/// A screening tries fewer seeds and times than the full run, so its sudden rise is this much larger.
const SCREENING_FACTOR: f64 = 1.04;

pub(super) fn find(subject: &Subject<'_>, today: &Assessment) -> Result<Option<Action>> {
    let kept = |factor: f64| {
        let margins = subject.margins.kept_by_a_saving().into_iter().filter_map(|(axis, amount)| {
            let amount = if axis == Axis::Step { factor * amount } else { amount };
            today.limit(&axis).map(|limit| (axis, amount.min(limit.amount)))
        });
        Vec::from_iter(margins)
    };
    let is_sound = |it: &Assessment| it.runs.verdict().is_none_or(|(verdict, _)| Verdict::is_sound(verdict));
    for changes in attempts(&steps(subject, &kept(SCREENING_FACTOR))?) {
        let Some(action) = subject.assess(changes)? else { continue };
        let after = &action.after;
        if after.monthly_cost > (1.0 - LEAST_SAVING) * today.monthly_cost {
            break;
        }
        let keeps_margins = kept(1.0).iter().all(|(axis, amount)| after.survives(axis, *amount));
        if after.risk.is_none() && keeps_margins && (is_sound(after) || !is_sound(today)) {
            return Ok(Some(action));
        }
    }
    Ok(None)
}

/// For each number that can save something, its changes from the smallest to the largest that passes a screening.
fn steps(subject: &Subject<'_>, margins: &[(Axis, f64)]) -> Result<Vec<Vec<Change>>> {
    // Growth needs whole runs and seldom depends on these numbers, so it is left to the full run.
    let margins = Vec::from_iter(margins.iter().filter(|(axis, _)| axis.is_timed()).cloned());
    let Some(mut cost) = subject.screen(&[]).map(|it| it.cost()).transpose()? else { return Ok(Vec::new()) };
    let mut found: Vec<Vec<Change>> = Vec::new();
    for number in PolicyNumber::all(subject.files, &subject.case.setup) {
        let mut steps = number.cheaper();
        let screen = |change: &Change| subject.screen(&[largest(&found), vec![change.clone()]].concat());
        let fails = |level: usize| screen(&steps[level - 1]).map_or(Ok(true), |it| it.survives(&margins).map(|it| !it));
        let saves = |steps: &[Change]| {
            let after = steps.last().and_then(screen).map(|it| it.cost()).transpose();
            after.map(|after| after.filter(|&after| after < (1.0 - LEAST_SAVING / 2.0) * cost))
        };
        let Some(lowest_cost) = saves(&steps)? else { continue };
        let guess = if number.role == LeverRole::Minimum { steps.len() } else { 1 };
        let failing = lowest_failing(guess, steps.len(), fails)?;
        steps.truncate(failing.map_or(steps.len(), |level| level - 1));
        let lower = if failing.is_some() { saves(&steps)? } else { Some(lowest_cost) };
        if let Some(lower) = lower {
            cost = lower;
            found.push(steps);
        }
    }
    Ok(found)
}

fn largest(steps: &[Vec<Change>]) -> Vec<Change> {
    steps.iter().filter_map(|steps| steps.last().cloned()).collect()
}

/// The settings to run in full, the cheapest first.
fn attempts(steps: &[Vec<Change>]) -> Vec<Vec<Change>> {
    let part_of_the_way = |share: f64| {
        let change = |steps: &Vec<Change>| steps[..(share * steps.len() as f64) as usize].last().cloned();
        Vec::from_iter(steps.iter().filter_map(change))
    };
    let mut attempts = Vec::from([1.0, 0.99, 0.85, 0.49].map(part_of_the_way));
    attempts.retain(|changes| !changes.is_empty());
    attempts.dedup_by(|a, b| a.iter().map(|it| &it.setting).eq(b.iter().map(|it| &it.setting)));
    attempts
}
