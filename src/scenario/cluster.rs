//! The nodes that pods can run on: pools, and the types of node in each.

use super::cold_start::ColdStart;
use super::resources::Resources;
use super::zones::ZoneSet;
use crate::units::Span;

pub(crate) const MAX_NODE_TYPES: usize = u128::BITS as usize;

#[derive(Clone, Debug)]
pub(crate) struct ClusterSpec {
    pub pools: Vec<NodePool>,
    /// The types of all the pools. Each pool has at least one.
    pub types: Vec<NodeType>,
    pub zones: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct NodePool {
    pub name: String,
    /// The number of nodes ready at t = 0. Defaults to as many as the initial replicas need.
    pub count: Option<u32>,
    pub min: u32,
    pub limits: PoolLimits,
    /// Whether a pod is scheduled on the fullest node that it fits, instead of the emptiest.
    pub bin_packs: bool,
    /// How much the node autoscaler prefers this pool to others. The policy sets it.
    pub weight: u32,
}

/// Limits on a pool's number of nodes, and on their total CPU and memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PoolLimits {
    pub nodes: u32,
    pub cores: f64,
    pub bytes: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct NodeType {
    pub name: String,
    /// The index of the type's pool.
    pub pool: usize,
    pub size: Resources,
    /// The resources that system daemons reserve on each node.
    pub overhead: Resources,
    pub boot: ColdStart,
    /// A service's first pod on a node waits this long for the image, and so do any that join it meanwhile.
    pub image_pull: Span,
    /// The price of an hour. May be `None` only in a cluster with a single type.
    pub price: Option<f64>,
    pub is_spot: bool,
    /// The zones in which the type can be launched.
    pub zones: ZoneSet,
    pub labels: Vec<(String, String)>,
}

/// A type of node in one zone, which is what a node autoscaler asks the cloud for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Offering {
    /// The index of the type.
    pub kind: usize,
    pub zone: usize,
}

/// The offerings that a fault affects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NodeScope {
    /// A bit for the index of each type.
    kinds: u128,
    pub zones: ZoneSet,
}

impl ClusterSpec {
    pub fn offerings(&self) -> impl Iterator<Item = Offering> + Clone + use<> {
        let zones = self.zones;
        (0..self.types.len()).flat_map(move |kind| (0..zones).map(move |zone| Offering { kind, zone }))
    }

    /// An offering's position among [`Self::offerings`].
    pub fn index(&self, offering: Offering) -> usize {
        offering.kind * self.zones + offering.zone
    }

    pub fn type_of(&self, offering: Offering) -> &NodeType {
        &self.types[offering.kind]
    }

    pub fn is_random(&self) -> bool {
        // Cluster Autoscaler breaks a tie between types at random.
        self.types.len() > 1 || self.types[0].boot.is_random()
    }
}

impl PoolLimits {
    pub const NONE: Self = Self { nodes: u32::MAX, cores: f64::INFINITY, bytes: f64::INFINITY };

    pub fn each_min(self, other: Self) -> Self {
        Self {
            nodes: self.nodes.min(other.nodes),
            cores: self.cores.min(other.cores),
            bytes: self.bytes.min(other.bytes),
        }
    }

    /// Whether a pool may have `nodes` nodes with a total of `size`.
    pub fn allow(self, nodes: u32, size: Resources) -> bool {
        nodes <= self.nodes && size.cores() <= self.cores * (1.0 + 1e-9) && size.bytes as f64 <= self.bytes
    }

    /// The most nodes of `size` that the limits allow.
    pub fn max_nodes(self, size: Resources) -> u32 {
        self.nodes.min(((self.cores / size.cores()).min(self.bytes / size.bytes as f64) + 1e-9) as u32)
    }
}

impl NodeType {
    /// The resources of one node that are available to pods.
    pub fn allocatable(&self) -> Resources {
        self.size - self.overhead
    }

    /// The price by which types are compared.
    pub fn relative_price(&self) -> f64 {
        self.price.unwrap_or(1.0)
    }

    /// The share of a node, and so of its cost, that a pod with `requests` takes.
    pub fn share_for(&self, requests: Resources) -> f64 {
        requests.worth() / self.allocatable().worth()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }
}

impl NodeScope {
    pub fn new(kinds: impl Iterator<Item = usize>, zones: ZoneSet) -> Self {
        Self { kinds: kinds.fold(0, |bits, kind| bits | 1 << kind), zones }
    }

    pub fn contains(self, offering: Offering) -> bool {
        self.kinds >> offering.kind & 1 == 1 && self.zones.contains(offering.zone)
    }
}
