//! Estimates the mean and the spread of a request's time from the latency of the rows with the least load.

use statrs::distribution::{ContinuousCDF, Gamma};

use super::figure::{Figure, Figures};
use super::fit::{Fit, SAMPLES, Source, log_between, random_stream};
use super::row_states::RowStates;
use super::severity;
use crate::history::History;
use crate::history::role::Role;
use crate::statistics::{median, quantile, weighted_mean};
use crate::units::significant;

/// What a column of latency shows, as a multiple of the mean, for gamma times with this coefficient of variation.
pub(super) fn per_mean(role: Role, cv: f64) -> f64 {
    let share = match role {
        Role::LatencyP50 => 0.5,
        Role::LatencyP99 => 0.99,
        _ => return 1.0,
    };
    let shape = cv.max(0.05).powi(-2);
    // The later digits depend on the maths library.
    Gamma::new(shape, shape).map_or(1.0, |gamma| significant(gamma.inverse_cdf(share), 4))
}

/// The calm rows whose load per replica is in the lower half, in which requests waited least.
fn quiet_rows(history: &History, states: &RowStates) -> Vec<usize> {
    let pressure = |row: usize| history.load()[row] / history.serving().1[row];
    let calm = (0..history.rows()).filter(|&row| states.is_calm(row) && pressure(row) > 0.0);
    let middle = median(calm.clone().map(pressure)).unwrap_or(0.0);
    calm.filter(|&row| pressure(row) <= middle).collect()
}

/// The mean latency of the quiet rows. It is the service time, unless requests waited even then.
pub(super) fn quiet_latency(history: &History, states: &RowStates, cv: f64) -> Option<f64> {
    let (role, latency) = severity::latency(history)?;
    let rows = quiet_rows(history, states);
    let highest = quantile(rows.iter().map(|&row| latency[row]), 0.98)?;
    let usual = weighted_mean(rows.iter().map(|&row| (latency[row].clamp(0.0, highest), history.load()[row])))?;
    Some(usual / per_mean(role, cv)).filter(|&seconds| seconds > 1e-6)
}

/// Fits the coefficient of variation to the ratio of two columns of latency, or else assumes it.
pub(super) fn fit_spread(history: &History, states: &RowStates, seed: u64, fit: &mut Fit) {
    let rows = quiet_rows(history, states);
    // A histogram's buckets are wide at the tail, so the median is more reliable than the p99.
    let pairs = [
        [Role::LatencyMean, Role::LatencyP50],
        [Role::LatencyP99, Role::LatencyMean],
        [Role::LatencyP99, Role::LatencyP50],
    ];
    let measured = pairs.into_iter().find_map(|[high, low]| {
        let (highs, lows) = (history.get(high)?, history.get(low)?);
        let ratio = median(rows.iter().map(|&row| highs[row] / lows[row]).filter(|ratio| ratio.is_finite()))?;
        let distance = |cv: f64| libm::log(per_mean(high, cv) / per_mean(low, cv) / ratio).abs();
        (2..=50).map(|step| f64::from(step) / 20.0).min_by(|&a, &b| distance(a).total_cmp(&distance(b)))
    });
    let (cv, factor, source) = measured.map_or((1.0, 2.2, Source::Default), |cv| (cv, 1.25, Source::Fitted));
    let (figures, mut random) =
        (|cv: f64| Figures::from([(Figure::ServiceCv, cv)]), random_stream(seed, Figure::ServiceCv));
    let samples =
        Vec::from_iter((0..SAMPLES).map(|_| figures(log_between(cv / factor, cv * factor.sqrt(), random.uniform()))));
    fit.add(&figures(cv), &samples, |_| source);
}
