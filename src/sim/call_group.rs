//! Runs the traffic model of services that must advance together, and skips steps that only repeat the last.

use std::sync::Arc;

use super::topology::Topology;
use super::traffic::{LoadFactors, Repeat, Step, Traffic};
use crate::measure::record::Totals;
use crate::units::Time;

/// The traffic model of services that calls join. A service with no calls is a group of its own.
pub(super) struct CallGroup {
    pub topology: Arc<Topology>,
    /// Call [`Self::flush_repeated_steps`] before changing a service's replicas.
    pub traffic: Box<dyn Traffic>,
    /// Which steps may repeat the last.
    repeat: Repeat,
    /// The length of the last step, in seconds.
    step_seconds: f64,
    /// Seconds skipped by repeating the last step, not yet reported to the traffic model.
    repeated_seconds: f64,
}

impl CallGroup {
    pub fn new(topology: Arc<Topology>, traffic: Box<dyn Traffic>) -> Self {
        Self { topology, traffic, repeat: Repeat::NEVER, step_seconds: 0.0, repeated_seconds: 0.0 }
    }

    /// Repeats the last step without computing it, if the traffic model allows, and returns whether it did.
    /// Most steps of the flow engine are such repeats.
    #[inline(always)]
    pub fn try_repeat(&mut self, from: Time, until: Time) -> bool {
        let repeats = until <= self.repeat.until && until - from == self.repeat.length;
        if repeats {
            self.repeated_seconds += self.step_seconds;
        }
        repeats
    }

    /// Computes a step, which may end before `until`.
    #[inline(always)]
    pub fn advance(&mut self, from: Time, until: Time, factors: &[LoadFactors], steps: &mut [Step]) {
        self.flush_repeated_steps();
        self.repeat = self.traffic.advance(from, until, factors, steps);
        self.step_seconds = steps[0].seconds;
    }

    /// Reports the repeated steps to the traffic model, and makes sure that the next step is computed.
    #[inline(always)]
    pub fn flush_repeated_steps(&mut self) {
        self.repeat.until = Time::ZERO;
        if self.repeated_seconds > 0.0 {
            self.traffic.add_repeats(std::mem::take(&mut self.repeated_seconds));
        }
    }

    /// Takes the totals that the traffic model has accumulated for a member since the last call.
    pub fn take_totals(&mut self, member: usize) -> Totals {
        self.flush_repeated_steps();
        self.traffic.take_totals(member)
    }
}
