//! `scalesim run`.

use std::process::ExitCode;

use clap::Args;

use super::inputs::{Inputs, announce};
use super::options::{Output, Showing, Simulation};
use super::{Failure, console, provenance};
use crate::report::folder::Folder;
use crate::report::review::Review;
use crate::study::Case;

/// Compare policies on one or more scenarios
#[derive(Args)]
#[command(after_help = "Examples:
  scalesim run scenarios/flapping.toml
  scalesim run evening.toml -p today.toml -p calmer.toml --set scenario.metrics.delay=30s")]
pub(super) struct Run {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    simulation: Simulation,
    #[command(flatten)]
    output: Output,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode, Failure> {
        let (showing, sources) = (&self.output.showing, self.inputs.open()?);
        let (method, settings) = (self.simulation.start(!showing.no_report)?, self.inputs.settings(Vec::new()));
        let cases = sources.iter().map(|source| source.read(&settings).map(|paired| method.case(paired)));
        let cases = cases.collect::<Result<Vec<_>, _>>()?;
        announce(&cases, 1.0)?;
        let folder = self.output.folder("", &sources)?;
        let review = review(cases, &folder, showing)?;
        showing.show(&folder, &review.summary(true), || review.page(true).then(provenance().document()))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Runs the cases, and writes their CSV files.
pub(super) fn review(cases: Vec<Case>, folder: &Folder, showing: &Showing) -> Result<Review, Failure> {
    let progress = console::Progress::new(cases.iter().map(Case::runs).sum());
    let review = Review::conduct::<Failure>(cases, folder, !showing.no_report, &|runs| progress.advance(runs))?;
    drop(progress);
    console::warn(review.remarks().filter(|_| showing.prints_rows()));
    review.write(folder, showing.wants_json())?;
    Ok(review)
}
