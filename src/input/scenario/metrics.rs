//! Reads `[metrics]`.

use crate::input::error::Result;
use crate::input::table::Table;
use crate::input::value::Value;
use crate::scenario::metrics::{Meaning, Metrics, Sampling, Signal};
use crate::units::Span;

/// The most intervals that a window or a delay may span.
const MOST_INTERVALS: i64 = 10_000;

pub(super) fn read(table: &Table<'_>) -> Result<Metrics> {
    let interval = table.or("interval", "15s", |value| value.period())?;
    let shared = Sampling {
        interval,
        window: table.or("window", interval, |value| value.span())?,
        offset: table.or("offset", "0s", |value| value.span())?,
        delay: table.or("delay", "0s", |value| value.span())?,
    };
    let window = table.get("window").map(|_| shared.window);
    let mut sampling = [checked(table, shared)?; Signal::COUNT];
    for (name, signal) in Signal::NAMED {
        let own = &mut sampling[signal as usize];
        *own = table.section(name, |own| overridden(own, shared, window))?;
        if own.window.is_zero() && !signal.is_gauge() {
            own.window = own.interval.min(Span::of_seconds(1));
        }
    }
    let named = |(name, value): (&str, Value<'_>)| Ok((name.to_owned(), meaning(&value)?));
    let names = table.section("names", |names| names.all().into_iter().map(named).collect())?;
    Ok(Metrics { sampling, noise: table.or("noise", true, |value| value.flag())?, names })
}

fn meaning(value: &Value<'_>) -> Result<Meaning> {
    if !value.is_table() {
        return value.choice(&Signal::NAMED).map(Meaning::plain);
    }
    value.table(|table| {
        let signal = table.need("signal", "\"latency\"")?.choice(&Signal::NAMED)?;
        let max = table.optional("max", Value::positive)?.unwrap_or(f64::INFINITY);
        Ok(Meaning { signal, max, scale: table.or("scale", 1, |value| value.positive())? })
    })
}

/// `window` is the shared one if that was written. Otherwise a signal's window follows its own interval.
fn overridden(table: &Table<'_>, shared: Sampling, window: Option<Span>) -> Result<Sampling> {
    let interval = table.optional("interval", Value::period)?.unwrap_or(shared.interval);
    let sampling = Sampling {
        interval,
        window: table.optional("window", Value::span)?.or(window).unwrap_or(interval),
        offset: table.optional("offset", Value::span)?.unwrap_or(shared.offset),
        delay: table.optional("delay", Value::span)?.unwrap_or(shared.delay),
    };
    checked(table, sampling)
}

fn checked(table: &Table<'_>, sampling: Sampling) -> Result<Sampling> {
    for (key, span) in [("window", sampling.window), ("delay", sampling.delay)] {
        if span / MOST_INTERVALS > sampling.interval {
            let cause = format!("is over the limit of {MOST_INTERVALS} intervals");
            return Err(table.error(key, cause).remedy("shorten it, or sample less often"));
        }
    }
    Ok(sampling)
}
