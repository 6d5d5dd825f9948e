//! Nodes, vertical scaling and a second fleet, and the lessons of their scenarios.

use scalesim::{Engine, Measure};

use crate::generate::Dice;
use crate::lab::{Lab, assert_near, bundled};
use crate::properties::{cases, simulate};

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
}

#[test]
fn two_loops_fight_over_a_shared_signal_and_settle_on_their_own() {
    let runs = bundled("two-controllers", &[]);
    // The loser is left at its minimum, where it serves 200 of 700 a second.
    assert_eq!([runs["shared"]["final_replicas"], runs["own"]["final_replicas"]], [2.0, 10.0]);
    assert_near(runs["shared"]["error_rate"], 5.0 / 7.0, 0.1);
}

/// A build with assertions also audits the nodes' books as it runs.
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
        ?disruption_budget.max_unavailable = <1|5>";
    let lab = Lab::new();
    for seed in cases(100) {
        let mut dice = Dice::new(seed);
        let (scenario, policy) = (dice.scenario() + &dice.fill(POOL), dice.policy() + &dice.fill(LOOP));
        let run = simulate(&lab, &scenario, &policy, Engine::Flow, seed);
        let of = |measure| run[measure].unwrap();
        // A pod asks for one core, so three fit on a node.
        assert!(of(Measure::PeakReady) <= 3.0 * of(Measure::PeakNodes), "seed {seed}\n{scenario}\n{policy}\n{run:?}");
    }
}
