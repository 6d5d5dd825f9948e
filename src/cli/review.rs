//! `scalesim review`: the cost, the savings and the risks of a fleet of services.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, value_parser};
use rayon::prelude::*;

use super::failure::Failure;
use super::inputs::{self, Inputs};
use super::options::{Output, RunFlags, lock, provenance};
use super::slo_flags::SloFlags;
use super::{calibrate, console, deliver};
use crate::error::{Error, Result};
use crate::input;
use crate::input::bad_day::StressFiles;
use crate::input::doc::overrides::{Override, Target};
use crate::input::doc::value::parse_number;
use crate::input::fleet::{self, Member, Source};
use crate::input::history::HistoryFiles;
use crate::input::levers::AdjustablePair;
use crate::input::sources::InputPair;
use crate::report::folder::{Folder, file_name};
use crate::report::review::fleet::{Fleet, Reviewed};
use crate::report::{self, command, flags, tune::Delivery};
use crate::study;
use crate::study::backtest::Backtest;
use crate::study::backtest::playback::Playback;
use crate::study::backtest::score::Scored;
use crate::study::case::RunOptions;
use crate::study::review::margins::Margins;
use crate::study::review::subject::Subject;

/// Review a fleet: what it costs, what can be saved, and which services are at risk
#[derive(Args)]
#[command(
    mut_arg("scenarios", |arg| arg.value_name("PATH").help(
        "Scenarios, folders that hold them, or the folder that `pull` wrote. A scenario's first policy is today's"
    )),
    mut_arg("out", |arg| arg.help("The folder for result files [default: outputs/review]")),
    after_help = "Exit code 2 means that no service could be run.

Examples:
  scalesim review services
  scalesim review shop --availability 99.9% --price 0.04 --growth 8%"
)]
pub(super) struct Review {
    #[command(flatten)]
    inputs: Inputs,
    /// How much traffic grows each month
    #[arg(long, value_name = "SHARE", default_value = "5%", value_parser = |text: &str| parse_share(text, 0.99))]
    growth: f64,
    /// How many months to look ahead
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = value_parser!(u32).range(1..=60))]
    months: u32,
    /// The sudden rise that every service must survive [default: 10%, and a saving leaves room for 50%]
    #[arg(long, value_name = "SHARE", value_parser = parse_surge)]
    surge: Option<f64>,
    #[command(flatten)]
    runs: RunFlags,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    slo: SloFlags,
}

fn parse_share(text: &str, max: f64) -> Result<f64, String> {
    let remedy = format!("give a share from 0 to {}%, with its % sign", 100.0 * max);
    parse_number(text).filter(|share| (0.0..=max).contains(share)).ok_or(remedy)
}

/// A surge of 100% or more needs its % sign: a bare 2 could mean 2%, twice the load or 200% more.
fn parse_surge(text: &str) -> Result<f64, String> {
    parse_share(text, if text.contains('%') { 20.0 } else { 0.99 })
}

impl Review {
    pub fn execute(self) -> Result<ExitCode, Failure> {
        let (display, options) = (&self.output.display, self.runs.start(true)?);
        let members = fleet::services(&self.inputs.scenarios)?;
        console::print_diagnostics(&members.notes);
        let folder = Folder::create(self.output.path("review"))?;
        lock(&folder);

        let progress = console::Progress::new(members.value.len() as u64);
        let review = |member: &Member| {
            let outcome = self.review(member, options, &folder);
            progress.advance(1.0);
            outcome
        };
        let outcomes: Vec<_> = members.value.par_iter().with_max_len(1).map(review).collect();
        drop(progress);
        let (mut services, mut not_run) = (Vec::new(), Vec::new());
        for (member, outcome) in members.value.into_iter().zip(outcomes) {
            match outcome {
                Ok(service) => services.push(service),
                Err(Failure::Input(error)) => not_run.push((member.name, error)),
                Err(failure) => return Err(failure),
            }
        }
        services.iter().flat_map(Reviewed::warnings).for_each(|it| console::eprint_line(report::printable(&it)));
        not_run.iter().for_each(|(_, error)| console::eprint_line(format_args!("{error}\n")));
        if services.is_empty() {
            return Err(Error::new("no service could be run").remedy("mend the errors above").into());
        }

        let fleet = Fleet::new(services, not_run, self.margins(), members.notes);
        report::review::write(&fleet, &folder, display.wants_json())?;
        let page = || report::review::page(&fleet).then(provenance().document());
        display.show_rows("review", &folder, &report::review::summary(&fleet, display.detail()), page)?;
        Ok(ExitCode::SUCCESS)
    }

    fn margins(&self) -> Margins {
        Margins { monthly_growth: self.growth, months: self.months, surge: self.surge }
    }

    fn review(&self, member: &Member, options: RunOptions, folder: &Folder) -> Result<Reviewed, Failure> {
        let mut notes = Vec::new();
        let path = match &member.source {
            Source::Scenario(path) => path.clone(),
            Source::Pulled(pulled) => {
                let settings = Vec::from_iter(self.slo.overrides().chain(self.inputs.overrides()));
                let into = folder.path().join(fleet::CALIBRATED).join(file_name(&member.name));
                calibrate::save_pulled(pulled, &settings, into, options.first_seed)?.drain_notes_into(&mut notes)
            }
        };
        let pair = self.inputs.open_files(std::slice::from_ref(&path))?.swap_remove(0);
        let overrides = self.overrides(&pair)?;
        let as_given = inputs::check_size(options.case(pair.read(&overrides)?))?;
        let (standard, assumed_slo) = inputs::stress_standard(&[as_given])?;
        let with_slo = [overrides.clone(), assumed_slo].concat();
        let files = Arc::new(AdjustablePair { pair: pair.clone(), overrides: with_slo.clone() });
        let mut case = options.case(pair.read(&with_slo)?);
        case.files = Some(files.clone());
        case.references.fixed_width = false;
        let subject = Subject {
            files: &*files,
            stressable: &StressFiles::new(pair.clone(), with_slo)?,
            case: &case,
            standard: &standard,
            margins: self.margins(),
        };
        let review = study::review::Review::of(&subject, backtest(&pair, &overrides, options).unwrap_or_default())?;

        let changes = review.action.iter().flat_map(|action| &action.changes);
        let settings = changes.map(|it| Override::of(&it.setting)).collect::<Result<Vec<_>>>()?;
        let delivery = match settings.is_empty() {
            true => Delivery::NoChange,
            false => deliver::deliver((&pair, &overrides), &settings, (folder, &["patches", &member.name]), false)?,
        };
        Ok(Reviewed {
            name: member.name.clone(),
            policy_files: pair.policy.paths(&overrides)?.iter().filter_map(|it| it.canonicalize().ok()).collect(),
            stress_command: stress_command(&path, &pair, &overrides),
            notes,
            overrides: overrides.iter().filter(|it| it.target == Target::Policy).map(ToString::to_string).collect(),
            keeps_own_slo: matches!(member.source, Source::Scenario(_))
                && self.slo.overrides().any(|flag| !overrides.iter().any(|it| it.is_same_key(&flag))),
            review,
            delivery,
        })
    }

    /// The overrides of the command line. Its SLO is only for a scenario that has none.
    fn overrides(&self, pair: &InputPair) -> Result<Vec<Override>> {
        let setup = pair.read(&self.inputs.overrides())?.value;
        let has_slo = setup.scenario().services.iter().any(|service| service.slo.has_objective());
        Ok(self.slo.overrides().filter(|_| !has_slo).chain(self.inputs.overrides()).collect())
    }
}

fn stress_command(scenario: &Path, pair: &InputPair, overrides: &[Override]) -> String {
    let words = ["stress".into(), scenario.to_string_lossy().into_owned()].into_iter();
    command(words.chain(flags("-p", pair.policy.arguments())).chain(flags("--set", overrides)))
}

/// Scores the scenario against its own history. Fails unless its load is a trace whose file also has the replica count.
fn backtest(pair: &InputPair, overrides: &[Override], options: RunOptions) -> Result<Vec<Scored>> {
    let playback = Playback::of(input::backtest::own_history(pair, overrides, HistoryFiles::default())?.read()?.value);
    let case = options.case(input::backtest::setup(pair, overrides, &playback)?);
    Ok(Backtest::run(&case, &playback)?.scores())
}
