//! The keys in which two policies differ, for a reader who reviews the change.

use super::doc::difference;
use super::doc::node::ConfigNode;
use super::doc::overrides::key_of;
use super::platforms::kubernetes::object;
use super::policy::file::Expanded;
use crate::error::Result;

/// Keys that never affect scaling, and whose values may be long or secret.
const LEFT_OUT: [&str; 12] = [
    "args",
    "command",
    "description",
    "env",
    "envFrom",
    "image",
    "labels",
    "ports",
    "status",
    "unread",
    "volumeMounts",
    "volumes",
];
const MAX_LENGTH: usize = 60;

/// Each key with its two values. `None` if the trees are the same in every key, even in those that are left out.
pub(crate) fn between(before: &ConfigNode, after: &ConfigNode) -> Option<Vec<(String, [Option<String>; 2])>> {
    let differences = Some(difference::between(before, after)).filter(|all| !all.is_empty())?;
    let mut paths = Vec::new();
    for difference in &differences {
        let scalars = [difference.before, difference.after].into_iter().flatten().flat_map(ConfigNode::scalars);
        paths.extend(scalars.map(|(inner, _)| [&difference.path[..], &inner].concat()));
    }
    paths.dedup();
    let is_shown = |path: &Vec<String>| {
        let is_other_annotation = path.iter().any(|key| key == "annotations") && !path[path.len() - 1].contains("scal");
        !is_other_annotation && !path.iter().any(|key| LEFT_OUT.contains(&key.as_str()))
    };
    let value = |tree: &ConfigNode, path: &[String]| {
        let text = tree.at_path(path)?.spelled();
        Some(if text.len() > MAX_LENGTH {
            format!("{}...", &text[..text.floor_char_boundary(MAX_LENGTH)])
        } else {
            text
        })
    };
    let row = |path: Vec<String>| (key_of("policy", &path), [before, after].map(|tree| value(tree, &path)));
    Some(paths.into_iter().filter(is_shown).map(row).collect())
}

/// The policy of each service in a tree, with the service's name unless it is the top level.
fn services(tree: &ConfigNode) -> impl Iterator<Item = (Option<&str>, &ConfigNode)> {
    let named = tree.entries_of("service").iter().map(|entry| (Some(entry.key.as_str()), &entry.value));
    [(None, tree)].into_iter().chain(named)
}

/// The named services that had a policy, and have none now.
pub(crate) fn no_longer_scaled<'a>(before: &'a ConfigNode, after: &ConfigNode) -> Vec<&'a str> {
    services(before).filter_map(|(name, _)| name).filter(|name| after.at(&["service", name]).is_none()).collect()
}

/// Refuses an autoscaler that has lost its workload while that is still in the files. In a cluster it would scale nothing,
/// and a simulation cannot show that.
pub(crate) fn check_targets(before: &ConfigNode, after: &Expanded) -> Result<()> {
    let objects = Vec::from_iter(after.sources.iter().flat_map(|it| it.documents(&[])).flat_map(|it| it.all));
    for (service, autoscaler) in services(&after.tree).filter(|(_, it)| it.get("deployment").is_none()) {
        let earlier = services(before).find(|(name, _)| *name == service).and_then(|(_, it)| it.get("deployment"));
        let Some((workload, target)) = earlier.zip(object::target(autoscaler)) else { continue };
        let (kind, name) = (object::kind(workload), object::name(workload));
        if objects.iter().any(|it| (object::kind(it), object::name(it)) == (kind, name)) {
            let cause = format!("this autoscaler no longer points at the {kind} `{name}`, which is still in its files");
            let remedy =
                "check the target's kind and name, and both namespaces; if this is meant, check without `--against`";
            return Err(target.place.error(cause).remedy(remedy));
        }
    }
    Ok(())
}
