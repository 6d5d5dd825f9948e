//! The measures of the nodes: how their count changes, what they cost, and each service's share of that cost.

use super::oscillation::Oscillation;
use super::{Measure, Measures};
use crate::scenario::Scenario;
use crate::scenario::cluster::NodeType;
use crate::scenario::service_id::ServiceId;
use crate::units::Time;

/// Running totals over the measured part of a run.
pub(crate) struct ClusterTotals {
    from: Time,
    is_priced: bool,
    billed: NodeUsage,
    /// The shares of nodes that each service's pods request.
    services: Vec<NodeUsage>,
    /// The number of billed nodes.
    count: u32,
    /// The most recent `count` that held for longer than an instant.
    lasting_count: u32,
    added: u32,
    removed: u32,
    peak: u32,
    oscillation: Oscillation,
    lost: u32,
    failed_creates: u32,
}

/// Integrates a number of nodes, and their price, over time.
#[derive(Clone, Copy)]
struct NodeUsage {
    since: Time,
    nodes: f64,
    price: f64,
    spent: Spending,
}

#[derive(Clone, Copy, Default)]
struct Spending {
    node_hours: f64,
    cost: f64,
}

pub(crate) struct ClusterOutcome(ClusterTotals);

impl NodeUsage {
    fn advance(&mut self, now: Time) {
        if now > self.since {
            let hours = (now - std::mem::replace(&mut self.since, now)).seconds() / 3600.0;
            self.spent.node_hours += self.nodes * hours;
            self.spent.cost += self.price * hours;
        }
    }

    fn add(&mut self, now: Time, node_type: &NodeType, nodes: f64) {
        self.advance(now);
        self.nodes += nodes;
        self.price += nodes * node_type.price.unwrap_or(0.0);
        // Shares that come and go leave a rounding error.
        if self.nodes.abs() < 1e-10 {
            (self.nodes, self.price) = (0.0, 0.0);
        }
    }
}

impl ClusterTotals {
    pub fn new(scenario: &Scenario) -> Self {
        let from = scenario.timing.measure_from;
        let usage = NodeUsage { since: from, nodes: 0.0, price: 0.0, spent: Spending::default() };
        Self {
            from,
            is_priced: scenario.has_node_prices(),
            billed: usage,
            services: vec![usage; scenario.services.len()],
            count: 0,
            lasting_count: 0,
            added: 0,
            removed: 0,
            peak: 0,
            oscillation: Oscillation::default(),
            lost: 0,
            failed_creates: 0,
        }
    }

    /// Starts paying for a node if `sign` is 1, or stops if it is -1.
    pub fn bill(&mut self, now: Time, node_type: &NodeType, sign: i32) {
        self.measure_count(now);
        self.billed.add(now, node_type, sign.into());
        self.count = self.count.strict_add_signed(sign);
        if now < self.from {
            self.lasting_count = self.count;
        }
    }

    /// Adds a share of a node to what a service holds. A negative share takes it away.
    pub fn attribute(&mut self, now: Time, service: ServiceId, node_type: &NodeType, share: f64) {
        self.services[service.0].add(now, node_type, share);
    }

    /// What a service's pods request now, in nodes.
    pub fn nodes_held(&self, service: ServiceId) -> f64 {
        self.services[service.0].nodes
    }

    pub fn count_lost_node(&mut self, now: Time) {
        self.lost += u32::from(now >= self.from);
    }

    pub fn count_failed_create(&mut self, now: Time) {
        self.failed_creates += u32::from(now >= self.from);
    }

    pub fn finish(mut self, end: Time) -> ClusterOutcome {
        self.measure_count(end);
        self.services.iter_mut().chain([&mut self.billed]).for_each(|usage| usage.advance(end));
        ClusterOutcome(self)
    }

    /// Measures the count that has held until `now`, unless it has lasted no time.
    fn measure_count(&mut self, now: Time) {
        if now > self.billed.since {
            let (before, count) = (std::mem::replace(&mut self.lasting_count, self.count), self.count);
            self.added += count.saturating_sub(before);
            self.removed += before.saturating_sub(count);
            self.peak = self.peak.max(count);
            if count != before {
                self.oscillation.change(now, before, count);
            }
        }
    }
}

impl ClusterOutcome {
    /// Sets a service's hours and cost to those of the room that its pods requested.
    pub(super) fn attribute(&self, service: ServiceId, measures: &mut Measures) {
        self.set_spending(self.0.services[service.0].spent, [Measure::MachineHours, Measure::Cost], measures);
    }

    /// Sets the cost of a service that has the nodes to itself.
    pub(super) fn charge_in_full(&self, measures: &mut Measures) {
        measures[Measure::Cost] = Some(self.0.billed.spent.cost).filter(|_| self.0.is_priced);
        measures[Measure::CreatesFailed] =
            measures[Measure::CreatesFailed].map(|it| it + f64::from(self.0.failed_creates));
    }

    /// Adds the measures that belong to no service.
    pub(super) fn add_own_measures(&self, measures: &mut Measures) {
        let totals = &self.0;
        for (measure, count) in [
            (Measure::NodesAdded, totals.added),
            (Measure::NodesRemoved, totals.removed),
            (Measure::NodeReversals, totals.oscillation.reversals as u32),
            (Measure::PeakNodes, totals.peak),
            (Measure::NodesLost, totals.lost),
            (Measure::NodeCreatesFailed, totals.failed_creates),
        ] {
            measures[measure] = Some(count.into());
        }
        let idle = |of: fn(&Spending) -> f64| {
            (of(&totals.billed.spent) - totals.services.iter().map(|usage| of(&usage.spent)).sum::<f64>()).max(0.0)
        };
        let idle = Spending { node_hours: idle(|it| it.node_hours), cost: idle(|it| it.cost) };
        self.set_spending(idle, [Measure::IdleNodeHours, Measure::IdleCost], measures);
    }

    fn set_spending(&self, spending: Spending, [hours, cost]: [Measure; 2], measures: &mut Measures) {
        (measures[hours], measures[cost]) =
            (Some(spending.node_hours), Some(spending.cost).filter(|_| self.0.is_priced));
    }
}
