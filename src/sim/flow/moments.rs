//! Random times by their first three moments, which add up along a path and mix across its branches.

use std::ops::Add;

use super::sojourn::Sojourn;
use crate::units::FastMinMax;

/// A share of the requests that is too small to change any figure.
pub(super) const NEGLIGIBLE: f64 = 1e-9;

/// A random time in seconds, by its mean and its second and third central moments.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Moments {
    pub mean: f64,
    pub variance: f64,
    pub third: f64,
}

impl Moments {
    pub const ZERO: Self = Self::fixed(0.0);

    pub const fn fixed(mean: f64) -> Self {
        Self { mean, variance: 0.0, third: 0.0 }
    }

    /// A gamma-distributed time. An `scv` of 1 makes it exponential.
    #[inline]
    pub fn gamma(mean: f64, scv: f64) -> Self {
        let variance = scv * mean * mean;
        Self { mean, variance, third: 2.0 * scv * mean * variance }
    }

    /// The squared coefficient of variation, which is zero for a time of zero.
    #[inline]
    pub fn scv(self) -> f64 {
        self.variance / (self.mean * self.mean).max(1e-18)
    }

    /// This time with the given chance, and otherwise none.
    #[inline]
    pub fn with_chance(self, chance: f64) -> Self {
        Self::ZERO.mix(self, chance)
    }

    /// `other` with the chance `share`, and otherwise this time.
    #[inline]
    fn mix(self, other: Self, share: f64) -> Self {
        let (gap, spread) = (other.mean - self.mean, share * (1.0 - share));
        let between = |ours: f64, theirs: f64| ours + share * (theirs - ours);
        Self {
            mean: self.mean + share * gap,
            variance: between(self.variance, other.variance) + spread * gap * gap,
            third: between(self.third, other.third)
                + spread * gap * (3.0 * (other.variance - self.variance) + (1.0 - 2.0 * share) * gap * gap),
        }
    }

    /// The shifted gamma distribution with these moments. One that leans left becomes nearly normal.
    #[inline]
    pub fn distribution(self) -> Sojourn {
        if self.variance <= 1e-8 * self.mean * self.mean {
            return Sojourn::fixed(self.mean);
        }
        let scale = (self.third / (2.0 * self.variance)).fast_max(0.1 * self.variance.sqrt());
        Sojourn { shift: self.mean - self.variance / scale, shape: self.variance / (scale * scale), scale }
    }

    /// The share of the times that are longer than `limit`, and the moments of the others.
    #[inline]
    pub fn cut_at(self, limit: f64) -> (f64, Self) {
        // Under one time in a million is that far out, whatever the skew.
        let room = limit - self.mean;
        if room > 0.0 && room * room > 200.0 * self.variance && room * self.variance > 10.0 * self.third {
            return (0.0, self);
        }
        self.cut_tail(limit)
    }

    #[inline(never)]
    fn cut_tail(self, limit: f64) -> (f64, Self) {
        let distribution @ Sojourn { shift, shape, scale } = self.distribution();
        let late = distribution.survival(limit);
        if late < NEGLIGIBLE {
            return (0.0, self);
        } else if late > 1.0 - 1e-6 {
            return (1.0, Self::fixed(limit));
        }
        // Each moment of a gamma distribution below a limit follows from the one before.
        let x = (limit - shift) / scale;
        let edge = libm::exp(shape * libm::log(x) - x - libm::lgamma(shape)) / (1.0 - late);
        let first = shape - edge;
        let second = (shape + 1.0) * first - x * edge;
        let third = (shape + 2.0) * second - x * x * edge;
        let in_time = Self {
            mean: (shift + scale * first).clamp(0.0, limit),
            variance: (second - first * first).max(0.0) * scale * scale,
            third: (third - 3.0 * first * second + 2.0 * first.powi(3)) * scale.powi(3),
        };
        (late, in_time)
    }
}

/// The sum of two independent times.
impl Add for Moments {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self { mean: self.mean + other.mean, variance: self.variance + other.variance, third: self.third + other.third }
    }
}

/// Some of the requests, and the time that they take.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Branch {
    pub share: f64,
    pub time: Moments,
}

impl Branch {
    pub const NONE: Self = Self { share: 0.0, time: Moments::ZERO };

    /// All the requests.
    pub const fn all(time: Moments) -> Self {
        Self { share: 1.0, time }
    }

    /// The requests that take either branch.
    #[inline]
    pub fn or(self, other: Self) -> Self {
        let share = self.share + other.share;
        match () {
            () if other.share <= NEGLIGIBLE * self.share => Self { share, ..self },
            () if self.share <= NEGLIGIBLE * other.share => Self { share, ..other },
            () => Self { share, time: self.time.mix(other.time, other.share / share) },
        }
    }

    /// The requests that take this branch and then `next`.
    #[inline]
    pub fn then(self, next: Self) -> Self {
        Self { share: self.share * next.share, time: self.time + next.time }
    }

    #[inline]
    pub fn times(self, factor: f64) -> Self {
        Self { share: self.share * factor, ..self }
    }
}

/// What becomes of a request or a call. The two shares add up to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Outcome {
    pub served: Branch,
    pub failed: Branch,
}

impl Outcome {
    /// Nothing to wait for, and nothing that can fail.
    pub const INSTANT: Self = Self::certain(Moments::ZERO);

    pub const fn certain(time: Moments) -> Self {
        Self { served: Branch::all(time), failed: Branch::NONE }
    }

    /// The time that it takes, whether it succeeds or fails.
    #[inline]
    pub fn time(&self) -> Moments {
        self.served.or(self.failed).time
    }

    /// This and then, if it has succeeded, `next`.
    #[inline]
    pub fn then(self, next: Self) -> Self {
        Self { served: self.served.then(next.served), failed: self.failed.or(self.served.then(next.failed)) }
    }

    /// `other` with the chance `share`, and otherwise this.
    pub fn mix(self, other: Self, share: f64) -> Self {
        let mix = |ours: Branch, theirs: Branch| ours.times(1.0 - share).or(theirs.times(share));
        Self { served: mix(self.served, other.served), failed: mix(self.failed, other.failed) }
    }
}
