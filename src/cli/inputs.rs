//! The scenarios, policies, suites and requirements that a command line names.

use std::io;
use std::path::{Path, PathBuf};

use clap::Args;

use super::console;
use crate::error::{Error, Result};
use crate::input::doc::names::{FileArg, STANDARD_INPUT};
use crate::input::doc::overrides::Override;
use crate::input::grid::Vary;
use crate::input::sources::{self, InputPair};
use crate::input::space::FileSpace;
use crate::input::suite::{self, Check};
use crate::input::{bad_day, requirement};
use crate::measure::requirement::Requirement;
use crate::sim::engine::Engine;
use crate::study::case::Case;
use crate::study::objective::Standard;
use crate::units::grouped;

#[derive(Args)]
pub(super) struct Inputs {
    /// Scenario files
    #[arg(required = true, value_name = "SCENARIO")]
    pub scenarios: Vec<PathBuf>,
    /// A policy: a file, a folder of manifests, a Helm chart, a Kustomize overlay, Terraform files, or - for standard input.
    /// CHART+FILE adds values, POLICY#OBJECT picks one of several, and NAME=POLICY names it [default: the scenario's own
    /// `policies`]
    #[arg(long = "policy", short, value_name = "POLICY", allow_hyphen_values = true)]
    pub policies: Vec<String>,
    /// Change a key of every scenario or policy, such as policy.down.window=5m
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<Override>,
    /// The price of a machine-hour, to show costs in money. To price cores and memory, add [prices] to the scenario
    #[arg(long, value_name = "AMOUNT", value_parser = |price: &str| format!("scenario.price={price}").parse::<Override>())]
    price: Option<Override>,
}

impl Inputs {
    /// The overrides of `--set` and `--price`.
    pub fn overrides(&self) -> Vec<Override> {
        self.settings.iter().chain(&self.price).cloned().collect()
    }

    pub fn space(&self, varies: &[Vary]) -> Result<FileSpace> {
        FileSpace::new(self.open()?, self.overrides(), varies)
    }

    /// Like [`Self::open`], for a `command` that takes one scenario.
    pub fn open_one_scenario(&self, command: &str) -> Result<Vec<InputPair>> {
        match self.scenarios.len() {
            1 => self.open(),
            count => Err(Error::new(format!("`{command}` takes one scenario, and there are {count}"))
                .remedy("run it once for each; give a policy with `-p`")),
        }
    }

    pub fn open(&self) -> Result<Vec<InputPair>> {
        self.open_files(&self.scenarios)
    }

    /// Like [`Self::open`], for scenarios that were found in the paths given.
    pub fn open_files(&self, scenarios: &[PathBuf]) -> Result<Vec<InputPair>> {
        let policies: Vec<_> = self.policies.iter().map(|text| FileArg::parse(text)).collect();
        sources::open(scenarios, &policies, &self.settings)
    }
}

pub(super) fn read_suite(path: &Path) -> Result<Vec<Check<Engine>>> {
    suite::read(path, &Engine::ALL.map(|engine| (engine.name(), engine)))
}

/// Parses the values of `--require`, and prints their warnings.
pub(super) fn requirements(texts: &[String]) -> Result<Vec<Requirement>> {
    let requirements = texts.iter().map(|text| requirement::parse(text)).collect::<Result<Vec<_>>>()?;
    console::warn(requirements.iter().filter_map(|requirement| requirement.warning.clone()));
    Ok(requirements)
}

/// The standard that the cases of one scenario are stressed against, and the overrides that set its assumed objectives.
pub(super) fn stress_standard(cases: &[Case]) -> Result<(Standard, Vec<Override>)> {
    let standard = Standard::for_stress(cases)?;
    let assumed_slo = bad_day::assumed_slo(cases[0].scenario(), &standard)?;
    Ok((standard, assumed_slo))
}

/// A file's path relative to a folder, or its absolute path if the two share only the root.
pub(super) fn relative_path(folder: &Path, file: &Path) -> io::Result<String> {
    let (from, to) = (folder.canonicalize()?, file.canonicalize()?);
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    let path: PathBuf = from.iter().skip(shared).map(|_| "..".as_ref()).chain(to.iter().skip(shared)).collect();
    Ok(if shared > 1 { path } else { to }.to_string_lossy().into_owned())
}

/// How a scenario in `folder` names a policy.
pub(super) fn policy_reference(folder: &Path, policy: &FileArg) -> io::Result<String> {
    if policy.path == Path::new(STANDARD_INPUT) {
        return Err(io::Error::other(
            "this command writes files that name the policy, so it cannot be piped in; save it first",
        ));
    }
    let relative =
        |path: &Path| relative_path(folder, path).map(|it| if it.is_empty() { ".".into() } else { it.into() });
    Ok(policy.map_paths(relative)?.to_string())
}

/// Returns the case, or an error if it is too large for its engine.
pub(super) fn check_size(case: Case) -> Result<Case> {
    simulated_requests(&case).map(|_| case)
}

/// The number of requests that the engine must simulate one by one, over all the seeds.
fn simulated_requests(case: &Case) -> Result<f64> {
    Ok(case.setup.simulated_requests(case.engine, case.seeds.start)? * case.seed_count() as f64)
}

/// Prints the cases' notes, checks that each fits its engine, and warns if running each `repeats` times will be slow.
pub(super) fn print_notes(cases: &[Case], repeats: f64) -> Result<()> {
    const REQUESTS_PER_SECOND: f64 = 1e7;
    let requests = repeats * cases.iter().map(simulated_requests).sum::<Result<f64>>()?;
    console::print_diagnostics(cases.iter().flat_map(|case| &case.notes[..]));
    let minutes = (requests / REQUESTS_PER_SECOND / 60.0).round();
    console::warn((minutes >= 2.0).then(|| {
        format!(
            "this follows {} requests, which takes about {} CPU-minutes; fewer `--seeds` or `--engine flow` is quicker",
            grouped(requests),
            grouped(minutes)
        )
    }));
    Ok(())
}
