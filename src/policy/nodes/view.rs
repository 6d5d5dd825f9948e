//! The cluster as its scheduler and its node autoscaler see it.

use std::collections::BTreeMap;

use crate::policy::fleet_view::{NodeId, ReplicaId};
use crate::scenario::cluster::{ClusterSpec, NodeType, Offering};
use crate::scenario::placement::Placement;
use crate::scenario::resources::Resources;
use crate::scenario::service_id::ServiceId;
use crate::scenario::timing::Calendar;
use crate::scenario::zones::ZoneSet;
use crate::units::Time;

#[derive(Clone, Copy)]
pub(crate) struct ClusterView<'a> {
    /// [`Time::BEFORE_START`] while the first nodes are chosen.
    pub now: Time,
    pub calendar: Calendar,
    pub spec: &'a ClusterSpec,
    /// The nodes, oldest first.
    pub nodes: &'a [NodeInfo],
    pub next_node_id: NodeId,
    /// The totals of each pool.
    pub pools: &'a [PoolUsage],
    /// The state of each offering, at [`ClusterSpec::index`].
    pub offerings: &'a [OfferingState],
    /// Every service of the scenario, at its id.
    pub tenants: &'a [Tenant],
    pub lost_zones: ZoneSet,
}

#[derive(Clone, Debug)]
pub(crate) struct NodeInfo {
    pub id: NodeId,
    pub offering: Offering,
    pub requested: Time,
    pub phase: NodePhase,
    /// The total requests of `pods`.
    pub used: Resources,
    /// The total requests of the pending pods that have preempted others here, and wait for those to stop.
    pub reserved: Resources,
    /// When the node became ready, or a pod last arrived or left.
    pub last_pod_event: Time,
    pub pods: Vec<Pod>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NodePhase {
    Provisioning,
    Ready,
    /// The node takes no pods, and is deleted once those that it has are evicted.
    Draining,
    /// The node is draining because the cloud is about to take it back.
    Reclaimed,
    /// The node has stopped answering.
    Lost,
    /// The node is dead, and is deleted once its pods are.
    GivenUp,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pod {
    pub service: ServiceId,
    pub replica: ReplicaId,
    pub requests: Resources,
    /// When a pending pod was created, or when the process of any other started.
    pub since: Time,
    pub state: PodState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PodState {
    Pending,
    /// The pod is pending, and this node is being cleared for it.
    Nominated(NodeId),
    Running,
    /// The pod is about to be evicted for one of a higher priority.
    Preempted,
    Terminating,
}

/// A service that may have pods on the nodes.
pub(crate) struct Tenant {
    pub placement: Placement,
    /// The zones in which the service could ever have a pod.
    pub zones: ZoneSet,
    /// The requests of a new pod.
    pub template: Resources,
    /// The least of each resource that any of the service's pods has requested.
    pub smallest: Resources,
    pub pending: BTreeMap<ReplicaId, Pod>,
    /// The pods in each zone that are not terminating.
    pub by_zone: Vec<u32>,
    /// Whether the service's disruption budget would let a ready pod be evicted.
    pub may_evict: bool,
    /// Whether the service's guard blocks the removal of pods from nodes.
    pub is_guarded: bool,
}

#[derive(Clone)]
pub(crate) struct PoolUsage {
    /// The nodes in any phase, and their total size.
    pub nodes: u32,
    pub size: Resources,
    /// The nodes in each zone that are not on their way out.
    pub staying: Vec<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct OfferingState {
    pub nodes: u32,
    pub ready: u32,
    /// When a create was last refused or timed out.
    pub failed_at: Time,
    /// When the cloud last gave notice that it would take a node back.
    pub reclaimed_at: Time,
}

impl<'a> ClusterView<'a> {
    pub fn type_of(self, node: &NodeInfo) -> &'a NodeType {
        self.spec.type_of(node.offering)
    }

    pub fn tenant(self, pod: &Pod) -> &'a Tenant {
        &self.tenants[pod.service.0]
    }

    pub fn index_of(self, id: NodeId) -> Option<usize> {
        self.nodes.binary_search_by_key(&id, |node| node.id).ok()
    }

    /// The pods that have no node and are not nominated to one. Each service's are oldest first.
    pub fn pending(self) -> impl Iterator<Item = Pod> + 'a {
        self.tenants
            .iter()
            .flat_map(|tenant| tenant.pending.values())
            .filter(|pod| pod.state == PodState::Pending)
            .copied()
    }

    /// Whether some type of node could run the pod.
    pub fn could_run(self, pod: &Pod) -> bool {
        self.tenant(pod).placement.offerings(self.spec).any(|it| pod.requests.fits(self.spec.type_of(it).allocatable()))
    }
}

impl NodeInfo {
    pub fn is_empty(&self) -> bool {
        self.pods.is_empty()
    }

    /// The pods that are not terminating.
    pub fn active_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(|pod| pod.state != PodState::Terminating)
    }

    pub fn runs(&self, service: ServiceId) -> bool {
        self.active_pods().any(|pod| pod.service == service)
    }
}

impl NodePhase {
    pub fn is_leaving(self) -> bool {
        matches!(self, Self::Draining | Self::Reclaimed | Self::GivenUp)
    }
}

impl Tenant {
    pub fn priority(&self) -> i32 {
        self.placement.rules.priority
    }

    /// The zones in which the service's constraints allow one more pod, given its pods in each zone.
    pub fn open_zones(&self, by_zone: &[u32], lost_zones: ZoneSet) -> ZoneSet {
        let rules = self.placement.rules;
        let max_per_zone = match rules.zone_skew {
            _ if rules.one_per_zone => 1,
            Some(skew) => {
                let counted = if skew.ignores_lost_zones { self.zones & !lost_zones } else { self.zones };
                counted.iter(by_zone.len()).map(|zone| by_zone[zone]).min().unwrap_or(0) + skew.max
            }
            None => return ZoneSet::ALL,
        };
        (0..by_zone.len()).filter(|&zone| by_zone[zone] < max_per_zone).collect()
    }

    /// Whether Karpenter's `do-not-disrupt` still holds for a pod.
    pub fn protects(&self, pod: &Pod, now: Time) -> bool {
        pod.state != PodState::Terminating
            && self.placement.rules.protected_for.is_some_and(|span| now < pod.since + span)
    }
}

impl PoolUsage {
    /// Whether the pool's limits leave room for one more node of one of its types.
    pub fn has_room_for(&self, node_type: &NodeType, cluster: &ClusterSpec) -> bool {
        cluster.pools[node_type.pool].limits.allow(self.nodes + 1, self.size + node_type.size)
    }

    pub fn all_staying(&self) -> u32 {
        self.staying.iter().sum()
    }
}
