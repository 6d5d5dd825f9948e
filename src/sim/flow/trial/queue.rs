//! Trial steps of a queue workload.

use std::ops::Range;
use std::sync::Arc;

use super::station::{Capacity, Demand, Response, Station};
use crate::measure::record::Totals;
use crate::scenario::service::ServiceSpec;
use crate::scenario::workload::QueueWorkload;
use crate::sim::flow::model::FlowModel;
use crate::sim::flow::queue::QueueFlow;
use crate::sim::flow::queue_model::Slots;
use crate::sim::traffic::{LoadFactors, ServiceTraffic, Step};
use crate::units::Time;

pub(in crate::sim::flow) struct QueueStation {
    model: QueueFlow,
    factors: LoadFactors,
    /// The items that took free slots at the start of the step, and have yet to make their calls.
    just_started: f64,
}

impl QueueStation {
    pub fn new(spec: &Arc<ServiceSpec>, queue: &QueueWorkload, is_inner_vertex: bool, dispersion: f64) -> Self {
        let mut model = QueueFlow::new(spec, queue);
        (model.is_inner_vertex, model.dispersion) = (is_inner_vertex, dispersion);
        Self { model, factors: LoadFactors::initial(&spec.workload, 1), just_started: 0.0 }
    }

    /// The items per second that could start if there were slots for all.
    fn available(&self, demand: &Demand) -> f64 {
        demand.rate + self.model.waiting.items() / demand.seconds
    }

    /// Sets the time for which an item holds its slot, which includes any stall under backpressure.
    fn set_service_time(&mut self, demand: &Demand) {
        let is_stalled = self.available(demand) > demand.max_rate;
        let stalled_seconds = if is_stalled { self.model.slots / demand.max_rate.max(1e-6) } else { 0.0 };
        self.model.service_seconds = demand.slot_seconds(self.model.own_seconds).max(stalled_seconds);
    }
}

impl Station for QueueStation {
    fn traffic(&self) -> &dyn ServiceTraffic {
        &self.model
    }

    fn traffic_mut(&mut self) -> &mut dyn ServiceTraffic {
        &mut self.model
    }

    fn prepare(&mut self, now: Time, factors: LoadFactors, slots: Slots) -> bool {
        if self.model.slots_per_worker != slots {
            (self.model.slots_per_worker, self.model.configured_for) = (slots, None);
        }
        let waiting = self.model.waiting.items();
        self.model.prepare(now, factors);
        (self.factors, self.just_started) = (factors, waiting - self.model.waiting.items());
        true
    }

    fn capacity(&self) -> Capacity {
        let QueueFlow { slots, own_seconds, ref waiting, slots_per_worker, .. } = self.model;
        let replicas = slots / f64::from(slots_per_worker.count);
        Capacity { replicas, slots, own_seconds, arrival_scv: 1.0 / replicas.max(1.0), backlog: waiting.items() }
    }

    fn try_step(&mut self, demand: &Demand) -> Response {
        let QueueFlow { slots, own_seconds, in_service, delayed_share, .. } = self.model;
        let (available, slot_seconds) = (self.available(demand), demand.slot_seconds(own_seconds));
        let most = slots / slot_seconds + (slots - in_service).max(0.0) / demand.seconds;
        let started = (available.min(most) + self.just_started / demand.seconds).min(demand.max_rate);
        let waiting = (available - started).max(0.0) * demand.seconds;
        Response {
            started,
            saturation: if available >= most { 1.0 } else { delayed_share },
            jobs: waiting + (started * slot_seconds).min(slots),
            waiting,
            queue_variance: f64::INFINITY,
            ..Response::default()
        }
    }

    fn commit(&mut self, during: Range<Time>, demand: &Demand, step: &mut Step) {
        self.set_service_time(demand);
        let (mut now, mut part) = (during.start, Step::default());
        *step = Step::default();
        while now < during.end {
            let until =
                self.model.step_limit(now..during.end, demand.rate).map_or(during.end, |limit| limit.min(during.end));
            self.model.commit(now..until, demand.rate, &mut part);
            step.append(part);
            now = until;
            if now < during.end {
                self.model.prepare(now, self.factors);
            }
        }
    }

    fn commit_steady_state(&mut self, demand: &Demand) {
        self.set_service_time(demand);
        self.model.fill(demand.rate);
    }

    fn drop_backlog(&mut self, step: &mut Step) {
        if self.model.waiting.take(f64::INFINITY) > 0.0 {
            (step.traffic.backlog, step.traffic.lag) = (0.0, 0.0);
        }
    }

    fn pending(&self) -> Option<f64> {
        Some(self.model.pending())
    }

    fn take_totals(&mut self) -> Totals {
        self.model.take_totals()
    }
}
