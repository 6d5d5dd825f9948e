//! The signals that a policy can read, how they are sampled, and how custom metrics map to them.

use std::ops::Index;
use std::str::FromStr;

use crate::error::{Error, choose};
use crate::units::Span;

/// A quantity that a policy can scale on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signal {
    /// CPU usage divided by the CPU request. The ratio can exceed 1.
    Cpu,
    /// Memory usage divided by the memory request.
    Memory,
    /// The share of capacity in use.
    Busy,
    /// Mean seconds from arrival to answer.
    Latency,
    /// The age in seconds of the oldest waiting item.
    Lag,
    /// Arrivals per second, in total.
    Rate,
    /// Requests in service or waiting, in total.
    Concurrency,
    /// Requests waiting, in total: what Kafka calls lag.
    Backlog,
    /// Requests finished per second of a replica's busy time: what one replica could serve at full utilisation.
    Capacity,
    /// Requests that fail per second, in total.
    Errors,
}

impl Signal {
    pub(crate) const NAMED: [(&str, Self); 10] = [
        ("cpu", Self::Cpu),
        ("memory", Self::Memory),
        ("busy", Self::Busy),
        ("latency", Self::Latency),
        ("lag", Self::Lag),
        ("rate", Self::Rate),
        ("concurrency", Self::Concurrency),
        ("backlog", Self::Backlog),
        ("capacity", Self::Capacity),
        ("errors", Self::Errors),
    ];
    pub(crate) const COUNT: usize = Self::NAMED.len();

    pub(crate) fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    /// Whether the signal has a value at an instant, and not only over an interval.
    pub(crate) fn is_gauge(self) -> bool {
        matches!(self, Self::Memory | Self::Lag | Self::Concurrency | Self::Backlog)
    }

    /// Whether the signal is a sum over the fleet, and so does not fall as replicas are added.
    pub(crate) fn is_total(self) -> bool {
        matches!(self, Self::Rate | Self::Concurrency | Self::Backlog | Self::Errors)
    }
}

/// Reads a signal's name, as a policy's `signal` has it.
impl FromStr for Signal {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        choose("signal", name, &Self::NAMED)
    }
}

/// The configuration of a service's metrics pipeline.
#[derive(Clone, Debug)]
pub(crate) struct Metrics {
    pub sampling: [Sampling; Signal::COUNT],
    /// The sampling settings that the scenario gives explicitly. A platform may supply defaults for the rest.
    pub explicit: [PartialSampling; Signal::COUNT],
    /// Whether the flow engine adds the sampling noise that a finite number of requests would cause.
    pub noise: bool,
    /// The mapping of each custom metric that a manifest may read, by name.
    pub names: Vec<(String, MetricMapping)>,
}

/// A custom metric's definition: `signal` times `scale`, capped at `max`, the most that its source can report.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MetricMapping {
    pub signal: Signal,
    pub scale: f64,
    pub max: f64,
    /// Whether the metric is a total divided by the number of ready replicas.
    pub per_replica: bool,
}

impl MetricMapping {
    /// A metric that reports `signal` unchanged.
    pub fn plain(signal: Signal) -> Self {
        Self { signal, scale: 1.0, max: f64::INFINITY, per_replica: false }
    }

    /// The metric's value when its signal is `value`.
    pub fn of(self, value: f64) -> f64 {
        (value * self.scale).min(self.max)
    }
}

impl Metrics {
    pub fn mapping(&self, name: &str) -> Option<MetricMapping> {
        self.names.iter().find(|(known, _)| known == name).map(|&(_, mapping)| mapping)
    }
}

impl Index<Signal> for Metrics {
    type Output = Sampling;
    fn index(&self, signal: Signal) -> &Sampling {
        &self.sampling[signal as usize]
    }
}

/// Samples are taken at `offset + k * interval`. Each is the mean over the `window` before it, or
/// the value of that instant if the window is zero, and can be seen `delay` later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sampling {
    pub interval: Span,
    pub window: Span,
    pub offset: Span,
    pub delay: Span,
}

impl Sampling {
    /// The most intervals that a window or a delay may span.
    pub const MAX_INTERVALS: i64 = 10_000;

    /// The name of the key, `window` or `delay`, that exceeds [`Self::MAX_INTERVALS`], if either does.
    pub fn too_long(self) -> Option<&'static str> {
        let spans = [("window", self.window), ("delay", self.delay)];
        spans.into_iter().find(|&(_, span)| span / Self::MAX_INTERVALS > self.interval).map(|(key, _)| key)
    }
}

/// A [`Sampling`] in which any setting may be missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PartialSampling {
    pub interval: Option<Span>,
    pub window: Option<Span>,
    pub offset: Option<Span>,
    pub delay: Option<Span>,
}

impl PartialSampling {
    pub fn every(interval: Span) -> Self {
        Self { interval: Some(interval), ..Self::default() }
    }

    /// Samples the instantaneous value every `interval`, with no averaging window.
    pub fn instant(interval: Span) -> Self {
        Self { window: Some(Span::ZERO), ..Self::every(interval) }
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            interval: self.interval.or(other.interval),
            window: self.window.or(other.window),
            offset: self.offset.or(other.offset),
            delay: self.delay.or(other.delay),
        }
    }

    /// The complete [`Sampling`], with defaults for the missing settings.
    pub fn sampling(self, signal: Signal) -> Sampling {
        let interval = self.interval.unwrap_or(Span::of_seconds(15));
        let window = match self.window.unwrap_or(interval) {
            Span::ZERO if !signal.is_gauge() => interval.min(Span::of_seconds(1)),
            window => window,
        };
        Sampling { interval, window, offset: self.offset.unwrap_or_default(), delay: self.delay.unwrap_or_default() }
    }
}
