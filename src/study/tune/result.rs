//! The result of a tuning search, and the reasons to doubt its winner.

use serde::Serialize;

use super::evaluator::Finding;
use super::seeds::Split;
use crate::measure::Measure;
use crate::measure::requirement::Requirement;
use crate::study::comparison::Comparison;
use crate::study::setting::Setting;
use crate::study::space::Point;
use crate::units::Span;

/// The reversals per day above which a policy counts as flapping.
const FLAPPING_REVERSALS_PER_DAY: f64 = 100.0;

/// The result of a tuning search.
#[derive(Serialize)]
pub(crate) struct Tuned {
    /// The name of the policy that was found.
    pub name: String,
    pub has_winner: bool,
    /// Whether the policy as given meets the requirements too, and costs no more than the winner.
    pub keeps_given: bool,
    /// What a setting had to meet in some scenario, apart from the margin.
    pub requirements: Vec<Requirement>,
    /// How many checks of a suite a setting had to pass.
    pub gate_checks: usize,
    /// Whether the user gave requirements of their own.
    pub has_own_requirements: bool,
    /// Whether an availability was assumed for some scenario.
    pub assumes_slo: bool,
    pub margin: Margin,
    /// The winner or, if there is none, the nearest miss.
    pub point: Point,
    /// The settings at `point`.
    pub settings: Vec<Setting>,
    /// The indexes of the settings that are at an end of their range.
    pub at_edge: Vec<usize>,
    /// How `point` did against the requirements. For a winner, these are from seeds that the search never saw.
    pub findings: Vec<Finding>,
    /// The requirement that a setting must do the work, if that alone has ruled one out.
    pub work_floor: Option<Requirement>,
    pub rejected: Vec<Rejected>,
    pub points_tried: usize,
    /// The number of runs made by the search and the confirmations.
    pub runs: u64,
    /// The name of each scenario that has a holdout, with the holdout's length.
    pub held_out: Vec<(String, Span)>,
    /// Whether some fixed size meets the requirements.
    pub has_fixed_baseline: bool,
    /// Whether some schedule that knows the future meets the requirements.
    pub has_oracle_baseline: bool,
}

/// The sudden rises in load that a setting had to survive.
#[derive(Serialize)]
pub(crate) struct Margin {
    /// Whether each rise is what the policy as given survives, and not one that the user chose.
    pub is_default: bool,
    /// The size of the rise at each time that was tried. Zero where the policy as given survives none.
    pub rises: Vec<f64>,
    /// Whether some setting meets every requirement but the margin, and none meets that too.
    pub is_only_obstacle: bool,
    /// How much more the winner costs than that of a search without the margin, as a share. `None` with no winner.
    pub extra_cost: Option<f64>,
}

/// A point that won the search and failed its confirmation.
#[derive(Serialize)]
pub(crate) struct Rejected {
    pub point: Point,
    pub settings: Vec<Setting>,
    pub failed_on: Split,
    pub findings: Vec<Finding>,
}

impl Margin {
    pub fn is_none(&self) -> bool {
        self.rises.iter().all(|&rise| rise == 0.0)
    }
}

/// The reversals of the policy that was found, if they amount to flapping. `comparison` is of the cases that
/// [`super::Tuning::run`] gives.
pub(crate) fn flapping(comparison: &Comparison) -> Option<f64> {
    let days = comparison.scenario.timing.measured().seconds() / 86_400.0;
    Some(comparison.policies[1].runs.or_zero(Measure::Reversals))
        .filter(|&it| it > (FLAPPING_REVERSALS_PER_DAY * days).max(10.0))
}

/// The share of the time that the replicas of the policy that was found are busy, if that leaves a service little
/// headroom. A queue has its backlog to absorb a rise.
pub(crate) fn lacks_headroom(comparison: &Comparison) -> Option<f64> {
    Some(comparison.policies[1].utilization).filter(|&busy| busy > 0.8 && !comparison.scenario.keeps_backlog)
}
