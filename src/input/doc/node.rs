//! The tree that TOML and YAML files are parsed into, with the source location of every key and value.

use std::collections::HashSet;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::{Result, SourceSpan};

/// A value in a configuration file, and where it was written.
#[derive(Clone, Debug)]
pub(crate) struct ConfigNode {
    pub place: SourceSpan,
    pub data: Data,
}

#[derive(Clone, Debug)]
pub(crate) enum Data {
    Bool(bool),
    Number(f64),
    Text(String),
    List(Vec<ConfigNode>),
    Table(Vec<Entry>),
}

/// One key of a table, with its value. `place` is the location of the key.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub key: String,
    pub place: SourceSpan,
    pub value: ConfigNode,
}

impl ConfigNode {
    pub fn from_toml(file: &SourceSpan) -> Result<Self> {
        let table = DeTable::parse(&file.source.text).map_err(|error| {
            let place = file.at(error.span().unwrap_or(0..0));
            place.error(format!("this is not valid TOML: {}", error.message())).remedy(
                "each line is `key = value` or a `[table]`, a key appears once, and text and times go in \
                 quotes: \"5m\"",
            )
        })?;
        Ok(Self::from_toml_value(&Spanned::new(0..0, DeValue::Table(table.into_inner())), &|range| file.at(range)))
    }

    /// A key's value, if this is a table that has it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    /// The entries of a table. Empty for any other value.
    pub fn entries(&self) -> &[Entry] {
        if let Data::Table(entries) = &self.data { entries } else { &[] }
    }

    /// The entries of the table at `key`. Empty if there is no such table.
    pub fn entries_of(&self, key: &str) -> &[Entry] {
        self.get(key).map_or(&[], Self::entries)
    }

    /// The items of a list with their indexes, or the values of a table with their keys. `None` for a scalar.
    pub fn children(&self) -> Option<Vec<(String, &Self)>> {
        match &self.data {
            Data::List(items) => {
                Some(items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect())
            }
            Data::Table(entries) => Some(entries.iter().map(|entry| (entry.key.clone(), &entry.value)).collect()),
            _ => None,
        }
    }

    /// The items of a list. Any other value counts as a list of one.
    pub fn one_or_many(&self) -> &[Self] {
        if let Data::List(items) = &self.data { items } else { std::slice::from_ref(self) }
    }

    /// The value at a path of keys.
    pub fn at(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    /// Like [`Self::at`], for a path that may also have the indexes of lists in it.
    pub fn at_path(&self, path: &[impl AsRef<str>]) -> Option<&Self> {
        path.iter().map(AsRef::as_ref).try_fold(self, |node, segment| match &node.data {
            Data::List(items) => items.get(segment.parse::<usize>().ok()?),
            _ => node.get(segment),
        })
    }

    pub fn at_path_mut(&mut self, path: &[String]) -> Option<&mut Self> {
        path.iter().try_fold(self, |node, segment| match &mut node.data {
            Data::List(items) => items.get_mut(segment.parse::<usize>().ok()?),
            Data::Table(entries) => {
                entries.iter_mut().find(|entry| entry.key == *segment).map(|entry| &mut entry.value)
            }
            _ => None,
        })
    }

    pub fn text_at(&self, keys: &[&str]) -> Option<&str> {
        if let Data::Text(text) = &self.at(keys)?.data { Some(text) } else { None }
    }

    pub fn table(place: &SourceSpan) -> Self {
        Self { place: place.clone(), data: Data::Table(Vec::new()) }
    }

    /// An empty table that is in no file, and that errors call `name`.
    pub fn empty(name: &str) -> Self {
        Self::table(&SourceSpan::whole(name, 1, String::new()))
    }

    /// Builds a table. If a key is repeated, its last entry wins.
    pub fn of_entries(place: &SourceSpan, all: impl DoubleEndedIterator<Item = Entry>) -> Self {
        let mut seen = HashSet::new();
        let mut entries: Vec<_> = all.rev().filter(|entry| seen.insert(entry.key.clone())).collect();
        entries.reverse();
        Self { place: place.clone(), data: Data::Table(entries) }
    }

    pub fn text(text: &str, place: &SourceSpan) -> Self {
        Self { place: place.clone(), data: Data::Text(text.into()) }
    }

    /// The value without its locations.
    pub fn to_json(&self) -> serde_json::Value {
        match &self.data {
            Data::Bool(flag) => (*flag).into(),
            Data::Number(number) if number.fract() == 0.0 && number.abs() < 1e15 => (*number as i64).into(),
            Data::Number(number) => (*number).into(),
            Data::Text(text) => text.as_str().into(),
            Data::List(items) => items.iter().map(Self::to_json).collect(),
            Data::Table(entries) => entries.iter().map(|entry| (entry.key.as_str(), entry.value.to_json())).collect(),
        }
    }

    /// A text as it is, and any other value as JSON.
    pub fn spelled(&self) -> String {
        self.text_at(&[]).map_or_else(|| self.to_json().to_string(), str::to_owned)
    }

    /// Each value in the tree that is no list and no table, with its path.
    pub fn scalars(&self) -> Vec<(Vec<String>, &Self)> {
        let Some(children) = self.children() else { return vec![(Vec::new(), self)] };
        let below = children.into_iter().flat_map(|(key, child)| {
            child.scalars().into_iter().map(move |(path, node)| ([vec![key.clone()], path].concat(), node))
        });
        below.collect()
    }

    pub fn for_each_scalar(&mut self, change: &mut dyn FnMut(&mut Self)) {
        match &mut self.data {
            Data::List(items) => items.iter_mut().for_each(|item| item.for_each_scalar(change)),
            Data::Table(entries) => entries.iter_mut().for_each(|entry| entry.value.for_each_scalar(change)),
            _ => change(self),
        }
    }

    /// Like [`Self::put`], for a path that may also have the indexes of lists in it.
    pub fn set(&mut self, path: &[String], value: Self) {
        let Some((key, rest)) = path.split_first() else { return *self = value };
        if self.at_path(&[key]).is_none() {
            self.put(&[key], Self::table(&value.place));
        }
        self.at_path_mut(&path[..1]).into_iter().for_each(|child| child.set(rest, value.clone()));
    }

    /// Merges `over` into this value. Tables merge key by key, and any other value is replaced.
    pub fn overlay(&mut self, over: Self) {
        match (&mut self.data, over.data) {
            (Data::Table(old), Data::Table(new)) => {
                for entry in new {
                    match old.iter_mut().find(|existing| existing.key == entry.key) {
                        Some(existing) => existing.value.overlay(entry.value),
                        None => old.push(entry),
                    }
                }
            }
            (old, new) => *old = new,
        }
        self.place = over.place;
    }

    /// Takes a key out of a table.
    pub fn take(&mut self, key: &str) -> Option<Self> {
        let Data::Table(entries) = &mut self.data else { return None };
        Some(entries.remove(entries.iter().position(|entry| entry.key == key)?).value)
    }

    /// Sets the value at a path of keys, and creates any missing tables on the way.
    pub fn put(&mut self, keys: &[&str], value: Self) {
        let Some((key, rest)) = keys.split_first() else { return *self = value };
        let Data::Table(entries) = &mut self.data else { return };
        let index = entries.iter().position(|entry| entry.key == *key).unwrap_or_else(|| {
            entries.push(Entry { key: (*key).into(), place: value.place.clone(), value: Self::table(&value.place) });
            entries.len() - 1
        });
        entries[index].value.put(rest, value);
    }

    /// Merges another table's keys into this table. Two lists are concatenated, and any other value is replaced.
    pub fn merge(&mut self, other: Self) {
        let (Data::Table(ours), Data::Table(theirs)) = (&mut self.data, other.data) else { return };
        for entry in theirs {
            match (ours.iter_mut().find(|ours| ours.key == entry.key), entry) {
                (
                    Some(Entry { value: Self { data: Data::List(items), .. }, .. }),
                    Entry { value: Self { data: Data::List(more), .. }, .. },
                ) => {
                    items.extend(more);
                }
                (Some(ours), entry) => *ours = entry,
                (None, entry) => ours.push(entry),
            }
        }
    }

    /// Parses a value as it is typed on a command line: as TOML, or else as unquoted text.
    pub fn from_cli_value(word: &str, place: &SourceSpan) -> Self {
        match DeValue::parse(word) {
            Ok(value) => Self::from_toml_value(&value, &|_| place.clone()),
            Err(_) => Self::text(word, place),
        }
    }

    fn from_toml_value(value: &Spanned<DeValue<'_>>, place: &dyn Fn(std::ops::Range<usize>) -> SourceSpan) -> Self {
        let data = match value.get_ref() {
            DeValue::Boolean(flag) => Data::Bool(*flag),
            DeValue::Integer(integer) => {
                Data::Number(i128::from_str_radix(integer.as_str(), integer.radix()).map_or(f64::NAN, |n| n as f64))
            }
            DeValue::Float(float) => Data::Number(float.as_str().parse().unwrap_or(f64::NAN)),
            DeValue::String(text) => Data::Text(text.to_string()),
            DeValue::Datetime(datetime) => Data::Text(datetime.to_string()),
            DeValue::Array(items) => Data::List(items.iter().map(|item| Self::from_toml_value(item, place)).collect()),
            DeValue::Table(table) => {
                let entries = table.iter().map(|(key, value)| Entry {
                    key: key.get_ref().to_string(),
                    place: place(key.span()),
                    value: Self::from_toml_value(value, place),
                });
                Data::Table(entries.collect())
            }
        };
        Self { place: place(value.span()), data }
    }
}
