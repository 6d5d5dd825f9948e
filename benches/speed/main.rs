//! Speed, as ratios of CPU time within one run: machines vary too much for absolute figures to compare.

mod baseline;
mod files;

use std::hint::black_box;

use cpu_time::ProcessTime;
use scalesim::{Engine, Measure, Policy, Scenario};

use files::Files;

/// The least CPU time, in seconds, that one call took over several rounds.
fn cost(mut work: impl FnMut(u64)) -> f64 {
    let round = |_| {
        let (start, mut calls) = (ProcessTime::now(), 0);
        while start.elapsed().as_secs_f64() < 0.3 {
            work(calls);
            calls += 1;
        }
        start.elapsed().as_secs_f64() / calls as f64
    };
    (0..5).map(round).fold(f64::INFINITY, f64::min)
}

fn run_cost(scenario: &Scenario, policy: &Policy, engine: Engine) -> f64 {
    cost(|seed| _ = black_box(scalesim::run(scenario, policy, engine, seed)))
}

/// The most memory that this process has held, where the system says.
fn peak_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim().into()
}

fn main() {
    let files = Files::new();
    let policy = files.policy();
    let flow = |scenario: &Scenario| run_cost(scenario, &policy, Engine::Flow);

    let bare = cost(|_| _ = black_box(baseline::count(black_box(&files.minutes))));
    let fortnight = flow(&files.traced(1.0));
    println!("bare counting loop        {:>9.0} days per CPU-second", 14.0 / bare);
    println!("flow                      {:>9.0} days per CPU-second, {:.3} of it", 14.0 / fortnight, bare / fortnight);

    let month = flow(&files.daily(30));
    let before = peak_memory();
    println!("10x the duration          {:>9.2} x the time", flow(&files.daily(300)) / month);
    println!("peak memory               {before} before it, {} after", peak_memory());
    println!("1,000x rate and capacity  {:>9.2} x the time", flow(&files.traced(1000.0)) / fortnight);
    println!("10,000 replicas for 10    {:>9.2} x the time", flow(&files.steady(10_000)) / flow(&files.steady(10)));

    let crowded = files.crowded();
    let requests = scalesim::run(&crowded, &policy, Engine::Request, 1).unwrap()[Measure::Offered].unwrap();
    let rate = requests / run_cost(&crowded, &policy, Engine::Request);
    println!("request, 1,000 replicas   {:>9.2} million requests per CPU-second", rate / 1e6);

    let sweep = |threads| (0..3).map(|_| files.sweep(threads)).fold(f64::INFINITY, f64::min);
    println!("two threads for one       {:>9.2} x the speed", sweep("1") / sweep("2"));
}
