//! Checks the requests of a run, or of one window of it, against an SLO.

use std::ops::Sub;

use super::{Measure, Measures};
use crate::scenario::slo::Slo;

/// What became of the requests of some stretch of time.
#[derive(Clone, Copy, Default)]
pub(super) struct Outcomes {
    pub served: f64,
    pub failed: f64,
    /// The served requests that took longer than the SLO's latency.
    pub slow: f64,
    /// The time for which the lag was over the SLO's.
    pub late_seconds: f64,
}

impl Outcomes {
    pub fn finished(self) -> f64 {
        self.served + self.failed
    }

    pub fn error_rate(self) -> f64 {
        self.share(self.failed)
    }

    /// The share of the requests that was slow or failed.
    pub fn slow_rate(self) -> f64 {
        self.share(self.slow + self.failed)
    }

    fn share(self, requests: f64) -> f64 {
        // The flow engine counts fractions of requests, and a smaller amount than this may be rounding error.
        const MIN_REQUESTS: f64 = 1e-3;
        (requests / self.finished().max(MIN_REQUESTS)).clamp(0.0, 1.0)
    }

    pub fn meet(self, slo: &Slo) -> bool {
        // A result that is exactly on its objective meets it, whatever the rounding error.
        let is_within = |bad_share: f64, objective: f64| bad_share <= (1.0 - objective) * (1.0 + 1e-9);
        let availability = slo.availability.or(slo.assumed_availability());
        availability.is_none_or(|objective| is_within(self.error_rate(), objective))
            && slo.latency.is_none_or(|objective| is_within(self.slow_rate(), objective.share))
            && self.late_seconds <= 0.0
    }

    /// The outcomes at the fraction `progress` of the way from `self` to `later`.
    pub fn toward(self, later: Self, progress: f64) -> Self {
        self.combine(later, |from, to| from + (to - from) * progress)
    }

    fn combine(self, other: Self, each: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            served: each(self.served, other.served),
            failed: each(self.failed, other.failed),
            slow: each(self.slow, other.slow),
            late_seconds: each(self.late_seconds, other.late_seconds),
        }
    }

    /// Adds the measures of a whole run. `measures` must have the run's worst lag already.
    pub fn finish(self, slo: &Slo, measures: &mut Measures) {
        // The worst lag may have come and gone within a step, which `late_seconds` does not see.
        let is_on_time = slo.lag.is_none_or(|lag| measures.or_zero(Measure::MaxLag) <= lag.seconds() + 1e-6);
        measures[Measure::SloMet] = slo.has_objective().then(|| f64::from(self.meet(slo) && is_on_time));
        measures[Measure::Availability] = Some(1.0 - self.error_rate());
        measures[Measure::BudgetUsed] = slo.availability.map(|objective| self.error_rate() / (1.0 - objective));
        measures[Measure::WithinLatency] = slo.latency.map(|_| 1.0 - self.slow_rate());
    }
}

impl Sub for Outcomes {
    type Output = Self;
    fn sub(self, earlier: Self) -> Self {
        self.combine(earlier, |now, before| now - before)
    }
}
