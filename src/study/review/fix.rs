//! Finds a change that takes a service out of risk: more room to grow, a lower target, or what the diagnosis suggests.

use std::cell::LazyCell;
use std::iter::{once, once_with};

use super::assessment::Assessment;
use super::change::{Change, PolicyNumber};
use super::subject::{Action, Subject};
use crate::error::Result;
use crate::study::bottleneck::Bottleneck;
use crate::study::case::CaseResult;
use crate::study::remedy::Diagnosis;
use crate::study::remedy::lever::LeverRole;
use crate::study::stress::axis::Axis;
use crate::study::stress::cause::Cause;

/// How many changes that pass a screening may be run in full.
const MAX_FINALISTS: usize = 3;

/// The first change that leaves no risk, or else the one that leaves the least, if that is less than today's.
pub(super) fn find(subject: &Subject<'_>, today: &Assessment) -> Result<Option<Action>> {
    let (least, mut finalists) = (subject.margins.least(), Vec::new());
    let room = more_room(subject, today, &[])?;
    // The diagnosis takes many runs, and is not needed if more room is enough.
    let suggested = LazyCell::new(|| suggested(subject, today));
    let candidates = once(Vec::new()).chain(once_with(|| suggested.to_vec())).chain(more_headroom(subject, today));
    let mut previous = Vec::new();
    for changes in candidates.map(|changes| merged(&room, &changes)).filter(|changes| !changes.is_empty()) {
        if finalists.len() == MAX_FINALISTS {
            break;
        }
        let settings = Vec::from_iter(changes.iter().map(|change| change.setting.clone()));
        if settings == previous {
            continue;
        }
        previous = settings;
        if !subject.screen(&changes).map_or(Ok(false), |screening| screening.survives(&least))? {
            continue;
        }
        let Some(action) = subject.assess(changes.clone())? else { continue };
        if action.after.risk.is_none() {
            return Ok(Some(action));
        }
        // With more headroom, a policy asks for more replicas, and so may need a higher maximum.
        let room = more_room(subject, &action.after, &changes)?;
        let roomier = (!room.is_empty()).then(|| subject.assess(merged(&changes, &room))).transpose()?;
        match roomier.flatten().filter(|it| it.after.risk.is_none()) {
            Some(roomier) => return Ok(Some(roomier)),
            None => finalists.push(action),
        }
    }
    let partial = merged(&room, &suggested);
    if finalists.is_empty() && !partial.is_empty() {
        finalists.extend(subject.assess(partial)?);
    }
    finalists.retain(|action| action.after.risk.is_none() || action.after.risk > today.risk);
    Ok(finalists.into_iter().min_by_key(|action| (action.after.risk.is_some(), std::cmp::Reverse(action.after.risk))))
}

/// Both lists of changes. Where both have a key, the second counts.
fn merged(first: &[Change], second: &[Change]) -> Vec<Change> {
    let is_replaced = |own: &&Change| second.iter().any(|change| change.setting.key == own.setting.key);
    first.iter().filter(|own| !is_replaced(own)).chain(second).cloned().collect()
}

/// A maximum or a fixed count that lasts twice as long as the review looks ahead. Empty if neither is at fault.
/// `today` is how the policy does with the changes that have been `made`.
fn more_room(subject: &Subject<'_>, today: &Assessment, made: &[Change]) -> Result<Vec<Change>> {
    let (margins, numbers) = (subject.margins, PolicyNumber::all(subject.files, &subject.case.setup));
    let (soon, wanted) = (margins.growth_in(margins.months), margins.growth_in(2 * margins.months));
    let too_small = margins.least().into_iter().find_map(|(axis, amount)| {
        let limit = today.limit(&axis).filter(|_| !today.survives(&axis, amount))?;
        let failure = &limit.breaking.as_ref()?.found.failure;
        let factor = amount.max(wanted) / limit.amount.max(0.01);
        matches!(failure.cause, Cause::Maximum { .. } | Cause::FixedCount { .. }).then_some((&failure.service, factor))
    });
    let reached = today.maximum.as_ref().filter(|it| it.growth <= soon).map(|it| (&it.service, wanted / it.growth));
    let Some((service, factor)) = reached.into_iter().chain(too_small).max_by(|a, b| a.1.total_cmp(&b.1)) else {
        return Ok(Vec::new());
    };
    let number = |role| numbers.iter().find(|it| it.role == role && it.service == *service);
    let fixed = number(LeverRole::FixedCount).filter(|_| number(LeverRole::Target).is_none());
    let Some(base) = fixed.or(number(LeverRole::Maximum)) else { return Ok(Vec::new()) };
    let raised = |factor: f64| {
        let changed = made.iter().find(|it| it.setting.key == base.key).and_then(|it| it.setting.value.parse().ok());
        let present: f64 = changed.unwrap_or(base.value);
        let count = (present * factor).ceil().max(present + 1.0);
        let numbers = fixed.into_iter().chain(number(LeverRole::Maximum)).filter(|number| number.value < count);
        Vec::from_iter(numbers.map(|number| number.set_to(count)))
    };
    // A count that is already held at its maximum does not show how many replicas the policy wants.
    for changes in [1.0, 1.3, 1.7, 2.5, 4.0].map(|more| raised(more * factor)) {
        let Some(screening) = subject.screen(&merged(made, &changes)) else { continue };
        if fixed.is_some() || screening.stays_below_its_maximum(soon.midpoint(wanted))? {
            return Ok(changes);
        }
    }
    Ok(Vec::new())
}

/// Lower targets for the service that gives way first, the mildest first.
fn more_headroom(subject: &Subject<'_>, today: &Assessment) -> [Vec<Change>; 3] {
    let failure = today.limit(&Axis::Step).and_then(|limit| Some(&limit.breaking.as_ref()?.found.failure));
    let mut targets = PolicyNumber::all(subject.files, &subject.case.setup);
    targets.retain(|it| it.role == LeverRole::Target && failure.is_some_and(|failure| failure.service == it.service));
    [0.85, 0.7, 0.5].map(|factor| targets.iter().map(|target| target.set_to(factor * target.value)).collect())
}

/// What `run` would suggest for a policy that has errors or flaps, if that is a change to the policy.
fn suggested(subject: &Subject<'_>, today: &Assessment) -> Vec<Change> {
    let result = CaseResult { case: subject.case.clone(), runs: today.runs.clone() };
    let diagnose = || Diagnosis::of(&result, Bottleneck::of(&result).as_ref())?.remedy?.suggestion;
    let settings = diagnose().map_or(Vec::new(), |suggestion| suggestion.settings);
    let numbers = PolicyNumber::all(subject.files, &subject.case.setup);
    let is_of_policy = settings.iter().all(|setting| setting.key.starts_with("policy."));
    let changes = settings
        .into_iter()
        .filter(|_| is_of_policy)
        .map(|setting| Change { number: numbers.iter().find(|number| number.key == setting.key).cloned(), setting });
    changes.collect()
}
