//! Services that call each other, in the `request` engine.
//!
//! A request does its own work and then makes its calls. It stays on its replica until the last has ended, so
//! back-pressure needs no formula. Events at the same instant run in this order: those of the services, callers first;
//! then retries and timeouts; then arrivals.

use std::collections::VecDeque;
use std::sync::Arc;

use slab::Slab;

use super::agenda::Agenda;
use super::arrivals::{Arrivals, ClientLoad};
use super::clients::{Attempt, AttemptId, ClientAction, Clients};
use super::servers::{Job, settling_time};
use super::station::Station;
use super::users::Users;
use crate::measure::record::Totals;
use crate::random::{RandomSource, RandomStream};
use crate::scenario::Scenario;
use crate::scenario::call::CallKind;
use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::workload::{Arrivals as Spacing, Retries};
use crate::sim::topology::{Edge, Member, Topology};
use crate::sim::traffic::{CallStep, LoadFactors, Repeat, ServiceTraffic, Step, Traffic};
use crate::units::{Span, Time};

/// The index of a [`Caller`]. A request from a client has none, and any value will do.
type CallerId = u32;

pub(super) struct RequestGraph {
    topology: Arc<Topology>,
    stations: Vec<Station>,
    /// One for each edge, and then one for each of `sources`.
    inflows: Vec<Inflow>,
    sources: Vec<Source>,
    edges: Vec<EdgeState>,
    calls: Vec<CallStep>,
    /// The attempts that are at a service, by the `attempt` of their job.
    visits: Slab<Visit>,
    callers: Slab<Caller>,
    /// Calls that have just ended, as (edge, caller, whether the call succeeded). Handling them in turn avoids recursion.
    ended_calls: VecDeque<(usize, CallerId, bool)>,
    /// The stations, then the inflows, then the sources.
    agenda: Agenda,
    /// How long to simulate before t = 0, twice over.
    settling_time: Span,
    step_end: Time,
}

/// The requests to one service that share a timeout and a retry budget: those of one call, or of one kind of client.
struct Inflow {
    to: usize,
    clients: Clients<CallerId>,
    retries: Option<Retries>,
}

enum Source {
    Open(ClientLoad, Box<Arrivals>),
    Users(Box<Users>),
}

struct EdgeState {
    /// Rounds a fractional `per_request`.
    rng: RandomStream,
    /// The calls that are at the callee, or stalled by it.
    outstanding: f64,
    /// The connection pool of each of the caller's servers.
    pools: Vec<Pool>,
    /// The callers that a full vertex of a stream job has stalled.
    stalled: VecDeque<CallerId>,
}

#[derive(Default)]
struct Pool {
    in_use: u32,
    waiting: VecDeque<CallerId>,
}

struct Visit {
    inflow: usize,
    attempt: AttemptId,
}

/// A request that has done its own work, and is making its calls.
struct Caller {
    member: usize,
    server: usize,
    job: Job,
    /// The first edge that it has not begun.
    next_edge: usize,
    /// The calls still to be made, one after another, on the edge before `next_edge`.
    repeats_left: u32,
    outstanding: u32,
    has_failed: bool,
    /// Whether its replica was killed. The record stays until its calls have ended.
    is_killed: bool,
}

impl RequestGraph {
    /// `stations` has one for each member. `seed` is the run's seed.
    pub fn new(scenario: &Arc<Scenario>, topology: Arc<Topology>, stations: Vec<Station>, seed: u64) -> Self {
        let (mut inflows, mut edges, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        for (index, Edge { from, to, call }) in topology.edges.iter().enumerate() {
            let caller = &topology.members[*from];
            let mut rng = RandomStream::new(caller.spec.seed(seed), RandomSource::Calls(index - caller.outgoing.start));
            let mut clients = Clients::new(call.timeout, rng.below(u32::MAX).into());
            clients.earned_at = Some(Time::ZERO);
            inflows.push(Inflow { to: *to, clients, retries: call.retries });
            edges.push(EdgeState { rng, outstanding: 0.0, pools: Vec::new(), stalled: VecDeque::new() });
        }
        for (to, Member { id, spec, .. }) in topology.members.iter().enumerate() {
            let Some(workload) = spec.workload.as_service() else { continue };
            for (index, think) in spec.think_times().into_iter().enumerate() {
                let clients = Clients::new(workload.timeout, spec.seed(seed).wrapping_add(index as u64));
                inflows.push(Inflow { to, clients, retries: workload.retries });
                let (load, is_random) =
                    (ClientLoad::new(scenario, *id, seed), spec.workload.arrivals == Spacing::Poisson);
                let rng = is_random.then(|| RandomStream::new(spec.seed(seed), RandomSource::Think(index)));
                let arrivals = load.arrivals();
                sources.push(match think {
                    Some(time) => {
                        Source::Users(Users::new(LoadCursor::of_clients(scenario, *id, think, seed), time, rng).into())
                    }
                    None => Source::Open(load, arrivals.into()),
                });
            }
        }
        let settling_time = |Member { id, spec, .. }: &Member| {
            let queue = spec.workload.as_service().map_or(0, |service| service.queue);
            settling_time(spec, LoadCursor::new(scenario, *id, seed).first_rate(), queue)
        };
        Self {
            agenda: Agenda::new(stations.len() + inflows.len() + sources.len()),
            calls: vec![CallStep::default(); edges.len()],
            settling_time: topology.members.iter().map(settling_time).fold(Span::ZERO, Span::max),
            topology,
            stations,
            inflows,
            sources,
            edges,
            visits: Slab::new(),
            callers: Slab::new(),
            ended_calls: VecDeque::new(),
            step_end: Time::ZERO,
        }
    }

    fn process_event(&mut self, now: Time, source: usize) {
        let Some(inflow) = source.checked_sub(self.stations.len()) else { return self.process_station(now, source) };
        let Some(source) = inflow.checked_sub(self.inflows.len()) else { return self.process_inflow(now, inflow) };
        let is_request = match &mut self.sources[source] {
            Source::Open(_, arrivals) => {
                arrivals.pop();
                true
            }
            Source::Users(users) => users.process_event(now),
        };
        if is_request {
            self.send(now, self.edges.len() + source, Attempt::first(0), false);
        }
        self.reschedule_source(source);
    }

    fn process_station(&mut self, now: Time, member: usize) {
        if self.stations[member].servers().next_kill <= now {
            self.kill_callers(now, member);
        }
        let finished = match &mut self.stations[member] {
            Station::Service(service) => service.servers.finish(now).or_else(|| {
                service
                    .expired
                    .extend(service.servers.kill_due(now, &mut service.stats).into_iter().map(|(job, _)| job));
                None
            }),
            Station::Queue(queue) => queue.process_event(now),
        };
        match finished {
            Some((server, job)) if self.topology.members[member].outgoing.is_empty() => {
                self.answer(now, member, server, job, true)
            }
            Some((server, job)) => {
                self.stations[member].block(now, server);
                let next_edge = self.topology.members[member].outgoing.start;
                let caller = Caller {
                    member,
                    server,
                    job,
                    next_edge,
                    repeats_left: 0,
                    outstanding: 0,
                    has_failed: false,
                    is_killed: false,
                };
                let id = self.callers.insert(caller);
                self.proceed(now, id as CallerId);
            }
            None => self.tidy(now, member),
        }
        self.reschedule_station(now, member);
    }

    /// Fails the attempts that a service has dropped, or resumes the callers that a vertex now has room for.
    fn tidy(&mut self, now: Time, member: usize) {
        match &mut self.stations[member] {
            Station::Service(service) => {
                std::mem::take(&mut service.expired).into_iter().for_each(|job| self.reject(now, job))
            }
            Station::Queue(queue) if !queue.is_full() => {
                for &edge in &self.topology.members[member].incoming {
                    self.ended_calls.extend(self.edges[edge].stalled.drain(..).map(|caller| (edge, caller, true)));
                }
            }
            Station::Queue(_) => {}
        }
    }

    /// Ends the requests that wait for their calls on servers whose grace period is over.
    #[cold]
    fn kill_callers(&mut self, now: Time, member: usize) {
        let due = self.stations[member].servers().due_to_be_killed(now);
        for (_, caller) in self.callers.iter_mut().filter(|(_, caller)| caller.member == member && !caller.is_killed) {
            let Some(&on_termination) = due.get(&caller.server) else { continue };
            caller.is_killed = true;
            match &mut self.stations[member] {
                Station::Service(service) => service.expired.push(caller.job),
                Station::Queue(queue) => queue.lose(now, caller.job, on_termination),
            }
        }
    }

    fn process_inflow(&mut self, now: Time, inflow: usize) {
        match self.inflows[inflow].clients.process_due(now) {
            Some(ClientAction::Retry(attempt)) => self.send(now, inflow, attempt, true),
            Some(ClientAction::GiveUp(caller)) => self.end_request(now, inflow, caller, false),
            None => {}
        }
        self.reschedule_inflow(inflow);
    }

    /// Sends one attempt to a service.
    fn send(&mut self, now: Time, inflow: usize, attempt: Attempt<CallerId>, is_retry: bool) {
        let Inflow { to, ref mut clients, .. } = self.inflows[inflow];
        let Station::Service(service) = &mut self.stations[to] else {
            unreachable!("a queue gets items, not attempts")
        };
        let visit = self.visits.insert(Visit { inflow, attempt: clients.send(now, attempt) });
        let job = Job {
            arrived: now,
            size: if is_retry { service.retry() } else { service.offer() },
            attempt: visit as AttemptId,
        };
        if !service.admit(now, job) {
            self.reject(now, job);
        }
        self.reschedule_station(now, to);
        self.reschedule_inflow(inflow);
    }

    /// Fails one attempt at a service.
    fn reject(&mut self, now: Time, job: Job) {
        let Visit { inflow, attempt } = self.visits.remove(job.attempt as usize);
        if let Some(caller) = self.inflows[inflow].clients.fail(now, attempt) {
            self.end_request(now, inflow, caller, false);
        }
        self.reschedule_inflow(inflow);
    }

    /// Takes a request that has ended off its server, and gives its answer to whoever still waits for it.
    fn answer(&mut self, now: Time, member: usize, server: usize, job: Job, is_success: bool) {
        let service = match &mut self.stations[member] {
            Station::Service(service) => service,
            Station::Queue(queue) => return queue.release(now, server, job, is_success),
        };
        let Visit { inflow, attempt } = self.visits[job.attempt as usize];
        let served = if is_success { self.inflows[inflow].clients.close(attempt) } else { None };
        service.stats.record_answer(now - job.arrived, served.map(|attempt| attempt.earlier_seconds));
        if served.is_none() {
            service.waste(server, job);
        }
        service.release(now, server);
        match served {
            Some(attempt) => {
                self.visits.remove(job.attempt as usize);
                self.end_request(now, inflow, attempt.owner, true);
            }
            None => self.reject(now, job),
        }
    }

    /// Tells a caller or a user that their request has been served, or has no retry left.
    fn end_request(&mut self, now: Time, inflow: usize, caller: CallerId, is_served: bool) {
        self.stations[self.inflows[inflow].to].stats().step.traffic.failed += f64::from(u8::from(!is_served));
        let Some(source) = inflow.checked_sub(self.edges.len()) else {
            return self.ended_calls.push_back((inflow, caller, is_served));
        };
        if let Source::Users(users) = &mut self.sources[source] {
            users.stop_waiting(now);
            self.reschedule_source(source);
        }
    }

    fn end_call(&mut self, now: Time, edge: usize, id: CallerId, is_served: bool) {
        self.add_outstanding(now, edge, -1.0);
        self.calls[edge].failed += f64::from(u8::from(!is_served));
        let caller = &mut self.callers[id as usize];
        caller.outstanding -= 1;
        caller.has_failed |= !is_served && self.topology.edges[edge].call.kind == CallKind::Blocking;
        if let Some(pool) = self.edges[edge].pools.get_mut(caller.server) {
            match pool.waiting.pop_front() {
                Some(next) => self.begin_call(now, edge, next),
                None => pool.in_use -= 1,
            }
        }
        self.proceed(now, id);
    }

    /// Makes a request's next calls until it has to wait, or answers it if it has none left or has failed.
    fn proceed(&mut self, now: Time, id: CallerId) {
        while let caller @ Caller { outstanding: 0, .. } = &mut self.callers[id as usize] {
            let is_done =
                caller.repeats_left == 0 && caller.next_edge == self.topology.members[caller.member].outgoing.end;
            if is_done || caller.has_failed || caller.is_killed {
                let Caller { member, server, job, has_failed, is_killed, .. } = self.callers.remove(id as usize);
                if !is_killed {
                    self.stations[member].unblock(now, server);
                    self.answer(now, member, server, job, !has_failed);
                    self.reschedule_station(now, member);
                }
                return;
            } else if caller.repeats_left > 0 {
                caller.repeats_left -= 1;
                let edge = caller.next_edge - 1;
                self.make_call(now, edge, id);
            } else {
                self.begin_stage(now, id);
            }
        }
    }

    /// Begins a request's next call, with any that are made at the same time.
    fn begin_stage(&mut self, now: Time, id: CallerId) {
        for edge in self.callers[id as usize].next_edge.. {
            let call = self.topology.edges[edge].call;
            let (whole, fraction) = (call.per_request as u32, call.per_request - f64::from(call.per_request as u32));
            let count = whole + u32::from(fraction > 0.0 && self.edges[edge].rng.chance(fraction));
            self.callers[id as usize].next_edge = edge + 1;
            match call.is_parallel {
                true => (0..count).for_each(|_| self.make_call(now, edge, id)),
                false => self.callers[id as usize].repeats_left = count,
            }
            if !self.topology.edges.get(edge + 1).is_some_and(|next| call.is_made_with(&next.call)) {
                return;
            }
        }
    }

    fn make_call(&mut self, now: Time, edge: usize, id: CallerId) {
        let Edge { to, ref call, .. } = self.topology.edges[edge];
        let (pool_size, caller) = (call.pool, &mut self.callers[id as usize]);
        if let Station::Queue(queue) = &mut self.stations[to] {
            queue.push(now);
            self.calls[edge].made += 1.0;
            if call.kind == CallKind::Stream && queue.is_full() {
                caller.outstanding += 1;
                self.edges[edge].stalled.push_back(id);
                self.add_outstanding(now, edge, 1.0);
            }
            return self.reschedule_station(now, to);
        }
        caller.outstanding += 1;
        let server = caller.server;
        if let Some(size) = pool_size {
            let pools = &mut self.edges[edge].pools;
            pools.resize_with(pools.len().max(server + 1), Pool::default);
            if pools[server].in_use == size {
                return pools[server].waiting.push_back(id);
            }
            pools[server].in_use += 1;
        }
        self.begin_call(now, edge, id);
    }

    fn begin_call(&mut self, now: Time, edge: usize, caller: CallerId) {
        self.calls[edge].made += 1.0;
        self.add_outstanding(now, edge, 1.0);
        self.send(now, edge, Attempt::first(caller), false);
    }

    fn add_outstanding(&mut self, now: Time, edge: usize, change: f64) {
        self.edges[edge].outstanding += change;
        self.calls[edge].seconds += change * (self.step_end - now).approx_seconds();
    }

    fn reschedule_station(&mut self, now: Time, member: usize) {
        self.agenda.set(member, self.stations[member].next_event(now));
    }

    fn reschedule_inflow(&mut self, inflow: usize) {
        self.agenda.set(self.stations.len() + inflow, self.inflows[inflow].clients.next);
    }

    fn reschedule_source(&mut self, source: usize) {
        let next = match &self.sources[source] {
            Source::Open(_, arrivals) => arrivals.next,
            Source::Users(users) => users.next_event(),
        };
        self.agenda.set(self.stations.len() + self.inflows.len() + source, next);
    }

    fn end_calls(&mut self, now: Time) {
        while let Some((edge, caller, is_served)) = self.ended_calls.pop_front() {
            self.end_call(now, edge, caller, is_served);
        }
    }
}

impl Traffic for RequestGraph {
    fn service(&self, member: usize) -> &dyn ServiceTraffic {
        match &self.stations[member] {
            Station::Service(service) => &**service,
            Station::Queue(queue) => &**queue,
        }
    }

    fn service_mut(&mut self, member: usize) -> &mut dyn ServiceTraffic {
        match &mut self.stations[member] {
            Station::Service(service) => &mut **service,
            Station::Queue(queue) => &mut **queue,
        }
    }

    fn init_steady_state(&mut self, factors: &[LoadFactors], steps: &mut [Step]) {
        let span = self.settling_time;
        for source in &mut self.sources {
            match source {
                Source::Open(load, arrivals) => **arrivals = load.warmup_arrivals(load.first_rate(), span * 2),
                Source::Users(users) => users.begin_warm_up(Time::ZERO - span * 2),
            }
        }
        for (station, &factors) in self.stations.iter_mut().zip(factors) {
            if let Station::Queue(queue) = station {
                queue.begin_warm_up(span * 2, factors);
            }
        }
        self.warm_up(span, factors, steps);
        for source in &mut self.sources {
            if let Source::Open(load, arrivals) = source {
                **arrivals = load.arrivals();
            }
        }
        for ((station, &factors), step) in self.stations.iter_mut().zip(factors).zip(steps) {
            if let Station::Queue(queue) = station {
                queue.end_warm_up(factors, step);
            }
        }
        // Retries start only now, so that no run starts in a retry storm.
        self.inflows.iter_mut().for_each(|inflow| inflow.clients.retry_config = inflow.retries);
    }

    fn advance(&mut self, from: Time, until: Time, factors: &[LoadFactors], steps: &mut [Step]) -> Repeat {
        self.step_end = until;
        self.stations.iter_mut().zip(factors).for_each(|(station, &factors)| station.begin_step(from, until, factors));
        for (call, edge) in self.calls.iter_mut().zip(&self.edges) {
            *call = CallStep { seconds: edge.outstanding * (until - from).seconds(), ..CallStep::default() };
        }
        (0..self.sources.len()).for_each(|source| self.reschedule_source(source));
        for member in 0..self.stations.len() {
            self.tidy(from, member);
            self.reschedule_station(from, member);
        }
        self.end_calls(from);
        while let (now, source) = self.agenda.next()
            && now < until
        {
            self.process_event(now, source);
            self.end_calls(now);
        }
        self.stations.iter_mut().zip(steps).for_each(|(station, step)| *step = station.end_step(from));
        Repeat::NEVER
    }

    fn calls(&self) -> &[CallStep] {
        &self.calls
    }

    fn quiet_until(&self, member: usize, now: Time) -> Time {
        if self.pending(member) > 0.0 { now } else { Time::NEVER }
    }

    fn pending(&self, member: usize) -> f64 {
        match &self.stations[member] {
            Station::Service(_) => {
                self.inflows.iter().filter(|it| it.to == member).map(|it| it.clients.pending() as f64).sum()
            }
            Station::Queue(queue) => {
                queue.unblocked_items() + queue.servers.all.iter().map(|it| f64::from(it.blocked)).sum::<f64>()
            }
        }
    }

    fn take_totals(&mut self, member: usize) -> Totals {
        self.stations[member].stats().take_totals()
    }
}
