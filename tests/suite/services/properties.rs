//! What holds on any graph.

use super::{ENGINES, Run, constant, run};
use crate::graphs::Graph;
use crate::lab::{assert_near, summary};

#[track_caller]
fn assert_conserved(graph: &Graph, Run { total, services }: &Run) {
    for row in services.values().chain([total]) {
        assert_near(row["served"] + row["failed"] + row["pending"], row["offered"], 1e-6);
    }
    // A request makes none of its calls if it is shed, and all of them if it is served. A retried one may make them again.
    for to in 1..graph.services.len() {
        let (mut least, mut most) = (0.0, 0.0);
        for (from, service) in graph.services.iter().enumerate() {
            let calls = service.calls.iter().filter(|call| call.to == to).map(|call| call.per_request).sum::<f64>();
            let caller = &services[&format!("s{from}")];
            (least, most) = (least + calls * caller["served"], most + calls * (caller["offered"] + caller["retries"]));
        }
        let made = services[&format!("s{to}")]["offered"];
        let by_chance = 4.0 * most.sqrt() + 100.0;
        assert!(
            least - by_chance <= made && made <= most + by_chance,
            "s{to}: {least} {made} {most}\n{}",
            graph.scenario
        );
    }
    let caused = services.values().map(|row| row["failed_caused"]).sum::<f64>();
    assert!(caused >= total["failed"] * (1.0 - 1e-6) - 1e-6, "{caused} of {}", total["failed"]);
}

#[test]
fn requests_are_conserved_at_every_service_and_on_every_call() {
    for (engine, graphs) in ENGINES.into_iter().zip([100, 8]) {
        for graph in (0..graphs).map(Graph::new) {
            assert_conserved(&graph, &run(&graph.scenario, &graph.policy, engine));
        }
    }
}

#[test]
fn the_first_named_service_runs_as_it_would_alone_whatever_else_there_is() {
    let web = "load = { shape = 'sine', low = 200, high = 900, period = '30m' }
        workload.capacity = 100
        cold_start.stages = [{ time = { median = '40s', p95 = '70s' } }]\n";
    let policy = "max = 40\nrule = [{ kind = 'proportional', signal = 'cpu', target = 0.8 }]";
    let both =
        format!("duration = '1h'\n[service.web]\n{web}[service.other]\n{}workload.capacity = 10", constant(50.0));
    let lab = crate::lab::Lab::new();
    let alone = lab.simulate(&format!("duration = '1h'\n{web}"), policy, &["--seeds", "1", "--no-report"]);
    let named = run(&both, &format!("[service.web]\n{policy}"), "flow");
    for measure in ["failed", "machine_hours", "reversals", "latency_p99"] {
        assert_eq!(named.services["web"][measure], alone[measure], "{measure}");
    }
}

#[test]
fn an_external_service_is_left_out_of_the_hours_and_the_cost() {
    let scenario = |external: bool| {
        format!(
            "duration = '1h'
             price = 2
             service.a = {{ {}, workload = {{ capacity = 100, replicas = 3 }}, calls = [{{ to = 'b' }}] }}
             service.b = {{ external = {external}, workload = {{ capacity = 100, replicas = 2 }} }}",
            constant(50.0).trim()
        )
    };
    for (external, replicas) in [(false, 5.0), (true, 3.0)] {
        let total = summary(&scenario(external), super::NO_POLICY);
        assert_eq!(
            [total["machine_hours"], total["peak_replicas"], total["cost"]],
            [replicas, replicas, 2.0 * replicas]
        );
    }
}
