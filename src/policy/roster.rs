//! The replicas one by one, as the control plane lists them.

use crate::scenario::metrics::Signal;
use crate::units::{Span, Time};

/// A replica's number, which rises in the order of creation.
pub(crate) type Id = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// A create that has had no answer. Nothing is running, and nothing is paid for.
    Hung,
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
    pub stage: Stage,
    /// When it entered that stage.
    pub since: Time,
    pub role: Role,
    /// 0, or 1 for the version that a rollout brings.
    pub version: usize,
}

impl Member {
    pub fn has_started(&self) -> bool {
        !matches!(self.stage, Stage::Hung | Stage::Starting)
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

    /// The cores or bytes that it asks for.
    fn request(&self, signal: Signal, member: &Member) -> f64;

    /// How long an operator knows to allow for a replica to reach its full capacity.
    fn usual_start(&self) -> Span;

    /// Checks the health of every replica that has started, and returns those that fail, oldest first.
    fn failing(&self) -> Vec<Member>;
}
