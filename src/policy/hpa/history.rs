//! The HPA's past recommendations and scale events, and the stabilisation and rate limits that use them.
//!
//! A sync is one pass of the HPA's loop. Real syncs run slightly late, so an entry from k syncs ago is a little more
//! than k sync periods old. On an exact clock, an entry therefore counts only while it is strictly younger than the
//! window.

use super::spec::{Behavior, RatePolicy, Rules, Select, Spec};
use crate::policy::actions::{Decision, Reason};
use crate::policy::window::Window;
use crate::units::{Span, Time};

#[derive(Clone)]
pub(super) struct History {
    down: Window,
    /// `None` without `behavior`.
    up: Option<Window>,
    added: ScaleEvents,
    removed: ScaleEvents,
}

impl History {
    pub fn starting(now: Time, current: u32, spec: &Spec) -> Self {
        let window = |span| {
            let mut window = Window::new(span);
            window.start(now, current);
            window
        };
        let behavior = spec.behavior.as_ref();
        Self {
            down: window(behavior.map_or(spec.flags.downscale_stabilization, |behavior| behavior.down.window)),
            up: behavior.map(|behavior| window(behavior.up.window)),
            added: ScaleEvents::default(),
            removed: ScaleEvents::default(),
        }
    }

    /// Applies the stabilisation windows to a recommendation, and records it.
    pub fn stabilise(&mut self, now: Time, current: u32, decision: Decision) -> Decision {
        let latest = decision.desired;
        let high = self.down.highest(now, latest);
        // Without `behavior`, the HPA does not cap `high` at the current count, so one spike keeps scaling it up.
        let stable = self.up.as_mut().map_or(high, |up| current.max(up.lowest(now, latest)).min(high));
        decision.limited(
            stable,
            Reason::Window,
            if stable > latest { "ScaleDownStabilized" } else { "ScaleUpStabilized" },
        )
    }

    /// Applies the replica bounds, then the rate limits.
    pub fn limit(&self, now: Time, current: u32, decision: Decision, spec: &Spec) -> Decision {
        let decision = within_bounds(decision, spec);
        if decision.desired > current {
            // Without `behavior`, the controller has this fixed limit.
            let without_behavior = (2 * current).max(4);
            let limit = spec
                .behavior
                .as_ref()
                .map_or(without_behavior, |behavior| self.rate_limit(now, current, &behavior.up, 1));
            decision.limited(decision.desired.min(limit.max(current)), Reason::RateLimit, "ScaleUpLimit")
        } else {
            let limit = spec.behavior.as_ref().map_or(0, |behavior| self.rate_limit(now, current, &behavior.down, -1));
            decision.limited(decision.desired.max(limit.min(current)), Reason::RateLimit, "ScaleDownLimit")
        }
    }

    pub fn record_scale(&mut self, now: Time, from: u32, to: u32, behavior: &Behavior) {
        if to > from {
            self.added.store(now, to - from, &behavior.up);
        } else if to < from {
            self.removed.store(now, from - to, &behavior.down);
        }
    }

    /// The furthest count that one direction's rate policies allow. `sign` is 1 for up and -1 for down.
    fn rate_limit(&self, now: Time, current: u32, rules: &Rules, sign: i64) -> u32 {
        let limits = rules.policies.iter().map(|&RatePolicy { percent, value, period }| {
            let start = i64::from(current) - self.added.within(now, period) + self.removed.within(now, period);
            match (percent, sign) {
                (false, _) => start + sign * i64::from(value),
                (true, 1) => (start as f64 * (1.0 + f64::from(value) / 100.0)).ceil() as i64,
                (true, _) => (start as f64 * (1.0 - f64::from(value) / 100.0)) as i64,
            }
        });
        let limit = match rules.select {
            Select::Max => limits.max_by_key(|limit| sign * limit),
            Select::Min => limits.min_by_key(|limit| sign * limit),
            Select::Disabled => None,
        };
        limit.map_or(current, |limit| limit.clamp(0, u32::MAX.into()) as u32)
    }
}

pub(super) fn within_bounds(decision: Decision, spec: &Spec) -> Decision {
    let decision = decision.limited(decision.desired.min(spec.max), Reason::Max, "TooManyReplicas");
    decision.limited(decision.desired.max(spec.min), Reason::Min, "TooFewReplicas")
}

/// The scale events in one direction: when each happened, and how many pods it added or removed.
#[derive(Clone, Default)]
struct ScaleEvents(Vec<(Time, u32)>);

impl ScaleEvents {
    fn within(&self, now: Time, period: Span) -> i64 {
        self.0.iter().filter(|&&(at, _)| now - at < period).map(|&(_, pods)| i64::from(pods)).sum()
    }

    /// Records an event as the real controller does: it overwrites the last event that is older than this direction's
    /// longest period. Other old events stay, so a longer period in the opposite direction can still count them.
    fn store(&mut self, now: Time, pods: u32, rules: &Rules) {
        let longest = rules.policies.iter().map(|policy| policy.period).max().unwrap_or_default();
        match self.0.iter_mut().rfind(|(at, _)| now - *at >= longest) {
            Some(slot) => *slot = (now, pods),
            None => self.0.push((now, pods)),
        }
    }
}
