//! Speed, as ratios of CPU time within one run: machines vary too much for absolute figures to compare.

#![expect(clippy::disallowed_methods, reason = "generated input need not be the same to the last bit on every system")]

mod baseline;
mod files;
mod peers;

use std::hint::black_box;

use cpu_time::ProcessTime;
use scalesim::{Engine, Measure, Policy, Scenario};

use files::Files;

type Work<'a> = &'a dyn Fn(u64);

/// The least CPU time, in seconds, of one call of each function. The calls alternate, so that a busy machine slows
/// both.
fn costs(pair: [Work<'_>; 2]) -> [f64; 2] {
    let cost = |work: Work<'_>| {
        let (start, mut calls) = (ProcessTime::now(), 0);
        while start.elapsed().as_secs_f64() < 0.2 {
            work(calls);
            calls += 1;
        }
        start.elapsed().as_secs_f64() / calls as f64
    };
    least(9, || pair.map(cost))
}

fn least(rounds: u32, round: impl Fn() -> [f64; 2]) -> [f64; 2] {
    (0..rounds).map(|_| round()).fold([f64::INFINITY; 2], |a, b| [a[0].min(b[0]), a[1].min(b[1])])
}

/// The peak memory use of this process, if the system reports it.
fn peak_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim().into()
}

fn main() {
    let files = Files::new();
    let policy = files.policy();
    let run = |scenario: &Scenario, engine, seed| _ = black_box(scalesim::run(scenario, &policy, engine, seed));
    let against = |first: Scenario, second: Scenario| {
        let [first, second] =
            costs([&|seed| run(&first, Engine::Flow, seed), &|seed| run(&second, Engine::Flow, seed)]);
        first / second
    };

    let fortnight = files.traced(1.0);
    let count = |_| _ = black_box(baseline::count(black_box(&files.minutes)));
    let [bare, flow] = costs([&count, &|seed| run(&fortnight, Engine::Flow, seed)]);
    println!("bare counting loop        {:>9.0} days per CPU-second", 14.0 / bare);
    println!("flow                      {:>9.0} days per CPU-second, {:.3} of it", 14.0 / flow, bare / flow);
    for (name, scenario) in [("with no noise", files.noiseless()), ("on a steady load", files.steady(50))] {
        let [bare, flow] = costs([&count, &|seed| run(&scenario, Engine::Flow, seed)]);
        println!("{name:<25} {:>9.0} days per CPU-second, {:.3} of it", 14.0 / flow, bare / flow);
    }

    run(&files.daily(30), Engine::Flow, 0);
    let before = peak_memory();
    println!("10x the duration          {:>9.2} x the time", against(files.daily(300), files.daily(30)));
    println!("peak memory               {before} before it, {} after", peak_memory());
    println!("1,000x rate and capacity  {:>9.2} x the time", against(files.traced(1000.0), fortnight));
    println!("10,000 replicas for 10    {:>9.2} x the time", against(files.steady(10_000), files.steady(10)));

    let busy = files.policy_at(0.85);
    let ratio = |pairs: [(Scenario, Policy); 2]| {
        let run = |(scenario, policy): &(Scenario, Policy), seed| {
            _ = black_box(scalesim::run(scenario, policy, Engine::Flow, seed).unwrap())
        };
        let [first, second] = costs([&|seed| run(&pairs[0], seed), &|seed| run(&pairs[1], seed)]);
        first / second
    };
    for backoff in ["100ms", "1s"] {
        let cost = ratio([files.retrying(backoff), files.traced(1.0)].map(|scenario| (scenario, busy.clone())));
        println!("{:<25} {cost:>9.2} x the time without, at a target of 0.85", format!("retries after {backoff}"));
    }
    for (name, fan_out) in [("10 unconnected services", 0), ("a chain of 10", 1), ("a tree of 10", 3)] {
        println!(
            "{name:<25} {:>9.2} x the time of 10 runs of one",
            ratio([files.graph(10, fan_out), files.graph(1, 0)]) / 10.0
        );
    }
    println!(
        "a tree of 100             {:>9.2} x the time of a tree of 10",
        ratio([files.graph(100, 3), files.graph(10, 3)])
    );

    for kind in ["cluster-autoscaler", "consolidating"] {
        let day = |(scenario, policy): (Scenario, Policy)| {
            let start = ProcessTime::now();
            let measures = scalesim::run(&scenario, &policy, Engine::Flow, 1).unwrap();
            let means = [Measure::ReplicaHours, Measure::MachineHours].map(|hours| measures[hours].unwrap() / 24.0);
            (start.elapsed().as_secs_f64(), means)
        };
        let [(small, [pods, nodes]), (large, _)] = [50, 500].map(|pods| day(files.cluster(pods, kind)));
        println!("{kind:<25} {small:>9.2} CPU-seconds for a day of {pods:.0} pods on {nodes:.0} nodes");
        println!("10x the pods              {:>9.2} x the time", large / small);
    }

    let simpy = peers::simpy();
    for balancer in ["round-robin", "least-busy"] {
        let crowded = files.crowded(balancer);
        let requests = scalesim::run(&crowded, &policy, Engine::Request, 1).unwrap()[Measure::Offered].unwrap();
        let peer = |seed| _ = black_box(peers::simcore(requests as u32, seed));
        let [ours, simcore] = costs([&|seed| run(&crowded, Engine::Request, seed), &peer]).map(|cost| requests / cost);
        println!("request, {balancer:<16} {:>9.3} million requests per CPU-second", ours / 1e6);
        for (name, rate) in [("simcore", Some(simcore)), ("SimPy", simpy)] {
            match rate {
                Some(rate) => println!("{name:<25} {:>9.3} million, and we do {:.2} x that", rate / 1e6, ours / rate),
                None => println!("{name:<25} is not installed: `pip install simpy`"),
            }
        }
    }

    let [limits, all] = least(3, || [&["--budget", "0"][..], &[]].map(|flags| files.stress(flags)));
    println!("stress of a week          {limits:>9.2} CPU-seconds for the limits, and {all:.2} with the bad days");

    let [moved, all] = files.serve().map(|seconds| 1000.0 * seconds);
    let runs = moved / (500.0 * flow);
    println!(
        "serve, on a week          {moved:>9.0} ms for a moved control ({runs:.1} plain runs), and {all:.0} for ten seeds"
    );

    let [one, two] = least(7, || ["1", "2"].map(|threads| files.sweep(threads)));
    println!("two threads for one       {:>9.2} x the speed", one / two);
}
