//! Plans for an expected event: the smallest minimum, the latest time to raise it, and the maximum and quota that it needs.

use std::ops::Range;

use super::breach::{Breach, Sample};
use super::confirm::{self, RequestCheck};
use super::day::{BadDay, StressFault, Stressable, Stressor, WINDOW};
use super::failure::{DayRecording, Failure};
use super::trial::Trials;
use crate::bisect::lowest_failing;
use crate::error::{Error, Result};
use crate::measure::Measure;
use crate::measure::requirement::Requirement;
use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::{MAX_REPLICAS, Scenario};
use crate::setup::Setup;
use crate::study::case::Case;
use crate::study::setting::Setting;
use crate::units::{Span, Time, round_up, significant};

/// The precision of the time at which a plan raises the minimum.
const LEAD_STEP: Span = Span::of_seconds(15);

/// The first plans to try have this many times the replicas that the event's peak would keep fully busy.
const GENEROUS: [f64; 3] = [1.3, 2.0, 4.0];

/// How often a plan that fails on fresh seeds is enlarged.
const MAX_ATTEMPTS: usize = 8;

#[derive(Clone)]
pub(crate) struct Event {
    pub during: Range<Time>,
    /// `None` if the scenario's own load has the event.
    pub load: Option<EventLoad>,
}

#[derive(Clone, Copy)]
pub(crate) enum EventLoad {
    Factor(f64),
    /// Requests per second at the peak.
    Peak(f64),
}

pub(crate) struct EventPlan {
    pub policy: String,
    /// The event, with the window in which it is judged.
    pub day: BadDay,
    /// Why the policy fails with no plan. `None` if it needs none.
    pub unplanned: Option<Failure>,
    /// The plan, or why the most generous one fails.
    pub plan: Result<Plan, Failure>,
}

pub(crate) struct Plan {
    pub services: Vec<ServicePlan>,
    /// When the minimums are raised, and when they may go back.
    pub during: Range<Time>,
    pub peak_nodes: Option<u32>,
    /// The changes to the policy that carry out the plan.
    pub settings: Vec<Setting>,
    pub fresh_seeds: usize,
    pub request: RequestCheck,
    pub recording: DayRecording,
}

pub(crate) struct ServicePlan {
    /// `None` unless the scenario names its services.
    pub name: Option<String>,
    /// `None` if the policy's own is enough.
    pub minimum: Option<u32>,
    /// The lowest maximum that keeps the SLO, and the policy's own.
    pub maximum: [u32; 2],
    pub maximum_key: Option<String>,
    /// The most replicas in any run of the plan, and the cores that they request.
    pub peak: (u32, f64),
}

/// The counts that a plan sets, for each scaled service, and how long before the event it raises the minimum.
#[derive(Clone)]
struct Choice {
    minimums: Vec<u32>,
    maximums: Vec<u32>,
    lead: Span,
}

struct Planner<'a> {
    trials: Trials<'a>,
    requirements: &'a [Requirement],
    /// The setup with each scaled service in focus, and the key of that service's maximum.
    services: Vec<(Setup, Option<String>)>,
    event: Range<Time>,
    day: BadDay,
}

/// The highest rate in any minute of some time, at the service in focus.
fn peak_rate(scenario: &Scenario, during: &Range<Time>) -> f64 {
    let mut load = LoadCursor::new(scenario, scenario.focus, 0);
    let step = Span::of_seconds(60).min(during.end - during.start);
    let starts = (0..).map(|nth| during.start + step * nth).take_while(|&from| from + step <= during.end);
    starts.map(|from| load.total(from, from + step) / step.seconds()).fold(0.0, f64::max)
}

pub(crate) fn plan(
    files: &dyn Stressable,
    given: &Case,
    requirements: &[Requirement],
    event: &Event,
) -> Result<EventPlan> {
    let (scenario, during) = (given.scenario(), event.during.clone());
    let factor = event.load.map(|load| match load {
        EventLoad::Factor(factor) => factor,
        EventLoad::Peak(rate) => significant(rate / peak_rate(scenario, &during), 4),
    });
    if factor.is_some_and(|factor| !(1.0..=1000.0).contains(&factor)) {
        let peak = significant(peak_rate(scenario, &during), 4);
        let cause = format!(
            "the event must have from 1 to 1000 times the scenario's load, which peaks at {peak} a second then"
        );
        return Err(Error::new(cause).remedy("give the load in all, or add the event to the scenario's `[[load]]`"));
    }
    let surge = |factor| Stressor::Fault {
        kind: StressFault::Surge { factor },
        from: during.start,
        lasts: Some(during.end - during.start),
    };
    let until = during.end.max(during.start + WINDOW).min(scenario.timing.end);
    let day = BadDay { stressors: Vec::from_iter(factor.map(surge)), window: during.start..until, skip: Span::ZERO };
    let services = given.policy().scaled_ids(scenario).into_iter().map(|id| {
        let setup = given.setup.focused_on(id);
        let key = files.maximum_key(&setup);
        (setup, key)
    });
    let trials = Trials::new(files, given, requirements);
    let planner = Planner { trials, requirements, services: services.collect(), event: during, day: day.clone() };
    let unplanned = planner.trials.miss(day.clone(), &planner.trials.all_seeds())?;
    Ok(EventPlan {
        policy: given.policy().name.clone(),
        plan: planner.plan(unplanned.is_some())?,
        unplanned: unplanned.map(|breach| Failure::of(&planner.trials, &breach)).transpose()?,
        day,
    })
}

impl Planner<'_> {
    /// The policy as it is, with the longest lead that is considered.
    fn own(&self) -> Choice {
        let bounds = || self.services.iter().map(|(setup, _)| setup.policy().primary().bounds);
        Choice {
            minimums: bounds().map(|bounds| bounds.min).collect(),
            maximums: bounds().map(|bounds| bounds.max).collect(),
            lead: WINDOW.max(self.trials.reaction * 4).min(self.event.start.since_start()),
        }
    }

    fn settings(&self, choice: &Choice) -> Result<Vec<Setting>> {
        let (own, mut settings) = (self.own(), Vec::new());
        for (nth, (setup, key)) in self.services.iter().enumerate() {
            let (minimum, maximum) = (choice.minimums[nth], choice.maximums[nth]);
            let key = key.clone().filter(|_| maximum != own.maximums[nth]);
            settings.extend(key.map(|key| Setting { key, value: maximum.to_string() }));
            if minimum > own.minimums[nth] {
                let during = self.event.start - choice.lead..self.event.end;
                settings.push(self.trials.files.raised_minimum(setup, minimum, during)?);
            }
        }
        Ok(settings)
    }

    /// Does some `work` with the policy that a choice gives.
    fn under<T>(&self, choice: &Choice, work: impl FnOnce(&Trials<'_>) -> Result<T>) -> Result<T> {
        let files = self.trials.files.with_policy(&self.settings(choice)?)?;
        work(&Trials::new(&*files, self.trials.given, self.requirements))
    }

    fn breach(&self, choice: &Choice, sample: &Sample) -> Result<Option<Breach>> {
        self.under(choice, |trials| trials.miss(self.day.clone(), sample))
    }

    /// Whether a choice passes on the user's seeds. One that the policy refuses does not.
    fn passes(&self, choice: &Choice) -> bool {
        matches!(self.breach(choice, &self.trials.all_seeds()), Ok(None))
    }

    /// The least value of a range that passes, given that its end does.
    fn least(&self, range: Range<u32>, with: impl Fn(u32) -> Choice) -> u32 {
        if range.is_empty() {
            return range.end;
        }
        let value_at = |level: usize| range.start + level as u32 - 1;
        let passes = |level| Ok::<_, Error>(self.passes(&with(value_at(level))));
        lowest_failing(range.len() / 2, range.len(), passes).ok().flatten().map_or(range.end, value_at)
    }

    /// A choice with `times` the replicas that the event would keep fully busy.
    fn generous(&self, times: f64) -> Result<Choice> {
        let (setup, mut choice) = (self.trials.files.setup(&self.day, false)?, self.own());
        for (nth, (own, key)) in self.services.iter().enumerate() {
            let setup = setup.focused_on(own.scenario().focus);
            let busy = peak_rate(setup.scenario(), &self.event) / setup.scenario().primary().capacity_with_calls();
            let most = if key.is_some() { MAX_REPLICAS } else { choice.maximums[nth] };
            choice.minimums[nth] = choice.minimums[nth].max(round_up(times * busy + 1.0).min(most));
            choice.maximums[nth] = choice.maximums[nth].max(choice.minimums[nth]);
        }
        Ok(choice)
    }

    fn failure(&self, choice: &Choice, breach: &Breach) -> Result<Result<Plan, Failure>> {
        self.under(choice, |trials| Failure::of(trials, breach)).map(Err)
    }

    fn plan(&self, is_needed: bool) -> Result<Result<Plan, Failure>> {
        let (own, mut choice) = (self.own(), self.own());
        for times in GENEROUS.into_iter().filter(|_| is_needed) {
            choice = self.generous(times)?;
            match self.breach(&choice, &self.trials.all_seeds())? {
                None => break,
                Some(breach) if Some(&times) == GENEROUS.last() => return self.failure(&choice, &breach),
                Some(_) => {}
            }
        }
        let with = |choice: &Choice, change: &dyn Fn(&mut Choice)| {
            let mut choice = choice.clone();
            change(&mut choice);
            choice
        };
        for nth in 0..self.services.len() {
            let minimums = own.minimums[nth]..choice.minimums[nth];
            choice.minimums[nth] = self.least(minimums, |count| with(&choice, &|it| it.minimums[nth] = count));
        }
        let mut needed = choice.maximums.clone();
        for nth in (0..self.services.len()).filter(|&nth| self.services[nth].1.is_some()) {
            let maximums = choice.minimums[nth].max(1)..choice.maximums[nth];
            needed[nth] = self.least(maximums, |count| with(&choice, &|it| it.maximums[nth] = count));
            choice.maximums[nth] = needed[nth].max(own.maximums[nth]);
        }
        // The lead changes nothing unless a minimum is raised.
        let longest_lead =
            if choice.minimums == own.minimums && self.passes(&choice) { Span::ZERO } else { choice.lead };
        let leads = 0..(longest_lead.nanos() / LEAD_STEP.nanos()) as u32;
        choice.lead =
            LEAD_STEP * self.least(leads, |steps| with(&choice, &|it| it.lead = LEAD_STEP * steps.into())).into();
        self.confirm(choice, needed)
    }

    /// Enlarges a choice until it passes on fresh seeds. `needed` has the lowest maximums that passed.
    fn confirm(&self, mut choice: Choice, mut needed: Vec<u32>) -> Result<Result<Plan, Failure>> {
        let mut attempt = 0;
        while let Some(breach) = self.breach(&choice, &self.trials.fresh_seeds(attempt))? {
            attempt += 1;
            if attempt == MAX_ATTEMPTS {
                return self.failure(&choice, &breach);
            }
            choice.lead = (choice.lead + LEAD_STEP).min(self.own().lead);
            for (nth, needed) in needed.iter_mut().enumerate() {
                let more = |count: u32| count + count.div_ceil(50).max(1);
                if self.services[nth].1.is_some() {
                    *needed = more(*needed);
                }
                choice.minimums[nth] = more(choice.minimums[nth]).min(*needed);
                choice.maximums[nth] = choice.maximums[nth].max(*needed);
            }
        }
        self.under(&choice, |trials| self.describe(trials, &choice, &needed, &trials.fresh_seeds(attempt))).map(Ok)
    }

    fn describe(&self, trials: &Trials<'_>, choice: &Choice, needed: &[u32], sample: &Sample) -> Result<Plan> {
        let (runs, own) = (trials.run(&self.day, sample)?, self.own());
        let service = |(nth, (setup, key)): (usize, &(Setup, Option<String>))| {
            let (scenario, service) = (setup.scenario(), setup.scenario().primary());
            let peaks = runs.0.iter().map(|run| run.of_service(scenario.focus).or_zero(Measure::PeakReplicas));
            let peak = peaks.fold(0.0, f64::max);
            ServicePlan {
                name: scenario.names_services.then(|| service.name.clone()),
                minimum: Some(choice.minimums[nth]).filter(|&minimum| minimum > own.minimums[nth]),
                maximum: [needed[nth], own.maximums[nth]],
                maximum_key: key.clone(),
                peak: (peak as u32, peak * service.workload.cpu.request),
            }
        };
        let (during, first) = (self.event.start - choice.lead..self.event.end, self.services[0].0.scenario().focus);
        Ok(Plan {
            services: self.services.iter().enumerate().map(service).collect(),
            peak_nodes: runs.0.iter().filter_map(|run| Some(run[Measure::PeakNodes]? as u32)).max(),
            settings: self.settings(choice)?,
            fresh_seeds: runs.0.len(),
            request: confirm::check_pass(trials, &self.day)?,
            recording: DayRecording::of(trials, &self.day, first, during.start, (sample, sample.seeds.start))?,
            during,
        })
    }
}
