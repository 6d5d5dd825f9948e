//! CloudWatch: the recent samples of a metric, and alarms on them.

use std::collections::VecDeque;

use crate::units::{Span, Time};

/// How many periods further back an alarm looks for points that it lacks.
const EXTRA_PERIODS: u32 = 2;

#[derive(Clone, Copy)]
pub(crate) struct Alarm {
    /// By its place among the group's metrics.
    pub metric: usize,
    pub statistic: Statistic,
    pub period: Span,
    /// It goes off when so many of the last `periods` points breach.
    pub breaches: u32,
    pub periods: u32,
    pub threshold: f64,
    pub above: bool,
    pub or_equal: bool,
    pub missing: Missing,
    /// Whether its actions are enabled.
    pub acts: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Statistic {
    Average,
    Minimum,
    Maximum,
    /// Of a metric that is a count per minute.
    Sum,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Missing {
    Unknown,
    Breaching,
    NotBreaching,
    Ignore,
}

#[derive(Clone, Default)]
pub(super) struct Series {
    /// Newest first.
    samples: VecDeque<(Time, f64)>,
    interval: Span,
    /// How far the samples that have been published reach.
    until: Time,
}

impl Series {
    /// Keeps what is younger than `memory`. The first sample of a run stands for all the time before it.
    pub fn follow(&mut self, until: Time, sample: Option<(Time, f64)>, interval: Span, memory: Span) {
        (self.until, self.interval) = (until, interval);
        if let Some((at, value)) = sample.filter(|&(at, _)| self.samples.front().is_none_or(|last| last.0 < at)) {
            let past = if self.samples.is_empty() && at <= Time::ZERO { memory.nanos() / interval.nanos() } else { 0 };
            (0..=past).rev().for_each(|ago| self.samples.push_front((at - interval * ago, value)));
        }
        while self.samples.pop_back_if(|(at, _)| *at + memory < until).is_some() {}
    }
}

impl Alarm {
    /// Its period, or the metric's if that is longer.
    fn period_for(self, interval: Span) -> Span {
        self.period.max(interval)
    }

    pub(super) fn memory(self, interval: Span) -> Span {
        self.period_for(interval) * i64::from(self.periods + EXTRA_PERIODS)
    }

    pub(super) fn cycle(self) -> Span {
        Span::of_seconds(if self.period < Span::of_seconds(60) { 10 } else { 60 })
    }

    /// Whether it is in alarm now, and its latest point.
    pub(super) fn evaluate(self, series: &Series, was_in_alarm: bool) -> (bool, Option<f64>) {
        let period = self.period_for(series.interval);
        let mut samples = series.samples.iter().peekable();
        let points = (1..=self.periods + EXTRA_PERIODS).filter_map(|age| {
            let within = |(at, _): &&(Time, f64)| *at > series.until - period * i64::from(age);
            let values = std::iter::from_fn(|| samples.next_if(within)).map(|&(_, value)| value);
            Some((age, self.statistic.of(values, period)?))
        });
        let points: Vec<_> = points.take(self.periods as usize).collect();
        let (real, breaching) = (points.len() as u32, points.iter().filter(|it| self.is_breached(it.1)).count() as u32);
        let in_alarm = match self.missing {
            _ if real == self.periods || breaching >= self.breaches => breaching >= self.breaches,
            Missing::Breaching => breaching + self.periods - real >= self.breaches,
            Missing::NotBreaching => false,
            Missing::Ignore if breaching == real => was_in_alarm,
            // A breach that is old enough, with nothing good since, sets it off.
            Missing::Unknown | Missing::Ignore => {
                breaching == real && points.last().is_some_and(|it| it.0 >= self.breaches)
            }
        };
        (in_alarm, points.first().map(|&(_, value)| value))
    }

    fn is_breached(self, value: f64) -> bool {
        // A load that is exactly on the threshold must not cross it by a rounding error.
        let past = if self.above { value - self.threshold } else { self.threshold - value };
        if past.abs() <= 1e-9 * self.threshold.abs() { self.or_equal } else { past > 0.0 }
    }
}

impl Statistic {
    fn of(self, values: impl Iterator<Item = f64>, period: Span) -> Option<f64> {
        let (count, sum, least, most) = values.fold((0.0, 0.0, f64::MAX, f64::MIN), |(count, sum, least, most), it| {
            (count + 1.0, sum + it, it.min(least), it.max(most))
        });
        (count > 0.0).then(|| match self {
            Self::Average => sum / count,
            Self::Minimum => least,
            Self::Maximum => most,
            Self::Sum => sum / count * period.seconds() / 60.0,
        })
    }
}
