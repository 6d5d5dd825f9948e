//! What a scenario's machines, cores and memory cost.

use super::resources::Resources;

#[derive(Clone, Debug, Default)]
pub(crate) struct Prices {
    /// The price of a machine-hour.
    pub machine: Option<f64>,
    pub resources: Option<ResourcePrices>,
    pub currency: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ResourcePrices {
    pub core_hour: f64,
    pub gib_hour: f64,
}

impl ResourcePrices {
    pub fn of(self, core_hours: f64, gib_hours: f64) -> f64 {
        self.core_hour * core_hours + self.gib_hour * gib_hours
    }

    pub fn per_hour(self, size: Resources) -> f64 {
        self.of(size.cores(), size.gib())
    }
}
