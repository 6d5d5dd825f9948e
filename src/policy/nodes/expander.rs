//! Cluster Autoscaler's expanders, which choose the node group to grow.

use super::claims::Claims;
use super::view::ClusterView;
use crate::scenario::cluster::Offering;
use crate::scenario::resources::Resources;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expander {
    LeastWaste,
    MostPods,
    LeastNodes,
    Price,
    Priority,
    Random,
}

/// The nodes of one type that would take some of the pending pods.
pub(super) struct Expansion {
    /// Never empty.
    pub nodes: Vec<Offering>,
    pods: usize,
    requests: Resources,
}

impl Expansion {
    pub fn of(claims: &Claims<'_>) -> Option<Self> {
        (!claims.all.is_empty()).then(|| Self {
            nodes: claims.offerings(),
            pods: claims.all.iter().map(|claim| claim.pods.len()).sum(),
            requests: claims.all.iter().fold(Resources::default(), |sum, claim| sum + claim.used),
        })
    }
}

impl Expander {
    pub const NAMED: [(&str, Self); 6] = [
        ("least-waste", Self::LeastWaste),
        ("most-pods", Self::MostPods),
        ("least-nodes", Self::LeastNodes),
        ("price", Self::Price),
        ("priority", Self::Priority),
        ("random", Self::Random),
    ];

    /// Keeps the expansions that score best.
    pub(super) fn keep_best(self, expansions: &mut Vec<Expansion>, cluster: ClusterView<'_>) {
        let best = expansions.iter().map(|it| self.score(it, cluster)).fold(f64::INFINITY, f64::min);
        expansions.retain(|it| self.score(it, cluster) <= best + 1e-9);
    }

    /// Lower is better.
    fn score(self, expansion: &Expansion, cluster: ClusterView<'_>) -> f64 {
        let (node_type, nodes) = (cluster.spec.type_of(expansion.nodes[0]), expansion.nodes.len() as f64);
        let (size, requests) = (node_type.size, expansion.requests);
        match self {
            Self::LeastWaste => 2.0 - (requests.cores() / size.cores() + requests.gib() / size.gib()) / nodes,
            Self::MostPods => -(expansion.pods as f64),
            Self::LeastNodes => nodes,
            Self::Priority => -f64::from(cluster.spec.pools[node_type.pool].weight),
            Self::Random => 0.0,
            Self::Price => {
                let unit_prices = cluster.spec.types.iter().map(|it| it.relative_price() / it.size.worth());
                let unit_price = unit_prices.fold(f64::INFINITY, f64::min);
                // The price of a small pod is added to both sides, so that a single small pod does not decide.
                let small = unit_price * Resources::new(0.5, 500.0 * 1_048_576.0).worth();
                let overpayment =
                    (nodes * node_type.relative_price() + small) / (unit_price * requests.worth() + small);
                overpayment * unfitness(size.cores(), cluster.nodes.len(), nodes)
            }
        }
    }
}

/// The price expander's penalty on nodes of `cores` that are too small or too large for a cluster of `existing` nodes. It
/// fades as more are `added` at once.
fn unfitness(cores: f64, existing: usize, added: f64) -> f64 {
    let preferred = f64::from(1 << [2, 6, 20, 60, 200].iter().filter(|&&most| existing > most).count());
    ((preferred / cores).max(cores / preferred) - 1.0) * (1.0 - libm::tanh((added - 1.0) / 15.0)) + 1.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_larger_cluster_prefers_larger_nodes_unless_it_adds_many() {
        assert_eq!(
            [2, 3, 7, 21, 61, 201].map(|existing| unfitness(8.0, existing, 1.0)),
            [8.0, 4.0, 2.0, 1.0, 2.0, 4.0]
        );
        assert!(unfitness(8.0, 2, 100.0) < 1.001);
    }
}
