//! Conditions on a node's labels, as a pod's node affinity and a NodePool's `requirements` state them.

use crate::scenario::cluster::ClusterSpec;
use crate::scenario::zones::{ZoneSet, Zones};

pub(crate) const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

#[derive(Clone, Debug)]
pub(crate) struct LabelRequirement {
    pub key: String,
    pub operator: Operator,
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    Gte,
    Lte,
}

impl Operator {
    pub const NAMED: [(&str, Self); 8] = [
        ("In", Self::In),
        ("NotIn", Self::NotIn),
        ("Exists", Self::Exists),
        ("DoesNotExist", Self::DoesNotExist),
        ("Gt", Self::Gt),
        ("Lt", Self::Lt),
        ("Gte", Self::Gte),
        ("Lte", Self::Lte),
    ];
}

impl LabelRequirement {
    /// Whether the scenario says anything of this label. A requirement on an unknown label is taken to hold.
    pub fn is_known(&self, cluster: &ClusterSpec, zones: &Zones) -> bool {
        match self.key == ZONE_LABEL {
            true => zones.are_named || self.values.iter().any(|value| zones.count() > 1 && zones.names.contains(value)),
            false => cluster.types.iter().any(|it| it.label(&self.key).is_some()),
        }
    }

    pub fn holds_for(&self, label: Option<&str>) -> bool {
        let is_listed = self.values.iter().any(|value| Some(value.as_str()) == label);
        let order = || Some(label?.parse::<i64>().ok()?.cmp(&self.values.first()?.parse().ok()?));
        match self.operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Exists => label.is_some(),
            Operator::DoesNotExist => label.is_none(),
            Operator::Gt => order().is_some_and(|order| order.is_gt()),
            Operator::Lt => order().is_some_and(|order| order.is_lt()),
            Operator::Gte => order().is_some_and(|order| order.is_ge()),
            Operator::Lte => order().is_some_and(|order| order.is_le()),
        }
    }
}

/// The zones in which a node of the type at `kind` meets all of `requirements`.
pub(crate) fn zones_meeting(
    requirements: &[LabelRequirement],
    kind: usize,
    cluster: &ClusterSpec,
    zones: &Zones,
) -> ZoneSet {
    let meets = |&zone: &usize| {
        requirements.iter().filter(|it| it.is_known(cluster, zones)).all(|requirement| {
            let is_zone = requirement.key == ZONE_LABEL;
            requirement.holds_for(if is_zone {
                Some(&zones.names[zone])
            } else {
                cluster.types[kind].label(&requirement.key)
            })
        })
    };
    (0..zones.count()).filter(meets).collect()
}
