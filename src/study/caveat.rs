//! Doubts that travel with a result.

use super::Outcome;
use crate::measure::Measure;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Caveat {
    /// For this share of the time the maximum, and not the rules, set the count.
    PinnedAtMaximum { share: f64, max: u32 },
}

impl Outcome {
    pub fn caveats(&self) -> Vec<Caveat> {
        let policy = &self.case.policy;
        let share = self.mean(Measure::TimeAtMax).unwrap_or(0.0);
        let pinned = share >= 0.1 && policy.bounds.min < policy.bounds.max && !policy.signals().is_empty();
        Vec::from_iter(pinned.then_some(Caveat::PinnedAtMaximum { share, max: policy.bounds.max }))
    }
}
