//! Constrained Bayesian optimisation over a grid. The next point to try maximises the expected improvement in cost
//! times the probability of meeting the constraints, which keeps the runs near the edge of the feasible region.

mod surrogate;

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use rayon::prelude::*;

use super::space::Point;
use crate::random::{RandomSource, RandomStream};
use crate::statistics::normal_cdf;
use surrogate::Surrogate;

/// What the search must know of a point that has been tried.
pub(super) trait Evaluation {
    /// The quantity to minimise, which is positive.
    fn cost(&self) -> f64;

    /// For each constraint, the point's distance from the limit, on a log scale. A positive margin is a violation.
    fn margins(&self) -> &[f64];

    fn is_feasible(&self) -> bool;
}

pub(super) struct Search<E> {
    sizes: Vec<u32>,
    rng: RandomStream,
    /// Every point proposed so far, including those that turned out to be invalid.
    proposed: BTreeSet<Point>,
    pub tried: Vec<(Point, E)>,
    /// For each constraint, how far inside its limit a point must be.
    pub safety: Vec<f64>,
    /// The fitted length scale of each axis, for the surrogate of the cost and then for that of each margin.
    length_scales: Vec<Vec<f64>>,
}

impl<E: Evaluation> Search<E> {
    pub fn new(sizes: Vec<u32>, constraints: usize, seed: u64) -> Self {
        Self {
            rng: RandomStream::new(seed, RandomSource::Search),
            proposed: BTreeSet::new(),
            tried: Vec::new(),
            safety: vec![0.0; constraints],
            length_scales: vec![vec![1.0; sizes.len()]; 1 + constraints],
            sizes,
        }
    }

    /// The cheapest point tried that meets every constraint by at least its `safety` margin.
    pub fn best(&self) -> Option<&(Point, E)> {
        let is_safe = |evaluation: &E| {
            evaluation.margins().iter().zip(&self.safety).all(|(margin, safety)| margin + safety <= 0.0)
        };
        let safe = self.tried.iter().filter(|(_, evaluation)| evaluation.is_feasible() && is_safe(evaluation));
        safe.min_by(|a, b| a.1.cost().total_cmp(&b.1.cost()))
    }

    /// The next point to try, or `None` if no new one is found. The first few points are spread out to fill the space.
    pub fn propose(&mut self) -> Option<Point> {
        let candidates = self.candidates();
        let tried_positions: Vec<_> = self.tried.iter().map(|(point, _)| self.normalise(point)).collect();
        let point = if tried_positions.len() < 3 + 2 * self.sizes.len() {
            let distance = |point: &Point| distance_to_nearest(&self.normalise(point), &tried_positions);
            candidates.into_iter().max_by(|a, b| distance(a).total_cmp(&distance(b)))?
        } else {
            self.most_promising(&tried_positions, candidates)?
        };
        self.proposed.insert(point.clone());
        Some(point)
    }

    /// A random sample of untried points: half uniform over the grid, and half near the best point if there is one.
    fn candidates(&mut self) -> Vec<Point> {
        let best = self.best().map(|(point, _)| point.clone());
        let candidates: BTreeSet<Point> = (0..800)
            .map(|index| {
                let (centre, spread) = (best.as_ref().filter(|_| index % 2 == 0), [0.02, 0.06, 0.2][index % 3]);
                let coordinate = |(axis, &size): (usize, &u32)| match centre {
                    None => self.rng.below(size),
                    Some(centre) => {
                        let step = self.rng.normal() * (spread * f64::from(size)).max(0.7);
                        ((f64::from(centre[axis]) + step).round() as u32).min(size - 1)
                    }
                };
                self.sizes.iter().enumerate().map(coordinate).collect()
            })
            .collect();
        candidates.difference(&self.proposed).cloned().collect()
    }

    /// The surrogate of the cost's log, and then that of each margin.
    fn fit<'a>(&mut self, tried_positions: &'a [Vec<f64>]) -> Vec<Surrogate<'a>> {
        let values = |index: usize| {
            let value = |evaluation: &E| {
                index.checked_sub(1).map_or_else(|| log_cost(evaluation), |it| evaluation.margins()[it])
            };
            Vec::from_iter(self.tried.iter().map(|(_, evaluation)| value(evaluation)))
        };
        let values = Vec::from_iter((0..self.length_scales.len()).map(values));
        let fit = |(length_scales, values): (&mut Vec<f64>, Vec<f64>)| {
            let fit = Surrogate::new(tried_positions, &values, length_scales.clone())
                .refined(&values, tried_positions.len() % length_scales.len());
            length_scales.copy_from_slice(fit.length_scales());
            fit
        };
        self.length_scales.par_iter_mut().zip(values).map(fit).collect()
    }

    /// The candidate with the highest expected improvement times probability of being feasible.
    fn most_promising(&mut self, tried_positions: &[Vec<f64>], candidates: Vec<Point>) -> Option<Point> {
        let fits = self.fit(tried_positions);
        let (best_cost, log) = (self.best().map(|(_, it)| log_cost(it)), |factor: f64| libm::log(factor.max(1e-300)));
        let log_gain = |position: &[f64]| {
            best_cost.map_or(0.0, |best| {
                let (cost, sd) = fits[0].predict(position);
                let z = (best - cost) / sd;
                log(sd * (z * normal_cdf(z) + libm::exp(-z * z / 2.0) / TAU.sqrt()))
            })
        };
        let mut leader = (f64::NEG_INFINITY, None);
        for point in candidates {
            let position = self.normalise(&point);
            // Each probability can only lower the score, so most candidates are out after a few predictions.
            let score = fits[1..].iter().zip(&self.safety).try_fold(log_gain(&position), |score, (fit, safety)| {
                let (margin, sd) = (score >= leader.0).then(|| fit.predict(&position))?;
                Some(score + log(normal_cdf(-(margin + safety) / sd)))
            });
            if let Some(score) = score.filter(|&score| score >= leader.0) {
                leader = (score, Some(point));
            }
        }
        leader.1
    }

    /// A point's coordinates in the unit cube.
    fn normalise(&self, point: &Point) -> Vec<f64> {
        point.iter().zip(&self.sizes).map(|(&index, &size)| f64::from(index) / f64::from(size.max(2) - 1)).collect()
    }
}

/// The squared distance to the nearest of `others`. With no others, minus the squared distance to the centre, so that
/// the first point is chosen near the centre.
fn distance_to_nearest(point: &[f64], others: &[Vec<f64>]) -> f64 {
    let distance = |other: &[f64]| point.iter().zip(other).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
    others.iter().map(|other| distance(other)).reduce(f64::min).unwrap_or_else(|| -distance(&vec![0.5; point.len()]))
}

fn log_cost(evaluation: &impl Evaluation) -> f64 {
    libm::log(evaluation.cost().max(1e-9))
}
