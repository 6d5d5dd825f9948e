//! Finds what breaks a policy: its limit along each axis, and the smallest bad day of each cause.

pub(crate) mod axis;
pub(crate) mod breach;
pub(crate) mod cause;
pub(crate) mod confirm;
pub(crate) mod day;
mod diagnosis;
pub(crate) mod event;
pub(crate) mod failure;
mod lead_in;
pub(crate) mod limit;
pub(crate) mod parts;
mod profile;
mod proposals;
pub(crate) mod search;
mod times;
mod trial;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::case::{Case, Progress, ReferenceRuns, collect_in_order};
use super::runs::Runs;
use crate::error::{Error, Result};
use crate::measure::Measure;
use crate::measure::requirement::{Aggregation, Requirement};
use crate::measure::verdict::Verdict;
use crate::units::{Span, Time};
use axis::Axis;
use breach::{Breach, Symptom, meet};
use confirm::RequestCheck;
use day::{Stressable, WINDOW};
use failure::{Confirmed, Failure};
use limit::Limit;
use parts::{DaySpace, Part};
use search::{Find, Search};
use times::Times;
use trial::Trials;

/// The days that are tried before the finds are first saved. Each later round is twice as long as the one before.
const FIRST_ROUND: u32 = 2000;
/// How many of the times that fail with no stress are tried. Each trial there needs a whole run.
const MAX_FAILING_TIMES: usize = 3;

/// What the user asks `stress` to do with one policy.
pub(crate) struct Stressing<'a> {
    pub files: &'a dyn Stressable,
    pub given: &'a Case,
    /// If there are any, they take the place of the SLO.
    pub requirements: &'a [Requirement],
    pub axes: &'a [Axis],
    /// How many bad days to try. Those that shrinking tries come on top. `None` for the default.
    pub budget: Option<u32>,
}

/// What breaks one policy.
#[derive(Clone)]
pub(crate) struct Stress {
    pub policy: String,
    /// Why the policy fails with no stress, if it does.
    pub unstressed: Option<Confirmed>,
    /// Whether the count swings with no stress.
    pub flaps: bool,
    /// The time that is simulated before each bad day. `None` for all the time from t = 0.
    pub lead_in: Option<Span>,
    /// How many times of the scenario were chosen for stress.
    pub times: usize,
    /// The start of a window that fails with no stress, in a run that passes as a whole.
    pub excused: Option<Time>,
    /// In the order of the axes.
    pub limits: Vec<Limit>,
    pub searched: Option<Searched>,
}

#[derive(Clone)]
pub(crate) struct Searched {
    pub parts: Vec<Part>,
    pub tried: u32,
    /// Smallest first.
    pub finds: Vec<Find>,
}

/// A budget that takes a second or two, from the size of a typical day's run and not from a clock.
fn default_budget(trials: &Trials<'_>, times: &[Time]) -> Result<u32> {
    let latest = times.iter().copied().max().unwrap_or(Time::ZERO);
    let until = if times == [Time::ZERO] { trials.given.scenario().timing.end } else { latest + WINDOW };
    let case = trials
        .case(&trials.day_in(Vec::new(), latest..until.min(trials.given.scenario().timing.end)), &trials.few_seeds())?;
    let service_hours = case.scenario().timing.end.seconds() / 3600.0 * case.scenario().services.len() as f64;
    let requests = case.setup.simulated_requests(case.engine, case.seeds.start)?;
    Ok((12_000.0 / (service_hours + requests / 1000.0)).clamp(400.0, FIRST_ROUND.into()) as u32)
}

impl Stressing<'_> {
    /// The steps that [`Self::run`] reports to `progress` in all.
    pub fn steps(&self) -> u64 {
        self.axes.len() as u64 + if self.budget != Some(0) { 5 } else { 0 }
    }

    /// `on_change` is called with all that has been found so far, whenever there is more. No two calls overlap.
    pub fn run(&self, progress: Progress<'_>, on_change: &(dyn Fn(&Stress) + Sync)) -> Result<Stress> {
        let mut trials = Trials::new(self.files, self.given, self.requirements);
        let (mut stress, times) = self.unstressed(&mut trials)?;
        if let Some(found) = stress.unstressed.clone() {
            stress.limits =
                self.axes.iter().map(|axis| limit::of_failing(&trials, axis, &found)).collect::<Result<_>>()?;
            return Ok(stress);
        }
        let stress = Mutex::new(stress);
        let update = |change: &dyn Fn(&mut Stress)| {
            let mut stress = stress.lock().unwrap_or_else(PoisonError::into_inner);
            change(&mut stress);
            on_change(&stress);
        };
        collect_in_order(self.axes.par_iter().with_max_len(1).map(|axis| {
            let limit = limit::find(&trials, axis, &times)?;
            update(&|stress| {
                stress.limits.push(limit.clone());
                stress.limits.sort_by_key(|limit| self.axes.iter().position(|axis| *axis == limit.axis));
            });
            progress(1.0);
            Ok(())
        }))?;

        let space = self.space(times);
        let budget = self.budget.map_or_else(|| default_budget(&trials, &space.times.candidates), Ok)?;
        let (mut search, mut done) = (Search::new(&trials, &space), 0);
        while done < budget {
            let days = done.max(FIRST_ROUND).min(budget - done);
            search.explore(days, &|days| progress(4.0 * days / f64::from(budget)))?;
            let finds = search.finds()?;
            let searched = Searched { parts: space.parts.clone(), tried: search.tried.load(Relaxed), finds };
            update(&|stress| stress.searched = Some(searched.clone()));
            progress(f64::from(days) / f64::from(budget));
            done += days;
        }
        Ok(stress.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Whether a few seeds meet the requirements with no stress, and with each of some amounts at each time that is tried.
    /// This is much quicker than finding the limits.
    pub fn survives(&self, stresses: &[(Axis, f64)]) -> Result<bool> {
        let mut trials = Trials::new(self.files, self.given, self.requirements);
        let (stress, times) = self.unstressed(&mut trials)?;
        if stress.unstressed.is_some() {
            return Ok(false);
        }
        for (axis, amount) in stresses.iter().filter(|(axis, amount)| *amount != axis.no_stress()) {
            for &at in if axis.is_timed() { &times.candidates[..] } else { &[Time::ZERO] } {
                if trials.test(vec![axis.stressor(*amount, at)], Symptom::Miss, &trials.few_seeds())?.is_some() {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Runs the scenario as it is, and chooses the times for stress.
    fn unstressed(&self, trials: &mut Trials<'_>) -> Result<(Stress, Times)> {
        let (day, sample) = (trials.day(Vec::new()), trials.all_seeds());
        let (first, profile) = trials.observe(&day, &sample)?;
        let (runs, mut times) = (trials.complete(first, &day, &sample)?, times::choose(&profile));
        self.check_measures(&runs)?;
        let (unstressed, lead_in, excused, limits, searched) = Default::default();
        let (policy, flaps) = (self.given.policy().name.clone(), self.budget != Some(0) && self.flaps()?);
        let mut stress = Stress { policy, unstressed, flaps, lead_in, times: 0, excused, limits, searched };
        if meet(&runs, &trials.requirements) {
            lead_in::choose(trials, &profile, &times.candidates)?;
            let passes = |&at: &Time| trials.passes_unstressed_from(at).map(|passes| (at, passes));
            let worst = profile.worst_window(|_| false).map(|(window, _)| passes(&window.start)).transpose()?;
            let (passing, failing): (Vec<_>, Vec<_>) =
                collect_in_order(times.candidates.par_iter().map(passes))?.into_iter().partition(|it| it.1);
            let failing = Vec::from_iter(failing.into_iter().take(MAX_FAILING_TIMES).chain(worst.filter(|it| !it.1)));
            times.candidates = passing.iter().chain(&failing).map(|it| it.0).collect();
            (stress.excused, stress.times) = (failing.last().map(|it| it.0), times.candidates.len());
            (trials.unstressed, stress.lead_in) = (Some(profile), trials.lead_in);
            return Ok((stress, times));
        }
        let breach = Breach { day, symptom: Symptom::Miss, requirements: trials.requirements.clone(), sample, runs };
        let failure = Arc::new(Failure::of(trials, &breach)?);
        stress.unstressed = Some(Confirmed { failure, request: RequestCheck::NotMade });
        Ok((stress, times))
    }

    /// Refuses a scenario with no load, which survives anything, and a requirement on a measure that it does not have.
    fn check_measures(&self, runs: &Runs) -> Result<()> {
        if runs.or_zero(Measure::Offered) == 0.0 {
            let cause = format!("{} has no load, so no stress can break it", self.given.scenario().name());
            return Err(Error::new(cause).remedy("give it a `[[load]]` with a rate above 0"));
        }
        match self.requirements.iter().find(|it| runs.judge(it, Aggregation::Mean, None).is_err()) {
            None => Ok(()),
            Some(Requirement { text, .. }) => {
                let cause = format!("the measure of `{text}` has no value in {}", self.given.scenario().name());
                Err(Error::new(cause).remedy("require a measure that `scalesim run --format csv` shows for it"))
            }
        }
    }

    fn flaps(&self) -> Result<bool> {
        let case = Case { references: ReferenceRuns { diagnosis: true, ..ReferenceRuns::NONE }, ..self.given.clone() };
        let verdict = case.run(case.seeds.start, Vec::new(), &|_| {})?.verdict;
        Ok(matches!(verdict, Some(Verdict::SelfInduced | Verdict::Noise)))
    }

    /// The days of the keys that the user varies, or else of the usual parts.
    fn space(&self, times: Times) -> DaySpace {
        let key = |axis: &Axis| if let Axis::Key(range) = axis { Some(Part::Key(Arc::clone(range))) } else { None };
        let (keys, end) = (Vec::from_iter(self.axes.iter().filter_map(key)), self.given.scenario().timing.end);
        match keys.is_empty() {
            true => DaySpace { parts: Part::usual(&self.given.setup), times, end },
            false => DaySpace { parts: keys, times: Times::only_zero(), end },
        }
    }
}
