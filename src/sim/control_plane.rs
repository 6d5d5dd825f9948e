//! Brings the fleet to the size that is asked for, as far as creates succeed. Every removal goes through
//! here, and every loop's removal past the guard.

use super::fleet::{Created, Fleet};
use super::nodes::Nodes;
use super::provider::Provider;
use super::traffic::Exit;
use crate::measure::churn::Churn;
use crate::measure::record::{Cause, Removal};
use crate::policy::actions::Order;
use crate::policy::guard::{CreateHealth, Guard, Loop, PerLoop};
use crate::policy::roster::{Id, Member, Role, Stage};
use crate::policy::{Budget, Policy};
use crate::scenario::Scenario;
use crate::scenario::fault::CreateMode;
use crate::scenario::workload::Fate;
use crate::units::{Span, Time};

pub(super) struct ControlPlane<'a> {
    scenario: &'a Scenario,
    pub fleet: Fleet<'a>,
    provider: Provider<'a>,
    idle_first: bool,
    pub guard: Option<Guard>,
    pub budget: Option<Budget>,
    /// As it was last asked for.
    pub desired: u32,
    /// For each loop, the most removals that it has wanted since the guard began to hold it.
    deferred: PerLoop<u32>,
    /// Whether a loop has been held since the last chance to probe.
    held_a_loop: bool,
    /// The version that is made outside a rollout.
    version: usize,
    /// During one, the size of each version's set, and the loop that last set them.
    split: Option<([u32; 2], Loop)>,
    /// Rounds of creates in a row in which some failed.
    failed_rounds: u32,
    /// No create, and no delete, is tried before these.
    create_after: Time,
    delete_after: Time,
    pub churn: Churn,
    /// Those that have yet to be reported.
    pub removals: Vec<Removal>,
}

impl<'a> ControlPlane<'a> {
    pub fn new(scenario: &'a Scenario, policy: &Policy, fleet: Fleet<'a>) -> Self {
        Self {
            scenario,
            provider: Provider::new(&scenario.faults, fleet.seed),
            fleet,
            idle_first: policy.idle_first,
            guard: policy.guard.clone(),
            budget: policy.budget,
            desired: 0,
            deferred: PerLoop::default(),
            held_a_loop: false,
            version: 0,
            split: None,
            failed_rounds: 0,
            create_after: Time::ZERO,
            delete_after: Time::ZERO,
            churn: Churn::default(),
            removals: Vec::new(),
        }
    }

    pub fn next_event(&self, now: Time) -> Time {
        let retries = [self.create_after, self.delete_after].into_iter().filter(|&at| at > now);
        let guard = self.guard.as_ref().map_or(Time::NEVER, |guard| guard.next_event(now));
        let boot = self.fleet.nodes.as_ref().map_or(Time::NEVER, Nodes::next_event);
        retries.fold(self.fleet.next_event().min(guard).min(boot), Time::min)
    }

    pub fn holds(&self, by: Loop, now: Time) -> bool {
        self.guard.as_ref().is_some_and(|guard| guard.holds(by, now))
    }

    pub fn creates_fail(&self, now: Time) -> bool {
        self.provider.is_failing(now, self.fleet.billed())
            || self.fleet.nodes.as_ref().is_some_and(|nodes| nodes.provider.is_failing(now, nodes.billed()))
    }

    pub fn is_degraded(&self, now: Time) -> bool {
        self.guard.as_ref().is_some_and(|guard| guard.is_degraded(now))
    }

    /// Moves replicas on, and learns how creates have ended.
    pub fn keep_time(&mut self, now: Time) {
        while let Some(Created { member, succeeded }) = self.fleet.fire(now) {
            self.tell_guard(|health| health.ended(now, member.id, member.created, succeeded));
            if !succeeded {
                self.churn.creates_failed += 1;
                self.remove(now, member, Cause::NeverReady);
                self.create_after = self.create_after.max(now + self.scenario.retry.first);
            } else if member.role == Role::Probe {
                self.remove(now, member, Cause::Probe);
            }
        }
        if self.guard.is_some() {
            self.tell_guard(|health| health.keep_time(now));
            Loop::all().for_each(|by| self.deferred[by] *= u32::from(self.holds(by, now)));
        }
    }

    pub fn crash(&mut self, now: Time, id: Id) {
        if let Some(replica) = self.fleet.get(id) {
            self.remove(now, replica.member, Cause::Crash);
        }
    }

    pub fn obey(&mut self, now: Time, order: Order) {
        let mut assign = |id, role, stage: fn(Stage) -> Stage| {
            self.fleet.update(now, id, |replica| {
                let member = &mut replica.member;
                let since = if stage(member.stage) == member.stage { member.since } else { now };
                *member = Member { role, stage: stage(member.stage), since, ..*member };
            });
        };
        match order {
            Order::SetAside(id) => assign(id, Role::SetAside, |stage| stage),
            Order::Drain(id) => assign(id, Role::SetAside, |_| Stage::Drained),
            Order::Restore(id) => assign(id, Role::Owned, |was| if was == Stage::Drained { Stage::Ready } else { was }),
            Order::Destroy(id, by) => {
                if let Some(replica) = self.fleet.get(id) {
                    self.destroy(now, replica.member, by);
                }
            }
            Order::Split(sizes, by) => self.split = Some((sizes, by)),
            Order::Adopt(version) => (self.version, self.split) = (version, None),
            Order::Defer(by, replicas) => self.defer(by, replicas),
            Order::AddNodes(count) => self.add_nodes(now, count),
            Order::RemoveNode(id) => self.fleet.nodes.iter_mut().for_each(|nodes| nodes.close(id)),
            Order::Admit(size) => (self.fleet.template, self.fleet.resized) = (size, true),
            Order::Resize(id) => self.churn.resizes += u64::from(self.fleet.resize(now, id)),
            Order::Evict(id, by) => self.evict(now, id, by),
        }
    }

    /// `extra` replicas are wanted beyond the desired count, by a stream job that is changing width.
    pub fn reconcile(&mut self, now: Time, desired: u32, extra: u32) {
        self.desired = desired;
        let (mut sizes, mut blame) = ([0; 2], [Loop::Rollout; 2]);
        (sizes[self.version], blame[self.version]) = (desired, Loop::ScaleIn);
        if let Some((split, by)) = self.split {
            (sizes, blame) = (split, [by; 2]);
        }
        sizes[self.version] += extra;
        for version in 0..2 {
            while self.fleet.count.owned[version] > sizes[version]
                && let Some(victim) = self.fleet.least_needed(version, self.idle_first)
                && now >= self.delete_after
                && self.destroy(now, victim, blame[version])
            {}
        }
        if self.fleet.nodes.is_some() {
            self.drain_nodes(now);
        }
        self.fill(now, sizes);
        let waiting = std::mem::take(&mut self.held_a_loop);
        if self.guard.as_mut().and_then(Guard::create_health).is_some_and(|health| health.wants_probe(now, waiting)) {
            self.cancel_stranded_probe(now);
            self.churn.probes += 1;
            self.create(now, Role::Probe, self.version);
        }
        if let Some(nodes) = &mut self.fleet.nodes {
            nodes.keep_time(now);
            self.fleet.place_pending(now);
        }
    }

    /// One that has no node has no timeout either, so they would pile up.
    fn cancel_stranded_probe(&mut self, now: Time) {
        let is_stranded = |member: &Member| member.role == Role::Probe && member.stage == Stage::Pending;
        let stranded = self.fleet.replicas().map(|replica| replica.member).rfind(is_stranded);
        stranded.into_iter().for_each(|probe| self.remove(now, probe, Cause::Probe));
    }

    /// One round of creates, unless the last one failed too recently.
    fn fill(&mut self, now: Time, sizes: [u32; 2]) {
        let missing = [0, 1].map(|version| sizes[version].saturating_sub(self.fleet.count.owned[version]));
        let wanted = missing[0] + missing[1];
        if wanted == 0 {
            // The creates that failed are no longer wanted, and later ones start afresh.
            (self.failed_rounds, self.create_after) = (0, now);
        } else if now >= self.create_after {
            let versions = (0..2).flat_map(|version| (0..missing[version]).map(move |_| version));
            let accepted = versions.filter(|&version| self.create(now, Role::Owned, version)).count() as u32;
            self.failed_rounds = if accepted > 0 { 0 } else { self.failed_rounds } + u32::from(accepted < wanted);
            if accepted < wanted {
                self.create_after = now + self.scenario.retry.after(self.failed_rounds);
            }
        }
    }

    /// Says whether it was accepted.
    fn create(&mut self, now: Time, role: Role, version: usize) -> bool {
        let mode = self.provider.create(now, self.fleet.billed());
        let accepted = (mode != Some(CreateMode::Refuse)).then(|| self.fleet.create(now, role, version, mode));
        self.churn.creates_failed += u64::from(accepted.is_none());
        self.churn.started += u64::from(matches!(mode, None | Some(CreateMode::NeverReady(_))));
        self.tell_guard(|health| health.attempted(now, accepted));
        accepted.is_some()
    }

    /// Says whether it is gone. Cancelling a create that hangs, or a pod that has no node, destroys nothing.
    pub fn destroy(&mut self, now: Time, victim: Member, by: Loop) -> bool {
        if !matches!(victim.stage, Stage::Hung | Stage::Pending) {
            if self.holds(by, now) {
                self.defer(by, 1);
                return false;
            }
            if self.provider.refuses_delete(now) {
                self.delete_after = now + self.scenario.retry.first;
                return false;
            }
        }
        self.tell_guard(|health| health.cancelled(victim.id));
        self.remove(now, victim, Cause::Destroyed(by));
        true
    }

    fn remove(&mut self, now: Time, member: Member, cause: Cause) {
        if member.stage != Stage::Hung {
            let creates_failing = member.stage != Stage::Pending && self.creates_fail(now);
            let removal =
                Removal { at: now, replica: member.id, cause, creates_failing, degraded: self.is_degraded(now) };
            self.churn.removal(self.removals.push_mut(removal));
        }
        let workload = &self.scenario.workload;
        let idlest = self.idle_first && cause == Cause::Destroyed(Loop::ScaleIn);
        let exit = match (cause, workload.removal) {
            // A pool gets back what a dead worker had, unless the scenario says otherwise.
            (Cause::Crash, Fate::Finish) if workload.pool().is_some() => (Span::ZERO, Fate::Requeue(Span::ZERO)),
            (Cause::Crash, Fate::Finish) => (Span::ZERO, Fate::Fail),
            (Cause::Crash, fate) => (Span::ZERO, fate),
            (_, fate) => (workload.drain, fate),
        };
        self.fleet.remove(now, member.id, Exit { grace: exit.0, fate: exit.1, idlest });
    }

    fn defer(&mut self, by: Loop, replicas: u32) {
        self.churn.deferred += u64::from(replicas.saturating_sub(self.deferred[by]));
        self.deferred[by] = self.deferred[by].max(replicas);
        self.held_a_loop = true;
    }

    pub fn tell_guard(&mut self, news: impl FnOnce(&mut CreateHealth)) {
        self.guard.as_mut().and_then(Guard::create_health).map(news);
    }
}
