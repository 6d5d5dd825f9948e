//! Services that call each other, and clients who wait, in the `flow` engine. `docs/model/services.md` gives the method.

mod convergence;
mod dispersion;
mod full_queue;
mod inflow;
mod latency;
mod node;
mod permits;
mod solver;
mod stage;

use std::ops::Range;
use std::sync::Arc;

use crate::measure::record::Totals;
use crate::scenario::Scenario;
use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::workload::Retries;
use crate::sim::topology::{Member, Topology};
use crate::sim::traffic::{CallStep, LoadFactors, Repeat, ServiceTraffic, Step, Traffic};
use crate::units::{Span, Time};
use inflow::Inflow;
use node::Node;
use solver::{Clients, Link, Solver};

/// The most that a queue may change in one step, as a share of its length and its slots.
const MAX_CHANGE: f64 = 0.25;
/// The shortest step to take when a queue changes fast.
const SHORTEST_STEP: Span = Span::of_seconds(1);
/// The shortest step to try when the solver does not converge.
const SHORTEST_RETRIED_STEP: Span = Span::of_millis(100);

pub(super) struct FlowGraph {
    solver: Solver,
    /// The load of each of the solver's clients.
    loads: Vec<LoadCursor>,
    /// The retries of each of the solver's inflows.
    retries: Vec<Option<Retries>>,
    calls: Vec<CallStep>,
    /// How long the next step may be, by how fast queues changed in the last.
    longest_step: Span,
    /// For each member, the totals that its station does not keep.
    totals: Vec<Totals>,
}

impl FlowGraph {
    /// `seed` is the run's seed.
    pub fn new(scenario: &Scenario, topology: Arc<Topology>, seed: u64) -> Self {
        let edges = &topology.edges;
        let mut inflows = Vec::from_iter(edges.iter().map(|edge| Inflow::new(edge.call.timeout, false)));
        let mut retries = Vec::from_iter(edges.iter().map(|edge| edge.call.retries));
        let (mut nodes, mut clients, mut loads) = (Vec::new(), Vec::new(), Vec::new());
        let client_rate = |Member { id, spec, .. }: &Member| {
            let rate = |think: Option<Span>| {
                let load = LoadCursor::of_clients(scenario, *id, think, seed).first_rate();
                think.map_or(load, |think| load / (think.seconds() + spec.idle_seconds()))
            };
            spec.think_times().into_iter().map(rate).sum()
        };
        let dispersions = dispersion::of_members(&topology, &Vec::from_iter(topology.members.iter().map(client_rate)));
        for (Member { id, spec, incoming, .. }, dispersion) in topology.members.iter().zip(dispersions) {
            let node = nodes.push_mut(Node::new(spec, incoming.iter().map(|&edge| &edges[edge].call), dispersion));
            node.inflows.clone_from(incoming);
            let service = spec.workload.as_service();
            for think in spec.think_times() {
                node.inflows.push(inflows.len());
                inflows.push(Inflow::new(service.map_or(Span::LONGEST, |service| service.timeout), think.is_none()));
                retries.push(service.and_then(|service| service.retries));
                clients.push(Clients { load: 0.0, think_seconds: think.map(Span::seconds) });
                loads.push(LoadCursor::of_clients(scenario, *id, think, seed));
            }
            node.latency.timeout_seconds =
                node.inflows.iter().map(|&it| inflows[it].timeout_seconds).fold(0.0, f64::max);
        }
        Self {
            calls: vec![CallStep::default(); edges.len()],
            totals: nodes.iter().map(|_| Totals::default()).collect(),
            solver: Solver {
                links: edges.iter().map(|edge| Link::new(edge, &topology)).collect(),
                nodes,
                inflows,
                clients,
                topology,
            },
            loads,
            retries,
            longest_step: Span::LONGEST,
        }
    }

    fn prepare(&mut self, now: Time, factors: &[LoadFactors]) {
        self.solver.nodes.iter_mut().zip(factors).for_each(|(node, &factors)| node.prepare(now, factors));
    }

    /// Solves the longest step from `from` that is accurate, and returns where it ends.
    fn solve(&mut self, from: Time, mut until: Time) -> Time {
        loop {
            self.solver
                .clients
                .iter_mut()
                .zip(&self.loads)
                .for_each(|(clients, load)| clients.load = load.mean(from, until));
            let length = until - from;
            let is_solved = self.solver.solve(length.seconds());
            let change = self.solver.nodes.iter().map(|node| node.response.change).fold(0.0, f64::max);
            let shortest = if is_solved { SHORTEST_STEP } else { SHORTEST_RETRIED_STEP };
            if (is_solved && change <= MAX_CHANGE) || length <= shortest {
                self.longest_step =
                    Span::nearest(0.8 * MAX_CHANGE * length.seconds() / change.max(1e-9)).max(SHORTEST_STEP);
                *self.totals[0].unsolved_seconds.get_or_insert(0.0) += if is_solved { 0.0 } else { length.seconds() };
                return until;
            }
            until = from + (length / 4).max(shortest);
            self.solver.nodes.iter_mut().for_each(|node| node.is_stale = true);
        }
    }

    /// Takes the step that has been solved. Returns whether a further step would be the same.
    fn commit(&mut self, during: Range<Time>, steps: &mut [Step]) -> bool {
        let (Solver { nodes, inflows, .. }, seconds) = (&mut self.solver, (during.end - during.start).seconds());
        let mut is_steady = true;
        for (node, step) in nodes.iter_mut().zip(steps) {
            node.commit(during.clone(), step);
            is_steady &= node.response.is_steady && step.noise_unchanged;
            let traffic = &mut step.traffic;
            if node.spec.workload.as_queue().is_some() {
                let failed = traffic.served * node.calls.failed.share;
                (traffic.served, traffic.failed, traffic.slow) =
                    (traffic.served - failed, traffic.failed + failed, traffic.slow * node.calls.served.share);
                continue;
            }
            (traffic.offered, traffic.served, traffic.failed) = (0.0, 0.0, 0.0);
            for &index in &node.inflows {
                let inflow = &mut inflows[index];
                let (served, is_same) =
                    inflow.commit(seconds, step.in_system, node.rate * (1.0 - node.response.rejected));
                traffic.offered += inflow.request_rate * seconds;
                traffic.served += served;
                traffic.failed += inflow.failure_rate * seconds;
                is_steady &= is_same;
            }
            let slow_rate = |limit| node.inflows.iter().map(|&index| inflows[index].slow_rate(limit)).sum();
            traffic.slow = seconds
                * *node.slow_rate.get_or_insert_with(|| node.spec.latency_limit_seconds().map_or(0.0, slow_rate));
        }
        self.record_calls(seconds);
        self.add_repeats(seconds);
        is_steady
    }

    fn record_calls(&mut self, seconds: f64) {
        let Solver { topology, nodes, inflows, links, .. } = &self.solver;
        for (((call, inflow), link), edge) in self.calls.iter_mut().zip(inflows).zip(links).zip(&topology.edges) {
            let made = inflow.request_rate * seconds;
            let waited = match inflow.request_rate >= 0.99 * link.allowed_rate {
                // Under backpressure, every slot that is not working is stalled.
                true => {
                    nodes[edge.from].capacity.slots * seconds
                        - made / edge.call.per_request * nodes[edge.from].own_seconds()
                }
                false => made * inflow.outcome.time().mean,
            };
            *call = CallStep { made, failed: inflow.failure_rate * seconds, seconds: waited };
        }
    }
}

impl Traffic for FlowGraph {
    fn service(&self, member: usize) -> &dyn ServiceTraffic {
        self.solver.nodes[member].station.traffic()
    }

    fn service_mut(&mut self, member: usize) -> &mut dyn ServiceTraffic {
        self.solver.nodes[member].station.traffic_mut()
    }

    fn init_steady_state(&mut self, factors: &[LoadFactors], steps: &mut [Step]) {
        self.solver
            .clients
            .iter_mut()
            .zip(&mut self.loads)
            .for_each(|(clients, load)| clients.load = load.first_rate());
        // Each long step starts nearer to the steady state, which the search needs if that is far from empty.
        for seconds in [1.0, 10.0, 100.0, 1e4, 1e4] {
            self.prepare(Time::ZERO, factors);
            self.solver.solve(seconds);
            for node in &mut self.solver.nodes {
                node.station.commit_steady_state(&node.demand);
                node.update_slots();
            }
        }
        let Solver { nodes, inflows, .. } = &mut self.solver;
        for node in nodes.iter() {
            let admitted_rate = node.rate * (1.0 - node.response.rejected);
            node.inflows.iter().for_each(|&index| _ = inflows[index].commit(1e4, node.response.jobs, admitted_rate));
        }
        self.prepare(Time::ZERO, factors);
        self.solver.solve(1.0);
        self.commit(Time::ZERO - Span::of_seconds(1)..Time::ZERO, steps);
        for (node, step) in self.solver.nodes.iter_mut().zip(steps) {
            node.station.drop_backlog(step);
            node.is_stale = true;
        }
        // Retries start only now, so that no run starts in a retry storm.
        for (inflow, retries) in self.solver.inflows.iter_mut().zip(&self.retries) {
            retries.iter().for_each(|&retries| inflow.enable_retries(retries));
        }
    }

    fn advance(&mut self, from: Time, until: Time, factors: &[LoadFactors], steps: &mut [Step]) -> Repeat {
        self.prepare(from, factors);
        let breakpoint = self.loads.iter_mut().map(|load| load.next_breakpoint(from)).fold(Time::NEVER, Time::min);
        let until = self.solve(from, until.min(breakpoint).min(from + self.longest_step));
        let repeats = self.commit(from..until, steps) && !self.loads.iter().any(LoadCursor::is_sloped);
        if repeats { Repeat { length: until - from, until: breakpoint } } else { Repeat::NEVER }
    }

    fn calls(&self) -> &[CallStep] {
        &self.calls
    }

    fn quiet_until(&self, member: usize, now: Time) -> Time {
        if self.solver.nodes[member].rate > 0.0 { now } else { Time::NEVER }
    }

    fn add_repeats(&mut self, seconds: f64) {
        let Solver { nodes, inflows, .. } = &mut self.solver;
        for (node, totals) in
            nodes.iter_mut().zip(&mut self.totals).filter(|(node, _)| node.spec.workload.as_service().is_some())
        {
            let mut wasted_rate = node.rate * (1.0 - node.response.rejected);
            for inflow in node.inflows.iter().map(|&index| &inflows[index]) {
                inflow.record_latency(seconds, &mut node.latency);
                totals.retries += (inflow.rate - inflow.request_rate) * seconds;
                wasted_rate -= inflow.success_rate;
            }
            if wasted_rate > 1e-9 * node.rate {
                totals.lost_work += wasted_rate * seconds * node.capacity.own_seconds;
            }
        }
    }

    fn pending(&self, member: usize) -> f64 {
        let node = &self.solver.nodes[member];
        node.station
            .pending()
            .unwrap_or_else(|| node.inflows.iter().map(|&index| self.solver.inflows[index].pending()).sum())
    }

    fn take_totals(&mut self, member: usize) -> Totals {
        let (node, ours) = (&mut self.solver.nodes[member], std::mem::take(&mut self.totals[member]));
        let station = node.station.take_totals();
        Totals {
            latency: station.latency.or(node.latency.take()),
            interrupted: station.interrupted,
            lost_work: station.lost_work + ours.lost_work,
            ..ours
        }
    }
}
