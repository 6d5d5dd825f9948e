//! Machine-readable rows, written as CSV or JSON.

use std::fmt;
use std::io::{self, Write};

use super::folder::Folder;
use crate::units::significant;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cell {
    Text(String),
    Integer(u64),
    Number(f64),
    Empty,
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<f64> for Cell {
    /// Rounds to twelve significant digits, which is more than any result has and hides the rounding error of long
    /// sums.
    fn from(number: f64) -> Self {
        if number.fract() == 0.0 && (0.0..1e15).contains(&number) {
            Self::Integer(number as u64)
        } else {
            Self::Number(significant(number, 12))
        }
    }
}

impl From<u32> for Cell {
    fn from(count: u32) -> Self {
        Self::Integer(count.into())
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Empty, Into::into)
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Integer(integer) => integer.fmt(f),
            Self::Number(number) if number.abs() < 1e-9 => write!(f, "{number:e}"),
            Self::Number(number) => number.fmt(f),
            Self::Empty => Ok(()),
        }
    }
}

impl Cell {
    fn csv(&self) -> String {
        match self {
            // The leading quote stops a spreadsheet from running the text as a formula.
            Self::Text(text)
                if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) =>
            {
                format!("'{text}")
            }
            _ => self.to_string(),
        }
    }

    pub fn json(self) -> serde_json::Value {
        match self {
            Self::Text(text) => text.into(),
            Self::Integer(integer) => integer.into(),
            Self::Number(number) => number.into(),
            Self::Empty => serde_json::Value::Null,
        }
    }
}

/// Writes CSV a row at a time, so that a long table need not be held in memory.
pub(crate) struct CsvWriter<W: Write>(csv::Writer<W>);

impl<W: Write> CsvWriter<W> {
    pub fn new(out: W, columns: &[impl AsRef<str>]) -> io::Result<Self> {
        let mut writer = Self(csv::Writer::from_writer(out));
        writer.row(&Vec::from_iter(columns.iter().map(|name| Cell::from(name.as_ref()))))?;
        Ok(writer)
    }

    pub fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        self.0.write_record(cells.iter().map(Cell::csv)).map_err(|error| match error.kind() {
            // Keep the error's kind, which distinguishes a full disk from other failures.
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })
    }

    pub fn finish(self) -> io::Result<W> {
        self.0.into_inner().map_err(csv::IntoInnerError::into_error)
    }
}

pub(crate) struct RowSet {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

impl RowSet {
    pub(super) fn new(columns: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        Self { columns: columns.iter().map(|&name| name.into()).collect(), rows: rows.into_iter().collect() }
    }

    /// Writes `STEM.csv`, and `STEM.json` too if `json` is set.
    pub(super) fn save(self, folder: &Folder, stem: &str, json: bool) -> io::Result<()> {
        folder.write(&[stem], "csv", self.csv()?)?;
        if json { folder.write(&[stem], "json", self.json()) } else { Ok(()) }
    }

    pub fn csv(&self) -> io::Result<Vec<u8>> {
        let mut writer = CsvWriter::new(Vec::new(), &self.columns)?;
        self.rows.iter().try_for_each(|row| writer.row(row))?;
        writer.finish()
    }

    /// The rows as a JSON array of objects.
    pub fn json(self) -> String {
        format!(
            "{:#}\n",
            serde_json::Value::from_iter(self.rows.into_iter().map(|row| json_object(&self.columns, row)))
        )
    }
}

pub(super) fn json_object(columns: &[String], row: Vec<Cell>) -> serde_json::Value {
    columns.iter().cloned().zip(row.into_iter().map(Cell::json)).collect()
}
