//! The tolerance of the search for a step's rates, and the damping that keeps it from oscillating.
//!
//! The constants are those with which overloaded chains and trees of ten services took the fewest rounds.

use crate::units::FastMinMax;

/// Rates and times that differ by less than this share count as equal.
#[derive(Clone, Copy)]
pub(super) struct Tolerance(pub f64);

impl Tolerance {
    pub const STRICT: Self = Self(1e-4);

    /// A search that takes many rounds is in an overload that changes fast, where the model is less exact than this.
    pub fn in_round(round: usize) -> Self {
        Self(Self::STRICT.0 * (1 + round * round / 4).min(50) as f64)
    }

    #[inline]
    pub fn differs(self, a: f64, b: f64) -> bool {
        a != b && (a - b).abs() >= self.0 * a.fast_min(b) + 1e-12
    }
}

/// Learns how strongly a service's rate falls as its queue grows, from the rounds of one search.
#[derive(Default)]
pub(super) struct Damper {
    pub strength: f64,
    /// The requests waiting in the trial that callers were last told of, and by how much that had changed.
    waiting: f64,
    growth: f64,
    has_flipped: bool,
}

impl Damper {
    pub fn restart(&mut self, waiting: f64) {
        *self = Self { strength: 0.5 * self.strength, waiting, ..Self::default() };
    }

    pub fn observe(&mut self, waiting: f64) {
        let growth = waiting - std::mem::replace(&mut self.waiting, waiting);
        (self.has_flipped, self.growth) = (growth * self.growth < 0.0, growth);
    }

    /// `rate_change` is the share by which the rate has changed in answer to the last growth of the queue.
    pub fn learn(&mut self, rate_change: f64, jobs: f64) {
        if self.growth.abs() > Tolerance::STRICT.0 * jobs {
            let seen = -rate_change * jobs / self.growth;
            let kept = if std::mem::take(&mut self.has_flipped) { 2.0 } else { 0.5 };
            self.strength = (kept * self.strength).fast_max(seen).fast_min(8.0);
        }
    }
}

/// Aitken's relaxation of the time for which a service expects a request to hold its slot. A caller that expects long
/// calls starts few requests, which makes its calls short, so taking each answer in full would oscillate.
pub(super) struct Relaxation {
    weight: f64,
    last_gap: f64,
}

impl Relaxation {
    pub const NONE: Self = Self { weight: 1.0, last_gap: 0.0 };

    /// The share of `gap` to close. `gap` is the time that was found minus the time that was tried.
    #[inline]
    pub fn weight(&mut self, gap: f64) -> f64 {
        let last_gap = std::mem::replace(&mut self.last_gap, gap);
        if gap * last_gap < 0.0 {
            self.weight = (self.weight * last_gap / (last_gap - gap)).fast_max(0.3);
        } else if self.weight < 1.0 {
            self.weight = (self.weight * (last_gap / (last_gap - gap)).clamp(1.5, 3.0)).fast_min(1.0);
        }
        self.weight
    }
}
