//! Streams the data rows of a trace's table, and collects their values as samples.

use std::collections::HashMap;

use super::cell::{cell, is_comment_or_empty};
use super::clock::{TimeFormat, TimeParser};
use super::heading::common_value_kind;
use super::layout::Layout;
use super::micros::Micros;
use super::number::{Decimal, ParsedNumber, is_blank};
use super::options::{MAX_VALUES, Options};
use super::records::{self, Syntax};
use super::samples::{Sample, Samples};
use super::value_kind::ValueKind;
use crate::error::{Error, Result, suggest};
use crate::input::doc::dates::DateOrder;

/// The most distinct labels that are tracked. A text column with more holds free text, not the names of series.
const MAX_LABELS: usize = 10_000;

pub(super) struct Row<'a> {
    /// The byte offset of the row in the file's text.
    pub offset: u64,
    /// The row's time. In a file with no times, data rows are numbered one second apart.
    pub at: Micros,
    pub cells: &'a [&'a str],
}

/// Visits each row of data, and returns a warning for any rows that it left out.
pub(super) fn scan(
    layout: &Layout,
    options: &Options,
    time_parser: &mut TimeParser,
    mut visit: impl FnMut(Row<'_>) -> Result<()>,
) -> Result<Vec<String>> {
    let (mut joined, mut rows, mut visited, mut footer) = (String::new(), 0, 0, None::<(Error, String)>);
    let mut cut_lines = CutLines::default();
    records::for_each_row(layout.syntax, &layout.headings, options, |offset, cells| {
        rows += 1;
        let error = |cause: String| options.error_at(offset, cause);
        let Some(cells) = cells else {
            let not_json = || error("this line is not a JSON object".into()).remedy("correct or remove it");
            return cut_lines.add(options, visited, not_json);
        };
        let is_text = layout.syntax != Syntax::JsonLines && (is_comment_or_empty(cells) || cells == layout.headings);
        if rows <= layout.first_row || is_text || !layout.filter.keeps(cells) {
            return Ok(());
        }
        let time = layout.time.map(|time| time.text(cells, &mut joined));
        if has_unclosed_quote(cells, layout, time_parser) {
            return Err(error("a quote in this row is not closed, and takes in the rows below".into())
                .remedy("close it, or write it twice inside a quoted cell"));
        }
        let not_a_time = |time| {
            error(format!("`{time}` is not a time like those in the other rows"))
                .remedy("correct or remove the row. Times with a zone's name, such as PST, need `time_zone`")
        };
        let at = match time.map(|time| (time, time_parser.read(time))) {
            None => visited * 1_000_000,
            Some((_, Some(at))) => at,
            Some(_) if cells.iter().all(|cell| is_blank(cell)) => return Ok(()),
            Some((time, None))
                if layout.syntax == Syntax::Delimited(b' ') && options.is_log() && cells.len() < layout.width =>
            {
                return cut_lines.add(options, visited, || not_a_time(time));
            }
            Some((time, None)) if time.contains(|c: char| c.is_ascii_digit()) && cells.len() > 1 => {
                return Err(not_a_time(time));
            }
            Some((time, None)) => {
                footer.get_or_insert_with(|| (not_a_time(time), cells.join(" ")));
                return Ok(());
            }
        };
        if let Some((error, _)) = footer.take() {
            return Err(error);
        }
        if !layout.values.is_empty() && cells.iter().skip(layout.width).any(|cell| !cell.is_empty()) {
            return Err(error(format!("this row has {} cells, where the table has {}", cells.len(), layout.width))
                .remedy("a number with a comma in it needs quotes, or another separator between cells"));
        }
        visited += 1;
        visit(Row { offset, at, cells })
    })?;
    let footer = footer.map(|(_, text)| format!("the rows from `{}` on have no time, and were left out", text.trim()));
    let cut = (cut_lines.0 > 0).then(|| format!("lines that are cut short were left out ({})", cut_lines.0));
    Ok(footer.into_iter().chain(cut).collect())
}

/// The count of lines that end too early to have a time, as a log's do when its writer is killed or it is rotated.
#[derive(Default)]
struct CutLines(i64);

impl CutLines {
    /// Fails with `error` unless this is a log, in which a few such lines among the `rows` so far hardly matter.
    fn add(&mut self, options: &Options, rows: i64, error: impl FnOnce() -> Error) -> Result<()> {
        self.0 += 1;
        if options.is_log() && self.0 <= 1 + rows / 1000 { Ok(()) } else { Err(error()) }
    }
}

/// Whether a quoted cell has swallowed the rows below it. A cell may have several lines, but not lines with a time in
/// the time column.
fn has_unclosed_quote(cells: &[&str], layout: &Layout, time_parser: &mut TimeParser) -> bool {
    let (Syntax::Delimited(delimiter), Some(time)) = (layout.syntax, layout.time) else { return false };
    let multiline = cells.iter().filter(|cell| cell.bytes().any(|byte| matches!(byte, b'\n' | b'\r')));
    let mut lines = multiline.flat_map(|cell| cell.split(['\n', '\r']).skip(1));
    lines.any(|line| {
        let cells = Vec::from_iter(line.split(char::from(delimiter)));
        cells.len() >= layout.width.min(2) && time_parser.read(cell(&cells, time.index).trim()).is_some()
    })
}

/// Every value in the chosen columns, which hold numbers of requests.
pub(super) fn samples(layout: &Layout, options: &Options, order: DateOrder) -> Result<Samples> {
    let mut unit = None;
    let samples = samples_with(layout, options, order, |row, column| parse_value(row, column, &mut unit, options))?;
    Ok(Samples { unit, ..samples })
}

/// Every value in the chosen columns, as `parse` reads the cell in a row and a column.
pub(super) fn samples_with(
    layout: &Layout,
    options: &Options,
    order: DateOrder,
    mut parse: impl FnMut(&Row<'_>, usize) -> Result<ParsedNumber>,
) -> Result<Samples> {
    let time_format = layout.time.map(|time| time.time_format);
    let mut time_parser =
        TimeParser::new(time_format.unwrap_or(TimeFormat::Elapsed(None)), order, options, !layout.labels.is_empty());
    let mut samples = Samples {
        columns: layout.values.iter().map(|&column| (layout.name(column), Vec::new())).collect(),
        unit: None,
        hint: common_value_kind(&Vec::from_iter(layout.values.iter().map(|&column| layout.title(column)))),
        labels: Vec::new(),
        time_format,
        has_headings: !layout.headings.is_empty(),
        assumed_utc: false,
        default_decimal: (!layout.suggests_decimal_comma).then_some(Decimal::Point),
        warnings: Vec::new(),
        omits_zeros: false,
        hides_query: false,
        thinned: None,
    };
    let (mut labels, mut label, mut last) = (HashMap::new(), String::new(), None::<(String, u32)>);
    let mut unseen = options.series.clone();
    let warnings = scan(layout, options, &mut time_parser, |row| {
        let parts = layout.labels.iter().map(|&column| cell(row.cells, column));
        label.clear();
        parts.clone().for_each(|part| label.extend([if label.is_empty() { "" } else { " " }, part]));
        if last.as_ref().is_none_or(|(known, _)| *known != label) {
            if !labels.contains_key(&label) && labels.len() < MAX_LABELS {
                labels.insert(label.clone(), labels.len() as u32);
                samples.labels.push(label.clone());
            }
            last = Some((label.clone(), labels.get(&label).copied().unwrap_or(0)));
        }
        let is_in_row = |name: &String| parts.clone().any(|part| name == part);
        if !options.series.is_empty() && !options.series.iter().any(is_in_row) {
            return Ok(());
        }
        unseen.retain(|name| !is_in_row(name));
        let series = last.as_ref().map_or(0, |&(_, series)| series);
        for ((_, values), &column) in samples.columns.iter_mut().zip(&layout.values) {
            values.push(Sample { at: row.at, number: parse(&row, column)?, offset: row.offset, series, rows: 1 });
        }
        if samples.count() > MAX_VALUES { samples.make_room(options) } else { Ok(()) }
    })?;

    if samples.thinned.is_some() {
        samples.thin(options, true)?;
    }
    let names = &samples.labels;
    if let Some(wanted) = unseen.first() {
        let known: Vec<_> = names.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
        return Err(Error::new(format!("{} has no series `{wanted}`", options.name())).remedy(suggest(wanted, &known)));
    }
    // Locust writes the sum of its other rows as this series.
    let total = (0..).zip(names).find(|(_, name)| name.split(' ').any(|word| word.eq_ignore_ascii_case("aggregated")));
    if let Some((total, _)) = total.filter(|_| options.series.is_empty()) {
        samples.columns.iter_mut().for_each(|(_, values)| values.retain(|sample| sample.series == total));
    }
    let hint = samples.hint.or_else(|| common_value_kind(&samples.labels));
    Ok(Samples { hint, assumed_utc: time_parser.assumed_utc, warnings, ..samples })
}

/// Parses one cell's number. `unit` is the unit that earlier cells have named, and this cell must not differ.
fn parse_value(row: &Row<'_>, column: usize, unit: &mut Option<ValueKind>, options: &Options) -> Result<ParsedNumber> {
    let text = cell(row.cells, column);
    let error = |cause: &str| options.error_at(row.offset, format!("`{text}` {cause}"));
    match ParsedNumber::parse(text) {
        None if is_blank(text) => Ok(ParsedNumber::UNKNOWN),
        None => Err(error("is not a number of requests").remedy("correct it, or leave the cell empty to mark a gap")),
        Some((number, _)) if number.likeliest() < 0.0 => {
            Err(error("is negative").remedy("correct it, or leave the cell empty to mark a gap"))
        }
        Some((_, Some(named))) if *unit.get_or_insert(named) != named => {
            Err(error("is in another unit than the rows before").remedy("export the data unformatted"))
        }
        Some((number, _)) => Ok(number),
    }
}
