//! The shapes that load can take, in requests per second. A service's load is the sum of its components.

use std::sync::{Arc, LazyLock};

use jiff::tz::TimeZone;

use super::points::Points;
use crate::units::{Span, Time};

#[derive(Clone, Debug)]
pub(crate) struct LoadComponent {
    pub shape: Shape,
    pub noise: Option<Noise>,
    pub log: Option<Arc<Log>>,
    /// If set, the shape counts users. Each waits for its answer, and then for this long on average.
    pub think: Option<Span>,
}

/// The sorted arrival times of a request log, or the reason why they cannot be read. Loaded on first use.
pub(crate) type Log = LazyLock<LogTimes, Box<dyn FnOnce() -> LogTimes + Send>>;
type LogTimes = Result<Arc<Vec<Time>>, String>;

impl LoadComponent {
    pub fn of_points(points: Points, think: Option<Span>) -> Self {
        Self { shape: Shape::Points(Arc::new(points)), noise: None, log: None, think }
    }

    pub fn is_random(&self) -> bool {
        self.noise.is_some() || matches!(self.shape, Shape::Bursts(_))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    /// A series of points. Constants, steps, ramps, spikes and traces are all converted to one.
    Points(Arc<Points>),
    Sine(Sine),
    Daily(Daily),
    Square(Square),
    Bursts(Bursts),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sine {
    pub low: f64,
    pub high: f64,
    pub period: Span,
    pub peak: Time,
}

/// A sine that follows the wall clock, scaled by the day of the week.
#[derive(Clone, Debug)]
pub(crate) struct Daily {
    pub low: f64,
    pub high: f64,
    pub peak: jiff::civil::Time,
    /// The factor on the rate for each day of the week, Monday first.
    pub weekly: [f64; 7],
    pub time_zone: TimeZone,
}

/// A square wave. Each period starts at `low`, and is at `high` for its last `high_for`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Square {
    pub low: f64,
    pub high: f64,
    pub period: Span,
    pub high_for: Span,
}

/// Bursts that start at random, `every` apart on average. Those that overlap add up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bursts {
    pub rate: f64,
    pub every: Span,
    pub lasts: Span,
}

/// Autocorrelated noise that multiplies the rate. It has mean 1, standard deviation `sd` and correlation time `time`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Noise {
    pub sd: f64,
    pub time: Span,
}
