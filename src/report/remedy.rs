//! The text of a remedy: what is wrong, and what a change that was tried does about it.

use std::io;

use super::folder::Folder;
use super::sheet::{Cell, CsvWriter};
use super::text::{amount, arguments, counted, flags, percent};
use crate::measure::Measure;
use crate::policy::service::ShareTarget;
use crate::study::comparison::Comparison;
use crate::study::remedy::Remedy;
use crate::study::remedy::problem::Problem;
use crate::study::remedy::suggestion::{Goal, Suggestion};
use crate::units::significant;

pub(super) fn text(remedy: &Remedy) -> String {
    let outcome = match (&remedy.suggestion, remedy.changes_tried) {
        (Some(suggestion), _) => effect(suggestion),
        (None, 0) => return cause(remedy),
        (None, 1) => "The one change that was tried does not help.".into(),
        (None, tried) => format!("None of the {tried} changes that were tried helps."),
    };
    format!("{} {outcome}", cause(remedy))
}

fn cause(remedy: &Remedy) -> String {
    let place = remedy.service.as_ref().map_or(String::new(), |service| format!("At {service}: "));
    place + &cause_at_service(remedy)
}

fn cause_at_service(remedy: &Remedy) -> String {
    let signals = signal_names(remedy);
    match remedy.problem {
        Problem::Ratchet => "The policy removes replicas while new ones cannot be created.".into(),
        Problem::Runaway => format!("More replicas do not bring {signals} down to the target."),
        Problem::Overloaded { most } => {
            format!("The load is beyond what {} can serve.", counted(most.into(), "replica"))
        }
        Problem::StickyConnections => "Clients keep their connections, so new replicas get little of the load.".into(),
        Problem::OutOfConnections => {
            "It has no connections left, so new replicas of its callers never become ready.".into()
        }
        Problem::Bottleneck => "It answers too slowly for the services that call it.".into(),
        Problem::NoRoomOnNodes => {
            "Its pods stay pending: its node pools are full, or its spread allows no more.".into()
        }
        Problem::HotSpot => "A few replicas get too much of the load, and the mean hides them.".into(),
        Problem::TargetOutOfReach { rule: ShareTarget { signal, target, tolerance }, ceiling } => format!(
            "The rule can never scale up: target x (1 + tolerance) is {target} x {} = {}, and `{}` cannot go above {}.",
            significant(1.0 + tolerance, 4),
            significant(target * (1.0 + tolerance), 4),
            signal.name(),
            significant(ceiling, 3)
        ),
        Problem::WrongSignal => format!("In this overload, {signals} does not rise past the target."),
        Problem::Oscillation => format!("Each change moves {signals} enough to cause the next, opposite one."),
        Problem::CompetingAutoscalers => "The vertical and the horizontal autoscaler react to each other.".into(),
        Problem::Noise => format!(
            "Each sample of {signals} holds few requests, and the replica count follows their random variation."
        ),
        Problem::Late => "The backlog grows faster than replicas are added.".into(),
        Problem::Slow => "Requests wait for a free slot, or for a replica to start.".into(),
        Problem::ServiceTimeTooLong { mean, share } => format!(
            "No policy can meet the SLO's latency: {} of requests miss it by their service time alone, which is {} on \
             average. Check the workload's `concurrency`, `capacity` and `service_cv`.",
            amount(share, Measure::ErrorRate.unit()),
            amount(mean.seconds(), Measure::LatencyP99.unit())
        ),
        Problem::RetryStorm => "Retries add to the load while the service is overloaded.".into(),
        Problem::Interrupted => "Most errors are of requests that were in flight on a replica that was removed.".into(),
        Problem::BrokenReplicas => "Broken replicas stay in service.".into(),
        Problem::Errors { cause, share } => {
            let when = match cause {
                Measure::FailedPaused => "while the job is paused to rescale",
                Measure::FailedMachineLoss => "after machines are lost, and before their replicas are replaced",
                Measure::FailedAtMax => "while the replica count is at its limit",
                Measure::FailedCreates => "while new replicas cannot be created",
                Measure::FailedColdStart => "while new replicas are starting",
                Measure::FailedDamper => "while a scale-up window, cooldown or rate limit holds the replica count down",
                Measure::FailedUnseen => "before the policy has seen the overload",
                _ => "with enough capacity, when one replica's queue is full or slow by chance",
            };
            format!("{:.0}% of the errors come {when}.", 100.0 * share)
        }
    }
}

fn figure(goal: Goal) -> &'static str {
    match goal {
        Goal::Errors => "errors",
        Goal::Unserved => "unserved work",
        Goal::Failures => "failures",
        Goal::TimeOverBudget => "the time over the lag budget",
        Goal::SlowRequests => "slow requests",
        Goal::Reversals => "reversals",
        Goal::NodeReversals => "reversals of the node count",
        Goal::ResizeReversals => "reversals of the CPU request",
        Goal::MachineHours => "machine-hours",
    }
}

/// How much a suggestion raises the cost, as a share. `None` if the cost was zero, or is what the suggestion is about.
fn cost_growth(Suggestion { goal, before, after, basis, .. }: &Suggestion) -> Option<f64> {
    Some(basis.of_run(after) / basis.of_run(before) - 1.0).filter(|it| it.is_finite() && *goal != Goal::MachineHours)
}

fn effect(suggestion @ Suggestion { settings, goal, before, after, .. }: &Suggestion) -> String {
    let change = Vec::from_iter(settings.iter().map(|setting| format!("`{setting}`"))).join(" with ");
    let [before, after] = [before, after].map(|means| amount(goal.value(means), goal.measure().unit()));
    let price = match cost_growth(suggestion) {
        None => String::new(),
        Some(growth @ 0.005..) => format!(", and costs {} more", percent(growth)),
        Some(growth @ ..=-0.005) => format!(", and costs {} less", percent(-growth)),
        Some(_) => " at the same cost".into(),
    };
    format!("{change} cuts {} from {before} to {after}{price}.", figure(*goal))
}

/// The problem in a few words, and the flags that help, as a line to follow the policy's name.
pub(super) fn brief(remedy: &Remedy) -> String {
    let Some(suggestion @ Suggestion { settings, goal, after, .. }) = &remedy.suggestion else {
        return match remedy.problem {
            Problem::ServiceTimeTooLong { .. } => format!("{}. {}", symptom(remedy), cause(remedy)),
            _ => format!("{}. No single change that was tried helps.", symptom(remedy)),
        };
    };
    let flags = arguments(flags("--set", settings));
    let after = amount(significant(goal.value(after), 2), goal.measure().unit());
    let price = match cost_growth(suggestion) {
        Some(growth @ 0.005..) => format!(" (cost +{})", percent(growth)),
        Some(growth @ ..=-0.005) => format!(" (cost -{})", percent(-growth)),
        _ => String::new(),
    };
    format!("{}. `{flags}` cuts {} to {after}{price}.", symptom(remedy), figure(*goal))
}

fn symptom(remedy: &Remedy) -> String {
    let place = remedy.service.as_ref().map_or(String::new(), |service| format!("at {service}, "));
    place + &symptom_at_service(remedy)
}

fn symptom_at_service(remedy: &Remedy) -> String {
    let signals = signal_names(remedy);
    match remedy.problem {
        Problem::Ratchet => "it removes replicas that it cannot replace".into(),
        Problem::Runaway => "it scales to its maximum whatever the load".into(),
        Problem::Overloaded { most } => format!("the load needs more than {}", counted(most.into(), "replica")),
        Problem::StickyConnections => "new replicas get too few connections".into(),
        Problem::OutOfConnections => "connections run out".into(),
        Problem::Bottleneck => "answers are too slow".into(),
        Problem::NoRoomOnNodes => "its pods find no room on the nodes".into(),
        Problem::HotSpot => "a few replicas get too much load".into(),
        Problem::TargetOutOfReach { .. } => "its target is too high to reach, so it never scales up".into(),
        Problem::WrongSignal => format!("{signals} does not show the overload"),
        Problem::Oscillation => "it flaps, even under constant load".into(),
        Problem::CompetingAutoscalers => "its two autoscalers react to each other".into(),
        Problem::Noise => format!("it flaps on the noise in {signals}"),
        Problem::Late => "it falls behind".into(),
        Problem::Slow => "requests wait too long".into(),
        Problem::ServiceTimeTooLong { .. } => "the service is too slow".into(),
        Problem::RetryStorm => "retries add to the overload".into(),
        Problem::Interrupted => "scale-down interrupts requests".into(),
        Problem::BrokenReplicas => "broken replicas are not replaced".into(),
        Problem::Errors { cause, .. } => String::from(match cause {
            Measure::FailedPaused => "work fails during rescales",
            Measure::FailedMachineLoss => "it loses machines",
            Measure::FailedAtMax => "it runs out of replicas",
            Measure::FailedCreates => "new replicas cannot start",
            Measure::FailedColdStart => "replicas start too late",
            Measure::FailedDamper => "its scale-up limits slow it down",
            Measure::FailedUnseen => "it sees overloads too late",
            _ => "single replicas fill up by chance",
        }),
    }
}

fn signal_names(remedy: &Remedy) -> String {
    Vec::from_iter(remedy.signals.iter().map(|name| format!("`{name}`"))).join(" or ")
}

/// Writes `suggestions.csv`, which has a row for each suggestion.
pub(super) fn write(comparisons: &[Comparison], folder: &Folder) -> io::Result<()> {
    let columns = ["scenario", "policy", "set", "measure", "before", "after", "hours_before", "hours_after"];
    let mut writer = CsvWriter::new(folder.draft(&["suggestions"], "csv")?, &columns)?;
    for comparison in comparisons {
        for policy in &comparison.policies {
            let suggestion = policy.diagnosis.as_ref().and_then(|it| it.remedy.as_ref()?.suggestion.as_ref());
            let Some(Suggestion { settings, goal, before, after, .. }) = suggestion else { continue };
            let settings = Vec::from_iter(settings.iter().map(ToString::to_string)).join(" ");
            let labels = [&comparison.scenario.name, &policy.name, &settings, goal.measure().name()].map(Cell::from);
            let figures = [goal.measure(), Measure::MachineHours].map(|it| [before[it], after[it]].map(Cell::from));
            writer.row(&[&labels[..], figures.as_flattened()].concat())?;
        }
    }
    writer.finish()?.publish()
}
