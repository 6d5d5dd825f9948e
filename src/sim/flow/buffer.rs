//! Requests that wait in front of a service. While any do, all its slots are busy and serve them oldest first.

use super::fifo::Fifo;
use super::lane::Shared;
use super::latency::Sojourn;
use crate::scenario::workload::Buffer;
use crate::sim::traffic::Step;
use crate::units::Span;

pub(super) struct Held {
    rules: Buffer,
    pub waiting: Fifo,
}

/// The replicas that work, taken together.
#[derive(Clone, Copy)]
pub(super) struct Outlet {
    pub replicas: f64,
    pub slots: f64,
    /// Requests per second.
    pub capacity: f64,
    pub service_scv: f64,
    pub cost: f64,
}

impl Held {
    pub fn new(rules: Buffer) -> Self {
        Self { rules, waiting: Fifo::default() }
    }

    /// Whether traffic at a rate goes through it.
    pub fn is_needed(&self, rate: f64, outlet: Outlet) -> bool {
        self.waiting.items() > 0.0 || (rate > outlet.capacity && (outlet.replicas == 0.0 || self.rules.takes_overflow))
    }

    /// Takes `arrivals` over a step, and adds the outcome to it.
    pub fn advance(&mut self, arrivals: f64, outlet: Outlet, shared: &mut Shared, step: &mut Step) {
        let (until, seconds) = (step.until, step.seconds);
        let from = until - Span::nearest(seconds);
        let (before, first_wait) = (self.waiting.items(), self.waiting.lag(from));
        let room = (f64::from(self.rules.places) + outlet.capacity * seconds - before).max(0.0);
        self.waiting.push(from, until, arrivals.min(room));
        let done = self.waiting.take(outlet.capacity * seconds);
        step.flows.failed += (arrivals - room).max(0.0) + self.waiting.expire(until - Span::nearest(shared.timeout));

        let (after, last_wait) = (self.waiting.items(), self.waiting.lag(until));
        let (waited, wait) = (before.midpoint(after) * seconds, first_wait.midpoint(last_wait));
        (step.flows.backlog, step.flows.lag, step.in_system) = (after, last_wait, after);
        (step.usage.waiting, step.usage.in_system, step.usage.lag) = (waited, waited, wait * seconds);
        if done == 0.0 {
            return;
        }
        let service = outlet.slots / outlet.capacity;
        let late = done * Sojourn::new(0.0, 1.0, outlet.service_scv, service).beyond(shared.timeout - wait);
        shared.latency.sheet(service).add_wait(done, service, wait / service);
        (shared.late, shared.wasted) = (shared.late + late, shared.wasted + late * service);
        step.flows.served += done - late;
        step.flows.failed += late;
        (step.flows.answers, step.flows.latency) = (done, done * (wait + service));
        (step.usage.work, step.usage.busy) = (done * outlet.cost, done / outlet.capacity * outlet.replicas);
        step.usage.in_system += done * service;
        step.in_system += done * service / seconds;
    }
}
