//! What a stream job of several vertices needs of each.

use super::Service;
use super::rescaler::{Readiness, Rescaler};
use crate::measure::record::FleetStatus;
use crate::policy::fleet_view::JobInput;
use crate::scenario::metrics::Signal;
use crate::units::{Span, Time};

impl Service {
    /// The latest value of a signal, if any replica has reported it.
    pub fn reading(&self, signal: Signal) -> Option<f64> {
        self.state.readings[signal as usize].filter(|reading| reading.reporting > 0.0).map(|reading| reading.value)
    }

    pub fn set_job_input(&mut self, input: Option<JobInput>) {
        self.state.job_input = input;
    }

    pub fn last_scaled_at(&self) -> Time {
        self.state.last_scaled_at
    }

    pub fn rescaler(&self) -> Option<&Rescaler> {
        self.state.rescaler.as_ref()
    }

    /// A job waits for workers that are on their way, so that one pause covers all its vertices.
    pub fn readiness_to_rescale(&self) -> Readiness {
        let FleetStatus { creates_blocked, node_pool_full, unconnected, .. } = self.state.status;
        match self.rescaler() {
            Some(it) if it.awaits_workers() && !creates_blocked && !node_pool_full && unconnected == 0 => {
                Readiness::Waiting
            }
            rescaler => rescaler.map_or(Readiness::NotNeeded, |rescaler| rescaler.readiness),
        }
    }

    /// Pauses the vertex for the given times to restore and to replay. Call [`Self::process_due_events`] next.
    pub fn pause(&mut self, now: Time, lengths: [Span; 2]) {
        let lost_work = self.state.rescaler.as_mut().and_then(|rescaler| rescaler.rescale(now, lengths));
        lost_work.into_iter().for_each(|lost_work| self.totals.pause(lost_work));
    }
}
