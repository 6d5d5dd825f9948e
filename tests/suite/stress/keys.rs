//! The keys of a scenario that saved cases are made of.

use super::{flat, on_cpu};
use crate::lab::{Lab, assert_near, clockwork, fixed, summary};

#[test]
fn set_changes_the_base_before_the_files_own_keys_are_added() {
    let lab = Lab::new();
    lab.write("a/day.toml", clockwork("1h", "['0s', 100]", ""));
    lab.write(
        "b/more.toml",
        "base = '../a/day.toml'\nset = ['scenario.load.0.points.0.1=200', 'scenario.duration=2h']",
    );
    let variant = "base = 'b/more.toml'\nduration = '10m'\nload = [{ shape = 'constant', rate = 50 }]";
    assert_near(lab.simulate(variant, &fixed(4), &["--no-report"])["offered"], 250.0 * 600.0, 1e-9);
    let refused = |text: &str, words| lab.write("s.toml", text).refuses(&["run", "s.toml", "-p", "p.toml"], words);
    refused("base = 'a/day.toml'\nset = ['policy.max=3']", &["cannot change `policy.max`"]);
    refused("set = ['scenario.duration=2h']", &["there is none"]);
}

#[test]
fn growth_multiplies_every_shape_of_load() {
    for shape in [
        "shape = 'ramp', from = 100, to = 300, over = '1h'",
        "shape = 'sine', low = 100, high = 300, period = '20m'",
        "shape = 'daily', low = 100, high = 300",
        "shape = 'square', low = 100, high = 300, period = '20m'",
        "shape = 'bursts', rate = 100, every = '5m', lasts = '1m'",
    ] {
        let scenario = flat().replace("shape = 'steps', points = [['0s', 400]]", shape);
        let offered = |keys: &str| summary(&format!("{keys}\n{scenario}"), &fixed(20))["offered"];
        assert_near(offered("growth = 2.5"), 2.5 * offered(""), 1e-9);
        if !shape.contains("bursts") {
            assert_near(offered("skip = '35m'"), offered("measure_from = '35m'"), 1e-6);
        }
    }
}

#[test]
fn under_growth_a_scaled_service_starts_larger() {
    let run = summary(&format!("growth = 3\n{}", clockwork("1h", "['0s', 420]", "replicas = 7")), &on_cpu(50));
    assert_eq!([run["min_ready"], run["peak_ready"]], [21.0; 2]);
}

#[test]
fn faults_keep_their_times_when_the_start_is_skipped() {
    let faults = "fault = [{ kind = 'crash', from = '10m' }, { kind = 'load-dip', from = '50m', until = '70m' }]";
    let run = summary(&format!("skip = '1h'\n{faults}\n{}", flat()), &fixed(6));
    assert_eq!([run["offered"], run["crashed"], run["replica_hours"]], [400.0 * 3000.0, 0.0, 6.0]);
}

#[test]
fn a_fault_can_repeat() {
    let fault = "fault = [{ kind = 'load-dip', from = '10m', lasts = '2m', repeat = { times = 3, every = '5m' } }]";
    assert_near(summary(&format!("{fault}\n{}", flat()), &fixed(6))["offered"], 400.0 * (7200.0 - 360.0), 1e-9);
}

#[test]
fn a_slow_start_delays_only_the_replicas_that_are_launched_in_it() {
    let failed = |lasts: &str| {
        let faults = format!(
            "fault = [{{ kind = 'slow-start', factor = 3, lasts = '{lasts}' }}, {{ kind = 'crash', from = '1h' }}]"
        );
        summary(&format!("{faults}\n{}", flat()), &fixed(5))["failed"]
    };
    assert_near(failed("61m"), 400.0 * 180.0, 0.01);
    assert_near(failed("59m"), 400.0 * 60.0, 0.01);
}

#[test]
fn a_rollout_in_the_scenario_follows_the_policys_strategy() {
    let scenario =
        format!("fault = [{{ kind = 'rollout', from = '1h' }}]\n{}", clockwork("2h", "['0s', 400]", "replicas = 8"));
    let by_default = summary(&scenario, &fixed(8));
    assert_eq!([by_default["started"], by_default["min_ready"]], [8.0, 6.0]);
    // The policy has a rollout of its own too, so each replica is replaced twice.
    let own = summary(&scenario, &(fixed(8) + "rollout = { at = '10m', max_unavailable = 0 }"));
    assert_eq!([own["started"], own["min_ready"]], [16.0, 8.0]);
}
