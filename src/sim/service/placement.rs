//! Acts on what the cluster says of a service's pods, and resizes them on their nodes.

use super::control_plane::ControlPlane;
use super::fleet::Fleet;
use super::losses::Losses;
use super::replica::Replica;
use crate::policy::fleet_view::{NodeId, ReplicaId, ReplicaInfo, ReplicaPhase};
use crate::policy::guard::RemovalSource;
use crate::sim::cluster::Notice;
use crate::units::Time;

impl ControlPlane {
    pub fn receive_notices(&mut self, fleet: &mut Fleet<'_>, losses: &mut Option<Box<Losses>>) {
        let Some(cluster) = &mut fleet.cluster else { return };
        for notice in cluster.take_notices() {
            match notice {
                Notice::Bound { replica, node, launched } => fleet.start_on_node(replica, node, launched),
                Notice::Lost(id, response) => losses.iter_mut().for_each(|losses| losses.lose(fleet, id, response)),
                Notice::Reclaimed(id, at) => losses.iter_mut().for_each(|losses| losses.reclaim(fleet, id, at)),
                Notice::NodeRefused => self.notify_guard(|health| health.attempted(fleet.now, None)),
                Notice::RemovalsDeferred(nodes) => self.defer(RemovalSource::Nodes, nodes),
            }
        }
        if let Some(cluster) = fleet.cluster.as_ref().filter(|_| cfg!(debug_assertions)) {
            let count = fleet.replicas.count;
            let placed = fleet.replicas.billed() - count.terminating - count.pending;
            assert_eq!(cluster.pods(), [count.pending, placed], "the cluster and a service disagree on its pods");
        }
    }
}

impl Fleet<'_> {
    /// Gives a replica the template's requests in place. Returns false if its node has no room for them.
    pub fn resize(&mut self, id: ReplicaId) -> bool {
        let Some(&Replica { info, .. }) = self.replicas.get(id) else { return false };
        let (requests, millicores) = (self.replicas.template, self.replicas.template_millicores());
        let fits = self.cluster.as_mut().is_none_or(|cluster| cluster.resize(self.now, &info, requests));
        if fits {
            self.update(id, |replica| (replica.info.requests, replica.class.millicores) = (requests, millicores));
        }
        fits
    }

    fn start_on_node(&mut self, id: ReplicaId, node: NodeId, launched: Time) {
        let (phase, since) = (ReplicaPhase::Starting, self.now);
        let started =
            self.update(id, |it| it.info = ReplicaInfo { phase, since, launched, node: Some(node), ..it.info });
        if let Some(Replica { info, create_will_fail: false, .. }) = started {
            self.replicas.launch(id, info.created, launched);
        }
    }
}
