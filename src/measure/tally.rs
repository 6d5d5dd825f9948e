//! Running totals over the measured part of a run.

use super::arrears::Arrears;
use super::churn::Churn;
use super::layers::Layers;
use super::oscillation::Oscillation;
use super::record::{Counts, Flows, Totals};
use super::{Measure, Measures};
use crate::policy::Policy;
use crate::scenario::{Scenario, fault};
use crate::units::{Extremes, Time};

pub(crate) struct Tally {
    from: Time,
    max_replicas: u32,
    /// Work that arrived before measuring began and has yet to leave. It belongs to no measure.
    carried: f64,
    offered: f64,
    served: f64,
    failed: f64,
    max_lag: f64,
    max_backlog: f64,
    counts: Counts,
    counts_since: Time,
    replica_seconds: f64,
    machine_seconds: f64,
    seconds_at_max: f64,
    pause_seconds: f64,
    min_ready: u32,
    peak_ready: u32,
    peak_desired: u32,
    oscillation: Oscillation,
    arrears: Option<Arrears>,
    layers: Option<Box<Layers>>,
    pauses: u64,
    replayed: f64,
    degraded_seconds: f64,
    /// When the last fault ends, until the fleet has recovered from it.
    faults_end: Time,
    recovery: Option<f64>,
}

impl Tally {
    /// `last` is the step that ended `now`.
    pub fn starting(
        scenario: &Scenario,
        policy: &Policy,
        now: Time,
        counts: Counts,
        last: &Flows,
        pending: f64,
    ) -> Self {
        Self {
            from: now,
            max_replicas: policy.bounds.max,
            carried: pending,
            offered: 0.0,
            served: 0.0,
            failed: 0.0,
            max_lag: last.lag,
            max_backlog: last.backlog,
            counts,
            counts_since: now,
            replica_seconds: 0.0,
            machine_seconds: 0.0,
            seconds_at_max: 0.0,
            pause_seconds: 0.0,
            min_ready: u32::MAX,
            peak_ready: 0,
            peak_desired: 0,
            oscillation: Oscillation::default(),
            arrears: scenario.workload.pool().map(|pool| Arrears::new(pool, last.lag)),
            layers: (scenario.nodes.is_some() || policy.resizing.is_some())
                .then(|| Layers::new(scenario.nodes.is_some(), counts).into()),
            pauses: 0,
            replayed: 0.0,
            degraded_seconds: 0.0,
            faults_end: fault::last_end(&scenario.faults).unwrap_or(Time::NEVER),
            recovery: None,
        }
    }

    #[inline]
    pub fn flows(&mut self, flows: &Flows) {
        self.offered += flows.offered;
        self.served += flows.served;
        self.failed += flows.failed;
        self.max_lag = self.max_lag.at_least(flows.lag);
        self.max_backlog = self.max_backlog.at_least(flows.backlog);
    }

    /// Whether [`Tally::extras`] has anything left to do.
    pub fn has_extras(&self) -> bool {
        self.faults_end < Time::NEVER || self.arrears.is_some() || self.carried > 0.0
    }

    /// What only some runs need to know of a step.
    pub fn extras(&mut self, from: Time, seconds: f64, flows: &Flows) {
        if from >= self.faults_end && self.is_keeping_up(flows) {
            self.recovery = Some((from - std::mem::replace(&mut self.faults_end, Time::NEVER)).seconds());
        }
        if let Some(arrears) = &mut self.arrears {
            arrears.step(seconds, self.counts.paused, flows);
        }
        // The oldest work leaves first.
        for (total, left) in [(&mut self.served, flows.served), (&mut self.failed, flows.failed)] {
            let carried = left.at_most(self.carried).at_least(0.0);
            (*total, self.carried) = (*total - carried, self.carried - carried);
        }
    }

    fn is_keeping_up(&self, flows: &Flows) -> bool {
        self.counts.ready >= self.counts.desired && flows.failed <= 0.01 * flows.offered && flows.behind == 0.0
    }

    /// The fleet from now on. A state that lasts no time counts for nothing.
    pub fn counts(&mut self, now: Time, counts: Counts) {
        let past = std::mem::replace(&mut self.counts, counts);
        if now == self.counts_since {
            return;
        }
        let seconds = (now - std::mem::replace(&mut self.counts_since, now)).seconds();
        self.replica_seconds += f64::from(past.billed) * seconds;
        self.machine_seconds += f64::from(past.machines) * seconds;
        self.seconds_at_max += if past.desired >= self.max_replicas { seconds } else { 0.0 };
        self.pause_seconds += if past.paused { seconds } else { 0.0 };
        self.degraded_seconds += if past.degraded { seconds } else { 0.0 };
        self.layers.iter_mut().for_each(|layers| layers.add(now, seconds, past));
        self.min_ready = self.min_ready.min(past.ready);
        self.peak_ready = self.peak_ready.max(past.ready);
        self.peak_desired = self.peak_desired.max(past.desired);
    }

    pub fn change(&mut self, now: Time, from: u32, to: u32) {
        self.oscillation.change(now, from, to);
    }

    /// A pause begins, and throws away so many seconds of work.
    pub fn pause(&mut self, lost_work: f64) {
        self.pauses += 1;
        self.replayed += lost_work;
    }

    /// `pending` is the traffic model's own count of unfinished work, so that a leak would show.
    pub fn finish(mut self, end: Time, pending: f64, totals: Totals, churn: Churn) -> Measures {
        self.counts(end, self.counts);
        let pending = (pending - self.carried).max(0.0);
        let share = |part: f64| if self.offered > 0.0 { (part / self.offered).min(1.0) } else { 0.0 };
        let mut measures = Measures::EMPTY;
        for (measure, value) in [
            (Measure::Offered, self.offered),
            (Measure::Served, self.served),
            (Measure::Failed, self.failed),
            (Measure::Pending, pending),
            (Measure::ErrorRate, share(self.failed)),
            (Measure::UnservedRate, share(self.failed + pending)),
            (Measure::MaxLag, self.max_lag.max(totals.max_lag.seconds())),
            (Measure::MaxBacklog, self.max_backlog),
            (Measure::ReplicaHours, self.replica_seconds / 3600.0),
            (Measure::MachineHours, self.machine_seconds / 3600.0),
            (Measure::Changes, self.oscillation.changes as f64),
            (Measure::Reversals, self.oscillation.reversals as f64),
            (Measure::Swing, self.oscillation.swing()),
            (Measure::MinReady, self.min_ready.into()),
            (Measure::PeakReady, self.peak_ready.into()),
            (Measure::PeakReplicas, self.peak_desired.into()),
            (Measure::FinalReplicas, self.counts.desired.into()),
            (Measure::TimeAtMax, self.seconds_at_max / (end - self.from).seconds()),
            (Measure::Pauses, self.pauses as f64),
            (Measure::PauseSeconds, self.pause_seconds),
            (Measure::Interrupted, totals.interrupted),
            (Measure::LostWork, totals.lost_work + self.replayed),
            (Measure::FinalReady, self.counts.ready.into()),
            (Measure::DegradedSeconds, self.degraded_seconds),
            (Measure::Retries, totals.retries),
        ] {
            measures[measure] = Some(value);
        }
        measures[Measure::Period] = self.oscillation.period();
        measures[Measure::LatencyMean] = totals.latency.map(|latency| latency.mean);
        measures[Measure::LatencyP50] = totals.latency.map(|latency| latency.p50);
        measures[Measure::LatencyP99] = totals.latency.map(|latency| latency.p99);
        measures[Measure::RecoverySeconds] = self.recovery;
        churn.finish(&mut measures);
        self.layers.into_iter().for_each(|layers| layers.finish(&mut measures));
        if let Some(arrears) = self.arrears {
            arrears.finish(&mut measures);
        }
        measures
    }
}
