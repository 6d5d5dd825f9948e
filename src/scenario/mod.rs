//! A scenario as validated data: the load, workloads, nodes and faults that a policy is run against. This module knows
//! nothing of policies or file formats.

pub(crate) mod call;
pub(crate) mod call_graph;
pub(crate) mod cluster;
pub(crate) mod cold_start;
mod dip;
pub(crate) mod fault;
pub(crate) mod load;
pub(crate) mod load_cursor;
pub(crate) mod metrics;
pub(crate) mod placement;
pub(crate) mod points;
pub(crate) mod prices;
pub(crate) mod resources;
pub(crate) mod scalability;
pub(crate) mod service;
pub(crate) mod service_id;
pub(crate) mod slo;
pub(crate) mod state;
pub(crate) mod timing;
pub(crate) mod workload;
pub(crate) mod zones;

use std::sync::Arc;

use crate::units::{Span, Time};
use call::Call;
use call_graph::CallGraph;
use cluster::{ClusterSpec, NodeType};
use fault::{Fault, FaultKind, FaultTarget};
use load::{LoadComponent, Log};
use prices::Prices;
use service::ServiceSpec;
use service_id::ServiceId;
use timing::Timing;
use zones::Zones;

pub(crate) const MAX_REPLICAS: u32 = 100_000;

/// What a policy is run against: services with their load, nodes and faults. Read one with [`Scenario::load`].
#[derive(Clone, Debug)]
pub struct Scenario {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) timing: Timing,
    /// The services, indexed by [`ServiceId`]. There is always one, and a `[neighbour]` is the second.
    pub(crate) services: Vec<Arc<ServiceSpec>>,
    pub(crate) graph: CallGraph,
    /// Whether the file has `[service.NAME]` tables, so that results are also given for each service.
    pub(crate) names_services: bool,
    /// Whether the top-level keys describe the first service, which then gets any policy or fault that names none.
    pub(crate) has_top_level_service: bool,
    /// The service that a study of one service is about. At first it is the first service that has clients.
    pub(crate) focus: ServiceId,
    pub(crate) zones: Zones,
    pub(crate) nodes: Option<ClusterSpec>,
    pub(crate) faults: Vec<Fault>,
    pub(crate) prices: Prices,
    /// The factor that has been applied to all the load.
    pub(crate) growth: f64,
    /// The time that has been cut off the start.
    pub(crate) skipped: Span,
    /// The first rate of each service as written, if `growth` or `skip` has changed it. The counts at t = 0 are still those
    /// for these rates, until a [`crate::Setup`] adjusts them.
    pub(crate) written_rates: Option<Vec<f64>>,
    /// The scenario under each plausible set of its uncertain figures. They move into a [`crate::Setup`] when one is made.
    pub(crate) draws: Vec<Self>,
}

impl Scenario {
    /// The scenario's name in results.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn service(&self, id: ServiceId) -> &Arc<ServiceSpec> {
        &self.services[id.0]
    }

    pub(crate) fn service_mut(&mut self, id: ServiceId) -> &mut ServiceSpec {
        Arc::make_mut(&mut self.services[id.0])
    }

    pub(crate) fn service_ids(&self) -> impl Iterator<Item = ServiceId> + use<> {
        (0..self.services.len()).map(ServiceId)
    }

    /// The services that have measures, which come first.
    pub(crate) fn measured_ids(&self) -> impl Iterator<Item = ServiceId> + use<> {
        (0..self.services.iter().take_while(|service| service.is_measured).count()).map(ServiceId)
    }

    pub(crate) fn service_named(&self, name: &str) -> Option<ServiceId> {
        self.services.iter().position(|service| service.name == name).map(ServiceId)
    }

    /// The service in focus.
    pub(crate) fn primary(&self) -> &ServiceSpec {
        self.service(self.focus)
    }

    pub(crate) fn has_node_prices(&self) -> bool {
        self.nodes.as_ref().is_some_and(|nodes| nodes.types.iter().all(|it| it.price.is_some()))
    }

    /// The first type of node that the service in focus can run on.
    pub(crate) fn primary_node_type(&self) -> Option<&NodeType> {
        self.primary().placement.first_type(self.nodes.as_ref()?)
    }

    /// What the keys of a service start with in the scenario's file: `service.NAME.`, or nothing.
    pub(crate) fn key_prefix(&self, service: &ServiceSpec) -> String {
        let is_top_level =
            !self.names_services || (self.has_top_level_service && service.name == self.services[0].name);
        if is_top_level { String::new() } else { format!("service.{}.", service.name) }
    }

    pub(crate) fn has_slo(&self) -> bool {
        self.services.iter().any(|service| service.slo.has_objective())
    }

    pub(crate) fn has_neighbour(&self) -> bool {
        self.services.len() > 1 && !self.names_services
    }

    /// Sets the calls, and works out how long each service waits for its own.
    pub(crate) fn set_graph(&mut self, graph: CallGraph) {
        for &id in graph.callers_first().iter().rev() {
            let calls = Vec::from_iter(graph.calls_from(id).filter(|call| call.waits()));
            let seconds = |call: &&Call| {
                let in_turn = if call.is_parallel { call.per_request.min(1.0) } else { call.per_request };
                in_turn * self.service(call.to).idle_seconds()
            };
            let stages = calls.chunk_by(|call, next| call.is_made_with(next));
            let seconds = stages.map(|stage| stage.iter().map(seconds).fold(0.0, f64::max)).fold(0.0, |a, b| a + b);
            self.service_mut(id).idle_call_seconds = seconds;
        }
        self.graph = graph;
    }

    /// Multiplies all the load.
    pub(crate) fn grow(&mut self, factor: f64) {
        self.growth *= factor;
        for id in self.service_ids().filter(|_| factor != 1.0) {
            self.service_mut(id).load.iter_mut().for_each(|component| component.multiply(factor));
        }
    }

    /// Cuts off the start of the run, so that the time `length` becomes t = 0. Faults that were over by then are dropped.
    pub(crate) fn skip(&mut self, length: Span) {
        let Timing { measure_from, end, calendar, .. } = &mut self.timing;
        (*measure_from, *end) = ((*measure_from - length).max(Time::ZERO), *end - length);
        calendar.start = calendar.timestamp(Time::ZERO + length);
        self.skipped = self.skipped + length;
        self.faults.retain(|fault| fault.active().end >= Time::ZERO + length);
        for fault in &mut self.faults {
            fault.from = fault.from - length;
            fault.until = if fault.until == Time::NEVER { Time::NEVER } else { fault.until - length };
        }
        for id in self.service_ids() {
            let service = self.service_mut(id);
            service.load.iter_mut().for_each(|component| component.skip(length));
            service.workload.skip(length);
        }
    }

    /// Takes the scenario's `price` to be for a replica that requests `cores`, unless the scenario states a request.
    pub(crate) fn price_replicas_of(&mut self, id: ServiceId, cores: f64) {
        self.service_mut(id).priced_cores.get_or_insert(cores);
        self.draws.iter_mut().for_each(|draw| draw.price_replicas_of(id, cores));
    }

    /// The faults of a service, and those of the nodes that it runs on.
    pub(crate) fn faults_affecting(&self, id: ServiceId) -> impl Iterator<Item = &Fault> {
        self.faults.iter().filter(move |fault| match fault.target {
            FaultTarget::Service(target) => target == id,
            FaultTarget::Nodes(_) => self.service(id).runs_on_nodes(),
        })
    }

    /// The request log of a load component. `None` if it has none, or if noise or a fault alters the load, so that
    /// the requests cannot be replayed at their recorded times.
    pub(crate) fn replayable_log<'a>(&self, id: ServiceId, component: &'a LoadComponent) -> Option<&'a Log> {
        let alters_load = |fault: &Fault| matches!(fault.kind, FaultKind::LoadDip { .. } | FaultKind::LoadSurge { .. });
        component.log.as_deref().filter(|_| component.noise.is_none() && !self.faults_affecting(id).any(alters_load))
    }

    /// Whether two seeds can give different runs. `every_request` is true for an engine that simulates each request.
    pub(crate) fn is_random(&self, every_request: bool) -> bool {
        self.services.iter().any(|service| service.is_random(every_request))
            || (every_request && self.graph.calls().iter().any(Call::is_random))
            || self.faults.iter().any(Fault::is_random)
            || self.nodes.as_ref().is_some_and(ClusterSpec::is_random)
    }
}
