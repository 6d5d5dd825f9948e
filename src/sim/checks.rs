//! Health checks, and the readiness that depends on them.

use super::fleet::Fleet;
use super::replica::Replica;
use crate::policy::roster::{Id, Member, Stage};
use crate::random::{Source, uniform_at};
use crate::scenario::fault::{self, FaultKind};
use crate::scenario::workload::Readiness;
use crate::units::Time;

impl Fleet<'_> {
    /// Checks every replica that has started, and returns those that fail.
    pub fn failing(&self, now: Time) -> Vec<Member> {
        let false_alarms = fault::active(&self.scenario.faults, now).filter_map(|fault| match *fault {
            FaultKind::CheckFailure { share } => Some(share),
            _ => None,
        });
        let (false_alarms, checks) = (false_alarms.fold(0.0, f64::max), self.scenario.workload.checks);
        if false_alarms == 0.0 && self.count.broken == 0 && checks.is_none() {
            return Vec::new();
        }
        let overloaded = |replica: &Replica| {
            let (id, when) = (replica.member.id, now.since_start().nanos() as u64);
            checks.zip(replica.serving()).is_some_and(|(checks, class)| {
                uniform_at(self.seed, Source::Checks, [id, when])
                    < checks.share * self.traffic.turns_away(id, class, checks.timeout)
            })
        };
        let fails = |replica: &&Replica| {
            replica.member.has_started()
                && (replica.class.broken || spread(replica.member.id) < false_alarms || overloaded(replica))
        };
        self.replicas().filter(fails).map(|replica| replica.member).collect()
    }
}

/// Steps of the golden ratio, so that any run of ids covers 0 to 1 evenly.
fn spread(id: Id) -> f64 {
    (id as f64 * 0.618_033_988_749_895).fract()
}

/// One round of readiness checks.
pub(super) fn check_readiness(readiness: Readiness, now: Time, fleet: &mut Fleet<'_>) {
    let failing = fleet.failing(now);
    let against = |replica: &Replica| {
        let fails = failing.binary_search_by_key(&replica.member.id, |member| member.id).is_ok();
        replica.member.stage == if fails { Stage::Ready } else { Stage::Unready }
    };
    let moved = fleet.replicas().filter(|replica| against(replica) || replica.streak > 0);
    for (id, against) in moved.map(|replica| (replica.member.id, against(replica))).collect::<Vec<_>>() {
        fleet.update(now, id, |Replica { member, streak, .. }| {
            *streak = if against { *streak + 1 } else { 0 };
            let (needed, next) = match member.stage {
                Stage::Ready => (readiness.failures, Stage::Unready),
                _ => (readiness.successes, Stage::Ready),
            };
            if *streak >= needed {
                (member.stage, member.since, *streak) = (next, now, 0);
            }
        });
    }
    let Some(share) = readiness.fail_open.filter(|_| fleet.count.unready > 0) else { return };
    let ready = fleet.replicas().filter(|replica| replica.member.stage == Stage::Ready).count() as f64;
    let open = ready <= share * (ready + f64::from(fleet.count.unready));
    let moved = fleet.replicas().filter(|replica| replica.failing_open != open).map(|replica| replica.member.id);
    for id in moved.collect::<Vec<_>>() {
        fleet.update(now, id, |replica| replica.failing_open = open);
    }
}
