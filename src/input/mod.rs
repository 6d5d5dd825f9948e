//! Files to scenarios, policies and traces. Whatever is wrong with one is an [`Error`] that says where.

mod aws;
mod dates;
pub(crate) mod error;
mod export;
mod file;
mod fitting;
pub(crate) mod grid;
pub(crate) mod inspect;
mod kubernetes;
pub(crate) mod names;
mod node;
pub(crate) mod notes;
pub(crate) mod pairing;
mod policy;
pub(crate) mod requirement;
mod scenario;
pub(crate) mod setting;
pub(crate) mod sketch;
pub(crate) mod sources;
pub(crate) mod suite;
pub(crate) mod syncs;
mod table;
mod trace;
pub(crate) mod value;
mod yaml;

pub(crate) use policy::PolicyFile;
pub(crate) use scenario::ScenarioFile;

use std::path::Path;

use crate::policy::Policy;
use crate::scenario::Scenario;
use error::{Error, Result};
use node::Node;
use notes::{Note, Notes};
use setting::{Setting, Target};
use value::Value;

/// What a file says, and what the user should be told about it.
#[derive(Clone, Debug)]
pub(crate) struct Read<T> {
    pub value: T,
    pub notes: Vec<Note>,
}

impl<T> Read<T> {
    fn map<U>(self, change: impl FnOnce(T) -> U) -> Read<U> {
        Read { value: change(self.value), notes: self.notes }
    }

    /// Moves its notes to a list.
    pub fn noted(mut self, notes: &mut Vec<Note>) -> T {
        notes.append(&mut self.notes);
        self.value
    }
}

/// Reads a tree as the settings for its kind of file leave it.
fn read_with<T>(
    root: &Node,
    target: Target,
    settings: &[Setting],
    read: impl FnOnce(&Value<'_>) -> Result<T>,
) -> Result<Read<T>> {
    let (mut root, notes) = (root.clone(), Notes::default());
    for setting in settings.iter().filter(|setting| setting.target == target) {
        setting.apply(&mut root)?;
    }
    let value = read(&Value::root(&root, &notes))?;
    Ok(Read { value, notes: notes.into_vec() })
}

impl Scenario {
    /// Reads a scenario file, and any traces that it names.
    ///
    /// # Errors
    /// If a file cannot be read, or says something unknown or impossible.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Ok(ScenarioFile::open(path, names::stem(path))?.read(&[])?.value)
    }
}

impl Policy {
    /// Reads a policy file, our own or a manifest. `FILE#NAME` picks one object from a file of several.
    ///
    /// # Errors
    /// If the file cannot be read, or says something unknown or impossible.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let file = names::Named::of(path.as_ref());
        Ok(PolicyFile::open(&file, names::stem(&file.path))?.read(&[])?.value)
    }
}
