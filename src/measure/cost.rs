//! What a service costs: its nodes if it runs on nodes, and otherwise what its replicas request.

use super::{Measure, Measures};
use crate::scenario::Scenario;
use crate::scenario::service::ServiceSpec;
use crate::units::significant;

pub(crate) const HOURS_PER_MONTH: f64 = 730.0;

/// Adds the measures of cost, which have no value if the scenario has no prices.
pub(super) fn add(scenario: &Scenario, service: &ServiceSpec, measures: &mut Measures) {
    let measured_hours = scenario.timing.measured().seconds() / 3600.0;
    measures[Measure::Cost] = cost(scenario, service, measures);
    measures[Measure::MonthlyCost] = measures[Measure::Cost].map(|cost| cost * HOURS_PER_MONTH / measured_hours);
}

fn cost(Scenario { prices, nodes, .. }: &Scenario, service: &ServiceSpec, measures: &Measures) -> Option<f64> {
    let [machine_hours, replica_hours, core_hours, gib_hours] =
        [Measure::MachineHours, Measure::ReplicaHours, Measure::CoreHours, Measure::GibHours]
            .map(|measure| measures.or_zero(measure));
    match (nodes.as_ref().filter(|_| service.runs_on_nodes), prices.resources) {
        (Some(pool), resources) => {
            prices.machine.or(resources.map(|it| it.per_hour(pool.size))).map(|price| price * machine_hours)
        }
        (None, Some(resources)) => Some(resources.of(core_hours, gib_hours)),
        (None, None) => {
            let (price, priced_cores) = prices.machine.zip(service.priced_cores)?;
            let relative_size = if replica_hours > 0.0 { core_hours / (replica_hours * priced_cores) } else { 1.0 };
            // Requests are kept in millionths of a core. Rounding makes a replica of the priced size exactly 1.
            Some(price * machine_hours * significant(relative_size, 5))
        }
    }
}
