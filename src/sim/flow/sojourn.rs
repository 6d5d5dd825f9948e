//! The distribution of the time that one request takes.

use std::ops::Add;

use statrs::function::gamma::gamma_ur;

/// The distribution of the sojourn time (wait plus service) of a request with a known mean wait.
///
/// The request's own service time and those of the requests ahead are gamma distributed. Their sum is approximated by a
/// shifted gamma with the same first three moments, which is exact with one slot or with no wait.
#[derive(Clone, Copy)]
pub(super) struct Sojourn {
    pub shift: f64,
    pub shape: f64,
    pub scale: f64,
}

impl Sojourn {
    /// `wait` is in mean service times, behind `slots` servers. The result is in the unit of `service`.
    pub fn new(wait: f64, slots: f64, service_scv: f64, service: f64) -> Self {
        let variance = service_scv * (1.0 + wait / slots);
        let scale = service_scv * (1.0 + wait / (slots * slots)) / (1.0 + wait / slots);
        let shape = if scale > 0.0 { variance / (scale * scale) } else { 0.0 };
        Self { shift: (1.0 + wait - shape * scale).max(0.0) * service, shape, scale: scale * service }
    }

    /// A gamma-distributed time. An `scv` of 1 makes it exponential, and of 0 fixed.
    pub fn gamma(mean: f64, scv: f64) -> Self {
        Self::new(0.0, 1.0, scv, mean)
    }

    pub fn fixed(time: f64) -> Self {
        Self { shift: time, shape: 0.0, scale: 0.0 }
    }

    pub fn is_fixed(&self) -> bool {
        self.scale == 0.0
    }

    pub fn variance(&self) -> f64 {
        self.shape * self.scale * self.scale
    }

    pub fn mean(&self) -> f64 {
        self.shift + self.shape * self.scale
    }

    /// A practical upper bound: fewer than one request in 10^12 takes longer.
    pub fn upper_bound(&self) -> f64 {
        self.mean() + self.scale * (7.5 * self.shape.sqrt() + 28.0)
    }

    /// The share of requests that take longer than `time`.
    pub fn survival(&self, time: f64) -> f64 {
        if time >= self.upper_bound() * (1.0 - 1e-12) {
            0.0
        } else if time <= self.shift {
            1.0
        } else {
            gamma_ur(self.shape, (time - self.shift) / self.scale)
        }
    }

    /// The mean sojourn time, with requests that take longer than `time` counted as zero.
    pub fn mean_within(&self, time: f64) -> f64 {
        let size_biased = Self { shape: self.shape + 1.0, ..*self };
        self.shift * (1.0 - self.survival(time)) + self.shape * self.scale * (1.0 - size_biased.survival(time))
    }
}

/// The sum of two independent times, with the right first three moments.
impl Add for Sojourn {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let (mean, variance) = (self.mean() + other.mean(), self.variance() + other.variance());
        if variance == 0.0 {
            return Self::fixed(mean);
        }
        let scale = (self.variance() * self.scale + other.variance() * other.scale) / variance;
        Self { shift: (mean - variance / scale).max(0.0), shape: variance / (scale * scale), scale }
    }
}
