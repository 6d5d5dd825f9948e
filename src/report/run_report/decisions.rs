//! Tables of a policy's decisions, and of a stream job's rescales.

use crate::measure::Unit;
use crate::measure::rescale_log::Rescale;
use crate::report::document::{Block, Grid};
use crate::report::text::amount;
use crate::scenario::timing::Timing;
use crate::study::comparison::Comparison;
use crate::study::recording::{DecisionRow, MAX_KEPT, Recording};
use crate::units::Time;

pub(in crate::report) const DECISION_HEADINGS: [&str; 4] = ["time", "replicas", "reason", "arithmetic"];

pub(in crate::report) fn decision_cells(timing: &Timing, row: &DecisionRow) -> Vec<String> {
    let counts = match row.desired == row.current {
        true => format!("stays {}", row.current),
        false => format!("{} to {}", row.current, row.desired),
    };
    vec![format_time(timing, row.at), counts, row.reason.into(), row.explanation.clone()]
}

/// A time of the run as a date if the scenario has dates, or else as the time since the start.
fn format_time(timing: &Timing, at: Time) -> String {
    if timing.has_real_dates {
        timing.calendar.timestamp(at).strftime("%-d %b %H:%M:%S").to_string()
    } else {
        at.to_string()
    }
}

/// A collapsed table of each policy's first changes and rescales.
pub(super) fn logs(comparison: &Comparison) -> Vec<Block> {
    let timing = &comparison.scenario.timing;
    let rescale_row = |rescale: &Rescale| {
        let times =
            [rescale.pause, rescale.catch_up, rescale.worst_lag, rescale.held].map(|it| amount(it, Unit::Seconds));
        let widths = format!("{} to {}", rescale.from, rescale.to);
        [&[format_time(timing, rescale.at), widths][..], &times, &[amount(rescale.hours_saved, Unit::Hours)]].concat()
    };
    let mut details = Vec::new();
    for policy in &comparison.policies {
        let Some(Recording { changes, rescales, .. }) = &policy.recording else { continue };
        let changes = Grid::new(DECISION_HEADINGS, changes.iter().map(|row| decision_cells(timing, row)));
        let headings = ["time", "width", "pause", "catching up", "worst lag", "held", "hours saved"];
        let grids = [("decisions", changes), ("ledger", Grid::new(headings, rescales.iter().map(rescale_row)))];
        for (name, grid) in grids.into_iter().filter(|(_, grid)| !grid.rows.is_empty()) {
            details.push(Block::Details(format!("{}: {name}", policy.name), vec![Block::Grid(grid)]));
        }
    }
    let text = format!(
        "The first {MAX_KEPT} changes of each policy in the first seed, with their reasons. The CSV files beside this \
         page have them all."
    );
    let opening = (!details.is_empty()).then(|| [Block::Heading("Decisions".into()), Block::Text(text)]);
    opening.into_iter().flatten().chain(details).collect()
}
