//! Reads a scenario's `[slo]`.

use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::scenario::slo::{LatencyObjective, Slo};
use crate::scenario::workload::Workload;
use crate::units::{Span, significant};

/// Reads the SLO of one service.
pub(super) fn read_for(table: &Table<'_>, workload: &Workload) -> Result<Slo> {
    let slo = read(table)?;
    if slo.lag.is_some() && workload.as_queue().is_none() {
        return Err(table
            .error("lag", "is for a queue or a stream job, and this workload is a service")
            .remedy("write `latency` instead, or `kind = \"queue\"` under `[workload]`"));
    }
    Ok(slo)
}

pub(super) fn read(table: &Table<'_>) -> Result<Slo> {
    let availability =
        table.optional(("availability", "The share of the requests that must be served."), objective_share)?;
    let latency = latency(table)?;
    let lag = table.optional(("lag", "For a `queue` or a `stream`: the most lag that is acceptable."), Value::span)?;
    let window = table.with_default(
        ("window", "The length of the windows for `worst_error_rate` and `breach_seconds`."),
        Slo::NONE.window,
        |value| value.span_at_least(Span::of_seconds(1)),
    )?;
    let is_explicit = availability.is_some() || latency.is_some() || lag.is_some();
    Ok(Slo { availability, latency, lag, window, is_explicit })
}

fn latency(table: &Table<'_>) -> Result<Option<LatencyObjective>> {
    let limit = table.optional(
        ("latency", "The time, from its first attempt, within which a request must be answered."),
        Value::positive_span,
    )?;
    let share_key = ("latency_share", "The share of the requests that must be answered within `latency`.");
    match limit {
        Some(limit) => {
            Ok(Some(LatencyObjective { limit, share: table.with_default(share_key, "99%", objective_share)? }))
        }
        None if table.optional(share_key, objective_share)?.is_some() => {
            Err(table.missing("latency", "`latency_share` needs a limit: add a line such as `latency = \"300ms\"`"))
        }
        None => Ok(None),
    }
}

/// The share of good requests. A number above 1, such as 99.9, can only be a percentage.
fn objective_share(value: &Value<'_>) -> Result<f64> {
    let number = value.number_in(0.0..=100.0)?;
    let is_percentage = number > 1.0 && !value.as_text().is_some_and(|text| text.contains('%'));
    match if is_percentage { significant(number / 100.0, 12) } else { number } {
        1.0.. => Err(value
            .error("must be below 100%, since it leaves no error budget")
            .remedy("write a share such as \"99.999%\"")),
        ..0.5 => Err(value
            .error("is the share of good requests, and must be at least 50%")
            .remedy("to allow 0.1% of bad requests, write \"99.9%\"")),
        share => Ok(share),
    }
}
