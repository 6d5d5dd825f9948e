//! Scatter plots of cost against errors, lag or reversals.

use super::axis::Axis;
use super::figure::{Figure, Mark, Panel, Series, TEXT_COLOUR, colour};
use crate::measure::Measure;
use crate::report::cost::CostWords;
use crate::study::comparison::{Comparison, PolicyResult};
use crate::study::pareto::Scores;

/// The most points drawn for one series. A longer series is sampled evenly.
const MAX_POINTS: usize = 1500;

/// The most policies whose dots are labelled by name, and the longest such label. Beyond either, the dots are numbered.
const MAX_NAMED_DOTS: usize = 12;
const MAX_LABEL_CHARS: usize = 34;

/// A dot for each policy: cost against the worst lag of a queue workload, or the error rate of a service.
pub(in crate::report) fn of_policies(comparison: &Comparison) -> Figure {
    let scenario = &comparison.scenario;
    let dot = |(index, PolicyResult { name, runs, .. }): (usize, &PolicyResult)| {
        let y = if scenario.keeps_backlog { runs.or_zero(Measure::MaxLag) } else { Axis::log_share(runs.loss()) };
        let points = vec![(runs.mean_of(|run| comparison.basis.of_run(run)), y)];
        Series { label: name.clone(), colour: colour(index), mark: Mark::Dot, points }
    };
    let series: Vec<_> = comparison.policies.iter().enumerate().map(dot).collect();
    let (y_name, y) = match scenario.keeps_backlog {
        true => {
            ("lag", Axis::up_to(coordinates(&series, |point| point.1).fold(0.0, f64::max), 1.0, "worst lag (seconds)"))
        }
        false => ("errors", Axis::of_log_shares(coordinates(&series, |point| point.1), "error rate")),
    };
    let title = format!("{}: cost against {y_name}; lower and further left is better", scenario.name);
    let cost_unit = CostWords::new(comparison.basis, scenario.currency.as_deref()).ranking_unit();
    let panel = Panel { title: String::new(), y, height: 260, series };
    let mut figure = figure(format!("{}-cost", scenario.name), title, &cost_unit, vec![panel]);
    label_dots(&figure.x, &mut figure.panels[0]);
    figure
}

/// Labels each dot, so that no reader needs the colours: by name if the names fit, or else by a number in the legend.
fn label_dots(x: &Axis, panel: &mut Panel) {
    let mut labels = merged_labels(x, panel, 0.12, |index| panel.series[index].label.clone());
    if panel.series.len() > MAX_NAMED_DOTS || labels.iter().any(|(_, text)| text.chars().count() > MAX_LABEL_CHARS) {
        labels = merged_labels(x, panel, 0.03, |index| (index + 1).to_string());
        for (index, series) in panel.series.iter_mut().enumerate() {
            series.label = format!("{}: {}", index + 1, series.label);
        }
    }
    let series =
        |(at, text)| Series { label: String::new(), colour: TEXT_COLOUR, mark: Mark::Label(text), points: vec![at] };
    panel.series.extend(labels.into_iter().map(series));
}

/// The position and the text of each label. Dots within the share `min_gap` of the x axis, and at about the same height,
/// share a label that lists them from left to right.
fn merged_labels(
    x: &Axis,
    panel: &Panel,
    min_gap: f64,
    text_of: impl Fn(usize) -> String,
) -> Vec<((f64, f64), String)> {
    let [width, height] = [x, &panel.y].map(|axis| axis.range.end - axis.range.start);
    let mut dots = Vec::from_iter(panel.series.iter().map(|series| series.points[0]).enumerate());
    dots.sort_by(|(_, a), (_, b)| a.0.total_cmp(&b.0));
    let mut labels: Vec<((f64, f64), String)> = Vec::new();
    for (index, (x, y)) in dots {
        match labels.iter_mut().find(|(at, _)| x - at.0 < min_gap * width && (y - at.1).abs() < 0.1 * height) {
            Some((at, text)) => (at.1, *text) = (at.1.max(y), format!("{text}, {}", text_of(index))),
            None => labels.push(((x, y), text_of(index))),
        }
    }
    labels
}

/// The Pareto chart of a sweep. `policies` has each policy's name, the scores of its cases, and those on the front.
pub(in crate::report) fn of_sweep(
    scenario: &str,
    cost_unit: &str,
    policies: &[(&str, Vec<Scores>, Vec<Scores>)],
) -> Figure {
    let panel = |title: &str, y_value: fn(&Scores) -> f64, y: fn(&[Series]) -> Axis| {
        let mut series = Vec::new();
        for mark in [Mark::SmallDot, Mark::Dot] {
            for (index, (name, all, front)) in policies.iter().enumerate() {
                let (scores, label) =
                    if mark == Mark::Dot { (front, format!("{name}, on the front")) } else { (all, (*name).into()) };
                let shown = scores.iter().step_by(scores.len().div_ceil(MAX_POINTS).max(1));
                series.push(Series {
                    label,
                    colour: colour(index),
                    mark: mark.clone(),
                    points: shown.map(|it| (it[0], y_value(it))).collect(),
                });
            }
        }
        Panel { title: title.into(), y: y(&series), height: 280, series }
    };
    let panels = vec![
        panel(
            "Errors",
            |scores| Axis::log_share(scores[1]),
            |series| Axis::of_log_shares(coordinates(series, |it| it.1), "share not served"),
        ),
        panel(
            "Reversals",
            |scores| scores[2],
            |series| Axis::up_to(coordinates(series, |it| it.1).fold(0.0, f64::max), 1.0, "reversals"),
        ),
    ];
    figure(
        format!("{scenario}-front"),
        format!("{scenario}: the Pareto front of cost, errors and reversals"),
        cost_unit,
        panels,
    )
}

/// One coordinate of every point of every series.
fn coordinates(series: &[Series], coordinate: fn(&(f64, f64)) -> f64) -> impl Iterator<Item = f64> + Clone {
    series.iter().flat_map(|series| &series.points).map(coordinate)
}

fn figure(name: String, title: String, cost_unit: &str, panels: Vec<Panel>) -> Figure {
    Figure { name, title, x: Axis::spanning(coordinates(&panels[0].series, |point| point.0), cost_unit), panels }
}
