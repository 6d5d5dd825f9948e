//! Services that call each other, in the `request` engine.
//!
//! A request does its own work and then makes its calls. It stays on its replica until the last has ended, so
//! back-pressure needs no formula. Events at the same instant run in this order: those of the services, callers first;
//! then retries and timeouts; then arrivals.

mod calls;

use std::collections::VecDeque;
use std::sync::Arc;

use slab::Slab;

use super::arrivals::{Arrivals, ClientLoad};
use super::clients::{Attempt, AttemptId, ClientAction, Clients};
use super::next_event::NextEvent;
use super::servers::{Job, settling_time};
use super::station::Station;
use super::users::Users;
use crate::measure::record::Totals;
use crate::random::{RandomSource, RandomStream};
use crate::scenario::Scenario;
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
    next_event: NextEvent,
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
            next_event: NextEvent::new(stations.len() + inflows.len() + sources.len()),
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
            Some((server, job)) => self.begin_calls(now, member, server, job),
            None => self.notify_senders(now, member),
        }
        self.reschedule_station(now, member);
    }

    /// Fails the attempts that a service has dropped, or resumes the callers that a vertex now has room for.
    fn notify_senders(&mut self, now: Time, member: usize) {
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

    fn reschedule_station(&mut self, now: Time, member: usize) {
        self.next_event.set(member, self.stations[member].next_event(now));
    }

    fn reschedule_inflow(&mut self, inflow: usize) {
        self.next_event.set(self.stations.len() + inflow, self.inflows[inflow].clients.next);
    }

    fn reschedule_source(&mut self, source: usize) {
        let next = match &self.sources[source] {
            Source::Open(_, arrivals) => arrivals.next,
            Source::Users(users) => users.next_event(),
        };
        self.next_event.set(self.stations.len() + self.inflows.len() + source, next);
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
            self.notify_senders(from, member);
            self.reschedule_station(from, member);
        }
        self.end_calls(from);
        while let (now, source) = self.next_event.next()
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
