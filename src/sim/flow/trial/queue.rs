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

    /// Runs `step` with only the slots that backpressure leaves working.
    fn with_demand(&mut self, demand: &Demand, step: impl FnOnce(&mut QueueFlow)) {
        let all_slots = self.model.slots;
        self.model.service_seconds = demand.slot_seconds(self.model.own_seconds);
        if self.available(demand) > demand.max_rate {
            self.model.slots = all_slots.min(demand.max_rate * self.model.service_seconds);
        }
        step(&mut self.model);
        self.model.slots = all_slots;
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
        let (mut now, mut part, factors) = (during.start, Step::default(), self.factors);
        *step = Step::default();
        self.with_demand(demand, |model| {
            while now < during.end {
                let until =
                    model.step_limit(now..during.end, demand.rate).map_or(during.end, |limit| limit.min(during.end));
                model.commit(now..until, demand.rate, &mut part);
                step.append(part);
                now = until;
                if now < during.end {
                    model.prepare(now, factors);
                }
            }
        });
    }

    fn commit_steady_state(&mut self, demand: &Demand) {
        self.with_demand(demand, |model| model.fill(demand.rate));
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
