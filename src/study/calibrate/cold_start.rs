//! Estimates the cold start from the time, or else the rows, that pass between a replica's creation and its readiness.

use std::collections::{BTreeMap, VecDeque};

use super::figure::{Figure, Figures};
use super::fit::{Fit, SAMPLES, Source, log_between, medians, random_stream};
use crate::history::History;
use crate::history::role::Role;
use crate::scenario::cold_start::NORMAL_P95;
use crate::statistics::normal_cdf;

/// The cold start that is assumed if the history shows none, and the range that it is drawn from.
const DEFAULT_SECONDS: f64 = 60.0;
const DEFAULT_RANGE: [f64; 2] = [10.0, 300.0];
/// The standard deviation of a cold start's logarithm that is assumed until the history shows another.
const USUAL_SPREAD: f64 = 0.2;

/// The figures of a lognormal cold start.
pub(super) fn figures(median: f64, spread: f64) -> Figures {
    Figures::from([(Figure::ColdStart, median), (Figure::ColdStartP95, median * libm::exp(NORMAL_P95 * spread))])
}

/// The cold start at a position from 0 to 1 in the range that is assumed if the history shows none.
pub(super) fn unknown(position: f64) -> Figures {
    figures(log_between(DEFAULT_RANGE[0], DEFAULT_RANGE[1], position), USUAL_SPREAD)
}

pub(super) fn is_shown_by(history: &History) -> bool {
    !starts(history).0.is_empty()
}

pub(super) fn fit(history: &History, seed: u64, fit: &mut Fit) {
    let ((starts, step), mut random) = (starts(history), random_stream(seed, Figure::ColdStart));
    if starts.is_empty() {
        let samples = Vec::from_iter((0..SAMPLES).map(|_| unknown(random.uniform())));
        return fit.add(&figures(DEFAULT_SECONDS, USUAL_SPREAD), &samples, |_| Source::Default);
    }
    let posterior = posterior(&starts, step);
    let mut sample = |phase_seconds: f64| {
        let target = random.uniform() * posterior[posterior.len() - 1].cumulative;
        let Cell { median, spread, .. } = posterior[posterior.partition_point(|cell| cell.cumulative < target)];
        figures((median + phase_seconds * random.normal()).abs().max(0.5), spread)
    };
    let best = medians(&Vec::from_iter((0..4 * SAMPLES).map(|_| sample(0.0))));
    // Creates follow the policy's decisions, which may keep one phase against the rows. That shifts every start alike.
    let samples = Vec::from_iter((0..SAMPLES).map(|_| sample(step.min(15.0) / 3.0)));
    let shows_spread = best[&Figure::ColdStart] > step / 2.0 && starts.values().sum::<f64>() >= 5.0;
    fit.add(&best, &samples, |figure| {
        if figure == Figure::ColdStart || shows_spread { Source::Fitted } else { Source::Default }
    });
}

/// For each number of steps, how many replicas took that long to get ready; and the step in seconds.
fn starts(history: &History) -> (BTreeMap<usize, f64>, f64) {
    // Kubernetes records a pod's times in whole seconds.
    let mut timed = BTreeMap::new();
    let seconds = history.get(Role::ColdStart).into_iter().flatten().filter(|seconds| !seconds.is_nan());
    seconds.for_each(|seconds| *timed.entry(seconds.min(86_400.0).round() as usize).or_default() += 1.0);
    if timed.is_empty() { (starts_in_rows(history), history.step.seconds()) } else { (timed, 1.0) }
}

/// For each number of rows, how many replicas took that long to get ready. Replicas that were created together count
/// for less, since they share their timing against the rows.
///
/// The first to be created is taken to be the first to get ready. Starts during a rollout, a gap or a loss of readiness
/// are left out.
fn starts_in_rows(history: &History) -> BTreeMap<usize, f64> {
    let (Some(ready), (role, asked)) = (history.get(Role::Ready), history.asked()) else { return BTreeMap::new() };
    let created = |row: usize| asked[row].min(history.existing().1[row]).round();
    let (mut starts, mut waiting, mut is_tracking) = (BTreeMap::new(), VecDeque::new(), false);
    for row in (0..history.rows()).filter(|_| role != Role::Ready) {
        let unready = created(row) - ready[row].round();
        if !is_tracking || unready.is_nan() {
            is_tracking = unready <= 0.0;
            waiting.clear();
            continue;
        }
        let added = created(row) - created(row - 1);
        waiting.extend(std::iter::repeat_n((row, libm::pow(added, -0.25)), added.max(0.0) as usize));
        // Scale-in takes the replicas that are still starting first.
        waiting.truncate(waiting.len().saturating_sub((-added).max(0.0) as usize));
        match waiting.len().checked_sub(unready.max(0.0) as usize) {
            Some(done) => {
                waiting.drain(..done).for_each(|(since, weight)| *starts.entry(row - since).or_default() += weight)
            }
            None => is_tracking = false,
        }
    }
    starts
}

#[derive(Clone, Copy)]
struct Cell {
    median: f64,
    spread: f64,
    /// The posterior probability of this cell and those before it, not normalised.
    cumulative: f64,
}

/// The posterior of a lognormal cold start on a grid.
fn posterior(starts: &BTreeMap<usize, f64>, step: f64) -> Vec<Cell> {
    /// The share of starts that something else may have held up, such as a wait for a node.
    const OUTLIERS: f64 = 0.03;
    let longest = starts.last_key_value().map_or(0, |(&steps, _)| steps) as f64 + 1.0;
    let medians = (0..=400).map(|index| log_between(0.5, (longest * step).max(1.0), f64::from(index) / 400.0));
    let cells =
        medians.flat_map(|median| (0..=16).map(move |index| (median, log_between(0.02, 1.0, f64::from(index) / 16.0))));
    let log_density = |(median, spread): (f64, f64)| {
        let chance =
            |steps: usize| (1.0 - OUTLIERS) * chance_of(steps as f64, median / step, spread) + OUTLIERS / longest;
        let prior = -(libm::log(spread / USUAL_SPREAD) / 0.9).powi(2) / 2.0;
        prior + starts.iter().map(|(&steps, weight)| weight * libm::log(chance(steps))).sum::<f64>()
    };
    let densities = Vec::from_iter(cells.clone().map(log_density));
    let (highest, mut cumulative) = (densities.iter().copied().fold(f64::NEG_INFINITY, f64::max), 0.0);
    let cell = |((median, spread), density): ((f64, f64), f64)| {
        cumulative += libm::exp(density - highest);
        Cell { median, spread, cumulative }
    };
    cells.zip(densities).map(cell).collect()
}

/// The chance that a lognormal time, begun at a random phase, spans just `rows` rows. `median` is in steps.
fn chance_of(rows: f64, median: f64, spread: f64) -> f64 {
    let mean = median * libm::exp(spread * spread / 2.0);
    let mean_excess_over = |level: f64| match level {
        ..=0.0 => mean - level,
        _ => {
            let z = libm::log(median / level) / spread;
            mean * normal_cdf(z + spread) - level * normal_cdf(z)
        }
    };
    (mean_excess_over(rows - 1.0) - 2.0 * mean_excess_over(rows) + mean_excess_over(rows + 1.0)).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_a_step_and_a_quarter_spans_two_rows_once_in_four() {
        let chances = [0.0, 1.0, 2.0, 3.0].map(|rows| (1000.0 * chance_of(rows, 1.25, 0.001)).round());
        assert_eq!(chances, [0.0, 750.0, 250.0, 0.0]);
    }
}
