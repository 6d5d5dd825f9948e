//! Which policy to recommend: the cheapest that meets the SLO in every scenario, if any does.

use super::comparison::Comparison;
use super::cost::CostBasis;
use super::objective::{Grade, Standard};
use super::runs::Runs;
use super::setting::Setting;
use crate::measure::Measure;

/// Costs that are within this share of each other count as equal, and the policy with fewer reversals is then chosen.
const EQUAL_COST: f64 = 0.001;

/// The choice among the policies that some scenarios share.
pub(crate) struct Choice<'a> {
    /// One comparison for each scenario, all of the same policies. Never empty.
    pub comparisons: &'a [Comparison],
    /// What each scenario holds its policies to.
    pub standards: Vec<Standard>,
    pub basis: CostBasis,
    /// The policies in the order given.
    pub candidates: Vec<Candidate>,
    /// The policy to recommend. `None` if none meets the SLO.
    pub chosen: Option<usize>,
}

/// One policy over all the scenarios.
pub(crate) struct Candidate {
    /// The sum of the policy's costs in the scenarios.
    pub cost: f64,
    reversals: f64,
    /// The index of the scenario in which the policy does worst against the SLO, and its grade there.
    pub worst: (usize, Grade),
}

impl Candidate {
    /// `runs` has the policy's runs in each scenario.
    fn of(runs: &[&Runs], standards: &[Standard], basis: CostBasis) -> Self {
        let grades = standards.iter().zip(runs).map(|(standard, runs)| standard.grade(runs)).enumerate();
        let badness = |(_, grade): (usize, Grade)| (!grade.is_met(), grade.used);
        let worst = grades.reduce(|worst, other| if badness(other) > badness(worst) { other } else { worst });
        Self {
            cost: runs.iter().map(|runs| runs.mean_of(|run| basis.of_run(run))).sum(),
            reversals: runs.iter().map(|runs| runs.or_zero(Measure::Reversals)).sum(),
            worst: worst.expect("a choice has a scenario"),
        }
    }

    pub fn meets_slo(&self) -> bool {
        self.worst.1.is_met()
    }
}

impl<'a> Choice<'a> {
    pub fn among(comparisons: &'a [Comparison]) -> Self {
        let (standards, basis) =
            (Vec::from_iter(comparisons.iter().map(Standard::for_choice)), common_basis(comparisons));
        let candidate = |policy: usize| {
            Candidate::of(&Vec::from_iter(comparisons.iter().map(|it| &it.policies[policy].runs)), &standards, basis)
        };
        let candidates = Vec::from_iter((0..comparisons[0].policies.len()).map(candidate));
        Self { comparisons, standards, basis, chosen: cheapest_to_meet_slo(&candidates), candidates }
    }

    pub fn name(&self, policy: usize) -> &'a str {
        &self.comparisons[0].policies[policy].name
    }

    /// The chosen policy or, if there is none, the nearest miss.
    pub fn best(&self) -> usize {
        let used = |policy: &usize| self.candidates[*policy].worst.1.used;
        self.chosen.or_else(|| (0..self.candidates.len()).min_by(|a, b| used(a).total_cmp(&used(b)))).unwrap_or(0)
    }

    /// If no policy meets the SLO, the change that helps the nearest miss in its worst scenario. Otherwise empty.
    pub fn suggested_settings(&self) -> &'a [Setting] {
        let policy = &self.comparisons[self.candidates[self.best()].worst.0].policies[self.best()];
        let suggestion = policy.diagnosis.as_ref().and_then(|it| it.remedy.as_ref()?.suggestion.as_ref());
        suggestion.filter(|_| self.chosen.is_none()).map_or(&[], |suggestion| &suggestion.settings)
    }

    /// The policy that would be chosen in each draw of the scenarios' uncertain figures. Empty if they have no draws.
    pub fn chosen_by_draw(&self) -> Vec<Option<usize>> {
        let draws = self.comparisons.iter().map(Comparison::draws).max().unwrap_or(0);
        let by_draw =
            |runs: &Runs| Some(runs.by_draw()).filter(|it| !it.is_empty()).unwrap_or_else(|| vec![runs.clone()]);
        let candidate_in_each_draw = |policy: usize| {
            let scenarios = Vec::from_iter(self.comparisons.iter().map(|it| by_draw(&it.policies[policy].runs)));
            let in_draw = |draw: usize| Vec::from_iter(scenarios.iter().map(|draws| &draws[draw % draws.len()]));
            Vec::from_iter((0..draws).map(|draw| Candidate::of(&in_draw(draw), &self.standards, self.basis)))
                .into_iter()
        };
        let mut policies = Vec::from_iter((0..self.candidates.len()).map(candidate_in_each_draw));
        (0..draws)
            .map(|_| cheapest_to_meet_slo(&Vec::from_iter(policies.iter_mut().filter_map(Iterator::next))))
            .collect()
    }
}

/// The measure of cost that suits every one of some scenarios.
pub(crate) fn common_basis(comparisons: &[Comparison]) -> CostBasis {
    comparisons.iter().map(|comparison| comparison.basis).reduce(CostBasis::with).unwrap_or_default()
}

fn cheapest_to_meet_slo(candidates: &[Candidate]) -> Option<usize> {
    let meeting = || candidates.iter().enumerate().filter(|(_, candidate)| candidate.meets_slo());
    let lowest = meeting().map(|(_, candidate)| candidate.cost).reduce(f64::min)?;
    let cheapest = meeting().filter(|(_, candidate)| candidate.cost <= lowest * (1.0 + EQUAL_COST));
    cheapest.min_by(|(_, a), (_, b)| a.reversals.total_cmp(&b.reversals).then(a.cost.total_cmp(&b.cost))).map(|it| it.0)
}
