//! Which nodes a service's pods can run on, and what they ask of the scheduler and the node autoscaler.

use super::cluster::{ClusterSpec, NodeType, Offering};
use super::zones::ZoneSet;
use crate::units::Span;

#[derive(Clone, Debug, Default)]
pub(crate) struct Placement {
    /// For each type of node, the zones in which the pods can run on it. Empty for a service that is not on nodes.
    pub zones_by_type: Vec<ZoneSet>,
    pub rules: PodRules,
}

/// The settings of a pod that bear on where it runs and on when it is moved.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PodRules {
    pub priority: i32,
    pub never_preempts: bool,
    /// A spread over zones that must hold. Without one, the scheduler still prefers the zone with the fewest pods.
    pub zone_skew: Option<ZoneSkew>,
    pub one_per_zone: bool,
    pub per_node: PerNode,
    /// Cluster Autoscaler's `safe-to-evict`.
    pub safe_to_evict: Option<PodEviction>,
    /// Whether the pod has a volume on the node's disk that it has not marked as safe to lose.
    pub has_local_storage: bool,
    /// Cluster Autoscaler's `pod-scale-up-delay`.
    pub scale_up_delay: Span,
    /// Karpenter's `do-not-disrupt`: how long after its start a pod is protected.
    pub protected_for: Option<Span>,
    pub loss: LossDelays,
}

/// The most by which a zone may have more of a service's pods than the zone with the fewest.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ZoneSkew {
    pub max: u32,
    /// Whether a zone that is down is left out, as with `nodeTaintsPolicy: Honor`.
    pub ignores_lost_zones: bool,
}

/// How many of a service's pods share a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PerNode {
    #[default]
    Any,
    PreferablyOne,
    One,
}

/// Whether Cluster Autoscaler may evict a pod to remove its node, from the least to the most restrictive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PodEviction {
    Allowed,
    /// A node with the pod can be unneeded, and is removed once the pod has gone.
    OnCompletion,
    /// A node with the pod is needed, however little the pod requests.
    Blocked,
}

/// How long a platform takes to react to a machine that has stopped answering.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LossDelays {
    /// The time until its replicas get no more requests.
    pub notice: Span,
    /// The further time until they are replaced.
    pub toleration: Span,
    /// Whether a replica that is on no modelled node is replaced as soon as the cloud gives notice of a reclaim.
    pub replaces_at_notice: bool,
}

impl LossDelays {
    /// `--node-monitor-grace-period`, and the default toleration of an unreachable node.
    pub const KUBERNETES: Self =
        Self { notice: Span::of_seconds(50), toleration: Span::of_seconds(300), replaces_at_notice: true };

    /// Two failed checks of an Application Load Balancer, 30 s apart. AWS says only that a group waits "a few minutes" for
    /// an impaired instance, which is taken as three in all.
    pub const AWS: Self =
        Self { notice: Span::of_seconds(60), toleration: Span::of_seconds(120), replaces_at_notice: false };
}

impl Default for LossDelays {
    fn default() -> Self {
        Self::KUBERNETES
    }
}

impl PodRules {
    pub fn constrains_zones(self) -> bool {
        self.one_per_zone || self.zone_skew.is_some()
    }
}

impl Placement {
    pub fn allows(&self, offering: Offering) -> bool {
        self.zones_by_type.get(offering.kind).is_some_and(|zones| zones.contains(offering.zone))
    }

    /// The offerings that can be launched and can run the pods.
    pub fn offerings<'a>(&'a self, cluster: &'a ClusterSpec) -> impl Iterator<Item = Offering> + 'a {
        cluster.offerings().filter(|&it| self.allows(it) && cluster.type_of(it).zones.contains(it.zone))
    }

    /// The first type of node that can run the pods.
    pub fn first_type<'a>(&self, cluster: &'a ClusterSpec) -> Option<&'a NodeType> {
        self.offerings(cluster).next().map(|offering| &cluster.types[offering.kind])
    }
}
