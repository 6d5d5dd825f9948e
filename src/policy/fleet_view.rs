//! A controller's view of individual replicas, as the control plane lists them.

use crate::scenario::metrics::Signal;
use crate::scenario::resources::Resources;
use crate::units::{Span, Time};

/// A replica's number, which rises in the order of creation.
pub(crate) type ReplicaId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReplicaPhase {
    /// The create call has had no answer. Nothing is running, and nothing is paid for.
    CreateHanging,
    /// The replica fits on no node yet.
    Pending,
    Starting,
    Ready,
    /// Out of traffic for failing its readiness checks.
    Unready,
    /// Taken out of traffic by a controller, but not destroyed.
    Drained,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReplicaRole {
    /// Counts toward the desired count.
    Owned,
    /// Does not count toward the desired count, so the control plane creates a replacement.
    Detached,
    /// Created by the guard, only to test whether creates succeed.
    Probe,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ReplicaInfo {
    pub id: ReplicaId,
    /// When the replica was created. Before t = 0 for the replicas that the run starts with.
    pub created: Time,
    /// When the replica's process started, which is after `created` if it waited for a node.
    pub launched: Time,
    pub phase: ReplicaPhase,
    /// When the replica entered `phase`.
    pub since: Time,
    pub role: ReplicaRole,
    /// 0, or 1 for the version that a rollout brings.
    pub version: usize,
    /// The replica's CPU and memory requests.
    pub requests: Resources,
    pub node: Option<NodeId>,
}

pub(crate) type NodeId = u32;

/// The status of a stream job, as its own API reports it.
#[derive(Clone, Copy)]
pub(crate) struct StreamJobStatus {
    pub width: u32,
    /// The job's total work divided by the work of its busiest subtask.
    pub effective_parallelism: f64,
    /// When the job last started running. `None` while it is stopped.
    pub running_since: Option<Time>,
    /// For a vertex that is not a source, the input that the sources' readings imply.
    pub input: Option<JobInput>,
}

/// The records that are on their way to a vertex: the sources' readings, times the output ratios between them and it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct JobInput {
    /// Records per second.
    pub rate: f64,
    pub backlog: f64,
}

impl ReplicaInfo {
    /// The time from which the replica's age counts: when its process started, or t = 0 for an initial replica whose age
    /// the scenario does not give.
    pub fn aged_from(&self) -> Time {
        if self.launched == Time::BEFORE_START { Time::ZERO } else { self.launched }
    }

    pub fn has_started(&self) -> bool {
        !matches!(self.phase, ReplicaPhase::CreateHanging | ReplicaPhase::Pending | ReplicaPhase::Starting)
    }
}

/// One replica's sample: cores, bytes, its part of a total, or for other signals the fleet's value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub value: f64,
    pub at: Time,
    pub window: Span,
}

/// The queries that a controller can make about a service's replicas.
pub(crate) trait FleetView {
    /// The replicas that are not terminating, oldest first.
    fn replicas(&self) -> Box<dyn Iterator<Item = ReplicaInfo> + '_>;

    /// Visits the replicas in groups, each with its size, skipping probes and hanging creates. Replicas that have been
    /// ready for longer than `young`, and throughout the latest samples, are alike and form one group.
    fn groups(&self, young: Span, visit: &mut dyn FnMut(&ReplicaInfo, u32));

    /// The number of replicas that [`Self::groups`] visits.
    fn existing(&self) -> u32;

    /// The replica's part in the latest delivered sample. `None` if it was too young to be sampled.
    fn sample(&self, signal: Signal, replica: &ReplicaInfo) -> Option<Sample>;

    /// A replica's mean CPU or memory usage before the run. Called at t = 0.
    fn past_usage(&self, signal: Signal) -> Option<f64>;

    /// The CPU and memory limits in the workload's template, in cores and bytes.
    fn limits(&self) -> [Option<f64>; 2];

    /// Whether any request is in service or waiting.
    fn has_requests(&self) -> bool;

    /// When a proxy must wake to act on the next request as it arrives. The current time if one arrives now.
    fn next_request(&self) -> Time;

    fn job(&self) -> Option<StreamJobStatus>;

    /// The number of partitions of the input, as its broker lists them.
    fn partitions(&self) -> Option<u32>;

    /// The last replica to have run out of memory, and when.
    fn out_of_memory(&self) -> Option<(Time, ReplicaInfo)>;

    /// The time that an operator would allow for a new replica to reach full capacity.
    fn expected_startup(&self) -> Span;

    /// Checks the health of every replica that has started, and returns those that fail, oldest first.
    fn failing(&self) -> Vec<ReplicaInfo>;
}
