//! Which of an EC2 group's instances are warm. Only those count, as capacity and in the group's CPU.

use super::{Pace, Spec};
use crate::policy::observation::Observation;
use crate::policy::roster::{Member, Role, Stage};
use crate::scenario::metrics::{Meaning, Signal};
use crate::units::{Span, Time};

fn each_warm(spec: &Spec, warmup: Span, at: Time, seen: &Observation<'_>, mut visit: impl FnMut(&Member, u32)) {
    seen.roster.groups(warmup + spec.in_service.unwrap_or_default(), &mut |member, count| {
        let in_service = match (spec.in_service, member.stage) {
            (Some(after), _) => member.created + after,
            (None, Stage::Ready) => member.since,
            (None, _) if member.has_started() => member.created,
            (None, _) => Time::NEVER,
        };
        if member.role == Role::Owned && in_service + warmup <= at {
            visit(member, count);
        }
    });
}

pub(super) fn warm(spec: &Spec, warmup: Span, seen: &Observation<'_>) -> u32 {
    let mut warm = 0;
    each_warm(spec, warmup, seen.now, seen, |_, count| warm += count);
    warm.min(seen.desired)
}

/// The latest sample of a metric, as CloudWatch has it.
pub(super) fn published(spec: &Spec, meaning: Meaning, seen: &Observation<'_>) -> Option<f64> {
    let fleet = seen.value(meaning)?;
    let warmups =
        spec.policies.iter().filter_map(|it| if let Pace::Warmup(warmup) = it.pace { Some(warmup) } else { None });
    let (Signal::Cpu, Some(warmup)) = (meaning.signal, warmups.max()) else { return Some(fleet) };
    let (mut used, mut allotted) = (0.0, 0.0);
    each_warm(spec, warmup, seen.reading(Signal::Cpu)?.at, seen, |member, count| {
        if let Some(sample) = seen.roster.sample(Signal::Cpu, member) {
            used += f64::from(count) * sample.value;
            allotted += f64::from(count) * member.size.cores();
        }
    });
    (allotted > 0.0).then(|| meaning.of(used / allotted))
}
