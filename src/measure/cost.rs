//! The cost of a service that is not on nodes, priced by what its replicas request, and the monthly cost of any run.

use super::{Measure, Measures};
use crate::scenario::Scenario;
use crate::scenario::service::ServiceSpec;
use crate::units::{Span, significant};

const HOURS_PER_MONTH: f64 = 730.0;

/// A length of time in months.
pub(crate) fn months(length: Span) -> f64 {
    length.seconds() / 3600.0 / HOURS_PER_MONTH
}

pub(super) fn add_monthly(scenario: &Scenario, measures: &mut Measures) {
    measures[Measure::MonthlyCost] = measures[Measure::Cost].map(|cost| cost / months(scenario.timing.measured()));
}

/// `None` if the scenario has no prices.
pub(super) fn of_replicas(
    Scenario { prices, .. }: &Scenario,
    service: &ServiceSpec,
    measures: &Measures,
) -> Option<f64> {
    let [machine_hours, replica_hours, core_hours, gib_hours] =
        [Measure::MachineHours, Measure::ReplicaHours, Measure::CoreHours, Measure::GibHours]
            .map(|measure| measures.or_zero(measure));
    if let Some(resources) = prices.resources {
        return Some(resources.of(core_hours, gib_hours));
    }
    let (price, priced_cores) = prices.machine.zip(service.priced_cores)?;
    let relative_size = if replica_hours > 0.0 { core_hours / (replica_hours * priced_cores) } else { 1.0 };
    // Requests are kept in millionths of a core. Rounding makes a replica of the priced size exactly 1.
    Some(price * machine_hours * significant(relative_size, 5))
}
