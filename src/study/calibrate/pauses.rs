//! Tells a stream job, which pauses to change its width, from a plain queue.

use super::row_states::RowStates;
use crate::history::History;
use crate::history::role::Role;
use crate::statistics::quantile;
use crate::units::Span;

/// The rows at which a stream job's width changed, each with the change.
pub(super) fn rescales(history: &History) -> Vec<(usize, f64)> {
    let widths = history.widths();
    (1..widths.len()).map(|row| (row, widths[row] - widths[row - 1])).filter(|(_, by)| by.abs() >= 1.0).collect()
}

/// Whether the backlog often jumps at a scale-in by more than the loss of workers explains. A pause that is shorter than a
/// step shows at only some of them.
pub(super) fn are_shown(history: &History, states: &RowStates) -> bool {
    let (Some(backlog), Some(best_rate)) = (history.get(Role::Backlog), quantile(history.served_per_replica(), 0.98))
    else {
        return false;
    };
    let (widths, near) = (history.widths(), history.rows_in(Span::of_seconds(90)) + 1);
    let shortfall = |row: usize| (history.load()[row] - best_rate * widths[row]).max(0.0) * history.step.seconds();
    let jump = |row: usize| {
        let before = quantile(backlog[row.saturating_sub(2)..row].iter().copied(), 0.0)?;
        let after = quantile(backlog.get(row..row + near)?.iter().copied(), 1.0)?;
        let explained: f64 = (row..row + near).map(shortfall).sum();
        Some((after - before - explained) / states.severity.backlog_noise(history, row))
    };
    let scale_ins = rescales(history).into_iter().filter(|&(_, by)| by < 0.0);
    quantile(scale_ins.filter_map(|(row, _)| jump(row)), 0.7).is_some_and(|jump| jump > 1.0)
}
