//! Tests of faults, the controllers that destroy replicas, and the guard, on cases that can be worked out by hand.

use crate::lab::{Lab, Row, assert_near, clockwork, fixed, rows, summary};
use crate::pools::schedule;

fn world(rate: u32, workload: &str, faults: &str) -> String {
    format!("fault = [{faults}]\n{}", clockwork("1h", &format!("['0s', {rate}]"), workload))
}

/// Each moment at which a column of the timeline changes, with its new value.
fn course(scenario: &str, policy: &str, column: &str) -> Vec<(u32, u32)> {
    let lab = Lab::new();
    lab.simulate(scenario, policy, &[]);
    let mut timeline = lab.timeline();
    timeline.dedup_by_key(|row| row[column]);
    timeline.iter().map(|row| (row["t"] as u32, row[column] as u32)).collect()
}

fn removals(lab: &Lab) -> Vec<Row> {
    rows(&lab.read("out/removals/s/p.csv"))
}

#[test]
fn a_create_that_hangs_is_free_and_one_that_never_gets_ready_is_not() {
    // Two creates are tried at 0 and 305 s, and abandoned 300 s later. The third round, at 610 s, succeeds.
    for (mode, wasted) in [("hang", 0.0), ("never-ready", 2.0 * 600.0)] {
        let fault = format!("{{ kind = 'create-failure', mode = '{mode}', timeout = '5m', until = '10m' }}");
        let run = summary(&world(1, "replicas = 1", &fault), &fixed(3));
        assert_near(run["replica_hours"], 1.0 + (2.0 * 2990.0 + wasted) / 3600.0, 1e-9);
        assert_eq!([run["creates_failed"], run["recovery_seconds"]], [4.0, 70.0]);
    }
}

#[test]
fn a_throttle_and_a_quota_limit_creates() {
    let throttled = world(1, "replicas = 1", "{ kind = 'create-throttle', count = 2, per = '1m' }");
    assert_eq!(course(&throttled, &fixed(5), "billed"), [(0, 3), (75, 5)]);
    assert_eq!(summary(&world(1, "replicas = 1", "{ kind = 'quota', replicas = 4 }"), &fixed(9))["peak_ready"], 4.0);
}

#[test]
fn a_replica_whose_delete_fails_carries_on() {
    let scenario = world(1, "replicas = 5", "{ kind = 'delete-failure', until = '98s' }");
    assert_eq!(course(&scenario, &fixed(2), "ready"), [(0, 5), (100, 2)]);
}

#[test]
fn a_dip_comes_back_as_a_herd() {
    let dip = "{ kind = 'load-dip', from = '10m', lasts = '10m', share = 0.5, herd = 0.4, over = '1m' }";
    assert_eq!(course(&world(100, "", dip), &fixed(9), "load"), [(0, 100), (601, 50), (1201, 300), (1261, 100)]);
}

#[test]
fn a_slow_dependency_lowers_throughput_and_cpu_together() {
    let (lab, fault) = (Lab::new(), "{ kind = 'slow-dependency', factor = 4 }");
    let policy = "min = 10\nmax = 10\nrule = [{ kind = 'proportional', signal = 'cpu', target = 0.01 }]";
    assert_near(lab.simulate(&world(500, "replicas = 10", fault), policy, &[])["error_rate"], 0.5, 2e-3);
    assert_eq!(lab.decisions().last().unwrap()["recommended"], 250.0);
}

#[test]
fn broken_replicas_fail_their_share_until_they_are_replaced() {
    // Checks at 600, 630 and 660 s fail.
    let scenario = world(500, "replicas = 10", "{ kind = 'broken', from = '10m', share = 0.2 }");
    assert_near(summary(&scenario, &fixed(10))["failed"], 100.0 * 3000.0, 1e-6);
    for (replace, seconds) in [("terminate", 60.0), ("drain", 60.0), ("create-first", 120.0)] {
        let run = summary(&scenario, &format!("{}[health]\nreplace = '{replace}'", fixed(10)));
        assert_near(run["failed"], 100.0 * seconds, 1e-3);
    }
}

#[test]
fn a_drained_replica_is_paid_for_and_returns() {
    let faults = "{ kind = 'check-failure', from = '10m', until = '20m' }, { kind = 'create-failure' }";
    let (scenario, policy) = (world(1, "replicas = 4", faults), format!("{}[health]\nreplace = 'drain'", fixed(4)));
    assert_eq!(course(&scenario, &policy, "ready"), [(0, 4), (660, 0), (1200, 4)]);
    assert_eq!(summary(&scenario, &policy)["replica_hours"], 4.0);
}

#[test]
fn a_crash_fails_the_requests_in_flight() {
    let run = summary(&world(200, "replicas = 10", "{ kind = 'crash', from = '10m', share = 0.3 }"), &fixed(10));
    assert_near(run["failed"], 3.0 * 20.0 * 0.08, 1e-6);
    assert_eq!([run["crashed"], run["min_ready"], run["final_ready"]], [3.0, 7.0, 10.0]);
    let now_and_then = world(1, "replicas = 50", "{ kind = 'crash', every = '20s' }");
    assert_near(summary(&now_and_then, &fixed(50))["crashed"], 180.0, 0.1);
}

#[test]
fn unready_replicas_take_no_traffic_unless_the_balancer_fails_open() {
    // Checks fail from 600 s, the third at 620 s, and pass again at 900 s.
    let run = |keys| {
        let workload = format!("replicas = 4\nreadiness = {{ {keys} }}");
        summary(&world(100, &workload, "{ kind = 'check-failure', from = '10m', until = '15m' }"), &fixed(4))
    };
    assert_near(run("")["failed"], 100.0 * 280.0, 1e-6);
    assert_eq!(run("fail_open = true")["failed"], 0.0);
}

#[test]
fn retries_multiply_the_load_up_to_their_budget() {
    // Half of all attempts find a broken replica.
    let run = |keys| {
        let workload = format!("replicas = 10\nretries = {{ count = 2, {keys} }}");
        summary(&world(100, &workload, "{ kind = 'broken', share = 0.5 }"), &fixed(10))
    };
    assert_near(run("")["error_rate"], 0.125, 0.01);
    assert_near(run("")["retries"], 0.75 * 360_000.0, 0.01);
    assert_near(run("budget = 0.2")["error_rate"], 0.4, 0.01);
}

const NEVER_READY: &str = "{ kind = 'create-failure', mode = 'never-ready', timeout = '1d' }";

#[test]
fn a_rolling_update_stalls_within_its_allowances() {
    // Each case has the replicas, the rollout's keys, the most billed and the fewest ready. The default 25% rounds up
    // for the surge, and down for the unavailable replicas.
    for (replicas, keys, billed, ready) in [(10, "", 13, 8), (4, "", 5, 3), (3, "", 4, 3), (3, "max_surge = 0", 3, 2)] {
        let policy = format!("{}[rollout]\nat = '1m'\n{keys}", fixed(replicas));
        let scenario = world(1, &format!("replicas = {replicas}"), NEVER_READY);
        let last = |column| course(&scenario, &policy, column).pop().unwrap().1;
        assert_eq!((last("billed"), last("ready")), (billed, ready));
    }
}

#[test]
fn scaling_in_mid_rollout_is_shared_between_the_versions() {
    // The fleet goes from 8 old and 5 new replicas to 11 and 7. The three extra old ones are created after the fault,
    // and so become ready.
    let scenario = world(1, "replicas = 10", &NEVER_READY.replace('}', ", until = '5m' }"));
    let policy = format!("{}[rollout]\nat = '1m'\nmax_surge = 3\npause = '2m'", schedule("['0s', 10], ['10m', 15]"));
    assert_eq!(course(&scenario, &policy, "billed"), [(0, 10), (60, 13), (600, 18)]);
    assert_eq!(course(&scenario, &policy, "ready"), [(0, 10), (60, 8), (660, 13)]);
}

#[test]
fn a_release_during_a_rollout_still_replaces_every_replica() {
    for second in ["1m", "90s", "30m"] {
        let releases = format!("{{ kind = 'rollout', from = '1m' }}, {{ kind = 'rollout', from = '{second}' }}");
        assert_eq!(summary(&world(1, "replicas = 20", &releases), &fixed(20))["started"], 40.0, "{second}");
    }
}

#[test]
fn a_rollout_can_be_paused_resumed_and_rolled_back() {
    let times = |keys: &str| {
        let (lab, rollout) = (Lab::new(), "[rollout]\nat = '1m'\nstrategy = 'retire-first'\nbatch = 1");
        lab.simulate(&world(1, "replicas = 3", ""), &format!("{}{rollout}\n{keys}", fixed(3)), &[]);
        Vec::from_iter(removals(&lab).iter().map(|row| (row["t"] as u32, row["replica"] as u32)))
    };
    assert_eq!(times(""), [(60, 2), (120, 1), (180, 0)]);
    assert_eq!(times("pause = '90s'\nresume = '10m'"), [(60, 2), (600, 1), (660, 0)]);
    assert_eq!(times("pause = '90s'\nroll_back = '10m'"), [(60, 2), (600, 3)]);
}

#[test]
fn replicas_retire_by_age_and_on_a_schedule() {
    let scenario = world(1, "replicas = 4", "");
    let by_age = summary(&scenario, &format!("{}[retire]\nage = '20m'", fixed(4)));
    assert_eq!([by_age["removed"], by_age["min_ready"]], [11.0, 3.0]);
    let policy = format!("{}[[teardown]]\ndaily = '00:30'\nshare = 0.5\nreplace = 'create-first'", fixed(4));
    assert_eq!(course(&scenario, &policy, "billed"), [(0, 4), (1800, 6), (1860, 4)]);
}

#[test]
fn a_hanging_create_counts_as_failed_once_overdue_and_is_then_forgotten() {
    // The create at 60 s is overdue at 240 s. Cancelling it at 5 min destroys nothing, so that goes ahead.
    let scenario = world(1, "replicas = 4", "{ kind = 'create-failure', mode = 'hang' }");
    let policy = schedule("['1m', 5], ['5m', 2]") + "[guard]\noverdue = '3m'\nforget = '10m'";
    assert_eq!(course(&scenario, &policy, "degraded"), [(0, 0), (240, 1), (840, 0)]);
    assert_eq!(course(&scenario, &policy, "desired"), [(0, 4), (60, 5), (300, 4), (840, 2)]);
    assert_eq!(summary(&scenario, &policy)["deferred"], 2.0);
}

#[test]
fn probes_are_paid_for() {
    let scenario = world(1, "replicas = 4", "");
    let periodic = summary(&scenario, &format!("{}[guard]\nprobe = '10m'", fixed(4)));
    assert_near(periodic["machine_hours"], 4.0 + 6.0 / 60.0, 1e-9);
    let policy = schedule("['10m', 2]") + "[guard]\nprobe = 'before-destroying'";
    assert_eq!(course(&scenario, &policy, "billed"), [(0, 4), (600, 5), (660, 2)]);
}

/// Ten replicas that are half busy, with `faults`.
fn half_busy_with(faults: &str) -> String {
    format!("fault = [{faults}]\n{}", clockwork("1h", "['0s', 500]", "replicas = 10"))
}

#[test]
fn a_broken_fault_heals_only_its_own_replicas() {
    let faults = "{ kind = 'broken', share = 0.3, from = '15m', until = '45m' },
                  { kind = 'broken', share = 0.3, from = '10m', until = '16m' }";
    // Three of ten are broken for 30 minutes, and three for 6.
    assert_near(summary(&half_busy_with(faults), &fixed(10))["error_rate"], 0.3 * 36.0 / 60.0, 0.03);
}

#[test]
fn each_throttle_keeps_its_own_count() {
    let slow = "{ kind = 'create-throttle', count = 4, per = '1m' }";
    let started = |faults: &str| {
        let flags = ["--no-report", "--set", "scenario.duration=5m"];
        Lab::new().simulate(&half_busy_with(faults), &fixed(50), &flags)["final_ready"]
    };
    // Four are made in each of the first four minutes, and take a minute to start.
    assert_eq!(started(slow), 26.0);
    assert_eq!(started(&format!("{slow}, {{ kind = 'create-throttle', count = 1000, per = '1s' }}")), 26.0);
}
