//! The queue in front of a service (its `buffer`), as a fluid. While any request waits there, all the service's slots
//! are busy, and serve the oldest first.

use super::fifo::Fifo;
use super::replica_group::SharedState;
use super::sojourn::Sojourn;
use crate::scenario::workload::Buffer;
use crate::sim::traffic::Step;
use crate::units::Span;

pub(super) struct FrontQueue {
    pub config: Buffer,
    pub timeout: Span,
    pub waiting: Fifo,
}

/// The combined capacity of the replicas that are in service and not broken.
#[derive(Clone, Copy)]
pub(super) struct ServingCapacity {
    pub replicas: f64,
    pub slots: f64,
    /// Requests per second.
    pub capacity: f64,
    pub service_scv: f64,
    pub work_factor: f64,
}

impl FrontQueue {
    pub fn new(config: Buffer, timeout: Span) -> Self {
        Self { config, timeout, waiting: Fifo::default() }
    }

    /// Whether traffic at `rate` requests per second must go through the front queue.
    pub fn is_needed(&self, rate: f64, serving: ServingCapacity) -> bool {
        self.waiting.items() > 0.0
            || (rate > serving.capacity && (serving.replicas == 0.0 || self.config.takes_overflow))
    }

    /// Queues and serves `arrivals` requests over the length of `step`, and adds the outcome to `step`.
    pub fn advance(&mut self, arrivals: f64, serving: ServingCapacity, state: &mut SharedState, step: &mut Step) {
        let (until, seconds) = (step.until, step.seconds);
        let from = until - Span::nearest(seconds);
        let (before, first_wait) = (self.waiting.items(), self.waiting.lag(from));
        let room = (f64::from(self.config.capacity) + serving.capacity * seconds - before).max(0.0);
        self.waiting.push(from, until, arrivals.min(room));
        let done = self.waiting.take(serving.capacity * seconds);
        step.traffic.failed += (arrivals - room).max(0.0) + self.waiting.expire(until - self.timeout);

        let (after, last_wait) = (self.waiting.items(), self.waiting.lag(until));
        // The queue may empty before the step ends.
        let spare = serving.capacity * seconds - arrivals;
        let occupied_share = if spare > before { before / spare } else { 1.0 };
        let (waited, wait) = (before.midpoint(after) * seconds * occupied_share, first_wait.midpoint(last_wait));
        (step.traffic.backlog, step.traffic.lag, step.in_system) = (after, last_wait, after);
        (step.usage.waiting, step.usage.in_system, step.usage.lag) = (waited, waited, wait * seconds);
        if done == 0.0 {
            return;
        }
        let service = serving.slots / serving.capacity;
        let slower_than = |limit: f64| done * Sojourn::gamma(service, serving.service_scv).survival(limit - wait);
        let late = slower_than(state.timeout_seconds);
        step.traffic.slow += state.slow.as_ref().map_or(0.0, |slow| slower_than(slow.limit) - late);
        state.latency.bucket(service).add_wait(done, service, wait / service);
        (state.late, state.wasted_seconds) = (state.late + late, state.wasted_seconds + late * service);
        step.traffic.served += done - late;
        step.traffic.failed += late;
        (step.traffic.responses, step.traffic.latency_sum) = (done, done * (wait + service));
        (step.usage.work, step.usage.busy) = (done * serving.work_factor, done / serving.capacity * serving.replicas);
        step.usage.in_system += done * service;
        step.in_system += done * service / seconds;
    }
}
