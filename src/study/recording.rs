//! Records the first seed of a case in detail.

use std::io;

use serde::Serialize;

use super::case::{Case, Progress};
use crate::error::Result;
use crate::measure::Measures;
use crate::measure::cluster_log::ClusterLog;
use crate::measure::record::{FleetStatus, Observer, Removal, StepTraffic};
use crate::measure::rescale_log::{Rescale, RescaleLog};
use crate::measure::timeline::Timeline;
use crate::policy::actions::Decision;
use crate::units::Time;

/// The most changes and rescales that a [`Recording`] keeps.
pub(crate) const MAX_KEPT: usize = 60;

/// The most services that are recorded. Each holds some files open.
pub(super) const MAX_SERVICES: usize = 50;

/// The part of a run that a page shows. Its size does not depend on the length of the run.
#[derive(Serialize)]
pub(crate) struct Recording {
    pub timeline: Timeline,
    /// The worst incident first. Empty if `timeline` shows the incidents well enough.
    pub incidents: Vec<Incident>,
    /// The first decisions that changed the count.
    pub changes: Vec<DecisionRow>,
    /// The first changes of a stream job's width.
    pub rescales: Vec<Rescale>,
    /// Only the first service has this, and only on a scenario with nodes.
    #[serde(skip)]
    pub cluster: Option<ClusterLog>,
}

/// A short part of a run, in which requests fail or a queue lags.
#[derive(Serialize)]
pub(crate) struct Incident {
    pub worst_at: Time,
    pub timeline: Timeline,
    /// The decisions around `worst_at` that change the count, or that keep it for a new reason.
    pub decisions: Vec<DecisionRow>,
}

/// A decision, with the fleet as the decision found it.
#[derive(Serialize)]
pub(crate) struct DecisionRow {
    pub at: Time,
    pub ready: u32,
    pub current: u32,
    /// `None` if the policy abstained.
    pub recommended: Option<u32>,
    pub desired: u32,
    pub reason: &'static str,
    pub explanation: String,
}

impl DecisionRow {
    pub(super) fn new(at: Time, status: FleetStatus, decision: Decision, explanation: &str) -> Self {
        Self {
            at,
            ready: status.ready,
            current: status.desired,
            recommended: decision.recommended,
            desired: decision.desired,
            reason: decision.reason_name(),
            explanation: explanation.into(),
        }
    }
}

/// Receives every event of a recorded run as it happens, since a long run has too many to keep in memory.
pub(crate) trait RunLog {
    fn decision(&mut self, decision: &DecisionRow);

    fn removal(&mut self, removal: &Removal);

    fn rescale(&mut self, rescale: &Rescale);

    /// Ends the log of a run that has succeeded, and reports any failure to write it.
    fn finish(self, recording: &Recording) -> io::Result<()>;
}

impl Recording {
    pub(super) fn timelines_mut(&mut self) -> impl Iterator<Item = &mut Timeline> {
        [&mut self.timeline].into_iter().chain(self.incidents.iter_mut().map(|incident| &mut incident.timeline))
    }
}

/// Runs a case's first seed, and records each service that has a log. An inner error is a failure to write a log.
pub(super) fn record(
    case: &Case,
    logs: Vec<impl RunLog>,
    progress: Progress<'_>,
) -> Result<(Measures, io::Result<Vec<Recording>>)> {
    let scenario = case.scenario();
    let mut recorders = Vec::from_iter(scenario.services.iter().zip(logs).map(|(service, log)| {
        let timeline = Timeline::new(Time::ZERO..scenario.timing.end);
        Recorder {
            recording: Recording {
                timeline,
                incidents: Vec::new(),
                changes: Vec::new(),
                rescales: Vec::new(),
                cluster: None,
            },
            rescales: service.workload.state().map(|_| RescaleLog::new(service.workload.per_machine)),
            log,
        }
    }));
    let measures = case.run(case.seeds.start, recorders.iter_mut().map(|it| it as _).collect(), progress)?;
    Ok((measures, recorders.into_iter().map(Recorder::finish).collect()))
}

struct Recorder<Log> {
    recording: Recording,
    /// The log of rescales. `None` unless the workload is a stream job.
    rescales: Option<RescaleLog>,
    log: Log,
}

impl<Log: RunLog> Recorder<Log> {
    fn finish(mut self) -> io::Result<Recording> {
        self.add_rescale(self.rescales.as_ref().and_then(RescaleLog::last));
        self.log.finish(&self.recording).map(|()| self.recording)
    }

    fn add_rescale(&mut self, rescale: Option<Rescale>) {
        if let Some(rescale) = rescale {
            self.log.rescale(&rescale);
            push_capped(&mut self.recording.rescales, rescale);
        }
    }
}

fn push_capped<T>(kept: &mut Vec<T>, row: T) {
    if kept.len() < MAX_KEPT {
        kept.push(row);
    }
}

impl<Log: RunLog> Observer for Recorder<Log> {
    fn start(&mut self, status: FleetStatus, steady: &StepTraffic) {
        self.recording.timeline.start(status, steady);
        if let Some(rescales) = &mut self.rescales {
            rescales.start(status.width);
        }
    }

    fn step(&mut self, from: Time, until: Time, status: FleetStatus, traffic: &StepTraffic) {
        self.recording.timeline.step(from, until, status, traffic);
        let ended = self.rescales.as_mut().and_then(|rescales| rescales.step(from, until, status, traffic));
        self.add_rescale(ended);
    }

    fn removal(&mut self, removal: &Removal) {
        self.log.removal(removal);
    }

    fn decision(&mut self, at: Time, status: FleetStatus, decision: Decision, explanation: &str) {
        let row = DecisionRow::new(at, status, decision, explanation);
        self.log.decision(&row);
        if row.desired != row.current {
            push_capped(&mut self.recording.changes, row);
        }
    }

    fn reads_explanations(&self) -> bool {
        true
    }

    fn reads_cluster(&self) -> bool {
        true
    }

    fn cluster(&mut self, log: &ClusterLog) {
        self.recording.cluster = Some(log.clone());
    }
}
