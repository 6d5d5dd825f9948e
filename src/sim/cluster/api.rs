//! The cluster as one service's control plane uses it.

use super::{Cluster, Notice, PoolControl};
use crate::policy::fleet_view::{NodeId, ReplicaId, ReplicaInfo};
use crate::policy::nodes::view::{NodePhase, Pod, PodState};
use crate::scenario::resources::Resources;
use crate::scenario::service_id::ServiceId;
use crate::units::{Span, Time, round_up};

pub(crate) struct ClusterApi<'a> {
    cluster: &'a mut Cluster,
    service: ServiceId,
}

/// Why a pod is to be evicted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Eviction {
    Preemption,
    /// The pod's node began to drain at `since`, and its NodePool may bound how long that takes.
    Drain {
        since: Time,
        honours_protection: bool,
        termination_grace: Option<Span>,
    },
}

impl Cluster {
    pub fn api(&mut self, service: ServiceId) -> ClusterApi<'_> {
        ClusterApi { cluster: self, service }
    }
}

impl ClusterApi<'_> {
    pub fn submit(&mut self, now: Time, replica: ReplicaId, requests: Resources) {
        self.cluster.submit(Pod { service: self.service, replica, requests, since: now, state: PodState::Pending });
    }

    /// Places every service's pending pods, as far as they fit.
    pub fn schedule(&mut self, now: Time) {
        self.cluster.schedule(now);
    }

    pub fn is_woken(&self) -> bool {
        self.cluster.woken.contains(&self.service)
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        self.cluster.woken.remove(&self.service);
        std::mem::take(&mut self.cluster.tenant_states[self.service.0].notices)
    }

    /// Withdraws a pod that is pending. One that has a node keeps its room there until it is released.
    pub fn terminate(&mut self, pod: &ReplicaInfo) {
        let Self { cluster, service } = self;
        let Some(index) = pod.node.and_then(|id| cluster.nodes.index_of(id)) else {
            return cluster.withdraw(*service, pod.id);
        };
        cluster.nodes.pod_mut(index, *service, pod.id).into_iter().for_each(|pod| pod.state = PodState::Terminating);
        cluster.tenant_states[service.0].preempted.remove(&pod.id);
        cluster.tenants[service.0].by_zone[cluster.nodes.all[index].offering.zone] -= 1;
        cluster.needs_scheduling = true;
    }

    /// Gives the room of a pod that has stopped back to its node.
    pub fn release(&mut self, now: Time, node: NodeId, replica: ReplicaId) {
        if let Some(index) = self.cluster.nodes.index_of(node) {
            self.cluster.nodes.remove_pod(now, index, self.service, replica);
            self.cluster.needs_scheduling = true;
        }
    }

    /// Changes a pod's requests. Returns false, and changes nothing, if its node has no room.
    pub fn resize(&mut self, now: Time, pod: &ReplicaInfo, requests: Resources) -> bool {
        let Self { cluster, service } = self;
        cluster.note_pod_size(*service, requests);
        cluster.needs_scheduling = true;
        if let Some(&pending) = cluster.tenants[service.0].pending.get(&pod.id) {
            cluster.withdraw(*service, pod.id);
            cluster.submit(Pod { requests, state: PodState::Pending, ..pending });
        }
        let index = pod.node.and_then(|id| cluster.nodes.index_of(id));
        index.is_none_or(|index| cluster.nodes.resize_pod(now, index, *service, pod.id, requests))
    }

    /// The service's pods that the cluster wants gone, oldest first.
    pub fn pods_to_evict(&self) -> Vec<(ReplicaId, Eviction)> {
        let Cluster { nodes, pools, tenant_states, .. } = &*self.cluster;
        let mut pods =
            Vec::from_iter(tenant_states[self.service.0].preempted.iter().map(|&id| (id, Eviction::Preemption)));
        for (node, &since) in
            nodes.leaving.iter().filter_map(|(&id, since)| Some((&nodes.all[nodes.index_of(id)?], since)))
        {
            let PoolControl { has_node_pool, termination_grace, .. } = pools[nodes.spec.type_of(node.offering).pool];
            let eviction = Eviction::Drain { since, honours_protection: has_node_pool, termination_grace };
            let own = node.active_pods().filter(|pod| pod.service == self.service && node.phase != NodePhase::GivenUp);
            pods.extend(own.map(|pod| (pod.replica, eviction)));
        }
        pods.sort_unstable();
        pods
    }

    /// Tells the scheduler and the node autoscaler what the service's guard and disruption budget allow.
    pub fn report(&mut self, template: Resources, may_evict: bool, is_guarded: bool) {
        let tenant = &mut self.cluster.tenants[self.service.0];
        self.cluster.needs_scheduling |= tenant.is_guarded && !is_guarded;
        (tenant.template, tenant.may_evict, tenant.is_guarded) = (template, may_evict, is_guarded);
        self.cluster.note_pod_size(self.service, template);
    }

    /// Brings the node autoscaler's next wake-up forward, as a newly pending pod does.
    pub fn wake_autoscaler(&mut self, now: Time) {
        if self.cluster.autoscaler_due < Time::NEVER {
            self.cluster.autoscaler_due = now;
        }
    }

    pub fn is_at_limit(&self) -> bool {
        self.cluster.is_at_limit(self.service)
    }

    /// Whether a create could fail now for every offering that the service can use.
    pub fn creates_fail(&self, now: Time) -> bool {
        let cluster = &*self.cluster;
        let mut offerings = cluster.tenants[self.service.0].placement.offerings(&cluster.nodes.spec);
        offerings.all(|offering| {
            cluster.lost_zones.contains(offering.zone)
                || cluster.cloud.is_failing_for(now, offering, |it| cluster.nodes_in(it))
        })
    }

    /// The whole nodes that are attributed to the service, and the part of them that its pods have not requested.
    pub fn machines(&self) -> (u32, f64) {
        let nodes = &self.cluster.nodes;
        if self.cluster.is_shared {
            let held = nodes.totals.nodes_held(self.service);
            (round_up(held), (f64::from(round_up(held)) - held).max(0.0))
        } else {
            (nodes.billed.iter().sum(), nodes.unallocated_nodes())
        }
    }

    /// The service's pods that are pending, and those on nodes that are not terminating.
    pub fn pods(&self) -> [u32; 2] {
        let tenant = &self.cluster.tenants[self.service.0];
        [tenant.pending.len() as u32, tenant.by_zone.iter().sum()]
    }
}
