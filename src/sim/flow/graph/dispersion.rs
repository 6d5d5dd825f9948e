//! How much the number of requests that reach each service varies from one metric window to the next.
//!
//! A request that makes several calls makes them all in the same window, so a callee's metrics are noisier than those of
//! a service with the same rate of independent clients.

use crate::sim::topology::{Edge, Topology};

/// For each member, the variance of its requests in a long window over their mean, which is 1 for Poisson arrivals.
/// `client_rates` has the rate of each member's own clients.
pub(super) fn of_members(topology: &Topology, client_rates: &[f64]) -> Vec<f64> {
    let count = topology.members.len();
    let (mut rates, mut variances, mut from_rounding) = (vec![0.0; count], vec![0.0; count], vec![0.0; count]);
    for (entry, member) in topology.members.iter().enumerate().filter(|(_, member)| member.spec.has_clients()) {
        let (mut calls, rate) = (vec![0.0; count], client_rates[entry].max(1e-9));
        calls[entry] = 1.0;
        topology.edges.iter().for_each(|Edge { from, to, call }| calls[*to] += calls[*from] * call.per_request);
        for (index, calls) in calls.into_iter().enumerate() {
            rates[index] += rate * calls;
            variances[index] += rate * calls * calls * member.spec.workload.arrivals.scv();
        }
    }
    for Edge { from, to, call } in &topology.edges {
        let fraction = call.per_request.fract();
        from_rounding[*to] +=
            rates[*from] * fraction * (1.0 - fraction) + from_rounding[*from] * call.per_request.powi(2);
    }
    (0..count).map(|index| (variances[index] + from_rounding[index]) / rates[index]).collect()
}
