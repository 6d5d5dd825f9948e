//! Traces the failures and delays that clients see to the service that caused them.
//!
//! The blame starts at each service that has clients or a backlog. A service passes its blame on to a callee if the calls
//! to it failed, or took so long that they used up the service's slots, or if it cannot connect to the callee.

use super::topology::{Edge, Topology};
use super::traffic::{CallStep, Step};
use crate::measure::record::{FleetStatus, StepBlame};
use crate::scenario::call::CallKind;

/// A step is degraded if more than this share of its requests fail or miss the SLO's latency.
const DEGRADED_SHARE: f64 = 0.01;

/// A callee is blamed for slowness if it makes its caller's requests take at least this share longer.
const NOTABLE_SLOWDOWN: f64 = 0.25;

/// The traffic of a call group in one step. Each slice has an entry for every member, or for every edge.
pub(super) struct GroupStep<'a> {
    pub topology: &'a Topology,
    pub steps: &'a [Step],
    pub calls: &'a [CallStep],
    pub status: &'a dyn Fn(usize) -> FleetStatus,
    /// The callee that a member's replicas cannot connect to.
    pub refused_by: &'a dyn Fn(usize) -> Option<usize>,
}

impl GroupStep<'_> {
    /// Overwrites `blames`, which has an entry for every member.
    pub fn trace(&self, blames: &mut [StepBlame]) {
        blames.iter_mut().enumerate().for_each(|(member, blame)| *blame = self.initial_blame(member));
        for member in 0..blames.len() {
            let StepBlame { caused, bottleneck_seconds, .. } = blames[member];
            if caused + bottleneck_seconds <= 1e-9 {
                continue;
            }
            let culprits = self.culprits(member);
            for (callee, share) in culprits.into_iter().flatten() {
                blames[member].caused -= caused * share;
                blames[callee].caused += caused * share;
            }
            let most = culprits.into_iter().flatten().max_by(|a, b| a.1.total_cmp(&b.1));
            if let Some((callee, _)) = most.filter(|_| culprits.iter().flatten().map(|it| it.1).sum::<f64>() > 0.5) {
                blames[member].bottleneck_seconds = 0.0;
                blames[callee].bottleneck_seconds = blames[callee].bottleneck_seconds.max(bottleneck_seconds);
            }
        }
    }

    /// The failures and delays of a member's own clients or backlog, all blamed on the member.
    #[inline]
    fn initial_blame(&self, member: usize) -> StepBlame {
        let (Step { traffic, seconds, .. }, spec) = (&self.steps[member], &self.topology.members[member].spec);
        let keeps_backlog = spec.workload.as_queue().is_some();
        if !spec.is_user_facing() {
            return StepBlame::default();
        }
        let calls = || self.topology.members[member].incoming.iter().map(|&edge| self.calls[edge]);
        let client_offered = (traffic.offered - calls().map(|call| call.made).sum::<f64>()).max(0.0);
        let failed = (traffic.failed - calls().map(|call| call.failed).sum::<f64>()).max(0.0);
        let is_degraded = failed + traffic.slow > DEGRADED_SHARE * traffic.offered.max(1e-9);
        // The items of a backlog fail alike, whoever sent them.
        let client_share = if keeps_backlog && traffic.offered > 0.0 { client_offered / traffic.offered } else { 1.0 };
        StepBlame {
            client_offered,
            client_failed: failed * client_share,
            caused: failed,
            bottleneck_seconds: if is_degraded { *seconds } else { traffic.backlogged_seconds },
        }
    }

    /// The callee whose calls failed most, and the callee that held the member up most, each with its share of the blame
    /// for the member's failures and delays.
    fn culprits(&self, member: usize) -> [Option<(usize, f64)>; 2] {
        let traffic = &self.steps[member].traffic;
        let failed_calls =
            |edge: &Edge, step: CallStep| if edge.call.kind == CallKind::Blocking { step.failed } else { 0.0 };
        let affected = traffic.failed.max(traffic.slow).max(DEGRADED_SHARE * traffic.backlog).max(1e-9);
        let failing =
            self.worst_callee(member, failed_calls).map(|(callee, failed)| (callee, (failed / affected).min(1.0)));
        let rest = 1.0 - failing.map_or(0.0, |(_, share)| share);
        [failing, self.slow_callee(member).map(|(callee, share)| (callee, share.min(rest)))]
    }

    /// The callee that refused the member's connections or held its slots, and the most of the blame that it can have.
    fn slow_callee(&self, member: usize) -> Option<(usize, f64)> {
        if let Some(callee) = (self.refused_by)(member) {
            return Some((callee, 1.0));
        }
        let (Step { traffic, seconds, .. }, status) = (&self.steps[member], (self.status)(member));
        let spec = &self.topology.members[member].spec;
        let (callee, lost_seconds) = self.worst_callee(member, |edge, step| {
            let idle_seconds = if edge.call.waits() { self.topology.members[edge.to].spec.idle_seconds() } else { 0.0 };
            let at_once = if edge.call.is_parallel { edge.call.per_request.max(1.0) } else { 1.0 };
            (step.seconds - step.made * idle_seconds) / at_once
        })?;
        // What the member could not have served even with idle callees is its own fault.
        let capacity = f64::from(status.ready - status.broken.min(status.ready)) * spec.capacity_with_calls() * seconds;
        let own_share =
            if traffic.failed > 0.0 { ((traffic.offered - capacity) / traffic.failed).clamp(0.0, 1.0) } else { 0.0 };
        let is_notable = lost_seconds > NOTABLE_SLOWDOWN * traffic.responses * spec.idle_seconds();
        (is_notable && !status.paused).then_some((callee, 1.0 - own_share))
    }

    fn worst_callee(&self, member: usize, harm: impl Fn(&Edge, CallStep) -> f64) -> Option<(usize, f64)> {
        let edges =
            self.topology.members[member].outgoing.clone().map(|edge| (&self.topology.edges[edge], self.calls[edge]));
        edges.map(|(edge, step)| (edge.to, harm(edge, step))).max_by(|a, b| a.1.total_cmp(&b.1))
    }
}
