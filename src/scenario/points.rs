//! A time series that is piecewise constant or piecewise linear between given points.

use crate::units::{Span, Time};

/// How a value is interpolated between two points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interpolation {
    Hold,
    Linear,
}

impl Interpolation {
    pub const NAMED: [(&str, Self); 2] = [("hold", Self::Hold), ("linear", Self::Linear)];
}

/// Points in order of time; two at one instant make a jump. The first value also holds before its
/// point, and the last one after.
#[derive(Clone, Debug)]
pub(crate) struct Points {
    pub points: Vec<(Time, f64)>,
    pub between: Interpolation,
}

/// An interval over which a value changes linearly: it is `value` at `from`, and has the slope `per_second`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line {
    pub from: Time,
    pub until: Time,
    pub value: f64,
    pub per_second: f64,
}

impl Line {
    pub fn flat(value: f64, until: Time) -> Self {
        Self { from: Time::ZERO, until, value, per_second: 0.0 }
    }

    pub fn mean(&self, from: Time, until: Time) -> f64 {
        if self.per_second == 0.0 {
            return self.value;
        }
        let middle = (from - self.from).seconds() + (until - from).seconds() / 2.0;
        (self.value + self.per_second * middle).max(0.0)
    }
}

impl Points {
    pub fn constant(value: f64) -> Self {
        Self { points: vec![(Time::ZERO, value)], between: Interpolation::Hold }
    }

    /// Moves every point `length` earlier.
    pub fn skip(&mut self, length: Span) {
        self.points.iter_mut().for_each(|(at, _)| *at = *at - length);
    }

    /// The line that applies at `now`. `passed` is the caller's count of the points already passed, which saves a
    /// search. `now` must not go backwards between calls.
    #[inline(always)]
    pub fn line_at(&self, now: Time, passed: &mut usize) -> Line {
        while self.points.get(*passed).is_some_and(|&(at, _)| at <= now) {
            *passed += 1;
        }
        let before = passed.checked_sub(1).map(|index| self.points[index]);
        match (before, self.points.get(*passed).copied()) {
            (Some((from, value)), Some((until, next))) if self.between == Interpolation::Linear => {
                Line { from, until, value, per_second: (next - value) / (until - from).seconds() }
            }
            (Some((_, value)), Some((until, _))) | (None, Some((until, value))) => Line::flat(value, until),
            (Some((_, value)), None) => Line::flat(value, Time::NEVER),
            (None, None) => Line::flat(0.0, Time::NEVER),
        }
    }
}
