//! Node autoscalers, which add and remove nodes according to pods' requests, never their usage.

pub(crate) mod autoscaler;
mod claims;
pub(crate) mod controller;
pub(crate) mod expander;
pub(crate) mod headroom;
pub(crate) mod karpenter;
mod packing;
pub(crate) mod selector;
pub(crate) mod view;

use crate::scenario::cluster::{ClusterSpec, PoolLimits};
use autoscaler::{ClusterAutoscaler, Flags};
use controller::NodeController;
use headroom::NodeHeadroom;
use karpenter::Karpenter;
use karpenter::rules::Rules;
use selector::LabelRequirement;

/// What a policy does about nodes, where a scenario has them.
#[derive(Clone)]
pub(crate) struct NodePolicy {
    pub autoscaler: NodeAutoscaler,
    /// How much some pools are preferred, by their names.
    pub weights: Vec<(String, u32)>,
}

#[derive(Clone)]
pub(crate) enum NodeAutoscaler {
    /// The policy names no node autoscaler, so Cluster Autoscaler runs with its defaults.
    Default,
    ClusterAutoscaler(Flags),
    Karpenter(NodeHeadroom, Vec<NodePoolPolicy>),
    /// Each pool keeps its size.
    Disabled,
}

/// A Karpenter NodePool.
#[derive(Clone)]
pub(crate) struct NodePoolPolicy {
    /// The name of the scenario's pool that this is for. `None` means every pool.
    pub name: Option<String>,
    /// The file that the NodePool came from, for messages.
    pub source: String,
    pub rules: Rules,
    pub limits: PoolLimits,
    pub weight: Option<u32>,
    pub requirements: Vec<LabelRequirement>,
    /// The labels that the NodePool's template gives to each node.
    pub labels: Vec<(String, String)>,
    pub has_taints: bool,
}

impl NodePolicy {
    pub const DEFAULT: Self = Self { autoscaler: NodeAutoscaler::Default, weights: Vec::new() };

    /// Whether the policy chooses a node autoscaler explicitly.
    pub fn is_explicit(&self) -> bool {
        !matches!(self.autoscaler, NodeAutoscaler::Default)
    }

    /// A fresh controller for one run. Where the pools keep their size, it only chooses their first nodes.
    pub fn start(&self, cluster: &ClusterSpec, seed: u64) -> Box<dyn NodeController> {
        match &self.autoscaler {
            NodeAutoscaler::Default | NodeAutoscaler::Disabled => {
                Box::new(ClusterAutoscaler::new(Flags::DEFAULT, seed))
            }
            NodeAutoscaler::ClusterAutoscaler(flags) => Box::new(ClusterAutoscaler::new(flags.clone(), seed)),
            NodeAutoscaler::Karpenter(headroom, _) => {
                let rules = |pool| self.node_pool(cluster, pool).map(|it| it.rules.clone());
                Box::new(Karpenter::new(*headroom, (0..cluster.pools.len()).map(rules).collect()))
            }
        }
    }

    pub fn node_pools(&self) -> &[NodePoolPolicy] {
        if let NodeAutoscaler::Karpenter(_, pools) = &self.autoscaler { pools } else { &[] }
    }

    /// The NodePool of the scenario's pool at an index. With one of each, they match whatever their names.
    pub fn node_pool(&self, cluster: &ClusterSpec, pool: usize) -> Option<&NodePoolPolicy> {
        match self.node_pools() {
            [only] if cluster.pools.len() == 1 => Some(only),
            all => all.iter().find(|it| it.name.as_ref().is_none_or(|name| *name == cluster.pools[pool].name)),
        }
    }

    /// Whether the node autoscaler changes the size of the pool at an index.
    pub fn scales(&self, cluster: &ClusterSpec, pool: usize) -> bool {
        match self.autoscaler {
            NodeAutoscaler::Default | NodeAutoscaler::ClusterAutoscaler(_) => true,
            NodeAutoscaler::Karpenter(..) => self.node_pool(cluster, pool).is_some(),
            NodeAutoscaler::Disabled => false,
        }
    }

    /// Whether Cluster Autoscaler runs, and lets a local volume keep a node.
    pub fn skips_local_storage(&self) -> bool {
        match &self.autoscaler {
            NodeAutoscaler::Default => Flags::DEFAULT.skip_local_storage,
            NodeAutoscaler::ClusterAutoscaler(flags) => flags.skip_local_storage,
            NodeAutoscaler::Karpenter(..) | NodeAutoscaler::Disabled => false,
        }
    }
}
