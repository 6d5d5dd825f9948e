//! KEDA against recordings of the code of version 2.20.2. `docs/model/validation.md` says how they were made.

use rayon::prelude::*;
use serde_json::Value;

use crate::lab::Lab;
use crate::recorded::{by_second, cases, gaps, pairs, steps};

/// The first second at which the simulated count is not the recorded one.
fn first_difference(case: &Value) -> Option<String> {
    let scenario = format!(
        "start = {}
         duration = '{}s'
         load = [{{ shape = 'steps', points = {} }}]
         cold_start.stages = ['{}s']
         fault = {}
         workload = {{ capacity = 1000, replicas = {}, arrivals = 'even', service_cv = 0 }}
         [metrics]
         interval = '1s'
         window = '1s'
         names = {{ requests_per_second = 'rate', writes_per_second = {{ signal = 'rate', scale = 0.25 }} }}",
        case["start"],
        case["duration"],
        steps(&case["load"]),
        case["ready_after"],
        gaps(pairs(&case["gaps"])),
        case["initial_replicas"]
    );
    let policy = format!(
        "manifest = 'm.yaml'\ncontroller = {{ poll_offset = '{}s', gap = {} }}",
        case["poll_offset"], case["gap"]
    );
    let lab = Lab::new();
    lab.write("m.yaml", case["manifest"].as_str().unwrap()).simulate(&scenario, &policy, &[]);
    let changes = Vec::from_iter(lab.decisions().into_iter().map(|row| (row["t"], row["desired"])));
    let [ours, real] = [changes, pairs(&case["replicas"])].map(|changes| by_second(case, &changes));
    let second = (0..real.len()).find(|&second| ours[second] != real[second])?;
    Some(format!("{} at {second} s: {} for {}", case["name"], ours[second], real[second]))
}

#[test]
fn a_scaled_object_has_the_recorded_count_at_every_second() {
    let (racy, others): (Vec<_>, Vec<_>) = cases("keda/scaled-objects").into_iter().partition(|it| it["racy"] == true);
    let differences = |cases: &[Value]| cases.par_iter().filter_map(first_difference).collect::<Vec<_>>();
    println!("of {} cases in which KEDA's threads race, these differ: {:?}", racy.len(), differences(&racy));
    assert_eq!((differences(&others), others.len()), (vec![], 88));
}

/// A request log with each message just before the end of the second that completes it.
fn messages(case: &Value) -> String {
    let (load, mut total, mut log) = (pairs(&case["load"]), 0.0, String::from("time\n2026-01-04T23:59:59Z\n"));
    for second in 0..case["duration"].as_u64().unwrap() {
        let before: f64 = total;
        total += load[load.partition_point(|step| step.0 <= second as f64) - 1].1;
        log += &format!("2026-01-05T00:{:02}:{:02}.999Z\n", second / 60, second % 60)
            .repeat((total.floor() - before.floor()) as usize);
    }
    // A row before the run and a row after it make the log cover the whole run.
    log + "2026-01-05T01:00:00Z\n"
}

/// The polls at which the simulation creates another number of jobs than KEDA did, and the number of polls.
fn differing_polls(case: &Value) -> (Vec<String>, usize) {
    let signal = if case["in_flight"] == true { "concurrency" } else { "backlog" };
    let scenario = format!(
        "duration = '{}s'
         load = [{{ shape = 'trace', file = 'messages.csv', values = 'one-per-row', step = '1s', from = '2026-01-05T00:00:00Z' }}]
         cold_start.stages = ['{}s']
         fault = {}
         workload = {{ kind = 'queue', service_time = '{}s', concurrency = 1, service_cv = 0 }}
         [metrics]
         interval = '1s'
         window = '0s'
         names = {{ queue_length = '{signal}', half_queue_length = {{ signal = '{signal}', scale = 0.5 }} }}",
        case["duration"],
        case["ready_after"],
        gaps(pairs(&case["gaps"])),
        case["work"]
    );
    let lab = Lab::new();
    lab.write("messages.csv", messages(case)).deploy(&scenario, case["manifest"].as_str().unwrap(), &["--seeds", "1"]);
    let (decisions, polls) = (lab.decisions(), case["polls"].as_array().unwrap());
    let difference = |poll: &Value| {
        let decision = decisions.iter().find(|row| poll[0].as_f64() == Some(row["t"]));
        let created = decision.map_or(0.0, |row| row["desired"] - row["current"]);
        (poll[5].as_f64() != Some(created)).then(|| format!("{}: {created} for {poll}", case["name"]))
    };
    (polls.iter().filter_map(difference).take(1).collect(), polls.len())
}

#[test]
fn a_scaled_job_creates_the_recorded_jobs_at_every_poll() {
    let (differences, polls): (Vec<_>, Vec<_>) = cases("keda/scaled-jobs").par_iter().map(differing_polls).unzip();
    assert_eq!((differences.concat(), polls.iter().sum()), (vec![], 1979));
}
