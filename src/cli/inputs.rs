//! The scenarios and policies that a command line names.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use crate::input::error::{Error, Result};
use crate::input::names::{Named, distinct};
use crate::input::notes::Note;
use crate::input::setting::Setting;
use crate::input::{PolicyFile, ScenarioFile, pairing};
use crate::sim::Engine;
use crate::study::{Case, Method};
use crate::units::grouped;

#[derive(Args)]
pub(super) struct Inputs {
    /// Scenario files
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<PathBuf>,
    /// A policy to compare, as FILE, NAME=FILE or FILE#OBJECT [default: the scenario's own `policies`]
    #[arg(long = "policy", short, value_name = "POLICY")]
    policies: Vec<String>,
    /// Change a key of every scenario or policy, such as policy.down.window=5m
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<Setting>,
}

impl Inputs {
    /// Every scenario under each of its policies, scenario by scenario.
    pub fn cases(&self, method: Method, notes: &mut Vec<Note>) -> Result<Vec<Case>> {
        let files: Vec<_> = self.scenarios.iter().map(Named::plain).collect();
        let mut cases = Vec::new();
        for (file, name) in files.iter().zip(distinct(&files)?) {
            let scenario = ScenarioFile::open(&file.path, name)?.read(&self.settings)?.noted(notes);
            let files: Vec<_> = match self.policies.is_empty() {
                true => scenario.policies.iter().map(|path| Named::of(path)).collect(),
                false => self.policies.iter().map(|text| Named::parse(text)).collect(),
            };
            if files.is_empty() {
                let cause = format!("{} names no policies, and none was given", file.path.display());
                return Err(
                    Error::new(cause).remedy("add `-p policy.toml`, or `policies = [\"policy.toml\"]` to the file")
                );
            }
            for (file, name) in files.iter().zip(distinct(&files)?) {
                let policy = PolicyFile::open(file, name)?.read(&self.settings)?.noted(notes);
                let scenario = pairing::pair(&scenario, &policy)?.noted(notes);
                cases.push(method.case(Arc::new(scenario), Arc::new(policy)));
            }
        }
        notes.extend(long_wait(&cases, 1.0)?);
        Ok(cases)
    }
}

/// Checks that the engine can take the cases, and warns if running them so many times over will be slow.
pub(super) fn long_wait(cases: &[Case], times: f64) -> Result<Option<Note>> {
    const REQUESTS_PER_SECOND: f64 = 1e7;
    let mut requests = 0.0;
    for case in cases.iter().filter(|case| case.engine == Engine::Request) {
        requests +=
            pairing::count_requests(&case.scenario, &case.policy, case.seeds.start)? * case.runs() as f64 * times;
    }
    let minutes = (requests / REQUESTS_PER_SECOND / 60.0).round();
    Ok((minutes >= 2.0).then(|| {
        Note::Warning(format!(
            "this follows {} requests, which takes about {} CPU-minutes; fewer `--seeds` or `--engine flow` is quicker",
            grouped(requests),
            grouped(minutes)
        ))
    }))
}
