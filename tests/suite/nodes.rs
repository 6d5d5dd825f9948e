//! Nodes, vertical scaling and a second fleet, and the lessons of their scenarios.

use scalesim::{Engine, Measure};

use crate::generate::Dice;
use crate::lab::{Lab, assert_has, assert_near, bundled, clockwork, fixed, project, summary};
use crate::properties::{cases, simulate, without};

#[test]
fn a_node_loop_that_is_slower_than_the_pod_loop_ends_the_churn() {
    let runs = bundled("node-churn", &[]);
    let (usual, patient) = (&runs["autoscaler"], &runs["patient"]);
    // Fourteen bursts. Each needs 15 pods on five nodes, where five pods had two.
    assert_eq!([usual["nodes_added"], patient["nodes_added"]], [14.0 * 3.0, 0.0]);
    assert_near(patient["machine_hours"], 5.0 * 7.0, 1e-9);
    assert!(usual["machine_hours"] < 0.9 * patient["machine_hours"]);
    assert!(usual["error_rate"] > 3.0 * patient["error_rate"]);
}

const SMALL_NODES: &str = "[nodes]\ncpu = 4\nmemory = '16GiB'\nboot = [{ time = '45s' }]\n";

/// The shape of kubernetes-sigs/karpenter#1019: under flat load, a node goes and comes back every few minutes.
#[test]
fn eager_consolidation_turns_every_swing_of_the_pods_into_one_of_the_nodes() {
    let read = |path| std::fs::read_to_string(project(path)).unwrap();
    let after = |wait: &str| {
        let nodes = format!("[nodes]\nkind = 'consolidating'\nconsolidate_after = '{wait}'");
        summary(
            &(read("scenarios/flapping.toml") + SMALL_NODES),
            &(read("policies/flapping/textbook.toml") + nodes.as_str()),
        )
    };
    let (eager, patient) = (after("0s"), after("5m"));
    assert_near(eager["node_reversals"], eager["reversals"], 0.05);
    assert!(eager["nodes_added"] > 120.0 / 6.0 && patient["nodes_added"] < eager["nodes_added"] / 5.0);
}

#[test]
fn the_guard_keeps_nodes_that_could_not_be_replaced() {
    let scenario = clockwork("30m", "['0s', 100]", "replicas = 2") + SMALL_NODES + "count = 3";
    let removed = |guard: &str| summary(&scenario, &(fixed(2) + guard))["nodes_removed"];
    assert_eq!([removed(""), removed("guard = { kind = 'manual', from = '0s', until = '1h' }")], [2.0, 0.0]);
}

#[test]
fn too_little_memory_kills_a_replica() {
    let scenario = clockwork("1h", "['0s', 100]", "replicas = 2\nmemory = { idle = '600MiB', limit = '1GiB' }");
    let crashed = |most: &str| {
        summary(&scenario, &format!("{}vertical = {{ resources = ['memory'], max.memory = '{most}' }}", fixed(2)))["crashed"]
    };
    assert!(crashed("500MiB") >= 2.0 && crashed("2GiB") == 0.0);
}

#[test]
fn spare_nodes_buy_the_quick_start_back() {
    let runs = bundled("full-cluster", &[]);
    let (full, spare) = (&runs["autoscaler"], &runs["spare"]);
    // 120 a second too many, at least until a node has booted, pulled the image and started a pod.
    assert!(full["failed"] > 120.0 * (150.0 + 30.0 + 15.0));
    assert!(spare["failed"] < full["failed"] / 3.0);
    assert_near(spare["machine_hours"] - full["machine_hours"], 2.0 * 2.0, 0.2);
}

#[test]
fn a_singleton_is_down_while_its_larger_self_waits_for_a_node() {
    let runs = bundled("singleton", &[]);
    assert_eq!([runs["recreate"]["min_ready"], runs["in-place"]["min_ready"]], [0.0, 1.0]);
    assert_near(runs["recreate"]["failed"], 190.0 * (150.0 + 30.0 + 15.0), 0.1);
}

#[test]
fn a_vertical_loop_drives_an_hpa_on_utilisation_to_its_maximum() {
    let runs = bundled("vertical-fights-horizontal", &["--seeds", "1"]);
    // Three cores of work are five pods at 600m.
    assert_eq!([runs["utilization"]["final_replicas"], runs["average-value"]["peak_replicas"]], [40.0, 5.0]);
    let said = Lab::new().run(&["run", &project("scenarios/vertical-fights-horizontal.toml"), "--seeds", "1"]).stdout;
    assert_has(&said, &["self-induced", "does not depend on the request"]);
}

#[test]
fn two_loops_fight_over_a_shared_signal_and_settle_on_their_own() {
    let runs = bundled("two-controllers", &[]);
    // The loser is left at its minimum, where it serves 200 of 700 a second.
    assert_eq!([runs["shared"]["final_replicas"], runs["own"]["final_replicas"]], [2.0, 10.0]);
    assert_near(runs["shared"]["error_rate"], 5.0 / 7.0, 0.1);
}

/// A build with assertions also audits every node and every pod as it runs.
#[test]
fn pods_never_take_more_room_than_the_nodes_have() {
    const POOL: &str = "[nodes]
        cpu = 4
        memory = '16GiB'
        overhead.cpu = 0.5
        boot = [{ time = '#200s' }]
        ?image_pull = '#60s'
        ?max = 1#9
        ?placement = 'pack'";
    const LOOP: &str = "nodes = { <unneeded = '#300s', delay_after_add = '1m'|kind = 'consolidating'>, spare = #2 }
        ?disruption_budget.max_unavailable = <1|5>
        ?vertical = { mode = '<recreate|in-place-or-recreate>', min.cpu = 1, history = '<0s|8d>' }";
    let lab = Lab::new();
    for seed in cases(100) {
        let mut dice = Dice::new(seed);
        let (scenario, policy) = (
            without(&dice.scenario(), &["slots"]) + "\n" + dice.fill(POOL).as_str(),
            dice.policy() + dice.fill(LOOP).as_str(),
        );
        let run = simulate(&lab, &scenario, &policy, Engine::Flow, seed);
        let of = |measure| run[measure].unwrap();
        // A pod asks for a core or more, so at most three fit on a node.
        assert!(of(Measure::PeakReady) <= 3.0 * of(Measure::PeakNodes), "seed {seed}\n{scenario}\n{policy}\n{run:?}");
    }
}
