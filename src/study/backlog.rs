//! Whether a queue or a stream job has kept up with its input.

use crate::measure::{Measure, Measures};
use crate::scenario::Scenario;

/// Whether some measured service is a queue or a stream job.
pub(super) fn has_queue(scenario: &Scenario) -> bool {
    scenario.services.iter().any(|service| service.is_measured && service.workload.as_queue().is_some())
}

/// The mean number of items that arrive per second.
pub(super) fn mean_load(scenario: &Scenario, run: &Measures) -> f64 {
    run.or_zero(Measure::Offered) / scenario.timing.measured().seconds()
}

/// The items per second that the workload does at its widest.
pub(super) fn peak_throughput(scenario: &Scenario, run: &Measures) -> f64 {
    let workload = &scenario.primary().workload;
    workload.effective_workers(run.or_zero(Measure::PeakReady).round() as u32) * workload.capacity
}

/// Whether the run ends with a backlog, and even at its widest does less than arrives on average.
pub(super) fn never_catches_up(scenario: &Scenario, run: &Measures) -> bool {
    run.or_zero(Measure::BehindSeconds) > 0.0
        && peak_throughput(scenario, run) < mean_load(scenario, run) * (1.0 - 1e-9)
}

/// Whether the run ends with a backlog of over a minute's input. Less is normal for a busy queue.
pub(super) fn ends_behind(scenario: &Scenario, run: &Measures) -> bool {
    let normal_seconds = 60.0 + scenario.primary().workload.service_seconds();
    run.or_zero(Measure::BehindSeconds) > 0.0
        && run.or_zero(Measure::Pending) > mean_load(scenario, run) * normal_seconds
}
