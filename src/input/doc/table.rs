//! Reads a table key by key. A key that nothing asked for is an error, so a typo never becomes a default.

use std::cell::RefCell;
use std::fmt::Display;

use super::keys::{ANY_KEY, Key, KeyInfo, ValueType};
use super::node::{ConfigNode, Data, Entry};
use super::notes::Diagnostics;
use super::value::Value;
use super::yaml;
use crate::error::{Diagnostic, Error, Result, SourceSpan, nearest, suggest};

/// A table that is being read, and that tracks which of its keys the reader has asked for.
pub(crate) struct Table<'a> {
    path: &'a str,
    pub place: &'a SourceSpan,
    pub entries: &'a [Entry],
    asked: RefCell<Vec<&'a str>>,
    pub notes: &'a Diagnostics,
}

impl<'a> Value<'a> {
    /// Reads a table with `read`, then refuses any key that `read` did not ask for.
    pub fn table<T>(&self, read: impl FnOnce(&Table<'_>) -> Result<T>) -> Result<T> {
        self.accepts(|| ValueType::Table);
        let Data::Table(entries) = &self.node.data else { return Err(self.expected("a table", "{ key = value }")) };
        let asked = RefCell::default();
        let table = Table { path: &self.path, place: &self.node.place, entries, asked, notes: self.notes };
        let result = read(&table)?;
        self.notes.record(|| self.path.clone(), |info| info.is_complete_table = true);
        table.refuse_unknown_keys()?;
        Ok(result)
    }

    /// Reads a table of another platform's format. A key that `read` does not ask for gets a warning, unless it is one of
    /// `inert`, the keys that are known to change nothing about scaling. `*` in one of those stands for any text.
    pub fn platform_table<T>(&self, inert: &[&str], read: impl FnOnce(&Table<'_>) -> Result<T>) -> Result<T> {
        self.table(|table| read(table).inspect(|_| table.warn_of_remaining(inert)))
    }

    /// Reads the table at a path of keys, without checking the tables on the way. If the table is missing, all of its
    /// defaults apply.
    pub fn section<T>(&self, keys: &[&str], read: impl FnOnce(&Table<'_>) -> Result<T>) -> Result<T> {
        let empty = ConfigNode::table(&self.node.place);
        self.at(keys).unwrap_or(Value { path: self.path_to(keys), node: &empty, notes: self.notes }).table(read)
    }
}

impl<'a> Table<'a> {
    /// The value of a key, if it is written. Asking for a key allows it.
    pub fn get(&self, key: impl Into<Key<'a>>) -> Option<Value<'a>> {
        let Key { name: key, description } = key.into();
        self.record(key, |info| info.description = description.or(info.description));
        if !self.asked.borrow().contains(&key) {
            self.asked.borrow_mut().push(key);
        }
        let entry = self.entries.iter().find(|entry| entry.key == key)?;
        Some(Value { path: self.path_to(key), node: &entry.value, notes: self.notes })
    }

    /// Every key with its value, for a table whose keys are the user's to choose.
    pub fn all(&self) -> Vec<(&'a str, Value<'a>)> {
        self.record(ANY_KEY, |info| info.description = Some("A name of your choice."));
        self.entries.iter().filter_map(|entry| Some((entry.key.as_str(), self.get(entry.key.as_str())?))).collect()
    }

    /// Records a key that is read elsewhere, such as one that is taken out of the tree before the reader runs.
    pub fn declare(&self, (key, description): (&str, &'static str), types: &[ValueType]) {
        self.record(key, |info| {
            (info.description, info.is_declared) = (Some(description), true);
            info.types.extend_from_slice(types);
        });
    }

    /// Allows keys that have no effect on the simulation.
    pub fn allow(&self, keys: &[&'a str]) {
        keys.iter().for_each(|key| _ = self.get(*key));
    }

    /// Allows keys that matter on the real platform but are not simulated, with a warning for each that is written.
    pub fn unmodelled(&self, keys: &[&'a str]) {
        for value in keys.iter().filter_map(|key| self.get(*key)) {
            value.warn_unmodelled();
        }
    }

    /// Warns about this table. If it belongs to a named service, the warning begins with the name.
    pub fn warn(&self, warning: String) {
        match self.path.strip_prefix("service.").and_then(|rest| rest.split('.').next()) {
            Some(service) => self.notes.warn(format!("`{service}`: {warning}")),
            None => self.notes.warn(warning),
        }
    }

    /// Warns of each key that nothing has asked for, unless it is `inert` or its value is empty. A key that an override
    /// added is still refused.
    pub fn warn_of_remaining(&self, inert: &[&str]) {
        let is_absent = |key: &&str| self.entries.iter().all(|entry| entry.key != *key);
        let absent: Vec<_> = self.asked.borrow().iter().copied().filter(is_absent).collect();
        let matches = |pattern: &str, key: &str| match pattern.split_once('*') {
            Some((start, end)) => key.starts_with(start) && key.ends_with(end),
            None => pattern == key,
        };
        let remaining = Vec::from_iter(self.unknown_keys().filter(|entry| !entry.place.is_override()));
        for Entry { key, value, .. } in remaining {
            let is_empty = match &value.data {
                Data::List(items) => items.is_empty(),
                Data::Table(entries) => entries.is_empty(),
                Data::Text(text) => text.is_empty(),
                Data::Bool(_) | Data::Number(_) => false,
            };
            let is_inert = is_empty || inert.iter().any(|pattern| matches(pattern, key));
            let Some(value) = self.get(key.as_str()).filter(|_| !is_inert) else { continue };
            match absent.iter().find(|it| strsim::damerau_levenshtein(&key.to_lowercase(), &it.to_lowercase()) < 2) {
                Some(intended) => {
                    value.warn(format!("`{}` has no effect; did you mean `{intended}`?", value.path));
                }
                None => value.warn_unmodelled(),
            }
        }
    }

    /// The values that the file has and nothing has asked for, which are allowed from now on.
    pub fn take_remaining(&self) -> Vec<Value<'a>> {
        let written = Vec::from_iter(self.unknown_keys().filter(|entry| !entry.place.is_override()));
        written.into_iter().filter_map(|entry| self.get(entry.key.as_str())).collect()
    }

    /// Whether a key is there only because an override added it.
    pub fn is_only_overridden(&self, key: &str) -> bool {
        self.entries.iter().any(|entry| entry.key == key && entry.place.is_override())
    }

    /// The value of a key that must be written. `example` is the value that the error suggests.
    pub fn required(&self, key: impl Into<Key<'a>>, example: &str) -> Result<Value<'a>> {
        let key @ Key { name, .. } = key.into();
        self.record(name, |info| _ = info.required_example.get_or_insert_with(|| example.into()));
        let separator = if yaml::has_yaml_extension(&self.place.source.name) { ":" } else { " =" };
        self.get(key).ok_or_else(|| self.missing(name, format!("add a line such as `{name}{separator} {example}`")))
    }

    pub fn optional<T>(
        &self,
        key: impl Into<Key<'a>>,
        read: impl FnOnce(&Value<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    /// Reads a key. If the key is missing, reads `default` in its place and notes that the default was used.
    pub fn with_default<T>(
        &self,
        key: impl Into<Key<'a>>,
        default: impl Display,
        read: impl FnOnce(&Value<'_>) -> Result<T>,
    ) -> Result<T> {
        let key = key.into();
        if let Some(value) = self.get(key) {
            return read(&value);
        }
        self.note_default(key.name, &default);
        read(&Value {
            path: self.path_to(key.name),
            node: &ConfigNode::from_cli_value(&default.to_string(), self.place),
            notes: self.notes,
        })
    }

    pub fn note_default(&self, key: &str, value: impl Display) {
        self.record(key, |info| info.default = Some(value.to_string()));
        self.notes.add(Diagnostic::Default { key: self.path_to(key), value: value.to_string() });
    }

    /// Reads a table inside this one. If it is missing, all of its defaults apply.
    pub fn section<T>(&self, key: impl Into<Key<'a>>, read: impl FnOnce(&Table<'_>) -> Result<T>) -> Result<T> {
        let (key, empty) = (key.into(), ConfigNode::table(self.place));
        self.get(key).unwrap_or(Value { path: self.path_to(key.name), node: &empty, notes: self.notes }).table(read)
    }

    /// Like [`Table::section`], for a table of another platform's format. See [`Value::platform_table`].
    pub fn platform_section<T>(
        &self,
        key: &'a str,
        inert: &[&str],
        read: impl FnOnce(&Table<'_>) -> Result<T>,
    ) -> Result<T> {
        self.section(key, |table| read(table).inspect(|_| table.warn_of_remaining(inert)))
    }

    /// Reads each table of a list, which may be missing.
    pub fn each<T>(&self, key: impl Into<Key<'a>>, mut read: impl FnMut(&Table<'_>) -> Result<T>) -> Result<Vec<T>> {
        Ok(self.optional(key, |list| list.each(|item| item.table(&mut read)))?.unwrap_or_default())
    }

    /// An error at a key's value, or at the table if the key is not written.
    pub fn error(&self, key: &'a str, cause: impl Display) -> Error {
        let place = self.get(key).map_or(self.place, |value| &value.node.place);
        place.error(format!("`{}` {cause}", self.path_to(key)))
    }

    /// The error for a key that is needed: at a likely misspelling of it, if there is one.
    pub fn missing(&self, key: &str, remedy: impl Into<String>) -> Error {
        match self.unknown_keys().find(|entry| nearest(&entry.key, [key]).is_some()) {
            Some(entry) => self.unknown(entry).remedy(format!("did you mean `{key}`?")),
            None => self.place.error(format!("`{}` is missing", self.path_to(key))).remedy(remedy),
        }
    }

    pub fn refuse_unknown_keys(&self) -> Result<()> {
        let Some(entry) = self.unknown_keys().next() else { return Ok(()) };
        Err(self.unknown(entry).remedy(suggest(&entry.key, &self.asked.borrow())))
    }

    fn record(&self, key: &str, update: impl FnOnce(&mut KeyInfo)) {
        self.notes.record(|| self.path_to(key), update);
    }

    fn unknown_keys(&self) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().filter(|entry| !self.asked.borrow().contains(&entry.key.as_str()))
    }

    fn unknown(&self, entry: &Entry) -> Error {
        entry.place.error(format!("unknown key `{}`", self.path_to(&entry.key)))
    }

    fn path_to(&self, key: &str) -> String {
        if self.path.is_empty() { key.into() } else { format!("{}.{key}", self.path) }
    }
}
