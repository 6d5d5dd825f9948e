//! Reads a request log, which has one row per request, by counting the rows into time bins.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::clock::{TimeFormat, TimeParser, assumed_seconds_warning, clock_change_error, is_clock_change};
use super::layout::Layout;
use super::micros::{Micros, seconds, time};
use super::options::{MAX_VALUES, Options, too_many_values};
use super::parsed::{LogFormat, ParsedTrace};
use super::records::head;
use super::rows;
use super::step_function::StepFunction;
use super::value_kind::ValueKind;
use crate::error::{Error, Result};
use crate::input::doc::dates::DateOrder;
use crate::random::{RandomSource, uniform_at};
use crate::scenario::load::Log;
use crate::units::{Span, Time, gcd, grouped};

const SECOND: Micros = 1_000_000;
/// The approximate step unless `step` is given: a third of the usual 15 s between scaling decisions.
const DEFAULT_STEP_SECONDS: u64 = 5;

/// A histogram of request times. `counts` is keyed by the number of whole bins since `origin`.
struct Bins {
    width: Micros,
    origin: Option<Micros>,
    earliest: Micros,
    counts: BTreeMap<i64, u64>,
    /// Whether any time is not a whole second, with times of unknown unit read as seconds.
    fractional: bool,
    /// The byte offset and the size of the first two backward steps in time of 15 minutes or more.
    backward_jumps: Vec<(u64, Micros)>,
}

pub(super) fn read(layout: &Layout, options: &Options, order: DateOrder) -> Result<ParsedTrace> {
    let Some(time) = layout.time else {
        return Err(
            Error::new(format!("{} has no column of times", options.name())).remedy("name it with `time_column`")
        );
    };
    let count = |origin, keep: Range<Micros>| {
        let mut time_parser = TimeParser::new(time.time_format, order, options, true);
        let (mut bins, mut previous) = (Bins::new(options.step.unwrap_or(SECOND), origin), Micros::MIN / 2);
        let mut extent = Range { start: Micros::MAX, end: Micros::MIN };
        let mut unseen = options.series.clone();
        let mut warnings = rows::scan(layout, options, &mut time_parser, |row| {
            unseen.retain(|name| !row.cells.contains(&name.as_str()));
            extent = extent.start.min(row.at)..extent.end.max(row.at + SECOND);
            if keep.contains(&row.at) && bins.counts.len() <= MAX_VALUES {
                bins.add(row.at);
            }
            if previous - row.at >= 900 * SECOND && bins.backward_jumps.len() < 2 {
                bins.backward_jumps.push((row.offset, previous - row.at));
            }
            previous = row.at;
            if bins.counts.len() > MAX_VALUES && !options.is_cut() { Err(too_many_values(options)) } else { Ok(()) }
        })?;
        if let [(offset, jump)] = bins.backward_jumps[..]
            && time_parser.assumed_utc
            && is_clock_change(jump)
        {
            return Err(clock_change_error(options, offset));
        }
        warnings.extend(unseen.iter().map(|name| format!("no row has the series `{name}`")));
        Ok((bins, extent, warnings))
    };
    let (mut bins, extent, mut warnings) = count(None, Micros::MIN..Micros::MAX)?;
    if bins.counts.is_empty() {
        let remedy = if options.series.is_empty() { "check `time_column`" } else { "check `series`" };
        let cause = format!("{} has no times{}", options.name(), layout.filter.description());
        return Err(Error::new(cause).remedy(remedy));
    }
    let is_too_long = options.is_cut() && (extent.end - extent.start) / bins.width > MAX_VALUES as i64;
    if is_too_long {
        let (from, until) = options.slice(extent.start, extent.end, time.time_format.is_dated())?;
        bins = count(Some(from), from..until)?.0;
        bins.earliest = from;
    } else if bins.origin != Some(bins.earliest) {
        // Bins start at the earliest request, in whatever order the rows come.
        bins = count(Some(bins.earliest), extent.clone())?.0;
    }

    match time.time_format {
        TimeFormat::Elapsed(None) if bins.fractional => warnings.push(assumed_seconds_warning(bins.earliest, options)?),
        TimeFormat::Elapsed(None) => {
            return Err(Error::new(format!("nothing in {} gives the unit of its times", options.name()))
                .remedy("add `time_unit = \"s\"` or `time_unit = \"ms\"`"));
        }
        _ => {}
    }
    let log_format = Some(LogFormat { time_format: time.time_format, order, tick: bins.tick(options) });
    if options.step.is_none() && bins.is_bursty() {
        warnings.push(format!(
            "its requests come in bursts shorter than {DEFAULT_STEP_SECONDS}s, which `flow` spreads out; \
             use `--engine request`"
        ));
    }
    let (step_function, step) = bins.into_step_function(options)?;
    let source = format!("times in `{}`{}", layout.name(time.index), layout.filter.description());
    Ok(ParsedTrace {
        step_function,
        step,
        values: ValueKind::OnePerRow,
        dated: time.time_format.is_dated(),
        extent: is_too_long.then_some(extent),
        source,
        missing: 0,
        warnings,
        log_format,
    })
}

impl LogFormat {
    /// A [`Log`] that reads the request times within `slice` on first use. Times are relative to the slice's start.
    pub fn into_lazy_log(self, options: Options, slice: Range<Micros>) -> Log {
        Log::new(Box::new(move || self.times(&options, slice).map(Arc::new).map_err(|error| error.cause().to_owned())))
    }

    fn times(&self, options: &Options, slice: Range<Micros>) -> Result<Vec<Time>> {
        const MAX_TIMES: usize = 50_000_000;
        let (mut times, mut time_parser) = (Vec::new(), TimeParser::new(self.time_format, self.order, options, true));
        rows::scan(&Layout::find(&head(options)?, options)?, options, &mut time_parser, |row| {
            if slice.contains(&row.at) {
                times.push(time(row.at - slice.start));
            }
            let cause = || format!("{} has over {} requests", options.name(), grouped(MAX_TIMES as f64));
            if times.len() > MAX_TIMES { Err(Error::new(cause())) } else { Ok(()) }
        })?;
        times.sort_unstable();
        // Spread requests over their tick, or a coarse clock would make them all arrive at once.
        for (index, time) in (0..).zip(&mut times) {
            *time += Span::nearest(seconds(self.tick) * uniform_at(0, RandomSource::LogJitter, [index, 0]));
        }
        times.sort_unstable();
        Ok(times)
    }
}

impl Bins {
    fn new(width: Micros, origin: Option<Micros>) -> Self {
        Self {
            width,
            origin,
            earliest: Micros::MAX,
            counts: BTreeMap::new(),
            fractional: false,
            backward_jumps: Vec::new(),
        }
    }

    fn add(&mut self, at: Micros) {
        self.earliest = self.earliest.min(at);
        self.fractional |= at % SECOND != 0;
        *self.counts.entry((at - *self.origin.get_or_insert(at)).div_euclid(self.width)).or_default() += 1;
    }

    /// The resolution of the log's clock, in bins: the greatest common divisor of the gaps between non-empty bins.
    fn stride(&self) -> u64 {
        const MINUTE: Micros = 60 * SECOND;
        let stride = self.counts.keys().fold(0, |stride, &bin| gcd(stride, bin as u64));
        // A few times may be evenly spaced by chance, but are unlikely all to fall on whole minutes.
        let is_in_minutes = self.earliest % MINUTE == 0 && (stride as Micros * self.width) % MINUTE == 0;
        match self.counts.len() {
            11.. => stride,
            2.. if is_in_minutes && !self.fractional => 60,
            _ => 1,
        }
    }

    /// The resolution of the log's clock, or zero if its times have fractions of a second.
    fn tick(&self, options: &Options) -> Micros {
        match (self.fractional, options.step) {
            (true, _) => 0,
            (false, Some(_)) => SECOND,
            (false, None) => self.stride() as Micros * SECOND,
        }
    }

    /// Whether the per-second counts within a step vary far more than Poisson arrivals would, with an excess standard
    /// deviation of over half their mean.
    fn is_bursty(&self) -> bool {
        let (seconds, counts) = (DEFAULT_STEP_SECONDS as i64, Vec::from_iter(&self.counts));
        let (mut squared_deviations, mut poisson_deviations, mut squared_means) = (0.0, 0.0, 0.0);
        // Skip the last step, which the log may cover only in part.
        for step in counts.chunk_by(|a, b| a.0 / seconds == b.0 / seconds).rev().skip(1) {
            let (counts, seconds) = (step.iter().map(|&(_, &count)| count as f64), seconds as f64);
            let mean = counts.clone().sum::<f64>() / seconds;
            squared_deviations += counts.map(|count| count * count).sum::<f64>() - seconds * mean * mean;
            (poisson_deviations, squared_means) =
                (poisson_deviations + (seconds - 1.0) * mean, squared_means + seconds * mean * mean);
        }
        (self.fractional || self.stride() == 1)
            && squared_deviations > 3.0 * poisson_deviations
            && squared_deviations - poisson_deviations > squared_means / 4.0
    }

    /// The rates, and the length of their step.
    fn into_step_function(self, options: &Options) -> Result<(StepFunction, Micros)> {
        // A step that is not a multiple of the clock's resolution would show false bursts.
        let bins_per_step =
            if options.step.is_some() { 1 } else { DEFAULT_STEP_SECONDS.next_multiple_of(self.stride()) as i64 };
        let Some((last, _)) = self.counts.last_key_value() else {
            return Err(Error::new(format!("{} has no requests", options.name())).remedy("check `from` and `until`"));
        };
        if last / bins_per_step >= MAX_VALUES as i64 || self.counts.len() > MAX_VALUES {
            return Err(too_many_values(options));
        }
        let step = self.width * bins_per_step;
        let mut steps: Vec<_> = (0..=last / bins_per_step).map(|bin| (self.earliest + bin * step, 0.0)).collect();
        self.counts.iter().for_each(|(bin, &count)| steps[(bin / bins_per_step) as usize].1 += count as f64);
        steps.iter_mut().for_each(|(_, count)| *count /= seconds(step));
        Ok((StepFunction { end: self.earliest + steps.len() as i64 * step, steps }, step))
    }
}
