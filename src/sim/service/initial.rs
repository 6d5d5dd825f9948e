//! The replica count that a service starts with.

use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::service_id::ServiceId;
use crate::scenario::{MAX_REPLICAS, Scenario};
use crate::sim::connection_pools::ConnectionLimits;
use crate::units::Time;

/// A service's load and replica counts at t = 0.
#[derive(Clone, Copy)]
pub(crate) struct InitialState {
    /// Requests per second at t = 0.
    pub rate: f64,
    pub desired: u32,
    /// The replicas that start ready: fewer than `desired` if the initial nodes, or the connections of a callee, are
    /// not enough for all. The rest are created at t = 0.
    pub ready: u32,
}

impl InitialState {
    /// The state of each service of a call group. `counts` has the replica count of every service of the scenario.
    pub(in crate::sim) fn of_group(
        scenario: &Scenario,
        ids: &[ServiceId],
        counts: &[u32],
        seed: u64,
        limits: &ConnectionLimits,
    ) -> Vec<Self> {
        let mut states = Vec::from_iter(ids.iter().map(|&id| Self::of(scenario, id, counts[id.0], seed)));
        for member in 0..states.len() {
            let connected = |caller: usize| if caller < member { states[caller].ready } else { 0 };
            let room = limits.room_for(member, |callee| states[callee].ready, connected);
            states[member].ready = states[member].ready.min(room.map_or(u32::MAX, |room| room.replicas));
        }
        states
    }

    fn of(scenario: &Scenario, id: ServiceId, count: u32, seed: u64) -> Self {
        let (service, rate) = (scenario.service(id), LoadCursor::new(scenario, id, seed).first_rate());
        let workload = &service.workload;

        let for_state = workload.state().map_or(0, |state| state.min_workers(Time::ZERO).min(MAX_REPLICAS));
        let desired = count.max(for_state);
        let nodes = scenario.nodes.as_ref().filter(|_| service.runs_on_nodes);
        Self {
            rate,
            desired,
            ready: nodes.map_or(desired, |pool| desired.min(pool.initial_pod_capacity(workload.requests()))),
        }
    }
}
