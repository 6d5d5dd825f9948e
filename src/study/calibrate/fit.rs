//! The result of a calibration so far: each figure's value, range, source and draws.

use std::collections::BTreeMap;

use super::figure::{Figure, Figures};
use crate::random::{RandomSource, RandomStream};
use crate::statistics::{central_range, median};

/// How many plausible sets of figures a calibrated scenario keeps.
pub(crate) const DRAWS: usize = 20;

/// How many sets an estimator makes, from which the ranges are read and the draws are picked.
pub(super) const SAMPLES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Fitted,
    Given,
    /// The history shows only that the figure is at least this.
    Bound,
    /// The history does not show the figure.
    Default,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fitted => "fitted",
            Self::Given => "given",
            Self::Bound => "bound",
            Self::Default => "default",
        }
    }
}

#[derive(Clone)]
pub(crate) struct FittedFigure {
    pub value: f64,
    /// Where the figure lies with a probability of 90%.
    pub range: [f64; 2],
    pub source: Source,
    /// The figure's value in each draw. The first is `value`.
    pub draws: Vec<f64>,
}

#[derive(Clone, Default)]
pub(crate) struct Fit(pub BTreeMap<Figure, FittedFigure>);

/// The random stream of the estimator whose first figure this is.
pub(super) fn random_stream(seed: u64, figure: Figure) -> RandomStream {
    RandomStream::new(seed, RandomSource::Calibration(figure as usize))
}

/// The value that is the share `position` of the way from `low` to `high`, on a logarithmic scale.
pub(super) fn log_between(low: f64, high: f64, position: f64) -> f64 {
    low * libm::pow(high / low, position)
}

/// The median of each figure of some samples.
pub(super) fn medians(samples: &[Figures]) -> Figures {
    let of = |figure: Figure| Some((figure, median(samples.iter().map(|sample| sample[&figure]))?));
    samples[0].keys().copied().filter_map(of).collect()
}

impl Fit {
    pub fn value(&self, figure: Figure) -> Option<f64> {
        self.0.get(&figure).map(|fitted| fitted.value)
    }

    pub fn source(&self, figure: Figure) -> Option<Source> {
        self.0.get(&figure).map(|fitted| fitted.source)
    }

    /// The value of a figure, if the user gave it.
    pub(super) fn given(&self, figure: Figure) -> Option<f64> {
        self.value(figure).filter(|_| self.source(figure) == Some(Source::Given))
    }

    /// Whether a figure was given or fitted.
    pub(super) fn is_known(&self, figure: Figure) -> bool {
        matches!(self.source(figure), Some(Source::Given | Source::Fitted))
    }

    pub fn values(&self) -> Figures {
        self.draw(0)
    }

    pub fn draw(&self, draw: usize) -> Figures {
        self.0.iter().map(|(&figure, fitted)| (figure, fitted.draws[draw])).collect()
    }

    /// The values, with some replaced. A figure that the user gave is never replaced.
    pub(super) fn values_with(&self, changes: &Figures) -> Figures {
        let changes = changes.iter().filter(|(figure, _)| self.given(**figure).is_none());
        self.values().into_iter().chain(changes.map(|(&figure, &value)| (figure, value))).collect()
    }

    pub(super) fn add_exact(&mut self, figure: Figure, value: f64, source: Source) {
        if self.given(figure).is_none() {
            self.0.insert(figure, FittedFigure { value, range: [value; 2], source, draws: vec![value; DRAWS] });
        }
    }

    /// Adds the figures that one estimator gives together, except those that the user gave. The values of one sample
    /// stay in one draw, so that the draws keep their correlation.
    pub(super) fn add(&mut self, best: &Figures, samples: &[Figures], source: impl Fn(Figure) -> Source) {
        let mut figures = best.keys().copied().filter(|&figure| self.given(figure).is_none()).peekable();
        let Some(&first) = figures.peek() else { return };
        let picked = spread_evenly(samples, first);
        for figure in Vec::from_iter(figures) {
            let values = |samples: &[&Figures]| Vec::from_iter(samples.iter().map(|it| figure.rounded(it[&figure])));
            let value = figure.rounded(best[&figure]);
            let [low, high] = central_range(&values(&Vec::from_iter(samples))).unwrap_or([value; 2]);
            let range = [figure.rounded(low).min(value), figure.rounded(high).max(value)];
            let draws = [vec![value], values(&picked)].concat();
            self.0.insert(figure, FittedFigure { value, range, source: source(figure), draws });
        }
    }
}

/// A sample for each draw but the first, at even steps through the distribution of one figure. Their order is shuffled,
/// so that the draws of separate estimators are independent, as in a Latin hypercube.
fn spread_evenly(samples: &[Figures], by: Figure) -> Vec<&Figures> {
    let mut sorted = Vec::from_iter(samples);
    sorted.sort_by(|a, b| a[&by].total_cmp(&b[&by]));
    let mut picked = Vec::from_iter((1..DRAWS).map(|draw| sorted[(2 * draw - 1) * sorted.len() / (2 * DRAWS - 2)]));
    let mut random = random_stream(0, by);
    for last in (1..picked.len()).rev() {
        picked.swap(last, random.below(last as u32 + 1) as usize);
    }
    picked
}
