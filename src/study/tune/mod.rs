//! Finds the cheapest setting that meets some requirements, and confirms it on what the search never saw.

pub(crate) mod exam;
pub(super) mod foresight;
mod references;
pub(crate) mod search;
mod surrogate;

use std::sync::atomic::Ordering;

use super::{Case, Progress};
use crate::measure::requirement::Requirement;
use crate::measure::{Measure, Unit};
use exam::{Exam, Miss, Paper, Score};
use search::{Point, Search};

/// How many winners may fail their confirmation before tuning gives up.
const MOST_CONFIRMATIONS: usize = 8;

pub(crate) struct Tuning<'a> {
    /// The policy as it stands, in each scenario.
    pub given: &'a [Case],
    /// How many values each key has.
    pub sizes: Vec<u32>,
    /// The same cases at a point, unless it is invalid.
    pub cases: &'a (dyn Fn(&Point) -> Option<Vec<Case>> + Sync),
    pub requirements: &'a [Requirement],
    /// The share of a trace that the search does not see.
    pub holdout: f64,
    /// How many points to try.
    pub budget: u32,
}

pub(crate) struct Tuned {
    /// The winner or, if there is none, the nearest miss.
    pub point: Point,
    /// Empty for a winner.
    pub misses: Vec<Miss>,
    /// Points that won the search and failed afterwards, with where.
    pub rejected: Vec<(Point, Paper, Vec<Miss>)>,
    pub points_tried: usize,
    /// Those of the search and the confirmations.
    pub runs: u64,
    /// For each scenario, on the seeds of the confirmation: the policy as given, the point, and the references.
    pub cases: Vec<Vec<Case>>,
}

/// Enough for a search to settle, and far fewer than the grid has.
pub(crate) fn usual_budget(sizes: &[u32]) -> u32 {
    let points = sizes.iter().fold(1_u32, |points, &size| points.saturating_mul(size));
    (points / 6).clamp(points.min(12), (30 * sizes.len() as u32).min(150))
}

impl Tuning<'_> {
    /// `progress` counts in points. There is no result if no point is valid.
    pub fn run(&self, progress: Progress<'_>) -> Option<Tuned> {
        let exams = [Paper::Search, Paper::Whole, Paper::Unseen];
        let [first, whole, unseen] = exams.map(|paper| Exam::new(paper, self.requirements, self.holdout, self.given));
        let mut search = Search::new(self.sizes.clone(), self.requirements.len(), self.given[0].seeds.start);
        self.search(&mut search, &first, self.budget, progress);

        let (mut rejected, mut winner) = (Vec::<(Point, Paper, Vec<Miss>)>::new(), None);
        while winner.is_none() && rejected.len() < MOST_CONFIRMATIONS {
            let untested =
                search.tried.iter().filter(|(point, score)| score.passes && rejected.iter().all(|it| it.0 != *point));
            let safest = untested.min_by(|a, b| worst(&a.1).total_cmp(&worst(&b.1)));
            let Some((point, score)) = search.best().or(safest).cloned() else { break };
            let cases = (self.cases)(&point)?;
            let confirmations = [(Paper::Whole, &whole), (Paper::Unseen, &unseen)].into_iter();
            match confirmations.map(|(paper, exam)| (paper, exam.score(&cases, |_| false))).find(|it| !it.1.passes) {
                None => winner = Some(point),
                Some((paper, failed)) => {
                    // The next must be further inside each limit that this one broke.
                    for ((safety, before), after) in search.safety.iter_mut().zip(score.margins).zip(failed.margins) {
                        *safety = safety.max(if after >= 0.0 { after.clamp(0.05, 1.0) - before } else { 0.0 });
                    }
                    rejected.push((point, paper, failed.misses));
                    self.search(&mut search, &first, self.budget / 10, &|_| {});
                }
            }
        }

        let nearest = search.tried.iter().min_by(|a, b| worst(&a.1).total_cmp(&worst(&b.1)))?;
        let (point, misses) = match (winner, rejected.last()) {
            (Some(point), _) => (point, Vec::new()),
            (None, Some((point, _, misses))) => (point.clone(), misses.clone()),
            (None, None) => (nearest.0.clone(), nearest.1.misses.clone()),
        };
        let runs = [&first, &whole, &unseen].map(|exam| exam.runs_made.load(Ordering::Relaxed)).iter().sum();
        let rivals = [self.given.to_vec(), (self.cases)(&point)?].into_iter().chain(self.references());
        let rivals: Vec<_> = rivals.collect();
        let cases =
            (0..self.given.len()).map(|index| rivals.iter().filter_map(|cases| whole.set(&cases[index])).collect());
        Some(Tuned { point, misses, rejected, points_tried: search.tried.len(), runs, cases: cases.collect() })
    }

    fn search(&self, search: &mut Search, exam: &Exam<'_>, points: u32, progress: Progress<'_>) {
        let enough = search.tried.len() + points as usize;
        // Most of a grid may be invalid, and finding that out takes no run.
        for _ in 0..50 * points {
            let Some(point) = (search.tried.len() < enough).then(|| search.propose()).flatten() else { return };
            let Some(cases) = (self.cases)(&point) else { continue };
            // The first two seeds may have more or less load than the rest, by the same factor for any setting.
            let factor =
                search.tried.iter().find_map(|(_, it)| Some(it.hours / it.early_hours.filter(|&early| early > 0.0)?));
            let dearest = search.best().map_or(f64::INFINITY, |(_, best)| 1.05 * best.hours);
            let is_hopeless =
                |early: &Score| factor.is_some_and(|factor| factor * early.hours > dearest || worst(early) > 1.0);
            let mut score = exam.score(&cases, is_hopeless);
            score.hours *= factor.filter(|_| score.early_hours.is_none()).unwrap_or(1.0);
            search.tried.push((point, score));
            progress(1.0);
        }
    }

    /// They are held to the requirements on service, and not to those on cost or on a verdict.
    fn references(&self) -> impl Iterator<Item = Vec<Case>> {
        let is_cost = |measure: Measure| measure == Measure::Cost || measure.unit() == Unit::Hours;
        let on_service = self.requirements.iter().filter(|it| it.measure().is_some_and(|measure| !is_cost(measure)));
        let requirements: Vec<_> = on_service.cloned().collect();
        let exam = Exam::new(Paper::Whole, &requirements, self.holdout, self.given);
        let (fixed, foresight) =
            rayon::join(|| references::best_fixed(&exam, self.given), || references::best_foresight(&exam, self.given));
        fixed.into_iter().chain(foresight)
    }
}

fn worst(score: &Score) -> f64 {
    score.margins.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}
