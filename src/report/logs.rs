//! The CSV files of one recorded run: its timeline, its decisions, its removals, its rescales and its nodes.

use std::io;

use super::folder::{AtomicFile, Folder};
use super::sheet::{Cell, CsvWriter};
use crate::measure::cluster_log::{ClusterLog, OfferingName};
use crate::measure::record::Removal;
use crate::measure::rescale_log::Rescale;
use crate::measure::timeline::COLUMNS;
use crate::study::recording::{DecisionRow, Recording, RunLog};

type Columns<T> = &'static [(&'static str, fn(&T) -> Cell)];

const DECISIONS: Columns<DecisionRow> = &[
    ("t", |row| row.at.seconds().into()),
    ("ready", |row| row.ready.into()),
    ("current", |row| row.current.into()),
    ("recommended", |row| row.recommended.into()),
    ("desired", |row| row.desired.into()),
    ("reason", |row| row.reason.into()),
    ("explanation", |row| row.explanation.as_str().into()),
];

const RESCALES: Columns<Rescale> = &[
    ("t", |rescale| rescale.at.seconds().into()),
    ("from", |rescale| rescale.from.into()),
    ("to", |rescale| rescale.to.into()),
    ("pause_seconds", |rescale| rescale.pause.into()),
    ("catch_up_seconds", |rescale| rescale.catch_up.into()),
    ("max_lag", |rescale| rescale.worst_lag.into()),
    ("held_seconds", |rescale| rescale.held.into()),
    ("hours_saved", |rescale| rescale.hours_saved.into()),
    ("hours_paused", |rescale| rescale.hours_paused.into()),
];

const REMOVALS: Columns<Removal> = &[
    ("t", |removal| removal.at.seconds().into()),
    ("replica", |removal| Cell::Integer(removal.replica)),
    ("cause", |removal| removal.cause.name().into()),
    ("creates_failing", |removal| u32::from(removal.creates_failing).into()),
    ("degraded", |removal| u32::from(removal.degraded).into()),
];

pub(crate) struct CsvLogs<'a> {
    folder: &'a Folder,
    names: Vec<String>,
    decisions: Log<DecisionRow>,
    removals: Log<Removal>,
    rescales: Option<Log<Rescale>>,
}

impl<'a> CsvLogs<'a> {
    /// Starts the logs. `names` are the scenario's, the policy's and, if it is named, the service's. Only a stream
    /// job has a file of rescales.
    pub fn create(folder: &'a Folder, names: Vec<String>, is_stream_job: bool) -> Self {
        Self {
            folder,
            decisions: Log::new(folder, "decisions", &names, DECISIONS),
            removals: Log::new(folder, "removals", &names, REMOVALS),
            rescales: is_stream_job.then(|| Log::new(folder, "ledgers", &names, RESCALES)),
            names,
        }
    }
}

impl RunLog for CsvLogs<'_> {
    fn decision(&mut self, decision: &DecisionRow) {
        self.decisions.add(decision);
    }

    fn removal(&mut self, removal: &Removal) {
        self.removals.add(removal);
    }

    fn rescale(&mut self, rescale: &Rescale) {
        self.rescales.iter_mut().for_each(|log| log.add(rescale));
    }

    fn finish(self, Recording { timeline, cluster, .. }: &Recording) -> io::Result<()> {
        self.decisions.finish()?;
        self.removals.finish()?;
        self.rescales.map(Log::finish).transpose()?;
        cluster.iter().try_for_each(|log| write_nodes(self.folder, &self.names[..2], log))?;
        let mut rows = writer(self.folder, "timelines", &self.names, &COLUMNS.map(|(name, _)| name))?;
        timeline.rows().iter().try_for_each(|row| rows.row(&COLUMNS.map(|(_, value)| value(row).into())))?;
        rows.finish()?.publish()
    }
}

fn writer(folder: &Folder, kind: &str, names: &[String], headings: &[&str]) -> io::Result<CsvWriter<AtomicFile>> {
    let path = Vec::from_iter([kind].into_iter().chain(names.iter().map(String::as_str)));
    CsvWriter::new(folder.draft(&path, "csv")?, headings)
}

/// Writes a row for each type of node in each zone at the start, and whenever its nodes change.
fn write_nodes(folder: &Folder, names: &[String], log: &ClusterLog) -> io::Result<()> {
    let mut writer = writer(folder, "nodes", names, &["t", "pool", "type", "spot", "zone", "nodes", "ready"])?;
    for (position, row) in log.rows.iter().enumerate() {
        for (index, OfferingName { pool, node_type, is_spot, zone }) in log.offerings.iter().enumerate() {
            if position == 0 || log.rows[position - 1].nodes[index] != row.nodes[index] {
                let names =
                    [pool.as_str().into(), node_type.as_str().into(), u32::from(*is_spot).into(), zone.as_str().into()];
                writer.row(&[&[row.at.seconds().into()][..], &names, &row.nodes[index].map(Cell::from)].concat())?;
            }
        }
    }
    writer.finish()?.publish()
}

/// A CSV file that grows during a run. The first write error is kept, and returned by `finish`.
struct Log<T: 'static> {
    columns: Columns<T>,
    writer: io::Result<CsvWriter<AtomicFile>>,
}

impl<T> Log<T> {
    fn new(folder: &Folder, kind: &str, names: &[String], columns: Columns<T>) -> Self {
        Self { columns, writer: writer(folder, kind, names, &Vec::from_iter(columns.iter().map(|&(name, _)| name))) }
    }

    fn add(&mut self, row: &T) {
        let Ok(writer) = &mut self.writer else { return };
        if let Err(error) = writer.row(&Vec::from_iter(self.columns.iter().map(|(_, cell)| cell(row)))) {
            self.writer = Err(error);
        }
    }

    fn finish(self) -> io::Result<()> {
        self.writer?.finish()?.publish()
    }
}
