//! Knative's autoscaler against recordings of the code of Serving 1.23.0. `docs/model/validation.md` says how they were made.

use rayon::prelude::*;
use serde_json::Value;

use crate::lab::{Lab, assert_near};
use crate::recorded::{by_second, cases, gaps, pairs, steps};

/// Every recording. One with the activator's immediate message takes the place of its twin.
fn recordings() -> Vec<(Value, bool)> {
    let with_message = cases("knative/first-request");
    let others =
        cases("knative/cases").into_iter().filter(|it| with_message.iter().all(|twin| twin["name"] != it["name"]));
    others.map(|case| (case, false)).chain(with_message.iter().map(|case| (case.clone(), true))).collect()
}

fn is_on_rate(case: &Value) -> bool {
    case["manifest"].as_str().unwrap().contains("\"rps\"")
}

/// The times at which the load begins after a time with none.
fn first_requests(case: &Value) -> Vec<f64> {
    pairs(&case["load"]).array_windows().filter(|[before, _]| before.1 == 0.0).map(|[_, step]| step.0).collect()
}

/// The simulated and the recorded count at each second.
fn compare((case, has_message): &(Value, bool), engine: &str) -> [Vec<u32>; 2] {
    // Where the recording's activator sent no immediate message, a gap of a moment drops it here too.
    let dropped = first_requests(case).into_iter().filter(|&at| !has_message && is_poked_after(case, at));
    let scenario = format!(
        "duration = '{}s'
         load = [{{ shape = 'steps', points = {} }}]
         cold_start.stages = ['{}s']
         fault = {}
         [workload]
         service_time = '{}s'
         concurrency = 10000
         replicas = {}
         arrivals = 'even'
         service_cv = 0
         timeout = '1h'",
        case["duration"],
        steps(&case["load"]),
        case["ready_after"],
        gaps(pairs(&case["gaps"]).into_iter().chain(dropped.map(|at| (at, at + 0.001)))),
        case["service_time"],
        case["initial_replicas"]
    );
    let lab = Lab::new();
    lab.deploy(&scenario, case["manifest"].as_str().unwrap(), &["--engine", engine, "--seeds", "1"]);
    // A recording's first request comes just after the whole second, and that of `flow` exactly on it.
    let is_first_request =
        |at: f64| pairs(&case["pokes"]).iter().any(|poke| poke.0.fract() > 0.0 && poke.0.floor() == at);
    let changes =
        lab.decisions().into_iter().map(|row| (row["t"] + f64::from(is_first_request(row["t"])) / 2.0, row["desired"]));
    [Vec::from_iter(changes), pairs(&case["replicas"])].map(|changes| by_second(case, &changes))
}

fn is_poked_after(case: &Value, at: f64) -> bool {
    pairs(&case["pokes"]).iter().any(|poke| poke.0 == at + 1.0)
}

#[test]
fn on_the_request_rate_every_second_is_as_recorded() {
    let differences = recordings().into_par_iter().filter(|it| is_on_rate(&it.0)).filter_map(|recording| {
        let [ours, real] = compare(&recording, "flow");
        let second = (0..real.len()).find(|&second| ours[second] != real[second])?;
        Some(format!("{} at {second} s: {} for {}", recording.0["name"], ours[second], real[second]))
    });
    assert_eq!(differences.collect::<Vec<_>>(), [""; 0]);
}

fn on_concurrency(engine: &str) -> Vec<(String, [Vec<u32>; 2])> {
    let recordings = recordings().into_par_iter().filter(|it| !is_on_rate(&it.0));
    recordings.map(|recording| (recording.0["name"].to_string(), compare(&recording, engine))).collect()
}

#[test]
fn on_concurrency_the_request_engine_makes_the_recorded_decisions() {
    let (mut same, mut ticks) = (0, 0);
    for (_, [ours, real]) in on_concurrency("request") {
        let agreeing = ours.iter().zip(&real).step_by(2).filter(|(ours, real)| ours == real).count();
        (same, ticks) = (same + agreeing, ticks + real.len().div_ceil(2));
    }
    println!("{same} of {ticks} decisions agree");
    assert!(same as f64 >= 0.995 * ticks as f64);
}

#[test]
fn on_concurrency_the_flow_engine_uses_the_recorded_replica_seconds() {
    for (name, counts) in on_concurrency("flow") {
        let [ours, real] = counts.map(|counts| f64::from(counts.iter().sum::<u32>()));
        println!("{name}: {:+.1}%", 100.0 * (ours / real - 1.0));
        assert_near(ours, real, 0.03);
    }
}

#[test]
fn a_manifest_is_accepted_if_knative_accepts_it() {
    let differences = cases("knative/admission").into_par_iter().filter_map(|case| {
        let finished = Lab::new().write("p.yaml", case["manifest"].as_str().unwrap()).try_run(&["inspect", "p.yaml"]);
        (case["accepted"] != (finished.code == 0)).then(|| format!("{}: {}", case["name"], finished.stderr))
    });
    assert_eq!(differences.collect::<Vec<_>>(), [""; 0]);
}
