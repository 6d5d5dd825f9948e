//! Splits a trace file into rows of cells, from delimited text or JSON Lines.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};

use serde_json::value::RawValue;

use super::options::Options;
use crate::error::{Error, Result};
use crate::input::doc::file;

const MAX_ROW_BYTES: u64 = 1 << 20;
/// The deepest nesting of JSON objects that is searched for fields.
pub(super) const MAX_JSON_DEPTH: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Delimited(u8),
    /// One JSON object per line. The keys serve as headings, so there is no heading row.
    JsonLines,
}

pub(super) fn reader<R: Read>(delimiter: u8, text: R) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

pub(super) fn cells(record: &csv::StringRecord) -> impl Iterator<Item = &str> {
    record.iter().map(trimmed)
}

/// A cell without the spaces and quotes around it, or a semicolon that ends the line.
fn trimmed(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'0'..=b'9', .., b'0'..=b'9' | b'Z'] => cell,
        _ => cell.trim().trim_end_matches(';').trim_matches('"'),
    }
}

type Fields<'a> = BTreeMap<Cow<'a, str>, Cow<'a, str>>;

/// The scalar fields of a JSON object, as text, down to `depth` levels. Nested keys are joined by dots.
pub(super) fn fields(object: &str, depth: u32) -> serde_json::Result<Fields<'_>> {
    #[derive(serde::Deserialize, PartialEq, Eq, PartialOrd, Ord)]
    struct Text<'a>(#[serde(borrow)] Cow<'a, str>);
    let mut fields = Fields::new();
    for (Text(key), value) in serde_json::from_str::<BTreeMap<Text<'_>, &RawValue>>(object)? {
        match (value.get(), value.get().as_bytes()[0]) {
            (raw, b'{') if depth > 1 => {
                let inner = self::fields(raw, depth - 1)?.into_iter();
                fields.extend(inner.map(|(inner, text)| (format!("{key}.{inner}").into(), text)));
            }
            (_, b'{' | b'[') => {}
            (raw, b'"') => _ = fields.insert(key, serde_json::from_str::<Text<'_>>(raw)?.0),
            (raw, _) => _ = fields.insert(key, raw.into()),
        }
    }
    Ok(fields)
}

/// Whether the first line of `text` is a complete JSON object.
pub(super) fn starts_with_an_object(text: &str) -> bool {
    text.trim_start().lines().next().is_some_and(|line| fields(line, 1).is_ok())
}

/// The cells of a line that are separated by spaces, as in an access log. A quote never runs past the end of its line.
pub(super) fn split_at_spaces(line: &str) -> Vec<&str> {
    let (mut rest, mut cells) = (line.trim(), Vec::new());
    while !rest.is_empty() {
        let end = match rest.strip_prefix('"') {
            Some(quoted) => quoted.find("\" ").map_or(rest.len(), |quote| quote + 2),
            None => rest.find(' ').unwrap_or(rest.len()),
        };
        cells.extend(Some(trimmed(&rest[..end])).filter(|cell| !cell.is_empty()));
        rest = rest[end..].trim_start();
    }
    cells
}

/// Calls `visit` with the byte offset and the cells of each row. A line of JSON Lines that is not an object has `None`.
pub(super) fn for_each_row(
    syntax: Syntax,
    headings: &[String],
    options: &Options,
    mut visit: impl FnMut(u64, Option<&[&str]>) -> Result<()>,
) -> Result<()> {
    match syntax {
        Syntax::Delimited(b' ') => for_each_line(options, |offset, line| visit(offset, Some(&split_at_spaces(line)))),
        Syntax::Delimited(delimiter) => for_each_record(delimiter, options, |offset, cells| visit(offset, Some(cells))),
        Syntax::JsonLines => {
            let depth = if headings.iter().any(|key| key.contains('.')) { MAX_JSON_DEPTH } else { 1 };
            for_each_line(options, |offset, line| {
                let Ok(fields) = fields(line, depth) else { return visit(offset, None) };
                let cells = headings.iter().map(|key| fields.get(key.as_str()).map_or("", |it| it));
                visit(offset, Some(&Vec::from_iter(cells)))
            })
        }
    }
}

/// Visits each line that is not blank.
fn for_each_line(options: &Options, mut visit: impl FnMut(u64, &str) -> Result<()>) -> Result<()> {
    let (mut text, mut bytes, mut offset) = (BufReader::new(options.open()?), Vec::new(), 0);
    // Where lines end in a carriage return alone, there is no line feed to read up to.
    let end = if head(options)?.contains('\n') { b'\n' } else { b'\r' };
    while (&mut text).take(MAX_ROW_BYTES).read_until(end, &mut bytes).map_err(|error| unreadable(options, &error))? > 0
    {
        if bytes.len() as u64 == MAX_ROW_BYTES {
            return Err(too_long(options, offset));
        } else if !bytes.trim_ascii().is_empty() {
            visit(offset, &String::from_utf8_lossy(&bytes))?;
        }
        offset += bytes.len() as u64;
        bytes.clear();
    }
    Ok(())
}

fn for_each_record(delimiter: u8, options: &Options, mut visit: impl FnMut(u64, &[&str]) -> Result<()>) -> Result<()> {
    let (mut reader, mut record) = (reader(delimiter, options.open()?.take(MAX_ROW_BYTES)), csv::StringRecord::new());
    loop {
        let more = reader.read_record(&mut record).map_err(|error| unreadable(options, &error));
        let offset = record.position().map_or(0, csv::Position::byte);
        if reader.get_ref().limit() == 0 {
            return Err(too_long(options, offset));
        } else if !more? {
            return Ok(());
        }
        reader.get_mut().set_limit(MAX_ROW_BYTES);
        visit(offset, &Vec::from_iter(cells(&record)))?;
    }
}

fn unreadable(options: &Options, error: &dyn std::fmt::Display) -> Error {
    Error::new(format!("cannot read {}: {error}", options.path.display()))
}

fn too_long(options: &Options, offset: u64) -> Error {
    let cause = format!("this row is over the limit of {} MiB", MAX_ROW_BYTES >> 20);
    options.error_at(offset, cause).remedy("look for a quote that is never closed")
}

/// The start of a file, in whole lines if there are any.
pub(super) fn head(options: &Options) -> Result<String> {
    const BYTES: usize = 64 << 10;
    let mut text = file::head(&options.path, options.open()?, BYTES as u64)?;
    if let Some(end) = text.rfind(['\n', '\r']).filter(|_| text.len() >= BYTES) {
        text.truncate(end);
    }
    Ok(text)
}
