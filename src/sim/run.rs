//! The event loop.

use super::control_plane::ControlPlane;
use super::fleet::Fleet;
use super::meter::Meter;
use super::mishaps::Mishaps;
use super::nodes::Nodes;
use super::rescaler::Rescaler;
use super::traffic::{Class, Conditions, Step, Traffic};
use super::view::View;
use crate::measure::Measures;
use crate::measure::churn::Churn;
use crate::measure::record::{Counts, Watcher};
use crate::measure::tally::Tally;
use crate::policy::actions::{Actions, Breakdown};
use crate::policy::guard::Loop;
use crate::policy::observation::{Observation, Readings};
use crate::policy::{Controller, Policy};
use crate::scenario::curve::Curve;
use crate::scenario::points::Line;
use crate::scenario::{MOST_REPLICAS, Scenario};
use crate::units::{Span, Time, round_up};

/// No step is longer, so that a policy with a long interval does not coarsen the traffic model.
const LONGEST_STEP: Span = Span::of_seconds(30);

pub(super) struct Run<'a, 'w> {
    scenario: &'a Scenario,
    policy: &'a Policy,
    watchers: Vec<&'w mut dyn Watcher>,
    /// The true load, which only watchers are told of.
    truth: Option<Curve<'a>>,
    now: Time,
    plane: ControlPlane<'a>,
    mishaps: Mishaps<'a>,
    rescaler: Option<Rescaler<'a>>,
    meters: Vec<Meter<'a>>,
    readings: Readings,
    next_door: Option<Box<Readings>>,
    /// Each loop with its next wake-up. A node loop is the last.
    loops: Vec<(Time, Box<dyn Controller>)>,
    actions: Actions,
    counts: Counts,
    changed: Time,
    settled: Time,
    cost: Line,
    cost_points_passed: usize,
    conditions: Conditions,
    /// When something other than a meter or a loop is next due.
    next_change: Time,
    /// Whether a step needs more than its traffic, its meters and its sums.
    has_extras: bool,
    step: Step,
    /// Seconds for which that has been repeated.
    repeated: f64,
    tally: Tally,
}

fn first_replicas(scenario: &Scenario, policy: &Policy, seed: u64) -> u32 {
    let workload = &scenario.workload;
    let replicas = workload.replicas.unwrap_or_else(|| {
        policy.bounds.clamp(round_up(Curve::new(scenario, seed).first_rate() / (0.7 * workload.capacity)))
    });
    replicas.max(workload.state().map_or(0, |state| state.narrowest(Time::ZERO).min(MOST_REPLICAS)))
}

impl<'a, 'w> Run<'a, 'w> {
    pub fn new(
        scenario: &'a Scenario,
        policy: &'a Policy,
        seed: u64,
        traffic: Box<dyn Traffic + 'a>,
        watchers: Vec<&'w mut dyn Watcher>,
    ) -> Self {
        let (workload, replicas) = (&scenario.workload, first_replicas(scenario, policy, seed));
        // Those that the first nodes have no room for are created at once, and wait.
        let warm = scenario.nodes.as_ref().map_or(replicas, |pool| replicas.min(pool.first_pods(workload.size())));
        let mut fleet = Fleet::new(scenario, seed, traffic, warm);
        let cost = workload.cost.line_at(Time::ZERO, &mut 0);
        let conditions = Conditions::first(scenario);
        let step = fleet.traffic.settle(conditions);
        let counts = Counts {
            desired: replicas,
            ready: warm,
            billed: warm,
            width: warm,
            machines: fleet.nodes.as_ref().map_or(0, Nodes::billed),
            cpu_request: workload.cpu.request,
            ..Counts::default()
        };
        let node_loop = scenario.nodes.as_ref().and_then(|_| policy.nodes.controller());
        let mut readings = Readings::default();
        let meter = |signal| {
            Meter::new(scenario, signal, seed, &fleet, &step, policy.per_replica, &mut readings[signal as usize])
        };
        Self {
            scenario,
            policy,
            now: Time::ZERO,
            meters: policy.signals(scenario).into_iter().map(meter).collect(),
            plane: ControlPlane::new(scenario, policy, fleet),
            mishaps: Mishaps::new(scenario, policy, seed),
            rescaler: workload.state().map(|state| Rescaler::new(workload, state, warm)),
            readings,
            next_door: None,
            loops: policy.loops.iter().chain(&node_loop).map(|prototype| (Time::ZERO, prototype.start())).collect(),
            actions: Actions::new(
                policy.bounds_from(replicas),
                !watchers.is_empty(),
                watchers.iter().any(|watcher| watcher.reads_explanations()),
            ),
            truth: (!watchers.is_empty()).then(|| Curve::new(scenario, seed)),
            watchers,
            counts,
            changed: Time::LONG_AGO,
            settled: Time::LONG_AGO,
            cost,
            cost_points_passed: 0,
            conditions,
            next_change: Time::ZERO,
            has_extras: true,
            step,
            repeated: 0.0,
            tally: Tally::starting(scenario, policy, Time::ZERO, counts, &step.flows, 0.0),
        }
    }

    /// A second fleet goes through the same instants, and each sees the other's readings.
    pub fn finish(mut self, mut neighbour: Option<Run<'_, '_>>) -> Result<Measures, Breakdown> {
        for watcher in &mut self.watchers {
            watcher.start(self.counts, &self.step.flows);
        }
        let mut run_until = |run: &mut Self, end| match &mut neighbour {
            None => run.run_until(end),
            Some(neighbour) => run.run_beside(neighbour, end),
        };
        let (measure_from, end) = (self.scenario.measure_from, self.scenario.end);
        run_until(&mut self, measure_from);
        self.end_repeats();
        self.plane.fleet.traffic.take_totals();
        self.plane.churn = Churn::default();
        let carried = self.plane.fleet.traffic.pending();
        self.tally = Tally::starting(self.scenario, self.policy, self.now, self.counts, &self.step.flows, carried);
        self.has_extras = true;
        run_until(&mut self, end);
        self.end_repeats();
        if let Some(breakdown) = self.actions.breakdown.or(neighbour.and_then(|run| run.actions.breakdown)) {
            return Err(breakdown);
        }
        let traffic = &mut self.plane.fleet.traffic;
        Ok(self.tally.finish(self.now, traffic.pending(), traffic.take_totals(), self.plane.churn))
    }

    #[inline(never)]
    fn run_until(&mut self, end: Time) {
        while self.now < end {
            let next_sample = self.observe(end.min(self.now + LONGEST_STEP));
            let until = self.decide(next_sample);
            if until > self.now {
                self.advance(until);
            }
        }
    }

    #[inline(never)]
    fn run_beside(&mut self, other: &mut Run<'_, '_>, end: Time) {
        while self.now < end {
            let next_sample = other.observe(self.observe(end.min(self.now + LONGEST_STEP)));
            (self.next_door, other.next_door) = (Some(other.readings.into()), Some(self.readings.into()));
            let until = other.decide(self.decide(next_sample));
            self.advance_all_the_way(until);
            other.advance_all_the_way(until);
        }
    }

    #[inline(never)]
    fn advance_all_the_way(&mut self, until: Time) {
        while self.now < until {
            self.advance(until);
        }
    }

    /// At one instant the world changes first, and then metrics are sampled. Returns `next`, or when a meter is
    /// due if that is sooner.
    #[inline(always)]
    fn observe(&mut self, mut next: Time) -> Time {
        if self.now >= self.next_change {
            self.change();
        }
        for meter in &mut self.meters {
            meter.tick(self.now, &self.plane.fleet, &self.step, &mut self.readings[meter.signal as usize]);
            next = next.min(meter.next_event());
        }
        next
    }

    /// Lets everything happen that is due, or that a loop has set off.
    #[inline(never)]
    fn change(&mut self) {
        self.end_repeats();
        let (now, desired, plane) = (self.now, self.counts.desired, &mut self.plane);
        if now >= self.cost.until {
            self.cost = self.scenario.workload.cost.line_at(now, &mut self.cost_points_passed);
            self.conditions.cost = self.cost.mean(now, now);
        }
        plane.keep_time(now);
        if now >= self.mishaps.next_event() {
            self.mishaps.strike(now, &mut plane.fleet).into_iter().for_each(|id| plane.crash(now, id));
        }
        let mut extra = 0;
        if let Some(rescaler) = &mut self.rescaler {
            if let Some(pause) = rescaler.follow(now, desired, plane.fleet.count.ready, plane.fleet.traffic.pending()) {
                self.tally.pause(pause.lost_work);
            }
            extra = rescaler.needs() - desired;
        }
        plane.reconcile(now, desired, extra);
        plane.fleet.spread_heat();
        self.next_change = (plane.next_event(now).min(self.mishaps.next_event()).min(self.cost.until))
            .min(self.rescaler.as_ref().map_or(Time::NEVER, |job| job.next_event(now)));
        self.take_stock();
    }

    /// Brings up to date all that follows from the state of the fleet.
    fn take_stock(&mut self) {
        let (now, desired, plane) = (self.now, self.counts.desired, &mut self.plane);
        let (count, billed, job) = (plane.fleet.count, plane.fleet.billed(), self.rescaler.as_ref());
        let nodes = plane.fleet.nodes.as_ref();
        if let Some((due, _)) =
            self.loops.get_mut(self.policy.loops.len()).filter(|_| count.pending > self.counts.pending)
        {
            *due = now;
        }
        self.counts = Counts {
            desired,
            starting: count.starting + count.pending,
            pending: count.pending,
            cramped: count.pending > 0 && nodes.is_some_and(|it| self.policy.nodes.is_at_limit(it.pool, it.billed())),
            ready: count.ready,
            warming: count.warming,
            broken: count.broken,
            denied: count.ready < desired && (count.alive < desired || plane.creates_fail(now)),
            billed,
            machines: nodes.map_or_else(|| billed.div_ceil(self.scenario.workload.per_machine), Nodes::billed),
            unfilled: nodes.map_or(0.0, Nodes::unfilled),
            cpu_request: if plane.fleet.resized && count.ready > 0 {
                count.allotted.cores() / f64::from(count.ready)
            } else {
                self.counts.cpu_request
            },
            width: job.map_or(count.ready, |job| job.width),
            paused: job.is_some_and(Rescaler::is_paused),
            degraded: plane.is_degraded(now),
        };
        self.tally.counts(now, self.counts);
        if count.ready >= desired && job.is_none_or(Rescaler::is_settled) {
            self.settled = self.settled.min(now);
        }
        (self.conditions.slowness, self.conditions.width) =
            (self.mishaps.slowness, job.map_or(u32::MAX, Rescaler::working));
        self.actions.set_current(desired);
        self.actions.may_evict = plane.may_evict();
        self.has_extras =
            self.cost.per_second != 0.0 || job.is_some() || self.truth.is_some() || self.tally.has_extras();
        if plane.guard.is_some() {
            Loop::all().for_each(|each| self.actions.held[each] = plane.holds(each, now));
            self.actions.floor = if self.actions.held[Loop::ScaleIn] { desired.min(count.alive) } else { 0 };
        }
        for watcher in &mut self.watchers {
            plane.removals.iter().for_each(|removal| watcher.removal(removal));
        }
        plane.removals.clear();
    }

    /// After the samples the loops decide. Returns `next`, or when a loop or the world is due if that is sooner.
    #[inline(always)]
    fn decide(&mut self, mut next: Time) -> Time {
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
                    next_door: self.next_door.as_deref(),
                    metrics: &self.scenario.metrics,
                    roster: &View {
                        now: self.now,
                        fleet: &self.plane.fleet,
                        meters: &self.meters,
                        readings: &self.readings,
                        rescaler: &self.rescaler,
                    },
                };
                *due = controller.wake(&seen, &mut self.actions);
                assert!(*due > self.now, "a controller named a wake-up that does not lie ahead");
                if self.actions.decision.is_some() || !self.actions.orders.is_empty() {
                    self.act();
                }
            }
            next = next.min(self.loops[index].0);
        }
        next.min(self.next_change)
    }

    #[inline(never)]
    fn act(&mut self) {
        self.end_repeats();
        if let Some(decision) = self.actions.decision.take() {
            for watcher in &mut self.watchers {
                watcher.decision(self.now, self.counts, decision, self.actions.explanation.as_deref().unwrap_or(""));
            }
            if decision.desired != self.counts.desired {
                self.tally.change(self.now, self.counts.desired, decision.desired);
                self.counts.desired = decision.desired;
                (self.changed, self.settled) = (self.now, Time::NEVER);
                self.change();
            }
        }
        if !self.actions.orders.is_empty() {
            for order in std::mem::take(&mut self.actions.orders) {
                self.plane.obey(self.now, order);
                self.change();
            }
        }
    }

    /// Most steps only repeat the one before, and the traffic model hears of those afterwards.
    #[inline(always)]
    fn advance(&mut self, until: Time) {
        if until <= self.step.recurs.1 && until - self.now == self.step.recurs.0 {
            self.repeated += self.step.seconds;
            for meter in &mut self.meters {
                meter.record_again(until, &self.plane.fleet);
            }
            (self.now, self.step.until) = (until, until);
        } else {
            self.end_repeats();
            self.advance_anew(until);
        }
        self.tally.flows(&self.step.flows);
    }

    #[inline(always)]
    fn end_repeats(&mut self) {
        self.step.recurs.1 = Time::ZERO;
        if self.repeated > 0.0 {
            self.plane.fleet.traffic.repeat(std::mem::take(&mut self.repeated));
        }
    }

    #[inline(always)]
    fn advance_anew(&mut self, until: Time) {
        if self.has_extras {
            self.advance_with_extras(until);
        } else {
            self.plane.fleet.traffic.advance(self.now, until, self.conditions, &mut self.step);
        }
        for meter in &mut self.meters {
            meter.record(&self.step, &self.plane.fleet);
        }
        self.now = self.step.until;
    }

    #[inline(never)]
    fn advance_with_extras(&mut self, until: Time) {
        if self.cost.per_second != 0.0 {
            self.conditions.cost = self.cost.mean(self.now, until);
        }
        self.plane.fleet.traffic.advance(self.now, until, self.conditions, &mut self.step);
        if let Some(rescaler) = &mut self.rescaler {
            rescaler.record(&mut self.step);
        }
        self.step.recurs.1 = Time::ZERO;
        self.tally.extras(self.now, self.step.seconds, &self.step.flows);
        if self.truth.is_some() {
            self.show_step();
        }
    }

    fn show_step(&mut self) {
        let load = self.truth.as_mut().map_or(0.0, |truth| truth.total(self.now, self.step.until));
        let millicores = if self.plane.fleet.resized { (1000.0 * self.counts.cpu_request).round() as u32 } else { 0 };
        let capacity = self.scenario.workload.capacity
            * Class { millicores, ..Class::default() }.speed(self.scenario, self.conditions);
        (self.step.flows.demand, self.step.flows.busy) = (load / capacity, self.step.usage.busy);
        self.watchers
            .iter_mut()
            .for_each(|watcher| watcher.step(self.now, self.step.until, self.counts, &self.step.flows));
    }
}
