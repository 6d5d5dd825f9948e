//! Reads a policy file.

mod dampers;
mod guard;
mod rules;
mod schedule;
mod upkeep;

use std::path::Path;
use std::sync::Arc;

use super::error::Result;
use super::node::Node;
use super::setting::{Setting, Target};
use super::table::Table;
use super::{Read, file, read_with};
use crate::policy::scaler::Scaler;
use crate::policy::{Bounds, Policy};
use crate::scenario::MOST_REPLICAS;

/// A policy file that has been parsed, and can be read under any settings.
pub(crate) struct PolicyFile {
    name: String,
    root: Node,
}

impl PolicyFile {
    pub fn open(path: &Path, name: String) -> Result<Self> {
        Ok(Self { name, root: Node::from_toml(&file::read(path)?)? })
    }

    pub fn read(&self, settings: &[Setting]) -> Result<Read<Policy>> {
        read_with(&self.root, Target::Policy, settings, |root| root.table(|file| self.policy(file)))
    }

    fn policy(&self, file: &Table<'_>) -> Result<Policy> {
        file.optional("description", |value| value.text())?;
        let bounds = bounds(file)?;
        let interval = file.or("interval", "15s", |value| value.period())?;
        let rules = file.each("rule", |rule| rules::read(rule, interval))?;
        if rules.is_empty() {
            return Err(file.missing("rule", "add a `[[rule]]` table, such as `kind = \"fixed\"` with `replicas = 6`"));
        }
        let idle_first =
            file.or("remove", "youngest", |value| value.choice(&[("youngest", false), ("idle-first", true)]))?;
        let scaler = Scaler { interval, rules, dampers: dampers::read(file)? };
        let mut loops = upkeep::read(file, upkeep::RolloutDefaults::default())?;
        loops.insert(0, Arc::new(scaler));
        let guard = file.optional("guard", |value| value.table(|table| guard::read(table, interval)))?.flatten();
        Ok(Policy { name: self.name.clone(), bounds, loops, interval, idle_first, guard })
    }
}

fn bounds(file: &Table<'_>) -> Result<Bounds> {
    let (min, max) = (file.or("min", 1, |value| value.replicas())?, file.need("max", "40")?.whole(1..=MOST_REPLICAS)?);
    if min > max {
        return Err(file
            .error("min", format_args!("is above `max`, which is {max}"))
            .remedy("lower one or raise the other"));
    }
    Ok(Bounds { min, max })
}
