//! A stream job's state, and the pause that moving it costs.

use crate::units::{Span, gcd};

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub bytes: f64,
    pub bytes_per_second: f64,
    pub overhead: Span,
}

impl State {
    /// How long the job stands still to go from one width to another.
    pub fn pause(&self, from: u32, to: u32) -> Span {
        // A key keeps its owner when it leaves the same remainder by both widths.
        let moved = 1.0 - gcd(from.into(), to.into()) as f64 / f64::from(from.max(to));
        self.overhead + Span::nearest(self.bytes * moved / self.bytes_per_second)
    }
}
