//! The Vertical Pod Autoscaler: a recommender, a webhook that sizes new pods, and an updater for the old ones.

mod histogram;
pub(crate) mod recommender;

use std::collections::BTreeMap;

use super::actions::{Actions, FleetOperation};
use super::controller::Controller;
use super::fleet_view::{ReplicaId, ReplicaInfo, ReplicaPhase, ReplicaRole};
use super::guard::RemovalSource;
use super::observation::Observation;
use crate::scenario::metrics::Signal;
use crate::scenario::resources::Resources;
use crate::units::{Span, Time};
use recommender::{Amounts, Recommendation, Recommender, RecommenderConfig};

const INTERVAL: Span = Span::of_seconds(60);
/// How long a resize in place may wait for room before the pod is evicted.
const RESIZE_TIMEOUT: Span = Span::of_seconds(300);

/// The VPA's `updateMode`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Off,
    /// Only new pods get the recommendation.
    Initial,
    Recreate,
    InPlaceOrRecreate,
    InPlace,
}

/// What happens to a pod's limits when the VPA changes its requests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LimitMode {
    KeepRatio,
    Fixed,
}

#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub method: RecommenderConfig,
    pub mode: Mode,
    /// Whether the VPA controls each resource, as `[CPU, memory]`.
    pub controls: [bool; 2],
    pub limits: LimitMode,
    /// How long the VPA has observed the initial load before t = 0.
    pub history: Span,
    pub min_replicas: u32,
    /// Whether resizing each resource in place restarts the pod, as `[CPU, memory]`.
    pub restarts_on_resize: [bool; 2],
    /// The share of the replicas that may be evicted or resized at once.
    pub tolerance: f64,
    /// The age from which a pod within the recommended bounds is updated, if it is `threshold` from the target.
    pub lifetime: Span,
    /// The least relative difference from the target at which a pod older than `lifetime` is updated.
    pub threshold: f64,
}

impl Rules {
    /// Whether new pods get their CPU request, and their memory request, from the VPA.
    pub fn sets_requests(&self) -> [bool; 2] {
        self.controls.map(|is_controlled| is_controlled && self.mode != Mode::Off)
    }
}

#[derive(Clone)]
pub(crate) struct Vertical {
    rules: Rules,
    recommender: Recommender,
    /// The requests that the admission webhook gives to new pods.
    admitted: Option<Resources>,
    /// When each pod that awaits an in-place resize began to wait.
    deferred: BTreeMap<ReplicaId, Time>,
}

fn amounts(size: Resources) -> Amounts {
    [(size.cores() * 1000.0).round(), size.bytes as f64]
}

/// Holds a recommendation to limits in cores and bytes, since a request may not pass its limit.
fn capped(Recommendation { lower, target, upper }: Recommendation, [cores, bytes]: [Option<f64>; 2]) -> Recommendation {
    let limits = [cores.map(|cores| (1000.0 * cores).round()), bytes].map(|limit| limit.unwrap_or(f64::INFINITY));
    let cap = |amounts: Amounts| [0, 1].map(|resource| amounts[resource].min(limits[resource]));
    Recommendation { lower: cap(lower), target: cap(target), upper: cap(upper) }
}

impl Controller for Vertical {
    fn signals(&self) -> Vec<Signal> {
        vec![Signal::Cpu, Signal::Memory]
    }

    fn wake(&mut self, seen: &Observation<'_>, actions: &mut Actions) -> Time {
        let pods: Vec<_> = seen
            .fleet
            .replicas()
            .filter(|it| it.role == ReplicaRole::Owned && it.phase != ReplicaPhase::CreateHanging)
            .collect();
        self.record_usage(seen, &pods);
        if let (Some(recommendation), Some(first_pod)) = (self.recommender.recommend(), pods.first())
            && self.rules.mode != Mode::Off
        {
            let recommendation = match self.rules.limits {
                LimitMode::KeepRatio => recommendation,
                LimitMode::Fixed => capped(recommendation, seen.fleet.limits()),
            };
            let pick = |resource: usize| {
                if self.rules.controls[resource] {
                    recommendation.target[resource]
                } else {
                    amounts(first_pod.requests)[resource]
                }
            };
            let size = Resources::new(pick(0) / 1000.0, pick(1));
            if self.admitted.replace(size) != Some(size) {
                actions.operations.push(FleetOperation::SetPodTemplate(size));
            }
            if self.rules.mode != Mode::Initial && pods.len() as u32 >= self.rules.min_replicas {
                self.update(seen, &pods, recommendation, actions);
            }
        }
        seen.now + INTERVAL
    }
}

impl Vertical {
    pub fn new(rules: Rules) -> Self {
        Self { rules, recommender: Recommender::new(rules.method), admitted: None, deferred: BTreeMap::new() }
    }

    fn record_usage(&mut self, seen: &Observation<'_>, pods: &[ReplicaInfo]) {
        if let Some((at, pod)) = seen.fleet.out_of_memory().filter(|&(at, _)| seen.now < at + INTERVAL) {
            self.recommender.out_of_memory(at, pod.id, pod.requests.bytes as f64);
        }
        self.recommender.drop_expired_peaks(seen.now);
        if seen.now == Time::ZERO
            && !self.rules.history.is_zero()
            && let [Some(cores), Some(bytes)] = [Signal::Cpu, Signal::Memory].map(|it| seen.fleet.past_usage(it))
        {
            let old = pods.iter().filter(|pod| pod.created < Time::ZERO);
            old.for_each(|_| self.recommender.backfill([1000.0 * cores, bytes], self.rules.history));
        }
        for pod in pods {
            let usage = |signal| {
                seen.reported(signal)?;
                Some(seen.fleet.sample(signal, pod)?.value)
            };
            let (Some(cores), Some(bytes)) = (usage(Signal::Cpu), usage(Signal::Memory)) else { continue };
            self.recommender.observe(seen.now, pod.id, [1000.0 * cores, bytes]);
        }
    }

    /// Whether a pod is to be updated and, if so, whether it grows and how far it is from the target.
    fn priority(
        &self,
        now: Time,
        pod: &ReplicaInfo,
        Recommendation { lower, target, upper }: Recommendation,
    ) -> Option<(bool, f64)> {
        let (request, controlled) =
            (amounts(pod.requests), || (0..2).filter(|&resource| self.rules.controls[resource]));
        let difference: f64 =
            controlled().map(|resource| (request[resource] - target[resource]).abs() / request[resource]).sum();
        let is_outside = controlled().any(|resource| !(lower[resource]..=upper[resource]).contains(&request[resource]));
        // The initial pods are as old as the history.
        let is_old = now - pod.launched.max(Time::ZERO - self.rules.history) >= self.rules.lifetime;
        (is_outside || (is_old && difference >= self.rules.threshold))
            .then(|| (controlled().any(|resource| request[resource] < target[resource]), difference))
    }

    fn update(
        &mut self,
        seen: &Observation<'_>,
        pods: &[ReplicaInfo],
        recommendation: Recommendation,
        actions: &mut Actions,
    ) {
        let mut due: Vec<_> =
            pods.iter().filter_map(|pod| Some((pod, self.priority(seen.now, pod, recommendation)?))).collect();
        due.sort_by(|(_, a), (_, b)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        // A pod counts as running once it has a node, even if it is not ready.
        let running = pods.iter().filter(|pod| pod.phase != ReplicaPhase::Pending).count() as u32;
        let tolerated = (f64::from(seen.desired) * self.rules.tolerance) as u32;
        let mut updates_left = (running + tolerated.max(1)).saturating_sub(seen.desired);
        let mut take_update = || updates_left.checked_sub(1).map(|left| updates_left = left).is_some();
        let mut due = Vec::from_iter(due.into_iter().map(|(pod, _)| pod));
        if self.rules.mode != Mode::Recreate {
            // A resize that waits for room was counted when it began.
            due.retain(|pod| {
                pod.phase != ReplicaPhase::Pending && (self.deferred.contains_key(&pod.id) || take_update())
            });
            actions.operations.extend(due.iter().map(|pod| self.resize(pod, recommendation.target)));
            let since = |id| self.deferred.get(&id).copied().unwrap_or(seen.now);
            self.deferred = due.iter().map(|pod| (pod.id, since(pod.id))).collect();
            due.retain(|pod| {
                self.rules.mode == Mode::InPlaceOrRecreate && seen.now > self.deferred[&pod.id] + RESIZE_TIMEOUT
            });
        }
        due.retain(|pod| pod.phase == ReplicaPhase::Pending || take_update());
        if actions.may_destroy(RemovalSource::Resize, due.len() as u32) {
            actions.operations.extend(due.iter().map(|pod| FleetOperation::Evict(pod.id, RemovalSource::Resize)));
        }
    }

    /// The operation that resizes a pod in place. The pod restarts only if a resource that needs a restart changes.
    fn resize(&self, pod: &ReplicaInfo, target: Amounts) -> FleetOperation {
        let Rules { controls, restarts_on_resize, .. } = self.rules;
        let changes = |resource: usize| controls[resource] && amounts(pod.requests)[resource] != target[resource];
        match (0..2).any(|resource| restarts_on_resize[resource] && changes(resource)) {
            true => FleetOperation::ResizeAndRestart(pod.id),
            false => FleetOperation::Resize(pod.id),
        }
    }
}
