//! The next event among a fixed number of sources.

use crate::units::Time;

/// A tournament tree. Of two sources that are due at once, the one with the lower index comes first.
pub(super) struct NextEvent {
    /// Node `n` holds the sooner of nodes `2n` and `2n + 1`. The sources are the second half.
    nodes: Vec<(Time, usize)>,
}

impl NextEvent {
    pub fn new(sources: usize) -> Self {
        Self { nodes: vec![(Time::NEVER, 0); 2 * sources] }
    }

    /// The soonest event's time, and its source.
    #[inline]
    pub fn next(&self) -> (Time, usize) {
        self.nodes[1]
    }

    #[inline]
    pub fn set(&mut self, source: usize, at: Time) {
        let (mut node, mut soonest) = (self.nodes.len() / 2 + source, (at, source));
        while self.nodes[node] != soonest {
            self.nodes[node] = soonest;
            if node == 1 {
                break;
            }
            (soonest, node) = (soonest.min(self.nodes[node ^ 1]), node / 2);
        }
    }
}
