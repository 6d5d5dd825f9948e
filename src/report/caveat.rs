//! The text of each caveat on a result.

use super::text::{amount, counted};
use crate::measure::Unit;
use crate::study::caveat::{Caveat, FlowLimitation};
use crate::study::cross_check::{CrossCheck, EngineDifference};
use crate::units::grouped;

pub(crate) fn sentence(caveat: &Caveat) -> String {
    match *caveat {
        Caveat::OfService(ref name, ref caveat) => format!("at {name}, {}", sentence(caveat)),
        Caveat::PinnedAtMaximum { share, max } => {
            format!("it is at its maximum of {max} replicas for {} of the time", amount(share, Unit::Share))
        }
        Caveat::NeverCatchesUp { pending, width, throughput, load } => format!(
            "it never catches up: with its most workers, {width}, it handles {}/s of the {}/s that arrive. {} items are still \
             pending, and the error rate does not count them",
            grouped(throughput),
            grouped(load),
            grouped(pending.round())
        ),
        Caveat::EndsBehind { pending, seconds } => format!(
            "it has not caught up in the last {}. {} items are still pending, and the error rate does not count them",
            amount(seconds, Unit::Seconds),
            grouped(pending.round())
        ),
        Caveat::NodePoolAtLimit { nodes, seconds } => {
            format!(
                "the node pool is at its limit of {}, and pods wait {} in all for a node",
                counted(nodes.into(), "node"),
                amount(seconds, Unit::Seconds)
            )
        }
        Caveat::SavesByBeingLate => "it saves machine-hours only by missing the lag budget".into(),
        Caveat::NoRecovery { seeds } => {
            format!("it has not recovered from the last fault by the end, in {seeds} of the runs")
        }
        Caveat::Approximate(limitation) => {
            let why = match limitation {
                FlowLimitation::LongJobs => "a job lasts about as long as a metric's window, or longer",
                FlowLimitation::RetryStorm => "retries add to an overload",
                FlowLimitation::HotQueues => "the policy reads the queues of a few hot replicas",
                FlowLimitation::ReadinessCascade => "readiness probes fail under load",
                FlowLimitation::RareRequests => "the gaps between rare requests decide when a service scales to zero",
                FlowLimitation::MemoryPeaks => "a replica can run out of memory when its queue fills by chance",
                FlowLimitation::IdleFirst => "scale-down picks the least busy replicas of a service",
                FlowLimitation::ShortQueue => "a queue has only a few places and service times are not exponential",
                FlowLimitation::ParallelCalls => "the calls of one request arrive together at a busy service",
                FlowLimitation::BlockedCallers => "requests wait for slots that are held by calls",
                FlowLimitation::Unsolved => "it finds no steady rates for services that wait for each other",
            };
            format!("the fast engine flow is only rough where {why}; confirm with `--engine request`")
        }
        Caveat::BaselineOnItsOwnSeeds { engine, first_seed, last_seed } => format!(
            "the baseline came from other seeds or another engine ({engine}, seeds {first_seed} to {last_seed}), so the \
             requirements that refer to it were judged on those; `--update` records a new one"
        ),
        Caveat::BaselineOfUnknownOrigin => String::from(
            "the baseline does not say which seeds and engine it came from, and may be from an earlier scalesim; run \
             `--update` on the policy as it was",
        ),
        Caveat::DependsOnTheDraw { ref requirement, failing, draws } => format!(
            "`{requirement}` is judged on the mean, and fails in {failing} of the {draws} plausible draws of the \
             scenario; to hold every draw to it, write `over = \"worst\"`"
        ),
        Caveat::PodSizeChanged => String::from(
            "the pods have another size than at the baseline, so hours of replicas or machines do not show the cost; \
             require `core_hours` and `gib_hours`, or `cost` with `[prices]`",
        ),
        Caveat::HeldByState { workers } => {
            format!("it ends with more workers than it asked for, because the state needs {workers}")
        }
    }
}

pub(super) fn engine_difference(&EngineDifference { measure, flow, request }: &EngineDifference) -> String {
    let [flow, request] = [flow, request].map(|value| amount(value, measure.unit()));
    format!("{} is {request} in the exact engine and {flow} in the fast one", measure.name())
}

/// What a check against the `request` engine found.
pub(super) fn cross_check(CrossCheck { seeds, differences }: &CrossCheck) -> String {
    match &differences[..] {
        [] => format!("checked against `request` on {seeds} seeds, and the engines agree"),
        _ => format!(
            "the fast engine flow is only rough here. Checked against `request` on {seeds} seeds, {}; use `--engine request`",
            Vec::from_iter(differences.iter().map(engine_difference)).join(", and ")
        ),
    }
}
