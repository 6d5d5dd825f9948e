//! Places pending pods on nodes: the highest priority first, and then the oldest.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Bound;

use super::{Cluster, Notice};
use crate::policy::fleet_view::ReplicaId;
use crate::policy::nodes::view::{Pod, PodState};
use crate::scenario::cluster::Offering;
use crate::scenario::placement::PerNode;
use crate::scenario::resources::Resources;
use crate::scenario::service_id::ServiceId;
use crate::units::Time;

impl Cluster {
    pub(super) fn submit(&mut self, pod: Pod) {
        self.note_pod_size(pod.service, pod.requests);
        self.tenants[pod.service.0].pending.insert(pod.replica, pod);
        self.waiting.insert(pod.service);
        self.needs_scheduling = true;
    }

    /// Records that a service has, or will have, a pod with these requests.
    pub(super) fn note_pod_size(&mut self, service: ServiceId, requests: Resources) {
        let smallest = &mut self.tenants[service.0].smallest;
        self.tenant_states[service.0].has_mixed_sizes |= requests != *smallest;
        *smallest = smallest.each_min(requests);
    }

    /// Takes a pod out of the queue.
    pub(super) fn withdraw(&mut self, service: ServiceId, replica: ReplicaId) {
        self.revoke_nomination(service, replica);
        let pending = &mut self.tenants[service.0].pending;
        pending.remove(&replica);
        if pending.is_empty() {
            self.waiting.remove(&service);
        }
    }

    /// Deletes the nodes that have been emptied, and gives a node to each pending pod that fits on one.
    pub(super) fn schedule(&mut self, now: Time) {
        if !self.nodes.leaving.is_empty() {
            self.nodes.delete_emptied(now);
        }
        if std::mem::take(&mut self.nodes.has_changed) {
            self.needs_scheduling = true;
            // The status of these services depends on the nodes.
            self.woken.extend(self.waiting.iter().copied().chain((!self.is_shared).then_some(ServiceId::FIRST)));
        }
        if !self.needs_scheduling {
            return;
        }
        self.place_nominated(now);
        let first_pods = self.waiting.iter().filter_map(|&service| self.next_pending(service, None, |_| true));
        let mut queue = BinaryHeap::from_iter(first_pods.map(|pod| self.queue_entry(&pod)));
        while let Some((.., Reverse(service), replica)) = queue.pop() {
            let pod = self.tenants[service.0].pending[&replica];
            let has_node = self.try_place(now, pod) || (now > Time::BEFORE_START && self.preempt_for(pod));
            // Where one pod has found no room, neither will the others of its size.
            if has_node || self.tenant_states[service.0].has_mixed_sizes {
                let next = self.next_pending(service, Some(replica), |next| has_node || next.requests != pod.requests);
                queue.extend(next.map(|pod| self.queue_entry(&pod)));
            }
        }
        self.needs_scheduling = false;
    }

    /// The offerings on which a service's constraints allow its next pod.
    pub(super) fn open_offerings(&self, service: ServiceId) -> impl Iterator<Item = Offering> + Clone {
        let tenant = &self.tenants[service.0];
        let zones = tenant.open_zones(&tenant.by_zone, self.lost_zones);
        self.nodes.spec.offerings().filter(move |&it| tenant.placement.allows(it) && zones.contains(it.zone))
    }

    /// Places a pod in the zone where its service has the fewest, on the best node there. Returns whether it could.
    pub(super) fn try_place(&mut self, now: Time, pod: Pod) -> bool {
        let tenant = &self.tenants[pod.service.0];
        let best = |alone: bool| {
            let fit_in = |offering: Offering| {
                let fit = self.nodes.best_fit(offering, pod.requests, |node| !alone || !node.runs(pod.service));
                Some((tenant.by_zone[offering.zone], fit?))
            };
            self.open_offerings(pod.service).filter_map(fit_in).min()
        };
        let best = match tenant.placement.rules.per_node {
            PerNode::Any => best(false),
            PerNode::PreferablyOne => best(true).or_else(|| best(false)),
            PerNode::One => best(true),
        };
        let Some(index) = best.and_then(|(_, (_, id))| self.nodes.index_of(id)) else { return false };
        self.withdraw(pod.service, pod.replica);
        let (node, launched) = (self.nodes.all[index].id, self.nodes.add_pod(now, index, pod));
        self.tenants[pod.service.0].by_zone[self.nodes.all[index].offering.zone] += 1;
        self.notify(pod.service, Notice::Bound { replica: pod.replica, node, launched });
        true
    }

    fn next_pending(
        &self,
        service: ServiceId,
        after: Option<ReplicaId>,
        is_wanted: impl Fn(&Pod) -> bool,
    ) -> Option<Pod> {
        let later =
            self.tenants[service.0].pending.range((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
        later.map(|(_, pod)| *pod).find(|pod| pod.state == PodState::Pending && is_wanted(pod))
    }

    /// A pod's key in the scheduling queue. The greatest goes first: by priority, then age, then size.
    fn queue_entry(&self, pod: &Pod) -> (impl Ord + use<>, Reverse<ServiceId>, ReplicaId) {
        let priority = self.tenants[pod.service.0].priority();
        (
            (self.follows_priority.then_some((priority, Reverse(pod.since))), pod.requests),
            Reverse(pod.service),
            pod.replica,
        )
    }
}
