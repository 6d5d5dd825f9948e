//! Fits a scenario's nodes to a policy's node autoscaler, and each service's placement to what its pods ask for.

use crate::error::{Diagnostic, Error, Result, listed, suggest};
use crate::policy::Policy;
use crate::policy::needs::PodPlacement;
use crate::policy::nodes::autoscaler::Flags;
use crate::policy::nodes::selector::{LabelRequirement, zones_meeting};
use crate::policy::nodes::{NodeAutoscaler, NodePoolPolicy};
use crate::scenario::Scenario;
use crate::scenario::cluster::ClusterSpec;
use crate::scenario::placement::{PerNode, PodRules};
use crate::scenario::service_id::ServiceId;
use crate::scenario::zones::ZoneSet;

const DESCRIBE_NODES: &str = "describe the nodes with `spot`, `labels` and the names of the scenario's `zones`";

/// Call once the services have the policy's requests.
pub(super) fn apply_policy(scenario: &mut Scenario, policy: &mut Policy, notes: &mut Vec<Diagnostic>) -> Result<()> {
    drop_unmatched_node_pools(scenario, policy, notes);
    if policy.nodes.is_explicit() && scenario.nodes.is_none() {
        let cause = format!("{} has a node autoscaler, and {} has no `[nodes]`", policy.name, scenario.name);
        return Err(Error::new(cause).remedy("add a `[nodes]` table to the scenario"));
    }
    apply_node_policy(scenario, policy)?;
    scenario.service_ids().try_for_each(|id| apply_placement(scenario, policy, id))
}

fn pool_names(scenario: &Scenario) -> Vec<&str> {
    scenario.nodes.iter().flat_map(|cluster| &cluster.pools).map(|pool| pool.name.as_str()).collect()
}

fn pool_named(scenario: &Scenario, policy: &Policy, name: &str) -> Result<usize> {
    let names = pool_names(scenario);
    names.iter().position(|known| *known == name).ok_or_else(|| {
        let cause = format!("{} names the node pool `{name}`, and {} has no such pool", policy.name, scenario.name);
        Error::new(cause).remedy(if names.is_empty() {
            format!("add `[node_pool.{name}]`")
        } else {
            suggest(name, &names)
        })
    })
}

/// If a policy has several NodePools, warns of each that matches no pool of the scenario. If none matches, Karpenter
/// does not run.
fn drop_unmatched_node_pools(scenario: &Scenario, policy: &mut Policy, notes: &mut Vec<Diagnostic>) {
    let NodeAutoscaler::Karpenter(headroom, node_pools) = &policy.nodes.autoscaler else { return };
    let (names, name_of) = (pool_names(scenario), |pool: &NodePoolPolicy| pool.name.clone().unwrap_or_default());
    let unmatched =
        Vec::from_iter(node_pools.iter().filter(|pool| node_pools.len() > 1 && !names.contains(&&*name_of(pool))));
    notes.extend(unmatched.iter().map(|pool| {
        let (source, name) = (&pool.source, name_of(pool));
        Diagnostic::Warning(format!(
            "{source}: the NodePool `{name}` was not read. Add `[node_pool.{name}]` to the scenario, or add the NodePool of \
             its `[nodes]` to `manifest`, as FILE#NAME"
        ))
    }));
    if unmatched.len() == node_pools.len() {
        policy.nodes.autoscaler = match headroom.min + headroom.spare {
            0 => NodeAutoscaler::Default,
            _ => NodeAutoscaler::ClusterAutoscaler(Flags { headroom: *headroom, ..Flags::DEFAULT }),
        };
    }
}

/// Gives each pool its weight and, from its NodePool, its limits, its labels and the types that it may launch.
fn apply_node_policy(scenario: &mut Scenario, policy: &Policy) -> Result<()> {
    let Some(mut cluster) = scenario.nodes.clone() else { return Ok(()) };
    for (name, weight) in &policy.nodes.weights {
        cluster.pools[pool_named(scenario, policy, name)?].weight = *weight;
    }
    if let ([NodePoolPolicy { name: Some(name), .. }], 2..) = (policy.nodes.node_pools(), cluster.pools.len()) {
        pool_named(scenario, policy, name)?;
    }
    for pool in 0..cluster.pools.len() {
        let Some(node_pool) = policy.nodes.node_pool(&cluster, pool) else { continue };
        let kinds = Vec::from_iter((0..cluster.types.len()).filter(|&kind| cluster.types[kind].pool == pool));
        for &kind in &kinds {
            let is_new =
                |(key, _): &&(String, String)| cluster.pools.len() > 1 && cluster.types[kind].label(key).is_none();
            let labels = Vec::from_iter(node_pool.labels.iter().filter(is_new).cloned());
            cluster.types[kind].labels.extend(labels);
            cluster.types[kind].zones =
                cluster.types[kind].zones & zones_meeting(&node_pool.requirements, kind, &cluster, &scenario.zones);
        }
        let (spec, types) = (&mut cluster.pools[pool], kinds.iter().map(|&kind| &cluster.types[kind]));
        (spec.limits, spec.weight) = (spec.limits.each_min(node_pool.limits), node_pool.weight.unwrap_or(spec.weight));
        let most = types.filter(|it| it.zones != ZoneSet::NONE).map(|it| spec.limits.max_nodes(it.size)).max();
        let (policy, scenario) = (&policy.name, &scenario.name);
        spec.limits.nodes = match most {
            Some(most @ 1..) => most,
            Some(_) => {
                let cause = format!("the NodePool of {policy} is too small for even one node of {scenario}");
                return Err(Error::new(cause).remedy("check its `limits` against `[nodes]`"));
            }
            None => {
                let cause =
                    format!("the `requirements` of {policy} allow no type of the pool `{}` in {scenario}", spec.name);
                return Err(Error::new(cause).remedy("check them against the types' names, sizes, `spot` and `labels`"));
            }
        };
    }
    scenario.nodes = Some(cluster);
    Ok(())
}

fn apply_placement(scenario: &mut Scenario, policy: &Policy, id: ServiceId) -> Result<()> {
    let mut placement = scenario.service(id).placement.clone();
    if let Some(wanted) = &policy.services[id.0].needs.placement {
        placement.rules = PodRules { priority: wanted.priority.unwrap_or(placement.rules.priority), ..wanted.rules };
        let pools =
            wanted.pools.iter().flatten().map(|name| pool_named(scenario, policy, name)).collect::<Result<Vec<_>>>()?;
        for (kind, (zones, cluster)) in
            placement.zones_by_type.iter_mut().zip(scenario.nodes.iter().cycle()).enumerate()
        {
            let by_term = wanted.node_terms.iter().map(|term| zones_meeting(term, kind, cluster, &scenario.zones));
            let is_in_pools = wanted.pools.is_none() || pools.contains(&cluster.types[kind].pool);
            let selected = by_term.reduce(|a, b| a | b).unwrap_or(ZoneSet::ALL);
            *zones = if is_in_pools { *zones & selected } else { ZoneSet::NONE };
        }
        scenario.service_mut(id).placement = placement;
    }
    let service = scenario.service(id);
    let Some(cluster) = scenario.nodes.as_ref().filter(|_| service.runs_on_nodes()) else { return Ok(()) };
    let for_service = if scenario.names_services { format!(" for {}", service.name) } else { String::new() };
    let (policy, scenario, mut offerings) =
        (&policy.name, &scenario.name, service.placement.offerings(cluster).peekable());
    if offerings.peek().is_none() {
        let cause = format!("a pod of {policy}{for_service} may run on no node in {scenario}");
        return Err(
            Error::new(cause).remedy("check its `node_pools`, `nodeSelector` and affinity against the nodes' labels")
        );
    } else if !offerings.any(|it| service.workload.requests().fits(cluster.type_of(it).allocatable())) {
        let cause = format!("a pod of {policy}{for_service} is larger than the room on a node in {scenario}");
        return Err(Error::new(cause)
            .remedy("check the requests against `[nodes]`, its `overhead` and any NodePool's `requirements`"));
    }
    Ok(())
}

/// What the user should know of how the policy's settings apply to the scenario's nodes.
pub(super) fn notes(scenario: &Scenario, policy: &Policy) -> Vec<Diagnostic> {
    let (mut warnings, mut facts) = (Vec::new(), Vec::new());
    for (service, part) in scenario.services.iter().zip(&policy.services) {
        let Some(placement) = &part.needs.placement else { continue };
        let title = if placement.title.is_empty() { &policy.name } else { &placement.title };
        let must_spread = placement.rules.constrains_zones() || placement.rules.per_node == PerNode::One;
        match scenario.nodes.as_ref().filter(|_| service.runs_on_nodes()) {
            Some(cluster) => warnings.extend(about_pods(title, placement, cluster, scenario, policy)),
            None if scenario.zones.count() > 1 && must_spread => {
                warnings.push(format!("{title} requires its pods to be spread, which has no effect without `[nodes]`"));
            }
            None => {}
        }
    }
    if let Some(cluster) = &scenario.nodes {
        if !policy.nodes.is_explicit() {
            facts.push(format!(
                "{} has no node autoscaler, so it gets Cluster Autoscaler with its defaults",
                policy.name
            ));
        }
        for (index, pool) in cluster.pools.iter().enumerate().filter(|_| !policy.nodes.node_pools().is_empty()) {
            match policy.nodes.node_pool(cluster, index) {
                Some(node_pool) => warnings.extend(about_node_pool(node_pool, cluster, scenario)),
                None => {
                    facts.push(format!("{} has no NodePool `{}`, so that pool keeps its size", policy.name, pool.name))
                }
            }
        }
    }
    facts.into_iter().map(Diagnostic::Fact).chain(warnings.into_iter().map(Diagnostic::Warning)).collect()
}

/// The labels that `requirements` are about and the scenario's nodes do not have, if there are any.
fn unknown_labels(requirements: &[LabelRequirement], cluster: &ClusterSpec, scenario: &Scenario) -> Option<String> {
    let unknown =
        requirements.iter().filter(|it| it.key != "kubernetes.io/os" && !it.is_known(cluster, &scenario.zones));
    let keys = Vec::from_iter(std::collections::BTreeSet::from_iter(unknown.map(|it| &it.key)));
    (!keys.is_empty()).then(|| listed(&keys))
}

fn about_node_pool(node_pool: &NodePoolPolicy, cluster: &ClusterSpec, scenario: &Scenario) -> Vec<String> {
    let source = &node_pool.source;
    let labels = unknown_labels(&node_pool.requirements, cluster, scenario).map(|keys| {
        format!("{source}: every type of node is taken to meet the `requirements` on {keys}; {DESCRIBE_NODES}")
    });
    let taints = (node_pool.has_taints && cluster.pools.len() > 1).then(|| {
        format!("{source}: every pod is taken to tolerate the `taints`; keep others off with their `node_pools`")
    });
    labels.into_iter().chain(taints).collect()
}

fn about_pods(
    title: &str,
    placement: &PodPlacement,
    cluster: &ClusterSpec,
    scenario: &Scenario,
    policy: &Policy,
) -> Vec<String> {
    let keeps_node = placement.rules.safe_to_evict.is_none() && policy.nodes.skips_local_storage();
    let volume = placement.local_volume.as_ref().filter(|_| keeps_node).map(|volume| {
        format!(
            "{title} has the local volume `{volume}`, so Cluster Autoscaler removes no node that runs one of its pods. \
             Annotate them with `cluster-autoscaler.kubernetes.io/safe-to-evict: \"true\"`; or, if your autoscaler ignores \
             local storage, add `--set policy.nodes.skip_local_storage=false`"
        )
    });
    let unread = (!placement.unread.is_empty()).then(|| {
        format!(
            "{title} is placed on nodes without regard to {}. A cluster may need more nodes than shown",
            listed(&placement.unread)
        )
    });
    let labels = unknown_labels(&placement.node_terms.concat(), cluster, scenario)
        .map(|keys| format!("{title} selects nodes by {keys}, and every node is taken to match; {DESCRIBE_NODES}"));
    let class = placement.unknown_class.as_ref().filter(|_| scenario.names_services).map(|class| {
        format!("{title} has the PriorityClass `{class}`, which is taken as 0; add it to the file, or set `placement.priority`")
    });
    [volume, unread, labels, class].into_iter().flatten().collect()
}
