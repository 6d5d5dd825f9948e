//! A node autoscaler's scheduling simulation: first-fit bin packing of pods onto the nodes that exist.

use std::collections::{BTreeMap, BTreeSet};

use super::headroom::NodeHeadroom;
use super::view::{ClusterView, NodeInfo, NodePhase, Pod};
use crate::scenario::placement::PerNode;
use crate::scenario::resources::Resources;
use crate::scenario::service_id::ServiceId;
use crate::scenario::zones::ZoneSet;
use crate::units::Time;

/// Nodes are known by their index in the cluster's list.
pub(super) struct Packing<'a> {
    pub cluster: ClusterView<'a>,
    pub headroom: NodeHeadroom,
    pub spread: Spread,
    /// No pod requests less of either resource than this.
    pub smallest_pod: Resources,
    /// The free resources of each node.
    free: Vec<Resources>,
    /// The nodes that are staying and have room for the smallest pod, so that no search visits a full node.
    open: BTreeSet<usize>,
    /// For each size of pod, the first node that may have room for it.
    first_with_room: BTreeMap<Resources, usize>,
    /// How many nodes of each pool are neither leaving nor removed.
    staying: Vec<u32>,
    /// The pods that the simulation has put on each node.
    added: BTreeMap<usize, Vec<Pod>>,
    /// What has been done so far, so that a trial can be taken back.
    journal: Vec<Change>,
}

enum Change {
    Placed(usize),
    Removed(usize),
}

/// The pods in each zone, for the services whose counts a simulation must follow.
#[derive(Clone, Default)]
pub(super) struct Spread(BTreeMap<ServiceId, Vec<u32>>);

impl Spread {
    /// The zones in which `pod` may be placed. The first nodes are chosen so that every service can spread evenly.
    pub fn open_zones(&self, cluster: ClusterView<'_>, pod: &Pod) -> ZoneSet {
        let tenant = cluster.tenant(pod);
        let by_zone = self.0.get(&pod.service).unwrap_or(&tenant.by_zone);
        let open = tenant.open_zones(by_zone, cluster.lost_zones);
        if cluster.now > Time::BEFORE_START {
            return open;
        }
        let fewest = tenant.zones.iter(by_zone.len()).map(|zone| by_zone[zone]).min();
        open & (0..by_zone.len()).filter(|&zone| Some(by_zone[zone]) == fewest).collect()
    }

    pub fn add(&mut self, cluster: ClusterView<'_>, pod: &Pod, zone: usize, pods: i32) {
        let tenant = cluster.tenant(pod);
        if tenant.placement.rules.constrains_zones() || cluster.now == Time::BEFORE_START {
            let count = &mut self.0.entry(pod.service).or_insert_with(|| tenant.by_zone.clone())[zone];
            *count = count.strict_add_signed(pods);
        }
    }
}

impl<'a> Packing<'a> {
    pub fn new(cluster: ClusterView<'a>, headroom: NodeHeadroom) -> Self {
        let on_nodes = cluster.tenants.iter().filter(|tenant| tenant.zones != ZoneSet::NONE);
        let smallest_pod = on_nodes.map(|tenant| tenant.smallest).reduce(Resources::each_min).unwrap_or_default();
        let free_on = |node: &NodeInfo| cluster.type_of(node).allocatable().less(node.used + node.reserved);
        let free = Vec::from_iter(cluster.nodes.iter().map(free_on));
        let takes_pods =
            |&index: &usize| matches!(cluster.nodes[index].phase, NodePhase::Ready | NodePhase::Provisioning);
        Self {
            cluster,
            headroom,
            spread: Spread::default(),
            smallest_pod,
            open: (0..free.len()).filter(|&index| smallest_pod.fits(free[index])).filter(takes_pods).collect(),
            free,
            first_with_room: BTreeMap::new(),
            staying: cluster.pools.iter().map(|pool| pool.all_staying()).collect(),
            added: BTreeMap::new(),
            journal: Vec::new(),
        }
    }

    /// Places as many of `pods` as fit, and returns the others.
    pub fn place_all(&mut self, pods: impl IntoIterator<Item = Pod>) -> Vec<Pod> {
        pods.into_iter().filter(|&pod| !self.place(pod)).collect()
    }

    /// Whether the nodes that are staying in the pool of `node` are the fewest that it may have.
    pub fn is_at_minimum(&self, node: &NodeInfo) -> bool {
        let pool = self.cluster.type_of(node).pool;
        self.staying[pool] <= self.headroom.min_of(self.cluster, pool)
    }

    /// Removes a node from the simulation if its pods and the headroom fit on the others, and returns whether it did.
    /// Only the pods that `must_move` need room.
    pub fn try_remove_node(&mut self, node: &NodeInfo, must_move: impl Fn(&Pod) -> bool) -> bool {
        let start = self.journal.len();
        let Some(pods) = self.remove_node(node) else { return false };
        let mut fits = pods.into_iter().filter(must_move).all(|pod| self.place(pod));
        let without_headroom = self.journal.len();
        // Placeholders only show that there is room, and never stay.
        fits = fits && self.headroom.placeholders(self.cluster).all(|pod| self.place(pod));
        self.undo_to(if fits { without_headroom } else { start });
        fits
    }

    /// Removes a node from the simulation, unless its pool is at its minimum. Returns its pods, which then have no node.
    pub fn remove_node(&mut self, node: &NodeInfo) -> Option<Vec<Pod>> {
        let index = self.cluster.index_of(node.id).filter(|_| !self.is_at_minimum(node))?;
        self.open.remove(&index);
        self.staying[self.cluster.type_of(node).pool] -= 1;
        self.journal.push(Change::Removed(index));
        let pods = Vec::from_iter(self.pods_on(index).copied());
        pods.iter().for_each(|pod| self.spread.add(self.cluster, pod, node.offering.zone, -1));
        Some(pods)
    }

    /// Takes back everything that has been done.
    pub fn reset(&mut self) {
        self.undo_to(0);
    }

    fn undo_to(&mut self, length: usize) {
        for change in self.journal.split_off(length).into_iter().rev() {
            let (Change::Placed(index) | Change::Removed(index)) = change;
            let node = &self.cluster.nodes[index];
            if let Change::Removed(_) = change {
                self.staying[self.cluster.type_of(node).pool] += 1;
                for pod in node.active_pods().chain(self.added.get(&index).into_iter().flatten()) {
                    self.spread.add(self.cluster, pod, node.offering.zone, 1);
                }
            } else if let Some(pod) = self.added.get_mut(&index).and_then(Vec::pop) {
                self.spread.add(self.cluster, &pod, node.offering.zone, -1);
                self.free[index] = self.free[index] + pod.requests;
            }
            if self.smallest_pod.fits(self.free[index]) {
                self.open.insert(index);
                let fitting = self.first_with_room.iter_mut().filter(|(size, _)| size.fits(self.free[index]));
                fitting.for_each(|(_, first)| *first = index.min(*first));
            }
        }
    }

    fn pods_on(&self, index: usize) -> impl Iterator<Item = &Pod> {
        self.cluster.nodes[index].active_pods().chain(self.added.get(&index).into_iter().flatten())
    }

    /// Places a pod on the first node that can take it, and returns whether there is one.
    fn place(&mut self, pod: Pod) -> bool {
        let first = self.first_with_room.entry(pod.requests).or_default();
        let has_room = |&index: &usize| pod.requests.fits(self.free[index]);
        *first = self.open.range(*first..).copied().find(has_room).unwrap_or(self.free.len());
        let (first, placement) = (*first, &self.cluster.tenant(&pod).placement);
        let zones = self.spread.open_zones(self.cluster, &pod);
        let is_allowed = |&index: &usize| {
            let offering = self.cluster.nodes[index].offering;
            placement.allows(offering)
                && zones.contains(offering.zone)
                && (placement.rules.per_node != PerNode::One || self.pods_on(index).all(|it| it.service != pod.service))
        };
        let Some(index) = self.open.range(first..).copied().filter(has_room).find(is_allowed) else { return false };
        self.free[index] = self.free[index] - pod.requests;
        if !self.smallest_pod.fits(self.free[index]) {
            self.open.remove(&index);
        }
        self.spread.add(self.cluster, &pod, self.cluster.nodes[index].offering.zone, 1);
        self.added.entry(index).or_default().push(pod);
        self.journal.push(Change::Placed(index));
        true
    }
}
