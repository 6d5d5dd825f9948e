//! The problem that a user asks `tune` to solve, and the cases and requirements that follow from it.

use std::sync::Arc;

use super::gate::GateCheck;
use super::goal;
use crate::measure::requirement::Requirement;
use crate::scenario::service::ServiceSpec;
use crate::scenario::slo::ASSUMED_AVAILABILITY;
use crate::study::case::{Case, RunOptions};
use crate::study::cost::CostBasis;
use crate::study::space::{Point, Space, point_count};

/// The inputs of a tuning search.
pub(crate) struct Tuning<'a> {
    /// The case of each scenario under the policy as given.
    pub given: &'a [Case],
    /// The settings to search. The space's pairs of scenario and policy match `given`.
    pub space: &'a dyn Space,
    /// Whether the space is that of the platform's usual keys, and not one that the user chose.
    pub has_usual_keys: bool,
    pub basis: CostBasis,
    pub options: RunOptions,
    /// The user's requirements, which come on top of each scenario's SLO.
    pub requirements: &'a [Requirement],
    pub gate: &'a [GateCheck<'a>],
    /// The sudden rise in load that the winner must survive. `None` for the default.
    pub margin: Option<f64>,
    /// The share of a trace that the search does not see.
    pub holdout: f64,
    /// How many points a search may try. There is a second search if the first winner fails the margin.
    pub budget: u32,
}

/// A number of points that is enough for a search to settle, and far fewer than the grid has.
pub(crate) fn default_budget(sizes: &[u32]) -> u32 {
    let points = u32::try_from(point_count(sizes)).unwrap_or(u32::MAX);
    (points / 6).clamp(points.min(12), (30 * sizes.len() as u32).min(150))
}

impl Tuning<'_> {
    pub(super) fn requirements_by_scenario(&self, given: &[Case]) -> Vec<Vec<Requirement>> {
        let limits_reversals = self.has_usual_keys && self.requirements.is_empty();
        let in_scenario = |(case, original): (&Case, &Case)| {
            let has_own_slo = original.scenario().has_slo();
            let mut requirements = goal::requirements_in(case, self.requirements, has_own_slo);
            requirements.extend(limits_reversals.then(goal::few_more_reversals));
            requirements
        };
        given.iter().zip(self.given).map(in_scenario).collect()
    }

    pub(super) fn assumes_slo(&self, case: &Case) -> bool {
        self.requirements.is_empty() && case.scenario().services.iter().any(|it| needs_assumed_slo(it))
    }

    /// The case with the assumed availability in its SLO, if nothing else limits failures.
    pub(super) fn with_assumed_slo(&self, case: &Case) -> Option<Case> {
        match self.assumes_slo(case) {
            true => case.changed(|scenario, _| {
                for service in scenario.services.iter_mut().filter(|service| needs_assumed_slo(service)) {
                    Arc::make_mut(service).slo.availability = Some(ASSUMED_AVAILABILITY);
                }
            }),
            false => Some(case.clone()),
        }
    }

    /// The case of each scenario at a point. Empty if the point is invalid in any of them.
    pub(super) fn cases(&self, point: &Point) -> Vec<Case> {
        let case = |pair| self.with_assumed_slo(&self.space.case(pair, point, self.options).ok()?);
        (0..self.given.len()).map(case).collect::<Option<_>>().unwrap_or_default()
    }

    /// The keys that are at an end of the range that the user gave. The usual ranges end where it is safe to.
    pub(super) fn keys_at_edge(&self, point: &Point) -> Vec<usize> {
        let sizes = self.space.sizes();
        let is_at_edge =
            |&key: &usize| self.space.is_range(key) && sizes[key] > 2 && [0, sizes[key] - 1].contains(&point[key]);
        (0..sizes.len()).filter(is_at_edge).filter(|_| !self.has_usual_keys).collect()
    }
}

fn needs_assumed_slo(service: &ServiceSpec) -> bool {
    service.is_measured && service.is_user_facing() && service.slo.ignores_failures()
}
