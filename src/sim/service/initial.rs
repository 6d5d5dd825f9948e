//! The replicas that each service starts with.

use std::sync::Arc;

use crate::policy::fleet_view::NodeId;
use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::service_id::ServiceId;
use crate::scenario::{MAX_REPLICAS, Scenario};
use crate::sim::cluster::Cluster;
use crate::sim::connection_pools::ConnectionLimits;
use crate::sim::topology::Topology;
use crate::units::Time;

/// A service's load and replica counts at t = 0.
pub(crate) struct InitialState {
    /// Requests per second at t = 0.
    pub rate: f64,
    pub desired: u32,
    /// The replicas that start ready: fewer than `desired` if the initial nodes, or the connections of a callee, are
    /// not enough for all. The rest are created at t = 0.
    pub ready: u32,
    /// The node of each ready replica, if the service runs on nodes.
    pub nodes: Vec<NodeId>,
}

/// The services of one call group, callers first, before they start.
pub(in crate::sim) struct GroupPlan {
    pub ids: Vec<ServiceId>,
    pub topology: Arc<Topology>,
    pub connection_limits: ConnectionLimits,
    pub initial: Vec<InitialState>,
}

impl GroupPlan {
    /// `counts` has the replica count of every service. The ready replicas are placed on `cluster`, as far as they fit.
    pub fn all(scenario: &Scenario, counts: &[u32], seed: u64, cluster: Option<&mut Cluster>) -> Vec<Self> {
        let mut plans = Vec::from_iter(scenario.graph.groups().into_iter().map(|ids| {
            let topology = Arc::new(Topology::new(scenario, &ids));
            let connection_limits = ConnectionLimits::of(&topology);
            let initial = InitialState::of_group(scenario, &ids, counts, seed, &connection_limits);
            Self { ids, topology, connection_limits, initial }
        }));
        if let Some(cluster) = cluster {
            let mut states = Vec::from_iter(plans.iter_mut().flat_map(|plan| plan.ids.iter().zip(&mut plan.initial)));
            states.sort_by_key(|&(&id, _)| id);
            let nodes =
                cluster.place_first_pods(scenario, &Vec::from_iter(states.iter().map(|(_, state)| state.ready)));
            for ((_, state), nodes) in
                states.into_iter().zip(nodes).filter(|((id, _), _)| scenario.service(**id).runs_on_nodes())
            {
                (state.ready, state.nodes) = (nodes.len() as u32, nodes);
            }
        }
        plans
    }
}

impl InitialState {
    /// The state of each service of a call group. `counts` has the replica count of every service of the scenario.
    fn of_group(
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
        let for_state = service.workload.state().map_or(0, |state| state.min_workers(Time::ZERO).min(MAX_REPLICAS));
        let desired = count.max(for_state);
        Self { rate, desired, ready: desired, nodes: Vec::new() }
    }
}
