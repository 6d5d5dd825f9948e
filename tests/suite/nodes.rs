//! Tests of nodes, vertical scaling and the neighbour service, and of the lessons of their bundled scenarios.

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

/// Resembles kubernetes-sigs/karpenter#1019: under flat load, a node is removed and added again every few
/// minutes.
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
    assert_near(eager["node_reversals"], eager["reversals"], 0.1);
    assert!(eager["nodes_added"] > 120.0 / 6.0 && patient["nodes_added"] < eager["nodes_added"] / 5.0);
}

#[test]
fn the_guard_keeps_nodes_that_could_not_be_replaced() {
    let scenario = clockwork("30m", "['0s', 100]", "replicas = 2") + SMALL_NODES + "count = 3";
    let removed = |guard: &str| summary(&scenario, &(fixed(2) + guard))["nodes_removed"];
    assert_eq!([removed(""), removed("guard = { kind = 'manual', from = '0s', until = '1h' }")], [2.0, 0.0]);
}

#[test]
fn a_full_pool_is_named_and_raised_for_a_named_service_too() {
    let (lab, policy) = (Lab::new(), "service.web = { max = 10, rule = [{ kind = 'fixed', replicas = 10 }] }");
    let web = "duration = '10m'
        [service.web]
        load = [{ shape = 'constant', rate = 500 }]
        cold_start.stages = [{ time = '60s' }]
        workload = { capacity = 100, arrivals = 'even', service_cv = 0, replicas = 10 }\n";
    lab.write("s.toml", format!("{web}{SMALL_NODES}max = 1")).write("p.toml", policy);
    let undiagnosed = lab.run(&["run", "s.toml", "-p", "p.toml", "--no-report"]).stdout;
    assert_has(&undiagnosed, &["limit of 1", "wait 60 min in all for a node"]);
    assert_has(
        &lab.run(&["run", "s.toml", "-p", "p.toml"]).stdout,
        &["`--set scenario.nodes.max=2` cuts errors to 0%"],
    );
}

#[test]
fn a_pool_that_cannot_grow_is_named_as_the_cause() {
    // A node holds four of the ten pods, which serve 400 of 500 a second.
    let scenario = clockwork("10m", "['0s', 500]", "replicas = 10") + SMALL_NODES;
    for (pool, policy) in [("max = 1", ""), ("count = 1", "nodes.kind = 'fixed'")] {
        let lab = Lab::new();
        let run = lab.simulate(&(scenario.clone() + pool), &(fixed(10) + policy), &[]);
        assert_near(run["error_rate"], 0.2, 0.02);
        assert_near(run["failed_at_max"], run["failed"], 1e-9);
        assert_has(
            &lab.run(&["run", "s.toml", "-p", "p.toml", "--no-report"]).stdout,
            &["limit of 1", "wait 60 min in all for a node"],
        );
    }
}

#[test]
fn a_job_whose_state_does_not_fit_the_pool_does_not_run() {
    let state = "kind = 'stream'\nstate = { size = '80GiB', max_per_worker = '10GiB', bandwidth = '1GiB/s' }";
    assert_eq!(summary(&(clockwork("10m", "['0s', 50]", state) + SMALL_NODES + "max = 1"), &fixed(10))["served"], 0.0);
}

#[test]
fn the_fixed_rival_has_the_same_node_loop() {
    let scenario = clockwork("1h", "['0s', 450]", "kind = 'stream'\nreplicas = 5\nstate.overhead = '1m'") + SMALL_NODES;
    let run = summary(&(scenario + "count = 6"), &(fixed(5) + "nodes.kind = 'fixed'"));
    assert_eq!([run["fixed_width"], run["hours_saved"]], [5.0, 0.0]);
}

#[test]
fn only_one_probe_waits_for_a_node() {
    let scenario = clockwork("6h", "['0s', 100]", "replicas = 4") + SMALL_NODES + "max = 1";
    assert_near(summary(&scenario, &(fixed(4) + "guard.probe = '10m'"))["replica_hours"], 5.0 * 6.0, 0.01);
}

#[test]
fn the_first_nodes_expire_one_by_one() {
    let scenario = clockwork("65m", "['0s', 100]", "replicas = 12") + SMALL_NODES;
    let run = summary(&scenario, &(fixed(12) + "nodes = { kind = 'consolidating', expire_after = '1h' }"));
    assert_eq!([run["nodes_removed"], run["min_ready"]], [3.0, 8.0]);
}

#[test]
fn a_node_that_is_never_ready_is_paid_for_until_its_timeout() {
    let fault = "[[fault]]\nkind = 'create-failure'\nof = 'nodes'\nmode = 'never-ready'\ntimeout = '1m'";
    let run = summary(&(clockwork("5m", "['0s', 0]", "replicas = 4") + SMALL_NODES + fault), &fixed(5));
    assert_near(run["machine_hours"], 6.0 / 60.0, 1e-9);
}

#[test]
fn the_history_of_a_vertical_loop_does_not_hang_on_one_sample() {
    let scenario = "duration = '30m'
        load = [{ shape = 'constant', rate = 5 }]
        workload = { capacity = 1, concurrency = 1, replicas = 10 }
        cold_start.stages = ['1m']
        fault = [{ kind = 'metrics-gap', until = '1m' }]";
    for engine in ["flow", "request"] {
        // Half a core falls in the bucket that ends at 511m, and the margin is 15%.
        let run = Lab::new().simulate(scenario, &(fixed(10) + "[vertical]"), &["--no-report", "--engine", engine]);
        assert_near(run["final_cpu_request"], 0.587, 1e-9);
    }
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
    // The overload of 120 a second lasts at least until a node has booted, pulled the image and started a pod.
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
    let said =
        Lab::new().run(&["run", &project("scenarios/vertical-fights-horizontal.toml"), "--seeds", "1", "-v"]).stdout;
    assert_has(&said, &["self-induced", "react to each other"]);
}

#[test]
fn two_loops_fight_over_a_shared_signal_and_settle_on_their_own() {
    let runs = bundled("two-controllers", &[]);
    // The service that loses is left at its minimum, where it serves 200 of 700 a second.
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
