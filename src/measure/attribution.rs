//! Attributes each failed request to a cause, and each machine-hour to a use.

use super::elasticity::Elasticity;
use super::record::{FleetStatus, Observer, StepTraffic};
use super::{Measure, Measures};
use crate::policy::actions::Decision;
use crate::policy::bounds::Bounds;
use crate::scenario::Scenario;
use crate::units::{FastMinMax, Time, round_up};

/// The causes of failure, in order of precedence: a failure is attributed to the first that applies.
pub(crate) const CAUSES: [Measure; 8] = [
    Measure::FailedPaused,
    Measure::FailedMachineLoss,
    Measure::FailedAtMax,
    Measure::FailedCreates,
    Measure::FailedColdStart,
    Measure::FailedDamper,
    Measure::FailedUnseen,
    Measure::FailedChance,
];

/// The index of `FailedColdStart` in [`CAUSES`]. Each earlier cause keeps the policy from scaling out.
const COLD_START: usize = 4;

/// The uses that machine-hours are divided among.
pub(crate) const USES: [Measure; 7] = [
    Measure::HoursServing,
    Measure::HoursHeadroom,
    Measure::HoursStarting,
    Measure::HoursDamper,
    Measure::HoursMinimum,
    Measure::HoursDraining,
    Measure::HoursUnfilled,
];

/// An observer that computes the measures in [`CAUSES`] and [`USES`], and those of elasticity.
pub(crate) struct Attribution<'a> {
    scenario: &'a Scenario,
    bounds: Bounds,
    /// Whether the policy reads no signal, so that whatever count it asks for is its maximum.
    is_open_loop: bool,
    /// The replica count that the rules last recommended, if any.
    recommended: Option<u32>,
    failed: [f64; CAUSES.len()],
    machine_seconds: [f64; USES.len()],
    elasticity: Elasticity,
    /// Whether all the replicas have been ready at some time since the desired count last rose to the maximum.
    has_reached_max: bool,
    /// The lengths of the current and the longest overload in which the rules asked for no more replicas.
    blind_seconds: f64,
    longest_blind_seconds: f64,
    /// The time for which failing creates kept the fleet below its desired count.
    pub creates_blocked_seconds: f64,
    /// The lowest and the highest demand, in replicas.
    pub demand: (f64, f64),
    /// The replica-seconds of demand in all, and those beyond what the fleet could serve while at its maximum.
    demand_seconds: f64,
    beyond_maximum_seconds: f64,
}

impl<'a> Attribution<'a> {
    pub fn new(scenario: &'a Scenario, bounds: Bounds, is_open_loop: bool) -> Self {
        Self {
            scenario,
            bounds,
            is_open_loop,
            demand_seconds: 0.0,
            beyond_maximum_seconds: 0.0,
            recommended: None,
            failed: Default::default(),
            machine_seconds: Default::default(),
            elasticity: Elasticity::default(),
            has_reached_max: false,
            blind_seconds: 0.0,
            longest_blind_seconds: 0.0,
            creates_blocked_seconds: 0.0,
            demand: (f64::INFINITY, 0.0),
        }
    }

    pub fn finish(&self, measures: &mut Measures) {
        // The sums by cause include work from before measuring began and `Measure::Failed` does not, so rescale them.
        let measured_share = measures.caused() / self.failed.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        CAUSES.into_iter().zip(self.failed).for_each(|(cause, failed)| measures[cause] = Some(failed * measured_share));
        USES.into_iter()
            .zip(self.machine_seconds)
            .for_each(|(measure, seconds)| measures[measure] = Some(seconds / 3600.0));
        measures[Measure::BlindSeconds] = Some(self.longest_blind_seconds);
        self.elasticity.finish(measures);
    }

    /// The share of the demand that was beyond what the maximum could serve.
    pub fn share_beyond_maximum(&self) -> f64 {
        self.beyond_maximum_seconds / self.demand_seconds.max(f64::MIN_POSITIVE)
    }

    /// The mean number of replicas in each use.
    fn uses(&self, status: FleetStatus, busy: f64) -> [f64; USES.len()] {
        let serving = busy.fast_min(status.ready.into());
        let recommended = self.recommended.unwrap_or(status.desired);
        let mut idle = f64::from(status.ready) - serving;
        let mut take_idle = |replicas: u32| {
            let taken = idle.fast_min(replicas.into());
            idle -= taken;
            taken
        };
        let damper = take_idle(status.desired.saturating_sub(recommended.max(self.bounds.min)));
        let minimum = take_idle(self.bounds.min.saturating_sub(recommended));
        let draining = status.billed - status.ready - status.starting;
        [serving, idle, (status.starting - status.pending).into(), damper, minimum, draining.into(), 0.0]
    }
}

impl Observer for Attribution<'_> {
    fn step(&mut self, from: Time, until: Time, status: FleetStatus, traffic: &StepTraffic) {
        let is_at_max = status.desired >= self.bounds.max;
        self.has_reached_max = is_at_max && (self.has_reached_max || status.ready >= status.desired);
        if from < self.scenario.timing.measure_from {
            return;
        }
        let (seconds, workload) = ((until - from).seconds(), &self.scenario.primary().workload);
        let (demand, supply) =
            (traffic.demand / seconds, if status.paused { 0 } else { status.width.min(status.ready) });
        let working = workload.effective_workers(supply.saturating_sub(status.broken));
        let overloaded = demand > working * (1.0 + 1e-9);
        // Retries and abandoned requests can saturate a fleet that the load alone would not.
        let is_full = traffic.busy > 0.999 * working * seconds || traffic.backlogged_seconds >= seconds;
        let short = overloaded || is_full || status.broken > 0;
        let recommended = self.recommended.unwrap_or(status.desired);
        let can_get_no_more = is_at_max || (self.is_open_loop && status.ready >= status.desired && status.warming == 0);
        let is_capped = (can_get_no_more && short) || (is_at_max && recommended > self.bounds.max);
        // A higher maximum would not help a fleet that is still waiting for enough replicas to serve its load.
        let awaits_enough = is_at_max
            && !self.has_reached_max
            && (status.starting > 0 || status.creates_blocked)
            && status.broken == 0
            && demand <= workload.effective_workers(status.desired);
        let applies = [
            status.paused,
            status.lost_machines,
            status.node_pool_full || (is_capped && !awaits_enough),
            status.creates_blocked,
            status.starting + status.warming > 0,
            recommended > status.desired,
            short,
        ];
        let cause = applies.iter().position(|&applies| applies).unwrap_or(applies.len());
        self.failed[cause] += traffic.caused;
        if (can_get_no_more || status.node_pool_full) && !status.lost_machines {
            let most = workload.effective_workers(if status.node_pool_full { status.ready } else { status.desired });
            self.beyond_maximum_seconds += (demand - most).fast_max(0.0) * seconds;
        }
        self.demand_seconds += traffic.demand;
        // A backlog that is within its budget does no harm.
        let is_harmless = self.scenario.primary().slo.lag.is_some_and(|budget| traffic.lag <= budget.seconds());
        // A service at zero is short of replicas only while it has requests.
        let is_idle = working == 0.0 && traffic.offered == 0.0 && traffic.backlog == 0.0;
        let can_scale_out = cause >= COLD_START && !is_at_max;
        let is_undetected = overloaded && !is_harmless && !is_idle && can_scale_out && recommended <= status.desired;
        self.blind_seconds = if is_undetected { self.blind_seconds + seconds } else { 0.0 };
        self.longest_blind_seconds = self.longest_blind_seconds.fast_max(self.blind_seconds);
        self.creates_blocked_seconds += if status.creates_blocked { seconds } else { 0.0 };
        self.demand = (self.demand.0.fast_min(demand), self.demand.1.fast_max(demand));
        self.elasticity.step(seconds, supply, round_up(demand));

        // The allocated part of the machines is divided equally among the replicas on them.
        let machine_seconds_per_replica = (f64::from(status.machines) - status.unallocated_nodes) * seconds
            / f64::from((status.billed - status.pending).max(1));
        let uses = self.uses(status, traffic.busy / seconds);
        self.machine_seconds
            .iter_mut()
            .zip(uses)
            .for_each(|(total, replicas)| *total += replicas * machine_seconds_per_replica);
        // The empty room on nodes that services share belongs to none of them.
        if !self.scenario.names_services {
            self.machine_seconds[USES.len() - 1] += status.unallocated_nodes * seconds;
        }
    }

    fn decision(&mut self, _: Time, status: FleetStatus, decision: Decision, _: &str) {
        if decision.desired > status.desired {
            self.blind_seconds = 0.0;
        }
        self.recommended = decision.recommended;
    }
}
