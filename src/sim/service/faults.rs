//! Injects the failures that no controller causes: replicas break, crash, run out of memory or go unready.

use std::collections::BTreeSet;

use super::fleet::Fleet;
use super::health_checks::check_readiness;
use super::replica::Replica;
use super::replica_set::ReplicaSet;
use crate::policy::fleet_view::{ReplicaId, ReplicaInfo, ReplicaPhase};
use crate::random::{RandomSource, RandomStream};
use crate::scenario::fault::{Fault, FaultKind};
use crate::units::{Span, Time, round_up};

/// The time between two checks of each replica's memory against its limit.
const MEMORY_PERIOD: Span = Span::of_seconds(1);

pub(super) struct FaultInjector {
    faults: Vec<FaultState>,
    next_readiness_check: Time,
    next_memory_check: Time,
    /// Whether a vertical autoscaler can change the memory limits.
    limits_may_change: bool,
    /// How many times as long a request takes because of slow dependencies.
    pub latency_factor: f64,
    /// The size of the fleet before crashes that it has not yet recovered from, or zero. A fault hits its share of that
    /// size, so that an earlier crash does not make it smaller.
    size_before_crashes: u32,
}

/// One fault's progress through a run.
struct FaultState {
    fault: Fault,
    /// When the fault next starts, ends or crashes a replica.
    next_event: Time,
    rng: RandomStream,
    /// The replicas that a `broken` fault has broken, which recover when the fault ends.
    broken: Vec<ReplicaId>,
    /// How many more replicas a `broken` fault breaks as they become ready, in place of some that had crashed.
    to_break: usize,
}

impl FaultInjector {
    /// An injector for a service's faults. `limits_may_change` is true under a vertical autoscaler, which can lower a
    /// memory limit until replicas exceed it.
    pub fn new(replicas: &ReplicaSet, limits_may_change: bool) -> Self {
        let workload = &replicas.spec.workload;
        let state = |(index, fault): (usize, &Fault)| FaultState {
            fault: fault.clone(),
            next_event: fault.from.max(Time::ZERO),
            rng: RandomStream::new(replicas.seed, RandomSource::Crashes(index)),
            broken: Vec::new(),
            to_break: 0,
        };
        let may_exceed =
            |limit| workload.peak_memory_bytes() > limit || workload.memory.growth > 0.0 || limits_may_change;
        let may_run_out = workload.memory.limit.is_some_and(may_exceed);
        Self {
            faults: replicas.faults.iter().filter(|fault| fault.until > Time::ZERO).enumerate().map(state).collect(),
            next_readiness_check: if workload.readiness.is_some() { Time::ZERO } else { Time::NEVER },
            next_memory_check: if may_run_out { Time::ZERO } else { Time::NEVER },
            limits_may_change,
            latency_factor: 1.0,
            size_before_crashes: 0,
        }
    }

    pub fn next_event(&self) -> Time {
        let next_check = self.next_readiness_check.min(self.next_memory_check);
        self.faults.iter().map(|state| state.next_event).fold(next_check, Time::min)
    }

    /// Applies the faults and makes the checks that are due. Returns the replicas that die.
    pub fn process_due(&mut self, fleet: &mut Fleet<'_>, desired: u32) -> Vec<ReplicaId> {
        let started = fleet.replicas.count.ready + fleet.replicas.count.unready;
        if self.size_before_crashes == 0 && fleet.now < self.next_event() {
            return Vec::new();
        }
        let size = started.max(self.size_before_crashes.min(desired));
        let dead = if fleet.now >= self.next_event() { self.inject_due(fleet, size) } else { Vec::new() };
        self.faults.iter_mut().for_each(|state| state.break_replicas(fleet, &dead));
        self.size_before_crashes = if size > started || !dead.is_empty() { size } else { 0 };
        dead
    }

    /// `size` is the number of replicas of which a fault hits its share.
    fn inject_due(&mut self, fleet: &mut Fleet<'_>, size: u32) -> Vec<ReplicaId> {
        let (now, mut dead) = (fleet.now, Vec::new());
        self.latency_factor = 1.0;
        for state in &mut self.faults {
            if state.next_event <= now {
                state.inject(fleet, size, &mut dead);
            }
            if let FaultKind::SlowDependency { factor } = state.fault.kind
                && state.fault.covers(now)
            {
                self.latency_factor *= factor;
            }
        }
        self.heal(fleet);
        if let Some(readiness) = fleet.replicas.spec.workload.readiness.filter(|_| self.next_readiness_check <= now) {
            check_readiness(readiness, fleet);
            self.next_readiness_check += readiness.period;
        }
        if self.next_memory_check <= now {
            for replica in over_memory_limit(fleet) {
                fleet.replicas.out_of_memory = Some((now, replica));
                dead.push(replica.id);
            }
            self.next_memory_check += if self.limits_may_change { MEMORY_PERIOD } else { time_within_limit(fleet) };
        }
        dead
    }

    /// Repairs the replicas of the `broken` faults that have ended, except those that another fault still breaks.
    fn heal(&mut self, fleet: &mut Fleet<'_>) {
        let ended = self.faults.iter_mut().filter(|state| fleet.now >= state.fault.until);
        let mut healed = BTreeSet::from_iter(ended.flat_map(|state| std::mem::take(&mut state.broken)));
        if !healed.is_empty() {
            self.faults.iter().flat_map(|state| &state.broken).for_each(|id| _ = healed.remove(id));
            healed.into_iter().for_each(|id| _ = fleet.update(id, |replica| replica.class.broken = replica.is_lost));
        }
    }
}

fn over_memory_limit(fleet: &Fleet<'_>) -> Vec<ReplicaInfo> {
    let workload = &fleet.replicas.spec.workload;
    let is_over = |replica: &&Replica| {
        replica.serving().zip(workload.memory_limit(replica.info.requests)).is_some_and(|(class, limit)| {
            let (memory, in_flight) = (&workload.memory, fleet.traffic.in_flight(replica.info.id, class));
            memory.idle + memory.per_request * in_flight + memory.grown(fleet.now - replica.info.aged_from()) > limit
        })
    };
    fleet.replicas.iter().filter(is_over).map(|replica| replica.info).collect()
}

/// The time until the next memory check: as long as the oldest replica is sure to stay within its limit.
fn time_within_limit(fleet: &Fleet<'_>) -> Span {
    let workload = &fleet.replicas.spec.workload;
    let Some(limit) = workload.memory.limit.filter(|_| workload.memory.growth > 0.0) else { return MEMORY_PERIOD };
    let oldest = fleet.replicas.infos().map(|replica| replica.aged_from()).fold(fleet.now, Time::min);
    let room = limit - workload.peak_memory_bytes() - workload.memory.grown(fleet.now - oldest);
    let seconds = (room / workload.memory.growth).min(Span::LONGEST.seconds());
    Span::of_seconds(seconds.max(0.0) as i64).max(MEMORY_PERIOD)
}

impl FaultState {
    fn inject(&mut self, fleet: &mut Fleet<'_>, size: u32, dead: &mut Vec<ReplicaId>) {
        let now = fleet.now;
        let (starts, ends) = (now == self.fault.from.max(Time::ZERO), now >= self.fault.until);
        self.next_event = if ends { Time::NEVER } else { self.fault.until };
        let share_of_fleet = |share: f64| round_up(share * f64::from(size)) as usize;
        // A crash takes working replicas first, since replacing a broken one would repair the fleet.
        let serving_ids = |broken: bool| {
            let is_chosen = move |replica: &&Replica| replica.serving().is_some_and(|class| class.broken == broken);
            fleet.replicas.iter().filter(is_chosen).map(|replica| replica.info.id)
        };
        match self.fault.kind {
            FaultKind::Crash { share } if starts => {
                let already_dead = BTreeSet::from_iter(dead.iter().copied());
                let victims = serving_ids(false).chain(serving_ids(true)).filter(|id| !already_dead.contains(id));
                dead.extend(victims.take(share_of_fleet(share)));
            }
            FaultKind::Crashes { every } if !ends => {
                // Draw over all of u32, so that the random stream advances equally at any replica count.
                let victim = self.rng.below(u32::MAX) as usize % serving_ids(false).count().max(1);
                dead.extend(serving_ids(false).nth(victim).filter(|_| !starts));
                let gap = Span::nearest(every.seconds() * self.rng.exponential());
                self.next_event = self.next_event.min(now + gap + Span::TICK);
            }
            FaultKind::Broken { share } => {
                self.to_break = if ends { 0 } else { share_of_fleet(share) };
                self.break_replicas(fleet, &[]);
            }
            _ => {}
        }
    }

    /// Breaks the oldest ready replicas until the fault has as many as it should. One that is about to die passes the
    /// fault on to its replacement.
    fn break_replicas(&mut self, fleet: &mut Fleet<'_>, dead: &[ReplicaId]) {
        if self.to_break == 0 && (dead.is_empty() || self.broken.is_empty()) {
            return;
        }
        let (dead, taken) = (BTreeSet::from_iter(dead), BTreeSet::from_iter(self.broken.iter().copied()));
        self.broken.retain(|id| !dead.contains(id));
        self.to_break += taken.len() - self.broken.len();
        let in_service =
            fleet.replicas.infos().filter(|it| matches!(it.phase, ReplicaPhase::Ready | ReplicaPhase::Unready));
        let candidates = in_service.map(|it| it.id).filter(|id| !dead.contains(id) && !taken.contains(id));
        for id in Vec::from_iter(candidates.take(self.to_break)) {
            fleet.update(id, |replica| replica.class.broken = true);
            self.broken.push(id);
            self.to_break -= 1;
        }
    }
}
