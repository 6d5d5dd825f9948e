//! A call that one service makes to another for each of its requests.

use super::service_id::ServiceId;
use super::workload::Retries;
use crate::units::Span;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub from: ServiceId,
    pub to: ServiceId,
    pub kind: CallKind,
    /// The mean number of calls for one request.
    pub per_request: f64,
    /// Whether the calls of one request are made at once, together with those of the parallel calls listed next to
    /// this one. Otherwise each waits for the one before.
    pub is_parallel: bool,
    /// An attempt that is unanswered after this long has failed, though the callee still works on it.
    pub timeout: Span,
    pub retries: Option<Retries>,
    /// The connections that each replica of the caller holds. A call keeps one until its last attempt has ended.
    pub pool: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallKind {
    /// The caller waits for the answer, and its request fails if the call does.
    Blocking,
    /// The caller waits for the answer, and carries on if the call fails.
    Optional,
    /// The caller puts an item on a queue, and does not wait.
    Enqueue,
    /// One vertex of a stream job passes records to another, and stalls while that one is full.
    Stream,
}

impl Call {
    /// Whether one request makes several of these calls at the same moment.
    pub fn is_batch(&self) -> bool {
        self.per_request > 1.0 && (self.is_parallel || !self.waits())
    }

    /// Whether the caller holds its slot until there is an answer.
    pub fn waits(&self) -> bool {
        matches!(self.kind, CallKind::Blocking | CallKind::Optional)
    }

    /// Whether `next`, the call listed after this one, is made at the same time.
    pub fn is_made_with(&self, next: &Self) -> bool {
        self.from == next.from && self.is_parallel && next.is_parallel
    }

    /// Whether the `request` engine draws random numbers for the call.
    pub fn is_random(&self) -> bool {
        self.per_request.fract() > 0.0 || self.retries.is_some()
    }
}
