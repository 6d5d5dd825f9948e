//! The replicas of one service, from an accepted create to the end of termination.
//!
//! A replica costs computation only when it changes phase. Everything that a step needs is in [`ReplicaCounts`].

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use super::replica::{Pools, Replica, ReplicaCounts};
use crate::policy::fleet_view::{NodeId, ReplicaId, ReplicaInfo, ReplicaPhase, ReplicaRole};
use crate::random::{RandomSource, RandomStream};
use crate::scenario::fault::{self, Fault, FaultKind};
use crate::scenario::resources::Resources;
use crate::scenario::service::ServiceSpec;
use crate::sim::traffic::ReplicaClass;
use crate::units::{Span, Time};

/// A scheduled change to a replica. An event may outlive its replica, and then does nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ReplicaEvent {
    Ready(ReplicaId),
    CreateTimedOut(ReplicaId),
    WarmupStep(ReplicaId),
    StartupCpuOver(ReplicaId),
    /// A replica has finished terminating. Holds its node, if it has one, and its requests.
    Terminated(Option<NodeId>, Resources, ReplicaId),
}

/// A service's replicas and their scheduled events. Change them through a [`super::fleet::Fleet`], which also tells the
/// traffic model and the nodes.
pub(super) struct ReplicaSet {
    pub spec: Arc<ServiceSpec>,
    /// The faults of the service and of its nodes.
    pub faults: Arc<[Fault]>,
    /// The seed of the service's random streams.
    pub seed: u64,
    /// The requests that a new replica gets.
    pub template: Resources,
    /// Whether a vertical autoscaler has ever set the template.
    pub resized: bool,
    /// The last replica to have run out of memory, and when.
    pub out_of_memory: Option<(Time, ReplicaInfo)>,
    pub count: ReplicaCounts,
    /// The most replicas that can hold their connections. `None` if no callee limits them.
    pub connection_room: Option<u32>,
    /// If set, a cold start ends at the nearest multiple of this.
    pub ready_grid: Option<Span>,
    /// The replicas, oldest first. A terminating replica is not here: it has only a count and an event.
    replicas: VecDeque<Replica>,
    next_id: ReplicaId,
    events: BinaryHeap<Reverse<(Time, ReplicaEvent)>>,
    cold_start_rng: RandomStream,
    /// The longest that any create has taken, or is going to take.
    longest_start: Span,
    /// When a started replica last left or regained readiness.
    readiness_changed_at: Time,
}

impl ReplicaSet {
    pub fn empty(spec: Arc<ServiceSpec>, faults: Arc<[Fault]>, seed: u64) -> Self {
        Self {
            template: spec.workload.requests(),
            spec,
            faults,
            seed,
            resized: false,
            out_of_memory: None,
            count: ReplicaCounts::default(),
            connection_room: None,
            ready_grid: None,
            replicas: VecDeque::new(),
            next_id: 0,
            events: BinaryHeap::new(),
            cold_start_rng: RandomStream::new(seed, RandomSource::ColdStart),
            longest_start: Span::ZERO,
            readiness_changed_at: Time::BEFORE_START,
        }
    }

    /// The replicas, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Replica> + Clone {
        self.replicas.iter()
    }

    /// What the control plane reports of each replica, oldest first.
    pub fn infos(&self) -> impl DoubleEndedIterator<Item = ReplicaInfo> + Clone {
        self.iter().map(|replica| replica.info)
    }

    /// How many replicas have ever been added.
    pub fn created(&self) -> u64 {
        self.next_id
    }

    pub fn get(&self, id: ReplicaId) -> Option<&Replica> {
        self.index_of(id).map(|index| &self.replicas[index])
    }

    /// How many of the oldest replicas are known to have been ready, and unchanged, since before `time`.
    pub fn steady_since(&self, time: Time) -> usize {
        if self.readiness_changed_at >= time.max(Time::ZERO)
            || self.count.unready + self.count.drained + self.count.pending + self.count.unconnected + self.count.lost
                > 0
            || self.resized
            || self.spec.workload.memory.growth > 0.0
        {
            return 0;
        }
        self.replicas.partition_point(|replica| replica.info.created < (time - self.longest_start).max(Time::ZERO))
    }

    /// The number of replicas that are paid for, including terminating ones.
    pub fn billed(&self) -> u32 {
        self.replicas.len() as u32 - self.count.create_hanging + self.count.terminating
    }

    /// The number of replicas that hold their connections, which starting and terminating ones do too.
    pub fn connected(&self) -> u32 {
        self.billed() - self.count.pending - self.count.unconnected
    }

    /// Connects the starting replicas that there is room for, oldest first.
    pub fn connect(&mut self, now: Time) {
        let room = self.connection_room.unwrap_or(u32::MAX).saturating_sub(self.connected());
        let waiting = self.iter().filter(|it| it.info.phase == ReplicaPhase::Starting && it.pools != Pools::Connected);
        for Replica { info, pools, .. } in Vec::from_iter(waiting.take(room as usize).copied()) {
            self.update(now, info.id, |replica| replica.pools = Pools::Connected);
            if pools == Pools::Refused {
                self.longest_start = self.longest_start.max(now - info.created);
                self.schedule(now, ReplicaEvent::Ready(info.id));
            }
        }
    }

    /// Keeps a removed replica billed until `until`.
    pub fn start_terminating(&mut self, replica: &ReplicaInfo, until: Time) {
        self.count.terminating += 1;
        self.count.billed_requests = self.count.billed_requests + replica.requests;
        self.schedule(until, ReplicaEvent::Terminated(replica.node, replica.requests, replica.id));
    }

    pub fn finish_terminating(&mut self, requests: Resources) {
        self.count.terminating -= 1;
        self.count.billed_requests = self.count.billed_requests - requests;
    }

    /// The template's CPU request, in the form of [`ReplicaClass::millicores`].
    pub fn template_millicores(&self) -> u32 {
        if self.resized { (self.template.cores() * 1000.0).round().max(1.0) as u32 } else { 0 }
    }

    /// Adds a replica with the template's requests and no node.
    pub fn insert(
        &mut self,
        now: Time,
        phase: ReplicaPhase,
        role: ReplicaRole,
        version: usize,
        class: ReplicaClass,
    ) -> ReplicaId {
        let (id, requests) = (self.next_id, self.template);
        self.next_id += 1;
        let info =
            ReplicaInfo { id, created: now, launched: now, phase, since: now, role, version, requests, node: None };
        let must_connect = self.connection_room.is_some() && phase != ReplicaPhase::Ready;
        let pools = if must_connect { Pools::Unconnected } else { Pools::Connected };
        let replica = Replica {
            info,
            class,
            failing_open: false,
            consecutive_probes: 0,
            create_will_fail: false,
            is_lost: false,
            pools,
        };
        self.count.add(self.replicas.push_back_mut(replica), 1);
        id
    }

    /// Changes a replica, if it still exists. Returns the replica as it was and as it is now.
    #[inline]
    pub fn update(&mut self, now: Time, id: ReplicaId, change: impl FnOnce(&mut Replica)) -> Option<[Replica; 2]> {
        let index = self.index_of(id)?;
        let before = self.replicas[index];
        change(&mut self.replicas[index]);
        let after = self.replicas[index];
        self.count.add(&before, -1);
        self.count.add(&after, 1);
        if before.info.has_started() && before.info.phase != after.info.phase {
            self.readiness_changed_at = now;
        }
        Some([before, after])
    }

    pub fn remove(&mut self, id: ReplicaId) -> Option<Replica> {
        let replica = self.replicas.remove(self.index_of(id)?)?;
        self.count.add(&replica, -1);
        Some(replica)
    }

    /// Draws a replica's cold start, counted from `launched`, and schedules its readiness and its start-up CPU's end.
    pub fn launch(&mut self, id: ReplicaId, created: Time, launched: Time) {
        let slowed = |time: Span, fault: &FaultKind| match fault {
            FaultKind::SlowStart { factor } => Span::nearest(time.seconds() * factor),
            _ => time,
        };
        let cold_start = self.spec.cold_start.draw(&mut self.cold_start_rng);
        let ready = launched + fault::active(&self.faults, launched).fold(cold_start, slowed);
        let ready = self.ready_grid.map_or(ready, |grid| (ready - grid / 2).round_up(Time::ZERO, grid).max(launched));
        self.longest_start = self.longest_start.max(ready - created);
        self.schedule(ready, ReplicaEvent::Ready(id));
        if let Some(startup) = self.spec.workload.cpu.startup {
            self.schedule(launched + startup.time, ReplicaEvent::StartupCpuOver(id));
        }
    }

    /// Makes the create of a new replica fail after `timeout`.
    pub fn fail_create(&mut self, now: Time, id: ReplicaId, timeout: Span) {
        self.update(now, id, |replica| replica.create_will_fail = true);
        self.longest_start = self.longest_start.max(timeout);
        self.schedule(now + timeout, ReplicaEvent::CreateTimedOut(id));
    }

    pub fn schedule(&mut self, at: Time, event: ReplicaEvent) {
        self.events.push(Reverse((at, event)));
    }

    pub fn next_event(&self) -> Time {
        self.events.peek().map_or(Time::NEVER, |&Reverse((at, _))| at)
    }

    /// Takes the earliest event, if it is due by `now`.
    pub fn pop_due(&mut self, now: Time) -> Option<ReplicaEvent> {
        if self.next_event() <= now { self.events.pop().map(|Reverse((_, event))| event) } else { None }
    }

    fn index_of(&self, id: ReplicaId) -> Option<usize> {
        // Most events concern the youngest replicas, whose ids have no gaps between them.
        let guess = self.replicas.len().wrapping_sub(1 + self.replicas.back()?.info.id.checked_sub(id)? as usize);
        if self.replicas.get(guess).is_some_and(|replica| replica.info.id == id) {
            return Some(guess);
        }
        self.replicas.binary_search_by_key(&id, |replica| replica.info.id).ok()
    }
}
