//! Compares the two engines on every bundled scenario, on one noisy day at three rates, and on generated worlds and graphs.

use std::path::{Path, PathBuf};

use crate::graphs::Graph;
use crate::lab::{Finished, Lab, Row, project, rows};
use crate::worlds::World;

/// The approximate number of requests to simulate for each scenario, which sets its seeds, from 1 to 80.
const REQUESTS_PER_SCENARIO: f64 = 2e8;
/// The fewest seeds with which a disagreement is blamed on the flow engine.
const ENOUGH_SEEDS: u32 = 6;

const GENERATED_WORLDS: u64 = 200;
const GENERATED_GRAPHS: u64 = 100;

/// For each measure: its name, a factor for display, and the relative and absolute differences that count as agreement.
const TOLERANCES: [(&str, f64, f64, f64); 4] = [
    ("machine_hours", 1.0, 0.03, 0.0),
    ("error_rate", 100.0, 0.15, 0.0005),
    ("reversals", 1.0, 0.25, 3.0),
    ("latency_p99", 1.0, 0.2, 0.0),
];

pub struct Compared {
    pub scenario: String,
    flow: Row,
    request: Row,
    /// Whether `run` warns that the flow engine is unreliable for this scenario.
    warned: bool,
    /// Whether the run has so few requests that `flow` follows each of them.
    is_small: bool,
}

impl Compared {
    /// Each measure as text, and whether it agrees.
    fn cells(&self) -> [(String, bool); 4] {
        TOLERANCES.map(|(measure, factor, relative, absolute)| {
            let [flow, request] = [&self.flow, &self.request].map(|row| row.text(measure).parse().unwrap_or(0.0));
            let agrees = f64::abs(flow - request) <= f64::max(relative * request, absolute);
            (format!("{} / {}", brief(flow * factor), brief(request * factor)), agrees)
        })
    }

    pub fn misses(&self) -> bool {
        self.cells().iter().any(|(_, agrees)| !agrees)
    }
}

fn brief(value: f64) -> String {
    let rounded: f64 = format!("{value:.2e}").parse().unwrap();
    ((rounded * 1e4).round() / 1e4).to_string()
}

pub fn compare_all(reuse: bool) -> Vec<Compared> {
    let lab = Lab::new();
    let mut files: Vec<_> = std::fs::read_dir(project("scenarios")).unwrap().map(|it| it.unwrap().path()).collect();
    files.sort();
    files.extend([8, 80, 800].map(|rate| noisy_day(&lab, rate)));
    files.iter().flat_map(|file| compare(&lab, file, reuse)).collect()
}

/// Writes a day's scenario that needs about twelve replicas at any rate, so that only the requests per sample differ.
fn noisy_day(lab: &Lab, rate: u32) -> PathBuf {
    let (name, rate) = (format!("noisy-day-{rate}.toml"), f64::from(rate));
    let policies = ["cpu-undamped.toml", "cpu.toml", "hpa.yaml"].map(|name| project(&format!("policies/{name}")));
    let scenario = format!(
        "duration = '1d'
         policies = {policies:?}
         load = [{{ shape = 'daily', low = {}, high = {}, noise = {{ sd = 0.05, time = '5m' }} }}]
         workload = {{ capacity = {}, concurrency = 4 }}
         cold_start.stages = [{{ time = '60s' }}]",
        0.5 * rate,
        1.5 * rate,
        rate / 7.0
    );
    lab.write(&name, scenario).path(&name)
}

fn run(lab: &Lab, file: &Path, flags: &[&str]) -> Finished {
    lab.run(&[&["run", file.to_str().unwrap(), "--no-report", "--format", "csv"], flags].concat())
}

fn compare(lab: &Lab, file: &Path, reuse: bool) -> Vec<Compared> {
    let requests: f64 = rows(&run(lab, file, &["--seeds", "1"]).stdout).iter().map(|row| row["offered"]).sum();
    let seeds = (REQUESTS_PER_SCENARIO / requests).clamp(1.0, 80.0).round() as u32;
    let compared = compare_over(lab, file, seeds, reuse);
    if seeds < ENOUGH_SEEDS && compared.iter().any(Compared::misses) {
        compare_over(lab, file, ENOUGH_SEEDS, reuse)
    } else {
        compared
    }
}

fn compare_over(lab: &Lab, file: &Path, seeds: u32, reuse: bool) -> Vec<Compared> {
    let (scenario, seeds) = (file.file_stem().unwrap().to_str().unwrap(), seeds.to_string());
    eprintln!("{scenario}, {seeds} seeds");
    let (run, kept) = (
        |flags: &[&str]| run(lab, file, flags),
        format!("{}/validation/{scenario}-{seeds}", env!("CARGO_TARGET_TMPDIR")),
    );
    let exact = std::fs::read_to_string(format!("{kept}/summary.csv")).ok().filter(|_| reuse);
    let exact = exact.unwrap_or_else(|| run(&["--engine", "request", "--seeds", &seeds, "--out", &kept]).stdout);
    let fluid = run(&["--seeds", &seeds]);
    let pairs = rows(&fluid.stdout).into_iter().zip(rows(&exact));
    let compared = pairs.map(|(flow, request)| {
        let says = |words: &str| {
            let names_policy = |line: &str| line.split([',', ':']).any(|name| name.trim() == flow.text("policy"));
            fluid.stderr.lines().any(|line| line.contains(words) && names_policy(line))
        };
        let is_small = fluid.stderr.contains("each is followed");
        Compared { scenario: scenario.into(), warned: says("flow is only rough"), is_small, flow, request }
    });
    compared.collect()
}

pub fn compare_generated() -> Vec<Compared> {
    let compare = |seed| {
        let world = World::any(seed);
        compare_written(&world.lab(), &format!("generated-{seed}"), world.requests)
    };
    (0..GENERATED_WORLDS).flat_map(compare).collect()
}

pub fn compare_graphs() -> Vec<Compared> {
    let compare = |seed| {
        let (Graph { scenario, policy, services }, lab) = (Graph::new(seed), Lab::new());
        let requests = services.iter().map(|service| 1200.0 * 1.5 * service.rate).sum();
        compare_written(lab.write("s.toml", scenario).write("p.toml", policy), &format!("graph-{seed}"), requests)
    };
    (0..GENERATED_GRAPHS).flat_map(compare).collect()
}

/// Compares the engines on a lab's `s.toml` and `p.toml`, of about `requests` a run. If they miss, they are compared again
/// on more seeds, to rule out chance.
fn compare_written(lab: &Lab, name: &str, requests: f64) -> Vec<Compared> {
    let name = format!("{name}.toml");
    let file = lab.write(&name, format!("policies = ['p.toml']\n{}", lab.read("s.toml"))).path(&name);
    let within = |budget: f64, most| compare_over(lab, &file, ((budget / requests) as u32).clamp(2, most), false);
    let compared = within(4e6, 10);
    if compared.iter().any(Compared::misses) { within(2e7, 40) } else { compared }
}

pub fn summary(rows: &[Compared]) -> String {
    let count = |counts: fn(&Compared) -> bool| rows.iter().filter(|row| counts(row)).count();
    format!(
        "{} of {} agree on all four measures, of which {} are small runs that follow each request in both engines. `run` \
         warns of {} of the {} that miss, and of {} that agree.\n",
        count(|row| !row.misses()),
        rows.len(),
        count(|row| !row.misses() && row.is_small),
        count(|row| row.misses() && row.warned),
        count(Compared::misses),
        count(|row| !row.misses() && row.warned),
    )
}

/// The summary, and a table of the rows that miss.
pub fn table(rows: &[Compared]) -> String {
    let mut table = summary(rows)
        + "\n| Scenario | Policy | Seeds | Machine-hours | Errors (%) | Reversals | p99 (s) | Warned |\n|---|---|--:|--:|--:|--:|--:|---|\n";
    for row in rows.iter().filter(|row| row.misses()) {
        let cells = row.cells().map(|(text, agrees)| if agrees { text } else { format!("**{text}**") }).join(" | ");
        let warned = if row.warned { "yes" } else { "no" };
        table += &format!(
            "| {} | {} | {} | {cells} | {warned} |\n",
            row.scenario,
            row.flow.text("policy"),
            row.flow["seeds"]
        );
    }
    table
}
