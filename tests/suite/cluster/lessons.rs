//! The bundled lessons of a shared cluster, each with its cure.

use crate::lab::{Lab, assert_has, assert_near, bundled, project};

#[test]
fn with_headroom_a_lost_zone_fails_requests_only_until_it_is_noticed() {
    let rows = bundled("zone-loss", &[]);
    assert_near(rows["target-60"]["failed"], 2100.0 / 3.0 * 50.0, 0.1);
    assert!(rows["target-80"]["failed"] > 4.0 * rows["target-60"]["failed"]);
}

#[test]
fn a_disruption_budget_keeps_pods_serving_through_a_reclaims_notice() {
    let rows = bundled("spot-reclaim", &[]);
    assert!(rows["no-budget"]["error_rate"] > 0.005 && rows["with-budget"]["error_rate"] < 0.0005);
}

#[test]
fn a_priority_keeps_a_batch_surge_from_starving_the_web_service() {
    let rows = bundled("batch-surge", &[]);
    assert!(rows["equal"]["error_rate"] > 0.1 && rows["web-first"]["error_rate"] < 1e-4);
    assert!(rows["web-first"]["max_lag"] > rows["equal"]["max_lag"]);

    let lab = Lab::new();
    let printed = lab.run(&["run", &project("scenarios/batch-surge.toml"), "--seeds", "1", "--out", "out"]).stdout;
    assert_has(&printed, &["at web, its pods find no room on the nodes", "policy.service.web.placement.priority"]);
    assert_has(
        &lab.read("out/report.html"),
        &["Ready nodes by type", "where batch held the most room", "web preempted"],
    );
}

#[test]
fn placeholder_pods_wait_for_the_new_nodes_in_the_services_place() {
    let rows = bundled("placeholder-pods", &[]);
    assert!(rows["none"]["error_rate"] > 0.02 && rows["three"]["error_rate"] < 1e-4);
    assert!(rows["three"]["preempted"] >= 3.0 && rows["three"]["cost"] > rows["none"]["cost"]);
}
