//! The HorizontalPodAutoscaler of Kubernetes 1.34, with its exact arithmetic and its quirks.
//!
//! [`Hpa::sync`] sees only a [`Cluster`], so a simulation and a replay of recordings run the same code.

pub(crate) mod cluster;
mod explain;
mod history;
mod proposal;
mod simulated;
pub(crate) mod spec;

use std::sync::Arc;

use super::actions::{Decision, Reason};
use cluster::{Cluster, Pod};
use history::History;
use proposal::{Failure, Proposal};
use spec::Spec;

#[derive(Clone)]
pub(crate) struct Hpa {
    pub spec: Arc<Spec>,
    /// `None` before the first sync.
    history: Option<History>,
    /// Each metric's proposal in the last sync. Empty if no metric was read.
    proposals: Vec<Result<Proposal, Failure>>,
    /// The last recommendation, after stabilisation.
    stable: u32,
    /// A scratch buffer, reused for each metric.
    pods: Vec<Pod>,
}

impl Hpa {
    pub fn new(spec: Arc<Spec>) -> Self {
        Self { spec, history: None, proposals: Vec::new(), stable: 0, pods: Vec::new() }
    }

    /// Runs one sync. `write` applies the decision, and returns the resulting replica count.
    pub fn sync(&mut self, cluster: &impl Cluster, write: impl FnOnce(Decision) -> u32) -> Decision {
        let (now, current) = (cluster.now(), cluster.replicas());
        self.history.get_or_insert_with(|| History::starting(now, current, &self.spec));
        let decision = self.decide(cluster);
        let written = write(decision);
        if let (Some(history), Some(behavior)) = (&mut self.history, &self.spec.behavior) {
            history.record_scale(now, current, written, behavior);
        }
        decision
    }

    /// Whether the HPA is disabled because its target has been scaled to zero.
    pub fn is_off(&self, current: u32) -> bool {
        current == 0 && self.spec.min > 0
    }

    fn decide(&mut self, cluster: &impl Cluster) -> Decision {
        let (spec, current) = (&*self.spec, cluster.replicas());
        let hold = Decision::abstain(current);
        self.proposals.clear();
        if self.is_off(current) {
            return hold.with_platform_reason("ScalingDisabled");
        }
        if !(spec.min..=spec.max).contains(&current) {
            return history::within_bounds(hold, spec);
        }
        self.proposals
            .extend(spec.metrics.iter().map(|metric| proposal::for_metric(metric, spec, cluster, &mut self.pods)));
        let largest = self.proposals.iter().flatten().map(|proposal| proposal.replicas).max();
        let failed = self.proposals.iter().position(Result::is_err).map(|index| &spec.metrics[index]);
        // A metric that failed might have asked for more, so the others may raise the count but not lower it.
        let recommended = match (largest, failed) {
            (Some(largest), failed) if failed.is_none() || largest >= current => largest,
            (_, failed) => {
                return hold
                    .with_platform_reason(failed.map_or("FailedComputeMetricsReplicas", |metric| metric.failure()));
            }
        };
        let Some(history) = &mut self.history else { return hold };
        let decision = Decision::recommend(recommended).with_platform_reason("DesiredWithinRange");
        let decision = history.stabilise(cluster.now(), current, decision);
        self.stable = decision.desired;
        history.limit(cluster.now(), current, decision, spec)
    }
}

impl Decision {
    /// Like [`Decision::held_to`], but also records the HPA's name for the reason if the count changes.
    fn limited(self, desired: u32, reason: Reason, platform_reason: &'static str) -> Self {
        if desired == self.desired { self } else { self.held_to(desired, reason).with_platform_reason(platform_reason) }
    }
}
