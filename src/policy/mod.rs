//! Everything that the operator chooses. A loop sees only its [`Observation`]: it knows nothing of the
//! engine, and never the true load.

pub(crate) mod actions;
pub(crate) mod aws;
pub(crate) mod dampers;
pub(crate) mod flink;
pub(crate) mod guard;
pub(crate) mod hpa;
pub(crate) mod keda;
pub(crate) mod knative;
pub(crate) mod nodes;
pub(crate) mod observation;
pub(crate) mod platform;
pub(crate) mod roster;
pub(crate) mod rule;
pub(crate) mod scaler;
pub(crate) mod upkeep;
pub(crate) mod vertical;
pub(crate) mod window;

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::scenario::metrics::Signal;
use crate::scenario::{MOST_REPLICAS, Scenario};
use crate::units::{Span, Time, round_up};
use actions::Actions;
use guard::Guard;
use nodes::NodePolicy;
use observation::Observation;
use platform::{Platform, Runs};
use upkeep::rollout::Portion;
use vertical::Limits;

/// A control loop: it is woken, observes, acts, and names its next wake-up.
pub trait Controller {
    /// The signals that it reads. No others are sampled.
    fn signals(&self) -> Vec<Signal>;

    /// Called first at t = 0, and then at the time that it last returned, which must lie ahead.
    fn wake(&mut self, seen: &Observation<'_>, actions: &mut Actions) -> Time;
}

/// A controller that has never been woken, from which each run takes its own copy.
pub(crate) trait Prototype: Send + Sync {
    fn start(&self) -> Box<dyn Controller>;
}

impl<C: Controller + Clone + Send + Sync + 'static> Prototype for C {
    fn start(&self) -> Box<dyn Controller> {
        Box::new(self.clone())
    }
}

/// How to scale, replace and guard a fleet. Read one with [`Policy::load`].
#[derive(Clone)]
pub struct Policy {
    pub(crate) name: String,
    pub(crate) bounds: Bounds,
    /// Woken in this order when several are due at once.
    pub(crate) loops: Vec<Arc<dyn Prototype>>,
    /// Whether one of those sets the count.
    pub(crate) scales: bool,
    pub(crate) nodes: NodePolicy,
    /// What its vertical loop does to limits, if it has one.
    pub(crate) resizing: Option<Limits>,
    pub(crate) budget: Option<Budget>,
    /// That of a scenario's second fleet.
    pub(crate) neighbour: Option<Box<Self>>,
    /// Signals that only the other fleet's policy reads.
    pub(crate) also_samples: Vec<Signal>,
    /// The time between scaling decisions.
    pub(crate) interval: Span,
    /// How long a rise must have lasted before the policy acts on it.
    pub(crate) hesitation: Span,
    /// Whether scale-in takes the replicas with the least to do, and not the youngest.
    pub(crate) idle_first: bool,
    pub(crate) guard: Option<Guard>,
    /// Whether it reads a sample from each replica, and not only the fleet's figure.
    pub(crate) per_replica: bool,
    pub(crate) platform: Platform,
    /// What its Deployment asks for, in place of the scenario's figures.
    pub(crate) cpu: Option<Allotment>,
    pub(crate) memory: Option<Allotment>,
    /// Those of its HPA, or of the one that it generates.
    pub(crate) targets: Vec<hpa::spec::Metric>,
    /// Its HPA, for replays.
    pub(crate) hpa: Option<Arc<hpa::spec::Spec>>,
}

/// A PodDisruptionBudget: how far evictions may take the number of ready replicas.
#[derive(Clone, Copy)]
pub(crate) enum Budget {
    MinAvailable(Portion),
    MaxUnavailable(Portion),
}

impl Budget {
    /// Both kinds of share round up.
    pub fn allows_an_eviction(self, desired: u32, ready: u32) -> bool {
        i64::from(ready)
            > match self {
                Self::MinAvailable(portion) => portion.of(desired, round_up),
                Self::MaxUnavailable(portion) => i64::from(desired) - portion.of(desired, round_up),
            }
    }
}

/// Cores or bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allotment {
    pub request: f64,
    pub limit: Option<f64>,
}

impl Policy {
    /// A policy of your own. Each run gets a clone of `controller`, whose decisions are held to `replicas`.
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
        Self { name: name.into(), bounds, loops: vec![Arc::new(controller)], ..Self::fixed(0) }
    }

    /// No loop at all: the fleet keeps the size that it starts with.
    pub(crate) fn fixed(replicas: u32) -> Self {
        let bounds = Bounds { min: replicas, max: replicas };
        Self {
            name: "fixed".into(),
            bounds,
            loops: Vec::new(),
            scales: true,
            nodes: NodePolicy::USUAL,
            resizing: None,
            budget: None,
            neighbour: None,
            also_samples: Vec::new(),
            interval: Span::of_seconds(15),
            hesitation: Span::ZERO,
            idle_first: false,
            guard: None,
            per_replica: false,
            platform: Platform::default(),
            cpu: None,
            memory: None,
            targets: Vec::new(),
            hpa: None,
        }
    }

    /// The same care for nodes, and no other loop.
    pub(crate) fn held_at(&self, replicas: u32) -> Self {
        Self { nodes: self.nodes.clone(), budget: self.budget, ..Self::fixed(replicas) }
    }

    /// What it is called in results.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A job that starts outside its limits is never pushed into them, and only moves no further out.
    pub(crate) fn bounds_from(&self, first: u32) -> Bounds {
        if matches!(self.platform.runs, Runs::Job { .. }) { self.bounds.including(first) } else { self.bounds }
    }

    /// The signals that it reads in a scenario.
    pub(crate) fn signals(&self, scenario: &Scenario) -> Vec<Signal> {
        let custom = self.platform.metrics.iter().filter_map(|metric| Some(metric.meaning(&scenario.metrics)?.signal));
        let next_door = self.neighbour.iter().flat_map(|neighbour| neighbour.own_signals());
        let read: Vec<_> =
            self.own_signals().chain(custom).chain(next_door).chain(self.also_samples.iter().copied()).collect();
        Signal::NAMED.iter().map(|&(_, signal)| signal).filter(|signal| read.contains(signal)).collect()
    }

    /// That of the second fleet, which samples whatever this one reads. Without one, that fleet keeps its size.
    pub(crate) fn next_door(&self, scenario: &Scenario) -> Self {
        let keeps_its_size = || Self { bounds: Bounds { min: 1, max: MOST_REPLICAS }, ..Self::fixed(0) };
        Self {
            also_samples: self.signals(scenario),
            ..self.neighbour.as_deref().cloned().unwrap_or_else(keeps_its_size)
        }
    }

    pub(crate) fn own_signals(&self) -> impl Iterator<Item = Signal> {
        self.loops.iter().flat_map(|prototype| prototype.start().signals())
    }
}

impl std::fmt::Debug for Policy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Policy").field("name", &self.name).field("bounds", &self.bounds).finish_non_exhaustive()
    }
}

/// The fewest and the most replicas that a policy may ask for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub min: u32,
    pub max: u32,
}

impl Bounds {
    pub fn clamp(self, replicas: u32) -> u32 {
        replicas.clamp(self.min, self.max)
    }

    pub fn including(self, replicas: u32) -> Self {
        Self { min: self.min.min(replicas), max: self.max.max(replicas) }
    }
}
