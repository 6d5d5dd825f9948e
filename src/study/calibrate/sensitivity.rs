//! Finds the measurement that would narrow the answer most, by letting one group of figures vary at a time.

use rayon::prelude::*;

use super::figure::{Figure, Figures};
use super::fit::{DRAWS, Fit};
use super::model::Model;
use crate::error::Result;
use crate::measure::{Measure, Measures};
use crate::sim::engine::Engine;
use crate::sim::simulation::Simulation;
use crate::statistics::central_range;
use crate::study::backtest::playback::Playback;
use crate::units::Span;

/// The share of extra load in the test: the hours around the history's peak, with a spike of ten minutes at the peak.
pub(crate) const SPIKE: f64 = 0.5;

/// Something that the user can measure, which settles a group of figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measurement {
    LoadTest,
    Cpu,
    ColdStart,
    StartupCpu,
    MetricsAge,
    Rescale,
    SharedLimit,
}

impl Measurement {
    const ALL: [Self; 7] = [
        Self::LoadTest,
        Self::Cpu,
        Self::ColdStart,
        Self::StartupCpu,
        Self::MetricsAge,
        Self::Rescale,
        Self::SharedLimit,
    ];

    fn figures(self) -> &'static [Figure] {
        match self {
            Self::LoadTest => &[
                Figure::Capacity,
                Figure::ServiceTime,
                Figure::ServiceCv,
                Figure::Queue,
                Figure::CpuCeiling,
                Figure::RandomBalancer,
            ],
            Self::Cpu => &[Figure::CpuIdle, Figure::CpuPerRequest],
            Self::ColdStart => &[Figure::ColdStart, Figure::ColdStartP95],
            Self::StartupCpu => &[Figure::StartupCpu, Figure::StartupTime],
            Self::MetricsAge => &[Figure::MetricsWindow, Figure::MetricsDelay],
            Self::Rescale => &[Figure::Pause, Figure::RestoreCpu],
            Self::SharedLimit => &[Figure::SharedCapacity, Figure::SharedTime],
        }
    }
}

/// How far the result of the test moves over the draws of one measurement's figures.
#[derive(Clone, Copy)]
pub(crate) struct Sensitivity {
    pub measurement: Measurement,
    /// The measure that moves most, with its range.
    pub measure: Measure,
    pub range: [f64; 2],
    /// The width of the range, as a share of its top.
    width: f64,
}

/// `None` if no uncertainty moves the result by as much as 1%.
pub(super) fn most_useful(model: &dyn Model, playback: &Playback, fit: &Fit, seed: u64) -> Option<Sensitivity> {
    let test = with_spike(playback);
    let run = |figures: Figures| -> Result<Measures> {
        let setup =
            model.setup_with_callees(&fit.values_with(&figures))?.changed(|scenario, _| test.apply(scenario))?;
        Ok(Simulation::new(&setup.always_in_flow(), Engine::Flow, seed)?.finish()?.into_measures())
    };
    let sensitivity = |measurement: Measurement| {
        let varied =
            |draw: usize| fit.draw(draw).into_iter().filter(|it| measurement.figures().contains(&it.0)).collect();
        let runs = Vec::from_iter((0..DRAWS).filter_map(|draw| run(varied(draw)).ok()));
        // The second number is the size below which a change in the measure hardly matters.
        let service_level = if runs.first()?[Measure::BehindSeconds].is_some() {
            (Measure::MaxLag, 60.0)
        } else {
            (Measure::ErrorRate, 1e-3)
        };
        let of_measure = |(measure, negligible): (Measure, f64)| {
            let range = central_range(&Vec::from_iter(runs.iter().map(|run| run.or_zero(measure))))?;
            Some(Sensitivity { measurement, measure, range, width: (range[1] - range[0]) / (range[1] + negligible) })
        };
        [service_level, (Measure::ReplicaHours, 1e-9)]
            .into_iter()
            .filter_map(of_measure)
            .max_by(|a, b| a.width.total_cmp(&b.width))
    };
    let is_uncertain = |measurement: &Measurement| {
        let mut fitted = measurement.figures().iter().filter_map(|figure| fit.0.get(figure));
        fitted.any(|figure| figure.draws.iter().any(|&draw| draw != figure.value))
    };
    let all: Vec<_> = Measurement::ALL.into_par_iter().filter(is_uncertain).filter_map(sensitivity).collect();
    all.into_iter().filter(|it| it.width >= 0.01).max_by(|a, b| a.width.total_cmp(&b.width))
}

fn with_spike(playback: &Playback) -> Playback {
    let (history, peak) = (&playback.history, playback.peak_row());
    let [margin, lasts] = [3600, 600].map(|seconds| history.rows_in(Span::of_seconds(seconds)));
    let rows = peak.saturating_sub(margin)..(peak + margin + 1).min(history.rows());
    let mut test = playback.slice(rows.clone());
    // A run starts in the steady state of its first load, so the spike must come later.
    let first = (peak - rows.start).min(rows.len().saturating_sub(lasts)).max(1);
    test.rates.iter_mut().skip(first).take(lasts).for_each(|rate| *rate *= 1.0 + SPIKE);
    test
}
