//! The event loop.

use super::control_plane::ControlPlane;
use super::fleet::Fleet;
use super::meter::Meter;
use super::rescaler::Rescaler;
use super::traffic::{Class, Conditions, Step, Traffic};
use crate::measure::Measures;
use crate::measure::record::{Counts, Watcher};
use crate::measure::tally::Tally;
use crate::policy::actions::Actions;
use crate::policy::observation::{Observation, Readings};
use crate::policy::{Controller, Policy};
use crate::scenario::curve::Curve;
use crate::scenario::points::Line;
use crate::scenario::{MOST_REPLICAS, Scenario};
use crate::units::{Span, Time, round_up};

/// No step is longer, so that a policy with a long interval does not coarsen the traffic model.
const LONGEST_STEP: Span = Span::of_seconds(30);

pub(super) struct Run<'a> {
    scenario: &'a Scenario,
    policy: &'a Policy,
    now: Time,
    fleet: Fleet<'a>,
    control_plane: ControlPlane<'a>,
    rescaler: Option<Rescaler<'a>>,
    meters: Vec<Meter<'a>>,
    readings: Readings,
    /// Each loop with its next wake-up.
    loops: Vec<(Time, Box<dyn Controller>)>,
    counts: Counts,
    changed: Time,
    settled: Time,
    cost: Line,
    cost_points_passed: usize,
    /// When something other than a meter or a loop is next due.
    next_change: Time,
    step: Step,
    tally: Tally,
}

impl<'a> Run<'a> {
    pub fn new(scenario: &'a Scenario, policy: &'a Policy, seed: u64, traffic: Box<dyn Traffic + 'a>) -> Self {
        let workload = &scenario.workload;
        let replicas = workload.replicas.unwrap_or_else(|| {
            policy.bounds.clamp(round_up(Curve::new(scenario, seed).first_rate() / (0.7 * workload.capacity)))
        });
        let replicas = replicas.max(workload.state().map_or(0, |state| state.narrowest(Time::ZERO).min(MOST_REPLICAS)));
        let mut fleet = Fleet::new(scenario, seed, traffic, replicas);
        let rescaler = workload.state().map(|state| Rescaler::new(workload, state, replicas));
        let cost = workload.cost.line_at(Time::ZERO, &mut 0);
        let step = fleet.traffic.settle(Conditions { cost: cost.mean(Time::ZERO, Time::ZERO), width: u32::MAX });
        let counts =
            Counts { desired: replicas, ready: replicas, billed: replicas, width: replicas, ..Counts::default() };
        let mut readings = Readings::default();
        let meter = |signal| Meter::new(scenario, signal, seed, &fleet, &step, &mut readings[signal as usize]);
        let meters = policy.signals().into_iter().map(meter).collect();
        Self {
            scenario,
            policy,
            now: Time::ZERO,
            control_plane: ControlPlane::new(scenario, policy.idle_first, seed),
            rescaler,
            meters,
            readings,
            loops: policy.loops.iter().map(|prototype| (Time::ZERO, prototype.start())).collect(),
            counts,
            changed: Time::LONG_AGO,
            settled: Time::LONG_AGO,
            cost,
            cost_points_passed: 0,
            next_change: Time::ZERO,
            step,
            tally: Tally::starting(scenario, policy, Time::ZERO, counts, &step.flows, 0.0),
            fleet,
        }
    }

    pub fn finish(mut self, mut watcher: Option<&mut dyn Watcher>) -> Measures {
        if let Some(watcher) = &mut watcher {
            watcher.start(self.counts, &self.step.flows);
        }
        self.run_until(self.scenario.measure_from, &mut watcher);
        self.fleet.traffic.take_totals();
        let carried = self.fleet.traffic.pending();
        self.tally = Tally::starting(self.scenario, self.policy, self.now, self.counts, &self.step.flows, carried);
        self.run_until(self.scenario.end, &mut watcher);
        self.tally.finish(self.now, self.fleet.traffic.pending(), self.fleet.traffic.take_totals())
    }

    /// At one instant the order is: the world changes, metrics are sampled, loops decide.
    fn run_until(&mut self, end: Time, watcher: &mut Option<&mut dyn Watcher>) {
        let mut actions = Actions::new(self.policy.bounds, watcher.is_some());
        while self.now < end {
            if self.now >= self.next_change {
                self.change();
            }
            let next_sample = self.sample();
            let next_wake = self.wake(&mut actions, watcher);
            let until = self.next_change.min(next_sample).min(next_wake).min(end);
            if until > self.now {
                self.advance(until.min(self.now + LONGEST_STEP), watcher);
            }
        }
    }

    /// Lets everything happen that is due, or that a new desired count sets off.
    fn change(&mut self) {
        let (now, desired) = (self.now, self.counts.desired);
        if now >= self.cost.until {
            self.cost = self.scenario.workload.cost.line_at(now, &mut self.cost_points_passed);
        }
        self.fleet.fire(now);
        let mut size = desired;
        if let Some(rescaler) = &mut self.rescaler {
            if let Some(pause) = rescaler.follow(now, desired, self.fleet.count.ready, self.fleet.traffic.pending()) {
                self.tally.pause(pause.lost_work);
            }
            size = size.max(rescaler.needs());
        }
        self.control_plane.reconcile(now, size, &mut self.fleet, &mut self.tally);
        self.fleet.spread_heat();

        let count = self.fleet.count;
        let (width, paused) = self.rescaler.as_ref().map_or((count.ready, false), |job| (job.width, job.is_paused()));
        let billed = self.fleet.size() + count.terminating;
        let machines = billed.div_ceil(self.scenario.workload.per_machine);
        self.counts = Counts { desired, starting: count.starting, ready: count.ready, billed, machines, width, paused };
        self.tally.counts(now, self.counts);
        if count.ready >= desired && self.rescaler.as_ref().is_none_or(Rescaler::is_settled) {
            self.settled = self.settled.min(now);
        }
        self.next_change = (self.fleet.next_event().min(self.cost.until))
            .min(self.control_plane.next_event(now))
            .min(self.rescaler.as_ref().map_or(Time::NEVER, |job| job.next_event(now)));
    }

    /// Returns when a meter is next due.
    #[inline]
    fn sample(&mut self) -> Time {
        let mut next = Time::NEVER;
        for meter in &mut self.meters {
            meter.tick(self.now, &self.fleet, &self.step, &mut self.readings[meter.signal as usize]);
            next = next.min(meter.next_event());
        }
        next
    }

    /// Returns when a loop is next due.
    #[inline]
    fn wake(&mut self, actions: &mut Actions, watcher: &mut Option<&mut dyn Watcher>) -> Time {
        let mut next = Time::NEVER;
        for index in 0..self.loops.len() {
            let (due, controller) = &mut self.loops[index];
            if *due <= self.now {
                let seen = Observation {
                    now: self.now,
                    calendar: self.scenario.calendar,
                    desired: self.counts.desired,
                    ready: self.counts.ready,
                    changed: self.changed,
                    settled: self.settled,
                    readings: &self.readings,
                };
                *due = controller.wake(&seen, actions);
                assert!(*due > self.now, "a controller named a wake-up that does not lie ahead");
                self.apply(actions, watcher);
            }
            next = next.min(self.loops[index].0);
        }
        next
    }

    #[inline]
    fn apply(&mut self, actions: &mut Actions, watcher: &mut Option<&mut dyn Watcher>) {
        let Some(decision) = actions.decision.take() else { return };
        if let Some(watcher) = watcher {
            watcher.decision(self.now, self.counts, decision, actions.explanation.as_deref().unwrap_or(""));
        }
        if decision.desired != self.counts.desired {
            self.tally.change(self.now, self.counts.desired, decision.desired);
            self.counts.desired = decision.desired;
            (self.changed, self.settled) = (self.now, Time::NEVER);
            self.change();
        }
    }

    #[inline]
    fn advance(&mut self, until: Time, watcher: &mut Option<&mut dyn Watcher>) {
        let width = self.rescaler.as_ref().map_or(u32::MAX, Rescaler::working);
        let conditions = Conditions { cost: self.cost.mean(self.now, until), width };
        self.fleet.traffic.advance(self.now, until, conditions, &mut self.step);
        if let Some(rescaler) = &mut self.rescaler {
            rescaler.record(&mut self.step);
        }
        for meter in &mut self.meters {
            meter.record(&self.step, &self.fleet);
        }
        self.tally.flows(self.step.seconds, &self.step.flows);
        if let Some(watcher) = watcher {
            let capacity = self.scenario.workload.capacity * Class::default().speed(self.scenario, conditions);
            self.step.flows.demand = self.step.flows.offered / capacity;
            watcher.step(self.now, self.step.until, self.counts, &self.step.flows);
        }
        self.now = self.step.until;
    }
}
