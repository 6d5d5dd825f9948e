//! Writes the manual's reference of keys from the JSON Schemas, which come from the readers' own record.

use std::fmt::Write;

use serde_json::Value;

use crate::lab::{Lab, assert_pinned};

const INTRODUCTION: &str = "\
This page is generated from the code that reads the files. `scalesim schema` prints the same for an editor, and
`scalesim inspect FILE` lists the defaults that one file takes. A key with no default here is required, is off unless it is
written, or has a default that its description gives.
";

type Key<'a> = (&'a str, &'a Value);

/// A table of a file, under the shortest path that leads to it.
#[derive(Clone)]
struct Section<'a> {
    path: String,
    /// The other paths to a table with just the same keys.
    aliases: Vec<String>,
    keys: Vec<Key<'a>>,
}

impl<'a> Section<'a> {
    fn of(path: &str, table: &'a Value) -> Self {
        let mut keys = Vec::from_iter(table["properties"].as_object().unwrap().iter().map(|it| (it.0.as_str(), it.1)));
        keys.sort_by_key(|key| key.0);
        Self { path: path.into(), aliases: Vec::new(), keys }
    }

    fn has(&self, (name, key): Key<'_>) -> bool {
        self.keys.iter().any(|own| own.0 == name && own.1["description"] == key["description"])
    }

    fn heading(&self) -> String {
        let heading = if self.path.is_empty() { String::new() } else { format!("\n## `{}`\n", self.path) };
        match &self.aliases[..] {
            [] => heading,
            aliases => format!("{heading}\nAlso the keys of `{}`.\n", aliases.join("`, `")),
        }
    }

    fn link(&self) -> String {
        match &self.path[..] {
            "" => "the top level".into(),
            path => format!("[`{path}`](#{})", path.replace('.', "").to_lowercase()),
        }
    }
}

fn code(value: &Value) -> String {
    format!("`{}`", value.as_str().map_or(value.to_string(), str::to_owned))
}

struct Reference<'a> {
    schema: &'a Value,
    sections: Vec<Section<'a>>,
}

impl<'a> Reference<'a> {
    /// The forms that a key takes.
    fn forms(&self, key: &'a Value) -> Vec<&'a Value> {
        match (key["$ref"].as_str(), key["anyOf"].as_array()) {
            (Some(same), _) => self.forms(self.schema.pointer(&same[1..]).unwrap()),
            (_, Some(forms)) => forms.iter().flat_map(|form| self.forms(form)).collect(),
            _ => vec![key],
        }
    }

    /// A link to the section for a table, which is added unless one has just the same keys.
    fn link(&mut self, path: &str, table: &'a Value) -> String {
        let new = Section::of(path, table);
        let is_same = |it: &Section<'_>| it.keys.len() == new.keys.len() && new.keys.iter().all(|&key| it.has(key));
        let Some(same) = self.sections.iter_mut().find(|it| is_same(it)) else {
            return self.sections.push_mut(new).link();
        };
        same.aliases.extend(Some(new.path).filter(|path| *path != same.path && !same.aliases.contains(path)));
        same.link()
    }

    fn takes(&mut self, path: &str, key: &'a Value) -> String {
        Vec::from_iter(self.forms(key).into_iter().map(|form| self.describe(path, form))).join("; or ")
    }

    fn describe(&mut self, path: &str, form: &'a Value) -> String {
        let named = &form["additionalProperties"];
        let has_keys = |table: &Value| table["properties"].as_object().is_some_and(|keys| !keys.is_empty());
        match (form["enum"].as_array(), form["examples"].as_array(), form["type"].as_str()) {
            (Some(words), ..) => Vec::from_iter(words.iter().map(code)).join(", "),
            (_, Some(examples), _) if examples[0] == "90s" => "duration".into(),
            (_, Some(examples), _) => format!("like {}", code(examples.last().unwrap())),
            _ if has_keys(form) => self.link(path, form),
            _ if self.forms(named).into_iter().any(has_keys) => {
                format!("for each name, {}", self.takes(&format!("{path}.NAME"), named))
            }
            (.., Some("object")) => "table".into(),
            (.., Some("array")) if form["items"]["$ref"].is_string() => "a list".into(),
            (.., Some("array")) => "list of pairs".into(),
            (.., Some("boolean")) => "`true`, `false`".into(),
            (.., Some("string")) => "text".into(),
            (.., Some("integer")) => "whole number".into(),
            _ if form["maximum"] == 1.0 => "share".into(),
            _ if form["type"].is_array() => "number".into(),
            _ => String::new(),
        }
    }

    /// The text of a section, below its heading. If it shares most of its keys with an earlier one, those are only named.
    fn text(&mut self, index: usize) -> String {
        let Section { path, mut keys, .. } = self.sections[index].clone();
        let mut text = String::new();
        let shared_with = |other: &Section<'_>| Vec::from_iter(keys.iter().filter(|&&it| other.has(it)).map(|it| it.0));
        let earlier = self.sections[..index].iter().map(|other| (shared_with(other), other));
        if let Some((shared, other)) =
            earlier.rev().max_by_key(|it| it.0.len()).filter(|it| 2 * it.0.len() > keys.len())
        {
            writeln!(text, "\nIt has these keys of {}: `{}`.", other.link(), shared.join("`, `")).unwrap();
            keys.retain(|key| !shared.contains(&key.0));
        }
        text.extend((!keys.is_empty()).then_some("\n| Key | Takes | Default | Meaning |\n|---|---|---|---|\n"));
        for (name, key) in keys {
            let takes = self.takes(format!("{path}.{name}").trim_start_matches('.'), key);
            let (default, meaning) = (key.get("default").map_or(String::new(), code), key["description"].as_str());
            writeln!(text, "| `{name}` | {takes} | {default} | {} |", meaning.unwrap().replace('|', "\\|")).unwrap();
        }
        text
    }
}

#[test]
fn the_reference_has_the_keys_that_the_readers_take() {
    for format in ["scenario", "policy", "suite"] {
        let schema = &serde_json::from_str(&Lab::new().run(&["schema", format]).stdout).unwrap();
        let (mut reference, mut texts) = (Reference { schema, sections: vec![Section::of("", schema)] }, Vec::new());
        // Writing a section adds those of the tables within it.
        while texts.len() < reference.sections.len() {
            texts.push(reference.text(texts.len()));
        }
        let mut sections = Vec::from_iter(reference.sections.iter().zip(texts));
        sections.sort_by_key(|(section, _)| &section.path);
        let sections = String::from_iter(sections.into_iter().map(|(section, text)| section.heading() + &text));
        let page = format!("# The keys of a {format}\n\n{INTRODUCTION}{sections}");
        assert_pinned(&page, &format!("docs/reference/{format}-keys.md"));
    }
}
