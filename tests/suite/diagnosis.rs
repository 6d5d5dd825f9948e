//! Tests of diagnosis: verdicts, the causes of failures and the uses of machine-hours.

use crate::generate::Dice;
use crate::lab::{Lab, Row, assert_near, clockwork, fixed, project, rows};

/// Each line has a bundled scenario, the policy that shows its lesson, and the expected verdict. If the policy's target
/// is in requests or in seconds, the line ends with the target to use at ten times the rate.
const LESSONS: &str = "
    backlog-spike backlog-spike/doubling.toml tracking 10000
    brief-dips cpu-cooldown.toml tracking
    bursty-load cpu.toml tracking
    costlier-requests rate.toml wrong-signal 600
    crash-loop crash-loop/cpu.toml wrong-signal
    few-requests cpu-undamped.toml noise
    flapping flapping/textbook.toml self-induced
    flapping flapping/window.toml steady
    full-cluster nodes/autoscaler.toml tracking
    hpa-pinned hpa-pinned/request-500m.yaml tracking
    hpa-startup-cpu hpa-startup-cpu/release-patient.toml steady
    hpa-unready hpa-unready/cpu-after-release.toml wrong-signal
    idle-baseline idle-baseline/target-25.toml runaway
    io-bound cpu.toml wrong-signal
    job-daily-swing stream/follow.toml tracking
    job-large-state stream/follow.toml self-induced
    job-spikes stream/follow.toml tracking
    job-tight-budget stream/follow.toml tracking
    lag-cycle lag-cycle/backlog.toml self-induced 100000
    latency-signal latency-signal/latency.toml self-induced 10ms
    long-jobs long-jobs/youngest.toml noise
    many-small-steps many-small-steps/ten-up.toml steady
    missing-metrics missing-metrics/zero.toml wrong-signal
    node-churn nodes/autoscaler.toml tracking
    outage-in-the-trough cpu.toml tracking
    outage-retirement outage-retirement/terminate.toml ratchet
    outage-scale-in cpu.toml ratchet
    platforms hpa.yaml tracking
    replacement-cascade replacement-cascade/terminate.toml ratchet
    replacements-never-ready replacement-cascade/terminate.toml ratchet
    rescale-spiral rescale-spiral/reactive.toml self-induced
    retry-storm cpu.toml tracking
    runtime-micro-batch stream/catch-up.toml tracking
    runtime-migrate stream/catch-up.toml tracking
    runtime-restart stream/catch-up.toml tracking
    scale-down-stall scale-down-stall/cpu.toml self-induced
    singleton singleton/recreate.toml steady
    skewed-fleet cpu.toml skew
    slow-dependency cpu.toml ratchet
    slow-start slow-start/aggressive.toml self-induced
    sticky-connections cpu.toml skew
    spot-reclaim spot-reclaim/no-budget.toml steady
    stranded-rollout stranded-rollout/retire-first.toml ratchet
    tenfold-step cpu.toml tracking
    transcoder-outage transcoder-outage/unguarded.toml ratchet
    two-controllers two-controllers/shared.toml wrong-signal
    vertical-fights-horizontal vertical-fights-horizontal/utilization.toml self-induced
    zone-loss zone-loss/target-80.toml steady";

const SAME: &str = "policy.description=same";

/// Rewrites a scenario to have ten times the requests, each a tenth of the work, so that it needs the same fleet.
fn tenfold(scenario: &str) -> String {
    let mut file: toml::Table = scenario.parse().unwrap();
    let mut workload = file["workload"].as_table().unwrap().clone();
    let scale = |value: &mut toml::Value, by: f64| {
        *value = (value.as_float().or(value.as_integer().map(|it| it as f64)).unwrap() * by).into()
    };
    for part in file["load"].as_array_mut().unwrap() {
        for (key, value) in part.as_table_mut().unwrap() {
            match key.as_str() {
                "rate" | "low" | "high" | "from" | "to" => scale(value, 10.0),
                "points" => value.as_array_mut().unwrap().iter_mut().for_each(|point| scale(&mut point[1], 10.0)),
                _ => {}
            }
        }
    }
    match workload.get_mut("capacity") {
        Some(capacity) => scale(capacity, 10.0),
        None => {
            _ = workload.insert("service_time".into(), workload["service_time"].as_str().map(tenth).unwrap().into())
        }
    }
    workload.get_mut("cpu").and_then(|cpu| cpu.get_mut("per_request")).into_iter().for_each(|cost| scale(cost, 0.1));
    file["workload"] = workload.into();
    file.to_string()
}

fn tenth(time: &str) -> String {
    let (number, unit) = time.split_at(time.len() - 1);
    format!("{}s", number.parse::<f64>().unwrap() * if unit == "m" { 6.0 } else { 0.1 })
}

#[test]
fn every_lesson_gets_its_verdict_in_every_seed_and_at_ten_times_the_rate() {
    let (lab, mut wrong) = (Lab::new(), Vec::new());
    for words in LESSONS.trim().lines().map(|line| Vec::from_iter(line.split_whitespace())) {
        let scenario = std::fs::read_to_string(project(&format!("scenarios/{}.toml", words[0]))).unwrap();
        let policy = format!("policies/{}", words[1]);
        let scaled = words.get(3).map_or(SAME.into(), |target| format!("policy.rule.0.target={target}"));
        for (text, times, vary) in [(tenfold(&scenario), 10, scaled), (scenario, 1, SAME.into())] {
            let flags = ["--vary", &vary, "--verdict", "--seeds", "20", "--no-report", "--out", "out"];
            lab.write("s.toml", text).run(&[&["sweep", "s.toml", "-p", &project(&policy)][..], &flags].concat());
            let others = rows(&lab.read("out/runs.csv")).into_iter().filter(|run| run.text("verdict") != words[2]);
            wrong.extend(
                others.map(|run| format!("{} x{times}, seed {}: {}", words[0], run["seed"], run.text("verdict"))),
            );
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    let scenarios = std::fs::read_dir(project("scenarios")).unwrap().map(|entry| entry.unwrap().path());
    for path in scenarios.filter(|path| !std::fs::read_to_string(path).unwrap().contains("[service.")) {
        assert!(LESSONS.contains(&format!(" {} ", path.file_stem().unwrap().display())), "{path:?}");
    }
}

fn diagnosed(scenario: &str, policy: &str, flags: &[&str]) -> Row {
    let lab = Lab::new();
    let sweep = [
        "sweep",
        "s.toml",
        "-p",
        "p.toml",
        "--vary",
        "policy.description=same",
        "--verdict",
        "--no-report",
        "--format",
        "csv",
    ];
    rows(&lab.write("s.toml", scenario).write("p.toml", policy).run(&[&sweep, flags].concat()).stdout).remove(0)
}

#[test]
fn a_late_step_is_split_among_its_causes() {
    // The overload of 230 a second starts at 120 s, is seen at 135 s, is held by the window until 165 s, and is met at
    // 225 s.
    let policy = "max = 20\nup.window = '45s'\nrule = [{ kind = 'proportional', signal = 'rate', target = 60 }]";
    let scenario = clockwork("10m", "['0s', 110], ['2m', 430]", "replicas = 2\nqueue = 0");
    let run = diagnosed(&scenario, policy, &[]);
    for (cause, seconds) in [("failed_unseen", 15.0), ("failed_damper", 30.0), ("failed_cold_start", 60.0)] {
        assert_near(run[cause], 230.0 * seconds, 3e-3);
    }
    assert_near(diagnosed(&scenario, policy, &["--set", "policy.max=2"])["failed_at_max"], 230.0 * 480.0, 1e-3);
    let outage = scenario + "[[fault]]\nkind = 'create-failure'";
    assert_near(diagnosed(&outage, policy, &[])["failed_creates"], 230.0 * 435.0, 1e-3);
}

#[test]
fn a_maximum_that_is_enough_is_not_blamed_for_replicas_that_are_late() {
    // The rule asks for 8 and gets 5, which can serve the 430 a second once they are ready.
    let policy = "max = 5\nup.window = '45s'\nrule = [{ kind = 'proportional', signal = 'rate', target = 60 }]";
    let scenario = clockwork("10m", "['0s', 110], ['2m', 430]", "replicas = 2\nqueue = 0");
    assert_near(diagnosed(&scenario, policy, &[])["failed_cold_start"], 230.0 * 60.0, 1e-3);
    let outage = scenario + "[[fault]]\nkind = 'create-failure'";
    assert_near(diagnosed(&outage, policy, &[])["failed_creates"], 230.0 * 435.0, 1e-3);
}

#[test]
fn machine_hours_are_split_among_their_uses() {
    // From 15 s after the load falls the rule asks for 2. The window keeps 12 for five minutes, and the minimum 5.
    let policy =
        "min = 5\nmax = 20\ndown.window = '315s'\nrule = [{ kind = 'proportional', signal = 'rate', target = 50 }]";
    let run = diagnosed(&clockwork("1h", "['0s', 600], ['30m', 100]", "replicas = 12\ndrain = '1m'"), policy, &[]);
    for (measure, replica_seconds) in [
        ("hours_serving", 7.0 * 1800.0),
        ("hours_damper", 7.0 * 300.0),
        ("hours_minimum", 3.0 * 1785.0),
        ("hours_draining", 7.0 * 60.0),
    ] {
        assert_near(run[measure], replica_seconds / 3600.0, 1e-3);
    }
}

#[test]
fn elasticity_follows_its_definitions() {
    // Five replicas against a demand of 3 for 45 minutes, and of 7 for 15.
    let run = diagnosed(&clockwork("1h", "['0s', 250], ['45m', 700]", "replicas = 5"), &fixed(5), &[]);
    assert_eq!([run["shortfall"], run["surplus"], run["time_short"], run["time_over"]], [0.5, 1.5, 0.25, 0.75]);
    assert_near(run["jitter"], -4.0 / 60.0, 1e-9);
}

#[test]
fn the_parts_always_add_up() {
    for seed in 0..25 {
        let mut dice = Dice::new(seed);
        let run = diagnosed(&dice.scenario(), &dice.policy(), &["--seeds", "1"]);
        let sum = |prefix: &str, parts: &[&str]| parts.iter().map(|part| run[&format!("{prefix}_{part}")]).sum::<f64>();
        let causes = ["paused", "at_max", "creates", "cold_start", "damper", "unseen", "chance"];
        assert_near(sum("failed", &causes), run["failed"], 1e-9);
        let uses = ["serving", "headroom", "starting", "damper", "minimum", "draining", "unfilled"];
        assert_near(sum("hours", &uses), run["machine_hours"], 1e-9);
    }
}
