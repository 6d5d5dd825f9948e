//! What a change of policy does, on the same scenario and seeds.

use super::cost::CostBasis;
use super::runs::Runs;
use super::stress::limit::Limit;
use crate::units::Span;

/// The policies of a suite, against those at a git ref.
pub(crate) struct Against {
    pub reference: String,
    /// For each policy that has changed, in the first check that has it.
    pub changes: Vec<PolicyChange>,
    /// The policies that the ref does not have.
    pub new: Vec<String>,
    /// Sentences on what could not be compared.
    pub notes: Vec<String>,
}

/// Each pair has the figure at the ref, and then the present one.
pub(crate) struct PolicyChange {
    pub policy: String,
    pub check: String,
    /// Each key that differs, with its values. `None` where it is not set.
    pub keys: Vec<(String, [Option<String>; 2])>,
    /// The warnings that the policy gets now, and did not get at the ref.
    pub warnings: Vec<String>,
    pub runs: [Runs; 2],
    pub measured: Span,
    pub basis: CostBasis,
    pub currency: Option<String>,
    /// `None` if they were not asked for, or the scenario cannot be stressed.
    pub limits: Option<[Vec<Limit>; 2]>,
}
