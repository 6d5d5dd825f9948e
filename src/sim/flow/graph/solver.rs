//! Finds the rates and the response times of one step, which depend on each other.
//!
//! Rates pass from callers to callees, and responses pass back, until a round changes nothing. The search starts from the
//! last step's answer, so a retry storm stays in the state that it is in. Only what a change reaches is worked out again.

use std::sync::Arc;

use super::convergence::Tolerance;
use super::full_queue::Population;
use super::inflow::Inflow;
use super::node::Node;
use super::permits::{Limit, PermitUse, PermitWait, Permits};
use super::stage;
use crate::scenario::call::{Call, CallKind};
use crate::sim::flow::moments::{Moments, NEGLIGIBLE, Outcome};
use crate::sim::flow::trial::station::Response;
use crate::sim::topology::{Edge, Topology};
use crate::units::FastMinMax;

const MAX_ROUNDS: usize = 60;

/// How weakly free slots constrain the queues behind them, as fitted to the `request` engine.
const FREE_SLOT_WEIGHT: f64 = 4.0;

pub(super) struct Solver {
    pub topology: Arc<Topology>,
    pub nodes: Vec<Node>,
    /// One for each edge, and then one for each kind of client.
    pub inflows: Vec<Inflow>,
    pub links: Vec<Link>,
    /// One for each of the inflows that are not edges.
    pub clients: Vec<Clients>,
}

/// The caller's side of an edge.
pub(super) struct Link {
    pool: Option<Permits>,
    pool_wait: PermitWait,
    /// The calls that are made for each request that starts.
    per_request: f64,
    /// The part of the caller's `variance_in_slots` that is at this callee.
    variance: f64,
    elasticity: f64,
    /// The most of these calls that can be outstanding.
    population: Population,
    /// The calls per second that the callee lets a vertex of a stream job make.
    pub allowed_rate: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Clients {
    /// The number of users or, without `think_seconds`, the requests per second.
    pub load: f64,
    pub think_seconds: Option<f64>,
}

impl Link {
    pub fn new(Edge { from, call, .. }: &Edge, topology: &Topology) -> Self {
        let contenders = at_once(call) * f64::from(topology.members[*from].spec.threads());
        Self {
            pool: call.pool.filter(|_| call.waits()).and_then(|size| Permits::new(size, contenders)),
            pool_wait: PermitWait::default(),
            per_request: call.per_request,
            variance: 0.0,
            elasticity: 0.0,
            population: Population::UNLIMITED,
            allowed_rate: f64::INFINITY,
        }
    }
}

impl Solver {
    /// Returns whether it found rates that agree.
    pub fn solve(&mut self, seconds: f64) -> bool {
        self.nodes.iter_mut().for_each(|node| node.begin_search(seconds));
        for round in 0..MAX_ROUNDS {
            if !self.pass_rates_on(seconds, Tolerance::in_round(round)) {
                return true;
            }
            self.pass_responses_back();
        }
        !self.pass_rates_on(seconds, Tolerance::in_round(MAX_ROUNDS))
    }

    /// Returns whether any service has something new to tell its callers.
    fn pass_rates_on(&mut self, seconds: f64, tolerance: Tolerance) -> bool {
        let mut has_changed = false;
        for (node, member) in self.nodes.iter_mut().zip(&self.topology.members) {
            let (mut rate, mut weighted_elasticity, mut population) = (0.0, 0.0, Population::exactly(0.0));
            let mut repeat_rate = 0.0;
            for &index in &node.inflows {
                let inflow = &mut self.inflows[index];
                let elasticity = match index.checked_sub(self.links.len()) {
                    Some(clients) => self.clients[clients].send(inflow, seconds),
                    None => self.links[index].elasticity,
                };
                rate += inflow.rate;
                let in_turn = self.topology.edges.get(index).filter(|edge| !edge.call.is_parallel);
                repeat_rate +=
                    in_turn.map_or(0.0, |edge| inflow.request_rate * (1.0 - 1.0 / edge.call.per_request).fast_max(0.0));
                // An attempt that has timed out stays at the service, and its sender is free to send another.
                let link = self.links.get(index).filter(|_| inflow.late < 1e-3);
                population = population + link.map_or(Population::UNLIMITED, |link| link.population);
                // A sender who has timed out no longer waits for the queue.
                weighted_elasticity += inflow.rate * inflow.rate * elasticity * (1.0 - inflow.late);
            }
            node.tolerance = tolerance;
            node.limit_overflow(population, repeat_rate / rate.fast_max(NEGLIGIBLE));
            node.offer(rate, if weighted_elasticity > 0.0 { weighted_elasticity / (rate * rate) } else { 0.0 });
            has_changed |= node.is_stale || node.must_publish || node.has_stale_calls;
            if member.outgoing.is_empty() {
                continue;
            }
            let started = node.started();
            for edge in member.outgoing.clone() {
                let (link, call) = (&mut self.links[edge], &self.topology.edges[edge].call);
                self.inflows[edge].send(started * link.per_request, seconds);
                if call.waits() {
                    link.elasticity = elasticity(node, link) / at_once(call);
                    link.population = population_of(node, link, &self.inflows[edge], at_once(call));
                }
                node.has_stale_calls |= (node.must_publish || node.is_stale) && link.pool.is_some();
            }
        }
        has_changed
    }

    fn pass_responses_back(&mut self) {
        for member in (0..self.nodes.len()).rev() {
            if std::mem::take(&mut self.nodes[member].has_stale_calls) {
                let calls = self.make_calls(member);
                let (call_seconds, pools) = self.pool_limit(member, calls.time().mean);
                let max_rate = self.apply_backpressure(member, call_seconds + pools.wait_seconds);
                self.nodes[member].set_calls(calls, call_seconds, pools, max_rate);
            }
            self.nodes[member].try_step();
            if std::mem::take(&mut self.nodes[member].must_publish) {
                self.publish(member);
            }
        }
    }

    /// Tells a service's clients and callers how it responds.
    fn publish(&mut self, member: usize) {
        let below = self.topology.members[member].outgoing.clone().map(|edge| self.links[edge].variance).sum::<f64>();
        let node = &mut self.nodes[member];
        let admitted = node.publish();
        node.variance_in_slots = node.working() + below;
        let (variance, rate, rejected) =
            (node.variance_in_slots + node.response.queue_variance, node.rate, node.response.rejected);
        let (keeps_backlog, shed_by) = (node.spec.workload.as_queue().is_some(), node.shed_by());
        for position in 0..self.nodes[member].inflows.len() {
            let index = self.nodes[member].inflows[position];
            let inflow = &mut self.inflows[index];
            if !keeps_backlog {
                inflow.respond(rejected, &admitted, shed_by);
            }
            if let Some(Edge { from, call, .. }) = self.topology.edges.get(index) {
                self.links[index].variance =
                    if call.waits() { variance * inflow.rate / rate.fast_max(NEGLIGIBLE) } else { 0.0 };
                self.nodes[*from].has_stale_calls |= call.kind != CallKind::Enqueue;
            }
        }
    }

    /// Works out what becomes of all the calls of one request, and how many of each it makes.
    fn make_calls(&mut self, member: usize) -> Outcome {
        let (outgoing, mut all) = (self.topology.members[member].outgoing.clone(), Outcome::INSTANT);
        // Calls that are made at once wait for connections together, and not each by its own chance.
        let (mut parallel, mut common_wait) = (Vec::new(), Moments::ZERO);
        for edge in outgoing {
            let (link, call) = (&mut self.links[edge], &self.topology.edges[edge].call);
            let mut outcome = self.inflows[edge].outcome;
            if let Some(pool) = &link.pool {
                let node = &self.nodes[member];
                let slots = f64::from(node.slots.count) * at_once(call);
                link.pool_wait = pool.wait(pool_use(call, &outcome), node.rate_per_replica() * link.per_request, slots);
                match call.is_parallel {
                    true => common_wait = common_wait + link.pool_wait.time.with_chance(call.per_request.fast_min(1.0)),
                    false => outcome = Outcome::certain(link.pool_wait.time).then(outcome),
                }
            }
            if call.kind == CallKind::Optional {
                outcome = Outcome::certain(outcome.time());
            }
            let reached = all.served.share;
            if call.is_parallel {
                link.per_request = reached * call.per_request;
                let pool = link.pool.as_ref().map_or(f64::INFINITY, |pool| pool.count);
                let (wait, last_calls) = stage::through_pool(outcome, call.per_request, pool);
                common_wait = common_wait + wait;
                parallel.push(last_calls);
                if !self.topology.edges.get(edge + 1).is_some_and(|next| call.is_made_with(&next.call)) {
                    let waited = all.then(Outcome::certain(std::mem::take(&mut common_wait)));
                    all = waited.then(stage::at_once(&std::mem::take(&mut parallel)));
                }
            } else {
                let (stage, made) = stage::in_turn(outcome, call.per_request);
                link.per_request = reached * made;
                all = all.then(stage);
            }
        }
        all
    }

    /// Takes the waits for connections out of the mean time of a request's calls, and finds the tightest pool.
    #[inline]
    fn pool_limit(&self, member: usize, mut call_seconds: f64) -> (f64, Limit) {
        let pooled = self.topology.members[member].outgoing.clone().filter_map(|edge| {
            let (link, call) = (&self.links[edge], &self.topology.edges[edge].call);
            Some((edge, link.pool.as_ref()?, link.per_request / at_once(call)))
        });
        call_seconds -=
            pooled.clone().map(|(edge, _, turns)| turns * self.links[edge].pool_wait.time.mean).sum::<f64>();
        let limits = pooled.filter(|&(.., turns)| turns > NEGLIGIBLE).map(|(edge, pool, turns)| {
            let call = &self.topology.edges[edge].call;
            let usage = pool_use(call, &self.inflows[edge].outcome);
            let cycle_seconds = (self.nodes[member].own_seconds() + call_seconds) / turns;
            // A request's use of the pool is the sum of that of all its calls.
            let hold_scv = (2.0 * usage.variability - at_once(call)) / (turns * at_once(call)).max(1.0);
            Limit { wait_seconds: turns * pool.longest_wait(usage, cycle_seconds), hold_scv, is_pool: true }
        });
        (call_seconds.fast_max(0.0), limits.fold(Limit::default(), Limit::or_tighter))
    }

    /// Works out the rate that a vertex of a stream job accepts. Returns the most that it may start if it is a source.
    #[inline]
    fn apply_backpressure(&mut self, member: usize, call_seconds: f64) -> f64 {
        if self.nodes[member].spec.workload.state().is_none() {
            return f64::INFINITY;
        }
        let (topology, mut max_rate) = (&self.topology, f64::INFINITY);
        let is_stream = |edge: &usize| topology.edges[*edge].call.kind == CallKind::Stream;
        for edge in topology.members[member].outgoing.clone().filter(is_stream) {
            let Edge { to, call, .. } = &topology.edges[edge];
            let (inputs, accepted) = (&topology.members[*to].incoming, self.nodes[*to].accepted_rate);
            let others =
                inputs.iter().filter(|&&other| other != edge).map(|&other| self.inflows[other].rate).sum::<f64>();
            // An input gets an even share, or what the others leave.
            self.links[edge].allowed_rate = (accepted - others).max(accepted / inputs.len() as f64);
            max_rate = max_rate.min(self.links[edge].allowed_rate / call.per_request);
        }
        let node = &mut self.nodes[member];
        let own_rate = node.capacity.slots / (node.own_seconds() + call_seconds) * (1.0 - 1e-3);
        let accepted = (own_rate - node.capacity.backlog / node.demand.seconds).clamp(0.0, max_rate);
        node.must_publish |= node.tolerance.differs(std::mem::replace(&mut node.accepted_rate, accepted), accepted);
        if topology.members[member].incoming.iter().any(is_stream) { f64::INFINITY } else { max_rate }
    }
}

impl Clients {
    /// Sets the inflow's rates. Returns the share by which they fall with each further request at the service.
    #[inline]
    fn send(self, inflow: &mut Inflow, seconds: f64) -> f64 {
        let Some(think_seconds) = self.think_seconds else {
            inflow.send(self.load, seconds);
            return 0.0;
        };
        inflow.send(self.load / (think_seconds + inflow.outcome.time().mean), seconds);
        1.0 / (inflow.request_rate * think_seconds).fast_max(0.01)
    }
}

/// The share by which a caller's rate falls with each further request that waits at one callee.
///
/// The share is one over the variance of the number of senders who are not at that callee. Their number is limited by the
/// caller's own senders, and by its slots and its pool to the extent that those are all in use.
#[inline]
fn elasticity(caller: &Node, link: &Link) -> f64 {
    let when_full = |saturation: f64, count: f64| saturation / (FREE_SLOT_WEIGHT * count * (1.0 - saturation) + 0.01);
    let senders =
        caller.demand.elasticity / (1.0 + caller.demand.elasticity * caller.response.queue_variance.fast_min(1e18));
    let outside = senders + when_full(caller.response.saturation.fast_min(1.0), caller.capacity.slots);
    let elasticity = outside / (1.0 + outside * (caller.variance_in_slots - link.variance).fast_max(0.0))
        + link
            .pool
            .as_ref()
            .map_or(0.0, |pool| when_full(link.pool_wait.delayed, pool.count * caller.capacity.replicas));
    // A smaller elasticity has no effect, and zero lets the callee use its quicker formulas.
    if elasticity > 1e-4 { elasticity } else { 0.0 }
}

/// The most calls that can be outstanding on a link: the caller's threads that do nothing else, or its connections.
#[inline]
fn population_of(caller: &Node, link: &Link, inflow: &Inflow, at_once: f64) -> Population {
    let (replicas, Response { jobs, waiting, .. }) = (caller.capacity.replicas, caller.response);
    let at_callee = inflow.request_rate * inflow.outcome.served.time.mean / at_once;
    let threads = Population::exactly(replicas * f64::from(caller.spec.threads()));
    let free = threads.or_smaller(caller.population.without(waiting, 0.0));
    let free = free.without(jobs - waiting - at_callee, caller.variance_in_slots - link.variance).times(at_once);
    link.pool.as_ref().map_or(free, |pool| free.or_smaller(Population::exactly(pool.count * replicas)))
}

/// How many of these calls one request has outstanding together.
#[inline]
fn at_once(call: &Call) -> f64 {
    if call.is_parallel { call.per_request.fast_max(1.0) } else { 1.0 }
}

fn pool_use(call: &Call, outcome: &Outcome) -> PermitUse {
    let hold = outcome.time();
    PermitUse { hold_seconds: hold.mean, variability: at_once(call).midpoint(hold.scv().min(4.0)) }
}
