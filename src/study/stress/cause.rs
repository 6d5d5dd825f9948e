//! The causes for which a policy fails on a bad day.

use crate::policy::guard::RemovalSource;
use crate::units::Span;

#[derive(Clone, Copy)]
pub(crate) enum Cause {
    Maximum {
        max: u32,
    },
    /// The policy cannot raise the count.
    FixedCount {
        ready: u32,
    },
    NodesFull,
    Connections,
    NoCreates {
        ready: u32,
    },
    /// A controller destroyed replicas while none could be created.
    RemovedInOutage {
        by: RemovalSource,
        replicas: u32,
    },
    Late {
        /// `None` if the harm outlasts the window.
        by: Option<Span>,
        waits_for_nodes: bool,
    },
    /// Replicas are late, after scale-in has removed some before the harm began.
    ScaledIn {
        from: u32,
        to: u32,
        late: Option<Span>,
    },
    /// The signal falls in an overload, so that the policy removes replicas.
    ScaledInWhileOverloaded {
        from: u32,
        to: u32,
    },
    Rollout,
    /// The rules ask for more replicas than a damper lets them have.
    Damper {
        /// The reason that the decision gives.
        reason: &'static str,
    },
    /// The rules ask for no more replicas in a long overload.
    Unseen {
        lasts: Span,
    },
    Paused,
    LostMachines,
    Retries {
        per_request: f64,
    },
    OutOfMemory {
        replicas: u32,
    },
    HealthChecks {
        replicas: u32,
    },
    Unready,
    /// Requests fail or are slow, although there are enough replicas.
    NotCapacity,
    Swings {
        reversals: f64,
    },
    /// The requirement that is missed is not about what clients get.
    Requirement,
}

impl Cause {
    /// A name for the kind of cause. The search keeps one bad day for each.
    pub fn name(self) -> &'static str {
        match self {
            Self::Maximum { .. } => "maximum",
            Self::FixedCount { .. } => "fixed-count",
            Self::NodesFull => "nodes-full",
            Self::Connections => "connections",
            Self::NoCreates { .. } => "no-creates",
            Self::RemovedInOutage { by: RemovalSource::Rollout, .. } => "rollout-in-outage",
            Self::RemovedInOutage { by: RemovalSource::ScaleIn, .. } => "scale-in-in-outage",
            Self::RemovedInOutage { .. } => "removal-in-outage",
            Self::Late { .. } => "late",
            Self::ScaledIn { .. } => "scaled-in",
            Self::ScaledInWhileOverloaded { .. } => "scaled-in-while-overloaded",
            Self::Rollout => "rollout",
            Self::Damper { .. } => "damper",
            Self::Unseen { .. } => "unseen",
            Self::Paused => "paused",
            Self::LostMachines => "lost-machines",
            Self::Retries { .. } => "retries",
            Self::OutOfMemory { .. } => "out-of-memory",
            Self::HealthChecks { .. } => "health-checks",
            Self::Unready => "unready",
            Self::NotCapacity => "not-capacity",
            Self::Swings { .. } => "swings",
            Self::Requirement => "requirement",
        }
    }
}
