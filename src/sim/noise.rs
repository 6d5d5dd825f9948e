//! Adds to the flow engine's smooth metrics the sampling noise that a finite number of requests would cause.

use std::collections::VecDeque;

use crate::random::{Batch, RandomStream, lognormal_factor};
use crate::scenario::metrics::Sampling;
use crate::units::FastMinMax;

/// How a signal fluctuates about its mean.
#[derive(Clone, Copy, Debug)]
pub(super) struct NoiseParams {
    /// The relative variance of the signal's mean over a long window, times that window's length in seconds.
    pub intensity: f64,
    /// The largest noise factor that is physically possible. Keep this field between `intensity` and
    /// `correlation_seconds`: loading those two together stalls the CPU.
    pub max_factor: f64,
    /// The time constant with which the signal's autocorrelation decays.
    pub correlation_seconds: f64,
}

/// One signal's noise, as an AR(1) process. A window is cut into slices of about one interval, each with a draw of its
/// own, so that overlapping windows share the noise of their overlap.
pub(super) struct Noise {
    stream: RandomStream,
    draws: Batch<f64>,
    /// The length of a slice. Zero for a gauge that is read at an instant.
    slice_seconds: f64,
    interval_seconds: f64,
    /// The current value of the AR(1) process, in standard deviations.
    level: f64,
    /// The noise factors of the window's slices before the latest, oldest first.
    earlier_factors: VecDeque<f64>,
    /// `None` while the signal has no noise.
    slice_params: Option<SliceParams>,
}

/// The parameters of the AR(1) process for one slice, derived from [`NoiseParams`].
#[derive(Clone, Copy)]
struct SliceParams {
    /// The standard deviation of a slice's noise factor.
    sd: f64,
    /// The weight of the previous level in the next level.
    ar_coefficient: f64,
    /// The weight of a new draw in the next level, chosen to keep the level's variance at 1.
    innovation_weight: f64,
    max_factor: f64,
}

impl Noise {
    pub fn new(sampling: Sampling, mut stream: RandomStream) -> Self {
        let (window, interval) = (sampling.window.seconds(), sampling.interval.seconds());
        let slices = (window / interval).round().max(1.0);
        let earlier_factors = vec![1.0; slices as usize - 1].into();
        Self {
            level: stream.normal(),
            stream,
            draws: Batch::new(),
            slice_seconds: window / slices,
            interval_seconds: interval,
            earlier_factors,
            slice_params: None,
        }
    }

    #[inline(always)]
    pub fn reconfigure(&mut self, noise: Option<NoiseParams>) {
        self.slice_params = noise.map(|noise| {
            let (variance, ar_coefficient) = self.slice_moments(noise);
            SliceParams {
                sd: variance.sqrt(),
                ar_coefficient,
                innovation_weight: (1.0 - ar_coefficient * ar_coefficient).sqrt(),
                max_factor: noise.max_factor,
            }
        });
    }

    /// The noise factor for the next sample. Draws even when there is no noise, to keep random streams aligned
    /// between runs.
    #[inline(always)]
    pub fn next(&mut self) -> f64 {
        let draw = self.draws.next(|| self.stream.normal());
        let latest =
            self.slice_params.map_or(1.0, |SliceParams { sd, ar_coefficient, innovation_weight, max_factor }| {
                self.level = ar_coefficient * self.level + innovation_weight * draw;
                // A wide normal would often go below zero, and clamping that would raise the mean.
                let factor = if sd < 0.3 { 1.0 + sd * self.level } else { lognormal_factor(self.level, sd) };
                factor.fast_min(max_factor).fast_max(0.0)
            });
        if self.earlier_factors.is_empty() { latest } else { self.slide_window(latest) }
    }

    /// Slides the window on by the `latest` slice, and returns the mean factor of its slices.
    #[inline(never)]
    fn slide_window(&mut self, latest: f64) -> f64 {
        let mean = (self.earlier_factors.iter().sum::<f64>() + latest) / (self.earlier_factors.len() + 1) as f64;
        self.earlier_factors.pop_front();
        self.earlier_factors.push_back(latest);
        mean
    }

    /// The relative variance of one slice's mean and its correlation with the next, for a signal whose
    /// own correlation decays exponentially.
    #[inline]
    fn slice_moments(&self, NoiseParams { intensity, correlation_seconds: tau, .. }: NoiseParams) -> (f64, f64) {
        // Beyond 12 time constants the decay is complete, which saves the usual case an `exp`.
        let decay = |seconds: f64| if seconds > 12.0 * tau { 0.0 } else { libm::exp(-seconds / tau) };
        if self.slice_seconds < 1e-4 * tau {
            return (intensity / (2.0 * tau), decay(self.interval_seconds));
        }
        let decayed = 1.0 - decay(self.slice_seconds);
        let independent_seconds = self.slice_seconds - decayed * tau;
        let across_gap = if self.interval_seconds > self.slice_seconds {
            decay(self.interval_seconds - self.slice_seconds)
        } else {
            1.0
        };
        let correlation = across_gap * decayed * decayed * tau / (2.0 * independent_seconds);
        (intensity * independent_seconds / (self.slice_seconds * self.slice_seconds), correlation)
    }
}
