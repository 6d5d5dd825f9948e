//! How much a service must survive: to be safe, and for a saving to be suggested.

use crate::study::stress::axis::Axis;

/// A service that survives less than this sudden rise is at risk, unless the user asks for another.
const LEAST_SURGE: f64 = 0.1;
/// A saving must leave room for this sudden rise, unless the user asks for another.
const SURGE_AFTER_SAVING: f64 = 0.5;

#[derive(Clone, Copy)]
pub(crate) struct Margins {
    /// The share by which traffic grows each month.
    pub monthly_growth: f64,
    /// How far the review looks ahead.
    pub months: u32,
    /// The sudden rise that the user wants every service to survive, as a share of the load.
    pub surge: Option<f64>,
}

impl Margins {
    /// The factor by which traffic grows in some months.
    pub fn growth_in(self, months: u32) -> f64 {
        libm::pow(1.0 + self.monthly_growth, months.into())
    }

    /// The months until traffic has grown by a factor. `None` if it does not grow.
    pub fn months_until(self, factor: f64) -> Option<f64> {
        (self.monthly_growth > 0.0).then(|| (libm::log(factor) / libm::log(1.0 + self.monthly_growth)).max(0.0))
    }

    /// A service that survives less than one of these is at risk.
    pub fn least(self) -> [(Axis, f64); 2] {
        [(Axis::Growth, self.growth_in(self.months)), (Axis::Step, 1.0 + self.surge.unwrap_or(LEAST_SURGE))]
    }

    /// A saving must keep each of these, or as much of it as the service survives today.
    pub fn kept_by_a_saving(self) -> [(Axis, f64); 5] {
        [
            (Axis::Growth, self.growth_in(2 * self.months)),
            (Axis::Step, 1.0 + self.surge.unwrap_or(SURGE_AFTER_SAVING)),
            (Axis::CreateOutage, 600.0),
            (Axis::ReplicaLoss, 0.25),
            (Axis::ZoneLoss, 1.0),
        ]
    }
}
