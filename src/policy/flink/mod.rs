//! The autoscaler of the Flink Kubernetes Operator 1.15, for one vertex of a job. A replica is a subtask.

pub(crate) mod alignment;
pub(crate) mod task_managers;

use std::collections::VecDeque;

use super::actions::{Actions, Decision, Reason};
use super::bounds::Bounds;
use super::controller::Controller;
use super::fleet_view::JobInput;
use super::observation::Observation;
use crate::scenario::metrics::Signal;
use crate::units::{Span, Time, round_for_log};
use alignment::Alignment;

#[derive(Clone, Copy)]
pub(crate) struct Spec {
    pub interval: Span,
    pub stabilization: Span,
    pub window: Span,
    /// The target utilisation.
    pub target: f64,
    /// The lowest and highest utilisation between which the job is not rescaled.
    pub band: (f64, f64),
    /// Whether the vertex's busy time is that of its busiest subtask, and not the mean.
    pub uses_max_busy_time: bool,
    pub catch_up: Span,
    pub restart: Span,
    /// If set, the longest restart in the history replaces `restart`, up to this limit.
    pub tracks_restarts: Option<Span>,
    /// How many rescales the history keeps, and for how long.
    pub history_count: u32,
    pub history_age: Span,
    pub lag_threshold: Span,
    pub down_interval: Span,
    pub down_factor: f64,
    pub up_factor: f64,
    pub bounds: Bounds,
    pub key_groups: u32,
    /// Whether a vertex with no partitions is aligned with its key groups.
    pub keyed: bool,
    pub alignment: Alignment,
    /// If set, a scale-up is blocked when the last one achieved less than this fraction of its expected gain.
    pub min_effectiveness: Option<f64>,
}

#[derive(Clone, Copy)]
struct Sample {
    at: Time,
    rate: f64,
    lag: f64,
    /// The records per second that one subtask can process. `None` if it had no input.
    capacity: Option<f64>,
}

/// The vertex's rates over the metrics window, in records per second.
#[derive(Clone, Copy)]
struct Rates {
    demand: f64,
    catch_up: f64,
    /// The true processing rate: what the vertex could process if it were always busy.
    capacity: f64,
    is_behind: bool,
}

#[derive(Clone)]
pub(crate) struct Flink {
    spec: Spec,
    samples: VecDeque<Sample>,
    /// When the window began to fill.
    collecting_since: Option<Time>,
    /// When the current series of scale-down proposals began.
    shrinking_since: Option<Time>,
    /// Recent scale-down proposals: the time, the parallelism, and whether utilisation was outside the band.
    proposals: VecDeque<(Time, u32, bool)>,
    /// If the last change was a scale-up: its time, the capacity before it, and the capacity expected after it.
    last_scale_up: Option<(Time, f64, f64)>,
    /// When each rescale in the history was decided, and how long its restart took. Oldest first.
    restarts: VecDeque<(Time, Span)>,
}

impl Controller for Flink {
    fn signals(&self) -> Vec<Signal> {
        vec![Signal::Rate, Signal::Backlog, Signal::Capacity]
    }

    fn wake(&mut self, seen: &Observation<'_>, actions: &mut Actions) -> Time {
        self.track_restarts(seen);
        if let Some((width, rates)) = self.collect(seen) {
            let (needed, proposed) = self.propose(width, rates, seen);
            let decision = self.decide(seen.now, width, proposed, rates, actions);
            // Do not cancel a change that is still waiting for its workers.
            actions.scale(if decision.desired == width {
                decision.held_to(seen.desired, decision.reason)
            } else {
                decision
            });
            actions.explain(|| {
                let [demand, catch_up, capacity] = [rates.demand, rates.catch_up, rates.capacity].map(round_for_log);
                format!(
                    "input {demand}/s and catch-up {catch_up}/s need {needed}/s; {width} subtasks handle \
                     {capacity}/s: asks for {proposed}"
                )
            });
        }
        seen.now + self.spec.interval
    }
}

impl Flink {
    pub fn new(spec: Spec) -> Self {
        let (samples, proposals, collecting_since, shrinking_since, last_scale_up, restarts) = Default::default();
        Self { spec, samples, collecting_since, shrinking_since, proposals, last_scale_up, restarts }
    }

    /// Adds the last rescale to the history once it is complete, and trims the history. The latest rescale always stays.
    fn track_restarts(&mut self, seen: &Observation<'_>) {
        let (decided, Spec { history_count, history_age, .. }) = (seen.last_scaled_at, self.spec);
        let is_new = decided >= Time::ZERO && self.restarts.back().is_none_or(|&(at, _)| at < decided);
        if is_new && seen.scale_completed_at < Time::NEVER {
            self.restarts.push_back((decided, seen.scale_completed_at - decided));
        }
        while self.restarts.len() > 1
            && (self.restarts.len() > history_count as usize || self.restarts[0].0 + history_age < seen.now)
        {
            self.restarts.pop_front();
        }
    }

    /// Records a sample. Returns the width and the rates, once the job has run undisturbed for a whole window.
    fn collect(&mut self, seen: &Observation<'_>) -> Option<(u32, Rates)> {
        let (spec, now, job) = (&self.spec, seen.now, seen.fleet.job()?);
        let Some(since) = job.running_since.filter(|&since| now >= since.max(seen.last_scaled_at) + spec.stabilization)
        else {
            self.collecting_since = None;
            return None;
        };
        if self.collecting_since.is_some_and(|collecting| collecting < since.max(seen.last_scaled_at)) {
            self.collecting_since = None;
        }
        if self.collecting_since.is_none() {
            self.samples.clear();
        }
        let read = |signal| seen.reported(signal).map(|it| it.value);
        let own_input = || Some(JobInput { rate: read(Signal::Rate)?, backlog: read(Signal::Backlog)? });
        let (JobInput { rate, backlog: lag }, capacity) = (job.input.or_else(own_input)?, read(Signal::Capacity));
        let past = if now == Time::ZERO { spec.window.nanos().div_euclid(spec.interval.nanos()) + 1 } else { 0 };
        let times = (0..=past).rev().map(|ago| now - spec.interval * ago);
        self.samples.extend(times.map(|at| Sample { at, rate, lag, capacity }));
        let collecting = *self.collecting_since.get_or_insert(self.samples[0].at);
        while self.samples.pop_front_if(|sample| sample.at < now - spec.window).is_some() {}
        let subtasks = if spec.uses_max_busy_time { job.effective_parallelism } else { job.width.into() };
        (now >= collecting + spec.window).then(|| (job.width, self.rates(subtasks, lag)))
    }

    fn rates(&self, subtasks: f64, lag: f64) -> Rates {
        let mean = |of: fn(&Sample) -> Option<f64>| {
            let values = self.samples.iter().filter_map(of);
            values.clone().reduce(|a, b| a + b).map(|sum| sum / values.count() as f64)
        };
        let (first, last) = (self.samples[0], self.samples[self.samples.len() - 1]);
        let demand = mean(|sample| Some(sample.rate)).unwrap_or(0.0);
        let input = demand - if last.at > first.at { (lag - first.lag) / (last.at - first.at).seconds() } else { 0.0 };
        Rates {
            demand,
            catch_up: self.catch_up_rate(lag),
            capacity: mean(|sample| sample.capacity).map_or(f64::INFINITY, |each| each * subtasks),
            is_behind: lag > input.max(0.0) * self.spec.lag_threshold.seconds(),
        }
    }

    /// The rate, per second, that clears `records` within the catch-up duration.
    fn catch_up_rate(&self, records: f64) -> f64 {
        if self.spec.catch_up.is_zero() { 0.0 } else { records / self.spec.catch_up.seconds() }
    }

    /// The capacity that the load needs at a utilisation.
    fn required_capacity(&self, rates: Rates, utilisation: f64, with_restart: bool) -> f64 {
        let longest = self.restarts.iter().map(|&(_, restart)| restart).max();
        let tracked = self.spec.tracks_restarts.zip(longest).map(|(limit, longest)| longest.min(limit));
        let restart = if with_restart { tracked.unwrap_or(self.spec.restart).seconds() } else { 0.0 };
        if utilisation <= 0.0 {
            return f64::INFINITY;
        }
        (rates.demand / utilisation.min(1.0) + rates.catch_up + self.catch_up_rate(rates.demand * restart)).round()
    }

    fn scale_factor(&self, rates: Rates) -> f64 {
        let scale_factor = self.required_capacity(rates, self.spec.target, true) / rates.capacity;
        scale_factor.max(1.0 - self.spec.down_factor).min(1.0 + self.spec.up_factor)
    }

    /// The capacity required at the target utilisation, and the parallelism to propose.
    fn propose(&self, width: u32, rates: Rates, seen: &Observation<'_>) -> (f64, u32) {
        let Spec { bounds, key_groups, keyed, alignment, target, .. } = self.spec;
        let bounds = bounds.including(width);
        let wanted = bounds.clamp((self.scale_factor(rates) * f64::from(width)).ceil() as u32);
        let partitions = seen.fleet.partitions().or(keyed.then_some(key_groups));
        (
            self.required_capacity(rates, target, true),
            partitions.map_or(wanted, |partitions| alignment.align(width, wanted, partitions, bounds)),
        )
    }

    fn decide(&mut self, now: Time, width: u32, proposed: u32, rates: Rates, actions: &mut Actions) -> Decision {
        let (low, high) = if rates.is_behind { (0.0, 1.0) } else { self.spec.band };
        let outside = rates.capacity < self.required_capacity(rates, high, false)
            || rates.capacity > self.required_capacity(rates, low, true);
        let decision = Decision::recommend(proposed);
        let (decision, outside) = if proposed < width {
            let (highest, outside) = self.delay_scale_down(now, proposed, outside).unwrap_or((width, true));
            (decision.held_to(highest, Reason::Window), outside)
        } else {
            self.shrinking_since = None;
            (decision, outside)
        };
        if decision.desired == width {
            return decision;
        } else if !outside {
            actions.if_job_rescales = Some((now, decision.with_platform_reason("with-the-job")));
            return decision.held_to(width, Reason::Recommended).with_platform_reason("within-band");
        } else if proposed > width && self.was_ineffective(now, rates) {
            return decision.held_to(width, Reason::Cooldown).with_platform_reason("ineffective");
        }
        let gain = if self.spec.alignment.is_legacy() {
            self.scale_factor(rates)
        } else {
            f64::from(proposed) / f64::from(width)
        };
        self.last_scale_up = (proposed > width).then_some((now, rates.capacity, rates.capacity * gain));
        self.shrinking_since = None;
        decision
    }

    /// Delays a scale-down. Once one has been proposed for all of `down_interval`, returns the highest proposal in that
    /// interval and whether utilisation was then outside the band.
    fn delay_scale_down(&mut self, now: Time, proposed: u32, outside: bool) -> Option<(u32, bool)> {
        let (since, interval) = (*self.shrinking_since.get_or_insert(now), self.spec.down_interval);
        while self.proposals.pop_back_if(|(_, earlier, _)| *earlier <= proposed).is_some() {}
        self.proposals.push_back((now, proposed, outside));
        while self.proposals.pop_front_if(|(at, ..)| *at < since.max(now - interval)).is_some() {}
        self.proposals.front().filter(|_| now >= since + interval).map(|&(_, highest, outside)| (highest, outside))
    }

    fn was_ineffective(&self, now: Time, rates: Rates) -> bool {
        self.last_scale_up.zip(self.spec.min_effectiveness).is_some_and(|((at, before, expected), threshold)| {
            now < at + self.spec.history_age && (rates.capacity - before) / (expected - before) < threshold
        })
    }
}
