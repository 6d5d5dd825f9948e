//! A service, request by request: the balancer, and a queue at each replica.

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
            books,
        }
    }

    #[inline(always)]
    fn attempt(&mut self, now: Time, earlier: u32, size: f32) {
        let job = Job { arrived: now, size, ticket: self.clients.send(now, earlier) };
        self.books.step.usage.attempts += 1.0;
        let group = usize::from(!self.rotas[1].is_empty() && self.goes_to_the_hot());
        let Some(index) = self.rotas[group].choose(&mut self.luck) else { return self.fail(now, job.ticket) };
        let server = &mut self.servers.all[index];
        if server.class.broken || server.load >= self.workload.concurrency + self.service.queue {
            return self.fail(now, job.ticket);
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
        let (server, awaited) = (&mut self.servers.all[index], self.clients.close(job.ticket).is_some());
        self.books.answer(now - job.arrived, awaited);
        if !awaited {
            self.books.totals.lost_work += f64::from(job.size) * server.seconds;
        }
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
            for (rota, hot) in self.rotas.iter_mut().zip([false, true]) {
                rota.renew(self.servers.loads(|class| class.hot == hot));
            }
        }
        self.books.open(
            from,
            until,
            self.servers.serving().map(|(_, index, _)| self.servers.queues[index].len() as f64).sum(),
        );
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
