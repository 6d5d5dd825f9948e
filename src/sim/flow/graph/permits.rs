//! A resource that a replica's threads wait for, as at a semaphore: a slot for their own work, or a pooled connection.
//!
//! Permits limit how many of a replica's threads can make progress at once. The replica is modelled as a queue with
//! that many slots, which has the right capacity, and the right wait near capacity. [`Permits::wait`] adds the wait that
//! such a queue leaves out at lower loads.

use std::sync::Arc;

use crate::sim::flow::moments::Moments;
use crate::sim::flow::queue_model::QueueModel;
use crate::sim::flow::table::{Position, SteadyStateTable};

pub(super) struct Permits {
    pub count: f64,
    /// The most requests of one replica that can want a permit at once.
    contenders: f64,
    table: Arc<SteadyStateTable>,
}

/// How a permit is used.
#[derive(Clone, Copy)]
pub(super) struct PermitUse {
    pub hold_seconds: f64,
    /// See [`QueueModel::variability`].
    pub variability: f64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct PermitWait {
    pub time: Moments,
    /// The share of the requests that find no permit free.
    pub delayed: f64,
}

/// The permits that limit a replica most.
#[derive(Clone, Copy, Default)]
pub(super) struct Limit {
    /// How long a request waits for a permit when every thread is in use.
    pub wait_seconds: f64,
    /// The squared coefficient of variation of the time for which one request holds permits.
    pub hold_scv: f64,
    pub is_pool: bool,
}

impl Limit {
    pub fn or_tighter(self, other: Self) -> Self {
        if other.wait_seconds > self.wait_seconds { other } else { self }
    }
}

impl Permits {
    /// `None` if there are enough for all.
    pub fn new(count: u32, contenders: f64) -> Option<Self> {
        let model =
            QueueModel { slots: count, queue_capacity: u32::MAX, pooled: 1, arrival_scv: 1.0, service_scv: 1.0 };
        (f64::from(count) < contenders).then(|| Self {
            count: count.into(),
            contenders,
            table: SteadyStateTable::of(model),
        })
    }

    /// The wait for one permit when every thread is in use, if a thread that never waited would take one in each
    /// `cycle_seconds`.
    pub fn longest_wait(&self, usage: PermitUse, cycle_seconds: f64) -> f64 {
        // The bound of a closed network, with its corner rounded by the mean of a half-normal queue.
        let gap = usage.hold_seconds / self.count;
        let bound = self.contenders * gap - cycle_seconds;
        let corner = 0.8 * gap * ((self.contenders - self.count) * usage.variability).sqrt();
        let closed = bound.midpoint((bound * bound + 4.0 * corner * corner).sqrt());
        closed.min(self.open_wait(usage, self.contenders / cycle_seconds).0)
    }

    /// The wait for one permit at `rate` permits a second, beyond the wait for one of `slots` of the same capacity.
    pub fn wait(&self, usage: PermitUse, rate: f64, slots: f64) -> PermitWait {
        let (open, delayed) = self.open_wait(usage, rate);
        // Near capacity, the waits of two such queues differ by this much.
        let most = 1.25 * usage.variability * usage.hold_seconds / self.count * (slots.sqrt() - self.count.sqrt());
        if open < 1e-6 * usage.hold_seconds || most <= 0.0 {
            return PermitWait { time: Moments::ZERO, delayed };
        }
        let mean = open * most / (open * open + most * most).sqrt();
        PermitWait { time: Moments::gamma(mean / delayed, 1.0).with_chance(delayed), delayed }
    }

    /// The mean wait and the share that waits, with no limit on the threads.
    fn open_wait(&self, PermitUse { hold_seconds, variability }: PermitUse, rate: f64) -> (f64, f64) {
        let load = (rate * hold_seconds / self.count).clamp(1e-6, 1.0 - 1e-5);
        let steady = self.table.at(Position::of(load));
        (variability * steady.waiting * hold_seconds / (self.count * load), steady.delayed.max(1e-12))
    }
}
