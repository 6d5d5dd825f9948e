//! Builds a service at t = 0: first its replicas and then, once their traffic is in a steady state, the rest.

use std::sync::Arc;

use super::client_connections::ClientConnections;
use super::control_plane::ControlPlane;
use super::faults::FaultInjector;
use super::fleet::Fleet;
use super::initial::InitialState;
use super::losses::Losses;
use super::metrics::{MetricPipeline, Source};
use super::replica_set::ReplicaSet;
use super::rescaler::Rescaler;
use super::view::ObservableState;
use super::work_factor::WorkFactor;
use super::{ScheduledController, Service};
use crate::measure::accumulator::Accumulator;
use crate::measure::record::FleetStatus;
use crate::policy::Policy;
use crate::policy::actions::Actions;
use crate::policy::observation::Readings;
use crate::scenario::Scenario;
use crate::scenario::fault::FaultKind;
use crate::scenario::service_id::ServiceId;
use crate::sim::call_group::CallGroup;
use crate::sim::cloud_api::CloudApi;
use crate::sim::traffic::{LoadFactors, ServiceTraffic, Step};
use crate::units::Time;

/// A service that has its initial replicas, and whose traffic has yet to be brought to a steady state.
pub(in crate::sim) struct Starting {
    id: ServiceId,
    initial: InitialState,
    replicas: ReplicaSet,
    pub factors: LoadFactors,
}

impl Starting {
    /// Adds the initial replicas to `traffic`.
    pub fn new(
        scenario: &Scenario,
        id: ServiceId,
        seed: u64,
        initial: InitialState,
        traffic: &mut dyn ServiceTraffic,
    ) -> Self {
        let spec = scenario.service(id);
        let faults = scenario.faults_affecting(id).cloned().collect();
        let mut replicas = ReplicaSet::empty(Arc::clone(spec), faults, spec.seed(seed));
        let mut fleet = Fleet { now: Time::BEFORE_START, replicas: &mut replicas, traffic, cluster: None };
        fleet.add_warm(initial.ready, &initial.nodes);
        spec.workload.age.into_iter().for_each(|age| fleet.set_initial_age(age));
        Self { id, factors: LoadFactors::initial(&spec.workload, initial.ready), initial, replicas }
    }

    /// Makes replicas become ready at instants that other services are likely to have too.
    pub fn round_cold_starts(&mut self) {
        self.replicas.ready_grid = self.replicas.spec.cold_start.rounding_grid();
    }
}

impl Service {
    /// A service in the steady state of its initial load, of which `step` is one second.
    pub fn new(
        (scenario, policy): (&Scenario, &Policy),
        Starting { id, initial, replicas, factors }: Starting,
        step: Step,
        (group, member): (&CallGroup, usize),
    ) -> Self {
        let (workload, service_policy, seed) = (&scenario.service(id).workload, &policy.services[id.0], replicas.seed);
        let status = FleetStatus {
            desired: initial.desired,
            ready: initial.ready,
            billed: initial.ready,
            requested: replicas.count.billed_requests,
            width: initial.ready,
            cpu_request: workload.cpu.request,
            ..FleetStatus::default()
        };
        let (mut readings, per_replica) = (Readings::default(), service_policy.needs.per_replica_samples);
        let source = Source { replicas: &replicas, step: &step, traffic: &*group.traffic, member };
        let pipeline = |signal| MetricPipeline::new(signal, source, per_replica, &mut readings[signal as usize]);
        let pipelines = policy.signals_of(scenario, id).into_iter().map(pipeline).collect();
        let releases = replicas.faults.iter().filter(|fault| matches!(fault.kind, FaultKind::Rollout));
        let controllers = service_policy.start_controllers(&Vec::from_iter(releases.map(|fault| fault.from)));
        Self {
            id,
            control: ControlPlane::new(CloudApi::for_replicas(&replicas.faults, seed), service_policy.removal.clone()),
            faults: FaultInjector::new(&replicas, service_policy.needs.vpa_limit_mode.is_some()),
            losses: Losses::new(&replicas, scenario.zones.count()),
            controllers: controllers.map(|controller| ScheduledController { due: Time::ZERO, controller }).collect(),
            actions: Actions::new(service_policy.bounds_from(initial.desired)),
            runs_jobs: service_policy.runs_jobs(),
            is_vertex: false,
            client_connections: workload.as_service().and_then(|it| it.max_connection_age).map(ClientConnections::new),
            work_factor: WorkFactor::new(workload),
            factors,
            next_event: Time::ZERO,
            needs_slow_path: true,
            true_load: None,
            totals: Accumulator::starting(scenario, id, service_policy, Time::ZERO, status, &step.traffic, 0.0),
            step,
            state: ObservableState {
                member,
                job_input: None,
                replicas,
                status,
                rescaler: Rescaler::new(workload, initial.ready),
                pipelines,
                readings,
                peer_readings: None,
                last_scaled_at: Time::BEFORE_START,
                scale_completed_at: Time::BEFORE_START,
                calendar: scenario.timing.calendar,
                first_rate: initial.rate,
            },
        }
    }
}
