//! What a policy can be told about the fleet, and how late.

use std::ops::Index;

use crate::units::Span;

/// A quantity that a policy can scale on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signal {
    /// CPU usage over the CPU request. It may pass 1.
    Cpu,
    /// Memory usage over the memory request.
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
    /// Requests finished per second of a replica's busy time: what one could serve flat out.
    Capacity,
}

impl Signal {
    pub(crate) const NAMED: [(&str, Self); 9] = [
        ("cpu", Self::Cpu),
        ("memory", Self::Memory),
        ("busy", Self::Busy),
        ("latency", Self::Latency),
        ("lag", Self::Lag),
        ("rate", Self::Rate),
        ("concurrency", Self::Concurrency),
        ("backlog", Self::Backlog),
        ("capacity", Self::Capacity),
    ];
    pub(crate) const COUNT: usize = Self::NAMED.len();

    pub(crate) fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    /// Whether it has a value at an instant, and not only over a stretch of time.
    pub(crate) fn is_gauge(self) -> bool {
        matches!(self, Self::Memory | Self::Lag | Self::Concurrency | Self::Backlog)
    }

    /// Whether the figure is a sum over the fleet, and so does not fall as replicas are added.
    pub(crate) fn is_total(self) -> bool {
        matches!(self, Self::Rate | Self::Concurrency | Self::Backlog)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Metrics {
    pub sampling: [Sampling; Signal::COUNT],
    /// Whether `flow` gives samples the noise that a finite number of requests would.
    pub noise: bool,
    /// What the custom metrics of a deployed policy mean.
    pub names: Vec<(String, Meaning)>,
}

/// A custom metric is a signal times a factor, up to the most that its source can report.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Meaning {
    pub signal: Signal,
    pub scale: f64,
    pub max: f64,
}

impl Meaning {
    pub fn plain(signal: Signal) -> Self {
        Self { signal, scale: 1.0, max: f64::INFINITY }
    }

    pub fn of(self, value: f64) -> f64 {
        (value * self.scale).min(self.max)
    }
}

impl Metrics {
    pub fn meaning(&self, name: &str) -> Option<Meaning> {
        self.names.iter().find(|(known, _)| known == name).map(|&(_, meaning)| meaning)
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
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sampling {
    pub interval: Span,
    pub window: Span,
    pub offset: Span,
    pub delay: Span,
}
