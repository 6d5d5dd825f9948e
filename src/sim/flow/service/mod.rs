//! A service workload in the `flow` engine: steps its replica groups, its front queue and its retries.

mod balancer;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::front_queue::{FrontQueue, ServingCapacity};
use super::latency::LatencyAccumulator;
use super::model::FlowModel;
use super::queue_model::{QueueModel, Slots};
use super::queue_positions::QueuePositions;
use super::replica_group::{ReplicaGroup, SharedState};
use super::residual::{InProgress, Interruption};
use super::retried::RetriedLatency;
use super::retries::{Released, RetryingClients, Settled};
use super::slow::SlowShares;
use super::sojourn::Sojourn;
use super::table::quantise_count;
use crate::measure::record::{StepTraffic, Totals};
use crate::policy::fleet_view::ReplicaId;
use crate::scenario::metrics::Signal;
use crate::scenario::service::ServiceSpec;
use crate::scenario::workload::{Balancer, OnTermination, ServiceWorkload};
use crate::sim::noise::NoiseParams;
use crate::sim::traffic::{ClassCounts, LoadFactors, ReplicaClass, ServiceTraffic, Step, Termination};
use crate::units::{FastMinMax, Span, Time};

/// Up to this share of failed attempts, retries add too little load for their timing to matter, and steps stay long.
const FEW_FAILURES: f64 = 0.005;

pub(super) struct ServiceFlow {
    pub spec: Arc<ServiceSpec>,
    service: ServiceWorkload,
    classes: ClassCounts,
    pub groups: Vec<ReplicaGroup>,
    /// The cohort of each replica that is not in cohort 0. A balancer that ignores load leaves old queues where they are,
    /// so replicas that join while the others have long queues form a new cohort, until the queues have evened out.
    cohorts: BTreeMap<ReplicaId, u8>,
    pub state: SharedState,
    /// The load factors that the groups are configured for. `None` once the fleet has changed.
    pub configured_for: Option<LoadFactors>,
    /// Requests on replicas that have just left service, which will finish there. The next step counts them as served.
    pub finishing: f64,
    /// Requests on replicas that have just left service, which will not finish. The next step counts them as failed.
    pub interrupted: f64,
    /// The share of arrivals that is routed to a broken replica, or finds no replica.
    pub lost_share: f64,
    clients: Option<RetryingClients>,
    /// The rate of first attempts in the last step with retries. Zero once the fleet has changed.
    settled_rate: f64,
    retried: RetriedLatency,
    pub front_queue: Option<FrontQueue>,
    /// Attempts per second.
    rate: f64,
    /// The variance of the number of arrivals in a metric's window, over its mean.
    pub dispersion: f64,
    pub slots: Slots,
    pub totals: Totals,
    /// The length of the last step, if it ended in a steady state.
    repeatable: Option<Span>,
    /// Seconds of repeated steady steps whose latency has not been recorded yet.
    repeated_seconds: f64,
}

impl ServiceFlow {
    pub fn new(spec: &Arc<ServiceSpec>, service: &ServiceWorkload) -> Self {
        let slots = Slots::of(&spec.workload);
        let model = queue_model(spec, service, slots, 1);
        let limit = spec.latency_limit_seconds().filter(|&limit| limit < service.timeout.seconds());
        Self {
            spec: Arc::clone(spec),
            service: service.clone(),
            classes: ClassCounts::default(),
            groups: Vec::new(),
            cohorts: BTreeMap::new(),
            state: SharedState {
                positions: QueuePositions::new(&model),
                slow: limit.map(|limit| SlowShares::new(limit, model.slots.into(), model.service_scv)),
                timeout_seconds: service.timeout.seconds(),
                latency: LatencyAccumulator::default(),
                late: 0.0,
                wasted_seconds: 0.0,
            },
            configured_for: None,
            finishing: 0.0,
            interrupted: 0.0,
            lost_share: 0.0,
            clients: service.retries.map(RetryingClients::new),
            settled_rate: 0.0,
            retried: RetriedLatency::new(
                spec.latency_limit_seconds(),
                service.retries.map_or(0, |it| it.count as usize),
            ),
            front_queue: service.buffer.map(|buffer| FrontQueue::new(buffer, service.timeout)),
            rate: 0.0,
            dispersion: spec.workload.arrivals.scv(),
            slots,
            totals: Totals::default(),
            repeatable: None,
            repeated_seconds: 0.0,
        }
    }

    /// Ends a run of identical steady steps, and records their latency.
    #[inline(always)]
    fn flush_steady_run(&mut self) {
        if self.repeatable.take().is_some() && self.repeated_seconds > 0.0 {
            let seconds = std::mem::take(&mut self.repeated_seconds);
            for group in &self.groups {
                group.add_repeats(seconds, &mut self.state);
            }
        }
    }

    /// Simulates `seconds` at the current rate, and overwrites `step` with the outcome. Returns whether the step ended
    /// in a steady state, which the next step can repeat.
    #[inline(always)]
    fn simulate(&mut self, until: Time, seconds: f64, step: &mut Step) -> bool {
        let mut is_steady = self.finishing + self.interrupted == 0.0;
        *step = Step { until, seconds, noise_unchanged: !self.groups.is_empty(), ..Step::default() };
        step.traffic.offered = self.rate * seconds;
        step.usage.attempts = step.traffic.offered;
        step.traffic.served = std::mem::take(&mut self.finishing);
        step.traffic.failed = std::mem::take(&mut self.interrupted);
        if self.front_queue.is_some() && self.try_front_queue(step) {
            return false;
        }
        step.traffic.failed += step.traffic.offered * self.lost_share;
        for group in &mut self.groups {
            is_steady &= group.advance(self.rate, &mut self.state, step);
        }
        is_steady
    }

    pub fn serving_capacity(&self) -> ServingCapacity {
        let working = || self.groups.iter().filter(|group| !group.class.broken);
        let replicas = working().map(|group| f64::from(group.replicas)).sum::<f64>();
        ServingCapacity {
            replicas,
            slots: replicas * f64::from(self.slots.count),
            capacity: working().map(|group| group.capacity).sum(),
            service_scv: self.slots.scv,
            work_factor: self.configured_for.map_or(1.0, |factors| factors.work_factor),
        }
    }

    /// Sends the step's requests through the front queue if it is needed, and returns whether it was. If so, the
    /// groups' requests move to the front queue too.
    #[inline(never)]
    pub fn try_front_queue(&mut self, step: &mut Step) -> bool {
        let serving = self.serving_capacity();
        let lost = if self.groups.is_empty() { 0.0 } else { self.lost_share };
        let Some(front_queue) =
            self.front_queue.as_mut().filter(|front_queue| front_queue.is_needed(self.rate * (1.0 - lost), serving))
        else {
            return false;
        };
        let from_groups: f64 = self.groups.iter_mut().map(ReplicaGroup::take_jobs).sum();
        (step.traffic.failed, step.noise_unchanged) = (step.traffic.failed + step.traffic.offered * lost, false);
        front_queue.advance(from_groups + step.traffic.offered * (1.0 - lost), serving, &mut self.state, step);
        true
    }

    /// Simulates a step in which retries add to the load, and a failed attempt may be retried.
    #[inline(never)]
    fn simulate_with_retries(
        &mut self,
        clients: &mut RetryingClients,
        during: Range<Time>,
        rate: f64,
        step: &mut Step,
    ) {
        let (until, seconds) = (during.end, (during.end - during.start).seconds());
        let fresh = rate * seconds;
        self.set_rate(rate + clients.predict(seconds, fresh) / seconds);
        self.state.late = 0.0;
        self.simulate(until, seconds, step);
        self.add_retried_latency(clients, &mut step.traffic);
        let traffic = &mut step.traffic;
        let late_share = if self.state.late > 0.0 { (self.state.late / traffic.failed).fast_min(1.0) } else { 0.0 };
        let Settled { retries, given_up, more_served } =
            clients.settle(traffic.failed, self.state.timeout_seconds * late_share, seconds);
        // What cannot be taken off this step's served requests is taken off the next one's.
        let served = traffic.served + more_served;
        (traffic.offered, traffic.served, traffic.failed) = (fresh, served.fast_max(0.0), given_up);
        (self.finishing, self.settled_rate) = (served.fast_min(0.0), rate);
        self.totals.retries += retries;
    }

    /// Records the whole latency of the step's served retries, and counts them as slow by that latency.
    fn add_retried_latency(&mut self, clients: &RetryingClients, traffic: &mut StepTraffic) {
        if traffic.responses <= 0.0 {
            return;
        }
        let (workload, slow_attempts) = (&self.spec.workload, traffic.slow);
        let mean = (traffic.latency_sum / traffic.responses).fast_min(self.state.timeout_seconds);
        let last_attempt = || {
            let service = workload.service_seconds().min(mean);
            Sojourn::new(mean / service - 1.0, workload.concurrency.into(), workload.service_scv(), service)
        };
        for Released { retry, share, backoffs, failed_seconds } in clients.released() {
            let latency = || *backoffs + Sojourn::fixed(failed_seconds) + last_attempt();
            let slow =
                self.retried.add(retry, share * traffic.served, backoffs.mean() + failed_seconds + mean, latency);
            traffic.slow += slow - share * slow_attempts;
        }
    }

    #[inline(always)]
    pub fn set_rate(&mut self, rate: f64) {
        self.rate = rate;
        // Under a least-busy balancer, the share that goes to broken replicas depends on the rate.
        if self.lost_share > 0.0
            && self.service.balancer == Balancer::LeastBusy
            && let Some(factors) = self.configured_for
        {
            self.reconfigure(factors);
        }
    }
}

/// The queue model for each of `peers` replicas that share their traffic through the balancer.
fn queue_model(spec: &ServiceSpec, service: &ServiceWorkload, slots: Slots, peers: u32) -> QueueModel {
    let workload = &spec.workload;
    let peers = quantise_count(peers);
    let (total_scv, share) = (slots.arrival_scv, 1.0 / f64::from(peers));
    let (pooled, arrival_scv) = match service.balancer {
        Balancer::RoundRobin => (1, total_scv * share),
        Balancer::Random => (1, 1.0 - (1.0 - total_scv) * share),
        Balancer::LeastBusy => (peers, total_scv),
    };
    let queue_capacity = (workload.concurrency + service.queue).saturating_sub(slots.count);
    QueueModel { slots: slots.count, queue_capacity, pooled, arrival_scv, service_scv: slots.scv }
}

impl FlowModel for ServiceFlow {
    fn init_steady_state(&mut self, rate: f64, factors: LoadFactors) -> Step {
        self.reconfigure(factors);
        self.rate = rate;
        self.groups.iter_mut().for_each(|group| group.init_steady_state(rate));
        let mut step = Step::default();
        self.simulate(Time::ZERO, 1.0, &mut step);
        step
    }

    #[inline(always)]
    fn prepare(&mut self, _: Time, factors: LoadFactors) {
        if !self.cohorts.is_empty() {
            self.merge_cohorts_if_even();
        }
        if self.configured_for != Some(factors) {
            self.flush_steady_run();
            self.reconfigure(factors);
        }
    }

    #[inline(always)]
    fn try_repeat(&mut self, during: Range<Time>, rate: f64, step: &mut Step) -> bool {
        let repeats = rate == self.rate && self.repeatable == Some(during.end - during.start);
        if repeats {
            (step.until, step.noise_unchanged) = (during.end, true);
            if self.repeated_seconds == 0.0 {
                self.groups.iter_mut().for_each(|group| group.remove_transient(step));
            }
            self.repeated_seconds += step.seconds;
        }
        repeats
    }

    /// Steps are short while a queue builds or drains, so that the result does not depend on where they end. Failures
    /// cause retries, which cause more failures, so steps are also short while more than a few attempts fail and their
    /// share is changing.
    #[inline(always)]
    fn step_limit(&self, during: Range<Time>, rate: f64) -> Option<Time> {
        let (mut attempt_rate, mut seconds) = (rate, f64::INFINITY);
        if let Some(clients) = &self.clients {
            let retry_rate = clients.retries_per_second();
            if self.lost_share > 0.0
                || retry_rate > 2.0 * FEW_FAILURES * rate.max(1.0)
                || self.groups.iter().any(|group| group.may_fail(rate, FEW_FAILURES))
            {
                attempt_rate += retry_rate;
                seconds = clients.max_step((rate - self.settled_rate).abs() > 0.01 * rate).seconds();
            }
        }
        let seconds = self.groups.iter().map(|group| group.longest_step(attempt_rate)).fold(seconds, f64::fast_min);
        let is_buffering = self.front_queue.as_ref().is_some_and(|queue| queue.waiting.items() > 0.0);
        let seconds = if is_buffering { seconds.fast_min(1.0) } else { seconds };
        (seconds < f64::INFINITY).then(|| during.start + Span::nearest(seconds))
    }

    #[inline(always)]
    fn commit(&mut self, during: Range<Time>, rate: f64, step: &mut Step) {
        self.flush_steady_run();
        if let Some(mut clients) = self.clients.take_if(|_| true) {
            self.simulate_with_retries(&mut clients, during, rate, step);
            self.clients = Some(clients);
        } else {
            let length = during.end - during.start;
            self.set_rate(rate);
            self.repeatable = self.simulate(during.end, length.seconds(), step).then_some(length);
        }
    }

    fn add_repeats(&mut self, seconds: f64) {
        self.repeated_seconds += seconds;
    }

    fn pending(&self) -> f64 {
        self.finishing
            + self.interrupted
            + self.clients.as_ref().map_or(0.0, RetryingClients::waiting)
            + self.front_queue.as_ref().map_or(0.0, |front_queue| front_queue.waiting.items())
            + self.groups.iter().map(|group| group.awaited_jobs).sum::<f64>()
    }

    fn take_totals(&mut self) -> Totals {
        self.flush_steady_run();
        let Slots { count: slots, scv: service_scv, .. } = self.slots;
        let SharedState { positions, timeout_seconds, latency, wasted_seconds, .. } = &mut self.state;
        self.totals.lost_work += std::mem::take(wasted_seconds);
        let latency =
            latency.take(slots.into(), service_scv, *timeout_seconds, &mut self.retried, |log_ratio, weight, waits| {
                positions.for_each_share(log_ratio, |_, wait, share| waits.add(wait, weight * share));
            });
        Totals { latency, ..std::mem::take(&mut self.totals) }
    }
}

impl ServiceTraffic for ServiceFlow {
    fn set_class(&mut self, id: ReplicaId, from: Option<ReplicaClass>, to: ReplicaClass) {
        self.flush_steady_run();
        self.classes.move_replica(from, Some(to));
        self.configured_for = None;
        if from.is_none()
            && let cohort @ 1.. = self.cohort_to_join()
        {
            self.cohorts.insert(id, cohort);
        }
        let (jobs, awaited_jobs) = from.map_or((0.0, 0.0), |class| self.remove_replica(id, class));
        self.group_mut(to, self.cohort(id)).add(1, jobs, awaited_jobs);
    }

    fn leave(&mut self, _: Time, id: ReplicaId, class: ReplicaClass, termination: Termination) -> Span {
        self.flush_steady_run();
        self.classes.move_replica(Some(class), None);
        self.configured_for = None;
        let (jobs, mut awaited_jobs) = self.remove_replica(id, class);
        self.cohorts.remove(&id);
        if termination.in_flight_work != OnTermination::Finish {
            let workload = &self.spec.workload;
            let work = InProgress { mean: workload.service_seconds(), scv: workload.service_scv() };
            let waiting = (jobs - f64::from(self.slots.count)).max(0.0);
            let Interruption { unfinished_share: unfinished, lost_seconds: lost } =
                work.interrupt_after(termination.grace.seconds() - waiting / workload.capacity / 2.0);
            self.totals.interrupted += awaited_jobs * unfinished;
            self.totals.lost_work += (jobs - waiting) * lost;
            self.interrupted += awaited_jobs * unfinished;
            awaited_jobs -= awaited_jobs * unfinished;
        }
        self.finishing += awaited_jobs;
        Span::ZERO
    }

    fn in_flight(&self, id: ReplicaId, class: ReplicaClass) -> f64 {
        self.group(id, class).map_or(0.0, ReplicaGroup::jobs_per_replica)
    }

    fn rejection_probability(&self, id: ReplicaId, class: ReplicaClass, timeout: Span) -> f64 {
        self.group(id, class).map_or(0.0, |group| group.rejection_probability(timeout.seconds(), &self.state.positions))
    }

    fn noise_params(&self, signal: Signal) -> Option<NoiseParams> {
        let workload = &self.spec.workload;
        if let Signal::Rate | Signal::Capacity = signal {
            let scv = if signal == Signal::Rate { self.dispersion } else { workload.service_scv() };
            let random = scv > 0.0 && self.rate > 0.0;
            return random.then(|| NoiseParams {
                intensity: scv / self.rate,
                correlation_seconds: 0.0,
                max_factor: f64::INFINITY,
            });
        }
        // Randomness in arrivals and service times acts like a fluctuating load, to which each group responds.
        let variability = self.dispersion + workload.service_scv();
        let (mut mean, mut max, mut intensity, mut correlation_seconds) = (0.0, 0.0, 0.0, 0.0);
        for group in self.groups.iter().filter(|group| group.capacity > 0.0 && group.steady.busy > 0.0) {
            let sensitivity = group.sensitivity(signal);
            let replicas = f64::from(group.replicas);
            mean += replicas * sensitivity.mean;
            max += replicas * sensitivity.max;
            intensity += (replicas * sensitivity.response).powi(2) * variability / (group.capacity * group.steady.busy);
            correlation_seconds = sensitivity.correlation_seconds.fast_max(correlation_seconds);
        }
        (intensity > 0.0 && mean > 1e-9).then(|| {
            let per_mean = 1.0 / mean;
            NoiseParams { intensity: intensity * per_mean * per_mean, correlation_seconds, max_factor: max * per_mean }
        })
    }
}
