//! Evicts pods: for the cluster, which drains nodes and preempts, and for the vertical autoscaler.

use super::control_plane::ControlPlane;
use super::fleet::Fleet;
use crate::policy::fleet_view::{ReplicaId, ReplicaInfo, ReplicaPhase};
use crate::policy::guard::RemovalSource;
use crate::sim::cluster::api::Eviction;
use crate::units::Time;

impl ControlPlane {
    /// Evicts the pods that the cluster wants gone, as far as their protection and the disruption budget allow.
    pub fn evict_for_cluster(&mut self, fleet: &mut Fleet<'_>) {
        let Some(cluster) = &fleet.cluster else { return };
        let (now, spec) = (fleet.now, &fleet.replicas.spec);
        let (protected_for, shutdown) = (spec.placement.rules.protected_for, spec.workload.drain);
        self.next_eviction = Time::NEVER;
        for (id, eviction) in cluster.pods_to_evict() {
            let Some(pod) = fleet.replicas.get(id).map(|replica| replica.info) else { continue };
            let (allowed_at, forced_at) = match eviction {
                Eviction::Preemption => (now, now),
                // The last pods go early enough for their shutdown to end within the grace period.
                Eviction::Drain { since, honours_protection, termination_grace } => (
                    protected_for.filter(|_| honours_protection).map_or(now, |span| pod.aged_from() + span),
                    termination_grace.map_or(Time::NEVER, |grace| since + grace - shutdown),
                ),
            };
            if now >= forced_at || (now >= allowed_at && self.budget_allows(fleet, &pod)) {
                let is_gone = self.force_eviction(fleet, pod, RemovalSource::Nodes);
                self.churn.preempted += u64::from(is_gone && eviction == Eviction::Preemption);
            } else {
                let later = [allowed_at, forced_at].into_iter().filter(|&at| at > now);
                self.next_eviction = later.fold(self.next_eviction, Time::min);
            }
        }
    }

    /// Whether the disruption budget would let a ready replica be evicted.
    pub fn may_evict(&self, fleet: &Fleet<'_>) -> bool {
        self.rules
            .disruption_budget
            .is_none_or(|budget| budget.allows_an_eviction(self.desired, fleet.replicas.count.ready))
    }

    pub fn evict(&mut self, fleet: &mut Fleet<'_>, id: ReplicaId, source: RemovalSource) {
        if let Some(pod) =
            fleet.replicas.get(id).map(|replica| replica.info).filter(|pod| self.budget_allows(fleet, pod))
        {
            self.force_eviction(fleet, pod, source);
        }
    }

    /// Resizes a pod if its node has room, and replaces it to stand for the restart. No disruption budget applies, since
    /// nothing is evicted.
    pub fn resize_and_restart(&mut self, fleet: &mut Fleet<'_>, id: ReplicaId) {
        if !self.blocks(RemovalSource::Resize, fleet.now)
            && fleet.resize(id)
            && let Some(pod) = fleet.replicas.get(id).map(|replica| replica.info)
        {
            self.churn.resizes += 1;
            self.destroy(fleet, pod, RemovalSource::Resize);
        }
    }

    fn budget_allows(&self, fleet: &Fleet<'_>, pod: &ReplicaInfo) -> bool {
        let Some(budget) = self.rules.disruption_budget else { return true };
        match pod.phase {
            ReplicaPhase::CreateHanging | ReplicaPhase::Pending => true,
            ReplicaPhase::Ready => self.may_evict(fleet),
            _ => budget.allows_evicting_unready(self.desired, fleet.replicas.count.ready),
        }
    }

    /// Evicts a pod whatever the disruption budget says. The guard still applies. Returns whether the pod is gone.
    fn force_eviction(&mut self, fleet: &mut Fleet<'_>, pod: ReplicaInfo, source: RemovalSource) -> bool {
        let is_gone = self.destroy(fleet, pod, source);
        self.churn.evictions += u64::from(is_gone);
        self.churn.resizes += u64::from(is_gone && source == RemovalSource::Resize);
        is_gone
    }
}
