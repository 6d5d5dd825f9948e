//! Reads the keys of a pod's spec that say which nodes it may run on. What is not modelled is listed as unread.

use std::collections::BTreeSet;

use crate::input::doc::node::{ConfigNode, Data};
use crate::input::doc::table::Table;
use crate::input::platforms::kubernetes::labels::{self, items, selects};
use crate::policy::needs::PodPlacement;
use crate::policy::nodes::selector::ZONE_LABEL;
use crate::scenario::placement::{PerNode, ZoneSkew};
use crate::units::Span;

const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

struct Reader<'a> {
    /// The pod's own labels.
    labels: Option<&'a ConfigNode>,
    placement: PodPlacement,
    unread: &'a mut BTreeSet<String>,
}

pub(super) fn read(spec: &Table<'_>, labels: Option<&ConfigNode>, unread: &mut BTreeSet<String>) -> PodPlacement {
    let get = |key| spec.get(key).map(|value| value.node);
    let mut reader = Reader { labels, placement: PodPlacement::default(), unread };
    let affinity = |kind| get("affinity").and_then(|affinity| affinity.get(kind));
    reader.node_affinity(get("nodeSelector"), affinity("nodeAffinity"));
    affinity("podAntiAffinity").into_iter().for_each(|rules| reader.anti_affinity(rules));
    reader.note_unless(affinity("podAffinity").is_none_or(|it| it.entries().is_empty()), "affinity.podAffinity");
    items(get("topologySpreadConstraints")).iter().for_each(|constraint| reader.spread(constraint));

    let mut placement = reader.placement;
    placement.priority = number(get("priority")).map(|priority| priority as i32);
    placement.rules.never_preempts = get("preemptionPolicy").is_some_and(|it| it.text_at(&[]) == Some("Never"));
    placement.unknown_class = get("priorityClassName").and_then(|it| it.text_at(&[])).map(String::from);
    if let Some(toleration) = items(get("tolerations")).iter().filter_map(time_on_a_lost_node).min() {
        placement.rules.loss.toleration = toleration;
    }
    placement
}

/// Takes the priority from the PriorityClass that the pod names, if that is `given` or built in.
pub(super) fn apply_class(placement: &mut PodPlacement, given: Option<&ConfigNode>) {
    let value = match placement.unknown_class.as_deref() {
        Some("system-cluster-critical") => Some(2_000_000_000),
        Some("system-node-critical") => Some(2_000_001_000),
        _ => given.and_then(|class| number(class.get("value"))).map(|value| value as i32),
    };
    placement.priority = value.or(placement.priority);
    placement.rules.never_preempts |= given.is_some_and(|class| class.text_at(&["preemptionPolicy"]) == Some("Never"));
    placement.unknown_class.take_if(|name| name.is_empty() || placement.priority.is_some());
}

fn number(node: Option<&ConfigNode>) -> Option<f64> {
    if let Data::Number(number) = node?.data { Some(number) } else { None }
}

/// How long a toleration keeps the pod on an unreachable node, if it applies to one.
fn time_on_a_lost_node(toleration: &ConfigNode) -> Option<Span> {
    let is_any_or = |key, wanted| toleration.text_at(&[key]).is_none_or(|text| text.is_empty() || text == wanted);
    let seconds = number(toleration.get("tolerationSeconds")).map(|it| it.clamp(0.0, Span::LONGEST.seconds()));
    let has_key = toleration.get("key").is_some() || toleration.text_at(&["operator"]) == Some("Exists");
    (has_key && is_any_or("key", "node.kubernetes.io/unreachable") && is_any_or("effect", "NoExecute"))
        .then(|| seconds.map_or(Span::LONGEST, Span::nearest))
}

impl Reader<'_> {
    fn note_unless(&mut self, is_modelled: bool, key: &str) {
        self.unread.extend((!is_modelled).then(|| key.into()));
    }

    /// The topology key of a term that is about the pod's own replicas.
    fn own_topology<'a>(&self, term: &'a ConfigNode) -> Option<&'a str> {
        term.text_at(&["topologyKey"]).filter(|_| selects(term.get("labelSelector"), self.labels))
    }

    fn node_affinity(&mut self, selector: Option<&ConfigNode>, affinity: Option<&ConfigNode>) {
        let selected = labels::exact_requirements(selector);
        let of_term = |term: &ConfigNode| {
            let expressions = term.get("matchExpressions").filter(|_| term.get("matchFields").is_none());
            Some([labels::requirements(expressions?)?, selected.clone()].concat())
        };
        let terms = items(affinity.and_then(|it| it.at(&[REQUIRED, "nodeSelectorTerms"]))).iter().map(of_term);
        let terms = terms.collect::<Option<Vec<_>>>();
        self.note_unless(terms.is_some(), "affinity.nodeAffinity");
        self.note_unless(items(affinity.and_then(|it| it.get(PREFERRED))).is_empty(), "a preferred node affinity");
        self.placement.node_terms = terms.filter(|terms| !terms.is_empty()).unwrap_or(vec![selected]);
    }

    fn anti_affinity(&mut self, rules: &ConfigNode) {
        let required = items(rules.get(REQUIRED)).iter().map(|term| (term, PerNode::One));
        let preferred = items(rules.get(PREFERRED)).iter().filter_map(|it| it.get("podAffinityTerm"));
        for (term, per_node) in required.chain(preferred.map(|term| (term, PerNode::PreferablyOne))) {
            match self.own_topology(term) {
                Some(HOSTNAME_LABEL) => self.placement.rules.per_node = self.placement.rules.per_node.max(per_node),
                Some(ZONE_LABEL) => self.placement.rules.one_per_zone |= per_node == PerNode::One,
                _ => self.note_unless(false, "affinity.podAntiAffinity"),
            }
        }
    }

    fn spread(&mut self, constraint: &ConfigNode) {
        let is_required = constraint.text_at(&["whenUnsatisfiable"]) != Some("ScheduleAnyway");
        let (topology, rules) = (self.own_topology(constraint), &mut self.placement.rules);
        match topology {
            Some(ZONE_LABEL) if is_required => {
                let max = number(constraint.get("maxSkew")).map_or(1, |skew| skew.clamp(1.0, 1e6) as u32);
                let ignores_lost_zones = constraint.text_at(&["nodeTaintsPolicy"]) == Some("Honor");
                rules.zone_skew = Some(ZoneSkew { max, ignores_lost_zones });
                self.note_unless(constraint.get("minDomains").is_none(), "minDomains");
            }
            Some(ZONE_LABEL) => {}
            Some(HOSTNAME_LABEL) => {
                rules.per_node = rules.per_node.max(PerNode::PreferablyOne);
                self.note_unless(!is_required, "a required spread over hostnames");
            }
            _ => self.note_unless(false, "topologySpreadConstraints"),
        }
    }
}
