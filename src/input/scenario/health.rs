//! Reads a workload's probes: `[workload.checks]` and `[workload.readiness]`.

use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::scenario::workload::{HealthProbe, Readiness};

pub(super) fn checks(table: &Table<'_>) -> Result<HealthProbe> {
    Ok(HealthProbe {
        timeout: table
            .with_default(("timeout", "A check that waits longer than this is late."), "1s", |value| value.span())?,
        share: table.with_default(("share", "The share of late checks that fail."), 1, |v| v.share())?,
    })
}

pub(super) fn readiness(table: &Table<'_>) -> Result<Readiness> {
    let fail_open =
        |value: &Value<'_>| value.flag().map(|open| open.then_some(0.0)).or_else(|_| value.share().map(Some));
    Ok(Readiness {
        period: table.with_default(("interval", "The time between probes."), "10s", |value| value.period())?,
        failures: table.with_default(
            ("failures", "The failures in a row that take a replica out of traffic."),
            3,
            |value| value.whole(1..=1_000_000),
        )?,
        successes: table.with_default(
            ("successes", "The successes in a row that bring a replica back."),
            1,
            |value| value.whole(1..=1_000_000),
        )?,
        fail_open: table.with_default(
            (
                "fail_open",
                "Send traffic to unready replicas when no more than this share is ready. `true` means when none is.",
            ),
            false,
            fail_open,
        )?,
    })
}
