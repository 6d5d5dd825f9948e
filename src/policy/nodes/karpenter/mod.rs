//! Karpenter, which launches the cheapest nodes that hold the pending pods, and disrupts nodes to save money.

mod consolidation;
pub(crate) mod rules;

use super::claims::{Claims, is_sized_for_pods, sort_largest_first};
use super::controller::{NodeController, NodeOperation};
use super::headroom::NodeHeadroom;
use super::packing::Packing;
use super::view::{ClusterView, NodeInfo, NodePhase, Pod};
use crate::policy::fleet_view::NodeId;
use crate::scenario::cluster::Offering;
use crate::units::{Span, Time};
use consolidation::Consolidator;
use rules::Rules;

const POLL_INTERVAL: Span = Span::of_seconds(10);
/// A consolidation is carried out only if it still holds after this long.
const VALIDATION_PERIOD: Span = Span::of_seconds(15);
/// An offering that has failed, or has been reclaimed, is avoided for this long.
const UNAVAILABLE_FOR: Span = Span::of_seconds(180);

pub(crate) struct Karpenter {
    headroom: NodeHeadroom,
    /// The rules of each pool. `None` for a pool that has no NodePool.
    pools: Vec<Option<Rules>>,
    batch: Option<Batch>,
    /// When pending pods were last provisioned for. Only a newer pod opens or extends a batch.
    provisioned_at: Time,
    next_poll: Time,
    polls: usize,
    plan: Plan,
    /// The number of nodes that the run started with, counted at the first poll.
    initial_nodes: Option<usize>,
}

/// The consolidation that is under way.
#[derive(Default)]
enum Plan {
    #[default]
    None,
    /// Delete those of these nodes that are still candidates after the validation period.
    Delete(Vec<NodeId>),
    /// Launch one node in place of these, if that still saves money after the validation period.
    Replace(Vec<NodeId>),
    /// Delete these nodes once their replacement is ready.
    Await { nodes: Vec<NodeId>, replacement: NodeId },
}

/// A batch of pending pods, which closes after a second with no new pod, or ten seconds after it opened.
#[derive(Clone, Copy)]
struct Batch {
    opened: Time,
    latest: Time,
}

impl Batch {
    fn closes(self) -> Time {
        (self.latest + Span::of_seconds(1)).min(self.opened + Span::of_seconds(10))
    }
}

impl NodeController for Karpenter {
    fn wake(&mut self, cluster: ClusterView<'_>, operations: &mut Vec<NodeOperation>) -> Time {
        let now = cluster.now;
        if let Some(latest) = cluster.pending().map(|pod| pod.since).max().filter(|&it| it > self.provisioned_at) {
            self.batch = Some(Batch { opened: self.batch.map_or(now, |batch| batch.opened), latest });
        }
        // Each poll also tries again for pods whose nodes failed.
        if self.batch.map_or(self.next_poll, Batch::closes) <= now {
            let nodes = self.provision(cluster);
            operations.extend((!nodes.is_empty()).then_some(NodeOperation::Add(nodes)));
            (self.batch, self.provisioned_at) = (None, now);
        }
        if self.next_poll <= now {
            operations.extend(self.headroom.overdue(cluster).map(|node| NodeOperation::GiveUp(node.id)));
            operations.extend(self.expired(cluster).into_iter().map(NodeOperation::Remove));
            self.plan = self.consolidate(cluster, operations);
            let is_validating = matches!(self.plan, Plan::Delete(_) | Plan::Replace(_));
            self.next_poll = now + if is_validating { VALIDATION_PERIOD } else { POLL_INTERVAL };
            self.polls += 1;
        }
        self.batch.map_or(self.next_poll, |batch| batch.closes().min(self.next_poll))
    }

    fn first_nodes(&mut self, cluster: ClusterView<'_>) -> Vec<Offering> {
        let mut pods = Vec::from_iter(cluster.pending());
        sort_largest_first(&mut pods, cluster);
        let packing = Packing::new(cluster, NodeHeadroom::DEFAULT);
        let mut claims = Claims::new(&packing);
        claims.place_all(&pods, &|offering| is_sized_for_pods(cluster, offering));
        claims.offerings()
    }
}

/// The pending pods, and those on nodes that the cloud is about to take back.
fn pods_needing_nodes(cluster: ClusterView<'_>) -> impl Iterator<Item = Pod> {
    let reclaimed = cluster.nodes.iter().filter(|node| node.phase == NodePhase::Reclaimed);
    cluster.pending().chain(reclaimed.flat_map(|node| node.active_pods().copied()))
}

impl Karpenter {
    pub fn new(headroom: NodeHeadroom, pools: Vec<Option<Rules>>) -> Self {
        Self {
            headroom,
            pools,
            batch: None,
            provisioned_at: Time::BEFORE_START,
            next_poll: Time::ZERO,
            polls: 0,
            plan: Plan::None,
            initial_nodes: None,
        }
    }

    fn manages(&self, cluster: ClusterView<'_>, offering: Offering) -> bool {
        self.pools[cluster.spec.type_of(offering).pool].is_some()
    }

    fn is_available(&self, cluster: ClusterView<'_>, offering: Offering) -> bool {
        let state = cluster.offerings[cluster.spec.index(offering)];
        self.manages(cluster, offering) && state.failed_at.max(state.reclaimed_at) + UNAVAILABLE_FOR <= cluster.now
    }

    /// The nodes to launch for the pods that need one, and for the headroom.
    fn provision(&self, cluster: ClusterView<'_>) -> Vec<Offering> {
        let mut pods = Vec::from_iter(pods_needing_nodes(cluster));
        if pods.is_empty() && !self.headroom.may_be_short(cluster) {
            return Vec::new();
        }
        sort_largest_first(&mut pods, cluster);
        let mut packing = Packing::new(cluster, self.headroom);
        let pods = packing.place_all(pods.into_iter().chain(self.headroom.placeholders(cluster)));
        let mut claims = Claims::new(&packing);
        let (is_available, is_managed) = (|it| self.is_available(cluster, it), |it| self.manages(cluster, it));
        // An offering that has failed is tried again at once for the pods that nothing else can take.
        let pods = claims.place_all(&pods, &is_available);
        claims.place_all(&pods, &is_managed);
        claims.fill_minimums(&is_available);
        claims.fill_minimums(&is_managed);
        claims.offerings()
    }

    fn expired(&mut self, cluster: ClusterView<'_>) -> Vec<NodeId> {
        let initial = || cluster.nodes.iter().filter(|node| node.requested < Time::ZERO).count();
        let initial_count = *self.initial_nodes.get_or_insert_with(initial);
        let expires = |node: &NodeInfo, age: Span| match node.requested < Time::ZERO {
            // The initial nodes' ages are spread evenly, so they do not all expire at once.
            true => Time::ZERO + Span::nearest(age.seconds() * (f64::from(node.id) + 1.0) / initial_count as f64),
            false => node.requested + age,
        };
        let is_expired = |node: &&NodeInfo| {
            let age = self.pools[cluster.type_of(node).pool].as_ref().and_then(|rules| rules.expire_after);
            node.phase == NodePhase::Ready && age.is_some_and(|age| expires(node, age) <= cluster.now)
        };
        cluster.nodes.iter().filter(is_expired).map(|node| node.id).collect()
    }

    /// Takes the next step of the plan, and returns the plan from then on.
    fn consolidate(&mut self, cluster: ClusterView<'_>, operations: &mut Vec<NodeOperation>) -> Plan {
        let plan = std::mem::take(&mut self.plan);
        let consolidator = || Consolidator::new(cluster, &self.pools, self.headroom);
        let offers = |offering| self.is_available(cluster, offering);
        match plan {
            Plan::Await { nodes, replacement } => match cluster.index_of(replacement).map(|it| cluster.nodes[it].phase)
            {
                Some(NodePhase::Provisioning) => return Plan::Await { nodes, replacement },
                Some(NodePhase::Ready) => operations.extend(nodes.into_iter().map(NodeOperation::Remove)),
                _ => {}
            },
            _ if pods_needing_nodes(cluster).any(|pod| cluster.could_run(&pod)) => {}
            Plan::Delete(nodes) => {
                let still = consolidator().deletions();
                operations.extend(nodes.into_iter().filter(|id| still.contains(id)).map(NodeOperation::Remove));
            }
            // The replacement's id is known only if nothing else is launched first.
            Plan::Replace(_) if !operations.is_empty() => {}
            Plan::Replace(nodes) => {
                if let Some(offering) = consolidator().replacement_for(&nodes, &offers) {
                    operations.push(NodeOperation::Add(vec![offering]));
                    return Plan::Await { nodes, replacement: cluster.next_node_id };
                }
            }
            Plan::None => {
                let consolidator = consolidator();
                let nodes = consolidator.deletions();
                if !nodes.is_empty() {
                    return Plan::Delete(nodes);
                } else if cluster.spec.types.len() > 1 {
                    let nodes = consolidator.replaceable(&offers, self.polls);
                    return if nodes.is_empty() { Plan::None } else { Plan::Replace(nodes) };
                }
            }
        }
        Plan::None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_closes_after_a_quiet_second_or_after_ten() {
        let closes =
            |millis| Batch { opened: Time::ZERO, latest: Time::ZERO + Span::of_millis(millis) }.closes().seconds();
        assert_eq!([closes(1200), closes(9500)], [2.2, 10.0]);
    }
}
