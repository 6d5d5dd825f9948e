//! Changes one value in the text of a YAML or JSON file, and leaves every other byte as it is.

use serde_json::Value as Json;

use super::change::Proposal;
use crate::error::SourceSpan;
use crate::input::doc::node::{ConfigNode, Data};
use crate::input::doc::value::parse_number;
use crate::units::significant;

/// The most places in a file at which a value is looked for.
const MAX_MATCHES: usize = 8;

/// The file of `place`, with `text` in place of what it covers. New lines end as the file's do.
pub(super) fn spliced(place: &SourceSpan, text: &str) -> Proposal {
    let old = &place.source.text;
    let text = if old.contains("\r\n") { text.replace('\n', "\r\n") } else { text.into() };
    (place.clone(), [&old[..place.range.start], &text, &old[place.range.end..]].concat())
}

/// Replaces the value at `place`, in the same quotes. This suits TOML and HCL too.
pub(super) fn replace(place: &SourceSpan, value: &ConfigNode) -> Proposal {
    let (old, mut new) = (place.text(), value.spelled());
    if old.trim_end_matches(['"', '\'']).ends_with('%')
        && let Data::Number(share) = value.data
    {
        new = format!("{}%", significant(100.0 * share, 12));
    }
    let is_plain = new.chars().all(|it| it.is_ascii_alphanumeric() || ".-_%".contains(it));
    let is_yaml = [".yaml", ".yml"].iter().any(|it| place.source.name.to_lowercase().ends_with(it));
    let text = match (old.chars().next(), &value.data) {
        (Some(quote @ ('"' | '\'')), _) if is_plain => format!("{quote}{new}{quote}"),
        (_, Data::Text(_)) if is_plain && is_yaml && parse_number(&new).is_none() => new,
        _ => value.to_json().to_string(),
    };
    spliced(place, &text)
}

/// Replaces each whole word in a file that is spelled as `old` is, beginning with those on a line that has `key`. This
/// finds a value at its anchor, and in a patch that is written as a text.
pub(super) fn replace_matches(file: &SourceSpan, key: &str, old: &ConfigNode, new: &ConfigNode) -> Vec<Proposal> {
    let (text, old) = (&file.source.text, old.spelled());
    let is_word = |character: char| character.is_alphanumeric() || "._-/".contains(character);
    let is_whole = |&at: &usize| !text[..at].ends_with(is_word) && !text[at + old.len()..].starts_with(is_word);
    let mut matches = Vec::from_iter(text.match_indices(&old).map(|it| it.0).filter(is_whole));
    // In a JSON patch, the key is on the line before.
    matches.sort_by_key(|&at| text[..at].rsplit('\n').take(2).position(|line| line.contains(key)).unwrap_or(2));
    matches.into_iter().take(MAX_MATCHES).map(|at| spliced(&file.at(at..at + old.len()), &new.spelled())).collect()
}

/// The ways to set `path` in a `table` of a file, whether or not it is written. `json` is the value as it is added.
pub(super) fn set(table: &ConfigNode, path: &[String], value: &ConfigNode, json: Json) -> Vec<Proposal> {
    let Some((depth, written)) = (0..=path.len()).rev().find_map(|depth| Some((depth, table.at_path(&path[..depth])?)))
    else {
        return Vec::new();
    };
    match path[depth..].split_first() {
        None => vec![replace(&written.place, value)],
        Some((key, rest)) => {
            insert(written, key, rest.iter().rfold(json, |inner, key| Json::from_iter([(key.clone(), inner)])))
        }
    }
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

/// The ways to add a key to a table: one for a table in braces, and one for an indented one.
fn insert(table: &ConfigNode, key: &str, value: Json) -> Vec<Proposal> {
    let (file, text) = (&table.place, table.place.source.text.as_str());
    let keys =
        table.entries().iter().filter(|it| it.place.is_within(&file.at(0..text.len()))).map(|it| it.place.range.start);
    let (in_braces, indented) = (format!("{}: {value}", Json::from(key)), Json::from_iter([(key, value)]));
    let (Some(first), Some(last)) = (keys.clone().min(), keys.max()) else {
        let start = file.range.start;
        return Vec::from_iter(match text[start..].starts_with('{') {
            true => Some(spliced(&file.at(start + 1..start + 1), &in_braces)),
            false => append(&file.at(text.len()..text.len()), 0, &indented),
        });
    };
    let before_first = &text[line_start(text, first)..first];
    let separator = if before_first.trim().is_empty() { format!("\n{before_first}") } else { " ".into() };
    let has_braces = text[..first].trim_end().ends_with(['{', ',']);
    let braced = has_braces.then(|| spliced(&file.at(first..first), &format!("{in_braces},{separator}")));
    let column = text[line_start(text, last)..last].chars().count();
    braced.into_iter().chain(append(&end_of_block(&file.at(last..last)), column, &indented)).collect()
}

/// The end of the last line of the value whose key begins at `key`.
pub(super) fn end_of_block(key: &SourceSpan) -> SourceSpan {
    let (text, start) = (&key.source.text, line_start(&key.source.text, key.range.start));
    let (column, mut at, mut end) = (key.range.start - start, start, start);
    for line in text[start..].split_inclusive('\n') {
        let (content, indent) = (line.trim(), line.len() - line.trim_start_matches(' ').len());
        let is_inside = at == start || indent > column || (indent == column && content.starts_with("- "));
        at += line.len();
        match content.is_empty() || content.starts_with('#') {
            true => {}
            false if is_inside => end = at,
            false => break,
        }
    }
    key.at(end..end)
}

fn append(at: &SourceSpan, indent: usize, value: &Json) -> Option<Proposal> {
    Some(add_lines(at, indent, &serde_saphyr::to_string(value).ok()?))
}

/// Adds lines at the start of a line or at the end of the file.
pub(super) fn add_lines(at: &SourceSpan, indent: usize, lines: &str) -> Proposal {
    let before = &at.source.text[..at.range.start];
    let new_line = if before.is_empty() || before.ends_with('\n') { "" } else { "\n" };
    spliced(at, &lines.lines().fold(new_line.into(), |text: String, line| format!("{text}{:indent$}{line}\n", "")))
}
