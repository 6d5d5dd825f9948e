//! Reads every series of a monitoring export, whatever it measures, for a history.

use std::collections::BTreeMap;
use std::path::Path;

use super::answers::{self, Source};
use super::cell::cell;
use super::clock::TimeFormat;
use super::date_order::read_in_likelier_order;
use super::heading::{increase_range, infer_value_kind, query_range};
use super::layout::Layout;
use super::micros::{Micros, micros, seconds, span};
use super::number::{CellUnit, ParsedNumber, is_blank};
use super::options::{Gaps, Options};
use super::records::head;
use super::rows;
use super::samples::Samples;
use super::value_kind::{ValueKind, counter_increase};
use crate::error::{Error, Result};
use crate::history::held;
use crate::input::doc::dates::DateOrder;
use crate::input::doc::table::Table;
use crate::units::Span;

pub(in crate::input) struct Export {
    pub series: Vec<Series>,
    /// Whether the times are Unix times, and so have calendar dates.
    pub is_dated: bool,
    pub warnings: Vec<String>,
    options: Options,
    /// The time of the file's first row, if that may have been dropped.
    first_row: Option<Micros>,
}

/// One column of an export, or the rows of one label in it.
#[derive(Clone)]
pub(in crate::input) struct Series {
    /// The column's heading, followed by its unit if that is in a row of its own.
    pub heading: String,
    /// Empty unless several series share the column.
    pub label: String,
    /// The known values by their times in microseconds, in order. Never empty.
    pub points: Vec<(Micros, f64)>,
    /// The usual time between two rows, in microseconds.
    pub step: Micros,
    /// The first cell that is not a measurement. It matters only if the series is used.
    pub error: Option<Error>,
    unit: CellUnit,
    /// The value kind that the source's own metadata suggests.
    hint: Option<ValueKind>,
}

/// What the cells of one column have shown.
#[derive(Clone, Default)]
struct ColumnFacts {
    title: Option<String>,
    unit: CellUnit,
    error: Option<Error>,
}

impl Export {
    /// Reads the file that `table` names, with the keys of a trace.
    pub fn read(table: &Table<'_>) -> Result<Self> {
        let mut options = Options::read(table, Path::new(""))?;
        options.reads_all_columns = true;
        if options.is_log() {
            let remedy = "export the requests per second, as monitoring does";
            return Err(Error::new("a request log cannot be a history").remedy(remedy));
        }
        let head = head(&options)?;
        if let Some(source) = Source::of(&head) {
            return Self::of(answers::samples(source, &options)?, Vec::new(), &options);
        }
        let layout = Layout::find(&head, &options)?;
        let read = |order| Self::of_table(&layout, order, &options);
        let (mut export, warning) = read_in_likelier_order(&layout, &options, read, |it| extent(&it.series))?;
        export.warnings.extend(warning.map(|warning| format!("{}: {warning}", options.name())));
        Ok(export)
    }

    fn of_table(layout: &Layout, order: DateOrder, options: &Options) -> Result<Self> {
        let titled = |column| {
            let title = Some(layout.title(column)).filter(|title| !title.is_empty());
            (column, ColumnFacts { title, ..ColumnFacts::default() })
        };
        let mut columns = BTreeMap::from_iter(layout.values.iter().copied().map(titled));
        let samples = rows::samples_with(layout, options, order, |row, column| {
            let (text, facts) = (cell(row.cells, column), columns.entry(column).or_default());
            match ParsedNumber::parse_measurement(text).filter(|(number, _)| number.likeliest() >= 0.0) {
                Some((number, unit)) => {
                    if unit != CellUnit::None && facts.unit != CellUnit::Cores {
                        facts.unit = unit;
                    }
                    return Ok(number);
                }
                None if is_blank(text) || facts.error.is_some() => {}
                None => {
                    let error = options.error_at(row.offset, format!("`{text}` is not a measurement of 0 or more"));
                    facts.error = Some(error.remedy("correct it, or leave the cell empty to mark a gap"));
                }
            }
            Ok(ParsedNumber::UNKNOWN)
        })?;
        Self::of(samples, columns.into_values().collect(), options)
    }

    /// `facts` has an entry for each column of `samples`, or none.
    fn of(mut samples: Samples, mut facts: Vec<ColumnFacts>, options: &Options) -> Result<Self> {
        if samples.columns.is_empty() {
            let cause = format!("{} has no column of numbers beside its times", options.name());
            return Err(Error::new(cause).remedy("export a column of numbers for each measurement"));
        }
        let decimal = samples.infer_decimal(options)?;
        samples.rebuild_rounded_times(options)?;
        facts.resize(samples.columns.len(), ColumnFacts::default());
        let mut series = Vec::new();
        for ((name, column), facts) in std::mem::take(&mut samples.columns).into_iter().zip(facts) {
            let mut parts = samples.split_series(column, options)?;
            if parts.iter().all(|part| part.len() < 2) {
                continue;
            }
            let step = samples.infer_step(&mut parts, options)?;
            for part in &parts {
                let known = part.iter().filter(|sample| sample.number.is_known());
                series.push(Series {
                    heading: facts.title.clone().unwrap_or(name.clone()),
                    label: if parts.len() > 1 {
                        samples.labels[part[0].series as usize].clone()
                    } else {
                        String::new()
                    },
                    points: known.map(|sample| (sample.at, sample.number.with_decimal(decimal))).collect(),
                    step,
                    error: facts.error.clone(),
                    unit: facts.unit,
                    hint: samples.hint,
                });
            }
        }
        series.retain(|series| !series.points.is_empty());
        samples.warnings.dedup();
        let warnings = samples.warnings.iter().map(|warning| format!("{}: {warning}", options.name())).collect();
        let is_dated = samples.time_format.is_some_and(TimeFormat::is_dated);
        Ok(Self { series, is_dated, warnings, options: options.clone(), first_row: samples.thinned.map(|it| it.first) })
    }

    pub fn name(&self) -> String {
        self.options.name()
    }

    /// The `window` that the user gave.
    pub fn window(&self) -> Option<Span> {
        self.options.window.map(span)
    }

    /// The part of some times that `from` and `until` keep.
    pub fn slice(&self, times: std::ops::Range<Micros>) -> Result<std::ops::Range<Micros>> {
        let (from, until) = self.options.slice(self.first_row.unwrap_or(times.start), times.end, self.is_dated)?;
        Ok(from.max(times.start)..until)
    }

    /// A copy of `series` that has the value kind of `load`, unless it states its own.
    pub fn with_default_kind_of(&self, series: &Series, load: &Series) -> Series {
        Series { hint: series.hint.or(Some(self.value_kind(load))), ..series.clone() }
    }

    fn value_kind(&self, series: &Series) -> ValueKind {
        let in_cells = if let CellUnit::Rate(kind) = series.unit { Some(kind) } else { None };
        let in_name = || infer_value_kind(&series.heading).or_else(|| infer_value_kind(&series.label));
        let in_query = increase_range(&series.heading).map(|_| ValueKind::PerBucket);
        in_cells.or(self.options.values).or_else(in_name).or(in_query).or(series.hint).unwrap_or(ValueKind::PerSecond)
    }

    /// How a series of requests is read, such as `per-minute`.
    pub fn value_kind_name(&self, series: &Series) -> &'static str {
        self.value_kind(series).name()
    }

    /// Whether each value of a series of requests is a count of the step that follows its time.
    pub fn counts_ahead(&self, series: &Series) -> bool {
        self.value_kind(series) == ValueKind::PerBucket && self.window().or(series.query_range()).is_none()
    }

    /// A series of requests as requests per second.
    pub fn per_second(&self, series: &Series) -> Series {
        let covered = self.window().or(series.query_range()).map_or(series.step, micros);
        match self.value_kind(series) {
            ValueKind::Counter => series.scaled(self.options.scale).growth_per_second(),
            kind => series.scaled(self.options.scale / kind.seconds_in_a_value(seconds(covered))),
        }
    }

    /// Applies `gaps` to a load. By default, its gaps stay.
    pub fn fill_gaps(&self, load: &mut Vec<f64>) -> Result<()> {
        match self.options.gaps {
            Gaps::Zero => load.iter_mut().filter(|rate| rate.is_nan()).for_each(|rate| *rate = 0.0),
            Gaps::Hold => *load = held(load),
            Gaps::Refuse if load.iter().any(|rate| rate.is_nan()) => {
                return Err(
                    Error::new(format!("the load in {} has gaps", self.name())).remedy("fill them, or change `gaps`")
                );
            }
            Gaps::Refuse | Gaps::Interpolate => {}
        }
        Ok(())
    }
}

/// The times from the start of the earliest series to the end of the latest.
pub(in crate::input) fn extent<'a>(series: impl IntoIterator<Item = &'a Series>) -> std::ops::Range<Micros> {
    series.into_iter().map(Series::times).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
}

impl Series {
    /// From the first point to a step after the last.
    fn times(&self) -> std::ops::Range<Micros> {
        self.points.first().map_or(0, |point| point.0)..self.points.last().map_or(0, |point| point.0 + self.step)
    }

    /// Whether the cells named their unit, so that the values are in seconds, bytes, cores or plain shares.
    pub fn is_in_base_units(&self) -> bool {
        matches!(self.unit, CellUnit::Base | CellUnit::Cores)
    }

    /// Whether any cell ends in `cores` or in `m`.
    pub fn is_in_cores(&self) -> bool {
        self.unit == CellUnit::Cores
    }

    /// The range of the PromQL query in the heading, if there is one.
    pub fn query_range(&self) -> Option<Span> {
        query_range(&self.heading)
    }

    pub fn scaled(&self, factor: f64) -> Self {
        Self { points: self.points.iter().map(|&(at, value)| (at, value * factor)).collect(), ..self.clone() }
    }

    /// The rate of a counter in the time before each point.
    pub fn growth_per_second(&self) -> Self {
        let rate = |pair: &[(Micros, f64)]| {
            let ((from, before), (at, after)) = (pair[0], pair[1]);
            (at, counter_increase(before, after) / seconds(at - from))
        };
        Self { points: self.points.windows(2).map(rate).collect(), ..self.clone() }
    }
}
