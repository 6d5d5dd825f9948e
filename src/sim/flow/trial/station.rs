//! The interface between a graph of services and its model of each.

use std::ops::Range;

use crate::measure::record::Totals;
use crate::sim::flow::moments::Moments;
use crate::sim::flow::queue_model::Slots;
use crate::sim::traffic::{LoadFactors, ServiceTraffic, Step};
use crate::units::Time;

/// A service in a graph. A step calls [`Station::prepare`], then [`Station::try_step`] any number of times, and then
/// [`Station::commit`], which takes the step that was tried last.
pub(in crate::sim::flow) trait Station: Send {
    fn traffic(&self) -> &dyn ServiceTraffic;

    fn traffic_mut(&mut self) -> &mut dyn ServiceTraffic;

    /// Applies the changes to the replicas, the load factors and the slots. Returns whether the last trial no longer holds.
    fn prepare(&mut self, now: Time, factors: LoadFactors, slots: Slots) -> bool;

    fn capacity(&self) -> Capacity;

    fn try_step(&mut self, demand: &Demand) -> Response;

    /// Notes that callers have been told of the last trial, so that [`Demand::damping`] pulls toward it.
    fn anchor(&mut self) {}

    /// Overwrites `step`. The step of a service has its usage and its queues, and leaves the outcome of its requests to
    /// the caller. `demand` may differ a little from the one that was tried.
    fn commit(&mut self, during: Range<Time>, demand: &Demand, step: &mut Step);

    /// Commits a trial that was long enough to reach a steady state.
    fn commit_steady_state(&mut self, demand: &Demand);

    /// Empties a queue workload's backlog, since a run starts with none, and takes it out of the last `step`.
    fn drop_backlog(&mut self, _step: &mut Step) {}

    /// The items that a queue workload holds. `None` for a service, whose callers know which requests still count.
    fn pending(&self) -> Option<f64>;

    fn take_totals(&mut self) -> Totals;
}

/// The replicas that are working.
#[derive(Clone, Copy, Default)]
pub(in crate::sim::flow) struct Capacity {
    pub replicas: f64,
    pub slots: f64,
    /// The mean time of a request's own work.
    pub own_seconds: f64,
    /// The squared coefficient of variation of the time between the arrivals at one replica.
    pub arrival_scv: f64,
    /// Items that wait for any replica.
    pub backlog: f64,
}

/// What is asked of a service during a step.
#[derive(Clone, Copy)]
pub(in crate::sim::flow) struct Demand {
    pub seconds: f64,
    /// Attempts per second.
    pub rate: f64,
    /// The factor on a request's own time, from contention with the others on its replica.
    pub slowdown: f64,
    /// The mean time that a request's calls take.
    pub call_seconds: f64,
    /// The factor on the time in a slot that gives a whole number of slots the right capacity.
    pub stretch: f64,
    /// The share by which `rate` falls with each further request in the service. Zero for clients who do not wait.
    pub elasticity: f64,
    /// The factor on the share that is shed, for senders who are too few to fill a queue, or who have just left it.
    pub overflow_chance: f64,
    /// The share by which to expect `rate` to fall, over the share by which the queue has grown since
    /// [`Station::anchor`]. This only speeds up the search, since it has no effect once trials agree.
    pub damping: f64,
    /// The most that the source of a stream job can start in a second before it stalls.
    pub max_rate: f64,
}

impl Demand {
    /// The mean time for which a request holds its slot, if its own work would take `own_seconds` without contention.
    #[inline]
    pub fn slot_seconds(&self, own_seconds: f64) -> f64 {
        (own_seconds * self.slowdown + self.call_seconds) * self.stretch
    }
}

/// How a service would respond during a step.
#[derive(Clone, Copy, Default)]
pub(in crate::sim::flow) struct Response {
    /// The requests per second that get a slot, and so make their calls.
    pub started: f64,
    /// The share of the attempts that fail at once.
    pub rejected: f64,
    /// The wait and the own work of an attempt that is admitted.
    pub until_calls: Moments,
    /// The share of the attempts that find no free slot.
    pub saturation: f64,
    /// Requests in service or waiting at the end of the step.
    pub jobs: f64,
    pub waiting: f64,
    /// The variance that the number waiting would have under a fixed rate.
    pub queue_variance: f64,
    /// By how much the queue has changed, as a share of its length and the slots. Zero in a steady state.
    pub change: f64,
    /// Whether a further step with the same demand would give the same result.
    pub is_steady: bool,
    /// Whether a queue is building or draining, or slows its senders much, and so cannot jump to its steady state.
    pub needs_implicit_step: bool,
    /// The share of the arrivals that [`Demand::damping`] accounts for.
    pub damped_share: f64,
}
