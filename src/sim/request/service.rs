//! A service, request by request: the balancer, and a queue at each replica.

use std::collections::VecDeque;

use super::arrivals::{Arrivals, Sizes};
use super::books::Books;
use super::clients::{Clients, Move, Ticket};
use super::rota::Rota;
use super::servers::{Job, Servers, settling_time};
use crate::measure::record::Totals;
use crate::policy::roster::Id;
use crate::random::{Source, Stream};
use crate::scenario::Scenario;
use crate::scenario::curve::Curve;
use crate::scenario::workload::{Service, Workload};
use crate::sim::traffic::{Class, Conditions, Exit, Step, Traffic};
use crate::units::{Span, Time};

pub(super) struct Requests<'a> {
    scenario: &'a Scenario,
    workload: &'a Workload,
    service: &'a Service,
    seed: u64,
    arrivals: Arrivals<'a>,
    sizes: Sizes,
    /// For all that depends on the fleet, and so on the policy.
    luck: Stream,
    clients: Clients,
    servers: Servers<'a>,
    /// The cool replicas, and the hot ones.
    rotas: [Rota; 2],
    /// What the hot ones are owed of even arrivals.
    heat: f64,
    /// What waits in the service's buffer. While anything does, no slot is free.
    held: VecDeque<Job>,
    books: Books<'a>,
}

impl<'a> Requests<'a> {
    pub fn new(scenario: &'a Scenario, service: &'a Service, seed: u64, books: Books<'a>) -> Self {
        Self {
            scenario,
            workload: &scenario.workload,
            service,
            seed,
            arrivals: Arrivals::new(scenario, seed),
            sizes: Sizes::new(scenario, seed, Source::Sizes),
            luck: Stream::new(seed, Source::Routing),
            clients: Clients::new(service.timeout, seed),
            servers: Servers::new(scenario),
            rotas: [service.balancer; 2].map(Rota::new),
            heat: 0.0,
            held: VecDeque::new(),
            books,
        }
    }

    #[inline(always)]
    fn attempt(&mut self, now: Time, earlier: u32, size: f32) {
        let job = Job { arrived: now, size, ticket: self.clients.send(now, earlier) };
        self.books.step.usage.attempts += 1.0;
        let group = usize::from(!self.rotas[1].is_empty() && self.goes_to_the_hot());
        let chosen = if self.held.is_empty() { self.rotas[group].choose(&mut self.luck) } else { None };
        let Some(index) = chosen else { return self.turn_away(now, job, true) };
        let server = &mut self.servers.all[index];
        if server.class.broken {
            return self.fail(now, job.ticket);
        } else if server.load >= self.workload.concurrency + self.service.queue {
            return self.turn_away(now, job, false);
        }
        server.load += 1;
        if server.load <= self.workload.concurrency {
            self.servers.start(now, index, job, &mut self.books);
        } else {
            self.servers.queues[index].push_back(job);
            self.books.wait(now, 1.0);
        }
        self.rotas[group].raise(index);
    }

    /// A request has found its replica full or, if `unrouted`, was offered to none.
    #[cold]
    fn turn_away(&mut self, now: Time, job: Job, unrouted: bool) {
        let buffer = self.service.buffer.filter(|buffer| unrouted || buffer.takes_overflow);
        if buffer.is_none_or(|buffer| self.held.len() >= buffer.places as usize) {
            return self.fail(now, job.ticket);
        }
        self.held.push_back(job);
        self.books.wait(now, 1.0);
        if !unrouted {
            self.fill_slots(now);
        }
    }

    /// Hands held requests to every free slot, and tells the balancer how things then stand.
    fn fill_slots(&mut self, now: Time) {
        for (index, load) in self.servers.loads(|class| !self.held.is_empty() && !class.broken) {
            (load..self.workload.concurrency).take_while(|_| self.release(now, index)).for_each(drop);
        }
        for (rota, hot) in self.rotas.iter_mut().zip([false, true]) {
            rota.renew(self.servers.loads(|class| class.hot == hot));
        }
    }

    /// Starts the oldest held request on a server, if there is one.
    #[cold]
    fn release(&mut self, now: Time, index: usize) -> bool {
        self.drop_the_abandoned(now);
        let Some(job) = self.held.pop_front() else { return false };
        self.books.wait(now, -1.0);
        self.books.totals.max_lag = self.books.totals.max_lag.max(now - job.arrived);
        self.servers.all[index].load += 1;
        self.servers.start(now, index, job, &mut self.books);
        true
    }

    fn drop_the_abandoned(&mut self, now: Time) {
        while self.held.pop_front_if(|job| job.arrived + self.service.timeout <= now).is_some() {
            self.books.wait(now, -1.0);
        }
    }

    fn goes_to_the_hot(&mut self) -> bool {
        let share = self.workload.skew.map_or(0.0, |skew| skew.load);
        if self.workload.arrivals.scv() > 0.0 {
            return self.luck.chance(share);
        }
        self.heat = self.heat.fract() + share;
        self.heat >= 1.0
    }

    fn fail(&mut self, now: Time, ticket: Ticket) {
        self.books.step.flows.failed += f64::from(u8::from(self.clients.fail(now, ticket)));
    }

    #[inline(always)]
    fn finish(&mut self, now: Time, index: usize, job: Job) {
        let (server, awaited) = (&self.servers.all[index], self.clients.close(job.ticket).is_some());
        self.books.answer(now - job.arrived, awaited);
        if !awaited {
            self.books.totals.lost_work += f64::from(job.size) * server.seconds;
        }
        let is_free = || server.in_service && server.load < self.workload.concurrency && !server.class.broken;
        if !self.held.is_empty() && is_free() && self.release(now, index) {
            return;
        }
        let server = &self.servers.all[index];
        if server.in_service {
            self.rotas[usize::from(server.class.hot)].lower(index, server.load);
        }
        if server.load >= self.workload.concurrency
            && let Some(next) = self.servers.queues[index].pop_front()
        {
            self.books.wait(now, if server.in_service { -1.0 } else { 0.0 });
            self.books.totals.max_lag = self.books.totals.max_lag.max(now - next.arrived);
            self.servers.start(now, index, next, &mut self.books);
        }
    }

    /// A replica is cut off, or a caller gives up or tries again.
    #[cold]
    fn interrupt(&mut self, now: Time) {
        if self.servers.next_cut <= now {
            return self.servers.cut(now, &mut self.books).into_iter().for_each(|(job, _)| self.fail(now, job.ticket));
        }
        match self.clients.act(now) {
            Some(Move::Retry(earlier)) => {
                self.books.totals.retries += 1.0;
                let size = self.luck.gamma(self.workload.service_cv) as f32;
                self.attempt(now, earlier, size);
            }
            Some(Move::GiveUp) => self.books.step.flows.failed += 1.0,
            None => {}
        }
    }
}

impl Traffic for Requests<'_> {
    fn reclass(&mut self, id: Id, _: Option<Class>, to: Class) {
        self.servers.reclass(id, to);
    }

    fn leave(&mut self, now: Time, id: Id, _: Class, exit: Exit) -> Span {
        self.servers.leave(now, id, exit);
        Span::ZERO
    }

    fn settle(&mut self, conditions: Conditions) -> Step {
        let rate = Curve::new(self.scenario, self.seed).first_rate();
        let (span, mut step) = (settling_time(self.scenario, rate, self.service.queue), Step::default());
        let to_come =
            std::mem::replace(&mut self.arrivals, Arrivals::before_the_run(self.scenario, self.seed, rate, span * 2));
        self.advance(Time::ZERO - span * 2, Time::ZERO - span, conditions, &mut step);
        self.advance(Time::ZERO - span, Time::ZERO, conditions, &mut step);
        (self.arrivals, self.clients.rules) = (to_come, self.service.retries);
        step.per_second()
    }

    fn advance(&mut self, from: Time, until: Time, conditions: Conditions, step: &mut Step) {
        if self.servers.needs_tuning(conditions) {
            self.servers.tune(from, conditions, 1.0);
            self.fill_slots(from);
        }
        self.drop_the_abandoned(from);
        let queued: usize = self.servers.serving().map(|(_, index, _)| self.servers.queues[index].len()).sum();
        self.books.open(from, until, (queued + self.held.len()) as f64);
        self.servers.carry_on(from, &mut self.books);
        loop {
            let other = self.clients.next.min(self.servers.next_cut).min(until);
            let now = self.servers.running.next().min(self.arrivals.next).min(other);
            if now >= until {
                break;
            } else if let Some((index, job)) = self.servers.finish(now) {
                self.finish(now, index, job);
            } else if now < other {
                self.arrivals.pop();
                self.books.step.flows.offered += 1.0;
                let size = self.sizes.next();
                self.attempt(now, 0, size);
            } else {
                self.interrupt(now);
            }
        }
        self.servers.sum_up(&mut self.books);
        *step = self.books.close();
        let slots = f64::from(self.workload.concurrency);
        let capacity: f64 = self.servers.serving().map(|(_, _, server)| slots / server.seconds).sum();
        if capacity > 0.0 {
            (step.flows.lag, step.usage.lag) = (step.flows.backlog / capacity, step.usage.waiting / capacity);
        }
        if let Some(oldest) = self.held.front() {
            step.flows.lag = (until - oldest.arrived).min(self.service.timeout).seconds();
            step.usage.lag = step.flows.lag * step.seconds;
        }
    }

    fn pending(&self) -> f64 {
        self.clients.pending() as f64
    }

    fn held(&self, id: Id, _: Class) -> f64 {
        self.servers.get(id).map_or(0.0, |server| server.load.into())
    }

    fn turns_away(&self, id: Id, _: Class, timeout: Span) -> f64 {
        let slots = self.workload.concurrency;
        let turned = self.servers.get(id).is_some_and(|server| {
            let wait = f64::from((server.load + 1).saturating_sub(slots)) * server.seconds / f64::from(slots);
            server.load == slots + self.service.queue || wait > timeout.seconds()
        });
        f64::from(u8::from(turned))
    }

    fn idlest(&self) -> Option<Id> {
        self.servers.idlest()
    }

    fn take_totals(&mut self) -> Totals {
        self.books.take_totals()
    }
}
