//! Decides which replicas fail their health checks, and runs the readiness probes that depend on the result.

use super::fleet::Fleet;
use super::replica::Replica;
use super::replica_set::ReplicaSet;
use crate::policy::fleet_view::{ReplicaId, ReplicaInfo, ReplicaPhase};
use crate::random::{RandomSource, uniform_at};
use crate::scenario::fault::{self, FaultKind};
use crate::scenario::workload::Readiness;
use crate::sim::traffic::ServiceTraffic;
use crate::units::Time;

/// Checks every replica that has started. Returns those that fail, oldest first.
pub(super) fn failing(now: Time, replicas: &ReplicaSet, traffic: &dyn ServiceTraffic) -> Vec<ReplicaInfo> {
    let false_alarms = fault::active(&replicas.faults, now).filter_map(|fault| match *fault {
        FaultKind::CheckFailure { share } => Some(share),
        _ => None,
    });
    let (false_alarm_share, probe) = (false_alarms.fold(0.0, f64::max), replicas.spec.workload.health_probe);
    if false_alarm_share == 0.0 && replicas.count.broken + replicas.count.lost == 0 && probe.is_none() {
        return Vec::new();
    }
    let is_overloaded = |replica: &Replica| {
        let (id, when) = (replica.info.id, now.since_start().nanos() as u64);
        probe.zip(replica.serving()).is_some_and(|(probe, class)| {
            uniform_at(replicas.seed, RandomSource::Checks, [id, when])
                < probe.share * traffic.rejection_probability(id, class, probe.timeout)
        })
    };
    let fails = |replica: &&Replica| {
        replica.info.has_started()
            && (replica.class.broken || to_unit_interval(replica.info.id) < false_alarm_share || is_overloaded(replica))
    };
    replicas.iter().filter(fails).map(|replica| replica.info).collect()
}

/// Maps an id into [0, 1) by multiples of the golden ratio, so that any consecutive ids cover the interval evenly.
fn to_unit_interval(id: ReplicaId) -> f64 {
    (id as f64 * 0.618_033_988_749_895).fract()
}

/// One round of readiness probes. A replica changes phase after enough results in a row that contradict its phase.
pub(super) fn check_readiness(readiness: Readiness, fleet: &mut Fleet<'_>) {
    let (now, failing) = (fleet.now, failing(fleet.now, fleet.replicas, fleet.traffic));
    let contradicts = |replica: &Replica| {
        let fails = failing.binary_search_by_key(&replica.info.id, |failed| failed.id).is_ok();
        replica.info.phase == if fails { ReplicaPhase::Ready } else { ReplicaPhase::Unready }
    };
    let changing = fleet.replicas.iter().filter(|replica| contradicts(replica) || replica.consecutive_probes > 0);
    for (id, contradicts) in Vec::from_iter(changing.map(|replica| (replica.info.id, contradicts(replica)))) {
        fleet.update(id, |Replica { info, consecutive_probes, .. }| {
            *consecutive_probes = if contradicts { *consecutive_probes + 1 } else { 0 };
            let (needed, next) = match info.phase {
                ReplicaPhase::Ready => (readiness.failures, ReplicaPhase::Unready),
                _ => (readiness.successes, ReplicaPhase::Ready),
            };
            if *consecutive_probes >= needed {
                (info.phase, info.since, *consecutive_probes) = (next, now, 0);
            }
        });
    }
    if let Some(share) = readiness.fail_open.filter(|_| fleet.replicas.count.unready > 0) {
        update_fail_open(share, fleet);
    }
}

/// While no more than `share` of the replicas are ready, the balancer sends traffic to the unready ones too.
fn update_fail_open(share: f64, fleet: &mut Fleet<'_>) {
    let ready = fleet.replicas.infos().filter(|replica| replica.phase == ReplicaPhase::Ready).count() as f64;
    let is_open = ready <= share * (ready + f64::from(fleet.replicas.count.unready));
    let changing = fleet.replicas.iter().filter(|replica| replica.failing_open != is_open);
    for id in Vec::from_iter(changing.map(|replica| replica.info.id)) {
        fleet.update(id, |replica| replica.failing_open = is_open);
    }
}
