//! Reads the `job.autoscaler` keys of a FlinkDeployment.

use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::{Value, parse_number};
use crate::policy::bounds::Bounds;
use crate::policy::flink::Spec;
use crate::policy::flink::alignment::Alignment;
use crate::units::Span;

/// The keys about reporting, and the details of memory tuning and observed scalability, whose `enabled` gets a warning.
const INERT: [&str; 4] =
    ["scaling.event.interval", "flink.rest-client.timeout", "memory.tuning.*", "observed-scalability.*"];

/// The autoscaler's settings, and whether it rescales the job.
pub(super) fn read(keys: &Value<'_>, interval: Span, key_groups: u32, keyed: bool) -> Result<(Spec, bool)> {
    keys.platform_table(&INERT, |table| {
        let is_enabled = table.with_default("enabled", false, |it| it.flag())?;
        let scales = table.with_default("scaling.enabled", true, |it| it.flag())?;
        for feature in ["memory.tuning.enabled", "observed-scalability.enabled"] {
            table.get(feature).filter(|it| it.flag().unwrap_or(true)).inspect(Value::warn_unmodelled);
        }
        let spec = spec(table, interval, key_groups, keyed)?;
        if is_enabled {
            check_band(table, &spec)?;
        }
        Ok((spec, is_enabled && scales))
    })
}

/// Refuses a band that does not hold the target, as the operator does.
fn check_band(table: &Table<'_>, &Spec { target, band: (low, high), .. }: &Spec) -> Result<()> {
    let (key, side) = match () {
        () if low > target => ("utilization.min", "above"),
        () if high < target => ("utilization.max", "below"),
        () => return Ok(()),
    };
    let cause = format!("is {side} the target of {target}, so the operator refuses the job");
    Err(table.error(key, cause).remedy("keep `utilization.target` between `utilization.min` and `utilization.max`"))
}

/// Reads a Flink duration, in which a bare number is milliseconds.
fn duration(value: &Value<'_>) -> Result<Span> {
    if value.as_text().is_some_and(|text| parse_number(text).is_none()) {
        return value.span();
    }
    value.number_in(0.0..=1e11).map(|millis| Span::nearest(millis / 1000.0))
}

fn spec(table: &Table<'_>, interval: Span, key_groups: u32, keyed: bool) -> Result<Spec> {
    let current_or_deprecated = |new, old| if table.get(old).is_some() && table.get(new).is_none() { old } else { new };
    let (time, is_on) = (
        |key, default| table.with_default(key, default, duration),
        |key| table.with_default(key, false, |it| it.flag()),
    );
    let target = table.with_default(current_or_deprecated("utilization.target", "target.utilization"), 0.7, |it| {
        it.share().and(it.positive())
    })?;
    let boundary = table.with_default("target.utilization.boundary", 0.3, |value| value.non_negative())?;
    let bound = |key, unset| table.optional(key, Value::share).map(|bound| bound.unwrap_or(unset));
    let parallelism = |key, default| table.with_default(key, default, |value| value.whole(1..=u32::MAX));
    let max = parallelism("vertex.max-parallelism", 200)?.min(key_groups);
    let window = time("metrics.window", "15m")?;
    if window / 100_000 > interval || interval.is_zero() {
        return Err(table.error("metrics.window", "is over the limit of 100,000 samples").remedy("shorten it"));
    }
    let (limit, min_effect) = (
        time("restart.time-tracking.limit", "15m")?,
        table.with_default("scaling.effectiveness.threshold", 0.1, |it| it.non_negative())?,
    );
    Ok(Spec {
        interval,
        stabilization: time("stabilization.interval", "5m")?,
        window,
        target,
        band: (bound("utilization.min", target - boundary)?, bound("utilization.max", target + boundary)?),
        uses_max_busy_time: table.with_default("metrics.busy-time.aggregator", "MAX", uses_max_busy_time)?,
        catch_up: time("catch-up.duration", "30m")?,
        restart: time("restart.time", "5m")?,
        tracks_restarts: is_on("restart.time-tracking.enabled")?.then_some(limit),
        history_count: table.with_default("history.max.count", 3, |value| value.whole(0..=u32::MAX))?,
        history_age: time("history.max.age", "24h")?,
        lag_threshold: time("backlog-processing.lag-threshold", "5m")?,
        down_interval: time(current_or_deprecated("scale-down.interval", "scale-up.grace-period"), "1h")?,
        down_factor: table.with_default("scale-down.max-factor", 0.6, |value| value.non_negative())?,
        up_factor: table.with_default("scale-up.max-factor", 100_000, |value| value.non_negative())?,
        bounds: Bounds { min: parallelism("vertex.min-parallelism", 1)?.min(max), max },
        key_groups,
        keyed,
        alignment: alignment(table)?,
        min_effectiveness: is_on("scaling.effectiveness.detection.enabled")?.then_some(min_effect),
    })
}

fn alignment(table: &Table<'_>) -> Result<Alignment> {
    let old = [("EVENLY_SPREAD", Alignment::EvenlySpread), ("MAXIMIZE_UTILISATION", Alignment::MaximizeUtilisation)];
    let new = [("BALANCED", Alignment::Balanced), ("EVENLY_SPREAD", Alignment::Divisor), ("OFF", Alignment::Off)];
    let old = table.with_default("scaling.key-group.partitions.adjust.mode", old[0].0, |value| value.choice(&old))?;
    Ok(table.optional("scaling.parallelism-alignment.mode", |value| value.choice(&new))?.unwrap_or(old))
}

/// Whether the vertex's busy time is that of its busiest subtask.
fn uses_max_busy_time(aggregator: &Value<'_>) -> Result<bool> {
    let name = aggregator.choice(&["MAX", "AVG", "MIN"].map(|name| (name, name)))?;
    if name == "MIN" {
        aggregator.notes.warn(format!(
            "{}: `{}: MIN` is not modelled, and is read as `AVG`. The two agree only if all subtasks are equally busy; \
             otherwise the real job gets fewer subtasks",
            aggregator.node.place.source.name, aggregator.path
        ));
    }
    Ok(name == "MAX")
}
