//! The wait for something that a replica has fewer of than threads: a slot for its own work, or a pooled connection.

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

/// How permits are used on one replica.
pub(super) struct PermitUse {
    /// The permits per second that would be asked for, if threads were no limit.
    pub rate: f64,
    pub hold_seconds: f64,
    /// The time that a thread spends on other things, for each permit that it takes.
    pub other_seconds: f64,
    /// See [`QueueModel::variability`].
    pub variability: f64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct PermitWait {
    pub time: Moments,
    /// The share of the requests that wait.
    pub delayed: f64,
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

    /// The wait of an open queue, up to the wait when every thread is in use. The rest is a wait for a thread.
    pub fn wait(&self, PermitUse { rate, hold_seconds, other_seconds, variability }: PermitUse) -> PermitWait {
        let gap = hold_seconds / self.count;
        let load = (rate * gap).min(1.0 - 1e-5);
        let open = self.table.at(Position::of(load));
        let open_wait = variability * open.waiting * gap / load;
        if open_wait.is_nan() || open_wait < 1e-6 * hold_seconds {
            return PermitWait::default();
        }
        // The bound of a closed network, with its corner rounded by the mean of a half-normal queue.
        let bound = self.contenders * gap - hold_seconds - other_seconds;
        let corner = 0.8 * gap * ((self.contenders - self.count) * variability).sqrt();
        let longest = bound.midpoint((bound * bound + 4.0 * corner * corner).sqrt());
        let mean = (open_wait.powi(-4) + longest.powi(-4)).sqrt().sqrt().recip();
        let delayed = open.delayed.min(mean / (0.5 * gap * variability)).max(1e-12);
        // The nearer it is to the longest, the less the wait varies.
        let scv = (1.0 - (mean / longest).powi(2)).max((gap * variability / mean).min(1.0));
        PermitWait { time: Moments::gamma(mean / delayed, scv).with_chance(delayed), delayed }
    }
}
