//! A queue whose arrivals slow down as it grows, because those who send them are waiting in it.
//!
//! Such a queue fluctuates less than an open one that holds as many requests, so its servers are idle less often, and it
//! is full less often. The weights here were fitted to the exact solution of M/M/c with a finite population.

use crate::sim::flow::queue_model::{QueueModel, SteadyState};
use crate::sim::flow::table::{Position, SteadyStateTable};
use crate::units::FastMinMax;

/// The constraint on one queue, which is that of a replica or, under a least-busy balancer, of all together.
#[derive(Clone, Copy)]
pub(super) struct FinitePopulation {
    /// The replicas that share the queue.
    replicas: f64,
    servers: f64,
    places: f64,
    /// One over the number of senders who are not in the queue.
    elasticity: f64,
    /// See [`super::station::Demand::overflow_chance`].
    overflow_chance: f64,
    /// One over the variance that the constraint alone would leave the queue's length.
    pub precision: f64,
}

impl FinitePopulation {
    pub fn new(model: &QueueModel, replicas: f64, elasticity: f64, overflow_chance: f64) -> Self {
        let (servers, places) = (f64::from(model.slots) * replicas, f64::from(model.queue_capacity) * replicas);
        Self { replicas, servers, places, elasticity, overflow_chance, precision: elasticity / model.variability() }
    }

    /// The steady state at `load`, if the constraint is so weak that one step of Newton's method finds it.
    #[inline]
    pub fn steady_state(&self, table: &SteadyStateTable, load: f64) -> Option<(Position, SteadyState)> {
        let position = Position::of(load);
        let open = table.at(position);
        if self.is_open(&open) || open.waiting < 1e-4 * open.busy {
            return Some((position, open));
        }
        let steady = self.constrained(&open);
        let too_busy = steady.busy - load * (1.0 - steady.loss);
        if too_busy.abs() <= 2e-4 * open.busy && open.loss - steady.loss <= 1e-5 {
            return Some((position, open));
        } else if too_busy.abs() > 0.05 * (1.0 - load) {
            return None;
        }
        // The constraint changes each quantity by about the same factor at the lower load.
        let position = Position::of(load - too_busy);
        let lower = table.at(position);
        let loss = lower.loss * steady.loss / open.loss.fast_max(1e-300);
        let (waiting, delayed) =
            (lower.waiting * steady.waiting / open.waiting, lower.delayed * steady.delayed / open.delayed);
        Some((position, SteadyState { loss, busy: load * (1.0 - loss), waiting, delayed, ..lower }))
    }

    /// The steady state that holds as many requests as `open` does.
    #[inline]
    pub fn constrain(&self, open: &SteadyState) -> SteadyState {
        if self.is_open(open) { *open } else { self.constrained(open) }
    }

    #[inline]
    fn is_open(&self, open: &SteadyState) -> bool {
        self.elasticity == 0.0 && open.loss * (1.0 - self.overflow_chance) <= 1e-6
    }

    fn constrained(&self, open: &SteadyState) -> SteadyState {
        let (in_service, waiting) = (self.servers * open.busy, self.replicas * open.waiting);
        let (excess, room) = (in_service + waiting - self.servers, self.places - waiting);
        // With no fluctuation, no request would wait while a server is idle. This share of that overlap remains.
        let distance = (1.88 * excess * excess + 0.14 * waiting) * self.precision;
        let overlap = libm::exp(-distance / (1.0 + 1.12 * excess.abs() * self.precision.sqrt()))
            / (1.0 + 2.57 * (in_service + waiting).min(self.servers) * self.elasticity).sqrt();
        let started = (self.servers - in_service).min(waiting) * (1.0 - overlap);
        SteadyState {
            loss: if open.loss > 1e-12 {
                open.loss * libm::exp(-0.9 * room * room * self.precision).fast_min(self.overflow_chance)
            } else {
                0.0
            },
            busy: open.busy + started / self.servers,
            waiting: open.waiting - started / self.replicas,
            delayed: overlap * open.delayed + (1.0 - overlap) * excess.clamp(0.0, 1.0),
            log_ratio: open.log_ratio,
        }
    }
}
