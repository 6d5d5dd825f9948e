//! `scalesim backtest`: runs a scenario on a history's load, and compares the simulated service with the real one.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::export_flags::HistoryFlags;
use super::failure::Failure;
use super::inputs::print_notes;
use super::options::{Output, RunFlags, lock, provenance};
use super::{console, run};
use crate::error::{Error, Result, listed};
use crate::input::doc::names::FileArg;
use crate::input::doc::overrides::Override;
use crate::input::{self, requirement, sources};
use crate::report::{self, run_report};
use crate::study;
use crate::study::backtest::playback::Playback;
use crate::study::backtest::score::{Scored, Tolerance};

/// Test a scenario: replay the load of a history, and compare with what really happened
#[derive(Args)]
#[command(after_help = "Exit code 1 means that the model is further from the history than a requirement allows.

Examples:
  scalesim backtest web/scenario.toml last-week.csv
  scalesim backtest web/scenario.toml last-week.csv --require 'replica_hours <= 5%' --require 'reversals <= 10'")]
pub(super) struct Backtest {
    /// The scenario
    scenario: PathBuf,
    /// One export with a column for each metric, or a file for each metric [default: the file of the scenario's trace]
    #[arg(value_name = "HISTORY")]
    histories: Vec<PathBuf>,
    /// The policy that ran, as FILE, NAME=FILE or FILE#OBJECT. Several services can have a manifest each [default: the scenario's first]
    #[arg(long, short, value_name = "POLICY")]
    policy: Vec<String>,
    /// Change a key of the scenario or the policy
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<Override>,
    /// How far a measure may be from the real one: a share of it, as in 'error_rate <= 30%', or a difference, as in
    /// 'reversals <= 2'
    #[arg(long, value_name = "REQUIREMENT")]
    require: Vec<String>,
    #[command(flatten)]
    runs: RunFlags,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    history: HistoryFlags,
}

impl Backtest {
    pub fn execute(self) -> Result<ExitCode, Failure> {
        let tolerances =
            self.require.iter().map(|text| requirement::parse_tolerance(text)).collect::<Result<Vec<_>>>()?;
        let (display, policy) =
            (&self.output.display, Vec::from_iter(self.policy.iter().map(|text| FileArg::parse(text))));
        let options = self.runs.start(!display.no_report)?;
        let pairs = sources::open(std::slice::from_ref(&self.scenario), &policy, &self.settings)?;
        if pairs.len() > 1 && policy.len() > 1 {
            let remedy = "give only the one that ran, or one manifest for each service";
            return Err(Error::new("a backtest is of one policy, and these are rivals").remedy(remedy).into());
        }
        let mut files = self.history.files(&self.histories);
        if files.all_paths().is_empty() {
            files = input::backtest::own_history(&pairs[0], &self.settings, files)?;
        }
        let mut notes = Vec::new();
        let playback = Playback::of(files.read()?.drain_notes_into(&mut notes));
        let mut setup = input::backtest::setup(&pairs[0], &self.settings, &playback)?;
        setup.notes.splice(0..0, notes);
        let cases = vec![options.case(setup)];
        print_notes(&cases, 2.0)?;
        let backtest = study::backtest::Backtest::run(&cases[0], &playback)?;
        let scores = backtest.scores();
        let judged =
            tolerances.into_iter().map(|tolerance| with_score(tolerance, &scores)).collect::<Result<Vec<_>>>()?;

        let folder = self.output.folder("backtest-", &pairs)?;
        lock(&folder);
        let comparisons = run::compare(cases, &folder, display)?;
        run::write(&comparisons, &[None], &folder, display)?;
        report::backtest::write(&scores, &folder, display.wants_json())?;
        let document = |backtest| report::backtest::document(&pairs[0].scenario.name, &scores, &judged, backtest);
        let page = || document(Some(&backtest)).then(run_report::evidence(&comparisons)).then(provenance().document());
        report::backtest::judgements(&judged).iter().filter(|_| display.prints_rows()).for_each(console::eprint_line);
        display.show_rows("backtest", &folder, &document(None), page)?;
        Ok(ExitCode::from(u8::from(!judged.iter().all(|(tolerance, scored)| tolerance.is_met_by(scored)))))
    }
}

/// A requirement with the score that it is about. Fails if the history lacks the column for it.
fn with_score(tolerance: Tolerance, scores: &[Scored]) -> Result<(Tolerance, Scored)> {
    match scores.iter().find(|scored| scored.score == tolerance.score) {
        Some(&scored) => Ok((tolerance, scored)),
        None => {
            let known = listed(&Vec::from_iter(scores.iter().map(|scored| scored.score.name())));
            Err(Error::new(format!("the history has no column by which to judge `{}`", tolerance.text))
                .remedy(format!("add one, or require one of {known}")))
        }
    }
}
