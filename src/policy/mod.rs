//! Policies: the controllers, bounds and guards that the operator chooses. A controller sees only its
//! [`observation::Observation`], never the engine or the true load.

pub(crate) mod actions;
pub(crate) mod aws;
pub(crate) mod bounds;
pub(crate) mod controller;
pub(crate) mod dampers;
pub(crate) mod external;
pub(crate) mod fleet_view;
pub(crate) mod flink;
pub(crate) mod guard;
pub(crate) mod hpa;
pub(crate) mod keda;
pub(crate) mod knative;
pub(crate) mod lifecycle;
pub(crate) mod needs;
pub(crate) mod nodes;
pub(crate) mod observation;
pub(crate) mod rule;
pub(crate) mod scaler;
pub(crate) mod scheduled_minimum;
pub(crate) mod service;
pub(crate) mod vertical;
pub(crate) mod window;

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::error::{Error, Result, listed};
use crate::scenario::Scenario;
use crate::scenario::metrics::Signal;
use crate::scenario::service::ServiceSpec;
use crate::scenario::service_id::ServiceId;
use crate::units::Span;
use bounds::Bounds;
use controller::Controller;
use external::External;
use needs::WorkloadRequirement;
use nodes::NodePolicy;
use service::{PolicySummary, Selector, ServicePolicy};

/// How to scale, replace and guard the replicas of a scenario. Read one with [`Policy::load`].
#[derive(Clone)]
pub struct Policy {
    pub(crate) name: String,
    /// Never empty. In a [`crate::Setup`] there is one for each of the scenario's services, in the same order.
    pub(crate) services: Vec<ServicePolicy>,
    /// The scenario's service in focus.
    pub(crate) focus: ServiceId,
    pub(crate) nodes: NodePolicy,
}

impl Policy {
    /// A policy of your own. Each run gets a clone of `controller`, whose decisions are held to `replicas`. In a
    /// scenario of several services it scales the first, and the others keep their counts.
    ///
    /// # Panics
    /// If the range is empty.
    pub fn custom(
        name: impl Into<String>,
        replicas: RangeInclusive<u32>,
        controller: impl Controller + Clone + Send + Sync + 'static,
    ) -> Self {
        assert!(!replicas.is_empty(), "a policy's minimum is above its maximum");
        let bounds = Bounds { min: *replicas.start(), max: *replicas.end() };
        let controllers = vec![Arc::new(controller) as _];
        let service = ServicePolicy { applies_to: Selector::First, controllers, ..ServicePolicy::within(bounds) };
        Self { name: name.into(), services: vec![service], focus: ServiceId::FIRST, nodes: NodePolicy::DEFAULT }
    }

    /// A policy whose decisions come from the caller of a [`crate::Simulation`], which pauses for one every `interval`.
    /// Only `signals` are sampled, and decisions are held to `replicas`.
    ///
    /// # Panics
    /// If the range is empty, or the interval is not more than zero.
    pub fn external(replicas: RangeInclusive<u32>, interval: Span, signals: &[Signal]) -> Self {
        assert!(interval > Span::ZERO, "the time between decisions must be more than zero");
        let mut policy = Self::custom("external", replicas, External { interval, signals: signals.into() });
        policy.services[0].summary =
            PolicySummary { is_external: true, ..PolicySummary::deciding_every(interval, Span::ZERO) };
        policy
    }

    /// This policy, with the caller of a [`crate::Simulation`] in place of one service's autoscaler, as in
    /// [`Policy::external`]. Its bounds, guard, pod sizes and other controllers stay, and a run starts with the count that
    /// the autoscaler would hold. `service` may be `None` if the policy scales only one.
    ///
    /// # Errors
    /// If the policy does not scale that service, or scales it with a `ScaledJob` or with Flink's autoscaler.
    ///
    /// # Panics
    /// If the interval is not more than zero.
    pub fn with_external_scaler(&self, service: Option<&str>, interval: Span, signals: &[Signal]) -> Result<Self> {
        assert!(interval > Span::ZERO, "the time between decisions must be more than zero");
        let mut policy = self.clone();
        let name_of =
            |part: &ServicePolicy| if let Selector::Named(name) = &part.applies_to { Some(name.clone()) } else { None };
        let names = Vec::from_iter(self.services.iter().filter(|it| it.scaler.is_some()).filter_map(name_of));
        let is_meant = |part: &&mut ServicePolicy| match (service, name_of(part)) {
            _ if part.scaler.is_none() => false,
            (None, Some(_)) => names.len() == 1,
            (wanted, name) => wanted == name.as_deref(),
        };
        let Some(part) = policy.services.iter_mut().find(is_meant) else {
            let cause = match service {
                Some(name) => format!("{} has no autoscaler for a service called `{name}`", self.name),
                None => format!("{} has {} autoscalers", self.name, names.len()),
            };
            let remedy = if names.is_empty() {
                "name no service, and give a policy that scales one".into()
            } else {
                format!("name one of {}", listed(&names))
            };
            return Err(Error::new(cause).remedy(remedy));
        };
        if matches!(part.needs.workload, WorkloadRequirement::Jobs | WorkloadRequirement::StreamJob { .. }) {
            let cause = format!("the autoscaler of {} does more than set a count, so it cannot be replaced", self.name);
            return Err(Error::new(cause).remedy("give bounds, or a policy in scalesim's own format"));
        }
        let is_scaler = |it: &Arc<_>| part.scaler.as_ref().is_some_and(|scaler| Arc::ptr_eq(scaler, it));
        let position = part.controllers.iter().position(is_scaler).unwrap_or(0);
        part.controllers[position] = Arc::new(External { interval, signals: signals.into() });
        part.summary.is_external = true;
        Ok(policy)
    }

    /// The policy's name in results.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The policy of the service in focus.
    pub(crate) fn primary(&self) -> &ServicePolicy {
        &self.services[self.focus.0]
    }

    /// The measured services whose counts the policy sets, or the one in focus if there are none.
    pub(crate) fn scaled_ids(&self, scenario: &Scenario) -> Vec<ServiceId> {
        let scaled = Vec::from_iter(scenario.measured_ids().filter(|id| self.services[id.0].summary.scales));
        if scaled.is_empty() { vec![self.focus] } else { scaled }
    }

    /// Leaves a service with `bounds`, its disruption budget and no controller.
    pub(crate) fn remove_controllers(&mut self, id: ServiceId, bounds: Bounds) {
        let service = &mut self.services[id.0];
        let (applies_to, disruption_budget) = (service.applies_to.clone(), service.removal.disruption_budget);
        *service = ServicePolicy { applies_to, ..ServicePolicy::within(bounds) };
        service.removal.disruption_budget = disruption_budget;
    }

    /// The signals that the service in focus samples.
    pub(crate) fn signals(&self, scenario: &Scenario) -> Vec<Signal> {
        self.signals_of(scenario, self.focus)
    }

    /// The signals that a service's controllers read. A service and its `[neighbour]` each sample those of both, since a
    /// rule may read the other's.
    pub(crate) fn signals_of(&self, scenario: &Scenario, id: ServiceId) -> Vec<Signal> {
        let of_service = |(service, spec): (&ServicePolicy, &Arc<ServiceSpec>)| {
            let named = service.needs.metrics.iter().filter_map(|metric| metric.mapping(&spec.metrics));
            Vec::from_iter(service.direct_signals().chain(named.map(|mapping| mapping.signal)))
        };
        let (skipped, readers) = if scenario.has_neighbour() { (0, 2) } else { (id.0, 1) };
        let readers = self.services.iter().zip(&scenario.services).skip(skipped).take(readers);
        let read: Vec<_> = readers.flat_map(of_service).collect();
        Signal::NAMED.iter().map(|&(_, signal)| signal).filter(|signal| read.contains(signal)).collect()
    }
}

impl std::fmt::Debug for Policy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let bounds = &self.primary().bounds;
        f.debug_struct("Policy").field("name", &self.name).field("bounds", bounds).finish_non_exhaustive()
    }
}
