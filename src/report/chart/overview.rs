//! One scenario at a glance: its load, each policy's replicas, and errors below.

use super::axis::Axis;
use super::{Figure, GREY, INK, Mark, Panel, Series, colour, thinned};
use crate::measure::timeline::{Row, Timeline};
use crate::scenario::workload::Kind;
use crate::study::Outcome;
use crate::units::Time;

/// `outcomes` are those of one scenario, and `timelines` their first seeds.
pub(crate) fn overview(outcomes: &[Outcome], timelines: &[Timeline]) -> Figure {
    let scenario = &outcomes[0].case.scenario;
    let rows = || timelines.iter().flat_map(Timeline::rows);
    let most = |of: fn(&Row) -> f64| rows().map(of).fold(0.0, f64::max);
    let load = series("", INK, Mark::Line, timelines[0].rows(), |row| row.peak_load);
    let y = Axis::up_to(most(|row| row.peak_load), 1e-3, "requests/s");
    let mut panels = vec![Panel { title: "Load".into(), y, height: 120, series: vec![load] }];

    let most_replicas = most(|row| f64::from(row.peak_desired.max(row.counts.ready)).max(row.demand));
    for (index, (outcome, timeline)) in outcomes.iter().zip(timelines).enumerate() {
        let (rows, colour) = (timeline.rows(), colour(index));
        panels.push(Panel {
            title: outcome.case.policy.name.clone(),
            y: Axis::up_to(most_replicas, 1.0, "replicas"),
            height: if outcomes.len() > 3 { 100 } else { 150 },
            series: vec![
                series("needed, flat out", GREY, Mark::Area, rows, |row| row.demand),
                series("desired", colour, Mark::Faint, rows, |row| row.peak_desired.into()),
                series("ready", colour, Mark::Line, rows, |row| row.min_ready.into()),
            ],
        });
    }

    let by_policy = |title: &str, y, of: fn(&Row) -> f64| {
        let lines = outcomes.iter().zip(timelines).enumerate().map(|(index, (outcome, timeline))| {
            series(&outcome.case.policy.name, colour(index), Mark::Line, timeline.rows(), of)
        });
        Panel { title: title.into(), y, height: 130, series: lines.collect() }
    };
    if let Kind::Pool(_) = scenario.workload.kind {
        panels.push(by_policy("Lag", Axis::up_to(most(|row| row.lag), 1.0, "seconds"), |row| row.lag));
    }
    panels.push(by_policy("Errors", Axis::up_to(most(|row| row.failed), 1e-2, "failed/s"), |row| row.failed));
    let title = format!("{} (seed {})", scenario.name, outcomes[0].case.seeds.start);
    Figure { title, x: Axis::time(scenario, Time::ZERO..scenario.end), panels }
}

/// Each row's value is drawn over the time since the row before.
fn series(label: &str, colour: plotters::style::RGBColor, mark: Mark, rows: &[Row], of: fn(&Row) -> f64) -> Series {
    let treads = rows.windows(2).flat_map(|pair| pair.iter().map(|end| (end.at.seconds(), of(&pair[1]))));
    Series { label: label.into(), colour, mark, points: thinned(treads.collect()) }
}
