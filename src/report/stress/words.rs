//! The words for stress, for its causes and for the limits that it finds.

use crate::measure::Unit;
use crate::policy::guard::RemovalSource;
use crate::report::check::check_text;
use crate::report::text::{amount, capitalised, counted, moment};
use crate::scenario::timing::Timing;
use crate::study::stress::axis::Axis;
use crate::study::stress::breach::Symptom;
use crate::study::stress::cause::Cause;
use crate::study::stress::day::{StressFault, Stressor};
use crate::study::stress::failure::Failure;
use crate::study::stress::limit::Limit;
use crate::units::{Span, Time, significant};

/// A share with all the digits that a stressor has, where `text::percent` would round it.
fn exact_percent(share: f64) -> String {
    format!("{}%", significant(100.0 * share, 6))
}

/// A stressor as a noun, without its time.
pub(crate) fn stressor(stressor: &Stressor) -> String {
    let (kind, lasts) = match *stressor {
        Stressor::Growth(factor) => return format!("{factor}x today's traffic"),
        Stressor::ColdStart(factor) => return format!("a cold start that is {factor}x as long"),
        Stressor::Setting(ref setting) => return format!("`{setting}`"),
        Stressor::Fault { kind, lasts, .. } => (kind, lasts),
    };
    let length = lasts.map_or(String::new(), |lasts| format!(" for {lasts}"));
    match kind {
        StressFault::Surge { factor: factor @ 10.0.. } => format!("a sudden rise to {factor}x the load{length}"),
        StressFault::Surge { factor } => format!("a sudden rise of {}{length}", exact_percent(factor - 1.0)),
        StressFault::Dip { share, times: 1 } => format!("a dip of {}{length}", exact_percent(share)),
        StressFault::Dip { share, times } => format!("{times} dips of {}{length} each", exact_percent(share)),
        StressFault::CreateOutage => format!("a create outage of {}", lasts.unwrap_or_default()),
        StressFault::ReplicaLoss { share: share @ ..0.1 } => {
            format!("the loss of {} of the replicas (at least one)", exact_percent(share))
        }
        StressFault::ReplicaLoss { share } => format!("the loss of {} of the replicas", exact_percent(share)),
        StressFault::ZoneLoss { zones } => format!("the loss of {}", counted(zones.into(), "zone")),
        StressFault::Slowdown { factor } => format!("requests that take {factor}x as long{length}"),
        StressFault::MetricsGap { share } => {
            format!("no metrics from {} of the replicas{length}", exact_percent(share))
        }
        StressFault::CheckFailure { share } => {
            format!("failed health checks on {} of the replicas{length}", exact_percent(share))
        }
        StressFault::Rollout => "a rollout".into(),
    }
}

/// Some stressors in order, with their times.
pub(super) fn stressors(all: &[Stressor], timing: &Timing) -> String {
    let (mut text, mut previous) = (String::new(), None);
    for part in all {
        let (start, words) = (part.changes().map(|it| it.start), stressor(part));
        text += &match (previous.replace(start), start) {
            (None, Some(at)) => format!("{words} at {}", moment(timing, at)),
            (None, None) => words,
            (Some(Some(before)), Some(at)) if at > before => format!(", and {} later {words}", at - before),
            (Some(_), _) if text.contains(", with ") => format!(" and {words}"),
            (Some(_), _) => format!(", with {words}"),
        };
    }
    if all.is_empty() { "no stress".into() } else { text }
}

/// Why a day fails, as a clause.
pub(crate) fn cause(failure: &Failure) -> String {
    let replicas = |count: u32| counted(count.into(), "replica");
    let seconds = |time: Span| amount(time.seconds().round().max(1.0), Unit::Seconds);
    let too_late = |by: Option<Span>| by.map_or("too late".into(), |by| format!("{} too late", seconds(by)));
    let clause = match failure.cause {
        Cause::Maximum { max } => {
            format!("{} ({max}) binds", failure.maximum_key.as_deref().map_or("the maximum", key_name))
        }
        Cause::FixedCount { ready: 1 } => "the one replica is full".into(),
        Cause::FixedCount { ready } => format!("the {ready} replicas are full"),
        Cause::NodesFull => "new pods find no room on the nodes".into(),
        Cause::Connections => "new replicas get no connections to a service that they call".into(),
        Cause::NoCreates { ready: 0 } => "no replica is ready, and none can be created".into(),
        Cause::NoCreates { ready } => format!("no replica can be added to the {ready} that are ready"),
        Cause::RemovedInOutage { by, replicas: count } => {
            let controller = match by {
                RemovalSource::ScaleIn => "scale-in",
                RemovalSource::Health => "health supervision",
                RemovalSource::Rollout => "the rollout",
                RemovalSource::Retirement => "retirement",
                RemovalSource::Nodes => "the node autoscaler",
                RemovalSource::Resize => "the vertical autoscaler",
            };
            format!("{controller} removes {} that cannot be replaced", replicas(count))
        }
        Cause::Late { by, waits_for_nodes: false } => format!("new replicas come {}", too_late(by)),
        Cause::Late { by, waits_for_nodes: true } => format!("new pods wait for nodes, and come {}", too_late(by)),
        Cause::ScaledIn { from, to, late } => {
            format!("scale-in goes from {from} to {}, and new ones come {}", replicas(to), too_late(late))
        }
        Cause::ScaledInWhileOverloaded { from, to } => {
            format!("the policy scales in from {from} to {}, although they are overloaded", replicas(to))
        }
        Cause::Rollout => "the rollout takes replicas out of service when they are needed".into(),
        Cause::Damper { reason } => format!("the policy holds the count below what its rules ask for (`{reason}`)"),
        Cause::Unseen { lasts } => format!("the policy asks for no more replicas in {} of overload", seconds(lasts)),
        Cause::Paused => "work piles up while the job pauses to rescale".into(),
        Cause::LostMachines => "requests fail until the loss is noticed and the replicas are replaced".into(),
        Cause::Retries { per_request } => {
            format!("retries keep the replicas overloaded, with {} for each request", significant(per_request, 2))
        }
        Cause::OutOfMemory { replicas: count } => format!("running out of memory kills {}", replicas(count)),
        Cause::HealthChecks { replicas: count } => format!("health supervision destroys {}", replicas(count)),
        Cause::Unready => "replicas fail their readiness checks, and the rest get their load".into(),
        Cause::NotCapacity => "requests are slow or fail, although the replicas have room".into(),
        Cause::Swings { reversals } => format!("the count swings, with {}", counted(reversals, "reversal")),
        Cause::Requirement => missed(failure),
    };
    match &failure.service {
        Some(service) => format!("{service} gives way, since {clause}"),
        None => clause,
    }
}

/// The last part of a key, which is what a user sees in their file.
pub(super) fn key_name(key: &str) -> &str {
    let quoted = key.strip_suffix('"').and_then(|key| key.rsplit('"').next());
    quoted.or(key.rsplit('.').next()).map_or(key, |name| if name == "max" { "the maximum" } else { name })
}

/// The requirement that a day misses, with its value.
pub(super) fn missed(Failure { missed: (requirement, observed), .. }: &Failure) -> String {
    let value = observed.map_or("no value".into(), |observed| check_text(requirement, observed).value);
    format!("`{}` fails, with {value}", requirement.text)
}

/// A bad day and what it does, as one or two sentences.
pub(super) fn day(failure: &Failure, timing: &Timing) -> String {
    let (what, cause) = (capitalised(&stressors(&failure.day.stressors, timing)), cause(failure));
    let end = failure.day.stressors.iter().filter_map(Stressor::changes).map(|it| it.end).max();
    let later = failure.day.window.end - end.unwrap_or(Time::ZERO);
    match failure.symptom {
        Symptom::Miss => format!("{what}: {cause}."),
        Symptom::Collapse => format!("{what}. The service has still not recovered {later} later: {cause}."),
        Symptom::Flapping => format!("{what}. The count has still not settled {later} later: {cause}."),
    }
}

/// The most that a policy survives along an axis, as a noun.
pub(crate) fn survived(limit: &Limit) -> String {
    match &limit.axis {
        axis if limit.amount != axis.no_stress() => stressor(&axis.stressor(limit.amount, Time::ZERO)),
        Axis::Key(range) => format!("no change of `{}`", range.key),
        Axis::Growth => "no growth".into(),
        Axis::Step => "no sudden rise".into(),
        Axis::ColdStart => "no longer cold start".into(),
        Axis::CreateOutage => "no create outage".into(),
        Axis::ReplicaLoss => "no loss of a replica".into(),
        Axis::ZoneLoss => "no loss of a zone".into(),
        Axis::SlowDependency => "no slower requests".into(),
    }
}

pub(crate) fn limit(limit: &Limit, timing: &Timing) -> String {
    let Some(breaking) = &limit.breaking else {
        return format!("Survives {}, which is as far as the search went.", survived(limit));
    };
    let failure = &breaking.found.failure;
    let word = if limit.axis == Axis::CreateOutage { "from" } else { "at" };
    let time = breaking.at.map_or(String::new(), |at| format!(" {word} {}", moment(timing, at)));
    if limit.amount == limit.axis.no_stress() {
        let least = stressor(&limit.axis.stressor(breaking.amount, Time::ZERO));
        return format!("Does not survive {least}{time}: {}.", cause(failure));
    }
    format!("Survives {}{time}; then {}.", survived(limit), cause(failure))
}

/// What a limit is of, for a reader who has not seen the name of its axis.
pub(crate) fn limit_name(axis: &Axis) -> String {
    let stress = match axis {
        Axis::Growth => "growth of the traffic",
        Axis::Step => "a sudden rise",
        Axis::ColdStart => "a longer cold start",
        Axis::CreateOutage => "a create outage",
        Axis::ReplicaLoss => "a loss of replicas",
        Axis::ZoneLoss => "a loss of zones",
        Axis::SlowDependency => "slower requests",
        Axis::Key(range) => &range.key,
    };
    format!("survives {stress}")
}

/// A limit in short, for a table.
pub(crate) fn cell(limit: &Limit) -> String {
    let amount = match &limit.axis {
        Axis::Growth | Axis::ColdStart | Axis::SlowDependency => format!("{}x", limit.amount),
        Axis::Step => format!("+{}", exact_percent(limit.amount - 1.0)),
        Axis::CreateOutage => Span::nearest(limit.amount).to_string(),
        Axis::ReplicaLoss => exact_percent(limit.amount),
        Axis::ZoneLoss => limit.amount.to_string(),
        Axis::Key(range) => range.values[limit.amount as usize].0.clone(),
    };
    if limit.breaking.is_some() || matches!(limit.axis, Axis::ReplicaLoss | Axis::ZoneLoss | Axis::Key(_)) {
        amount
    } else {
        format!("{amount} or more")
    }
}
