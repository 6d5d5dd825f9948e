//! Rates that were averaged over a window longer than their step, as `rate(...[1m])` is at a step of 15 s.
//!
//! Such a series is late by half its window, and its edges are ramps. [`restore`] undoes both as far as the noise allows.

use crate::statistics::{mean, median};
use crate::units::Span;

/// The longest window that is looked for or restored in full, in steps.
const MAX_STEPS: usize = 20;

/// The window, in steps, that some series of one export were averaged over. `None` if nothing shows it to be over 1.
///
/// Whatever enters a moving average leaves it a window later, so the series bends one way and then the other. That gives
/// its second differences a negative autocorrelation at the lag of the window, and a weaker one than usual at lag 1.
pub(crate) fn detect(series: &[&[f64]]) -> Option<usize> {
    let bends = Vec::from_iter(series.iter().filter_map(|series| second_differences(series)));
    let correlation = |lag: usize| {
        let of = |bends: &Vec<f64>| mean(bends.iter().zip(bends.get(lag..)?).map(|(a, b)| a * b));
        mean(bends.iter().filter_map(of)).unwrap_or(0.0)
    };
    let correlations = Vec::from_iter((0..=2 * MAX_STEPS + 2).map(correlation));
    let longest = MAX_STEPS.min(series.first()?.len() / 20);
    let steps = (2..=longest).min_by(|&a, &b| correlations[a].total_cmp(&correlations[b]))?;
    let by_chance = 2.5 / (bends.iter().map(Vec::len).sum::<usize>() as f64).sqrt();
    // A load that repeats, such as a job every five minutes, also bends back, but then bends the same way again.
    let repeats = correlations[2..=2 * steps + 2].iter().any(|&it| it > 0.45);
    let evidence = 0.5 * (correlations[1] + 0.5) - correlations[steps];
    (evidence > 0.25 && -correlations[steps] > by_chance.max(0.12) && !repeats).then_some(steps)
}

/// Second differences with a mean square of 1, clipped so that no single event decides. `None` for a series with no noise.
fn second_differences(series: &[f64]) -> Option<Vec<f64>> {
    // The square root evens out the noise of counts between night and day.
    let mut bends = Vec::from_iter(series.windows(3).map(|it| it[0].sqrt() - 2.0 * it[1].sqrt() + it[2].sqrt()));
    let limit = 3.0 * median(bends.iter().map(|bend| bend.abs())).filter(|&typical| typical > 1e-9)?;
    bends.iter_mut().for_each(|bend| *bend = bend.clamp(-limit, limit));
    let size = mean(bends.iter().map(|bend| bend * bend))?.sqrt();
    Some(bends.into_iter().map(|bend| bend / size).collect())
}

/// The rate in the step that follows each time, given the mean over the `window` before each time.
pub(crate) fn restore(means: &[f64], step: Span, window: Span) -> Vec<f64> {
    let steps = (window.seconds() / step.seconds()).max(1.0);
    // A longer window costs too much to undo, and is only shifted by the part that is not undone.
    let undone = steps.min(MAX_STEPS as f64);
    let shift = 1 + ((steps - undone) / 2.0).round() as usize;
    let before = if undone < 1.25 { means.to_vec() } else { deconvolve(means, undone, window) };
    (0..means.len()).map(|row| before[(row + shift).min(means.len() - 1)]).collect()
}

/// Rates with the times, in steps, from which they hold. A step between two steady levels is taken to have a jump inside
/// it, at the time that keeps its mean. Held for the whole step, the level in between would warn a policy of the jump.
pub(crate) fn with_jumps(rates: &[f64]) -> Vec<(f64, f64)> {
    let jump_in = |row: usize| {
        let &[earlier, before, mean, after, later] = rates.get(row.checked_sub(2)?..row + 3)? else { return None };
        let (size, share_before) = ((after - before).abs(), (after - mean) / (after - before));
        let is_jump =
            size > 0.3 * before.min(after) && (before - earlier).abs().max((later - after).abs()) < 0.3 * size;
        (is_jump && (0.1..0.9).contains(&share_before))
            .then(|| vec![(row as f64, before), (row as f64 + share_before, after)])
    };
    (0..rates.len()).flat_map(|row| jump_in(row).unwrap_or(vec![(row as f64, rates[row])])).collect()
}

/// The rate in the step before each time.
fn deconvolve(means: &[f64], steps: f64, window: Span) -> Vec<f64> {
    // A mean says nothing of rates far from it, so overlapping parts can be solved one by one in little memory.
    const PART: usize = 4096;
    const OVERLAP: usize = 10 * MAX_STEPS;
    let taps = steps.ceil() as usize;
    let kernel = Vec::from_iter((0..taps).map(|tap| (steps - (taps - 1 - tap) as f64).min(1.0) / steps));
    let mut rates = Vec::with_capacity(means.len());
    for first in (0..means.len()).step_by(PART) {
        let (from, until) = (first.saturating_sub(OVERLAP), (first + PART + OVERLAP).min(means.len()));
        let part = most_plausible_rates(&means[from..until], &kernel, window);
        rates.extend(part.into_iter().skip(taps - 1 + first - from).take(PART));
    }
    // Raising negative rates to zero must not add requests.
    let (total, kept) = (rates.iter().sum::<f64>(), rates.iter().map(|rate| rate.max(0.0)).sum::<f64>());
    rates.iter().map(|rate| if kept > 0.0 { rate.max(0.0) * total.max(0.0) / kept } else { 0.0 }).collect()
}

/// The rates that best explain `means`, if a rate changes by a little in most steps and jumps in a few (Student's t with
/// two degrees of freedom). Solved by iteratively reweighted least squares. The first rates precede the first mean.
fn most_plausible_rates(means: &[f64], kernel: &[f64], window: Span) -> Vec<f64> {
    const ROUNDS: usize = 12;
    let (taps, floor) = (kernel.len(), 0.05 * mean(means.iter().copied()).unwrap_or(0.0) + 1e-9);
    // The noise of counting the requests in a window, and 1% for scrapes that are not evenly spaced.
    let variance = |mean: f64| mean.max(floor) / window.seconds() + (0.01 * mean).powi(2);
    let mean_near = |rate: usize| means[rate.saturating_sub(taps / 2).min(means.len() - 1)];
    let changes = means.windows(2).map(|pair| (pair[1] - pair[0]).powi(2) / variance(pair[1]));
    let roughness = median(changes).unwrap_or(1.0).max(1.0);

    let mut rates = Vec::from_iter((0..means.len() + taps - 1).map(mean_near));
    let mut fit = BandedSystem::new(rates.len(), taps);
    for (first, &mean) in means.iter().enumerate() {
        fit.add_equation(first, kernel, mean, 1.0 / variance(mean));
    }
    for _ in 0..ROUNDS {
        let mut system = fit.clone();
        for (first, pair) in rates.windows(2).enumerate() {
            let weight = 3.0 / (2.0 * roughness * variance(mean_near(first)) + (pair[1] - pair[0]).powi(2));
            system.add_equation(first, &[-1.0, 1.0], 0.0, weight);
        }
        rates = system.solve();
    }
    rates
}

/// The normal equations of a least-squares problem in which each equation has a few adjacent unknowns.
#[derive(Clone)]
struct BandedSystem {
    width: usize,
    /// The upper band: the entry at row `i` and column `i + j` is at `i * width + j`.
    band: Vec<f64>,
    right: Vec<f64>,
}

impl BandedSystem {
    fn new(unknowns: usize, width: usize) -> Self {
        Self { width, band: vec![0.0; unknowns * width], right: vec![0.0; unknowns] }
    }

    /// Adds the equation that the unknowns from `first` on, times `factors`, add up to `value`.
    fn add_equation(&mut self, first: usize, factors: &[f64], value: f64, weight: f64) {
        for (index, factor) in factors.iter().enumerate() {
            self.right[first + index] += weight * factor * value;
            let row = &mut self.band[(first + index) * self.width..];
            row.iter_mut().zip(&factors[index..]).for_each(|(entry, other)| *entry += weight * factor * other);
        }
    }

    /// Gaussian elimination, which needs no pivoting for a positive definite matrix.
    fn solve(self) -> Vec<f64> {
        let Self { width, mut band, mut right } = self;
        let unknowns = right.len();
        for row in 0..unknowns {
            for below in 1..width.min(unknowns - row) {
                let factor = band[row * width + below] / band[row * width];
                for column in below..width {
                    band[(row + below) * width + column - below] -= factor * band[row * width + column];
                }
                right[row + below] -= factor * right[row];
            }
        }
        for row in (0..unknowns).rev() {
            let later: f64 = (1..width.min(unknowns - row)).map(|it| band[row * width + it] * right[row + it]).sum();
            right[row] = (right[row] - later) / band[row * width];
        }
        right
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{RandomSource, RandomStream};

    fn moving_mean(rates: &[f64], steps: usize) -> Vec<f64> {
        rates.windows(steps).map(|window| window.iter().sum::<f64>() / steps as f64).collect()
    }

    #[test]
    fn a_jump_is_put_back_where_it_was() {
        // The first mean covers rates 0 to 3, so the rate that follows row `i` is number `i + 4`.
        let rates = Vec::from_iter((0..60).map(|step| if step < 30 { 100.0 } else { 400.0 }));
        let restored = restore(&moving_mean(&rates, 4), Span::of_seconds(15), Span::of_seconds(60));
        for (row, (restored, rate)) in restored.iter().zip(&rates[4..]).enumerate() {
            assert!((restored / rate - 1.0).abs() < 0.02, "row {row}: {restored} for {rate}");
        }
    }

    #[test]
    fn a_level_between_two_steady_ones_is_a_jump_and_a_ramp_is_not() {
        assert_eq!(with_jumps(&[10.0, 10.0, 20.0, 50.0, 50.0])[2..4], [(2.0, 10.0), (2.75, 50.0)]);
        assert_eq!(with_jumps(&[10.0, 20.0, 30.0, 40.0, 50.0]).len(), 5);
    }

    #[test]
    fn the_window_of_noise_is_found_and_a_repeating_load_has_none() {
        let mut random = RandomStream::new(1, RandomSource::Search);
        let noisy = Vec::from_iter((0..600).map(|_| 100.0 + 5.0 * random.normal()));
        for steps in [1, 2, 4, 12] {
            assert_eq!(detect(&[&moving_mean(&noisy, steps)]), Some(steps).filter(|&steps| steps > 1));
        }
        let bursts =
            Vec::from_iter(noisy.iter().enumerate().map(|(row, rate)| rate + if row % 5 == 0 { 80.0 } else { 0.0 }));
        assert_eq!(detect(&[&bursts]), None);
    }
}
