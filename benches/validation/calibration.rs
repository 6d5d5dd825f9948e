//! Measures `calibrate` and `backtest` on recordings, on public runs of Flink, and on generated worlds.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Instant;

use rayon::prelude::*;

use crate::generate::Dice;
use crate::histories::{
    Outcome, backtest, by, calibrate, calibrate_recording, calibrated_tiers, recording, truth, with_true_figures,
};
use crate::lab::{Lab, project};
use crate::monitoring::{self, Cpu, SERVICE_COLUMNS};

const WORLDS: u64 = 100;
/// The estimators were developed on the worlds of lower seeds.
const FIRST_SEED: u64 = 3000;

pub fn recordings() -> String {
    let mut figures = String::from("| Fitted on | Figure | True | Fitted | 90% range |\n|---|---|--:|--:|--:|\n");
    let mut predictions = String::from(
        "| Predicting | Scenario | Replica-hours | Errors (%) | Reversals | Peak |\n|---|---|--:|--:|--:|--:|\n",
    );
    for name in ["plain", "slow-start"] {
        let (lab, [a, b]) = (Lab::new(), ["a", "b"].map(|run| format!("{name}-{run}")));
        calibrate_recording(&lab, &a);
        let fit = by("key", &lab.read("fit/fit.csv"));
        for (key, hidden) in [
            ("workload.cpu.per_request", "cpu_per_request"),
            ("workload.cpu.idle", "cpu_idle"),
            ("cold_start", "cold_start_median"),
            ("workload.capacity", "capacity"),
        ] {
            let [value, low, high] = ["value", "low", "high"].map(|column| fit[key][column]);
            writeln!(figures, "| `{a}` | `{key}` | {} | {value} | {low} to {high} |", truth(&a, hidden)).unwrap();
        }
        for (label, scenario, column) in [
            ("(real)", "fit/scenario.toml".to_owned(), "real"),
            ("calibrated", "fit/scenario.toml".to_owned(), "simulated"),
            ("true figures", recording(&b, "true.toml"), "simulated"),
        ] {
            let (scores, _) = backtest(&lab, &scenario, &recording(&b, "history.csv"), &recording(&b, "hpa.yaml"));
            let [hours, errors, reversals, peak] =
                ["replica_hours", "error_rate", "reversals", "peak_replicas"].map(|measure| scores[measure][column]);
            writeln!(
                predictions,
                "| `{b}` | {label} | {hours:.2} | {:.2} | {reversals:.1} | {peak:.1} |",
                100.0 * errors
            )
            .unwrap();
        }
    }
    format!("{figures}\n{predictions}")
}

pub fn dependencies() -> String {
    let mut table = String::from("| Service | Scenario | Replica-hours | Errors (%) | Peak |\n|---|---|--:|--:|--:|\n");
    for tiers in [&["shared-db"][..], &["chain-front", "chain-back"]] {
        let real = tiers.iter().map(|tier| Outcome::real(tier)).collect();
        let [flow, request] = ["flow", "request"].map(|engine| with_true_figures(tiers, engine));
        let all = [
            ("(real)", real),
            ("true figures, `flow`", flow),
            ("true figures, `request`", request),
            ("calibrated", calibrated_tiers(tiers)),
        ];
        for (index, tier) in tiers.iter().enumerate() {
            for (label, outcomes) in &all {
                let Outcome { hours, errors, peak } = outcomes[index];
                writeln!(table, "| `{tier}-b` | {label} | {hours:.2} | {:.2} | {peak:.1} |", 100.0 * errors).unwrap();
            }
        }
    }
    table
}

/// Needs the public runs, in the folder that `SCALESIM_REFERENCE` names.
pub fn flink() -> String {
    let reference = std::env::var("SCALESIM_REFERENCE").unwrap_or_else(|_| project("../shared"));
    let file = |name: String| format!("{reference}/data/histories/flink-nexmark/{name}");
    let mut table = String::from(
        "| Job | Target | Count's error | Naive count's | Replica-hours | Largest backlog (millions), real / simulated | Warned |\n\
         |---|--:|--:|--:|--:|--:|---|\n",
    );
    let mut all = Vec::new();
    for job in ["first-q1", "first-q3", "first-q11", "second-q1", "second-q3", "second-q11"] {
        let (lab, inputs) =
            (Lab::new(), |target| [format!("{job}-{target}/history.csv"), format!("hpa-{target}.yaml")].map(file));
        calibrate(&lab, &inputs(70)[0], &inputs(70)[1], 0.5);
        for target in [50, 90] {
            let (scores, notes) = backtest(&lab, "fit/scenario.toml", &inputs(target)[0], &inputs(target)[1]);
            let [count, naive] = ["count_error", "naive_count_error"].map(|measure| scores[measure]["simulated"]);
            let (hours, backlog) = (100.0 * scores["replica_hours"]["error"], &scores["max_backlog"]);
            let ([real, simulated], warned) =
                (["real", "simulated"].map(|it| backlog[it] / 1e6), notes.contains("may stall"));
            let warned = if warned { "yes" } else { "" };
            writeln!(
                table,
                "| {job} | {target}% | {count:.2} | {naive:.2} | {hours:+.0}% | {real:.0} / {simulated:.0} | {warned} |"
            )
            .unwrap();
            all.push([count, naive, hours.abs()]);
        }
    }
    let [count, naive, hours] =
        [0, 1, 2].map(|column| all.iter().map(|run| run[column]).sum::<f64>() / all.len() as f64);
    format!(
        "The count's mean error is {count:.2} replicas, where the naive count's is {naive:.2}. Replica-hours are {hours:.0}% \
         off on average.\n\n{table}"
    )
}

/// A service, a queue or a stream job of 100 minutes, with its true figures by their keys in `fit.csv`.
struct World {
    history: String,
    policy: String,
    truth: BTreeMap<&'static str, f64>,
}

impl World {
    fn record(seed: u64) -> Self {
        let mut dice = Dice::new(seed);
        let mut between = |low: f64, high: f64| low * (high / low).powf(f64::from(dice.upto(1000)) / 1000.0);
        let (capacity, replicas, cold_start) = (between(8.0, 120.0), between(4.0, 16.0), between(15.0, 150.0).round());
        let (idle, flat_out, p95, pause) =
            (between(0.02, 0.25), between(0.95, 1.5), between(1.05, 1.6), between(10.0, 60.0).round());
        let (delay, burn) = (between(1.0, 40.0).round(), (between(0.3, 0.9), between(60.0, 200.0).round()));
        let cpu = Cpu {
            idle,
            per_request: (flat_out - idle) / capacity,
            startup: dice.pick(&[(0.0, 0.0), (0.0, 0.0), burn]),
        };
        let (kind, percent) =
            (dice.pick(&["service", "service", "service", "service", "queue", "stream"]), dice.pick(&[50, 60, 70]));
        let (slots, places, window) =
            (dice.pick(&[1.0, 2.0, 4.0, 8.0, 16.0]), dice.pick(&[2.0, 4.0, 4.0, 8.0]), dice.pick(&[15.0, 30.0, 60.0]));
        let rate = replicas * (f64::from(percent) / 100.0 - idle) / cpu.per_request;
        // A sine this slow never overloads the service, and the steps do.
        let sine = format!("{{ shape = 'sine', low = {}, high = {}, period = '50m' }}", 0.6 * rate, 1.2 * rate);
        let steps = [(0, 0.5), (14, 1.6), (26, 0.8), (42, 0.5), (56, 1.4), (68, 0.7), (88, 1.1)];
        let steps = steps
            .map(|(minute, share)| format!("['{}s', {}]", 60 * minute + dice.upto(59).min(60 * minute), share * rate));
        let steps = format!("{{ shape = 'steps', points = [{}] }}", steps.join(", "));
        let load = dice.pick(&[sine, steps.clone(), steps]);
        let own = match kind {
            "service" => format!("queue = {}, service_cv = {}", slots * places, dice.pick(&[0.5, 1.0, 1.0, 1.3])),
            "queue" => "kind = 'queue'".into(),
            _ => format!("kind = 'stream', state = {{ rescale = 'restart', overhead = '{pause}s' }}"),
        };
        let scenario = format!(
            "duration = '100m'
            load = {load}
            workload = {{ capacity = {capacity}, concurrency = {slots}, cpu = {}, {own} }}
            cold_start.stages = [{{ time = {{ median = '{cold_start}s', p95 = '{:.1}s' }} }}]
            metrics = {{ interval = '{window}s', delay = '{delay}s', offset = '{}s' }}",
            cpu.table(),
            p95 * cold_start,
            (-delay).rem_euclid(15.0),
        );
        let policy = monitoring::hpa(percent, 2);
        let intervals =
            monitoring::record(&scenario, &policy, cpu, &["--engine", "request", "--seed", &seed.to_string()]);
        let (step, averaged) = dice.pick(&[(15, 15), (15, 60), (30, 60), (60, 60)]);
        let columns = if kind == "service" {
            &SERVICE_COLUMNS[..]
        } else {
            &["desired", "replicas", "ready", "backlog", "cpu_cores"]
        };
        let mut truth = BTreeMap::from([
            ("workload.capacity", capacity),
            ("workload.service_time", slots / capacity),
            ("workload.queue", slots * places),
            ("workload.cpu.idle", idle),
            ("workload.cpu.per_request", cpu.per_request),
            ("workload.cpu.startup.extra", cpu.startup.0),
            ("workload.cpu.startup.time", cpu.startup.1),
            ("workload.state.overhead", if kind == "stream" { pause } else { 0.0 }),
            ("cold_start", cold_start),
            ("cold_start.p95", p95 * cold_start),
            ("metrics.window", window),
            ("metrics.delay", delay),
        ]);
        truth.retain(|&key, _| key != "workload.cpu.startup.time" || cpu.startup.0 > 0.0);
        Self { history: monitoring::history(&intervals, step, averaged, columns), policy, truth }
    }
}

pub fn coverage() -> String {
    let calibrated = |seed: u64| {
        let (world, lab) = (World::record(seed), Lab::new());
        lab.write("h.csv", &world.history).write("p.toml", &world.policy);
        let flags = [
            "--set",
            "scenario.workload.cpu.request=1",
            "--no-report",
            "--seeds",
            "1",
            "--format",
            "csv",
            "--out",
            "fit",
        ];
        let done = lab.try_run(&[&["calibrate", "h.csv", "-p", "p.toml"], &flags[..]].concat());
        (done.code == 0).then(|| (by("key", &done.stdout), world.truth))
    };
    let fits: Vec<_> = (FIRST_SEED..FIRST_SEED + WORLDS).into_par_iter().filter_map(calibrated).collect();
    let mut results = BTreeMap::<(&str, &str), Vec<(bool, f64)>>::new();
    for (fit, truth) in &fits {
        for (key, row, truth) in truth.iter().filter_map(|(&key, &truth)| Some((key, fit.get(key)?, truth))) {
            let result = ((row["low"]..=row["high"]).contains(&truth), (row["value"] - truth).abs() / truth.max(1e-9));
            results.entry((key, row.text("source"))).or_default().push(result);
        }
    }
    let mut table = String::from("| Figure | Source | Worlds | In the range | Median error |\n|---|---|--:|--:|--:|\n");
    for ((key, source), results) in &mut results {
        results.sort_by(|a, b| a.1.total_cmp(&b.1));
        let (inside, error) = (results.iter().filter(|it| it.0).count(), 100.0 * results[results.len() / 2].1);
        // The error of a figure that is truly zero has no size.
        let error = if error < 1e6 { format!("{error:.1}%") } else { String::new() };
        writeln!(table, "| `{key}` | {source} | {} | {inside} | {error} |", results.len()).unwrap();
    }
    let (inside, figures) = (results.values().flatten().filter(|it| it.0).count(), results.values().flatten().count());
    format!(
        "The true value lies in the stated 90% range for {inside} of {figures} figures ({:.0}%). {} of {WORLDS} histories were \
         refused.\n\n{table}",
        100.0 * inside as f64 / figures as f64,
        WORLDS as usize - fits.len()
    )
}

/// Times the calibration of a week at one minute, whose load has noise and bursts that overload the service.
pub fn week() -> String {
    let (cpu, policy) = (Cpu { idle: 0.1, per_request: 0.01, startup: (0.5, 120.0) }, monitoring::hpa(60, 2));
    let scenario = format!(
        "duration = '1d'
        load = [
            {{ shape = 'daily', low = 300, high = 1500, noise = {{ sd = 0.05, time = '3m' }} }},
            {{ shape = 'bursts', rate = 700, every = '6h', lasts = '4m' }},
        ]
        workload = {{ capacity = 100, concurrency = 8, cpu = {} }}
        cold_start.stages = [{{ time = {{ median = '75s', p95 = '110s' }} }}]",
        cpu.table()
    );
    // A timeline of a whole week would have rows that are over a minute apart.
    let days =
        (1..=7).flat_map(|seed: u32| monitoring::record(&scenario, &policy, cpu, &["--seed", &seed.to_string()]));
    let lab = Lab::new();
    lab.write("h.csv", monitoring::history(&Vec::from_iter(days), 60, 60, &SERVICE_COLUMNS)).write("p.toml", &policy);
    let [(seconds, on_one), (_, on_four)] = ["1", "4"].map(|jobs| {
        let (request, start) = ("scenario.workload.cpu.request=1", Instant::now());
        let done = lab.run(&["calibrate", "h.csv", "-p", "p.toml", "--set", request, "--jobs", jobs, "--out", "fit"]);
        (start.elapsed().as_secs_f64(), [done.stdout, lab.read("fit/scenario.toml"), lab.read("fit/backtest.csv")])
    });
    let bytes = if on_one == on_four { "the same" } else { "different" };
    format!(
        "A week at one minute takes {seconds:.0} s on one thread, with its report. Four threads give {bytes} bytes.\n"
    )
}
