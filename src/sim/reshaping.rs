//! The control plane's part in the node loop and the vertical loop.

use super::control_plane::ControlPlane;
use crate::policy::guard::Loop;
use crate::policy::roster::{Id, Member, Stage};
use crate::scenario::fault::CreateMode;
use crate::units::Time;

impl ControlPlane<'_> {
    pub fn add_nodes(&mut self, now: Time, count: u32) {
        for _ in 0..count {
            let Some(mode) = self.fleet.nodes.as_mut().map(|nodes| nodes.create(now)) else { return };
            self.churn.creates_failed += u64::from(mode.is_some());
            if mode == Some(CreateMode::Refuse) {
                self.tell_guard(|health| health.attempted(now, None));
            }
        }
    }

    /// Evicts the pods of the nodes that are leaving, as far as the budget allows.
    pub fn drain_nodes(&mut self, now: Time) {
        let leaving: Vec<_> = self.fleet.nodes.iter().flat_map(|nodes| nodes.leaving()).map(Some).collect();
        let pods = self.fleet.replicas().map(|replica| replica.member).take_while(|_| !leaving.is_empty());
        for pod in pods.filter(|pod| leaving.contains(&pod.node)).collect::<Vec<_>>() {
            self.evict(now, pod.id, Loop::Nodes);
        }
    }

    /// Whether the budget would let a ready replica go.
    pub fn may_evict(&self) -> bool {
        self.budget.is_none_or(|budget| budget.allows_an_eviction(self.desired, self.fleet.count.ready))
    }

    pub fn evict(&mut self, now: Time, id: Id, by: Loop) {
        let is_free = |pod: &Member| pod.stage != Stage::Ready || self.may_evict();
        if let Some(pod) = self.fleet.get(id).map(|replica| replica.member).filter(is_free)
            && self.destroy(now, pod, by)
        {
            self.churn.evictions += 1;
            self.churn.resizes += u64::from(by == Loop::Resize);
        }
    }
}
