//! Plans new nodes for the pods that fit on none: first-fit bin packing onto nodes whose type is not yet chosen.

use std::cmp::Reverse;

use super::packing::{Packing, Spread};
use super::view::{ClusterView, Pod, PoolUsage};
use crate::scenario::cluster::Offering;
use crate::scenario::placement::PerNode;
use crate::scenario::resources::Resources;
use crate::scenario::service_id::ServiceId;

/// Which offerings a node autoscaler is willing to ask for.
pub(super) type Offers<'a> = &'a dyn Fn(Offering) -> bool;

pub(super) struct Claims<'a> {
    packing: &'a Packing<'a>,
    spread: Spread,
    /// The pools as they would be with the claims.
    pools: Vec<PoolUsage>,
    pub all: Vec<Claim>,
    /// The claims that may have room for another pod.
    open: Vec<usize>,
}

/// A node that is to be launched.
pub(super) struct Claim {
    zone: usize,
    /// The types, all of one pool, that could still hold the pods.
    kinds: Vec<usize>,
    pub used: Resources,
    pub pods: Vec<ServiceId>,
}

/// Puts the pods of the services with the largest requests first.
pub(super) fn sort_largest_first(pods: &mut [Pod], cluster: ClusterView<'_>) {
    pods.sort_by_key(|pod| Reverse(cluster.tenant(pod).template));
}

impl<'a> Claims<'a> {
    pub fn new(packing: &'a Packing<'a>) -> Self {
        let (spread, pools) = (packing.spread.clone(), packing.cluster.pools.to_vec());
        Self { packing, spread, pools, all: Vec::new(), open: Vec::new() }
    }

    /// Finds room for as many of `pods` as the pools' limits allow, and returns the others.
    pub fn place_all(&mut self, pods: &[Pod], offers: Offers<'_>) -> Vec<Pod> {
        pods.iter().copied().filter(|pod| !self.place(pod, offers)).collect()
    }

    /// Adds empty nodes to the pools that are below their minimum.
    pub fn fill_minimums(&mut self, offers: Offers<'_>) {
        let Packing { cluster, headroom, .. } = *self.packing;
        for pool in 0..self.pools.len() {
            let is_offered = |offering| cluster.spec.type_of(offering).pool == pool && offers(offering);
            while self.pools[pool].all_staying() < headroom.min_of(cluster, pool) && self.claim(&is_offered) {}
        }
    }

    /// What to launch for each claim: of the types that are left, spot before on-demand, and then the cheapest.
    pub fn offerings(&self) -> Vec<Offering> {
        let rank = |kind: &usize| {
            let node_type = &self.packing.cluster.spec.types[*kind];
            (!node_type.is_spot, node_type.relative_price().to_bits())
        };
        let cheapest =
            |claim: &Claim| Some(Offering { kind: claim.kinds.iter().copied().min_by_key(rank)?, zone: claim.zone });
        self.all.iter().filter_map(cheapest).collect()
    }

    /// Puts a pod on the first claim that can take it, or on a new one. Returns whether it could.
    pub fn place(&mut self, pod: &Pod, offers: Offers<'_>) -> bool {
        let Packing { cluster, smallest_pod, .. } = *self.packing;
        let (placement, zones) = (&cluster.tenant(pod).placement, self.spread.open_zones(cluster, pod));
        let holds = |offering: Offering, used: Resources| {
            placement.allows(offering) && (used + pod.requests).fits(cluster.spec.type_of(offering).allocatable())
        };
        let takes_pod = |&index: &usize| {
            let Claim { zone, ref kinds, used, ref pods } = self.all[index];
            zones.contains(zone)
                && kinds.iter().any(|&kind| holds(Offering { kind, zone }, used))
                && (placement.rules.per_node != PerNode::One || !pods.contains(&pod.service))
        };
        let position = match self.open.iter().position(takes_pod) {
            Some(position) => position,
            None if self.claim(&|it| zones.contains(it.zone) && holds(it, Resources::default()) && offers(it)) => {
                self.open.len() - 1
            }
            None => return false,
        };
        let Claim { zone, kinds, used, pods } = &mut self.all[self.open[position]];
        kinds.retain(|&kind| holds(Offering { kind, zone: *zone }, *used));
        *used = *used + pod.requests;
        pods.push(pod.service);
        self.spread.add(cluster, pod, *zone, 1);
        if !kinds.iter().any(|&kind| (*used + smallest_pod).fits(cluster.spec.types[kind].allocatable())) {
            self.open.remove(position);
        }
        true
    }

    /// Opens a claim in the pool of the highest weight, in the zone where that pool has the fewest nodes. Returns whether
    /// the limits allow one.
    fn claim(&mut self, offers: Offers<'_>) -> bool {
        let spec = self.packing.cluster.spec;
        let is_within_limits = |&offering: &Offering| {
            let node_type = spec.type_of(offering);
            node_type.zones.contains(offering.zone) && self.pools[node_type.pool].has_room_for(node_type, spec)
        };
        let possible = Vec::from_iter(spec.offerings().filter(is_within_limits).filter(|&it| offers(it)));
        let place_of = |offering: &Offering| (spec.type_of(*offering).pool, offering.zone);
        let rank =
            |&(pool, zone): &(usize, usize)| (Reverse(spec.pools[pool].weight), pool, self.pools[pool].staying[zone]);
        let Some((pool, zone)) = possible.iter().map(place_of).min_by_key(rank) else { return false };
        let kinds = Vec::from_iter(possible.iter().filter(|it| place_of(it) == (pool, zone)).map(|it| it.kind));
        // Until its type is known, a claim counts against the limits as the largest that it could be.
        let largest = kinds.iter().map(|&kind| spec.types[kind].size).max().unwrap_or_default();
        let usage = &mut self.pools[pool];
        (usage.nodes, usage.size) = (usage.nodes + 1, usage.size + largest);
        usage.staying[zone] += 1;
        self.open.push(self.all.len());
        self.all.push(Claim { zone, kinds, used: Resources::default(), pods: Vec::new() });
        true
    }
}

/// Whether an offering's pool has no `count`, so that it starts with as many nodes as the initial pods need.
pub(super) fn is_sized_for_pods(cluster: ClusterView<'_>, offering: Offering) -> bool {
    cluster.spec.pools[cluster.spec.type_of(offering).pool].count.is_none()
}
