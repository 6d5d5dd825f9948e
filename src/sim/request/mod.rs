//! The `request` engine, which simulates the arrival, wait and service of every request. It is the reference against
//! which the `flow` engine is checked.

mod arrivals;
mod by_replica;
mod clients;
mod event_queue;
mod graph;
mod load_balancer;
mod next_event;
mod open_loop;
mod queue;
mod replica_queue;
mod servers;
mod service;
mod station;
mod stats;
mod users;

use std::sync::Arc;

use super::topology::Topology;
use super::traffic::Traffic;
use crate::policy::Policy;
use crate::scenario::Scenario;
use arrivals::ClientLoad;
use graph::RequestGraph;
use open_loop::OpenLoop;
use station::Station;

/// The traffic of one call group of a scenario. `seed` is the run's seed.
pub(super) fn traffic(
    scenario: &Arc<Scenario>,
    policy: &Policy,
    topology: &Arc<Topology>,
    seed: u64,
) -> Box<dyn Traffic> {
    let station = |member| Station::new(scenario, policy, member, seed);
    let Some(only) = topology.open_loop() else {
        let stations = topology.members.iter().map(station).collect();
        return Box::new(RequestGraph::new(scenario, Arc::clone(topology), stations, seed));
    };
    match station(only) {
        Station::Service(service) => {
            Box::new(OpenLoop::new(*service, ClientLoad::new(scenario, only.id, seed), only.spec.seed(seed)))
        }
        Station::Queue(queue) => queue,
    }
}
