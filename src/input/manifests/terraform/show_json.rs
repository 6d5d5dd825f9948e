//! Reads the resources from the output of `terraform show -json`, for a state or for a plan.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::resource::{Resource, is_scaling_type};
use crate::error::{Error, Result, SourceSpan};
use crate::input::doc::node::ConfigNode;
use crate::input::doc::yaml;
use crate::input::platforms::placeholder::Placeholder;
use crate::random::fingerprint;

/// Whether a text begins as the JSON of Terraform or OpenTofu does.
pub(crate) fn is_json(text: &str) -> bool {
    text.trim_start().starts_with('{') && text[..text.floor_char_boundary(200)].contains("\"terraform_version\"")
}

pub(super) fn resources(file: &SourceSpan) -> Result<Vec<Resource>> {
    // An error shows no line of the file, since it is one long line with secrets in it.
    let name = &file.source.name;
    let again = "give the output of `terraform show -json`, or of `terraform show -json PLAN`";
    let root: Json = serde_json::from_str(&file.source.text)
        .map_err(|error| Error::new(format!("{name} is not valid JSON: {error}")).remedy(again))?;
    let Some(values) = root.get("planned_values").or(root.get("values")) else {
        return Err(Error::new(format!("{name} is from Terraform, but is not what `show -json` prints")).remedy(again));
    };
    let all =
        Vec::from_iter(in_module(&values["root_module"]).into_iter().filter(|it| {
            it["mode"] == "managed" && is_scaling_type(text(&it["type"])) && it.get("deposed_key").is_none()
        }));
    let resource = |&instance: &&Json| {
        let mut arguments = instance["values"].clone();
        if let Some(change) = items(&root["resource_changes"]).iter().find(|it| it["address"] == instance["address"]) {
            let block = configuration(&root, instance);
            let plan = Plan { all: &all, instance, for_each: references(&block["for_each_expression"]) };
            plan.fill(&mut arguments, &change["change"]["after_unknown"], &block["expressions"], true);
        }
        // An error then points into the arguments of this resource alone.
        let place = SourceSpan::whole(name, 1, format!("{arguments:#}"));
        let arguments = yaml::documents(&place)?.pop().unwrap_or(ConfigNode::table(&place));
        Ok(Resource { kind: text(&instance["type"]).into(), address: address(instance), arguments })
    };
    let resources = all.iter().map(resource).collect::<Result<Vec<_>>>()?;
    let targets = resources.iter().filter(|it| it.kind == "aws_appautoscaling_target");
    let ids =
        Vec::from_iter(targets.map(|it| ["resource_id", "scalable_dimension"].map(|key| it.arguments.text_at(&[key]))));
    if BTreeSet::from_iter(&ids).len() < ids.len() {
        let cause = format!("the scalable targets in {name} cannot be told apart before the plan is applied");
        return Err(Error::new(cause).remedy("give the `.tf` files, or the output of `show -json` for the state"));
    }
    Ok(resources)
}

fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}

fn address(instance: &Json) -> String {
    text(&instance["address"]).replace('"', "")
}

fn in_module(module: &Json) -> Vec<&Json> {
    items(&module["resources"]).iter().chain(items(&module["child_modules"]).iter().flat_map(in_module)).collect()
}

/// The address of the module that an instance is in.
fn module_of(instance: &Json) -> String {
    let own = format!("{}.{}", text(&instance["type"]), text(&instance["name"]));
    address(instance).rsplit_once(&own).map_or(String::new(), |it| it.0.into())
}

/// The block that an instance comes from.
fn configuration<'j>(root: &'j Json, instance: &Json) -> &'j Json {
    let module = module_of(instance);
    let names = module.split("module.").filter_map(|call| call.split(['.', '[']).next()).filter(|it| !it.is_empty());
    let module =
        names.fold(&root["configuration"]["root_module"], |module, name| &module["module_calls"][name]["module"]);
    let is_own = |it: &&Json| ["mode", "type", "name"].iter().all(|key| it[key] == instance[key]);
    items(&module["resources"]).iter().find(is_own).unwrap_or(&Json::Null)
}

fn references(expression: &Json) -> Vec<&str> {
    items(&expression["references"]).iter().map(text).collect()
}

/// One resource of a plan, which leaves out the values that are known only after it is applied.
struct Plan<'a> {
    all: &'a [&'a Json],
    instance: &'a Json,
    /// What `each.value` refers to.
    for_each: Vec<&'a str>,
}

impl Plan<'_> {
    /// Puts a placeholder for each value that is written and `unknown`. One that is not written is the provider's to
    /// fill in. A `dynamic` block has no `expression`, so that any value in it may be written.
    fn fill(&self, value: &mut Json, unknown: &Json, expression: &Json, is_described: bool) {
        let mut references = references(expression);
        references
            .extend(self.for_each.iter().filter(|_| items(&expression["references"]).contains(&"each.value".into())));
        // Two values with the same references are taken to be the same, as the IDs of a target and of its policy are.
        let all_references = fingerprint(format!("{}{references:?}", module_of(self.instance)).as_bytes());
        let cause = format!("{}({all_references:x})", references.first().unwrap_or(&"the plan"));
        let targets = self.targets(&references);
        let placeholder = |target: Option<&String>| {
            Json::from(Placeholder::of_parameter(&target.map_or(cause.clone(), |address| format!("{address}.id"))))
        };
        match unknown {
            Json::Bool(true) if expression.is_null() && is_described => {}
            Json::Bool(true) => *value = placeholder(targets.first().filter(|_| targets.len() == 1)),
            Json::Array(flags) if flags.contains(&true.into()) && !references.is_empty() => {
                let count = flags.iter().filter(|flag| **flag == true).count();
                let unknown = (0..count).map(|nth| placeholder(targets.get(nth).filter(|_| targets.len() == count)));
                *value = items(value).iter().filter(|it| !it.is_null()).cloned().chain(unknown).collect();
            }
            Json::Array(all) => {
                for (nth, (value, unknown)) in value.as_array_mut().into_iter().flatten().zip(all).enumerate() {
                    self.fill(value, unknown, &expression[nth], expression[nth].is_object());
                }
            }
            Json::Object(all) if value.is_object() => {
                let is_described = is_described && references.is_empty();
                all.iter()
                    .for_each(|(key, unknown)| self.fill(&mut value[key], unknown, &expression[key], is_described));
            }
            _ => {}
        }
    }

    /// The addresses of the resources whose identifiers some references name. A reference without an index means the
    /// instance with this one's index, or the only one.
    fn targets(&self, references: &[&str]) -> Vec<String> {
        let module = module_of(self.instance);
        let references = Vec::from_iter(references.iter().map(|it| format!("{module}{}", it.replace('"', ""))));
        let is_named = |instance: &Json| {
            let (own, block) =
                (address(instance), format!("{module}{}.{}", text(&instance["type"]), text(&instance["name"])));
            let of_block = Vec::from_iter(references.iter().filter_map(|it| it.strip_prefix(&block)));
            let is_only = self.all.iter().filter(|it| address(it).starts_with(&format!("{block}["))).count() == 1;
            ["arn", "id", "name", "resource_id"].iter().any(|key| references.contains(&format!("{own}.{key}")))
                || (of_block == [""]
                    && own.starts_with(&format!("{block}["))
                    && (is_only || instance["index"] == self.instance["index"]))
        };
        self.all.iter().filter(|it| is_named(it)).map(|it| address(it)).collect()
    }
}
