//! The loops that add and remove nodes. They go by requests, and never by usage.

pub(crate) mod autoscaler;
pub(crate) mod karpenter;
mod packing;

use std::sync::Arc;

use super::Prototype;
use super::actions::{Actions, Order};
use super::roster::Cluster;
use crate::scenario::nodes::{NodePool, Size};
use crate::units::{Span, Time};
use autoscaler::{Autoscaler, Flags};

/// What a policy does about nodes, where a scenario has them.
#[derive(Clone)]
pub(crate) struct NodePolicy {
    pub keeper: Keeper,
    pub limits: Limits,
    /// Whether Cluster Autoscaler may evict its pods.
    pub safe_to_evict: bool,
}

#[derive(Clone)]
pub(crate) enum Keeper {
    /// The policy names none, so it is Cluster Autoscaler with its defaults.
    Usual,
    Loop(Arc<dyn Prototype>),
    /// The pool stays as it is.
    Nobody,
}

impl NodePolicy {
    pub const USUAL: Self = Self { keeper: Keeper::Usual, limits: Limits::NONE, safe_to_evict: true };

    pub fn is_written(&self) -> bool {
        !matches!(self.keeper, Keeper::Usual)
    }

    pub fn controller(&self) -> Option<Arc<dyn Prototype>> {
        match &self.keeper {
            Keeper::Usual => Some(Arc::new(Autoscaler::new(Flags { evicts: self.safe_to_evict, ..Flags::USUAL }))),
            Keeper::Loop(controller) => Some(Arc::clone(controller)),
            Keeper::Nobody => None,
        }
    }

    /// Whether a pool of so many nodes will get no more.
    pub fn is_at_limit(&self, pool: &NodePool, nodes: u32) -> bool {
        matches!(self.keeper, Keeper::Nobody) || nodes >= pool.max
    }
}

/// What any node loop keeps to.
#[derive(Clone, Copy)]
pub(crate) struct Reserve {
    pub min: u32,
    /// So many nodes' worth of room is kept free, as placeholder pods of low priority would keep it.
    pub spare: u32,
    /// A node that is not ready after this long is given up.
    pub provision_time: Span,
}

impl Reserve {
    pub const USUAL: Self = Self { min: 0, spare: 0, provision_time: Span::of_seconds(900) };

    /// Gives up the nodes that are overdue, and says whether there were any.
    fn give_up_overdue(self, now: Time, cluster: Cluster<'_>, actions: &mut Actions) -> bool {
        let before = actions.orders.len();
        let overdue =
            cluster.nodes.iter().filter(|node| node.is_coming() && node.requested + self.provision_time <= now);
        actions.orders.extend(overdue.map(|node| Order::RemoveNode(node.id)));
        actions.orders.len() > before
    }
}

/// The most that a pool may have in all.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub cores: f64,
    pub bytes: f64,
    pub nodes: f64,
}

impl Limits {
    pub const NONE: Self = Self { cores: f64::INFINITY, bytes: f64::INFINITY, nodes: f64::INFINITY };

    pub fn nodes_of(self, size: Size) -> u32 {
        (self.nodes.min(self.cores / size.cores()).min(self.bytes / size.bytes as f64) + 1e-9) as u32
    }
}
