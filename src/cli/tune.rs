//! `scalesim tune`: searches for the cheapest setting that meets the requirements.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, value_parser};

use super::deliver::{can_write, deliver};
use super::failure::Failure;
use super::inputs::{self, Inputs};
use super::options::{Output, RunFlags, lock, parse_holdout, provenance};
use super::{check, console, run};
use crate::error::{Error, Result, listed};
use crate::input::doc::overrides::{Override, Target};
use crate::input::doc::value::parse_number;
use crate::input::grid::Vary;
use crate::input::sources::InputPair;
use crate::input::space::FileSpace;
use crate::input::{requirement, usual_keys};
use crate::measure::requirement::Requirement;
use crate::report::folder::{Folder, file_name};
use crate::report::tune::{Delivery, TuneReport};
use crate::report::{printable, run_report};
use crate::study::case::Case;
use crate::study::cost::CostBasis;
use crate::study::space::Space;
use crate::study::tune::problem::{Tuning, default_budget};
use crate::study::tune::result::Tuned;

/// Find the cheapest setting of a policy that meets the SLO, with a safety margin
#[derive(Args)]
#[command(after_help = "Exit code 1 means that no setting qualifies, or that `--write` could not write it.

Examples:
  scalesim tune scaling/scenario.toml --check scaling/checks.toml --write
  scalesim tune week.toml -p hpa.yaml --margin 50% --require 'reversals <= baseline'
  scalesim tune week.toml -p hpa.yaml --vary policy.spec.minReplicas=3..20")]
pub(super) struct Tune {
    #[command(flatten)]
    inputs: Inputs,
    /// A key of the policy and its values, as KEY=FROM..TO, KEY=FROM..TO:STEP or KEY=a,b,c [default: the targets, the
    /// scale-down window and the minimum]
    #[arg(long, value_name = "KEY=VALUES")]
    vary: Vec<Vary>,
    /// A requirement on top of the scenario's SLO, such as 'error_rate <= 0.1%' or 'reversals <= baseline'. `baseline` is
    /// the policy as you gave it
    #[arg(long, value_name = "REQUIREMENT")]
    require: Vec<String>,
    /// A suite whose checks of this policy the winner must also pass. Their baseline is the policy as you gave it
    #[arg(long = "check", value_name = "SUITE")]
    suite: Option<PathBuf>,
    /// The sudden rise in load that the winner must also survive, or 0 for none [default: 30%, or what the policy as you
    /// gave it survives if that is less]
    #[arg(long, value_name = "SHARE", value_parser = parse_margin)]
    margin: Option<f64>,
    /// How many settings a search tries. A second search follows if the first winner fails the margin [default: a sixth of all combinations, from 12 up to 30 for each key or 150 in all]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=500))]
    budget: Option<u32>,
    /// The share of a trace, at its end, that the search does not see. The winner is tested on it
    #[arg(long, value_name = "SHARE", default_value = "25%", value_parser = parse_holdout)]
    holdout: f64,
    /// Write the winner's values into your own files, and change nothing else there [default: save a patch]
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    runs: RunFlags,
    #[command(flatten)]
    output: Output,
}

fn parse_margin(text: &str) -> Result<f64, &'static str> {
    let share = if text.eq_ignore_ascii_case("none") { Some(0.0) } else { parse_number(text) };
    // A bare 30 is more likely to mean 30% than 3,000%.
    let share = share.filter(|&share| share < 1.0 || text.trim().ends_with('%'));
    share.filter(|share| (0.0..=100.0).contains(share)).ok_or("give a percentage, such as 30%, or 0 for no margin")
}

impl Tune {
    pub fn execute(self) -> Result<ExitCode, Failure> {
        let requirements = inputs::requirements(&self.require)?;
        let options = self.runs.start(requirements.iter().any(Requirement::needs_diagnosis))?;
        let (pairs, overrides) = (self.open()?, self.inputs.overrides());
        let read = |pair: &InputPair| inputs::check_size(options.case(pair.read(&overrides)?));
        let given = pairs.iter().map(read).collect::<Result<Vec<_>>>()?;
        given.iter().try_for_each(|case| requirement::check_services(&requirements, case.scenario()))?;
        let space = self.space(pairs, overrides, &given)?;
        let gate = self.suite.clone().map(|suite| check::as_gate(suite, &space)).transpose()?.unwrap_or_default();
        let budget = self.budget.unwrap_or(default_budget(&space.sizes()));
        inputs::print_notes(&given, budget.into())?;
        let folder = self.output.folder("tune-", &space.pairs)?;
        lock(&folder);
        let searches = if self.margin == Some(0.0) { 1 } else { 2 };
        let progress = console::Progress::new(searches * u64::from(budget));
        let bases = given.iter().map(|case| space.cost_basis(case.scenario().name()));
        let tuning = Tuning {
            given: &given,
            space: &space,
            has_usual_keys: self.vary.is_empty(),
            basis: bases.reduce(CostBasis::with).unwrap_or_default(),
            options,
            requirements: &requirements,
            gate: &gate,
            margin: self.margin,
            holdout: self.holdout,
            budget,
        };
        let (tuned, cases) = tuning.run(&|points| progress.advance(points)).ok_or_else(|| {
            Error::new("no setting is valid in every scenario").remedy("try one with `run --set` to see why")
        })?;
        drop(progress);

        let (display, policy) = (&self.output.display, &space.pairs[0].policy);
        let tuned_file = tuned.has_winner.then(|| save(&space, &tuned, &folder)).transpose()?;
        let delivery = match tuned.has_winner && !tuned.keeps_given {
            true => {
                let (files, settings) = ((&space.pairs[0], &space.overrides[..]), space.grid.settings(&tuned.point));
                deliver(files, &settings, (&folder, &[&tuned.name]), self.write)?
            }
            false => Delivery::NoChange,
        };
        let has_failed = !tuned.has_winner || (self.write && matches!(delivery, Delivery::ByHand { .. }));
        let comparisons = run::compare(cases, &folder, display)?;
        run::write(&comparisons, &vec![TuneReport::recommended(&tuned); comparisons.len()], &folder, display)?;
        let key = |vary: &Vary| (policy.value_before(&space.overrides, vary.setting()), vary.range_text());
        let keys = space.grid.0.iter().map(key).collect();
        let report = TuneReport {
            tuned: &tuned,
            comparisons: &comparisons,
            keys,
            given_file: &policy.arguments().join(", "),
            tuned_file,
            delivery,
        };
        let summary = report.summary(display.detail());
        if display.prints_rows() {
            console::eprint_document(&summary);
        }
        display.show(&folder, &summary, || {
            report.opening().then(run_report::evidence(&comparisons)).then(provenance().document())
        })?;
        Ok(ExitCode::from(u8::from(has_failed)))
    }

    /// Each scenario with the one policy to tune.
    fn open(&self) -> Result<Vec<InputPair>> {
        let pairs = self.inputs.open()?;
        let mut files = Vec::from_iter(pairs.iter().map(|pair| pair.policy.arguments().join(" -p ")));
        files.dedup();
        if files.len() > 1 || pairs.array_windows().any(|[a, b]| a.scenario.name == b.scenario.name) {
            return Err(Error::new(format!("`tune` takes one policy, and there are several: {}", listed(&files)))
                .remedy(format!("name the one to tune, as in `-p {}`", files[0])));
        }
        Ok(pairs)
    }

    /// The space of `--vary`, or else of the policy's usual keys.
    fn space(&self, pairs: Vec<InputPair>, overrides: Vec<Override>, given: &[Case]) -> Result<FileSpace> {
        if let Some(vary) = self.vary.iter().find(|vary| vary.setting().target == Target::Scenario) {
            let cause = format!("`{}` is part of the scenario, which a policy cannot choose", vary.setting().key);
            return Err(Error::new(cause).remedy("vary it with `sweep`, or give a scenario for each value"));
        }
        let varies = match &self.vary[..] {
            [] => self.usual_keys(&pairs[0], &overrides, given),
            own => own.into(),
        };
        if varies.is_empty() {
            let cause = format!("{} has no target, scale-down window or minimum to search", pairs[0].policy.name);
            return Err(Error::new(cause).remedy("name the keys with `--vary`, as in `--vary policy.KEY=FROM..TO`"));
        }
        let space = FileSpace::new(pairs, overrides, &varies)?;
        (0..space.pairs.len()).try_for_each(|pair| space.probe(pair).map(drop))?;
        Ok(space)
    }

    /// The keys to search by default. For a generated policy or with `--write`, those that no edit of the files can set
    /// are left out, unless that would leave none.
    fn usual_keys(&self, pair: &InputPair, overrides: &[Override], given: &[Case]) -> Vec<Vary> {
        let keys = usual_keys::of(pair, overrides, &Vec::from_iter(given.iter().map(|case| &case.setup)));
        let must_be_written = self.write || pair.policy.is_generated(overrides);
        let (kept, left_out): (Vec<_>, Vec<_>) =
            keys.into_iter().partition(|key| !must_be_written || can_write(pair, overrides, key));
        if kept.is_empty() {
            let warning = "no edit of your files sets only the usual keys, so a winner must be written by hand";
            console::warn((!left_out.is_empty()).then(|| warning.into()));
            return left_out;
        }
        console::warn(left_out.iter().map(|key| {
            format!(
                "`{}` is not searched, since no edit of your files sets only that. To search it anyway, add `--vary`",
                key.setting().key
            )
        }));
        kept
    }
}

/// Writes the winner, and returns the path of the file to run.
fn save(space: &FileSpace, Tuned { name, point, .. }: &Tuned, folder: &Folder) -> Result<String, Failure> {
    let files = space.pairs[0].policy.export(&space.overrides_at(point), &file_name(name))?;
    files.iter().try_for_each(|(extension, text)| folder.write(&[name], extension, text))?;
    Ok(printable(&folder.path().join(file_name(name)).with_added_extension(&files[0].0).to_string_lossy()))
}
