//! A service in the `flow` engine: the balancer, and a lane for each class of replica behind it.

use std::ops::Range;

use super::buffer::{Held, Outlet};
use super::lane::{Lane, Shared, Tuning};
use super::latency::LatencyBook;
use super::levels::Levels;
use super::residual::InProgress;
use super::retries::Clients;
use super::station::Station;
use super::table::rounded;
use crate::measure::record::Totals;
use crate::policy::roster::Id;
use crate::scenario::Scenario;
use crate::scenario::curve::Curve;
use crate::scenario::metrics::Signal;
use crate::scenario::workload::{Balancer, Fate, Service};
use crate::sim::noise::Scatter;
use crate::sim::traffic::{Census, Class, Conditions, Exit, Step, Traffic};
use crate::units::{Extremes, Span, Time};

pub(super) struct ServiceFlow<'a> {
    scenario: &'a Scenario,
    service: &'a Service,
    curve: Curve<'a>,
    census: Census,
    lanes: Vec<Lane>,
    shared: Shared,
    /// The conditions that the lanes are tuned for. None once the fleet has changed.
    tuned: Option<Conditions>,
    /// Requests on replicas that have just left: those that finish there, and those that do not.
    finishing: f64,
    cut_off: f64,
    /// The share of the arrivals that finds a broken replica, or none.
    lost: f64,
    clients: Option<Clients>,
    held: Option<Held>,
    /// Attempts per second.
    rate: f64,
    totals: Totals,
    /// The length of the last step, if it ended in a steady state.
    repeatable: Option<Span>,
    /// Seconds of that state whose latency has yet to be booked.
    repeated: f64,
}

impl<'a> ServiceFlow<'a> {
    pub fn new(scenario: &'a Scenario, service: &'a Service, seed: u64) -> Self {
        let levels = Levels::new(&station(scenario, service, 1));
        Self {
            scenario,
            service,
            curve: Curve::new(scenario, seed),
            census: Census::default(),
            lanes: Vec::new(),
            shared: Shared {
                levels,
                timeout: service.timeout.seconds(),
                latency: LatencyBook::default(),
                late: 0.0,
                wasted: 0.0,
            },
            tuned: None,
            finishing: 0.0,
            cut_off: 0.0,
            lost: 0.0,
            clients: service.retries.map(Clients::new),
            held: service.buffer.map(Held::new),
            rate: 0.0,
            totals: Totals::default(),
            repeatable: None,
            repeated: 0.0,
        }
    }

    /// A least-busy balancer sends a slow replica less, so replicas of every speed share one lane.
    fn lane_class(&self, class: Class) -> Class {
        match self.service.balancer {
            Balancer::LeastBusy => Class { warming: 0, burning: false, millicores: 0, ..class },
            Balancer::RoundRobin | Balancer::Random => class,
        }
    }

    fn lane(&mut self, class: Class) -> &mut Lane {
        let class = self.lane_class(class);
        match self.lanes.iter().position(|lane| lane.class == class) {
            Some(index) => &mut self.lanes[index],
            None => self.lanes.push_mut(Lane::new(class, station(self.scenario, self.service, 1))),
        }
    }

    /// Takes one replica out of its lane, and returns its requests: all, and those that are still awaited.
    fn take_out(&mut self, class: Class) -> (f64, f64) {
        let lane = self.lane(class);
        let (jobs, live) = (lane.jobs / f64::from(lane.replicas), lane.live / f64::from(lane.replicas));
        (lane.replicas, lane.jobs, lane.live) = (lane.replicas - 1, lane.jobs - jobs, lane.live - live);
        (jobs, live)
    }

    #[inline(never)]
    fn tune(&mut self, conditions: Conditions) {
        let workload = &self.scenario.workload;
        self.lanes.retain(|lane| lane.replicas > 0);
        let hot_load = workload.skew.filter(|_| self.census.count(|class| class.hot) > 0).map_or(0.0, |skew| skew.load);
        self.lost = if self.lanes.is_empty() { 1.0 } else { 0.0 };
        for index in 0..self.lanes.len() {
            let Lane { class, replicas, .. } = self.lanes[index];
            let peers = self.census.count(|peer| peer.hot == class.hot);
            let speed = self.census.speed(self.scenario, conditions, |member| self.lane_class(member) == class);
            let share = if class.hot { hot_load } else { 1.0 - hot_load } * (f64::from(replicas) / f64::from(peers));
            self.lost += if class.broken { share } else { 0.0 };
            let tuning = Tuning {
                station: station(self.scenario, self.service, peers),
                share: if class.broken { 0.0 } else { share },
                service: workload.service_seconds() / speed,
                cost: conditions.cost,
            };
            self.lanes[index].tune(tuning, &self.shared);
        }
        self.tuned = Some(conditions);
    }

    /// Ends a run of steps that were all alike.
    #[inline(always)]
    fn stir(&mut self) {
        if self.repeatable.take().is_some() && self.repeated > 0.0 {
            let seconds = std::mem::take(&mut self.repeated);
            for lane in &self.lanes {
                lane.repeat(seconds, &mut self.shared);
            }
        }
    }

    /// Says whether the step ended in a steady state, which the next can repeat.
    #[inline(always)]
    fn flow(&mut self, until: Time, seconds: f64, step: &mut Step) -> bool {
        let mut still = self.finishing + self.cut_off == 0.0;
        *step = Step { until, seconds, same_scatter: !self.lanes.is_empty(), ..Step::default() };
        step.flows.offered = self.rate * seconds;
        step.usage.attempts = step.flows.offered;
        step.flows.served = std::mem::take(&mut self.finishing);
        step.flows.failed = std::mem::take(&mut self.cut_off);
        if self.held.is_some() && self.flow_through_buffer(step) {
            return false;
        }
        step.flows.failed += step.flows.offered * self.lost;
        for lane in &mut self.lanes {
            still &= lane.advance(self.rate, &mut self.shared, step);
        }
        still
    }

    /// Says whether the step's requests had to. If so the lanes stand empty.
    #[inline(never)]
    fn flow_through_buffer(&mut self, step: &mut Step) -> bool {
        let (workload, working) = (&self.scenario.workload, || self.lanes.iter().filter(|lane| !lane.class.broken));
        let replicas = working().map(|lane| f64::from(lane.replicas)).sum::<f64>();
        let outlet = Outlet {
            replicas,
            slots: replicas * f64::from(workload.concurrency),
            capacity: working().map(|lane| lane.capacity).sum(),
            service_scv: workload.service_cv.powi(2),
            cost: self.tuned.map_or(1.0, |conditions| conditions.cost),
        };
        let lost = if self.lanes.is_empty() { 0.0 } else { self.lost };
        let Some(held) = self.held.as_mut().filter(|held| held.is_needed(self.rate * (1.0 - lost), outlet)) else {
            return false;
        };
        let from_lanes: f64 = self.lanes.iter_mut().map(Lane::empty).sum();
        (step.flows.failed, step.same_scatter) = (step.flows.failed + step.flows.offered * lost, false);
        held.advance(from_lanes + step.flows.offered * (1.0 - lost), outlet, &mut self.shared, step);
        true
    }

    #[inline(never)]
    fn advance_anew(&mut self, during: Range<Time>, rate: f64, conditions: Conditions, step: &mut Step) {
        self.stir();
        if self.tuned != Some(conditions) {
            self.tune(conditions);
        }
        if let Some(mut clients) = self.clients.take_if(|_| true) {
            self.flow_with_retries(&mut clients, during.start, during.end, step);
            self.clients = Some(clients);
        } else {
            let length = during.end - during.start;
            self.rate = rate;
            self.repeatable = self.flow(during.end, length.seconds(), step).then_some(length);
        }
    }

    /// A step in which the load is joined by retries, and a failed attempt need not be the last.
    #[inline(never)]
    fn flow_with_retries(&mut self, clients: &mut Clients, from: Time, mut until: Time, step: &mut Step) {
        let (fresh, short) = (self.curve.mean(from, until), clients.short_step());
        let failing = self.lost > 0.0 || self.lanes.iter().any(|lane| lane.is_pressed(fresh));
        if failing || clients.waiting() > 1e-3 * (fresh * short.seconds()).max(1.0) {
            until = until.min(from + short);
        }
        let seconds = (until - from).seconds();
        let fresh = self.curve.mean(from, until) * seconds;
        let (retries, over_budget) = clients.release(seconds, fresh);
        (self.rate, self.shared.late) = ((fresh + retries) / seconds, 0.0);
        self.flow(until, seconds, step);
        let notice = self.shared.timeout * (self.shared.late / step.flows.failed).min(1.0);
        (step.flows.offered, step.flows.failed) = (fresh, clients.fail(step.flows.failed, notice) + over_budget);
        self.totals.retries += retries;
    }

    fn lane_of(&self, class: Class) -> Option<&Lane> {
        self.lanes.iter().find(|lane| lane.class == self.lane_class(class))
    }
}

/// The queue at each of `peers` replicas that share their traffic through the balancer.
fn station(scenario: &Scenario, service: &Service, peers: u32) -> Station {
    let workload = &scenario.workload;
    let peers = rounded(peers);
    let (whole, each) = (workload.arrivals.scv(), 1.0 / f64::from(peers));
    let (pooled, arrival_scv) = match service.balancer {
        Balancer::RoundRobin => (1, whole * each),
        Balancer::Random => (1, 1.0 - (1.0 - whole) * each),
        Balancer::LeastBusy => (peers, whole),
    };
    let service_scv = workload.service_cv * workload.service_cv;
    Station { slots: workload.concurrency, places: service.queue, pooled, arrival_scv, service_scv }
}

impl Traffic for ServiceFlow<'_> {
    fn reclass(&mut self, _: Id, from: Option<Class>, to: Class) {
        self.stir();
        self.census.reclass(from, Some(to));
        self.tuned = None;
        let (jobs, live) = from.map_or((0.0, 0.0), |class| self.take_out(class));
        let lane = self.lane(to);
        (lane.replicas, lane.jobs, lane.live) = (lane.replicas + 1, lane.jobs + jobs, lane.live + live);
    }

    fn leave(&mut self, _: Time, _: Id, class: Class, exit: Exit) -> Span {
        self.stir();
        self.census.reclass(Some(class), None);
        self.tuned = None;
        let (jobs, mut live) = self.take_out(class);
        if exit.fate != Fate::Finish {
            let workload = &self.scenario.workload;
            let work = InProgress { mean: workload.service_seconds(), scv: workload.service_cv.powi(2) };
            let waiting = (jobs - f64::from(workload.concurrency)).max(0.0);
            let (unfinished, lost) = work.cut_after(exit.grace.seconds() - waiting / workload.capacity / 2.0);
            self.totals.interrupted += live * unfinished;
            self.totals.lost_work += (jobs - waiting) * lost;
            self.cut_off += live * unfinished;
            live -= live * unfinished;
        }
        self.finishing += live;
        Span::ZERO
    }

    fn settle(&mut self, conditions: Conditions) -> Step {
        self.tune(conditions);
        self.rate = self.curve.first_rate();
        self.lanes.iter_mut().for_each(|lane| lane.settle(self.rate));
        let mut step = Step::default();
        self.flow(Time::ZERO, 1.0, &mut step);
        step
    }

    fn advance(&mut self, from: Time, until: Time, conditions: Conditions, step: &mut Step) {
        let reach = self.curve.reach(from);
        let until = until.min(reach);
        let rate = self.curve.mean(from, until);
        if self.repeatable == Some(until - from) && rate == self.rate && self.tuned == Some(conditions) {
            (step.until, step.same_scatter) = (until, true);
            step.recurs = (until - from, if self.curve.is_sloped() { until } else { reach });
            if self.repeated == 0.0 {
                self.lanes.iter_mut().for_each(|lane| lane.level(step));
            }
            self.repeated += step.seconds;
        } else {
            self.advance_anew(from..until, rate, conditions, step);
        }
    }

    fn repeat(&mut self, seconds: f64) {
        self.repeated += seconds;
    }

    fn pending(&self) -> f64 {
        self.finishing
            + self.cut_off
            + self.clients.as_ref().map_or(0.0, Clients::waiting)
            + self.held.as_ref().map_or(0.0, |held| held.waiting.items())
            + self.lanes.iter().map(|lane| lane.live).sum::<f64>()
    }

    fn held(&self, _: Id, class: Class) -> f64 {
        self.lane_of(class).map_or(0.0, |lane| lane.jobs / f64::from(lane.replicas))
    }

    fn turns_away(&self, _: Id, class: Class, timeout: Span) -> f64 {
        self.lane_of(class).map_or(0.0, |lane| lane.turns_away(timeout.seconds(), &self.shared.levels))
    }

    fn scatter(&self, signal: Signal) -> Option<Scatter> {
        let workload = &self.scenario.workload;
        if let Signal::Rate | Signal::Capacity = signal {
            let scv = if signal == Signal::Rate { workload.arrivals.scv() } else { workload.service_cv.powi(2) };
            let random = scv > 0.0 && self.rate > 0.0;
            return random.then(|| Scatter { intensity: scv / self.rate, memory: 0.0, most: f64::INFINITY });
        }
        // Chance in arrivals and service acts like a wavering load, to which each lane responds.
        let variability = workload.arrivals.scv() + workload.service_cv * workload.service_cv;
        let (mut mean, mut most, mut intensity, mut memory) = (0.0, 0.0, 0.0, 0.0);
        for lane in self.lanes.iter().filter(|lane| lane.capacity > 0.0 && lane.steady.busy > 0.0) {
            let sway = lane.sway(signal);
            let replicas = f64::from(lane.replicas);
            mean += replicas * sway.mean;
            most += replicas * sway.most;
            intensity += (replicas * sway.response).powi(2) * variability / (lane.capacity * lane.steady.busy);
            memory = sway.memory.at_least(memory);
        }
        (intensity > 0.0 && mean > 1e-9).then(|| {
            let per_mean = 1.0 / mean;
            Scatter { intensity: intensity * per_mean * per_mean, memory, most: most * per_mean }
        })
    }

    fn take_totals(&mut self) -> Totals {
        self.stir();
        let Station { slots, service_scv, .. } = station(self.scenario, self.service, 1);
        let Shared { levels, timeout, latency, wasted, .. } = &mut self.shared;
        self.totals.lost_work += std::mem::take(wasted);
        let latency = latency.take(slots.into(), service_scv, *timeout, |log_ratio, weight, waits| {
            levels.spread(log_ratio, |_, wait, share| waits.add(wait, weight * share));
        });
        Totals { latency, ..std::mem::take(&mut self.totals) }
    }
}
