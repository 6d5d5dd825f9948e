//! Reads a policy's node autoscaler, from `[nodes]` or a Karpenter NodePool.

mod node_pool;

use crate::error::Result;
use crate::input::doc::node::Data;
use crate::input::doc::table::Table;
use crate::input::platforms::kubernetes::values::int_or_percent;
use crate::policy::nodes::autoscaler::Flags;
use crate::policy::nodes::expander::Expander;
use crate::policy::nodes::headroom::NodeHeadroom;
use crate::policy::nodes::karpenter::rules::{Consolidation, NodeBudget, Rules};
use crate::policy::nodes::{NodeAutoscaler, NodePolicy, NodePoolPolicy};
use crate::scenario::cluster::PoolLimits;
use crate::units::Span;
use node_pool::span_or_never;

const NODES: (&str, &str) = ("nodes", "The node autoscaler.");

#[derive(Clone, Copy)]
enum Kind {
    ClusterAutoscaler,
    Consolidating,
    Fixed,
}

pub(super) fn read(file: &Table<'_>) -> Result<NodePolicy> {
    let has_own_kind = file.get(NODES).is_some_and(|nodes| {
        nodes.node.entries().iter().any(|entry| !["min", "spare", "provision_time"].contains(&entry.key.as_str()))
    });
    match file.get("node_pool") {
        Some(several) if has_own_kind && matches!(several.node.data, Data::List(_)) => {
            several.warn("the NodePools were not read, since `[nodes]` sets up another node autoscaler");
        }
        Some(objects) => {
            let autoscaler = NodeAutoscaler::Karpenter(file.section(NODES, headroom)?, objects.each(node_pool::read)?);
            return Ok(NodePolicy { autoscaler, ..NodePolicy::DEFAULT });
        }
        None => {}
    }
    Ok(file.optional(NODES, |value| value.table(native))?.unwrap_or(NodePolicy::DEFAULT))
}

fn native(table: &Table<'_>) -> Result<NodePolicy> {
    const KINDS: [(&str, Kind); 3] = [
        ("cluster-autoscaler", Kind::ClusterAutoscaler),
        ("consolidating", Kind::Consolidating),
        ("fixed", Kind::Fixed),
    ];
    let key = ("kind", "The node autoscaler: Cluster Autoscaler, one like Karpenter, or none.");
    let autoscaler = match table.with_default(key, KINDS[0].0, |kind| kind.choice(&KINDS))? {
        Kind::ClusterAutoscaler => NodeAutoscaler::ClusterAutoscaler(cluster_autoscaler(table)?),
        Kind::Consolidating => NodeAutoscaler::Karpenter(headroom(table)?, vec![consolidating(table)?]),
        Kind::Fixed => return Ok(NodePolicy { autoscaler: NodeAutoscaler::Disabled, ..NodePolicy::DEFAULT }),
    };
    let key = (
        "pool_priority",
        "A number for each pool. A higher one is preferred by `consolidating` and the `priority` expander.",
    );
    let weights: Vec<_> = table.section(key, |pools| {
        pools.all().iter().map(|(name, value)| Ok(((*name).into(), value.whole(0..=1_000_000)?))).collect()
    })?;
    if let NodeAutoscaler::ClusterAutoscaler(flags) = &autoscaler
        && flags.expanders.contains(&Expander::Priority) == weights.is_empty()
    {
        return Err(table
            .error("pool_priority", "and `expander = \"priority\"` need each other")
            .remedy("write both or neither"));
    }
    Ok(NodePolicy { autoscaler, weights })
}

fn headroom(table: &Table<'_>) -> Result<NodeHeadroom> {
    Ok(NodeHeadroom {
        min: table.with_default(("min", "The fewest nodes of the first pool."), 0, |value| value.whole(0..=10_000))?,
        spare: table
            .with_default(("spare", "How much room is kept free, in nodes."), 0, |value| value.whole(0..=1000))?,
        provision_time: table.with_default(
            ("provision_time", "How long to wait for a new node before giving it up."),
            NodeHeadroom::DEFAULT.provision_time,
            |value| value.period(),
        )?,
    })
}

/// Reads Cluster Autoscaler's flags.
fn cluster_autoscaler(table: &Table<'_>) -> Result<Flags> {
    let defaults = Flags::DEFAULT;
    let span = |key: (_, _), default: Span| table.with_default(key, default, |value| value.span());
    Ok(Flags {
        headroom: headroom(table)?,
        scan: table.with_default(
            ("scan", "For `cluster-autoscaler`: its `--scan-interval`."),
            defaults.scan,
            |value| value.span_at_least(Span::of_seconds(1)),
        )?,
        new_pod_delay: span(
            ("new_pod_delay", "For `cluster-autoscaler`: its `--new-pod-scale-up-delay`."),
            defaults.new_pod_delay,
        )?,
        utilization: table.with_default(
            ("utilization", "For `cluster-autoscaler`: its `--scale-down-utilization-threshold`."),
            defaults.utilization,
            |value| value.share(),
        )?,
        unneeded: span(("unneeded", "For `cluster-autoscaler`: its `--scale-down-unneeded-time`."), defaults.unneeded)?,
        delay_after_add: span(
            ("delay_after_add", "For `cluster-autoscaler`: its `--scale-down-delay-after-add`."),
            defaults.delay_after_add,
        )?,
        backoff: span(
            ("backoff", "For `cluster-autoscaler`: its `--initial-node-group-backoff-duration`."),
            defaults.backoff,
        )?,
        max_backoff: span(
            ("max_backoff", "For `cluster-autoscaler`: its `--max-node-group-backoff-duration`."),
            defaults.max_backoff,
        )?,
        recheck: span(
            ("recheck", "For `cluster-autoscaler`: its `--unremovable-node-recheck-timeout`."),
            defaults.recheck,
        )?,
        skip_local_storage: table.with_default(
            ("skip_local_storage", "For `cluster-autoscaler`: its `--skip-nodes-with-local-storage`."),
            defaults.skip_local_storage,
            |value| value.flag(),
        )?,
        expanders: table
            .optional(
                (
                    "expander",
                    "For `cluster-autoscaler`: its `--expander`, or several in turn. The default is `least-waste`.",
                ),
                |list| list.each(|name| name.choice(&Expander::NAMED)),
            )?
            .unwrap_or_default(),
    })
}

/// Reads `[nodes]` of the kind `consolidating`, which behaves like Karpenter.
fn consolidating(table: &Table<'_>) -> Result<NodePoolPolicy> {
    let rules = Rules {
        consolidate_after: table.with_default(
            (
                "consolidate_after",
                "For `consolidating`: how long a node must go without a pod event before it is consolidated, \
                 or `never`.",
            ),
            "0s",
            span_or_never,
        )?,
        consolidation: table.with_default(
            ("only_when_empty", "For `consolidating`: whether only empty nodes are removed."),
            false,
            |value| Ok(if value.flag()? { Consolidation::WhenEmpty } else { Consolidation::WhenPodsFit }),
        )?,
        expire_after: table.with_default(
            ("expire_after", "For `consolidating`: the age at which a node is replaced, or `never`."),
            "never",
            span_or_never,
        )?,
        budgets: vec![NodeBudget::always(table.with_default(
            ("budget", "For `consolidating`: the most nodes that are disrupted at once."),
            "10%",
            int_or_percent,
        )?)],
        termination_grace: None,
    };
    let (name, source, weight, requirements, labels, has_taints) = Default::default();
    Ok(NodePoolPolicy { name, source, rules, limits: PoolLimits::NONE, weight, requirements, labels, has_taints })
}
