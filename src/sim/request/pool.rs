//! Workers on one backlog, item by item.
//!
//! The backlog takes no memory. Items start in the order in which they came, so its head is a second
//! walk over the same arrivals, which falls behind the first.

use std::collections::VecDeque;

use super::agenda::Agenda;
use super::arrivals::{Arrivals, Sizes};
use super::books::Books;
use super::rota::Rota;
use super::servers::{Job, Servers, settling_time};
use crate::measure::record::Totals;
use crate::policy::roster::Id;
use crate::random::{Source, Stream};
use crate::scenario::Scenario;
use crate::scenario::curve::Curve;
use crate::scenario::workload::{Balancer, Fate, Pool};
use crate::sim::traffic::{Class, Conditions, Exit, Step, Traffic};
use crate::units::{Span, Time, round_up};

pub(super) struct Items<'a> {
    scenario: &'a Scenario,
    pool: &'a Pool,
    seed: u64,
    tail: Arrivals<'a>,
    head: Arrivals<'a>,
    sizes: Sizes,
    luck: Stream,
    /// Items that were cut short: those that have yet to join the backlog again, and those that have.
    requeued: Agenda<Job>,
    again: VecDeque<Job>,
    backlog: f64,
    /// When the last item left the backlog, or the step began.
    moved: Time,
    servers: Servers<'a>,
    rota: Rota,
    /// How many more items can start. It is below zero after a narrowing.
    room: i64,
    paused: bool,
    books: Books<'a>,
}

impl<'a> Items<'a> {
    pub fn new(scenario: &'a Scenario, pool: &'a Pool, seed: u64, books: Books<'a>) -> Self {
        Self {
            scenario,
            pool,
            seed,
            tail: Arrivals::new(scenario, seed),
            head: Arrivals::new(scenario, seed),
            sizes: Sizes::new(scenario, seed, Source::Routing),
            luck: Stream::new(seed, Source::Routing),
            requeued: Agenda::new(),
            again: VecDeque::new(),
            backlog: 0.0,
            moved: Time::ZERO,
            servers: Servers::new(scenario),
            rota: Rota::new(Balancer::LeastBusy),
            room: 0,
            paused: false,
            books,
        }
    }

    fn tune(&mut self, now: Time, conditions: Conditions) {
        let (workload, workers) = (&self.scenario.workload, self.servers.loads(|class| !class.broken));
        // Partitions and skew can leave a fraction of a slot, which slows all the whole ones a little.
        let slots = workload.useful((workers.len() as u32).min(conditions.width)) * f64::from(workload.concurrency);
        let whole = round_up(slots);
        self.servers.tune(now, conditions, if whole > 0 { slots / f64::from(whole) } else { 1.0 });
        self.room = i64::from(whole) - workers.iter().map(|&(_, load)| i64::from(load)).sum::<i64>();
        self.paused = conditions.width == 0;
        self.rota.renew(workers);
    }

    /// When the item at the head came, or is going to.
    #[inline]
    fn oldest(&self) -> Time {
        self.again.front().map_or(self.head.next, |job| job.arrived.min(self.head.next))
    }

    #[inline(always)]
    fn take_oldest(&mut self, now: Time) -> Job {
        let job = self.again.pop_front_if(|job| job.arrived < self.head.next).unwrap_or_else(|| {
            let arrived = self.head.next;
            self.head.pop();
            Job { arrived, size: self.sizes.next(), ticket: 0 }
        });
        self.books.wait(now, -1.0);
        self.age(job.arrived, now);
        job
    }

    /// Books the lag of an item that has been at the head until now.
    #[inline]
    fn age(&mut self, arrived: Time, now: Time) {
        let [before, after] = [self.moved.max(arrived), now].map(|at| (at - arrived).about_seconds());
        self.books.step.usage.lag += (after * after - before * before) / 2.0;
        (self.moved, self.books.totals.max_lag) = (now, self.books.totals.max_lag.max(now - arrived));
    }

    /// Returns when the backlog was first clear with a slot to spare, or else `until`.
    fn work(&mut self, mut now: Time, until: Time) -> Time {
        let mut cleared = until;
        loop {
            let oldest = self.oldest();
            let leaves = match (self.room > 0, self.pool.deadline) {
                (true, _) => oldest.max(now),
                (false, deadline) => deadline.map_or(Time::NEVER, |deadline| oldest + deadline),
            };
            cleared = cleared.min(if self.room > 0 && oldest > now { now } else { until });
            let other = self.requeued.next().min(self.servers.next_cut);
            now = self.servers.running.next().min(leaves).min(other);
            if now >= until {
                return cleared;
            } else if let Some((index, job)) = self.servers.finish(now) {
                self.books.answer(now - job.arrived, true);
                let worker = &self.servers.all[index];
                if worker.in_service && !worker.class.broken {
                    self.rota.lower(index, worker.load);
                    self.room += 1;
                }
            } else if now == other {
                self.interrupt(now);
            } else {
                let job = self.take_oldest(now);
                self.start_or_drop(now, job);
            }
        }
    }

    #[inline(always)]
    fn start_or_drop(&mut self, now: Time, job: Job) {
        match self.rota.choose(&mut self.luck).filter(|_| self.room > 0) {
            Some(index) => {
                self.servers.all[index].load += 1;
                self.servers.start(now, index, job, &mut self.books);
                self.rota.raise(index);
                self.room -= 1;
            }
            None => self.books.step.flows.failed += 1.0,
        }
    }

    /// An item joins the backlog again, or a worker is cut off.
    #[cold]
    fn interrupt(&mut self, now: Time) {
        if let Some(job) = self.requeued.pop(now) {
            self.again.push_back(Job { arrived: now, ..job });
            return self.books.wait(now, 1.0);
        }
        for (job, fate) in self.servers.cut(now, &mut self.books) {
            match fate {
                Fate::Requeue(delay) => self.requeued.push(now + delay, job),
                Fate::Fail | Fate::Finish => self.books.step.flows.failed += 1.0,
            }
        }
    }
}

impl Traffic for Items<'_> {
    fn reclass(&mut self, id: Id, _: Option<Class>, to: Class) {
        self.servers.reclass(id, to);
    }

    fn leave(&mut self, now: Time, id: Id, _: Class, exit: Exit) -> Span {
        // A stream's items go with its state.
        let is_stream = self.pool.state.is_some();
        self.servers.leave(now, id, if is_stream { Exit { fate: Fate::Finish, ..exit } } else { exit });
        let finishing =
            self.servers.get(id).filter(|worker| worker.load > 0 && exit.fate == Fate::Finish && !is_stream);
        finishing.map_or(Span::ZERO, |worker| worker.free - now)
    }

    fn settle(&mut self, conditions: Conditions) -> Step {
        let (scenario, seed, workload) = (self.scenario, self.seed, &self.scenario.workload);
        let offered = Curve::new(scenario, seed).first_rate();
        let workers = workload.useful(self.servers.serving().count() as u32);
        // A job that starts behind starts with no backlog, so its past is taken to have just kept up.
        let rate = offered.min(workers * workload.capacity * Class::default().speed(scenario, conditions));
        let (span, mut step) = (settling_time(scenario, rate, 0), Step::default());
        [self.tail, self.head] = [(); 2].map(|()| Arrivals::before_the_run(scenario, seed, rate, span * 2));
        self.advance(Time::ZERO - span * 2, Time::ZERO - span, conditions, &mut step);
        self.advance(Time::ZERO - span, Time::ZERO, conditions, &mut step);
        [self.tail, self.head] = [(); 2].map(|()| Arrivals::new(scenario, seed));
        (self.sizes, self.backlog) = (Sizes::new(scenario, seed, Source::Sizes), 0.0);
        let mut step = step.per_second();
        (step.flows.backlog, step.flows.lag) = (0.0, 0.0);
        step.usage.attempts += offered - rate;
        step
    }

    fn advance(&mut self, from: Time, until: Time, conditions: Conditions, step: &mut Step) {
        if self.servers.needs_tuning(conditions) {
            self.tune(from, conditions);
        }
        self.books.open(from, until, self.backlog);
        if self.paused {
            self.servers.retime(from, |finish, _| finish + (until - from));
        } else {
            self.servers.carry_on(from, &mut self.books);
        }
        while self.tail.next < until {
            self.books.wait(self.tail.next, 1.0);
            self.books.step.flows.offered += 1.0;
            self.tail.pop();
        }
        self.moved = from;
        let cleared = self.work(from, until);
        let oldest = self.oldest().min(until);
        self.age(oldest, until);
        self.servers.sum_up(&mut self.books);
        *step = self.books.close();
        step.usage.attempts = step.flows.offered;
        step.flows.lag = (until - oldest).seconds();
        step.flows.behind = if cleared < until || oldest < until { (cleared - from).seconds() } else { 0.0 };
        self.backlog = step.flows.backlog;
    }

    fn pending(&self) -> f64 {
        self.backlog + (self.servers.running.len() + self.requeued.len()) as f64
    }

    fn held(&self, id: Id, _: Class) -> f64 {
        self.servers.get(id).map_or(0.0, |worker| worker.load.into())
    }

    fn turns_away(&self, _: Id, _: Class, timeout: Span) -> f64 {
        f64::from(u8::from(self.oldest() + timeout < self.books.step.until))
    }

    fn idlest(&self) -> Option<Id> {
        self.servers.idlest()
    }

    fn take_totals(&mut self) -> Totals {
        self.books.take_totals()
    }
}
