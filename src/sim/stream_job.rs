//! A stream job of several vertices. Each vertex is a service with a width of its own, and all pause together.

use super::service::Service;
use super::service::rescaler::Readiness;
use crate::policy::fleet_view::JobInput;
use crate::scenario::Scenario;
use crate::scenario::call::CallKind;
use crate::scenario::metrics::Signal;
use crate::scenario::service_id::ServiceId;
use crate::units::{Span, Time};

pub(super) struct StreamJob {
    /// The index of each vertex among the world's services.
    pub vertices: Vec<usize>,
    /// For each vertex, the sources upstream of it, with the records that it gets for each of theirs.
    sources: Vec<Vec<(usize, f64)>>,
}

impl StreamJob {
    /// The jobs among `services`.
    pub fn all(scenario: &Scenario, services: &[Service]) -> Vec<Self> {
        let index = |id: ServiceId| services.iter().position(|service| service.id == id);
        let is_source = |id: ServiceId| scenario.graph.calls_to(id).all(|call| call.kind != CallKind::Stream);
        let job = |ids: Vec<ServiceId>| {
            let sources_of = |&vertex: &ServiceId| {
                let records = scenario.graph.requests_reaching(vertex);
                let upstream = ids.iter().filter(|&&id| is_source(id) && id != vertex && records[id.0] > 0.0);
                upstream.filter_map(|&id| Some((index(id)?, records[id.0]))).collect()
            };
            let vertices = ids.iter().map(|&id| index(id)).collect::<Option<_>>()?;
            Some(Self { vertices, sources: ids.iter().map(sources_of).collect() })
        };
        scenario.graph.stream_jobs().into_iter().filter_map(job).collect()
    }

    /// Shows each inner vertex what the sources' latest readings mean for it. Its own rate and backlog say nothing of
    /// the load, since backpressure holds them down.
    pub fn share_input(&self, services: &mut [Service]) {
        for (&vertex, sources) in self.vertices.iter().zip(&self.sources).filter(|(_, sources)| !sources.is_empty()) {
            let total = |signal: Signal| {
                sources
                    .iter()
                    .map(|&(source, records)| Some(records * services[source].reading(signal)?))
                    .sum::<Option<f64>>()
            };
            let input =
                total(Signal::Rate).zip(total(Signal::Backlog)).map(|(rate, backlog)| JobInput { rate, backlog });
            services[vertex].set_job_input(input);
        }
    }

    /// Whether the desired width of some vertex has changed at `now`.
    pub fn was_rescaled(&self, services: &[Service], now: Time) -> bool {
        self.vertices.iter().any(|&vertex| services[vertex].last_scaled_at() == now)
    }

    /// Pauses every vertex if one has lost a worker, or if one can change its width and none is about to. Returns
    /// whether it did.
    pub fn pause_if_due(&self, services: &mut [Service], now: Time) -> bool {
        let readiness = self.vertices.iter().map(|&vertex| services[vertex].readiness_to_rescale()).max();
        if !matches!(readiness, Some(Readiness::Ready | Readiness::Forced)) {
            return false;
        }
        let rescalers = self.vertices.iter().filter_map(|&vertex| services[vertex].rescaler());
        let lengths = rescalers.map(|rescaler| rescaler.pause_lengths(now));
        let longest = lengths.fold([Span::ZERO; 2], |longest, own| [0, 1].map(|part| longest[part].max(own[part])));
        self.vertices.iter().for_each(|&vertex| services[vertex].pause(now, longest));
        true
    }
}
