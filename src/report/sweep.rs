//! A sweep's results, assembled in order from its journals: the rows, the Pareto front and the charts.

use std::io;
use std::ops::Range;

use super::chart::{heat, tradeoff};
use super::cost::CostWords;
use super::document::{Block, Document, Grid as Table};
use super::folder::Folder;
use super::journal::{Journal, Plan, Terms};
use super::results::Results;
use super::sheet::{Cell, CsvWriter};
use super::tables::measure_cell;
use super::text::{REVERSAL_DEFINITION, arguments, counted, flags};
use crate::input::doc::overrides::{Override, Target};
use crate::input::grid::{Grid, Vary};
use crate::measure::Measure;
use crate::study::objective::meet_own_slo;
use crate::study::pareto::{SweptScenario, cheapest_to_meet_slo};
use crate::study::runs::Runs;
use crate::study::space::Point;

/// The most rows of a Pareto front that are printed. A longer front is sampled evenly.
const MAX_PRINTED: usize = 20;
/// The most worlds whose fronts are printed. More are sampled evenly. A world is one choice of values for the
/// scenario's own keys.
const MAX_WORLDS: usize = 200;

pub(crate) struct SweepReport {
    plan: Plan,
    grid: Grid,
    has_old_runs: bool,
    scenarios: Vec<ScenarioReport>,
    /// How many cases were skipped, and messages for the first three.
    skipped: (u64, Vec<String>),
}

struct ScenarioReport {
    swept: SweptScenario,
    /// The rows of the front that are printed.
    table: Table,
    /// The first case of the cheapest setting that meets the SLO, with its runs.
    recommended: Option<(u32, Runs)>,
}

/// The columns of `front.csv` that hold a mean of a measure, after `machine_hours`, `share_lost` and `reversals`.
const FRONT_MEASURES: [Measure; 4] = [Measure::SloMet, Measure::Cost, Measure::CoreHours, Measure::GibHours];

impl SweepReport {
    /// Writes the CSV files. `journals` are all the shards, in order.
    pub fn assemble(journals: &[Journal], folder: &Folder, json: bool) -> io::Result<Self> {
        let plan = journals[0].header.plan.clone();
        let grid = plan.grid().map_err(io::Error::other)?;
        if grid.points().saturating_mul(plan.pairs.len() as u64) != u64::from(plan.cases) {
            return Err(io::Error::other("the first line of a shard has been changed"));
        }
        let has_old_runs = journals.iter().any(|journal| journal.has_old_runs);
        let mut sweep = Self { plan, grid, has_old_runs, scenarios: Vec::new(), skipped: (0, Vec::new()) };
        let (keys, case) = (sweep.keys(), |number: u32| journals[number as usize % journals.len()].case(number));
        let writer = |name, extra_columns: &[&str]| {
            let columns = ["scenario", "policy"]
                .into_iter()
                .chain(keys.iter().map(String::as_str))
                .chain(extra_columns.iter().copied());
            CsvWriter::new(folder.draft(&[name], "csv")?, &Vec::from_iter(columns))
        };
        let mut results = Results::create(folder, &keys, json)?;
        let front_columns =
            [&["machine_hours", "share_lost", "reversals"][..], &FRONT_MEASURES.map(Measure::name)].concat();
        let (mut on_front, mut skipped) = (writer("front", &front_columns)?, writer("skipped", &["cause"])?);

        let grid = sweep.grid.clone();
        for numbers in sweep.case_numbers() {
            let (terms, setting_of) = (sweep.terms(numbers.start), |number| setting_of(&grid, number));
            let runs_of = |number| case(number).map(Result::ok);
            let recommended = match terms.has_slo {
                true => cheapest_to_meet_slo(numbers.clone(), terms.basis, setting_of, runs_of)?,
                false => None,
            };
            let swept = SweptScenario::of(
                numbers.clone(),
                terms.basis,
                |number| world_of(&grid, number),
                |number| match case(number)? {
                    Err(why) => skipped.row(&sweep.skip(number, &why)).map(|()| None),
                    Ok(runs) => {
                        let first = numbers.start + number % sweep.points();
                        let first_policy = (first != number).then(|| case(first)).transpose()?.and_then(Result::ok);
                        let first_policy = first_policy.as_ref().map(|runs| (sweep.pair(first).1.as_str(), runs));
                        let is_recommended = recommended.is_some_and(|setting| setting == setting_of(number));
                        results
                            .add(&sweep.labels(number), sweep.plan.first_seed, &runs, first_policy, is_recommended)
                            .map(|()| Some(runs))
                    }
                },
            )?;
            for &(number, [_, loss, reversals]) in swept.on_a_front() {
                let mean = |runs: &Option<Runs>, measure| Cell::from(runs.as_ref().and_then(|runs| runs.mean(measure)));
                let runs = runs_of(number)?;
                let scores = vec![mean(&runs, Measure::MachineHours), loss.into(), reversals.into()];
                on_front
                    .row(&[sweep.labels(number), scores, FRONT_MEASURES.map(|it| mean(&runs, it)).into()].concat())?;
            }
            let rows_per_world = (3 * MAX_PRINTED / swept.fronts.len().max(1)).clamp(2, MAX_PRINTED);
            let printed = spread(&swept.fronts, MAX_WORLDS).flat_map(|front| spread(front, rows_per_world));
            let printed = printed.map(|&(number, _)| Ok(case(number)?.ok().map(|runs| (number, runs))));
            let table =
                sweep.table(&terms, &Vec::from_iter(printed.collect::<io::Result<Vec<_>>>()?.into_iter().flatten()));
            let recommended = recommended.zip(recommended.map(runs_of).transpose()?.flatten());
            sweep.scenarios.push(ScenarioReport { swept, table, recommended });
        }
        [on_front, skipped].into_iter().try_for_each(|writer| writer.finish()?.publish())?;
        results.finish().map(|()| sweep)
    }

    /// Warnings about the invalid combinations that were skipped, and about runs from an earlier release.
    pub fn caveats(&self) -> Vec<String> {
        let (count, first) = &self.skipped;
        let all = (*count > 0)
            .then(|| format!("skipped {}; skipped.csv has the causes", counted(*count as f64, "invalid combination")));
        let old = self.has_old_runs.then(|| "some runs were made by the first release of scalesim, whose results differ from this one's; to make them again, remove `shards` and `unfinished` from the folder".into());
        first.iter().cloned().chain(all).chain(old).collect()
    }

    /// The Pareto front of each scenario, with its charts if `charts` is set. A terminal does not show charts.
    pub fn document(&self, charts: bool) -> Document {
        let mut blocks = Vec::new();
        for report @ ScenarioReport { swept, table, .. } in &self.scenarios {
            let (scenario, on_front) = (&self.pair(swept.cases.start).0, swept.on_a_front().count());
            let ran = swept.cases.clone().filter_map(|number| swept.scores(number)).count();
            let shown = match table.rows.len() {
                rows if rows < on_front => format!(" The table shows {rows}, and front.csv has all."),
                _ => String::new(),
            };
            let rivals = match swept.fronts.len() {
                ..=1 => "no other setting".into(),
                worlds => format!("in each of the {worlds} versions of the scenario, no other setting"),
            };
            let front = format!(
                "{on_front} of {} {} on the Pareto front: {rivals} is as good on cost, errors and reversals at once.{shown} \
                 {REVERSAL_DEFINITION}",
                counted(ran as f64, "setting"),
                if on_front == 1 { "is" } else { "are" }
            );
            blocks.extend((charts || self.scenarios.len() > 1).then(|| Block::Title(scenario.clone())));
            blocks.push(Block::Lead(self.answer(report)));
            blocks.push(Block::Grid(table.clone()));
            blocks.push(Block::List(
                [front].into_iter().chain(cost_words(&self.terms(swept.cases.start)).note()).collect(),
            ));
            blocks.extend((charts && ran > 0).then(|| self.charts(swept)).into_iter().flatten());
        }
        Document(blocks)
    }

    fn answer(&self, ScenarioReport { swept, recommended, .. }: &ScenarioReport) -> String {
        let terms = self.terms(swept.cases.start);
        let everywhere = if swept.fronts.len() > 1 { " in every version of the scenario" } else { "" };
        match recommended {
            Some((number, runs)) => {
                let of_policy = self.settings(*number).into_iter().filter(|setting| setting.target == Target::Policy);
                let flags = arguments(flags("--set", of_policy));
                let flags = if flags.is_empty() { flags } else { format!(" with `{flags}`") };
                let cost = if swept.fronts.len() > 1 {
                    String::new()
                } else {
                    format!(", at {}", cost_words(&terms).of(runs))
                };
                format!(
                    "Choose {}{flags}: it is the cheapest setting that meets the SLO{everywhere}{cost}.",
                    self.pair(*number).1
                )
            }
            None if terms.has_slo => {
                format!("No setting meets the SLO{everywhere}. Widen the ranges, or see why with `scalesim run`.")
            }
            None => {
                "The table shows the best trade-offs, cheapest first. To have one chosen, add `[slo]` to the scenario."
                    .into()
            }
        }
    }

    pub fn page(&self) -> Document {
        let assumptions = Block::List([self.caveats(), self.plan.assumptions.clone()].concat());
        self.document(true)
            .then(Document(vec![Block::Heading("Assumptions".into()), assumptions]))
            .then(self.plan.provenance.document())
    }

    fn charts(&self, swept: &SweptScenario) -> Vec<Block> {
        let (scenario, points) = (&self.pair(swept.cases.start).0, self.points());
        let firsts = swept.cases.clone().step_by(points as usize);
        let policies = firsts.clone().map(|first| {
            let policy_cases = first..first + points;
            let on_front = swept
                .on_a_front()
                .filter(|it| policy_cases.contains(&it.0))
                .filter_map(|&(number, _)| swept.scores(number));
            let sampled =
                policy_cases.clone().step_by(points.div_ceil(5000) as usize).filter_map(|number| swept.scores(number));
            (self.pair(first).1.as_str(), sampled.collect(), on_front.collect())
        });
        let terms = self.terms(swept.cases.start);
        let cost_unit = cost_words(&terms).ranking_unit();
        let mut figures = vec![tradeoff::of_sweep(scenario, &cost_unit, &Vec::from_iter(policies))];
        if let [x_key, y_key] = &self.grid.0[..] {
            figures.extend(firsts.filter(|&first| (first..first + points).any(|it| swept.scores(it).is_some())).map(
                |first| {
                    let name = format!("{scenario}-{}", self.pair(first).1);
                    heat::figure(name, [x_key, y_key], &cost_unit, |[column, row]| {
                        swept.scores(first + column * y_key.len() + row)
                    })
                },
            ));
        }
        figures.into_iter().map(Block::Chart).collect()
    }

    fn table(&self, terms: &Terms, cases: &[(u32, Runs)]) -> Table {
        let loss = cases.first().map_or(Measure::ErrorRate, |(_, runs)| runs.loss_measure());
        let name = if loss == Measure::ErrorRate { "error rate" } else { "unserved" };
        let always_shown = [
            ("machine-hours", Measure::MachineHours),
            (name, loss),
            ("reversals", Measure::Reversals),
            ("p99 latency", Measure::ClientLatencyP99),
        ];
        let mut columns = Vec::from(always_shown.map(|(heading, measure)| (heading.to_owned(), measure)));
        columns.extend(cost_words(terms).columns().into_iter().filter(|column| column.1 != Measure::MachineHours));
        let passes = Vec::from_iter(cases.iter().map(|(_, runs)| meet_own_slo(runs) == Some(true)));
        let row = |((number, runs), &passes): (&(u32, Runs), &bool)| {
            // A journal of format 1 has only the latency of the last attempt.
            let known = |measure| {
                if runs.mean(measure).is_none() && measure == Measure::ClientLatencyP99 {
                    Measure::LatencyP99
                } else {
                    measure
                }
            };
            let values = self.settings(*number).into_iter().map(|setting| setting.value);
            let figures = columns.iter().map(|column| measure_cell(runs, known(column.1)));
            let met = terms.has_slo.then(|| if passes { "yes" } else { "no" }.into());
            [self.pair(*number).1.clone()].into_iter().chain(values).chain(figures).chain(met).collect()
        };
        let figures = columns.iter().map(|column| column.0.clone()).chain(terms.has_slo.then(|| "SLO met".into()));
        let table = Table::new(
            [vec!["policy".into()], self.keys(), figures.collect()].concat(),
            cases.iter().zip(&passes).map(row),
        );
        Table { results: terms.has_slo.then(|| (table.headings.len() - 1, passes)), ..table }
    }

    /// Counts a skipped case, and returns its row of `skipped.csv`.
    fn skip(&mut self, number: u32, why: &str) -> Vec<Cell> {
        self.skipped.0 += 1;
        if self.skipped.1.len() < 3 {
            let settings = Vec::from_iter(self.settings(number).iter().map(ToString::to_string)).join(" ");
            self.skipped.1.push(format!("skipped {} with {settings}: {why}", self.pair(number).1));
        }
        [self.labels(number), vec![why.into()]].concat()
    }

    /// The case numbers of each scenario.
    fn case_numbers(&self) -> Vec<Range<u32>> {
        let sizes = self.plan.pairs.chunk_by(|a, b| a.0 == b.0).map(|pairs| pairs.len() as u32 * self.points());
        sizes.scan(0, |next, size| Some(std::mem::replace(next, *next + size)..*next)).collect()
    }

    fn terms(&self, number: u32) -> Terms {
        self.plan.terms.get(&self.pair(number).0).cloned().unwrap_or_default()
    }

    fn points(&self) -> u32 {
        self.grid.points() as u32
    }

    fn keys(&self) -> Vec<String> {
        self.grid.0.iter().map(|vary| vary.setting().key.clone()).collect()
    }

    fn pair(&self, number: u32) -> &(String, String) {
        &self.plan.pairs[(number / self.points()) as usize]
    }

    fn settings(&self, number: u32) -> Vec<Override> {
        self.grid.settings(&self.point(number))
    }

    fn point(&self, number: u32) -> Point {
        self.grid.point((number % self.points()).into())
    }

    fn labels(&self, number: u32) -> Vec<Cell> {
        let (scenario, policy) = self.pair(number);
        let values = self.grid.0.iter().zip(self.point(number));
        let values = values
            .map(|(vary, index)| vary.number_at(index).map_or_else(|| Cell::Text(vary.at(index).value), Cell::from));
        [scenario, policy].map(|name| name.as_str().into()).into_iter().chain(values).collect()
    }
}

/// For each key of the scenario, the index of its value in a case.
fn world_of(grid: &Grid, case: u32) -> Vec<u32> {
    let keys = grid.0.iter().zip(grid.point(u64::from(case) % grid.points()));
    keys.filter(|(vary, _)| vary.setting().target == Target::Scenario).map(|(_, index)| index).collect()
}

/// The number of the first case that has the same policy and the same values of the policy's keys.
fn setting_of(grid: &Grid, case: u32) -> u32 {
    let within_pair = (u64::from(case) % grid.points()) as u32;
    let keys = grid.0.iter().zip(grid.point(within_pair.into()));
    let index_of = |vary: &Vary, index| if vary.setting().target == Target::Policy { index } else { 0 };
    case - within_pair + keys.fold(0, |number, (vary, index)| number * vary.len() + index_of(vary, index))
}

fn cost_words(terms: &Terms) -> CostWords<'_> {
    CostWords::new(terms.basis, terms.currency.as_deref())
}

/// At most `most` of the items, evenly spread from the first to the last.
fn spread<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    let count = items.len().min(most);
    (0..count).map(move |nth| &items[nth * (items.len() - 1) / (count - 1).max(1)])
}
