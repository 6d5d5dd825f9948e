//! A controller's output: a desired count with its reason, and operations on replicas.

use super::bounds::Bounds;
use super::fleet_view::ReplicaId;
use super::guard::{PerSource, RemovalSource};
use crate::error::Error;
use crate::scenario::resources::Resources;
use crate::units::Time;

/// Collects what a controller asks for in one call of `wake`.
pub struct Actions {
    pub(crate) bounds: Bounds,
    pub(crate) decision: Option<Decision>,
    /// The arithmetic behind `decision`. `None` unless explanations are logged.
    pub(crate) explanation: Option<String>,
    pub(crate) operations: Vec<FleetOperation>,
    pub(crate) interrupt: Option<Interrupt>,
    /// A change to a stream job's vertex that is not worth a pause of its own. It is made if another vertex is rescaled
    /// at this time.
    pub(crate) if_job_rescales: Option<(Time, Decision)>,
    /// The removal sources that the guard is blocking.
    pub(crate) blocked: PerSource<bool>,
    /// While the guard blocks scale-in, the lowest count that would destroy no replica.
    pub(crate) floor: u32,
    /// Whether the disruption budget would let a ready replica be evicted.
    pub(crate) may_evict: bool,
    /// The minimum that a schedule has set for now, on top of `bounds`.
    scheduled_min: u32,
    /// The current desired count.
    current: u32,
    /// The count that `scale` can ignore. `None` when decisions are logged or the current count is out of bounds.
    no_op_count: Option<u32>,
    is_logged: bool,
    /// The last decision emitted. A repeat of it is dropped, unless it would change the count.
    last: Option<Decision>,
}

/// Why the simulation must stop after a controller has woken.
pub(crate) enum Interrupt {
    /// The decision is for the caller of the simulation to make.
    AwaitingDecision,
    /// A user's script has failed, so the run has no result.
    Failed(Error),
}

/// What a controller can ask of the control plane, besides a desired count.
#[derive(Clone, Copy, Debug)]
pub(crate) enum FleetOperation {
    Destroy(ReplicaId, RemovalSource),
    /// Stop counting the replica toward the desired count, so that a replacement is created.
    Detach(ReplicaId),
    /// Detach the replica and take it out of traffic.
    Drain(ReplicaId),
    /// Undo `Detach` or `Drain`.
    Restore(ReplicaId),
    /// Set the replica count of each version. Any resulting removals are attributed to the given source.
    SetReplicaSetSizes([u32; 2], RemovalSource),
    /// End a rollout: run the whole desired count at this version.
    PromoteVersion(usize),
    /// Record that the guard stopped the source from destroying this many replicas.
    Defer(RemovalSource, u32),
    /// Give new replicas these requests.
    SetPodTemplate(Resources),
    /// Resize the replica in place to the pod template's requests, if its node has room.
    Resize(ReplicaId),
    /// Like `Resize`, for a replica that must then go through its cold start again.
    ResizeAndRestart(ReplicaId),
    /// Evict the replica so that it is recreated, if the disruption budget allows.
    Evict(ReplicaId, RemovalSource),
}

impl Actions {
    pub(crate) fn new(bounds: Bounds) -> Self {
        Self {
            bounds,
            decision: None,
            explanation: None,
            operations: Vec::new(),
            interrupt: None,
            if_job_rescales: None,
            blocked: PerSource::default(),
            floor: 0,
            may_evict: true,
            scheduled_min: 0,
            current: 0,
            no_op_count: None,
            is_logged: false,
            last: None,
        }
    }

    /// Also emits decisions that keep the count, since a log shows their reasons.
    pub(crate) fn start_logging(&mut self, with_explanations: bool) {
        (self.is_logged, self.explanation) = (true, with_explanations.then(String::new));
    }

    /// Whether the simulation has anything to do for the controller that has just woken.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.decision.is_none() && self.operations.is_empty() && self.interrupt.is_none()
    }

    pub(crate) fn set_current(&mut self, current: u32) {
        self.current = current;
        let is_in_bounds = self.bounds.clamp(current) == current && current >= self.scheduled_min;
        self.no_op_count = Some(current).filter(|_| !self.is_logged && is_in_bounds);
    }

    /// The minimum in force: the policy's own, or a schedule's if that is higher.
    pub(crate) fn min(&self) -> u32 {
        self.bounds.min.max(self.scheduled_min)
    }

    pub(crate) fn set_scheduled_min(&mut self, min: u32) {
        self.scheduled_min = min;
        self.no_op_count = self.no_op_count.filter(|&count| count >= min);
    }

    /// Asks for a desired count, and returns what the policy's bounds and guard make of it.
    #[inline]
    pub fn scale(&mut self, decision: Decision) -> u32 {
        if self.is_no_op(decision.desired) { decision.desired } else { self.emit_bounded(decision) }
    }

    /// Whether asking for `desired` would neither change anything nor be logged.
    #[inline]
    pub(crate) fn is_no_op(&self, desired: u32) -> bool {
        self.no_op_count == Some(desired) && self.decision.is_none()
    }

    /// Applies the bounds and the guard to a decision, emits it, and returns its desired count.
    #[inline(never)]
    fn emit_bounded(&mut self, decision: Decision) -> u32 {
        let decision = decision.held_to(decision.desired.max(self.min()), Reason::Min);
        let mut decision = decision.held_to(decision.desired.min(self.bounds.max), Reason::Max);
        if decision.desired < self.floor {
            self.operations.push(FleetOperation::Defer(RemovalSource::ScaleIn, self.floor - decision.desired));
            decision = decision.held_to(self.floor, Reason::Guard);
        }
        self.emit_unbounded(decision)
    }

    /// Emits a decision without applying the bounds or the guard, and returns its desired count.
    pub(crate) fn emit_unbounded(&mut self, decision: Decision) -> u32 {
        if self.last.replace(decision) != Some(decision) || decision.desired != self.current {
            self.decision = Some(decision);
        }
        decision.desired
    }

    /// Whether the guard lets `source` destroy replicas now. If not, records `replicas` removals as deferred.
    pub(crate) fn may_destroy(&mut self, source: RemovalSource, replicas: u32) -> bool {
        if self.blocked[source] && replicas > 0 {
            self.operations.push(FleetOperation::Defer(source, replicas));
        }
        !self.blocked[source]
    }

    /// Gives the arithmetic behind the decision just made. The text is built only if it goes into a log.
    pub fn explain(&mut self, text: impl FnOnce() -> String) {
        let (Some(explanation), Some(decision)) = (&mut self.explanation, self.decision) else { return };
        *explanation = text();
        if decision.reason == Reason::Min && self.scheduled_min > self.bounds.min {
            let separator = if explanation.is_empty() { "" } else { "; " };
            *explanation = format!("{explanation}{separator}a schedule raises the minimum to {}", self.scheduled_min);
        }
    }
}

/// A desired count, with the reason for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    /// The count that the rules asked for, before any damper or bound was applied.
    pub(crate) recommended: Option<u32>,
    pub(crate) desired: u32,
    pub(crate) reason: Reason,
    /// The platform's own name for the reason, such as the HPA's `ScaleUpLimit`.
    platform_reason: Option<&'static str>,
}

impl Decision {
    /// Follows a recommendation.
    pub fn recommend(replicas: u32) -> Self {
        Self { recommended: Some(replicas), desired: replicas, reason: Reason::Recommended, platform_reason: None }
    }

    /// Keeps the current count, because there is no recommendation.
    pub fn abstain(current: u32) -> Self {
        Self { recommended: None, desired: current, reason: Reason::NoRecommendation, platform_reason: None }
    }

    /// Replaces the desired count and, if that changes it, records `reason` as the cause.
    #[must_use]
    pub fn held_to(self, desired: u32, reason: Reason) -> Self {
        if desired == self.desired { self } else { Self { desired, reason, platform_reason: None, ..self } }
    }

    /// The count that this decision leads to once every window, cooldown and rate limit has passed.
    pub(crate) fn eventual(self) -> u32 {
        let is_delayed = !matches!(self.reason, Reason::Recommended | Reason::Min | Reason::Max);
        self.recommended.filter(|_| is_delayed).unwrap_or(self.desired)
    }

    pub(crate) fn with_platform_reason(self, reason: &'static str) -> Self {
        Self { platform_reason: Some(reason), ..self }
    }

    pub(crate) fn reason_name(self) -> &'static str {
        self.platform_reason.unwrap_or(self.reason.name())
    }
}

/// The last step that set or limited a decision's count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The count is what the rules asked for.
    Recommended,
    /// No rule had the data to make a recommendation.
    NoRecommendation,
    /// A recent recommendation is still in the stabilisation window.
    Window,
    /// The last change was too recent.
    Cooldown,
    /// The move was cut to the largest allowed at once.
    RateLimit,
    /// The dwell time has not passed since the last change completed.
    Dwell,
    /// The maximum number of changes for the period has been reached.
    MaxChanges,
    /// The count was raised to the minimum.
    Min,
    /// The count was lowered to the maximum.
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
