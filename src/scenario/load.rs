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

    /// Multiplies the rate. A request log can then no longer be replayed.
    pub(super) fn multiply(&mut self, factor: f64) {
        self.log = None;
        match &mut self.shape {
            Shape::Points(points) => Arc::make_mut(points).points.iter_mut().for_each(|(_, rate)| *rate *= factor),
            Shape::Sine(Sine { low, high, .. })
            | Shape::Daily(Daily { low, high, .. })
            | Shape::Square(Square { low, high, .. }) => (*low, *high) = (*low * factor, *high * factor),
            Shape::Bursts(bursts) => bursts.rate *= factor,
        }
    }

    /// Moves the shape `length` earlier. A request log can then no longer be replayed.
    pub(super) fn skip(&mut self, length: Span) {
        self.log = None;
        match &mut self.shape {
            Shape::Points(points) => Arc::make_mut(points).skip(length),
            Shape::Sine(Sine { peak: at, .. }) | Shape::Square(Square { origin: at, .. }) => *at = *at - length,
            // A daily shape follows the calendar, which is moved too. Bursts are equally likely at all times.
            Shape::Daily(_) | Shape::Bursts(_) => {}
        }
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
    /// The start of one period.
    pub origin: Time,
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
