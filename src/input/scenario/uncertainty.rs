//! Reads a scenario's `[uncertainty]`: plausible values of its keys, of which each run takes one set.

use crate::error::{Diagnostic, Result};
use crate::input::doc::node::{ConfigNode, Data};
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;

const MAX_DRAWS: usize = 200;

/// One key, and its value in each draw.
struct UncertainKey {
    path: Vec<String>,
    draws: Vec<ConfigNode>,
}

/// The scenario's tree under each draw. Empty if nothing is uncertain.
pub(super) fn drawn_trees(file: &Table<'_>) -> Result<Vec<ConfigNode>> {
    let key =
        ("uncertainty", "Plausible values of other keys, by their dotted paths. Each seed runs one draw of them.");
    let Some(written) = file.get(key) else { return Ok(Vec::new()) };
    let others = file.entries.iter().filter(|entry| entry.key != key.0).cloned();
    let tree = ConfigNode { place: file.place.clone(), data: Data::Table(others.collect()) };
    let keys = written.table(|table| {
        let (mut keys, mut changed_spreads) = (Vec::<UncertainKey>::new(), Vec::new());
        for (name, value) in table.all() {
            let Some(key) = value.table(|entry| uncertain_key(name, entry, &tree))? else {
                changed_spreads.extend(name.strip_suffix("median").or(name.strip_suffix("p95")).map(str::to_owned));
                continue;
            };
            if let Some(first) = keys.first().filter(|first| first.draws.len() != key.draws.len()) {
                let cause = format!("has {} draws, and the keys above it have {}", key.draws.len(), first.draws.len());
                return Err(value
                    .error(cause)
                    .remedy("give each key the same number of draws, since the nth values of all keys go together"));
            }
            keys.push(key);
        }
        // A median and its p95 were drawn together, so the draws of one do not fit a new value of the other.
        keys.retain(|key| !changed_spreads.iter().any(|spread| key.path.join(".").starts_with(spread)));
        Ok(keys)
    })?;
    let drawn = |draw: usize| {
        let mut tree = tree.clone();
        for key in &keys {
            if let Some(node) = tree.at_path_mut(&key.path) {
                *node = key.draws[draw].clone();
            }
        }
        tree
    };
    Ok((0..keys.first().map_or(0, |key| key.draws.len())).map(drawn).collect())
}

/// `None` if the user has changed the key since it was fitted, which makes the user's value certain.
fn uncertain_key(name: &str, entry: &Table<'_>, tree: &ConfigNode) -> Result<Option<UncertainKey>> {
    let scalar = |value: &Value<'_>| match value.as_text() {
        Some(_) => value.text().map(|_| value.node.clone()),
        None => value.non_negative().map(|_| value.node.clone()),
    };
    let fitted =
        entry.optional(("fitted", "The key's value as fitted. With any other value, the key is not drawn."), scalar)?;
    let draws = entry.required(("draws", "The key's value in each draw."), "[90, 100, 120]")?.each(scalar)?;
    let path = Vec::from_iter(name.split('.').map(str::to_owned));
    let written = tree.at_path(&path);
    if fitted.is_some_and(|fitted| written.is_none_or(|written| written.to_json() != fitted.to_json())) {
        entry
            .notes
            .add(Diagnostic::Fact(format!("`{name}` no longer has its fitted value, so it is taken as certain")));
        return Ok(None);
    }
    if written.is_none() {
        let cause = format!("`uncertainty` names `{name}`, which the scenario does not have");
        return Err(entry.place.error(cause).remedy("write the key in its own table too, with its likeliest value"));
    }
    if !(2..=MAX_DRAWS).contains(&draws.len()) {
        return Err(entry
            .error("draws", format!("must have from 2 to {MAX_DRAWS} values"))
            .remedy("give a list of plausible values; 20 is a usual number"));
    }
    Ok(Some(UncertainKey { path, draws }))
}
