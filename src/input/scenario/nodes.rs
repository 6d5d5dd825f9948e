//! Reads a scenario's `[nodes]` and `[node_pool.NAME]`: the size, price, number and boot time of the machines that pods run
//! on.

use super::{cold_start, zones};
use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::scenario::cluster::{ClusterSpec, MAX_NODE_TYPES, NodePool, NodeType, PoolLimits};
use crate::scenario::cold_start::ColdStart;
use crate::scenario::prices::Prices;
use crate::scenario::resources::Resources;
use crate::scenario::zones::{ZoneSet, Zones};

const MAX_NODES: u32 = 10_000;

/// The labels by which Karpenter, EKS, GKE and AKS name a node's pool.
const POOL_LABELS: [&str; 4] = [
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
];

pub(super) fn has_any(file: &Table<'_>) -> bool {
    file.entries.iter().any(|entry| entry.key == "nodes" || entry.key == "node_pool")
}

/// `None` if the scenario has no nodes.
pub(super) fn read(file: &Table<'_>, zones: &Zones, prices: &Prices) -> Result<Option<ClusterSpec>> {
    let mut cluster = ClusterSpec { pools: Vec::new(), types: Vec::new(), zones: zones.count() };
    let default_name = file.entries.iter().any(|entry| entry.key == "node_pool").then_some("default");
    file.optional(
        ("nodes", "The machines that replicas are placed on, as one pool that is called `default`."),
        |value| value.table(|table| add_pool(&mut cluster, default_name, table, zones)),
    )?;
    file.section(("node_pool", "Pools of machines by name."), |named| {
        named
            .all()
            .iter()
            .try_for_each(|(name, value)| value.table(|table| add_pool(&mut cluster, Some(name), table, zones)))
    })?;
    let is_only = cluster.types.len() == 1;
    for node_type in &mut cluster.types {
        let by_size = prices.resources.map(|prices| prices.per_hour(node_type.size));
        node_type.price = node_type.price.or(prices.machine.filter(|_| is_only)).or(by_size);
        if node_type.price.is_none() && !is_only {
            let cause =
                format!("the nodes `{}` have no price, which is needed to choose among several types", node_type.name);
            return Err(file.place.error(cause).remedy("give each type the `price` of an hour, or add `[prices]`"));
        }
    }
    Ok(Some(cluster).filter(|cluster| !cluster.pools.is_empty()))
}

/// The zones in which a service can run on each type of node, by its `node_pools`. Empty if it is on no nodes.
pub(super) fn zones_by_type(
    service: &Table<'_>,
    is_external: bool,
    cluster: Option<&ClusterSpec>,
) -> Result<Vec<ZoneSet>> {
    let names = Vec::from_iter(cluster.iter().flat_map(|cluster| &cluster.pools).map(|pool| pool.name.as_str()));
    let key =
        ("node_pools", "The pools that the replicas can run on. The default is all, or none if it is `external`.");
    let chosen = service.optional(key, |list| zones::positions(list, "node pool", &names))?;
    let pools = chosen.unwrap_or_else(|| (0..names.len()).filter(|_| !is_external).collect());
    let types = cluster.iter().filter(|_| !pools.is_empty()).flat_map(|cluster| &cluster.types);
    let zones = Vec::from_iter(types.map(|it| if pools.contains(&it.pool) { ZoneSet::ALL } else { ZoneSet::NONE }));
    Ok(zones)
}

fn add_pool(cluster: &mut ClusterSpec, name: Option<&str>, table: &Table<'_>, zones: &Zones) -> Result<()> {
    let (pool, pool_name) = (cluster.pools.len(), name.unwrap_or("default"));
    if cluster.pools.iter().any(|other| other.name == pool_name) {
        return Err(table.place.error("`[nodes]` is already the pool `default`").remedy("choose another name"));
    }
    let read_listed = |listed: &Table<'_>| {
        let name = listed.required(("name", "The name of the type, such as the cloud's."), "\"m5.large\"")?.text()?;
        let mut node_type = node_type(name, pool, Keys { own: listed, pool: table }, zones)?;
        node_type.labels.extend([
            ("node.kubernetes.io/instance-type".into(), name.into()),
            ("karpenter.k8s.aws/instance-cpu".into(), node_type.size.cores().round().to_string()),
            ("karpenter.k8s.aws/instance-memory".into(), (node_type.size.bytes >> 20).to_string()),
        ]);
        Ok(node_type)
    };
    let mut types =
        table.each(("type", "The types of node. A key that a type lacks is taken from its pool."), read_listed)?;
    // A plain `[nodes]` has no labels, so that no manifest can rule out its only type.
    let is_labelled = name.is_some() || !types.is_empty() || table.get("spot").is_some();
    if types.is_empty() {
        types.push(node_type(pool_name, pool, Keys { own: table, pool: table }, zones)?);
    }
    for NodeType { labels, is_spot, .. } in types.iter_mut().filter(|_| is_labelled) {
        labels.push(("karpenter.sh/capacity-type".into(), if *is_spot { "spot" } else { "on-demand" }.into()));
        labels.extend(name.into_iter().flat_map(|name| POOL_LABELS.map(|key| (key.into(), name.into()))));
    }
    cluster.types.extend(types);
    if cluster.types.len() > MAX_NODE_TYPES {
        return Err(table
            .place
            .error(format!("there are over {MAX_NODE_TYPES} types of node"))
            .remedy("keep those in use"));
    }
    let max = table.with_default(("max", "The most nodes that the pool can have."), MAX_NODES, |value| {
        value.whole(1..=MAX_NODES)
    })?;
    let count =
        ("count", "The nodes at t = 0, which are of the first type. The default is enough for the first replicas.");
    cluster.pools.push(NodePool {
        name: pool_name.into(),
        count: table.optional(count, |value| value.whole(0..=max))?,
        min: table.optional(("min", "The fewest nodes that the pool can have."), |it| it.whole(0..=max))?.unwrap_or(0),
        limits: PoolLimits { nodes: max, ..PoolLimits::NONE },
        bin_packs: table.with_default(
            ("placement", "Whether a pod goes to the emptiest node, or to the fullest that has room."),
            "spread",
            |value| value.choice(&[("spread", false), ("pack", true)]),
        )?,
        weight: 0,
    });
    Ok(())
}

/// The keys of a type of node, which has those of its pool unless it has its own.
#[derive(Clone, Copy)]
struct Keys<'a, 'own, 'pool> {
    own: &'a Table<'own>,
    pool: &'a Table<'pool>,
}

impl<'a> Keys<'a, '_, '_> {
    fn get(self, key: (&'static str, &'static str)) -> Option<Value<'a>> {
        // Both tables are asked, so that both allow the key.
        let (own, inherited): (Option<Value<'a>>, Option<Value<'a>>) = (self.own.get(key), self.pool.get(key));
        own.or(inherited)
    }

    fn required(self, key: (&'static str, &'static str), example: &str) -> Result<Value<'a>> {
        self.get(key).map_or_else(|| self.own.required(key, example), Ok)
    }
}

fn overhead(table: &Table<'_>) -> Result<Resources> {
    Ok(Resources::new(
        table.with_default(("cpu", "The cores that the system keeps."), 0, |value| value.cores())?,
        table.with_default(("memory", "The memory that the system keeps."), 0, |value| value.bytes())?,
    ))
}

fn node_type(name: &str, pool: usize, keys: Keys<'_, '_, '_>, zones: &Zones) -> Result<NodeType> {
    let size = Resources::new(
        keys.required(("cpu", "The cores of a node."), "4")?.cores()?,
        keys.required(("memory", "The memory of a node."), "\"16GiB\"")?.bytes()?,
    );
    let key = ("overhead", "The part of a node that pods cannot use.");
    let overhead = keys.get(key).map_or_else(|| keys.pool.section(key, overhead), |value| value.table(overhead))?;
    if !(overhead + Resources::new(1e-3, 1.0)).fits(size) {
        return Err(keys.own.error("overhead", "leaves no room on a node").remedy("check `cpu` and `memory`"));
    }
    let stages = keys.required(("boot", "The stages until a new node takes pods."), r#"[{ time = "3m" }]"#)?;
    let key = ("image_pull", "The time to pull a service's image, which is paid once on each node.");
    let image_pull = keys.get(key).map_or_else(|| keys.pool.with_default(key, "0s", |it| it.span()), |it| it.span())?;
    let price = keys.get(("price", "The price of a node for an hour."));
    let spot = keys.get(("spot", "Whether the cloud can take the nodes back. The default is on demand."));
    let only_in = keys.get(("zones", "The zones that have such nodes. The default is all."));
    let labels = [labels(keys.own)?, labels(keys.pool)?].concat();
    Ok(NodeType {
        name: name.into(),
        pool,
        size,
        overhead,
        boot: ColdStart { stages: cold_start::stages(&stages)?, warmup: None },
        image_pull,
        price: price.as_ref().map(Value::positive).transpose()?,
        is_spot: spot.as_ref().map(Value::flag).transpose()? == Some(true),
        zones: only_in.map_or(Ok(ZoneSet::ALL), |list| zones::named(&list, zones))?,
        labels,
    })
}

fn labels(table: &Table<'_>) -> Result<Vec<(String, String)>> {
    table.section(("labels", "The labels that a manifest can select the nodes by."), |labels| {
        labels.all().iter().map(|(key, value)| Ok(((*key).into(), value.text()?.into()))).collect()
    })
}
