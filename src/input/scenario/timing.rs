//! Reads a scenario's `start`, `duration` and `measure_from`.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::load::{self, Load};
use crate::error::Result;
use crate::input::doc::table::Table;
use crate::scenario::timing::{Calendar, Timing};
use crate::units::{Span, Time};

/// The defaults come from the traces among `loads`, which has the load of each service.
pub(super) fn read(file: &Table<'_>, loads: &[&Load]) -> Result<Timing> {
    let traces = || loads.iter().flat_map(|load| &load.traces);
    let trace_start = traces().find_map(|trace| trace.start);
    if traces().any(|trace| trace.start.is_some() && trace.start != trace_start) {
        file.notes.warn("the traces begin at different times, and each is played from t = 0; `from` can align them");
    }
    let duration = duration(file, traces().map(|trace| trace.span).min())?;
    loads.iter().try_for_each(|load| load.check_against(file, duration))?;
    let calendar = calendar(file, trace_start)?;
    let measure_from = file.with_default(
        ("measure_from", "Time before this is simulated but not measured: a time since t = 0, or a calendar time."),
        "0s",
        |value| load::time_in_run(value, &|| Ok(calendar)),
    )?;
    if measure_from.since_start() >= duration {
        let cause = format!("leaves nothing to measure: the run ends at {duration}");
        return Err(file.error("measure_from", cause).remedy("measure from earlier, or run for longer"));
    }
    let has_real_dates = trace_start.is_some() || file.get("start").is_some();
    Ok(Timing { end: Time::ZERO + duration, measure_from, calendar, has_real_dates })
}

/// Reads `start`, whose default is the start of a trace.
pub(super) fn calendar(file: &Table<'_>, trace_start: Option<Timestamp>) -> Result<Calendar> {
    let start = file.with_default(
        ("start", "The calendar time of t = 0. With a trace that has dates, the default is the start of the trace."),
        trace_start.map_or("2026-01-05T00:00:00Z".into(), |at| at.to_string()),
        |value| value.timestamp(&TimeZone::UTC),
    )?;
    Ok(Calendar { start, is_stopped: false })
}

/// Reads the length of the run, which defaults to `shortest_trace` and cannot exceed it.
fn duration(file: &Table<'_>, shortest_trace: Option<Span>) -> Result<Span> {
    let key = ("duration", "The length of the run. With a trace, the default is the length of the trace.");
    let Some(shortest_trace) = shortest_trace else { return file.required(key, "\"2h\"")?.period() };
    let duration = file.with_default(key, shortest_trace, |value| value.period())?;
    if duration > shortest_trace {
        let cause = format!("is longer than the trace, which lasts {shortest_trace}");
        return Err(file.error("duration", cause).remedy("shorten it, or remove it to run the whole trace"));
    }
    Ok(duration)
}
