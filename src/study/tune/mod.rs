//! Finds the cheapest setting that meets the requirements, and confirms it on seeds and time that the search never saw.

mod baselines;
mod cache;
pub(crate) mod evaluator;
mod finder;
pub(crate) mod gate;
mod goal;
pub(crate) mod problem;
pub(crate) mod result;
pub(crate) mod seeds;

use super::case::{Case, Progress};
use cache::{Candidate, RunCache};
use evaluator::Evaluator;
use finder::{Finder, Found};
use gate::GateCheck;
use goal::Goal;
use problem::Tuning;
use result::{Margin, Tuned};
use seeds::{Split, holdout_start};

impl Tuning<'_> {
    /// Searches and confirms. There is no result if no point is valid. `progress` counts in points.
    ///
    /// With the result come the cases to compare, on the seeds of the confirmation. For each scenario they are the
    /// policy as given, the point that was found, and the baselines.
    pub fn run(&self, progress: Progress<'_>) -> Option<(Tuned, Vec<Case>)> {
        let given = Vec::from_iter(self.given.iter().filter_map(|case| self.with_assumed_slo(case)));
        let plain_goal = Goal::new(&self.requirements_by_scenario(&given), &given);
        let goal = plain_goal.with_margin(self.margin, &given, self.holdout);
        let cache = RunCache::default();
        let finder = |goal| Finder::new(self, goal, &given, &cache);
        let (plain_finder, finder) = (finder(&plain_goal), finder(&goal));
        let plain = plain_finder.find(progress)?;
        let (plain_cost, plain_points) = (plain.winning_cost, plain.points_tried);
        let has_headroom =
            || goal.surges.is_empty() || finder.cost_if_it_passes(&Candidate::At(plain.point.clone())).is_some();
        let found = match plain.winning_cost.is_none() || has_headroom() {
            true => plain,
            false => finder.find(progress).map(|it| Found { points_tried: it.points_tried + plain_points, ..it })?,
        };

        let has_winner = found.winning_cost.is_some();
        let name = format!("{}-{}", given[0].policy().name, if has_winner { "tuned" } else { "nearest" });
        let renamed = |case: &Case| case.changed(|_, policy| policy.name.clone_from(&name));
        let mut cases: Vec<_> = self.cases(&found.point).iter().map(renamed).collect::<Option<_>>()?;
        let baselines =
            baselines::find(&plain_goal, self.basis, self.holdout, &given, has_winner.then_some(&cases), &cache);
        cases.iter_mut().for_each(|case| case.is_cross_checked = true);
        let held_out = given.iter().map(Case::scenario).filter_map(|scenario| {
            Some((scenario.name.clone(), scenario.timing.end - holdout_start(scenario, self.holdout)?))
        });
        let given_cost =
            finder.cost_if_it_passes(&Candidate::Given).filter(|_| self.gate.iter().all(GateCheck::passes_as_given));
        let stated = plain_goal.constraints.iter().filter(|constraint| !constraint.is_work_floor);
        let tuned = Tuned {
            name,
            has_winner,
            keeps_given: given_cost.zip(found.winning_cost).is_some_and(|(given, winner)| given <= 1.001 * winner),
            requirements: stated.map(|constraint| constraint.requirement.clone()).collect(),
            gate_checks: self.gate.len(),
            has_own_requirements: !self.requirements.is_empty(),
            assumes_slo: self.given.iter().any(|case| self.assumes_slo(case)),
            margin: Margin {
                is_default: self.margin.is_none(),
                rises: goal
                    .surges
                    .iter()
                    .map(|(_, surge)| surge.rise)
                    .chain(vec![0.0; goal.times_without_surge])
                    .collect(),
                is_only_obstacle: plain_cost.is_some() && !has_winner,
                extra_cost: found.winning_cost.zip(plain_cost).map(|(with, without)| with / without.max(1e-9) - 1.0),
            },
            settings: self.space.settings(&found.point),
            at_edge: self.keys_at_edge(&found.point),
            point: found.point,
            findings: found.findings.into_iter().filter(|it| !it.passes || !it.is_work_floor).collect(),
            work_floor: found.work_floor,
            rejected: found.rejected,
            points_tried: found.points_tried,
            runs: plain_finder.runs_made() + finder.runs_made(),
            held_out: held_out.collect(),
            has_fixed_baseline: baselines.fixed.is_some(),
            has_oracle_baseline: baselines.oracle.is_some(),
        };
        let validation = Evaluator::new(Split::Validation, &plain_goal, self.basis, self.holdout, &given, &cache);
        let policies =
            Vec::from_iter([given.clone(), cases].into_iter().chain(baselines.fixed).chain(baselines.oracle));
        let cases = (0..given.len()).flat_map(|scenario| policies.iter().map(move |cases| &cases[scenario]));
        Some((tuned, cases.filter_map(|case| validation.apply_split(case)).collect()))
    }
}
