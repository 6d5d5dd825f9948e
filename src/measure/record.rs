//! The records that a run emits as it goes, and the [`Observer`] trait that receives them.

use serde::Serialize;

use super::cluster_log::ClusterLog;
use crate::policy::actions::Decision;
use crate::policy::fleet_view::ReplicaId;
use crate::policy::guard::RemovalSource;
use crate::scenario::resources::Resources;
use crate::scenario::service_id::ServiceId;
use crate::units::{Span, Time};

/// What became of the traffic over one step.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StepTraffic {
    pub offered: f64,
    pub served: f64,
    pub failed: f64,
    /// Served requests that took longer than the SLO's latency. Zero if the SLO has none.
    pub slow: f64,
    /// Items waiting at the end of the step.
    pub backlog: f64,
    /// The age in seconds of the oldest waiting item.
    pub lag: f64,
    /// The seconds, from the start of the step, for which a queue workload's backlog had not cleared.
    pub backlogged_seconds: f64,
    /// Requests that were answered, in time or not.
    pub responses: f64,
    /// The sum of the latencies of the answered requests, in seconds.
    pub latency_sum: f64,
    /// The replica-seconds that warm replicas at full utilisation would need for the step's load.
    pub demand: f64,
    /// The replica-seconds that were spent serving.
    pub busy: f64,
    /// The failures that this service caused, here or at its callers. See [`StepBlame::caused`].
    pub caused: f64,
}

/// The part that one of several services played in a step.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StepBlame {
    /// The requests that came from clients, and not from other services.
    pub client_offered: f64,
    pub client_failed: f64,
    /// The failures of clients' requests and of queued items, at any service, that this service caused.
    pub caused: f64,
    /// The time for which this service was the cause of failures, slow answers or a backlog.
    pub bottleneck_seconds: f64,
}

/// The state of the fleet, which is constant throughout a step.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct FleetStatus {
    pub desired: u32,
    /// Replicas that are starting, including the `pending` ones.
    pub starting: u32,
    /// Pods that are waiting for a node.
    pub pending: u32,
    /// Whether pods are pending in a node pool that will get no more nodes.
    pub node_pool_full: bool,
    /// Whether the fleet has lost machines, and has not yet replaced their replicas.
    pub lost_machines: bool,
    /// Starting replicas whose connections a service that they call has refused.
    pub unconnected: u32,
    pub ready: u32,
    /// Ready replicas that are still warming up.
    pub warming: u32,
    /// Ready replicas that do no work.
    pub broken: u32,
    /// Whether failing creates keep the fleet below its desired count.
    pub creates_blocked: bool,
    /// Every replica that is paid for.
    pub billed: u32,
    /// The sum of the resource requests of the `billed` replicas.
    #[serde(skip)]
    pub requested: Resources,
    /// The machines that are paid for. On shared nodes, how many nodes the service's pods would fill, rounded up.
    pub machines: u32,
    /// The part of `machines` that the service's pods have not requested.
    pub unallocated_nodes: f64,
    /// The mean CPU request of the ready replicas, in cores.
    pub cpu_request: f64,
    /// A stream job's width. During a pause, the width that the job is rescaling to.
    pub width: u32,
    pub paused: bool,
    /// Whether the guard is in its degraded state.
    pub degraded: bool,
}

/// The removal of one replica.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Removal {
    pub at: Time,
    pub replica: ReplicaId,
    pub cause: RemovalCause,
    /// Whether creates were liable to fail at the time of the removal.
    pub creates_failing: bool,
    pub degraded: bool,
}

/// Why a replica was removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RemovalCause {
    Destroyed(RemovalSource),
    Crash,
    /// The replica's machine stopped, or the cloud took it back.
    MachineLost,
    NeverReady,
    /// The replica was a job, and has ended by itself.
    Finished,
    /// The guard had created the replica only to test whether creates succeed.
    Probe,
}

impl RemovalCause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Destroyed(by) => by.name(),
            Self::Crash => "crash",
            Self::MachineLost => "machine-lost",
            Self::NeverReady => "never-ready",
            Self::Finished => "finished",
            Self::Probe => "probe",
        }
    }
}

/// Totals over a run that the traffic model keeps itself, and does not report step by step.
#[derive(Default)]
pub(crate) struct Totals {
    pub latency: Option<Latency>,
    /// Items that were interrupted by the termination of their replica.
    pub interrupted: f64,
    /// Seconds of service that were wasted.
    pub lost_work: f64,
    pub retries: f64,
    /// The longest wait, which may have ended within a step.
    pub max_lag: Span,
    /// The time in steps for which the `flow` engine found no consistent rates. `None` if it had none to find.
    pub unsolved_seconds: Option<f64>,
}

/// The latency of served work, in seconds.
pub(crate) struct Latency {
    pub mean: f64,
    pub p50: f64,
    pub p99: f64,
    /// The 99th percentile counted from each request's first attempt. The other figures are of the last attempt.
    pub client_p99: f64,
    /// The share of the requests that took longer than a time: in their last attempt, and from their first. Percentiles
    /// of several services can be merged only through this.
    pub slower_than: Box<dyn Fn(f64) -> [f64; 2] + Send>,
}

/// Receives the steps, decisions and removals of a run. Observing a run never changes it.
pub(crate) trait Observer {
    /// Called with the fleet before the first decision, and one second of the steady traffic before t = 0.
    fn start(&mut self, _status: FleetStatus, _steady: &StepTraffic) {}

    fn step(&mut self, from: Time, until: Time, status: FleetStatus, traffic: &StepTraffic);

    /// Called for each decision that does more than repeat the previous one. `status` is the fleet before the decision.
    fn decision(&mut self, _now: Time, _status: FleetStatus, _decision: Decision, _explanation: &str) {}

    /// Whether the observer reads explanations. They are slow to format, so they are empty unless an observer does.
    fn reads_explanations(&self) -> bool {
        false
    }

    fn removal(&mut self, _removal: &Removal) {}

    /// Whether the observer reads the cluster's log. The log is kept only if the first service's observer reads it.
    fn reads_cluster(&self) -> bool {
        false
    }

    /// Called at the end of the run.
    fn cluster(&mut self, _log: &ClusterLog) {}
}

/// The observers of a run, by service.
pub(crate) trait Observers {
    fn of(&mut self, service: ServiceId) -> Option<&mut dyn Observer>;
}

/// No service is observed.
impl Observers for () {
    fn of(&mut self, _: ServiceId) -> Option<&mut dyn Observer> {
        None
    }
}

/// One service is observed.
impl Observers for (ServiceId, &mut dyn Observer) {
    fn of(&mut self, service: ServiceId) -> Option<&mut dyn Observer> {
        if service == self.0 { Some(self.1) } else { None }
    }
}

/// Each service has the observers at its index.
impl Observers for Vec<Vec<&mut dyn Observer>> {
    fn of(&mut self, service: ServiceId) -> Option<&mut dyn Observer> {
        self.get_mut(service.0).filter(|observers| !observers.is_empty()).map(|observers| observers as _)
    }
}

/// Forwards each event to several observers, in order.
impl Observer for Vec<&mut dyn Observer> {
    fn start(&mut self, status: FleetStatus, steady: &StepTraffic) {
        self.iter_mut().for_each(|observer| observer.start(status, steady));
    }

    fn step(&mut self, from: Time, until: Time, status: FleetStatus, traffic: &StepTraffic) {
        self.iter_mut().for_each(|observer| observer.step(from, until, status, traffic));
    }

    fn decision(&mut self, now: Time, status: FleetStatus, decision: Decision, explanation: &str) {
        self.iter_mut().for_each(|observer| observer.decision(now, status, decision, explanation));
    }

    fn reads_explanations(&self) -> bool {
        self.iter().any(|observer| observer.reads_explanations())
    }

    fn removal(&mut self, removal: &Removal) {
        self.iter_mut().for_each(|observer| observer.removal(removal));
    }

    fn reads_cluster(&self) -> bool {
        self.iter().any(|observer| observer.reads_cluster())
    }

    fn cluster(&mut self, log: &ClusterLog) {
        self.iter_mut().for_each(|observer| observer.cluster(log));
    }
}
