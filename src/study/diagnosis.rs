//! Diagnoses why the replica count behaved as it did, by rerunning the scenario with one factor changed. The diagnosis
//! uses only the results of runs, and its own experiments use the `flow` engine.

use std::collections::BTreeMap;

use super::backlog::{ends_behind, mean_load, never_catches_up};
use super::reaction_time::ReactionTime;
use crate::measure::attribution::Attribution;
use crate::measure::total::add_fleet_measures;
use crate::measure::verdict::Verdict;
use crate::measure::{Measure, Measures};
use crate::scenario::Scenario;
use crate::scenario::load::LoadComponent;
use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::metrics::Signal;
use crate::scenario::points::{Interpolation, Points};
use crate::scenario::timing::Timing;
use crate::setup::Setup;
use crate::sim::engine::Engine;
use crate::sim::simulation::Simulation;
use crate::units::{Span, Time};

/// The fewest reversals that count as oscillation. Fewer are just an overshoot or two.
const MIN_OSCILLATION_REVERSALS: f64 = 4.0;

struct Diagnoser<'a> {
    setup: &'a Setup,
    seed: u64,
    attribution: &'a Attribution<'a>,
    /// The policy's total reaction time. `None` for a policy that reads no signal.
    reaction_seconds: Option<f64>,
    /// The measures of the service in focus.
    measures: &'a mut Measures,
    flat_runs: &'a mut FlatRuns,
}

/// The runs under constant load, by their length and whether they have noise. All services can share them.
type FlatRuns = BTreeMap<(Span, bool), Option<Measures>>;

/// The observer that the diagnosis of the service in focus needs.
pub(super) fn attribution(setup: &Setup) -> Attribution<'_> {
    let (scenario, policy) = (setup.scenario(), setup.policy());
    Attribution::new(scenario, policy.primary().bounds, policy.signals(scenario).is_empty())
}

/// Adds the verdicts to `all`, with the results of the experiments behind them. Each of `services` has one service in
/// focus.
pub(super) fn diagnose(services: &[Setup], seed: u64, attributions: &[Attribution<'_>], all: &mut Measures) {
    let flat_runs = &mut FlatRuns::new();
    for (setup, attribution) in services.iter().zip(attributions) {
        let measures = all.of_service_mut(setup.scenario().focus);
        attribution.finish(measures);
        let reaction_time = ReactionTime::of(setup, measures.or_zero(Measure::PeakReady) as u32);
        let reaction_seconds = reaction_time.map(|it| it.total().seconds());
        measures.verdict = Diagnoser { setup, seed, attribution, reaction_seconds, measures, flat_runs }.verdict();
    }
    if let Some(setup) = services.first().filter(|_| !all.services.is_empty()) {
        add_fleet_measures(setup.scenario(), all);
    }
}

/// A script can fail under an experiment's conditions though the real run succeeded. The methods then return `None`,
/// and the run has no verdict.
impl Diagnoser<'_> {
    fn verdict(&mut self) -> Option<Verdict> {
        Some(match () {
            () if self.is_ratchet() => Verdict::Ratchet,
            () if self.is_held_back() => Verdict::Dependency,
            () if self.is_runaway()? => Verdict::Runaway,
            () if self.is_overloaded() => Verdict::Overloaded,
            () if self.is_skew()? => Verdict::Skew,
            () if self.is_wrong_signal() => Verdict::WrongSignal,
            () => match self.classify_reversals()? {
                verdict if verdict.is_sound() && never_catches_up(self.setup.scenario(), self.measures) => {
                    Verdict::Overloaded
                }
                verdict => verdict,
            },
        })
    }

    fn value(&self, measure: Measure) -> f64 {
        self.measures.or_zero(measure)
    }

    /// The measures of the service in focus in a changed scenario.
    fn experiment(&self, change: impl Fn(&mut Scenario)) -> Option<Measures> {
        Some(self.run_changed(change)?.of_service(self.setup.scenario().focus).clone())
    }

    fn run_changed(&self, change: impl Fn(&mut Scenario)) -> Option<Measures> {
        let setup = self.setup.changed(|scenario, _| change(scenario)).ok()?;
        Some(Simulation::new(&setup, Engine::Flow, self.seed).ok()?.finish().ok()?.into_measures())
    }

    /// Whether over a quarter of the peak fleet was destroyed while creates failed, and the fleet then fell short.
    fn is_ratchet(&self) -> bool {
        self.value(Measure::Destroyed) > 0.25 * self.value(Measure::PeakReady)
            && self.attribution.creates_blocked_seconds > 0.0
    }

    /// Whether a backlog went over its lag budget, or is left at the end.
    fn is_late(&self) -> bool {
        self.value(Measure::OverBudgetSeconds) > 0.0 || ends_behind(self.setup.scenario(), self.measures)
    }

    /// Whether the services that this one calls caused most of its failures, or most of its time behind.
    fn is_held_back(&self) -> bool {
        let scenario = self.setup.scenario();
        let late_seconds = self.value(Measure::OverBudgetSeconds).max(self.value(Measure::BehindSeconds));
        let fails = self.value(Measure::ErrorRate) > 1e-3;
        scenario.graph.calls_from(scenario.focus).next().is_some()
            && ((fails && self.measures.caused() < self.value(Measure::Failed) / 2.0)
                || (self.is_late() && self.value(Measure::BottleneckSeconds) < late_seconds / 2.0))
    }

    /// Whether the count goes to the maximum, and also does under a load that needs a thirtieth of that at most.
    fn is_runaway(&self) -> Option<bool> {
        let bounds = self.setup.policy().primary().bounds;
        let is_pinned = |run: &Measures| run.or_zero(Measure::TimeAtMax) > 0.3;
        let got_there = is_pinned(self.measures) || self.value(Measure::FinalReplicas) >= f64::from(bounds.max);
        // With a maximum of one, the lightest load needs every replica.
        if self.reaction_seconds.is_none() || bounds.min.max(1) >= bounds.max || !got_there {
            return Some(false);
        }
        let most_served = f64::from(bounds.max) * self.setup.scenario().primary().capacity_with_calls();
        let share = (most_served / mean_load(self.setup.scenario(), self.measures)).min(1.0) / 30.0;
        let light = self.experiment(|scenario| {
            self.flatten_loads(scenario, &[(Time::ZERO, share)]);
            let service = scenario.service_mut(scenario.focus);
            (service.workload.replicas, service.metrics.noise) = (None, false);
        })?;
        Some(is_pinned(&light))
    }

    /// Whether demand beyond what the maximum can serve explains a good part of the harm.
    fn is_overloaded(&self) -> bool {
        let (beyond, caused) = (self.attribution.share_beyond_maximum(), self.measures.caused());
        // A service that is called may fail nothing itself, and still be why its callers do.
        let loss = self.value(Measure::ErrorRate).max(caused / self.value(Measure::Offered).max(1.0));
        beyond > 1e-3
            && (self.is_late()
                || (loss > 1e-3 && beyond > loss / 3.0 && self.value(Measure::FailedAtMax) > caused / 2.0))
    }

    /// Whether even routing would remove most of the unserved work, or most of the reversals.
    fn is_skew(&mut self) -> Option<bool> {
        // Where there is no skew to remove, the experiment would only repeat the run.
        if !self.setup.scenario().primary().workload.is_uneven() {
            return Some(false);
        }
        let even = self.experiment(|scenario| scenario.service_mut(scenario.focus).workload.make_even())?;
        self.measures[Measure::UnservedEven] = even[Measure::UnservedRate];
        let is_fixed = |measure, threshold: f64| {
            self.value(measure) >= threshold && even.or_zero(measure) < self.value(measure) / 4.0
        };
        Some(is_fixed(Measure::UnservedRate, 1e-3) || is_fixed(Measure::Reversals, MIN_OSCILLATION_REVERSALS))
    }

    /// Whether the policy ignored an overload for more than three times its reaction time. A policy that reads the backlog
    /// of a queue does see the overload, and only waits for the backlog to reach its target.
    fn is_wrong_signal(&self) -> bool {
        let scenario = self.setup.scenario();
        let is_backlog = |signal: &Signal| matches!(signal, Signal::Backlog | Signal::Lag | Signal::Concurrency);
        let reads_backlog = scenario.primary().workload.as_queue().is_some()
            && self.setup.policy().signals(scenario).iter().any(is_backlog);
        !reads_backlog
            && self
                .reaction_seconds
                .is_some_and(|reaction_seconds| self.value(Measure::BlindSeconds) > 3.0 * reaction_seconds)
    }

    /// Tells steady, tracking, self-induced and noise apart, by rerunning under flat load with and without noise.
    fn classify_reversals(&mut self) -> Option<Verdict> {
        let (reversals, (low, high)) = (self.measures.all_reversals(), self.widest_demand());
        let follows_load = self.value(Measure::Changes) + self.value(Measure::Resizes) > 0.0 && high > 1.25 * low;
        let sound_verdict = if follows_load { Verdict::Tracking } else { Verdict::Steady };
        if reversals < MIN_OSCILLATION_REVERSALS || self.reaction_seconds.is_none() {
            return Some(sound_verdict);
        }
        let flat = self.reversals_under_flat_load(true)?;
        self.measures[Measure::ReversalsFlat] = Some(flat);
        if flat < reversals / 2.0 && high > 1.1 * low {
            return Some(Verdict::Tracking);
        }
        let noiseless = self.reversals_under_flat_load(false)?;
        self.measures[Measure::ReversalsQuiet] = Some(noiseless);
        let hours = self.setup.scenario().timing.measured().seconds() / 3600.0;
        Some(match noiseless >= MIN_OSCILLATION_REVERSALS.max(flat / 3.0) {
            true => Verdict::SelfInduced,
            // A few reversals, under two an hour or eight in all, are normal drift.
            false if reversals < (2.0 * hours).max(2.0 * MIN_OSCILLATION_REVERSALS) => sound_verdict,
            false => Verdict::Noise,
        })
    }

    /// The lowest and highest demand of the service, or of its `[neighbour]` if that moves more.
    fn widest_demand(&self) -> (f64, f64) {
        let scenario = self.setup.scenario();
        let (from, slice) = (scenario.timing.measure_from, scenario.timing.measured() / 500);
        let load_range = |id| {
            let mut load = LoadCursor::new(scenario, id, self.seed);
            let totals = (0..500).map(|nth| load.total(from + slice * nth, from + slice * (nth + 1)));
            totals.fold((f64::INFINITY, 0.0_f64), |(low, high), total| (low.min(total), high.max(total)))
        };
        let others = scenario.service_ids().filter(|&id| !scenario.service(id).is_measured).map(load_range);
        others.fold(self.attribution.demand, |a, b| if b.1 * a.0 > a.1 * b.0 { b } else { a })
    }

    /// The reversals under constant load, scaled to the length of the real run. An unstable controller can rest at its
    /// equilibrium, so the load first steps up to its mean, and measuring starts after that transient.
    fn reversals_under_flat_load(&mut self, noise: bool) -> Option<f64> {
        let measured = self.setup.scenario().timing.measured();
        let reaction_time = Span::nearest(self.reaction_seconds.unwrap_or(0.0));
        let length = measured.min(Span::of_seconds(86_400).max(reaction_time * 3));
        if !self.flat_runs.contains_key(&(length, noise)) {
            let run = self.run_changed(|scenario| {
                self.flatten_loads(scenario, &[(Time::ZERO, 0.6), (Time::ZERO + length / 20, 1.0)]);
                scenario.service_ids().for_each(|id| scenario.service_mut(id).metrics.noise = noise);
                (scenario.timing.measure_from, scenario.timing.end) =
                    (Time::ZERO + length / 4, Time::ZERO + length / 4 + length);
            });
            self.flat_runs.insert((length, noise), run);
        }
        let run = self.flat_runs[&(length, noise)].as_ref()?.of_service(self.setup.scenario().focus);
        Some(run.all_reversals() * measured.seconds() / length.seconds())
    }

    /// Replaces each service's load with `steps`, which are shares of its mean. Also removes the faults, and any variation
    /// in work per request.
    fn flatten_loads(&self, scenario: &mut Scenario, steps: &[(Time, f64)]) {
        let Timing { measure_from, end, .. } = scenario.timing;
        for id in scenario.service_ids() {
            let flat = |think| {
                let total =
                    LoadCursor::of_clients(self.setup.scenario(), id, think, self.seed).total(measure_from, end);
                let points = steps.iter().map(|&(at, share)| (at, share * (total / (end - measure_from).seconds())));
                LoadComponent::of_points(Points { points: points.collect(), between: Interpolation::Hold }, think)
            };
            let service = scenario.service_mut(id);
            service.load = service.think_times().into_iter().map(flat).collect();
            service.workload.work_factor = Points::constant(1.0);
        }
        scenario.faults.clear();
    }
}
