//! Takes nodes away: without warning, or after a notice.

use super::{Cluster, Notice};
use crate::policy::nodes::view::{NodeInfo, NodePhase};
use crate::scenario::fault::{self, FaultKind, FaultTarget, Victims};
use crate::scenario::placement::LossDelays;
use crate::units::Time;

impl Cluster {
    pub(super) fn lose_nodes(&mut self, now: Time) {
        for position in 0..self.losses.len() {
            let timer = &mut self.losses[position];
            let (FaultTarget::Nodes(scope), true) = (timer.fault.target, timer.next <= now) else { continue };
            let pods = |zone: usize| self.tenants.iter().map(|tenant| tenant.by_zone[zone]).sum();
            timer.choose_zones(&Vec::from_iter((0..self.nodes.spec.zones).map(pods)), self.lost_zones);
            let kind = timer.fault.kind.clone();
            let is_exposed = |node: &NodeInfo| match kind.victims() {
                Some(Victims::Zones(zones)) => {
                    zones.contains(node.offering.zone) && !matches!(node.phase, NodePhase::Lost | NodePhase::GivenUp)
                }
                _ => node.phase == NodePhase::Ready,
            };
            let nodes = &self.nodes.all;
            let candidates =
                (0..nodes.len()).filter(|&index| scope.contains(nodes[index].offering) && is_exposed(&nodes[index]));
            timer
                .take_victims(now, candidates.collect())
                .into_iter()
                .for_each(|index| self.take_node(now, index, &kind));
            self.lost_zones = fault::lost_zones(self.losses.iter().map(|timer| &timer.fault), now);
            self.nodes.has_changed = true;
        }
    }

    fn take_node(&mut self, now: Time, index: usize, fault: &FaultKind) {
        let pods = Vec::from_iter(self.nodes.all[index].active_pods().copied());
        match *fault {
            FaultKind::MachineLoss { response, .. } => {
                let [_, given_up_after] = response.delays(LossDelays::KUBERNETES);
                self.nodes.set_phase(now, index, NodePhase::Lost, now + given_up_after);
                pods.iter().for_each(|pod| self.notify(pod.service, Notice::Lost(pod.replica, response)));
            }
            FaultKind::SpotReclaim { notice, .. } => {
                self.nodes.set_phase(now, index, NodePhase::Reclaimed, now + notice);
                self.nodes.state_of(self.nodes.all[index].offering).reclaimed_at = now;
                pods.iter().for_each(|pod| self.notify(pod.service, Notice::Reclaimed(pod.replica, now + notice)));
            }
            _ => return,
        }
        self.nodes.totals.count_lost_node(now);
    }
}
