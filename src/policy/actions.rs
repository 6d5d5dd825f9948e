//! What a control loop asks for, and why.

use super::Bounds;
use super::guard::{Loop, PerLoop};
use super::roster::Id;

/// Collects what a loop does in one waking.
pub struct Actions {
    pub(crate) bounds: Bounds,
    pub(crate) decision: Option<Decision>,
    /// Present only when someone will read it.
    pub(crate) explanation: Option<String>,
    pub(crate) orders: Vec<Order>,
    /// The loops that the guard is holding.
    pub(crate) held: PerLoop<bool>,
    /// While it holds scale-in, the lowest count that would destroy nothing.
    pub(crate) floor: u32,
    /// The count that a decision can ask for and change nothing, not even a log. Most do.
    unremarkable: Option<u32>,
}

/// What a loop can ask of the control plane, besides a count.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Order {
    Destroy(Id, Loop),
    /// Stop counting it, so that another is made.
    SetAside(Id),
    /// Set it aside and take it out of traffic.
    Drain(Id),
    /// Count it and use it again.
    Restore(Id),
    /// Keep so many of each version. What goes as a result is that loop's doing.
    Split([u32; 2], Loop),
    /// Keep the desired count, all of this version.
    Adopt(usize),
    /// The loop would have destroyed so many replicas but for the guard.
    Defer(Loop, u32),
}

impl Actions {
    pub(crate) fn new(bounds: Bounds, explaining: bool) -> Self {
        let explanation = explaining.then(String::new);
        Self {
            bounds,
            decision: None,
            explanation,
            orders: Vec::new(),
            held: PerLoop::default(),
            floor: 0,
            unremarkable: None,
        }
    }

    pub(crate) fn set_current(&mut self, desired: u32) {
        self.unremarkable =
            Some(desired).filter(|_| self.explanation.is_none() && self.bounds.clamp(desired) == desired);
    }

    /// Asks for a desired count, and returns what the policy's bounds and guard make of it.
    #[inline]
    pub fn scale(&mut self, decision: Decision) -> u32 {
        if Some(decision.desired) == self.unremarkable {
            self.decision = None;
            return decision.desired;
        }
        self.bound(decision)
    }

    #[inline(never)]
    fn bound(&mut self, decision: Decision) -> u32 {
        let decision = decision.held_to(decision.desired.max(self.bounds.min), Reason::Min);
        let mut decision = decision.held_to(decision.desired.min(self.bounds.max), Reason::Max);
        if decision.desired < self.floor {
            self.orders.push(Order::Defer(Loop::ScaleIn, self.floor - decision.desired));
            decision = decision.held_to(self.floor, Reason::Guard);
        }
        self.decision.insert(decision).desired
    }

    /// Whether the guard lets a loop destroy so many replicas now.
    pub(crate) fn may_destroy(&mut self, by: Loop, replicas: u32) -> bool {
        if self.held[by] && replicas > 0 {
            self.orders.push(Order::Defer(by, replicas));
        }
        !self.held[by]
    }

    /// Gives the arithmetic behind a decision. The text is built only for runs that keep a log.
    pub fn explain(&mut self, text: impl FnOnce() -> String) {
        if let Some(explanation) = &mut self.explanation {
            *explanation = text();
        }
    }
}

/// A desired count, with what settled it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    /// What the rules asked for before anything held it back.
    pub(crate) recommended: Option<u32>,
    pub(crate) desired: u32,
    pub(crate) reason: Reason,
    /// The platform's own word for the reason.
    word: Option<&'static str>,
}

impl Decision {
    /// Follows a recommendation.
    pub fn recommend(replicas: u32) -> Self {
        Self { recommended: Some(replicas), desired: replicas, reason: Reason::Recommended, word: None }
    }

    /// Keeps the present count for want of a recommendation.
    pub fn abstain(current: u32) -> Self {
        Self { recommended: None, desired: current, reason: Reason::NoRecommendation, word: None }
    }

    /// Replaces the count, and takes the blame if that changes it.
    #[must_use]
    pub fn held_to(self, desired: u32, reason: Reason) -> Self {
        if desired == self.desired { self } else { Self { desired, reason, word: None, ..self } }
    }

    pub(crate) fn called(self, word: &'static str) -> Self {
        Self { word: Some(word), ..self }
    }

    pub(crate) fn reason_name(self) -> &'static str {
        self.word.unwrap_or(self.reason.name())
    }
}

/// The last thing to have a say in a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The count is what the rules asked for.
    Recommended,
    /// No rule had anything to go on.
    NoRecommendation,
    /// A recent recommendation is still in the window.
    Window,
    /// The last change was too recent.
    Cooldown,
    /// The move was cut to the largest allowed at once.
    RateLimit,
    /// The last change has not been finished for long enough.
    Dwell,
    /// The period's allowance of changes is used up.
    MaxChanges,
    /// The lower bound.
    Min,
    /// The upper bound.
    Max,
    /// The guard allows no replica to be destroyed.
    Guard,
}

impl Reason {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Recommended => "recommended",
            Self::NoRecommendation => "no-recommendation",
            Self::Window => "window",
            Self::Cooldown => "cooldown",
            Self::RateLimit => "rate-limit",
            Self::Dwell => "dwell",
            Self::MaxChanges => "max-changes",
            Self::Min => "min",
            Self::Max => "max",
            Self::Guard => "guard",
        }
    }
}
