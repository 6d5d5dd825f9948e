//! The interface of a node autoscaler.

use super::view::ClusterView;
use crate::policy::fleet_view::NodeId;
use crate::scenario::cluster::Offering;
use crate::units::Time;

pub(crate) trait NodeController: Send {
    /// Called first at t = 0, then at the time that it last returned, and whenever a pod becomes pending.
    fn wake(&mut self, cluster: ClusterView<'_>, operations: &mut Vec<NodeOperation>) -> Time;

    /// Some nodes for the pods that are pending before the run, from the pools that have no `count`. Called until it
    /// returns none.
    fn first_nodes(&mut self, cluster: ClusterView<'_>) -> Vec<Offering>;
}

pub(crate) enum NodeOperation {
    Add(Vec<Offering>),
    /// Cordon the node, evict its pods, and release it when they are gone. The guard of each service that can use the node
    /// may forbid it.
    Remove(NodeId),
    /// Release a node that has not become ready in time.
    GiveUp(NodeId),
}
