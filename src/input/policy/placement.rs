//! Reads where a service's pods may run, from its workload's manifest and then from `[placement]`.

use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::input::platforms::kubernetes::deployment::Deployment;
use crate::policy::needs::PodPlacement;
use crate::scenario::MAX_REPLICAS;
use crate::scenario::placement::{PerNode, ZoneSkew};

/// `placement` has what the platform's reader has already found.
pub(super) fn read(
    file: &Table<'_>,
    deployment: Option<&Deployment<'_>>,
    placement: &mut Option<PodPlacement>,
) -> Result<()> {
    let class = file.get("priority_class").map(|class| class.node);
    deployment.into_iter().for_each(|deployment| *placement = Some(deployment.placement(class)));
    let key = ("placement", "Which nodes the pods may run on, and which pods go first.");
    file.optional(key, |value| value.table(|table| overlay(table, placement.get_or_insert_default()))).map(drop)
}

fn overlay(table: &Table<'_>, placement: &mut PodPlacement) -> Result<()> {
    if let Some(value) =
        table.get(("priority", "A pod is placed before those of a lower priority, and may evict them."))
    {
        (placement.priority, placement.unknown_class) = (Some(value.number_in(-1e9..=1e9)? as i32), None);
    }
    placement.pools = table
        .optional(("node_pools", "The pools that the pods may run on, of those that the scenario allows."), |list| {
            list.each(|name| name.text().map(String::from))
        })?;
    let rules = &mut placement.rules;
    let preempts =
        table.optional(("preempts", "Whether a pod evicts others to get room. The default is true."), Value::flag)?;
    rules.never_preempts = preempts.map_or(rules.never_preempts, |preempts| !preempts);
    if let Some(value) =
        table.get(("max_zone_skew", "The most by which one zone may have more of the pods than another."))
    {
        rules.zone_skew = Some(ZoneSkew { max: value.whole(1..=MAX_REPLICAS)?, ignores_lost_zones: false });
    }
    if let Some(value) = table.get(("one_per", "Whether no two of the pods may share a `node`, or a `zone`.")) {
        match value.choice(&[("node", false), ("zone", true)])? {
            true => rules.one_per_zone = true,
            false => rules.per_node = PerNode::One,
        }
    }
    Ok(())
}
