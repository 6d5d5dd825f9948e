//! The loops that add and remove nodes. They go by requests, and never by usage.

pub(crate) mod autoscaler;
pub(crate) mod karpenter;
mod packing;

use super::Controller;
use super::actions::{Actions, Order};
use super::observation::Observation;
use super::roster::Cluster;
use crate::scenario::metrics::Signal;
use crate::scenario::nodes::Size;
use crate::units::{Span, Time};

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

/// The pool stays as it is.
#[derive(Clone)]
pub(crate) struct Fixed;

impl Controller for Fixed {
    fn signals(&self) -> Vec<Signal> {
        Vec::new()
    }

    fn wake(&mut self, _: &Observation<'_>, _: &mut Actions) -> Time {
        Time::NEVER
    }
}
