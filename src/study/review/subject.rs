//! Runs the service under review with some changes to its policy: quickly to steer a search, or in full.

use super::assessment::{Assessment, reached_maximum};
use super::change::Change;
use super::margins::Margins;
use crate::error::Result;
use crate::study::case::Case;
use crate::study::cost::CostBasis;
use crate::study::objective::Standard;
use crate::study::remedy::lever::Adjustable;
use crate::study::stress::Stressing;
use crate::study::stress::axis::Axis;
use crate::study::stress::day::Stressable;

const SCREENING_SEEDS: u64 = 3;

/// A scenario under the policy that is deployed today.
pub(crate) struct Subject<'a> {
    pub files: &'a dyn Adjustable,
    pub stressable: &'a dyn Stressable,
    pub case: &'a Case,
    pub standard: &'a Standard,
    pub margins: Margins,
}

/// Changes to a policy, and how it does with them.
pub(crate) struct Action {
    pub changes: Vec<Change>,
    pub after: Assessment,
}

/// A changed policy on a few seeds.
pub(super) struct Screening {
    files: Box<dyn Stressable>,
    case: Case,
}

impl Subject<'_> {
    /// `None` if the platform does not accept the changes.
    pub(super) fn screen(&self, changes: &[Change]) -> Option<Screening> {
        let settings = Vec::from_iter(changes.iter().map(|change| change.setting.clone()));
        let (setup, seeds) = (self.files.setup(&settings).ok()?, self.case.first_seeds(SCREENING_SEEDS));
        let case = Case { setup, seeds, ..self.case.without_references() };
        Some(Screening { files: self.stressable.with_policy(&settings).ok()?, case })
    }

    /// Runs the changes with the user's engine and seeds, so that their figures are those that the user will get.
    pub(super) fn assess(&self, changes: Vec<Change>) -> Result<Option<Action>> {
        let Some(Screening { files, case }) = self.screen(&changes) else { return Ok(None) };
        let case = Case { setup: case.setup, ..self.case.clone() };
        Ok(Some(Action { changes, after: Assessment::of(&*files, &case, self.standard, self.margins)? }))
    }
}

impl Screening {
    pub fn survives(&self, stresses: &[(Axis, f64)]) -> Result<bool> {
        Stressing { files: &*self.files, given: &self.case, requirements: &[], axes: &[], budget: Some(0) }
            .survives(stresses)
    }

    pub fn stays_below_its_maximum(&self, growth: f64) -> Result<bool> {
        Ok(reached_maximum(&*self.files, &self.case)?.is_none_or(|maximum| maximum.growth > growth))
    }

    /// A figure to compare with that of another screening.
    pub fn cost(&self) -> Result<f64> {
        let basis = CostBasis::of([&self.case.setup]);
        Ok(self.case.run_own_seeds()?.mean_of(|run| basis.of_run(run)))
    }
}
