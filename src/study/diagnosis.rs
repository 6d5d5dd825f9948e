//! Diagnoses why the replica count behaved as it did, by rerunning the scenario with one factor changed. The diagnosis
//! uses only the results of runs, and its own experiments use the `flow` engine.

use super::backlog::{ends_behind, never_catches_up};
use super::reaction_time::ReactionTime;
use crate::measure::attribution::Attribution;
use crate::measure::verdict::Verdict;
use crate::measure::{Measure, Measures};
use crate::scenario::Scenario;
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
    measures: &'a mut Measures,
}

/// Adds the verdict to `measures`, with the results of the experiments behind it.
pub(super) fn diagnose(setup: &Setup, seed: u64, attribution: &Attribution<'_>, measures: &mut Measures) {
    let reaction_time = ReactionTime::of(setup, measures.or_zero(Measure::PeakReady) as u32);
    let mut diagnoser = Diagnoser {
        setup,
        seed,
        attribution,
        reaction_seconds: reaction_time.map(|it| it.total().seconds()),
        measures,
    };
    measures.verdict = diagnoser.verdict();
}

/// A script can fail under an experiment's conditions though the real run succeeded. The methods then return `None`,
/// and the run has no verdict.
impl Diagnoser<'_> {
    fn verdict(&mut self) -> Option<Verdict> {
        Some(match () {
            () if self.is_ratchet() => Verdict::Ratchet,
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

    fn experiment(&self, change: impl Fn(&mut Scenario)) -> Option<Measures> {
        let setup = self.setup.changed(|scenario, _| change(scenario)).ok()?;
        Some(Simulation::new(&setup, Engine::Flow, self.seed).ok()?.finish().ok()?.into_measures())
    }

    /// Whether over a quarter of the peak fleet was destroyed while creates failed, and the fleet then fell short.
    fn is_ratchet(&self) -> bool {
        self.value(Measure::Destroyed) > 0.25 * self.value(Measure::PeakReady)
            && self.attribution.creates_blocked_seconds > 0.0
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
        let most_served = f64::from(bounds.max) * self.setup.scenario().primary().workload.capacity;
        let share = (most_served / self.mean_rate()).min(1.0) / 30.0;
        let light = self.experiment(|scenario| {
            self.flatten_loads(scenario, &[(Time::ZERO, share)]);
            let service = scenario.service_mut(scenario.focus);
            (service.workload.replicas, service.metrics.noise) = (None, false);
        })?;
        Some(is_pinned(&light))
    }

    /// Whether demand beyond what the maximum can serve explains a good part of the harm.
    fn is_overloaded(&self) -> bool {
        let (beyond, scenario) = (self.attribution.share_beyond_maximum(), self.setup.scenario());
        let loss = self.value(Measure::ErrorRate);
        let is_late = self.value(Measure::OverBudgetSeconds) > 0.0 || ends_behind(scenario, self.measures);
        beyond > 1e-3
            && (is_late
                || (loss > 1e-3
                    && beyond > loss / 3.0
                    && self.value(Measure::FailedAtMax) > self.value(Measure::Failed) / 2.0))
    }

    /// Whether even routing would remove most of the unserved work, or most of the reversals.
    fn is_skew(&mut self) -> Option<bool> {
        // Where there is no skew to remove, the experiment would only repeat the run.
        if self.setup.scenario().primary().workload.skew.is_none() {
            return Some(false);
        }
        let even = self.experiment(|scenario| scenario.service_mut(scenario.focus).workload.skew = None)?;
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

    /// The lowest and highest demand of the service whose demand moves most.
    fn widest_demand(&self) -> (f64, f64) {
        let scenario = self.setup.scenario();
        let (from, slice) = (scenario.timing.measure_from, scenario.timing.measured() / 500);
        let load_range = |id| {
            let mut load = LoadCursor::new(scenario, id, self.seed);
            let totals = (0..500).map(|nth| load.total(from + slice * nth, from + slice * (nth + 1)));
            totals.fold((f64::INFINITY, 0.0_f64), |(low, high), total| (low.min(total), high.max(total)))
        };
        let others = scenario.service_ids().filter(|&id| id != scenario.focus).map(load_range);
        others.fold(self.attribution.demand, |a, b| if b.1 * a.0 > a.1 * b.0 { b } else { a })
    }

    fn mean_rate(&self) -> f64 {
        self.value(Measure::Offered) / self.setup.scenario().timing.measured().seconds()
    }

    /// The reversals under constant load, scaled to the length of the real run. An unstable controller can rest at its
    /// equilibrium, so the load first steps up to its mean, and measuring starts after that transient.
    fn reversals_under_flat_load(&self, noise: bool) -> Option<f64> {
        let measured = self.setup.scenario().timing.measured();
        let reaction_time = Span::nearest(self.reaction_seconds.unwrap_or(0.0));
        let length = measured.min(Span::of_seconds(86_400).max(reaction_time * 3));
        let run = self.experiment(|scenario| {
            self.flatten_loads(scenario, &[(Time::ZERO, 0.6), (Time::ZERO + length / 20, 1.0)]);
            scenario.service_ids().for_each(|id| scenario.service_mut(id).metrics.noise = noise);
            (scenario.timing.measure_from, scenario.timing.end) =
                (Time::ZERO + length / 4, Time::ZERO + length / 4 + length);
        })?;
        Some(run.all_reversals() * measured.seconds() / length.seconds())
    }

    /// Replaces each service's load with `steps`, which are shares of its mean. Also removes the faults, and any variation
    /// in work per request.
    fn flatten_loads(&self, scenario: &mut Scenario, steps: &[(Time, f64)]) {
        let Timing { measure_from, end, .. } = scenario.timing;
        for id in scenario.service_ids() {
            let mean = LoadCursor::new(self.setup.scenario(), id, self.seed).total(measure_from, end)
                / (end - measure_from).seconds();
            let points = steps.iter().map(|&(at, share)| (at, share * mean)).collect();
            let service = scenario.service_mut(id);
            service.set_load(Points { points, between: Interpolation::Hold });
            service.workload.work_factor = Points::constant(1.0);
        }
        scenario.faults.clear();
    }
}
