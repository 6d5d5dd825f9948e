//! `--set KEY=VALUE`: a change to a file's tree, made before the tree is read.

use std::fmt;
use std::str::FromStr;

use super::node::{ConfigNode, Data, Entry};
use crate::error::{Error, Result, SourceSpan};

/// The kind of file that an override applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Scenario,
    Policy,
}

/// One `KEY=VALUE` change to a scenario or a policy.
#[derive(Clone, Debug)]
pub(crate) struct Override {
    /// The whole key as it was typed, with its `scenario.` or `policy.` prefix.
    pub key: String,
    pub value: String,
    pub target: Target,
    /// The segments of the key after its prefix.
    pub path: Vec<String>,
}

impl FromStr for Override {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const MAX_SEGMENTS: usize = 32;
        let (mut path, mut segment, mut quoted) = (Vec::new(), String::new(), false);
        let mut equals = None;
        for (index, character) in text.char_indices() {
            match character {
                '"' | '\'' => quoted = !quoted,
                '.' | '=' if !quoted => {
                    path.push(std::mem::take(&mut segment).trim().to_owned());
                    if character == '=' {
                        equals = Some(index);
                        break;
                    }
                }
                _ => segment.push(character),
            }
        }
        let equals = equals.ok_or("write KEY=VALUE, such as policy.down.window=5m")?;
        let target = match path.remove(0).as_str() {
            "scenario" => Target::Scenario,
            "policy" => Target::Policy,
            _ => return Err("a KEY starts with `scenario.` or `policy.`".into()),
        };
        if !(1..=MAX_SEGMENTS).contains(&path.len()) || path.iter().any(String::is_empty) {
            return Err("a KEY is a path with dots between its parts, such as policy.rule.0.target".into());
        }
        Ok(Self { key: text[..equals].trim().into(), value: text[equals + 1..].trim().into(), target, path })
    }
}

impl fmt::Display for Override {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}

impl Override {
    /// Reads a `KEY=VALUE` that scalesim itself has made.
    pub(crate) fn of(setting: impl ToString) -> Result<Self> {
        setting.to_string().parse().map_err(Error::new)
    }

    pub(crate) fn is_same_key(&self, other: &Self) -> bool {
        (self.target, &self.path) == (other.target, &other.path)
    }

    /// Whether the path of this override starts with `keys`.
    pub(crate) fn has_prefix(&self, keys: &[&str]) -> bool {
        self.path.len() >= keys.len() && keys.iter().zip(&self.path).all(|(key, segment)| key == segment)
    }

    /// Sets the value in `root`, and creates any missing tables on the way. A table whose number is the next in its
    /// list is appended. Unknown keys are left for the reader to refuse.
    pub(crate) fn apply(&self, root: &mut ConfigNode) -> Result<()> {
        let place = root.place.setting(self.to_string());
        let (key_place, value) = (place.at(0..self.key.len()), self.value_at(&place));
        let mut node = root;
        for (depth, segment) in self.path.iter().enumerate() {
            let parent = self.path[..depth].join(".");
            node = match (&mut node.data, segment.parse::<usize>()) {
                (Data::List(items), index) => {
                    let count = items.len();
                    if index == Ok(count) && depth + 1 == self.path.len() && self.value.starts_with('{') {
                        items.push(ConfigNode::table(&key_place));
                    }
                    index.ok().and_then(|index| items.get_mut(index)).ok_or_else(|| {
                        let cause = format!("`{parent}` is a list of {count}, and has no `{segment}`");
                        key_place.error(cause).remedy(format!("name an entry by its number, from 0: `{parent}.0`"))
                    })?
                }
                (Data::Table(entries), index) => match entries.iter().position(|entry| entry.key == *segment) {
                    Some(found) => &mut entries[found].value,
                    None if index.is_ok() => {
                        let cause = format!("the file has no list `{parent}`");
                        return Err(key_place.error(cause).remedy("use a key that exists in every file that you give"));
                    }
                    None => {
                        let value = ConfigNode::table(&key_place);
                        &mut entries.push_mut(Entry { key: segment.clone(), place: key_place.clone(), value }).value
                    }
                },
                _ => {
                    let cause = format!("`{parent}` is a single value, and has no `{segment}`");
                    return Err(key_place.error(cause).remedy(format!("set `{parent}` as a whole")));
                }
            };
        }
        *node = value;
        Ok(())
    }

    /// The value, with a place that an error names as a setting for the file of `table`.
    pub(crate) fn value_beside(&self, table: &ConfigNode) -> ConfigNode {
        self.value_at(&table.place.setting(self.to_string()))
    }

    fn value_at(&self, setting: &SourceSpan) -> ConfigNode {
        ConfigNode::from_cli_value(&self.value, &setting.at(self.key.len() + 1..setting.range.end))
    }
}

/// `overrides`, and then some `KEY=VALUE`s that scalesim itself has made.
pub(crate) fn followed_by(overrides: &[Override], more: impl IntoIterator<Item: ToString>) -> Result<Vec<Override>> {
    overrides.iter().cloned().map(Ok).chain(more.into_iter().map(Override::of)).collect()
}

/// A path as `--set` takes it, after a `prefix` such as `policy`.
pub(crate) fn key_of(prefix: &str, path: &[impl AsRef<str>]) -> String {
    let segments = path.iter().map(AsRef::as_ref);
    segments
        .fold(prefix.into(), |key, it| if it.contains('.') { format!("{key}.\"{it}\"") } else { format!("{key}.{it}") })
}

/// Reads a `set` key: a list of `"KEY=VALUE"`, or nested tables.
pub(crate) fn read(set: &ConfigNode) -> Result<Vec<Override>> {
    read_below(set, "")
}

/// `key` is the dotted path to `node`, and is empty at the top.
fn read_below(node: &ConfigNode, key: &str) -> Result<Vec<Override>> {
    let all = |parts: Vec<Result<Vec<Override>>>| Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.concat());
    let text = match &node.data {
        Data::List(items) if key.is_empty() => return all(items.iter().map(|item| read_below(item, "")).collect()),
        Data::Text(text) if key.is_empty() => text.clone(),
        Data::Table(entries) => {
            let path = |segment: &str| if key.is_empty() { segment.into() } else { key_of(key, &[segment]) };
            return all(entries.iter().map(|entry| read_below(&entry.value, &path(&entry.key))).collect());
        }
        _ => format!("{key}={}", toml::Value::try_from(node.to_json()).map_or(String::new(), |it| it.to_string())),
    };
    let setting = text.parse().map_err(|remedy: String| node.place.error("this is not a setting").remedy(remedy))?;
    Ok(vec![setting])
}

/// The override that adds `table`, which is inline TOML, to the list at `key`. `list` is what the file has there.
pub(crate) fn appending(key: &str, list: Option<&ConfigNode>, table: &str) -> Result<Override> {
    Override::of(match list {
        None => format!("{key}=[{table}]"),
        Some(ConfigNode { data: Data::List(items), .. }) => format!("{key}.{}={table}", items.len()),
        Some(only) => {
            let only = toml::Value::try_from(only.to_json()).map_err(|error| Error::new(error.to_string()))?;
            format!("{key}=[{only}, {table}]")
        }
    })
}
