//! Workers on one backlog, in the `flow` engine.
//!
//! The backlog is an exact fluid. The short queue that chance would add below capacity is kept
//! beside it: it shows in signals and latency, and is no part of the count of items.

use std::f64::consts::FRAC_2_PI;
use std::rc::Rc;

use super::fifo::Fifo;
use super::latency::LatencyBook;
use super::leavers::Leavers;
use super::residual::InProgress;
use super::station::Station;
use super::table::{Position, Table, rounded};
use crate::measure::record::Totals;
use crate::policy::roster::Id;
use crate::scenario::Scenario;
use crate::scenario::curve::Curve;
use crate::scenario::metrics::Signal;
use crate::scenario::workload::Pool;
use crate::sim::noise::Scatter;
use crate::sim::traffic::{Census, Class, Conditions, Exit, Step, Traffic};
use crate::units::{Span, Time};

pub(super) struct PoolFlow<'a> {
    scenario: &'a Scenario,
    pool: &'a Pool,
    curve: Curve<'a>,
    census: Census,
    /// The conditions that the next three fields are for. None once the fleet has changed.
    tuned: Option<Conditions>,
    /// Items that can be worked on at once. Zero during a pause.
    slots: f64,
    /// The mean service time in seconds.
    service: f64,
    /// The same, on a worker that is past its start.
    warm_service: f64,
    table: Rc<Table>,
    waiting: Fifo,
    in_service: f64,
    /// The mean number waiting by chance, and the share of arrivals that they delay.
    by_chance: f64,
    delayed: f64,
    rate: f64,
    /// In seconds, after the last step.
    lag: f64,
    leavers: Leavers,
    latency: LatencyBook,
    totals: Totals,
}

impl<'a> PoolFlow<'a> {
    pub fn new(scenario: &'a Scenario, pool: &'a Pool, seed: u64) -> Self {
        Self {
            scenario,
            pool,
            curve: Curve::new(scenario, seed),
            census: Census::default(),
            tuned: None,
            slots: 0.0,
            service: scenario.workload.service_seconds(),
            warm_service: scenario.workload.service_seconds(),
            table: Table::of(station(scenario, 1)),
            waiting: Fifo::default(),
            in_service: 0.0,
            by_chance: 0.0,
            delayed: 0.0,
            rate: 0.0,
            lag: 0.0,
            leavers: Leavers::default(),
            latency: LatencyBook::default(),
            totals: Totals::default(),
        }
    }

    fn tune(&mut self, conditions: Conditions) {
        let workload = &self.scenario.workload;
        self.slots = workload.useful(self.census.count(works).min(conditions.width)) * f64::from(workload.concurrency);
        self.service = workload.service_seconds() / self.census.speed(self.scenario, conditions, works);
        self.warm_service = workload.service_seconds() / Class::default().speed(self.scenario, conditions);
        let station = station(self.scenario, (self.slots as u32).max(1));
        if self.table.station != station {
            self.table = Table::of(station);
        }
        self.tuned = Some(conditions);
    }

    /// Items per second with every slot in use.
    fn throughput(&self) -> f64 {
        self.slots / self.service
    }

    fn is_saturated(&self) -> bool {
        self.waiting.items() > 0.0 || (self.in_service >= self.slots && self.rate >= self.throughput())
    }

    /// Seconds until the backlog clears, or until the last free slot is taken.
    fn until_turn(&self) -> f64 {
        let surplus = self.rate - self.throughput();
        match self.is_saturated() {
            true if surplus < 0.0 => self.waiting.items() / -surplus,
            false if surplus > 0.0 => {
                self.service * libm::log1p((self.slots - self.in_service) / (surplus * self.service))
            }
            _ => f64::INFINITY,
        }
    }

    /// The steady number waiting by chance, and the share of arrivals delayed.
    fn steady_chance(&self) -> (f64, f64) {
        // Long jobs fill the slots well after the rate has risen.
        let load = self.in_service / self.slots;
        let steady = self.table.at(Position::of(if self.rate * self.slots > 0.0 { load.min(1.0) } else { 0.0 }));
        let most = self.pool.deadline.map_or(f64::INFINITY, |deadline| self.rate * deadline.seconds());
        (steady.waiting.min(most), steady.delayed)
    }

    /// Variance per second in the work that arrives and is done.
    fn diffusion(&self) -> f64 {
        self.rate * (self.table.station.arrival_scv + self.table.station.service_scv)
    }

    /// With free slots, items start as they arrive. Returns how many were finished.
    fn keep_up(&mut self, from: Time, until: Time, seconds: f64) -> f64 {
        let (arrivals, steady) = (self.rate * seconds, self.rate * self.service);
        let memory = if seconds > 36.0 * self.service { 0.0 } else { libm::exp(-seconds / self.service) };
        let in_service = steady + (self.in_service - steady) * memory;
        let done = (self.in_service + arrivals - in_service).max(0.0);
        self.in_service = in_service.min(self.slots);
        self.waiting.push(from.max(until - Span::of_millis(1)), until, in_service - self.in_service);

        // Near capacity the steady queue is huge, and only a long random walk would build it.
        let (steady_queue, delayed) = self.steady_chance();
        let grown = (self.by_chance.powi(2) + FRAC_2_PI * delayed * self.diffusion() * seconds).sqrt();
        let drained = self.by_chance - (self.throughput() - self.rate) * seconds;
        self.by_chance = steady_queue.max(drained).min(grown);
        // A queue that is left over from a smaller fleet delays everyone.
        let delayed =
            if self.by_chance > steady_queue { delayed.max(1.0 - steady_queue / self.by_chance) } else { delayed };
        self.delayed = delayed;
        let wait_if_delayed =
            if arrivals * delayed > 0.0 { self.chance_wait() / (delayed * self.service) } else { 0.0 };
        self.latency.sheet(self.service).add_steady(arrivals, self.service, delayed, wait_if_delayed);
        done
    }

    /// With every slot in use, an item starts as one finishes. Returns how many did, and how many expired.
    fn work_off(&mut self, from: Time, until: Time, seconds: f64) -> (f64, f64) {
        let lag_before = self.waiting.lag(from);
        self.wander(seconds);
        self.waiting.push(from, until, self.rate * seconds);
        let done = self.waiting.take(self.throughput() * seconds);
        let expired = self.pool.deadline.map_or(0.0, |deadline| self.waiting.expire(until - deadline));
        let lag_after = self.waiting.lag(until);
        // The faster the lag moves, the more finely it is booked.
        let slices = 1 + (40.0 * (lag_after - lag_before).abs() / (lag_after + lag_before + self.service)) as u32;
        for slice in 0..slices {
            let lag = lag_before + (lag_after - lag_before) * (f64::from(slice) + 0.5) / f64::from(slices);
            self.start(done / f64::from(slices), lag);
        }
        (done, expired)
    }

    /// At capacity the queue is a random walk that cannot go below zero, which lifts its mean above the fluid's.
    /// With a surplus it soon leaves zero behind, and gains at most variance / (2 x surplus).
    fn wander(&mut self, seconds: f64) {
        let (surplus, fluid) = (self.rate - self.throughput(), self.waiting.items());
        if surplus >= 0.0 && self.slots > 0.0 && self.diffusion() > 0.0 {
            let grown = ((fluid + self.by_chance).powi(2) + FRAC_2_PI * self.diffusion() * seconds).sqrt() - fluid;
            let expiring = self.pool.deadline.map_or(f64::INFINITY, |deadline| self.rate * deadline.seconds() - fluid);
            self.by_chance = grown.min(self.diffusion() / (2.0 * surplus)).min(expiring).max(self.by_chance);
        }
    }

    /// Books items that start after waiting so many seconds in the backlog.
    fn start(&mut self, items: f64, lag: f64) {
        if items > 0.0 {
            let wait = (lag + self.chance_wait()) / self.service;
            self.latency.sheet(self.service).add_wait(items, self.service, wait);
        }
    }

    /// The mean seconds that the queue of chance adds to a wait.
    fn chance_wait(&self) -> f64 {
        let pace = if self.is_saturated() { self.throughput() } else { self.rate };
        if pace > 0.0 { self.by_chance / pace } else { 0.0 }
    }

    /// Fills free slots from the backlog. Returns the items beyond the slots, which finish elsewhere.
    fn fill_slots(&mut self, now: Time) -> f64 {
        if self.slots > self.in_service && self.waiting.items() > 0.0 {
            let lag = self.waiting.lag(now);
            let started = self.waiting.take(self.slots - self.in_service);
            self.in_service += started;
            self.start(started, lag.midpoint(self.waiting.lag(now)));
        }
        let paused = self.slots == 0.0 && self.census.count(|_| true) > 0;
        let beyond = if paused { 0.0 } else { (self.in_service - self.slots).max(0.0) };
        self.in_service -= beyond;
        beyond
    }

    fn flow(&mut self, from: Time, until: Time, cost: f64, step: &mut Step) {
        let seconds = (until - from).seconds();
        let (waiting_before, lag_before) = (self.waiting.items(), self.waiting.lag(from));
        *step = Step { until, seconds, ..Step::default() };
        let done;
        if self.is_saturated() {
            (done, step.flows.failed) = self.work_off(from, until, seconds);
            let lost_ground = self.waiting.items() + waiting_before + step.flows.failed > 0.0;
            step.flows.behind = if lost_ground { seconds } else { 0.0 };
        } else {
            done = self.keep_up(from, until, seconds);
        }
        let (waiting, lag) = (self.waiting.items(), self.waiting.lag(until));
        let mean_lag = lag_before.midpoint(lag) + self.chance_wait();
        step.in_system = self.in_service + waiting + self.by_chance;
        let flows = &mut step.flows;
        (flows.offered, flows.served) = (self.rate * seconds, done);
        (flows.backlog, flows.lag) = (waiting + self.by_chance, lag + self.chance_wait());
        self.lag = flows.lag;
        let usage = &mut step.usage;
        usage.attempts = flows.offered;
        usage.work = done * cost;
        usage.busy = done * self.service / f64::from(self.scenario.workload.concurrency);
        usage.waiting = (waiting_before.midpoint(waiting) + self.by_chance) * seconds;
        usage.in_system = usage.waiting + done * self.service;
        usage.lag = mean_lag * seconds;
        (flows.answers, flows.latency) = (done, done * (mean_lag + self.service));
    }
}

fn works(class: Class) -> bool {
    !class.broken
}

/// One queue without end before all the slots.
fn station(scenario: &Scenario, slots: u32) -> Station {
    let workload = &scenario.workload;
    Station {
        slots: if slots <= 32 { slots } else { rounded(slots) },
        places: u32::MAX,
        pooled: 1,
        arrival_scv: workload.arrivals.scv(),
        service_scv: workload.service_cv * workload.service_cv,
    }
}

impl Traffic for PoolFlow<'_> {
    fn reclass(&mut self, _: Id, from: Option<Class>, to: Class) {
        self.census.reclass(from, Some(to));
        self.tuned = None;
    }

    fn leave(&mut self, now: Time, _: Id, class: Class, exit: Exit) -> Span {
        let workers = f64::from(self.census.count(works));
        self.census.reclass(Some(class), None);
        self.tuned = None;
        if self.pool.state.is_some() || class.broken {
            // A stream's items go with its state.
            return Span::ZERO;
        }
        let concurrency = self.scenario.workload.concurrency;
        let mut items = self.in_service / workers;
        if exit.idlest {
            let idle = workers * (1.0 - items / f64::from(concurrency)).max(0.0).powi(concurrency as i32);
            items = if idle >= 1.0 { 0.0 } else { self.in_service * (1.0 - idle) / (workers - idle) };
        }
        self.in_service -= items;
        let work = InProgress { mean: self.warm_service, scv: self.table.station.service_scv };
        self.leavers.add(now, items, work, exit, &mut self.totals)
    }

    fn settle(&mut self, conditions: Conditions) -> Step {
        self.tune(conditions);
        self.rate = self.curve.first_rate();
        self.in_service = (self.rate * self.service).min(self.slots);
        // A job that starts behind starts with no backlog, so its past is taken to have just kept up.
        let offered = self.rate;
        self.rate = self.rate.min(self.throughput());
        if self.rate < 0.95 * self.throughput() {
            self.by_chance = self.steady_chance().0;
        }
        let mut step = Step::default();
        self.flow(Time::ZERO - Span::of_seconds(1), Time::ZERO, conditions.cost, &mut step);
        step.usage.attempts = offered;
        step
    }

    fn advance(&mut self, from: Time, until: Time, conditions: Conditions, step: &mut Step) {
        if self.tuned != Some(conditions) {
            self.tune(conditions);
        }
        let finished_elsewhere = self.fill_slots(from);
        let mut until = until.min(self.curve.reach(from));
        self.rate = self.curve.mean(from, until);
        let turn = self.until_turn();
        if turn < (until - from).seconds() {
            until = until.min(from + Span::nearest(turn.max(1e-3)) + Span::TICK);
            self.rate = self.curve.mean(from, until);
        }
        self.flow(from, until, conditions.cost, step);
        let ended = self.leavers.end(until);
        step.flows.served += finished_elsewhere + ended.served;
        step.flows.failed += ended.failed;
        self.waiting.push(until - Span::of_millis(1), until, ended.requeued);
    }

    fn pending(&self) -> f64 {
        self.in_service + self.waiting.items() + self.leavers.items()
    }

    fn held(&self, _: Id, class: Class) -> f64 {
        if class.broken { 0.0 } else { self.in_service / f64::from(self.census.count(works)) }
    }

    fn turns_away(&self, _: Id, _: Class, timeout: Span) -> f64 {
        if self.lag > timeout.seconds() { 1.0 } else { 0.0 }
    }

    fn scatter(&self, signal: Signal) -> Option<Scatter> {
        let station = &self.table.station;
        let most = f64::INFINITY;
        if self.rate == 0.0 || (self.is_saturated() && !matches!(signal, Signal::Rate | Signal::Capacity)) {
            return None;
        }
        let variability = self.diffusion() / (self.rate * self.rate);
        let service_memory = self.service * station.residual();
        let scatter = match signal {
            Signal::Rate => Scatter { intensity: station.arrival_scv / self.rate, memory: 0.0, most },
            Signal::Capacity => Scatter {
                intensity: station.service_scv / self.rate.min(self.throughput()),
                memory: self.service,
                most,
            },
            Signal::Cpu | Signal::Busy => {
                let memory = service_memory / (1.001 - self.delayed).min(1.0);
                Scatter { intensity: variability, memory, most: (self.throughput() / self.rate).max(1.0) }
            }
            _ if self.by_chance < 1e-9 && matches!(signal, Signal::Backlog | Signal::Lag) => return None,
            _ => {
                // While there is a queue, its length wanders like a reflected Brownian motion.
                let length = self.by_chance / self.delayed.max(1e-12) + 1.0;
                let queue_memory = 4.0 * length * length / self.diffusion().max(1e-300);
                let queue = 2.0 * queue_memory * self.by_chance * (2.0 * length - 1.0 - self.by_chance).max(0.0);
                let serving = if matches!(signal, Signal::Backlog | Signal::Lag) { 0.0 } else { self.in_service };
                let (of_service, mean) = (variability * serving * serving, serving + self.by_chance);
                let memory = (queue * queue_memory + of_service * service_memory) / (queue + of_service);
                Scatter { intensity: (queue + of_service) / (mean * mean), memory, most }
            }
        };
        Some(scatter).filter(|scatter| scatter.intensity > 0.0 && scatter.intensity.is_finite())
    }

    fn take_totals(&mut self) -> Totals {
        // A delayed item's wait is exponential, taken in slices of a quarter of its mean.
        const SLICE: f64 = 0.25;
        let kept = libm::exp(-SLICE);
        let mean_of_first = 1.0 - SLICE * kept / (1.0 - kept);
        let latency =
            self.latency.take(f64::INFINITY, self.table.station.service_scv, f64::INFINITY, |mean, weight, waits| {
                for slice in 0..64 {
                    waits.add(
                        mean * (mean_of_first + SLICE * f64::from(slice)),
                        weight * (1.0 - kept) * kept.powi(slice),
                    );
                }
            });
        Totals { latency, ..std::mem::take(&mut self.totals) }
    }
}
