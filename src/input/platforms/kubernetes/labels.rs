//! Reads labels, and the selectors that match them.

use crate::input::doc::node::{ConfigNode, Data};
use crate::policy::nodes::selector::{LabelRequirement, Operator};

pub(super) fn items(list: Option<&ConfigNode>) -> &[ConfigNode] {
    if let Some(ConfigNode { data: Data::List(items), .. }) = list { items } else { &[] }
}

/// Each label's key and value. YAML makes a number or a flag of a value that has no quotes.
pub(crate) fn pairs(labels: Option<&ConfigNode>) -> Vec<(String, String)> {
    labels.into_iter().flat_map(ConfigNode::entries).map(|entry| (entry.key.clone(), entry.value.spelled())).collect()
}

/// The requirements that a node has exactly these labels.
pub(super) fn exact_requirements(labels: Option<&ConfigNode>) -> Vec<LabelRequirement> {
    pairs(labels)
        .into_iter()
        .map(|(key, value)| LabelRequirement { key, operator: Operator::In, values: vec![value] })
        .collect()
}

/// Reads a list of `key`, `operator` and `values`. `None` if an item is not one.
pub(crate) fn requirements(list: &ConfigNode) -> Option<Vec<LabelRequirement>> {
    let requirement = |item: &ConfigNode| {
        let (_, operator) = Operator::NAMED.into_iter().find(|(name, _)| item.text_at(&["operator"]) == Some(name))?;
        let values = items(item.get("values")).iter().map(ConfigNode::spelled).collect();
        Some(LabelRequirement { key: item.text_at(&["key"])?.into(), operator, values })
    };
    items(Some(list)).iter().map(requirement).collect()
}

/// Whether a label selector matches pods with `labels`. An empty selector matches every pod, a missing one none.
pub(super) fn selects(selector: Option<&ConfigNode>, labels: Option<&ConfigNode>) -> bool {
    let (Some(selector), labels) = (selector, pairs(labels)) else { return false };
    let expressions = selector.get("matchExpressions").map_or(Some(Vec::new()), requirements);
    let holds = |requirement: &LabelRequirement| {
        requirement.holds_for(labels.iter().find(|(key, _)| *key == requirement.key).map(|(_, value)| value.as_str()))
    };
    expressions.is_some_and(|it| it.iter().chain(&exact_requirements(selector.get("matchLabels"))).all(holds))
}
