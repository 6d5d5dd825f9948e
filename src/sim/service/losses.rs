//! Follows the replicas whose machine is lost: they fail what they are sent until that is noticed, and are replaced later.

use std::collections::BTreeSet;

use super::fleet::Fleet;
use super::replica::Replica;
use super::replica_set::ReplicaSet;
use crate::policy::fleet_view::{ReplicaId, ReplicaPhase, ReplicaRole};
use crate::scenario::fault::{self, FaultKind, FaultTarget, LossResponse, Victims};
use crate::scenario::zones::ZoneSet;
use crate::sim::loss_timer::LossTimer;
use crate::units::{Time, round_up};

pub(super) struct Losses {
    /// The faults that take replicas directly, for a service that is not on modelled nodes.
    timers: Vec<LossTimer>,
    zones: usize,
    lost_zones: ZoneSet,
    events: BTreeSet<(Time, LossEvent, ReplicaId)>,
    /// The ready replicas before the losses that the service has not yet recovered from, or zero.
    ready_before: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LossEvent {
    Notice,
    Replace,
}

impl Losses {
    /// `None` if no fault can take a machine of the service.
    pub fn new(replicas: &ReplicaSet, zones: usize) -> Option<Box<Self>> {
        replicas.faults.iter().find_map(|fault| fault.kind.victims())?;
        let own = replicas.faults.iter().filter(|fault| matches!(fault.target, FaultTarget::Service(_)));
        let timers = LossTimer::all(own, replicas.seed);
        Some(Box::new(Self { timers, zones, lost_zones: ZoneSet::NONE, events: BTreeSet::new(), ready_before: 0 }))
    }

    pub fn next_event(&self) -> Time {
        self.timers
            .iter()
            .map(|timer| timer.next)
            .fold(self.events.first().map_or(Time::NEVER, |event| event.0), Time::min)
    }

    pub fn lose(&mut self, fleet: &mut Fleet<'_>, id: ReplicaId, response: LossResponse) {
        let [noticed, replaced] = response.delays(fleet.replicas.spec.placement.rules.loss);
        self.events.insert((fleet.now + noticed, LossEvent::Notice, id));
        self.reclaim(fleet, id, fleet.now + replaced);
        fleet.update(id, |replica| (replica.is_lost, replica.class.broken) = (true, true));
    }

    /// Has a replica removed at `at`, unless it has gone by then.
    pub fn reclaim(&mut self, fleet: &Fleet<'_>, id: ReplicaId, at: Time) {
        self.ready_before = self.ready_before.max(fleet.replicas.count.ready);
        self.events.insert((at, LossEvent::Replace, id));
    }

    /// Applies the faults and the events that are due. Returns the replicas that the platform gives up.
    pub fn process_due(&mut self, fleet: &mut Fleet<'_>) -> Vec<ReplicaId> {
        for position in 0..self.timers.len() {
            if self.timers[position].next <= fleet.now {
                self.inject(position, fleet);
            }
        }
        let mut given_up = Vec::new();
        while let Some(&(at, event, id)) = self.events.first()
            && at <= fleet.now
        {
            self.events.pop_first();
            match event {
                LossEvent::Replace => given_up.push(id),
                LossEvent::Notice if fleet.replicas.get(id).is_some_and(|it| it.info.phase == ReplicaPhase::Ready) => {
                    fleet.update(id, |Replica { info, .. }| (info.phase, info.since) = (ReplicaPhase::Unready, at));
                }
                LossEvent::Notice => {}
            }
        }
        given_up
    }

    /// Whether the service has fewer working replicas than it had before a loss, and than it wants.
    pub fn is_short(&mut self, replicas: &ReplicaSet, desired: u32) -> bool {
        let is_short = replicas.count.ready.saturating_sub(replicas.count.broken) < self.ready_before.min(desired);
        if !is_short && self.events.is_empty() {
            self.ready_before = 0;
        }
        is_short || replicas.count.lost > 0
    }

    fn inject(&mut self, position: usize, fleet: &mut Fleet<'_>) {
        let now = fleet.now;
        let is_running = |replica: &&Replica| {
            replica.info.phase != ReplicaPhase::CreateHanging
                && !replica.is_lost
                && replica.info.role == ReplicaRole::Owned
        };
        let mut machines = Vec::from_iter(fleet.replicas.iter().filter(is_running).map(|replica| replica.info.id));
        self.lost_zones = self.lost_zones & fault::lost_zones(self.timers.iter().map(|timer| &timer.fault), now);
        self.timers[position].choose_zones(&vec![0; self.zones], self.lost_zones);
        let kind = self.timers[position].fault.kind.clone();
        if let Some(Victims::Zones(zones)) = kind.victims().filter(|_| self.timers[position].fault.covers(now)) {
            // The replicas are spread evenly over the zones that are up, and the lost ones have any that are left over.
            let count = |zones: ZoneSet| (zones & !self.lost_zones).iter(self.zones).count() as f64;
            let (share, mut seen) = (count(zones) / count(ZoneSet::ALL).max(1.0), 0.0);
            machines.retain(|_| {
                seen += 1.0;
                round_up(share * seen) > round_up(share * (seen - 1.0))
            });
            self.lost_zones = self.lost_zones | zones;
        }
        for id in self.timers[position].take_victims(now, machines) {
            match kind {
                FaultKind::MachineLoss { response, .. } => self.lose(fleet, id, response),
                FaultKind::SpotReclaim { notice, .. } => {
                    self.reclaim(fleet, id, now + notice);
                    if fleet.replicas.spec.placement.rules.loss.replaces_at_notice {
                        fleet.update(id, |replica| replica.info.role = ReplicaRole::Detached);
                    }
                }
                _ => {}
            }
        }
    }
}
