//! `scalesim calibrate`: learns a scenario from a service's history, and shows how well it matches.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use clap::Args;

use super::console;
use super::export_flags::HistoryFlags;
use super::failure::Failure;
use super::inputs::{policy_reference, print_notes, relative_path};
use super::options::{Output, RunFlags, lock, parse_holdout, provenance};
use super::slo_flags::SloFlags;
use crate::error::{Diagnostic, Error, Result, WithNotes};
use crate::history::History;
use crate::input::calibration::Template;
use crate::input::callee::Callee;
use crate::input::doc::names::{FileArg, stem};
use crate::input::doc::overrides::{Override, Target};
use crate::input::history::HistoryFiles;
use crate::report::calibration::scenario::{self, HEADER, OBSERVED};
use crate::report::folder::Folder;
use crate::report::{self, command, flags, scaffold};
use crate::study::backtest::Backtest;
use crate::study::calibrate::{Calibration, Calibrator, STAGES};

/// Learn a scenario from a service's history and the policy that ran
#[derive(Args)]
#[command(
    after_help = "A history needs the load and the replica count. With CPU, errors, latency or backlog too, more figures are learned.

Examples:
  scalesim calibrate history.csv -p hpa.yaml --set scenario.workload.cpu.request=500m --out web
  scalesim calibrate load.json replicas.json cpu.json -p hpa.yaml --availability 99.9% --out web
  scalesim calibrate front.csv -p front.yaml --calls back --out front"
)]
pub(super) struct Calibrate {
    /// One export with a column for each metric (load, replicas, CPU and so on), or a file for each metric
    #[arg(value_name = "HISTORY", required_unless_present = "mappings")]
    histories: Vec<PathBuf>,
    /// The policy that ran, as FILE or FILE#OBJECT
    #[arg(long, short, value_name = "POLICY")]
    policy: String,
    /// A service that this one calls, as the folder that `calibrate` wrote for it, or NAME=FOLDER. The two are fitted together
    #[arg(long, value_name = "CALLEE")]
    calls: Vec<String>,
    /// Give a key of the scenario, which is then not fitted, or change one of the policy
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<Override>,
    /// The share of the history, at its end, that is not learned from. The model is tested on it
    #[arg(long, value_name = "SHARE", default_value = "20%", value_parser = parse_holdout)]
    holdout: f64,
    #[command(flatten)]
    runs: RunFlags,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    slo: SloFlags,
    #[command(flatten)]
    history: HistoryFlags,
}

impl Calibrate {
    pub fn execute(self) -> Result<ExitCode, Failure> {
        let (display, options, files) =
            (&self.output.display, self.runs.start(false)?, self.history.files(&self.histories));
        let (history, policy, inputs) = (files.read()?, FileArg::parse(&self.policy), files.all_paths());
        console::print_diagnostics(&history.notes);
        let settings = Vec::from_iter(self.slo.overrides().chain(self.settings.iter().cloned()));
        let mut template = Template::new(&history.value, &policy, &settings)?;
        let mut notes = Vec::new();
        for callee in &self.calls {
            template.add_callee(Callee::open(&FileArg::parse(callee), &history.value, &mut notes)?)?;
        }
        console::print_diagnostics(&notes);
        let path = self.output.path(&format!("calibrate-{}", stem(&inputs[0])));
        let callees = Vec::from_iter(template.callees.iter().map(|callee| callee.scenario.clone()));
        refuse_to_overwrite(&path, &[&inputs[..], &callees].concat())?;
        let calibration = calibrate(&template, &history.value, self.holdout, options.first_seed)?;

        let (playback, folder) = (&calibration.playback, Folder::create(path)?);
        lock(&folder);
        let policy = match callees.is_empty() {
            true => policy_reference(folder.path(), &policy)?,
            false => save_policies(&template, &folder)?,
        };
        let bases = callees.iter().map(|path| relative_path(folder.path(), path)).collect::<Result<Vec<_>, _>>()?;
        let text = |fit| scenario::text(&template, &calibration, fit, &policy, &bases);
        let has_slo = settings.iter().any(|setting| setting.target == Target::Scenario && setting.has_prefix(&["slo"]));
        let slo_hint = if has_slo { "" } else { scaffold::SLO_HINT };
        let saved = save_scenario(&folder, text(&calibration.fit)? + slo_hint, &playback.history)?;

        let mut setup = template.setup_of(text(&calibration.blind_fit)?, folder.path())?;
        let held_back_from = playback.history.time(calibration.held_back_from % playback.history.rows());
        setup.value = setup.value.changed(|scenario, _| {
            playback.apply(scenario);
            scenario.timing.measure_from = held_back_from;
        })?;
        let case = options.case(setup);
        print_notes(std::slice::from_ref(&case), 1.0)?;
        let backtest = Backtest::run(&case, playback)?;
        let scores = backtest.scores();

        report::calibration::write(&calibration.fit, &folder, display.wants_json())?;
        report::backtest::write(&scores, &folder, display.wants_json())?;
        let of_policy = self.settings.iter().filter(|setting| setting.target == Target::Policy);
        let next = ["run".into(), saved.to_string_lossy().into_owned()];
        let next = command(next.into_iter().chain(flags("--set", of_policy)));
        let document = |backtest| report::calibration::document(&calibration, &scores, backtest, next.clone());
        console::warn(report::calibration::findings(&calibration).into_iter().filter(|_| display.prints_rows()));
        display
            .show_rows("fit", &folder, &document(None), || document(Some(&backtest)).then(provenance().document()))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Calibrates, and shows its progress.
pub(super) fn calibrate(template: &Template, history: &History, holdout: f64, seed: u64) -> Result<Calibration> {
    let progress = console::Progress::new(STAGES);
    Calibrator::new(template, seed)?.run(history, holdout, &|stages| progress.advance(stages))
}

/// Calibrates a service from the folder that `pull` wrote for it, and returns the path of the scenario in `into`.
pub(super) fn save_pulled(
    pulled: &Path,
    settings: &[Override],
    into: PathBuf,
    seed: u64,
) -> Result<WithNotes<PathBuf>, Failure> {
    let files = HistoryFiles { paths: vec![pulled.join("history.csv")], ..HistoryFiles::default() };
    let (WithNotes { value: history, mut notes }, policy) = (files.read()?, FileArg::plain(pulled.join("hpa.yaml")));
    let template = Template::new(&history, &policy, settings)?;
    refuse_to_overwrite(&into, &files.paths)?;
    let (calibration, folder) = (Calibrator::new(&template, seed)?.run(&history, 0.0, &|_| {})?, Folder::create(into)?);
    let text =
        scenario::text(&template, &calibration, &calibration.fit, &policy_reference(folder.path(), &policy)?, &[])?;
    notes.extend(report::calibration::findings(&calibration).into_iter().map(Diagnostic::Fact));
    notes.extend(report::calibration::unknowns(&calibration.fit).into_iter().map(Diagnostic::Fact));
    Ok(WithNotes { value: save_scenario(&folder, text, &calibration.playback.history)?, notes })
}

/// Writes a scenario and the history that it reads, and returns the scenario's path. The scenario goes first, since
/// [`refuse_to_overwrite`] takes a history without one for the user's own file.
fn save_scenario(folder: &Folder, text: String, history: &History) -> io::Result<PathBuf> {
    folder.write(&["scenario"], "toml", text)?;
    folder.write(&[OBSERVED], "csv", scenario::observed_csv(history)?)?;
    Ok(folder.path().join("scenario.toml"))
}

/// Writes the policies of the service and its callees as one, and returns the name of the file to run.
fn save_policies(template: &Template, folder: &Folder) -> Result<String, Failure> {
    const STEM: &str = "all-services";
    let files = template.export_policies(STEM)?;
    files.iter().try_for_each(|(extension, text)| folder.write(&[STEM], extension, text))?;
    Ok(format!("{STEM}.{}", files[0].0))
}

/// Refuses a folder whose scenario is the user's own, or whose scenario or copy of a history is an input.
fn refuse_to_overwrite(folder: &Path, inputs: &[PathBuf]) -> Result<()> {
    let (scenario, observed) = (folder.join("scenario.toml"), folder.join(OBSERVED).with_extension("csv"));
    let is_ours = fs::read(&scenario).is_ok_and(|bytes| bytes.starts_with(HEADER.as_bytes()));
    let is_input = |path: &Path| {
        path.canonicalize().is_ok_and(|path| inputs.iter().any(|it| it.canonicalize().is_ok_and(|it| it == path)))
    };
    match [&scenario, &observed].into_iter().find(|path| path.exists() && (!is_ours || is_input(path))) {
        Some(path) => Err(Error::new(format!("nothing was written, since it would overwrite {}", path.display()))
            .remedy("give another folder with `--out`")),
        None => Ok(()),
    }
}
