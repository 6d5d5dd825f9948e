//! Everything that the operator chooses. A loop sees only its [`Observation`]: it knows nothing of the
//! engine, and never the true load.

pub(crate) mod actions;
pub(crate) mod dampers;
pub(crate) mod guard;
pub(crate) mod hpa;
pub(crate) mod observation;
pub(crate) mod roster;
pub(crate) mod rule;
pub(crate) mod scaler;
pub(crate) mod upkeep;

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::scenario::Scenario;
use crate::scenario::metrics::Signal;
use crate::units::{Span, Time};
use actions::Actions;
use guard::Guard;
use observation::Observation;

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
    /// The time between scaling decisions.
    pub(crate) interval: Span,
    /// How long a rise must have lasted before the policy acts on it.
    pub(crate) hesitation: Span,
    /// Whether scale-in takes the replicas with the least to do, and not the youngest.
    pub(crate) idle_first: bool,
    pub(crate) guard: Option<Guard>,
    /// Whether it reads a sample from each replica, and not only the fleet's figure.
    pub(crate) per_replica: bool,
    /// The metrics that it reads by names of its own, which a scenario must explain.
    pub(crate) custom_metrics: Vec<String>,
    /// What its Deployment asks for, in place of the scenario's figures.
    pub(crate) cpu: Option<Allotment>,
    pub(crate) memory: Option<Allotment>,
    /// Its HPA, for replays.
    pub(crate) hpa: Option<Arc<hpa::spec::Spec>>,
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
            interval: Span::of_seconds(15),
            hesitation: Span::ZERO,
            idle_first: false,
            guard: None,
            per_replica: false,
            custom_metrics: Vec::new(),
            cpu: None,
            memory: None,
            hpa: None,
        }
    }

    /// What it is called in results.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The signals that it reads in a scenario.
    pub(crate) fn signals(&self, scenario: &Scenario) -> Vec<Signal> {
        let custom = self.custom_metrics.iter().filter_map(|name| Some(scenario.metrics.meaning(name)?.signal));
        let read: Vec<_> = self.own_signals().chain(custom).collect();
        Signal::NAMED.iter().map(|&(_, signal)| signal).filter(|signal| read.contains(signal)).collect()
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
}
