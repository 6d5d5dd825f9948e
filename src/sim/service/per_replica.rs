//! One replica's share of a signal, for policies that read a sample per replica.
//!
//! Replicas in service share the traffic evenly, so one running total serves for all of them: a replica's
//! part of a window is what that total gained while it was in service.

use crate::units::{Span, Time};

/// The running integral of a signal's traffic-driven part, per ready replica.
pub(super) struct PerReplicaIntegral {
    /// The total at the end of each recent step.
    totals: Vec<(Time, f64)>,
    /// How far into the past `totals` must reach.
    retention: Span,
}

impl PerReplicaIntegral {
    /// An integral that has grown at `per_second` throughout the `retention` before t = 0.
    pub fn new(retention: Span, per_second: f64) -> Self {
        Self {
            totals: [(Time::ZERO - retention, -per_second * retention.seconds()), (Time::ZERO, 0.0)].into(),
            retention,
        }
    }

    #[inline]
    pub fn add(&mut self, until: Time, gain: f64) {
        if self.totals.len() == self.totals.capacity() {
            self.forget_before(until - self.retention);
        }
        self.totals.push((until, self.totals[self.totals.len() - 1].1 + gain));
    }

    /// Makes room for many more steps, so that this is seldom needed.
    #[cold]
    fn forget_before(&mut self, time: Time) {
        self.totals.drain(..self.totals.partition_point(|&(at, _)| at < time).saturating_sub(1));
        self.totals.reserve(self.totals.len().max(64));
    }

    /// The integral's increase between two times, or zero if `until` is not after `from`.
    pub fn gain(&self, from: Time, until: Time) -> f64 {
        if from < until { self.at(until) - self.at(from) } else { 0.0 }
    }

    /// The total at `time`, interpolated linearly within a step.
    fn at(&self, time: Time) -> f64 {
        // Nearly every time that is asked for is within the last few steps.
        let recent =
            self.totals.iter().rev().take(8).position(|&(at, _)| at < time).map(|back| self.totals.len() - back);
        let next =
            recent.unwrap_or_else(|| self.totals.partition_point(|&(at, _)| at < time)).clamp(1, self.totals.len() - 1);
        let ((from, low), (until, high)) = (self.totals[next - 1], self.totals[next]);
        if time == until { high } else { low + (high - low) * (time - from).seconds() / (until - from).seconds() }
    }
}
