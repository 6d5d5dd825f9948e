//! Reads values as the Kubernetes API server does, which is stricter than scalesim's own formats.

use std::ops::RangeInclusive;

use crate::error::{Result, suggest};
use crate::input::doc::keys::ValueType;
use crate::input::doc::node::Data;
use crate::input::doc::value::Value;
use crate::policy::bounds::IntOrPercent;
use crate::units::Span;

impl Value<'_> {
    /// Reads a whole number that is written as a number, not as text.
    pub(crate) fn integer(&self, range: RangeInclusive<u32>) -> Result<u32> {
        match self.node.data {
            Data::Number(_) => self.whole(range),
            _ => Err(self.expected("a whole number, without quotes or a unit", "10")),
        }
    }

    /// Reads a number as Go's `strconv.ParseFloat` does, which takes no percent sign.
    pub(crate) fn go_float(&self, range: RangeInclusive<f64>) -> Result<f64> {
        match self.as_text().is_some_and(|text| text.parse::<f64>().is_err()) {
            true => Err(self.expected("a plain number", "\"70\"")),
            false => self.number_in(range),
        }
    }

    /// Reads a flag as Go's `strconv.ParseBool` does.
    pub(crate) fn go_bool(&self) -> Result<bool> {
        match (&self.node.data, self.as_text()) {
            (Data::Number(1.0), _) | (_, Some("1" | "t" | "T")) => Ok(true),
            (Data::Number(0.0), _) | (_, Some("0" | "f" | "F")) => Ok(false),
            _ => self.flag(),
        }
    }

    /// Reads a duration as Go's `time.ParseDuration` does, which has no unit longer than an hour.
    pub(crate) fn go_duration(&self) -> Result<Span> {
        let mut units = self.as_text().unwrap_or_default().split(|c: char| c.is_ascii_digit() || c == '.');
        match self.as_text() {
            Some("0") => Ok(Span::ZERO),
            _ if units.all(|unit| ["", "ns", "us", "µs", "ms", "s", "m", "h"].contains(&unit)) => self.span(),
            _ => Err(self.expected("a duration in hours, minutes and seconds", "\"90s\" or \"1h30m\"")),
        }
    }

    /// Reads one of `choices`, which must match exactly, including case.
    pub(crate) fn exactly<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        self.accepts(|| ValueType::choice(choices));
        let (text, names) = (self.text()?, Vec::from_iter(choices.iter().map(|&(name, _)| name)));
        let found = choices.iter().find(|&&(name, _)| name == text).map(|&(_, choice)| choice);
        found.ok_or_else(|| self.error(format_args!("cannot be `{text}`")).remedy(suggest(text, &names)))
    }
}

pub(crate) fn seconds(value: &Value<'_>, range: RangeInclusive<u32>) -> Result<Span> {
    value.integer(range).map(|seconds| Span::of_seconds(seconds.into()))
}

/// Reads a Kubernetes `IntOrString`: a count, or a percentage.
pub(crate) fn int_or_percent(value: &Value<'_>) -> Result<IntOrPercent> {
    value.accepts(|| ValueType::Percentage);
    if value.as_text().is_some_and(|text| text.contains('%')) {
        return value.parse_number_in(0.0..=100.0).map(IntOrPercent::Share);
    }
    value.replicas().map(IntOrPercent::Replicas).map_err(|_| value.expected("a count or a percentage", "2 or \"25%\""))
}
