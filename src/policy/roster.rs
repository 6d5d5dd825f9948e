//! The replicas one by one, as the control plane lists them.

use crate::scenario::metrics::Signal;
use crate::scenario::nodes::{NodePool, Size};
use crate::units::{Span, Time};

/// A replica's number, which rises in the order of creation.
pub(crate) type Id = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// A create that has had no answer. Nothing is running, and nothing is paid for.
    Hung,
    /// It fits on no node yet.
    Pending,
    Starting,
    Ready,
    /// Out of traffic for failing its readiness checks.
    Unready,
    /// Taken out of traffic by a loop, and kept.
    Drained,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It counts toward the desired number.
    Owned,
    /// It does not, so the control plane makes another in its place.
    SetAside,
    /// It only shows whether creates work.
    Probe,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub id: Id,
    /// Long ago, for those that the run starts with.
    pub created: Time,
    /// When its process started, which is later if it waited for a node.
    pub launched: Time,
    pub stage: Stage,
    /// When it entered that stage.
    pub since: Time,
    pub role: Role,
    /// 0, or 1 for the version that a rollout brings.
    pub version: usize,
    /// Its requests.
    pub size: Size,
    pub node: Option<NodeId>,
}

pub(crate) type NodeId = u32;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub id: NodeId,
    pub requested: Time,
    /// Whether it takes pods. One that is neither this nor leaving is on its way.
    pub open: bool,
    pub leaving: bool,
    /// The requests of its pods, those that are terminating too.
    pub used: Size,
    /// When it became ready, or a pod last came or went.
    pub disturbed: Time,
}

impl Node {
    pub fn is_coming(&self) -> bool {
        !self.open && !self.leaving
    }
}

/// The nodes, as their loop sees them.
#[derive(Clone, Copy)]
pub(crate) struct Cluster<'a> {
    pub pool: &'a NodePool,
    /// Oldest first.
    pub nodes: &'a [Node],
    /// When a request for one was last refused.
    pub refused: Time,
    /// What a new pod would ask for.
    pub pod: Size,
}

/// A stream job, as its own interface shows it.
#[derive(Clone, Copy)]
pub(crate) struct Job {
    pub width: u32,
    /// How many subtasks as busy as its busiest would do all its work.
    pub even_width: f64,
    /// None while it stands still.
    pub running_since: Option<Time>,
}

impl Member {
    pub fn has_started(&self) -> bool {
        !matches!(self.stage, Stage::Hung | Stage::Pending | Stage::Starting)
    }
}

/// What one replica reported: cores, bytes, its part of a total, or else the fleet's figure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub value: f64,
    pub at: Time,
    pub window: Span,
}

pub(crate) trait Roster {
    /// Oldest first, without those that are terminating.
    fn members(&self) -> Box<dyn Iterator<Item = Member> + '_>;

    /// Visits those that exist and are no probes, with a count. Those that have been ready for longer than
    /// `young`, and for all of the latest samples, are alike and come as one.
    fn groups(&self, young: Span, visit: &mut dyn FnMut(&Member, u32));

    /// How many those are.
    fn existing(&self) -> u32;

    /// Its part in the latest sample to have been delivered, unless it was too young for that.
    fn sample(&self, signal: Signal, member: &Member) -> Option<Sample>;

    /// What a replica used of CPU or memory, on average, before the run. It is asked for at t = 0.
    fn past_usage(&self, signal: Signal) -> Option<f64>;

    fn cluster(&self) -> Option<Cluster<'_>>;

    fn job(&self) -> Option<Job>;

    /// Those of the input, as its broker lists them.
    fn partitions(&self) -> Option<u32>;

    /// The last replica to have run out of memory, and when.
    fn out_of_memory(&self) -> Option<(Time, Member)>;

    /// How long an operator knows to allow for a replica to reach its full capacity.
    fn usual_start(&self) -> Span;

    /// Checks the health of every replica that has started, and returns those that fail, oldest first.
    fn failing(&self) -> Vec<Member>;
}
