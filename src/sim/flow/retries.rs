//! Clients that are waiting to retry, modelled as a fluid.

use super::sojourn::Sojourn;
use crate::scenario::workload::Retries;
use crate::units::{FastMinMax, Span};

/// The most that the share of failed attempts may change in a step before steps are shortened.
const MAX_CHANGE: f64 = 0.01;

/// A step sends the retries that the last step's failures predict, and then settles them by its own failures. So it is
/// right at any length while the share that fails holds steady, and steps are short only while that share changes.
pub(super) struct RetryingClients {
    config: Retries,
    /// The requests in backoff. Index 0 holds those that have made one attempt.
    waiting: Vec<Cohort>,
    /// The attempts sent in the current step, indexed by the number of prior attempts.
    sent: Vec<f64>,
    /// The share of the last step's attempts that failed, and the mean time until their clients knew.
    failed_share: f64,
    detection_seconds: f64,
    /// The longest that the next step may be, by how fast `failed_share` has been changing.
    next_step_seconds: f64,
}

/// The requests in backoff that have made the same number of attempts.
struct Cohort {
    /// The mean of the backoff that the requests are in, in seconds.
    backoff_seconds: f64,
    /// The sum of that backoff and all before it.
    all_backoffs: Sojourn,
    requests: f64,
    /// The retries that fall due in the current step, whether or not the budget allows them.
    due: f64,
    /// The mean wait before the retry, in seconds.
    delay_seconds: f64,
    /// The mean time that the failed attempts of a request have taken, in seconds.
    failed_seconds: f64,
}

/// The retries that one cohort sends in a step.
pub(super) struct Released<'a> {
    /// Which retry this is, counting from 0.
    pub retry: usize,
    /// The cohort's share of all the attempts in the step.
    pub share: f64,
    pub backoffs: &'a Sojourn,
    /// The mean time that the earlier attempts of a request took to fail.
    pub failed_seconds: f64,
}

impl RetryingClients {
    pub fn new(config: Retries) -> Self {
        let cohorts = (1..=config.count).scan(Sojourn::fixed(0.0), |all_backoffs, failures| {
            let backoff_seconds = config.backoff.after(failures).seconds().max(1e-6);
            *all_backoffs = *all_backoffs + Sojourn::gamma(backoff_seconds, 1.0);
            Some(Cohort {
                backoff_seconds,
                all_backoffs: *all_backoffs,
                requests: 0.0,
                due: 0.0,
                delay_seconds: backoff_seconds,
                failed_seconds: 0.0,
            })
        });
        Self {
            config,
            waiting: cohorts.collect(),
            sent: vec![0.0; config.count as usize + 1],
            failed_share: 0.0,
            detection_seconds: 0.0,
            next_step_seconds: 0.0,
        }
    }

    pub fn waiting(&self) -> f64 {
        self.waiting.iter().map(|cohort| cohort.requests).sum()
    }

    pub fn retries_per_second(&self) -> f64 {
        self.waiting.iter().map(|cohort| cohort.requests / cohort.delay_seconds).sum()
    }

    /// The longest step to take while many attempts may fail, since failures cause retries, which cause more failures.
    /// `has_changed` says whether the load or the capacity differs from the last step's.
    pub fn max_step(&self, has_changed: bool) -> Span {
        let shortest = (self.config.backoff.first / 2).clamp(Span::of_millis(500), Span::of_seconds(2));
        if has_changed { shortest } else { Span::nearest(self.next_step_seconds).max(shortest) }
    }

    /// Works out the retries of a step of `seconds` with `fresh` first attempts, if attempts fail as they last did.
    /// Returns their number.
    #[inline]
    pub fn predict(&mut self, seconds: f64, fresh: f64) -> f64 {
        let (most, mut allowed_share) = (self.config.budget.map_or(f64::INFINITY, |budget| budget * fresh), 1.0);
        self.sent[0] = fresh;
        // Newton's method finds the share of the due retries that the budget allows. Each `slope` is by that share.
        loop {
            let (mut earlier, mut earlier_slope, mut retries, mut slope) = (fresh, 0.0, 0.0, 0.0);
            for (cohort, sent) in self.waiting.iter_mut().zip(&mut self.sent[1..]) {
                let delay_seconds = self.detection_seconds + cohort.backoff_seconds;
                let back_in_this_step = self.failed_share * (1.0 - delay_seconds / seconds).fast_max(0.0);
                cohort.due =
                    cohort.requests * (seconds / cohort.delay_seconds).fast_min(1.0) + earlier * back_in_this_step;
                *sent = allowed_share * cohort.due;
                (earlier, earlier_slope) = (*sent, cohort.due + allowed_share * earlier_slope * back_in_this_step);
                (retries, slope) = (retries + earlier, slope + earlier_slope);
            }
            if retries <= most * (1.0 + 1e-9) + 1e-12 {
                return retries;
            }
            allowed_share -= (retries - most) / slope;
        }
    }

    /// The cohorts that have a noticeable share of the step's attempts.
    #[inline]
    pub fn released(&self) -> impl Iterator<Item = Released<'_>> {
        let per_attempt = 1.0 / self.sent.iter().sum::<f64>();
        let cohorts = self.sent[1..].iter().zip(&self.waiting).enumerate();
        let released = cohorts.map(move |(retry, (sent, cohort))| Released {
            retry,
            share: sent * per_attempt,
            backoffs: &cohort.all_backoffs,
            failed_seconds: cohort.failed_seconds,
        });
        released.filter(|released| released.share > 1e-7)
    }

    /// Takes the step, in which `failed` of the predicted attempts failed, and were known to after `detection_seconds`.
    #[inline]
    pub fn settle(&mut self, failed: f64, detection_seconds: f64, seconds: f64) -> Settled {
        let (fresh, predicted) = (self.sent[0], self.sent.iter().sum::<f64>());
        let share = if failed < predicted { failed / predicted } else { f64::from(failed > 0.0) };
        let change = (share - self.failed_share).abs();
        self.next_step_seconds = match change {
            _ if change > MAX_CHANGE => 0.5 * seconds.fast_min(self.next_step_seconds),
            _ => (seconds * (0.5 * MAX_CHANGE / change).clamp(1.0, 8.0))
                .fast_max(self.next_step_seconds)
                .fast_min(3600.0),
        };
        (self.failed_share, self.detection_seconds) = (share, detection_seconds);
        let retries = self.predict(seconds, fresh);
        // The requests of a queue can fail in greater numbers than arrive.
        let (mut from_queues, mut refused, mut failed_seconds_before) = (failed - share * predicted, 0.0, 0.0);
        for (cohort, sent) in self.waiting.iter_mut().zip(self.sent.windows(2)) {
            let failures = sent[0] * share + std::mem::take(&mut from_queues);
            let failed_seconds =
                std::mem::replace(&mut failed_seconds_before, cohort.failed_seconds) + detection_seconds;
            cohort.take_step(failures, detection_seconds, failed_seconds, seconds);
            refused += cohort.due - sent[1];
        }
        Settled {
            retries,
            given_up: self.sent[self.waiting.len()] * share + from_queues + refused,
            more_served: (fresh + retries - predicted) * (1.0 - share),
        }
    }
}

/// What became of the requests in a step.
pub(super) struct Settled {
    pub retries: f64,
    /// The requests that have no retry left, or whose retry the budget refused.
    pub given_up: f64,
    /// By how many the requests served exceed the predicted attempts that were served. It can be negative.
    pub more_served: f64,
}

impl Cohort {
    /// Adds the step's `failures`, whose attempts have taken `failed_seconds` in all, and takes away the due retries.
    #[inline]
    fn take_step(&mut self, failures: f64, detection_seconds: f64, failed_seconds: f64, seconds: f64) {
        let stayed = self.requests * (1.0 - seconds / self.delay_seconds).fast_max(0.0);
        self.requests = (self.requests + failures - self.due).fast_max(0.0);
        if failures > 0.0 {
            let new_share = failures / (stayed + failures);
            self.delay_seconds += (detection_seconds + self.backoff_seconds - self.delay_seconds) * new_share;
            self.failed_seconds += (failed_seconds - self.failed_seconds) * new_share;
        }
    }
}
