//! What a policy needs of a scenario: metrics, their sampling, pod resources and a kind of workload.

use super::nodes::selector::LabelRequirement;
use super::observation::Observation;
use super::vertical::LimitMode;
use crate::scenario::metrics::{MetricMapping, Metrics, PartialSampling, Signal};
use crate::scenario::placement::PodRules;
use crate::scenario::workload::Buffer;
use crate::units::Span;

/// What one service's policy requires of the scenario, or overrides in it.
#[derive(Clone, Default)]
pub(crate) struct Needs {
    pub metrics: Vec<NamedMetric>,
    /// How the platform samples the signals that it reads directly.
    pub sampling: Vec<(Signal, PartialSampling)>,
    /// Whether a controller reads a sample from each replica, and not only the fleet's aggregate.
    pub per_replica_samples: bool,
    /// Whether a rule reads a signal over this service and its neighbour together.
    pub reads_neighbour: bool,
    pub workload: WorkloadRequirement,
    /// The requests and limits of the policy's Deployment, which replace the scenario's.
    pub cpu: Option<ResourceRequirements>,
    pub memory: Option<ResourceRequirements>,
    /// What the policy's VPA does to limits. `None` without a VPA.
    pub vpa_limit_mode: Option<LimitMode>,
    /// Where the policy's pods may run. `None` if it does not say.
    pub placement: Option<PodPlacement>,
}

/// What a policy says of its pods' placement, before that is matched to the scenario's nodes.
#[derive(Clone, Default)]
pub(crate) struct PodPlacement {
    /// The workload that the settings came from, for messages.
    pub title: String,
    pub rules: PodRules,
    /// `None` leaves the priority that the scenario gives.
    pub priority: Option<i32>,
    /// The names of the pools that the pods may use. `None` means any.
    pub pools: Option<Vec<String>>,
    /// A node must meet all the requirements of one of these terms, if there are any.
    pub node_terms: Vec<Vec<LabelRequirement>>,
    /// The first volume that sets [`PodRules::has_local_storage`], for messages.
    pub local_volume: Option<String>,
    /// The keys that affect placement and are not modelled.
    pub unread: Vec<String>,
    /// A PriorityClass that is named and not given.
    pub unknown_class: Option<String>,
}

/// A pod's request and limit for one resource, in cores or bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ResourceRequirements {
    pub request: f64,
    pub limit: Option<f64>,
}

/// The kind of workload that a policy is made for.
#[derive(Clone, Copy, Default)]
pub(crate) enum WorkloadRequirement {
    #[default]
    Any,
    /// Consumers of a topic, whose partitions bound the replica count.
    Consumers,
    /// A queue, from which each replica takes one item and then ends.
    Jobs,
    /// A service behind the platform's own proxy.
    Proxied { buffer: Buffer, timeout: Span, max_concurrency: Option<u32> },
    /// A stream job that restarts to change its width, with `slots` replicas on each machine.
    StreamJob { slots: Option<u32> },
}

/// A metric that a platform knows by a name.
#[derive(Clone, Debug)]
pub(crate) struct NamedMetric {
    /// The names under which a scenario may map the metric. Messages suggest the first.
    pub names: Vec<String>,
    /// The mapping to use if the scenario gives none. `None` if the metric's meaning cannot be guessed.
    pub default_mapping: Option<MetricMapping>,
    pub sampling: PartialSampling,
}

impl NamedMetric {
    /// A metric with no default mapping, which the scenario must therefore map.
    pub fn unknown(name: &str) -> Self {
        Self { names: vec![name.into()], default_mapping: None, sampling: PartialSampling::default() }
    }

    pub fn name(&self) -> &str {
        &self.names[0]
    }

    pub fn mapping(&self, metrics: &Metrics) -> Option<MetricMapping> {
        self.names.iter().find_map(|name| metrics.mapping(name)).or(self.default_mapping)
    }

    pub fn read(&self, seen: &Observation<'_>) -> Option<f64> {
        seen.value(self.mapping(seen.metrics)?)
    }
}
