//! Says why pods are pending, and keeps the log of a recorded run.

use super::Cluster;
use crate::measure::cluster_log::WaitCause;
use crate::policy::nodes::view::NodePhase;
use crate::scenario::cluster::Offering;
use crate::scenario::service_id::ServiceId;
use crate::units::Time;

impl Cluster {
    /// Whether the autoscaler can add no node that a service's next pod could run on.
    pub(super) fn is_at_limit(&self, service: ServiceId) -> bool {
        let spec = &self.nodes.spec;
        let is_up = |it: &Offering| (spec.type_of(*it).zones & !self.lost_zones).contains(it.zone);
        !self.open_offerings(service).filter(is_up).any(|offering| {
            let pool = spec.type_of(offering).pool;
            // A create that hangs takes a place in its pool only until it times out.
            let has_hanging = self.nodes.billed[pool] < self.nodes.pools[pool].nodes;
            self.pools[pool].is_scaled && (has_hanging || self.nodes.has_room_for(offering))
        })
    }

    /// Adds the state at the end of an instant to the log, if there is one.
    pub fn record(&mut self, now: Time) {
        let Some(mut log) = self.log.take() else { return };
        let wait =
            |&service: &ServiceId| (service, self.wait_cause(service), self.tenants[service.0].pending.len() as u32);
        log.set_state(now, &self.nodes.offerings, self.waiting.iter().map(wait).collect());
        self.log = Some(log);
    }

    fn wait_cause(&self, service: ServiceId) -> WaitCause {
        let placement = &self.tenants[service.0].placement;
        let mut booting = self.nodes.all.iter().filter(|node| node.phase == NodePhase::Provisioning);
        let mut open = self.open_offerings(service).peekable();
        if open.peek().is_none() {
            return WaitCause::Constraints;
        } else if open.all(|offering| self.lost_zones.contains(offering.zone)) {
            return WaitCause::LostZone;
        } else if !self.is_at_limit(service) || booting.any(|node| placement.allows(node.offering)) {
            return WaitCause::NewNodes;
        }
        let shares_nodes = |other: &ServiceId| {
            *other != service
                && placement.offerings(&self.nodes.spec).any(|it| self.tenants[other.0].placement.allows(it))
        };
        let held = (0..self.tenants.len())
            .map(ServiceId)
            .filter(shares_nodes)
            .map(|it| (it, self.nodes.totals.nodes_held(it)));
        let largest = held.filter(|&(_, nodes)| nodes > 1e-6).max_by(|a, b| a.1.total_cmp(&b.1));
        largest.map_or(WaitCause::Limit, |(holder, _)| WaitCause::RoomHeldBy(holder))
    }
}
