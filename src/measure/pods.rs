//! Measures of a service's pods: how long they wait for a node, and how their mean CPU request changes.

use super::oscillation::Oscillation;
use super::record::FleetStatus;
use super::{Measure, Measures};
use crate::units::Time;

pub(super) struct PodStats {
    /// `None` for a service that is not on nodes.
    unplaced_seconds: Option<f64>,
    /// The most recent mean request that lasted any time, in cores.
    cpu_request: f64,
    requests: Oscillation,
}

impl PodStats {
    pub fn new(has_nodes: bool, first: FleetStatus) -> Self {
        Self {
            unplaced_seconds: has_nodes.then_some(0.0),
            cpu_request: first.cpu_request,
            requests: Oscillation::default(),
        }
    }

    /// Records a status that lasted for `seconds`, ending at `now`.
    pub fn add(&mut self, now: Time, seconds: f64, status: FleetStatus) {
        self.unplaced_seconds.iter_mut().for_each(|sum| *sum += f64::from(status.pending) * seconds);
        let last = std::mem::replace(&mut self.cpu_request, status.cpu_request);
        let [before, after] = [last, status.cpu_request].map(|cores| (1000.0 * cores).round() as u32);
        if before != after {
            self.requests.change(now, before, after);
        }
    }

    pub fn finish(self, measures: &mut Measures) {
        measures[Measure::UnplacedSeconds] = self.unplaced_seconds;
        measures[Measure::ResizeReversals] = Some(self.requests.reversals as f64);
        measures[Measure::FinalCpuRequest] = Some(self.cpu_request);
    }
}
