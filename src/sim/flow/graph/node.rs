//! One service of a graph: what it is asked, how it responds, and when either needs working out again.

use std::ops::Range;
use std::sync::Arc;

use super::latency::LatencyMixture;
use super::permits::{PermitUse, PermitWait, Permits};
use crate::scenario::service::ServiceSpec;
use crate::scenario::workload::Kind;
use crate::sim::flow::moments::{NEGLIGIBLE, Outcome};
use crate::sim::flow::trial::queue::QueueStation;
use crate::sim::flow::trial::service::ServiceStation;
use crate::sim::flow::trial::station::{Capacity, Demand, Response, Station};
use crate::sim::traffic::{LoadFactors, Step};
use crate::units::{FastMinMax, Time};

/// Rates and times that differ by less than this share count as equal.
pub(super) const TOLERANCE: f64 = 1e-4;

pub(super) struct Node {
    pub spec: Arc<ServiceSpec>,
    pub station: Box<dyn Station>,
    /// The indexes of the inflows to the service.
    pub inflows: Vec<usize>,
    /// The slots for own work, if a replica has more threads than that.
    cores: Option<Permits>,
    pub core_wait: PermitWait,
    /// What parallel calls add to the squared coefficient of variation of the time between arrivals at the service.
    batch_scv: f64,
    pub capacity: Capacity,
    /// The demand of the last trial, and its result.
    pub demand: Demand,
    pub response: Response,
    /// Attempts per second, as the inflows last had it. It is within the tolerance of the demand's, or the node is stale.
    pub rate: f64,
    /// What becomes of a request's calls.
    pub calls: Outcome,
    /// The variance of the number of requests that work here or are at the callees, if their rate were fixed.
    pub variance_in_slots: f64,
    /// The records per second that a vertex of a stream job can take, with those after it.
    pub accepted_rate: f64,
    /// Whether the last trial no longer holds.
    pub is_stale: bool,
    /// Whether there has been a trial since callers were last told of one.
    pub has_news: bool,
    /// Whether a callee's response has changed since `calls` was worked out.
    pub has_stale_calls: bool,
    damper: Damper,
    /// The value that [`Station::prepare`] was last given.
    slot_scv: f64,
    pub latency: LatencyMixture,
    /// The requests per second that are served too late for the SLO. `None` if that must be worked out again.
    pub slow_rate: Option<f64>,
}

/// Learns how strongly a service's rate falls as its queue grows, from the rounds of one search.
#[derive(Default)]
struct Damper {
    strength: f64,
    /// The requests waiting in the trial that callers were last told of, and by how much that had changed.
    waiting: f64,
    growth: f64,
    has_flipped: bool,
}

impl Node {
    pub fn new(spec: &Arc<ServiceSpec>, is_inner_vertex: bool, batch_scv: f64) -> Self {
        let by_threads = Arc::new(with_a_slot_per_thread(spec));
        let station: Box<dyn Station> = match &by_threads.workload.kind {
            Kind::Service(service) => Box::new(ServiceStation::new(&by_threads, service)),
            Kind::Queue(queue) => Box::new(QueueStation::new(&by_threads, queue, is_inner_vertex)),
        };
        let demand = Demand {
            seconds: 1.0,
            rate: 0.0,
            slowdown: 1.0,
            blocked_seconds: 0.0,
            elasticity: 0.0,
            damping: 0.0,
            max_rate: f64::INFINITY,
        };
        Self {
            spec: Arc::clone(spec),
            station,
            inflows: Vec::new(),
            cores: Permits::new(spec.workload.concurrency, spec.threads().into()),
            core_wait: PermitWait::default(),
            batch_scv,
            capacity: Capacity::default(),
            demand,
            response: Response::default(),
            rate: 0.0,
            calls: Outcome::INSTANT,
            variance_in_slots: 0.0,
            accepted_rate: f64::INFINITY,
            is_stale: true,
            has_news: false,
            has_stale_calls: true,
            damper: Damper::default(),
            slot_scv: spec.workload.service_cv * spec.workload.service_cv,
            latency: LatencyMixture::default(),
            slow_rate: None,
        }
    }

    #[inline]
    pub fn prepare(&mut self, now: Time, factors: LoadFactors) {
        if self.station.prepare(now, factors, self.slot_scv) {
            (self.capacity, self.is_stale, self.has_stale_calls) = (self.station.capacity(), true, true);
        }
    }

    /// Starts the search for a step of `seconds`.
    #[inline]
    pub fn begin_search(&mut self, seconds: f64) {
        self.is_stale |= !self.response.is_steady;
        self.demand.seconds = seconds;
        self.damper =
            Damper { strength: 0.5 * self.damper.strength, waiting: self.response.waiting, ..Damper::default() };
    }

    /// Sets what the inflows send.
    #[inline]
    pub fn offer(&mut self, rate: f64, elasticity: f64) {
        let Response { waiting, jobs, .. } = self.response;
        let elasticity_change = (elasticity - self.demand.elasticity).abs();
        self.is_stale |= differs(rate, self.demand.rate)
            || (elasticity_change > 0.02 * elasticity && elasticity_change * waiting * (1.0 + waiting) > 1e-3);
        if self.is_stale {
            self.damper.learn((rate - self.demand.rate) / rate.fast_max(self.demand.rate).fast_max(NEGLIGIBLE), jobs);
            let damping = self.damper.strength.fast_max(elasticity * jobs / (1.0 + elasticity * jobs));
            self.demand = Demand { rate, elasticity, damping, ..self.demand };
            self.has_stale_calls |= self.cores.is_some();
        }
        self.rate = rate;
    }

    /// The requests per second that make their calls.
    #[inline]
    pub fn started(&mut self) -> f64 {
        // A service with spare capacity passes on what it gets, so its trial can wait until its callees have answered.
        if self.response.is_steady && self.response.rejected < TOLERANCE && self.demand.elasticity == 0.0 {
            return self.rate * (1.0 - self.response.rejected);
        }
        self.try_step();
        self.response.started
    }

    /// Makes a trial, if the last no longer holds.
    #[inline]
    pub fn try_step(&mut self) {
        if std::mem::take(&mut self.is_stale) {
            (self.response, self.has_news) = (self.station.try_step(&self.demand), true);
        }
    }

    /// The mean time of a request's own work.
    pub fn own_seconds(&self) -> f64 {
        self.capacity.own_seconds * self.demand.slowdown
    }

    /// The requests per second that would reach one replica, if it had threads for all.
    pub fn pressure(&self) -> f64 {
        let waiting = self.capacity.backlog.max(self.response.waiting - self.capacity.slots);
        (self.demand.rate + waiting.max(0.0) / self.demand.seconds) / self.capacity.replicas.max(NEGLIGIBLE)
    }

    /// Sets what becomes of a request's calls, and so how long it holds its slot.
    #[inline]
    pub fn set_calls(&mut self, calls: Outcome, max_rate: f64) {
        let call_seconds = calls.time().mean;
        if let Some(cores) = &self.cores {
            let variability = self.capacity.arrival_scv.midpoint(self.spec.workload.service_cv.powi(2)).max(1e-3);
            self.core_wait = cores.wait(PermitUse {
                rate: self.pressure(),
                hold_seconds: self.own_seconds(),
                other_seconds: call_seconds,
                variability,
            });
        }
        let blocked_seconds = call_seconds + self.core_wait.time.mean;
        let own_seconds = self.own_seconds();
        if differs(own_seconds + blocked_seconds, own_seconds + self.demand.blocked_seconds)
            || differs(max_rate, self.demand.max_rate)
        {
            (self.demand.blocked_seconds, self.demand.max_rate, self.is_stale) = (blocked_seconds, max_rate, true);
        }
        (self.calls, self.has_news) = (calls, true);
    }

    /// Returns what becomes of an admitted request, for the callers to be told.
    #[inline]
    pub fn publish(&mut self) -> Outcome {
        self.station.anchor();
        self.damper.observe(self.response.waiting);
        (self.is_stale, self.slow_rate) = (self.response.damped_share > TOLERANCE, None);
        if let Some(law) = self.spec.workload.request_contention() {
            let slots = f64::from(self.spec.workload.concurrency);
            let working = (self.working() / self.capacity.replicas.max(NEGLIGIBLE)).min(slots);
            let slowdown = law.slowdown(1.0 + working * (slots - 1.0) / slots);
            if differs(slowdown, self.demand.slowdown) {
                (self.demand.slowdown, self.is_stale, self.has_stale_calls) = (slowdown, true, true);
            }
        }
        Outcome::certain(self.response.until_calls + self.core_wait.time).then(self.calls)
    }

    /// The requests that are doing their own work.
    #[inline]
    pub fn working(&self) -> f64 {
        let own_seconds = self.own_seconds();
        (self.response.jobs - self.response.waiting) * own_seconds / (own_seconds + self.demand.blocked_seconds)
    }

    /// Takes the step that was tried last.
    #[inline]
    pub fn commit(&mut self, during: Range<Time>, step: &mut Step) {
        self.station.commit(during, &Demand { rate: self.rate, ..self.demand }, step);
        let (done, own_seconds, core_wait) = (step.traffic.responses, self.own_seconds(), self.core_wait.time.mean);
        step.usage.work *= self.demand.slowdown;
        // A wait for a core is a wait, and a stall under backpressure is no work either.
        if self.cores.is_some() || self.demand.max_rate < f64::INFINITY {
            let held_seconds = own_seconds + self.demand.blocked_seconds - core_wait;
            step.usage.busy = done
                * (own_seconds / f64::from(self.spec.workload.concurrency))
                    .max(held_seconds / f64::from(self.spec.threads()));
            step.usage.waiting += done * core_wait;
            step.traffic.backlog += done * core_wait / step.seconds;
        }
        if self.slow_rate.is_none() {
            self.update_slot_scv();
        }
    }

    /// Follows the variability of the time in a slot, on a grid so that services share their tables.
    pub fn update_slot_scv(&mut self) {
        if self.demand.blocked_seconds == 0.0 && self.batch_scv == 0.0 {
            return;
        }
        let (own_seconds, calls) = (self.own_seconds(), self.calls.time());
        let variance =
            (self.spec.workload.service_cv * own_seconds).powi(2) + calls.variance + self.core_wait.time.variance;
        // Arrivals in batches lengthen a queue as variable service times do.
        let scv = variance / (own_seconds + self.demand.blocked_seconds).powi(2)
            + self.batch_scv / self.capacity.replicas.max(1.0);
        // Values on the grid are a quarter apart, and the margin keeps one from alternating between two.
        let (exact, on_grid) = (scv.min(100.0) + 0.25, self.slot_scv + 0.25);
        if exact > 1.15 * on_grid || on_grid > 1.15 * exact {
            self.slot_scv = (1.25_f64.powi((libm::log(exact) / libm::log(1.25)).round() as i32) - 0.25).max(0.0);
        }
    }
}

impl Damper {
    fn observe(&mut self, waiting: f64) {
        let growth = waiting - std::mem::replace(&mut self.waiting, waiting);
        (self.has_flipped, self.growth) = (growth * self.growth < 0.0, growth);
    }

    /// `rate_change` is the share by which the rate has changed in answer to the last growth of the queue.
    fn learn(&mut self, rate_change: f64, jobs: f64) {
        if self.growth.abs() > TOLERANCE * jobs {
            let seen = -rate_change * jobs / self.growth;
            let kept = if std::mem::take(&mut self.has_flipped) { 2.0 } else { 0.5 };
            self.strength = (kept * self.strength).fast_max(seen).fast_min(1.0);
        }
    }
}

#[inline]
pub(super) fn differs(a: f64, b: f64) -> bool {
    a != b && (a - b).abs() >= TOLERANCE * a.fast_min(b) + 1e-12
}

/// The service with a slot for each thread that can hold a request, and as long a service time as before.
fn with_a_slot_per_thread(spec: &ServiceSpec) -> ServiceSpec {
    let (threads, mut spec) = (spec.threads(), spec.clone());
    let workload = &mut spec.workload;
    let factor = f64::from(threads) / f64::from(workload.concurrency);
    if let Kind::Service(service) = &mut workload.kind {
        service.queue = service.queue.saturating_sub(threads - workload.concurrency);
    }
    (workload.concurrency, workload.capacity) = (threads, workload.capacity * factor);
    workload.cpu.per_request /= factor;
    spec
}
