//! Tells overloads, which show a replica's capacity, from incidents and shared limits, which do not.

use super::finding::Finding;
use super::severity::Severity;
use crate::history::History;
use crate::history::role::Role;
use crate::statistics::{mean, median, quantile};
use crate::study::backtest::playback::Playback;
use crate::units::Span;

/// The severity above which trouble needs an explanation.
const SEVERE: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Calm,
    /// Errors, slow answers or a backlog, which too few replicas would explain.
    Overloaded,
    /// Trouble at a load per replica that was handled well at other times, or a row near a shared limit.
    Excluded,
}

/// The state of each row of a history.
pub(super) struct RowStates {
    pub by_row: Vec<State>,
    pub severity: Severity,
    pub findings: Vec<Finding>,
}

impl RowStates {
    /// Takes all trouble for overload, as suits a model that has the service's dependencies.
    pub fn with_dependencies(history: &History, keeps_backlog: bool) -> Self {
        let severity = Severity::of(history, keeps_backlog);
        let by_row = severity.by_row.iter().map(|&it| if it > 1.0 { State::Overloaded } else { State::Calm }).collect();
        let mut states = Self { by_row, severity, findings: Vec::new() };
        states.exclude_glitches(history);
        states
    }

    pub fn of(history: &History, keeps_backlog: bool) -> Self {
        let mut states = Self::with_dependencies(history, keeps_backlog);
        let background = Some(states.severity.background_errors).filter(|&share| share > 1e-4);
        let served = if keeps_backlog { sustained_rate(history) } else { history.served() };
        let unexplained = states.unexplained_rows(history, &served, keeps_backlog);
        states.exclude(history, &served, &unexplained);
        // What fails while no replica is ready says nothing of what a replica can serve.
        let has_none = |&row: &usize| history.window_of(row).any(|row| history.serving().1[row] == 0.0);
        let waking = (0..history.rows()).filter(has_none).flat_map(|row| row..(row + 2).min(history.rows()));
        for row in waking.filter(|_| !keeps_backlog) {
            states.by_row[row] = if states.is_calm(row) { State::Calm } else { State::Excluded };
        }
        states.findings.extend(background.map(Finding::BackgroundErrors));
        states
    }

    /// The requests per second at which more replicas stopped helping.
    pub fn shared_limit(&self) -> Option<f64> {
        self.findings.iter().find_map(|finding| match finding {
            Finding::SharedLimit { rate, .. } => Some(*rate),
            _ => None,
        })
    }

    pub fn is_calm(&self, row: usize) -> bool {
        self.by_row[row] == State::Calm
    }

    pub fn has_overload(&self) -> bool {
        self.by_row.iter().filter(|&&state| state == State::Overloaded).count() >= 2
    }

    /// The load per replica that `share` of the calm rows stayed below.
    pub fn handled_with_ease(&self, history: &History, share: f64) -> Option<f64> {
        let rates = history.served_per_replica();
        let calm = (0..history.rows()).filter(|&row| history.window_of(row).all(|row| self.is_calm(row)));
        quantile(calm.map(|row| rates[row]), share)
    }

    /// The playback without its counts in the excluded rows and the ten minutes after them, which the model cannot explain.
    pub fn without_excluded(&self, playback: &Playback) -> Playback {
        let (mut masked, rows_after) = (playback.clone(), playback.history.rows_in(Span::of_seconds(600)));
        let is_affected = |row: usize| self.by_row[row.saturating_sub(rows_after)..=row].contains(&State::Excluded);
        for (_, counts) in masked.history.columns.iter_mut().filter(|(role, _)| Role::COUNTS.contains(role)) {
            // A run needs the first count to start from.
            (1..counts.len()).filter(|&row| is_affected(row)).for_each(|row| counts[row] = f64::NAN);
        }
        masked
    }

    /// Excludes the rows in which the service would have served far more than ever, as after a fault in a counter.
    fn exclude_glitches(&mut self, history: &History) {
        let (served, rates) = (history.served(), history.served_per_replica());
        let [most, most_each] = [&served, &rates].map(|it| quantile(it.iter().copied(), 0.99).unwrap_or(f64::INFINITY));
        let is_glitch = |&row: &usize| most > 0.0 && served[row] > 5.0 * most && rates[row] > 5.0 * most_each;
        let glitches = Vec::from_iter((0..history.rows()).filter(is_glitch));
        glitches.iter().for_each(|&row| self.by_row[row] = State::Excluded);
        let finding = |&row: &usize| Finding::LoadOutlier { at: history.moment(row), factor: served[row] / most };
        self.findings.extend(glitches.first().map(finding));
    }

    /// The rows of severe trouble in which each replica served no more than it did with ease at other times.
    fn unexplained_rows(&self, history: &History, served: &[f64], keeps_backlog: bool) -> Vec<usize> {
        let (Some(with_ease), ready) = (self.handled_with_ease(history, 0.95), history.serving().1) else {
            return Vec::new();
        };
        let at_most =
            |row: usize| served[row] / ready[history.window_of(row)].iter().copied().fold(f64::INFINITY, f64::min);
        let is_severe = |row: usize| self.severity.by_row[row] > SEVERE;
        let is_unexplained = |&row: &usize| match keeps_backlog {
            // A rescale may stop a job, and then serving little is no surprise.
            true => {
                let mut recent = row.saturating_sub(history.rows_in(SUSTAINED))..=row;
                recent.all(|it| is_severe(it) && ready[it] == ready[row])
                    && (0.1..0.75).contains(&(at_most(row) / with_ease))
            }
            // Queues take a while to drain, so a row is judged by the hardest moment of the window before its own too.
            false => {
                let mut near = history.window_of(row).start..(row + 2).min(history.rows());
                let is_flat_out =
                    history.load()[row] / ready[row] > 1.05 * with_ease && served[row] / ready[row] > 0.98 * with_ease;
                is_severe(row) && !is_flat_out && near.all(|row| at_most(row) < 1.05 * with_ease)
            }
        };
        (0..history.rows()).filter(is_unexplained).collect()
    }

    fn exclude(&mut self, history: &History, served: &[f64], unexplained: &[usize]) {
        let limit = shared_limit(history, served, unexplained);
        if let Some(Finding::SharedLimit { rate, .. }) = limit {
            let near_limit =
                (0..history.rows()).filter(|&row| history.window_of(row).any(|it| served[it] > 0.8 * rate));
            near_limit.for_each(|row| self.by_row[row] = State::Excluded);
        }
        let is_incident = |&row: &usize| {
            self.by_row[row] != State::Excluded
                && (unexplained.binary_search(&row).is_ok() || loses_readiness(history, row))
        };
        let incidents = Vec::from_iter((0..history.rows()).filter(is_incident));
        // The rows in which an incident builds up and fades are no evidence of capacity either.
        let mut first_row = 0;
        for episode in self.by_row.chunk_by_mut(|a, b| (*a == State::Calm) == (*b == State::Calm)) {
            let [from, until] =
                [first_row, first_row + episode.len()].map(|end| incidents.partition_point(|&row| row < end));
            if until > from && 4 * (until - from) >= episode.len() {
                episode.fill(State::Excluded);
            }
            first_row += episode.len();
        }
        incidents.iter().for_each(|&row| self.by_row[row] = State::Excluded);
        let lasts = history.step * incidents.len() as i64;
        self.findings.extend(limit);
        self.findings.extend(incidents.first().map(|&row| Finding::Incidents { first: history.moment(row), lasts }));
    }
}

/// Whether the last ready replica has just ceased to be ready, although it is still wanted.
fn loses_readiness(history: &History, row: usize) -> bool {
    let (ready, asked) = (history.serving().1, history.asked().1);
    row > 0 && ready[row] == 0.0 && ready[row - 1] > 0.0 && asked[row] > 0.0
}

/// The time over which the rate of a queue's workers is averaged, since it is a difference of two noisy gauges.
const SUSTAINED: Span = Span::of_seconds(180);

fn sustained_rate(history: &History) -> Vec<f64> {
    let (served, rows) = (history.served(), history.rows_in(SUSTAINED));
    (0..served.len())
        .map(|row| mean(served[(row + 1).saturating_sub(rows)..=row].iter().copied()).unwrap_or(f64::NAN))
        .collect()
}

/// The limit that the `unexplained` rows show, if the total served in them stayed flat at about its highest ever.
fn shared_limit(history: &History, served: &[f64], unexplained: &[usize]) -> Option<Finding> {
    let top = quantile(served.iter().copied(), 0.99)?;
    let capped = Vec::from_iter(unexplained.iter().copied().filter(|&row| served[row] > 0.85 * top));
    let rate = median(capped.iter().map(|&row| served[row]))?;
    let is_flat = mean(capped.iter().map(|&row| (served[row] / rate - 1.0).abs()))? < 0.07;
    let is_lasting = capped.len() > history.window_rows() + history.rows_in(Span::of_seconds(30));
    // An incident that happens to come at the peak also leaves less served than at other times, or nothing unserved.
    let is_exceeded = capped.iter().any(|&row| history.load()[row] > 1.03 * rate) && rate > 0.92 * top;
    let passed = served.iter().filter(|&&served| (1.12 * rate..5.0 * rate).contains(&served)).count();
    let most_replicas = quantile(capped.iter().map(|&row| history.serving().1[row]), 1.0)?;
    (is_flat && is_lasting && is_exceeded && passed <= history.window_rows() + history.rows() / 2000)
        .then(|| Finding::SharedLimit { rate, replicas: most_replicas as u32, first: history.moment(capped[0]) })
}
