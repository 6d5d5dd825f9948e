//! `scalesim sweep`: runs every combination of some keys' values, or one shard of them.

use std::process::ExitCode;

use clap::Args;

use super::failure::Failure;
use super::inputs::{self, Inputs};
use super::options::{Output, RunFlags, provenance};
use super::{console, merge};
use crate::error::{Diagnostic, Error, Result};
use crate::input::grid::Vary;
use crate::input::space::FileSpace;
use crate::report::journal::{Header, Journal, Plan, Terms};
use crate::report::{printable, run_report};
use crate::scenario::Scenario;
use crate::study;
use crate::study::case::{Case, RunOptions};
use crate::study::comparison::Assumptions;
use crate::units::grouped;

const MAX_RUNS: f64 = 1e7;

/// Run every combination of some settings, and show the best trade-offs
#[derive(Args)]
#[command(after_help = "If a sweep is interrupted, run the same command again to resume it.

Examples:
  scalesim sweep evening.toml -p calm.toml --vary policy.rule.0.target=0.5..0.8:0.05 --vary policy.down.window=0s,1m,5m
  scalesim sweep outage.toml -p hpa.yaml --vary scenario.fault.0.from=0h..23h:1h")]
pub(super) struct Sweep {
    #[command(flatten)]
    inputs: Inputs,
    /// A key and its values, as KEY=a,b,c or KEY=FROM..TO:STEP
    #[arg(long, value_name = "KEY=VALUES", required = true)]
    vary: Vec<Vary>,
    /// Run only part I of N, counting from 0. `merge` joins the parts
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<(u32, u32)>,
    /// Find out why the replica count changes in each run, which takes a few times as long
    #[arg(long)]
    verdict: bool,
    #[command(flatten)]
    runs: RunFlags,
    #[command(flatten)]
    output: Output,
}

fn parse_shard(text: &str) -> Result<(u32, u32), String> {
    let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    numbers.filter(|(index, count)| index < count).ok_or_else(|| "write I/N with I from 0 to N - 1, such as 0/8".into())
}

impl Sweep {
    pub fn execute(self) -> Result<ExitCode, Failure> {
        let (options, space) = (self.runs.start(self.verdict)?, self.inputs.space(&self.vary)?);
        let (header, (index, count)) = (self.header(options, &space)?, self.shard.unwrap_or((0, 1)));
        let folder = self.output.folder("sweep-", &space.pairs)?;
        if self.shard.is_some() && header.is_finished_in(&folder) {
            console::eprint_line(format_args!("shard {index}/{count} is already finished"));
            return Ok(ExitCode::SUCCESS);
        }
        let numbers = (index..header.plan.cases).step_by(count as usize);
        let journal = Journal::resume(&folder, header)?;
        if journal.runs_kept() > 0 {
            console::eprint_line(format_args!("resuming, with {} runs kept", grouped(journal.runs_kept() as f64)));
        }

        let progress = console::Progress::new(numbers.len() as u64);
        study::sweep::sweep(&space, options, numbers, &journal, &|cases| progress.advance(cases))?;
        drop(progress);

        if self.shard.is_some() {
            console::eprint_line(format_args!("wrote {}", printable(&journal.publish(&folder)?.to_string_lossy())));
        } else {
            let journals = [journal.reread()?];
            merge::report_sweep(&journals, &folder, &self.output.display)?;
            journals.into_iter().try_for_each(Journal::discard)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Validates the varied keys and the number of runs, and builds the journal's header.
    fn header(&self, options: RunOptions, space: &FileSpace) -> Result<Header> {
        let (sources, grid) = (&space.pairs, &space.grid);
        if let Some(vary) = grid.0.iter().find(|vary| vary.lacks_a_step()) {
            return Err(Error::new(format!("`{}` has no step", vary.setting())).remedy("write KEY=FROM..TO:STEP"));
        }
        let probes = (0..sources.len()).map(|pair| space.probe(pair)).collect::<Result<Vec<_>>>()?;
        let probes: Vec<Vec<_>> =
            probes.into_iter().map(|it| it.into_iter().map(|it| options.case(it)).collect()).collect();
        let first_cases: Vec<_> = probes.iter().map(|cases| cases[0].clone()).collect();
        let runs = first_cases.iter().map(Case::seed_count).sum::<u64>() as f64 * grid.points() as f64;
        if runs > MAX_RUNS {
            let cause = format!("this sweep needs {} runs, and the limit is {}", grouped(runs), grouped(MAX_RUNS));
            return Err(Error::new(cause).remedy("take longer steps or fewer `--seeds`, or let `tune` search"));
        }
        inputs::print_notes(&first_cases, grid.points() as f64 / f64::from(self.shard.map_or(1, |shard| shard.1)))?;

        let assumptions =
            |case: &Case| run_report::assumptions(case.scenario().name(), case.policy().name(), &Assumptions::of(case));
        let terms = |scenario: &Scenario| {
            let (basis, currency) = (space.cost_basis(scenario.name()), scenario.prices.currency.clone());
            (scenario.name.clone(), Terms { basis, currency, has_slo: scenario.has_slo() })
        };
        let scenarios = first_cases.chunk_by(|a, b| a.scenario().name() == b.scenario().name());
        let plan = Plan {
            terms: scenarios.map(|cases| terms(cases[0].scenario())).collect(),
            pairs: sources.iter().map(|source| (source.scenario.name.clone(), source.policy.name.clone())).collect(),
            vary: grid.0.iter().map(|vary| vary.setting().to_string()).collect(),
            units: Plan::units_of(grid),
            cases: sources.len() as u32 * grid.points() as u32,
            first_seed: options.first_seed,
            assumptions: first_cases.iter().flat_map(assumptions).collect(),
            provenance: provenance(),
        };
        let files = probes.iter().flatten().flat_map(|case| &case.notes[..]).filter_map(Diagnostic::as_input);
        let settings: Vec<_> = space.overrides.iter().map(ToString::to_string).collect();
        let fingerprint = plan.fingerprint(&settings, &options.fingerprint_text(), files);
        Ok(Header::new(plan, fingerprint, self.shard.unwrap_or((0, 1))))
    }
}
