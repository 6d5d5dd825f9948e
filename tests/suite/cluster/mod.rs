//! Services that share node pools, zones, and the loss of machines.

mod files;
mod lessons;
mod losses;
mod node_types;
mod placement;
mod properties;

use std::collections::BTreeMap;

use crate::histories::by;
use crate::lab::{Lab, Row, rows};

/// A policy under which every service keeps its count.
const NO_POLICY: &str = "[service]";

struct Run {
    lab: Lab,
    total: Row,
}

impl Run {
    #[track_caller]
    fn new(scenario: &str, policy: &str) -> Self {
        Self::with(scenario, policy, "", &[])
    }

    /// `manifest` is saved as `m.yaml`, for the policy to name.
    #[track_caller]
    fn with(scenario: &str, policy: &str, manifest: &str, flags: &[&str]) -> Self {
        let lab = Lab::new();
        let total = lab.write("m.yaml", manifest).simulate(scenario, policy, &[&["--seeds", "1"], flags].concat());
        Self { lab, total }
    }

    fn services(&self) -> BTreeMap<String, Row> {
        by("service", &self.lab.read("out/services.csv"))
    }

    fn node_rows(&self) -> Vec<Row> {
        rows(&self.lab.read("out/nodes/s/p.csv"))
    }

    /// The ready nodes at a time, by the value of a column, as in `a=2 b=1`.
    fn ready_by(&self, column: &str, seconds: f64) -> String {
        let (rows, mut latest, mut sums) = (self.node_rows(), BTreeMap::new(), BTreeMap::<&str, f64>::new());
        for row in rows.iter().filter(|row| row["t"] <= seconds) {
            latest.insert(["pool", "type", "spot", "zone"].map(|key| row.text(key)), row);
        }
        latest.values().for_each(|row| *sums.entry(row.text(column)).or_default() += row["ready"]);
        Vec::from_iter(sums.iter().filter(|(_, sum)| **sum > 0.0).map(|(key, sum)| format!("{key}={sum}"))).join(" ")
    }
}

/// A named service with nothing random in it, whose pods each serve 100 requests a second and start in 10 s.
fn service(name: &str, replicas: u32, cores: f64, more: &str) -> String {
    format!(
        "[service.{name}]
         load = {{ shape = 'constant', rate = 1 }}
         cold_start.stages = ['10s']
         workload = {{ capacity = 100, replicas = {replicas}, cpu.request = {cores}, memory.request = '{}GiB' }}
         {more}
        ",
        4.0 * cores
    )
}

/// The policy of a service that has `before` replicas, and `after` from the tenth minute.
fn stepping(name: &str, [before, after]: [u32; 2], more: &str) -> String {
    let script = format!("fn recommend(seen, params) {{ if seen.now < 600.0 {{ {before} }} else {{ {after} }} }}");
    format!("[service.{name}]\nmin = 0\nmax = 1000\nrule = [{{ kind = 'script', source = '{script}' }}]\n{more}\n")
}
