//! The checks of a suite that a tuned setting must pass too, so that the gate in CI accepts it.

use super::evaluator::{Finding, Score, margin};
use crate::measure::requirement::{Aggregation, Requirement};
use crate::study::case::Case;
use crate::study::runs::Runs;
use crate::study::space::Point;

/// Gives a check's case at a point, or `None` if the point is invalid there.
type CaseAt<'a> = dyn Fn(&Point) -> Option<Case> + Sync + 'a;

/// One check. It is run just as `check` runs it, with no holdout, no margin and no further seeds.
pub(crate) struct GateCheck<'a> {
    pub name: String,
    pub requirements: Vec<Requirement>,
    pub over: Aggregation,
    /// The runs of the policy as given.
    pub baseline: Runs,
    pub case_at: Box<CaseAt<'a>>,
}

impl GateCheck<'_> {
    pub(super) fn passes_as_given(&self) -> bool {
        self.judge(Some(&self.baseline)).all(|(finding, _)| finding.passes)
    }

    /// Runs the check at a point, and adds a finding and a margin for each requirement. Returns the number of runs.
    pub(super) fn add_to(&self, score: &mut Score, point: &Point) -> u64 {
        let runs = (self.case_at)(point).and_then(|case| case.run_own_seeds().ok());
        for (finding, margin) in self.judge(runs.as_ref()) {
            score.passes &= finding.passes;
            score.margins.push(margin);
            score.findings.push(finding);
        }
        runs.map_or(0, |runs| runs.0.len() as u64)
    }

    fn judge(&self, runs: Option<&Runs>) -> impl Iterator<Item = (Finding, f64)> {
        self.requirements.iter().map(move |requirement| {
            let before =
                requirement.baseline_measure().and_then(|measure| self.baseline.value_range(measure, self.over));
            let judgement = runs.and_then(|runs| runs.judge(requirement, self.over, before).ok());
            let finding = Finding {
                scenario: format!("the check `{}`", self.name),
                surge: None,
                requirement: requirement.clone(),
                is_work_floor: false,
                passes: judgement.is_some_and(|judgement| judgement.passes),
                observed: judgement.map(|judgement| judgement.observed),
                seeds: self.baseline.0.len(),
                by_interval: false,
            };
            (finding, margin(requirement, judgement))
        })
    }
}
