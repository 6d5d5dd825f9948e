//! How a rule reads its signal: what it makes of silent replicas, and how it smooths.

use std::collections::VecDeque;

use crate::policy::observation::{Observation, Reading};
use crate::scenario::metrics::Signal;
use crate::units::{Span, Time};

/// What to make of replicas that a fault has silenced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Missing {
    Hold,
    Zero,
    Ignore,
}

#[derive(Clone, Copy)]
pub(crate) enum Sensed {
    Value(f64),
    /// Some replicas are silent, and the rule was told to keep the count.
    Hold,
    Nothing,
}

#[derive(Clone)]
pub(crate) struct Sensor {
    pub signal: Signal,
    /// Whether it reads the signal over a second fleet as well.
    pub over_both: bool,
    missing: Missing,
    pub average: Option<Span>,
    recent: VecDeque<(Time, f64)>,
    last: Sensed,
}

impl Sensor {
    pub fn new(signal: Signal, missing: Missing, average: Option<Span>) -> Self {
        Self { signal, over_both: false, missing, average, recent: VecDeque::new(), last: Sensed::Nothing }
    }

    /// Reads the signal and hands its value to `recommend`.
    #[inline(always)]
    pub fn recommend(&mut self, seen: &Observation<'_>, recommend: impl FnOnce(f64) -> u32) -> Option<u32> {
        match self.read(seen) {
            Sensed::Value(value) => Some(recommend(value)),
            Sensed::Hold => Some(seen.desired),
            Sensed::Nothing => None,
        }
    }

    /// The last that it read.
    pub fn value(&self) -> Option<f64> {
        if let Sensed::Value(value) = self.last { Some(value) } else { None }
    }

    /// Describes the last reading, through `explain` if there was one.
    pub fn explain(&self, explain: impl FnOnce(f64) -> String) -> String {
        let name = self.signal.name();
        match self.last {
            Sensed::Value(value) => format!("{name} {}", explain(value)),
            Sensed::Hold => format!("{name} is missing from some replicas, so the count holds"),
            Sensed::Nothing => format!("{name} has no sample"),
        }
    }

    #[inline(always)]
    pub fn read(&mut self, seen: &Observation<'_>) -> Sensed {
        self.last = match (&seen.readings[self.signal as usize], self.over_both, self.average) {
            (Some(Reading { value, reporting: 1.0, .. }), false, None) => Sensed::Value(*value),
            _ => self.make_sense(seen),
        };
        self.last
    }

    #[inline(never)]
    fn make_sense(&mut self, seen: &Observation<'_>) -> Sensed {
        let reading = if self.over_both { seen.reading_over_both(self.signal) } else { seen.reading(self.signal) };
        let value = match (reading, self.missing) {
            (Some(reading), Missing::Hold) if reading.reporting < 1.0 => return Sensed::Hold,
            (Some(reading), Missing::Zero) => reading.value * reading.reporting,
            (Some(reading), _) if reading.reporting > 0.0 => reading.value,
            _ => return Sensed::Nothing,
        };
        Sensed::Value(self.average.map_or(value, |span| self.mean(seen.now, value, span)))
    }

    fn mean(&mut self, now: Time, value: f64, span: Span) -> f64 {
        while self.recent.pop_front_if(|&mut (at, _)| now - at >= span).is_some() {}
        self.recent.push_back((now, value));
        self.recent.iter().map(|&(_, value)| value).sum::<f64>() / self.recent.len() as f64
    }
}
