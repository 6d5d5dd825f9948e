//! Finds the edit to a scenario's own file that gives it some new values. The edits are tried in memory.

use std::path::Path;

use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Value};

use super::change::Proposal;
use super::{FileEdit, WriteBack, cause, formats, yaml_edit};
use crate::error::{Result, SourceSpan};
use crate::input::doc::node::ConfigNode;
use crate::input::doc::overrides::Override;
use crate::input::doc::{difference, file};
use crate::input::scenario::ScenarioFile;

pub(crate) fn plan(scenario: &ScenarioFile, settings: &[Override]) -> Result<WriteBack> {
    let path = Path::new(&scenario.argument);
    let original = file::read(path)?;
    let mut edited = original.clone();
    for (count, setting) in (1..).zip(settings) {
        let wanted = scenario.tree(&settings[..count])?;
        let is_wanted = |file: &SourceSpan| {
            let own = ConfigNode::from_toml(file).map(|root| ScenarioFile::of_tree("", scenario.folder(), root));
            own.and_then(|own| own.with_bases()?.tree(&[])).is_ok_and(|it| difference::between(&it, &wanted).is_empty())
        };
        let texts = proposals(&edited, setting, &wanted).into_iter().flatten();
        match texts.map(|(_, text)| SourceSpan::whole(path.display(), 1, text)).find(is_wanted) {
            Some(file) => edited = file,
            None => return Ok(WriteBack::Impossible(vec![setting.clone()], cause::NO_PLACE.into())),
        }
    }
    let [before, after] = [original, edited].map(|file| file.source.text.clone());
    Ok(WriteBack::Edits(Vec::from_iter((before != after).then(|| FileEdit { path: path.into(), before, after }))))
}

/// `wanted` is the scenario's tree with the setting.
fn proposals(file: &SourceSpan, setting: &Override, wanted: &ConfigNode) -> [Option<Proposal>; 4] {
    let (own, value) = (ConfigNode::from_toml(file).ok(), setting.value_beside(wanted));
    let written = own.as_ref().and_then(|own| own.at_path(&setting.path));
    let last = wanted.get(&setting.path[0]).and_then(|list| list.one_or_many().last());
    [
        last.and_then(|table| append(file, &setting.path[0], table)),
        written.map(|written| yaml_edit::replace(&written.place, &value)),
        formats::add_to_toml(file, &setting.path, &value),
        add_to_set(file, setting),
    ]
}

/// The edit that changes a key of the file's `base`.
fn add_to_set(file: &SourceSpan, setting: &Override) -> Option<Proposal> {
    let mut document: DocumentMut = file.source.text.parse().ok()?;
    document.entry("set").or_insert(toml_edit::value(Array::new())).as_array_mut()?.push(setting.to_string());
    Some(formats::rewritten(file, &document))
}

/// The edit that adds a table to a list at the top of the file.
fn append(file: &SourceSpan, list: &str, table: &ConfigNode) -> Option<Proposal> {
    let mut document: DocumentMut = file.source.text.parse().ok()?;
    let Value::InlineTable(table) = formats::toml_value(table)? else { return None };
    match document.entry(list).or_insert(ArrayOfTables::new().into()) {
        Item::ArrayOfTables(tables) => tables.push(table.into_table()),
        other => other.as_array_mut()?.push(table),
    }
    Some(formats::rewritten(file, &document))
}
