//! The requests to one service that share a timeout and a retry budget: those of one call, or of one kind of client.

use super::full_queue::ShedBy;
use super::latency::LatencyMixture;
use crate::scenario::workload::Retries;
use crate::sim::flow::moments::{Branch, Moments, NEGLIGIBLE, Outcome};
use crate::units::{FastMinMax, Span};

pub(super) struct Inflow {
    pub timeout_seconds: f64,
    budget: Option<f64>,
    /// One for each retry. Empty until [`Inflow::enable_retries`] is called.
    retries: Vec<Retry>,
    /// Whether a retry comes only after its backoff. A caller holds its slot throughout, so its retries count at once.
    delays_retries: bool,
    /// The attempts that the service would serve, if they had no timeout.
    answered: Branch,
    /// The share of the attempts that time out.
    pub late: f64,
    attempt: Outcome,
    /// The share of the first attempts that fail. Retries fail more often, since a full queue may still be full.
    first_chance: f64,
    /// The share of the failed attempts that the budget lets be retried.
    retried_share: f64,
    /// What becomes of a request, with all its attempts.
    pub outcome: Outcome,
    /// New requests per second.
    pub request_rate: f64,
    /// Attempts per second.
    pub rate: f64,
    /// Attempts per second that are served.
    pub success_rate: f64,
    /// Requests per second that fail for good.
    pub failure_rate: f64,
    /// The requests at the service that will be served.
    in_flight: f64,
}

struct Retry {
    backoff_seconds: f64,
    /// The share of these retries that fail because the attempt before them did, and the share that fail in all.
    carried_over: f64,
    chance: f64,
    /// The requests that wait to make this retry, at the start and at the end of the step.
    waiting: [f64; 2],
    /// Attempts per second.
    rate: f64,
}

impl Inflow {
    pub fn new(timeout: Span, delays_retries: bool) -> Self {
        Self {
            timeout_seconds: timeout.seconds(),
            budget: None,
            retries: Vec::new(),
            delays_retries,
            answered: Outcome::INSTANT.served,
            late: 0.0,
            attempt: Outcome::INSTANT,
            first_chance: 0.0,
            retried_share: 1.0,
            outcome: Outcome::INSTANT,
            request_rate: 0.0,
            rate: 0.0,
            success_rate: 0.0,
            failure_rate: 0.0,
            in_flight: 0.0,
        }
    }

    pub fn enable_retries(&mut self, Retries { count, backoff, budget }: Retries) {
        let retry = |failures| Retry {
            backoff_seconds: backoff.after(failures).seconds(),
            carried_over: 0.0,
            chance: 0.0,
            waiting: [0.0; 2],
            rate: 0.0,
        };
        (self.retries, self.budget) = ((1..=count).map(retry).collect(), budget);
    }

    /// Works out what becomes of a request, if the service rejects the share `rejected` and gives the rest `admitted`.
    #[inline]
    pub fn respond(&mut self, rejected: f64, admitted: &Outcome, shed_by: ShedBy) {
        let cut = |Branch { share, time }: Branch| {
            let (late, time) = if share > NEGLIGIBLE { time.cut_at(self.timeout_seconds) } else { (0.0, time) };
            (share * (1.0 - rejected) * late, Branch { share: share * (1.0 - rejected) * (1.0 - late), time })
        };
        let ((late_served, served), (late_failed, failed)) = (cut(admitted.served), cut(admitted.failed));
        (self.answered, self.late) = (admitted.served.times(1.0 - rejected), late_served + late_failed);
        let timed_out = Branch { share: self.late, time: Moments::fixed(self.timeout_seconds) };
        self.attempt =
            Outcome { served, failed: Branch { share: rejected, time: Moments::ZERO }.or(failed).or(timed_out) };
        (self.outcome, self.first_chance) = (self.attempt, self.attempt.failed.share);
        self.retries.iter_mut().for_each(|retry| retry.chance = self.first_chance);
        if !self.retries.is_empty() && self.attempt.failed.share > NEGLIGIBLE {
            self.find_chances(rejected, shed_by);
            self.add_retries();
        }
    }

    /// Divides the failures among first attempts and retries, and finds the share of them that the budget lets be retried.
    #[inline(never)]
    fn find_chances(&mut self, rejected: f64, shed_by: ShedBy) {
        let mean_chance = self.attempt.failed.share;
        for retry in &mut self.retries {
            let still_full = shed_by.chance_still_full(retry.backoff_seconds) - rejected / shed_by.queues;
            retry.carried_over = (still_full * rejected / mean_chance).clamp(0.0, 1.0);
        }
        for round in 0..=6 {
            let first = self.first_chance;
            self.retries.iter_mut().for_each(|retry| retry.chance = (first + retry.carried_over).fast_min(1.0));
            self.retried_share = self.budget.map_or(1.0, |budget| self.affordable_share(budget));
            let (mut failing, mut failures, mut attempts) = (first, first, 1.0);
            for retry in &self.retries {
                attempts += failing * self.retried_share;
                failing *= self.retried_share * retry.chance;
                failures += failing;
            }
            if round < 6 {
                self.first_chance = (first * mean_chance * attempts / failures).fast_min(mean_chance);
            }
        }
    }

    /// The greatest share of the failures that can be retried, if retries may add no more than `budget`.
    fn affordable_share(&self, budget: f64) -> f64 {
        // Newton's method, which nears the root of a convex function from above.
        let mut share = 1.0;
        loop {
            let (mut failing, mut retries, mut slope) = (self.first_chance, 0.0, 0.0);
            for (nth, retry) in (1..).zip(&self.retries) {
                (retries, slope) = (retries + failing * share, slope + failing * f64::from(nth));
                failing *= share * retry.chance;
            }
            if retries <= budget + 1e-9 {
                return share;
            }
            share -= (retries - budget) / slope;
        }
    }

    fn add_retries(&mut self) {
        let attempt = |chance: f64| Outcome {
            served: Branch { share: 1.0 - chance, ..self.attempt.served },
            failed: Branch { share: chance, ..self.attempt.failed },
        };
        let (Outcome { mut served, failed: mut failing }, mut refused) = (attempt(self.first_chance), Branch::NONE);
        for retry in &self.retries {
            let waited = failing.then(Branch::all(Moments::gamma(retry.backoff_seconds, 1.0)));
            refused = refused.or(waited.times(1.0 - self.retried_share));
            let (retried, attempt) = (waited.times(self.retried_share), attempt(retry.chance));
            (served, failing) = (served.or(retried.then(attempt.served)), retried.then(attempt.failed));
        }
        self.outcome = Outcome { served, failed: refused.or(failing) };
    }

    /// Sets the rates of a step of `seconds` with `request_rate` new requests per second.
    #[inline]
    pub fn send(&mut self, request_rate: f64, seconds: f64) {
        (self.request_rate, self.rate, self.failure_rate) = (request_rate, request_rate, 0.0);
        let mut failing = request_rate * self.first_chance;
        self.success_rate = request_rate - failing;
        for retry in &mut self.retries {
            // A backward Euler step, which gives the steady state when the step is long.
            let delay = if self.delays_retries { self.attempt.failed.time.mean + retry.backoff_seconds } else { 0.0 };
            let due = (retry.waiting[0] + failing * seconds) / (delay + seconds);
            (retry.waiting[1], retry.rate) = (due * delay, due * self.retried_share);
            (self.rate, self.failure_rate) = (self.rate + retry.rate, self.failure_rate + due - retry.rate);
            failing = retry.rate * retry.chance;
            self.success_rate += retry.rate - failing;
        }
        self.failure_rate += failing;
    }

    /// Takes the step, at whose end the service holds `jobs` and admits `admitted_rate`. Returns the requests served, and
    /// whether a further step would be the same.
    #[inline]
    pub fn commit(&mut self, seconds: f64, jobs: f64, admitted_rate: f64) -> (f64, bool) {
        let (before, successes) = (self.in_flight, self.success_rate * seconds);
        let awaited_share = if admitted_rate > 0.0 { self.success_rate / admitted_rate } else { 1.0 };
        self.in_flight = (jobs * awaited_share).fast_min(before + successes);
        let mut change = (self.in_flight - before).abs();
        for Retry { waiting, .. } in &mut self.retries {
            change += (waiting[1] - waiting[0]).abs();
            waiting[0] = waiting[1];
        }
        (before + successes - self.in_flight, change <= 1e-12 * (1.0 + successes))
    }

    pub fn pending(&self) -> f64 {
        self.in_flight + self.retries.iter().map(|retry| retry.waiting[0]).sum::<f64>()
    }

    /// The rate and the whole latency of the requests that are served on each retry.
    fn served_retries(&self) -> impl Iterator<Item = Branch> {
        let retries = self.retries.iter().take_while(|retry| retry.rate > 1e-7 * self.rate);
        retries.scan(self.attempt.served.time, |time, retry| {
            *time = *time + self.attempt.failed.time + Moments::gamma(retry.backoff_seconds, 1.0);
            Some(Branch { share: retry.rate * (1.0 - retry.chance), time: *time })
        })
    }

    /// The requests per second that are served later than `limit` seconds after their first attempt.
    pub fn slow_rate(&self, limit: f64) -> f64 {
        let on_time = self.answered.share * (1.0 - self.answered.time.cut_at(limit).0);
        let retried = self.served_retries().map(|Branch { share, time }| share * time.cut_at(limit).0);
        self.request_rate * (self.attempt.served.share - on_time).max(0.0) + retried.sum::<f64>()
    }

    /// Records the latency of `seconds` of the present rates.
    #[inline]
    pub fn record_latency(&self, seconds: f64, latency: &mut LatencyMixture) {
        // The mixture cuts off at its own timeout, which keeps the shape of the tail.
        let attempts = if self.timeout_seconds < latency.timeout_seconds { self.attempt.served } else { self.answered };
        latency.attempts.add(attempts.times(self.rate * seconds));
        self.served_retries().for_each(|retries| latency.retried.add(retries.times(seconds)));
    }
}
