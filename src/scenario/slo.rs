//! A service level objective: what a service promises its clients.

use serde::Serialize;

use super::workload::Workload;
use crate::units::Span;

/// The availability that is assumed of an SLO that says nothing of failed requests.
pub(crate) const ASSUMED_AVAILABILITY: f64 = 0.999;

/// A service's objectives. Each is optional, and an SLO with none promises nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Slo {
    /// The share of the requests that must be served. Always below 1.
    pub availability: Option<f64>,
    pub latency: Option<LatencyObjective>,
    /// The greatest acceptable lag of a queue or a stream job.
    pub lag: Option<Span>,
    /// The length of the windows in which a short incident is measured.
    pub window: Span,
    /// Whether the scenario has an `[slo]` with an objective, and not only a `workload.lag_budget`.
    pub is_explicit: bool,
}

/// `share` of the requests must be answered within `limit` of their first attempt.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct LatencyObjective {
    pub limit: Span,
    pub share: f64,
}

impl Slo {
    pub const NONE: Self =
        Self { availability: None, latency: None, lag: None, window: Span::of_seconds(300), is_explicit: false };

    /// The part of a whole scenario's SLO that applies to one service: the lag to a backlog, and the rest to clients.
    pub fn for_service(self, workload: &Workload, has_clients: bool) -> Self {
        let of_clients = if has_clients { self } else { Self { window: self.window, ..Self::NONE } };
        let slo = match workload.as_queue() {
            // A queue's items can be lost though no client sees an error.
            Some(_) => Self { lag: self.lag, availability: self.availability, ..of_clients },
            None => Self { lag: None, ..of_clients },
        };
        Self { is_explicit: slo.has_objective(), ..slo }
    }

    /// Whether the objectives would let a policy fail any number of requests.
    pub fn ignores_failures(&self) -> bool {
        self.availability.is_none() && self.latency.is_none()
    }

    /// The availability to hold a policy to, if no objective limits its failures.
    pub fn assumed_availability(&self) -> Option<f64> {
        self.ignores_failures().then_some(ASSUMED_AVAILABILITY)
    }

    pub fn has_objective(&self) -> bool {
        self.availability.is_some() || self.latency.is_some() || self.lag.is_some()
    }
}
