//! A service in the `flow` engine: the balancer, and a lane for each class of replica behind it.

use super::lane::{Lane, Shared, Tuning};
use super::latency::LatencyBook;
use super::levels::Levels;
use super::station::Station;
use super::table::rounded;
use crate::measure::record::Latency;
use crate::scenario::Scenario;
use crate::scenario::curve::Curve;
use crate::scenario::metrics::Signal;
use crate::scenario::workload::{Arrivals, Balancer, Service};
use crate::sim::noise::Scatter;
use crate::sim::traffic::{Census, Class, Conditions, Step, Traffic};
use crate::units::Time;

pub(super) struct ServiceFlow<'a> {
    scenario: &'a Scenario,
    service: &'a Service,
    curve: Curve<'a>,
    census: Census,
    lanes: Vec<Lane>,
    shared: Shared,
    /// The conditions that the lanes are tuned for. None once the fleet has changed.
    tuned: Option<Conditions>,
    /// Requests on replicas that have just left. They finish there.
    finishing: f64,
    rate: f64,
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
            shared: Shared { levels, timeout: service.timeout.seconds(), latency: LatencyBook::default() },
            tuned: None,
            finishing: 0.0,
            rate: 0.0,
        }
    }

    /// A least-busy balancer sends a slow replica less, so replicas of every speed share one lane.
    fn lane_class(&self, class: Class) -> Class {
        match self.service.balancer {
            Balancer::LeastBusy => Class { warming: 0, burning: false, ..class },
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

    #[inline(never)]
    fn tune(&mut self, conditions: Conditions) {
        let workload = &self.scenario.workload;
        self.lanes.retain(|lane| lane.replicas > 0);
        let hot_load = workload.skew.filter(|_| self.census.count(|class| class.hot) > 0).map_or(0.0, |skew| skew.load);
        for index in 0..self.lanes.len() {
            let Lane { class, replicas, .. } = self.lanes[index];
            let peers = self.census.count(|peer| peer.hot == class.hot);
            let speed = self.census.speed(self.scenario, conditions, |member| self.lane_class(member) == class);
            let tuning = Tuning {
                station: station(self.scenario, self.service, peers),
                share: if class.hot { hot_load } else { 1.0 - hot_load } * (f64::from(replicas) / f64::from(peers)),
                service: workload.service_seconds() / speed,
                cost: conditions.cost,
            };
            self.lanes[index].tune(tuning, &self.shared);
        }
        self.tuned = Some(conditions);
    }

    #[inline(always)]
    fn flow(&mut self, until: Time, seconds: f64, step: &mut Step) {
        *step = Step { until, seconds, same_scatter: !self.lanes.is_empty(), ..Step::default() };
        step.flows.offered = self.rate * seconds;
        step.usage.attempts = step.flows.offered;
        step.flows.served = std::mem::take(&mut self.finishing);
        if self.lanes.is_empty() {
            step.flows.failed = step.flows.offered;
        }
        for lane in &mut self.lanes {
            lane.advance(self.rate, &mut self.shared, step);
        }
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
    fn reclass(&mut self, from: Option<Class>, to: Option<Class>) {
        self.census.reclass(from, to);
        self.tuned = None;
        let (mut jobs, mut live) = (0.0, 0.0);
        if let Some(class) = from {
            let lane = self.lane(class);
            (jobs, live) = (lane.jobs / f64::from(lane.replicas), lane.live / f64::from(lane.replicas));
            (lane.replicas, lane.jobs, lane.live) = (lane.replicas - 1, lane.jobs - jobs, lane.live - live);
        }
        match to {
            Some(class) => {
                let lane = self.lane(class);
                (lane.replicas, lane.jobs, lane.live) = (lane.replicas + 1, lane.jobs + jobs, lane.live + live);
            }
            None => self.finishing += live,
        }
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
        if self.tuned != Some(conditions) {
            self.tune(conditions);
        }
        let until = until.min(self.curve.reach(from));
        self.rate = self.curve.mean(from, until);
        self.flow(until, (until - from).seconds(), step);
    }

    fn pending(&self) -> f64 {
        self.finishing + self.lanes.iter().map(|lane| lane.live).sum::<f64>()
    }

    fn scatter(&self, signal: Signal) -> Option<Scatter> {
        let workload = &self.scenario.workload;
        if signal == Signal::Rate {
            let random = workload.arrivals == Arrivals::Poisson && self.rate > 0.0;
            return random.then(|| Scatter { intensity: 1.0 / self.rate, memory: 0.0, most: f64::INFINITY });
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
            memory = sway.memory.max(memory);
        }
        (intensity > 0.0 && mean > 1e-9).then(|| {
            let per_mean = 1.0 / mean;
            Scatter { intensity: intensity * per_mean * per_mean, memory, most: most * per_mean }
        })
    }

    fn take_latency(&mut self) -> Option<Latency> {
        let Station { slots, service_scv, .. } = station(self.scenario, self.service, 1);
        let Shared { levels, timeout, latency } = &mut self.shared;
        latency.take(slots.into(), service_scv, *timeout, |log_ratio, weight, waits| {
            levels.spread(log_ratio, |_, wait, share| waits.add(wait, weight * share));
        })
    }
}
