//! One service of a scenario: its load, its replicas and its metrics.

use std::collections::BTreeSet;

use super::cold_start::ColdStart;
use super::fault::Backoff;
use super::load::LoadComponent;
use super::metrics::Metrics;
use super::placement::Placement;
use super::points::Points;
use super::scalability::Contenders;
use super::slo::Slo;
use super::workload::{ServiceWorkload, Workload};
use crate::units::Span;

#[derive(Clone, Debug)]
pub(crate) struct ServiceSpec {
    pub name: String,
    /// The components of the load that clients send, whose rates are summed. Empty if the service is only called.
    pub load: Vec<LoadComponent>,
    /// The longest step of any trace in the load.
    pub trace_step: Option<Span>,
    pub workload: Workload,
    pub cold_start: ColdStart,
    pub metrics: Metrics,
    pub slo: Slo,
    /// The mean time that a request spends on the calls that it waits for, when no service is busy.
    pub idle_call_seconds: f64,
    /// The CPU request, in cores, of the replica that the scenario's `price` is for. Without nodes, a replica with
    /// another request costs in proportion. A [`crate::Setup`] fills this in if the scenario states no request.
    pub priced_cores: Option<f64>,
    /// How the platform retries a create that failed.
    pub create_retry: Backoff,
    pub placement: Placement,
    /// Whether the replicas do no work, and only keep room on nodes for pods of a higher priority.
    pub is_placeholder: bool,
    /// Whether measures are collected for the service. False for a `[neighbour]`.
    pub is_measured: bool,
    /// Whether someone else runs the service, so that its replicas and their cost are left out of the totals.
    pub is_external: bool,
    /// XORed with a run's seed, so that adding a service never changes the random draws of another.
    pub seed_mask: u64,
}

impl ServiceSpec {
    /// Replaces the load with a constant rate or with steps.
    pub fn set_load(&mut self, rates: Points) {
        self.load = vec![LoadComponent::of_points(rates, None)];
    }

    /// The think time of each population of clients. `None` stands for the clients that do not wait for an answer.
    pub fn think_times(&self) -> Vec<Option<Span>> {
        Vec::from_iter(BTreeSet::from_iter(self.load.iter().map(|component| component.think)))
    }

    /// Whether the replicas are pods on the scenario's nodes.
    pub fn runs_on_nodes(&self) -> bool {
        !self.placement.zones_by_type.is_empty()
    }

    pub fn has_clients(&self) -> bool {
        !self.load.is_empty()
    }

    /// Whether the service's failures and delays are felt outside the scenario: by clients, or as a backlog.
    pub fn is_user_facing(&self) -> bool {
        self.has_clients() || self.workload.as_queue().is_some()
    }

    /// Whether the rate of requests, or the time that each takes, depends on how many the service already has.
    pub fn has_feedback(&self) -> bool {
        self.load.iter().any(|component| component.think.is_some()) || self.workload.request_contention().is_some()
    }

    /// The mean time of a request, with its calls, when no service is busy.
    pub fn idle_seconds(&self) -> f64 {
        self.workload.service_seconds() + self.idle_call_seconds
    }

    /// The requests that a replica can have in progress. Threads beyond its slots are of use only while requests wait
    /// for calls.
    pub fn threads(&self) -> u32 {
        if self.idle_call_seconds > 0.0 { self.workload.threads } else { self.workload.concurrency }
    }

    /// The most requests per second that one warm replica serves while the services that it calls are idle.
    pub fn capacity_with_calls(&self) -> f64 {
        let Workload { capacity, concurrency, .. } = self.workload;
        let slots = f64::from(concurrency);
        let own =
            self.workload.request_contention().map_or(capacity, |law| capacity * law.peak_throughput(slots) / slots);
        if self.idle_call_seconds > 0.0 { own.min(f64::from(self.threads()) / self.idle_seconds()) } else { own }
    }

    /// Makes the service stand alone, with requests that take as long as they would with their calls to idle services.
    pub fn count_calls_as_own_time(&mut self) {
        if self.idle_call_seconds > 0.0 {
            let slots = (self.workload.capacity * self.idle_seconds()).round().clamp(1.0, self.threads().into());
            (self.workload.capacity, self.workload.concurrency) = (self.capacity_with_calls(), slots as u32);
            (self.idle_call_seconds, self.workload.scalability) =
                (0.0, self.workload.scalability.filter(|law| law.across == Contenders::Replicas));
        }
    }

    /// The seconds within which a traffic model must answer a request to meet the SLO's latency. Traffic models let the
    /// items of a micro-batch job start at once, so the wait for the next batch is taken off here.
    pub fn latency_limit_seconds(&self) -> Option<f64> {
        self.slo.latency.map(|latency| (latency.limit - self.workload.batch_interval()).seconds())
    }

    /// The seed of this service's random streams in a run.
    pub fn seed(&self, run_seed: u64) -> u64 {
        run_seed ^ self.seed_mask
    }

    /// Whether two seeds can give different runs. `every_request` is true for an engine that simulates each request.
    pub(super) fn is_random(&self, every_request: bool) -> bool {
        self.load.iter().any(LoadComponent::is_random)
            || ((self.metrics.noise || every_request) && self.workload.is_random())
            || (every_request && self.workload.as_service().is_some_and(ServiceWorkload::is_random))
            || self.workload.health_probe.is_some()
            || self.cold_start.is_random()
    }
}
