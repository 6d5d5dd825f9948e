//! The spare nodes that every node autoscaler keeps, and how long it waits for a new one.

use super::view::{ClusterView, NodeInfo, NodePhase, Pod, PodState};
use crate::scenario::placement::PerNode;
use crate::scenario::service_id::ServiceId;
use crate::units::Span;

/// The settings that all node autoscalers share.
#[derive(Clone, Copy)]
pub(crate) struct NodeHeadroom {
    /// The fewest nodes to keep in the first pool.
    pub min: u32,
    /// The free capacity to keep, in nodes, as low-priority placeholder pods would keep it.
    pub spare: u32,
    /// A node that is not ready after this long is given up.
    pub provision_time: Span,
}

impl NodeHeadroom {
    pub const DEFAULT: Self = Self { min: 0, spare: 0, provision_time: Span::of_seconds(900) };

    /// The nodes that have been provisioning for `provision_time`.
    pub(super) fn overdue(self, cluster: ClusterView<'_>) -> impl Iterator<Item = &NodeInfo> {
        let is_overdue = move |node: &&NodeInfo| node.requested + self.provision_time <= cluster.now;
        cluster.nodes.iter().filter(|node| node.phase == NodePhase::Provisioning).filter(is_overdue)
    }

    pub(super) fn min_of(self, cluster: ClusterView<'_>, pool: usize) -> u32 {
        cluster.spec.pools[pool].min.max(if pool == 0 { self.min } else { 0 })
    }

    /// Whether nodes may be needed even if no pod is pending.
    pub(super) fn may_be_short(self, cluster: ClusterView<'_>) -> bool {
        self.spare > 0 || (0..).zip(cluster.pools).any(|(pool, usage)| usage.all_staying() < self.min_of(cluster, pool))
    }

    /// The pods that stand for the spare capacity. They are like those of the first service that runs on the nodes.
    pub(super) fn placeholders(self, cluster: ClusterView<'_>) -> impl Iterator<Item = Pod> + use<> {
        let mut tenants = cluster.tenants.iter().enumerate().filter(|_| self.spare > 0);
        let first = tenants.find_map(|(id, tenant)| {
            let (service, requests) = (ServiceId(id), tenant.template);
            let max_per_node = if tenant.placement.rules.per_node == PerNode::One { 1 } else { 1000 };
            let per_node =
                requests.count_fitting_in(tenant.placement.first_type(cluster.spec)?.allocatable()).min(max_per_node);
            let pod = Pod { service, replica: 0, requests, since: cluster.now, state: PodState::Pending };
            Some(std::iter::repeat_n(pod, self.spare as usize * per_node as usize))
        });
        first.into_iter().flatten()
    }
}
