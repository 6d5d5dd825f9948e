//! The life cycle of nodes, from create to deletion, and the pods on each.
//!
//! A run has about as many events as pods, so no method that a pod's event calls may visit every node.

use std::collections::{BTreeMap, BTreeSet};

use crate::measure::cluster::ClusterTotals;
use crate::policy::fleet_view::{NodeId, ReplicaId};
use crate::policy::nodes::view::{NodeInfo, NodePhase, OfferingState, Pod, PodState, PoolUsage};
use crate::scenario::cluster::{ClusterSpec, Offering};
use crate::scenario::fault::CreateMode;
use crate::scenario::resources::Resources;
use crate::scenario::service_id::ServiceId;
use crate::units::Time;

/// The scheduler's score of a node. Lower is better.
pub(super) type Score = u64;

pub(super) struct NodeSet {
    pub spec: ClusterSpec,
    /// The nodes as the node autoscaler sees them, oldest first. Change one only through [`Self::update`].
    pub all: Vec<NodeInfo>,
    /// The state of each node that the autoscaler cannot see, at the same index as in `all`.
    states: Vec<NodeState>,
    /// For each offering, the ready nodes by the requests on them. Pods of a few sizes leave few distinct values.
    ready: Vec<BTreeMap<(Score, Resources), BTreeSet<NodeId>>>,
    /// When each node that is on its way out began to leave.
    pub leaving: BTreeMap<NodeId, Time>,
    /// When each node that is provisioning, lost or reclaimed changes phase.
    deadlines: BTreeSet<(Time, NodeId)>,
    pub pools: Vec<PoolUsage>,
    pub offerings: Vec<OfferingState>,
    /// The nodes of each pool that are paid for.
    pub billed: Vec<u32>,
    /// The nodes' worth of room that pods have requested, in billionths so that the running sum is exact.
    allocated_billionths: i64,
    pub next_id: NodeId,
    pub totals: ClusterTotals,
    /// Whether a node has come, gone or changed phase since this was last cleared.
    pub has_changed: bool,
}

struct NodeState {
    deadline: Time,
    /// How the node's create is going to fail, if it is.
    failure: Option<CreateMode>,
    /// When the image pull finishes, for each service that has had a pod here.
    images: Vec<(ServiceId, Time)>,
}

impl NodeSet {
    pub fn new(spec: ClusterSpec, totals: ClusterTotals) -> Self {
        let (offerings, pools, never) = (spec.offerings().count(), spec.pools.len(), Time::BEFORE_START);
        Self {
            all: Vec::new(),
            states: Vec::new(),
            ready: vec![BTreeMap::new(); offerings],
            leaving: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            pools: vec![PoolUsage { nodes: 0, size: Resources::default(), staying: vec![0; spec.zones] }; pools],
            offerings: vec![OfferingState { nodes: 0, ready: 0, failed_at: never, reclaimed_at: never }; offerings],
            billed: vec![0; pools],
            allocated_billionths: 0,
            next_id: 0,
            totals,
            has_changed: false,
            spec,
        }
    }

    /// The billed capacity that no pod has requested, in nodes.
    pub fn unallocated_nodes(&self) -> f64 {
        (f64::from(self.billed.iter().sum::<u32>()) - self.allocated_billionths as f64 / 1e9).max(0.0)
    }

    pub fn next_event(&self) -> Time {
        self.deadlines.first().map_or(Time::NEVER, |&(at, _)| at)
    }

    pub fn index_of(&self, id: NodeId) -> Option<usize> {
        self.all.binary_search_by_key(&id, |node| node.id).ok()
    }

    pub fn state_of(&mut self, offering: Offering) -> &mut OfferingState {
        &mut self.offerings[self.spec.index(offering)]
    }

    /// Whether the limits of its pool leave room for one more node of an offering.
    pub fn has_room_for(&self, offering: Offering) -> bool {
        let node_type = self.spec.type_of(offering);
        self.pools[node_type.pool].has_room_for(node_type, &self.spec)
    }

    /// Adds a node that becomes ready at `deadline` or, if its create has a `failure`, is given up then.
    pub fn push(&mut self, now: Time, offering: Offering, deadline: Time, failure: Option<CreateMode>) {
        let (id, nothing, phase) = (self.next_id, Resources::default(), NodePhase::Provisioning);
        self.next_id += 1;
        let (used, reserved, pods) = (nothing, nothing, Vec::new());
        self.all.push(NodeInfo { id, offering, requested: now, phase, used, reserved, last_pod_event: now, pods });
        self.states.push(NodeState { deadline, failure, images: Vec::new() });
        self.deadlines.insert((deadline, id));
        self.count_node(now, self.all.len() - 1, 1);
        self.index_node(self.all.len() - 1, 1);
    }

    /// Changes the phase of the nodes whose deadline has come.
    pub fn process_due(&mut self, now: Time) {
        while self.next_event() <= now
            && let Some(index) = self.deadlines.first().and_then(|&(_, id)| self.index_of(id))
        {
            let phase = match self.all[index].phase {
                NodePhase::Provisioning if self.states[index].failure.is_none() => NodePhase::Ready,
                NodePhase::Provisioning => {
                    self.state_of(self.all[index].offering).failed_at = now;
                    NodePhase::GivenUp
                }
                _ => NodePhase::GivenUp,
            };
            self.all[index].last_pod_event = now;
            self.set_phase(now, index, phase, Time::NEVER);
        }
    }

    /// `deadline` is when a node in the new phase is given up.
    pub fn set_phase(&mut self, now: Time, index: usize, phase: NodePhase, deadline: Time) {
        let id = self.all[index].id;
        self.deadlines.remove(&(std::mem::replace(&mut self.states[index].deadline, deadline), id));
        self.deadlines.extend((deadline < Time::NEVER).then_some((deadline, id)));
        self.update(index, |node| node.phase = phase);
        if phase.is_leaving() {
            self.leaving.entry(id).or_insert(now);
        } else {
            self.leaving.remove(&id);
        }
        self.has_changed = true;
    }

    /// Deletes the nodes that are leaving and empty.
    pub fn delete_emptied(&mut self, now: Time) {
        let leaving = self.leaving.keys().rev().filter_map(|&id| self.index_of(id));
        for index in Vec::from_iter(leaving.filter(|&index| self.all[index].is_empty())) {
            self.index_node(index, -1);
            self.count_node(now, index, -1);
            let (id, state) = (self.all.remove(index).id, self.states.remove(index));
            self.leaving.remove(&id);
            self.deadlines.remove(&(state.deadline, id));
        }
    }

    /// The emptiest ready node of an offering that has room for `requests` and `is_wanted`, or the fullest if its pool packs.
    /// Of equal nodes it is the oldest.
    pub fn best_fit(
        &self,
        offering: Offering,
        requests: Resources,
        is_wanted: impl Fn(&NodeInfo) -> bool,
    ) -> Option<(Score, NodeId)> {
        let room = self.spec.type_of(offering).allocatable();
        // No node that is fuller than this has room.
        let fullest = self.score(offering, (1.0 + 1e-9 - requests.least_share(room)).max(0.0));
        let scores = [self.score(offering, 0.0), fullest];
        let (mut best, mut worst) = (None, scores[0].max(scores[1]));
        let from = (scores[0].min(scores[1]), Resources::default());
        for (&(score, used), ids) in self.ready[self.spec.index(offering)].range(from..) {
            if score > worst {
                break;
            }
            let takes_pod = |&&id: &&NodeId| {
                let node = self.index_of(id).map(|index| &self.all[index]);
                node.is_some_and(|node| (used + node.reserved + requests).fits(room) && is_wanted(node))
            };
            if let Some(&id) = (used + requests).fits(room).then(|| ids.iter().find(takes_pod)).flatten() {
                (best, worst) = (Some((score, best.map_or(id, |(_, other)| id.min(other)))), score);
            }
        }
        best
    }

    /// Puts a pod on a node. Returns when its image is there.
    pub fn add_pod(&mut self, now: Time, index: usize, pod: Pod) -> Time {
        let (node, images) = (&self.all[index], &mut self.states[index].images);
        let pulled_at = match images.iter().find(|(service, _)| *service == pod.service) {
            // The first nodes have every image.
            _ if node.requested == Time::BEFORE_START => now,
            Some(&(_, at)) => at.max(now),
            None => images.push_mut((pod.service, now + self.spec.type_of(node.offering).image_pull)).1,
        };
        self.all[index].pods.push(Pod { since: pulled_at.max(pod.since), state: PodState::Running, ..pod });
        self.change_requests(now, index, pod.service, [Resources::default(), pod.requests]);
        pulled_at
    }

    pub fn pod_mut(&mut self, index: usize, service: ServiceId, replica: ReplicaId) -> Option<&mut Pod> {
        self.all[index].pods.iter_mut().find(|pod| (pod.service, pod.replica) == (service, replica))
    }

    /// Takes a pod that has stopped off its node.
    pub fn remove_pod(&mut self, now: Time, index: usize, service: ServiceId, replica: ReplicaId) {
        let pods = &mut self.all[index].pods;
        if let Some(position) = pods.iter().position(|pod| (pod.service, pod.replica) == (service, replica)) {
            let pod = pods.remove(position);
            self.change_requests(now, index, service, [pod.requests, Resources::default()]);
        }
    }

    /// Changes a pod's requests. Returns false, and changes nothing, if its node has no room.
    pub fn resize_pod(
        &mut self,
        now: Time,
        index: usize,
        service: ServiceId,
        replica: ReplicaId,
        to: Resources,
    ) -> bool {
        let (used, room) = (self.all[index].used, self.spec.type_of(self.all[index].offering).allocatable());
        let Some(pod) = self.pod_mut(index, service, replica).filter(|pod| (used - pod.requests + to).fits(room))
        else {
            return false;
        };
        let from = std::mem::replace(&mut pod.requests, to);
        self.change_requests(now, index, service, [from, to]);
        true
    }

    fn change_requests(&mut self, now: Time, index: usize, service: ServiceId, [from, to]: [Resources; 2]) {
        self.update(index, |node| (node.used, node.last_pod_event) = (node.used - from + to, now));
        let (node, node_type) = (&self.all[index], self.spec.type_of(self.all[index].offering));
        self.totals.attribute(now, service, node_type, node_type.share_for(to) - node_type.share_for(from));
        debug_assert!(node.used.fits(node_type.allocatable()), "a node is over-committed");
        debug_assert_eq!(node.used, node.pods.iter().fold(Resources::default(), |sum, pod| sum + pod.requests));
    }

    /// The score of a node of which `share` is requested.
    fn score(&self, offering: Offering, share: f64) -> Score {
        // The bits of a number that is not negative are in the order of its value.
        if self.spec.pools[self.spec.type_of(offering).pool].bin_packs { !share.to_bits() } else { share.to_bits() }
    }

    /// Changes a node, and keeps the indexes and the sums in step.
    fn update(&mut self, index: usize, change: impl FnOnce(&mut NodeInfo)) {
        self.index_node(index, -1);
        change(&mut self.all[index]);
        self.index_node(index, 1);
    }

    /// Adds a node to what depends on its phase and its pods if `sign` is 1, or takes it out if `sign` is -1.
    fn index_node(&mut self, index: usize, sign: i32) {
        let NodeInfo { id, offering, phase, used, .. } = self.all[index];
        let (node_type, position) = (self.spec.type_of(offering), self.spec.index(offering));
        let share = used.dominant_share(node_type.allocatable());
        self.allocated_billionths += i64::from(sign) * (1e9 * share).round() as i64;
        add(&mut self.pools[node_type.pool].staying[offering.zone], sign * i32::from(!phase.is_leaving()));
        if phase == NodePhase::Ready {
            add(&mut self.offerings[position].ready, sign);
            let key = (self.score(offering, share), used);
            let ids = self.ready[position].entry(key).or_default();
            if sign > 0 {
                ids.insert(id);
            } else if ids.remove(&id) && ids.is_empty() {
                self.ready[position].remove(&key);
            }
        }
    }

    /// Counts a node that has come if `sign` is 1, or one that goes if `sign` is -1.
    fn count_node(&mut self, now: Time, index: usize, sign: i32) {
        let offering = self.all[index].offering;
        let node_type = self.spec.type_of(offering);
        let pool = &mut self.pools[node_type.pool];
        pool.size = if sign > 0 { pool.size + node_type.size } else { pool.size - node_type.size };
        add(&mut pool.nodes, sign);
        add(&mut self.offerings[self.spec.index(offering)].nodes, sign);
        if !matches!(self.states[index].failure, Some(CreateMode::Hang(_))) {
            add(&mut self.billed[node_type.pool], sign);
            self.totals.bill(now, node_type, sign);
        }
        self.has_changed = true;
    }
}

fn add(count: &mut u32, change: i32) {
    *count = count.strict_add_signed(change);
}
