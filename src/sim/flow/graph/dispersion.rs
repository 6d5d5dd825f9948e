//! How unevenly requests reach each service, since one request can make several calls.

use crate::sim::topology::{Edge, Topology};

#[derive(Clone, Copy)]
pub(super) struct Dispersion {
    /// The variance of the requests in a metric's window over their mean, which is 1 for Poisson arrivals.
    pub in_a_window: f64,
    /// The mean number of others that arrive so near to a request that they queue with it.
    pub companions: f64,
}

/// The dispersion at each member. `client_rates` has the rate of each member's own clients.
pub(super) fn of_members(topology: &Topology, client_rates: &[f64]) -> Vec<Dispersion> {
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
    let mut companions = vec![0.0; count];
    for Edge { from, to, call } in &topology.edges {
        let fraction = call.per_request.fract();
        from_rounding[*to] +=
            rates[*from] * fraction * (1.0 - fraction) + from_rounding[*from] * call.per_request.powi(2);
        let in_batch =
            if call.is_batch() { call.per_request - 1.0 + fraction * (1.0 - fraction) / call.per_request } else { 0.0 };
        // The caller's own companions have drifted apart by about its own time when they make their calls.
        let [caller, callee] = [from, to].map(|&member| &topology.members[member].spec);
        let kept = callee.idle_seconds() / (callee.idle_seconds() + caller.workload.service_seconds());
        let inherited =
            companions[*from] * kept * if call.is_batch() { call.per_request } else { call.per_request.min(1.0) };
        companions[*to] += (in_batch + inherited) * rates[*from] * call.per_request / rates[*to];
    }
    let of = |index: usize| Dispersion {
        in_a_window: (variances[index] + from_rounding[index]) / rates[index],
        companions: companions[index],
    };
    (0..count).map(of).collect()
}
