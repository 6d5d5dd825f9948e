//! Finds every key of a format by running its reader.
//!
//! A reader asks for a key only where the key applies, so no single file shows them all. Starting from a few small
//! files, the search gives each key that it meets every form that the reader accepts there, and reads the result.

use std::collections::{HashSet, VecDeque};

use super::keys::{KeyInfo, KeyRecord, ValueType};
use super::node::ConfigNode;
use super::read::record_keys;
use super::table::Table;
use crate::error::{Result, SourceSpan};
use crate::units::Span;

/// A value that no reader accepts, so that the reader tries every form that it knows for the key.
pub(crate) const PROBE: &str = "\"?\"";

/// Runs `read` on variations of `first_files`, and returns the keys that each run asked for. `first_files` are valid TOML files,
/// one for each part of the format that cannot be reached by changing a described key.
pub(crate) fn explore<T>(first_files: &[&str], read: impl Fn(&Table<'_>) -> Result<T>) -> Result<Vec<KeyRecord>> {
    let parse = |text: &&str| ConfigNode::from_toml(&SourceSpan::whole("a first file", 1, (*text).into()));
    let mut files: VecDeque<_> = first_files.iter().map(parse).collect::<Result<_>>()?;
    let (mut records, mut tried) = (Vec::new(), HashSet::new());
    while let Some(mut file) = files.pop_front() {
        let record = read_with_required_keys(&mut file, &read);
        for key in record.keys.iter().filter(|key| key.description.is_some() && !key.is_declared) {
            for value in key.types.iter().flat_map(examples).chain([PROBE.into()]) {
                // Two kinds of one table may each have a key of this name, and their descriptions tell them apart.
                if tried.insert((key.path.clone(), key.description, value.clone())) {
                    put(files.push_back_mut(file.clone()), key, &value);
                }
            }
        }
        records.push(record);
    }
    Ok(records)
}

/// Reads a file, and first gives it each required key that it lacks.
fn read_with_required_keys<T>(file: &mut ConfigNode, read: impl Fn(&Table<'_>) -> Result<T>) -> KeyRecord {
    let mut added = HashSet::new();
    loop {
        let record = record_keys(file, &read);
        let lacks = |key: &&KeyInfo| file.at(&segments(key)).is_none() && !added.contains(&key.path);
        let missing = record.keys.iter().filter(lacks).find_map(|key| Some((key, key.required_example.as_ref()?)));
        let Some((key, example)) = missing else { return record };
        added.insert(key.path.clone());
        put(file, key, example);
    }
}

fn segments(key: &KeyInfo) -> Vec<&str> {
    key.path.split('.').collect()
}

fn put(file: &mut ConfigNode, key: &KeyInfo, value: &str) {
    file.put(&segments(key), ConfigNode::from_cli_value(value, &file.place.clone()));
}

/// Example values of a type, in TOML. The examples differ from common defaults, to reveal defaults that depend on them.
fn examples(value_type: &ValueType) -> Vec<String> {
    let example = match value_type {
        ValueType::Choice(names) => return names.iter().map(|name| format!("{name:?}")).collect(),
        // A single value is read as a list of one.
        ValueType::List => return Vec::new(),
        ValueType::Number { range, .. } => &7.0_f64.clamp(*range.start(), *range.end()).to_string(),
        ValueType::Duration { shortest } => &format!("\"{}\"", Span::of_seconds(420).max(*shortest)),
        ValueType::Flag => "true",
        ValueType::Text | ValueType::TimeZone => "\"UTC\"",
        ValueType::Percentage => "\"7%\"",
        ValueType::Cores | ValueType::Quantity => "0.7",
        ValueType::Bytes => "\"7GiB\"",
        ValueType::BytesPerSecond => "\"7MiB/s\"",
        ValueType::Timestamp => "\"2026-01-05T00:07:00Z\"",
        ValueType::TimeOfDay => "\"07:00\"",
        ValueType::Table => "{}",
        ValueType::Pairs => "[[\"0s\", 7]]",
    };
    vec![example.into()]
}
