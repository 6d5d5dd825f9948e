//! The limits that a service's callees put on its replica count.

use crate::policy::Policy;
use crate::scenario::Scenario;
use crate::scenario::service_id::ServiceId;

/// The most replicas that a policy lets a service have. `None` if it has neither a policy nor a written count.
fn most_replicas(scenario: &Scenario, policy: &Policy, id: ServiceId) -> Option<u32> {
    let service = &policy.services[id.0];
    if service.summary.scales { Some(service.bounds.max) } else { scenario.service(id).workload.replicas }
}

/// The connections to one service when it and all its callers have their most replicas.
pub(super) struct Connections {
    pub wanted: u64,
    pub accepted: u64,
}

impl Connections {
    /// `None` if the service accepts any number.
    pub fn to(scenario: &Scenario, policy: &Policy, callee: ServiceId) -> Option<Self> {
        let replicas = |id| u64::from(most_replicas(scenario, policy, id).unwrap_or(1));
        let pools =
            scenario.graph.calls_to(callee).filter_map(|call| Some(u64::from(call.pool?) * replicas(call.from)));
        let accepted = u64::from(scenario.service(callee).workload.max_connections?) * replicas(callee);
        Some(Self { wanted: pools.sum(), accepted })
    }
}

/// The most replicas of `id` that are of use: all can connect to its callees, and fewer would not saturate any service
/// downstream. `None` if nothing limits them. A queue takes any load, so the services behind one do not count.
pub(crate) fn most_bearable(scenario: &Scenario, policy: &Policy, id: ServiceId) -> Option<u32> {
    let own = u64::from(most_replicas(scenario, policy, id).unwrap_or(1));
    let by_connections = scenario.graph.calls_from(id).filter_map(|call| {
        let Connections { wanted, accepted } = Connections::to(scenario, policy, call.to)?;
        let to_callee = scenario.graph.calls_from(id).filter(|other| other.to == call.to);
        let pools: u64 = to_callee.filter_map(|call| call.pool).map(u64::from).sum();
        (accepted + own * pools).saturating_sub(wanted).checked_div(pools).map(|replicas| replicas as f64)
    });
    // The requests a second that one replica at full capacity sends to each service.
    let mut rates = vec![0.0; scenario.services.len()];
    rates[id.0] = scenario.service(id).capacity_with_calls();
    for call in scenario.graph.calls().iter().filter(|call| call.waits()) {
        rates[call.to.0] += call.per_request * rates[call.from.0];
    }
    let behind = scenario.service_ids().filter(|&other| other != id && rates[other.0] > 0.0);
    let by_capacity = behind.filter_map(|other| {
        let capacity =
            f64::from(most_replicas(scenario, policy, other)?) * scenario.service(other).capacity_with_calls();
        Some((capacity / rates[other.0] - 1e-9).ceil())
    });
    by_connections.chain(by_capacity).reduce(f64::min).map(|replicas| replicas as u32)
}
