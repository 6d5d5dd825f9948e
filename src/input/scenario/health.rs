//! Reads how a workload behaves under stress: `[workload.checks]`, `.readiness` and `.retries`.

use super::faults::backoff;
use crate::input::error::Result;
use crate::input::table::Table;
use crate::input::value::Value;
use crate::scenario::workload::{Checks, Readiness, Retries};

pub(super) fn checks(table: &Table<'_>) -> Result<Checks> {
    Ok(Checks {
        timeout: table.or("timeout", "1s", |value| value.span())?,
        share: table.or("share", 1, |v| v.share())?,
    })
}

pub(super) fn readiness(table: &Table<'_>) -> Result<Readiness> {
    let fail_open =
        |value: &Value<'_>| value.flag().map(|open| open.then_some(0.0)).or_else(|_| value.share().map(Some));
    Ok(Readiness {
        period: table.or("interval", "10s", |value| value.period())?,
        failures: table.or("failures", 3, |value| value.whole(1..=1_000_000))?,
        successes: table.or("successes", 1, |value| value.whole(1..=1_000_000))?,
        fail_open: table.or("fail_open", false, fail_open)?,
    })
}

pub(super) fn retries(table: &Table<'_>) -> Result<Retries> {
    Ok(Retries {
        count: table.or("count", 3, |value| value.whole(0..=100))?,
        backoff: backoff(table, "backoff", "1s")?,
        budget: table.optional("budget", Value::amount)?,
    })
}
