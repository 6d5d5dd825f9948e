//! The loops that add and remove nodes. They go by requests, and never by usage.

pub(crate) mod autoscaler;
pub(crate) mod karpenter;
mod packing;

use super::Controller;
use super::actions::{Actions, Order};
use super::observation::Observation;
use super::roster::Cluster;
use crate::scenario::metrics::Signal;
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
