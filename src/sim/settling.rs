//! Finds the count that a service starts with when the scenario gives none: the one at which its policy would hold the
//! first load.
//!
//! A short `flow` run with the count pinned shows whether the policy would add replicas, remove some or leave them.
//! Bisection finds the counts that it would leave. Of those, the run starts with the nearest to what the policy asks for
//! when it has a fleet at the default utilisation.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::engine::Engine;
use super::traffic::LoadFactors;
use super::world::World;
use crate::bisect::smallest;
use crate::policy::Policy;
use crate::policy::actions::Actions;
use crate::policy::bounds::Bounds;
use crate::policy::controller::{Controller, ControllerFactory};
use crate::policy::observation::Observation;
use crate::policy::service::PolicySummary;
use crate::scenario::Scenario;
use crate::scenario::call_graph::CallGraph;
use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::metrics::Signal;
use crate::scenario::points::Points;
use crate::scenario::service::ServiceSpec;
use crate::scenario::service_id::ServiceId;
use crate::units::{Span, Time, round_up};

/// The utilisation that a service starts at if its policy has no preference.
const DEFAULT_UTILISATION: f64 = 0.7;

/// The replica count of each service at t = 0.
pub(super) fn first_counts(scenario: &Scenario, policy: &Policy, seed: u64) -> Vec<u32> {
    let rates = LoadCursor::first_rates(scenario, seed);
    let given_or_default = |id: ServiceId| {
        scenario.service(id).workload.replicas.unwrap_or_else(|| default_count(scenario, policy, id, rates[id.0]))
    };
    let mut counts = Vec::from_iter(scenario.service_ids().map(given_or_default));
    for id in scenario.service_ids().filter(|&id| scenario.service(id).workload.replicas.is_none()) {
        let Some(scaler) = &policy.services[id.0].scaler else { continue };
        // A rule may read the neighbour's signals. No other service is needed to see what the policy would do.
        let needed = if scenario.has_neighbour() { 0..2 } else { id.0..id.0 + 1 };
        let (services, summary) = (&scenario.services[needed.clone()], &policy.services[id.0].summary);
        let trial = Trial {
            scenario: Arc::new(frozen(scenario, services, &rates[needed.clone()], summary)),
            policy: Policy {
                services: policy.services[needed.clone()].into(),
                focus: ServiceId::FIRST,
                ..policy.clone()
            },
            id: ServiceId(id.0 - needed.start),
            scaler,
            counts: &counts[needed],
            tried: RefCell::default(),
        };
        counts[id.0] = trial.settled_count(rates[id.0]);
    }
    counts
}

/// The count at which `rate` keeps a service at the default utilisation, within its policy's bounds.
pub(crate) fn default_count(scenario: &Scenario, policy: &Policy, id: ServiceId, rate: f64) -> u32 {
    let for_load = round_up(rate / (DEFAULT_UTILISATION * scenario.service(id).capacity_with_calls()));
    // A service that no policy scales would otherwise have no replica when its load comes.
    let at_least = u32::from(scenario.names_services && !policy.services[id.0].summary.scales);
    policy.services[id.0].bounds.clamp(for_load.max(at_least))
}

/// A deterministic scenario that holds some services as they are at t = 0, for long enough that a policy settles.
fn frozen(scenario: &Scenario, services: &[Arc<ServiceSpec>], rates: &[f64], summary: &PolicySummary) -> Scenario {
    let mut frozen = Scenario {
        services: services.into(),
        graph: CallGraph::without_calls(services.len()),
        focus: ServiceId::FIRST,
        faults: Vec::new(),
        nodes: None,
        ..scenario.clone()
    };
    let length = (summary.interval * 40).max(summary.scale_up_delay * 4).min(Span::of_seconds(7 * 86_400));
    // Only the policy's decisions matter, so nothing is measured.
    [frozen.timing.measure_from, frozen.timing.end] = [Time::ZERO + length; 2];
    frozen.timing.calendar.is_stopped = true;
    for id in frozen.service_ids() {
        let service = frozen.service_mut(id);
        service.count_calls_as_own_time();
        service.set_load(Points::constant(rates[id.0]));
        (service.metrics.noise, service.placement, service.slo.latency) = Default::default();
        let workload = &mut service.workload;
        workload.work_factor = Points::constant(LoadFactors::initial(workload, 1).work_factor);
        (workload.readiness, workload.memory.limit, workload.age) = (None, None, None);
        workload.memory.growth = 0.0;
    }
    frozen
}

/// Dry runs of one service's scaler, each at a fixed count.
struct Trial<'a> {
    scenario: Arc<Scenario>,
    policy: Policy,
    id: ServiceId,
    scaler: &'a Arc<dyn ControllerFactory>,
    /// The count of each service so far.
    counts: &'a [u32],
    /// The answers of [`Self::wanted`] so far, since the searches try some counts more than once.
    tried: RefCell<BTreeMap<u32, u32>>,
}

impl Trial<'_> {
    fn settled_count(&self, rate: f64) -> u32 {
        let (bounds, default) = (self.policy.services[self.id.0].bounds, self.counts[self.id.0]);
        // With no replicas most signals have no value, and a policy that has no opinion seems to hold.
        let min = bounds.clamp(u32::from(rate > 0.0));
        let first_from = |from: u32, passes: &dyn Fn(Ordering) -> bool| {
            let attempt = |nth: u32| {
                let count = from + nth - 1;
                passes(self.wanted(count).cmp(&count)).then_some(())
            };
            let guess = default.saturating_sub(from) + 1;
            smallest(guess, bounds.max - from + 1, attempt).map(|(nth, ())| from + nth - 1)
        };
        let Some(lowest) = first_from(min, &Ordering::is_le) else { return bounds.max };
        let Some(too_many) = first_from(lowest, &Ordering::is_lt) else { return default.max(lowest) };
        let highest = too_many.saturating_sub(1).max(lowest);
        // A policy that would never add replicas also holds counts that cannot serve the load.
        let enough = round_up(rate / self.scenario.service(self.id).workload.capacity);
        self.wanted(default).max(enough).clamp(lowest, highest)
    }

    /// The count that the policy wants when it has `count` replicas.
    fn wanted(&self, count: u32) -> u32 {
        *self.tried.borrow_mut().entry(count).or_insert_with(|| self.dry_run(count))
    }

    fn dry_run(&self, count: u32) -> u32 {
        let dry_run = DryRunFactory {
            scaler: Arc::clone(self.scaler),
            from: Time::ZERO + self.scenario.timing.end.since_start() / 2,
            wanted: Arc::new(AtomicU32::new(count)),
        };
        let wanted = Arc::clone(&dry_run.wanted);
        let mut policy = self.policy.clone();
        policy.services.iter_mut().for_each(|service| service.controllers.clear());
        policy.services[self.id.0].controllers.push(Arc::new(dry_run));
        let mut counts = self.counts.to_vec();
        counts[self.id.0] = count;
        let worlds = World::all((&self.scenario, &Arc::new(policy)), Engine::Flow, 0, &counts, None);
        worlds.into_iter().for_each(|mut world| world.run_until(Time::NEVER, &mut ()));
        wanted.load(Relaxed)
    }
}

/// Makes a [`DryRun`] of a scaler.
struct DryRunFactory {
    scaler: Arc<dyn ControllerFactory>,
    from: Time,
    wanted: Arc<AtomicU32>,
}

impl ControllerFactory for DryRunFactory {
    fn start(&self) -> Box<dyn Controller + Send> {
        Box::new(DryRun { scaler: self.scaler.start(), from: self.from, wanted: Arc::clone(&self.wanted) })
    }
}

/// A scaler whose decisions are noted and never carried out.
struct DryRun {
    scaler: Box<dyn Controller + Send>,
    /// Earlier decisions do not count, since a backlog or an alarm takes time to build.
    from: Time,
    /// The count of the last decision that would have changed it.
    wanted: Arc<AtomicU32>,
}

impl Controller for DryRun {
    fn signals(&self) -> Vec<Signal> {
        self.scaler.signals()
    }

    fn wake(&mut self, seen: &Observation<'_>, _: &mut Actions) -> Time {
        let mut actions = Actions::new(Bounds { min: 0, max: u32::MAX });
        let next = self.scaler.wake(seen, &mut actions);
        let wanted = actions.decision.map_or(seen.desired, |decision| decision.eventual());
        if seen.now >= self.from && wanted != seen.desired {
            self.wanted.store(wanted, Relaxed);
        }
        next
    }
}
