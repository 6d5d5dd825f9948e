//! A queue workload in the `flow` engine: workers that share one backlog.
//!
//! The backlog is an exact fluid. The short queue that randomness adds below capacity, the stochastic queue, is tracked
//! separately: it shows in signals and latency, but is not part of the count of items.

use std::f64::consts::FRAC_2_PI;
use std::ops::Range;
use std::sync::Arc;

use super::draining::DrainingWork;
use super::fifo::Fifo;
use super::latency::LatencyAccumulator;
use super::model::FlowModel;
use super::queue_model::{QueueModel, Slots};
use super::residual::InProgress;
use super::retried::RetriedLatency;
use super::slow::SlowShares;
use super::sojourn::Sojourn;
use super::table::{Position, SteadyStateTable, quantise_count};
use crate::measure::record::Totals;
use crate::policy::fleet_view::ReplicaId;
use crate::scenario::metrics::Signal;
use crate::scenario::service::ServiceSpec;
use crate::scenario::workload::{OnTermination, QueueWorkload};
use crate::sim::noise::NoiseParams;
use crate::sim::traffic::{ClassCounts, LoadFactors, ReplicaClass, ServiceTraffic, Step, Termination, stream_buffer};
use crate::units::{Span, Time};

pub(super) struct QueueFlow {
    pub spec: Arc<ServiceSpec>,
    queue: QueueWorkload,
    classes: ClassCounts,
    /// The load factors that `slots` and the service times were computed for. `None` once the fleet has changed.
    pub configured_for: Option<LoadFactors>,
    /// Items that can be worked on at once. Zero during a pause.
    pub slots: f64,
    /// The mean service time in seconds.
    pub service_seconds: f64,
    /// The part of `service_seconds` that is not spent on calls.
    pub own_seconds: f64,
    pub slots_per_worker: Slots,
    /// Whether the items come from another vertex of a stream job, which stalls before a long queue can build.
    pub is_inner_vertex: bool,
    /// The mean service time in seconds on a worker that has finished warming up.
    warm_service_seconds: f64,
    table: Arc<SteadyStateTable>,
    pub waiting: Fifo,
    pub in_service: f64,
    /// Items that lost their slot at the start of the present step, and count as served in it.
    displaced: f64,
    /// The mean number of items that wait only because arrivals and service times are random.
    stochastic_queue: f64,
    /// The share of arrivals that the stochastic queue delays.
    pub delayed_share: f64,
    /// Arrivals per second.
    rate: f64,
    /// The variance of the number of arrivals in a metric's window, over its mean.
    pub dispersion: f64,
    /// The lag at the end of the last step.
    lag_seconds: f64,
    draining: DrainingWork,
    latency: LatencyAccumulator,
    retried: RetriedLatency,
    /// `None` unless the SLO has a latency.
    slow_shares: Option<SlowShares>,
    /// The items that have started since the last step ended, and will miss the SLO's latency.
    slow: f64,
    totals: Totals,
}

impl QueueFlow {
    pub fn new(spec: &Arc<ServiceSpec>, queue: &QueueWorkload) -> Self {
        let (limit, service_scv) = (spec.latency_limit_seconds(), spec.workload.service_scv());
        Self {
            spec: Arc::clone(spec),
            queue: queue.clone(),
            dispersion: spec.workload.arrivals.scv(),
            displaced: 0.0,
            classes: ClassCounts::default(),
            configured_for: None,
            slots: 0.0,
            service_seconds: spec.workload.service_seconds(),
            own_seconds: spec.workload.service_seconds(),
            slots_per_worker: Slots::of(&spec.workload),
            is_inner_vertex: false,
            warm_service_seconds: spec.workload.service_seconds(),
            table: SteadyStateTable::of(queue_model(Slots::of(&spec.workload), 1)),
            waiting: Fifo::default(),
            in_service: 0.0,
            stochastic_queue: 0.0,
            delayed_share: 0.0,
            rate: 0.0,
            lag_seconds: 0.0,
            draining: DrainingWork::default(),
            latency: LatencyAccumulator::default(),
            retried: RetriedLatency::new(limit, 1),
            slow_shares: limit.map(|limit| SlowShares::new(limit, f64::INFINITY, service_scv)),
            slow: 0.0,
            totals: Totals::default(),
        }
    }

    fn reconfigure(&mut self, factors: LoadFactors) {
        let workload = &self.spec.workload;
        self.slots =
            workload.effective_workers(self.workers().min(factors.width)) * f64::from(self.slots_per_worker.count);
        self.service_seconds = workload.service_seconds() / self.classes.mean_speed(&self.spec, factors, is_working);
        self.own_seconds = self.service_seconds;
        self.warm_service_seconds = workload.service_seconds() / ReplicaClass::default().speed(&self.spec, factors);
        let queue_model = queue_model(self.slots_per_worker, (self.slots as u32).max(1));
        if self.table.model != queue_model {
            self.table = SteadyStateTable::of(queue_model);
        }
        self.configured_for = Some(factors);
    }

    /// Fills the slots as if `rate` had always arrived.
    pub fn fill(&mut self, rate: f64) {
        self.rate = rate;
        self.in_service = (self.rate * self.service_seconds).min(self.slots);
        // An overloaded workload starts with no backlog, so its past load is capped at its throughput.
        self.rate = self.rate.min(self.throughput());
        if self.rate < 0.95 * self.throughput() {
            self.stochastic_queue = self.steady_stochastic_queue().0;
        }
    }

    /// The workers that are in service and not broken.
    pub fn workers(&self) -> u32 {
        self.classes.count(is_working)
    }

    /// Items per second with every slot in use.
    fn throughput(&self) -> f64 {
        self.slots / self.service_seconds
    }

    /// Whether every slot is in use and stays so under arrivals at `rate`.
    fn is_saturated(&self, rate: f64) -> bool {
        self.waiting.items() > 0.0 || (self.in_service >= self.slots && rate >= self.throughput())
    }

    /// Seconds until the backlog clears, or until the last free slot is taken.
    fn seconds_to_regime_change(&self, rate: f64) -> f64 {
        let surplus = rate - self.throughput();
        match self.is_saturated(rate) {
            true if surplus < 0.0 => self.waiting.items() / -surplus,
            false if surplus > 0.0 => {
                self.service_seconds * libm::log1p((self.slots - self.in_service) / (surplus * self.service_seconds))
            }
            _ => f64::INFINITY,
        }
    }

    /// The steady-state length of the stochastic queue, and the share of arrivals that it delays.
    fn steady_stochastic_queue(&self) -> (f64, f64) {
        // Long jobs fill the slots well after the rate has risen.
        let load = self.in_service / self.slots;
        let steady = self.table.at(Position::of(if self.rate * self.slots > 0.0 { load.min(1.0) } else { 0.0 }));
        (steady.waiting.min(self.max_waiting()), steady.delayed)
    }

    /// The most items that can wait before they expire, or before the vertex upstream stalls.
    fn max_waiting(&self) -> f64 {
        let unexpired = self.queue.deadline.map_or(f64::INFINITY, |deadline| self.rate * deadline.seconds());
        if self.is_inner_vertex { unexpired.min(stream_buffer(self.slots)) } else { unexpired }
    }

    /// The variance per second of arrivals minus completions, in items squared.
    fn diffusion(&self) -> f64 {
        self.rate * (self.table.model.arrival_scv + self.table.model.service_scv)
    }

    /// Advances a step with free slots, in which items start as they arrive. Returns how many items finished.
    fn step_unsaturated(&mut self, from: Time, until: Time, seconds: f64) -> f64 {
        let (arrivals, steady) = (self.rate * seconds, self.rate * self.service_seconds);
        let decay =
            if seconds > 36.0 * self.service_seconds { 0.0 } else { libm::exp(-seconds / self.service_seconds) };
        let in_service = steady + (self.in_service - steady) * decay;
        let done = (self.in_service + arrivals - in_service).max(0.0);
        self.in_service = in_service.min(self.slots);
        self.waiting.push(from.max(until - Span::of_millis(1)), until, in_service - self.in_service);

        // Near capacity the steady queue is huge, and only a long random walk would build it.
        let (steady_queue, delayed) = self.steady_stochastic_queue();
        let grown = (self.stochastic_queue.powi(2) + FRAC_2_PI * delayed * self.diffusion() * seconds).sqrt();
        let drained = self.stochastic_queue - (self.throughput() - self.rate) * seconds;
        self.stochastic_queue = steady_queue.max(drained).min(grown);
        // A queue that is left over from a smaller fleet delays more arrivals than the steady state would.
        let delayed = if self.stochastic_queue > steady_queue {
            delayed.max(1.0 - steady_queue / self.stochastic_queue)
        } else {
            delayed
        };
        self.delayed_share = delayed;
        let wait_if_delayed = if arrivals * delayed > 0.0 {
            self.stochastic_wait_seconds() / (delayed * self.service_seconds)
        } else {
            0.0
        };
        self.latency.bucket(self.service_seconds).add_steady(arrivals, self.service_seconds, delayed, wait_if_delayed);
        if let Some(shares) = &mut self.slow_shares {
            self.slow += arrivals * shares.at(self.service_seconds).in_shared_queue(delayed, wait_if_delayed);
        }
        done
    }

    /// Advances a step with every slot in use, in which an item starts as another finishes. Returns how many items
    /// finished, and how many expired.
    fn step_saturated(&mut self, from: Time, until: Time, seconds: f64) -> (f64, f64) {
        let lag_before = self.waiting.lag(from);
        self.diffuse(seconds);
        self.waiting.push(from, until, self.rate * seconds);
        let done = self.waiting.take(self.throughput() * seconds);
        let expired = self.queue.deadline.map_or(0.0, |deadline| self.waiting.expire(until - deadline));
        let lag_after = self.waiting.lag(until);
        // The faster the lag changes, the more slices its latency is recorded in.
        let slices =
            1 + (40.0 * (lag_after - lag_before).abs() / (lag_after + lag_before + self.service_seconds)) as u32;
        for slice in 0..slices {
            let lag = lag_before + (lag_after - lag_before) * (f64::from(slice) + 0.5) / f64::from(slices);
            self.record_wait(done / f64::from(slices), lag);
        }
        (done, expired)
    }

    /// Grows the stochastic queue while saturated. At capacity the queue is a random walk that cannot go below zero,
    /// which lifts its mean above the fluid's. With surplus arrivals the walk soon moves away from zero, and gains at
    /// most variance / (2 x surplus).
    fn diffuse(&mut self, seconds: f64) {
        let (surplus, fluid) = (self.rate - self.throughput(), self.waiting.items());
        if surplus >= 0.0 && self.slots > 0.0 && self.diffusion() > 0.0 {
            let grown =
                ((fluid + self.stochastic_queue).powi(2) + FRAC_2_PI * self.diffusion() * seconds).sqrt() - fluid;
            let expiring = self.max_waiting() - fluid;
            self.stochastic_queue =
                grown.min(self.diffusion() / (2.0 * surplus)).min(expiring).max(self.stochastic_queue);
        }
    }

    /// Records the latency of `items` that start after waiting `lag` seconds in the backlog.
    fn record_wait(&mut self, items: f64, lag: f64) {
        if items > 0.0 {
            let wait = (lag + self.stochastic_wait_seconds()) / self.service_seconds;
            self.latency.bucket(self.service_seconds).add_wait(items, self.service_seconds, wait);
            self.slow += items * self.slow_share(wait * self.service_seconds);
        }
    }

    fn service_time(&self) -> Sojourn {
        Sojourn::gamma(self.service_seconds, self.table.model.service_scv)
    }

    /// The share of the items that miss the SLO's latency, of those that start after waiting `seconds`.
    fn slow_share(&self, seconds: f64) -> f64 {
        self.slow_shares.as_ref().map_or(0.0, |shares| self.service_time().survival(shares.limit - seconds))
    }

    /// Puts interrupted items at the back of the backlog. Their latency goes on from their first arrival.
    #[cold]
    fn requeue(&mut self, now: Time, items: f64) {
        self.waiting.push(now - Span::of_millis(1), now, items);
        if let OnTermination::Requeue(delay) = self.spec.workload.on_termination {
            let lost_work = Sojourn::gamma(self.service_seconds * self.table.model.residual(), 1.0 / 3.0);
            let waits = Sojourn::fixed(2.0 * self.lag_seconds + delay.seconds());
            // The items will also be counted when they start again, as if they were new.
            let counted_later = items * self.slow_share(self.lag_seconds);
            let latency = waits + lost_work + self.service_time();
            self.slow += self.retried.add(0, items, latency.mean(), || latency) - counted_later;
        }
    }

    /// The mean seconds that the stochastic queue adds to a wait.
    fn stochastic_wait_seconds(&self) -> f64 {
        let departure_rate = if self.is_saturated(self.rate) { self.throughput() } else { self.rate };
        if departure_rate > 0.0 { self.stochastic_queue / departure_rate } else { 0.0 }
    }

    /// Fills free slots from the backlog. Returns the items in service that no longer have a slot, which count as
    /// served.
    fn fill_slots(&mut self, now: Time) -> f64 {
        if self.slots > self.in_service && self.waiting.items() > 0.0 {
            let lag = self.waiting.lag(now);
            let started = self.waiting.take(self.slots - self.in_service);
            self.in_service += started;
            self.record_wait(started, lag.midpoint(self.waiting.lag(now)));
        }
        let paused = self.slots == 0.0 && self.classes.count(|_| true) > 0;
        let excess = if paused { 0.0 } else { (self.in_service - self.slots).max(0.0) };
        self.in_service -= excess;
        excess
    }

    /// Simulates `from..until` at the current rate, and overwrites `step` with the outcome.
    fn simulate(&mut self, from: Time, until: Time, step: &mut Step) {
        let seconds = (until - from).seconds();
        let (waiting_before, lag_before) = (self.waiting.items(), self.waiting.lag(from));
        *step = Step { until, seconds, ..Step::default() };
        let done;
        if self.is_saturated(self.rate) {
            (done, step.traffic.failed) = self.step_saturated(from, until, seconds);
            let backlogged = self.waiting.items() + waiting_before + step.traffic.failed > 0.0;
            step.traffic.backlogged_seconds = if backlogged { seconds } else { 0.0 };
        } else {
            done = self.step_unsaturated(from, until, seconds);
        }
        let (waiting, lag) = (self.waiting.items(), self.waiting.lag(until));
        let mean_lag = lag_before.midpoint(lag) + self.stochastic_wait_seconds();
        step.in_system = self.in_service + waiting + self.stochastic_queue;
        let traffic = &mut step.traffic;
        (traffic.offered, traffic.served, traffic.slow) = (self.rate * seconds, done, std::mem::take(&mut self.slow));
        (traffic.backlog, traffic.lag) = (waiting + self.stochastic_queue, lag + self.stochastic_wait_seconds());
        self.lag_seconds = traffic.lag;
        let usage = &mut step.usage;
        usage.attempts = traffic.offered;
        usage.work = done * self.configured_for.map_or(1.0, |factors| factors.work_factor);
        usage.busy = done * self.service_seconds / f64::from(self.slots_per_worker.count);
        usage.waiting = (waiting_before.midpoint(waiting) + self.stochastic_queue) * seconds;
        usage.in_system = usage.waiting + done * self.service_seconds;
        usage.lag = mean_lag * seconds;
        (traffic.responses, traffic.latency_sum) = (done, done * (mean_lag + self.service_seconds));
    }
}

fn is_working(class: ReplicaClass) -> bool {
    !class.broken
}

/// The model of a single unbounded queue in front of all the slots.
fn queue_model(Slots { scv: service_scv, arrival_scv, .. }: Slots, slots: u32) -> QueueModel {
    QueueModel {
        slots: if slots <= 32 { slots } else { quantise_count(slots) },
        queue_capacity: u32::MAX,
        pooled: 1,
        arrival_scv,
        service_scv,
    }
}

impl FlowModel for QueueFlow {
    fn init_steady_state(&mut self, rate: f64, factors: LoadFactors) -> Step {
        self.reconfigure(factors);
        self.fill(rate);
        let mut step = Step::default();
        self.simulate(Time::ZERO - Span::of_seconds(1), Time::ZERO, &mut step);
        step.usage.attempts = rate;
        step
    }

    fn prepare(&mut self, now: Time, factors: LoadFactors) {
        if self.configured_for != Some(factors) {
            self.reconfigure(factors);
        }
        self.displaced = self.fill_slots(now);
    }

    /// A step ends where the backlog clears or the last free slot is taken, since each regime has its own formulas.
    fn step_limit(&self, during: Range<Time>, rate: f64) -> Option<Time> {
        let seconds = self.seconds_to_regime_change(rate);
        (seconds < (during.end - during.start).seconds())
            .then(|| during.start + Span::nearest(seconds.max(1e-3)) + Span::TICK)
    }

    fn commit(&mut self, during: Range<Time>, rate: f64, step: &mut Step) {
        self.rate = rate;
        self.simulate(during.start, during.end, step);
        let drained = self.draining.take_due(during.end);
        step.traffic.served += std::mem::take(&mut self.displaced) + drained.served;
        step.traffic.failed += drained.failed;
        if drained.requeued > 0.0 {
            self.requeue(during.end, drained.requeued);
        }
    }

    fn pending(&self) -> f64 {
        self.in_service + self.waiting.items() + self.draining.items()
    }

    fn take_totals(&mut self) -> Totals {
        // A delayed item's wait is exponential, and is discretised in slices of a quarter of its mean.
        const SLICE: f64 = 0.25;
        let slice_survival = libm::exp(-SLICE);
        let mean_of_first = 1.0 - SLICE * slice_survival / (1.0 - slice_survival);
        let latency = self.latency.take(
            f64::INFINITY,
            self.table.model.service_scv,
            f64::INFINITY,
            &mut self.retried,
            |mean, weight, waits| {
                for slice in 0..64 {
                    waits.add(
                        mean * (mean_of_first + SLICE * f64::from(slice)),
                        weight * (1.0 - slice_survival) * slice_survival.powi(slice),
                    );
                }
            },
        );
        Totals { latency, ..std::mem::take(&mut self.totals) }
    }
}

impl ServiceTraffic for QueueFlow {
    fn set_class(&mut self, _: ReplicaId, from: Option<ReplicaClass>, to: ReplicaClass) {
        self.classes.move_replica(from, Some(to));
        self.configured_for = None;
    }

    fn leave(&mut self, now: Time, _: ReplicaId, class: ReplicaClass, termination: Termination) -> Span {
        let workers = f64::from(self.workers());
        self.classes.move_replica(Some(class), None);
        self.configured_for = None;
        if self.queue.state.is_some() || class.broken {
            // A stream job's items move with its state, and a broken worker has none.
            return Span::ZERO;
        }
        let concurrency = self.slots_per_worker.count;
        let mut items = self.in_service / workers;
        if termination.least_loaded {
            let idle = workers * (1.0 - items / f64::from(concurrency)).max(0.0).powi(concurrency as i32);
            items = if idle >= 1.0 { 0.0 } else { self.in_service * (1.0 - idle) / (workers - idle) };
        }
        self.in_service -= items;
        let work = InProgress { mean: self.warm_service_seconds, scv: self.table.model.service_scv };
        self.draining.add(now, items, work, termination, &mut self.totals)
    }

    fn in_flight(&self, _: ReplicaId, class: ReplicaClass) -> f64 {
        if class.broken { 0.0 } else { self.in_service / f64::from(self.workers()) }
    }

    fn rejection_probability(&self, _: ReplicaId, _: ReplicaClass, timeout: Span) -> f64 {
        if self.lag_seconds > timeout.seconds() { 1.0 } else { 0.0 }
    }

    fn noise_params(&self, signal: Signal) -> Option<NoiseParams> {
        let queue_model = &self.table.model;
        let max_factor = f64::INFINITY;
        if self.rate == 0.0 || (self.is_saturated(self.rate) && !matches!(signal, Signal::Rate | Signal::Capacity)) {
            return None;
        }
        let variability = (self.dispersion + self.spec.workload.service_scv()) / self.rate;
        let service_correlation = self.service_seconds * queue_model.residual();
        let noise = match signal {
            Signal::Rate => {
                NoiseParams { intensity: self.dispersion / self.rate, correlation_seconds: 0.0, max_factor }
            }
            Signal::Capacity => NoiseParams {
                intensity: queue_model.service_scv / self.rate.min(self.throughput()),
                correlation_seconds: self.service_seconds,
                max_factor,
            },
            Signal::Cpu | Signal::Busy => {
                let correlation_seconds = service_correlation / (1.001 - self.delayed_share).min(1.0);
                NoiseParams {
                    intensity: variability,
                    correlation_seconds,
                    max_factor: (self.throughput() / self.rate).max(1.0),
                }
            }
            _ if self.stochastic_queue < 1e-9 && matches!(signal, Signal::Backlog | Signal::Lag) => return None,
            _ => {
                // While there is a queue, its length behaves like a reflected Brownian motion.
                let length = self.stochastic_queue / self.delayed_share.max(1e-12) + 1.0;
                let queue_correlation = 4.0 * length * length / self.diffusion().max(1e-300);
                let from_queue = 2.0
                    * queue_correlation
                    * self.stochastic_queue
                    * (2.0 * length - 1.0 - self.stochastic_queue).max(0.0);
                let serving = if matches!(signal, Signal::Backlog | Signal::Lag) { 0.0 } else { self.in_service };
                let (from_service, mean) = (variability * serving * serving, serving + self.stochastic_queue);
                let correlation_seconds =
                    (from_queue * queue_correlation + from_service * service_correlation) / (from_queue + from_service);
                NoiseParams { intensity: (from_queue + from_service) / (mean * mean), correlation_seconds, max_factor }
            }
        };
        Some(noise).filter(|noise| noise.intensity > 0.0 && noise.intensity.is_finite())
    }
}
