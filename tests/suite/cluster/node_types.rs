//! How the node autoscalers choose among types of node.

use super::{Run, service, stepping};
use crate::lab::assert_near;

/// Each type has 4 GiB a core, as the pods do. Only `medium` leaves no room over with twelve pods of one core.
const TYPES: &str = "duration = '1h'
    [nodes]
    count = 0
    boot = ['1m']
    type = [
      { name = 'small', cpu = 2.5, memory = '10GiB', price = 0.2 },
      { name = 'medium', cpu = 4, memory = '16GiB', price = 0.5 },
      { name = 'large', cpu = 16, memory = '64GiB', price = 1.6 },
      { name = 'huge', cpu = 32, memory = '128GiB', price = 3.2 },
    ]\n";

const TWO_POOLS: &str = "duration = '1h'
    node_pool.base = { cpu = 4, memory = '16GiB', price = 0.4, boot = ['1m'], count = 0 }
    node_pool.spot = { cpu = 4, memory = '16GiB', price = 0.1, boot = ['1m'], count = 0, spot = true }\n";

fn node_pool(name: &str, spec: &str) -> String {
    format!("---\napiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n")
}

/// Twelve pods that come in the tenth minute.
fn twelve_pods(cluster: &str, nodes: &str, manifest: &str) -> Run {
    Run::with(
        &(cluster.to_owned() + &service("web", 0, 1.0, "")),
        &format!("{nodes}\n{}", stepping("web", [0, 12], "")),
        manifest,
        &[],
    )
}

#[test]
fn each_expander_chooses_its_node_group() {
    // By price, the pods are worth 0.96 an hour, and a cluster this small prefers nodes of one core.
    for (expander, nodes) in [
        ("'least-waste'", "medium=3"),
        ("['least-nodes', 'least-waste']", "large=1"),
        ("['most-pods', 'price']", "small=6"),
    ] {
        assert_eq!(twelve_pods(TYPES, &format!("nodes.expander = {expander}"), "").ready_by("type", 700.0), nodes);
    }
}

#[test]
fn the_priority_expander_falls_back_while_its_first_pool_is_backed_off() {
    let nodes = "nodes = { expander = 'priority', pool_priority = { spot = 20, base = 10 } }";
    assert_eq!(twelve_pods(TWO_POOLS, nodes, "").ready_by("pool", 700.0), "spot=3");
    let failing = format!("{TWO_POOLS}[[fault]]\nkind = 'create-failure'\nnode_pool = 'spot'\n");
    assert_eq!(twelve_pods(&failing, nodes, "").ready_by("pool", 700.0), "base=3");
}

#[test]
fn karpenter_launches_the_cheapest_type_that_holds_the_pods_within_its_node_pool() {
    let launched =
        |spec: &str| twelve_pods(TYPES, "manifest = 'm.yaml'", &node_pool("any", spec)).ready_by("type", 670.0);
    let only = |requirement: &str| format!("template: {{spec: {{requirements: [{{{requirement}}}]}}}}");
    assert_eq!(launched(""), "large=1");
    assert_eq!(launched(&only("key: karpenter.k8s.aws/instance-cpu, operator: Lt, values: ['8']")), "medium=3");
    assert_eq!(launched(&only("key: node.kubernetes.io/instance-type, operator: In, values: [huge]")), "huge=1");
    assert_eq!(launched("limits: {cpu: 8}"), "medium=2");
}

#[test]
fn karpenter_fills_the_heavier_node_pool_up_to_its_limits_first() {
    let pools = node_pool("base", "") + &node_pool("spot", "weight: 10, limits: {cpu: 8}");
    assert_eq!(twelve_pods(TWO_POOLS, "manifest = 'm.yaml'", &pools).ready_by("pool", 700.0), "base=1 spot=2");
}

#[test]
fn karpenter_replaces_a_node_by_a_cheaper_one_unless_both_are_spot_or_the_budget_is_zero() {
    let shrinking = |cluster: &str, budget: u32| {
        let policy =
            format!("nodes = {{ kind = 'consolidating', budget = {budget} }}\n{}", stepping("web", [12, 4], ""));
        Run::new(&(cluster.replace("count = 0", "") + &service("web", 12, 1.0, "")), &policy)
    };
    let run = shrinking(TYPES, 1);
    assert_eq!([0.0, 3600.0].map(|at| run.ready_by("type", at)), ["large=1", "medium=1"]);
    // The plan is made at 600 s, checked at 615 s, and carried out at the first poll after the node is ready, at 675 s.
    assert_near(run.total["cost"], (1.6 * 675.0 + 0.5 * (3600.0 - 615.0)) / 3600.0, 1e-9);
    for run in [shrinking(TYPES, 0), shrinking(&TYPES.replace("[nodes]", "[nodes]\nspot = true"), 1)] {
        assert_eq!(run.ready_by("type", 3600.0), "large=1");
    }
}

#[test]
fn cluster_autoscaler_waits_while_nearly_half_of_its_nodes_are_lost() {
    let added_by_15_minutes = |share: f64| {
        let cluster = "duration = '15m'\nnodes = { cpu = 1, memory = '4GiB', boot = ['1m'] }\n";
        let fault = format!("[[fault]]\nkind = 'node-loss'\nshare = {share}\nfrom = '595s'\n");
        Run::new(&format!("{cluster}{fault}{}", service("web", 10, 1.0, "")), &stepping("web", [10, 12], "")).total["nodes_added"]
    };
    assert_eq!([0.4, 0.5].map(added_by_15_minutes), [2.0, 0.0]);
}
