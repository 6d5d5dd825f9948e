//! How one setting of a policy does: its SLO, its cost, its limits and its risk.

use super::margins::Margins;
use crate::bisect::lowest_failing;
use crate::error::Result;
use crate::measure::cost::months;
use crate::measure::timeline::Timeline;
use crate::measure::{Measure, Measures};
use crate::scenario::service_id::ServiceId;
use crate::study::case::{Case, CaseResult};
use crate::study::caveat::Caveat;
use crate::study::cost::CostBasis;
use crate::study::memo::Memo;
use crate::study::objective::{Grade, Standard};
use crate::study::runs::Runs;
use crate::study::stress::Stressing;
use crate::study::stress::axis::Axis;
use crate::study::stress::day::{BadDay, Stressable, Stressor};
use crate::study::stress::limit::Limit;
use crate::units::{Span, Time};

/// The count has reached its maximum if it is there for over this share of the time, which is ten minutes a week.
const AT_MAXIMUM: f64 = 0.001;

pub(crate) struct Assessment {
    pub runs: Runs,
    pub grade: Grade,
    /// The money for a month or, without prices, the machine-hours.
    pub monthly_cost: f64,
    pub monthly_machine_hours: f64,
    pub limits: Vec<Limit>,
    /// The start of a window that misses the SLO, in a run that meets it as a whole.
    pub failing_window: Option<Time>,
    /// `None` if no growth that was tried brings a count to its maximum.
    pub maximum: Option<ReachedMaximum>,
    pub risk: Option<Risk>,
    pub caveats: Vec<Caveat>,
    /// The first seed of the first service that the policy scales.
    pub timeline: Timeline,
}

/// The least growth of the traffic at which a count reaches its maximum.
pub(crate) struct ReachedMaximum {
    pub growth: f64,
    pub max: u32,
    /// `None` if the scenario does not name its services.
    pub service: Option<String>,
}

/// Why a service is at risk, the most serious reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Risk {
    MissesSlo,
    /// Growth breaks the SLO within the time that the review looks ahead.
    Growth,
    /// Growth brings the count to its maximum within that time.
    Maximum,
    Surge,
}

impl Assessment {
    pub(super) fn of(files: &dyn Stressable, case: &Case, standard: &Standard, margins: Margins) -> Result<Self> {
        let result = CaseResult { runs: case.run_own_seeds()?, case: case.clone() };
        let (scenario, caveats, runs) = (case.scenario(), result.caveats(), result.runs);
        let given = &case.without_references();
        let axes = margins.kept_by_a_saving().map(|(axis, _)| axis);
        let axes = Vec::from_iter(axes.into_iter().filter(|axis| axis.lacks(scenario).is_none()));
        let stress =
            Stressing { files, given, requirements: &[], axes: &axes, budget: Some(0) }.run(&|_| {}, &|_| {})?;

        let months = months(scenario.timing.measured());
        let monthly_machine_hours = runs.or_zero(Measure::MachineHours) / months;
        let money = runs.mean(Measure::MonthlyCost).filter(|_| CostBasis::of([&case.setup]).is_money);
        let mut assessment = Self {
            grade: standard.grade(&runs),
            monthly_cost: money.unwrap_or(monthly_machine_hours),
            monthly_machine_hours,
            limits: stress.limits,
            failing_window: stress.excused,
            maximum: reached_maximum(files, given)?,
            risk: None,
            caveats,
            timeline: timeline(given)?,
            runs,
        };
        assessment.risk = assessment.worst_risk(margins);
        Ok(assessment)
    }

    pub fn limit(&self, axis: &Axis) -> Option<&Limit> {
        self.limits.iter().find(|limit| limit.axis == *axis)
    }

    /// Whether the policy survives an amount of stress, as far as the search for its limit went.
    pub(super) fn survives(&self, axis: &Axis, amount: f64) -> bool {
        self.limit(axis).is_none_or(|limit| limit.breaking.is_none() || limit.amount >= amount - 1e-9)
    }

    fn worst_risk(&self, margins: Margins) -> Option<Risk> {
        let [(_, growth), (_, step)] = margins.least();
        let risks = [
            (Risk::MissesSlo, !self.grade.is_met()),
            (Risk::Growth, !self.survives(&Axis::Growth, growth)),
            (Risk::Maximum, self.maximum.as_ref().is_some_and(|maximum| maximum.growth <= growth)),
            (Risk::Surge, !self.survives(&Axis::Step, step)),
        ];
        risks.into_iter().find_map(|(risk, applies)| applies.then_some(risk))
    }
}

/// The least growth at which a count reaches its maximum, in the first seed and with no draws.
pub(super) fn reached_maximum(files: &dyn Stressable, case: &Case) -> Result<Option<ReachedMaximum>> {
    let (scenario, policy) = (case.scenario(), case.policy());
    let bounds = |id: ServiceId| policy.services[id.0].bounds;
    let mut scaled = policy.scaled_ids(scenario);
    scaled.retain(|&id| bounds(id).min < bounds(id).max);
    if scaled.is_empty() {
        return Ok(None);
    }
    let run_at = |growth: f64| -> Result<Option<ServiceId>> {
        let window = scenario.timing.measure_from..scenario.timing.end;
        let day = BadDay { stressors: vec![Stressor::Growth(growth)], window, skip: Span::ZERO };
        let run: Measures =
            Case { setup: files.setup(&day, false)?, ..case.clone() }.observe(case.seeds.start, Vec::new())?;
        Ok(scaled.iter().copied().find(|&id| run.of_service(id).or_zero(Measure::TimeAtMax) > AT_MAXIMUM))
    };
    // Level 1 is today's traffic.
    let (growths, known) = (Axis::Growth.amounts(scenario), Memo::new());
    let at_maximum = |level: usize| known.get_or_try(level, || run_at(growths[level - 1]));
    let Some(level) = lowest_failing(1, growths.len(), |level| at_maximum(level).map(|it| it.is_some()))? else {
        return Ok(None);
    };
    Ok(at_maximum(level)?.map(|id| ReachedMaximum {
        growth: growths[level - 1],
        max: bounds(id).max,
        service: scenario.names_services.then(|| scenario.service(id).name.clone()),
    }))
}

/// The service whose replicas are charted.
pub(super) fn charted(case: &Case) -> ServiceId {
    case.policy().scaled_ids(case.scenario()).first().copied().unwrap_or(case.scenario().focus)
}

fn timeline(case: &Case) -> Result<Timeline> {
    let timing = case.scenario().timing;
    let mut timeline = Timeline::new(timing.measure_from..timing.end);
    case.observe_service(case.seeds.start, charted(case), &mut timeline)?;
    Ok(timeline)
}
