//! A record of the keys that a reader asks for: the type, unit, range, default and description of each.
//!
//! Readers fill the record as they read, so it cannot differ from what they accept. The JSON Schemas are made from it,
//! `--vary` takes units from it, and the controls of `serve` their ranges.

use std::ops::RangeInclusive;

use super::overrides::Override;
use crate::error::SourceSpan;
use crate::units::Span;

/// The name of a key, with a description if the key belongs to one of our own formats.
///
/// A reader writes `"name"` or `("name", "Description.")`. Only keys with a description are in the schemas.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub name: &'a str,
    pub description: Option<&'static str>,
}

/// The name that stands in the record for keys that users choose themselves.
pub(crate) const ANY_KEY: &str = "*";

impl<'a> From<&'a str> for Key<'a> {
    fn from(name: &'a str) -> Self {
        Self { name, description: None }
    }
}

impl<'a> From<(&'a str, &'static str)> for Key<'a> {
    fn from((name, description): (&'a str, &'static str)) -> Self {
        Self { name, description: Some(description) }
    }
}

/// One form that a value may take, with its unit and its range.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ValueType {
    Flag,
    Text,
    Choice(Vec<String>),
    /// A number without a unit. Unless it is whole, it may be written as a percentage.
    Number {
        range: RangeInclusive<f64>,
        is_whole: bool,
    },
    Percentage,
    Duration {
        shortest: Span,
    },
    Cores,
    /// A Kubernetes quantity, of any resource or metric.
    Quantity,
    Bytes,
    BytesPerSecond,
    Timestamp,
    TimeOfDay,
    TimeZone,
    Table,
    /// A list of the key's other types.
    List,
    /// A list of pairs, such as times with values.
    Pairs,
}

/// The types of a key that holds one text or several.
pub(crate) const TEXTS: [ValueType; 2] = [ValueType::Text, ValueType::List];

impl ValueType {
    pub fn number(range: RangeInclusive<f64>) -> Self {
        Self::Number { range, is_whole: false }
    }

    pub fn choice<T>(choices: &[(&str, T)]) -> Self {
        Self::Choice(choices.iter().map(|&(name, _)| name.into()).collect())
    }
}

/// What one run of a reader has recorded about one key.
#[derive(Clone, Default)]
pub(crate) struct KeyInfo {
    /// The key's dotted path from the root.
    pub path: String,
    pub description: Option<&'static str>,
    /// The forms that the reader tried. A key that is not written and has no default has none.
    pub types: Vec<ValueType>,
    pub default: Option<String>,
    /// An example value, for a key that is required.
    pub required_example: Option<String>,
    /// Whether the value is a table that the reader went through without an error.
    pub is_complete_table: bool,
    /// Whether the key was recorded by `Table::declare`, so that its types are known and its value leads to no other
    /// keys.
    pub is_declared: bool,
    /// Where the value was written.
    pub place: Option<SourceSpan>,
}

impl KeyInfo {
    /// Adds a form. A reader that checks a number or a duration twice narrows its range.
    pub(super) fn add_type(&mut self, new: ValueType) {
        use ValueType::{Duration, Number};
        match (self.types.last_mut(), new) {
            (Some(Number { range, is_whole }), Number { range: other, is_whole: also_whole }) => {
                *range = range.start().max(*other.start())..=range.end().min(*other.end());
                *is_whole |= also_whole;
            }
            (Some(Duration { shortest }), Duration { shortest: other }) => *shortest = other.max(*shortest),
            (_, new) => self.types.push(new),
        }
    }
}

/// The keys that one run of a reader asked for, in order of first use. A run that fails has the keys up to the failure.
#[derive(Default)]
pub(crate) struct KeyRecord {
    pub keys: Vec<KeyInfo>,
}

impl KeyRecord {
    pub(super) fn entry(&mut self, path: String) -> &mut KeyInfo {
        match self.keys.iter().position(|key| key.path == path) {
            Some(index) => &mut self.keys[index],
            None => self.keys.push_mut(KeyInfo { path, ..KeyInfo::default() }),
        }
    }

    /// The keys that got the value of an override, wherever in the file that value ended up.
    pub fn set_by(&self, setting: &Override) -> impl Iterator<Item = &KeyInfo> {
        let text = setting.to_string();
        // The tables that an override creates on its way, and their defaults, have the place of its key.
        let is_from_override =
            move |place: &SourceSpan| place.is_override() && place.source.text == text && place.range.start > 0;
        self.keys.iter().filter(move |key| key.place.as_ref().is_some_and(&is_from_override))
    }

    /// The forms that the reader tried for the value of an override.
    pub fn types_of(&self, setting: &Override) -> Vec<ValueType> {
        self.set_by(setting).flat_map(|key| key.types.clone()).collect()
    }
}
