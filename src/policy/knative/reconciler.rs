//! The PodAutoscaler's reconciler: the bounds, the way down to zero, and whether the activator is in the path.

use super::autoscaler::Status;
use super::spec::{BUCKET, Spec};
use crate::policy::observation::Observation;
use crate::units::{Span, Time};

/// How much longer than its progress deadline a revision may stay activating.
const ACTIVATION_MARGIN: Span = Span::of_seconds(30);

/// The revision's Active condition.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Activity {
    Activating,
    Active,
    #[default]
    Inactive,
}

/// The state of one revision. Times are whole seconds, as the API server stores them.
#[derive(Clone, Default)]
pub(super) struct Reconciler {
    /// The Deployment's count.
    pub replicas: u32,
    pub ready: u32,
    pub min: u32,
    activity: Activity,
    activity_since: Time,
    /// Since when requests have gone through the activator.
    proxied_since: Option<Time>,
}

impl Reconciler {
    pub fn observe(&mut self, seen: &Observation<'_>, min: u32) {
        (self.replicas, self.ready, self.min) = (seen.desired, seen.ready, min);
    }

    /// Starts in the steady state of a revision with the pods that were observed.
    pub fn start(&mut self, status: Status) {
        self.activity = if self.ready > 0 { Activity::Active } else { Activity::Inactive };
        self.activity_since = Time::BEFORE_START;
        self.proxied_since = (self.ready == 0 || !status.has_burst_capacity).then_some(Time::BEFORE_START);
    }

    pub fn is_proxied(&self) -> bool {
        self.proxied_since.is_some()
    }

    /// Reconciles until nothing changes, since in a cluster each change of status sets off another pass.
    pub fn reconcile(&mut self, spec: &Spec, now: Time, status: Status) {
        while self.reconcile_once(spec, now, status) {}
    }

    /// Returns whether the revision's activity changed.
    fn reconcile_once(&mut self, spec: &Spec, now: Time, status: Status) -> bool {
        let second = now.round_down(Time::ZERO, BUCKET);
        // Not a clamp: a cluster's maximum may be below a revision's minimum.
        let bounded = if status.wanted < self.min { self.min } else { status.wanted.min(spec.max) };
        let (wanted, is_applied) = if bounded > 0 { (Some(bounded), true) } else { self.toward_zero(spec, now) };
        if let Some(wanted) = wanted.filter(|_| is_applied) {
            (self.replicas, self.ready) = (wanted, self.ready.min(wanted));
        }
        let is_served_directly = wanted.is_some_and(|wanted| wanted > 0) && status.has_burst_capacity && self.ready > 0;
        self.proxied_since = self.proxied_since.or(Some(second)).filter(|_| !is_served_directly);
        let activity = match wanted {
            Some(0) => Activity::Inactive,
            _ if self.ready < self.min.max(1) => Activity::Activating,
            _ => Activity::Active,
        };
        let has_changed = std::mem::replace(&mut self.activity, activity) != activity;
        if has_changed {
            self.activity_since = second;
        }
        has_changed
    }

    /// The count for a revision that needs no pod, if there is one yet, and whether the Deployment gets it now.
    fn toward_zero(&self, spec: &Spec, now: Time) -> (Option<u32>, bool) {
        let age = now - self.activity_since;
        match self.activity {
            Activity::Activating if age > spec.progress_deadline + ACTIVATION_MARGIN => (Some(0), true),
            Activity::Activating => (None, false),
            Activity::Active if age < spec.stable_span() => (Some(1), true),
            Activity::Active => (Some(0), false),
            Activity::Inactive => {
                let is_past_grace = self.proxied_since.is_some_and(|since| now - since >= spec.grace);
                (Some(0), age >= spec.retention && is_past_grace)
            }
        }
    }
}
