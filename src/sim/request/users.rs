//! Users who wait for their answer, think, and then send their next request.

use super::arrivals::MAX_SEGMENT;
use crate::random::RandomStream;
use crate::scenario::load_cursor::LoadCursor;
use crate::units::{Span, Time};

/// Think times are exponential, so only the number of users who are thinking matters.
pub(super) struct Users {
    population: LoadCursor,
    think_seconds: f64,
    /// `None` for evenly spaced requests.
    rng: Option<RandomStream>,
    /// The users that there are now. One who leaves while waiting still gets an answer.
    count: u64,
    recount_at: Time,
    waiting: u64,
    /// The seconds of thinking, summed over the users, that were left until the next request at `updated_at`.
    thinking_left: f64,
    updated_at: Time,
}

impl Users {
    pub fn new(mut population: LoadCursor, think: Span, rng: Option<RandomStream>) -> Self {
        let (count, think_seconds) = (population.first_rate().round() as u64, think.seconds());
        let (recount_at, updated_at) = (Time::ZERO, Time::ZERO);
        Self { population, think_seconds, rng, count, recount_at, waiting: 0, thinking_left: think_seconds, updated_at }
    }

    /// Starts the first users thinking at `from`, which is before t = 0.
    pub fn begin_warm_up(&mut self, from: Time) {
        self.updated_at = from;
    }

    pub fn next_event(&self) -> Time {
        self.next_request().min(self.recount_at)
    }

    /// Handles the event that is due, and returns whether it is a request.
    pub fn process_event(&mut self, now: Time) -> bool {
        let is_request = now < self.recount_at;
        self.think_until(now);
        if is_request {
            self.waiting += 1;
            self.thinking_left = self.think_seconds * self.rng.as_mut().map_or(1.0, RandomStream::exponential);
        } else {
            let breakpoint = self.population.next_breakpoint(now);
            self.recount_at = if self.population.is_sloped() { breakpoint.min(now + MAX_SEGMENT) } else { breakpoint };
            self.count = self.population.mean(now, self.recount_at).round() as u64;
        }
        is_request
    }

    /// A user has got an answer, or has given up.
    pub fn stop_waiting(&mut self, now: Time) {
        self.think_until(now);
        self.waiting -= 1;
    }

    fn thinking(&self) -> f64 {
        self.count.saturating_sub(self.waiting) as f64
    }

    fn next_request(&self) -> Time {
        if self.thinking() > 0.0 {
            self.updated_at + Span::nearest(self.thinking_left / self.thinking())
        } else {
            Time::NEVER
        }
    }

    fn think_until(&mut self, now: Time) {
        self.thinking_left = (self.thinking_left - self.thinking() * (now - self.updated_at).approx_seconds()).max(0.0);
        self.updated_at = now;
    }
}
