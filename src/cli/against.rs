//! `check --against`: runs each check with its policy as it is at a git ref.

use std::path::Path;

use super::{console, inputs};
use crate::error::{Diagnostic, Error, NO_AUTOSCALER, Result, listed};
use crate::input::bad_day::StressFiles;
use crate::input::doc::names::FileArg;
use crate::input::doc::overrides::{Override, Target};
use crate::input::git::Revision;
use crate::input::policy_diff;
use crate::input::sources::InputPair;
use crate::input::suite::Check;
use crate::sim::engine::Engine;
use crate::study::case::{CaseResult, RunOptions};
use crate::study::cost::CostBasis;
use crate::study::policy_change::PolicyChange;
use crate::study::runs::Runs;
use crate::study::stress::Stressing;
use crate::study::stress::axis::Axis;
use crate::study::stress::limit::Limit;

/// A scenario and a policy, with their overrides.
#[derive(Clone)]
pub(super) struct Version {
    pub pair: InputPair,
    pub settings: Vec<Override>,
}

/// A git ref, with the suite as it is there.
pub(super) struct Reference {
    pub revision: Revision,
    checks: Vec<Check<Engine>>,
}

impl Reference {
    pub fn open(reference: &str, suite: &Path) -> Result<Self> {
        let revision = Revision::check_out(reference, suite)?;
        // The suite may be missing or invalid at the ref. Each policy is then looked for at its present path.
        let checks = inputs::read_suite(&revision.path_of(suite)?).unwrap_or_default();
        Ok(Self { revision, checks })
    }

    /// Adds the policy's files that git ignores to the checkout of the ref. Returns a note that names them, if any.
    pub fn add_ignored(&self, now: &Version) -> Result<Option<String>> {
        let names = self.revision.add_ignored(&now.pair.policy.paths(&now.settings)?)?;
        let sentence = || format!("git ignores {}, so a change there does not show here.", listed(&names));
        Ok((!names.is_empty()).then(sentence))
    }

    /// The check with its policy as it is at the ref. `None` if the ref has no such policy. The check of the same name
    /// there says where that is, so that a policy can be moved. `extra` are the overrides of the command line.
    pub fn earlier(&self, check: &Check<Engine>, now: &Version, extra: &[Override]) -> Result<Option<Version>> {
        let (mut files, settings) = match self.checks.iter().find(|it| it.name == check.name) {
            Some(earlier) => {
                let of_scenario = now.settings.iter().filter(|it| it.target == Target::Scenario);
                let of_policy = earlier.settings.iter().chain(extra).filter(|it| it.target == Target::Policy);
                (earlier.policies.clone(), of_scenario.chain(of_policy).cloned().collect())
            }
            None => {
                let files = check.policies.iter().map(|file| file.map_paths(|path| self.revision.path_of(path)));
                (files.collect::<Result<Vec<FileArg>>>()?, now.settings.clone())
            }
        };
        files.retain(|file| [&file.path].into_iter().chain(&file.inputs).all(|path| path.exists()));
        let open = || now.pair.with_policy(&files, &settings).and_then(|pair| pair.read(&settings).map(|_| pair));
        match (!files.is_empty()).then(open).transpose() {
            Ok(None) => Ok(None),
            Ok(Some(pair)) => {
                pair.policy.paths(&settings)?.iter().try_for_each(|path| self.revision.check_is_not_todays(path))?;
                policy_diff::check_targets(&pair.policy.tree(&settings)?, &now.pair.policy.expanded(&now.settings)?)?;
                Ok(Some(Version { pair: pair.priced_by_own_policy(&settings), settings }))
            }
            Err(error) if error.cause().starts_with(NO_AUTOSCALER) => Ok(None),
            Err(error) => {
                let cause = format!(
                    "the policy of `{}` cannot be read at {}: {}",
                    check.name,
                    self.revision.name,
                    error.cause()
                );
                let remedy = "if this change mends that, check it without `--against`";
                Err(Error::new(self.revision.with_git_paths(&cause)).remedy(remedy))
            }
        }
    }
}

/// The earlier policy's runs, and what has changed since. Without a change, the runs are those of `now`.
pub(super) fn compare(
    name: &str,
    versions: [&Version; 2],
    now: &CaseResult,
    options: RunOptions,
) -> Result<(Runs, Option<PolicyChange>)> {
    let [before, after] = versions.map(|it| it.pair.policy.tree(&it.settings));
    let (before, after) = (before?, after?);
    let Some(keys) = policy_diff::between(&before, &after) else { return Ok((now.runs.clone(), None)) };
    let earlier = options.case(versions[0].pair.read(&versions[0].settings)?);
    let (runs, scenario) = (earlier.run_all(now.case.seeds.clone(), &|_| {})?, now.case.scenario());
    let unscaled = policy_diff::no_longer_scaled(&before, &after).into_iter();
    let unscaled = unscaled.map(|name| format!("`{name}` no longer has an autoscaler, and keeps a fixed count"));
    let change = PolicyChange {
        warnings: unscaled.chain(new_warnings(&earlier.notes, &now.case.notes)).collect(),
        policy: versions[1].pair.policy.arguments().join(", "),
        check: name.into(),
        keys,
        runs: [runs.clone(), now.runs.clone()],
        measured: scenario.timing.measured(),
        basis: CostBasis::of([&earlier.setup, &now.case.setup]),
        currency: scenario.prices.currency.clone(),
        limits: None,
    };
    Ok((runs, Some(change)))
}

/// The warnings that a change brings. A warning begins with its file and line, which differ at the ref.
fn new_warnings(before: &[Diagnostic], after: &[Diagnostic]) -> Vec<String> {
    let without_place = |text: &str| text.split_once(": ").map_or(text, |it| it.1).to_owned();
    let known = Vec::from_iter(before.iter().filter_map(Diagnostic::as_warning).map(without_place));
    let warnings = after.iter().filter_map(Diagnostic::as_warning);
    warnings.filter(|text| !known.contains(&without_place(text))).map(str::to_owned).collect()
}

/// The limits of both policies against the SLO, as `stress --budget 0` finds them.
pub(super) fn limits(versions: [&Version; 2], first_seed: u64) -> Result<[Vec<Limit>; 2]> {
    let options = RunOptions { engine: Engine::Flow, first_seed, seeds: None, diagnose: false };
    let case = |version: &Version, more: &[Override]| {
        version.pair.read(&[&version.settings, more].concat()).map(|setup| options.case(setup))
    };
    let cases = [case(versions[0], &[])?, case(versions[1], &[])?];
    let (_, assumed) = inputs::stress_standard(&cases)?;
    let axes = Axis::NAMED.into_iter().map(|it| it.1).filter(|axis| axis.lacks(cases[0].scenario()).is_none());
    let axes = Vec::from_iter(axes);
    let progress = console::Progress::new(2 * axes.len() as u64);
    let [before, after] = versions.map(|version| {
        let files = StressFiles::new(version.pair.clone(), [&version.settings[..], &assumed].concat())?;
        let study = Stressing {
            files: &files,
            given: &case(version, &assumed)?,
            requirements: &[],
            axes: &axes,
            budget: Some(0),
        };
        study.run(&|steps| progress.advance(steps), &|_| {}).map(|stress| stress.limits)
    });
    Ok([before?, after?])
}
