//! The loss of zones and nodes, against hand arithmetic.

use super::Run;
use crate::lab::{assert_near, clockwork, fixed, rows};

const NODES: &str = "[nodes]\ncpu = 5\nmemory = '64GiB'\nboot = ['3m']\n";

/// Thirty replicas of 100 requests a second in three zones, with a fault in the tenth minute.
fn struck(rate: u32, nodes: &str, fault: &str) -> String {
    let service = clockwork("1h", &format!("['0s', {rate}]"), "replicas = 30\ncpu.request = 1\nqueue = 2");
    format!("zones = 3\n{service}\n{nodes}\n[[fault]]\nfrom = '10m'\n{fault}\n")
}

#[track_caller]
fn assert_failed(scenario: &str, policy: &str, expected: f64) {
    for engine in ["flow", "request"] {
        let total = Run::with(scenario, policy, "", &["--engine", engine, "--no-report"]).total;
        assert_near(total["failed"], expected, 0.02);
        assert_eq!([total["final_ready"], total["started"]], [30.0, total["removed"]], "{engine}");
    }
}

#[test]
fn three_zones_at_60_percent_fail_only_until_the_loss_is_noticed() {
    for nodes in ["", NODES] {
        assert_failed(&struck(1800, nodes, "kind = 'zone-loss'"), &fixed(30), 1800.0 / 3.0 * 50.0);
    }
}

#[test]
fn three_zones_at_80_percent_lose_a_sixth_until_replacements_are_ready() {
    // The pods are given up 300 s after the loss is noticed, and start in 60 s. Cluster Autoscaler tries the lost zone after
    // 2 s, and the others at its next scan, and a node boots in 180 s.
    for (nodes, seconds) in [("", 300.0 + 60.0), (NODES, 300.0 + 2.0 + 10.0 + 180.0 + 60.0)] {
        let failed = 2400.0 / 3.0 * 50.0 + 2400.0 / 6.0 * seconds;
        assert_failed(&struck(2400, nodes, "kind = 'zone-loss'"), &fixed(30), failed);
    }
}

#[test]
fn the_scenario_can_give_both_delays_and_an_aws_group_has_its_own() {
    let fault = "kind = 'zone-loss'\nnoticed_after = '10s'\nreplaced_after = '1m'";
    assert_failed(&struck(2400, "", fault), &fixed(30), 800.0 * 10.0 + 400.0 * (50.0 + 60.0));

    let group =
        "Resources: {Group: {Type: 'AWS::AutoScaling::AutoScalingGroup', Properties: {MinSize: 30, MaxSize: 30}}}";
    let run = Run::with(&struck(2400, "", "kind = 'zone-loss'"), "manifest = 'm.yaml'", group, &["--no-report"]);
    assert_near(run.total["failed"], 800.0 * 60.0 + 400.0 * (120.0 + 60.0), 0.02);
}

#[test]
fn a_second_zone_holds_half_of_what_is_left_and_nothing_starts_while_all_are_down() {
    let second = "kind = 'zone-loss'\n[[fault]]\nkind = 'zone-loss'\nzones = ['b']\nfrom = '30m'";
    assert_eq!(Run::new(&struck(100, "", second), &fixed(30)).total["crashed"], 10.0 + 15.0);
    for nodes in ["", NODES] {
        assert_eq!(
            Run::new(&struck(100, nodes, "kind = 'zone-loss'\nzones = 3"), &fixed(30)).total["final_ready"],
            0.0
        );
    }
}

#[test]
fn a_pool_of_a_fixed_size_replaces_its_lost_nodes_in_the_other_zones() {
    let run = Run::new(&struck(100, NODES, "kind = 'zone-loss'"), &(fixed(30) + "nodes.kind = 'fixed'"));
    assert_eq!([0.0, 1129.0, 1130.0].map(|at| run.ready_by("zone", at)), ["a=2 b=2 c=2", "b=2 c=2", "b=3 c=3"]);
}

#[test]
fn a_reclaim_evicts_at_its_notice_unless_a_budget_or_the_guard_holds_the_pods() {
    let removals = |policy: &str| {
        let run = Run::new(&struck(100, NODES, "kind = 'spot-reclaim'\nshare = 0.5"), &(fixed(30) + policy));
        let rows = rows(&run.lab.read("out/removals/s/p.csv"));
        let count =
            |at: f64, cause: &str| rows.iter().filter(|row| row["t"] == at && row.text("cause") == cause).count();
        assert_eq!([run.total["nodes_lost"], run.total["final_ready"]], [3.0, 30.0]);
        [count(600.0, "nodes"), count(720.0, "machine-lost")]
    };
    assert_eq!(removals(""), [15, 0]);
    assert_eq!(removals("disruption_budget.max_unavailable = 4"), [4, 11]);
    assert_eq!(removals("guard = { kind = 'manual', from = '0s', until = '20m' }"), [0, 15]);
}

#[test]
fn reclaims_come_at_their_rate() {
    let scenario = struck(100, NODES, "kind = 'spot-reclaim'\nevery = '20m'").replace("'1h'", "'10d'");
    assert_near(Run::with(&scenario, &fixed(30), "", &["--no-report"]).total["nodes_lost"], 720.0, 0.12);
}

#[test]
fn a_create_failure_in_one_zone_sends_the_nodes_to_the_others() {
    let scenario = struck(100, NODES, "kind = 'create-failure'\nzone = 'a'").replace("from = '10m'", "");
    let run = Run::new(&scenario, &fixed(60));
    assert_eq!((run.ready_by("zone", 3600.0).as_str(), run.total["node_creates_failed"]), ("a=2 b=5 c=5", 2.0));
}

#[test]
fn a_lost_zone_is_the_fullest_unless_it_is_named() {
    let in_b_and_c = NODES.to_owned() + "zones = ['b', 'c']";
    let crashed = |fault| Run::new(&struck(100, &in_b_and_c, fault), &fixed(30)).total["crashed"];
    assert_eq!(["kind = 'zone-loss'", "kind = 'zone-loss'\nzones = 'a'"].map(crashed), [15.0, 0.0]);
}

#[test]
fn an_aws_group_replaces_at_a_reclaims_notice_only_with_capacity_rebalancing() {
    let min_ready = |rebalances: bool| {
        let properties = format!("MinSize: 30, MaxSize: 30, CapacityRebalance: {rebalances}");
        let group =
            format!("Resources: {{G: {{Type: 'AWS::AutoScaling::AutoScalingGroup', Properties: {{{properties}}}}}}}");
        let scenario = struck(100, "", "kind = 'spot-reclaim'\nshare = 0.5");
        Run::with(&scenario, "manifest = 'm.yaml'", &group, &["--no-report"]).total["min_ready"]
    };
    assert_eq!([false, true].map(min_ready), [15.0, 30.0]);
}
