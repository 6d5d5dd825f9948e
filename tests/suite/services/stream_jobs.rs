//! Stream jobs of several vertices.

use super::{ENGINES, NO_POLICY, run};
use crate::lab::{Lab, assert_near};

/// A source whose load triples, and a vertex that gets two records for each of the source's.
fn job(widths: [u32; 2]) -> String {
    let vertex = |capacity: u32, replicas: u32| {
        let state = "{ rescale = 'restart', overhead = '40s' }";
        format!("workload = {{ kind = 'stream', capacity = {capacity}, replicas = {replicas}, state = {state} }}")
    };
    format!(
        "duration = '1h'
         cold_start.stages = ['30s']
         [service.source]
         load = {{ shape = 'steps', points = [['0s', 100], ['20m', 300]] }}
         {}
         calls = [{{ to = 'parse', per_request = 2 }}]
         [service.parse]
         {}",
        vertex(100, widths[0]),
        vertex(50, widths[1])
    )
}

#[test]
fn a_slow_vertex_holds_the_backlog_at_the_source() {
    // Eight subtasks parse 400 records a second, which is 200 of the source's 300.
    for engine in ENGINES {
        let run = run(&job([8, 8]), NO_POLICY, engine);
        assert_near(run.services["source"]["pending"], 100.0 * 2400.0, 0.03);
        assert!(run.services["parse"]["pending"] < 0.01 * run.services["source"]["pending"]);
        assert!(run.services["parse"]["bottleneck_seconds"] > 2000.0);
    }
}

#[test]
fn flink_scales_each_vertex_for_the_sources_rate_in_one_pause() {
    let manifest = "apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata: {name: job}
spec:
  flinkConfiguration:
    job.autoscaler.enabled: 'true'
    job.autoscaler.metrics.window: 1m
";
    for engine in ENGINES {
        let lab = Lab::new();
        lab.deploy(&job([2, 8]), manifest, &["--engine", engine, "--seeds", "1", "--no-report"]);
        let services = crate::histories::by("service", &lab.read("out/services.csv"));
        let (source, parse) = (&services["source"], &services["parse"]);
        // Backpressure hides a third of the load from `parse`, which needs 12 subtasks at full use and the source 3.
        assert!(
            parse["final_replicas"] > 12.0 && (4.0..=8.0).contains(&source["final_replicas"]),
            "{parse:?} {source:?}"
        );
        assert_eq!([source["pauses"], source["pause_seconds"]], [parse["pauses"], parse["pause_seconds"]]);
        assert!(source["pauses"] >= 1.0 && source["pending"] < 100.0);
    }
}

#[test]
fn the_source_lags_for_as_long_as_a_later_vertex_is_down() {
    let scenario = "duration = '10m'
        cold_start.stages = ['30s']
        fault = [{ kind = 'crash', service = 'sink', from = '2m', share = 1 }]
        [service.source]
        load = { shape = 'constant', rate = 100 }
        workload = { kind = 'stream', replicas = 2, capacity = 200 }
        calls = [{ to = 'sink' }]
        [service.sink]
        workload = { kind = 'stream', replicas = 1, capacity = 150 }";
    for engine in ENGINES {
        assert_near(run(scenario, NO_POLICY, engine).services["source"]["max_lag"], 30.0, 0.15);
    }
}
