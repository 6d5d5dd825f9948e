//! The interface between the `flow` engine and its model of one service. The caller supplies the load, as a rate.

use std::ops::Range;

use crate::measure::record::Totals;
use crate::sim::traffic::{LoadFactors, ServiceTraffic, Step};
use crate::units::Time;

/// The fluid model of one service. A step calls [`FlowModel::prepare`], then [`FlowModel::try_repeat`] and, if that
/// fails, [`FlowModel::step_limit`] and [`FlowModel::commit`]. Rates are requests per second, and hold for the whole of
/// `during`.
pub(super) trait FlowModel: ServiceTraffic + Send {
    /// Fills the service as if `rate` had always arrived, and returns one second of that load.
    fn init_steady_state(&mut self, rate: f64, factors: LoadFactors) -> Step;

    /// Applies the changes to the replicas and the load factors since the last step.
    fn prepare(&mut self, now: Time, factors: LoadFactors);

    /// Turns `step`, which holds the previous step, into one over `during` if that step was steady and had the same length
    /// and rate. Returns whether it did, in which case further such steps give the same result.
    fn try_repeat(&mut self, _during: Range<Time>, _rate: f64, _step: &mut Step) -> bool {
        false
    }

    /// The time at which the step must end, if the model cannot cover all of `during` in one step.
    fn step_limit(&self, during: Range<Time>, rate: f64) -> Option<Time>;

    /// Simulates `during` and overwrites `step`.
    fn commit(&mut self, during: Range<Time>, rate: f64, step: &mut Step);

    /// Accounts for `seconds` in which the caller repeated the last step without calling [`FlowModel::try_repeat`].
    fn add_repeats(&mut self, _seconds: f64) {}

    /// Requests that have been neither served nor failed.
    fn pending(&self) -> f64;

    /// Takes the totals accumulated since the last call.
    fn take_totals(&mut self) -> Totals;
}
