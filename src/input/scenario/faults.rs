//! Reads `[[fault]]`, and how failed creates are retried.

use super::moment;
use crate::input::error::Result;
use crate::input::table::Table;
use crate::scenario::Calendar;
use crate::scenario::fault::{Backoff, Fault, FaultKind};
use crate::scenario::metrics::Signal;
use crate::units::Time;

type KindReader = fn(&Table<'_>) -> Result<FaultKind>;

const KINDS: [(&str, KindReader); 2] = [("create-failure", create_failure), ("metrics-gap", metrics_gap)];

pub(super) fn read(table: &Table<'_>, calendar: Calendar, end: Time) -> Result<Fault> {
    let kind = table.need("kind", "\"create-failure\"")?.choice(&KINDS)?(table)?;
    let from = table.or("from", "0s", |value| moment(value, calendar))?;
    let lasts = table.optional("lasts", |value| value.length())?;
    let until = match (table.optional("until", |value| moment(value, calendar))?, lasts) {
        (Some(_), Some(_)) => return Err(table.error("lasts", "repeats `until`").remedy("keep one of the two")),
        (until, lasts) => until.or(lasts.map(|lasts| from + lasts)).unwrap_or(Time::NEVER),
    };
    if until <= from {
        return Err(table.error("until", "is not after `from`").remedy("for a length of time, use `lasts`"));
    }
    if from >= end || until <= Time::ZERO {
        table.notes.warn(format!("a fault that starts at {from} falls outside the run, which ends at {end}"));
    }
    Ok(Fault { from, until, kind })
}

fn create_failure(table: &Table<'_>) -> Result<FaultKind> {
    table.or("mode", "refuse", |value| value.choice(&[("refuse", ())]))?;
    Ok(FaultKind::CreateFailure { share: table.or("share", 1, |value| value.share())? })
}

fn metrics_gap(table: &Table<'_>) -> Result<FaultKind> {
    let signals = table.optional("signals", |list| list.each(|signal| signal.choice(&Signal::NAMED)))?;
    Ok(FaultKind::MetricsGap {
        share: table.or("share", 1, |value| value.share())?,
        signals: signals.unwrap_or_else(|| Signal::NAMED.map(|(_, signal)| signal).into()),
    })
}

pub(super) fn backoff(table: &Table<'_>) -> Result<Backoff> {
    let first = table.or("first", "5s", |value| value.period())?;
    Ok(Backoff {
        first,
        factor: table.or("factor", 2, |value| value.number_in(1.0..=100.0))?,
        max: table.or("max", first.max(crate::units::Span::of_seconds(60)), |value| value.span_from(first))?,
    })
}
