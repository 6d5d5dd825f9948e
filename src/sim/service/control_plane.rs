//! Brings a service to the replica count that is asked for, as far as creates succeed.
//!
//! Every removal goes through here. A removal that a controller causes must also pass the policy's guard.

use super::fleet::{FinishedCreate, Fleet};
use super::replica::Replica;
use crate::measure::churn::Churn;
use crate::measure::record::{Removal, RemovalCause};
use crate::policy::actions::FleetOperation;
use crate::policy::fleet_view::{ReplicaId, ReplicaInfo, ReplicaPhase, ReplicaRole};
use crate::policy::guard::{CreateHealth, Guard, PerSource, RemovalSource};
use crate::policy::service::RemovalRules;
use crate::scenario::fault::CreateMode;
use crate::scenario::workload::OnTermination;
use crate::sim::cloud_api::CloudApi;
use crate::sim::traffic::Termination;
use crate::units::{Span, Time};

pub(super) struct ControlPlane {
    cloud: CloudApi,
    /// The policy's rules. The guard in them holds this run's state.
    pub rules: RemovalRules,
    /// The replica count that was last asked for.
    pub desired: u32,
    /// For each source, the most removals that it has wanted since the guard began to block it.
    deferred: PerSource<u32>,
    /// Whether the guard has blocked a removal since the last chance to probe.
    removal_was_blocked: bool,
    /// The version of the replicas that are created outside a rollout.
    version: usize,
    /// During a rollout, the wanted replicas of each version, and the source to blame for a removal that follows.
    rollout_sizes: Option<([u32; 2], RemovalSource)>,
    /// Consecutive rounds of creates in which some were refused, which sets the retry backoff.
    failed_create_rounds: u32,
    /// After a failure, no create is tried before this time.
    create_after: Time,
    /// After a refusal, no delete is tried before this time.
    delete_after: Time,
    /// When a pod that the cluster wants gone next loses its protection.
    pub next_eviction: Time,
    pub churn: Churn,
    /// The removals that no observer has been told of yet.
    pub removals: Vec<Removal>,
}

impl ControlPlane {
    pub fn new(cloud: CloudApi, rules: RemovalRules) -> Self {
        Self {
            cloud,
            rules,
            desired: 0,
            deferred: PerSource::default(),
            removal_was_blocked: false,
            version: 0,
            rollout_sizes: None,
            failed_create_rounds: 0,
            create_after: Time::ZERO,
            delete_after: Time::ZERO,
            next_eviction: Time::NEVER,
            churn: Churn::default(),
            removals: Vec::new(),
        }
    }

    /// When a replica, an eviction, the guard or a retry is next due.
    pub fn next_event(&self, fleet: &Fleet<'_>) -> Time {
        let retries = [self.create_after, self.delete_after].into_iter().filter(|&at| at > fleet.now);
        let guard = self.rules.guard.as_ref().map_or(Time::NEVER, |guard| guard.next_event(fleet.now));
        retries.fold(fleet.replicas.next_event().min(guard).min(self.next_eviction), Time::min)
    }

    /// Whether the guard blocks the removals of a source.
    pub fn blocks(&self, source: RemovalSource, now: Time) -> bool {
        self.rules.guard.as_ref().is_some_and(|guard| guard.blocks(source, now))
    }

    /// Whether the create of a replica or of a node could fail now.
    pub fn creates_fail(&self, fleet: &Fleet<'_>) -> bool {
        self.cloud.is_failing(fleet.now, fleet.replicas.billed())
            || fleet.cluster.as_ref().is_some_and(|cluster| cluster.creates_fail(fleet.now))
    }

    /// Whether the guard considers the cloud to be failing.
    pub fn is_degraded(&self, now: Time) -> bool {
        self.rules.guard.as_ref().is_some_and(|guard| guard.is_degraded(now))
    }

    /// Moves replicas on to their next phase, and handles the creates that have succeeded or timed out.
    pub fn process_due(&mut self, fleet: &mut Fleet<'_>) {
        let now = fleet.now;
        while let Some(FinishedCreate { replica, succeeded }) = fleet.process_next_event() {
            self.notify_guard(|health| health.ended(now, replica.id, replica.created, succeeded));
            if !succeeded {
                self.churn.creates_failed += 1;
                self.remove(fleet, replica, RemovalCause::NeverReady);
                self.create_after = self.create_after.max(now + fleet.replicas.spec.create_retry.first);
            } else if replica.role == ReplicaRole::Probe {
                self.remove(fleet, replica, RemovalCause::Probe);
            }
        }
        if self.rules.guard.is_some() {
            self.notify_guard(|health| health.process_due(now));
            for source in RemovalSource::all() {
                if !self.blocks(source, now) {
                    self.deferred[source] = 0;
                }
            }
        }
    }

    /// Removes a replica that has died, so that there is nothing for the guard to keep.
    pub fn remove_dead(&mut self, fleet: &mut Fleet<'_>, id: ReplicaId, cause: RemovalCause) {
        if let Some(&Replica { info, .. }) = fleet.replicas.get(id) {
            self.notify_guard(|health| health.cancelled(id));
            self.remove(fleet, info, cause);
        }
    }

    /// Removes the replicas whose one item is done, or that found none. Returns how many they are, and when the next
    /// job ends.
    pub fn end_jobs(&mut self, fleet: &mut Fleet<'_>) -> (u32, Time) {
        let (done, next) = fleet.traffic.start_and_end_jobs(fleet.now);
        let done = Vec::from_iter(done.into_iter().filter_map(|id| Some(fleet.replicas.get(id)?.info)));
        done.iter().for_each(|&job| self.remove(fleet, job, RemovalCause::Finished));
        (done.iter().filter(|job| job.role == ReplicaRole::Owned).count() as u32, next)
    }

    /// Carries out what a controller has asked for.
    pub fn apply(&mut self, fleet: &mut Fleet<'_>, operation: FleetOperation) {
        let now = fleet.now;
        let mut assign = |id, role, next_phase: fn(ReplicaPhase) -> ReplicaPhase| {
            fleet.update(id, |Replica { info, .. }| {
                let phase = next_phase(info.phase);
                *info = ReplicaInfo { role, phase, since: if phase == info.phase { info.since } else { now }, ..*info };
            });
        };
        match operation {
            FleetOperation::Detach(id) => assign(id, ReplicaRole::Detached, |phase| phase),
            FleetOperation::Drain(id) => assign(id, ReplicaRole::Detached, |_| ReplicaPhase::Drained),
            FleetOperation::Restore(id) => assign(id, ReplicaRole::Owned, |phase| match phase {
                ReplicaPhase::Drained => ReplicaPhase::Ready,
                _ => phase,
            }),
            FleetOperation::Destroy(id, source) => {
                if let Some(&Replica { info, .. }) = fleet.replicas.get(id) {
                    self.destroy(fleet, info, source);
                }
            }
            FleetOperation::SetReplicaSetSizes(sizes, source) => self.rollout_sizes = Some((sizes, source)),
            FleetOperation::PromoteVersion(version) => (self.version, self.rollout_sizes) = (version, None),
            FleetOperation::Defer(source, replicas) => self.defer(source, replicas),
            FleetOperation::SetPodTemplate(requests) => {
                (fleet.replicas.template, fleet.replicas.resized) = (requests, true)
            }
            FleetOperation::Resize(id) => self.churn.resizes += u64::from(fleet.resize(id)),
            FleetOperation::ResizeAndRestart(id) => self.resize_and_restart(fleet, id),
            FleetOperation::Evict(id, source) => self.evict(fleet, id, source),
        }
    }

    /// Removes and creates replicas to reach `desired`, and places pending pods. A stream job that is changing width
    /// wants `extra` replicas beyond that count.
    pub fn reconcile(&mut self, fleet: &mut Fleet<'_>, desired: u32, extra: u32) {
        self.desired = desired;
        let (mut sizes, mut sources) = ([0; 2], [RemovalSource::Rollout; 2]);
        (sizes[self.version], sources[self.version]) = (desired, RemovalSource::ScaleIn);
        if let Some((rollout_sizes, source)) = self.rollout_sizes {
            (sizes, sources) = (rollout_sizes, [source; 2]);
        }
        sizes[self.version] += extra;
        for version in 0..2 {
            while fleet.replicas.count.owned[version] > sizes[version]
                && let Some(victim) = fleet.scale_in_victim(version, self.rules.order_for(sources[version]))
                && fleet.now >= self.delete_after
                && self.destroy(fleet, victim, sources[version])
            {}
        }
        if fleet.cluster.is_some() {
            self.evict_for_cluster(fleet);
        }
        self.create_missing(fleet, sizes);
        self.probe_if_due(fleet);
        fleet.cluster.iter_mut().for_each(|cluster| cluster.schedule(fleet.now));
    }

    /// Makes a create only to see whether creates work, if the guard wants one.
    fn probe_if_due(&mut self, fleet: &mut Fleet<'_>) {
        let was_blocked = std::mem::take(&mut self.removal_was_blocked);
        let health = self.rules.guard.as_mut().and_then(Guard::create_health);
        if !health.is_some_and(|health| health.wants_probe(fleet.now, was_blocked)) {
            return;
        }
        // A probe that never got a node has no timeout either, so such probes would pile up.
        let is_stranded =
            |replica: &ReplicaInfo| replica.role == ReplicaRole::Probe && replica.phase == ReplicaPhase::Pending;
        let stranded = fleet.replicas.infos().rfind(is_stranded);
        stranded.into_iter().for_each(|probe| self.remove(fleet, probe, RemovalCause::Probe));
        self.churn.probes += 1;
        self.create(fleet, ReplicaRole::Probe, self.version);
    }

    /// Attempts one round of creates to reach `sizes`, unless the backoff after a failed round is still running.
    fn create_missing(&mut self, fleet: &mut Fleet<'_>, sizes: [u32; 2]) {
        let missing = [0, 1].map(|version| sizes[version].saturating_sub(fleet.replicas.count.owned[version]));
        let wanted = missing[0] + missing[1];
        if wanted == 0 {
            // The creates that failed are no longer wanted, so later ones start without a backoff.
            (self.failed_create_rounds, self.create_after) = (0, fleet.now);
        } else if fleet.now >= self.create_after {
            let versions = (0..2).flat_map(|version| (0..missing[version]).map(move |_| version));
            let accepted = versions.filter(|&version| self.create(fleet, ReplicaRole::Owned, version)).count() as u32;
            self.failed_create_rounds =
                if accepted > 0 { 0 } else { self.failed_create_rounds } + u32::from(accepted < wanted);
            if accepted < wanted {
                self.create_after = fleet.now + fleet.replicas.spec.create_retry.after(self.failed_create_rounds);
            }
        }
    }

    /// Attempts to create one replica, and returns whether the cloud accepted.
    fn create(&mut self, fleet: &mut Fleet<'_>, role: ReplicaRole, version: usize) -> bool {
        let failure = self.cloud.create(fleet.now, fleet.replicas.billed());
        let accepted = (failure != Some(CreateMode::Refuse)).then(|| fleet.create(role, version, failure));
        self.churn.creates_failed += u64::from(accepted.is_none());
        self.churn.started += u64::from(matches!(failure, None | Some(CreateMode::NeverReady(_))));
        self.notify_guard(|health| health.attempted(fleet.now, accepted));
        accepted.is_some()
    }

    /// Removes a replica for a controller, unless the guard or the cloud refuses. Returns whether the replica is gone.
    pub fn destroy(&mut self, fleet: &mut Fleet<'_>, victim: ReplicaInfo, source: RemovalSource) -> bool {
        // Cancelling a create that hangs, or a pod that has no node, takes no capacity away.
        if !matches!(victim.phase, ReplicaPhase::CreateHanging | ReplicaPhase::Pending) {
            if self.blocks(source, fleet.now) {
                self.defer(source, 1);
                return false;
            }
            if self.cloud.refuses_delete(fleet.now) {
                self.delete_after = fleet.now + fleet.replicas.spec.create_retry.first;
                return false;
            }
        }
        self.notify_guard(|health| health.cancelled(victim.id));
        self.remove(fleet, victim, RemovalCause::Destroyed(source));
        true
    }

    /// Removes a replica without asking the guard or the cloud, and records the removal.
    fn remove(&mut self, fleet: &mut Fleet<'_>, replica: ReplicaInfo, cause: RemovalCause) {
        if replica.phase != ReplicaPhase::CreateHanging {
            let creates_failing = replica.phase != ReplicaPhase::Pending && self.creates_fail(fleet);
            let degraded = self.is_degraded(fleet.now);
            let removal = Removal { at: fleet.now, replica: replica.id, cause, creates_failing, degraded };
            self.churn.removal(self.removals.push_mut(removal));
        }
        let workload = &fleet.replicas.spec.workload;
        let is_dead = matches!(cause, RemovalCause::Crash | RemovalCause::MachineLost);
        let (grace, in_flight_work) = match (is_dead, workload.on_termination) {
            _ if cause == RemovalCause::Finished => (Span::ZERO, OnTermination::Finish),
            // A queue gets back the items of a dead worker, unless the scenario says that they fail.
            (true, OnTermination::Finish) if workload.as_queue().is_some() => {
                (Span::ZERO, OnTermination::Requeue(Span::ZERO))
            }
            (true, OnTermination::Finish) => (Span::ZERO, OnTermination::Fail),
            (true, on_termination) => (Span::ZERO, on_termination),
            (false, on_termination) => (workload.drain, on_termination),
        };
        let least_loaded = self.rules.is_idle_first() && cause == RemovalCause::Destroyed(RemovalSource::ScaleIn);
        fleet.remove(replica.id, Termination { grace, in_flight_work, least_loaded });
    }

    /// Counts the removals that the guard has deferred. A source that asks again is not counted twice.
    pub fn defer(&mut self, source: RemovalSource, replicas: u32) {
        self.churn.deferred += u64::from(replicas.saturating_sub(self.deferred[source]));
        self.deferred[source] = self.deferred[source].max(replicas);
        self.removal_was_blocked = true;
    }

    /// Calls `notify` if the policy has a guard that follows creates.
    pub fn notify_guard(&mut self, notify: impl FnOnce(&mut CreateHealth)) {
        self.rules.guard.as_mut().and_then(Guard::create_health).map(notify);
    }
}
