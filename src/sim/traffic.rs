//! The interface between the event loop and an engine.

use super::noise::NoiseParams;
use crate::measure::record::{StepTraffic, Totals};
use crate::policy::fleet_view::ReplicaId;
use crate::scenario::metrics::Signal;
use crate::scenario::service::ServiceSpec;
use crate::scenario::workload::{OnTermination, Workload};
use crate::units::{Span, Time};

/// The clients of a call group and the requests that they send, in one engine. `member` is a service's index in the
/// group, and each slice has an entry for every member.
pub(super) trait Traffic: Send {
    fn service(&self, member: usize) -> &dyn ServiceTraffic;

    fn service_mut(&mut self, member: usize) -> &mut dyn ServiceTraffic;

    /// Puts the services in the steady state of their initial load, and sets `steps` to one second of that load.
    fn init_steady_state(&mut self, factors: &[LoadFactors], steps: &mut [Step]);

    /// Replaces `steps`, which hold the step before, with one from `from`. The new step ends before `until` if the
    /// load jumps or a backlog clears.
    fn advance(&mut self, from: Time, until: Time, factors: &[LoadFactors], steps: &mut [Step]) -> Repeat;

    /// Runs for twice `span` up to t = 0, and sets `steps` to the mean second of the later half.
    fn warm_up(&mut self, span: Span, factors: &[LoadFactors], steps: &mut [Step]) {
        self.advance(Time::ZERO - span * 2, Time::ZERO - span, factors, steps);
        self.advance(Time::ZERO - span, Time::ZERO, factors, steps);
        steps.iter_mut().for_each(|step| *step = step.per_second());
    }

    /// What became of each of the group's calls in the last step.
    fn calls(&self) -> &[CallStep] {
        &[]
    }

    /// A time before which a service gets no request, as far as the engine knows. `now` if one may come at once.
    fn quiet_until(&self, _member: usize, now: Time) -> Time {
        now
    }

    /// Accounts for `seconds` in which the event loop repeated the last step by itself, as a [`Repeat`] allows.
    fn add_repeats(&mut self, _seconds: f64) {}

    /// Requests to a service that have been neither served nor failed.
    fn pending(&self, member: usize) -> f64;

    /// Takes the totals that a service has accumulated since the last call.
    fn take_totals(&mut self, member: usize) -> Totals;
}

/// An engine's requests at one service. The fleet reports replica changes to it, and probes and metrics query it.
pub(super) trait ServiceTraffic {
    /// Puts a replica into service if `from` is `None`, and otherwise changes its class.
    fn set_class(&mut self, id: ReplicaId, from: Option<ReplicaClass>, to: ReplicaClass);

    /// Takes a replica out of service. Returns how long it must stay to finish the items that it took from a queue.
    fn leave(&mut self, now: Time, id: ReplicaId, class: ReplicaClass, termination: Termination) -> Span;

    /// The requests on one replica, in service or waiting.
    fn in_flight(&self, id: ReplicaId, class: ReplicaClass) -> f64;

    /// The chance that a request to one replica would be shed, or would wait longer than `timeout`.
    fn rejection_probability(&self, id: ReplicaId, class: ReplicaClass, timeout: Span) -> f64;

    /// The least loaded replica, if the engine tells replicas apart.
    fn least_loaded(&self) -> Option<ReplicaId> {
        None
    }

    /// For replicas that each take only one item: gives the new replicas theirs, and returns the replicas that are done,
    /// with the time at which the next will be.
    fn start_and_end_jobs(&mut self, _now: Time) -> (Vec<ReplicaId>, Time) {
        (Vec::new(), Time::NEVER)
    }

    /// Brings the gauges of the last step up to date after [`Self::start_and_end_jobs`].
    fn update_gauges(&self, _: &mut Step) {}

    /// The noise that an engine without individual requests leaves out of a signal.
    fn noise_params(&self, _: Signal) -> Option<NoiseParams> {
        None
    }
}

/// How a replica leaves service, and what happens to its in-flight work.
#[derive(Clone, Copy)]
pub(super) struct Termination {
    /// How long the replica keeps working. `in_flight_work` says what happens to the work that is then left.
    pub grace: Span,
    pub in_flight_work: OnTermination,
    /// Whether the replica was chosen for being the least loaded.
    pub least_loaded: bool,
}

impl Termination {
    /// The termination of a replica that only leaves the load balancer, and keeps running.
    pub const FINISH_WORK: Self =
        Self { grace: Span::ZERO, in_flight_work: OnTermination::Finish, least_loaded: false };
}

/// The properties of a serving replica that affect traffic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ReplicaClass {
    /// Steps of the warm-up still to go.
    pub warmup_steps_left: u8,
    /// Whether the replica is still using its start-up CPU.
    pub in_startup_burst: bool,
    /// Whether the replica is one of those that the workload's `skew` gives extra load.
    pub hot: bool,
    /// Whether the replica fails every request that it is sent, and takes none from a backlog.
    pub broken: bool,
    /// The replica's CPU request, or zero for the workload's own.
    pub millicores: u32,
    /// With long-lived connections, by how much the replica's [`Self::weight`] is above that of an even share.
    pub extra_weight: i32,
}

impl ReplicaClass {
    /// The [`Self::weight`] of a replica that gets an even share of the load.
    pub const EVEN_WEIGHT: u32 = 64;

    /// The replica's share of the load, relative to the weights of the others.
    pub fn weight(self) -> u32 {
        Self::EVEN_WEIGHT.saturating_add_signed(self.extra_weight)
    }

    /// How fast a replica of this class serves, as a share of the scenario's `capacity`.
    pub fn speed(self, spec: &ServiceSpec, factors: LoadFactors) -> f64 {
        let workload = &spec.workload;
        let warmup_speed = spec.cold_start.warmup.map_or(1.0, |warmup| warmup.speed(self.warmup_steps_left));
        let cpu = if self.millicores > 0 { workload.cpu_at(f64::from(self.millicores) / 1000.0) } else { workload.cpu };
        let cpu_limited_speed = cpu.max_rate(self.in_startup_burst) / workload.capacity;
        // A replica with no CPU to spare gets a tiny positive speed, so that no formula divides by zero.
        ((warmup_speed * cpu.capacity_factor() / factors.latency_factor).min(cpu_limited_speed) / factors.work_factor)
            .max(1e-6)
    }
}

/// The conditions that apply to the whole fleet during a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct LoadFactors {
    /// The multiplier on a request's service time and CPU, from the workload's `cost`.
    pub work_factor: f64,
    /// The multiplier on a request's service time from slow dependencies and from contention among replicas,
    /// which add no CPU work.
    pub latency_factor: f64,
    /// The most replicas that take work: a stream job's width, and none while it pauses.
    pub width: u32,
}

impl LoadFactors {
    /// The factors at t = 0, with `ready` replicas.
    pub fn initial(workload: &Workload, ready: u32) -> Self {
        let work_factor = workload.work_factor.line_at(Time::ZERO, &mut 0).mean(Time::ZERO, Time::ZERO);
        Self { work_factor, latency_factor: workload.slowdown_with(ready), width: u32::MAX }
    }
}

/// The result of advancing the traffic model over one interval.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Step {
    pub until: Time,
    pub seconds: f64,
    pub traffic: StepTraffic,
    pub usage: Usage,
    /// Requests in service or waiting at the end of the step.
    pub in_system: f64,
    /// Whether every [`ServiceTraffic::noise_params`] is known to be what it was after the step before.
    pub noise_unchanged: bool,
}

/// What became of one call over a step.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CallStep {
    /// The calls that were made. A retry is not a new call.
    pub made: f64,
    /// The calls that have failed, and have no retry left.
    pub failed: f64,
    /// The time that callers waited, summed over the calls.
    pub seconds: f64,
}

/// An engine's guarantee that further steps of `length` equal the last, while replicas and load factors are unchanged.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Repeat {
    pub length: Span,
    /// The guarantee holds for steps that end by this time.
    pub until: Time,
}

impl Repeat {
    pub const NEVER: Self = Self { length: Span::ZERO, until: Time::ZERO };
}

impl Step {
    /// The step scaled to one second, with each sum divided by the step's length.
    pub fn per_second(mut self) -> Self {
        let seconds = std::mem::replace(&mut self.seconds, 1.0);
        self.sums().into_iter().for_each(|sum| *sum /= seconds);
        self
    }

    /// Extends the step by the one that follows it.
    pub fn append(&mut self, mut next: Self) {
        for (sum, earlier) in next.sums().into_iter().zip(self.sums()) {
            *sum += *earlier;
        }
        next.traffic.backlogged_seconds += self.traffic.backlogged_seconds;
        *self = Self { seconds: self.seconds + next.seconds, ..next };
    }

    fn sums(&mut self) -> [&mut f64; 12] {
        let Usage { attempts, work, busy, in_system, waiting, lag, .. } = &mut self.usage;
        let StepTraffic { offered, served, failed, slow, responses, latency_sum, .. } = &mut self.traffic;
        [attempts, work, busy, in_system, waiting, lag, offered, served, failed, slow, responses, latency_sum]
    }
}

/// The quantities that metrics are computed from, summed over a step.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    /// Requests that arrived.
    pub attempts: f64,
    /// Work done, in requests at a work factor of 1.
    pub work: f64,
    /// Core-seconds above idle that a stream job spent on restoring its state.
    pub restore_cpu: f64,
    /// Replica-seconds of capacity in use.
    pub busy: f64,
    /// Request-seconds in service or waiting.
    pub in_system: f64,
    /// Request-seconds waiting.
    pub waiting: f64,
    /// The integral of the lag over time, in seconds squared.
    pub lag: f64,
}

/// How many replicas of each class are in service.
#[derive(Default)]
pub(super) struct ClassCounts(Vec<(ReplicaClass, u32)>);

impl ClassCounts {
    /// Moves one replica between classes. `None` means out of service.
    pub fn move_replica(&mut self, from: Option<ReplicaClass>, to: Option<ReplicaClass>) {
        if let Some(class) = to {
            match self.0.iter_mut().find(|(known, _)| *known == class) {
                Some((_, count)) => *count += 1,
                None => self.0.push((class, 1)),
            }
        }
        if let Some(index) = self.0.iter().position(|&(class, _)| Some(class) == from) {
            self.0[index].1 -= 1;
            if self.0[index].1 == 0 {
                self.0.remove(index);
            }
        }
    }

    /// The number of replicas in the chosen classes.
    pub fn count(&self, chosen: impl Fn(ReplicaClass) -> bool) -> u32 {
        self.0.iter().filter(|(class, _)| chosen(*class)).map(|(_, count)| count).sum()
    }

    /// The sum of the weights of all the replicas.
    pub fn total_weight(&self) -> f64 {
        self.0.iter().map(|(class, count)| f64::from(class.weight()) * f64::from(*count)).sum()
    }

    /// The mean speed of the replicas in the chosen classes, or 1 if there are none.
    pub fn mean_speed(&self, spec: &ServiceSpec, factors: LoadFactors, chosen: impl Fn(ReplicaClass) -> bool) -> f64 {
        let (mut replicas, mut sum) = (0.0, 0.0);
        for &(class, count) in self.0.iter().filter(|(class, _)| chosen(*class)) {
            replicas += f64::from(count);
            sum += f64::from(count) * class.speed(spec, factors);
        }
        if replicas > 0.0 { sum / replicas } else { 1.0 }
    }
}

/// How many records can wait for an inner vertex of a stream job that works on `slots` at once.
pub(super) fn stream_buffer(slots: f64) -> f64 {
    (8.0 * slots).max(32.0)
}
