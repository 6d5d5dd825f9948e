//! Finds the edits to a user's own files that give a policy some new values, and change nothing else.
//!
//! Each format only proposes edits. An edit is made in a copy of the files, and is kept if the policy that is then read
//! from them is the one that was wanted.

mod cause;
mod change;
mod copy;
mod formats;
mod overlay;
pub(crate) mod scenario;
mod yaml_edit;

use super::doc::difference::{self, Difference};
use super::doc::node::ConfigNode;
use super::doc::overrides::Override;
use super::manifests::documents::Documents;
use super::manifests::{Format, Source, parameter};
use super::platforms::kubernetes::Objects;
use super::sources::InputPair;
use crate::error::Result;
use cause::SideEffect;
use change::{Change, MAX_PROPOSALS};
pub(crate) use copy::FileEdit;
use copy::ScratchCopy;

pub(crate) enum WriteBack {
    /// Empty if the files already have the values.
    Edits(Vec<FileEdit>),
    /// The settings that no edit was found for, and one or more sentences that say why.
    Impossible(Vec<Override>, String),
}

/// The edits that give the policy of `pair`, under `overrides`, the `settings` too.
pub(crate) fn plan(pair: &InputPair, overrides: &[Override], settings: &[Override]) -> Result<WriteBack> {
    let wanted = pair.policy.tree(&[overrides, settings].concat())?;
    let overrides =
        Vec::from_iter(overrides.iter().filter(|it| !settings.iter().any(|other| other.is_same_key(it))).cloned());
    let Ok(mut copy) = ScratchCopy::of(pair, &overrides) else {
        return Ok(WriteBack::Impossible(settings.into(), cause::NOT_IN_FILES.into()));
    };
    let mut left = settings.to_vec();
    // One edit can make another possible, as when it replaces the alias of a YAML anchor.
    for _ in settings {
        let (count, mut causes) = (left.len(), Vec::new());
        left.retain(|setting| {
            let cause = write(&mut copy, &overrides, setting).unwrap_or_else(|error| Some(cause::failed(&error)));
            causes.extend(cause.clone().filter(|cause| !causes.contains(cause)));
            cause.is_some()
        });
        if left.len() == count {
            return Ok(WriteBack::Impossible(left, causes.join(" ")));
        } else if left.is_empty() {
            break;
        }
    }
    let policy = copy.policy(&overrides)?;
    let is_confirmed =
        differences(&policy.tree(&overrides)?, &wanted, settings).is_empty() && policy.read(&overrides).is_ok();
    Ok(if is_confirmed {
        WriteBack::Edits(copy.edits())
    } else {
        WriteBack::Impossible(settings.into(), cause::CONFLICT.into())
    })
}

/// Writes a setting into the copy. Returns the cause if no edit does that.
fn write(copy: &mut ScratchCopy<'_>, overrides: &[Override], setting: &Override) -> Result<Option<String>> {
    let (policy, settings) = (copy.policy(overrides)?, std::slice::from_ref(setting));
    let (given, wanted) = (policy.expanded(overrides)?, policy.tree(&[overrides, settings].concat())?);
    let changes = difference::between(&given.tree, &wanted);
    let Some(difference) = changes.first() else { return Ok(None) };
    let value = setting.value_beside(&given.tree);
    let change = Change { setting, tree: &given.tree, difference, value, parameter: parameter::named_by(setting) };
    let of_sources = given.sources.iter().flat_map(|source| formats::in_source(source, &change));
    let proposals = policy.toml().and_then(|file| formats::in_toml(file, &change)).into_iter().chain(of_sources);
    let mut first_side_effect = None;
    let mut is_wanted = |copy: &ScratchCopy<'_>| {
        let Ok(edited) = copy.policy(overrides).and_then(|it| it.expanded(overrides)) else { return false };
        let remaining = differences(&edited.tree, &wanted, settings);
        if remaining.iter().any(|it| changes.iter().any(|change| it.path.starts_with(&change.path))) {
            return false;
        }
        let mut sources = given.sources.iter().zip(&edited.sources);
        let found = remaining.first().map(|it| SideEffect::OtherKey(it.path.clone())).or_else(|| {
            sources.find_map(|(before, after)| hidden_side_effect(before, after, change.parameter.is_some()))
        });
        let is_harmless = found.is_none();
        first_side_effect = first_side_effect.take().or(found);
        is_harmless
    };
    if proposals.take(MAX_PROPOSALS).any(|(file, text)| copy.try_edit(&file, &text, &mut is_wanted)) {
        return Ok(None);
    }
    Ok(Some(first_side_effect.map_or_else(|| cause::no_place(&given.sources).into(), |it| it.describe(&setting.key))))
}

/// An edit's effect on what the policy's tree does not show: the other autoscalers in its files, and the `validation` of
/// Terraform's variables. A user who sets a parameter asks for all that follows from it.
fn hidden_side_effect(before: &Source, after: &Source, is_parameter: bool) -> Option<SideEffect> {
    let failed_validations = |source: &Source| match &source.format {
        Format::Terraform(configuration) => configuration.failed_validations(),
        _ => 0,
    };
    let autoscalers = |source: &Source| match source.documents(&[]) {
        Ok(Documents { file, all }) => {
            Vec::from_iter(Objects::new(&file, all).by_workload().into_iter().map(|(_, it)| it.clone()))
        }
        Err(_) => Vec::new(),
    };
    let changed = || {
        let pairs = autoscalers(before).into_iter().zip(autoscalers(after));
        pairs.filter(|(before, after)| !difference::between(before, after).is_empty()).count()
    };
    if failed_validations(after) > failed_validations(before) {
        return Some(SideEffect::FailedValidation);
    }
    (!is_parameter && changed() > 1).then_some(SideEffect::OtherAutoscaler)
}

/// Where two trees differ as policies. The initial replica count may differ: a template often sets it to the minimum,
/// and no run reads it.
fn differences<'a>(tree: &'a ConfigNode, wanted: &'a ConfigNode, settings: &[Override]) -> Vec<Difference<'a>> {
    let is_initial_count = |path: &[String]| match &Vec::from_iter(path.iter().map(String::as_str))[..] {
        [service @ .., "deployment", "spec", "replicas"] => tree.at(&[service, &["kind"]].concat()).is_some(),
        [group @ .., "Properties", "DesiredCapacity"] => {
            tree.text_at(&[group, &["Type"]].concat()) == Some("AWS::AutoScaling::AutoScalingGroup")
        }
        _ => false,
    };
    let matters = |it: &Difference<'_>| !is_initial_count(&it.path) || settings.iter().any(|own| own.path == it.path);
    difference::between(tree, wanted).into_iter().filter(matters).collect()
}
