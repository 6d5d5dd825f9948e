//! The edits that may change a value, for each format, with the likeliest first.

use toml_edit::{DocumentMut, Item};

use super::change::{Change, Proposal};
use super::{overlay, yaml_edit};
use crate::error::SourceSpan;
use crate::input::doc::node::ConfigNode;
use crate::input::doc::{file, yaml};
use crate::input::manifests::helm::{self, Chart};
use crate::input::manifests::parameter::Group;
use crate::input::manifests::terraform::Configuration;
use crate::input::manifests::{Format, Source};
use crate::input::policy::export;

/// The edit to scalesim's own TOML, if the value is there or is one of its own keys.
pub(super) fn in_toml(file: &SourceSpan, change: &Change<'_>) -> Option<Proposal> {
    if let Some(written) = ConfigNode::from_toml(file).ok()?.at_path(&change.setting.path) {
        return Some(yaml_edit::replace(&written.place, &change.value));
    } else if change.parameter.is_some() || change.difference.before.is_some() {
        return None;
    }
    add_to_toml(file, &change.setting.path, &change.value)
}

/// The edit that adds a key to a TOML file, with any tables on the way to it.
pub(super) fn add_to_toml(file: &SourceSpan, path: &[String], value: &ConfigNode) -> Option<Proposal> {
    let mut document: DocumentMut = file.source.text.parse().ok()?;
    let item = path.iter().try_fold(document.as_item_mut(), |item: &mut Item, key| match key.parse::<usize>() {
        Ok(index) => item.get_mut(index),
        Err(_) => item.get_mut(key),
    })?;
    *item = toml_edit::value(toml_value(value)?);
    Some(rewritten(file, &document))
}

pub(super) fn toml_value(node: &ConfigNode) -> Option<toml_edit::Value> {
    toml::Value::try_from(node.to_json()).ok()?.to_string().parse().ok()
}

/// The edit that replaces a whole TOML file, and keeps its kind of line break.
pub(super) fn rewritten(file: &SourceSpan, document: &DocumentMut) -> Proposal {
    yaml_edit::spliced(&file.at(0..file.source.text.len()), &document.to_string().replace("\r\n", "\n"))
}

pub(super) fn in_source(source: &Source, change: &Change<'_>) -> Vec<Proposal> {
    match (&source.format, change.parameter) {
        (Format::Plain(_), None) => in_manifest(change),
        (Format::Overlay(overlay), None) => overlay::proposals(overlay, change),
        (Format::Chart(chart), Some((Group::Values, path))) => in_values(chart, path, &change.value),
        (Format::Chart(chart), None) => {
            likely_values(chart, change).iter().flat_map(|path| in_values(chart, path, &change.value).pop()).collect()
        }
        (Format::Terraform(configuration), None | Some((Group::Var, _))) => {
            Vec::from_iter(in_terraform(configuration, change))
        }
        _ => Vec::new(),
    }
}

fn in_manifest(change: &Change<'_>) -> Vec<Proposal> {
    let (path, Some(after)) = (&change.difference.path, change.difference.after) else { return Vec::new() };
    let Some((key, outer)) = path.split_last() else { return Vec::new() };
    if let Some(before) = change.difference.before {
        let elsewhere = yaml_edit::replace_matches(&before.place, key, before, after);
        return [vec![yaml_edit::replace(&before.place, after)], elsewhere].concat();
    }
    // A key at the top of a policy is scalesim's own, which a manifest cannot have.
    let parent = change.tree.at_path(outer).filter(|_| outer.len() > if path[0] == "service" { 2 } else { 0 });
    parent.map_or(Vec::new(), |parent| {
        yaml_edit::set(parent, &path[outer.len()..], after, export::for_manifest(path, after))
    })
}

/// Edits the last values file, so that a change for one environment leaves the others as they are.
fn in_values(chart: &Chart, path: &[String], value: &ConfigNode) -> Vec<Proposal> {
    let Some(file) = chart.values_files.last().and_then(|path| file::read(path).ok()) else { return Vec::new() };
    let values = yaml::documents(&file).ok().and_then(|mut all| all.pop()).unwrap_or(ConfigNode::table(&file));
    let (path, value) = match values.at_path(path) {
        Some(_) => (path, value.clone()),
        None => chart.with_whole_list(&values, path, value),
    };
    yaml_edit::set(&values, path, &value, value.to_json())
}

/// The paths of the chart's values that a key of its manifests may come from.
fn likely_values(chart: &Chart, change: &Change<'_>) -> Vec<Vec<String>> {
    let (path, scalars) = (&change.setting.path, chart.values.scalars());
    let is_about_scaling = |key: &String| helm::is_about_scaling(key);
    let has_the_value = |node: &ConfigNode| change.difference.before.is_some_and(|before| before.is_same_scalar(node));
    let mut written = Vec::from_iter(scalars.iter().filter(|it| has_the_value(it.1)).map(|it| it.0.clone()));
    written.sort_by_key(|own| (!own.iter().any(is_about_scaling), own.last() != path.last()));
    // A chart may also pass on a key that its values do not have, such as an HPA's `behavior`.
    let mut tables =
        Vec::from_iter(scalars.iter().filter_map(|(own, _)| Some(&own[..=own.iter().position(is_about_scaling)?])));
    tables.dedup();
    let below_spec = path.iter().position(|key| key == "spec").map_or(&[][..], |at| &path[at + 1..]);
    let from_behavior = below_spec.iter().position(|key| key == "behavior").map_or(below_spec, |at| &below_spec[at..]);
    written.into_iter().take(10).chain(tables.into_iter().map(|table| [table, from_behavior].concat())).collect()
}

/// Edits the literal that a value comes from. A variable is set in the last variable file, if there is one.
fn in_terraform(configuration: &Configuration, change: &Change<'_>) -> Option<Proposal> {
    let variables = configuration.variables().ok()?;
    let old = match change.parameter {
        Some((_, path)) => variables.at_path(path)?,
        None => change.difference.before?,
    };
    let is_literal =
        |node: &ConfigNode| ConfigNode::from_cli_value(node.place.text(), &node.place).is_same_scalar(node);
    let (file, edited) =
        Some(old).filter(|old| is_literal(old)).map(|old| yaml_edit::replace(&old.place, &change.value))?;
    let variable = variables.entries().iter().find(|variable| old.place.is_within(&variable.value.place));
    let Some((variable, last)) =
        variable.zip(configuration.last_variable_file()).filter(|(_, last)| !old.place.is_within(last))
    else {
        return configuration.owns(&old.place).then_some((file, edited));
    };
    let range = &variable.value.place.range;
    let value = edited.get(range.start..range.end + edited.len() - file.source.text.len())?;
    let end = last.source.text.len();
    Some(yaml_edit::add_lines(&last.at(end..end), 0, &format!("{} = {}", variable.key, dedented(value))))
}

/// A value of several lines, moved left so that its last line is not indented.
fn dedented(value: &str) -> String {
    let indent =
        String::from_iter(value.lines().last().unwrap_or_default().chars().take_while(|it| it.is_whitespace()));
    value.replace(&format!("\n{indent}"), "\n")
}
