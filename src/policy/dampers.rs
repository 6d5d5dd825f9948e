//! What stands between a recommendation and a change. A damper can shorten or cancel a move, and
//! never causes or reverses one.

use std::collections::VecDeque;

use super::actions::{Decision, Reason};
use super::observation::Observation;
use crate::units::{Span, Time, round_down, round_up};

#[derive(Clone, Default)]
pub(crate) struct Dampers {
    pub up: Direction,
    pub down: Direction,
    pub dwell: Option<Span>,
    pub max_changes: Option<ChangeCap>,
}

/// The dampers on moves one way.
#[derive(Clone, Default)]
pub(crate) struct Direction {
    pub window: Option<Window>,
    pub cooldown: Span,
    pub max_step: Option<u32>,
    /// Above 1: the most that the count is multiplied or divided by.
    pub max_factor: Option<f64>,
}

impl Dampers {
    /// Both windows must see every recommendation, whichever way it points.
    #[inline]
    pub fn note(&mut self, now: Time, recommended: u32) {
        if let Some(window) = &mut self.down.window {
            window.add(now, recommended, |a, b| a >= b);
        }
        if let Some(window) = &mut self.up.window {
            window.add(now, recommended, |a, b| a <= b);
        }
    }

    /// What becomes of a recommendation to move, once it has been noted.
    #[inline]
    pub fn damp(&mut self, recommended: u32, seen: &Observation<'_>) -> Decision {
        let (now, current, mut decision) = (seen.now, seen.desired, Decision::recommend(recommended));
        let rising = recommended > current;
        let direction = if rising { &mut self.up } else { &mut self.down };
        let mut hold = |limit: u32, reason| {
            let desired = decision.desired;
            decision = decision.held_to(limit.clamp(desired.min(current), desired.max(current)), reason);
        };
        if let Some(window) = &mut direction.window {
            hold(window.extreme(now), Reason::Window);
        }
        if now < seen.changed + direction.cooldown {
            hold(current, Reason::Cooldown);
        }
        if let Some(step) = direction.max_step {
            hold(if rising { current.saturating_add(step) } else { current.saturating_sub(step) }, Reason::RateLimit);
        }
        if let Some(factor) = direction.max_factor {
            hold(by_factor(current, factor, rising), Reason::RateLimit);
        }
        if self.dwell.is_some_and(|dwell| now < seen.settled + dwell) {
            hold(current, Reason::Dwell);
        }
        if self.max_changes.as_mut().is_some_and(|cap| cap.is_spent(now)) {
            hold(current, Reason::MaxChanges);
        }
        decision
    }

    /// The windows start out holding the first count, so a new policy does not move at once.
    pub fn start(&mut self, now: Time, replicas: u32) {
        for window in [&mut self.up.window, &mut self.down.window].into_iter().flatten() {
            window.latest = (now, replicas);
        }
    }

    pub fn note_change(&mut self, now: Time) {
        if let Some(cap) = &mut self.max_changes {
            cap.changes.push_back(now);
        }
    }
}

/// The furthest that a factor allows, and always at least one replica: else a small fleet is stuck.
fn by_factor(current: u32, factor: f64, rising: bool) -> u32 {
    if rising {
        round_down(f64::from(current) * factor).max(current + 1)
    } else {
        round_up(f64::from(current) / factor).min(current - 1)
    }
}

/// The highest, or the lowest, of the recommendations younger than a span.
#[derive(Clone)]
pub(crate) struct Window {
    pub span: Span,
    /// The earlier ones that no later one has beaten, oldest and so most extreme first.
    candidates: VecDeque<(Time, u32)>,
    latest: (Time, u32),
}

impl Window {
    pub fn new(span: Span) -> Self {
        Self { span, candidates: VecDeque::new(), latest: (Time::LONG_AGO, 0) }
    }

    /// Adds a recommendation, and returns the highest that counts now.
    pub fn highest(&mut self, now: Time, replicas: u32) -> u32 {
        self.add(now, replicas, |a, b| a >= b);
        self.extreme(now)
    }

    #[inline]
    fn add(&mut self, now: Time, replicas: u32, beats: impl Fn(u32, u32) -> bool) {
        if !beats(replicas, self.latest.1) {
            self.candidates.push_back(self.latest);
        } else if replicas != self.latest.1 {
            while self.candidates.pop_back_if(|&mut (_, earlier)| beats(replicas, earlier)).is_some() {}
        }
        self.latest = (now, replicas);
    }

    fn extreme(&mut self, now: Time) -> u32 {
        while self.candidates.pop_front_if(|&mut (at, _)| now - at >= self.span).is_some() {}
        self.candidates.front().unwrap_or(&self.latest).1
    }
}

/// At most `count` changes in any stretch of `per`.
#[derive(Clone)]
pub(crate) struct ChangeCap {
    count: u32,
    per: Span,
    changes: VecDeque<Time>,
}

impl ChangeCap {
    pub fn new(count: u32, per: Span) -> Self {
        Self { count, per, changes: VecDeque::new() }
    }

    fn is_spent(&mut self, now: Time) -> bool {
        while self.changes.pop_front_if(|&mut at| now - at >= self.per).is_some() {}
        self.changes.len() >= self.count as usize
    }
}
