//! The delay from creating a replica to its full capacity: the start-up stages, then a warm-up.

use crate::random::RandomStream;
use crate::units::Span;

/// The 95th percentile of the standard normal distribution.
pub(crate) const NORMAL_P95: f64 = 1.644_853_626_951_472_2;

#[derive(Clone, Debug)]
pub(crate) struct ColdStart {
    /// The start-up stages, in order. The replica is ready when the last one ends.
    pub stages: Vec<StageTime>,
    pub warmup: Option<Warmup>,
}

impl ColdStart {
    /// A replica is ready as soon as it is created.
    pub const NONE: Self = Self { stages: Vec::new(), warmup: None };

    pub fn is_random(&self) -> bool {
        self.stages.iter().any(|stage| stage.log_sd > 0.0)
    }

    /// Draws the time from creation to readiness.
    pub fn draw(&self, stream: &mut RandomStream) -> Span {
        self.sum(|stage| stage.draw(stream))
    }

    /// The sum of the stages' medians.
    pub fn typical(&self) -> Span {
        self.sum(|stage| stage.median)
    }

    /// The sum of the stages' 95th percentiles.
    pub fn p95(&self) -> Span {
        self.sum(|stage| stage.at(NORMAL_P95))
    }

    fn sum(&self, mut time: impl FnMut(StageTime) -> Span) -> Span {
        self.stages.iter().fold(Span::ZERO, |sum, &stage| (sum + time(stage)).min(Span::LONGEST))
    }

    /// The coarsest grid that the end of a cold start can be rounded to, and keep its mean and nearly all its spread.
    pub fn rounding_grid(&self) -> Option<Span> {
        let spread = (self.p95() - self.typical()).min(self.typical());
        [15, 5, 1].map(Span::of_seconds).into_iter().find(|&grid| grid * 2 <= spread)
    }

    /// A cautious estimate of the time to full capacity.
    pub fn p95_until_warm(&self) -> Span {
        self.p95() + self.warmup.map_or(Span::ZERO, |warmup| warmup.time)
    }
}

/// The duration of one start-up stage: lognormal, or fixed when `log_sd` is zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StageTime {
    median: Span,
    log_sd: f64,
}

impl StageTime {
    pub fn fixed(time: Span) -> Self {
        Self { median: time, log_sd: 0.0 }
    }

    pub fn spread(median: Span, p95: Span) -> Self {
        Self { median, log_sd: libm::log(p95.seconds() / median.seconds()) / NORMAL_P95 }
    }

    fn draw(self, stream: &mut RandomStream) -> Span {
        if self.log_sd == 0.0 { self.median } else { self.at(stream.normal()) }
    }

    /// The duration at `z_score` standard deviations from the median, on the log scale.
    fn at(self, z_score: f64) -> Span {
        Span::nearest(self.median.seconds() * libm::exp(self.log_sd * z_score))
    }
}

/// A ready replica's warm-up. Over `time`, its capacity rises from the share `from` to full, in equal steps that
/// approximate a linear ramp.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Warmup {
    pub time: Span,
    pub from: f64,
}

impl Warmup {
    pub const STEPS: u8 = 8;

    pub fn step_time(self) -> Span {
        self.time / i64::from(Self::STEPS)
    }

    /// The share of full capacity when `steps_left` steps remain, including the current one.
    pub fn speed(self, steps_left: u8) -> f64 {
        let to_go = (f64::from(steps_left) - 0.5).max(0.0) / f64::from(Self::STEPS);
        1.0 - (1.0 - self.from) * to_go
    }
}
