//! What the CPU shows of replicas that were saturated: where it tops out, and what they can then serve.

use super::figure::{Figure, Figures};
use super::fit::{Fit, SAMPLES, Source, random_stream};
use super::row_states::{RowStates, State};
use super::startup::startup_cores;
use super::usage::cpu_cores;
use crate::history::History;
use crate::statistics::{mean, quantile};
use crate::units::Span;

/// The CPU of one replica at each row, less `excluded` cores in all.
fn cores_per_replica(history: &History, fit: &Fit, excluded: &[f64]) -> Option<Vec<f64>> {
    let (cores, replicas) =
        (cpu_cores(history, fit.value(Figure::CpuRequest)?)?, history.averaged(history.existing().1));
    let each = |row: usize| (cores[row] - excluded.get(row).unwrap_or(&0.0)) / replicas[row];
    Some((0..history.rows()).map(|row| Some(each(row)).filter(|it| it.is_finite()).unwrap_or(f64::NAN)).collect())
}

/// The highest mean over a minute, apart from the highest few.
fn most_sustained(history: &History, cores: &[f64], share: f64) -> Option<f64> {
    let minutes =
        cores.windows(history.rows_in(Span::of_seconds(60))).filter(|rows| rows.iter().all(|it| !it.is_nan()));
    quantile(minutes.filter_map(|rows| mean(rows.iter().copied())), share)
}

/// Whether the workers ever had a backlog for over a window and a minute at one width. A shorter rush is averaged with the
/// calm or the pause beside it, and so shows less CPU than they can use.
pub(super) fn ran_flat_out(history: &History, states: &RowStates) -> bool {
    let (widths, rows) = (history.widths(), history.rows_in(history.window + Span::of_seconds(60)) + 1);
    let is_flat_out = |first: usize| {
        (first..first + rows).all(|row| states.by_row[row] == State::Overloaded && widths[row] == widths[first])
    };
    (0..history.rows().saturating_sub(rows)).any(is_flat_out)
}

/// Fits the CPU ceiling, which lies between the most that the workers kept up for a minute and the most that they showed.
pub(super) fn fit_ceiling(history: &History, seed: u64, fit: &mut Fit) -> Option<()> {
    let cores = cores_per_replica(history, fit, &[])?;
    let (low, high) = (most_sustained(history, &cores, 0.998)?, quantile(cores.iter().copied(), 0.998)?);
    // A top that was touched only once or twice is a peak, and no ceiling.
    let is_ceiling = cores.iter().filter(|&&cores| cores > 0.9 * high).count() >= 4;
    if is_ceiling && fit.0.get(&Figure::CpuIdle)?.draws.iter().all(|idle| 1.1 * idle < low) {
        let figures = |at: f64| Figures::from([(Figure::CpuCeiling, low + at * (high - low))]);
        let mut random = random_stream(seed, Figure::CpuCeiling);
        fit.add(&figures(0.5), &Vec::from_iter((0..SAMPLES).map(|_| figures(random.uniform()))), |_| Source::Fitted);
    }
    Some(())
}

/// The rates per worker that the CPU kept up during a backlog would serve: if new workers spent some of it on starting,
/// and if all of it went into work.
pub(super) fn rates_by_cpu(history: &History, states: &RowStates, fit: &Fit) -> Option<[f64; 2]> {
    let rate = |excluded: &[f64], share: f64| {
        let mut cores = cores_per_replica(history, fit, excluded)?;
        cores
            .iter_mut()
            .zip(&states.by_row)
            .filter(|it| *it.1 != State::Overloaded)
            .for_each(|(cores, _)| *cores = f64::NAN);
        let working = most_sustained(history, &cores, share)? - fit.value(Figure::CpuIdle)?;
        Some(working / fit.value(Figure::CpuPerRequest)?).filter(|rate| rate.is_finite())
    };
    Some([rate(&startup_cores(history, fit), 0.95)?, rate(&[], 1.0)?])
}

/// The highest rate per replica that the CPU shows, apart from a few rows.
pub(super) fn most_by_cpu(history: &History, fit: &Fit) -> Option<f64> {
    let cores = quantile(cores_per_replica(history, fit, &startup_cores(history, fit))?, 0.995)?;
    let rate = (cores - fit.value(Figure::CpuIdle)?) / fit.value(Figure::CpuPerRequest)?;
    Some(rate).filter(|&rate| rate.is_finite() && rate > 0.0)
}
