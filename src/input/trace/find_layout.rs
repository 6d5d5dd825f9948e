//! Detects a trace's [`Layout`] from the start of the file: its delimiter, its headings and what each column holds.

use std::collections::BTreeSet;

use super::cell::{CellKind, cell, is_comment_or_empty};
use super::clock::{TimeFormat, parse_date};
use super::heading::{is_unit, names_a_label};
use super::layout::Layout;
use super::number::{ParsedNumber, is_blank};
use super::options::Options;
use super::records::{MAX_JSON_DEPTH, Syntax, cells, fields, reader, split_at_spaces, starts_with_an_object};
use super::row_filter::RowFilter;
use super::time_column;
use crate::error::{Error, Result, listed};
use crate::input::doc::dates::DateOrder;

/// The most JSON keys that become columns.
const MAX_KEYS: usize = 500;
/// The delimiters to try, in order of preference.
const DELIMITERS: [u8; 5] = *b",;\t| ";

/// The first rows of a file, split by one candidate syntax.
struct Preview {
    syntax: Syntax,
    rows: Vec<Vec<String>>,
    /// The commonest kind of cell in each column.
    kinds: Vec<CellKind>,
    /// Ranks candidate syntaxes by, in order: whether most rows have a time, the weighted bytes that parse as numbers
    /// or times, and how many rows are as wide as the last data row.
    score: (bool, usize, usize),
}

impl Preview {
    fn split(text: &str, delimiter: u8) -> Self {
        let records = reader(delimiter, text.as_bytes()).into_records().map_while(Result::ok);
        let lines = text.split(['\n', '\r']).filter(|line| !line.trim_ascii().is_empty());
        let rows = match delimiter {
            b' ' => lines.map(|line| split_at_spaces(line).into_iter().map(str::to_owned).collect()).collect(),
            _ => records.map(|record| cells(&record).map(str::to_owned).collect()).collect(),
        };
        Self::new(Syntax::Delimited(delimiter), rows)
    }

    /// Empties the rows that are not of the kind that `filter` wants, unless no row is of that kind.
    fn narrowed(self, filter: &RowFilter) -> Self {
        if !self.rows.iter().any(|row| filter.is_of_kind(row)) || self.rows.iter().all(|row| filter.is_of_kind(row)) {
            return self;
        }
        let is_heading = |row: &Vec<String>| {
            self.syntax != Syntax::JsonLines && row.iter().all(|cell| CellKind::of(cell) == CellKind::Text)
        };
        let kept = |row: &Vec<String>| if filter.is_of_kind(row) || is_heading(row) { row.clone() } else { Vec::new() };
        Self::new(self.syntax, self.rows.iter().map(kept).collect())
    }

    /// Reads JSON Lines as rows. Also returns the keys, which serve as headings.
    fn from_json_lines(text: &str, depth: u32) -> (Self, Vec<String>) {
        let objects: Vec<_> = text.lines().filter_map(|line| fields(line, depth).ok()).collect();
        let keys = BTreeSet::from_iter(objects.iter().flat_map(|object| object.keys()).map(|key| key.to_string()));
        let keys: Vec<_> = keys.into_iter().take(MAX_KEYS).collect();
        let row =
            |index: usize| keys.iter().map(|key| objects[index].get(key.as_str()).map_or("", |it| it).into()).collect();
        (Self::new(Syntax::JsonLines, (0..objects.len()).map(row).collect()), keys.clone())
    }

    fn new(syntax: Syntax, rows: Vec<Vec<String>>) -> Self {
        let (mut counts, mut parsed_bytes, mut dated_rows, mut width) = (Vec::new(), 0, 0, None);
        for row in rows.iter().filter(|row| !is_comment_or_empty(row)) {
            let kinds: Vec<_> = row.iter().map(|cell| CellKind::of(cell)).collect();
            let data = row.iter().zip(&kinds).filter(|(_, kind)| !matches!(kind, CellKind::Text | CellKind::Blank));
            let is_epoch = |cell: &str| cell.bytes().take_while(u8::is_ascii_digit).count() >= 10;
            dated_rows += usize::from(data.clone().any(|(cell, &kind)| kind == CellKind::Date || is_epoch(cell)));
            // Nearly all titles and headings have neither a number nor a time in them.
            let bytes @ 1.. = data.map(|(cell, _)| cell.len() + 1).sum::<usize>() else { continue };
            (parsed_bytes, width) = (parsed_bytes + bytes, Some(row.len()));
            counts.resize(counts.len().max(row.len()), [0; 5]);
            counts.iter_mut().zip(kinds).for_each(|(count, kind)| count[kind as usize] += 1);
        }
        let commonest = |count: &[usize; 5]| {
            let kinds = [CellKind::Text, CellKind::Number, CellKind::TimeOfDay, CellKind::Date].into_iter();
            kinds
                .filter(|&kind| count[kind as usize] > 0)
                .max_by_key(|&kind| count[kind as usize])
                .unwrap_or(CellKind::Blank)
        };
        // Splitting at spaces also parses `10:00:00,990`, so the space delimiter must win by a margin.
        let weight = if syntax == Syntax::Delimited(b' ') { 9 } else { 10 };
        let score = (
            2 * dated_rows > rows.len(),
            weight * parsed_bytes,
            rows.iter().filter(|row| Some(row.len()) == width).count(),
        );
        Self { syntax, rows, kinds: counts.iter().map(commonest).collect(), score }
    }

    fn columns(&self, kind: CellKind) -> impl Iterator<Item = usize> {
        (0..self.kinds.len()).filter(move |&column| self.kinds[column] == kind)
    }

    /// The headings, the units in the row below them if any, and the index of the first data row.
    fn headings(&self) -> (Vec<String>, Vec<String>, usize) {
        let (last, first_row) = self.find_table();
        let Some(last) = last else { return (Vec::new(), Vec::new(), first_row) };
        let above = self.rows[..last].iter().rfind(|row| row.iter().any(|cell| !cell.is_empty()));
        let is_full =
            |row: &&Vec<String>| row.len() >= self.kinds.len() && row[1..].iter().all(|cell| !cell.is_empty());
        let (mut headings, units) = match above.filter(is_full).filter(|_| self.rows[last].iter().all(|it| is_unit(it)))
        {
            Some(above) => (above.clone(), self.rows[last].clone()),
            None => (self.rows[last].clone(), Vec::new()),
        };
        headings.retain(|heading| self.syntax != Syntax::Delimited(b' ') || heading != "#");
        headings.iter_mut().take(1).for_each(|first| *first = first.trim_start_matches(['#', ' ']).to_owned());
        (headings, units, first_row)
    }

    /// The index of the heading row, if there is one, and of the first data row.
    fn find_table(&self) -> (Option<usize>, usize) {
        let key = self
            .columns(CellKind::Date)
            .chain(self.columns(CellKind::TimeOfDay))
            .chain(self.columns(CellKind::Number))
            .next();
        let key = key.unwrap_or(0);
        let keyed_rows = || self.rows.iter().filter(|row| CellKind::of(cell(row, key)) == self.kinds[key]);
        // A stray delimiter makes a column that few rows have, so ignore such columns.
        let is_common = |column| 2 * keyed_rows().filter(|row| column < row.len()).count() > keyed_rows().count();
        let value_columns: Vec<_> =
            self.columns(CellKind::Number).filter(|&column| column != key && is_common(column)).collect();
        let holds = |row: &[String], kind| {
            (value_columns.is_empty() && CellKind::of(cell(row, key)) == kind)
                || value_columns.iter().any(|&column| CellKind::of(cell(row, column)) == kind)
        };
        let is_data = |row: &Vec<String>| {
            !is_comment_or_empty(row)
                && CellKind::of(cell(row, key)) == self.kinds[key]
                && (value_columns.is_empty() || holds(row, CellKind::Number))
        };
        let data = self.rows.iter().position(is_data).unwrap_or(0);
        let above = &self.rows[..data];
        let text_row =
            above.iter().rposition(|row| holds(row, CellKind::Text) && CellKind::of(cell(row, key)) != self.kinds[key]);
        // Headings may be numbers, such as status codes. If the time cell has a digit too, the row is malformed data.
        let numbered = above.iter().rposition(|row| !is_comment_or_empty(row) && holds(row, CellKind::Number));
        match (text_row, numbered) {
            (Some(row), _) => (Some(row), row + 1),
            (None, Some(row)) if cell(&above[row], key).contains(|c: char| c.is_ascii_digit()) => (None, row),
            (None, Some(row)) => (Some(row), row + 1),
            // Leading rows that have a time but no values are still data rows.
            (None, None) => {
                let is_alike = |row: &&Vec<String>| {
                    row.len() == self.rows[data].len() && CellKind::of(cell(row, key)) == self.kinds[key]
                };
                (None, data - above.iter().rev().take_while(is_alike).count())
            }
        }
    }
}

impl Layout {
    /// Detects the layout. `text` is the start of the file, in whole lines.
    pub fn find(text: &str, options: &Options) -> Result<Self> {
        if starts_with_an_object(text) {
            // Nested fields are mostly unrelated, so use them only if the top level gives no layout with a time.
            let at_depth = |depth| Self::from_preview(Some(Preview::from_json_lines(text, depth)), options);
            return at_depth(1)
                .ok()
                .filter(|layout| layout.time.is_some())
                .map_or_else(|| at_depth(MAX_JSON_DEPTH), Ok);
        }
        let spaces_are_padding =
            2 * (text.matches(", ").count() + text.matches("; ").count()) > text.matches(' ').count();
        let is_present = |it: u8| text.as_bytes().contains(&it) && !(it == b' ' && spaces_are_padding);
        let present = DELIMITERS.into_iter().filter(|&it| it == DELIMITERS[0] || is_present(it));
        let previews = present.rev().map(|delimiter| (Preview::split(text, delimiter), Vec::new()));
        Self::from_preview(previews.max_by_key(|(preview, _)| preview.score), options)
    }

    /// Builds the layout from the best candidate and its JSON keys, which are empty for delimited text.
    fn from_preview(found: Option<(Preview, Vec<String>)>, options: &Options) -> Result<Self> {
        let Some((preview, keys)) = found.filter(|(preview, _)| !preview.kinds.is_empty()) else {
            return Err(Error::new(format!("{} has no rows of numbers", options.name()))
                .remedy("a trace is a table with a time and a value in each row, saved as CSV or JSON Lines"));
        };
        let is_log = options.is_log();
        let filter = if is_log { RowFilter::of(&preview.rows, &keys, options) } else { RowFilter::default() };
        let preview = preview.narrowed(&filter);
        let (headings, units, first_row) = if keys.is_empty() { preview.headings() } else { (keys, Vec::new(), 0) };
        let rows: Vec<_> = preview.rows[first_row..].iter().filter(|row| !is_comment_or_empty(row)).collect();
        let width = if headings.is_empty() { rows.first().map_or(0, |row| row.len()) } else { headings.len() };

        let mut layout = Self {
            syntax: preview.syntax,
            units,
            first_row,
            headings,
            width,
            time: None,
            filter,
            values: Vec::new(),
            labels: preview.columns(CellKind::Text).collect(),
            order_matters: false,
            day_first_fits: true,
            has_local_times: false,
            suggests_decimal_comma: preview.syntax == Syntax::Delimited(b';'),
        };
        layout.time = time_column::find(&layout, &preview.kinds, &rows, options)?;
        let times = layout.time.iter().flat_map(|time| rows.iter().map(|row| cell(row, time.index)));
        let is_stacked = BTreeSet::from_iter(times.clone()).len() < times.count();
        let is_label = |&column: &usize| {
            is_stacked && names_a_label(cell(&layout.headings, column)) && !layout.is_chosen(column, options)
        };
        let numbered: Vec<_> = preview.columns(CellKind::Number).filter(is_label).collect();
        layout.labels.extend(numbered);
        // A column of other measurements, such as `31.0%` or `128 ms`, names no series.
        let is_measurement = |text: &str| text.starts_with(|c: char| c.is_ascii_digit()) && text.contains(['%', ' ']);
        layout.labels.retain(|&column| is_stacked || !rows.iter().all(|row| is_measurement(cell(row, column))));
        layout.has_local_times = layout.time.is_some_and(|time| time.time_format == TimeFormat::CompactDates);
        if let Some(time) = layout.time.filter(|time| time.time_format == TimeFormat::Dates) {
            for date in rows.iter().map(|row| cell(row, time.index)) {
                let day_first = parse_date(date, DateOrder::DayFirst);
                if day_first.is_none() && CellKind::of(date) != CellKind::Date {
                    continue;
                }
                layout.order_matters |= day_first.is_none_or(|stamp| stamp.order_matters);
                layout.has_local_times |= day_first.is_none_or(|stamp| stamp.offset.is_none());
                layout.day_first_fits &= day_first.is_some();
                layout.suggests_decimal_comma |= date.find('.').is_some_and(|dot| dot <= 2);
            }
        }
        if options.reads_all_columns {
            let is_number = |text: &str| is_blank(text) || ParsedNumber::parse_measurement(text).is_some();
            let is_text = |column| !rows.iter().all(|row| is_number(cell(row, column)));
            layout.labels.retain(|&column| is_text(column) || preview.kinds[column] == CellKind::Number);
            let is_time = |column| layout.time.is_some_and(|it| it.uses(column));
            layout.values = (0..width).filter(|&it| !is_time(it) && !layout.labels.contains(&it)).collect();
        } else if !is_log {
            layout.values = layout.find_values(&preview, options)?;
        }
        Ok(layout)
    }

    /// The indices of the value columns to add up.
    fn find_values(&self, preview: &Preview, options: &Options) -> Result<Vec<usize>> {
        // A series may begin after the sampled rows, so a column with a heading and no values yet also counts.
        let may_hold_values = |&column: &usize| match preview.kinds.get(column) {
            Some(CellKind::Number) => self.headings.is_empty() || column > 0 || !cell(&self.headings, 0).is_empty(),
            Some(CellKind::Blank) | None => !cell(&self.headings, column).is_empty(),
            Some(_) => false,
        };
        let is_unassigned =
            |column: &usize| self.time.is_none_or(|it| !it.uses(*column)) && !self.labels.contains(column);
        let found: Vec<_> = (0..self.width).filter(may_hold_values).filter(is_unassigned).collect();
        match (&options.columns[..], found.len()) {
            ([], 1) => Ok(found),
            ([all], 1..) if all == "*" => Ok(found),
            ([], 0) => Err(Error::new(format!("{} has no column of numbers beside its times", options.name()))
                .remedy("if each row is one request, add `values = \"one-per-row\"`; else name the `column`")),
            ([], _) => {
                let names: Vec<_> = found.iter().map(|&column| self.name(column)).collect();
                Err(Error::new(format!("{} has several columns of numbers: {}", options.name(), listed(&names)))
                    .remedy(
                        "name one with `column`, or add them up with `column = \"*\"`. If each row is one request, add \
                     `values = \"one-per-row\"`",
                    ))
            }
            (names, _) => names.iter().map(|name| self.column(name, options)).collect(),
        }
    }
}
