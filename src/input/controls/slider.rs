//! The positions of a slider. They lie around the given value, since a key's valid range is far too wide to slide over.

use crate::input::doc::keys::ValueType;
use crate::input::doc::value::{parse_number, parse_span};
use crate::input::platforms::kubernetes::quantity::Quantity;
use crate::study::remedy::lever::Notation;
use crate::units::{Span, significant};

/// What a slider's values are, and how they are written.
#[derive(Clone, Copy)]
pub(super) enum Scale {
    Number(Notation),
    /// The steps lie around `usual`, in seconds, if the given value is none or zero.
    Time {
        notation: Notation,
        usual: f64,
    },
    Availability,
}

const MILLISECONDS: [u32; 15] = [0, 1, 2, 3, 5, 10, 20, 50, 100, 150, 200, 300, 400, 500, 750];
const SECONDS: [u32; 10] = [1, 2, 3, 5, 10, 15, 20, 30, 45, 90];
const MINUTES: [u32; 20] = [1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 360, 720, 1440, 2880];
const AVAILABILITIES: [f64; 9] = [0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 0.9995, 0.9999, 0.99999];

impl Scale {
    fn of(form: &ValueType) -> Option<Self> {
        Some(match form {
            ValueType::Duration { .. } => Self::Time { notation: Notation::Duration, usual: 60.0 },
            ValueType::Number { is_whole: true, .. } => Self::Number(Notation::Whole),
            ValueType::Number { range, .. } if *range.end() <= 1.0 => Self::Number(Notation::Share),
            ValueType::Number { .. } | ValueType::Cores => Self::Number(Notation::Decimal),
            ValueType::Quantity => Self::Number(Notation::Quantity),
            _ => return None,
        })
    }

    fn read(self, text: &str) -> Option<f64> {
        parse_number(text).or_else(|| match self {
            Self::Time { .. } => parse_span(text).map(Span::seconds),
            Self::Number(Notation::Quantity) => Quantity::parse(text).map(Quantity::approximately),
            _ => None,
        })
    }

    fn write(self, value: f64) -> String {
        match self {
            Self::Time { notation: Notation::Duration, .. } => Span::nearest(value).to_string(),
            Self::Time { notation, .. } | Self::Number(notation) => notation.write(value),
            Self::Availability => format!("{}%", significant(100.0 * value, 9)),
        }
    }

    fn around(self, given: f64) -> Vec<f64> {
        let by_ratio = |of: f64| (-16..=16).map(move |step| significant(of * libm::exp2(f64::from(step) / 8.0), 2));
        match self {
            Self::Availability => AVAILABILITIES.into(),
            Self::Time { usual, .. } => {
                let times = [(&MILLISECONDS[..], 1e-3), (&SECONDS, 1.0), (&MINUTES, 60.0)];
                let times = times.into_iter().flat_map(|(all, unit)| all.iter().map(move |&it| f64::from(it) * unit));
                let (is_brief, middle) = if given > 0.0 { (given < 10.0, given) } else { (usual < 10.0, usual) };
                let range = if is_brief { middle / 10.0..=middle * 10.0 } else { 5.0..=(8.0 * middle).max(1800.0) };
                times.filter(|&it| it == 0.0 || range.contains(&it)).collect()
            }
            Self::Number(Notation::Percent) => (5..=100).map(f64::from).collect(),
            Self::Number(Notation::Share) => (0..=100).map(|percent| f64::from(percent) / 100.0).collect(),
            Self::Number(Notation::Whole) => (0..=40).map(f64::from).chain(by_ratio(given.max(20.0))).collect(),
            Self::Number(_) if given > 0.0 => by_ratio(given).collect(),
            Self::Number(_) => (0..=20).map(f64::from).collect(),
        }
    }
}

/// The values to offer for a key of some `types`, among them the `given` one as it is written.
pub(super) fn steps(types: &[ValueType], scale: Option<Scale>, given: &str) -> Vec<String> {
    let Some(scale) = scale.filter(|_| !types.is_empty()).or_else(|| types.iter().find_map(Scale::of)) else {
        return Vec::new();
    };
    let is_accepted = |value: &f64| {
        types.iter().all(|form| match form {
            ValueType::Number { range, .. } => range.contains(value),
            ValueType::Duration { shortest } => *value >= shortest.seconds(),
            _ => true,
        })
    };
    let own = scale.read(given);
    let others = scale.around(own.unwrap_or(0.0)).into_iter().filter(is_accepted).map(|value| scale.write(value));
    let others = others.filter_map(|text| Some((scale.read(&text)?, text)));
    let mut steps = Vec::from_iter(own.map(|own| (own, given.to_owned())).into_iter().chain(others));
    steps.sort_by(|a, b| a.0.total_cmp(&b.0));
    steps.dedup_by_key(|(value, _)| significant(*value, 9));
    steps.into_iter().map(|(_, text)| text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steps_keep_to_the_readers_range_and_hold_the_given_value_as_it_is_written() {
        assert_eq!(steps(&[ValueType::Number { range: 2.0..=5.0, is_whole: true }], None, "3"), ["2", "3", "4", "5"]);
        let times = steps(&[ValueType::Duration { shortest: Span::of_seconds(600) }], None, "900s");
        assert_eq!(times, ["10m", "900s", "20m", "30m", "45m", "1h", "1h30m", "2h"]);
        assert!(steps(&[ValueType::Text], None, "web").is_empty());
    }
}
