//! How Karpenter may disrupt the nodes of one NodePool.

use crate::policy::bounds::IntOrPercent;
use crate::policy::rule::schedule::When;
use crate::scenario::timing::Calendar;
use crate::units::{Span, Time, round_up};

#[derive(Clone)]
pub(crate) struct Rules {
    /// `consolidateAfter`. `None` means never.
    pub consolidate_after: Option<Span>,
    pub consolidation: Consolidation,
    pub expire_after: Option<Span>,
    pub budgets: Vec<NodeBudget>,
    /// `terminationGracePeriod`, which overrides `do-not-disrupt` and the pods' disruption budget.
    pub termination_grace: Option<Span>,
}

/// Which nodes are consolidated: a NodePool's `consolidationPolicy`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Consolidation {
    WhenEmpty,
    WhenPodsFit,
    /// When the pods fit elsewhere, and the saving is worth the disruption.
    Balanced,
}

/// A NodePool's disruption budget: how many nodes may be disrupted at once.
#[derive(Clone)]
pub(crate) struct NodeBudget {
    pub nodes: IntOrPercent,
    /// Whether the budget applies, as `[to empty nodes, to underutilised nodes]`.
    pub covers: [bool; 2],
    /// When the budget becomes active, and for how long. `None` means always.
    pub schedule: Option<(When, Span)>,
}

impl NodeBudget {
    /// A budget that is always active, for both empty and underutilised nodes.
    pub fn always(nodes: IntOrPercent) -> Self {
        Self { nodes, covers: [true; 2], schedule: None }
    }

    fn is_active(&self, now: Time, calendar: Calendar) -> bool {
        let began = |(when, lasts): &(When, Span)| when.last(now, calendar).is_some_and(|at| now < at + *lasts);
        self.schedule.as_ref().is_none_or(began)
    }
}

impl Rules {
    /// How many of `nodes` the strictest budget allows to be disrupted at once, if they are `occupied` or else empty.
    pub(super) fn budget(&self, occupied: bool, nodes: u32, now: Time, calendar: Calendar) -> u32 {
        let active = self.budgets.iter().filter(|it| it.covers[usize::from(occupied)] && it.is_active(now, calendar));
        active.map(|budget| budget.nodes.of(nodes, round_up) as u32).min().unwrap_or(u32::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn budgets_round_up_and_the_smallest_wins() {
        let rules = Rules {
            consolidate_after: None,
            consolidation: Consolidation::WhenEmpty,
            expire_after: None,
            budgets: [IntOrPercent::Share(0.2), IntOrPercent::Replicas(5)].map(NodeBudget::always).into(),
            termination_grace: None,
        };
        let calendar = Calendar { start: jiff::Timestamp::UNIX_EPOCH, is_stopped: false };
        assert_eq!([3, 19, 40].map(|nodes| rules.budget(true, nodes, Time::ZERO, calendar)), [1, 4, 5]);
    }
}
