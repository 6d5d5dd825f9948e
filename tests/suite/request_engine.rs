//! The request engine against queueing theory and hand arithmetic.

use crate::lab::{Lab, Row, assert_has, assert_near, clockwork, fixed, summary};
use crate::theory::mmck;

fn exact(scenario: &str, policy: &str, flags: &[&str]) -> Row {
    Lab::new().simulate(scenario, policy, &[&["--engine", "request", "--no-report"], flags].concat())
}

/// The summary of ten seeds of ten minutes under constant load, with replicas that each serve 100 requests a second.
fn steady(replicas: u32, rate: f64, workload: &str) -> Row {
    let scenario = format!(
        "duration = '10m'
         load = [{{ shape = 'constant', rate = {rate} }}]
         cold_start.stages = []
         [workload]
         replicas = {replicas}
         capacity = 100
         {workload}"
    );
    exact(&scenario, &fixed(replicas), &[])
}

/// Asserts that a measure's confidence interval covers `theory`, and is narrow enough to mean something. This file
/// makes twenty comparisons, so each interval is widened to 99.75% for 95% overall, by the ratio of Student's t values,
/// 4.15 / 2.26.
#[track_caller]
fn assert_covers(run: &Row, measure: &str, theory: f64) {
    let (mean, half) = (run[measure], 1.83 * run[&format!("{measure}_ci")]);
    assert!((mean - theory).abs() <= half && half < 0.08 * theory, "{measure}: {mean} ± {half} against {theory}");
}

#[test]
fn loss_with_no_queue_is_erlang_b_whatever_the_service_times() {
    // Four servers and three erlangs: (3^4 / 4!) / (1 + 3 + 9/2 + 27/6 + 81/24).
    for spread in [0.0, 0.5, 1.0, 2.0] {
        let run = steady(1, 75.0, &format!("concurrency = 4\nqueue = 0\nservice_cv = {spread}"));
        assert_covers(&run, "error_rate", 3.375 / 16.375);
    }
}

#[test]
fn a_finite_queue_is_mmck() {
    let (one, all) = (mmck(90.0, 0.04, 4, 6), mmck(270.0, 0.01, 3, 0));
    for (run, theory) in [
        (steady(1, 90.0, "concurrency = 4\nqueue = 6"), &one),
        (steady(3, 270.0, "concurrency = 4\nqueue = 6\nbalancer = 'random'"), &one),
        (steady(3, 270.0, "concurrency = 1\nqueue = 0\nbalancer = 'least-busy'"), &all),
    ] {
        assert_covers(&run, "error_rate", theory.loss);
        assert_covers(&run, "latency_mean", theory.latency);
    }
}

#[test]
fn one_server_waits_as_pollaczek_khinchine_says() {
    // S (1 + load (1 + cv^2) / (2 (1 - load))), of which cv = 0 is M/D/1.
    for (workload, spread) in
        [("queue = 9999", 0.0), ("kind = 'queue'", 0.0), ("kind = 'stream'", 0.5), ("queue = 9999", 2.0)]
    {
        let run = steady(1, 60.0, &format!("concurrency = 1\nservice_cv = {spread}\n{workload}"));
        assert_covers(&run, "latency_mean", 0.01 * (1.0 + 0.6 * (1.0 + spread * spread) / 0.8));
    }
}

#[test]
fn the_latency_of_mm1_is_exponential_and_its_tail_times_out() {
    let run = steady(1, 50.0, "concurrency = 1\nqueue = 9999");
    assert_covers(&run, "latency_p50", 2.0_f64.ln() / 50.0);
    assert_covers(&run, "latency_p99", 100.0_f64.ln() / 50.0);
    assert_covers(&steady(1, 50.0, "concurrency = 1\nqueue = 9999\ntimeout = '40ms'"), "error_rate", (-2.0_f64).exp());
}

#[test]
fn a_step_met_after_a_known_delay_loses_a_known_count() {
    // 75 s of 230 excess requests a second, less the 71 that the replicas had room for.
    let policy = "max = 20\nrule = [{ kind = 'proportional', signal = 'rate', target = 60 }]";
    let run = exact(&clockwork("10m", "['0s', 110], ['2m', 430]", "replicas = 2"), policy, &[]);
    assert_eq!([run["offered"], run["seeds"]], [110.0 * 120.0 + 430.0 * 480.0, 1.0]);
    assert_near(run["failed"], 75.0 * 230.0 - 71.0, 1e-3);
}

#[test]
fn a_crash_fails_what_is_in_flight_and_a_retry_saves_it() {
    // Each of two replicas has four requests in flight.
    let fault = "[[fault]]\nkind = 'crash'\nshare = 0.5\nfrom = '1m'";
    let crash = |retries: &str| {
        exact(&clockwork("3m", "['0s', 100]", &format!("replicas = 2\n{retries}\n{fault}")), &fixed(2), &[])
    };
    assert_eq!([crash("")["failed"], crash("")["interrupted"]], [4.0, 4.0]);
    assert_eq!([crash("retries = {}")["failed"], crash("retries = {}")["retries"]], [0.0, 4.0]);
}

#[test]
fn a_removed_workers_job_finishes_fails_or_starts_again() {
    // Jobs of ten minutes come at 5m and 15m of every twenty. The workers are gone from 8m until 13m.
    let policy = "min = 0\nmax = 2\nrule = [{ kind = 'schedule', steps = [['0s', 2], ['8m', 0], ['12m', 2]] }]";
    let with = |removal: &str| {
        let workload = format!("replicas = 2\nkind = 'queue'\nconcurrency = 1\nremoval = '{removal}'");
        let scenario = clockwork("40m", "['0s', 0], ['1ms', 0.0016666667], ['10m', 0]", &workload);
        exact(&scenario.replace("capacity = 100", "service_time = '10m'"), policy, &[])
    };
    assert_eq!([with("finish")["served"], with("fail")["failed"], with("requeue")["served"]], [1.0; 3]);
    assert_near(with("requeue")["lost_work"], 180.0, 1e-4);
    assert_near(with("finish")["replica_hours"] - with("fail")["replica_hours"], 7.0 / 60.0, 1e-4);
}

#[test]
fn a_pause_builds_a_backlog_that_clears_at_the_spare_rate() {
    // 30 s of 300 a second, cleared at 200 a second more than arrive.
    let policy = "max = 9\nrule = [{ kind = 'schedule', steps = [['0s', 4], ['2m', 5]] }]";
    let run =
        exact(&clockwork("10m", "['0s', 300]", "replicas = 4\nkind = 'stream'\nstate.overhead = '30s'"), policy, &[]);
    assert_eq!(run["max_backlog"], 9000.0);
    assert_near(run["max_lag"], 30.0, 1e-3);
    assert_near(run["catch_up_seconds"], 45.0, 0.01);
}

#[test]
fn the_requests_of_a_log_come_at_their_own_times() {
    // Three requests arrive together every ten seconds, with room to serve one and queue one. At an even rate all would
    // fit.
    let rows: String = (0..90).map(|row| format!("{}.5\n", 1_700_000_000 + row / 3 * 10)).collect();
    let scenario = "load = [{ shape = 'trace', file = 'log.csv', values = 'one-per-row' }]
        cold_start.stages = []
        workload = { replicas = 1, capacity = 10, concurrency = 1, queue = 1, service_cv = 0, arrivals = 'even' }";
    let run =
        Lab::new().write("log.csv", format!("time\n{rows}")).simulate(scenario, &fixed(1), &["--engine", "request"]);
    assert_eq!([run["offered"], run["failed"]], [90.0, 30.0]);
}

#[test]
fn a_run_that_would_take_days_is_refused_and_a_long_one_is_announced() {
    let lab = Lab::new();
    lab.write("s.toml", clockwork("30d", "['0s', 1e6]", "")).write("p.toml", fixed(1));
    let arguments = ["run", "s.toml", "-p", "p.toml", "--engine", "request"];
    lab.refuses(&arguments, &["2,592,000,000,000 requests", "--engine flow"]);

    lab.write("s.toml", clockwork("30d", "['0s', 1e3]", ""));
    let mut child = lab.command(&arguments).stderr(std::process::Stdio::piped()).spawn().unwrap();
    let said = std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap())).next();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_has(&said.unwrap().unwrap(), &["2,592,000,000 requests", "CPU-minutes"]);
}

#[test]
fn flow_says_where_it_cannot_see_what_one_replica_holds() {
    let lab = Lab::new();
    let shrinking = "max = 9\nrule = [{ kind = 'schedule', steps = [['0s', 9], ['1m', 5]] }]\nremove = 'idle-first'";
    for (workload, word) in [
        ("memory = { per_request = '100MiB', limit = '2GiB' }", "out of memory"),
        ("removal = 'fail'", "least busy"),
        ("queue = 0\nservice_cv = 0", "few places"),
    ] {
        let start = "duration = '5m'\nload = [{ shape = 'constant', rate = 40 }]\ncold_start.stages = []";
        lab.write("s.toml", format!("{start}\n[workload]\ncapacity = 10\n{workload}")).write("p.toml", shrinking);
        let said = |engine| {
            lab.run(&["run", "s.toml", "-p", "p.toml", "--no-report", "--no-cross-check", "--engine", engine, "-v"])
                .stdout
                .replace("\n  ", " ")
        };
        assert!(said("flow").contains(word) && !said("request").contains(word), "{word}: {}", said("flow"));
    }
}

#[test]
fn flow_gives_one_error_rate_wherever_its_steps_end() {
    let scenario = "duration = '1h'
        load = [{ shape = 'square', low = 300, high = 1100, period = '10m', high_for = '40s' }]
        cold_start.stages = []
        workload = { capacity = 100, queue = 400 }";
    let errors = ["1s", "7s", "30s"]
        .map(|interval| summary(scenario, &format!("interval = '{interval}'\n{}", fixed(10)))["error_rate"]);
    errors.iter().for_each(|&it| assert_near(it, errors[0], 0.05));
}

#[test]
fn a_doubtful_result_of_flow_is_checked_and_what_was_found_is_said() {
    let lab = Lab::new();
    let said = |workload: &str| {
        let start = "duration = '5m'\nload = [{ shape = 'constant', rate = 40 }]\ncold_start.stages = []";
        lab.write("s.toml", format!("{start}\n[workload]\ncapacity = 10\n{workload}")).write("p.toml", fixed(5));
        lab.run(&["run", "s.toml", "-p", "p.toml", "--no-report"]).stdout
    };
    // Only `request` sees the queue of one replica pass its memory limit.
    assert_has(
        &said("memory = { per_request = '100MiB', limit = '2GiB' }"),
        &["the fast engine flow is only rough for p", "error_rate is", "`--engine request`"],
    );
    // With no queue the loss is Erlang B, which both engines give.
    assert!(!said("queue = 0\nbalancer = 'random'").contains("rough"));
}

#[test]
fn a_small_run_under_a_policy_follows_each_request_in_either_engine() {
    let scenario =
        "duration = '1h'\nload = [{ shape = 'constant', rate = 2 }]\ncold_start.stages = []\nworkload.capacity = 0.5";
    let policy = "max = 30\nrule = [{ kind = 'proportional', signal = 'cpu', target = 0.6 }]";
    let [flow, request] =
        [summary(scenario, policy), exact(scenario, policy, &[])].map(|run| (run["offered"], run["changes"]));
    assert_eq!(flow, request);
}

/// Independent replicas are simulated one request at a time, and all others event by event. A retry budget of zero sends no
/// retry, so it changes only the method.
#[test]
fn independent_replicas_give_the_same_run_with_events_and_without() {
    let policy = "min = 2\nmax = 12\nrule = [{ kind = 'proportional', signal = 'concurrency', target = 3 }]";
    for (workload, faults) in [
        ("", ""),
        ("balancer = 'random'\nqueue = 0", ""),
        ("queue = 500\ntimeout = '2s'", ""),
        ("queue = 500\ntimeout = '20s'\nservice_cv = 3\nremoval = 'fail'\ndrain = '3s'", ""),
        (
            "skew = { replicas = 0.25, load = 0.5 }",
            "fault = [{ kind = 'broken', from = '3m', until = '6m', share = 0.3 }]",
        ),
        ("arrivals = 'even'\nservice_cv = 0\ntimeout = '1s'", ""),
    ] {
        let [direct, by_events] = ["", "retries = { count = 1, backoff = '1ms', budget = 0 }"].map(|retries| {
            let scenario = format!(
                "duration = '10m'
                 load = [{{ shape = 'square', low = 20, high = 130, period = '4m' }}]
                 cold_start = {{ stages = [{{ time = '20s' }}], warmup = {{ time = '30s', from = 0.5 }} }}
                 {faults}
                 [workload]
                 replicas = 4
                 capacity = 10
                 concurrency = 4
                 {workload}
                 {retries}"
            );
            exact(&scenario, policy, &["--seeds", "2"])
        });
        assert!(direct["failed"] > 100.0 && direct["changes"] > 3.0, "{workload}");
        let measures = "offered served failed pending latency_mean latency_p99 max_lag max_backlog lost_work interrupted \
                        changes replica_hours";
        for measure in measures.split(' ') {
            let (direct, by_events) = (direct[measure], by_events[measure]);
            assert!(
                (direct - by_events).abs() <= 1e-9 * direct,
                "{measure}: {direct} against {by_events} with {workload}"
            );
        }
    }
}
