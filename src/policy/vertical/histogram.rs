//! The VPA's histogram: buckets that grow by 5%, in which newer samples outweigh older ones.

use crate::units::{Span, Time};

const GROWTH: f64 = 1.05;
const BUCKETS: usize = 176;

#[derive(Clone)]
pub(super) struct Histogram {
    /// The width of the first bucket.
    first: f64,
    half_life: Span,
    /// A sample of this time has the weight that it is given.
    reference: Time,
    weights: [f64; BUCKETS],
}

impl Histogram {
    pub fn new(first: f64, half_life: Span) -> Self {
        Self { first, half_life, reference: Time::ZERO, weights: [0.0; BUCKETS] }
    }

    /// A weight below zero takes a sample out again.
    pub fn add(&mut self, value: f64, weight: f64, at: Time) {
        let lives = |reference: Time| (at - reference).seconds() / self.half_life.seconds();
        if lives(self.reference) > 30.0 {
            self.weights = self.weights.map(|weight| weight * libm::exp2(-lives(self.reference)));
            self.reference = at;
        }
        let bucket = (libm::log1p((GROWTH - 1.0) * value / self.first) / libm::log(GROWTH)) as usize;
        let total = &mut self.weights[bucket.min(BUCKETS - 1)];
        *total = (*total + weight * libm::exp2(lives(self.reference))).max(0.0);
    }

    /// The upper edge of the bucket that holds it.
    pub fn percentile(&self, share: f64) -> f64 {
        let (wanted, mut passed) = (share * self.weights.iter().sum::<f64>(), 0.0);
        let bucket = self.weights.iter().position(|weight| {
            passed += weight;
            passed >= wanted
        });
        self.first * (libm::pow(GROWTH, bucket.unwrap_or(BUCKETS - 1) as f64 + 1.0) - 1.0) / (GROWTH - 1.0)
    }
}
