//! Reports on a backtest: how close the simulated service comes to the real one.

use std::io;

use super::chart::overlay;
use super::document::{Block, Document, Grid};
use super::folder::Folder;
use super::sheet::{Cell, RowSet};
use super::text::{self, amount};
use crate::measure::Unit;
use crate::study::backtest::Backtest;
use crate::study::backtest::score::{Score, Scored, Tolerance};
use crate::units::Span;

fn label(score: Score) -> &'static str {
    match score {
        Score::ReplicaHours => "replica-hours",
        Score::PeakReplicas => "peak replicas",
        Score::Reversals => "reversals",
        Score::ErrorRate => "error rate",
        Score::LatencyMean => "mean latency",
        Score::LatencyP50 => "p50 latency",
        Score::LatencyP99 => "p99 latency",
        Score::MaxBacklog => "largest backlog",
        Score::CountError => "mean error of the count",
        Score::NaiveCountError => "mean error of a naive count",
    }
}

fn is_count_error(scored: &Scored) -> bool {
    matches!(scored.score, Score::CountError | Score::NaiveCountError)
}

/// Writes `backtest.csv`, and `backtest.json` if it is wanted.
pub(crate) fn write(scores: &[Scored], folder: &Folder, json: bool) -> io::Result<()> {
    let row = |it: &Scored| vec![Cell::from(it.score.name()), it.real.into(), it.simulated.into(), it.error.into()];
    RowSet::new(&["measure", "real", "simulated", "error"], scores.iter().map(row)).save(folder, "backtest", json)
}

/// A sentence on how well the model matches. `what` names the time that was scored. The model is not held to
/// `background_errors`, the share of requests that is known to fail whatever the load.
pub(super) fn lead(scores: &[Scored], what: &str, background_errors: f64) -> String {
    let find = |score: Score| scores.iter().find(|scored| scored.score == score);
    let (Some(hours), Some(count), Some(naive)) =
        (find(Score::ReplicaHours), find(Score::CountError), find(Score::NaiveCountError))
    else {
        return format!("There is no count to compare in {what}.");
    };
    let errors = find(Score::ErrorRate).filter(|errors| errors.real.max(errors.simulated) >= 0.001);
    let errors_differ = errors.is_some_and(|it| {
        let simulated = it.simulated + background_errors;
        it.real.max(simulated) > 2.0 * it.real.min(simulated) + 0.001
    });
    let is_worse_than_naive = count.simulated > 1.2 * naive.simulated + 0.25;
    let backlogs_differ =
        find(Score::MaxBacklog).is_some_and(|it| it.real.max(it.simulated) > 4.0 * it.real.min(it.simulated) + 100.0);
    let verdict = match (hours.error.abs(), count.error) {
        (..=0.06, ..=0.15) if !errors_differ && !backlogs_differ && !is_worse_than_naive => "matches",
        (..=0.15, ..=0.3) if !errors_differ => "roughly matches",
        _ => "does not match",
    };
    let errors = errors.map_or(String::new(), |it| {
        format!(
            ", and {} of requests fail, against {} in the real service",
            amount(it.simulated, Unit::Share),
            amount(it.real, Unit::Share)
        )
    });
    let hours = match 100.0 * hours.error {
        percent if percent.abs() < 0.05 => "are the same".into(),
        percent => format!("are {:.1}% too {}", percent.abs(), if percent < 0.0 { "low" } else { "high" }),
    };
    format!(
        "The model {verdict} {what}: replica-hours {hours}, the count is off by {:.2} on average where a naive count \
         is off by {:.2}{errors}.",
        count.simulated, naive.simulated
    )
}

pub(super) fn table(scores: &[Scored]) -> Block {
    let row = |scored: &Scored| {
        let unit = scored.score.unit();
        let (real, error) = match is_count_error(scored) {
            true => (String::new(), format!("{:.1}%", 100.0 * scored.error)),
            false if scored.real == 0.0 => (amount(scored.real, unit), String::new()),
            false if scored.error > 10.0 => (amount(scored.real, unit), "+>1000%".into()),
            false => (amount(scored.real, unit), format!("{:+.1}%", 100.0 * scored.error)),
        };
        let range = scored.range.map_or(String::new(), |range| text::range(range, unit));
        vec![label(scored.score).into(), real, amount(scored.simulated, unit), range, error]
    };
    Block::Grid(Grid::new(["measure", "real", "simulated", "in 90% of runs", "error"], scores.iter().map(row)))
}

/// The chart of the whole history and, for a long one, of the three hours in which the model is furthest off.
pub(super) fn charts(backtest: &Backtest, marks_held_back: bool) -> Vec<Block> {
    let (real, title) = (&backtest.real, format!("Real and simulated, under {}", backtest.policy));
    let mut charts = vec![overlay::figure("backtest", title.clone(), backtest, 0..real.rows(), marks_held_back)];
    let length = real.rows_in(Span::of_seconds(3 * 3600)).max(60);
    if let Some(rows) = backtest.worst_rows(length).filter(|_| real.rows() > 3 * length) {
        charts.push(overlay::figure(
            "backtest-worst",
            format!("{title}: where they differ most"),
            backtest,
            rows,
            marks_held_back,
        ));
    }
    let legend = "The simulated line is the median of the runs, which see the history's load and its first count, and \
        nothing else. The naive count is proportional to the load, and has the same mean as the real count.";
    charts.into_iter().map(Block::Chart).chain([Block::Text(legend.into())]).collect()
}

/// A line for each requirement, which says whether it holds.
pub(crate) fn judgements(judged: &[(Tolerance, Scored)]) -> Vec<String> {
    let line = |(tolerance, scored): &(Tolerance, Scored)| {
        let distance =
            amount(tolerance.distance(scored), if tolerance.is_relative { Unit::Share } else { scored.score.unit() });
        let result = if tolerance.is_met_by(scored) { "pass" } else { "FAIL" };
        format!("{result}: `{}`, and the model is off by {distance}", tolerance.text)
    };
    judged.iter().map(line).collect()
}

/// The result for a terminal or, with `backtest`, for a page.
pub(crate) fn document(
    scenario: &str,
    scores: &[Scored],
    judged: &[(Tolerance, Scored)],
    backtest: Option<&Backtest>,
) -> Document {
    let mut blocks = vec![
        Block::Title(format!("Backtest of {scenario}")),
        Block::Lead(lead(scores, "the history", 0.0)),
        table(scores),
        Block::List(judgements(judged)),
    ];
    if judged.iter().any(|(tolerance, scored)| !tolerance.is_met_by(scored)) {
        blocks.push(Block::Text(
            "The model has drifted from the service. Run `scalesim calibrate` on a recent history.".into(),
        ));
    }
    blocks.extend(backtest.into_iter().flat_map(|backtest| charts(backtest, false)));
    Document(blocks)
}
