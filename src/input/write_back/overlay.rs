//! The edits that may change a value in a Kustomize overlay. Its bases are never edited, since others may share them.

use serde_json::Value as Json;

use super::change::{Change, MAX_PROPOSALS, Proposal};
use super::yaml_edit;
use crate::error::SourceSpan;
use crate::input::doc::node::ConfigNode;
use crate::input::doc::{file, yaml};
use crate::input::manifests::kustomize::Overlay;
use crate::input::platforms::kubernetes::object::{kind, name};
use crate::input::policy::export;

/// The edits to try, in order: change the value where the overlay has it, add a key to the overlay's patch of that
/// object, or add a JSON patch.
pub(super) fn proposals(overlay: &Overlay, change: &Change<'_>) -> Vec<Proposal> {
    let (Some((object, path)), Some(after)) = (locate(overlay, change), change.difference.after) else {
        return Vec::new();
    };
    let paths = overlay.own_files.iter().chain([&overlay.kustomization]);
    let (files, json) =
        (Vec::from_iter(paths.filter_map(|path| file::read(path).ok())), export::for_manifest(&path, after));
    let mut proposals = Vec::new();
    for (file, before) in files.iter().zip(change.difference.before.into_iter().cycle()) {
        proposals.extend(yaml_edit::replace_matches(file, &path[path.len() - 1], before, after));
    }
    for patch in
        files.iter().flat_map(|file| yaml::documents(file).unwrap_or_default()).filter(|it| kind(it) == kind(object))
    {
        proposals.extend(yaml_edit::set(&patch, &path, after, json.clone()));
    }
    proposals.truncate(MAX_PROPOSALS - 1);
    proposals.extend(files.last().and_then(|kustomization| json_patch(kustomization, object, &path, &json)));
    proposals
}

/// The built object that a change is in, with the path in that object's own version.
fn locate<'a>(overlay: &'a Overlay, change: &Change<'_>) -> Option<(&'a ConfigNode, Vec<String>)> {
    let (objects, path) = (&overlay.documents.all, &change.difference.path);
    let find = |node: &ConfigNode| {
        objects.iter().find_map(|object| {
            let (path, _) = object.scalars().into_iter().find(|(_, own)| own.place.is_within(&node.place))?;
            Some((object, path))
        })
    };
    change.difference.before.map_or_else(
        || {
            let spec = path.iter().position(|key| key == "spec")?;
            Some((find(change.tree.at_path(&path[..spec])?.get("kind")?)?.0, path[spec..].into()))
        },
        find,
    )
}

fn json_patch(kustomization: &SourceSpan, object: &ConfigNode, path: &[String], value: &Json) -> Option<Proposal> {
    let (root, text) = (yaml::documents(kustomization).ok()?.pop()?, &kustomization.source.text);
    // Patches are applied before the overlay's own prefix and suffix.
    let [prefix, suffix] = ["namePrefix", "nameSuffix"].map(|key| root.text_at(&[key]).unwrap_or_default());
    let name = name(object).strip_prefix(prefix)?.strip_suffix(suffix)?;
    let target = format!("- target: {{kind: {}, name: {}}}", kind(object), Json::from(name));
    let pointer = String::from_iter(path.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))));
    let operation = format!("    - op: add\n      path: {pointer}\n      value: {value}");
    let column = |at: usize| text[..at].rsplit('\n').next().map_or(0, str::len);
    if let Some(at) = text.find(&target) {
        let patch = at + text[at..].find("patch:")?;
        return Some(yaml_edit::add_lines(
            &yaml_edit::end_of_block(&kustomization.at(patch..patch)),
            column(at),
            &operation,
        ));
    }
    let patch = format!("{target}\n  patch: |-\n{operation}");
    Some(match root.entries().iter().find(|entry| entry.key == "patches") {
        Some(list) => {
            let first_dash = list.place.range.end + text[list.place.range.end..].find("- ")?;
            yaml_edit::add_lines(&yaml_edit::end_of_block(&list.place), column(first_dash), &patch)
        }
        None => yaml_edit::add_lines(&kustomization.at(text.len()..text.len()), 0, &format!("patches:\n{patch}")),
    })
}
