//! `scalesim check`: runs a suite of checks against their requirements and baseline.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, value_parser};

use super::against::{self, Reference, Version};
use super::failure::Failure;
use super::options::{Format, Threads, engines};
use super::{console, inputs};
use crate::error::{Diagnostic, Error, Result};
use crate::input::doc::names::{FileArg, stem};
use crate::input::doc::overrides::Override;
use crate::input::requirement;
use crate::input::sources::{self, InputPair};
use crate::input::space::FileSpace;
use crate::input::suite::{self, Baseline, CheckBaseline, MAX_SEEDS, Origin, Recorded};
use crate::measure::requirement::Requirement;
use crate::random::fingerprint;
use crate::report::folder::AtomicFile;
use crate::report::{self, flags, printable};
use crate::sim::engine::Engine;
use crate::study::case::{Case, CaseResult, RunOptions, run_cases};
use crate::study::check::{self, BaselineRuns, CheckResult, baseline_measures};
use crate::study::objective::{self, MET_IN_SEEDS};
use crate::study::policy_change::{Against, PolicyChange};
use crate::study::runs::Runs;
use crate::study::space::Point;
use crate::study::tune::gate::GateCheck;

type Entry = suite::Check<Engine>;

/// Fail if a policy misses its SLO or other requirements
#[derive(Args, Default)]
#[command(after_help = "Exit code 1 means that a requirement failed, and 2 that one could not be judged.

Examples:
  scalesim check checks.toml --junit results.xml
  scalesim check checks.toml --against main --format markdown
  scalesim check checks.toml --update")]
pub(super) struct Check {
    /// A TOML file of [[check]] tables
    suite: PathBuf,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Save the present figures beside the suite, as the baseline that later changes are compared with
    #[arg(long)]
    update: bool,
    /// Take the baseline from each policy as it is at this git ref, and say what the change does
    #[arg(long, value_name = "GIT_REF", conflicts_with = "update")]
    against: Option<String>,
    /// Check this policy in place of each check's own. Repeat it for the manifests of several services
    #[arg(long = "policy", short, value_name = "POLICY", conflicts_with = "update")]
    policies: Vec<String>,
    /// Change a key in every check
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<Override>,
    /// The first seed. A seed fixes the random traffic of one run
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u32,
    /// How many runs to make, in place of the suite's own numbers
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_SEEDS)))]
    seeds: Option<u32>,
    /// How traffic is modelled, in place of the suite's own choices
    #[arg(long, value_parser = engines())]
    engine: Option<Engine>,
    #[command(flatten)]
    threads: Threads,
    /// What to print; markdown suits a pull request
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Check {
    /// The command for a suite, with no flags.
    fn of(suite: PathBuf) -> Self {
        Self { suite, seed: 1, ..Self::default() }
    }

    pub fn execute(self) -> Result<ExitCode, Failure> {
        self.threads.start()?;
        let junit = self.junit.clone().map(AtomicFile::new).transpose()?;
        let mut entries = self.entries()?;
        let (results, baseline, against) = match &self.against {
            Some(reference) => self.run_against(reference, &mut entries)?,
            None => self.run(&mut entries).map(|(results, baseline)| (results, baseline, None))?,
        };
        let judge = |(entry, result): (&Entry, &CaseResult)| judge(entry, result, baseline.of(&entry.name));
        let checks = entries.iter().zip(&results).map(judge).collect::<Result<Vec<_>>>()?;
        junit.map(|draft| draft.write_and_publish(report::check::junit(&stem(&self.suite), &checks))).transpose()?;
        let document = against
            .map_or_else(|| report::check::document(&checks), |it| report::policy_change::document(&it, &checks));
        match self.format {
            Format::Table => console::print_document(&document),
            Format::Markdown => console::print(document.markdown()),
            Format::Csv => console::print(report::check::row_set(&checks).csv()?),
            Format::Json => console::print(report::check::row_set(&checks).json()),
        }?;
        if let Some(check) = checks.iter().find(|check| check.has_errors()) {
            return Err(Error::new(format!(
                "`{}` cannot be judged: {}",
                check.name,
                report::check::failure_messages(check).join("; ")
            ))
            .into());
        }
        Ok(ExitCode::from(u8::from(!checks.iter().all(CheckResult::passes))))
    }

    /// The suite's checks, with the changes that the command line makes.
    fn entries(&self) -> Result<Vec<Entry>> {
        let mut entries = inputs::read_suite(&self.suite)?;
        for entry in &mut entries {
            entry.settings.extend_from_slice(&self.settings);
            if !self.policies.is_empty() {
                entry.policies = self.policies.iter().map(|text| FileArg::parse(text)).collect();
            }
        }
        console::warn(entries.iter().flat_map(|entry| &entry.requirements).filter_map(|it| it.warning.clone()));
        Ok(entries)
    }

    /// Runs the checks, and returns their results with the stored baseline. With `--update`, writes that first.
    fn run(&self, entries: &mut [Entry]) -> Result<(Vec<CaseResult>, Baseline), Failure> {
        let cases = entries.iter_mut().map(|entry| self.case(&open(entry)?, entry));
        let (cases, path) = (cases.collect::<Result<Vec<_>>>()?, Baseline::path(&self.suite));
        let stored = (!self.update).then(|| read_baseline(&path, entries)).transpose()?;
        let results = run(cases)?;
        let record = |(entry, CaseResult { case, runs }): (&Entry, &CaseResult)| {
            Ok(baseline_of(entry, case, runs, policy_fingerprint(entry)?))
        };
        let baseline =
            stored.map_or_else(|| entries.iter().zip(&results).map(record).collect::<Result<_>>().map(Baseline), Ok)?;
        if self.update {
            AtomicFile::new(path.clone())?.write_and_publish(report::check::baseline(&baseline))?;
            console::eprint_line(format_args!("wrote {}", printable(&path.to_string_lossy())));
        }
        Ok((results, baseline))
    }

    /// Runs the checks, and returns their results with a baseline from the policies at a git ref.
    fn run_against(
        &self,
        reference: &str,
        entries: &mut [Entry],
    ) -> Result<(Vec<CaseResult>, Baseline, Option<Against>)> {
        let (reference, mut cases, mut versions) = (Reference::open(reference, &self.suite)?, Vec::new(), Vec::new());
        let mut notes = Vec::new();
        for entry in entries.iter_mut() {
            let mut now = Version { pair: open(entry)?, settings: entry.settings.clone() };
            notes.extend(reference.add_ignored(&now)?);
            let earlier = reference.earlier(entry, &now, &self.settings)?;
            // Otherwise a replica of twice the size would have the same price.
            now.pair = earlier.iter().fold(now.pair, |pair, earlier| pair.priced_like(&earlier.pair));
            cases.push(self.case(&now.pair, entry)?);
            versions.push((earlier, now));
        }
        let (results, mut baseline) = (run(cases)?, Baseline::default());
        let mut against =
            Against { reference: reference.revision.name.clone(), changes: Vec::new(), new: Vec::new(), notes };
        for ((entry, result), (earlier, now)) in entries.iter_mut().zip(&results).zip(&versions) {
            let Some(earlier) = earlier else {
                entry.requirements.retain(|requirement| !requirement.needs_baseline());
                against.new.extend(Some(now.pair.policy.arguments().join(", ")).filter(|it| !against.new.contains(it)));
                continue;
            };
            let (runs, change) = against::compare(&entry.name, [earlier, now], result, self.options(entry))?;
            baseline.0.push(baseline_of(entry, &result.case, &runs, String::new()));
            if let Some(change) =
                change.filter(|new| against.changes.iter().all(|it| (&it.policy, &it.keys) != (&new.policy, &new.keys)))
            {
                let shows_limits = matches!(self.format, Format::Table | Format::Markdown) && !change.keys.is_empty();
                let limits = shows_limits.then(|| against::limits([earlier, now], self.seed.into())).transpose();
                console::warn(limits.as_ref().err().map(|error| format!("no limits were found: {}", error.cause())));
                against.changes.push(PolicyChange { limits: limits.ok().flatten(), ..change });
            }
        }
        Ok((results, baseline, Some(against)))
    }

    fn options(&self, entry: &Entry) -> RunOptions {
        RunOptions {
            engine: self.engine.or(entry.engine).unwrap_or_default(),
            first_seed: self.seed.into(),
            seeds: self.seeds.or(entry.seeds),
            diagnose: entry.requirements.iter().any(Requirement::needs_diagnosis),
        }
    }

    /// Reads a check's case, and adds the requirements of the scenario's SLO to the check's own.
    fn case(&self, pair: &InputPair, entry: &mut Entry) -> Result<Case> {
        let case = self.options(entry).case(pair.read(&entry.settings).map_err(|error| error.or_at(&entry.place))?);
        require_slo(entry, &case).map(|()| case)
    }
}

fn run(cases: Vec<Case>) -> Result<Vec<CaseResult>> {
    inputs::print_notes(&cases, 1.0)?;
    let progress = console::Progress::new(cases.iter().map(Case::seed_count).sum());
    run_cases(cases, &|runs| progress.advance(runs))
}

/// Puts the requirements of the scenario's SLO before a check's own. Fails if the check then has none.
fn require_slo(entry: &mut Entry, case: &Case) -> Result<()> {
    requirement::check_services(&entry.requirements, case.scenario()).map_err(|error| error.or_at(&entry.place))?;
    let of_slo = objective::requirements(case.scenario(), !entry.requirements.is_empty(), MET_IN_SEEDS);
    entry.requirements.splice(..0, of_slo.into_iter().filter(|_| entry.requires_slo));
    if entry.requirements.is_empty() {
        return Err(entry
            .place
            .error("this check has no `require` and no SLO, so it could never fail")
            .remedy("add `require = [\"error_rate <= 0.1%\"]`, or an `[slo]` to the scenario"));
    }
    Ok(())
}

/// Runs a suite and writes its baseline, as `check --update` does.
pub(super) fn record_baseline(suite: PathBuf) -> Result<Vec<CaseResult>, Failure> {
    let check = Check { update: true, ..Check::of(suite) };
    Ok(check.run(&mut check.entries()?)?.0)
}

/// The checks of a suite that have the policy of a space, with the runs of that policy as their baseline.
pub(super) fn as_gate(suite: PathBuf, space: &FileSpace) -> Result<Vec<GateCheck<'_>>> {
    let (check, tuned, mut gate) = (Check::of(suite), &space.pairs[0].policy, Vec::new());
    for mut entry in check.entries()? {
        let (pair, options) = (open(&entry)?, check.options(&entry));
        if !pair.policy.has_same_files(tuned) {
            continue;
        }
        let given = inputs::check_size(check.case(&pair, &mut entry)?)?;
        let Entry { name, requirements, over, settings, .. } = entry;
        // The check's own `set` comes last, since it will change the file that has the tuned values.
        let case_at = move |point: &Point| {
            let overrides = [space.grid.settings(point), settings.clone()].concat();
            Some(options.case(pair.read(&overrides).ok()?))
        };
        let baseline = given.run_own_seeds()?;
        gate.push(GateCheck { name, requirements, over, baseline, case_at: Box::new(case_at) });
    }
    if gate.is_empty() {
        let cause = format!("no check of {} has the policy {}", check.suite.display(), tuned.arguments().join(", "));
        return Err(Error::new(cause).remedy("give `-p` the `policy` of a check, or leave out `--check`"));
    }
    Ok(gate)
}

/// Reads the stored baseline. The file may be missing if no requirement refers to it.
fn read_baseline(path: &Path, entries: &[Entry]) -> Result<Baseline> {
    match entries.iter().find(|entry| entry.requirements.iter().any(Requirement::needs_baseline)) {
        _ if path.exists() => Baseline::read(path),
        None => Ok(Baseline::default()),
        Some(entry) => {
            let cause = format!("this check needs a baseline, and there is no {}", path.display());
            Err(entry.place.error(cause).remedy("run once with `--update`, and commit that file"))
        }
    }
}

fn open(entry: &Entry) -> Result<InputPair> {
    let pairs = sources::open(std::slice::from_ref(&entry.scenario), &entry.policies, &entry.settings);
    let mut pairs = pairs.map_err(|error| error.or_at(&entry.place))?;
    if pairs.len() > 1 {
        return Err(entry
            .place
            .error("a check has one policy, and this one has rivals")
            .remedy("write a check for each, or list only manifests that scale different services"));
    }
    Ok(pairs.remove(0))
}

/// A fingerprint of a check's policy files and overrides.
fn policy_fingerprint(entry: &Entry) -> Result<String> {
    let policy = open(entry)?.policy;
    let notes = policy.read(&entry.settings)?.notes;
    let files = notes.iter().filter_map(Diagnostic::as_input).map(|file| file.to_string());
    let services = entry.policies.iter().map(|file| policy.service_prefix(file)).filter(|prefix| !prefix.is_empty());
    let choices = entry.policies.iter().filter_map(|file| file.object.clone()).chain(services);
    let parts = Vec::from_iter(files.chain(entry.settings.iter().map(ToString::to_string)).chain(choices));
    Ok(format!("{:016x}", fingerprint(parts.join("\n").as_bytes())))
}

/// A check's part of a new baseline.
fn baseline_of(entry: &Entry, case: &Case, runs: &Runs, policy_fingerprint: String) -> (String, CheckBaseline) {
    let record = |measure| Some(Recorded { measure, over: entry.over, range: runs.value_range(measure, entry.over)? });
    let origin = Origin {
        engine: case.engine.name().into(),
        first_seed: case.seeds.start as u32,
        seeds: case.seed_count() as u32,
        policy_fingerprint,
    };
    let measures = baseline_measures(&entry.requirements).filter_map(record).collect();
    (entry.name.clone(), CheckBaseline { origin: Some(origin), measures })
}

fn judge(entry: &Entry, result: &CaseResult, baseline: Option<&CheckBaseline>) -> Result<CheckResult> {
    let origin = baseline.and_then(|baseline| baseline.origin.as_ref()).map(|origin| {
        let engine = origin.engine.parse::<Engine>().unwrap_or_default();
        let first_seed = u64::from(origin.first_seed);
        // A baseline from a git ref has no fingerprint, and cannot be out of date.
        let is_same_policy =
            !origin.policy_fingerprint.is_empty() && origin.policy_fingerprint == policy_fingerprint(entry)?;
        Ok::<_, Error>(BaselineRuns { engine, seeds: first_seed..first_seed + u64::from(origin.seeds), is_same_policy })
    });
    let figures = |measure| baseline?.get(measure, entry.over);
    let (judgements, caveats) = check::judge(result, &entry.requirements, entry.over, &figures, origin.transpose()?)?;
    let command = run_command(entry, &result.case);
    Ok(CheckResult { name: entry.name.clone(), over: entry.over, judgements, command, caveats })
}

/// The `scalesim run` command that repeats a check's runs.
fn run_command(entry: &Entry, case: &Case) -> String {
    let mut words = vec!["run".into(), entry.scenario.display().to_string()];
    words.extend(flags("-p", entry.policies.iter().map(FileArg::with_its_name)).chain(flags("--set", &entry.settings)));
    words.extend(flags("--seed", [case.seeds.start]).chain(flags("--seeds", [case.seed_count()])));
    words.extend(flags("--engine", [case.engine.name()]));
    report::command(words)
}
