//! Gives the samples of a smooth model the scatter that a finite number of requests would.

use std::collections::VecDeque;

use crate::random::{Batch, Stream, lognormal_factor};
use crate::scenario::metrics::Sampling;
use crate::units::Extremes;

/// How a signal fluctuates about its mean.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scatter {
    /// The relative variance of its mean over a long window, times that window's length in seconds.
    pub intensity: f64,
    /// The largest factor that is physically possible. It parts the other two, which stall if loaded as a pair.
    pub most: f64,
    /// The seconds over which it forgets a fluctuation.
    pub memory: f64,
}

/// One signal's noise. A window is cut into slices of about one interval, each with a draw of its
/// own, so that overlapping windows share the noise of their overlap.
pub(super) struct Noise {
    stream: Stream,
    draws: Batch<f64>,
    /// In seconds. Zero for a gauge that is read at an instant.
    slice: f64,
    interval: f64,
    /// The latest draw, in standard deviations.
    level: f64,
    /// The factors of the slices before the latest.
    earlier: VecDeque<f64>,
    /// None while the signal has no noise.
    shape: Option<Shape>,
}

/// A [`Scatter`] as one slice sees it.
#[derive(Clone, Copy)]
struct Shape {
    sd: f64,
    /// The weights of the last level and of a new draw in the next level.
    kept: f64,
    fresh: f64,
    most: f64,
}

impl Noise {
    pub fn new(sampling: Sampling, mut stream: Stream) -> Self {
        let (window, interval) = (sampling.window.seconds(), sampling.interval.seconds());
        let slices = (window / interval).round().max(1.0);
        let earlier = vec![1.0; slices as usize - 1].into();
        Self {
            level: stream.normal(),
            stream,
            draws: Batch::new(),
            slice: window / slices,
            interval,
            earlier,
            shape: None,
        }
    }

    #[inline(never)]
    pub fn tune(&mut self, scatter: Option<Scatter>) {
        self.shape = scatter.map(|scatter| {
            let (variance, kept) = self.over_slice(scatter);
            Shape { sd: variance.sqrt(), kept, fresh: (1.0 - kept * kept).sqrt(), most: scatter.most }
        });
    }

    /// The factor for the next sample. It draws even when there is no scatter, to keep runs in step.
    #[inline(always)]
    pub fn next(&mut self) -> f64 {
        let draw = self.draws.next(|| self.stream.normal());
        let latest = self.shape.map_or(1.0, |Shape { sd, kept, fresh, most }| {
            self.level = kept * self.level + fresh * draw;
            // A wide normal would often go below zero, and clamping that would raise the mean.
            let factor = if sd < 0.3 { 1.0 + sd * self.level } else { lognormal_factor(self.level, sd) };
            factor.at_most(most).at_least(0.0)
        });
        if self.earlier.is_empty() { latest } else { self.over_window(latest) }
    }

    #[inline(never)]
    fn over_window(&mut self, latest: f64) -> f64 {
        let mean = (self.earlier.iter().sum::<f64>() + latest) / (self.earlier.len() + 1) as f64;
        self.earlier.pop_front();
        self.earlier.push_back(latest);
        mean
    }

    /// The relative variance of one slice's mean and its correlation with the next, for a signal whose
    /// own correlation decays exponentially.
    #[inline]
    fn over_slice(&self, Scatter { intensity, memory, .. }: Scatter) -> (f64, f64) {
        // Beyond this many memories the decay is complete, which saves the usual case an `exp`.
        let decay = |seconds: f64| if seconds > 12.0 * memory { 0.0 } else { libm::exp(-seconds / memory) };
        if self.slice < 1e-4 * memory {
            return (intensity / (2.0 * memory), decay(self.interval));
        }
        let forgotten = 1.0 - decay(self.slice);
        let independent = self.slice - forgotten * memory;
        let across_gap = if self.interval > self.slice { decay(self.interval - self.slice) } else { 1.0 };
        let correlation = across_gap * forgotten * forgotten * memory / (2.0 * independent);
        (intensity * independent / (self.slice * self.slice), correlation)
    }
}
