//! Services that call each other.

mod files;
mod lessons;
mod limits;
mod properties;
mod recorded;
mod stream_jobs;
mod studies;
mod theory;

use std::collections::BTreeMap;

use crate::histories::by;
use crate::lab::{Lab, Row};

const ENGINES: [&str; 2] = ["flow", "request"];

/// A policy under which every service keeps its count.
const NO_POLICY: &str = "[service]";

struct Run {
    total: Row,
    services: BTreeMap<String, Row>,
}

#[track_caller]
fn run(scenario: &str, policy: &str, engine: &str) -> Run {
    let lab = Lab::new();
    let total = lab.simulate(scenario, policy, &["--engine", engine, "--seeds", "1", "--no-report"]);
    Run { total, services: by("service", &lab.read("out/services.csv")) }
}

/// One replica with `slots`, whose queue is never full. `more` has further lines of its table.
fn service(name: &str, slots: u32, millis: f64, more: &str) -> String {
    format!(
        "[service.{name}]
         workload.replicas = 1
         workload.concurrency = {slots}
         workload.service_time = '{millis}ms'
         workload.queue = 100000
         {more}
        "
    )
}

fn constant(rate: f64) -> String {
    format!("load = {{ shape = 'constant', rate = {rate} }}\n")
}
