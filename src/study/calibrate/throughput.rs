//! What the rates that replicas served say of their capacity, before any replay.

use super::fit::Fit;
use super::row_states::{RowStates, State};
use super::{saturation, severity};
use crate::history::History;
use crate::history::role::Role;
use crate::statistics::{median, quantile};
use crate::units::Span;

/// The most that a replica seems to have served per second, and the least capacity that this allows.
pub(super) fn most_and_least(history: &History, states: &RowStates, fit: &Fit, keeps_backlog: bool) -> [f64; 2] {
    let rates = history.served_per_replica();
    // Without a count of what was not served, an overload's arrivals would pass for work done.
    let shows_unserved = history.first_of([Role::Backlog, Role::Errors, Role::ErrorRate]).is_some();
    let is_usable = |&row: &usize| match shows_unserved {
        true => states.by_row[row] != State::Excluded,
        false => history.window_of(row).all(|row| states.is_calm(row)),
    };
    let rates = (0..history.rows()).filter(is_usable).map(|row| rates[row]).filter(|&rate| rate > 0.0);
    let top = |share: f64| quantile(rates.clone(), share).unwrap_or(1.0);
    if !shows_unserved && severity::latency(history).is_none() {
        // Nothing marks an overload, but the CPU does not rise with the requests that are shed.
        return [saturation::most_by_cpu(history, fit).map_or(top(0.9), |most| most.min(top(0.995))); 2];
    }
    // The rate at which a backlog drains is a difference of two gauges, and so much noisier than a rate of requests.
    let (most, least) = if keeps_backlog { (top(0.9), 0.7) } else { (top(0.995), 0.85) };
    let in_overload =
        if shows_unserved { while_shedding(history, states) } else { saturation::most_by_cpu(history, fit) };
    let shown = states.handled_with_ease(history, 0.98).into_iter().chain(in_overload);
    [most, shown.fold(least * most, |least, shown| least.max(0.97 * shown))]
}

/// What a replica served at least while the fleet shed requests, once its queues were full. `None` with few such rows.
fn while_shedding(history: &History, states: &RowStates) -> Option<f64> {
    let (errors, served, ready) = (history.errors()?, history.served(), history.serving().1);
    let sheds = |row: usize| {
        let share = errors[row] / history.load()[row] - states.severity.background_errors;
        states.by_row[row] == State::Overloaded && share > 0.02
    };
    let rows = (0..history.rows()).filter(|&row| history.window_of(row).all(sheds));
    let rates =
        Vec::from_iter(rows.map(|row| served[row] / ready[history.window_of(row)].iter().copied().fold(1.0, f64::max)));
    quantile(rates.iter().copied(), 0.75).filter(|_| rates.len() >= 3)
}

/// The range of what a worker served while there was a backlog, and so was saturated. `None` with few such rows.
/// A policy that `reads_backlog` may keep one on purpose, so a standing backlog then counts as one too.
pub(super) fn while_backlogged(history: &History, states: &RowStates, reads_backlog: bool) -> Option<[f64; 2]> {
    /// Offsets that are committed now and then show a backlog of a few seconds, although nothing waits.
    const STANDING: Span = Span::of_seconds(10);
    let (backlog, ready, rates) = (history.get(Role::Backlog)?, history.serving().1, history.served_per_replica());
    let waits = Vec::from_iter(backlog.iter().zip(history.load()).map(|(backlog, load)| backlog / load));
    let stands = reads_backlog && quantile(waits.iter().copied(), 0.1)? > STANDING.seconds();
    let has_backlog =
        |row: usize| if stands { waits[row] > STANDING.seconds() } else { states.by_row[row] == State::Overloaded };
    let is_flat_out =
        |&row: &usize| row > 0 && history.window_of(row).all(|other| has_backlog(other) && ready[other] == ready[row]);
    let rates =
        Vec::from_iter((0..history.rows()).filter(is_flat_out).map(|row| rates[row]).filter(|&rate| rate > 0.0));
    let (rate, independent) = (median(rates.iter().copied())?, (rates.len() / history.window_rows()) as f64);
    let scatter = 1.48 * median(rates.iter().map(|it| (it / rate - 1.0).abs()))?;
    let error = libm::exp(0.01 + 2.5 * scatter / independent.sqrt());
    (independent >= 5.0).then(|| [rate / error, rate * error])
}
