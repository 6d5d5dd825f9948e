//! Each bundled scenario of several services teaches what its header says.

use crate::lab::{Lab, assert_has, assert_near, bundled, project};

fn printed(scenario: &str) -> String {
    Lab::new().run(&["run", &project(&format!("scenarios/{scenario}.toml")), "--seeds", "2", "--no-cross-check"]).stdout
}

#[test]
fn scaling_out_uses_up_the_connections_and_only_smaller_pools_help() {
    let by = bundled("connection-limit", &[]);
    // The database is one of the ready replicas.
    assert!(by["max-40"]["error_rate"] > 0.03 && by["max-40"]["peak_ready"] == 15.0 + 1.0);
    assert_near(by["max-80"]["error_rate"], by["max-40"]["error_rate"], 1e-9);
    assert!(
        bundled("connection-limit", &["--set", "scenario.service.api.calls.0.pool=6"])["max-40"]["error_rate"] < 1e-4
    );
    let printed = printed("connection-limit");
    assert_has(&printed, &["errors appear at api, and db causes", "connections run out", "calls.0.pool="]);
    assert!(!printed.contains(".max="), "{printed}");
}

#[test]
fn more_workers_overwhelm_a_store_and_fewer_clear_the_backlog() {
    for engine in super::ENGINES {
        let by = bundled("store-overload", &["--engine", engine, "--seeds", "1"]);
        assert!(by["max-100"]["unserved_rate"] > 0.2 && by["max-12"]["unserved_rate"] < 1e-4);
        assert!(by["max-100"]["machine_hours"] > 10.0 * by["max-12"]["machine_hours"]);
    }
    assert_has(
        &printed("store-overload"),
        &["delays appear at workers, and store causes them", "policy.service.workers.max=1"],
    );
}

#[test]
fn cpu_hides_a_slow_back_tier_and_busy_threads_show_it() {
    let by = bundled("slow-back-tier", &[]);
    assert!(by["cpu"]["error_rate"] > 0.15 && by["cpu-and-busy"]["error_rate"] < 0.01);
    let calm = bundled("slow-back-tier", &["--set", "scenario.fault=[]"]);
    assert!(by["cpu"]["min_ready"] < calm["cpu"]["min_ready"] - 2.0 && calm["cpu"]["error_rate"] < 1e-4);
    assert_has(&printed("slow-back-tier"), &["errors appear at front, and back causes"]);
}

#[test]
fn retries_keep_a_chain_down_after_the_trigger_and_budgets_bring_it_back() {
    let budgets = ["gateway", "orders"].map(|name| format!("--set=scenario.service.{name}.calls.0.retries.budget=0.1"));
    for engine in super::ENGINES {
        let flags =
            ["--engine", engine, "--seeds", "1", "--set", "scenario.duration=12m", "--set", "scenario.measure_from=8m"];
        assert!(bundled("retry-chain", &flags)["fixed"]["error_rate"] > 0.95);
        assert!(
            bundled("retry-chain", &[&flags[..], &[&budgets[0], &budgets[1]]].concat())["fixed"]["error_rate"] < 1e-3
        );
    }
}

#[test]
fn new_replicas_get_no_connections_until_clients_reconnect() {
    // The first six replicas serve at most 600 of the 900 requests a second.
    assert_near(bundled("sticky-connections", &[])["cpu"]["worst_error_rate"], 1.0 / 3.0, 0.02);
    assert!(
        bundled("sticky-connections", &["--set", "scenario.workload.max_connection_age=30s"])["cpu"]["error_rate"]
            < 1e-4
    );
    assert_has(&printed("sticky-connections"), &["new replicas get too few connections", "max_connection_age="]);
}
