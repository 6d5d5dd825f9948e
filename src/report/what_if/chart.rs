//! Load, replicas, errors and latency over time, as data for the page to draw. Times are in seconds since t = 0.

use serde::Serialize;

use super::Changed;
use crate::history::History;
use crate::history::role::Role;
use crate::measure::timeline::{Row, Timeline};
use crate::report::chart::axis::Axis;
use crate::report::chart::overview::fault_ranges;
use crate::study::comparison::ScenarioSummary;
use crate::study::what_if::PlottedRun;
use crate::units::{Span, Time};

/// With more marks than this, one could not be told from the next.
const MAX_MARKED_CHANGES: usize = 150;
const MAX_RECORDED_POINTS: usize = 6000;

#[derive(Serialize)]
pub(crate) struct Chart {
    during: [f64; 2],
    /// The end of the run.
    end: Time,
    /// The Unix time of t = 0, if the scenario has real dates.
    epoch: Option<f64>,
    axis_label: String,
    ticks: Vec<(f64, String)>,
    faults: Vec<(f64, f64)>,
    /// The changes of the desired count in the changed run. `None` if they are too many to mark.
    changes: Option<Vec<(Time, u32)>>,
    panels: [Panel; 4],
}

#[derive(Serialize)]
struct Panel {
    title: &'static str,
    series: Vec<Series>,
}

/// Evenly spaced values, each of which stands for the step that ends at its time. NaN leaves a gap.
#[derive(Serialize)]
struct Series {
    label: String,
    style: Style,
    start: f64,
    step: f64,
    values: Vec<f32>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Style {
    Area,
    Baseline,
    Changed,
    Desired,
    Recorded,
}

impl Series {
    fn of(label: impl Into<String>, style: Style, timeline: &Timeline, value: fn(&Row) -> f64) -> Self {
        let (rows, start) = (timeline.rows(), timeline.during.start.seconds());
        let step = rows.get(1).map_or(1.0, |row| row.at.seconds() - start);
        Self { label: label.into(), style, start, step, values: rows.iter().map(|row| rounded(value(row))).collect() }
    }
}

/// The flow engine has some failures at any load, and a chart of a billionth of a request would only mislead.
fn rounded(value: f64) -> f32 {
    ((value * 1e5).round() / 1e5) as f32
}

/// A history, and how much of its start the run skips.
pub(crate) type Recorded<'a> = (Option<&'a History>, Span);

/// There is a plotted for each of [`Changed::labels`]. `service` is the charted service, in the changed world.
pub(crate) fn of(
    changed: Changed,
    service: &ScenarioSummary,
    runs: &[PlottedRun],
    (history, skipped): Recorded<'_>,
) -> Chart {
    let (own, labels) = (&runs[runs.len() - 1], changed.labels());
    let axis = Axis::time(&service.timing, own.timeline.during.clone());
    let lines = |value: fn(&Row) -> f64| {
        let styles = &[Style::Baseline, Style::Changed][2 - runs.len()..];
        let line = |((plotted, label), &style): ((&PlottedRun, &&str), &Style)| {
            Series::of(*label, style, &plotted.timeline, value)
        };
        Vec::from_iter(runs.iter().zip(labels).zip(styles).map(line))
    };
    let recorded = |role: Role, scale: f64| {
        let (history, values) = history.and_then(|it| Some((it, it.get(role)?)))?;
        let row_at = |at: Time| ((at + skipped).seconds() / history.step.seconds()) as usize;
        let (first, last) = (row_at(own.timeline.during.start), row_at(own.timeline.during.end) + 1);
        let values = values.get(first..=last.min(values.len() - 1))?;
        let merged = values.len().div_ceil(MAX_RECORDED_POINTS).max(1);
        let peak = |values: &[f64]| rounded(scale * values.iter().copied().fold(f64::NAN, f64::max));
        Some(Series {
            label: "recorded".into(),
            style: Style::Recorded,
            start: history.time(first + merged - 1).seconds() - skipped.seconds(),
            step: history.step.seconds() * merged as f64,
            values: values.chunks(merged).map(peak).collect(),
        })
    };
    let own_series = |label, style, value| Some(Series::of(label, style, &own.timeline, value));
    let panel = |title, under: Vec<Option<Series>>, lines: Vec<Series>| Panel {
        title,
        series: under.into_iter().flatten().chain(lines).collect(),
    };

    let load = vec![own_series("load", Style::Area, |row| row.peak_load)];
    let replicas = vec![
        own_series("needed at 100% busy", Style::Area, |row| row.demand),
        history.and_then(|history| recorded(history.serving().0, 1.0)),
        own_series("desired", Style::Desired, |row| row.peak_desired.into()),
    ];
    let mean_latency = |row: &Row| 1000.0 * row.latency().unwrap_or(f64::NAN);
    let mut capacity = lines(|row| row.capacity);
    capacity.iter_mut().for_each(|series| series.label.insert_str(0, "capacity, "));
    let panels = [
        panel("Load per second", load, capacity),
        panel("Ready replicas", replicas, lines(|row| row.min_ready.into())),
        panel("Errors per second", vec![recorded(Role::Errors, 1.0)], lines(|row| row.peak_failed)),
        match service.keeps_backlog {
            true => panel("Lag, in seconds", Vec::new(), lines(|row| row.peak_lag)),
            false => panel("Mean latency, in ms", vec![recorded(Role::LatencyMean, 1000.0)], lines(mean_latency)),
        },
    ];
    Chart {
        during: [axis.range.start, axis.range.end],
        end: service.timing.end,
        epoch: service.timing.has_real_dates.then(|| service.timing.calendar.start.as_duration().as_secs_f64()),
        faults: fault_ranges(service, &axis),
        changes: Some(own.changes.clone()).filter(|changes| changes.len() <= MAX_MARKED_CHANGES),
        axis_label: axis.label,
        ticks: axis.ticks,
        panels,
    }
}
