//! Alike replicas of a service, and the requests that are on them.

use std::rc::Rc;

use super::latency::{LatencyBook, Sojourn};
use super::levels::Levels;
use super::station::{Station, Steady};
use super::table::{Position, Table};
use crate::scenario::metrics::Signal;
use crate::sim::traffic::{Class, Step};
use crate::units::Extremes;

/// What every lane of a service has in common.
pub(super) struct Shared {
    pub levels: Levels,
    pub timeout: f64,
    pub latency: LatencyBook,
    /// Requests that will be answered too late, and the seconds of service that they take.
    pub late: f64,
    pub wasted: f64,
}

/// How much traffic a lane gets and how fast it serves. It changes only with the fleet.
#[derive(Clone, Copy)]
pub(super) struct Tuning {
    pub station: Station,
    /// Its share of the service's arrivals.
    pub share: f64,
    /// The mean service time in seconds.
    pub service: f64,
    /// What one of its requests adds to [`crate::sim::traffic::Usage::work`].
    pub cost: f64,
}

pub(super) struct Sway {
    pub mean: f64,
    pub most: f64,
    /// How much the mean grows with the log of the load.
    pub response: f64,
    /// The seconds over which a fluctuation is forgotten.
    pub memory: f64,
}

pub(super) struct Lane {
    pub class: Class,
    pub replicas: u32,
    /// Requests in service or waiting.
    pub jobs: f64,
    /// Those of them that will be answered in time. The rest were counted as failed on arrival.
    pub live: f64,
    /// How many fewer it holds for the last step.
    released: f64,
    tuning: Tuning,
    /// Requests per second, over all its replicas.
    pub capacity: f64,
    seconds_per_job: f64,
    table: Rc<Table>,
    /// The load whose steady state the last step resembled, and that state.
    position: Position,
    pub steady: Steady,
    /// The rate, if those two are its steady state. It seldom changes from one step to the next.
    steady_rate: Option<f64>,
    /// How far chance can have moved a replica's queue from the mean, as a variance.
    blur: f64,
    /// Whether the queue is part-way to filling or emptying, and so is in no steady state.
    in_transit: bool,
    /// The share that times out with no wait, then from each run of places. Empty if none can.
    late: Vec<f64>,
}

impl Lane {
    pub fn new(class: Class, station: Station) -> Self {
        Self {
            class,
            replicas: 0,
            jobs: 0.0,
            live: 0.0,
            released: 0.0,
            tuning: Tuning { station, share: 0.0, service: 0.0, cost: 1.0 },
            capacity: 0.0,
            seconds_per_job: 0.0,
            table: Table::of(station),
            position: Position::default(),
            steady: Steady::default(),
            steady_rate: None,
            blur: 0.0,
            in_transit: false,
            late: Vec::new(),
        }
    }

    pub fn tune(&mut self, tuning: Tuning, shared: &Shared) {
        let before = std::mem::replace(&mut self.tuning, tuning);
        self.capacity = self.servers() / tuning.service;
        (self.seconds_per_job, self.steady_rate) = (1.0 / self.capacity, None);
        if self.table.station != tuning.station {
            self.table = Table::of(tuning.station);
        }
        if before.service != tuning.service {
            let longest = self.sojourn(shared.levels.waits().last().unwrap_or(0.0)).longest();
            let waits = [0.0].into_iter().chain(shared.levels.waits()).filter(|_| longest > shared.timeout);
            self.late = waits.map(|wait| self.sojourn(wait).beyond(shared.timeout)).collect();
        }
    }

    /// Puts the lane in the steady state of a rate.
    pub fn settle(&mut self, rate: f64) {
        let steady = self.table.at(Position::of(rate * self.tuning.share / self.capacity));
        self.jobs = self.jobs_at(&steady);
        self.live = self.jobs;
    }

    /// Gives up its requests, and returns those that are still awaited.
    pub fn empty(&mut self) -> f64 {
        (self.jobs, self.steady, self.steady_rate) = (0.0, Steady::default(), None);
        std::mem::take(&mut self.live)
    }

    /// Takes the lane's share of `rate` for `step.seconds`, and adds the outcome to the step. Says whether
    /// it is now steady, with no request late.
    #[inline(always)]
    pub fn advance(&mut self, rate: f64, shared: &mut Shared, step: &mut Step) -> bool {
        let (seconds, rate, before) = (step.seconds, rate * self.tuning.share, self.jobs);
        let arrivals = rate * seconds;
        if self.steady_rate != Some(rate) {
            self.position = Position::of(rate * self.seconds_per_job);
            self.steady = self.table.at(self.position);
            (self.steady_rate, step.same_scatter) = (Some(rate), false);
        }
        self.jobs = self.jobs_at(&self.steady);

        // Nearly always the queue is so close to steady, and has so much slack, that it just gets there.
        let slack = (self.capacity - rate) * seconds;
        let (admitted, late, mean_waiting);
        if (self.jobs - before).abs() <= (0.02 * arrivals).at_most(0.1 * slack) {
            (self.in_transit, self.blur) = (false, self.steady.waiting * self.steady.waiting);
            admitted = arrivals * (1.0 - self.steady.loss);
            (late, mean_waiting) = (self.admit_steady(admitted, shared), self.steady.waiting);
        } else {
            (self.steady_rate, step.same_scatter) = (None, false);
            admitted = self.relax(before, rate, seconds);
            (late, mean_waiting) = self.admit_unsteady(before, admitted, rate, seconds, shared);
        }

        let done = (before + admitted - self.jobs).at_least(0.0);
        let (live_before, live) = (self.live, self.live + admitted - late);
        let mut awaited = self.jobs;
        if late > 0.0 {
            awaited *= 1.0 - late / admitted;
            shared.late += late;
            shared.wasted += late * self.tuning.service;
        }
        let all_awaited = late == 0.0 && live_before == before;
        self.live = if all_awaited { awaited } else { awaited.at_most(live).at_least(live - done) };
        step.flows.served += (live - self.live).at_least(0.0);
        step.flows.failed += arrivals - admitted + late;

        let (backlog, waiting) =
            (self.steady.waiting * f64::from(self.replicas), mean_waiting * f64::from(self.replicas) * seconds);
        step.in_system += self.jobs;
        step.flows.backlog += backlog;
        step.flows.lag = step.flows.lag.at_least(backlog * self.seconds_per_job);
        step.flows.latency += waiting;
        step.usage.in_system += waiting;
        step.usage.waiting += waiting;
        step.usage.lag = step.usage.lag.at_least(waiting * self.seconds_per_job);
        self.book_service(done, step);
        self.released = before - self.jobs;
        self.steady_rate.is_some() && all_awaited
    }

    /// Turns the step in which it became steady into one in which it stays so.
    #[inline(always)]
    pub fn level(&mut self, step: &mut Step) {
        let released = std::mem::take(&mut self.released);
        step.flows.served -= released;
        self.book_service(-released, step);
    }

    #[inline(always)]
    fn book_service(&self, done: f64, step: &mut Step) {
        step.usage.work += done * self.tuning.cost;
        step.usage.busy += done * self.seconds_per_job * f64::from(self.replicas);
        step.usage.in_system += done * self.tuning.service;
        step.flows.answers += done;
        step.flows.latency += done * self.tuning.service;
    }

    /// Books so many more seconds of its steady state.
    #[inline(always)]
    pub fn repeat(&self, seconds: f64, shared: &mut Shared) {
        self.admit_steady(self.steady_rate.unwrap_or(0.0) * seconds * (1.0 - self.steady.loss), shared);
    }

    /// Whether a rate would bring it near its capacity.
    pub fn is_pressed(&self, rate: f64) -> bool {
        rate * self.tuning.share > 0.8 * self.capacity
    }

    /// The chance that an arrival is shed, or waits longer than so many seconds.
    pub fn turns_away(&self, seconds: f64, levels: &Levels) -> f64 {
        let (Steady { loss, delayed, log_ratio, waiting, .. }, service) = (self.steady, self.tuning.service);
        if self.in_transit {
            return if waiting * service > seconds * f64::from(self.tuning.station.slots) { 1.0 } else { 0.0 };
        }
        let mut slow = 0.0;
        levels.spread(log_ratio, |_, wait, share| slow += if wait * service > seconds { share } else { 0.0 });
        loss + (1.0 - loss) * delayed * slow
    }

    /// How the requests behind a signal answer a wavering load, per replica.
    #[inline(always)]
    pub fn sway(&self, signal: Signal) -> Sway {
        let (Tuning { station, service, .. }, steady) = (self.tuning, &self.steady);
        let (slots, places) = (f64::from(station.slots), f64::from(station.places));
        let busy = self.table.response(self.position, |steady| steady.busy);
        let service_memory = service * station.residual();
        if matches!(signal, Signal::Cpu | Signal::Busy) {
            // A queue carries a burst of work forward in time.
            let memory =
                service_memory * (busy * busy / (steady.busy * steady.busy * (1.001 - steady.delayed))).at_least(1.0);
            return Sway { mean: steady.busy, most: 1.0, response: busy, memory };
        }
        let waiting = if self.in_transit { 0.0 } else { self.table.response(self.position, |steady| steady.waiting) };
        let (in_service, serving_response) = match signal {
            Signal::Backlog | Signal::Lag => (0.0, 0.0),
            // More arrivals put more requests in service without making any of them slower.
            Signal::Latency => (slots, busy * (station.service_scv / (1.0 + station.service_scv)).sqrt()),
            _ => (slots, busy),
        };
        Sway {
            mean: in_service * steady.busy + steady.waiting,
            most: if signal == Signal::Latency { f64::INFINITY } else { in_service + places },
            response: in_service * serving_response + waiting,
            memory: service_memory * busy / steady.busy + service * (waiting + 1.0) / (slots * steady.busy),
        }
    }

    fn servers(&self) -> f64 {
        f64::from(self.replicas) * f64::from(self.tuning.station.slots)
    }

    #[inline]
    fn jobs_at(&self, steady: &Steady) -> f64 {
        self.servers() * steady.busy + f64::from(self.replicas) * steady.waiting
    }

    fn sojourn(&self, wait: f64) -> Sojourn {
        let Tuning { station, service, .. } = self.tuning;
        Sojourn::new(wait, station.slots.into(), station.service_scv, service)
    }

    /// One implicit step: finds the load whose steady state holds, serves and sheds just what was
    /// there and what arrived. Returns how many were admitted.
    #[cold]
    fn relax(&mut self, before: f64, rate: f64, seconds: f64) -> f64 {
        let arrivals = rate * seconds;
        let kept = |steady: &Steady| self.jobs_at(steady) + self.capacity * steady.busy * seconds;
        let position = self.table.solve(self.position, before + arrivals, |s| kept(s) + arrivals * s.loss);
        let steady = self.table.at(position);
        // Beyond the table the loss is whatever did not fit.
        let shed = if position.toward_next < 1.0 { arrivals * steady.loss } else { before + arrivals - kept(&steady) };
        let admitted = arrivals - shed.clamp(0.0, arrivals);
        (self.position, self.steady) = (position, steady);
        self.jobs = self.jobs_at(&steady).min(before + admitted);
        admitted
    }

    /// Books requests that met the steady queue, and returns how many will time out.
    #[inline(always)]
    fn admit_steady(&self, requests: f64, shared: &mut Shared) -> f64 {
        let (Steady { delayed, log_ratio, .. }, service) = (self.steady, self.tuning.service);
        shared.latency.sheet(service).add_steady(requests, service, delayed, log_ratio);
        if self.late.is_empty() { 0.0 } else { requests * self.steady_late(&shared.levels) }
    }

    /// The share of the requests meeting the steady queue that time out.
    fn steady_late(&self, levels: &Levels) -> f64 {
        let Steady { delayed, log_ratio, .. } = self.steady;
        let mut late = (1.0 - delayed) * self.late[0];
        levels.spread(log_ratio, |run, _, share| late += delayed * share * self.late[1 + run]);
        late.min(1.0)
    }

    /// Books the requests of a step in which the queue moved. Returns how many will time out, and the
    /// mean number waiting per replica.
    ///
    /// A steady queue with the same mean is a fair picture only once chance has had time to spread the
    /// real one as widely. Until then every request waits about as long as the backlog says.
    #[cold]
    fn admit_unsteady(
        &mut self,
        before: f64,
        admitted: f64,
        rate: f64,
        seconds: f64,
        shared: &mut Shared,
    ) -> (f64, f64) {
        const SLICES: u32 = 32;
        let Tuning { station, service, .. } = self.tuning;
        let (replicas, places) = (f64::from(self.replicas), f64::from(station.places));
        let queue = |jobs: f64| ((jobs - self.servers()) / replicas).clamp(0.0, places);
        let (start, end) = (queue(before), queue(self.jobs));
        let room = |queue: f64| queue.min(places - queue);
        let diffusion =
            self.capacity / replicas * (station.arrival_scv + station.service_scv) / f64::from(station.pooled);
        let is_sharp =
            |queue: f64, after: f64| 2.0 * (self.blur + diffusion * after) + 1e-9 < room(queue) * room(queue);

        let drift_time = ((end - start) * replicas / (rate - self.capacity)).abs().min(seconds);
        let furthest_from_both_ends = (places / 2.0).clamp(start.min(end), start.max(end));
        self.in_transit = is_sharp(end, seconds);
        let moving = match self.in_transit {
            true => seconds,
            false if is_sharp(furthest_from_both_ends, drift_time) => drift_time,
            false => 0.0,
        };
        self.blur = (self.blur + diffusion * seconds).min(room(end) * room(end));

        // Nothing is shed until the queue is full.
        let while_moving = if self.in_transit { admitted } else { (rate * moving).min(admitted) };
        let mut late = self.admit_steady(admitted - while_moving, shared);
        for slice in (0..SLICES).filter(|_| moving > 0.0) {
            let ahead = start + (end - start) * (f64::from(slice) + 0.5) / f64::from(SLICES);
            let (wait, requests) = (ahead / f64::from(station.slots), while_moving / f64::from(SLICES));
            shared.latency.sheet(service).add_wait(requests, service, wait);
            late += requests * self.sojourn(wait).beyond(shared.timeout);
        }
        let share = moving / seconds;
        (late.min(admitted), share * start.midpoint(end) + (1.0 - share) * self.steady.waiting)
    }
}
