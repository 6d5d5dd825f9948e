//! The history of the cluster in one run: its nodes over time, and who waited for whom.

use std::collections::BTreeMap;

use crate::policy::nodes::view::OfferingState;
use crate::scenario::Scenario;
use crate::scenario::service_id::ServiceId;
use crate::units::{Span, Time};

const MAX_ROWS: i64 = 6000;

#[derive(Clone)]
pub(crate) struct ClusterLog {
    /// The name of each offering, in the order of [`ClusterRow::nodes`].
    pub offerings: Vec<OfferingName>,
    /// A row for each change. Changes that are closer together than `spacing` share one.
    pub rows: Vec<ClusterRow>,
    spacing: Span,
    /// The time that the pods of each service were pending, added up, by its cause.
    pub waits: BTreeMap<(ServiceId, WaitCause), f64>,
    /// The number of preempted pods, by the service that lost them and the service that preempted them.
    pub preemptions: BTreeMap<(ServiceId, ServiceId), u32>,
    /// The pods that have been pending since `since`.
    pending: Vec<(ServiceId, WaitCause, u32)>,
    since: Time,
    measure_from: Time,
}

#[derive(Clone)]
pub(crate) struct OfferingName {
    pub pool: String,
    pub node_type: String,
    pub is_spot: bool,
    pub zone: String,
}

#[derive(Clone)]
pub(crate) struct ClusterRow {
    pub at: Time,
    /// For each offering, the nodes in any phase, and those that are ready.
    pub nodes: Vec<[u32; 2]>,
    /// The pods of all services that have no node.
    pub pending: u32,
}

/// What pending pods are waiting for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum WaitCause {
    NewNodes,
    /// The pools can grow no more, and this service holds more of their room than any other.
    RoomHeldBy(ServiceId),
    /// The pools can grow no more, and no other service is on them.
    Limit,
    /// The pods may go only to a zone that is down.
    LostZone,
    /// The service's spread or anti-affinity allows no further pod anywhere.
    Constraints,
}

impl ClusterLog {
    pub fn new(scenario: &Scenario) -> Self {
        let offerings = scenario.nodes.iter().flat_map(|spec| {
            spec.offerings().map(|offering| OfferingName {
                pool: spec.pools[spec.type_of(offering).pool].name.clone(),
                node_type: spec.type_of(offering).name.clone(),
                is_spot: spec.type_of(offering).is_spot,
                zone: scenario.zones.names[offering.zone].clone(),
            })
        });
        Self {
            offerings: offerings.collect(),
            rows: Vec::new(),
            spacing: scenario.timing.end.since_start() / MAX_ROWS,
            waits: BTreeMap::new(),
            preemptions: BTreeMap::new(),
            pending: Vec::new(),
            since: Time::ZERO,
            measure_from: scenario.timing.measure_from,
        }
    }

    /// Records the state from `now` on. `pending` has each service that has pending pods, with their number.
    pub fn set_state(&mut self, now: Time, offerings: &[OfferingState], pending: Vec<(ServiceId, WaitCause, u32)>) {
        self.add_waits(now);
        let (nodes, pods) = (offerings.iter().map(|it| [it.nodes, it.ready]), pending.iter().map(|it| it.2).sum());
        self.pending = pending;
        if self.rows.last().is_some_and(|last| last.pending == pods && nodes.clone().eq(last.nodes.iter().copied())) {
            return;
        }
        if let [.., earlier, _] = &self.rows[..]
            && now < earlier.at + self.spacing
        {
            self.rows.pop();
        }
        self.rows.pop_if(|last| last.at == now);
        self.rows.push(ClusterRow { at: now, nodes: nodes.collect(), pending: pods });
    }

    pub fn count_preemption(&mut self, victim: ServiceId, by: ServiceId) {
        *self.preemptions.entry((victim, by)).or_default() += u32::from(self.since >= self.measure_from);
    }

    pub fn finish(mut self, end: Time) -> Self {
        self.add_waits(end);
        self.rows.extend(self.rows.last().map(|last| ClusterRow { at: end, ..last.clone() }));
        self
    }

    fn add_waits(&mut self, now: Time) {
        let from = std::mem::replace(&mut self.since, now).max(self.measure_from);
        for &(service, cause, pods) in self.pending.iter().filter(|_| now > from) {
            *self.waits.entry((service, cause)).or_default() += f64::from(pods) * (now - from).seconds();
        }
    }
}
