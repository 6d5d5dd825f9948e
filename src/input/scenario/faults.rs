//! Reads a scenario's `[[fault]]` tables.

use jiff::tz::TimeZone;

use super::losses::{self, EVERY, SERVICE, ZONE, share};
use super::service_name::service_named;
use super::zones;
use crate::error::{Result, listed};
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::scenario::Scenario;
use crate::scenario::fault::{CreateMode, Fault, FaultKind, FaultTarget, Victims};
use crate::scenario::metrics::Signal;
use crate::scenario::service_id::ServiceId;
use crate::scenario::timing::{Calendar, Timing};
use crate::scenario::zones::Zones;
use crate::setup::limits::check_tick_limit;
use crate::units::{Span, Time};

type KindReader = fn(&Table<'_>, &Zones) -> Result<FaultKind>;

const KINDS: [(&str, KindReader); 16] = [
    ("create-failure", |table, _| create_failure(table)),
    ("create-throttle", |table, _| create_throttle(table)),
    ("quota", |table, _| {
        Ok(FaultKind::Quota {
            replicas: table
                .required(("replicas", "For `quota`: the most replicas that can exist."), "20")?
                .replicas()?,
        })
    }),
    ("delete-failure", |table, _| Ok(FaultKind::DeleteFailure { share: share(table)? })),
    ("metrics-gap", |table, _| metrics_gap(table)),
    ("load-dip", |table, _| load_dip(table)),
    ("load-surge", |table, _| Ok(FaultKind::LoadSurge { factor: factor(table, "1.3")? })),
    ("check-failure", |table, _| Ok(FaultKind::CheckFailure { share: share(table)? })),
    ("slow-dependency", |table, _| Ok(FaultKind::SlowDependency { factor: factor(table, "4")? })),
    ("slow-start", |table, _| Ok(FaultKind::SlowStart { factor: factor(table, "3")? })),
    ("rollout", |_, _| Ok(FaultKind::Rollout)),
    ("broken", |table, _| Ok(FaultKind::Broken { share: share(table)? })),
    ("crash", |table, _| crash(table)),
    ("zone-loss", losses::zone_loss),
    ("node-loss", losses::node_loss),
    ("spot-reclaim", losses::spot_reclaim),
];

/// Reads a fault, and returns it once for each of its targets and occurrences.
pub(super) fn read(table: &Table<'_>, scenario: &Scenario) -> Result<Vec<Fault>> {
    let Timing { calendar, end, .. } = scenario.timing;
    let mut kind =
        table.required(("kind", "What goes wrong."), "\"create-failure\"")?.choice(&KINDS)?(table, &scenario.zones)?;
    let from = table.with_default(
        ("from", "When the fault begins: a time since t = 0, or a calendar time."),
        "0s",
        |value| time_or_date(value, calendar),
    )?;
    let lasts =
        table.optional(("lasts", "How long the fault lasts, in place of `until`."), |value| value.positive_span())?;
    let until = match (
        table.optional(
            ("until", "When the fault ends: a time since t = 0, or a calendar time. By default it never does."),
            |value| time_or_date(value, calendar),
        )?,
        lasts,
    ) {
        (Some(_), Some(_)) => return Err(table.error("lasts", "repeats `until`").remedy("keep one of the two")),
        (until, lasts) => until.or(lasts.map(|lasts| from + lasts)).unwrap_or(Time::NEVER),
    };
    if until <= from {
        return Err(table.error("until", "is not after `from`").remedy("for a length of time, use `lasts`"));
    }
    if from >= end || until <= Time::ZERO {
        table.notes.warn(format!("a fault that starts at {from} falls outside the run, which ends at {end}"));
    }
    if let (FaultKind::Crashes { every }, _) | (_, Some(Victims::Every(every))) = (kind.clone(), kind.victims()) {
        check_tick_limit(end.since_start(), every).map_err(|error| error.or_at(table.place))?;
    }
    let targets = match kind {
        FaultKind::MachineLoss { .. } | FaultKind::SpotReclaim { .. } => losses::targets(table, &kind, scenario)?,
        FaultKind::CreateFailure { .. } | FaultKind::CreateThrottle { .. } | FaultKind::Quota { .. } => {
            targets_of_creates(table, &mut kind, scenario)?
        }
        FaultKind::LoadDip { .. } | FaultKind::LoadSurge { .. } => services(table, scenario, true)?,
        _ => services(table, scenario, false)?,
    };
    let mut faults = Vec::from_iter(targets.iter().map(|&target| Fault { from, until, kind: kind.clone(), target }));
    let zones = scenario.zones.count();
    let takes_every_zone = match kind.victims() {
        Some(Victims::Zones(lost)) => lost.iter(zones).count() == zones,
        Some(Victims::FullestZones(count)) => count == zones,
        _ => false,
    };
    if takes_every_zone {
        let kind = FaultKind::CreateFailure { share: 1.0, mode: CreateMode::Refuse };
        faults.extend(targets.iter().map(|&target| Fault { from, until, kind: kind.clone(), target }));
    }
    let delays = table.optional(("repeat", "Makes the fault come several times."), |value| value.table(delays))?;
    let delayed = |delay: Span| {
        let until = if until == Time::NEVER { until } else { until + delay };
        faults.iter().map(move |fault| Fault { from: from + delay, until, ..fault.clone() })
    };
    Ok(delays.unwrap_or(vec![Span::ZERO]).into_iter().flat_map(delayed).collect())
}

/// Reads `repeat`, and returns how long after the first occurrence each one begins.
fn delays(repeat: &Table<'_>) -> Result<Vec<Span>> {
    let times = repeat.required(("times", "How many times the fault comes in all."), "3")?.whole(1..=1000)?;
    let every = repeat.required(("every", "The time from one start of the fault to the next."), "\"10m\"")?.period()?;
    let delays =
        std::iter::successors(Some(Span::ZERO), |&delay| Some(delay + every).filter(|&it| it <= Span::LONGEST));
    Ok(delays.take(times as usize).collect())
}

/// Whose creates a fault strikes. A failure in some zones of a service that has no nodes fails that share of its creates.
fn targets_of_creates(table: &Table<'_>, kind: &mut FaultKind, scenario: &Scenario) -> Result<Vec<FaultTarget>> {
    let of = ("of", "For a fault of creates: whether creates of replicas or of nodes fail.");
    let default = if losses::names_nodes(table, scenario) { "nodes" } else { "replicas" };
    if table.with_default(of, default, |value| value.choice(&[("replicas", false), ("nodes", true)]))? {
        let no_nodes = || table.place.error("`nodes` is missing").remedy("a fault is of nodes: add a `[nodes]` table");
        let cluster = scenario.nodes.as_ref().ok_or_else(no_nodes)?;
        return Ok(vec![FaultTarget::Nodes(losses::scope(table, cluster, &scenario.zones, false)?)]);
    }
    match (kind, table.get(ZONE)) {
        _ if default == "nodes" => {
            return Err(table.error("of", "must be `nodes`, since the fault names some").remedy("remove it"));
        }
        (FaultKind::CreateFailure { share, .. }, Some(list)) => {
            let count = scenario.zones.count();
            *share *= zones::named(&list, &scenario.zones)?.iter(count).count() as f64 / count as f64;
        }
        (_, Some(zone)) => return Err(zone.error("needs nodes, except in a `create-failure`").remedy("remove it")),
        _ => {}
    }
    services(table, scenario, false)
}

/// The services that a fault strikes.
fn services(table: &Table<'_>, scenario: &Scenario, alters_load: bool) -> Result<Vec<FaultTarget>> {
    let has_clients = |id: &ServiceId| scenario.service(*id).has_clients();
    let named = table.optional(SERVICE, |value| service_named(scenario, value.text()?, &value.node.place))?;
    match named {
        Some(id) if alters_load && !has_clients(&id) => Err(table
            .error("service", "has no `load` of its own for the fault to change")
            .remedy("name the service that its clients call, or remove `service` to change the load of all")),
        Some(id) => Ok(vec![FaultTarget::Service(id)]),
        None if alters_load => Ok(scenario.service_ids().filter(has_clients).map(FaultTarget::Service).collect()),
        None if scenario.has_top_level_service || scenario.services.len() == 1 => {
            Ok(vec![FaultTarget::Service(ServiceId::FIRST)])
        }
        None => {
            let names = Vec::from_iter(scenario.services.iter().map(|service| &service.name));
            Err(table.missing("service", format!("say which service the fault strikes, of {}", listed(&names))))
        }
    }
}

fn create_failure(table: &Table<'_>) -> Result<FaultKind> {
    type ModeWithTimeout = Option<fn(Span) -> CreateMode>;
    const MODES: [(&str, ModeWithTimeout); 3] =
        [("refuse", None), ("hang", Some(CreateMode::Hang)), ("never-ready", Some(CreateMode::NeverReady))];
    let mode = match table
        .with_default(("mode", "For `create-failure`: how a create fails."), "refuse", |value| value.choice(&MODES))?
    {
        Some(mode) => mode(table.with_default(
            ("timeout", "For `create-failure`: the time until a create that hangs or is never ready is given up."),
            "10m",
            |value| value.period(),
        )?),
        None => CreateMode::Refuse,
    };
    Ok(FaultKind::CreateFailure { share: share(table)?, mode })
}

fn create_throttle(table: &Table<'_>) -> Result<FaultKind> {
    let count = table
        .required(("count", "For `create-throttle`: the creates that are allowed in each period."), "5")?
        .replicas()?;
    Ok(FaultKind::CreateThrottle {
        count,
        per: table.with_default(("per", "For `create-throttle`: the period."), "1m", |value| value.period())?,
    })
}

fn metrics_gap(table: &Table<'_>) -> Result<FaultKind> {
    let signals = table
        .optional(("signals", "For `metrics-gap`: the signals that go missing. The default is all."), |list| {
            list.each(|signal| signal.choice(&Signal::NAMED))
        })?;
    let signals = signals.unwrap_or_else(|| Signal::NAMED.map(|(_, signal)| signal).into());
    Ok(FaultKind::MetricsGap { share: share(table)?, signals })
}

fn load_dip(table: &Table<'_>) -> Result<FaultKind> {
    let herd = table.with_default(
        ("herd", "For `load-dip`: the share of the missing load that comes afterwards."),
        0,
        |value| value.share(),
    )?;
    Ok(FaultKind::LoadDip {
        share: share(table)?,
        herd,
        over: table.with_default(
            ("over", "For `load-dip`: the time over which the missing load comes."),
            "5m",
            |value| value.period(),
        )?,
    })
}

fn factor(table: &Table<'_>, example: &str) -> Result<f64> {
    let description = "For `load-surge`: the factor on the load. For `slow-dependency`: on the time of a request. \
        For `slow-start`: on the cold start.";
    table.required(("factor", description), example)?.number_in(1.0..=1000.0)
}

fn crash(table: &Table<'_>) -> Result<FaultKind> {
    match table.optional(EVERY, Value::period)? {
        Some(every) => Ok(FaultKind::Crashes { every }),
        None => Ok(FaultKind::Crash { share: share(table)? }),
    }
}

/// Reads a time since t = 0 or a calendar time. Unlike a load, a fault may begin before the run does.
fn time_or_date(value: &Value<'_>, calendar: Calendar) -> Result<Time> {
    value.timestamp(&TimeZone::UTC).map(|at| calendar.time(at)).or_else(|_| value.time())
}
