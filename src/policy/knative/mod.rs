//! The Knative Pod Autoscaler of Serving 1.23, for one revision that a route points at.
//!
//! Each second has Knative's own order: the reconciler's timers, the reports of load, and every other second a decision.

mod autoscaler;
mod buckets;
mod reconciler;
pub(crate) mod spec;

use super::actions::{Actions, Reason};
use super::controller::Controller;
use super::observation::Observation;
use crate::scenario::metrics::Signal;
use crate::units::Time;
use autoscaler::Autoscaler;
use reconciler::Reconciler;
use spec::{BUCKET, Spec, TICK};

/// What the activator knows of the revision's requests.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Activator {
    /// The activator has no requests, and reports nothing.
    Silent,
    /// The activator has reported a first request at once, and takes that off its next report.
    Woken,
    /// The activator reports every second, until it has reported a second with no request.
    Reporting,
}

#[derive(Clone)]
pub(crate) struct Knative {
    spec: Spec,
    autoscaler: Autoscaler,
    reconciler: Reconciler,
    activator: Activator,
    /// Whether requests were in flight at the start of this second.
    had_requests: bool,
}

impl Controller for Knative {
    fn signals(&self) -> Vec<Signal> {
        vec![self.spec.signal]
    }

    fn wake(&mut self, seen: &Observation<'_>, actions: &mut Actions) -> Time {
        let (now, second) = (seen.now, seen.now.round_down(Time::ZERO, BUCKET));
        // `None` in a gap of the metrics.
        let load = seen.reported(self.spec.signal).map(|it| it.value);
        self.reconciler.observe(seen, self.spec.min.max(actions.min()));
        let mut has_decided = false;
        if now == Time::ZERO {
            self.start(load.unwrap_or(0.0), seen);
        }
        if now == second {
            self.reconciler.reconcile(&self.spec, now, self.autoscaler.status);
            if self.collect(load, seen) {
                has_decided |= self.poke(now);
            }
            if now.round_down(Time::ZERO, TICK) == now {
                has_decided |= self.decide(now);
            }
        }
        let mut next = second + BUCKET;
        if self.activator == Activator::Silent && self.reconciler.is_proxied() && load.is_some() {
            match seen.fleet.next_request() {
                at if at > now => next = next.min(at),
                _ => {
                    self.activator = Activator::Woken;
                    self.autoscaler.record(now, 1.0);
                    has_decided |= self.poke(now);
                }
            }
        }
        if has_decided || self.reconciler.replicas != seen.desired {
            self.emit(actions);
        }
        next
    }
}

impl Knative {
    pub fn new(spec: Spec) -> Self {
        let (autoscaler, reconciler) = (Autoscaler::new(&spec), Reconciler::default());
        Self { spec, autoscaler, reconciler, activator: Activator::Silent, had_requests: false }
    }

    /// Starts in the steady state of a revision with this load and these pods.
    fn start(&mut self, load: f64, seen: &Observation<'_>) {
        if load > 0.0 || (seen.ready > 0 && !self.spec.is_always_proxied()) {
            self.autoscaler.fill(load);
        }
        self.autoscaler.start(&self.spec, seen.desired, seen.ready, load);
        self.reconciler.start(self.autoscaler.status);
    }

    /// Writes the load of the last second, if the pods or the activator report it. Returns whether the activator had
    /// requests.
    fn collect(&mut self, load: Option<f64>, seen: &Observation<'_>) -> bool {
        let had_requests = std::mem::replace(&mut self.had_requests, seen.fleet.has_requests());
        let is_busy = self.reconciler.is_proxied() && (had_requests || load.is_some_and(|load| load > 0.0));
        let before =
            std::mem::replace(&mut self.activator, if is_busy { Activator::Reporting } else { Activator::Silent });
        let is_scraped = self.reconciler.ready > 0 && !self.spec.is_always_proxied();
        let Some(load) = load.filter(|_| is_scraped || is_busy || before != Activator::Silent) else { return false };
        let load = match before {
            Activator::Woken if self.spec.signal == Signal::Rate => load - 1.0,
            Activator::Woken => (load - 1.0).max(0.0),
            _ => load,
        };
        self.autoscaler.record(seen.now, load);
        is_busy
    }

    /// A report of requests sets off a decision at once, if no pod is wanted. Returns whether one was made.
    fn poke(&mut self, now: Time) -> bool {
        self.autoscaler.status.wanted == 0 && self.decide(now)
    }

    /// Runs the autoscaler and then the reconciler. Returns whether there was data to decide on.
    fn decide(&mut self, now: Time) -> bool {
        let has_decided = self.autoscaler.decide(&self.spec, now, self.reconciler.ready);
        self.reconciler.reconcile(&self.spec, now, self.autoscaler.status);
        has_decided
    }

    fn emit(&self, actions: &mut Actions) {
        let decision = self.autoscaler.decision;
        let replicas = self.reconciler.replicas;
        let reason = match decision.desired {
            wanted if wanted < self.reconciler.min => Reason::Min,
            wanted if wanted > replicas => Reason::Max,
            _ => Reason::Cooldown,
        };
        actions.scale(decision.held_to(replicas, reason));
        actions.explain(|| {
            let path = if self.reconciler.is_proxied() { "in" } else { "out of" };
            format!("{}; the activator is {path} the path", self.autoscaler.explain(&self.spec))
        });
    }
}
