//! The keys in which two policies differ, for a reader who reviews the change.

use super::doc::difference;
use super::doc::node::ConfigNode;
use super::doc::overrides::key_of;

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
