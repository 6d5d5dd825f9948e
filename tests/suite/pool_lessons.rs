//! Each bundled queue and stream scenario teaches what its header says.

use crate::lab::{assert_near, bundled};

const FEW: [&str; 2] = ["--seeds", "2"];

#[test]
fn a_pause_feeds_the_next_change_until_a_dwell_outlasts_the_catching_up() {
    let by = bundled("rescale-spiral", &FEW);
    assert!(by["reactive"]["pauses"] > 100.0);
    assert!(["dwell", "thresholds", "catch-up"].iter().all(|cure| by[*cure]["pauses"] < 3.0));
    assert!(["narrow-slowly", "change-cap"].iter().all(|half| (10.0..30.0).contains(&by[*half]["pauses"])));
    let pauses = |dwell| {
        let flags = ["--seeds", "1", "--set", "policy.interval=10s", "--set", dwell];
        bundled("rescale-spiral", &flags)["dwell"]["pauses"]
    };
    assert!(pauses("policy.limits.dwell=100s") > 100.0 && pauses("policy.limits.dwell=120s") < 5.0);
}

#[test]
fn ten_small_steps_cost_ten_pauses_either_way() {
    let by = bundled("many-small-steps", &FEW);
    for (ten, one) in [("ten-up", "one-up"), ("ten-down", "one-down")] {
        assert!((10.0..14.0).contains(&(by[ten]["pause_seconds"] / by[one]["pause_seconds"])));
    }
    assert_near(by["ten-down"]["pause_seconds"], by["ten-up"]["pause_seconds"], 0.05);
}

#[test]
fn four_jobs_have_four_right_answers() {
    let by = bundled("job-daily-swing", &FEW);
    assert!(by["follow"]["hours_saved"] > 150.0 && by["follow"]["over_budget_seconds"] == 0.0);
    assert!(by["twice-a-day"]["hours_saved"] > 0.75 * by["follow"]["hours_saved"]);

    let by = bundled("job-tight-budget", &FEW);
    assert!(by.iter().all(|(name, run)| (run["over_budget_seconds"] == 0.0) == (name == "fixed-20")));

    for (scenario, fixed) in [("job-large-state", "fixed-12"), ("job-spikes", "fixed-9")] {
        let by = bundled(scenario, &[]);
        for reactive in [&by["follow"], &by["dwell"]] {
            assert!(reactive["hours_saved"] < 0.0 && reactive["machine_hours"] > by[fixed]["machine_hours"]);
            assert!(reactive["latency_p99"] > by[fixed]["latency_p99"], "{scenario}");
        }
    }
}

#[test]
fn a_restart_costs_most_and_a_micro_batch_makes_everything_wait() {
    let [migrate, restart, batch] = ["migrate", "restart", "micro-batch"]
        .map(|runtime| bundled(&format!("runtime-{runtime}"), &FEW)["catch-up"].clone());
    assert!(restart["pause_seconds"] > 5.0 * migrate["pause_seconds"] && restart["lost_work"] > 0.0);
    assert_near(batch["pause_seconds"], migrate["pause_seconds"], 0.1);
    assert!(batch["latency_p50"] > 100.0 * migrate["latency_p50"]);
}

#[test]
fn a_rate_limit_truncates_what_a_backlog_asks_for() {
    let by = bundled("backlog-spike", &FEW);
    assert!(by["unlimited"]["peak_replicas"] > 900.0 && by["doubling"]["peak_replicas"] <= 40.0);
    assert!(by["doubling"]["max_lag"] < 2.0 * by["unlimited"]["max_lag"]);
}

#[test]
fn scaling_on_the_backlog_cycles_without_end() {
    let by = bundled("lag-cycle", &FEW);
    assert!(by["backlog"]["reversals"] > 20.0 && by["catch-up"]["reversals"] == 0.0);
}

#[test]
fn a_stall_on_scale_down_causes_scale_up() {
    let stalled = bundled("scale-down-stall", &FEW)["cpu"].clone();
    let fixed = bundled("scale-down-stall", &["--set", "scenario.workload.state.overhead.down=8s"])["cpu"].clone();
    assert!(stalled["peak_replicas"] == 15.0 && fixed["peak_replicas"] <= 8.0);
    assert!(stalled["max_backlog"] > 6.0 * fixed["max_backlog"]);
}

#[test]
fn removing_idle_workers_first_saves_long_jobs() {
    let by = bundled("long-jobs", &FEW);
    assert!(by["idle-first"]["lost_work"] < 0.2 * by["youngest"]["lost_work"]);
}
