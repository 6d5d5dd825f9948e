//! Names what is wrong with a result, from its verdict and its largest measured cause of errors.

use serde::Serialize;

use super::lever::LeverRole;
use crate::measure::attribution::CAUSES;
use crate::measure::verdict::Verdict;
use crate::measure::{Measure, Measures};
use crate::policy::service::ShareTarget;
use crate::scenario::fault::FaultKind;
use crate::scenario::metrics::Signal;
use crate::scenario::workload::OnTermination;
use crate::study::backlog::ends_behind;
use crate::study::case::{Case, CaseResult};
use crate::units::Span;

/// The share of the work that may be lost before that counts as a problem.
pub(super) const ACCEPTABLE_LOSS: f64 = 1e-3;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Problem {
    /// The policy destroys replicas that cannot be replaced.
    Ratchet,
    /// More replicas do not lower the signal.
    Runaway,
    /// The load needs more than the most replicas that the policy can have.
    Overloaded {
        most: u32,
    },
    /// Pods stay pending, since the shared node pools are full or the service's topology spread allows no more.
    NoRoomOnNodes,
    HotSpot,
    /// Clients keep their connections, so new replicas get little of the load.
    StickyConnections,
    /// The replicas of its callers want more connections than the service accepts.
    OutOfConnections,
    /// The service holds up its callers, though its own count moves soundly.
    Bottleneck,
    /// A replica that is saturated shows `ceiling`, which is too little for the rule to add any.
    TargetOutOfReach {
        rule: ShareTarget,
        ceiling: f64,
    },
    /// The signals stay on target in an overload.
    WrongSignal,
    /// The count swings by itself.
    Oscillation,
    /// The vertical autoscaler swings more than the count.
    CompetingAutoscalers,
    /// The count follows the noise in its samples.
    Noise,
    /// A backlog is over its budget, or is left at the end.
    Late,
    /// Few requests fail, but more are slow than the SLO allows.
    Slow,
    /// The service time alone puts `share` of the requests over the SLO's latency, so no policy can meet it.
    ServiceTimeTooLong {
        mean: Span,
        share: f64,
    },
    /// Retries add over a fifth to the load.
    RetryStorm,
    /// Most errors are of requests that were on a replica when it went.
    Interrupted,
    /// Most errors are of requests that went to a broken replica, or found too few others.
    BrokenReplicas,
    /// Errors, of which `share` have the cause that this measure counts.
    Errors {
        cause: Measure,
        share: f64,
    },
}

impl Problem {
    /// `None` if nothing is wrong.
    pub(super) fn of(verdict: Verdict, result: &CaseResult) -> Option<Self> {
        let of = |measure| result.runs.or_zero(measure);
        Some(match verdict {
            Verdict::Ratchet => Self::Ratchet,
            Verdict::Runaway => Self::Runaway,
            Verdict::Overloaded if has_no_room(result) => Self::NoRoomOnNodes,
            Verdict::Overloaded => Self::Overloaded { most: of(Measure::PeakReady).round() as u32 },
            Verdict::Skew if result.case.scenario().primary().workload.skew.is_none() => Self::StickyConnections,
            Verdict::Skew => Self::HotSpot,
            Verdict::WrongSignal => target_out_of_reach(&result.case).unwrap_or(Self::WrongSignal),
            _ if let Some(slow) = slowness(result) => slow,
            // Errors that come with enough capacity would remain if the count stood still, and they matter more.
            Verdict::SelfInduced | Verdict::Noise
                if of(Measure::FailedChance)
                    > (of(Measure::Failed) / 2.0).max(10.0 * ACCEPTABLE_LOSS * of(Measure::Offered)) =>
            {
                return harm(result);
            }
            Verdict::SelfInduced if of(Measure::ResizeReversals) > of(Measure::Reversals) => Self::CompetingAutoscalers,
            Verdict::SelfInduced => Self::Oscillation,
            Verdict::Noise => Self::Noise,
            Verdict::Steady | Verdict::Tracking | Verdict::Dependency => return harm(result),
        })
    }

    /// The problem of a `service` that holds up its callers. `own` is the one that it would have without them.
    pub(super) fn of_bottleneck(own: Option<Self>, whole: &CaseResult, service: &CaseResult) -> Self {
        let scenario = service.case.scenario();
        let mut pooled = scenario.graph.calls_to(scenario.focus).filter(|call| call.pool.is_some());
        let has_waited = pooled.any(|call| whole.runs.of_service(call.from).or_zero(Measure::UnconnectedSeconds) > 0.0);
        match own {
            _ if has_waited && scenario.primary().workload.max_connections.is_some() => Self::OutOfConnections,
            // The service is only slow, and the requests that fail are its callers'.
            Some(Self::Errors { .. }) if service.runs.or_zero(Measure::ErrorRate) <= ACCEPTABLE_LOSS => {
                Self::Bottleneck
            }
            // Calls to the service time out, although the service has room for them.
            Some(Self::Errors { cause: Measure::FailedChance, .. })
                if service.runs.or_zero(Measure::LostWork) > 0.0 =>
            {
                Self::Bottleneck
            }
            _ => own.unwrap_or(Self::Bottleneck),
        }
    }

    /// The levers that act on this problem.
    pub(super) fn levers(self) -> &'static [LeverRole] {
        use LeverRole::*;
        match self {
            Self::Ratchet => &[Guard, CreateFirst],
            Self::Runaway => &[Target, OtherSignal],
            Self::NoRoomOnNodes => &[Priority, Minimum, NodeLimit],
            Self::HotSpot => &[EvenRouting, Target],
            Self::StickyConnections => &[ConnectionAge],
            Self::OutOfConnections => &[Connections],
            Self::Bottleneck => &[Maximum, FixedCount, Minimum, Target],
            Self::TargetOutOfReach { .. } => &[Target, Tolerance],
            Self::WrongSignal => &[OtherSignal, Target],
            Self::Oscillation => &[CountReady, ScaleDownWindow, Tolerance, OtherSignal],
            Self::CompetingAutoscalers => &[SeparateAutoscalers, OtherSignal],
            Self::Noise => &[ScaleDownWindow, Tolerance, MetricWindow],
            Self::Late => &[UndampScaleUp, ScaleDownWindow, Target, Minimum],
            Self::Slow => &[Minimum, Target, UndampScaleUp, LeastBusy],
            Self::ServiceTimeTooLong { .. } => &[],
            Self::RetryStorm => &[RetryBudget],
            Self::Interrupted => &[Drain, ScaleDownWindow],
            Self::BrokenReplicas => &[ReplaceBroken],
            Self::Overloaded { .. } | Self::Errors { cause: Measure::FailedAtMax, .. } => {
                &[Maximum, FixedCount, NodeLimit, Partitions, Pool]
            }
            Self::Errors { cause: Measure::FailedCreates, .. } => &[Guard, CreateFirst, Minimum, ScaleDownWindow],
            Self::Errors { cause: Measure::FailedMachineLoss, .. } => &[Target, Minimum, FixedCount, SpareNodes],
            Self::Errors { cause: Measure::FailedDamper, .. } => &[UndampScaleUp],
            Self::Errors { cause: Measure::FailedChance, .. } => &[LeastBusy, QueuePlaces],
            Self::Errors { .. } => &[ScaleDownWindow, Minimum, Target, SpareNodes],
        }
    }
}

/// Whether pods wait for room that other services hold, or that their own spread rules out.
fn has_no_room(CaseResult { case, runs }: &CaseResult) -> bool {
    let (scenario, of) = (case.scenario(), |measure| runs.or_zero(measure));
    (scenario.names_services || scenario.primary().placement.rules.constrains_zones())
        && of(Measure::UnplacedSeconds) > 0.0
        && (of(Measure::TimeAtMax) < 0.01 || of(Measure::PeakReady) < of(Measure::PeakReplicas))
}

/// The problem of a policy that serves its requests, but misses the SLO's latency.
fn slowness(CaseResult { case, runs }: &CaseResult) -> Option<Problem> {
    let service = case.scenario().primary();
    let (latency, workload) = (service.slo.latency?, &service.workload);
    if runs.or_zero(Measure::ErrorRate) > ACCEPTABLE_LOSS || runs.mean(Measure::WithinLatency)? >= latency.share {
        return None;
    }
    Some(match workload.share_served_slower_than(latency.limit) {
        share if share > 1.0 - latency.share => {
            Problem::ServiceTimeTooLong { mean: Span::nearest(workload.service_seconds()), share }
        }
        _ => Problem::Slow,
    })
}

/// The problem of a policy whose count moves soundly, if requests still fail or a backlog is late.
fn harm(result @ CaseResult { case, runs }: &CaseResult) -> Option<Problem> {
    let of = |measure| runs.or_zero(measure);
    let caused = runs.mean_of(Measures::caused);
    if of(Measure::ErrorRate) <= ACCEPTABLE_LOSS && caused <= ACCEPTABLE_LOSS * of(Measure::Offered) {
        let is_late = of(Measure::OverBudgetSeconds) > 0.0
            || (runs.mean(Measure::OverBudgetSeconds).is_none() && ends_behind(case.scenario(), &runs.means()));
        return is_late.then_some(Problem::Late);
    }
    let cause = CAUSES.into_iter().max_by(|&a, &b| of(a).total_cmp(&of(b)))?;
    let has_broken = case.scenario().faults.iter().any(|fault| matches!(fault.kind, FaultKind::Broken { .. }));
    Some(match cause {
        _ if of(Measure::Retries) > 0.2 * of(Measure::Offered) => Problem::RetryStorm,
        _ if of(Measure::Interrupted) > of(Measure::Failed) / 2.0
            && case.scenario().primary().workload.on_termination == OnTermination::Fail =>
        {
            Problem::Interrupted
        }
        Measure::FailedUnseen | Measure::FailedAtMax if has_broken => Problem::BrokenReplicas,
        Measure::FailedAtMax if has_no_room(result) => Problem::NoRoomOnNodes,
        _ => Problem::Errors { cause, share: of(cause) / caused.max(f64::MIN_POSITIVE) },
    })
}

fn target_out_of_reach(case: &Case) -> Option<Problem> {
    let (rule, workload) = (case.policy().primary().summary.share_target?, &case.scenario().primary().workload);
    let ceiling = if rule.signal == Signal::Cpu { workload.saturated_cpu_share() } else { 1.0 };
    (rule.target * (1.0 + rule.tolerance) >= ceiling).then_some(Problem::TargetOutOfReach { rule, ceiling })
}
