//! `scalesim run`.

use std::io;
use std::process::ExitCode;

use clap::Args;

use super::inputs::Inputs;
use super::options::{Format, Output, Simulation};
use super::{Failure, console};
use crate::input::notes::Note;
use crate::report::comparison::Comparison;
use crate::report::{self, recorder, results};
use crate::sim::Audience;
use crate::study::{self, Case, Outcome};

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
        let mut notes = Vec::new();
        let cases = self.inputs.cases(self.simulation.start()?, &mut notes)?;
        console::tell(&notes);
        let mut names: Vec<_> = cases.iter().map(|case| case.scenario.name()).collect();
        names.dedup();
        let folder = self.output.folder(&names.join("+"))?;

        let progress = console::Progress::new(cases.iter().map(Case::runs).sum());
        let advance = |runs| progress.advance(runs);
        let first_seed = |case: &Case| match self.output.no_report {
            true => (case.run(case.seeds.start, Audience { watcher: None, progress: &advance }), None),
            false => {
                let (measures, timeline) = recorder::record(case, &folder, &advance);
                (measures, Some(timeline))
            }
        };
        let (outcomes, timelines): (Vec<_>, Vec<_>) = study::compare(cases, first_seed, &advance).into_iter().unzip();
        drop(progress);
        let timelines = timelines.into_iter().flatten().collect::<io::Result<Vec<_>>>()?;

        let summary = results::summary(&outcomes);
        folder.write(&["runs"], "csv", results::runs(&outcomes).csv()?)?;
        folder.write(&["summary"], "csv", summary.csv()?)?;
        let mut rest = &timelines[..];
        for outcomes in by_scenario(&outcomes) {
            if let Some(timelines) = rest.split_off(..outcomes.len()) {
                report::overview(outcomes, timelines).save(&folder, outcomes[0].case.scenario.name())?;
            }
        }

        let tables = |render: fn(&Comparison) -> String| {
            by_scenario(&outcomes).map(|outcomes| render(&Comparison::of(outcomes))).collect::<Vec<_>>().join("\n")
        };
        match self.output.format {
            Format::Table => console::print(tables(Comparison::terminal)),
            Format::Markdown => console::print(tables(Comparison::markdown)),
            Format::Csv => console::print(summary.csv()?),
            Format::Json => console::print(summary.json()),
        }?;
        if let Format::Csv | Format::Json = self.output.format {
            let remarks = by_scenario(&outcomes).flat_map(|outcomes| Comparison::of(outcomes).remarks());
            console::tell(&Vec::from_iter(remarks.map(Note::Warning)));
        }
        console::say(format_args!("\nwrote {}", report::printable(&folder.path().to_string_lossy())));
        Ok(ExitCode::SUCCESS)
    }
}

fn by_scenario(outcomes: &[Outcome]) -> impl Iterator<Item = &[Outcome]> {
    outcomes.chunk_by(|a, b| a.case.scenario.name() == b.case.scenario.name())
}
