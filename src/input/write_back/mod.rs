//! Finds the edits to a user's own files that give a policy some new values, and change nothing else.
//!
//! Each format only proposes edits. An edit is made in a copy of the files, and is kept if the policy that is then read
//! from them is the one that was wanted.

mod change;
mod copy;
mod formats;
mod overlay;
pub(crate) mod scenario;
mod yaml_edit;

use super::doc::difference;
use super::doc::node::ConfigNode;
use super::doc::overrides::Override;
use super::manifests::documents::Documents;
use super::manifests::{Format, Source, parameter};
use super::platforms::kubernetes::Objects;
use super::sources::InputPair;
use crate::error::Result;
use change::{Change, MAX_PROPOSALS};
pub(crate) use copy::FileEdit;
use copy::ScratchCopy;

pub(crate) enum WriteBack {
    /// Empty if the files already have the values.
    Edits(Vec<FileEdit>),
    /// The settings that no edit was found for.
    Impossible(Vec<Override>),
}

/// The edits that give the policy of `pair`, under `overrides`, the `settings` too.
pub(crate) fn plan(pair: &InputPair, overrides: &[Override], settings: &[Override]) -> Result<WriteBack> {
    let wanted = pair.policy.tree(&[overrides, settings].concat())?;
    let overrides =
        Vec::from_iter(overrides.iter().filter(|it| !settings.iter().any(|other| other.is_same_key(it))).cloned());
    let Ok(mut copy) = ScratchCopy::of(pair, &overrides) else { return Ok(WriteBack::Impossible(settings.into())) };
    let mut left = settings.to_vec();
    // One edit can make another possible, as when it replaces the alias of a YAML anchor.
    for _ in settings {
        let count = left.len();
        left.retain(|setting| !write(&mut copy, &overrides, setting).unwrap_or(false));
        if left.len() == count {
            return Ok(WriteBack::Impossible(left));
        } else if left.is_empty() {
            break;
        }
    }
    let policy = copy.policy(&overrides)?;
    let is_confirmed = is_same(&policy.tree(&overrides)?, &wanted, settings) && policy.read(&overrides).is_ok();
    Ok(if is_confirmed { WriteBack::Edits(copy.edits()) } else { WriteBack::Impossible(settings.into()) })
}

/// Whether the copy now has the setting.
fn write(copy: &mut ScratchCopy<'_>, overrides: &[Override], setting: &Override) -> Result<bool> {
    let (policy, settings) = (copy.policy(overrides)?, std::slice::from_ref(setting));
    let (given, wanted) = (policy.expanded(overrides)?, policy.tree(&[overrides, settings].concat())?);
    let differences = difference::between(&given.tree, &wanted);
    let Some(difference) = differences.first() else { return Ok(true) };
    let value = setting.value_beside(&given.tree);
    let change = Change { setting, tree: &given.tree, difference, value, parameter: parameter::named_by(setting) };
    let of_sources = given.sources.iter().flat_map(|source| formats::in_source(source, &change));
    let proposals = policy.toml().and_then(|file| formats::in_toml(file, &change)).into_iter().chain(of_sources);
    let is_wanted = |copy: &ScratchCopy<'_>| {
        copy.policy(overrides).and_then(|it| it.expanded(overrides)).is_ok_and(|edited| {
            let mut sources = given.sources.iter().zip(&edited.sources);
            is_same(&edited.tree, &wanted, settings)
                && sources.all(|(before, after)| is_harmless(before, after, change.parameter.is_some()))
        })
    };
    Ok(proposals.take(MAX_PROPOSALS).any(|(file, text)| copy.try_edit(&file, &text, is_wanted)))
}

/// Whether an edit spares what the policy does not show: the other autoscalers in its files, and the `validation` of
/// Terraform's variables. A user who sets a `parameter` asks for all that follows from it.
fn is_harmless(before: &Source, after: &Source, is_parameter: bool) -> bool {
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
    failed_validations(after) <= failed_validations(before) && (is_parameter || changed() <= 1)
}

/// Whether two trees are one policy. The initial replica count may differ: a template often sets it to the minimum,
/// and no run reads it.
fn is_same(tree: &ConfigNode, wanted: &ConfigNode, settings: &[Override]) -> bool {
    let is_initial_count = |path: &[String]| match &Vec::from_iter(path.iter().map(String::as_str))[..] {
        [service @ .., "deployment", "spec", "replicas"] => tree.at(&[service, &["kind"]].concat()).is_some(),
        [group @ .., "Properties", "DesiredCapacity"] => {
            tree.text_at(&[group, &["Type"]].concat()) == Some("AWS::AutoScaling::AutoScalingGroup")
        }
        _ => false,
    };
    difference::between(tree, wanted)
        .iter()
        .all(|it| is_initial_count(&it.path) && settings.iter().all(|own| own.path != it.path))
}
