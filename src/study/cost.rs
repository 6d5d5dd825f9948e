//! The figure by which rival policies are ranked for cost. Machine-hours will do only while their pods are of one size.

use serde::{Deserialize, Serialize};

use crate::measure::{Measure, Measures};
use crate::scenario::resources::GIB_PER_CORE;
use crate::scenario::service_id::ServiceId;
use crate::setup::Setup;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CostBasis {
    /// Whether the prices cover everything in which the rivals differ, so that money is the measure.
    pub is_money: bool,
    /// The measure of cost otherwise.
    pub resource: Resource,
}

/// The resource whose hours measure cost. Each takes more into account than the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Resource {
    #[default]
    Machines,
    Cores,
    CoresAndMemory,
}

impl CostBasis {
    /// The basis for some policies in one scenario.
    pub fn of<'a>(rivals: impl IntoIterator<Item = &'a Setup>) -> Self {
        let rivals = Vec::from_iter(rivals);
        let scenario = rivals[0].scenario();
        let difference = |setup: &Setup, id: ServiceId| {
            let (service, first_pod) = (setup.scenario().service(id), scenario.service(id).workload.requests());
            match service.workload.requests() {
                _ if service.runs_on_nodes() => Resource::Machines,
                _ if setup.policy().services[id.0].needs.vpa_limit_mode.is_some() => Resource::CoresAndMemory,
                // An hour of one service's replica is not worth that of another size.
                pod if pod == first_pod && pod == scenario.primary().workload.requests() => Resource::Machines,
                pod if pod.bytes == first_pod.bytes => Resource::Cores,
                _ => Resource::CoresAndMemory,
            }
        };
        let differences = rivals.iter().flat_map(|setup| scenario.measured_ids().map(|id| difference(setup, id)));
        let resource = differences.max().unwrap_or_default();
        // The price of a machine-hour follows a replica's CPU request, and says nothing of its memory.
        let is_money = scenario.prices.resources.is_some()
            || (scenario.has_node_prices() && scenario.services.iter().all(|it| it.runs_on_nodes() || it.is_external))
            || (scenario.prices.machine.is_some() && resource < Resource::CoresAndMemory);
        Self { is_money, resource }
    }

    /// The basis that suits two scenarios at once.
    pub fn with(self, other: Self) -> Self {
        Self { is_money: self.is_money && other.is_money, resource: self.resource.max(other.resource) }
    }

    /// What a run costs. The figure is only for comparing with that of another run.
    pub fn of_run(self, run: &Measures) -> f64 {
        match self.resource {
            _ if self.is_money => run.or_zero(Measure::Cost),
            Resource::Machines => run.or_zero(Measure::MachineHours),
            Resource::Cores => run.or_zero(Measure::CoreHours),
            Resource::CoresAndMemory => run.or_zero(Measure::CoreHours) + run.or_zero(Measure::GibHours) / GIB_PER_CORE,
        }
    }

    /// The measures that show the cost.
    pub fn measures(self) -> &'static [Measure] {
        match self.resource {
            _ if self.is_money => &[Measure::MonthlyCost],
            Resource::Machines => &[Measure::MachineHours],
            Resource::Cores => &[Measure::CoreHours],
            Resource::CoresAndMemory => &[Measure::CoreHours, Measure::GibHours],
        }
    }
}
