//! The simplest baseline for any policy: a fleet of fixed size.

use super::backlog::{ends_behind, mean_load, never_catches_up};
use crate::bisect::smallest;
use crate::error::Result;
use crate::measure::{Measure, Measures};
use crate::policy::Policy;
use crate::policy::bounds::Bounds;
use crate::scenario::{MAX_REPLICAS, Scenario};
use crate::setup::Setup;
use crate::sim::engine::Engine;
use crate::sim::simulation::Simulation;

/// Replaces the policy with a fixed count of `replicas` from the start.
pub(super) fn make_fixed(scenario: &mut Scenario, policy: &mut Policy, replicas: u32) {
    policy.name = format!("fixed at {replicas}");
    policy.remove_controllers(Bounds::exactly(replicas));
    start_with(scenario, replicas);
}

/// Has the primary service start with `replicas`, on nodes that have room for them.
pub(super) fn start_with(scenario: &mut Scenario, replicas: u32) {
    scenario.service_mut(scenario.focus).workload.replicas = Some(replicas);
    let pod = scenario.primary().workload.requests();
    if let Some(pool) = &mut scenario.nodes {
        let needed = pool.nodes_for(replicas, pod).min(pool.max);
        pool.count = pool.count.map(|count| count.max(needed));
    }
}

fn run(setup: &Setup, replicas: u32, seed: u64) -> Result<Measures> {
    let setup = setup.changed(|scenario, policy| make_fixed(scenario, policy, replicas))?;
    Ok(Simulation::new(&setup, Engine::Flow, seed)?.finish()?.into_measures())
}

/// For a queue workload, adds to `measures` the smallest fixed width that keeps up on the same traffic, and the hours
/// saved against it. The search takes several runs, so it always uses the `flow` engine.
pub(crate) fn add_fixed_width_measures(setup: &Setup, seed: u64, measures: &mut Measures) {
    let (scenario, workload) = (setup.scenario(), &setup.scenario().primary().workload);
    if workload.as_queue().is_none() {
        return;
    }
    let value = Measures::or_zero;
    let budget_seconds = scenario.primary().slo.lag.map_or(value(measures, Measure::MaxLag), |budget| budget.seconds());
    let load = mean_load(scenario, measures);
    let peak_width = value(measures, Measure::PeakReady);
    // Bounds the search, since a fault can make every width miss the lag budget.
    let max_width = ((4.0 * peak_width).max(30.0 * load / workload.capacity) as u32).clamp(16, MAX_REPLICAS);
    let found = smallest(peak_width as u32, max_width, |width| {
        if workload.effective_workers(width) * workload.capacity < load * (1.0 - 1e-9) {
            return None;
        }
        let fixed = run(setup, width, seed).ok()?;
        // Letting work expire must not count as keeping the lag down.
        let keeps_up = value(&fixed, Measure::ErrorRate) <= value(measures, Measure::ErrorRate) + 1e-9;
        (keeps_up && value(&fixed, Measure::MaxLag) <= budget_seconds + 1e-6).then_some(fixed)
    });
    if let Some((_, fixed)) = found {
        measures[Measure::FixedWidth] = fixed[Measure::PeakReady];
        let saved = value(&fixed, Measure::MachineHours) - value(measures, Measure::MachineHours);
        // Hours that are saved by leaving the work undone are no saving.
        let leaves_more = value(measures, Measure::UnservedRate) > value(&fixed, Measure::UnservedRate) + 0.05;
        let leaves_work = never_catches_up(scenario, measures) || (ends_behind(scenario, measures) && leaves_more);
        measures[Measure::HoursSaved] = Some(if leaves_work { saved.min(0.0) } else { saved });
    }
}
