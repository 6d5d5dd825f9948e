//! A group of a service's replicas that the `flow` engine treats as identical, and the requests on them.

use std::sync::Arc;

use super::latency::LatencyAccumulator;
use super::queue_model::{QueueModel, SteadyState};
use super::queue_positions::QueuePositions;
use super::residual::InProgress;
use super::slow::SlowShares;
use super::sojourn::Sojourn;
use super::table::{Position, SteadyStateTable};
use crate::scenario::metrics::Signal;
use crate::sim::traffic::{ReplicaClass, Step};
use crate::units::FastMinMax;

/// The state that all the replica groups of a service share.
pub(super) struct SharedState {
    pub positions: QueuePositions,
    pub timeout_seconds: f64,
    pub latency: LatencyAccumulator,
    /// `None` unless the SLO has a latency that is shorter than the timeout.
    pub slow: Option<SlowShares>,
    /// Requests that will be answered after their timeout.
    pub late: f64,
    /// The seconds of service spent on requests that time out.
    pub wasted_seconds: f64,
}

/// How much traffic a replica group gets and how fast it serves. Changes only with the fleet or the load factors.
#[derive(Clone, Copy)]
pub(super) struct GroupParams {
    pub model: QueueModel,
    /// The group's share of the service's arrivals.
    pub share: f64,
    /// The mean service time in seconds.
    pub service_seconds: f64,
    /// What one request adds to [`crate::sim::traffic::Usage::work`].
    pub work_factor: f64,
}

/// A signal's value on one replica, and how it responds to fluctuations in load.
pub(super) struct Sensitivity {
    pub mean: f64,
    pub max: f64,
    /// How much the mean grows with the log of the load.
    pub response: f64,
    /// The correlation time of the signal's fluctuations.
    pub correlation_seconds: f64,
}

/// The replicas of one class, which share one queue model and one load.
pub(super) struct ReplicaGroup {
    pub class: ReplicaClass,
    /// Replicas of one class are in different cohorts if they have queues of very different lengths.
    pub cohort: u8,
    pub replicas: u32,
    /// Requests in service or waiting.
    pub jobs: f64,
    /// The part of `jobs` that will be answered in time. The rest were counted as failed on arrival.
    pub awaited_jobs: f64,
    /// The fall in `jobs` during the last step, which a repeated step must not count again.
    last_step_jobs_fall: f64,
    /// While nothing arrives or waits, the seconds until the last request in service finishes.
    seconds_to_idle: Option<f64>,
    pub params: GroupParams,
    /// The part of `params.service_seconds` that is not spent on calls.
    pub own_seconds: f64,
    /// The requests per second that the whole group can serve.
    pub capacity: f64,
    seconds_per_job: f64,
    pub table: Arc<SteadyStateTable>,
    /// The table position of the load whose steady state the last step resembled.
    pub position: Position,
    /// The steady state at `position`.
    pub steady: SteadyState,
    /// How much the busy share grows with the log of the load, at `position`.
    busy_response: f64,
    /// The group's arrival rate, if `position` and `steady` are the steady state of that rate. Saves a table lookup,
    /// since the rate seldom changes between steps.
    steady_rate: Option<f64>,
    /// The variance that randomness has built up in the length of one replica's queue.
    pub queue_variance: f64,
    /// Whether the queue is part-way to filling or emptying, and so is in no steady state.
    pub is_transient: bool,
    /// The share of requests that time out: first with no wait, then for each run of [`QueuePositions`]. Empty if no
    /// request can time out.
    timeout_shares: Vec<f64>,
}

impl ReplicaGroup {
    pub fn new(class: ReplicaClass, cohort: u8, model: QueueModel) -> Self {
        Self {
            class,
            cohort,
            replicas: 0,
            jobs: 0.0,
            awaited_jobs: 0.0,
            last_step_jobs_fall: 0.0,
            seconds_to_idle: None,
            params: GroupParams { model, share: 0.0, service_seconds: 0.0, work_factor: 1.0 },
            own_seconds: 0.0,
            capacity: 0.0,
            seconds_per_job: 0.0,
            table: SteadyStateTable::of(model),
            position: Position::default(),
            steady: SteadyState::default(),
            busy_response: 0.0,
            steady_rate: None,
            queue_variance: 0.0,
            is_transient: false,
            timeout_shares: Vec::new(),
        }
    }

    /// Adds replicas, with the requests that are on them.
    pub fn add(&mut self, replicas: u32, jobs: f64, awaited_jobs: f64) {
        (self.replicas, self.jobs, self.awaited_jobs) =
            (self.replicas + replicas, self.jobs + jobs, self.awaited_jobs + awaited_jobs);
    }

    pub fn jobs_per_replica(&self) -> f64 {
        self.jobs / f64::from(self.replicas.max(1))
    }

    pub fn reconfigure(&mut self, params: GroupParams, state: &SharedState) {
        let before = std::mem::replace(&mut self.params, params);
        self.own_seconds = params.service_seconds;
        self.hold_slots_for(params.service_seconds);
        if self.table.model != params.model {
            self.table = SteadyStateTable::of(params.model);
        }
        if before.service_seconds != params.service_seconds {
            let longest = self.sojourn(state.positions.waits().last().unwrap_or(0.0)).upper_bound();
            let waits = [0.0].into_iter().chain(state.positions.waits()).filter(|_| longest > state.timeout_seconds);
            self.timeout_shares = waits.map(|wait| self.sojourn(wait).survival(state.timeout_seconds)).collect();
        }
    }

    /// Sets the mean time for which a request holds its slot.
    #[inline]
    pub fn hold_slots_for(&mut self, seconds: f64) {
        (self.params.service_seconds, self.capacity) = (seconds, self.servers() / seconds);
        (self.seconds_per_job, self.steady_rate) = (1.0 / self.capacity, None);
    }

    /// Moves the group to `position` in its table, and looks up the steady state there.
    #[inline(always)]
    pub fn move_to(&mut self, position: Position) {
        let cells = self.table.around(position);
        (self.position, self.steady, self.busy_response) =
            (position, cells.steady(), cells.response(|steady| steady.busy));
    }

    /// Puts the group in the steady state for its share of `rate`.
    pub fn init_steady_state(&mut self, rate: f64) {
        let steady = self.table.at(Position::of(rate * self.params.share / self.capacity));
        self.jobs = self.jobs_at(&steady);
        self.awaited_jobs = self.jobs;
    }

    /// Removes all the group's requests, and returns how many of them clients are still waiting for.
    pub fn take_jobs(&mut self) -> f64 {
        (self.jobs, self.steady, self.steady_rate) = (0.0, SteadyState::default(), None);
        std::mem::take(&mut self.awaited_jobs)
    }

    /// Serves the group's share of `rate` for `step.seconds`, and adds the outcome to `step`. Returns whether the group
    /// is now steady, with no request late.
    #[inline(always)]
    pub fn advance(&mut self, rate: f64, state: &mut SharedState, step: &mut Step) -> bool {
        let (seconds, rate, before) = (step.seconds, rate * self.params.share, self.jobs);
        let arrivals = rate * seconds;
        if self.steady_rate != Some(rate) {
            self.move_to(Position::of(rate * self.seconds_per_job));
            (self.steady_rate, step.noise_unchanged) = (Some(rate), false);
            self.seconds_to_idle.take_if(|_| rate > 0.0);
        }
        self.jobs = self.jobs_at(&self.steady);

        let (admitted, late, mean_waiting);
        if reaches_steady_state(self.jobs - before, arrivals, self.capacity * seconds) {
            (self.is_transient, self.queue_variance) = (false, self.steady.waiting * self.steady.waiting);
            admitted = arrivals * (1.0 - self.steady.loss);
            (late, mean_waiting) = (self.admit_steady(admitted, state), self.steady.waiting);
            if state.slow.is_some() {
                step.traffic.slow += (admitted * self.steady_slow_share(state) - late).fast_max(0.0);
            }
        } else {
            (self.steady_rate, step.noise_unchanged) = (None, false);
            admitted = self.implicit_step(before, rate, seconds);
            (late, mean_waiting) = self.admit_unsteady(before, admitted, rate, state, step);
        }

        let done = (before + admitted - self.jobs).fast_max(0.0);
        let (awaited_before, awaited_jobs) = (self.awaited_jobs, self.awaited_jobs + admitted - late);
        let mut awaited = self.jobs;
        if late > 0.0 {
            awaited *= 1.0 - late / admitted;
            state.late += late;
            state.wasted_seconds += late * self.params.service_seconds;
        }
        let all_awaited = late == 0.0 && awaited_before == before;
        self.awaited_jobs =
            if all_awaited { awaited } else { awaited.fast_min(awaited_jobs).fast_max(awaited_jobs - done) };
        step.traffic.served += (awaited_jobs - self.awaited_jobs).fast_max(0.0);
        step.traffic.failed += arrivals - admitted + late;

        self.add_usage(done, mean_waiting, step);
        self.last_step_jobs_fall = before - self.jobs;
        self.steady_rate.is_some() && all_awaited
    }

    /// Adds to `step` the group's completions and its queue, in which `mean_waiting` requests waited at each replica.
    #[inline(always)]
    pub fn add_usage(&self, done: f64, mean_waiting: f64, step: &mut Step) {
        let (backlog, waiting) =
            (self.steady.waiting * f64::from(self.replicas), mean_waiting * f64::from(self.replicas) * step.seconds);
        step.in_system += self.jobs;
        step.traffic.backlog += backlog;
        step.traffic.lag = step.traffic.lag.fast_max(backlog * self.seconds_per_job);
        step.traffic.latency_sum += waiting;
        step.usage.in_system += waiting;
        step.usage.waiting += waiting;
        step.usage.lag = step.usage.lag.fast_max(waiting * self.seconds_per_job);
        self.add_completions(done, step);
    }

    /// Removes from `step` the one-off completions of reaching the steady state, so that the step can be repeated.
    #[inline(always)]
    pub fn remove_transient(&mut self, step: &mut Step) {
        let released = std::mem::take(&mut self.last_step_jobs_fall);
        step.traffic.served -= released;
        self.add_completions(-released, step);
    }

    #[inline(always)]
    fn add_completions(&self, done: f64, step: &mut Step) {
        step.usage.work += done * self.params.work_factor;
        step.usage.busy += done * self.seconds_per_job * f64::from(self.replicas);
        step.usage.in_system += done * self.params.service_seconds;
        step.traffic.responses += done;
        step.traffic.latency_sum += done * self.params.service_seconds;
    }

    /// Records the latency of `seconds` more of the group's steady state.
    #[inline(always)]
    pub fn add_repeats(&self, seconds: f64, state: &mut SharedState) {
        self.admit_steady(self.steady_rate.unwrap_or(0.0) * seconds * (1.0 - self.steady.loss), state);
    }

    /// The longest step, in seconds, over which [`Self::implicit_step`] stays accurate under the group's share of `rate`.
    ///
    /// An implicit step assumes that its final state held throughout. This matters only while a queue is building or draining, and
    /// most of all where the queue is nearly empty or nearly full.
    #[inline]
    pub fn longest_step(&self, rate: f64) -> f64 {
        let rate = rate * self.params.share;
        let (servers, waiting) = (self.servers(), self.jobs - self.servers());
        if self.steady_rate == Some(rate) || (rate < 0.85 * self.capacity && waiting < 0.0) {
            return f64::INFINITY;
        }
        let steady_jobs = self.jobs_at(&self.table.at(Position::of(rate * self.seconds_per_job)));
        if (steady_jobs - self.jobs).abs() <= 0.05 * (self.jobs + servers) {
            return f64::INFINITY;
        }
        let room = f64::from(self.replicas) * f64::from(self.params.model.queue_capacity) - waiting;
        let to_nearer_end = waiting.min(room) / (rate - self.capacity).abs();
        (0.1 * to_nearer_end).max(self.params.service_seconds).max(1.0)
    }

    /// Whether more than `share` of the group's part of `rate` may be shed or time out.
    pub fn may_fail(&self, rate: f64, share: f64) -> bool {
        let load = rate * self.params.share * self.seconds_per_job;
        load > 0.8 && (!self.timeout_shares.is_empty() || self.table.at(Position::of(load)).loss > share)
    }

    /// The probability that an arrival is shed, or waits longer than `seconds`.
    pub fn rejection_probability(&self, seconds: f64, positions: &QueuePositions) -> f64 {
        let (SteadyState { loss, delayed, log_ratio, waiting, .. }, service_seconds) =
            (self.steady, self.params.service_seconds);
        if self.is_transient {
            return if waiting * service_seconds > seconds * f64::from(self.params.model.slots) { 1.0 } else { 0.0 };
        }
        let mut slow = 0.0;
        positions.for_each_share(log_ratio, |_, wait, share| {
            slow += if wait * service_seconds > seconds { share } else { 0.0 }
        });
        loss + (1.0 - loss) * delayed * slow
    }

    /// How `signal` responds to fluctuations in load, per replica.
    #[inline(always)]
    pub fn sensitivity(&self, signal: Signal) -> Sensitivity {
        let (GroupParams { model, service_seconds, .. }, steady) = (self.params, &self.steady);
        let (slots, queue_capacity) = (f64::from(model.slots), f64::from(model.queue_capacity));
        let busy = self.busy_response;
        let service_correlation = service_seconds * model.residual();
        if matches!(signal, Signal::Cpu | Signal::Busy) {
            // A queue carries a burst of work forward in time.
            let correlation_seconds = service_correlation
                * (busy * busy / (steady.busy * steady.busy * (1.001 - steady.delayed))).fast_max(1.0);
            return Sensitivity { mean: steady.busy, max: 1.0, response: busy, correlation_seconds };
        }
        let waiting =
            if self.is_transient { 0.0 } else { self.table.around(self.position).response(|steady| steady.waiting) };
        let (in_service, serving_response) = match signal {
            Signal::Backlog | Signal::Lag => (0.0, 0.0),
            // More arrivals put more requests in service without making any of them slower.
            Signal::Latency => (slots, busy * (model.service_scv / (1.0 + model.service_scv)).sqrt()),
            _ => (slots, busy),
        };
        Sensitivity {
            mean: in_service * steady.busy + steady.waiting,
            max: if signal == Signal::Latency { f64::INFINITY } else { in_service + queue_capacity },
            response: in_service * serving_response + waiting,
            correlation_seconds: service_correlation * busy / steady.busy
                + service_seconds * (waiting + 1.0) / (slots * steady.busy),
        }
    }

    pub fn servers(&self) -> f64 {
        f64::from(self.replicas) * f64::from(self.params.model.slots)
    }

    #[inline]
    pub fn jobs_at(&self, steady: &SteadyState) -> f64 {
        self.servers() * steady.busy + f64::from(self.replicas) * steady.waiting
    }

    fn sojourn(&self, wait: f64) -> Sojourn {
        let GroupParams { model, service_seconds, .. } = self.params;
        Sojourn::new(wait, model.slots.into(), model.service_scv, service_seconds)
    }

    /// Takes one backward Euler step: finds the load whose steady state holds, serves and sheds exactly the `before`
    /// requests already there plus the arrivals. Returns how many arrivals were admitted.
    #[cold]
    fn implicit_step(&mut self, before: f64, rate: f64, seconds: f64) -> f64 {
        let arrivals = rate * seconds;
        let held_or_served =
            |group: &Self, steady: &SteadyState| group.jobs_at(steady) + group.capacity * steady.busy * seconds;

        let position =
            self.table.solve(self.position, before + arrivals, |s| held_or_served(self, s) + arrivals * s.loss);
        self.move_to(position);
        let steady = self.steady;
        // Beyond the table the loss is whatever did not fit.
        let shed = if position.toward_next < 1.0 {
            arrivals * steady.loss
        } else {
            before + arrivals - held_or_served(self, &steady)
        };
        let admitted = arrivals - shed.clamp(0.0, arrivals);
        self.jobs = self.jobs_at(&steady).min(before + admitted);
        if rate == 0.0 && before <= self.servers() {
            self.run_dry(before, seconds);
        }
        admitted
    }

    /// Empties the group by the time that its last request would finish. A fluid alone would only approach zero.
    fn run_dry(&mut self, before: f64, seconds: f64) {
        let work = InProgress { mean: self.params.service_seconds, scv: self.params.model.service_scv };
        let left = self.seconds_to_idle.unwrap_or_else(|| work.seconds_to_finish(before.max(1.0)));
        self.jobs = self.jobs.min(before * (1.0 - seconds / left).max(0.0));
        self.seconds_to_idle = Some(left - seconds).filter(|&left| left > 0.0);
    }

    /// Records the latency of requests that met the steady queue, and returns how many will time out.
    #[inline(always)]
    fn admit_steady(&self, requests: f64, state: &mut SharedState) -> f64 {
        let (SteadyState { delayed, log_ratio, .. }, service_seconds) = (self.steady, self.params.service_seconds);
        state.latency.bucket(service_seconds).add_steady(requests, service_seconds, delayed, log_ratio);
        if self.timeout_shares.is_empty() { 0.0 } else { requests * self.steady_timeout_share(&state.positions) }
    }

    /// The share of the requests meeting the steady queue that time out.
    fn steady_timeout_share(&self, positions: &QueuePositions) -> f64 {
        let SteadyState { delayed, log_ratio, .. } = self.steady;
        let mut late = (1.0 - delayed) * self.timeout_shares[0];
        positions.for_each_share(log_ratio, |run, _, share| late += delayed * share * self.timeout_shares[1 + run]);
        late.min(1.0)
    }

    /// The share of the requests meeting the steady queue that miss the SLO's latency, whether or not they time out.
    #[inline(never)]
    fn steady_slow_share(&self, SharedState { slow, positions, .. }: &mut SharedState) -> f64 {
        let (SteadyState { delayed, log_ratio, .. }, service_seconds) = (self.steady, self.params.service_seconds);
        slow.as_mut().map_or(0.0, |slow| slow.at(service_seconds).in_replica_queue(delayed, log_ratio, positions))
    }

    /// Records the latency of the requests of a step in which the queue grew or shrank, and adds the slow ones to `step`.
    /// Returns how many will time out, and the mean number waiting per replica.
    ///
    /// A steady queue with the same mean is a good approximation only once randomness has had time to spread the real
    /// queue's length as widely. Until then every request waits about as long as the backlog implies.
    #[cold]
    fn admit_unsteady(
        &mut self,
        before: f64,
        admitted: f64,
        rate: f64,
        state: &mut SharedState,
        step: &mut Step,
    ) -> (f64, f64) {
        const SLICES: u32 = 32;
        let (GroupParams { model, service_seconds, .. }, seconds) = (self.params, step.seconds);
        let (replicas, queue_capacity) = (f64::from(self.replicas), f64::from(model.queue_capacity));
        let queue = |jobs: f64| ((jobs - self.servers()) / replicas).clamp(0.0, queue_capacity);
        let (start, end) = (queue(before), queue(self.jobs));
        let distance_to_end = |queue: f64| queue.min(queue_capacity - queue);
        let diffusion = self.capacity / replicas * (model.arrival_scv + model.service_scv) / f64::from(model.pooled);
        let is_concentrated = |queue: f64, after: f64| {
            2.0 * (self.queue_variance + diffusion * after) + 1e-9 < distance_to_end(queue) * distance_to_end(queue)
        };

        let drift_time = ((end - start) * replicas / (rate - self.capacity)).abs().min(seconds);
        let furthest_from_both_ends = (queue_capacity / 2.0).clamp(start.min(end), start.max(end));
        self.is_transient = is_concentrated(end, seconds);
        let transient_seconds = match self.is_transient {
            true => seconds,
            false if is_concentrated(furthest_from_both_ends, drift_time) => drift_time,
            false => 0.0,
        };
        self.queue_variance =
            (self.queue_variance + diffusion * seconds).min(distance_to_end(end) * distance_to_end(end));

        // Nothing is shed until the queue is full.
        let transient_arrivals = if self.is_transient { admitted } else { (rate * transient_seconds).min(admitted) };
        let mut late = self.admit_steady(admitted - transient_arrivals, state);
        let mut slow = (admitted - transient_arrivals) * self.steady_slow_share(state);
        let mut slow_curves = state.slow.as_mut().map(|slow| slow.at(service_seconds));
        for slice in (0..SLICES).filter(|_| transient_seconds > 0.0) {
            let ahead = start + (end - start) * (f64::from(slice) + 0.5) / f64::from(SLICES);
            let (wait, requests) = (ahead / f64::from(model.slots), transient_arrivals / f64::from(SLICES));
            state.latency.bucket(service_seconds).add_wait(requests, service_seconds, wait);
            late += requests * self.sojourn(wait).survival(state.timeout_seconds);
            slow += slow_curves.as_mut().map_or(0.0, |curves| requests * curves.after_wait(wait));
        }
        step.traffic.slow += (slow - late).max(0.0);
        let share = transient_seconds / seconds;
        (late.min(admitted), share * start.midpoint(end) + (1.0 - share) * self.steady.waiting)
    }
}

/// Whether a queue reaches its steady state within a step, which nearly all do. `gap` is how many requests it is from that
/// state, and `capacity` is how many it can serve in the step.
#[inline(always)]
pub(super) fn reaches_steady_state(gap: f64, arrivals: f64, capacity: f64) -> bool {
    gap.abs() <= (0.02 * arrivals).fast_min(0.1 * (capacity - arrivals))
}
