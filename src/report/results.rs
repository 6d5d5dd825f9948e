//! Writes `runs.csv`, `summary.csv`, `differences.csv` and `services.csv`, one case at a time.

use std::io::{self, BufWriter, Write};

use super::folder::{AtomicFile, Folder};
use super::sheet::{Cell, CsvWriter, json_object};
use super::tables::PAIRED;
use crate::measure::Measure;
use crate::study::estimate::Estimate;
use crate::study::runs::Runs;

pub(super) struct Results<'a> {
    folder: &'a Folder,
    runs: CsvWriter<AtomicFile>,
    summary: CsvWriter<AtomicFile>,
    differences: CsvWriter<AtomicFile>,
    summary_columns: Vec<String>,
    /// `services.csv`, which is begun by the first scenario that names its services.
    services: Option<CsvWriter<AtomicFile>>,
    /// `summary.json`, if it is wanted, with whether it has a row yet.
    json: Option<(BufWriter<AtomicFile>, bool)>,
}

impl<'a> Results<'a> {
    /// Starts the files. `keys` are the keys that a sweep varies, each of which gets a column.
    pub fn create(folder: &'a Folder, keys: &[String], json: bool) -> io::Result<Self> {
        let columns = |last_label: &str, values: Vec<String>| -> Vec<String> {
            let labels = ["scenario", "policy"].into_iter().chain(keys.iter().map(String::as_str)).chain([last_label]);
            labels.map(Into::into).chain(values).collect()
        };
        let with_intervals = |measure: Measure| [measure.name().into(), format!("{}_ci", measure.name())];
        let summary_values = in_column_order(with_intervals, "verdict".into()).chain(["recommended".into()]);
        let summary_columns = columns("seeds", summary_values.collect());
        let writer = |name, columns: &[String]| CsvWriter::new(folder.draft(&[name], "csv")?, columns);
        Ok(Self {
            folder,
            services: None,
            runs: writer(
                "runs",
                &columns("seed", in_column_order(|it| [it.name().into()], "verdict".into()).collect()),
            )?,
            differences: writer(
                "differences",
                &columns("less", PAIRED.iter().flat_map(|it| with_intervals(it.1)).collect()),
            )?,
            summary: writer("summary", &summary_columns)?,
            summary_columns,
            json: json.then(|| folder.draft(&["summary"], "json")).transpose()?.map(|it| (BufWriter::new(it), false)),
        })
    }

    /// Adds one case. `labels` are the scenario, the policy and the keys' values. `first` is the name and runs of the
    /// first policy, for the paired differences; `None` for the first policy itself.
    pub fn add(
        &mut self,
        labels: &[Cell],
        first_seed: u64,
        runs: &Runs,
        first: Option<(&str, &Runs)>,
        is_recommended: bool,
    ) -> io::Result<()> {
        let row = |last_label: Cell, values: Vec<Cell>| [labels, &[last_label], &values].concat();
        let cells = |estimate: Option<Estimate>| {
            [estimate.map(|it| it.mean), estimate.and_then(|it| it.half_width)].map(Cell::from)
        };
        for (seed, run) in (first_seed..).zip(&runs.0) {
            let values = in_column_order(|measure| [run[measure].into()], run.verdict.map(|it| it.name()).into());
            self.runs.row(&row(Cell::Integer(seed), values.collect()))?;
        }
        if let Some((name, first)) = first {
            let values = PAIRED.iter().flat_map(|&(_, measure)| cells(runs.difference(first, measure)));
            self.differences.row(&row(name.into(), values.collect()))?;
        }
        let summary_of = |runs: &Runs| {
            let verdict = runs.verdict().map(|(verdict, _)| verdict.name()).into();
            let values = in_column_order(|measure| cells(runs.estimate(measure)), verdict);
            row(Cell::Integer(runs.0.len() as u64), values.chain([u32::from(is_recommended).into()]).collect())
        };
        for (name, runs) in runs.services() {
            let mut cells = summary_of(&runs);
            cells.insert(labels.len(), name.into());
            self.services(labels.len())?.row(&cells)?;
        }
        let summary = summary_of(runs);
        self.summary.row(&summary)?;
        let Some((json, has_rows)) = &mut self.json else { return Ok(()) };
        write!(
            json,
            "{}\n{}",
            if std::mem::replace(has_rows, true) { ',' } else { '[' },
            json_object(&self.summary_columns, summary)
        )
    }

    /// The writer of `services.csv`, which has the columns of `summary.csv` and `service` after the first `labels`.
    fn services(&mut self, labels: usize) -> io::Result<&mut CsvWriter<AtomicFile>> {
        let writer = match self.services.take() {
            Some(writer) => writer,
            None => {
                let mut columns = self.summary_columns.clone();
                columns.insert(labels, "service".into());
                CsvWriter::new(self.folder.draft(&["services"], "csv")?, &columns)?
            }
        };
        Ok(self.services.insert(writer))
    }

    pub fn finish(self) -> io::Result<()> {
        if let Some((mut json, has_rows)) = self.json {
            json.write_all(if has_rows { b"\n]\n" } else { b"[]\n" })?;
            json.into_inner()?.publish()?;
        }
        [self.runs, self.differences, self.summary]
            .into_iter()
            .chain(self.services)
            .try_for_each(|writer| writer.finish()?.publish())
    }
}

/// The cells of every measure and of the verdict. The verdict stays just before `slo_met`, so that no column moves
/// when measures are added.
fn in_column_order<T, const N: usize>(cells: impl Fn(Measure) -> [T; N] + Copy, verdict: T) -> impl Iterator<Item = T> {
    let (before, after) = Measure::ALL.split_at(Measure::SloMet as usize);
    let cells_of = move |measures: &'static [Measure]| measures.iter().copied().flat_map(cells);
    cells_of(before).chain([verdict]).chain(cells_of(after))
}
