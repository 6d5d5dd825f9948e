//! Kubernetes' Cluster Autoscaler. Each type of node is a node group, whose zones it keeps even.

use std::collections::BTreeMap;

use super::claims::{Claims, Offers, is_sized_for_pods, sort_largest_first};
use super::controller::{NodeController, NodeOperation};
use super::expander::{Expander, Expansion};
use super::headroom::NodeHeadroom;
use super::packing::Packing;
use super::view::{ClusterView, NodeInfo, NodePhase, Pod};
use crate::policy::fleet_view::NodeId;
use crate::random::{RandomSource, RandomStream};
use crate::scenario::cluster::Offering;
use crate::scenario::placement::PodEviction;
use crate::units::{Span, Time};

/// Scale-up waits until the oldest pending pod is this old, since more pods are likely to follow it.
const NEW_POD_BUFFER: Span = Span::of_seconds(2);
const BACKOFF_RESET: Span = Span::of_seconds(3 * 3600);
const MAX_REMOVED_AT_ONCE: usize = 10;
/// A pod with a priority below this gets no node, and keeps none.
const EXPENDABLE_BELOW: i32 = -10;

#[derive(Clone)]
pub(crate) struct Flags {
    pub headroom: NodeHeadroom,
    /// `--scan-interval`.
    pub scan: Span,
    pub new_pod_delay: Span,
    /// `--scale-down-utilization-threshold`.
    pub utilization: f64,
    /// `--scale-down-unneeded-time`.
    pub unneeded: Span,
    pub delay_after_add: Span,
    pub backoff: Span,
    pub max_backoff: Span,
    /// `--unremovable-node-recheck-timeout`.
    pub recheck: Span,
    /// `--skip-nodes-with-local-storage`.
    pub skip_local_storage: bool,
    /// `--expander`. Each breaks the ties of the one before. Empty means `least-waste`.
    pub expanders: Vec<Expander>,
}

impl Flags {
    pub const DEFAULT: Self = Self {
        headroom: NodeHeadroom::DEFAULT,
        scan: Span::of_seconds(10),
        new_pod_delay: Span::ZERO,
        utilization: 0.5,
        unneeded: Span::of_seconds(600),
        delay_after_add: Span::of_seconds(600),
        backoff: Span::of_seconds(300),
        max_backoff: Span::of_seconds(1800),
        recheck: Span::of_seconds(300),
        skip_local_storage: true,
        expanders: Vec::new(),
    };
}

pub(crate) struct ClusterAutoscaler {
    flags: Flags,
    last_scale_up: Time,
    /// When the last scale-up of an offering failed, and the backoff from that time.
    failures: BTreeMap<Offering, (Time, Span)>,
    /// When each unneeded node became unneeded.
    unneeded: BTreeMap<NodeId, Time>,
    /// When each node whose pods could not be moved is next looked at.
    unremovable: BTreeMap<NodeId, Time>,
    rng: RandomStream,
}

impl NodeController for ClusterAutoscaler {
    fn wake(&mut self, cluster: ClusterView<'_>, operations: &mut Vec<NodeOperation>) -> Time {
        let now = cluster.now;
        for (offering, state) in cluster.spec.offerings().zip(cluster.offerings) {
            self.record_failure(offering, state.failed_at);
        }
        for node in self.flags.headroom.overdue(cluster) {
            operations.push(NodeOperation::GiveUp(node.id));
            self.record_failure(node.offering, now);
        }
        if is_unhealthy(cluster) {
            self.unneeded.clear();
            return now + self.flags.scan;
        }

        let is_old_enough = |pod: &Pod| {
            pod.since + self.flags.new_pod_delay.max(cluster.tenant(pod).placement.rules.scale_up_delay) <= now
        };
        let pending =
            Vec::from_iter(cluster.pending().filter(is_old_enough).filter(|pod| !is_expendable(cluster, pod)));
        let oldest = pending.iter().map(|pod| pod.since).min();
        let nodes = self.scale_up(cluster, pending);
        if nodes.is_empty() {
            self.scale_down(cluster, operations);
        } else if let Some(oldest) = oldest.filter(|&oldest| now < oldest + NEW_POD_BUFFER) {
            return oldest + NEW_POD_BUFFER;
        } else {
            self.last_scale_up = now;
            operations.push(NodeOperation::Add(nodes));
        }
        now + self.flags.scan
    }

    fn first_nodes(&mut self, cluster: ClusterView<'_>) -> Vec<Offering> {
        let mut pods = Vec::from_iter(cluster.pending().filter(|pod| !is_expendable(cluster, pod)));
        sort_largest_first(&mut pods, cluster);
        let packing = Packing::new(cluster, NodeHeadroom::DEFAULT);
        let expansions = expansions(&packing, &pods, &|offering| is_sized_for_pods(cluster, offering));
        self.choose(expansions, cluster)
    }
}

fn is_expendable(cluster: ClusterView<'_>, pod: &Pod) -> bool {
    cluster.tenant(pod).priority() < EXPENDABLE_BELOW
}

/// Whether so many nodes are unready that the autoscaler stops: `--ok-total-unready-count` and
/// `--max-total-unready-percentage`.
fn is_unhealthy(cluster: ClusterView<'_>) -> bool {
    let unready = cluster.nodes.iter().filter(|node| node.phase == NodePhase::Lost).count();
    unready > 3 && 100 * unready > 45 * cluster.nodes.len()
}

/// What each type of node could do for `pods` on its own.
fn expansions(packing: &Packing<'_>, pods: &[Pod], offers: Offers<'_>) -> Vec<Expansion> {
    let of_type = |kind| {
        let (mut claims, offers) = (Claims::new(packing), |it: Offering| it.kind == kind && offers(it));
        claims.place_all(pods, &offers);
        Expansion::of(&claims)
    };
    (0..packing.cluster.spec.types.len()).filter_map(of_type).collect()
}

impl ClusterAutoscaler {
    pub fn new(flags: Flags, seed: u64) -> Self {
        let (failures, unneeded, unremovable) = Default::default();
        let rng = RandomStream::new(seed, RandomSource::Expander);
        Self { flags, last_scale_up: Time::BEFORE_START, failures, unneeded, unremovable, rng }
    }

    /// Records a failed scale-up, and updates the backoff. Only time resets the backoff, not a success.
    fn record_failure(&mut self, offering: Offering, at: Time) {
        let (last, backoff) = self.failures.get(&offering).copied().unwrap_or((Time::BEFORE_START, Span::ZERO));
        if at > last {
            let next = match at - last {
                since if since >= BACKOFF_RESET => self.flags.backoff,
                since if since >= backoff => (backoff * 2).min(self.flags.max_backoff),
                _ => backoff,
            };
            self.failures.insert(offering, (at, next));
        }
    }

    /// The nodes to add now: those of one node group for the pods and the headroom, and then any that a minimum lacks.
    fn scale_up(&mut self, cluster: ClusterView<'_>, mut pods: Vec<Pod>) -> Vec<Offering> {
        let headroom = self.flags.headroom;
        if pods.is_empty() && !headroom.may_be_short(cluster) {
            return Vec::new();
        }
        sort_largest_first(&mut pods, cluster);
        let mut packing = Packing::new(cluster, headroom);
        let pods = packing.place_all(pods.into_iter().chain(headroom.placeholders(cluster)));
        let backed_off = self.failures.iter().filter(|(_, (at, backoff))| cluster.now < *at + *backoff);
        let backed_off = Vec::from_iter(backed_off.map(|(&offering, _)| offering));
        let offers = |offering| !backed_off.contains(&offering);
        let kind = self.choose(expansions(&packing, &pods, &offers), cluster).first().map(|it| it.kind);
        let mut claims = Claims::new(&packing);
        claims.place_all(&pods, &|offering| Some(offering.kind) == kind && offers(offering));
        claims.fill_minimums(&offers);
        claims.offerings()
    }

    fn choose(&mut self, mut expansions: Vec<Expansion>, cluster: ClusterView<'_>) -> Vec<Offering> {
        let expanders =
            if self.flags.expanders.is_empty() { &[Expander::LeastWaste] } else { &self.flags.expanders[..] };
        expanders.iter().for_each(|expander| expander.keep_best(&mut expansions, cluster));
        match expansions.len() {
            0 => Vec::new(),
            count => expansions.swap_remove(self.rng.below(count as u32) as usize).nodes,
        }
    }

    /// The most restrictive eviction setting among the pods on a node.
    fn eviction(&self, cluster: ClusterView<'_>, node: &NodeInfo) -> PodEviction {
        let of_pod = |pod: &Pod| {
            let tenant = cluster.tenant(pod);
            match tenant.placement.rules.safe_to_evict {
                Some(eviction) if eviction != PodEviction::Allowed => eviction,
                None if tenant.placement.rules.has_local_storage && self.flags.skip_local_storage => {
                    PodEviction::Blocked
                }
                _ => PodEviction::Allowed,
            }
        };
        node.pods.iter().map(of_pod).max().unwrap_or(PodEviction::Allowed)
    }

    /// Finds the nodes that are underutilised and could be emptied, and notes since when each has been so.
    fn update_unneeded<'a>(&mut self, cluster: ClusterView<'a>) -> Vec<&'a NodeInfo> {
        let now = cluster.now;
        self.unremovable.retain(|_, &mut recheck_at| now < recheck_at);
        let is_candidate = |node: &&NodeInfo| {
            let node_type = cluster.type_of(node);
            node.phase == NodePhase::Ready
                && (node.used + node.reserved + node_type.overhead).dominant_share(node_type.size)
                    <= self.flags.utilization
                && !self.unremovable.contains_key(&node.id)
        };
        let unneeded_since = |node: &NodeInfo| self.unneeded.get(&node.id).copied().unwrap_or(now);
        let mut candidates =
            Vec::from_iter(cluster.nodes.iter().filter(is_candidate).map(|it| (unneeded_since(it), it)));
        // Among equally used nodes, those already unneeded go first, so that they stay unneeded.
        candidates.sort_by_key(|&(since, node)| (node.used, since));
        if !candidates.is_empty() {
            let mut packing = Packing::new(cluster, self.flags.headroom);
            candidates.retain(|(_, node)| !packing.is_at_minimum(node) && self.is_removable(&mut packing, node));
        }
        self.unneeded = candidates.iter().map(|&(since, node)| (node.id, since)).collect();
        candidates.into_iter().map(|(_, node)| node).collect()
    }

    fn is_removable(&mut self, packing: &mut Packing<'_>, node: &NodeInfo) -> bool {
        let cluster = packing.cluster;
        let is_removable = match self.eviction(cluster, node) {
            PodEviction::Allowed => {
                node.pods.iter().all(|pod| cluster.tenant(pod).may_evict)
                    && packing.try_remove_node(node, |pod| !is_expendable(cluster, pod))
            }
            PodEviction::Blocked => false,
            PodEviction::OnCompletion => true,
        };
        if !is_removable {
            self.unremovable.insert(node.id, cluster.now + self.flags.recheck);
        }
        is_removable
    }

    fn scale_down(&mut self, cluster: ClusterView<'_>, operations: &mut Vec<NodeOperation>) {
        let (now, mut candidates) = (cluster.now, self.update_unneeded(cluster));
        if now < self.last_scale_up + self.flags.delay_after_add {
            return;
        }
        candidates.retain(|node| now > self.unneeded[&node.id] + self.flags.unneeded);
        let (empty, occupied): (Vec<&NodeInfo>, Vec<&NodeInfo>) =
            candidates.into_iter().partition(|node| node.is_empty());
        let is_draining = || cluster.nodes.iter().any(|node| node.phase == NodePhase::Draining);
        let to_drain = occupied.into_iter().find(|node| self.eviction(cluster, node) == PodEviction::Allowed);
        let to_remove = empty.into_iter().chain(to_drain.filter(|_| !is_draining())).take(MAX_REMOVED_AT_ONCE);
        operations.extend(to_remove.map(|node| NodeOperation::Remove(node.id)));
    }
}
