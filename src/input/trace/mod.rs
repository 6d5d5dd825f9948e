//! Reads traces: recorded traffic, as monitoring tools and spreadsheets save it.
//!
//! A file is split into series of samples. Each series becomes a step function of rates, and their sum is the load. If
//! a file is ambiguous, the error names the option that settles it.

pub(super) mod answers;
mod cell;
mod clock;
mod date_order;
pub(super) mod export;
mod find_layout;
pub(super) mod flags;
pub(super) mod heading;
mod layout;
mod log;
mod micros;
mod number;
mod options;
mod parsed;
mod rates;
mod records;
mod row_filter;
mod rows;
mod samples;
mod series;
mod step_function;
mod text;
mod thinning;
mod time_column;
mod unused;
mod value_kind;
mod window;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;

use super::doc::table::Table;
use super::doc::value::MAX_RATE;
use crate::error::{Diagnostic, Error, Result};
use crate::random::fingerprint;
use crate::scenario::load::Log;
use crate::scenario::points::Points;
use crate::units::{Span, grouped};
use answers::Source;
use layout::Layout;
use micros::{Micros, span};
use options::Options;
use parsed::ParsedTrace;
use records::head;
use value_kind::ValueKind;

/// A load in requests per second, from t = 0.
#[derive(Debug)]
pub(crate) struct Trace {
    pub rates: Arc<Points>,
    /// The individual request times, if the file is a request log and `scale` is 1.
    pub log: Option<Arc<Log>>,
    pub span: Span,
    pub step: Span,
    /// The calendar time of t = 0, if the file has dates.
    pub start: Option<Timestamp>,
    /// The number of requests in the whole trace.
    pub total: f64,
    /// The highest rate, in requests per second.
    pub peak: f64,
    /// The number of values missing from the file.
    pub missing: u64,
    pub notes: Vec<Diagnostic>,
}

/// A cache of one scenario file's traces, so that reading the scenario with other overrides does not parse them again.
#[derive(Default)]
pub(super) struct Traces(Mutex<Vec<(Options, Arc<Trace>)>>);

impl Traces {
    pub fn read(&self, table: &Table<'_>, folder: &Path) -> Result<Arc<Trace>> {
        const MAX_CACHED: usize = 16;
        let options = Options::read(table, folder)?;
        table.refuse_unknown_keys()?;
        let mut cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let trace = match cache.iter().find(|(other, _)| *other == options) {
            Some((_, trace)) => Arc::clone(trace),
            None => {
                let place = &table.required("file", "")?.node.place;
                let trace = Arc::new(Trace::read(&options).map_err(|error| error.or_at(place))?);
                if cache.len() == MAX_CACHED {
                    cache.remove(0);
                }
                Arc::clone(&cache.push_mut((options, trace)).1)
            }
        };
        trace.notes.iter().for_each(|note| table.notes.add(note.clone()));
        Ok(trace)
    }
}

impl Trace {
    fn read(options: &Options) -> Result<Self> {
        let ParsedTrace { mut step_function, step, values, dated, extent, source, missing, warnings, log_format } =
            read_file(options)?;
        window::undo(&mut step_function, step, values, options)?;
        let extent = extent.unwrap_or(step_function.start()..step_function.end);
        let (from, until) = options.slice(extent.start, extent.end, dated)?;
        let (from, until) = (from.max(step_function.start()), until.min(step_function.end));
        if from >= until {
            return Err(
                Error::new(format!("{} has no values from `from` to `until`", options.name())).remedy("widen them")
            );
        }
        if until - from > Span::LONGEST.nanos() / 1000 {
            let cause = format!("{} spans over the limit of ten years", options.name());
            return Err(Error::new(cause).remedy("look for a stray date, or cut it with `from` and `until`"));
        }
        step_function.cut(from, until);
        step_function.scale(options.scale);
        let (total, peak) = (step_function.total(), step_function.peak());
        if peak > MAX_RATE {
            let cause = format!("{} peaks at {peak:e} requests per second, which is over the limit", options.name());
            return Err(Error::new(cause).remedy("check `column`, `values` and `scale`"));
        }

        let (span, step) = (span(until - from), span(step));
        let start = Timestamp::from_microsecond(from).ok().filter(|_| dated);
        let summary = format!(
            "{}: {source}, {}, step {step}, span {span}{}, total {}, peak {}/s, {}",
            options.name(),
            values.name(),
            start.map_or(String::new(), |start| format!(" from {start}")),
            grouped(total),
            grouped(peak),
            if missing == 0 { "no gaps".into() } else { format!("{missing} missing ({})", options.gaps.outcome()) },
        );
        let warnings =
            warnings.into_iter().map(|warning| Diagnostic::Warning(format!("{}: {warning}", options.name())));
        let mix = |hash: u64, &(at, rate): &(Micros, f64)| {
            fingerprint([hash, at as u64, rate.to_bits()].map(u64::to_le_bytes).as_flattened())
        };
        let notes = [Diagnostic::Fact(summary), Diagnostic::Input(step_function.steps.iter().fold(0, mix))]
            .into_iter()
            .chain(warnings)
            .collect();
        let rates = Arc::new(step_function.into_points(options.between, values.is_count() || options.window.is_some()));
        let log = log_format
            .filter(|_| options.scale == 1.0)
            .map(|log| Arc::new(log.into_lazy_log(options.clone(), from..until)));
        Ok(Self { rates, log, span, step, start, total, peak, missing, notes })
    }
}

/// Whether the start of a file is that of a JSON trace, as opposed to a JSON manifest.
pub(super) fn is_json(head: &str) -> bool {
    Source::of(head).is_some() || (records::starts_with_an_object(head) && head.trim().contains('\n'))
}

fn read_file(options: &Options) -> Result<ParsedTrace> {
    let head = head(options)?;
    let with_unused = |mut trace: ParsedTrace, layout| {
        trace.warnings.extend(unused::warnings(layout, options));
        trace
    };
    if let Some(source) = Source::of(&head) {
        return Ok(with_unused(answers::samples(source, options)?.into_parsed(options)?, None));
    }
    let mut characters = head.chars().filter(|c| !c.is_whitespace());
    if matches!((characters.next(), characters.next()), (Some('[' | '{'), Some('{' | '[' | '"')))
        && !records::starts_with_an_object(&head)
    {
        let remedy = "save the whole answer of Prometheus, CloudWatch, Datadog or Azure Monitor, or an object on each line, as \
            `jq -c '.[]'` does";
        return Err(Error::new(format!("{} is JSON of a form that is not known", options.name())).remedy(remedy));
    }
    let layout = Layout::find(&head, options)?;
    Ok(with_unused(read_table(&layout, options)?, Some(&layout)))
}

fn read_table(layout: &Layout, options: &Options) -> Result<ParsedTrace> {
    let read = |order| match options.values {
        Some(ValueKind::OnePerRow) => log::read(layout, options, order),
        _ => rows::samples(layout, options, order)?.into_parsed(options),
    };
    let extent = |trace: &ParsedTrace| trace.step_function.start()..trace.step_function.end;
    let (mut trace, warning) = date_order::read_in_likelier_order(layout, options, read, extent)?;
    trace.warnings.extend(warning.map(String::from));
    Ok(trace)
}
