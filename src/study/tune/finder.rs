//! One search for the cheapest setting that reaches a goal, with the confirmation of its winner.

use std::sync::atomic::Ordering;

use super::cache::{Candidate, RunCache};
use super::evaluator::{Evaluator, Finding, Score, worst_margin};
use super::goal::Goal;
use super::problem::Tuning;
use super::result::Rejected;
use super::seeds::Split;
use crate::measure::requirement::Requirement;
use crate::study::case::{Case, Progress};
use crate::study::search::Search;
use crate::study::space::Point;

/// How many winners may fail their confirmation before the search gives up.
const MAX_CONFIRMATIONS: usize = 8;

pub(super) struct Finder<'a> {
    tuning: &'a Tuning<'a>,
    goal: &'a Goal,
    /// The policy as given, with any SLO that is assumed.
    given: &'a [Case],
    train: Evaluator<'a>,
    validation: Evaluator<'a>,
    holdout: Evaluator<'a>,
}

pub(super) struct Found {
    /// The winner or, if there is none, the nearest miss.
    pub point: Point,
    /// The winner's cost on the seeds of the confirmation. `None` if there is no winner.
    pub winning_cost: Option<f64>,
    pub findings: Vec<Finding>,
    pub rejected: Vec<Rejected>,
    pub points_tried: usize,
    /// The requirement that a setting must do the work, if that alone has ruled one out.
    pub work_floor: Option<Requirement>,
}

impl<'a> Finder<'a> {
    pub fn new(tuning: &'a Tuning<'a>, goal: &'a Goal, given: &'a [Case], cache: &'a RunCache) -> Self {
        let [train, validation, holdout] = [Split::Train, Split::Validation, Split::Holdout]
            .map(|split| Evaluator::new(split, goal, tuning.basis, tuning.holdout, given, cache));
        Self { tuning, goal, given, train, validation, holdout }
    }

    pub fn runs_made(&self) -> u64 {
        [&self.train, &self.validation, &self.holdout].iter().map(|it| it.runs_made.load(Ordering::Relaxed)).sum()
    }

    /// `None` if no point is valid.
    pub fn find(&self, progress: Progress<'_>) -> Option<Found> {
        let (Tuning { space, given, budget, gate, .. }, constraints) = (self.tuning, &self.goal.constraints);
        let margins = constraints.len() + gate.iter().map(|check| check.requirements.len()).sum::<usize>();
        let mut search = Search::new(space.sizes(), margins, given[0].seeds.start);
        self.search(&mut search, *budget, progress);
        let (winner, rejected) = self.confirm(&mut search);

        let nearest = search.tried.iter().min_by(|a, b| worst_margin(&a.1).total_cmp(&worst_margin(&b.1)))?;
        let winning_cost = winner.as_ref().map(|(_, score)| score.cost);
        let (point, findings) = winner
            .map(|(point, score)| (point, score.findings))
            .or_else(|| rejected.last().map(|it| (it.point.clone(), it.findings.clone())))
            .unwrap_or_else(|| (nearest.0.clone(), nearest.1.findings.clone()));
        let fails_only_the_floor = |(_, score): &(Point, Score)| {
            constraints
                .iter()
                .zip(&score.margins)
                .all(|(constraint, &margin)| constraint.is_work_floor == (margin > 0.0))
        };
        let work_floor =
            constraints.iter().find(|it| it.is_work_floor && search.tried.iter().any(fails_only_the_floor));
        let work_floor = work_floor.map(|constraint| constraint.requirement.clone());
        Some(Found { point, winning_cost, findings, rejected, points_tried: search.tried.len(), work_floor })
    }

    /// The cost of a policy, if it passes the confirmation.
    pub fn cost_if_it_passes(&self, candidate: &Candidate) -> Option<f64> {
        self.confirmed(candidate).ok().map(|score| score.cost)
    }

    /// A policy's score on the fresh seeds if it passes there and on the holdout, or else where it fails.
    fn confirmed(&self, candidate: &Candidate) -> Result<Score, (Split, Score)> {
        let cases = match candidate {
            Candidate::Given => self.given.to_vec(),
            Candidate::At(point) => self.tuning.cases(point),
        };
        let validated = self.validation.score(&cases, Some(candidate), |_| false);
        match validated.passes.then(|| self.holdout.score(&cases, Some(candidate), |_| false)) {
            Some(held_out) if held_out.passes => Ok(validated),
            Some(held_out) => Err((Split::Holdout, held_out)),
            None => Err((Split::Validation, validated)),
        }
    }

    /// Runs the best points on what the search never saw, until one passes. Returns that point with its score on the
    /// fresh seeds, and the points that failed.
    fn confirm(&self, search: &mut Search<Score>) -> (Option<(Point, Score)>, Vec<Rejected>) {
        let mut rejected = Vec::new();
        while rejected.len() < MAX_CONFIRMATIONS {
            let passing = search.tried.iter().filter(|(_, score)| score.passes);
            let safest = passing.min_by(|a, b| worst_margin(&a.1).total_cmp(&worst_margin(&b.1)));
            let Some((point, trained)) = search.best().or(safest).cloned() else { break };
            let (failed_on, failed) = match self.confirmed(&Candidate::At(point.clone())) {
                Ok(validated) => return (Some((point, validated)), rejected),
                Err(failure) => failure,
            };
            // The next candidate must be further inside each limit that this point failed.
            for ((safety, before), &after) in search.safety.iter_mut().zip(trained.margins).zip(&failed.margins) {
                *safety = safety.max(if after >= 0.0 { after.clamp(0.05, 1.0) - before } else { 0.0 }).min(1.5);
            }
            search.tried.iter_mut().filter(|(tried, _)| *tried == point).for_each(|(_, score)| score.passes = false);
            rejected.push(Rejected {
                settings: self.tuning.space.settings(&point),
                point,
                failed_on,
                findings: failed.findings,
            });
            self.search(search, self.tuning.budget / 10, &|_| {});
        }
        (None, rejected)
    }

    fn search(&self, search: &mut Search<Score>, points: u32, progress: Progress<'_>) {
        let target_count = search.tried.len() + points as usize;
        // Most of a grid may be invalid. Invalid points cost no run, so allow many more proposals than `points`.
        for _ in 0..50 * points {
            let Some(point) = (search.tried.len() < target_count).then(|| search.propose()).flatten() else { return };
            let cases = self.tuning.cases(&point);
            if cases.is_empty() {
                continue;
            }
            // The first two seeds may have more or less load than the rest, by the same factor for any setting. That
            // factor turns their cost into an estimate for all the seeds.
            let factor =
                search.tried.iter().find_map(|(_, it)| Some(it.cost / it.early_cost.filter(|&early| early > 0.0)?));
            let best_cost = search.best().map_or(f64::INFINITY, |(_, best)| best.cost);
            // Only a point that would be the new best is worth the many seeds that show its rare failures.
            let give_up = |score: &Score| match score.early_cost {
                None => {
                    factor.is_some_and(|factor| factor * score.cost > 1.05 * best_cost || worst_margin(score) > 1.0)
                }
                Some(_) => score.cost >= best_cost,
            };
            let mut score = self.train.score(&cases, None, give_up);
            score.cost *= factor.filter(|_| score.early_cost.is_none()).unwrap_or(1.0);
            let runs = self.tuning.gate.iter().map(|check| check.add_to(&mut score, &point)).sum();
            self.train.runs_made.fetch_add(runs, Ordering::Relaxed);
            search.tried.push((point, score));
            progress(1.0);
        }
    }
}
