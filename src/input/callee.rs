//! Reads a service that the one being calibrated calls: its calibrated scenario, its policy and its history.

use std::path::{Path, PathBuf};

use super::doc::names::{FileArg, stem};
use super::history::HistoryFiles;
use super::policy::PolicyFile;
use super::{backtest, sources};
use crate::error::{Diagnostic, Error, Result};
use crate::history::History;
use crate::statistics::mean;
use crate::units::significant;

/// The share of a caller's history that its callee's must cover.
const MIN_OVERLAP: f64 = 0.9;

/// The share of its mean by which a callee's load may deviate from its caller's before that is worth a warning.
const DEVIATION_WARNING_SHARE: f64 = 0.15;

pub(crate) struct Callee {
    pub name: String,
    pub scenario: PathBuf,
    pub(super) policy: PolicyFile,
    pub(super) history: History,
    /// The callee's load for each request that the caller served.
    pub(super) per_request: f64,
}

impl Callee {
    /// `file` is a scenario that `calibrate` wrote, or its folder.
    pub fn open(file: &FileArg, caller: &History, notes: &mut Vec<Diagnostic>) -> Result<Self> {
        let scenario = if file.path.is_dir() { file.path.join("scenario.toml") } else { file.path.clone() };
        let pair = sources::open(std::slice::from_ref(&scenario), &[], &[])?.swap_remove(0);
        let no_files = HistoryFiles::default();
        let not_calibrated = |_| {
            Error::new(format!("{} has no history, so `calibrate` did not write it", scenario.display()))
                .remedy("calibrate the service that is called first, and give its `--out` folder to `--calls`")
        };
        let history = backtest::own_history(&pair, &[], no_files).map_err(not_calibrated)?.read()?.value;
        let folder_name = || stem(scenario.canonicalize().ok().as_deref().and_then(Path::parent).unwrap_or(&scenario));
        let name = file.name.clone().or(pair.policy.workload_name()?).unwrap_or_else(folder_name).replace('.', "-");
        let per_request = calls_per_request(&name, caller, &history, notes)?;
        Ok(Self { name, scenario, policy: pair.policy, history, per_request })
    }
}

fn calls_per_request(name: &str, caller: &History, callee: &History, notes: &mut Vec<Diagnostic>) -> Result<f64> {
    let (callee, served) = (callee.aligned_with(caller), caller.served());
    let pairs = served.iter().copied().zip(callee.load().iter().copied());
    let pairs = Vec::from_iter(pairs.filter(|(served, calls)| (served + calls).is_finite()));
    let known_rows = served.iter().filter(|served| served.is_finite()).count();
    let [requests, calls] =
        [mean(pairs.iter().map(|it| it.0)), mean(pairs.iter().map(|it| it.1))].map(|it| it.unwrap_or(0.0));
    if (pairs.len() as f64) < MIN_OVERLAP * known_rows as f64 || requests <= 0.0 || calls <= 0.0 {
        let cause =
            format!("the history of `{name}` has a load for only {} of this one's {known_rows} rows", pairs.len());
        return Err(
            Error::new(cause).remedy("export both for the same time, or cut this one with `--from` and `--until`")
        );
    }
    let deviation = mean(pairs.iter().map(|pair| (pair.1 - pair.0 * calls / requests).abs())).unwrap_or(0.0) / calls;
    if deviation > DEVIATION_WARNING_SHARE {
        notes.push(Diagnostic::Warning(format!(
            "the load of `{name}` differs by {:.0}% on average from what this service's calls explain, and the scenario \
             has only those calls; if it has other clients, add them as its `load`, and lower `per_request`",
            100.0 * deviation
        )));
    }
    Ok(significant(calls / requests, 2))
}
