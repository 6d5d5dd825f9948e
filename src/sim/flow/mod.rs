//! The `flow` engine, which models traffic as rates and backlogs instead of individual requests. `docs/model/model.md` gives
//! the formulas.

mod draining;
mod fifo;
mod front_queue;
mod graph;
mod latency;
mod model;
mod moments;
mod queue;
mod queue_model;
mod queue_positions;
mod replica_group;
mod residual;
mod retried;
mod retries;
mod service;
mod slow;
mod sojourn;
mod table;
mod trial;

use std::cell::RefCell;
use std::sync::Arc;

use super::topology::Topology;
use super::traffic::{LoadFactors, Repeat, ServiceTraffic, Step, Traffic};
use crate::measure::record::Totals;
use crate::scenario::Scenario;
use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::service::ServiceSpec;
use crate::scenario::workload::Kind;
use crate::units::Time;
use graph::FlowGraph;
use model::FlowModel;
use queue::QueueFlow;
use service::ServiceFlow;

/// The traffic of one call group of a scenario. `seed` is the run's seed.
pub(super) fn traffic(scenario: &Scenario, topology: &Arc<Topology>, seed: u64) -> Box<dyn Traffic> {
    match topology.open_loop() {
        Some(only) => open_loop(&only.spec, LoadCursor::new(scenario, only.id, seed)),
        None => Box::new(FlowGraph::new(scenario, Arc::clone(topology), seed)),
    }
}

/// The traffic of a service under `rate` requests per second, in place of its own load.
pub(super) fn at_constant_rate(spec: &Arc<ServiceSpec>, rate: f64) -> Box<dyn Traffic> {
    open_loop(spec, LoadCursor::constant(rate))
}

fn open_loop(spec: &Arc<ServiceSpec>, load: LoadCursor) -> Box<dyn Traffic> {
    let load = RefCell::new(load);
    match &spec.workload.kind {
        Kind::Service(service) => Box::new(OpenLoop { load, model: ServiceFlow::new(spec, service) }),
        Kind::Queue(queue) => Box::new(OpenLoop { load, model: QueueFlow::new(spec, queue) }),
    }
}

/// One service whose clients send their load however it responds.
struct OpenLoop<Model> {
    /// In a cell, because reading the load at an instant moves the cursor there.
    load: RefCell<LoadCursor>,
    model: Model,
}

impl<Model: FlowModel> Traffic for OpenLoop<Model> {
    fn service(&self, _: usize) -> &dyn ServiceTraffic {
        &self.model
    }

    fn service_mut(&mut self, _: usize) -> &mut dyn ServiceTraffic {
        &mut self.model
    }

    fn init_steady_state(&mut self, factors: &[LoadFactors], steps: &mut [Step]) {
        steps[0] = self.model.init_steady_state(self.load.get_mut().first_rate(), factors[0]);
    }

    fn advance(&mut self, from: Time, until: Time, factors: &[LoadFactors], steps: &mut [Step]) -> Repeat {
        self.model.prepare(from, factors[0]);
        let load = self.load.get_mut();
        let breakpoint = load.next_breakpoint(from);
        let mut until = until.min(breakpoint);
        let mut rate = load.mean(from, until);
        if self.model.try_repeat(from..until, rate, &mut steps[0]) {
            return Repeat { length: until - from, until: if load.is_sloped() { until } else { breakpoint } };
        }
        if let Some(limit) = self.model.step_limit(from..until, rate) {
            until = until.min(limit);
            rate = load.mean(from, until);
        }
        self.model.commit(from..until, rate, &mut steps[0]);
        Repeat::NEVER
    }

    fn quiet_until(&self, _: usize, now: Time) -> Time {
        let load = &mut *self.load.borrow_mut();
        let breakpoint = load.next_breakpoint(now);
        if load.mean(now, breakpoint) > 0.0 { now } else { breakpoint }
    }

    fn add_repeats(&mut self, seconds: f64) {
        self.model.add_repeats(seconds);
    }

    fn pending(&self, _: usize) -> f64 {
        self.model.pending()
    }

    fn take_totals(&mut self, _: usize) -> Totals {
        self.model.take_totals()
    }
}
