//! A bad day that breaks a policy, with all that a report says of it.

use std::sync::Arc;

use super::breach::{Breach, Sample, Symptom};
use super::cause::Cause;
use super::confirm::RequestCheck;
use super::day::BadDay;
use super::diagnosis::diagnose;
use super::trial::Trials;
use crate::error::Result;
use crate::measure::requirement::{Aggregation, Requirement};
use crate::measure::timeline::Timeline;
use crate::scenario::service_id::ServiceId;
use crate::study::comparison::ScenarioSummary;
use crate::study::judge::Observed;
use crate::units::{Span, Time};

/// The time before the trouble that a chart shows.
const LEAD_IN: Span = Span::of_seconds(300);

pub(crate) struct Failure {
    pub day: BadDay,
    pub symptom: Symptom,
    /// The service that gives way, if the scenario names its services.
    pub service: Option<String>,
    pub cause: Cause,
    /// The key that holds that service's maximum.
    pub maximum_key: Option<String>,
    /// A requirement that is missed, and what it was held to. `None` if its measure has no value.
    pub missed: (Requirement, Option<Observed>),
    /// The runs that fail, and all the runs.
    pub failing: [usize; 2],
    pub recording: DayRecording,
}

/// One service in one run of a bad day.
pub(crate) struct DayRecording {
    pub scenario: ScenarioSummary,
    pub timeline: Timeline,
    pub seed: u64,
}

impl Failure {
    pub(super) fn of(trials: &Trials<'_>, breach: &Breach) -> Result<Self> {
        let ((id, cause), missed) = (diagnose(trials, breach)?, breach.missed());
        let (scenario, setup) = (trials.given.scenario(), trials.given.setup.focused_on(id));
        Ok(Self {
            day: breach.day.clone(),
            symptom: breach.symptom,
            service: scenario.names_services.then(|| scenario.service(id).name.clone()),
            cause,
            maximum_key: trials.files.maximum_key(&setup),
            missed: (missed.clone(), breach.runs.judge(missed, Aggregation::Mean, None).ok().map(|it| it.observed)),
            failing: [breach.failing_seeds().len(), breach.runs.0.len()],
            recording: DayRecording::of(trials, &breach.day, id, breach.day.onset(), (&breach.sample, breach.seed()))?,
        })
    }
}

impl DayRecording {
    /// Records a service from a little before `from` to the end of the day's window.
    pub(super) fn of(
        trials: &Trials<'_>,
        day: &BadDay,
        id: ServiceId,
        from: Time,
        (sample, seed): (&Sample, u64),
    ) -> Result<Self> {
        let case = trials.case(day, sample)?.focused_on(id);
        let mut timeline = Timeline::new((from - day.skip - LEAD_IN).max(Time::ZERO)..day.window.end - day.skip);
        case.observe_service(seed, id, &mut timeline)?;
        timeline.set_capacity(&case.setup.for_seed(seed).scenario().primary().workload);
        // The chart has the times of the user's scenario, as the text does.
        timeline.delay(day.skip);
        let mut scenario =
            ScenarioSummary { timing: trials.given.scenario().timing, ..ScenarioSummary::of(case.scenario()) };
        scenario.faults.iter_mut().for_each(|fault| *fault = fault.start + day.skip..fault.end + day.skip);
        Ok(Self { scenario, timeline, seed })
    }
}

/// A failure that fresh seeds have confirmed, and what the `request` engine says of it.
#[derive(Clone)]
pub(crate) struct Confirmed {
    pub failure: Arc<Failure>,
    pub request: RequestCheck,
}
