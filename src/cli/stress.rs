//! `scalesim stress`: finds a policy's limits and its smallest bad days, or plans for an event.

use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};

use super::console;
use super::event_flags::EventFlags;
use super::failure::Failure;
use super::inputs::{self, Inputs, policy_reference, relative_path};
use super::options::{Output, RunFlags, lock, provenance};
use crate::error::{Error, Result};
use crate::input::bad_day::StressFiles;
use crate::input::doc::overrides::{Override, Target};
use crate::input::grid::Vary;
use crate::input::sources::InputPair;
use crate::input::{key_range, requirement};
use crate::measure::requirement::Requirement;
use crate::report::document::Document;
use crate::report::folder::Folder;
use crate::report::stress::StressReport;
use crate::report::stress::cases::{self, CaseWriter};
use crate::study::case::Case;
use crate::study::stress::axis::Axis;
use crate::study::stress::event::{self, Event};
use crate::study::stress::{self, Stressing};

/// Find how much a policy survives, and the smallest bad days that break it
#[derive(Args)]
#[command(
    mut_arg("scenarios", |arg| arg.help("A scenario in which the policy meets the SLO")),
    after_help = "Exit code 1 means that no plan keeps the SLO through `--event`.

Examples:
  scalesim stress scaling/scenario.toml
  scalesim stress week.toml -p today.yaml -p calmer.yaml --axis growth --axis step
  scalesim stress week.toml -p hpa.yaml --vary scenario.workload.capacity=50..100
  scalesim stress week.toml -p hpa.yaml --event 2d9h --event-load 3x"
)]
pub(super) struct Stress {
    #[command(flatten)]
    inputs: Inputs,
    /// Find only this limit, and no bad days without `--budget` or several `--vary` [default: all that apply]
    #[arg(long = "axis", value_name = "NAME", value_parser = axes(), ignore_case = true, value_delimiter = ',')]
    axes: Vec<Axis>,
    /// A key of the scenario and its values, as KEY=FROM..TO or KEY=a,b,c. Each key gets a limit. With several, bad
    /// days are made of them
    #[arg(long, value_name = "KEY=VALUES")]
    vary: Vec<Vary>,
    /// What a policy must keep in place of the SLO, such as 'error_rate <= 1%'
    #[arg(long, value_name = "REQUIREMENT")]
    require: Vec<String>,
    /// How many bad days to try for each policy, or 0 for none [default: from 400 to 2000, by the scenario's length]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=1_000_000))]
    budget: Option<u32>,
    #[command(flatten)]
    event: EventFlags,
    #[command(flatten)]
    runs: RunFlags,
    /// Do not check the cases with the exact engine. This saves a few seconds
    #[arg(long)]
    no_cross_check: bool,
    #[command(flatten)]
    output: Output,
}

fn axes() -> impl TypedValueParser<Value = Axis> {
    let named = |name: String| Axis::NAMED.into_iter().find(|it| it.0.eq_ignore_ascii_case(&name)).map(|it| it.1);
    PossibleValuesParser::new(Axis::NAMED.map(|(name, _)| name)).try_map(move |name| named(name).ok_or("no such axis"))
}

impl Stress {
    pub fn execute(self) -> Result<ExitCode, Failure> {
        let (requirements, pairs) = (self.requirements()?, self.inputs.open_one_scenario("stress")?);
        let options = self.runs.start(requirements.iter().any(Requirement::needs_diagnosis))?;
        let fixed_width = requirements.iter().any(Requirement::needs_fixed_width);
        let read = |overrides: &[Override]| {
            let case = |pair: &InputPair| {
                let mut case = options.case(pair.read(overrides)?);
                (case.references.fixed_width, case.is_cross_checked) = (fixed_width, !self.no_cross_check);
                inputs::check_size(case)
            };
            pairs.iter().map(case).collect::<Result<Vec<_>>>()
        };
        let mut overrides = self.inputs.overrides();
        let as_given = read(&overrides)?;
        let scenario = as_given[0].scenario();
        requirement::check_services(&requirements, scenario)?;
        let (axes, event) = (self.axes(&pairs[0], &overrides, &as_given[0])?, self.event.read(&scenario.timing)?);
        inputs::print_notes(&as_given, 200.0)?;
        let (standard, assumed_slo) = inputs::stress_standard(&as_given)?;
        if requirements.is_empty() {
            overrides.extend(assumed_slo);
        }
        let cases = read(&overrides)?;

        let folder = self.output.folder("stress-", &pairs)?;
        lock(&folder);
        let writer = |pair| Ok((case_writer(pair, &overrides, &folder)?, pair.policy.arguments()));
        let report = StressReport {
            scenario: [scenario.name(), &pairs[0].scenario.argument],
            changes_scenario: self.inputs.overrides().iter().any(|it| it.target == Target::Scenario),
            timing: scenario.timing,
            standard: &standard,
            requirements: &requirements,
            engine: options.engine.name(),
            draws: cases[0].setup.draw_count(),
            writers: &pairs.iter().map(writer).collect::<Result<Vec<_>, Failure>>()?,
            folder: &folder,
        };
        match event {
            Some(event) => self.plan(&event, &cases, &report),
            None => self.search(&axes, &cases, &report),
        }
    }

    fn requirements(&self) -> Result<Vec<Requirement>> {
        let requirements = inputs::requirements(&self.require)?;
        match requirements.iter().find(|requirement| requirement.needs_baseline()) {
            None => Ok(requirements),
            Some(Requirement { text, .. }) => {
                Err(Error::new(format!("`stress` has no baseline for `{text}`")).remedy("give it a fixed limit"))
            }
        }
    }

    /// The axes that are named, or else all that apply, and then the keys that are varied.
    fn axes(&self, pair: &InputPair, overrides: &[Override], case: &Case) -> Result<Vec<Axis>> {
        let scenario = case.scenario();
        if let Some((axis, lacks)) = self.axes.iter().find_map(|axis| Some((axis.name(), axis.lacks(scenario)?))) {
            let cause = format!("the axis `{axis}` needs {lacks}, which {} does not have", scenario.name());
            return Err(Error::new(cause).remedy("add that to the scenario, or leave the axis out"));
        }
        let is_wanted =
            |axis: &Axis| if self.axes.is_empty() { axis.lacks(scenario).is_none() } else { self.axes.contains(axis) };
        let keys = key_range::read(pair, overrides, &self.vary)?.into_iter().map(|range| Axis::Key(Arc::new(range)));
        Ok(Axis::NAMED.into_iter().map(|it| it.1).filter(is_wanted).chain(keys).collect())
    }

    fn search(&self, axes: &[Axis], cases: &[Case], report: &StressReport<'_>) -> Result<ExitCode, Failure> {
        let wants_days = self.vary.len() > 1 || (self.vary.is_empty() && self.axes.is_empty());
        let studies = Vec::from_iter(cases.iter().zip(report.writers).map(|(given, (writer, _))| Stressing {
            files: &writer.files,
            given,
            requirements: report.requirements,
            axes,
            budget: self.budget.or((!wants_days).then_some(0)),
        }));
        let (progress, json) =
            (console::Progress::new(studies.iter().map(Stressing::steps).sum()), self.output.display.wants_json());
        let mut results = Vec::<stress::Stress>::new();
        for study in &studies {
            // What has been found survives an interrupt. A failure to write shows again at the end.
            let save = |unfinished: &stress::Stress| {
                _ = report.write(&[&results[..], std::slice::from_ref(unfinished)].concat(), json);
            };
            let result = study.run(&|steps| progress.advance(steps), &save)?;
            results.push(result);
        }
        drop(progress);
        report.write(&results, json)?;
        self.show("stress", report.folder, &report.summary(&results), || report.page(&results))?;
        Ok(ExitCode::SUCCESS)
    }

    fn plan(&self, event: &Event, cases: &[Case], report: &StressReport<'_>) -> Result<ExitCode, Failure> {
        let progress = console::Progress::new(cases.len() as u64);
        let plan = |(given, (writer, _)): (&Case, &(CaseWriter, _))| {
            event::plan(&writer.files, given, report.requirements, event).inspect(|_| progress.advance(1.0))
        };
        let plans = cases.iter().zip(report.writers).map(plan).collect::<Result<Vec<_>>>()?;
        drop(progress);
        report.write_plans(&plans, self.output.display.wants_json())?;
        self.show("plan", report.folder, &report.plans(&plans, false), || report.plans(&plans, true))?;
        Ok(ExitCode::from(u8::from(plans.iter().any(|event| event.plan.is_err()))))
    }

    fn show(&self, rows: &str, folder: &Folder, summary: &Document, page: impl FnOnce() -> Document) -> io::Result<()> {
        if self.output.display.prints_rows() {
            console::eprint_document(summary);
        }
        self.output.display.show_rows(rows, folder, summary, || page().then(provenance().document()))
    }
}

fn case_writer(pair: &InputPair, overrides: &[Override], out: &Folder) -> Result<CaseWriter, Failure> {
    let (folder, scenario) = (out.path().join(cases::folder_of(&pair.policy.name)), Path::new(&pair.scenario.argument));
    std::fs::create_dir_all(&folder)?;
    if scenario.canonicalize()?.starts_with(folder.canonicalize()?) {
        let cause = format!("{} is among the cases that this command would replace", scenario.display());
        return Err(Error::new(cause).remedy("give another `--out`").into());
    }
    let policies = |from: &Path| {
        let reference = |file| Ok(pair.policy.service_prefix(file) + &policy_reference(from, file)?);
        pair.policy.files.iter().map(reference).collect::<io::Result<Vec<_>>>()
    };
    Ok(CaseWriter {
        policy: pair.policy.name.clone(),
        files: StressFiles::new(pair.clone(), overrides.into())?,
        base: relative_path(&folder, scenario)?,
        policies: policies(&folder)?,
        policies_for_suite: policies(out.path())?,
    })
}
