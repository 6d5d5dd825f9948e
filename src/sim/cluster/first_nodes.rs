//! The nodes that a run starts with, and the pods on them.

use super::node_set::NodeSet;
use super::{Cluster, Notice};
use crate::measure::cluster::ClusterTotals;
use crate::policy::fleet_view::NodeId;
use crate::policy::nodes::view::{Pod, PodState};
use crate::scenario::Scenario;
use crate::scenario::cluster::Offering;
use crate::units::{Span, Time};

impl Cluster {
    /// Adds the nodes that the pools start with, and places up to `counts` pods of each service. A pool with no `count` gets
    /// the nodes that the node autoscaler would choose for those pods.
    ///
    /// Returns, for each service, the nodes of its first replicas, whose ids count from zero.
    pub fn place_first_pods(&mut self, scenario: &Scenario, counts: &[u32]) -> Vec<Vec<NodeId>> {
        // Placing the largest pods first fills the nodes best. Priorities matter only if some pod is then left out.
        if !self.try_first_pods(scenario, counts, false) {
            self.nodes = NodeSet::new(self.nodes.spec.clone(), ClusterTotals::new(scenario));
            self.tenants.iter_mut().for_each(|tenant| tenant.by_zone.fill(0));
            self.tenant_states.iter_mut().for_each(|state| state.notices.clear());
            self.try_first_pods(scenario, counts, true);
        }
        self.fixed_counts = vec![0; self.nodes.spec.types.len()];
        self.nodes.all.iter().for_each(|node| self.fixed_counts[node.offering.kind] += 1);
        // The pods that found no room are created at t = 0, like any others.
        self.tenants.iter_mut().for_each(|tenant| tenant.pending.clear());
        (self.waiting, self.woken) = Default::default();
        let node_of = |notice| if let Notice::Bound { node, .. } = notice { Some(node) } else { None };
        self.tenant_states.iter_mut().map(|state| state.notices.drain(..).filter_map(node_of).collect()).collect()
    }

    /// Returns whether every pod that is left out has the lowest priority.
    fn try_first_pods(&mut self, scenario: &Scenario, counts: &[u32], follows_priority: bool) -> bool {
        let now = Time::BEFORE_START;
        self.follows_priority = follows_priority;
        for service in scenario.service_ids().filter(|&id| scenario.service(id).runs_on_nodes()) {
            let workload = &scenario.service(service).workload;
            let (requests, since) = (workload.requests(), Time::ZERO - workload.age.unwrap_or(Span::ZERO));
            for replica in 0..counts[service.0].into() {
                self.submit(Pod { service, replica, requests, since, state: PodState::Pending });
            }
        }
        let mut offerings = self.counted_nodes();
        loop {
            offerings.iter().for_each(|&offering| self.nodes.push(now, offering, now, None));
            self.nodes.process_due(now);
            self.schedule(now);
            let (view, autoscaler) = self.view_and_autoscaler(now);
            offerings = autoscaler.first_nodes(view);
            if offerings.is_empty() {
                break;
            }
        }
        self.follows_priority = true;
        self.waiting.iter().all(|service| self.tenants[service.0].priority() == self.lowest_priority)
    }

    /// The nodes of each pool's `count`, or else of its minimum. They are of the first type that can be launched, and take
    /// its zones in turn.
    fn counted_nodes(&self) -> Vec<Offering> {
        let spec = &self.nodes.spec;
        let of_pool = |pool: usize| {
            let mut of_pool = spec.offerings().filter(|&it| spec.type_of(it).pool == pool);
            let kind = of_pool.find(|&it| spec.type_of(it).zones.contains(it.zone))?.kind;
            let (node_type, pool) = (&spec.types[kind], &spec.pools[pool]);
            let count = pool.count.unwrap_or(pool.min).min(pool.limits.max_nodes(node_type.size));
            Some(node_type.zones.iter(spec.zones).cycle().take(count as usize).map(move |zone| Offering { kind, zone }))
        };
        (0..spec.pools.len()).filter_map(of_pool).flatten().collect()
    }
}
