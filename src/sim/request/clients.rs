//! The clients of a service in the `request` engine: their timeouts and retries.

use std::collections::VecDeque;
use std::num::NonZeroU32;

use super::event_queue::EventQueue;
use crate::random::{RandomSource, RandomStream};
use crate::scenario::workload::Retries;
use crate::units::{Span, Time};

/// The most retries that clients can save up under a retry budget.
const MAX_RETRY_TOKENS: f64 = 10.0;

/// The default `ttl` of Finagle's retry budget.
const BUDGET_MEMORY_SECONDS: f64 = 10.0;

/// An attempt's sequence number, in the order of sending. Wraps around.
pub(super) type AttemptId = u32;

/// `Owner` says whom a request is for, where that matters.
pub(super) struct Clients<Owner> {
    timeout: Span,
    /// The retry settings. `None` while clients do not retry.
    pub retry_config: Option<Retries>,
    /// Attempts in the order of sending. All have the same timeout, so the first is also the first to time out.
    sent: VecDeque<Sent<Owner>>,
    /// The id of the attempt at the front of `sent`.
    first_id: AttemptId,
    /// The retries that are waiting out their backoff.
    retries: EventQueue<Attempt<Owner>>,
    retry_tokens: f64,
    /// For a service's calls: when the budget last earned a token. They keep what it has earned in about the last
    /// [`BUDGET_MEMORY_SECONDS`], if that is more than clients can.
    pub earned_at: Option<Time>,
    rng: RandomStream,
    /// No timeout or retry is due before this time.
    pub next: Time,
}

/// One attempt of a request.
#[derive(Clone, Copy)]
pub(super) struct Attempt<Owner> {
    /// Which attempt of its request this is, counting from 1.
    number: NonZeroU32,
    /// The time from sending the request's first attempt to sending this one.
    pub earlier_seconds: f32,
    pub owner: Owner,
}

impl<Owner> Attempt<Owner> {
    pub fn first(owner: Owner) -> Self {
        Self { number: NonZeroU32::MIN, earlier_seconds: 0.0, owner }
    }
}

struct Sent<Owner> {
    deadline: Time,
    /// `None` once the attempt has ended.
    attempt: Option<Attempt<Owner>>,
}

/// What the clients do at an instant.
pub(super) enum ClientAction<Owner> {
    Retry(Attempt<Owner>),
    /// Give up on a request, which has then failed for good.
    GiveUp(Owner),
}

impl<Owner: Copy> Clients<Owner> {
    pub fn new(timeout: Span, seed: u64) -> Self {
        let (sent, retries, rng) = (VecDeque::new(), EventQueue::new(), RandomStream::new(seed, RandomSource::Retries));
        Self {
            timeout,
            retry_config: None,
            sent,
            first_id: 0,
            retries,
            retry_tokens: 0.0,
            earned_at: None,
            rng,
            next: Time::NEVER,
        }
    }

    pub fn pending(&self) -> usize {
        self.sent.iter().filter(|sent| sent.attempt.is_some()).count() + self.retries.len()
    }

    #[inline(always)]
    pub fn send(&mut self, now: Time, attempt: Attempt<Owner>) -> AttemptId {
        let attempt_id = self.first_id.wrapping_add(self.sent.len() as AttemptId);
        // Ended attempts are dropped in batches, because a loop of random length causes branch mispredictions.
        if attempt_id.is_multiple_of(128) {
            self.drop_ended();
        }
        if let Some(Retries { budget: Some(budget), .. }) = self.retry_config.filter(|_| attempt.number.get() == 1) {
            let kept_share = self.earned_at.as_mut().map_or(0.0, |earned_at| {
                (1.0 - (now - std::mem::replace(earned_at, now)).approx_seconds() / BUDGET_MEMORY_SECONDS).max(0.0)
            });
            let (tokens, most) = (self.retry_tokens + budget, MAX_RETRY_TOKENS.max(budget));
            self.retry_tokens = tokens.min(most.max(tokens * kept_share));
        }
        self.sent.push_back(Sent { deadline: now + self.timeout, attempt: Some(attempt) });
        self.next = self.next.min(now + self.timeout);
        attempt_id
    }

    /// Ends an attempt, and returns it. `None` if it had already timed out.
    #[inline(always)]
    pub fn close(&mut self, attempt_id: AttemptId) -> Option<Attempt<Owner>> {
        self.sent.get_mut(self.index_of(attempt_id))?.attempt.take()
    }

    #[inline(always)]
    fn index_of(&self, attempt_id: AttemptId) -> usize {
        attempt_id.wrapping_sub(self.first_id) as usize
    }

    /// Ends a failed attempt, and schedules a retry if one is allowed. Returns the request's owner if it has now
    /// failed for good.
    pub fn fail(&mut self, now: Time, attempt_id: AttemptId) -> Option<Owner> {
        let Attempt { number, earlier_seconds, owner } = self.close(attempt_id)?;
        let Some(config) = self.retry_config.filter(|config| number.get() <= config.count) else { return Some(owner) };
        let sent_at = self.sent[self.index_of(attempt_id)].deadline - self.timeout;
        let retry_at = now + Span::nearest(config.backoff.after(number.get()).seconds() * self.rng.exponential());
        let earlier_seconds = earlier_seconds + (retry_at - sent_at).seconds() as f32;
        self.retries.push(retry_at, Attempt { number: number.saturating_add(1), earlier_seconds, owner });
        self.next = self.next.min(self.retries.next());
        None
    }

    /// Handles one retry or timeout that is due by `now`, and returns the action that the service must take, if any.
    pub fn process_due(&mut self, now: Time) -> Option<ClientAction<Owner>> {
        let action = match self.retries.pop(now) {
            Some(attempt) => Some(if self.try_spend_retry_token() {
                ClientAction::Retry(attempt)
            } else {
                ClientAction::GiveUp(attempt.owner)
            }),
            None if self.sent.front().is_some_and(|sent| sent.deadline <= now) => {
                self.fail(now, self.first_id).map(ClientAction::GiveUp)
            }
            None => None,
        };
        self.drop_ended();
        self.next = self.sent.front().map_or(Time::NEVER, |sent| sent.deadline).min(self.retries.next());
        action
    }

    /// Spends a retry token if there is one. Returns whether the retry may go ahead, as it always may without a budget.
    fn try_spend_retry_token(&mut self) -> bool {
        let affordable = self.retry_tokens >= 1.0;
        self.retry_tokens -= f64::from(u8::from(affordable));
        affordable || self.retry_config.is_some_and(|config| config.budget.is_none())
    }

    fn drop_ended(&mut self) {
        while self.sent.pop_front_if(|sent| sent.attempt.is_none()).is_some() {
            self.first_id = self.first_id.wrapping_add(1);
        }
    }
}
