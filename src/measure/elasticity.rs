//! SPEC's measures of elasticity: the ready replicas against the fewest that could serve the load.

use super::{Measure, Measures};

#[derive(Default)]
pub(super) struct Elasticity {
    seconds: f64,
    /// In replica-seconds.
    shortfall: f64,
    surplus: f64,
    seconds_short: f64,
    seconds_over: f64,
    /// Supply and demand in the last step.
    last: Option<(u32, u32)>,
    /// Replicas that supply has moved, less those that demand has.
    moved: f64,
}

impl Elasticity {
    pub fn step(&mut self, seconds: f64, supply: u32, demand: u32) {
        self.seconds += seconds;
        self.shortfall += f64::from(demand.saturating_sub(supply)) * seconds;
        self.surplus += f64::from(supply.saturating_sub(demand)) * seconds;
        self.seconds_short += if supply < demand { seconds } else { 0.0 };
        self.seconds_over += if supply > demand { seconds } else { 0.0 };
        if let Some(last) = self.last.replace((supply, demand)) {
            self.moved += f64::from(supply.abs_diff(last.0)) - f64::from(demand.abs_diff(last.1));
        }
    }

    pub fn finish(&self, measures: &mut Measures) {
        for (measure, total) in [
            (Measure::Shortfall, self.shortfall),
            (Measure::Surplus, self.surplus),
            (Measure::TimeShort, self.seconds_short),
            (Measure::TimeOver, self.seconds_over),
            (Measure::Jitter, 60.0 * self.moved),
        ] {
            measures[measure] = Some(total / self.seconds);
        }
    }
}
