//! [`Simulation`], the public handle with which a caller runs, pauses and resumes one run.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::cluster::Cluster;
use super::cluster_loop::ClusterLoop;
use super::engine::Engine;
use super::service::view::View;
use super::settling::first_counts;
use super::world::World;
use crate::error::{Error, Result};
use crate::measure::cluster_log::ClusterLog;
use crate::measure::outcome::Outcome;
use crate::measure::record::Observers;
use crate::measure::running::RunningTotals;
use crate::measure::timeline::Timeline;
use crate::policy::Policy;
use crate::policy::actions::{Actions, Decision, Interrupt};
use crate::policy::observation::Observation;
use crate::scenario::Scenario;
use crate::scenario::service_id::ServiceId;
use crate::units::Time;

/// One run of a [`crate::Setup`] with one seed. A simulation owns its data, and can be sent to another thread.
///
/// [`Simulation::finish`] runs it to the end. Under a [`Policy::external`], [`Simulation::resume`] runs it from one
/// decision to the next:
///
/// ```
/// use scalesim::{Decision, Engine, Measure, Pause, Policy, Scenario, Setup, Signal, Simulation, Span};
///
/// let scenario = Scenario::load("scenarios/flapping.toml")?; // 470 requests a second
/// let policy = Policy::external(1..=40, Span::of_seconds(30), &[Signal::Rate]);
/// let mut simulation = Simulation::new(&Setup::new(&scenario, &policy)?, Engine::Flow, 1)?;
/// while let Pause::Decision(point) = simulation.resume()? {
///     let rate = point.observation().reading(Signal::Rate).map_or(0.0, |rate| rate.value);
///     point.decide(Decision::recommend((rate / 50.0).ceil() as u32));
/// }
/// assert_eq!(simulation.finish()?.into_measures()[Measure::FinalReplicas], Some(10.0));
/// # Ok::<(), scalesim::Error>(())
/// ```
pub struct Simulation {
    scenario: Arc<Scenario>,
    /// Services that do not affect each other run apart.
    worlds: Vec<World>,
    /// Runs the worlds that are on nodes.
    cluster: Option<ClusterLoop>,
    engine: Engine,
    /// The service that an external policy scales, or else the first.
    subject: ServiceId,
    /// One for each service, if the caller has asked for them.
    timelines: Vec<Timeline>,
}

/// Why a [`Simulation`] has returned to its caller.
#[non_exhaustive]
pub enum Pause<'a> {
    /// An external policy must decide. The simulation does not advance until [`DecisionPoint::decide`] is called.
    Decision(DecisionPoint<'a>),
    /// The simulation has reached the time that was given to [`Simulation::run_until`].
    TimeReached,
    /// The run has ended.
    Finished,
}

/// A decision that an external policy has to make.
pub struct DecisionPoint<'a> {
    view: View<'a>,
    actions: &'a mut Actions,
}

impl DecisionPoint<'_> {
    /// The state that a real controller could observe now.
    pub fn observation(&self) -> Observation<'_> {
        self.view.observation()
    }

    /// The counts that the policy allows.
    pub fn bounds(&self) -> RangeInclusive<u32> {
        self.actions.bounds.min..=self.actions.bounds.max
    }

    /// Asks for a replica count, and returns the count after the policy's bounds and guard are applied.
    pub fn decide(self, decision: Decision) -> u32 {
        self.actions.interrupt = None;
        self.actions.scale(decision)
    }
}

impl Simulation {
    /// Builds the simulation without checks. Only [`Simulation::new`] may call this, because its `Setup` has already
    /// checked the scenario against the policy.
    pub(crate) fn start(scenario: Arc<Scenario>, policy: Arc<Policy>, engine: Engine, seed: u64) -> Self {
        let counts = first_counts(&scenario, &policy, seed);
        let mut cluster = scenario.nodes.as_ref().map(|spec| Cluster::new(&scenario, spec, &policy.nodes, seed));
        let worlds = World::all((&scenario, &policy), engine, seed, &counts, cluster.as_mut());
        let subject = ServiceId(policy.services.iter().position(|it| it.summary.is_external).unwrap_or(0));
        let cluster = cluster.map(|cluster| ClusterLoop::new(cluster, &worlds));
        Self { cluster, worlds, scenario, engine, subject, timelines: Vec::new() }
    }

    /// Call before the first instant.
    pub(crate) fn record_timelines(mut self) -> Self {
        self.timelines =
            self.scenario.measured_ids().map(|_| Timeline::new(Time::ZERO..self.scenario.timing.end)).collect();
        self.worlds.iter_mut().for_each(|world| world.start_observing(&mut self.timelines));
        self
    }

    /// The simulated time.
    pub fn now(&self) -> Time {
        let world = self.worlds.iter().find(|world| world.service_ids().any(|id| id == self.subject));
        let world = world.unwrap_or(&self.worlds[0]);
        self.cluster.as_ref().filter(|_| world.is_on_nodes).map_or(world.now, |cluster| cluster.now)
    }

    /// The totals so far of the service that an external policy scales, or else of the first. They are zero until the
    /// scenario's `measure_from`.
    pub fn totals(&self) -> RunningTotals {
        self.worlds.iter().find_map(|world| world.running_totals(self.subject)).unwrap_or_default()
    }

    /// Runs until the next decision of an external policy, or to the end.
    ///
    /// # Errors
    /// If a script of the policy fails. Every later call gives the same error.
    ///
    /// # Panics
    /// If a [`crate::Controller`] names a wake-up that does not lie ahead.
    pub fn resume(&mut self) -> Result<Pause<'_>> {
        self.run_until(Time::NEVER)
    }

    /// Like [`Simulation::resume`], but also stops at the first instant at or after `time`. That instant is at most
    /// 30 seconds later: a step is never cut short, so stopping changes no result.
    ///
    /// # Errors
    /// If a script of the policy fails.
    pub fn run_until(&mut self, time: Time) -> Result<Pause<'_>> {
        let mut timelines = std::mem::take(&mut self.timelines);
        self.advance(time, &mut timelines);
        self.timelines = timelines;
        self.pause()
    }

    /// Runs to the end, and returns the measures.
    ///
    /// # Errors
    /// If a script of the policy fails, or an external policy still has a decision to make.
    pub fn finish(mut self) -> Result<Outcome> {
        self.resume()?;
        let (scenario, timelines) = (Arc::clone(&self.scenario), std::mem::take(&mut self.timelines));
        Ok(self.run_in_parts(&mut (), 1, &|| Ok(()))?.with_timelines(&scenario, &timelines))
    }

    /// Runs to the end. Observers must be given before the first instant. `progress` is called after each part of the
    /// run, with that part's fraction of the whole.
    pub(crate) fn run(self, observers: &mut dyn Observers, progress: &dyn Fn(f64)) -> Result<Outcome> {
        // A run of the flow engine is over before a progress bar could move.
        let parts = if self.engine == Engine::Flow { 1 } else { 1000 };
        self.run_in_parts(observers, parts, &|| {
            progress(1.0 / parts as f64);
            Ok(())
        })
    }

    /// Like [`Self::run`], in `parts` of equal length. An error from `after_part` ends the run.
    pub(crate) fn run_in_parts(
        mut self,
        observers: &mut dyn Observers,
        parts: i64,
        after_part: &dyn Fn() -> Result<()>,
    ) -> Result<Outcome> {
        self.worlds.iter_mut().for_each(|world| world.start_observing(observers));
        if let Some(ClusterLoop { cluster, .. }) = &mut self.cluster
            && observers.of(ServiceId::FIRST).is_some_and(|observer| observer.reads_cluster())
        {
            cluster.log = Some(ClusterLog::new(&self.scenario));
        }
        let length = self.scenario.timing.end.since_start();
        for parts_left in (0..parts).rev() {
            self.advance(Time::ZERO + length - length / parts * parts_left, observers);
            if let Pause::Decision(_) = self.pause()? {
                return Err(Error::new("an external policy has a decision to make")
                    .remedy("call `Simulation::resume`, and decide at each pause until the run is finished"));
            }
            after_part()?;
        }
        let mut services = Vec::from_iter(self.worlds.into_iter().flat_map(World::into_outcomes));
        services.sort_by_key(|(id, _)| id.0);
        let cluster = self.cluster.map(|ClusterLoop { mut cluster, .. }| {
            let end = self.scenario.timing.end;
            if let Some((log, observer)) = cluster.log.take().zip(observers.of(ServiceId::FIRST)) {
                observer.cluster(&log.finish(end));
            }
            cluster.into_outcome(end)
        });
        Ok(Outcome::new(&self.scenario, services.into_iter().map(|(_, outcome)| outcome).collect(), cluster))
    }

    /// Runs to the end for the observers alone, which saves working out the measures.
    pub(crate) fn observe(mut self, observers: &mut dyn Observers) -> Result<()> {
        self.worlds.iter_mut().for_each(|world| world.start_observing(observers));
        self.advance(Time::NEVER, observers);
        self.pause().map(drop)
    }

    /// Runs each world up to `time`, but none after one that a controller has interrupted.
    fn advance(&mut self, time: Time, observers: &mut dyn Observers) {
        self.cluster.iter_mut().for_each(|cluster| cluster.run_until(time, &mut self.worlds, observers));
        for world in &mut self.worlds {
            if !world.is_on_nodes {
                world.run_until(time, observers);
            }
            if world.is_interrupted() {
                break;
            }
        }
    }

    fn pause(&mut self) -> Result<Pause<'_>> {
        let is_finished = self.worlds.iter().all(|world| world.now >= world.end());
        match self.worlds.iter_mut().find_map(World::interrupted) {
            Some((_, Actions { interrupt: Some(Interrupt::Failed(error)), .. })) => Err(error.clone()),
            Some((view, actions)) => Ok(Pause::Decision(DecisionPoint { view, actions })),
            None if is_finished => Ok(Pause::Finished),
            None => Ok(Pause::TimeReached),
        }
    }
}
