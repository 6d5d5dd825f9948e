//! The text that stands for a value which a CloudFormation template or Terraform's files alone do not determine.
//!
//! A parameter is `${Name}`. The result of a function is `${Name(arguments)choices}`, so that two placeholders are equal
//! only if their values are.

use crate::input::doc::node::{ConfigNode, Data};

/// Why a value is not known.
pub(crate) struct Placeholder {
    /// A parameter that has no default, or else a function such as `Fn::ImportValue`.
    pub name: String,
    /// The values that the parameter may take, as a list for a message. Empty if the template does not say.
    pub choices: String,
}

impl Placeholder {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), choices: String::new() }
    }

    /// The first placeholder in a text.
    pub fn within(text: &str) -> Option<Self> {
        let (inside, _) = text.split_once("${")?.1.split_once('}')?;
        let Some((name, rest)) = inside.split_once('(') else { return Some(Self::named(inside)) };
        Some(Self { name: name.into(), choices: rest.rsplit(')').next()?.into() })
    }

    pub fn of_parameter(name: &str) -> String {
        format!("${{{name}}}")
    }

    /// The text for the result of a function that was called with `arguments`.
    pub fn of_call(&self, arguments: &[ConfigNode]) -> String {
        format!("${{{}({}){}}}", self.name, spell(arguments).replace(['$', '{', '}'], ""), self.choices)
    }
}

fn spell<'a>(nodes: impl IntoIterator<Item = &'a ConfigNode>) -> String {
    let word = |node: &ConfigNode| match &node.data {
        Data::Text(text) => text.clone(),
        Data::List(items) => spell(items),
        Data::Table(entries) => spell(Vec::from_iter(entries.iter().map(|entry| &entry.value))),
        Data::Bool(_) | Data::Number(_) => node.to_json().to_string(),
    };
    Vec::from_iter(nodes.into_iter().map(word)).join(",")
}
