//! Writes a policy's tree back out as TOML, YAML or JSON. Comments are not kept.

use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::input::doc::node::ConfigNode;
use crate::input::platforms::aws;
use crate::input::platforms::kubernetes::related_objects;

/// The extension and the text of a file.
pub(crate) type ExportedFile = (String, String);

/// A manifest stays fit to deploy, so scalesim's own keys go in a TOML file that refers to it. The manifest of a named
/// service has the service's name before its extension.
pub(super) fn policy(mut tree: ConfigNode, stem: &str) -> Result<Vec<ExportedFile>> {
    let (services, mut files) = (tree.take("service"), Vec::new());
    let mut keys = own_keys(tree, stem, "", &mut files)?;
    for (index, service) in services.iter().flat_map(ConfigNode::entries).enumerate() {
        let is_plain =
            service.key.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || "-_".contains(it));
        let label = if is_plain { format!("{}.", service.key) } else { format!("service.{}.", index + 1) };
        keys["service"][&service.key] = own_keys(service.value.clone(), stem, &label, &mut files)?;
    }
    let is_only_a_manifest = keys.get("manifest").is_some() && keys.as_object().is_some_and(|keys| keys.len() == 1);
    if !is_only_a_manifest {
        files.insert(0, ("toml".into(), toml::to_string(&keys).map_err(failed)?));
    }
    Ok(files)
}

/// Adds the manifest of one service's policy to `files`, if it has one, and returns the keys that remain.
fn own_keys(mut tree: ConfigNode, stem: &str, label: &str, files: &mut Vec<ExportedFile>) -> Result<Value> {
    let is_json = aws::is_aws(tree.entries())
        || tree.get("kind").is_some_and(|kind| kind.place.source.name.to_lowercase().ends_with(".json"));
    let (extension, objects) = (format!("{label}{}", if is_json { "json" } else { "yaml" }), take_objects(&mut tree));
    let mut keys =
        Map::from_iter((!objects.is_empty()).then(|| ("manifest".into(), format!("{stem}.{extension}").into())));
    keys.extend(tree.to_json().as_object().cloned().unwrap_or_default());
    let text = match &objects[..] {
        [] => None,
        [only] if is_json => Some(format!("{only:#}\n")),
        _ if is_json => Some(format!("{:#}\n", json!({ "apiVersion": "v1", "kind": "List", "items": objects }))),
        _ => Some(serde_saphyr::to_string_multiple(&objects).map_err(failed)?),
    };
    files.extend(text.map(|text| (extension, text)));
    Ok(keys.into())
}

fn failed(error: impl std::error::Error) -> Error {
    Error::new(format!("cannot write the policy: {error}"))
}

/// Removes the autoscaler and its related objects from `tree`, and returns them without the fields that a cluster adds.
fn take_objects(tree: &mut ConfigNode) -> Vec<Value> {
    let mut autoscaler = ConfigNode::table(&tree.place);
    if aws::is_aws(tree.entries()) {
        let keys =
            Vec::from_iter(tree.entries().iter().map(|entry| entry.key.clone()).filter(|it| aws::is_aws_key(it)));
        return vec![keys.into_iter().filter_map(|key| tree.take(&key).map(|value| (key, value.to_json()))).collect()];
    }
    for key in ["apiVersion", "kind", "metadata", "spec", "status"] {
        tree.take(key).into_iter().for_each(|value| autoscaler.put(&[key], value));
    }
    tree.take(related_objects::UNREAD);
    let related_objects =
        related_objects::KEYS.map(|(key, _)| tree.at(&[key, "kind"]).is_some().then(|| tree.take(key))?);
    let objects = [autoscaler].into_iter().chain(related_objects.into_iter().flatten());
    let mut objects: Vec<_> =
        objects.filter(|object| object.get("kind").is_some()).map(|object| object.to_json()).collect();
    for object in &mut objects {
        if object["kind"] == "HorizontalPodAutoscaler" {
            object["apiVersion"] = "autoscaling/v2".into();
        }
        quote_numbers(object, false);
        let mut keep = |path, wanted: fn(&str) -> bool| {
            object
                .pointer_mut(path)
                .and_then(Value::as_object_mut)
                .into_iter()
                .for_each(|it| it.retain(|key, _| wanted(key)));
        };
        keep("", |key| key != "status");
        keep("/metadata", |key| ["name", "namespace", "labels", "annotations"].contains(&key));
        keep("/metadata/annotations", |key| !key.starts_with("autoscaling.alpha.") && !key.starts_with("kubectl."));
    }
    objects
}

const STRING_ONLY_KEYS: [&str; 5] = ["annotations", "data", "flinkConfiguration", "scalingModifiers", "triggers"];

/// A value as a manifest must have it at `path`.
pub(crate) fn for_manifest(path: &[String], node: &ConfigNode) -> Value {
    let mut value = node.to_json();
    quote_numbers(&mut value, path.iter().any(|key| STRING_ONLY_KEYS.contains(&key.as_str())));
    value
}

/// Turns numbers and booleans into strings under the keys where Kubernetes takes only strings. An override may have put
/// a number there.
fn quote_numbers(value: &mut Value, strings_only: bool) {
    match value {
        Value::Number(_) | Value::Bool(_) if strings_only => *value = value.to_string().into(),
        Value::Array(items) => items.iter_mut().for_each(|item| quote_numbers(item, strings_only)),
        Value::Object(entries) => entries.iter_mut().for_each(|(key, value)| {
            quote_numbers(
                value,
                (strings_only && key != "useCachedMetrics") || STRING_ONLY_KEYS.contains(&key.as_str()),
            );
        }),
        _ => {}
    }
}
