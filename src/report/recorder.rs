//! Follows one run into its timeline and its log of decisions.

use std::io;

use super::folder::{Draft, Folder};
use super::sheet::{Cell, CsvWriter, Sheet};
use crate::measure::Measures;
use crate::measure::record::{Counts, Flows, Watcher};
use crate::measure::timeline::{Row, Timeline};
use crate::policy::actions::Decision;
use crate::study::Case;
use crate::units::Time;

const DECISION_COLUMNS: [&str; 7] = ["t", "ready", "current", "recommended", "desired", "reason", "explanation"];

type Column = (&'static str, fn(&Row) -> Cell);

const TIMELINE_COLUMNS: [Column; 13] = [
    ("t", |row| row.at.seconds().into()),
    ("load", |row| row.load.into()),
    ("served", |row| row.served.into()),
    ("failed", |row| row.failed.into()),
    ("backlog", |row| row.backlog.into()),
    ("desired", |row| row.counts.desired.into()),
    ("starting", |row| row.counts.starting.into()),
    ("ready", |row| row.counts.ready.into()),
    ("billed", |row| row.counts.billed.into()),
    ("demand", |row| row.demand.into()),
    ("latency", |row| row.latency().into()),
    ("lag", |row| row.lag.into()),
    ("paused", |row| u32::from(row.counts.paused).into()),
];

/// Runs a case's first seed, and writes `timelines/` and `decisions/` for it.
pub(crate) fn record(case: &Case, folder: &Folder) -> (Measures, io::Result<Timeline>) {
    let names = |kind| [kind, case.scenario.name(), case.policy.name()];
    let log = folder.draft(&names("decisions"), "csv").and_then(|draft| CsvWriter::new(draft, &DECISION_COLUMNS));
    let mut recorder = Recorder { timeline: Timeline::new(case.scenario.end), log, last: None };
    let measures = case.run(case.seeds.start, Some(&mut recorder));

    let Recorder { timeline, log, .. } = recorder;
    let rows = timeline.rows().iter().map(|row| TIMELINE_COLUMNS.iter().map(|(_, cell)| cell(row)).collect());
    let sheet = Sheet { columns: TIMELINE_COLUMNS.map(|(name, _)| name.into()).into(), rows: rows.collect() };
    let written = log.and_then(|log| {
        log.finish()?.publish()?;
        folder.write(&names("timelines"), "csv", sheet.csv()?)
    });
    (measures, written.map(|()| timeline))
}

struct Recorder {
    timeline: Timeline,
    /// The first failure to write is kept for the end of the run.
    log: io::Result<CsvWriter<Draft>>,
    last: Option<Decision>,
}

impl Watcher for Recorder {
    fn step(&mut self, from: Time, until: Time, counts: Counts, flows: &Flows) {
        self.timeline.step(from, until, counts, flows);
    }

    /// A decision that only repeats the one before gets no row.
    fn decision(&mut self, now: Time, counts: Counts, decision: Decision, explanation: &str) {
        let Ok(log) = &mut self.log else { return };
        if self.last.replace(decision) == Some(decision) && decision.desired == counts.desired {
            return;
        }
        let row = [
            now.seconds().into(),
            counts.ready.into(),
            counts.desired.into(),
            decision.recommended.into(),
            decision.desired.into(),
            decision.reason.name().into(),
            explanation.into(),
        ];
        if let Err(error) = log.row(&row) {
            self.log = Err(error);
        }
    }
}
