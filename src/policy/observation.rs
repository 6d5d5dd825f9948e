//! A controller's input: everything that it may know when it wakes.

use super::fleet_view::FleetView;
use crate::scenario::metrics::{MetricMapping, Metrics, Signal};
use crate::scenario::timing::Calendar;
use crate::units::Time;

/// The fleet as its control plane reports it, and the latest samples to have been delivered.
pub struct Observation<'a> {
    pub(crate) now: Time,
    pub(crate) calendar: Calendar,
    pub(crate) desired: u32,
    pub(crate) ready: u32,
    /// When the desired count last moved.
    pub(crate) last_scaled_at: Time,
    /// When the last scaling completed, with its replicas ready and its pause over. [`Time::NEVER`] until then.
    pub(crate) scale_completed_at: Time,
    pub(crate) readings: &'a Readings,
    /// The neighbour service's readings, if there is a neighbour.
    pub(crate) peer_readings: Option<&'a Readings>,
    pub(crate) metrics: &'a Metrics,
    pub(crate) fleet: &'a dyn FleetView,
}

/// The latest sample of each signal, indexed by [`Signal`].
pub(crate) type Readings = [Option<Reading>; Signal::COUNT];

/// A sample of one signal, over the whole fleet.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    /// The fleet's value, assuming that replicas that did not report are like those that did. Zero if none reported.
    pub value: f64,
    /// The share of the ready replicas that reported.
    pub reporting: f64,
    /// When the sample was taken.
    pub(crate) at: Time,
    /// The random factor applied to the traffic-driven part of the signal.
    pub(crate) noise: f64,
    /// The traffic-driven part of the signal, summed over the `ready` replicas.
    pub(crate) traffic: f64,
    pub(crate) ready: u32,
}

impl Observation<'_> {
    /// The present time.
    pub fn now(&self) -> Time {
        self.now
    }

    /// The present calendar time, in seconds since 1970 in UTC.
    pub fn unix_seconds(&self) -> f64 {
        self.calendar.start.as_duration().as_secs_f64() + self.now.seconds()
    }

    /// The count that was last asked for, replicas that are still starting included.
    pub fn desired(&self) -> u32 {
        self.desired
    }

    /// The replicas that are taking traffic.
    pub fn ready(&self) -> u32 {
        self.ready
    }

    /// The latest sample of a signal. `None` if there was nothing to measure, such as CPU with no ready replica or
    /// latency with no response.
    pub fn reading(&self, signal: Signal) -> Option<Reading> {
        self.readings[signal as usize]
    }

    /// The latest sample of a signal, unless there is none or no replica reported it.
    pub(crate) fn reported(&self, signal: Signal) -> Option<Reading> {
        self.reading(signal).filter(|reading| reading.reporting > 0.0)
    }

    /// The latest sample over this service and its neighbour, as a dashboard that does not tell them apart shows it.
    pub(crate) fn reading_with_peer(&self, signal: Signal) -> Option<Reading> {
        let (ours, theirs) = (self.reading(signal), self.peer_readings.and_then(|readings| readings[signal as usize]));
        let (Some(ours), Some(theirs)) = (ours, theirs) else { return ours.or(theirs) };
        let [our_weight, their_weight] = [ours.ready, theirs.ready].map(|ready| f64::from(ready.max(1)));
        let value = match signal {
            _ if signal.is_total() => ours.value + theirs.value,
            Signal::Lag => ours.value.max(theirs.value),
            _ => (ours.value * our_weight + theirs.value * their_weight) / (our_weight + their_weight),
        };
        Some(Reading { value, ..ours })
    }

    pub(crate) fn mapping(&self, name: &str) -> Option<MetricMapping> {
        self.metrics.mapping(name)
    }

    /// The latest sample of a custom metric, in its own unit, unless there is none or nothing reports it.
    pub(crate) fn value(&self, mapping: MetricMapping) -> Option<f64> {
        let reading = self.reported(mapping.signal)?;
        Some(mapping.of(reading.value / if mapping.per_replica { reading.ready.max(1).into() } else { 1.0 }))
    }
}
