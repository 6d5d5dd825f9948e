//! The part of a policy that governs one service: its bounds, controllers, removal rules and needs.

use std::sync::Arc;

use serde::Serialize;

use super::bounds::{Bounds, DisruptionBudget};
use super::controller::{Controller, ControllerFactory};
use super::guard::{Guard, RemovalSource};
use super::lifecycle::rollout::Rollout;
use super::needs::{Needs, WorkloadRequirement};
use crate::scenario::metrics::Signal;
use crate::units::{Span, Time};

#[derive(Clone)]
pub(crate) struct ServicePolicy {
    pub applies_to: Selector,
    pub bounds: Bounds,
    /// The controllers, which are woken in this order when several are due at once.
    pub controllers: Vec<Arc<dyn ControllerFactory>>,
    /// The autoscaler among `controllers`, which trial runs use to find the initial count. `None` for a user's own
    /// `Controller`, since waking that may have side effects. Under an external scaler, the autoscaler that was replaced.
    pub scaler: Option<Arc<dyn ControllerFactory>>,
    /// How a new version is released. Also one of `controllers` if the policy schedules a release of its own.
    pub rollout: Arc<Rollout>,
    pub removal: RemovalRules,
    pub needs: Needs,
    pub summary: PolicySummary,
}

/// Which service of a scenario a [`ServicePolicy`] is for.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) enum Selector {
    /// The file names no service, so the scenario must have only one that it can mean.
    #[default]
    Implied,
    First,
    Named(String),
}

/// What the control plane must respect when it removes a replica.
#[derive(Clone, Default)]
pub(crate) struct RemovalRules {
    pub guard: Option<Guard>,
    pub disruption_budget: Option<DisruptionBudget>,
    pub order: RemovalOrder,
}

/// Which replicas scale-in takes first.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum RemovalOrder {
    /// Replicas that are not ready, and then the youngest.
    #[default]
    Youngest,
    /// Replicas that are not ready, and then those with the least to do.
    IdleFirst,
    /// The oldest, even while younger ones are still starting.
    Oldest,
    /// The replicas closest to a whole number of hours since their launch, whether they are ready or not.
    NextBillingHour,
}

impl RemovalRules {
    /// The order in which `source` removes replicas. A rollout counts on losing those that are not ready first.
    pub fn order_for(&self, source: RemovalSource) -> RemovalOrder {
        match self.order {
            RemovalOrder::Oldest | RemovalOrder::NextBillingHour if source != RemovalSource::ScaleIn => {
                RemovalOrder::Youngest
            }
            order => order,
        }
    }

    pub fn is_idle_first(&self) -> bool {
        self.order == RemovalOrder::IdleFirst
    }
}

/// What studies, `inspect` and `init` know of the controllers.
#[derive(Clone, Copy)]
pub(crate) struct PolicySummary {
    /// Whether the policy sets the replica count at all. One with only a VPA or a NodePool does not.
    pub scales: bool,
    /// Whether the caller of the simulation sets the count.
    pub is_external: bool,
    /// Whether the policy replaces replicas that fail their health checks.
    pub checks_health: bool,
    /// The time between scaling decisions.
    pub interval: Span,
    /// How long a rise in load must last before the policy acts on it.
    pub scale_up_delay: Span,
    pub cpu_target: Option<UsageTarget>,
    pub memory_target: Option<UsageTarget>,
    /// The target of a rule on `cpu` or `busy`, which are signals that cannot rise past a ceiling.
    pub share_target: Option<ShareTarget>,
}

/// A rule adds replicas only when its signal is over `target * (1 + tolerance)`.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct ShareTarget {
    #[serde(skip)]
    pub signal: Signal,
    pub target: f64,
    pub tolerance: f64,
}

/// The usage of CPU or memory that a policy aims at in each replica.
#[derive(Clone, Copy)]
pub(crate) enum UsageTarget {
    PercentOfRequest(f64),
    /// An absolute usage, in cores or bytes.
    Amount(f64),
}

impl ServicePolicy {
    /// A policy with no controller: the service keeps the count that it starts with.
    pub fn within(bounds: Bounds) -> Self {
        let (applies_to, controllers, scaler, rollout, removal, needs, summary) = Default::default();
        Self { applies_to, bounds, controllers, scaler, rollout, removal, needs, summary }
    }

    /// The policy of a service that the user has given none.
    pub fn unscaled() -> Self {
        Self { summary: PolicySummary { scales: false, ..PolicySummary::default() }, ..Self::within(Bounds::WIDEST) }
    }

    /// A policy whose only controller is an autoscaler.
    pub fn scaling(bounds: Bounds, controller: impl ControllerFactory + 'static, summary: PolicySummary) -> Self {
        Self { summary, ..Self::within(bounds) }.scaled_by(controller)
    }

    /// Replaces all the controllers with one autoscaler.
    pub fn scaled_by(self, controller: impl ControllerFactory + 'static) -> Self {
        let scaler: Arc<dyn ControllerFactory> = Arc::new(controller);
        Self { controllers: vec![Arc::clone(&scaler)], scaler: Some(scaler), ..self }
    }

    /// The bounds of a run that starts with `initial` replicas. A stream job that starts outside its limits is never
    /// pushed into them, and only moves no further out.
    pub fn bounds_from(&self, initial: u32) -> Bounds {
        match self.needs.workload {
            WorkloadRequirement::StreamJob { .. } => self.bounds.including(initial),
            _ => self.bounds,
        }
    }

    /// Fresh controllers for a run whose scenario releases a new version at some times.
    pub fn start_controllers(&self, releases: &[Time]) -> impl Iterator<Item = Box<dyn Controller + Send>> + use<'_> {
        let rollout = (!releases.is_empty()).then(|| self.rollout.also_at(releases).start());
        let is_replaced = rollout.is_some();
        let is_kept =
            move |it: &&Arc<_>| !(is_replaced && std::ptr::addr_eq(Arc::as_ptr(it), Arc::as_ptr(&self.rollout)));
        self.controllers.iter().filter(is_kept).map(|factory| factory.start()).chain(rollout)
    }

    /// Whether each replica takes one item and then ends.
    pub fn runs_jobs(&self) -> bool {
        matches!(self.needs.workload, WorkloadRequirement::Jobs)
    }

    /// The signals that the controllers read directly, and not through a named metric.
    pub fn direct_signals(&self) -> impl Iterator<Item = Signal> {
        self.controllers.iter().flat_map(|factory| factory.start().signals())
    }
}

impl Default for PolicySummary {
    fn default() -> Self {
        Self::deciding_every(Span::of_seconds(15), Span::ZERO)
    }
}

impl PolicySummary {
    pub fn deciding_every(interval: Span, scale_up_delay: Span) -> Self {
        Self {
            scales: true,
            is_external: false,
            checks_health: false,
            interval,
            scale_up_delay,
            cpu_target: None,
            memory_target: None,
            share_target: None,
        }
    }
}
