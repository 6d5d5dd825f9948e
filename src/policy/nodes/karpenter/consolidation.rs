//! Karpenter's consolidation. There is no utilisation threshold: a node is removed whenever its pods fit on the others, or
//! on those and one cheaper node.

use super::rules::{Consolidation, Rules};
use crate::policy::fleet_view::NodeId;
use crate::policy::nodes::claims::{Claims, Offers, sort_largest_first};
use crate::policy::nodes::headroom::NodeHeadroom;
use crate::policy::nodes::packing::Packing;
use crate::policy::nodes::view::{ClusterView, NodeInfo, NodePhase, Pod};
use crate::scenario::cluster::Offering;

/// The most nodes that one new node replaces, and the most that are tried one by one in a poll.
const MAX_CANDIDATES: usize = 100;

pub(super) struct Consolidator<'a> {
    cluster: ClusterView<'a>,
    /// The rules of each pool. `None` for a pool that Karpenter does not manage.
    pools: &'a [Option<Rules>],
    headroom: NodeHeadroom,
    /// The nodes that may be disrupted, emptiest first.
    candidates: Vec<&'a NodeInfo>,
}

impl<'a> Consolidator<'a> {
    pub fn new(cluster: ClusterView<'a>, pools: &'a [Option<Rules>], headroom: NodeHeadroom) -> Self {
        let mut new = Self { cluster, pools, headroom, candidates: Vec::new() };
        let totals = Vec::from_iter((0..pools.len()).map(|pool| new.totals_if_balanced(pool)));
        let is_candidate = |node: &&NodeInfo| {
            let node_type = cluster.type_of(node);
            let after = pools[node_type.pool].as_ref().and_then(|rules| rules.consolidate_after);
            node.phase == NodePhase::Ready
                && after.is_some_and(|after| node.last_pod_event + after <= cluster.now)
                && totals[node_type.pool].is_none_or(|(cost, disruption)| {
                    is_worth_removing(node_type.relative_price() / cost, disruption_cost(node) / disruption)
                })
        };
        new.candidates = cluster.nodes.iter().filter(is_candidate).collect();
        new.candidates.sort_by_key(|node| node.used);
        new
    }

    /// The nodes to delete, within the budgets: empty nodes if any, or else those whose pods fit elsewhere.
    pub fn deletions(&self) -> Vec<NodeId> {
        let of_kind = |occupied: bool| {
            let mut candidates = self.disruptable(occupied).peekable();
            candidates.peek()?;
            let (mut packing, mut budgets) = (Packing::new(self.cluster, self.headroom), self.budgets(occupied));
            let deleted = candidates.filter(|node| {
                let budget = &mut budgets[self.cluster.type_of(node).pool];
                let is_deleted = *budget > 0 && packing.try_remove_node(node, |_| true);
                *budget -= u32::from(is_deleted);
                is_deleted
            });
            Some(Vec::from_iter(deleted.map(|node| node.id))).filter(|deleted| !deleted.is_empty())
        };
        [false, true].into_iter().find_map(of_kind).unwrap_or_default()
    }

    /// Some nodes that one cheaper node could replace: as many of the emptiest as possible, or else any one. The search
    /// for one starts further on in each `round`.
    pub fn replaceable(&self, offers: Offers<'_>, round: usize) -> Vec<NodeId> {
        let (mut packing, budgets) = (Packing::new(self.cluster, self.headroom), self.budgets(true));
        let pool_of = |node: &NodeInfo| self.cluster.type_of(node).pool;
        let is_allowed = |node: &&NodeInfo| {
            budgets[pool_of(node)] > 0
                && self.rules(node).is_some_and(|it| it.consolidation == Consolidation::WhenPodsFit)
        };
        let (candidates, mut left) = (Vec::from_iter(self.disruptable(true).filter(is_allowed)), budgets.clone());
        let within_budget =
            |node: &&NodeInfo| left[pool_of(node)].checked_sub(1).map(|it| left[pool_of(node)] = it).is_some();
        let emptiest = Vec::from_iter(candidates.iter().copied().filter(within_budget).take(MAX_CANDIDATES));
        let (mut low, mut high, mut best) = (2, emptiest.len(), &[][..]);
        while low <= high {
            let count = low.midpoint(high);
            match cheaper_node(&mut packing, &emptiest[..count], offers) {
                Some(_) => (best, low) = (&emptiest[..count], count + 1),
                None => high = count - 1,
            }
        }
        if best.is_empty() {
            let parts = candidates.chunks(MAX_CANDIDATES);
            let mut singles = parts.clone().nth(round % parts.len().max(1)).unwrap_or_default().chunks(1);
            best = singles.find(|node| cheaper_node(&mut packing, node, offers).is_some()).unwrap_or_default();
        }
        best.iter().map(|node| node.id).collect()
    }

    /// The node that would replace `ids`, if they may all still be disrupted.
    pub fn replacement_for(&self, ids: &[NodeId], offers: Offers<'_>) -> Option<Offering> {
        let nodes = Vec::from_iter(self.disruptable(true).filter(|node| ids.contains(&node.id)));
        cheaper_node(&mut Packing::new(self.cluster, self.headroom), &nodes, offers)
            .filter(|_| nodes.len() == ids.len())
    }

    fn rules(&self, node: &NodeInfo) -> Option<&'a Rules> {
        self.pools[self.cluster.type_of(node).pool].as_ref()
    }

    /// The candidates that are empty, or else those that are `occupied` by pods which may all be evicted.
    fn disruptable(&self, occupied: bool) -> impl Iterator<Item = &'a NodeInfo> {
        let may_go =
            |pod: &Pod| self.cluster.tenant(pod).may_evict && !self.cluster.tenant(pod).protects(pod, self.cluster.now);
        self.candidates.iter().copied().filter(move |node| match occupied {
            false => node.is_empty(),
            true => {
                !node.is_empty()
                    && self.rules(node).is_some_and(|rules| rules.consolidation != Consolidation::WhenEmpty)
                    && node.pods.iter().all(may_go)
            }
        })
    }

    /// For each pool, the nodes that its budgets allow to be disrupted, less those that are leaving or lost.
    fn budgets(&self, occupied: bool) -> Vec<u32> {
        let mut counts = vec![(0, 0); self.pools.len()];
        for node in self.cluster.nodes.iter().filter(|node| node.phase != NodePhase::Provisioning) {
            let (initialised, disrupted) = &mut counts[self.cluster.type_of(node).pool];
            (*initialised, *disrupted) = (*initialised + 1, *disrupted + u32::from(node.phase != NodePhase::Ready));
        }
        let ClusterView { now, calendar, .. } = self.cluster;
        let budget = |(rules, (initialised, disrupted)): (&Option<Rules>, (u32, u32))| {
            rules
                .as_ref()
                .map_or(0, |rules| rules.budget(occupied, initialised, now, calendar).saturating_sub(disrupted))
        };
        self.pools.iter().zip(counts).map(budget).collect()
    }

    /// Under `Balanced`, a pool's total price and its total disruption cost.
    fn totals_if_balanced(&self, pool: usize) -> Option<(f64, f64)> {
        self.pools[pool].as_ref().filter(|rules| rules.consolidation == Consolidation::Balanced)?;
        let nodes = self.cluster.nodes.iter().filter(|node| self.cluster.type_of(node).pool == pool);
        Some(nodes.fold((0.0, 0.0), |(cost, disruption), node| {
            (cost + self.cluster.type_of(node).relative_price(), disruption + disruption_cost(node))
        }))
    }
}

/// The node and each of its pods count as one.
fn disruption_cost(node: &NodeInfo) -> f64 {
    (1 + node.active_pods().count()) as f64
}

/// Whether a node's share of its pool's cost is at least half of its share of the pool's disruption.
fn is_worth_removing(cost_share: f64, disruption_share: f64) -> bool {
    2.0 * cost_share >= disruption_share * (1.0 - 1e-9)
}

/// The one node, cheaper than `nodes` together, that takes those of their pods which fit on no other.
fn cheaper_node(packing: &mut Packing<'_>, nodes: &[&NodeInfo], offers: Offers<'_>) -> Option<Offering> {
    let cluster = packing.cluster;
    let price = nodes.iter().map(|node| cluster.type_of(node).relative_price()).sum::<f64>();
    // Replacing spot nodes by another is behind a feature gate that is off by default.
    let are_spot = nodes.iter().all(|node| cluster.type_of(node).is_spot);
    let is_better = |offering| {
        let node_type = cluster.spec.type_of(offering);
        node_type.relative_price() < price * (1.0 - 1e-9) && !(are_spot && node_type.is_spot) && offers(offering)
    };
    cluster.spec.offerings().find(|&offering| is_better(offering))?;
    packing.reset();
    let mut pods = nodes.iter().map(|node| packing.remove_node(node)).collect::<Option<Vec<_>>>()?.concat();
    sort_largest_first(&mut pods, cluster);
    let pods = packing.place_all(pods.into_iter().chain(packing.headroom.placeholders(cluster)));
    let mut claims = Claims::new(packing);
    let all_fit = pods.iter().all(|pod| claims.place(pod, &is_better) && claims.all.len() == 1);
    claims.offerings().pop().filter(|_| all_fit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn balanced_keeps_a_node_with_over_twice_the_mean_disruption() {
        // Four nodes with eight pods make a disruption of 12, or 3 a node. A node with five pods has 6.
        assert_eq!([6.0, 7.0].map(|disruption| is_worth_removing(0.25, disruption / 12.0)), [true, false]);
    }
}
