//! Adds and removes nodes: for the node autoscaler, and for a pool of a fixed size that has lost some.

use std::collections::BTreeMap;

use super::{Cluster, Notice};
use crate::policy::fleet_view::NodeId;
use crate::policy::nodes::controller::NodeOperation;
use crate::policy::nodes::view::NodePhase;
use crate::scenario::cluster::{NodeScope, Offering};
use crate::scenario::fault::CreateMode;
use crate::scenario::service_id::ServiceId;
use crate::units::{Span, Time};

/// How long a pool of a fixed size waits after a refused create.
const REPLACE_RETRY: Span = Span::of_seconds(60);

impl Cluster {
    pub fn apply(&mut self, now: Time, operation: NodeOperation) {
        match operation {
            NodeOperation::Add(offerings) => offerings.into_iter().for_each(|offering| _ = self.create(now, offering)),
            NodeOperation::Remove(id) | NodeOperation::GiveUp(id) => self.cordon(now, id),
        }
    }

    /// Drops the removals of the nodes that a service whose guard is blocking could use, and tells those services.
    pub(super) fn apply_guards(&mut self, operations: &mut Vec<NodeOperation>) {
        let mut deferred = BTreeMap::<ServiceId, u32>::new();
        operations.retain(|operation| {
            let NodeOperation::Remove(id) = *operation else { return true };
            let Some(index) = self.nodes.index_of(id) else { return false };
            let users = self.users_of(self.nodes.all[index].offering);
            let guarded = Vec::from_iter(users.filter(|service| self.tenants[service.0].is_guarded));
            guarded.iter().for_each(|&service| *deferred.entry(service).or_default() += 1);
            guarded.is_empty()
        });
        deferred.into_iter().for_each(|(service, nodes)| self.notify(service, Notice::RemovalsDeferred(nodes)));
    }

    /// Launches nodes in place of those that have left the pools which the autoscaler does not scale, as a node group does.
    pub(super) fn replace_fixed_nodes(&mut self, now: Time) {
        self.replace_at = Time::NEVER;
        for kind in 0..self.fixed_counts.len() {
            let (pool, zones) =
                (self.nodes.spec.types[kind].pool, self.nodes.spec.types[kind].zones & !self.lost_zones);
            if self.pools[pool].is_scaled {
                continue;
            }
            let staying =
                self.nodes.all.iter().filter(|node| node.offering.kind == kind && !node.phase.is_leaving()).count();
            for _ in staying as u32..self.fixed_counts[kind] {
                let rank = |&offering: &Offering| {
                    let has_failed =
                        self.nodes.offerings[self.nodes.spec.index(offering)].failed_at + REPLACE_RETRY >= now;
                    (has_failed, self.nodes.pools[pool].staying[offering.zone])
                };
                let best = zones.iter(self.nodes.spec.zones).map(|zone| Offering { kind, zone }).min_by_key(rank);
                if !best.filter(|&it| self.nodes.has_room_for(it)).is_some_and(|offering| self.create(now, offering)) {
                    self.replace_at = now + REPLACE_RETRY;
                }
            }
        }
    }

    /// The nodes within a scope, which count against its quota.
    pub(super) fn nodes_in(&self, scope: NodeScope) -> u32 {
        let offerings = self.nodes.spec.offerings().zip(&self.nodes.offerings);
        offerings.filter(|&(offering, _)| scope.contains(offering)).map(|(_, state)| state.nodes).sum()
    }

    fn users_of(&self, offering: Offering) -> impl Iterator<Item = ServiceId> {
        (0..self.tenants.len()).filter(move |&id| self.tenants[id].placement.allows(offering)).map(ServiceId)
    }

    /// Requests a node, and returns whether the cloud accepted. A node that hangs or never becomes ready stays until its
    /// timeout, unless the node autoscaler removes it first.
    fn create(&mut self, now: Time, offering: Offering) -> bool {
        let existing = Vec::from_iter(self.cloud.scopes().map(|scope| self.nodes_in(scope)));
        let failure = match self.nodes.has_room_for(offering) && !self.lost_zones.contains(offering.zone) {
            true => self.cloud.create_node(now, offering, &existing),
            false => Some(CreateMode::Refuse),
        };
        match failure {
            Some(CreateMode::Refuse) => {
                self.nodes.state_of(offering).failed_at = now;
                Vec::from_iter(self.users_of(offering)).into_iter().for_each(|it| self.notify(it, Notice::NodeRefused));
            }
            Some(CreateMode::Hang(timeout) | CreateMode::NeverReady(timeout)) => {
                self.nodes.push(now, offering, now + timeout, failure)
            }
            None => {
                let boot = self.nodes.spec.type_of(offering).boot.draw(&mut self.boot_rng);
                self.nodes.push(now, offering, now + boot, None);
                self.nodes.process_due(now);
            }
        }
        if failure.is_some() {
            self.nodes.totals.count_failed_create(now);
        }
        failure != Some(CreateMode::Refuse)
    }

    /// Makes a node take no more pods, and has the owners of its pods evict them.
    fn cordon(&mut self, now: Time, id: NodeId) {
        let is_working =
            |&index: &usize| matches!(self.nodes.all[index].phase, NodePhase::Provisioning | NodePhase::Ready);
        if let Some(index) = self.nodes.index_of(id).filter(is_working) {
            self.nodes.set_phase(now, index, NodePhase::Draining, Time::NEVER);
            self.woken.extend(self.nodes.all[index].active_pods().map(|pod| pod.service));
        }
    }
}
