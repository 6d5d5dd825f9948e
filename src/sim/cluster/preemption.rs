//! Clears a node for a pending pod, by having pods of a lower priority evicted.

use std::cmp::Reverse;

use super::Cluster;
use crate::policy::fleet_view::ReplicaId;
use crate::policy::nodes::view::{NodeInfo, NodePhase, Pod, PodState};
use crate::scenario::placement::PerNode;
use crate::scenario::service_id::ServiceId;
use crate::units::Time;

impl Cluster {
    /// Nominates a node for a pod that fits on none, if evicting some pods would make room. Returns whether it did.
    pub(super) fn preempt_for(&mut self, pod: Pod) -> bool {
        let rules = self.tenants[pod.service.0].placement.rules;
        if rules.never_preempts || rules.priority <= self.lowest_priority {
            return false;
        }
        let offerings = Vec::from_iter(self.open_offerings(pod.service));
        let is_allowed = |node: &NodeInfo| {
            let is_nominated = |other: &Pod| other.state == PodState::Nominated(node.id);
            let has_sibling =
                || node.runs(pod.service) || self.tenants[pod.service.0].pending.values().any(is_nominated);
            node.phase == NodePhase::Ready
                && offerings.contains(&node.offering)
                && !(rules.per_node == PerNode::One && has_sibling())
        };
        let allowed = self.nodes.all.iter().enumerate().filter(|(_, node)| is_allowed(node));
        let choices = allowed.filter_map(|(index, node)| Some((index, self.victims_on(node, &pod)?)));
        let Some((index, victims)) = choices.min_by_key(|(_, victims)| self.harm(victims)) else { return false };
        for Pod { service, replica, .. } in victims {
            self.nodes
                .pod_mut(index, service, replica)
                .into_iter()
                .for_each(|victim| victim.state = PodState::Preempted);
            self.tenant_states[service.0].preempted.insert(replica);
            self.woken.insert(service);
            self.log.iter_mut().for_each(|log| log.count_preemption(service, pod.service));
        }
        self.nominate(pod, index);
        true
    }

    /// Places the nominated pods that fit by now. A pod loses its node once no pod is left to stop there.
    pub(super) fn place_nominated(&mut self, now: Time) {
        for (service, replica) in self.nominated.clone() {
            let (index, pod) = (self.revoke_nomination(service, replica), self.tenants[service.0].pending[&replica]);
            let is_being_cleared = |node: &NodeInfo| {
                node.phase == NodePhase::Ready && node.pods.iter().any(|pod| pod.state != PodState::Running)
            };
            if !self.try_place(now, pod)
                && let Some(index) = index.filter(|&index| is_being_cleared(&self.nodes.all[index]))
            {
                self.nominate(pod, index);
            }
        }
    }

    /// Gives up the room that is kept for a pod, if any. Returns the index of its node.
    pub(super) fn revoke_nomination(&mut self, service: ServiceId, replica: ReplicaId) -> Option<usize> {
        self.nominated.take(&(service, replica))?;
        let pod = self.tenants[service.0].pending.get_mut(&replica)?;
        let PodState::Nominated(id) = std::mem::replace(&mut pod.state, PodState::Pending) else { return None };
        let index = self.nodes.index_of(id)?;
        self.nodes.all[index].reserved = self.nodes.all[index].reserved - pod.requests;
        self.needs_scheduling = true;
        Some(index)
    }

    fn nominate(&mut self, pod: Pod, index: usize) {
        let node = &mut self.nodes.all[index];
        node.reserved = node.reserved + pod.requests;
        self.tenants[pod.service.0].pending.insert(pod.replica, Pod { state: PodState::Nominated(node.id), ..pod });
        self.nominated.insert((pod.service, pod.replica));
    }

    fn priority_of(&self, pod: &Pod) -> i32 {
        self.tenants[pod.service.0].priority()
    }

    /// The pods that must go for `pod` to fit on a node, the most important first. All those of a lower priority are taken
    /// off, and then put back in that order as far as they fit.
    fn victims_on(&self, node: &NodeInfo, pod: &Pod) -> Option<Vec<Pod>> {
        let may_go =
            |other: &Pod| self.priority_of(other) < self.priority_of(pod) && !self.tenants[other.service.0].is_guarded;
        let running = node.pods.iter().filter(|other| other.state == PodState::Running);
        let room = self.nodes.spec.type_of(node.offering).allocatable();
        let mut used =
            running.clone().filter(|it| !may_go(it)).fold(node.reserved + pod.requests, |sum, it| sum + it.requests);
        let mut victims = used.fits(room).then(|| Vec::from_iter(running.copied().filter(may_go)))?;
        victims.sort_by_key(|victim| (Reverse(self.priority_of(victim)), victim.since));
        victims.retain(|victim| {
            let stays = (used + victim.requests).fits(room);
            used = if stays { used + victim.requests } else { used };
            !stays
        });
        Some(victims)
    }

    /// The least harm is the lowest top priority, then the lowest sum of priorities, and then the youngest top victim. Each
    /// priority is made positive first, so that fewer victims give a lower sum.
    fn harm(&self, victims: &[Pod]) -> impl Ord + use<> {
        let sum = victims.iter().map(|victim| i64::from(self.priority_of(victim)) + (1 << 31)).sum::<i64>();
        (victims.first().map(|top| self.priority_of(top)), sum, Reverse(victims.first().map(|top| top.since)))
    }
}
