//! `scalesim run`: compares policies on one or more scenarios.

use std::io;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;

use super::console;
use super::failure::Failure;
use super::inputs::{Inputs, print_notes};
use super::options::{DisplayOptions, Output, RunFlags, lock, provenance};
use crate::error::Error;
use crate::input::doc::overrides::Override;
use crate::input::levers::AdjustablePair;
use crate::input::sources::InputPair;
use crate::input::usual_keys;
use crate::report::document::Document;
use crate::report::folder::Folder;
use crate::report::logs::CsvLogs;
use crate::report::{command, flags, run_report};
use crate::study::case::Case;
use crate::study::choice::Choice;
use crate::study::comparison::{self, Comparison};
use crate::study::setting::Setting;

/// Find out which policies meet the SLO, and which of them costs least
#[derive(Args)]
#[command(after_help = "Examples:
  scalesim run scenarios/flapping.toml
  scalesim run evening.toml -p today.toml -p calmer.toml --set scenario.slo.availability=99.9%")]
pub(super) struct Run {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    runs: RunFlags,
    /// Do not check doubtful results of the fast engine against the exact one. This saves a second or two
    #[arg(long)]
    no_cross_check: bool,
    #[command(flatten)]
    output: Output,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode, Failure> {
        let (display, sources) = (&self.output.display, self.inputs.open()?);
        let (options, settings) = (self.runs.start(!display.no_report)?, self.inputs.overrides());
        let read = |pair: &InputPair| {
            let mut case = options.case(pair.read(&settings)?);
            case.is_cross_checked = !self.no_cross_check;
            case.files = Some(Arc::new(AdjustablePair { pair: pair.clone(), overrides: settings.clone() }));
            Ok(case)
        };
        let cases = sources.iter().map(read).collect::<Result<Vec<_>, Error>>()?;
        print_notes(&cases, 1.0)?;
        let folder = self.output.folder("", &sources)?;
        lock(&folder);
        let comparisons = compare(cases, &folder, display)?;

        // Scenarios that have the same policies share one choice among them.
        let scenarios = Vec::from_iter(sources.chunk_by(|a, b| a.scenario.name == b.scenario.name));
        let policy_files = |pairs: &[InputPair]| Vec::from_iter(pairs.iter().map(|pair| pair.policy.arguments()));
        let groups = Vec::from_iter(scenarios.chunk_by(|a, b| policy_files(a) == policy_files(b)));
        let mut rest = &comparisons[..];
        let choices =
            Vec::from_iter(groups.iter().filter_map(|group| rest.split_off(..group.len())).map(Choice::among));
        let recommended = choices.iter().flat_map(|choice| choice.comparisons.iter().map(|_| choice.chosen));
        write(&comparisons, &Vec::from_iter(recommended), &folder, display)?;

        let summary = |(choice, group): (&Choice<'_>, &&[&[InputPair]])| {
            let next = (!display.prints_rows()).then(|| tune_command(group, choice, &settings)).flatten();
            run_report::summary(choice, display.detail(), next)
        };
        let summary = choices.iter().zip(&groups).map(summary).fold(Document::default(), Document::then);
        let page = || run_report::page(&choices).then(provenance().document());
        display.show(&folder, &summary, page)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// The command that tunes the best policy of a choice. `None` if the policy has none of the usual keys.
fn tune_command(scenarios: &[&[InputPair]], choice: &Choice<'_>, settings: &[Override]) -> Option<String> {
    let pair = &scenarios[0][choice.best()];
    let keys = usual_keys::of(pair, settings, &[&pair.read(settings).ok()?.value]);
    // `tune` does not search some keys, such as the maximum, so a suggestion for one of them is passed with `--set`.
    let is_unsearched = |setting: &&Setting| keys.iter().all(|vary| vary.setting().key != setting.key);
    let suggested = choice.suggested_settings().iter().filter(is_unsearched).map(ToString::to_string);
    let settings = settings.iter().map(ToString::to_string).chain(suggested);
    let files = scenarios.iter().map(|pairs| pairs[0].scenario.argument.clone());
    let words = ["tune".into()].into_iter().chain(files).chain(flags("-p", pair.policy.arguments()));
    (!keys.is_empty()).then(|| command(words.chain(flags("--set", settings))))
}

/// Runs the cases, and writes the logs of their first seeds.
pub(super) fn compare(cases: Vec<Case>, folder: &Folder, display: &DisplayOptions) -> Result<Vec<Comparison>, Failure> {
    let progress = console::Progress::new(cases.iter().map(Case::seed_count).sum());
    let open_logs = |case: &Case| {
        let (scenario, policy) = (case.scenario(), case.policy());
        let is_stream_job = scenario.primary().workload.state().is_some();
        let service = scenario.names_services.then(|| scenario.primary().name.clone());
        let names = [scenario.name.clone(), policy.name.clone()].into_iter().chain(service).collect();
        (!display.no_report).then(|| CsvLogs::create(folder, names, is_stream_job))
    };
    comparison::compare::<_, Failure>(cases, open_logs, &|runs| progress.advance(runs))
}

/// Writes the CSV files. `recommended` has the index of the recommended policy, if any, for each comparison.
pub(super) fn write(
    comparisons: &[Comparison],
    recommended: &[Option<usize>],
    folder: &Folder,
    display: &DisplayOptions,
) -> io::Result<()> {
    console::warn(run_report::all_caveats(comparisons).filter(|_| display.prints_rows()));
    run_report::write(comparisons, recommended, folder, display.wants_json())
}
