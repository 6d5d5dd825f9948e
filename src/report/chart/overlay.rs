//! The chart of a backtest: what the real service did, drawn over what the simulated one does.

use std::ops::Range;

use plotters::style::RGBColor;

use super::axis::Axis;
use super::figure::{Figure, GREY, Mark, Panel, Series, TEXT_COLOUR, colour};
use crate::history::role::Role;
use crate::study::backtest::Backtest;

const HELD_BACK_COLOUR: RGBColor = RGBColor(230, 170, 60);

/// The chart of some rows. With `marks_held_back`, the measured rows are shaded as not having been fitted.
pub(in crate::report) fn figure(
    name: &str,
    title: String,
    backtest: &Backtest,
    rows: Range<usize>,
    marks_held_back: bool,
) -> Figure {
    let real = &backtest.real;
    let x = Axis::time(&backtest.timing, real.time(rows.start)..real.time(rows.end - 1));
    let series = |label: &str, colour, mark: Mark, columns: &[&[f64]], factor: f64| {
        let points =
            columns.iter().flat_map(|column| rows.clone().map(|row| (real.time(row).seconds(), factor * column[row])));
        // Only a line can have a gap.
        let points = points.map(|(at, value)| (at, if value.is_nan() && mark != Mark::Line { 0.0 } else { value }));
        Series { label: label.into(), colour, points: points.collect(), mark }
    };
    let compared = |role: Role, values: Option<&[f64]>, factor: f64| {
        let (values, simulated) = (values?, backtest.envelope(role)?);
        let spread = series("90% of runs", colour(0), Mark::Ribbon, &[&simulated.low, &simulated.high], factor);
        let lines = [
            series("simulated", colour(0), Mark::Line, &[&simulated.median], factor),
            series("real", TEXT_COLOUR, Mark::Line, &[values], factor),
        ];
        Some(Vec::from_iter((backtest.run_count() > 1).then_some(spread).into_iter().chain(lines)))
    };
    let ((asked, counts), errors) = (real.asked(), real.errors());
    let count_title = match asked {
        Role::Desired => "Desired replicas",
        Role::Replicas => "Replicas",
        _ => "Ready replicas",
    };
    let ready = real.get(Role::Ready).filter(|_| asked != Role::Ready);
    let is_service = real.get(Role::Backlog).is_none();
    let panels = [
        Some(Panel::from_zero(
            "Load",
            "requests/s",
            1e-3,
            100,
            vec![series("", GREY, Mark::Area, &[real.load()], 1.0)],
        )),
        compared(asked, Some(counts), 1.0).map(|it| Panel::from_zero(count_title, "replicas", 1.0, 190, it)),
        compared(Role::Ready, ready, 1.0).map(|it| Panel::from_zero("Ready replicas", "replicas", 1.0, 120, it)),
        compared(Role::Errors, errors.as_deref(), 1.0).map(|it| Panel::from_zero("Errors", "failed/s", 1e-2, 120, it)),
        compared(Role::LatencyMean, real.get(Role::LatencyMean).filter(|_| is_service), 1000.0)
            .map(|it| Panel::from_zero("Mean latency", "ms", 1.0, 120, it)),
        compared(Role::Backlog, real.get(Role::Backlog), 1.0)
            .map(|it| Panel::from_zero("Backlog", "items", 1.0, 120, it)),
    ];
    let mut panels = Vec::from_iter(panels.into_iter().flatten());
    let held_back = (backtest.timing.measure_from.seconds().max(x.range.start), x.range.end);
    for (index, panel) in panels.iter_mut().enumerate().filter(|_| marks_held_back && held_back.0 < held_back.1) {
        let label = if index == 0 { "held back, not fitted" } else { "" }.into();
        panel.series.insert(0, Series { label, colour: HELD_BACK_COLOUR, mark: Mark::Band, points: vec![held_back] });
    }
    Figure { name: name.into(), title, x, panels }
}
