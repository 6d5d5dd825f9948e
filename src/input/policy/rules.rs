//! Reads `[[rule]]`.

use super::{schedule, script};
use crate::input::error::Result;
use crate::input::table::Table;
use crate::input::value::{Value, parse_number};
use crate::policy::rule::Rule;
use crate::policy::rule::catch_up::CatchUp;
use crate::policy::rule::forecast::Forecast;
use crate::policy::rule::proportional::{Law, Multiply, Proportional};
use crate::policy::rule::sensor::{Missing, Sensor};
use crate::policy::rule::threshold::{Levels, Threshold};
use crate::scenario::MOST_REPLICAS;
use crate::scenario::metrics::Signal;
use crate::units::Span;

/// Each is given the time between decisions.
type RuleReader = fn(&Table<'_>, Span) -> Result<Rule>;

const KINDS: [(&str, RuleReader); 7] = [
    ("fixed", |table, _| Ok(Rule::Fixed(table.need("replicas", "6")?.replicas()?))),
    ("proportional", |table, interval| proportional(table, interval).map(Rule::Proportional)),
    ("forecast", forecast),
    ("threshold", threshold),
    ("schedule", |table, _| schedule::read(table).map(Rule::Schedule)),
    ("catch-up", catch_up),
    ("script", |table, _| Ok(Rule::Script(Box::new(script::read(table)?)))),
];
const MISSING: [(&str, Missing); 3] = [("hold", Missing::Hold), ("zero", Missing::Zero), ("ignore", Missing::Ignore)];
const MULTIPLY: [(&str, Multiply); 2] = [("ready", Multiply::Ready), ("asked", Multiply::Asked)];

pub(super) fn read(table: &Table<'_>, interval: Span) -> Result<Rule> {
    table.need("kind", "\"proportional\"")?.choice(&KINDS)?(table, interval)
}

fn sensor(table: &Table<'_>, interval: Span) -> Result<Sensor> {
    let (signal, average) = (table.need("signal", "\"cpu\"")?.choice(&Signal::NAMED)?, average(table, interval)?);
    let mut sensor = Sensor::new(signal, table.or("missing", "hold", |value| value.choice(&MISSING))?, average);
    sensor.over_both = table.optional("over", |value| value.choice(&[("own", false), ("both", true)]))? == Some(true);
    Ok(sensor)
}

fn average(table: &Table<'_>, interval: Span) -> Result<Option<Span>> {
    const MOST_AVERAGED: i64 = 10_000;
    let average = table.optional("average", Value::span)?.filter(|span| !span.is_zero());
    average.map(|span| remembered(table, "average", span, interval, MOST_AVERAGED)).transpose()
}

/// A span over which a rule keeps something of every decision, unless that is more than `most` of them.
fn remembered(table: &Table<'_>, key: &'static str, span: Span, interval: Span, most: i64) -> Result<Span> {
    if span / most > interval {
        let cause = format!("is over the limit of {most} decisions");
        return Err(table.error(key, cause).remedy("shorten it, or decide less often"));
    }
    Ok(span)
}

/// A value of a signal, in the signal's own terms.
fn level(value: &Value<'_>, signal: Signal) -> Result<f64> {
    let most = match signal {
        Signal::Latency | Signal::Lag if value.as_text().is_some_and(|text| parse_number(text).is_none()) => {
            return value.span().map(Span::seconds);
        }
        Signal::Busy => 1.0,
        // Usage may pass the request, but ten times over is a percentage without its sign.
        Signal::Cpu | Signal::Memory if value.as_text().is_none_or(|text| !text.contains('%')) => 9.99,
        _ => f64::INFINITY,
    };
    let level = value.amount()?;
    if level > most {
        let cause = format!("is a share for `{}`, so {level} means {}%", signal.name(), level * 100.0);
        return Err(value.error(cause).remedy("for 60%, write 0.6 or \"60%\""));
    }
    Ok(level)
}

fn proportional(table: &Table<'_>, interval: Span) -> Result<Proportional> {
    let sensor = sensor(table, interval)?;
    let target = level(&table.need("target", "0.6")?, sensor.signal)?;
    if target == 0.0 {
        return Err(table.error("target", "must be more than 0").remedy("the signal is divided by it"));
    }
    let multiply = table.or("multiply", "ready", |value| value.choice(&MULTIPLY))?;
    let law = Law {
        target,
        tolerance: table.or("tolerance", 0, |value| value.share())?,
        multiply: if sensor.signal.is_total() { Multiply::Nothing } else { multiply },
        spare: table.or("spare", 0, |value| value.replicas())?,
    };
    Ok(Proportional { sensor, law })
}

fn forecast(table: &Table<'_>, interval: Span) -> Result<Rule> {
    const MOST_REMEMBERED: i64 = 5_000_000;
    let season = table.or("season", "1d", |value| value.span_from(interval))?;
    let season = remembered(table, "season", season, interval, MOST_REMEMBERED)?;
    let lead = table.optional("lead", Value::span)?;
    Ok(Rule::Forecast(Box::new(Forecast::new(proportional(table, interval)?, season, lead, interval))))
}

fn threshold(table: &Table<'_>, interval: Span) -> Result<Rule> {
    let sensor = sensor(table, interval)?;
    let steps = |key, side, change| {
        table.each(key, |step| {
            let level = level(&step.need(side, "0.7")?, sensor.signal)?;
            Ok((level, step.or(change, 1, |value| value.whole(1..=MOST_REPLICAS))?))
        })
    };
    let levels = Levels { up: steps("up", "above", "add")?, down: steps("down", "below", "remove")? };
    if levels.up.is_empty() && levels.down.is_empty() {
        return Err(table.missing("up", "add a line such as `up = [{ above = 0.8, add = 2 }]`"));
    }
    if levels.down.iter().any(|down| levels.up.iter().any(|up| down.0 > up.0)) {
        let cause = "has a level above one in `up`, so both would apply at once";
        return Err(table.error("down", cause).remedy("put every `below` at or under every `above`"));
    }
    Ok(Rule::Threshold(Threshold { sensor, levels }))
}

fn catch_up(table: &Table<'_>, interval: Span) -> Result<Rule> {
    let average = average(table, interval)?;
    Ok(Rule::CatchUp(Box::new(CatchUp {
        rate: Sensor::new(Signal::Rate, Missing::Hold, average),
        capacity: Sensor::new(Signal::Capacity, Missing::Ignore, average),
        target: table.or("target", 0.7, |value| value.share().and(value.positive()))?,
        within: table.or("within", "10m", |value| value.length())?,
        pause: table.or("pause", "0s", |value| value.span())?,
        tolerance: table.or("tolerance", 0.1, |value| value.share())?,
        last: None,
    })))
}
