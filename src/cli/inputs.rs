//! The scenarios and policies that a command line names.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use crate::input::error::{Error, Result};
use crate::input::names::{Named, distinct};
use crate::input::notes::Note;
use crate::input::setting::Setting;
use crate::input::{PolicyFile, ScenarioFile, pairing};
use crate::study::{Case, Method};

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
        Ok(cases)
    }
}
