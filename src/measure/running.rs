//! The totals of a run that is still going on.

use std::ops::Sub;

use super::service_level::Outcomes;
use crate::scenario::slo::Slo;

/// One service's totals since measuring began. Subtract earlier totals to get those of the time between.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RunningTotals {
    /// The time that has been measured.
    pub seconds: f64,
    /// Requests that have arrived.
    pub offered: f64,
    /// Requests that have been served.
    pub served: f64,
    /// Requests that have failed.
    pub failed: f64,
    /// The served requests that took longer than the SLO's latency.
    pub slow: f64,
    /// The time for which a queue's lag was over the SLO's.
    pub late_seconds: f64,
    /// The hours of the replicas that were paid for.
    pub replica_hours: f64,
    /// The hours of the machines that were paid for.
    pub machine_hours: f64,
    pub(super) slo: Option<Slo>,
}

impl RunningTotals {
    /// The share of bad requests, divided by the share that the SLO allows. At 1, the error budget is spent exactly.
    ///
    /// With several objectives, this is the highest of their rates. If no objective limits failures, 99.9% availability is
    /// assumed. An objective on lag has no budget, so being late for 1% of the time is taken as allowed.
    pub fn burn_rate(&self) -> f64 {
        const LATE_SHARE: f64 = 0.01;
        let Self { served, failed, slow, late_seconds, seconds, slo: Some(slo), .. } = *self else { return 0.0 };
        let outcomes = Outcomes { served, failed, slow, late_seconds };
        let rates = [
            slo.availability.or(slo.assumed_availability()).map(|share| outcomes.error_rate() / (1.0 - share)),
            slo.latency.map(|objective| outcomes.slow_rate() / (1.0 - objective.share)),
            (seconds > 0.0).then(|| late_seconds / seconds / LATE_SHARE),
        ];
        rates.into_iter().flatten().fold(0.0, f64::max)
    }
}

impl Sub for RunningTotals {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            seconds: self.seconds - earlier.seconds,
            offered: self.offered - earlier.offered,
            served: self.served - earlier.served,
            failed: self.failed - earlier.failed,
            slow: self.slow - earlier.slow,
            late_seconds: self.late_seconds - earlier.late_seconds,
            replica_hours: self.replica_hours - earlier.replica_hours,
            machine_hours: self.machine_hours - earlier.machine_hours,
            slo: self.slo,
        }
    }
}
