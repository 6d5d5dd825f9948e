//! Running totals over the measured part of a run.

use super::churn::Churn;
use super::lag::LagStats;
use super::oscillation::Oscillation;
use super::outcome::ServiceOutcome;
use super::pods::PodStats;
use super::record::{FleetStatus, StepBlame, StepTraffic, Totals};
use super::running::RunningTotals;
use super::service_level::Outcomes;
use super::windows::Windows;
use super::{Measure, Measures};
use crate::policy::service::ServicePolicy;
use crate::scenario::service_id::ServiceId;
use crate::scenario::slo::Slo;
use crate::scenario::{Scenario, fault};
use crate::units::{FastMinMax, Time};

/// Accumulates one service's steps and status changes into its [`Measures`].
pub(crate) struct Accumulator {
    from: Time,
    max_replicas: u32,
    /// Work that arrived before measuring began and is still in flight. No measure counts it.
    warmup_in_flight: f64,
    offered: f64,
    outcomes: Outcomes,
    slo: Slo,
    windows: Windows,
    max_lag: f64,
    max_backlog: f64,
    status: FleetStatus,
    status_since: Time,
    replica_seconds: f64,
    machine_seconds: f64,
    core_seconds: f64,
    gib_seconds: f64,
    seconds_at_max: f64,
    pause_seconds: f64,
    min_ready: u32,
    peak_ready: u32,
    peak_desired: u32,
    oscillation: Oscillation,
    lag: Option<LagStats>,
    pods: Option<Box<PodStats>>,
    pauses: u64,
    replayed_seconds: f64,
    degraded_seconds: f64,
    /// When the last fault ends. `Time::NEVER` if none ends, or once the fleet has recovered.
    faults_end: Time,
    /// Seconds from the end of the last fault until the fleet was keeping up.
    recovery: Option<f64>,
    /// Whether each item gets a new replica, so that some replicas are always starting.
    runs_jobs: bool,
    /// The sums of the steps' blame. `None` for a service with no calls.
    blame: Option<StepBlame>,
    /// The replica-seconds spent waiting for connections. `None` for a service that holds no pool.
    unconnected_seconds: Option<f64>,
}

impl Accumulator {
    /// Starts measuring at `now`. `last` is the step that has just ended, and `pending` is the work in flight.
    pub fn starting(
        scenario: &Scenario,
        service: ServiceId,
        policy: &ServicePolicy,
        now: Time,
        status: FleetStatus,
        last: &StepTraffic,
        pending: f64,
    ) -> Self {
        let spec = scenario.service(service);
        // A fault of any service may reach the others through their calls.
        let faults_end = match scenario.names_services {
            true => fault::last_end(&scenario.faults),
            false => fault::last_end(scenario.faults_affecting(service)),
        };
        Self {
            from: now,
            max_replicas: policy.bounds.max,
            warmup_in_flight: pending,
            offered: 0.0,
            outcomes: Outcomes::default(),
            slo: spec.slo,
            windows: Windows::new(spec.slo, now, scenario.timing.end),
            max_lag: last.lag,
            max_backlog: last.backlog,
            status,
            status_since: now,
            replica_seconds: 0.0,
            machine_seconds: 0.0,
            core_seconds: 0.0,
            gib_seconds: 0.0,
            seconds_at_max: 0.0,
            pause_seconds: 0.0,
            min_ready: u32::MAX,
            peak_ready: 0,
            peak_desired: 0,
            oscillation: Oscillation::default(),
            lag: spec.workload.as_queue().map(|_| LagStats::new(spec, last.lag, now + (scenario.timing.end - now) / 2)),
            pods: (spec.runs_on_nodes() || policy.needs.vpa_limit_mode.is_some())
                .then(|| PodStats::new(spec.runs_on_nodes(), status).into()),
            pauses: 0,
            runs_jobs: policy.runs_jobs(),
            replayed_seconds: 0.0,
            degraded_seconds: 0.0,
            faults_end: faults_end.unwrap_or(Time::NEVER),
            blame: None,
            unconnected_seconds: scenario.graph.calls_from(service).any(|call| call.pool.is_some()).then_some(0.0),
            recovery: None,
        }
    }

    /// Call before each step that is not a repeat of the previous one.
    #[inline(always)]
    pub fn begin_new_step(&mut self, now: Time) {
        self.windows.mark(now, self.outcomes);
    }

    #[inline]
    pub fn add_step(&mut self, traffic: &StepTraffic) {
        self.offered += traffic.offered;
        self.outcomes.served += traffic.served;
        self.outcomes.failed += traffic.failed;
        self.outcomes.slow += traffic.slow;
        self.max_lag = self.max_lag.fast_max(traffic.lag);
        self.max_backlog = self.max_backlog.fast_max(traffic.backlog);
    }

    #[inline]
    pub fn add_blame(&mut self, step: &StepBlame) {
        let sums = self.blame.get_or_insert_default();
        sums.client_offered += step.client_offered;
        sums.client_failed += step.client_failed;
        sums.caused += step.caused;
        sums.bottleneck_seconds += step.bottleneck_seconds;
    }

    /// Whether [`Accumulator::add_step_details`] has anything left to do.
    pub fn needs_step_details(&self) -> bool {
        self.faults_end < Time::NEVER || self.lag.is_some() || self.warmup_in_flight > 0.0
    }

    /// Records what only some runs need from a step: recovery from faults, lag, and work left from the warm-up.
    pub fn add_step_details(&mut self, from: Time, seconds: f64, traffic: &StepTraffic) {
        if from >= self.faults_end && self.is_keeping_up(traffic) {
            self.recovery = Some((from - std::mem::replace(&mut self.faults_end, Time::NEVER)).seconds());
        }
        if let Some(lag) = &mut self.lag {
            lag.step(from, seconds, self.status.paused, traffic);
            self.outcomes.late_seconds = lag.over_budget;
        }
        // The oldest work leaves first, so the first work to finish is from the warm-up and is not counted.
        let (Outcomes { served, failed, slow, .. }, in_flight) = (&mut self.outcomes, &mut self.warmup_in_flight);
        if *in_flight > 0.0 && traffic.served > 0.0 {
            *slow -= traffic.slow * (*in_flight / traffic.served).min(1.0);
        }
        for (total, finished) in [(served, traffic.served), (failed, traffic.failed)] {
            let from_warmup = finished.fast_min(*in_flight).fast_max(0.0);
            (*total, *in_flight) = (*total - from_warmup, *in_flight - from_warmup);
        }
    }

    fn is_keeping_up(&self, traffic: &StepTraffic) -> bool {
        (self.runs_jobs || self.status.ready >= self.status.desired)
            && traffic.failed <= 0.01 * traffic.offered
            && traffic.backlogged_seconds == 0.0
    }

    /// Sets the fleet's status from `now` on. A status that lasts no time is not measured.
    pub fn set_status(&mut self, now: Time, status: FleetStatus) {
        let previous = std::mem::replace(&mut self.status, status);
        if now == self.status_since {
            return;
        }
        let seconds = (now - std::mem::replace(&mut self.status_since, now)).seconds();
        self.replica_seconds += f64::from(previous.billed) * seconds;
        self.machine_seconds += f64::from(previous.machines) * seconds;
        self.core_seconds += previous.requested.cores() * seconds;
        self.gib_seconds += previous.requested.gib() * seconds;
        self.seconds_at_max += if previous.desired >= self.max_replicas { seconds } else { 0.0 };
        self.pause_seconds += if previous.paused { seconds } else { 0.0 };
        self.degraded_seconds += if previous.degraded { seconds } else { 0.0 };
        self.unconnected_seconds.iter_mut().for_each(|sum| *sum += f64::from(previous.unconnected) * seconds);
        self.pods.iter_mut().for_each(|stats| stats.add(now, seconds, previous));
        self.min_ready = self.min_ready.min(previous.ready);
        self.peak_ready = self.peak_ready.max(previous.ready);
        self.peak_desired = self.peak_desired.max(previous.desired);
    }

    /// Records a change of the desired count.
    pub fn change(&mut self, now: Time, from: u32, to: u32) {
        self.oscillation.change(now, from, to);
    }

    /// Records the start of a pause that discards `lost_work` seconds of work.
    pub fn pause(&mut self, lost_work: f64) {
        self.pauses += 1;
        self.replayed_seconds += lost_work;
    }

    pub fn totals(&self, now: Time) -> RunningTotals {
        let Outcomes { served, failed, slow, late_seconds } = self.outcomes;
        let hours =
            |seconds: f64, count: u32| (seconds + f64::from(count) * (now - self.status_since).seconds()) / 3600.0;
        RunningTotals {
            seconds: (now - self.from).seconds(),
            offered: self.offered,
            served,
            failed,
            slow,
            late_seconds,
            replica_hours: hours(self.replica_seconds, self.status.billed),
            machine_hours: hours(self.machine_seconds, self.status.machines),
            slo: Some(self.slo),
        }
    }

    /// Computes the measures. `pending` is the traffic model's own count of unfinished work, and is not derived from
    /// the totals, so that a leak would show.
    pub fn finish(mut self, end: Time, pending: f64, totals: Totals, churn: Churn) -> ServiceOutcome {
        self.set_status(end, self.status);
        let pending = (pending - self.warmup_in_flight).max(0.0);
        let share = |part: f64| if self.offered > 0.0 { (part / self.offered).min(1.0) } else { 0.0 };
        let mut measures = Measures::EMPTY;
        for (measure, value) in [
            (Measure::Offered, self.offered),
            (Measure::Served, self.outcomes.served),
            (Measure::Failed, self.outcomes.failed),
            (Measure::Pending, pending),
            (Measure::ErrorRate, share(self.outcomes.failed)),
            (Measure::UnservedRate, share(self.outcomes.failed + pending)),
            (Measure::MaxLag, self.max_lag.max(totals.max_lag.seconds())),
            (Measure::MaxBacklog, self.max_backlog),
            (Measure::ReplicaHours, self.replica_seconds / 3600.0),
            (Measure::MachineHours, self.machine_seconds / 3600.0),
            (Measure::CoreHours, self.core_seconds / 3600.0),
            (Measure::GibHours, self.gib_seconds / 3600.0),
            (Measure::Changes, self.oscillation.changes as f64),
            (Measure::Reversals, self.oscillation.reversals as f64),
            (Measure::Swing, self.oscillation.swing()),
            (Measure::MinReady, self.min_ready.into()),
            (Measure::PeakReady, self.peak_ready.into()),
            (Measure::PeakReplicas, self.peak_desired.into()),
            (Measure::FinalReplicas, self.status.desired.into()),
            (Measure::TimeAtMax, self.seconds_at_max / (end - self.from).seconds()),
            (Measure::Pauses, self.pauses as f64),
            (Measure::PauseSeconds, self.pause_seconds),
            (Measure::Interrupted, totals.interrupted),
            (Measure::LostWork, totals.lost_work + self.replayed_seconds),
            (Measure::FinalReady, self.status.ready.into()),
            (Measure::DegradedSeconds, self.degraded_seconds),
            (Measure::Retries, totals.retries),
        ] {
            measures[measure] = Some(value);
        }
        measures[Measure::Period] = self.oscillation.period();
        measures[Measure::LatencyMean] = totals.latency.as_ref().map(|latency| latency.mean);
        measures[Measure::LatencyP50] = totals.latency.as_ref().map(|latency| latency.p50);
        measures[Measure::LatencyP99] = totals.latency.as_ref().map(|latency| latency.p99);
        measures[Measure::ClientLatencyP99] = totals.latency.as_ref().map(|latency| latency.client_p99);
        measures[Measure::RecoverySeconds] = self.recovery;
        measures[Measure::FailedCaused] = self.blame.map(|blame| blame.caused);
        measures[Measure::BottleneckSeconds] = self.blame.map(|blame| blame.bottleneck_seconds);
        measures[Measure::UnconnectedSeconds] = self.unconnected_seconds;
        measures[Measure::UnsolvedSeconds] = totals.unsolved_seconds;
        churn.finish(&mut measures);
        self.pods.into_iter().for_each(|stats| stats.finish(&mut measures));
        let undone = self.lag.as_ref().and_then(|lag| lag.undone((end - self.from).seconds()));
        let (undone, undone_seconds) = undone.map_or((0.0, 0.0), |(backlog, lag)| (backlog.min(pending), lag));
        self.lag.into_iter().for_each(|lag| lag.finish(&mut measures));
        self.windows.finish(end, self.outcomes, undone_seconds, &mut measures);
        Outcomes { failed: self.outcomes.failed + undone, ..self.outcomes }.finish(&self.slo, &mut measures);
        ServiceOutcome { measures, latency: totals.latency, blame: self.blame }
    }
}
