//! Creates, changes and removes replicas, and keeps the traffic model and the nodes in step with them.

use super::replica::{Pools, Replica};
use super::replica_set::{ReplicaEvent, ReplicaSet};
use crate::policy::fleet_view::{NodeId, ReplicaId, ReplicaInfo, ReplicaPhase, ReplicaRole};
use crate::policy::service::RemovalOrder;
use crate::scenario::cold_start::Warmup;
use crate::scenario::fault::CreateMode;
use crate::sim::cluster::api::ClusterApi;
use crate::sim::traffic::{ReplicaClass, ServiceTraffic, Termination};
use crate::units::{Span, Time};

/// A service's replicas at one instant, with the traffic model and the nodes that each change to them must reach.
pub(super) struct Fleet<'a> {
    pub now: Time,
    pub replicas: &'a mut ReplicaSet,
    pub traffic: &'a mut dyn ServiceTraffic,
    /// `None` for a service that does not run on modelled nodes.
    pub cluster: Option<ClusterApi<'a>>,
}

/// A create that has given a ready replica, or has timed out.
pub(super) struct FinishedCreate {
    pub replica: ReplicaInfo,
    pub succeeded: bool,
}

impl Fleet<'_> {
    /// Adds replicas that are ready and warm, like a run's initial replicas. `nodes` has the node of each, if any.
    pub fn add_warm(&mut self, count: u32, nodes: &[NodeId]) {
        let (now, class) = (self.now, ReplicaClass::default());
        for _ in 0..count {
            let id = self.replicas.insert(now, ReplicaPhase::Ready, ReplicaRole::Owned, 0, class);
            self.traffic.set_class(id, None, class);
            if let Some(&node) = nodes.get(id as usize) {
                self.update(id, |replica| replica.info.node = Some(node));
            }
        }
        self.assign_hot_replicas();
    }

    /// Dates the initial replicas from `age` before t = 0, and gives them what is left of their start-up CPU.
    pub fn set_initial_age(&mut self, age: Span) {
        let (spec, created) = (&self.replicas.spec, Time::ZERO - age);
        let ready = created + spec.cold_start.typical().min(age);
        let burst_ends = spec.workload.cpu.startup.map(|startup| created + startup.time).filter(|&at| at > Time::ZERO);
        for id in Vec::from_iter(self.replicas.infos().map(|replica| replica.id)) {
            self.update(id, |Replica { info, class, .. }| {
                (info.created, info.launched, info.since) = (created, created, ready);
                class.in_startup_burst = burst_ends.is_some();
            });
            burst_ends.into_iter().for_each(|at| self.replicas.schedule(at, ReplicaEvent::StartupCpuOver(id)));
        }
    }

    /// Begins a create that the cloud has accepted. `failure` is how it is going to fail, if it is.
    pub fn create(&mut self, role: ReplicaRole, version: usize, failure: Option<CreateMode>) -> ReplicaId {
        let phase = match (failure, &self.cluster) {
            (Some(CreateMode::Hang(_)), _) => ReplicaPhase::CreateHanging,
            (_, Some(_)) => ReplicaPhase::Pending,
            (_, None) => ReplicaPhase::Starting,
        };
        let class = ReplicaClass {
            in_startup_burst: self.replicas.spec.workload.cpu.startup.is_some(),
            millicores: self.replicas.template_millicores(),
            ..ReplicaClass::default()
        };
        let id = self.replicas.insert(self.now, phase, role, version, class);
        if let Some(cluster) = self.cluster.as_mut().filter(|_| phase == ReplicaPhase::Pending) {
            cluster.submit(self.now, id, self.replicas.template);
        }
        match failure {
            Some(CreateMode::Hang(timeout) | CreateMode::NeverReady(timeout)) => {
                self.replicas.fail_create(self.now, id, timeout);
            }
            None if phase == ReplicaPhase::Starting => self.replicas.launch(id, self.now, self.now),
            // A pending pod is launched when it gets a node.
            _ => {}
        }
        id
    }

    /// The replica of a version that scale-in takes next. In any order, creates that have launched nothing go first.
    pub fn scale_in_victim(&self, version: usize, order: RemovalOrder) -> Option<ReplicaInfo> {
        let is_candidate = |replica: &ReplicaInfo| replica.role == ReplicaRole::Owned && replica.version == version;
        let youngest_first = || self.replicas.infos().rev().filter(is_candidate);
        let youngest_in = |phases: [(ReplicaPhase, u32); 2]| {
            let mut present = phases.into_iter().filter(|&(_, count)| count > 0);
            present.find_map(|(phase, _)| youngest_first().find(|replica| replica.phase == phase))
        };
        let count = &self.replicas.count;
        let not_launched =
            [(ReplicaPhase::CreateHanging, count.create_hanging), (ReplicaPhase::Pending, count.pending)];
        let not_ready = [(ReplicaPhase::Starting, count.starting), (ReplicaPhase::Unready, count.unready)];
        let least_loaded = || Some(self.replicas.get(self.traffic.least_loaded()?)?.info).filter(is_candidate);
        let hour_began = |replica: &ReplicaInfo| self.now.round_down(replica.launched, Span::of_seconds(3600));
        youngest_in(not_launched).or_else(|| match order {
            RemovalOrder::Youngest => youngest_in(not_ready).or_else(|| youngest_first().next()),
            RemovalOrder::IdleFirst => youngest_in(not_ready).or_else(least_loaded).or_else(|| youngest_first().next()),
            RemovalOrder::Oldest => youngest_first().next_back(),
            RemovalOrder::NextBillingHour => youngest_first().min_by_key(hour_began),
        })
    }

    /// Removes a replica. One that has started stays billed, and on its node, until it has terminated.
    pub fn remove(&mut self, id: ReplicaId, termination: Termination) {
        let Some(replica) = self.replicas.remove(id) else { return };
        let finish_seconds =
            replica.serving().map_or(0.0, |class| self.traffic.leave(self.now, id, class, termination).seconds());
        // Truncate to whole seconds, so that finishing short items needs no event.
        let terminating_for = Span::of_seconds(finish_seconds as i64).max(termination.grace);
        self.cluster.iter_mut().for_each(|cluster| cluster.terminate(&replica.info));
        if replica.info.has_started() && !terminating_for.is_zero() {
            self.replicas.start_terminating(&replica.info, self.now + terminating_for);
        } else {
            self.release_node(replica.info.node, id);
        }
    }

    /// Applies the replica events that are due, up to and including the next that finishes a create.
    pub fn process_next_event(&mut self) -> Option<FinishedCreate> {
        let now = self.now;
        while let Some(event) = self.replicas.pop_due(now) {
            match event {
                ReplicaEvent::Ready(id) | ReplicaEvent::CreateTimedOut(id) => {
                    let Some(&Replica { info, pools, is_lost: false, .. }) = self.replicas.get(id) else { continue };
                    let succeeded = event == ReplicaEvent::Ready(id);
                    if succeeded && pools != Pools::Connected {
                        self.replicas.update(now, id, |replica| replica.pools = Pools::Refused);
                        continue;
                    }
                    if succeeded && info.role != ReplicaRole::Probe {
                        self.advance_warmup(id, |replica| {
                            (replica.info.phase, replica.info.since) = (ReplicaPhase::Ready, now);
                            Warmup::STEPS
                        });
                    }
                    return Some(FinishedCreate { replica: info, succeeded });
                }
                ReplicaEvent::WarmupStep(id) => self.advance_warmup(id, |replica| replica.class.warmup_steps_left - 1),
                ReplicaEvent::StartupCpuOver(id) => {
                    _ = self.update(id, |replica| replica.class.in_startup_burst = false)
                }
                ReplicaEvent::Terminated(node, requests, id) => {
                    self.replicas.finish_terminating(requests);
                    self.release_node(node, id);
                }
            }
        }
        None
    }

    /// Keeps as many replicas hot as the workload's skew asks. The oldest are hot, as with long-lived connections.
    pub fn assign_hot_replicas(&mut self) {
        let Some(skew) = self.replicas.spec.workload.skew else { return };
        let (hot, wanted) = (self.replicas.count.hot, skew.hot_replicas(self.replicas.count.ready));
        let make_hot = hot < wanted;
        let candidates =
            self.replicas.iter().filter(|replica| replica.serving().is_some_and(|class| class.hot != make_hot));
        for id in Vec::from_iter(candidates.take(hot.abs_diff(wanted) as usize).map(|replica| replica.info.id)) {
            self.update(id, |replica| replica.class.hot = make_hot);
        }
    }

    /// Changes a replica, if it still exists, and tells the traffic model. Returns the changed replica.
    pub fn update(&mut self, id: ReplicaId, change: impl FnOnce(&mut Replica)) -> Option<Replica> {
        let [before, after] = self.replicas.update(self.now, id, change)?;
        match (before.serving(), after.serving()) {
            (from, Some(to)) if from != Some(to) => self.traffic.set_class(id, from, to),
            (Some(from), None) => _ = self.traffic.leave(self.now, id, from, Termination::FINISH_WORK),
            _ => {}
        }
        Some(after)
    }

    /// Applies `change`, which returns the warm-up steps that are left after it, and schedules the next step.
    fn advance_warmup(&mut self, id: ReplicaId, change: impl FnOnce(&mut Replica) -> u8) {
        let warmup = self.replicas.spec.cold_start.warmup;
        let updated = self.update(id, |replica| {
            let left = change(replica);
            replica.class.warmup_steps_left = if warmup.is_some() { left } else { 0 };
        });
        if let Some(warmup) = warmup
            && updated.is_some_and(|replica| replica.class.warmup_steps_left > 0)
        {
            self.replicas.schedule(self.now + warmup.step_time(), ReplicaEvent::WarmupStep(id));
        }
    }

    /// Gives a pod's requests back to its node.
    fn release_node(&mut self, node: Option<NodeId>, id: ReplicaId) {
        if let Some((cluster, node)) = self.cluster.as_mut().zip(node) {
            cluster.release(self.now, node, id);
        }
    }
}
