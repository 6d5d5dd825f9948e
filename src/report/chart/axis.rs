//! Axes, with ticks at round values.

use std::ops::Range;

use jiff::tz::TimeZone;
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

use crate::scenario::timing::Timing;
use crate::units::{Span, Time, grouped};

/// The floor of a logarithmic axis of shares, as a power of ten: 0.0001%.
const MIN_LOG_SHARE: f64 = -6.0;

#[derive(Clone)]
pub(in crate::report) struct Axis {
    pub label: String,
    pub range: Range<f64>,
    /// The position and the label of each tick.
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// An axis that is not drawn, for a diagram.
    pub fn hidden(range: Range<f64>) -> Self {
        Self { label: String::new(), range, ticks: Vec::new() }
    }

    pub fn is_hidden(&self) -> bool {
        self.label.is_empty() && self.ticks.is_empty()
    }

    /// A linear axis from zero to a little above `max`, with ticks at least `min_step` apart.
    pub fn up_to(max: f64, min_step: f64, label: &str) -> Self {
        let top = (max * 1.08).max(min_step);
        let decade = libm::exp10(libm::log10(top / 4.0).floor());
        let step = [1.0, 2.0, 5.0].map(|multiple| multiple * decade).into_iter().find(|step| top / step < 4.5);
        let step = step.unwrap_or(10.0 * decade).max(min_step);
        let ticks = (0..).map(|tick| f64::from(tick) * step).take_while(|&at| at <= top);
        let tick_label = |at: f64| if step >= 1e5 { format!("{}M", grouped(at / 1e6)) } else { grouped(at) };
        let ticks = ticks.map(|at| (at, if at > 0.0 { tick_label(at) } else { "0".into() })).collect();
        Self { label: label.into(), range: 0.0..top, ticks }
    }

    /// A linear axis that spans `values` with a margin, and need not include zero.
    pub fn spanning(values: impl Iterator<Item = f64> + Clone, label: &str) -> Self {
        let (low, high) = (values.clone().fold(f64::INFINITY, f64::min), values.fold(0.0, f64::max));
        let margin = 0.12 * (high - low).max(0.02 * high).max(1e-3);
        let range = (low - margin).max(0.0)..high + margin;
        let step = Self::up_to((range.end - range.start) / 1.6, 1e-6, "").ticks.get(1).map_or(1.0, |tick| tick.0);
        let ticks = (0..).map(|tick| ((range.start / step).ceil() + f64::from(tick)) * step);
        Self {
            label: label.into(),
            ticks: ticks.take_while(|&at| at <= range.end).map(|at| (at, grouped(at))).collect(),
            range,
        }
    }

    /// A logarithmic axis of shares, labelled in per cent. `logs` come from [`Axis::log_share`].
    pub fn of_log_shares(logs: impl Iterator<Item = f64> + Clone, label: &str) -> Self {
        let (low, high) = (logs.clone().fold(0.0, f64::min).floor(), logs.fold(MIN_LOG_SHARE, f64::max).ceil());
        let tick_label = |log: f64| match libm::exp10(log + 2.0) {
            percent if log == MIN_LOG_SHARE => format!("≤{}%", grouped(percent)),
            percent => format!("{}%", grouped(percent)),
        };
        let ticks = (low as i32..=high as i32).map(f64::from).map(|log| (log, tick_label(log))).collect();
        Self { label: label.into(), range: low - 0.25..high + 0.25, ticks }
    }

    /// A share's position on a logarithmic axis.
    pub fn log_share(share: f64) -> f64 {
        libm::log10(share).max(MIN_LOG_SHARE)
    }

    /// A categorical axis with one unit for each name, of which at most `max_ticks` are labelled.
    pub fn categorical(names: &[String], max_ticks: usize, label: &str) -> Self {
        let ticks = (0..).map(f64::from).zip(names.iter().cloned()).step_by(names.len().div_ceil(max_ticks)).collect();
        Self { label: label.into(), range: -0.5..names.len() as f64 - 0.5, ticks }
    }

    /// A time axis in seconds over `window`, labelled with dates if the scenario has real dates.
    pub fn time(timing: &Timing, window: Range<Time>) -> Self {
        const DAY: i64 = 86_400;
        let seconds = [1, 2, 5, 10, 30].into_iter().chain([1, 2, 5, 10, 15, 30].map(|minutes| 60 * minutes));
        let mut steps =
            seconds.chain([1, 2, 3, 6, 12].map(|hours| 3600 * hours)).chain([1, 2, 7, 14, 56].map(|days| DAY * days));
        let length_seconds = (window.end - window.start).seconds();
        let max_ticks = if timing.has_real_dates { 8.5 } else { 12.5 };
        let step_seconds =
            steps.find(|&step_seconds| length_seconds / (step_seconds as f64) < max_ticks).unwrap_or(364 * DAY);
        let nanos_since_midnight = if timing.has_real_dates {
            timing.calendar.start.as_nanosecond().rem_euclid(86_400_000_000_000)
        } else {
            0
        };
        let first = window
            .start
            .round_up(Time::ZERO - Span::of_nanos(nanos_since_midnight as i64), Span::of_seconds(step_seconds));
        let times = (0..).map(|tick| first + Span::of_seconds(step_seconds * tick)).take_while(|&at| at <= window.end);

        let format = match step_seconds {
            ..60 => "%H:%M:%S",
            60..3600 => "%H:%M",
            3600..DAY => "%-d %b %H:%M",
            DAY..4_000_000 => "%a %-d %b",
            _ => "%-d %b %Y",
        };
        let date = |at, format| TimeZone::UTC.to_datetime(timing.calendar.timestamp(at)).strftime(format).to_string();
        let tick_label = |at: Time| if timing.has_real_dates { date(at, format) } else { at.to_string() };
        let label = match timing.has_real_dates {
            true => format!("UTC, from {}", date(window.start, "%-d %B %Y")),
            false => "time since the start".into(),
        };
        let ticks = times.map(|at| (at.seconds(), tick_label(at))).collect();
        Self { label, range: window.start.seconds()..window.end.seconds(), ticks }
    }

    pub fn tick_label(&self, at: f64) -> String {
        self.ticks.iter().find(|(tick, _)| *tick == at).map_or(String::new(), |(_, label)| label.clone())
    }
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (low, high): (i32, i32)) -> i32 {
        low + (f64::from(high - low) * (value - self.range.start) / (self.range.end - self.range.start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks.iter().map(|&(at, _)| at).filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}
