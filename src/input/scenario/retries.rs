//! Reads how requests, calls and creates are retried.

use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::scenario::fault::Backoff;
use crate::scenario::workload::Retries;
use crate::units::Span;

/// Reads a `retries` table. `None` if its `count` is 0.
pub(super) fn read(value: &Value<'_>) -> Result<Option<Retries>> {
    Ok(Some(value.table(retries)?).filter(|retries| retries.count > 0))
}

fn retries(table: &Table<'_>) -> Result<Retries> {
    Ok(Retries {
        count: table
            .with_default(("count", "The most retries after the first attempt."), 3, |value| value.whole(0..=100))?,
        backoff: backoff(table, "backoff", "1s")?,
        budget: table
            .optional(("budget", "The most retries per first attempt, over all clients."), Value::non_negative)?,
    })
}

/// Reads an exponential backoff. `key` is the key of the first wait, and `default` is that key's default.
pub(super) fn backoff(table: &Table<'_>, key: &'static str, default: &str) -> Result<Backoff> {
    let first = table.with_default((key, "The wait before the first retry."), default, |value| {
        value.span_at_least(Span::of_millis(1))
    })?;
    Ok(Backoff {
        first,
        factor: table.with_default(("factor", "The factor by which each wait grows."), 2, |value| {
            value.number_in(1.0..=100.0)
        })?,
        max: table.with_default(
            ("max", "The longest wait. The default is 60s, or the first wait if that is longer."),
            first.max(Span::of_seconds(60)),
            |value| value.span_at_least(first),
        )?,
    })
}
