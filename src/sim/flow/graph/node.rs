//! One service of a graph: what it is asked, how it responds, and when either needs working out again.

use std::ops::Range;
use std::sync::Arc;

use super::convergence::{Damper, Relaxation, Tolerance};
use super::dispersion::Dispersion;
use super::full_queue::{Population, ShedBy};
use super::latency::LatencyMixture;
use super::permits::{Limit, PermitUse, PermitWait, Permits};
use crate::scenario::call::{Call, CallKind};
use crate::scenario::scalability::Scalability;
use crate::scenario::service::ServiceSpec;
use crate::scenario::workload::{Balancer, Kind};
use crate::sim::flow::moments::{NEGLIGIBLE, Outcome};
use crate::sim::flow::queue_model::Slots;
use crate::sim::flow::trial::queue::QueueStation;
use crate::sim::flow::trial::service::ServiceStation;
use crate::sim::flow::trial::station::{Capacity, Demand, Response, Station};
use crate::sim::traffic::{LoadFactors, Step};
use crate::units::{FastMinMax, Time};

pub(super) struct Node {
    pub spec: Arc<ServiceSpec>,
    pub station: Box<dyn Station>,
    /// The indexes of the inflows to the service.
    pub inflows: Vec<usize>,
    /// The slots for own work, if a replica has more threads than that.
    cores: Option<Permits>,
    core_wait: PermitWait,
    limit: Limit,
    pub capacity: Capacity,
    /// The demand of the last trial, and its result.
    pub demand: Demand,
    pub response: Response,
    /// Attempts per second, from the inflows. Within the tolerance of `demand.rate`, unless the node is stale.
    pub rate: f64,
    /// What becomes of a request's calls.
    pub calls: Outcome,
    /// The variance of the number of requests that work here or are at the callees, if their rate were fixed.
    pub variance_in_slots: f64,
    pub population: Population,
    /// The records per second that a vertex of a stream job can take, with those after it.
    pub accepted_rate: f64,
    /// Whether the last trial no longer holds.
    pub is_stale: bool,
    /// Whether there has been a trial since callers were last told of one.
    pub must_publish: bool,
    /// Whether a callee's response has changed since `calls` was worked out.
    pub has_stale_calls: bool,
    damper: Damper,
    relaxation: Relaxation,
    pub tolerance: Tolerance,
    /// The slots that the station models a replica by. They follow the last step, since each value has its own tables.
    pub slots: Slots,
    pub latency: LatencyMixture,
    /// The requests per second that are served too late for the SLO. `None` if that must be worked out again.
    pub slow_rate: Option<f64>,
}

impl Node {
    /// `calls` are those made to the service.
    pub fn new<'a>(spec: &Arc<ServiceSpec>, mut calls: impl Iterator<Item = &'a Call>, dispersion: Dispersion) -> Self {
        let is_inner_vertex = calls.any(|call| call.kind == CallKind::Stream);
        let (alone, noise) = (Slots::of(&spec.workload), dispersion.in_a_window);
        // Steps of a quarter keep the queueing tables few.
        let arrival_scv = alone.arrival_scv + (4.0 * dispersion.companions.min(100.0)).round() / 4.0;
        let station: Box<dyn Station> = match &spec.workload.kind {
            Kind::Service(service) => Box::new(ServiceStation::new(spec, service, noise)),
            Kind::Queue(queue) => Box::new(QueueStation::new(spec, queue, is_inner_vertex, noise)),
        };
        let demand = Demand {
            seconds: 1.0,
            rate: 0.0,
            slowdown: 1.0,
            call_seconds: 0.0,
            stretch: 1.0,
            elasticity: 0.0,
            overflow_chance: 1.0,
            damping: 0.0,
            max_rate: f64::INFINITY,
        };
        Self {
            spec: Arc::clone(spec),
            station,
            inflows: Vec::new(),
            cores: Permits::new(spec.workload.concurrency, spec.threads().into()),
            core_wait: PermitWait::default(),
            limit: Limit::default(),
            capacity: Capacity::default(),
            demand,
            response: Response::default(),
            rate: 0.0,
            calls: Outcome::INSTANT,
            variance_in_slots: 0.0,
            population: Population::UNLIMITED,
            accepted_rate: f64::INFINITY,
            is_stale: true,
            must_publish: false,
            has_stale_calls: true,
            damper: Damper::default(),
            relaxation: Relaxation::NONE,
            tolerance: Tolerance::STRICT,
            slots: Slots { count: spec.threads(), arrival_scv, ..alone },
            latency: LatencyMixture::default(),
            slow_rate: None,
        }
    }

    #[inline]
    pub fn prepare(&mut self, now: Time, factors: LoadFactors) {
        if self.station.prepare(now, factors, self.slots) {
            (self.capacity, self.is_stale, self.has_stale_calls) = (self.station.capacity(), true, true);
        }
    }

    /// Starts the search for a step of `seconds`.
    #[inline]
    pub fn begin_search(&mut self, seconds: f64) {
        self.is_stale |= !self.response.is_steady;
        self.demand.seconds = seconds;
        self.damper.restart(self.response.waiting);
        self.relaxation = Relaxation::NONE;
    }

    /// The number of queues that the replicas have among them.
    #[inline]
    fn queues(&self) -> f64 {
        let shares_one = self.spec.workload.as_service().is_none_or(|it| it.balancer == Balancer::LeastBusy);
        if shares_one { 1.0 } else { self.capacity.replicas.fast_max(1.0) }
    }

    #[inline]
    pub fn shed_by(&self) -> ShedBy {
        let (queues, capacity) =
            (self.queues(), self.capacity.slots / self.demand.slot_seconds(self.capacity.own_seconds));
        ShedBy { queues, rate: self.rate / queues, capacity: capacity / queues }
    }

    /// Sets the most requests that the inflows can have here, and so whether they can fill a queue. `repeat_share` of the
    /// attempts come straight after another call of their request has left a queue, and so cannot find that one full.
    #[inline]
    pub fn limit_overflow(&mut self, population: Population, repeat_share: f64) {
        self.population = population;
        let Some(service) = self.spec.workload.as_service() else { return };
        let (queues, room) = (self.queues(), f64::from(self.spec.workload.concurrency + service.queue));
        let in_others = self.response.jobs - self.response.jobs / queues;
        let chance =
            population.without(in_others, in_others).chance_to_overflow(room * self.capacity.replicas / queues);
        let chance = chance * (1.0 - repeat_share / queues);
        if (chance - self.demand.overflow_chance).abs() > 0.05 + 20.0 * self.tolerance.0 {
            (self.demand.overflow_chance, self.is_stale) = (chance, true);
        }
    }

    /// Sets what the inflows send.
    #[inline]
    pub fn offer(&mut self, rate: f64, elasticity: f64) {
        if let Some(law) = self.spec.workload.request_contention() {
            self.update_slowdown(law, rate);
        }
        let Response { waiting, jobs, .. } = self.response;
        // A queue in its steady state is only weakly constrained, and can have the new elasticity at its next trial.
        let least_effect = if self.response.needs_implicit_step { 1e-3 } else { jobs };
        let elasticity_change = (elasticity - self.demand.elasticity).abs();
        self.is_stale |= self.tolerance.differs(rate, self.demand.rate)
            || (elasticity_change > 0.02 * elasticity && elasticity_change * waiting * (1.0 + waiting) > least_effect);
        if self.is_stale {
            self.damper.learn((rate - self.demand.rate) / rate.fast_max(self.demand.rate).fast_max(NEGLIGIBLE), jobs);
            let damping = self.damper.strength.fast_max(elasticity * jobs / (1.0 + elasticity * jobs));
            self.demand = Demand { rate, elasticity, damping, ..self.demand };
            self.has_stale_calls |= self.cores.is_some();
        }
        self.rate = rate;
    }

    /// Sets the contention among the requests that would work at once at `rate`. Callers chose that rate for the present
    /// slowdown, so the two belong together. With the rate of the last trial, the search would oscillate.
    fn update_slowdown(&mut self, law: Scalability, rate: f64) {
        let Response { started, saturation, .. } = self.response;
        let started = (started + (1.0 - saturation) * (rate - self.demand.rate)).max(0.0);
        let slots = f64::from(self.spec.workload.concurrency);
        let working = (started * self.own_seconds() / self.capacity.replicas.max(NEGLIGIBLE)).min(slots);
        let slowdown = law.slowdown(1.0 + working * (slots - 1.0) / slots);
        if self.tolerance.differs(slowdown, self.demand.slowdown) {
            (self.demand.slowdown, self.is_stale, self.has_stale_calls) = (slowdown, true, true);
        }
    }

    /// The requests per second that make their calls.
    #[inline]
    pub fn started(&mut self) -> f64 {
        if self.passes_all_on() {
            return self.rate * (1.0 - self.response.rejected);
        }
        self.try_step();
        self.response.started
    }

    /// A service with spare capacity passes on what it gets, so its trial can wait until its callees have answered.
    #[inline]
    fn passes_all_on(&self) -> bool {
        self.response.is_steady && self.response.rejected < Tolerance::STRICT.0 && !self.response.needs_implicit_step
    }

    /// Makes a trial, if the last no longer holds.
    #[inline]
    pub fn try_step(&mut self) {
        if std::mem::take(&mut self.is_stale) {
            (self.response, self.must_publish) = (self.station.try_step(&self.demand), true);
        }
    }

    /// The mean time of a request's own work.
    pub fn own_seconds(&self) -> f64 {
        self.capacity.own_seconds * self.demand.slowdown
    }

    /// The requests per second that start on one replica.
    pub fn rate_per_replica(&self) -> f64 {
        let started = if self.is_stale && self.passes_all_on() { self.rate } else { self.response.started };
        started / self.capacity.replicas.max(NEGLIGIBLE)
    }

    /// Sets what becomes of a request's calls, and so how long it holds its slot. `call_seconds` is their mean time
    /// without the waits for connections, and `pools` is the tightest pool.
    #[inline]
    pub fn set_calls(&mut self, calls: Outcome, call_seconds: f64, pools: Limit, max_rate: f64) {
        let (own_seconds, threads) = (self.own_seconds(), f64::from(self.spec.threads()));
        self.limit = pools;
        if let Some(cores) = &self.cores {
            let hold_scv = self.spec.workload.service_scv();
            let usage = PermitUse {
                hold_seconds: own_seconds,
                variability: self.capacity.arrival_scv.midpoint(hold_scv).max(1e-3),
            };
            self.core_wait = cores.wait(usage, self.rate_per_replica(), self.slots.count.into());
            let wait_seconds = cores.longest_wait(usage, own_seconds + call_seconds);
            self.limit = pools.or_tighter(Limit { wait_seconds, hold_scv, is_pool: false });
        }
        let stretch =
            f64::from(self.slots.count) / threads * (1.0 + self.limit.wait_seconds / (own_seconds + call_seconds));
        let (tried, found) =
            (self.demand.slot_seconds(self.capacity.own_seconds), (own_seconds + call_seconds) * stretch);
        if self.tolerance.differs(tried, found) || self.tolerance.differs(max_rate, self.demand.max_rate) {
            let weight = self.relaxation.weight(found - tried);
            let relaxed = |tried: f64, found: f64| found + (1.0 - weight) * (tried - found);
            let call_seconds = relaxed(self.demand.call_seconds, call_seconds);
            let stretch = relaxed(tried, found) / (own_seconds + call_seconds);
            self.demand = Demand { call_seconds, stretch, max_rate, ..self.demand };
            (self.is_stale, self.has_stale_calls) = (true, weight < 1.0);
        }
        (self.calls, self.must_publish) = (calls, true);
    }

    /// Returns what becomes of an admitted request, for the callers to be told.
    #[inline]
    pub fn publish(&mut self) -> Outcome {
        self.station.anchor();
        self.damper.observe(self.response.waiting);
        (self.is_stale, self.slow_rate) = (self.response.damped_share > self.tolerance.0, None);
        Outcome::certain(self.response.until_calls + self.core_wait.time).then(self.calls)
    }

    /// The requests that are doing their own work.
    #[inline]
    pub fn working(&self) -> f64 {
        self.response.started * self.own_seconds()
    }

    /// Takes the step that was tried last.
    #[inline]
    pub fn commit(&mut self, during: Range<Time>, step: &mut Step) {
        self.station.commit(during, &Demand { rate: self.rate, ..self.demand }, step);
        step.usage.work *= self.demand.slowdown;
        if self.limit.wait_seconds > 0.0 || self.demand.max_rate < f64::INFINITY {
            self.correct_usage(step);
        }
        if self.slow_rate.is_none() {
            self.update_slots();
        }
    }

    /// Converts a step's usage from the slots that the station models to the service's real slots and threads.
    fn correct_usage(&self, step: &mut Step) {
        let (done, own_seconds, threads) = (step.traffic.responses, self.own_seconds(), f64::from(self.spec.threads()));
        // A request that waits for a connection has a thread, and one that waits for a core is not yet in service.
        let spare_threads = (threads - f64::from(self.slots.count)) * self.capacity.replicas * step.seconds;
        let pooled = if self.limit.is_pool { step.usage.waiting.min(spare_threads) } else { 0.0 };
        let held = done * (own_seconds + self.calls.time().mean) + pooled;
        // A stall under backpressure is no work.
        step.usage.busy = (done * own_seconds / f64::from(self.spec.workload.concurrency)).max(held / threads);
        let more_waiting = done * self.core_wait.time.mean - pooled;
        step.usage.waiting += more_waiting;
        step.traffic.backlog = (step.traffic.backlog + more_waiting / step.seconds).max(0.0);
        if self.demand.max_rate == f64::INFINITY {
            let more_time =
                held + done * (self.core_wait.time.mean - self.demand.slot_seconds(self.capacity.own_seconds)) - pooled;
            step.traffic.latency_sum += more_time;
            step.usage.in_system += more_time;
            step.in_system = (step.in_system + more_time / step.seconds).max(0.0);
        }
    }

    /// Updates how many threads can make progress at once, and how much their time in a slot varies. Both are rounded,
    /// so that few tables are needed, and have hysteresis, so that neither alternates between two values.
    pub fn update_slots(&mut self) {
        if self.demand.call_seconds == 0.0 {
            return;
        }
        let (own_seconds, threads) = (self.own_seconds(), self.spec.threads());
        let (seconds, count) = (own_seconds + self.demand.call_seconds, f64::from(self.slots.count));
        let exact = f64::from(threads) * seconds / (seconds + self.limit.wait_seconds);
        if (exact - count).abs() > (0.1 * count).fast_max(0.7) {
            self.slots.count = (exact.round() as u32).clamp(1, threads);
        }
        let variance = (self.spec.workload.service_cv * own_seconds).powi(2) + self.calls.time().variance;
        let scv =
            if self.limit.wait_seconds > 0.25 * seconds { self.limit.hold_scv } else { variance / (seconds * seconds) };
        let (exact, on_grid) = (scv.fast_min(100.0) + 0.25, self.slots.scv + 0.25);
        if exact > 1.15 * on_grid || on_grid > 1.15 * exact {
            self.slots.scv = (1.25_f64.powi((libm::log(exact) / libm::log(1.25)).round() as i32) - 0.25).max(0.0);
        }
    }
}
