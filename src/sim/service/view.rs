//! The part of a service that its controllers can observe.

use std::sync::Arc;

use super::fleet::Fleet;
use super::health_checks;
use super::metrics::MetricPipeline;
use super::replica::Replica;
use super::replica_set::ReplicaSet;
use super::rescaler::Rescaler;
use crate::measure::record::FleetStatus;
use crate::policy::fleet_view::{FleetView, JobInput, ReplicaInfo, ReplicaPhase, ReplicaRole, Sample, StreamJobStatus};
use crate::policy::observation::{Observation, Readings};
use crate::scenario::metrics::Signal;
use crate::scenario::timing::Calendar;
use crate::sim::flow;
use crate::sim::traffic::{LoadFactors, Step, Traffic};
use crate::units::{Span, Time};

/// The state of a service that an [`Observation`] is made from.
pub(super) struct ObservableState {
    /// The service's index in its call group.
    pub member: usize,
    pub replicas: ReplicaSet,
    pub status: FleetStatus,
    /// Present for a stream job.
    pub rescaler: Option<Rescaler>,
    /// Present for a vertex of a stream job that is not a source.
    pub job_input: Option<JobInput>,
    /// One pipeline for each signal that is sampled.
    pub pipelines: Vec<MetricPipeline>,
    /// The latest sample of each signal to have been delivered.
    pub readings: Readings,
    /// The other service's readings, if the scenario has two services.
    pub peer_readings: Option<Box<Readings>>,
    /// When the desired count last changed.
    pub last_scaled_at: Time,
    /// When the fleet reached the last desired count. [`Time::NEVER`] until it has.
    pub scale_completed_at: Time,
    pub calendar: Calendar,
    /// Requests per second at t = 0.
    pub first_rate: f64,
}

/// A read-only view of a service at one instant, from which its controllers' [`Observation`] is made.
pub(crate) struct View<'a> {
    pub(super) now: Time,
    pub(super) state: &'a ObservableState,
    pub(super) traffic: &'a dyn Traffic,
}

impl View<'_> {
    #[inline(always)]
    pub fn observation(&self) -> Observation<'_> {
        let state = self.state;
        Observation {
            now: self.now,
            calendar: state.calendar,
            desired: state.status.desired,
            ready: state.status.ready,
            last_scaled_at: state.last_scaled_at,
            scale_completed_at: state.scale_completed_at,
            readings: &state.readings,
            peer_readings: state.peer_readings.as_deref(),
            metrics: &state.replicas.spec.metrics,
            fleet: self,
        }
    }

    fn pipeline(&self, signal: Signal) -> Option<&MetricPipeline> {
        self.state.pipelines.iter().find(|pipeline| pipeline.signal == signal)
    }
}

impl FleetView for View<'_> {
    fn replicas(&self) -> Box<dyn Iterator<Item = ReplicaInfo> + '_> {
        Box::new(self.state.replicas.infos())
    }

    fn groups(&self, young: Span, visit: &mut dyn FnMut(&ReplicaInfo, u32)) {
        let replicas = &self.state.replicas;
        let startup = replicas.spec.workload.cpu.startup.map_or(Span::ZERO, |startup| startup.time);
        let max_sample_age = self.state.pipelines.iter().map(MetricPipeline::max_sample_age).max().unwrap_or_default();
        let steady_count = replicas.steady_since(self.now - max_sample_age - young.max(startup));
        if let Some(oldest) = replicas.iter().next().filter(|_| steady_count > 0) {
            visit(&oldest.info, steady_count as u32);
        }
        for Replica { info, .. } in replicas.iter().skip(steady_count) {
            if info.phase != ReplicaPhase::CreateHanging && info.role != ReplicaRole::Probe {
                visit(info, 1);
            }
        }
    }

    fn existing(&self) -> u32 {
        self.state.replicas.count.existing
    }

    fn sample(&self, signal: Signal, replica: &ReplicaInfo) -> Option<Sample> {
        let replicas = &self.state.replicas;
        if replicas.count.lost > 0 && replicas.get(replica.id)?.is_lost {
            return None;
        }
        let is_serving = replica.phase == ReplicaPhase::Ready || replicas.get(replica.id)?.serving().is_some();
        let in_service = match replica.phase {
            ReplicaPhase::Ready => replica.since..Time::NEVER,
            ReplicaPhase::Unready | ReplicaPhase::Drained => {
                replica.created..if is_serving { Time::NEVER } else { replica.since }
            }
            ReplicaPhase::Starting => Time::NEVER..Time::NEVER,
            ReplicaPhase::CreateHanging | ReplicaPhase::Pending => return None,
        };
        let reading = self.state.readings[signal as usize]?;
        self.pipeline(signal)?.of_replica(&replicas.spec.workload, reading, replica, in_service)
    }

    fn past_usage(&self, signal: Signal) -> Option<f64> {
        // Usage before t = 0 is a long-run mean, so it comes from the flow engine whichever engine runs.
        let ReplicaSet { spec, faults, seed, count, .. } = &self.state.replicas;
        let (mut replicas, mut traffic) = (
            ReplicaSet::empty(Arc::clone(spec), Arc::clone(faults), *seed),
            flow::at_constant_rate(spec, self.state.first_rate),
        );
        Fleet { now: Time::BEFORE_START, replicas: &mut replicas, traffic: traffic.service_mut(0), cluster: None }
            .add_warm(count.ready, &[]);
        let mut steps = [Step::default()];
        traffic.init_steady_state(&[LoadFactors::initial(&spec.workload, count.ready)], &mut steps);
        let [one_second] = steps;
        Some(self.pipeline(signal)?.usage_per_replica(&one_second, &replicas))
    }

    fn limits(&self) -> [Option<f64>; 2] {
        let workload = &self.state.replicas.spec.workload;
        [workload.cpu.limit, workload.memory.limit]
    }

    fn has_requests(&self) -> bool {
        // The flow engine's sums leave rounding errors.
        self.traffic.pending(self.state.member) > 1e-9
    }

    fn next_request(&self) -> Time {
        self.traffic.quiet_until(self.state.member, self.now)
    }

    fn job(&self) -> Option<StreamJobStatus> {
        Some(StreamJobStatus { input: self.state.job_input, ..self.state.rescaler.as_ref()?.view() })
    }

    fn partitions(&self) -> Option<u32> {
        self.state.replicas.spec.workload.as_queue()?.partitions
    }

    fn out_of_memory(&self) -> Option<(Time, ReplicaInfo)> {
        self.state.replicas.out_of_memory
    }

    fn expected_startup(&self) -> Span {
        self.state.replicas.spec.cold_start.p95_until_warm()
    }

    fn failing(&self) -> Vec<ReplicaInfo> {
        health_checks::failing(self.now, &self.state.replicas, self.traffic.service(self.state.member))
    }
}
