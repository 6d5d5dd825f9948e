//! Reads the faults that take machines away, and says which nodes a fault strikes.

use super::service_name::service_named;
use super::zones;
use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::scenario::Scenario;
use crate::scenario::cluster::{ClusterSpec, NodeScope};
use crate::scenario::fault::{FaultKind, FaultTarget, LossResponse, Victims};
use crate::scenario::zones::{ZoneSet, Zones};

pub(super) const EVERY: (&str, &str) =
    ("every", "The mean time between repeated crashes or losses, which come one at a time.");
pub(super) const SERVICE: (&str, &str) =
    ("service", "The service that the fault strikes. A change of load or a loss of machines strikes all by default.");
pub(super) const ZONE: (&str, &str) =
    ("zone", "For a fault of creates or of nodes: the zone that it strikes, or several.");
const NODE_POOL: (&str, &str) = ("node_pool", "For a fault of nodes: the pool that it strikes, or several.");
const NODE_TYPE: (&str, &str) = ("node_type", "For a fault of nodes: the type that it strikes, or several.");

pub(super) fn zone_loss(table: &Table<'_>, zones: &Zones) -> Result<FaultKind> {
    if zones.count() == 1 {
        return Err(table.error("kind", "needs several zones").remedy("add `zones = 3` at the top of the scenario"));
    }
    let key = ("zones", "For `zone-loss`: how many zones are lost, the fullest first, or their names.");
    let victims = table.with_default(key, 1, |value| match zones::is_count(value) {
        true => Ok(Victims::FullestZones(value.whole(0..=zones.count() as u32)? as usize)),
        false => zones::named(value, zones).map(Victims::Zones),
    })?;
    Ok(FaultKind::MachineLoss { victims, response: response(table)? })
}

pub(super) fn node_loss(table: &Table<'_>, _: &Zones) -> Result<FaultKind> {
    Ok(FaultKind::MachineLoss { victims: victims(table)?, response: response(table)? })
}

pub(super) fn spot_reclaim(table: &Table<'_>, _: &Zones) -> Result<FaultKind> {
    let key = ("notice", "For `spot-reclaim`: the time from the cloud's warning until it takes a machine back.");
    Ok(FaultKind::SpotReclaim {
        victims: victims(table)?,
        notice: table.with_default(key, "2m", |value| value.span())?,
    })
}

fn victims(table: &Table<'_>) -> Result<Victims> {
    match table.optional(EVERY, Value::period)? {
        Some(every) => Ok(Victims::Every(every)),
        None => Ok(Victims::Share(share(table)?)),
    }
}

fn response(table: &Table<'_>) -> Result<LossResponse> {
    let noticed =
        ("noticed_after", "The time until a lost replica gets no more requests. The default is the platform's.");
    let replaced =
        ("replaced_after", "The time from the loss until a replica is replaced. The default is the platform's.");
    Ok(LossResponse {
        noticed_after: table.optional(noticed, Value::span)?,
        replaced_after: table.optional(replaced, Value::span)?,
    })
}

/// What a fault that takes machines strikes: the nodes, and the services whose replicas are machines of their own.
pub(super) fn targets(table: &Table<'_>, kind: &FaultKind, scenario: &Scenario) -> Result<Vec<FaultTarget>> {
    if let Some(value) = table.get(SERVICE) {
        let id = service_named(scenario, value.text()?, &value.node.place)?;
        return match scenario.service(id).runs_on_nodes() {
            true => {
                Err(value.error("runs on the nodes, which others can share").remedy("remove it, or name a `node_pool`"))
            }
            false => Ok(vec![FaultTarget::Service(id)]),
        };
    }
    let off_nodes = scenario.measured_ids().filter(|&id| !scenario.service(id).runs_on_nodes());
    let services = off_nodes.filter(|&id| !scenario.service(id).is_external).map(FaultTarget::Service);
    let Some(cluster) = &scenario.nodes else { return Ok(services.collect()) };
    if let Some(Victims::Zones(_) | Victims::FullestZones(_)) = kind.victims() {
        return Ok(services
            .chain([FaultTarget::Nodes(NodeScope::new(0..cluster.types.len(), ZoneSet::ALL))])
            .collect());
    }
    let only_spot = matches!(kind, FaultKind::SpotReclaim { .. }) && cluster.types.iter().any(|it| it.is_spot);
    Ok(vec![FaultTarget::Nodes(scope(table, cluster, &scenario.zones, only_spot)?)])
}

/// Whether a fault names some nodes.
pub(super) fn names_nodes(table: &Table<'_>, scenario: &Scenario) -> bool {
    [table.get(NODE_POOL), table.get(NODE_TYPE), table.get(ZONE).filter(|_| scenario.nodes.is_some())]
        .iter()
        .any(Option::is_some)
}

pub(super) fn scope(table: &Table<'_>, cluster: &ClusterSpec, zones: &Zones, only_spot: bool) -> Result<NodeScope> {
    let chosen = |key, noun, known: Vec<&str>| table.optional(key, |list| zones::positions(list, noun, &known));
    let pools = chosen(NODE_POOL, "node pool", cluster.pools.iter().map(|it| it.name.as_str()).collect())?;
    let kinds = chosen(NODE_TYPE, "node type", cluster.types.iter().map(|it| it.name.as_str()).collect())?;
    let is_among = |chosen: &Option<Vec<usize>>, index| chosen.as_ref().is_none_or(|chosen| chosen.contains(&index));
    let struck = Vec::from_iter((0..cluster.types.len()).filter(|&kind| {
        let node_type = &cluster.types[kind];
        is_among(&kinds, kind) && is_among(&pools, node_type.pool) && (node_type.is_spot || !only_spot)
    }));
    if struck.is_empty() {
        let noun = if only_spot { "spot node" } else { "node" };
        return Err(table
            .place
            .error(format!("this fault strikes no {noun}"))
            .remedy("check its `node_pool` and `node_type`"));
    }
    let zones = table.optional(ZONE, |list| zones::named(list, zones))?;
    Ok(NodeScope::new(struck.into_iter(), zones.unwrap_or(ZoneSet::ALL)))
}

pub(super) fn share(table: &Table<'_>) -> Result<f64> {
    let key = ("share", "The share of the creates, replicas, machines or load that the fault hits.");
    table.with_default(key, 1, |value| value.share())
}
