//! The public functions that read a file by its path, or a value from its text.

use std::path::Path;
use std::str::FromStr;

use super::doc::names;
use super::doc::overrides::{Override, Target};
use super::doc::value::parse_span;
use super::policy::PolicyFile;
use super::scenario::ScenarioFile;
use crate::error::{Error, WithNotes};
use crate::policy::Policy;
use crate::scenario::Scenario;
use crate::units::Span;

impl Scenario {
    /// Reads a scenario file, and any traces that it names.
    ///
    /// # Errors
    /// If a file cannot be read, or says something unknown or impossible.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self::load_with(path, &[])?.0)
    }

    /// Like [`Scenario::load`], with some keys changed, each as in `scenario.workload.capacity=80`. Also returns the warnings
    /// that the command would print.
    ///
    /// # Errors
    /// As for [`Scenario::load`], or if a setting is not one of a scenario.
    pub fn load_with(path: impl AsRef<Path>, settings: &[&str]) -> Result<(Self, Vec<String>), Error> {
        let (path, overrides) = (path.as_ref(), overrides(settings, Target::Scenario)?);
        ScenarioFile::open(path, names::stem(path))?.read(&overrides).map(WithNotes::with_warnings)
    }
}

impl Policy {
    /// Reads a policy file, our own or a manifest. `FILE#NAME` picks one object from a file of several.
    ///
    /// # Errors
    /// If the file cannot be read, or says something unknown or impossible.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self::load_with(path, &[])?.0)
    }

    /// Like [`Policy::load`], with some keys changed, each as in `policy.down.window=5m`. Also returns the warnings that the
    /// command would print.
    ///
    /// # Errors
    /// As for [`Policy::load`], or if a setting is not one of a policy.
    pub fn load_with(path: impl AsRef<Path>, settings: &[&str]) -> Result<(Self, Vec<String>), Error> {
        let (file, overrides) = (names::FileArg::of(path.as_ref()), overrides(settings, Target::Policy)?);
        PolicyFile::open(&file, names::stem(&file.path))?.read(&overrides).map(WithNotes::with_warnings)
    }
}

fn overrides(settings: &[&str], target: Target) -> Result<Vec<Override>, Error> {
    let read = |text: &&str| match text.parse::<Override>() {
        Ok(setting) if setting.target == target => Ok(setting),
        Ok(_) => Err(Error::new(format!("`{text}` is for the other file")).remedy("give it when that one is loaded")),
        Err(remedy) => Err(Error::new(format!("`{text}` is not a setting")).remedy(remedy)),
    };
    settings.iter().map(read).collect()
}

/// Reads a duration as the files have it, such as `90s` or `1h30m`.
impl FromStr for Span {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = || Error::new(format!("`{text}` is not a duration")).remedy("write it like \"90s\" or \"1h30m\"");
        parse_span(text).ok_or_else(invalid)
    }
}
