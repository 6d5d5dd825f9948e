//! The simplest baseline for any policy: a fleet of fixed size.

use super::backlog::{ends_behind, mean_load, never_catches_up};
use crate::bisect::smallest;
use crate::error::Result;
use crate::measure::{Measure, Measures};
use crate::policy::Policy;
use crate::policy::bounds::Bounds;
use crate::scenario::service_id::ServiceId;
use crate::scenario::{MAX_REPLICAS, Scenario};
use crate::setup::Setup;
use crate::sim::engine::Engine;
use crate::sim::simulation::Simulation;

/// Gives each of some services a fixed count from the start, in place of its policy.
pub(super) fn make_fixed(scenario: &mut Scenario, policy: &mut Policy, counts: &[(ServiceId, u32)]) {
    policy.name = format!("fixed at {}", Vec::from_iter(counts.iter().map(|it| it.1.to_string())).join("+"));
    for &(id, replicas) in counts {
        policy.remove_controllers(id, Bounds::exactly(replicas));
        start_with(scenario, id, replicas);
    }
}

/// Has a service start with `replicas`, on nodes that have room for them.
pub(super) fn start_with(scenario: &mut Scenario, id: ServiceId, replicas: u32) {
    let service = scenario.service_mut(id);
    service.workload.replicas = Some(replicas);
    let (pod, placement) = (service.workload.requests(), service.placement.clone());
    let Some(cluster) = &mut scenario.nodes else { return };
    if let Some((pool, room)) = placement.first_type(cluster).map(|it| (it.pool, it.allocatable())) {
        let (pool, needed) =
            (&mut cluster.pools[pool], u64::from(replicas).div_ceil(pod.count_fitting_in(room).max(1)));
        pool.count = pool.count.map(|count| count.max((needed as u32).min(pool.limits.nodes)));
    }
}

/// The measures of the service in focus at a fixed count.
fn run(setup: &Setup, replicas: u32, seed: u64) -> Result<Measures> {
    let id = setup.scenario().focus;
    let setup = setup.changed(|scenario, policy| make_fixed(scenario, policy, &[(id, replicas)]))?;
    Ok(Simulation::new(&setup, Engine::Flow, seed)?.finish()?.into_measures().of_service(id).clone())
}

/// For each queue, adds to `measures` the smallest fixed width that keeps up on the same traffic, and the hours saved
/// against it. The search takes several runs, so it always uses the `flow` engine. A vertex of a stream job of several
/// has no width of its own to compare, since the others' rescales would still pause it.
pub(crate) fn add_fixed_width_measures(setup: &Setup, seed: u64, measures: &mut Measures) {
    let scenario = setup.scenario();
    let is_vertex = |id| scenario.graph.stream_jobs().iter().any(|vertices| vertices.contains(&id));
    for id in scenario.measured_ids().filter(|&id| scenario.service(id).workload.as_queue().is_some() && !is_vertex(id))
    {
        add_for_queue(&setup.focused_on(id), seed, measures.of_service_mut(id));
    }
}

fn add_for_queue(setup: &Setup, seed: u64, measures: &mut Measures) {
    let (scenario, workload) = (setup.scenario(), &setup.scenario().primary().workload);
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
