//! Reads `[guard]`.

use crate::input::error::Result;
use crate::input::table::Table;
use crate::input::value::Value;
use crate::policy::guard::{CreateHealth, Guard, Kind, Loop, PerLoop, Probe};
use crate::units::{Span, Time};

/// Each is given the time between scaling decisions.
type KindReader = fn(&Table<'_>, Span) -> Result<Option<Kind>>;

const KINDS: [(&str, KindReader); 3] =
    [("create-health", create_health), ("manual", manual), ("none", |_, _| Ok(None))];

pub(super) fn read(table: &Table<'_>, interval: Span) -> Result<Option<Guard>> {
    let kind = table.or("kind", "create-health", |value| value.choice(&KINDS))?(table, interval)?;
    let loops = table.optional("loops", |list| list.each(|name| name.choice(&Loop::NAMED)))?;
    let mut covers = PerLoop::default();
    Loop::all().for_each(|each| covers[each] = loops.as_ref().is_none_or(|loops| loops.contains(&each)));
    Ok(kind.map(|kind| Guard { covers, kind }))
}

fn manual(table: &Table<'_>, _: Span) -> Result<Option<Kind>> {
    let from = table.need("from", "\"50m\"")?.time()?;
    let until = table.optional("until", Value::time)?.unwrap_or(Time::NEVER);
    if until <= from {
        return Err(table.error("until", "is not after `from`").remedy("give both as times since t = 0"));
    }
    Ok(Some(Kind::Manual(from..until)))
}

fn create_health(table: &Table<'_>, interval: Span) -> Result<Option<Kind>> {
    let probe =
        table.or("probe", "never", |value| match value.choice(&[("never", false), ("before-destroying", true)]) {
            Ok(false) => Ok(Probe::Never),
            // A loop must get to act before the proof is stale.
            Ok(true) => {
                table.or("trust", Span::of_seconds(120).max(interval * 2), |v| v.period()).map(Probe::BeforeDestroying)
            }
            Err(_) => value.span_from(Span::of_seconds(10)).map(Probe::Every).map_err(|_| {
                value.expected(
                    "`never`, `before-destroying` or a period of 10s or more",
                    "\"before-destroying\" or \"5m\"",
                )
            }),
        })?;
    let overdue = table.or("overdue", "5m", |value| value.period())?;
    Ok(Some(Kind::CreateHealth(CreateHealth::new(overdue, table.or("forget", "30m", |value| value.period())?, probe))))
}
