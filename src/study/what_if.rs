//! The runs behind the page of `serve`. Each can be stopped part of the way, since a newer question may replace it.

use std::ops::Range;

use rayon::prelude::*;

use super::case::{Case, CaseResult, collect_in_order};
use super::comparison::Comparison;
use super::recording::DecisionRow;
use super::runs::Runs;
use crate::error::{Error, Result};
use crate::measure::Measures;
use crate::measure::record::{FleetStatus, Observer, Observers, StepTraffic};
use crate::measure::timeline::Timeline;
use crate::policy::actions::Decision;
use crate::sim::simulation::Simulation;
use crate::units::{Time, grouped};

const CANCEL_CHECKS_PER_RUN: i64 = 2000;

/// The most requests that one run may follow one by one, which takes about ten seconds.
const MAX_REQUESTS: f64 = 1e8;

/// Returns an error once the work is cancelled.
pub(crate) type CancelCheck<'a> = &'a (dyn Fn() -> Result<()> + Sync);

/// What the service in focus did in a part of a case's first seed.
pub(crate) struct PlottedRun {
    pub timeline: Timeline,
    /// When the desired count changed, and to what.
    pub changes: Vec<(Time, u32)>,
}

/// A policy's last decision at or before some time.
pub(crate) struct LastDecision {
    at: Time,
    pub decision: Option<DecisionRow>,
    /// When the count last changed before that decision.
    pub previous_change: Option<Time>,
    pub next_change: Option<Time>,
}

/// Runs the first seed, and records the part of it that lies in `during`.
pub(crate) fn first_seed(
    case: &Case,
    during: Range<Time>,
    check_cancelled: CancelCheck<'_>,
) -> Result<(Comparison, PlottedRun)> {
    let (scenario, seed) = (case.scenario(), case.seeds.start);
    let mut plotted = PlottedRun { timeline: Timeline::new(during), changes: Vec::new() };
    let measures = run(case, seed, &mut (scenario.focus, &mut plotted as &mut dyn Observer), check_cancelled)?;
    plotted.timeline.set_capacity(&scenario.primary().workload);
    Ok((comparison(Case { seeds: seed..seed + 1, ..case.clone() }, Runs(vec![measures]))?, plotted))
}

pub(crate) fn all_seeds(case: &Case, check_cancelled: CancelCheck<'_>) -> Result<Runs> {
    let runs = case.seeds.clone().into_par_iter().map(|seed| run(case, seed, &mut (), check_cancelled));
    collect_in_order(runs).map(Runs)
}

/// The last decision of the service in focus, in the first seed.
pub(crate) fn last_decision(case: &Case, at: Time, check_cancelled: CancelCheck<'_>) -> Result<LastDecision> {
    let mut last = LastDecision { at, decision: None, previous_change: None, next_change: None };
    run(case, case.seeds.start, &mut (case.scenario().focus, &mut last as &mut dyn Observer), check_cancelled)?;
    Ok(last)
}

fn run(case: &Case, seed: u64, observers: &mut dyn Observers, check_cancelled: CancelCheck<'_>) -> Result<Measures> {
    check_cancelled()?;
    let (setup, requests) = (case.setup.for_seed(seed), case.setup.simulated_requests(case.engine, seed)?);
    if requests > MAX_REQUESTS {
        let cause = format!("this run follows {} requests, which is too many for the page", grouped(requests));
        return Err(Error::new(cause).remedy("shorten `scenario.duration`, or use `scalesim run`"));
    }
    let outcome =
        Simulation::new(&setup, case.engine, seed)?.run_in_parts(observers, CANCEL_CHECKS_PER_RUN, check_cancelled)?;
    Ok(outcome.into_measures().with_draw(case.setup.draw_of(seed)))
}

pub(crate) fn comparison(case: Case, runs: Runs) -> Result<Comparison> {
    Comparison::of_one(CaseResult { case, runs })
}

impl Observer for PlottedRun {
    fn start(&mut self, status: FleetStatus, steady: &StepTraffic) {
        self.timeline.start(status, steady);
    }

    fn step(&mut self, from: Time, until: Time, status: FleetStatus, traffic: &StepTraffic) {
        self.timeline.step(from, until, status, traffic);
    }

    fn decision(&mut self, at: Time, status: FleetStatus, decision: Decision, _: &str) {
        if decision.desired != status.desired && self.timeline.during.contains(&at) {
            self.changes.push((at, decision.desired));
        }
    }
}

impl Observer for LastDecision {
    fn step(&mut self, _: Time, _: Time, _: FleetStatus, _: &StepTraffic) {}

    fn decision(&mut self, at: Time, status: FleetStatus, decision: Decision, explanation: &str) {
        let is_change = decision.desired != status.desired;
        let last_change = self.decision.as_ref().filter(|last| last.desired != last.current).map(|last| last.at);
        if at > self.at {
            self.next_change = self.next_change.or(is_change.then_some(at));
        } else if is_change || last_change != Some(at) {
            // Of the decisions at one instant, one that changes the count outranks a later one that does not.
            self.previous_change = last_change.filter(|&last| last < at).or(self.previous_change);
            self.decision = Some(DecisionRow::new(at, status, decision, explanation));
        }
    }

    fn reads_explanations(&self) -> bool {
        true
    }
}
