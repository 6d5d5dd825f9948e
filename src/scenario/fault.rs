//! Things that go wrong, and when.

use super::metrics::Signal;
use crate::units::{Span, Time};

/// In force from `from` up to, but not at, `until`.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub from: Time,
    pub until: Time,
    pub kind: FaultKind,
}

#[derive(Clone, Debug)]
pub(crate) enum FaultKind {
    /// This share of creates is refused, at random.
    CreateFailure { share: f64 },
    /// This share of the ready replicas reports none of these signals.
    MetricsGap { share: f64, signals: Vec<Signal> },
}

impl Fault {
    pub fn covers(&self, time: Time) -> bool {
        (self.from..self.until).contains(&time)
    }

    pub fn is_random(&self) -> bool {
        match self.kind {
            FaultKind::CreateFailure { share } => 0.0 < share && share < 1.0,
            FaultKind::MetricsGap { .. } => false,
        }
    }
}

/// The kinds of fault in force at one instant.
pub(crate) fn active(faults: &[Fault], now: Time) -> impl Iterator<Item = &FaultKind> {
    faults.iter().filter(move |fault| fault.covers(now)).map(|fault| &fault.kind)
}

/// Waits that grow by a factor after each failure in a row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Backoff {
    pub first: Span,
    pub factor: f64,
    pub max: Span,
}

impl Backoff {
    /// The wait after the given number of failures in a row, from 1.
    pub fn after(self, failures: u32) -> Span {
        let growth = libm::pow(self.factor, f64::from(failures.saturating_sub(1)));
        Span::nearest(self.first.seconds() * growth).min(self.max)
    }
}
