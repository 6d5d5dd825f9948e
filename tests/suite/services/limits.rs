//! The limits that callers share: contention and connections.

use super::{ENGINES, NO_POLICY, constant, run, service};
use crate::lab::assert_near;

/// The universal scalability law's throughput at `count`, as a multiple of that at 1.
fn scalability(count: f64) -> f64 {
    count / (1.0 + 0.05 * (count - 1.0) + 0.002 * count * (count - 1.0))
}

#[test]
fn contention_lowers_the_throughput_by_the_universal_scalability_law() {
    for (across, replicas, slots) in [("requests", 1, 32), ("replicas", 32, 1)] {
        let scenario = format!(
            "duration = '2m'
             [service.a]
             {}
             [service.a.workload]
             replicas = {replicas}
             concurrency = {slots}
             service_time = '10ms'
             scalability = {{ contention = 0.05, coherency = 0.002, across = '{across}' }}",
            constant(5000.0)
        );
        for engine in ENGINES {
            assert_near(run(&scenario, NO_POLICY, engine).total["served"] / 120.0, 100.0 * scalability(32.0), 0.02);
        }
    }
}

#[test]
fn workers_past_a_stores_best_concurrency_get_less_done() {
    for workers in [20, 100] {
        let scenario = format!(
            "duration = '5m'
             [service.a]
             {}
             workload = {{ kind = 'queue', replicas = {workers}, concurrency = 1, service_time = '0.01ms' }}
             calls = [{{ to = 'b' }}]
             {}",
            constant(2000.0),
            service("b", 200, 10.0, "workload.scalability = { contention = 0.05, coherency = 0.002 }")
        );
        for engine in ENGINES {
            assert_near(
                run(&scenario, NO_POLICY, engine).total["served"] / 300.0,
                100.0 * scalability(workers.into()),
                0.05,
            );
        }
    }
}

fn pooled(replicas: u32) -> String {
    let callers =
        format!("workload = {{ capacity = 100, replicas = {replicas} }}\ncalls = [{{ to = 'db', pool = 10 }}]");
    let db = service("db", 64, 1.0, "workload.max_connections = 65");
    format!("duration = '10m'\ncold_start.stages = ['30s']\n[service.a]\n{}{callers}\n{db}", constant(100.0))
}

#[test]
fn a_replica_that_cannot_connect_is_paid_for_and_never_ready() {
    for engine in ENGINES {
        let run = run(&pooled(10), NO_POLICY, engine);
        assert_eq!(run.services["a"]["peak_ready"], 6.0);
        assert_near(run.services["a"]["replica_hours"], 10.0 / 6.0, 1e-9);
        assert!(run.services["a"]["unconnected_seconds"] > 0.0);
    }
}

#[test]
fn a_surge_replica_needs_connections_too() {
    let policy = |replicas: u32| {
        format!(
            "[service.a]\nmax = 20\nrule = [{{ kind = 'fixed', replicas = {replicas} }}]\nrollout = {{ at = '1m', max_surge = 1, max_unavailable = 0 }}"
        )
    };
    let [with_room, without] =
        [5, 6].map(|replicas| run(&pooled(replicas), &policy(replicas), "flow").services["a"]["removed"]);
    assert_eq!([with_room, without], [5.0, 0.0]);
}

#[test]
fn new_replicas_get_their_share_only_as_connections_reach_their_age() {
    // Two replicas shed 100 of 300 requests a second. Once two more are ready, the old ones' share falls evenly from all
    // to half in one age, so they shed for two thirds of it, at a mean of 50 a second.
    let scenario = |age: &str| {
        format!(
            "duration = '30m'\n[service.a]\n{}workload = {{ capacity = 100, replicas = 2, max_connection_age = '{age}' }}",
            constant(300.0)
        )
    };
    let four = "service.a = { max = 4, rule = [{ kind = 'fixed', replicas = 4 }] }";
    for engine in ENGINES {
        assert_near(run(&scenario("10m"), four, engine).total["failed"], 400.0 * 50.0, 0.15);
        assert_near(run(&scenario("infinite"), four, engine).total["error_rate"], 1.0 / 3.0, 0.02);
    }
}
