//! What a calibration says of each figure, of each finding, and of what to measure next.

use crate::history::Moment;
use crate::measure::{Measure, Unit};
use crate::report::text::{self, amount};
use crate::study::calibrate::capacity::UNSEEN_HEADROOM;
use crate::study::calibrate::figure::{Figure, balancer_name};
use crate::study::calibrate::finding::Finding;
use crate::study::calibrate::fit::{FittedFigure, Source};
use crate::study::calibrate::sensitivity::{Measurement, SPIKE, Sensitivity};
use crate::units::{grouped, significant};

/// A figure's value with its unit.
pub(super) fn value(figure: Figure, value: f64) -> String {
    let number = grouped(significant(value, 3));
    match figure {
        Figure::Capacity | Figure::SharedCapacity => format!("{number}/s"),
        Figure::ServiceCv | Figure::Queue => number,
        Figure::RandomBalancer => balancer_name(value).into(),
        Figure::CpuRequest
        | Figure::CpuLimit
        | Figure::CpuIdle
        | Figure::CpuCeiling
        | Figure::StartupCpu
        | Figure::RestoreCpu => {
            format!("{number} {}", if number == "1" { "core" } else { "cores" })
        }
        Figure::CpuPerRequest => format!("{} core-ms", grouped(significant(1000.0 * value, 3))),
        Figure::MemoryRequest | Figure::MemoryIdle | Figure::MemoryPerRequest => {
            format!("{} MiB", grouped(significant(value / f64::from(1 << 20), 3)))
        }
        Figure::ServiceTime
        | Figure::SharedTime
        | Figure::StartupTime
        | Figure::Age
        | Figure::Pause
        | Figure::ColdStart
        | Figure::ColdStartP95
        | Figure::MetricsWindow
        | Figure::MetricsDelay => amount(value, Unit::Seconds),
    }
}

/// A figure's range, or nothing if it is exact.
pub(super) fn range(figure: Figure, fitted: &FittedFigure) -> String {
    let [low, high] = fitted.range.map(|end| value(figure, end));
    let unit = high.rfind(|c: char| c.is_ascii_digit()).map_or("", |last| &high[last + 1..]);
    let bare = low.strip_suffix(unit).filter(|bare| bare.ends_with(|c: char| c.is_ascii_digit()));
    let word = if figure == Figure::RandomBalancer { "or" } else { "to" };
    if low == high { String::new() } else { format!("{} {word} {high}", bare.unwrap_or(&low)) }
}

/// Why the history does not settle a figure. `None` if it does, or if a sentence on another figure covers it.
pub(super) fn unknown(figure: Figure, fitted: &FittedFigure) -> Option<String> {
    let assumed = value(figure, fitted.value);
    Some(match (figure, fitted.source) {
        (_, Source::Fitted | Source::Given) => return None,
        (Figure::Capacity, _) => format!(
            "Capacity is at least {assumed}. The history shows no replica at its own limit, so that is only a lower bound; the \
             plausible values (draws) reach up to {UNSEEN_HEADROOM} times as high."
        ),
        (Figure::ColdStart, _) => format!(
            "The cold start is assumed to be {assumed}. A cold start shows only when replicas are added, in a history \
             that has both `ready` and `desired` or `replicas`."
        ),
        (Figure::ServiceTime, _) => {
            format!("A request is assumed to take {assumed}, since the history has no latency.")
        }
        (Figure::Queue, _) => {
            "The length of a replica's queue shows only in the errors and the latency of an overload.".into()
        }
        (Figure::CpuRequest, _) => {
            "The CPU request is taken as 1 core. This matters only for a policy that sets another CPU request.".into()
        }
        (Figure::CpuIdle, _) => {
            "Idle CPU cannot be separated from the CPU per request, since the load per replica hardly varied.".into()
        }
        (Figure::Pause, _) => {
            format!(
                "A rescale is assumed to stop the job for {assumed}. The pause shows only in the backlog during a \
                 rescale."
            )
        }
        (Figure::MetricsDelay, _) => {
            "The replica count does not show clearly how old the policy's metrics were.".into()
        }
        _ => return None,
    })
}

pub(super) fn moment(moment: Moment) -> String {
    match moment {
        Moment::At(timestamp) => timestamp.strftime("%a %-d %b %H:%M UTC").to_string(),
        Moment::After(span) => format!("{span} into the history"),
    }
}

pub(super) fn finding(finding: Finding) -> String {
    match finding {
        Finding::SharedLimit { rate, replicas, first } => format!(
            "Something shared is the limit, such as a database: more replicas stopped helping at {} requests a second in \
             all, first at {}, although {replicas} replicas had room for more. The scenario has this limit as \
             the service `shared`, which every request calls.",
            grouped(significant(rate, 3)),
            moment(first)
        ),
        Finding::CostChanged { at, before, after } => format!(
            "The CPU per request changed from {} to {} at about {}. Only the time since then was fitted.",
            value(Figure::CpuPerRequest, before),
            value(Figure::CpuPerRequest, after),
            moment(at)
        ),
        Finding::PolicyChanged { at, fits_before } => format!(
            "The policy changed at about {}: the count follows the given policy only {} that time, so only that part \
             was fitted. If the history has no CPU, a change in the cost of a request looks the same.",
            moment(at),
            if fits_before { "before" } else { "after" }
        ),
        Finding::Incidents { first, lasts } => format!(
            "Errors, slow answers or outages that load does not explain were left out of the fit: {lasts} in all, first at {}.",
            moment(first)
        ),
        Finding::LoadOutlier { at, factor } => format!(
            "The load at {} is {factor:.0} times its usual peak, and was left out of the fit. The scenario still has it, so \
             if it is a fault of the monitoring, delete that row and calibrate again.",
            moment(at)
        ),
        Finding::Pauses => String::from(
            "The backlog jumps when workers are removed, so this is taken as a stream job that pauses to rescale. If it is \
             a plain queue, add `--set scenario.workload.kind=queue`.",
        ),
        Finding::BackgroundErrors(share) => format!(
            "{} of requests fail whatever the load. The scenario counts only the errors of overload.",
            amount(share, Unit::Share)
        ),
        Finding::CountDiffers(factor) => format!(
            "The real count is usually {:.0}% {} the one that the policy keeps at the same load and usage. Check that the \
             policy's target is the one that ran, and that the history shows what the policy reads.",
            100.0 * (factor - 1.0).abs(),
            if factor > 1.0 { "above" } else { "below" }
        ),
        Finding::ClosedClients => String::from(
            "The history has `users`, who wait for an answer before they ask again. Their load would differ under another \
             policy, and the scenario replays it unchanged. To model them, make `users` the load and give it `think`.",
        ),
        Finding::HeldBackEndUsed => String::from(
            "The only overload or start is in the holdout (the end of the history, kept for testing), so the scenario \
             was fitted on the whole history. The backtest uses a fit without the holdout.",
        ),
    }
}

pub(super) fn next_measurement(Sensitivity { measurement, measure, range, .. }: Sensitivity) -> String {
    let (how, setting) = match measurement {
        Measurement::LoadTest => {
            ("load-test one replica until its answers per second stop rising", "workload.capacity=N")
        }
        Measurement::Cpu => ("read the CPU of a replica that gets no traffic", "workload.cpu.idle=CORES"),
        Measurement::ColdStart => ("time a replica from its creation until it is ready", "cold_start=TIME"),
        Measurement::StartupCpu => {
            ("plot a new replica's CPU against its age", "workload.cpu.startup={extra=CORES,time=TIME}")
        }
        Measurement::MetricsAge => {
            ("look up the window and the age of the samples that the policy reads", "metrics.delay=TIME")
        }
        Measurement::Rescale => ("time the gap in the job's output at a rescale", "workload.state.overhead=TIME"),
        Measurement::SharedLimit => {
            ("load-test the dependency that the replicas share", "service.shared.workload.capacity=N")
        }
    };
    let what = match measure {
        Measure::ErrorRate => "the error rate",
        Measure::MaxLag => "the worst lag",
        _ => "the replica-hours",
    };
    format!(
        "To narrow the answer most, {how}, and give the result with `--set scenario.{setting}`. With {:.0}% more load for \
         ten minutes at the peak, that uncertainty alone moves {what} from {}.",
        100.0 * SPIKE,
        text::range(range, measure.unit())
    )
}
