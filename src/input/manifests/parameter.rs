//! The keys of a policy that are inputs to its manifests: a chart's `values` and `helm`, and Terraform's `var`.

use crate::error::Result;
use crate::input::doc::node::{ConfigNode, Data};
use crate::input::doc::overrides::Override;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Group {
    Values,
    Helm,
    Var,
}

impl Group {
    /// Each with its key and a description.
    pub const ALL: [(Self, &str, &str); 3] = [
        (Self::Values, "values", "For a Helm chart: values that override those of its values files."),
        (Self::Helm, "helm", "For a Helm chart: its `release`, `namespace`, `kube_version` and `api_versions`."),
        (Self::Var, "var", "For Terraform: values of its variables."),
    ];

    pub fn named(key: &str) -> Option<Self> {
        Self::ALL.iter().find(|it| it.1 == key).map(|it| it.0)
    }
}

#[derive(Clone)]
pub(crate) struct Parameter {
    pub group: Group,
    /// The path below the group's key, which is never empty.
    pub path: Vec<String>,
    pub value: ConfigNode,
}

/// Takes the parameters out of one service's table and out of its `overrides`, which come last.
pub(crate) fn take(table: &mut ConfigNode, overrides: &mut Vec<Override>) -> Result<Vec<Parameter>> {
    let mut parameters = Vec::new();
    for (group, key, _) in Group::ALL {
        table.take(key).into_iter().try_for_each(|value| add(group, Vec::new(), value, &mut parameters))?;
    }
    for setting in std::mem::take(overrides) {
        match Group::named(&setting.path[0]) {
            Some(group) => add(group, setting.path[1..].into(), setting.value_beside(table), &mut parameters)?,
            None => overrides.push(setting),
        }
    }
    Ok(parameters)
}

/// Adds a parameter for each value in a table, since tables are merged key by key.
fn add(group: Group, path: Vec<String>, value: ConfigNode, parameters: &mut Vec<Parameter>) -> Result<()> {
    match value.data {
        Data::Table(entries) => {
            entries.into_iter().try_for_each(|it| add(group, [&path[..], &[it.key]].concat(), it.value, parameters))
        }
        _ if path.is_empty() => Err(value
            .place
            .error("this must be a table")
            .remedy("to add a values file or a `.tfvars` file, write FOLDER+FILE")),
        _ => {
            parameters.retain(|earlier| (earlier.group, &earlier.path) != (group, &path));
            parameters.push(Parameter { group, path, value });
            Ok(())
        }
    }
}

/// The group and the path of the parameter that an override sets, if it sets one.
pub(crate) fn named_by(setting: &Override) -> Option<(Group, &[String])> {
    let path = setting.path.get(if setting.has_prefix(&["service"]) { 2 } else { 0 }..)?;
    Some((Group::named(path.first()?)?, &path[1..]))
}
