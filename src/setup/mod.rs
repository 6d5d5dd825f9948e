//! Combines a scenario and a policy: fits each service to its policy, and reports problems with the combination.

pub(crate) mod binding;
mod cluster;
pub(crate) mod dependencies;
mod fitting;
pub(crate) mod limits;
mod warnings;

use std::sync::Arc;

use crate::error::{Diagnostic, Result, WithNotes};
use crate::policy::Policy;
use crate::policy::service::ServicePolicy;
use crate::scenario::Scenario;
use crate::scenario::service_id::ServiceId;
use crate::sim::engine::Engine;
use crate::sim::simulation::Simulation;

/// A scenario and a policy that fit together. Every [`Simulation`] starts from one, and a clone is cheap.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The scenario after fitting, with the policy's pod requests, metric sampling and proxy applied.
    scenario: Arc<Scenario>,
    /// The policy, extended to have an entry for every service.
    policy: Arc<Policy>,
    has_few_requests: bool,
    /// The scenario under each plausible set of its uncertain figures, after fitting. Empty if nothing is uncertain.
    draws: Vec<Arc<Scenario>>,
}

impl Setup {
    /// Checks the scenario and the policy against each other, and fits the scenario to the policy.
    ///
    /// # Errors
    /// If they do not fit together, as when the policy reads a custom metric that the scenario does not explain, or
    /// if the run would have too many steps.
    pub fn new(scenario: &Scenario, policy: &Policy) -> Result<Self> {
        Self::fit(scenario.clone(), policy.clone(), &mut Vec::new())
    }

    /// Like [`Setup::new`], and also returns the warnings that the command would print about the two together.
    ///
    /// # Errors
    /// As for [`Setup::new`].
    pub fn with_warnings(scenario: &Scenario, policy: &Policy) -> Result<(Self, Vec<String>)> {
        let mut notes = Vec::new();
        let value = Self::with_notes(scenario.clone(), policy.clone(), &mut notes)?;
        Ok(WithNotes { value, notes }.with_warnings())
    }

    /// Like [`Setup::new`], but also adds warnings and facts for the user to `notes`.
    pub(crate) fn with_notes(scenario: Scenario, policy: Policy, notes: &mut Vec<Diagnostic>) -> Result<Self> {
        let setup = Self::fit(scenario, policy, notes)?;
        for id in setup.scenario.measured_ids() {
            let Self { scenario, policy, .. } = setup.focused_on(id);
            notes.extend(warnings::about_service(&scenario, &policy));
        }
        notes.extend(cluster::notes(&setup.scenario, &setup.policy));
        Ok(setup)
    }

    fn fit(mut scenario: Scenario, mut policy: Policy, notes: &mut Vec<Diagnostic>) -> Result<Self> {
        let draws = std::mem::take(&mut scenario.draws);
        let mut fit = |scenario: &mut Scenario, notes: &mut Vec<Diagnostic>| {
            fitting::apply_policy(scenario, &mut policy, notes).and_then(|()| limits::check_length(scenario, &policy))
        };
        fit(&mut scenario, notes)?;
        let fit_draw = |mut draw: Scenario| fit(&mut draw, &mut Vec::new()).map(|()| Arc::new(draw));
        Ok(Self {
            draws: draws.into_iter().map(fit_draw).collect::<Result<_>>()?,
            has_few_requests: limits::has_few_requests(&scenario, &policy),
            scenario: Arc::new(scenario),
            policy: Arc::new(policy),
        })
    }

    pub(crate) fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    pub(crate) fn policy(&self) -> &Policy {
        &self.policy
    }

    pub(crate) fn draw_count(&self) -> usize {
        self.draws.len()
    }

    /// The index of the draw that a seed runs. Seed 1 runs the first, and further seeds take the draws in turn.
    pub(crate) fn draw_of(&self, seed: u64) -> Option<usize> {
        let count = self.draws.len() as u64;
        Some(((seed.checked_rem(count)? + count - 1) % count) as usize)
    }

    /// The setup that a seed runs, in which nothing is uncertain.
    pub(crate) fn for_seed(&self, seed: u64) -> Self {
        let scenario = self.draw_of(seed).map_or(&self.scenario, |draw| &self.draws[draw]);
        let (scenario, policy) = (Arc::clone(scenario), Arc::clone(&self.policy));
        Self { scenario, policy, has_few_requests: self.has_few_requests, draws: Vec::new() }
    }

    /// A copy that stays in the `flow` engine however few its requests, for a search that makes thousands of runs.
    pub(crate) fn always_in_flow(self) -> Self {
        Self { has_few_requests: false, ..self }
    }

    /// The engine that does the work when `wanted` is asked for. Rates and formulas cannot follow a policy that reacts to a
    /// handful of requests, and following each of so few is quick, so such a run always uses `request`. So does a run
    /// in which each item gets a replica of its own.
    pub(crate) fn engine_for(&self, wanted: Engine) -> Engine {
        if self.has_few_requests || self.runs_jobs() { Engine::Request } else { wanted }
    }

    /// Whether some service starts a replica for each item.
    pub(crate) fn runs_jobs(&self) -> bool {
        self.policy.services.iter().any(ServicePolicy::runs_jobs)
    }

    /// The same setup, with another service as the one that `primary` gives.
    pub(crate) fn focused_on(&self, focus: ServiceId) -> Self {
        if focus == self.scenario.focus {
            return self.clone();
        }
        let refocus = |scenario: &Arc<Scenario>| Arc::new(Scenario { focus, ..Scenario::clone(scenario) });
        Self {
            scenario: refocus(&self.scenario),
            policy: Arc::new(Policy { focus, ..self.policy().clone() }),
            has_few_requests: self.has_few_requests,
            draws: self.draws.iter().map(refocus).collect(),
        }
    }

    /// A copy with `change` applied, checked and fitted again. The original policy's changes to the scenario remain, so
    /// a replacement policy runs with the same pod requests and the same proxy.
    pub(crate) fn changed(&self, change: impl Fn(&mut Scenario, &mut Policy)) -> Result<Self> {
        let changed = |scenario: &Arc<Scenario>| {
            let (mut scenario, mut policy) = (Scenario::clone(scenario), self.policy().clone());
            change(&mut scenario, &mut policy);
            (scenario, policy)
        };
        let (mut scenario, policy) = changed(&self.scenario);
        scenario.draws = self.draws.iter().map(|draw| changed(draw).0).collect();
        Self::fit(scenario, policy, &mut Vec::new())
    }

    /// The requests that an engine must simulate one by one in a run, or an error if they are too many.
    pub(crate) fn simulated_requests(&self, engine: Engine, seed: u64) -> Result<f64> {
        match self.engine_for(engine) {
            Engine::Flow => Ok(0.0),
            Engine::Request => limits::count_requests(&self.scenario, &self.policy, seed),
        }
    }
}

impl Simulation {
    /// A simulation at t = 0, before the first decision. The same setup, engine and seed always give the same run. If the
    /// scenario has an `[uncertainty]`, the seed also chooses the draw.
    ///
    /// # Errors
    /// If the run is too large for the engine.
    pub fn new(setup: &Setup, engine: Engine, seed: u64) -> Result<Self> {
        let setup = setup.for_seed(seed);
        setup.simulated_requests(engine, seed)?;
        let engine = setup.engine_for(engine);
        Ok(Self::start(setup.scenario, setup.policy, engine, seed))
    }

    /// Like [`Simulation::new`], and the [`crate::Outcome`] has a timeline of each service.
    ///
    /// # Errors
    /// If the run is too large for the engine.
    pub fn with_timelines(setup: &Setup, engine: Engine, seed: u64) -> Result<Self> {
        Self::new(setup, engine, seed).map(Self::record_timelines)
    }
}
