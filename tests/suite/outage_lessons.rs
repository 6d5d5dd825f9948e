//! Each bundled outage teaches what its header says.

use crate::lab::{Lab, assert_near, bundled, project, rows};

#[test]
fn all_four_loops_ratchet_a_pool_down_and_only_the_guard_stops_them_all() {
    let by = bundled("transcoder-outage", &[]);
    for each in ["scale_in", "health", "rollout", "retirement"] {
        assert!(by["unguarded"][&*format!("destroyed_by_{each}")] > 1.0, "{each}");
    }
    assert!(by["slow-scale-in"]["min_ready"] < 40.0);
    assert!(
        ["unguarded", "late-freeze", "guard", "static"].is_sorted_by(|a, b| by[*a]["min_ready"] < by[*b]["min_ready"])
    );
    assert!(by["guard"]["max_lag"] < 0.1 * by["unguarded"]["max_lag"] && by["static"]["destroyed"] == 0.0);

    let calm = bundled("transcoder-outage", &["--set", "scenario.fault=[]"]);
    assert_near(calm["guard"]["machine_hours"], calm["unguarded"]["machine_hours"], 0.001);

    let lab = Lab::new();
    lab.run(&["run", &project("scenarios/transcoder-outage.toml"), "--seeds", "1", "--out", "out"]);
    let file = |kind| rows(&lab.read(&format!("out/{kind}/transcoder-outage/guard.csv")));
    let first_failure = file("timelines").iter().find(|row| row["degraded"] == 1.0).unwrap()["t"];
    assert!(file("removals").iter().all(|row| row["t"] <= first_failure || row["t"] >= 3.0 * 3600.0));
}

#[test]
fn without_a_probe_scale_in_proceeds() {
    let by = bundled("outage-scale-in", &[]);
    assert!(by["guard"]["destroyed"] > 10.0 && by["guard"]["error_rate"] == by["cpu"]["error_rate"]);
    assert!(by["guard-with-probe"]["destroyed"] == 0.0 && by["guard-with-probe"]["error_rate"] < 1e-6);
}

#[test]
fn replacement_empties_a_fleet_that_was_serving_well() {
    let by = bundled("replacement-cascade", &[]);
    assert_eq!(
        [by["terminate"]["min_ready"], by["guard"]["min_ready"], by["create-first"]["min_ready"]],
        [0.0, 19.0, 20.0]
    );
    assert!(by["drain"]["error_rate"] < 0.1 * by["terminate"]["error_rate"]);
    let unloaded = bundled("replacement-cascade", &["--set", "scenario.load.0.rate=500"]);
    assert!(unloaded["terminate"]["min_ready"] >= 12.0, "without overload only the false alarms go");
}

#[test]
fn a_rollout_is_stranded_and_a_rollback_needs_creates_too() {
    let by = bundled("stranded-rollout", &[]);
    let fewest = ["retire-first", "surge", "rolled-back", "surge-only"].map(|policy| by[policy]["min_ready"]);
    assert_eq!(fewest, [0.0, 15.0, 15.0, 20.0]);
    assert_near(by["rolled-back"]["error_rate"], by["surge"]["error_rate"], 0.05);
}

#[test]
fn routine_retirement_wears_a_fleet_down() {
    let by = bundled("outage-retirement", &[]);
    assert!(by["terminate"]["destroyed"] >= 9.0 && by["terminate"]["error_rate"] > 0.05);
    assert_eq!([by["guard"]["destroyed"], by["create-first"]["destroyed"]], [1.0, 0.0]);
}

#[test]
fn only_a_floor_helps_an_outage_that_starts_in_the_trough() {
    let by = bundled("outage-in-the-trough", &[]);
    assert_near(by["guard-with-probe"]["error_rate"], by["cpu"]["error_rate"], 0.01);
    assert!(by["cpu"]["error_rate"] > 0.2 && by["floor"]["error_rate"] < 1e-4);
}

#[test]
fn launches_that_never_serve_are_seen_in_time_only_by_a_probe() {
    let by = bundled("replacements-never-ready", &[]);
    assert!(by["terminate"]["error_rate"] > 0.4 && by["terminate"]["machine_hours"] > 59.0);
    assert_eq!([by["guard"]["min_ready"], by["guard-with-probe"]["min_ready"]], [0.0, 20.0]);
}

#[test]
fn a_slow_dependency_makes_a_cpu_policy_shrink_the_tier() {
    let by = bundled("slow-dependency", &[]);
    assert!(by["cpu"]["min_ready"] < 10.0 && by["cpu"]["error_rate"] > 3.0 * by["cpu-and-busy"]["error_rate"]);
}

#[test]
fn new_capacity_dies_as_it_arrives_until_traffic_is_blocked() {
    let by = bundled("crash-loop", &[]);
    assert!(by["cpu"]["crashed"] > 200.0 && by["cpu"]["final_ready"] >= 20.0 && by["floor"]["crashed"] == 0.0);
    assert!(bundled("crash-loop", &["--set", "scenario.fault.1.share=0"])["cpu"]["final_ready"] < 2.0);
}

#[test]
fn a_retry_storm_outlives_its_trigger() {
    let errors = |setting| bundled("retry-storm", &["--seeds", "1", "--set", setting])["fixed-20"]["error_rate"];
    assert!(errors("scenario.workload.retries.count=3") > 0.8);
    assert!(
        errors("scenario.workload.retries.count=0") < 0.03 && errors("scenario.workload.retries.budget=0.1") < 0.03
    );
}
