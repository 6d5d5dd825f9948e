//! How unlikely the errors, the latency and the backlog of some episodes are, given a replay of them.

use super::open_loop::Episode;
use super::row_states::{RowStates, State};
use super::severity;
use crate::history::History;
use crate::history::role::Role;

/// The most independent rows that the calm and the overloaded rows each count as. More rows than this average out their
/// noise, and do not average out what the model gets wrong.
const MAX_CALM_ROWS: f64 = 25.0;
const MAX_OVERLOADED_ROWS: f64 = 15.0;

/// The figures that convert a replay's mean latency to the history's column of latency.
#[derive(Clone, Copy)]
pub(super) struct LatencyScale {
    pub service_seconds: f64,
    /// The service time in the replay, which had a whole number of slots.
    pub simulated_seconds: f64,
    /// The column's value as a multiple of the mean, when no request waits.
    pub per_mean: f64,
}

pub(super) struct Misfit<'a> {
    states: &'a RowStates,
    keeps_backlog: bool,
    calm_weight: f64,
    overloaded_weight: f64,
}

impl<'a> Misfit<'a> {
    pub fn new(episodes: &[Episode], states: &'a RowStates, keeps_backlog: bool) -> Self {
        let weight = |state: State, most: f64| {
            let rows =
                episodes.iter().flat_map(|episode| &states.by_row[episode.rows.clone()]).filter(|&&it| it == state);
            // Rows whose windows overlap are not independent.
            let overlap = episodes.first().map_or(1, |episode| episode.playback.history.window_rows());
            (most / rows.count() as f64).min(1.0 / overlap as f64)
        };
        let (calm_weight, overloaded_weight) =
            (weight(State::Calm, MAX_CALM_ROWS), weight(State::Overloaded, MAX_OVERLOADED_ROWS));
        Self { states, keeps_backlog, calm_weight, overloaded_weight }
    }

    /// The negative log-likelihood of an episode.
    pub fn of(&self, episode: &Episode, replay: &History, scale: LatencyScale) -> f64 {
        let (real, errors) = (&episode.playback.history, episode.playback.history.errors());
        let of_row = |(row, state): (usize, &State)| {
            let weight = match state {
                State::Calm => self.calm_weight,
                State::Overloaded => self.overloaded_weight,
                State::Excluded => return 0.0,
            };
            let residuals = match self.keeps_backlog {
                true => [self.backlog(real, replay, row), None],
                false => [
                    errors.as_ref().and_then(|it| self.errors(real, it, replay, row)),
                    latency(real, replay, row, scale),
                ],
            };
            // Student's t with four degrees of freedom, so that one strange row does not decide.
            let losses = residuals.into_iter().flatten().map(|residual| 2.5 * libm::log1p(residual * residual / 4.0));
            weight * losses.filter(|loss| loss.is_finite()).sum::<f64>()
        };
        self.states.by_row[episode.rows.clone()].iter().enumerate().take(replay.rows()).skip(1).map(of_row).sum()
    }

    /// The difference in failed requests, in standard deviations.
    fn errors(&self, real: &History, errors: &[f64], replay: &History, row: usize) -> Option<f64> {
        let seconds = real.window.seconds();
        let (requests, simulated) = (real.load()[row] * seconds, replay.get(Role::Errors)?[row] * seconds);
        let background = self.states.severity.background_errors * requests;
        let observed = errors[row] * seconds - background;
        let larger = observed.max(simulated);
        // Once a fleet is full, the errors vary as much as the arrivals do.
        let by_chance = 1.0 + background + (0.5 * background).powi(2) + (larger * requests.sqrt()).min(requests);
        let by_timing = TIMING * seconds * change_around(errors, row);
        Some((observed - simulated) / (by_chance + (0.1 * larger).powi(2) + by_timing.powi(2)).sqrt())
    }

    /// The difference in the logarithm of the backlog, in standard deviations.
    fn backlog(&self, real: &History, replay: &History, row: usize) -> Option<f64> {
        let (backlog, normal) = (real.get(Role::Backlog)?, self.states.severity.backlog_noise(real, row));
        let observed = (backlog[row] - self.states.severity.background_backlog).max(0.0);
        let by_timing = TIMING * change_around(backlog, row) / (normal + observed);
        let difference = libm::log((normal + observed) / (normal + replay.get(Role::Backlog)?[row]));
        Some(difference / libm::hypot(0.25, by_timing.min(1.0)))
    }
}

/// How far apart in time two series of a history may be, in steps.
const TIMING: f64 = 0.4;

/// How much a column changes in a step around a row.
fn change_around(column: &[f64], row: usize) -> f64 {
    let changes = column[row.saturating_sub(1)..(row + 2).min(column.len())].windows(2);
    changes.map(|pair| (pair[1] - pair[0]).abs()).fold(0.0, f64::max)
}

/// The difference in the logarithm of the latency, in standard deviations. A p99 says too little of the mean wait.
fn latency(real: &History, replay: &History, row: usize, scale: LatencyScale) -> Option<f64> {
    let (_, latency) = severity::latency(real).filter(|(role, _)| *role != Role::LatencyP99)?;
    let unloaded = scale.service_seconds * scale.per_mean;
    let wait = (replay.get(Role::LatencyMean)?[row] - scale.simulated_seconds).max(0.0);
    let (observed, simulated) = (latency[row], unloaded + wait);
    let by_chance = 1.2 / (real.load()[row] * real.window.seconds()).sqrt();
    let by_waiting = 0.3 * (1.0 - unloaded / observed.max(simulated));
    let by_timing = TIMING * change_around(latency, row) / observed;
    let variance = 0.02_f64.powi(2) + by_chance.powi(2) + by_waiting.powi(2) + by_timing.min(0.5).powi(2);
    Some(libm::log(observed / simulated) / variance.sqrt())
}
