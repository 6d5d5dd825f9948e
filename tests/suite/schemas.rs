//! The JSON Schemas allow what the readers allow.

use std::collections::BTreeSet;

use scalesim::{Policy, Scenario};
use serde_json::{Value, json};

use crate::generate::Dice;
use crate::lab::{Lab, assert_pinned, files_below, project};

struct Schema(Value);

impl Schema {
    fn of(kind: &str) -> Self {
        Self(serde_json::from_str(&Lab::new().run(&["schema", kind]).stdout).unwrap())
    }

    /// Checks a value against a part of the schema, and returns each table in it with the keys that it may have.
    fn fit(&self, part: &Value, value: &Value, at: &str) -> Result<Vec<(String, BTreeSet<String>)>, String> {
        if let Some(reference) = part["$ref"].as_str() {
            return self.fit(self.0.pointer(&reference[1..]).unwrap(), value, at);
        } else if let Some(options) = part["anyOf"].as_array() {
            return options.iter().map(|option| self.fit(option, value, at)).reduce(Result::or).unwrap();
        }
        let is_a = |kind: &Value| match kind.as_str().unwrap() {
            "object" => value.is_object(),
            "array" => value.is_array(),
            "string" => value.is_string(),
            "boolean" => value.is_boolean(),
            "integer" => value.is_i64(),
            _ => value.is_number(),
        };
        let list = |key: &str| part[key].as_array().into_iter().flatten();
        let fits = *part != false
            && (part["type"].is_null() || list("type").any(is_a) || part["type"].is_string() && is_a(&part["type"]))
            && (part["enum"].is_null() || list("enum").any(|word| word == value))
            && (!value.is_object() || list("required").all(|key| value.get(key.as_str().unwrap()).is_some()));
        if !fits {
            return Err(format!("{at} = {value}"));
        }
        let mut tables = Vec::new();
        if let (Some(keys), true) = (part["properties"].as_object().filter(|keys| !keys.is_empty()), value.is_object())
        {
            tables.push((at.to_owned(), keys.keys().cloned().collect()));
        }
        for (key, value) in value.as_object().into_iter().flatten() {
            let part = part["properties"].get(key).unwrap_or(&part["additionalProperties"]);
            tables.extend(self.fit(part, value, &format!("{at}/{key}"))?);
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            tables.extend(self.fit(&part["items"], item, &format!("{at}/{index}"))?);
        }
        Ok(tables)
    }
}

/// Checks that a file is valid under the schema, and that the schema has every key that the reader accepts in its
/// tables.
fn compare(schema: &Schema, text: &str, read: impl Fn(&str) -> Option<String>) -> usize {
    let file: Value = toml::from_str(text).unwrap();
    let tables = schema.fit(&schema.0, &file, "").unwrap_or_else(|misfit| panic!("{misfit} in\n{text}"));
    let mut compared = 0;
    for (at, keys) in tables {
        let mut spoilt = file.clone();
        spoilt.pointer_mut(&at).unwrap()["zzzzzzzzzzzz"] = 1.into();
        let refusal = read(&toml::to_string(&spoilt).unwrap()).unwrap_or_else(|| panic!("{at} takes any key"));
        let Some((_, offered)) = refusal.split_once("use one of ") else { continue };
        // A policy with a `kind` is a manifest, which has its platform's schema.
        let is_policy = at.is_empty() || at.strip_prefix("/service/").is_some_and(|name| !name.contains('/'));
        for key in offered.split('`').skip(1).step_by(2).filter(|key| *key != "kind" || !is_policy) {
            assert!(keys.contains(key), "{at}/{key} is not in the schema");
            compared += 1;
        }
    }
    compared
}

fn bundled(folder: &str) -> impl Iterator<Item = String> {
    files_below(project(folder), "toml").into_iter().map(|path| std::fs::read_to_string(path).unwrap())
}

#[test]
fn scenarios_fit() {
    let (schema, lab) = (Schema::of("scenario"), Lab::new());
    let read = |text: &str| Some(Scenario::load(lab.write("s.toml", text).path("s.toml")).err()?.to_string());
    let files = bundled("scenarios").chain((0..30).map(|seed| Dice::new(seed).scenario()));
    assert!(files.map(|text| compare(&schema, &text, read)).sum::<usize>() > 1000);
}

#[test]
fn policies_and_suites_fit() {
    let (schema, lab) = (Schema::of("policy"), Lab::new());
    let read = |text: &str| Some(Policy::load(lab.write("p.toml", text).path("p.toml")).err()?.to_string());
    let files = bundled("policies").filter(|text| !text.contains("[[check]]") && !text.contains("check --update"));
    let files = files.chain((0..30).map(|seed| Dice::new(seed).policy()));
    assert!(files.map(|text| compare(&schema, &text, read)).sum::<usize>() > 1000);

    let suite = std::fs::read_to_string(project("policies/checks.toml")).unwrap();
    let read = |text: &str| Some(lab.write("c.toml", text).try_run(&["check", "c.toml"]).stderr);
    assert!(compare(&Schema::of("suite"), &suite, read) > 0);
}

#[test]
fn the_schemas_in_the_docs_are_those_that_the_readers_give() {
    for format in ["scenario", "policy", "suite"] {
        assert_pinned(&Lab::new().run(&["schema", format]).stdout, &format!("docs/schemas/{format}.json"));
    }
}

#[test]
fn a_key_has_its_type_range_default_and_description() {
    let Schema(scenario) = Schema::of("scenario");
    let workload = &scenario["properties"]["workload"]["properties"];
    let concurrency = json!({
        "description": "How many requests a replica serves at once: the size of its pool of threads.",
        "default": 8,
        "type": "integer",
        "minimum": 1,
        "maximum": 10_000,
    });
    assert_eq!(workload["concurrency"], concurrency);
    assert_eq!(workload["kind"]["enum"], json!(["service", "queue", "stream"]));
    // The default of `queue` follows `concurrency`, so no one value is right.
    assert_eq!(workload["queue"].get("default"), None);
    // This key applies only to one mode of one kind of workload.
    assert_eq!(workload["state"]["properties"]["key_groups"]["default"], 128);
}

#[test]
fn the_settings_of_every_platforms_controller_are_in_the_policy_schema() {
    let Schema(policy) = Schema::of("policy");
    for key in ["sync_period", "poll_offset", "keyed", "scale_in_below"] {
        assert!(policy["properties"]["controller"]["properties"].get(key).is_some(), "{key}");
    }
}
