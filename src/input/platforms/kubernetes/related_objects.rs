//! Finds the objects in a file that belong with its autoscaler, and warns of relevant ones that are left unread.

use super::labels::{items, selects};
use super::object::{is_horizontal_autoscaler, kind, name, namespace, target_name, targets};
use crate::input::doc::node::{ConfigNode, Data};
use crate::input::doc::table::Table;

/// The keys of a policy's tree that hold the related objects, each with its description.
pub(crate) const KEYS: [(&str, &str); 7] = [
    ("deployment", "The workload that the manifest's autoscaler scales, such as a Deployment."),
    ("vpa", "The VerticalPodAutoscaler of the manifest's workload."),
    ("node_pool", "The manifest's Karpenter NodePool, or a list of several."),
    ("pdb", "The PodDisruptionBudget of the manifest's workload."),
    ("config", "Knative's ConfigMap `config-autoscaler`."),
    ("flink", "The FlinkDeployment that the manifest's autoscaler scales."),
    ("priority_class", "The PriorityClass of the manifest's pods."),
];
/// The key of a policy's tree that lists the objects that may affect scaling but were not used.
pub(crate) const UNREAD: &str = "unread";

/// Puts the objects related to `chosen` into `tree`, under [`KEYS`] and [`UNREAD`].
pub(super) fn attach(tree: &mut ConfigNode, chosen: &ConfigNode, objects: &[ConfigNode]) {
    let in_same_namespace =
        |object: &&ConfigNode| namespace(object).zip(namespace(chosen)).is_none_or(|(theirs, ours)| theirs == ours);
    let all = |wanted: &'static str| objects.iter().filter(move |object| kind(object) == wanted);
    let (target, is_knative) = (target_name(chosen), kind(chosen) == "Service");
    let workload = objects.iter().filter(in_same_namespace).find(|it| targets(chosen, it) && containers(it).is_some());
    let labels = workload.and_then(|workload| workload.at(&["spec", "template", "metadata", "labels"]));
    let class = workload.unwrap_or(chosen).text_at(&["spec", "template", "spec", "priorityClassName"]);
    let candidates: [Vec<&ConfigNode>; 7] = [
        workload.into_iter().collect(),
        all("VerticalPodAutoscaler")
            .filter(in_same_namespace)
            .filter(|it| target.is_some() && target_name(it) == target)
            .collect(),
        all("NodePool").collect(),
        all("PodDisruptionBudget")
            .filter(in_same_namespace)
            .filter(|it| labels.is_none() || selects(it.at(&["spec", "selector"]), labels))
            .collect(),
        all("ConfigMap").filter(|it| is_knative && name(it) == "config-autoscaler").collect(),
        all("FlinkDeployment").filter(in_same_namespace).filter(|it| targets(chosen, it)).collect(),
        all("PriorityClass").filter(|it| class == Some(name(it))).collect(),
    ];
    let is_chosen_kind =
        ["", "VerticalPodAutoscaler", "NodePool", "", "ConfigMap", "", ""].map(|it| it == kind(chosen));
    // Without pod labels to match, a PodDisruptionBudget could belong to another workload in the file.
    let pdb_is_ambiguous = labels.is_none() && objects.iter().filter(|it| is_horizontal_autoscaler(it)).count() > 1;
    let mut unread = Vec::from_iter(objects.iter().filter(|it| configures_a_controller(it, is_knative)));
    unread.extend(all("ResourceQuota").chain(all("LimitRange")).filter(in_same_namespace));
    for (((key, _), candidates), is_chosen) in KEYS.into_iter().zip(candidates).zip(is_chosen_kind) {
        match candidates[..] {
            _ if is_chosen => tree.put(&[key], chosen.clone()),
            [only] if !(key == "pdb" && pdb_is_ambiguous) => tree.put(&[key], only.clone()),
            [_, _, ..] if key == "node_pool" => tree.put(&[key], list_of(&candidates, chosen)),
            _ => unread.extend(candidates),
        }
    }
    if !unread.is_empty() {
        tree.put(&[UNREAD], list_of(&unread, chosen));
    }
}

/// The tree of a file that has several NodePools and no other autoscaler.
pub(super) fn of_node_pools(pools: &[&ConfigNode]) -> ConfigNode {
    let mut tree = ConfigNode::table(&pools[0].place);
    tree.put(&["node_pool"], list_of(pools, pools[0]));
    tree
}

fn list_of(objects: &[&ConfigNode], beside: &ConfigNode) -> ConfigNode {
    ConfigNode { place: beside.place.clone(), data: Data::List(objects.iter().copied().cloned().collect()) }
}

pub(crate) fn warn_of_unread(file: &Table<'_>) {
    let was_read = |object: &ConfigNode| {
        KEYS.iter()
            .filter_map(|&key| file.get(key))
            .any(|it| (kind(it.node), name(it.node)) == (kind(object), name(object)))
    };
    // `Table::get` records the key that it is asked for, so asking for an absent `UNREAD` would suggest it to users.
    let list = file.entries.iter().find(|entry| entry.key == UNREAD).and_then(|entry| file.get(entry.key.as_str()));
    let unread = list.map(|list| list.items()).unwrap_or_default();
    for object in unread.iter().map(|it| it.node).filter(|object| !was_read(object)) {
        let remedy = match kind(object) {
            "VerticalPodAutoscaler" => "If there are several, add the right one to `manifest`, as FILE#NAME",
            "PodDisruptionBudget" => "If it is the one for these pods, write it as `[disruption_budget]`",
            "ResourceQuota" => "If it allows fewer pods than the maximum, add a `quota` fault to the scenario",
            "LimitRange" => "If it gives containers their requests, write those as `default_requests`",
            "Deployment" => "Write its flags under `[nodes]`",
            _ => "Write its settings on the Service, or in a `config-autoscaler` ConfigMap",
        };
        let source = &object.place.source.name;
        file.notes.warn(format!("{source}: the {} `{}` was not read. {remedy}", kind(object), name(object)));
    }
}

fn containers(workload: &ConfigNode) -> Option<&ConfigNode> {
    workload.at(&["spec", "template", "spec", "containers"])
}

/// Whether the object holds settings of Knative or Cluster Autoscaler that are not read.
fn configures_a_controller(object: &ConfigNode, is_knative: bool) -> bool {
    let is_autoscaler =
        |container: &ConfigNode| container.text_at(&["image"]).is_some_and(|it| it.contains("cluster-autoscaler"));
    match kind(object) {
        "KnativeServing" => is_knative,
        "ConfigMap" => is_knative && name(object) == "config-defaults",
        "Deployment" => items(containers(object)).iter().any(is_autoscaler),
        _ => false,
    }
}
