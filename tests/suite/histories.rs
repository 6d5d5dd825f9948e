//! The recordings in `tests/histories`: services with known figures under the real HPA.

use std::collections::BTreeMap;

use crate::lab::{Lab, Row, project, rows};

pub fn recording(name: &str, file: &str) -> String {
    project(&format!("tests/histories/{name}/{file}"))
}

/// One of the hidden figures of a recording.
pub fn truth(name: &str, figure: &str) -> f64 {
    known(name)["hidden"][figure].as_f64().unwrap()
}

fn known(name: &str) -> serde_json::Value {
    serde_json::from_str(&std::fs::read_to_string(recording(name, "truth.json")).unwrap()).unwrap()
}

/// The rows of a CSV file by the text in one of its columns.
pub fn by(column: &str, csv: &str) -> BTreeMap<String, Row> {
    rows(csv).into_iter().map(|row| (row.text(column).to_owned(), row)).collect()
}

/// Calibrates into the folder `fit`, given only the history, the policy and the CPU request. Returns what was printed.
pub fn calibrate(lab: &Lab, history: &str, policy: &str, request: f64) -> String {
    let request = format!("scenario.workload.cpu.request={request}");
    lab.run(&["calibrate", history, "-p", policy, "--set", &request, "--no-report", "--out", "fit"]).stdout
}

pub fn calibrate_recording(lab: &Lab, name: &str) -> String {
    calibrate(lab, &recording(name, "history.csv"), &recording(name, "hpa.yaml"), truth(name, "cpu_request"))
}

/// The scores of a scenario on a history, by their measures, and what went to standard error.
pub fn backtest(lab: &Lab, scenario: &str, history: &str, policy: &str) -> (BTreeMap<String, Row>, String) {
    let done =
        lab.run(&["backtest", scenario, history, "-p", policy, "--no-report", "--format", "csv", "--out", "test"]);
    (by("measure", &done.stdout), done.stderr)
}

/// What one of several services did in its run `-b`.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub hours: f64,
    pub errors: f64,
    pub peak: f64,
}

impl Outcome {
    pub fn real(tier: &str) -> Self {
        let measured = &known(&format!("{tier}-b"))["measured"];
        let statuses = measured["statuses"].as_object().or(measured["statuses_with_lead_in"].as_object()).unwrap();
        let all = statuses.values().map(|count| count.as_f64().unwrap()).sum::<f64>();
        let [hours, served, peak] =
            [&measured["replica_hours"], &statuses["200"], &measured["peak_replicas"]].map(|it| it.as_f64().unwrap());
        Self { hours, errors: 1.0 - served / all, peak }
    }

    /// The first `count` services of the results in `out`.
    fn simulated(lab: &Lab, count: usize) -> Vec<Self> {
        let of =
            |row: &Row| Self { hours: row["replica_hours"], errors: row["error_rate"], peak: row["peak_replicas"] };
        rows(&lab.read("out/services.csv"))[..count].iter().map(of).collect()
    }
}

/// Runs the `-b` of `tiers`, each of which calls the next, with the hidden figures.
pub fn with_true_figures(tiers: &[&str], engine: &str) -> Vec<Outcome> {
    let (lab, scenario) = (Lab::new(), recording(&format!("{}-b", tiers[0]), "together.toml"));
    let mut command =
        lab.command(&["run", &scenario, "--engine", engine, "--seeds", "20", "--no-report", "--out", "out"]);
    for tier in tiers {
        command.args(["-p", &recording(&format!("{tier}-b"), "hpa.yaml")]);
        // A run of so few requests is otherwise left to `request`.
        command.args([
            "--set",
            &format!("scenario.service.{tier}-b.metrics.noise={}", engine == "request" || tiers.len() == 1),
        ]);
    }
    assert!(command.output().unwrap().status.success());
    Outcome::simulated(&lab, tiers.len())
}

/// Calibrates the `-a` of `tiers`, the last first, and predicts their `-b`.
pub fn calibrated_tiers(tiers: &[&str]) -> Vec<Outcome> {
    let (lab, mut callee, mut policies) = (Lab::new(), Vec::new(), Vec::new());
    for tier in tiers.iter().rev() {
        let [history, policy] = ["history.csv", "hpa.yaml"].map(|file| recording(&format!("{tier}-a"), file));
        lab.run(&[&["calibrate", &history, "-p", &policy, "--no-report", "--out", tier], &callee[..]].concat());
        callee = vec!["--calls", tier];
        policies.push(format!("--policy={tier}-a={}", recording(&format!("{tier}-b"), "hpa.yaml")));
    }
    let (scenario, history) =
        (format!("{}/scenario.toml", tiers[0]), recording(&format!("{}-b", tiers[0]), "history.csv"));
    let policies = Vec::from_iter(policies.iter().map(String::as_str));
    lab.run(&[&["backtest", &scenario, &history, "--no-report", "--out", "out"], &policies[..]].concat());
    Outcome::simulated(&lab, tiers.len())
}
