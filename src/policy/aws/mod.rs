//! EC2 Auto Scaling and Application Auto Scaling, modelled on their documentation. AWS does not publish the formula of
//! target tracking, so the one here is an approximation.

pub(crate) mod adjustment;
pub(crate) mod alarm;
mod capacity;
mod ready_history;
pub(crate) mod spec;

use std::sync::Arc;

use super::actions::{Actions, Decision, Reason};
use super::bounds::Bounds;
use super::controller::Controller;
use super::observation::Observation;
use crate::scenario::metrics::Signal;
use crate::units::{Span, Time, round_for_log, round_up};
use alarm::{Alarm, Series, State};
use ready_history::ReadyHistory;
use spec::{CooldownRule, PolicyType, Scaling, Scheduled, Spec};

/// An alarm that stays in one state invokes its policy again this often.
const REINVOKE_INTERVAL: Span = Span::of_seconds(60);

#[derive(Clone, Copy)]
struct AlarmStatus {
    state: State,
    /// When the alarm last invoked its policy.
    invoked_at: Time,
    latest: Option<f64>,
}

#[derive(Clone)]
pub(crate) struct Aws {
    spec: Arc<Spec>,
    bounds: Bounds,
    series: Vec<Series>,
    alarms: Vec<Vec<AlarmStatus>>,
    ready: ReadyHistory,
    /// The cooldown started by a simple policy's last change.
    cooldown: Option<Span>,
    /// When the instances of a simple policy's last scale-out are `InService`, which starts its cooldown. `None` if the
    /// cooldown starts when they are ready.
    in_service_at: Option<Time>,
    /// When the scale-out cooldown ends, and the capacity before that scale-out. Until then, scale-outs are computed
    /// from that capacity.
    scale_out_cooldown: (Time, u32),
    no_scale_in_before: Time,
    schedule_applied_until: Time,
    next_scheduled_action: Time,
}

/// The capacity that one policy asks for in response to an alarm.
#[derive(Clone, Copy)]
struct Proposal {
    policy: usize,
    /// The state in which the alarm invoked the policy.
    state: State,
    value: Option<f64>,
    /// The capacity from which `wanted` was computed.
    base: u32,
    wanted: u32,
    /// `wanted`, or the current count if a cooldown, a warm-up or a suspension blocks the change.
    allowed: u32,
}

impl Controller for Aws {
    fn signals(&self) -> Vec<Signal> {
        Vec::new()
    }

    fn wake(&mut self, seen: &Observation<'_>, actions: &mut Actions) -> Time {
        let (spec, now, current) = (Arc::clone(&self.spec), seen.now, seen.desired);
        self.ready.record(seen);
        let next_sample = self.sample(seen);
        let (proposal, action) = (self.evaluate_alarms(seen), self.apply_schedule(&spec, seen));
        let decision = match (action.and_then(|action| action.desired), proposal) {
            (Some(desired), _) => Decision::recommend(desired).with_platform_reason("scheduled"),
            (None, Some(it)) => Decision::recommend(it.wanted).held_to(it.allowed, Reason::Cooldown),
            (None, None) => Decision::recommend(current).with_platform_reason("no-alarm"),
        };
        let decision = decision.held_to(decision.desired.max(self.bounds.min), Reason::Min);
        let mut decision = decision.held_to(decision.desired.min(self.bounds.max), Reason::Max);
        if decision.desired != current && !spec.may_launch_or_terminate[usize::from(decision.desired < current)] {
            decision = decision.held_to(current, Reason::Cooldown).with_platform_reason("suspended");
        }
        if let (written, Some(proposal)) = (actions.scale(decision), proposal)
            && written != current
        {
            self.start_cooldown(proposal, now, written > current);
        }
        actions.explain(|| {
            let scheduled = action.map(|action| format!("{} is due", action.name));
            let proposed = proposal.map(|Proposal { policy, state, value, base, wanted, .. }| {
                let value = value.map_or("no data".into(), |it| round_for_log(it).to_string());
                let cause = match state {
                    State::Alarm => format!("is in alarm with {value}"),
                    State::Ok => format!("has an alarm that is OK with {value}"),
                    State::InsufficientData => "has an alarm that lacks data".into(),
                };
                format!("{} {cause}, and changes the capacity from {base} to {wanted}", spec.policies[policy].name)
            });
            Vec::from_iter(scheduled.into_iter().chain(proposed)).join("; ")
        });
        let cycles = spec.policies.iter().flat_map(|policy| &policy.alarms).map(|alarm| alarm.evaluation_interval());
        cycles
            .map(|cycle| now.round_down(Time::ZERO, cycle) + cycle)
            .fold(next_sample.min(self.next_scheduled_action), Time::min)
    }
}

impl Aws {
    pub fn new(spec: Spec) -> Self {
        let ok = AlarmStatus { state: State::Ok, invoked_at: Time::BEFORE_START, latest: None };
        Self {
            bounds: spec.bounds,
            series: vec![Series::default(); spec.metrics.len()],
            alarms: spec.policies.iter().map(|policy| vec![ok; policy.alarms.len()]).collect(),
            ready: ReadyHistory::new(),
            cooldown: None,
            in_service_at: None,
            scale_out_cooldown: (Time::BEFORE_START, 0),
            no_scale_in_before: Time::BEFORE_START,
            schedule_applied_until: Time::BEFORE_START,
            next_scheduled_action: Time::ZERO,
            spec: Arc::new(spec),
        }
    }

    /// Records newly published samples, and returns when the next will be published.
    fn sample(&mut self, seen: &Observation<'_>) -> Time {
        let mut next = Time::NEVER;
        for (index, (metric, series)) in self.spec.metrics.iter().zip(&mut self.series).enumerate() {
            let Some(mapping) = metric.mapping(seen.metrics) else { continue };
            let (sampling, alarms) =
                (seen.metrics[mapping.signal], self.spec.policies.iter().flat_map(|it| &it.alarms));
            let retention =
                alarms.filter(|alarm| alarm.metric == index).map(|alarm| alarm.retention(sampling.interval)).max();
            let sample =
                seen.reading(mapping.signal).map(|it| it.at).zip(capacity::published(&self.spec, mapping, seen));
            series.update(seen.now - sampling.delay, sample, sampling.interval, retention.unwrap_or_default());
            let origin = Time::ZERO + sampling.offset + sampling.delay;
            next = next.min(seen.now.round_down(origin, sampling.interval) + sampling.interval);
        }
        next
    }

    /// Evaluates the alarms that are due, and returns the largest proposal, preferring those that are not blocked.
    fn evaluate_alarms(&mut self, seen: &Observation<'_>) -> Option<Proposal> {
        let (mut invoked, now) = (Vec::new(), seen.now);
        for (policy, statuses) in self.alarms.iter_mut().enumerate() {
            let alarms = self.spec.policies[policy].alarms.iter().zip(statuses);
            for (alarm, status) in
                alarms.filter(|(alarm, _)| now.round_down(Time::ZERO, alarm.evaluation_interval()) == now)
            {
                let before = status.state;
                (status.state, status.latest) = alarm.evaluate(&self.series[alarm.metric], before, seen.calendar);
                let is_due = status.state != before || now >= status.invoked_at + REINVOKE_INTERVAL;
                if is_due && alarm.invokes_in(status.state) {
                    status.invoked_at = now;
                    invoked.push((policy, *alarm, *status));
                }
            }
        }
        let proposals =
            invoked.into_iter().filter_map(|(policy, alarm, status)| self.propose(policy, alarm, status, seen));
        proposals.max_by_key(|proposal| (proposal.allowed == proposal.wanted, proposal.allowed))
    }

    fn propose(&self, policy: usize, alarm: Alarm, status: AlarmStatus, seen: &Observation<'_>) -> Option<Proposal> {
        let AlarmStatus { state, latest: value, .. } = status;
        // An alarm that is OK has its metric on the other side of the threshold.
        let is_high = alarm.above != (state == State::Ok);
        let (Scaling { policy_type, cooldown_rule, .. }, now, current) =
            (&self.spec.policies[policy], seen.now, seen.desired);
        let base = match *cooldown_rule {
            CooldownRule::Cooldown(_) => current,
            CooldownRule::Warmup(warmup) => capacity::warm_count(&self.spec, warmup, seen),
            CooldownRule::Cooldowns { .. } if now < self.scale_out_cooldown.0 && is_high => {
                self.scale_out_cooldown.1.min(current)
            }
            CooldownRule::Cooldowns { .. } => seen.ready.min(current),
        };
        let is_warming = base < current;
        let (base, wanted) = match policy_type {
            PolicyType::Tracking { .. } if !is_high && !self.all_agree_to_scale_in() => return None,
            PolicyType::Tracking { target } => {
                // A delayed data point describes the fleet as it was. Applying it to the current capacity would respond
                // to one breach twice.
                let measured = self.fleet_measured_by(alarm, seen)?;
                let fleet = if is_high { measured.min(base.into()) } else { measured.max(base.into()) };
                let needed = round_up(fleet * value? / target);
                (round_up(fleet), if is_high { needed.max(current).max(1) } else { needed.min(current) })
            }
            PolicyType::Steps(steps) => {
                let step = |from| steps.apply(from, value.map_or(0.0, |it| it - alarm.threshold), is_high);
                if step(current)? > current { (base, step(base)?.max(current)) } else { (current, step(current)?) }
            }
        };
        let shrinking = wanted < current;
        let is_held = match *cooldown_rule {
            CooldownRule::Cooldown(_) => {
                let completed_at = self.in_service_at.unwrap_or(seen.scale_completed_at);
                self.cooldown.is_some_and(|cooldown| now < completed_at + cooldown)
            }
            CooldownRule::Warmup(_) => shrinking && is_warming,
            CooldownRule::Cooldowns { .. } => shrinking && now < self.no_scale_in_before,
        };
        let allowed =
            if is_held || !self.spec.dynamic_scaling_allowed[usize::from(shrinking)] { current } else { wanted };
        Some(Proposal { policy, state, value, base, wanted, allowed })
    }

    /// The size of the fleet that an alarm's latest data point describes, so that their product is the total load even
    /// if the fleet changed during the point's period.
    fn fleet_measured_by(&self, alarm: Alarm, seen: &Observation<'_>) -> Option<f64> {
        let mapping = self.spec.metrics[alarm.metric].mapping(seen.metrics)?;
        let (reading, window) = (seen.reading(mapping.signal)?, seen.metrics[mapping.signal].window);
        let mean = |of| self.ready.mean(reading.at, window.max(alarm.period), of);
        let follows_single_replicas = capacity::metric_warmup(&self.spec, mapping.signal).is_some();
        let fleet = match alarm.period > window || follows_single_replicas {
            // The point is a mean over time of load / count, so the harmonic mean of the count undoes it.
            true => mean(f64::recip).map(f64::recip),
            // The point is a total that was divided by the count at the period's end.
            false if mapping.per_replica => None,
            false => mean(|count| count),
        };
        Some(fleet.unwrap_or(reading.ready.into()))
    }

    /// Whether every target tracking policy that may scale in has its low alarm firing, as a scale-in requires.
    fn all_agree_to_scale_in(&self) -> bool {
        let tracking = self
            .spec
            .policies
            .iter()
            .zip(&self.alarms)
            .filter(|it| matches!(it.0.policy_type, PolicyType::Tracking { .. }));
        tracking
            .flat_map(|(policy, statuses)| policy.alarms.iter().zip(statuses))
            .all(|(alarm, status)| alarm.above || status.state == State::Alarm)
    }

    fn start_cooldown(&mut self, Proposal { policy, base, .. }: Proposal, now: Time, grew: bool) {
        match self.spec.policies[policy].cooldown_rule {
            CooldownRule::Cooldown(cooldown) => {
                self.cooldown = Some(if grew { cooldown } else { cooldown + self.spec.draining });
                self.in_service_at = self.spec.in_service.filter(|_| grew).map(|after| now + after);
            }
            CooldownRule::Warmup(_) => {}
            CooldownRule::Cooldowns { scale_out, .. } if grew => {
                self.scale_out_cooldown =
                    if now < self.scale_out_cooldown.0 { self.scale_out_cooldown } else { (now + scale_out, base) };
                self.no_scale_in_before = now;
            }
            CooldownRule::Cooldowns { scale_in, .. } => {
                (self.scale_out_cooldown.0, self.no_scale_in_before) = (now, now + scale_in)
            }
        }
    }

    /// Applies the bounds of the scheduled actions that are due, and returns the latest such action. Actions from
    /// before the run set bounds, but are not returned.
    fn apply_schedule<'a>(&mut self, spec: &'a Spec, seen: &Observation<'_>) -> Option<&'a Scheduled> {
        let now = seen.now;
        if now < self.next_scheduled_action {
            return None;
        }
        let past = spec.schedule.iter().filter_map(|action| Some((action.when.last(now, seen.calendar)?, action)));
        let mut past: Vec<_> = past.filter(|&(at, _)| at > self.schedule_applied_until).collect();
        past.sort_by_key(|&(at, _)| at);
        for (_, action) in &past {
            let max = action.max.unwrap_or(self.bounds.max.max(action.min.unwrap_or(0)));
            self.bounds = Bounds { min: action.min.unwrap_or(self.bounds.min).min(max), max };
        }
        let next = spec.schedule.iter().map(|action| action.when.next(now, seen.calendar));
        (self.schedule_applied_until, self.next_scheduled_action) = (now, next.fold(Time::NEVER, Time::min));
        past.pop().filter(|&(at, _)| at >= Time::ZERO).map(|(_, action)| action)
    }
}
