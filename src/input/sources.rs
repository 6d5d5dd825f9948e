//! Pairs of opened scenario and policy files, which can be read repeatedly with different overrides.

use std::path::PathBuf;
use std::sync::Arc;

use super::doc::keys::KeyRecord;
use super::doc::names::{FileArg, distinct};
use super::doc::node::ConfigNode;
use super::doc::overrides::{Override, Target};
use super::policy::PolicyFile;
use super::policy_files;
use super::scenario::ScenarioFile;
use crate::error::{Diagnostic, Error, Result, WithNotes};
use crate::policy::Policy;
use crate::scenario::Scenario;
use crate::setup::{Setup, binding};

#[derive(Clone)]
pub(crate) struct InputPair {
    pub scenario: Arc<ScenarioFile>,
    pub policy: PolicyFile,
    /// The scenario's first policy, as its file has it. If the scenario states no CPU request, its `price` is that of a
    /// replica of this policy, so that the costs of rival policies can be compared.
    first_policy: Option<Arc<Policy>>,
}

/// Pairs every scenario with each policy, ordered by scenario. If `policies` is empty, each scenario is paired with the
/// policies that it names.
pub(crate) fn open(scenarios: &[PathBuf], policies: &[FileArg], overrides: &[Override]) -> Result<Vec<InputPair>> {
    let files: Vec<_> = scenarios.iter().map(FileArg::plain).collect();
    let mut pairs = Vec::new();
    for (file, name) in files.iter().zip(distinct(&files)?) {
        let scenario = Arc::new(ScenarioFile::open(&file.path, name)?);
        let policies = match policies {
            [] => scenario.policies(overrides)?,
            given => given.to_vec(),
        };
        if policies.is_empty() && scenario.service_names().is_empty() {
            let cause = format!("{} names no policies, and none was given", file.path.display());
            return Err(Error::new(cause).remedy("add `-p policy.toml`, or `policies = [\"policy.toml\"]` to the file"));
        }
        let files = policy_files::open(&policies, &scenario, overrides)?;
        // A policy that is valid only with its overrides is priced by its own request.
        let first_policy = files[0].read(&[]).ok().map(|first| Arc::new(first.value));
        pairs.extend(files.into_iter().map(|policy| InputPair {
            scenario: Arc::clone(&scenario),
            policy,
            first_policy: first_policy.clone(),
        }));
    }
    Ok(pairs)
}

impl InputPair {
    /// Pairs the scenario, at unchanged prices, with the policy that other `files` hold.
    pub fn with_policy(&self, files: &[FileArg], overrides: &[Override]) -> Result<Self> {
        let policy = policy_files::open(files, &self.scenario, overrides)?.swap_remove(0);
        Ok(Self { policy, ..self.clone() })
    }

    /// Makes the scenario's `price` that of a replica of this pair's policy.
    pub fn priced_by_own_policy(self, overrides: &[Override]) -> Self {
        Self { first_policy: self.policy.read(overrides).ok().map(|read| Arc::new(read.value)), ..self }
    }

    /// Makes the scenario's `price` that of a replica of the policy by which `other` is priced.
    pub fn priced_like(self, other: &Self) -> Self {
        Self { first_policy: other.first_policy.clone(), ..self }
    }

    pub fn read(&self, overrides: &[Override]) -> Result<WithNotes<Setup>> {
        let mut scenario = self.scenario.read(overrides)?;
        self.price(&mut scenario.value);
        Self::combine(scenario, self.policy.read(overrides)?)
    }

    /// The keys that the reader of one of the two files asks for under `overrides`.
    pub(super) fn keys(&self, target: Target, overrides: &[Override]) -> Result<KeyRecord> {
        match target {
            Target::Scenario => self.scenario.keys(overrides),
            Target::Policy => self.policy.keys(overrides),
        }
    }

    /// The value that `key` would replace: the one in the files after `overrides`, or else the default.
    pub(super) fn value_before(&self, overrides: &[Override], key: &Override) -> Option<String> {
        if key.target == Target::Policy {
            return self.policy.value_before(overrides, key);
        }
        self.scenario.tree(overrides).ok()?.at_path(&key.path).map(ConfigNode::spelled).or_else(|| {
            let notes = self.scenario.read(overrides).ok()?.notes;
            let default = notes.iter().filter_map(Diagnostic::as_default).find(|it| it.0 == key.path.join("."))?;
            Some(default.1.trim_matches('"').into())
        })
    }

    /// Makes the scenario's `price` that of a replica of its first policy, unless it says what the price is for.
    pub(super) fn price(&self, scenario: &mut Scenario) {
        self.first_policy.iter().for_each(|first| binding::price_by(scenario, first));
    }

    /// The setup of a scenario and a policy that have been read, with the notes of both.
    pub(super) fn combine(scenario: WithNotes<Scenario>, policy: WithNotes<Policy>) -> Result<WithNotes<Setup>> {
        let mut notes = Vec::new();
        let scenario = prefix_default_keys(scenario, "scenario.").drain_notes_into(&mut notes);
        let policy = prefix_default_keys(policy, "policy.").drain_notes_into(&mut notes);
        Ok(WithNotes { value: Setup::with_notes(scenario, policy, &mut notes)?, notes })
    }
}

/// Prefixes the key of each noted default with `scenario.` or `policy.`, as `--set` would spell it.
fn prefix_default_keys<T>(mut read: WithNotes<T>, prefix: &str) -> WithNotes<T> {
    for note in &mut read.notes {
        if let Diagnostic::Default { key, .. } = note {
            key.insert_str(0, prefix);
        }
    }
    read
}
