//! Two ways in which a callee's queue is full less or more often than independent arrivals would find it.

use std::ops::Add;

use crate::statistics::normal_cdf;
use crate::units::FastMinMax;

/// The most requests that can be at a service, because each holds a thread or a connection of a caller. It is random,
/// since the callers' other work takes some of those.
#[derive(Clone, Copy)]
pub(super) struct Population {
    pub mean: f64,
    pub variance: f64,
}

impl Population {
    pub const UNLIMITED: Self = Self::exactly(f64::INFINITY);

    pub const fn exactly(mean: f64) -> Self {
        Self { mean, variance: 0.0 }
    }

    /// What is left when some requests, of a mean number and a variance, are elsewhere.
    #[inline]
    pub fn without(self, mean: f64, variance: f64) -> Self {
        Self { mean: self.mean - mean.fast_max(0.0), variance: self.variance + variance.fast_max(0.0) }
    }

    #[inline]
    pub fn times(self, factor: f64) -> Self {
        Self { mean: self.mean * factor, variance: self.variance * factor * factor }
    }

    #[inline]
    pub fn or_smaller(self, other: Self) -> Self {
        if other.mean < self.mean { other } else { self }
    }

    /// The chance that there are enough to fill `places` and send one more.
    #[inline]
    pub fn chance_to_overflow(self, places: f64) -> f64 {
        match self.mean - places - 0.5 {
            spare if spare * spare >= 16.0 * self.variance => f64::from(spare > 0.0),
            spare => normal_cdf(spare / self.variance.sqrt()),
        }
    }
}

impl Add for Population {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { mean: self.mean + other.mean, variance: self.variance + other.variance }
    }
}

/// The queues of a service, as a request that one of them has just shed will find them on its retry.
#[derive(Clone, Copy)]
pub(super) struct ShedBy {
    pub queues: f64,
    /// The arrivals and the most completions per second at one queue.
    pub rate: f64,
    pub capacity: f64,
}

impl ShedBy {
    /// The chance that a retry goes to the same queue, and finds it full after an exponential backoff of this mean. The
    /// free places are a birth-death process, and `refill` is the Laplace transform of the time in which one is taken.
    pub fn chance_still_full(self, backoff_seconds: f64) -> f64 {
        let per_backoff = 1.0 / backoff_seconds.max(1e-6);
        let sum = self.rate + self.capacity + per_backoff;
        let refill = 2.0 * self.rate / (sum + (sum * sum - 4.0 * self.rate * self.capacity).sqrt());
        per_backoff / (per_backoff + self.capacity * (1.0 - refill)) / self.queues
    }
}
