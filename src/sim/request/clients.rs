//! The callers of a service: how long they wait for an answer, and when they try again.

use std::collections::VecDeque;

use super::agenda::Agenda;
use crate::random::{Source, Stream};
use crate::scenario::workload::Retries;
use crate::units::{Span, Time};

/// The most retries that a budget lets callers save up.
const MOST_CREDIT: f64 = 10.0;

/// An attempt's number, in the order in which they were sent. It wraps around.
pub(super) type Ticket = u32;

pub(super) struct Clients {
    timeout: Span,
    pub rules: Option<Retries>,
    /// All have the same timeout, so the attempt that was sent first is the first to be given up.
    sent: VecDeque<Attempt>,
    first: Ticket,
    /// Each with the number of attempts that it has made.
    retries: Agenda<u32>,
    credit: f64,
    luck: Stream,
    /// They make no move before this.
    pub next: Time,
}

struct Attempt {
    deadline: Time,
    /// How many were made before it. None once it is over.
    earlier: Option<u32>,
}

/// What the clients do at an instant.
pub(super) enum Move {
    /// After so many attempts.
    Retry(u32),
    /// A request has failed for good.
    GiveUp,
}

impl Clients {
    pub fn new(timeout: Span, seed: u64) -> Self {
        let (sent, retries, luck) = (VecDeque::new(), Agenda::new(), Stream::new(seed, Source::Retries));
        Self { timeout, rules: None, sent, first: 0, retries, credit: 0.0, luck, next: Time::NEVER }
    }

    pub fn pending(&self) -> usize {
        self.sent.iter().filter(|attempt| attempt.earlier.is_some()).count() + self.retries.len()
    }

    #[inline(always)]
    pub fn send(&mut self, now: Time, earlier: u32) -> Ticket {
        let ticket = self.first.wrapping_add(self.sent.len() as Ticket);
        // In batches, because a loop that stops at random is slow to leave.
        if ticket.is_multiple_of(128) {
            self.forget_the_answered();
        }
        if let Some(Retries { budget: Some(budget), .. }) = self.rules.filter(|_| earlier == 0) {
            self.credit = (self.credit + budget).min(MOST_CREDIT.max(budget));
        }
        self.sent.push_back(Attempt { deadline: now + self.timeout, earlier: Some(earlier) });
        self.next = self.next.min(now + self.timeout);
        ticket
    }

    /// Ends an attempt, and returns how many were made before it, unless it had timed out.
    #[inline(always)]
    pub fn close(&mut self, ticket: Ticket) -> Option<u32> {
        self.sent.get_mut(ticket.wrapping_sub(self.first) as usize)?.earlier.take()
    }

    /// An attempt has come to nothing. Says whether its request has now failed for good.
    pub fn fail(&mut self, now: Time, ticket: Ticket) -> bool {
        let Some(made) = self.close(ticket).map(|earlier| earlier + 1) else { return false };
        let Some(rules) = self.rules.filter(|rules| made <= rules.count) else { return true };
        self.retries.push(now + Span::nearest(rules.backoff.after(made).seconds() * self.luck.exponential()), made);
        self.next = self.next.min(self.retries.next());
        false
    }

    pub fn act(&mut self, now: Time) -> Option<Move> {
        let made = match self.retries.pop(now) {
            Some(made) => Some(if self.can_afford_a_retry() { Move::Retry(made) } else { Move::GiveUp }),
            None if self.sent.front().is_some_and(|attempt| attempt.deadline <= now) => {
                self.fail(now, self.first).then_some(Move::GiveUp)
            }
            None => None,
        };
        self.forget_the_answered();
        self.next = self.sent.front().map_or(Time::NEVER, |attempt| attempt.deadline).min(self.retries.next());
        made
    }

    fn can_afford_a_retry(&mut self) -> bool {
        let affordable = self.credit >= 1.0;
        self.credit -= f64::from(u8::from(affordable));
        affordable || self.rules.is_some_and(|rules| rules.budget.is_none())
    }

    fn forget_the_answered(&mut self) {
        while self.sent.pop_front_if(|attempt| attempt.earlier.is_none()).is_some() {
            self.first = self.first.wrapping_add(1);
        }
    }
}
