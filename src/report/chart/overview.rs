//! The time-series chart of one scenario: load against capacity, each policy's replicas, errors, and latency or lag.

use plotters::style::RGBColor;

use super::axis::Axis;
use super::figure::{Figure, GREY, Mark, Panel, Series, TEXT_COLOUR, colour};
use crate::measure::timeline::{Row, Timeline};
use crate::study::comparison::ScenarioSummary;

const FAULT_COLOUR: RGBColor = RGBColor(230, 170, 60);
const ERROR_COLOUR: RGBColor = RGBColor(200, 30, 60);
const PAUSE_COLOUR: RGBColor = RGBColor(120, 120, 170);

/// The most policies whose lines can be told apart in one panel.
pub(in crate::report) const MAX_LINES: usize = 4;

/// One policy's run.
pub(in crate::report) struct PolicyTimeline<'a> {
    /// The policy's index in the comparison, which gives its colour.
    pub index: usize,
    pub name: &'a str,
    pub resizes_pods: bool,
    pub timeline: &'a Timeline,
}

pub(in crate::report) fn figure(
    name: String,
    title: String,
    scenario: &ScenarioSummary,
    policies: &[PolicyTimeline<'_>],
) -> Figure {
    let timelines = Vec::from_iter(policies.iter().map(|policy| policy.timeline));
    let x = Axis::time(&scenario.timing, timelines[0].during.clone());
    let max_of = |value: &dyn Fn(&Row) -> f64| timelines.iter().flat_map(|it| it.rows()).map(value).fold(0.0, f64::max);
    let is_crowded = policies.len() > MAX_LINES;
    let lines = |value: &dyn Fn(&Row) -> f64| -> Vec<_> {
        let peak = |policy: &PolicyTimeline<'_>| policy.timeline.rows().iter().map(value).fold(0.0, f64::max);
        let mut highest = Vec::from_iter(policies);
        highest.sort_by(|a, b| peak(b).total_cmp(&peak(a)));
        highest.truncate(MAX_LINES);
        highest.sort_by_key(|policy| policy.index);
        highest.iter().map(|it| step_series(it.name, colour(it.index), Mark::Line, it.timeline.rows(), value)).collect()
    };

    let mut load = vec![step_series("load", GREY, Mark::Area, timelines[0].rows(), &|row| row.peak_load)];
    load.extend((!is_crowded).then(|| lines(&|row| row.capacity)).into_iter().flatten());
    let y =
        Axis::up_to(max_of(&|row| row.peak_load.max(if is_crowded { 0.0 } else { row.capacity })), 1e-3, "requests/s");
    let (heading, height) = if is_crowded { ("Load", 110) } else { ("Load and capacity", 160) };
    let mut panels = vec![Panel { title: heading.into(), y, height, series: load }];

    let max_replicas = max_of(&|row| f64::from(row.peak_desired.max(row.status.ready)).max(row.demand));
    for policy in policies {
        let (index, rows) = (policy.index, policy.timeline.rows());
        let mut series = vec![
            step_series("needed at 100% busy", GREY, Mark::Area, rows, &|row| row.demand),
            step_series("starting", TEXT_COLOUR, Mark::FaintLine, rows, &|row| row.peak_starting.into()),
            step_series("desired", colour(index), Mark::FaintLine, rows, &|row| row.peak_desired.into()),
            step_series("ready", colour(index), Mark::Line, rows, &|row| row.min_ready.into()),
        ];
        series.splice(0..0, band("paused", PAUSE_COLOUR, ranges(rows, |row| row.paused)));
        // The panel of errors has room for only some of the policies.
        let failing = ranges(rows, |row| is_crowded && row.peak_failed > 1e-3 * row.load);
        series.splice(0..0, band("errors", ERROR_COLOUR, failing));
        let (y, height) = (Axis::up_to(max_replicas, 1.0, "replicas"), if policies.len() > 3 { 84 } else { 130 });
        panels.push(Panel { title: policy.name.into(), y, height, series });
    }

    let mut add_panel = |title: &str, min_step, unit, value: &dyn Fn(&Row) -> f64| {
        panels.push(Panel {
            title: if is_crowded { format!("{title}, the {MAX_LINES} highest") } else { title.into() },
            y: Axis::up_to(max_of(value), min_step, unit),
            height: 110,
            series: lines(value),
        });
    };
    if scenario.has_nodes {
        add_panel("Nodes", 1.0, "nodes", &|row| row.status.machines.into());
    }
    if policies.iter().any(|policy| policy.resizes_pods) {
        add_panel("CPU request", 0.01, "cores", &|row| row.status.cpu_request);
    }
    if !scenario.keeps_backlog || max_of(&|row| row.peak_failed) > 0.0 {
        add_panel("Errors", 1e-2, "failed/s", &|row| row.peak_failed);
    }
    match scenario.keeps_backlog {
        true => add_panel("Lag", 1.0, "seconds", &|row| row.peak_lag),
        false => add_panel("Mean latency", 1.0, "ms", &|row| 1000.0 * row.latency().unwrap_or(f64::NAN)),
    }
    shade_faults(&mut panels, scenario, &x);
    Figure { name, title, x, panels }
}

/// One panel with the ready replicas of some runs, over those that the load needs.
pub(in crate::report) fn replicas(
    name: String,
    title: String,
    scenario: &ScenarioSummary,
    runs: &[(&str, &Timeline)],
) -> Figure {
    let (first, ready) = (runs[0].1, |row: &Row| f64::from(row.status.ready));
    let mut series = vec![step_series("needed at 100% busy", GREY, Mark::Area, first.rows(), &|row| row.demand)];
    for (index, (label, timeline)) in runs.iter().enumerate() {
        series.push(step_series(label, colour(index), Mark::Line, timeline.rows(), &ready));
    }
    let mut panels = vec![Panel::from_zero("", "replicas", 1.0, 130, series)];
    let x = Axis::time(&scenario.timing, first.during.clone());
    shade_faults(&mut panels, scenario, &x);
    Figure { name, title, x, panels }
}

pub(super) fn shade_faults(panels: &mut [Panel], scenario: &ScenarioSummary, x: &Axis) {
    for (index, panel) in panels.iter_mut().enumerate() {
        panel.series.splice(0..0, band(if index == 0 { "fault" } else { "" }, FAULT_COLOUR, fault_ranges(scenario, x)));
    }
}

/// A step series, in which each row's value is drawn over the time since the previous row. NaN leaves a gap.
fn step_series(label: &str, colour: RGBColor, mark: Mark, rows: &[Row], value: &dyn Fn(&Row) -> f64) -> Series {
    let steps = rows.windows(2).flat_map(|pair| pair.iter().map(|end| (end.at.seconds(), value(&pair[1]))));
    Series { label: label.into(), colour, mark, points: steps.collect() }
}

fn band(label: &str, colour: RGBColor, points: Vec<(f64, f64)>) -> Option<Series> {
    (!points.is_empty()).then(|| Series { label: label.into(), colour, mark: Mark::Band, points })
}

/// The start and end in seconds of each stretch of rows in which something `holds`.
fn ranges(rows: &[Row], holds: impl Fn(&Row) -> bool) -> Vec<(f64, f64)> {
    let intervals = rows.windows(2).filter(|pair| holds(&pair[1]));
    let mut ranges: Vec<_> = intervals.map(|pair| (pair[0].at.seconds(), pair[1].at.seconds())).collect();
    ranges.dedup_by(|later, earlier| (later.0 == earlier.1).then(|| earlier.1 = later.1).is_some());
    ranges
}

/// The start and end of each fault in seconds, clipped to the x axis.
pub(in crate::report) fn fault_ranges(scenario: &ScenarioSummary, x: &Axis) -> Vec<(f64, f64)> {
    let ranges = scenario
        .faults
        .iter()
        .map(|fault| (fault.start.seconds().max(x.range.start), fault.end.seconds().min(x.range.end)));
    let mut ranges = Vec::from_iter(ranges.filter(|(from, until)| from <= until));
    // A fault that affects several services has a range for each.
    ranges.dedup();
    ranges
}
