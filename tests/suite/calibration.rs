//! `calibrate` finds the figures of services whose truth is known, and says what their histories cannot tell.

use std::collections::BTreeMap;

use crate::histories::{backtest, by, calibrate, calibrate_recording, recording, truth};
use crate::lab::{Lab, Row, assert_has, assert_near};
use crate::monitoring::{self, Cpu, Interval, SERVICE_COLUMNS};

const CPU: Cpu = Cpu { idle: 0.1, per_request: 0.01, startup: (0.0, 0.0) };

fn fit(lab: &Lab) -> BTreeMap<String, Row> {
    by("key", &lab.read("fit/fit.csv"))
}

/// Calibrates on a row a minute, under an HPA at 60%. Returns the fit and what was printed.
fn calibrated(intervals: &[Interval], columns: &[&str]) -> (BTreeMap<String, Row>, String) {
    let lab = Lab::new();
    lab.write("h.csv", monitoring::history(intervals, 60, 60, columns)).write("p.toml", monitoring::hpa(60, 2));
    let printed = calibrate(&lab, "h.csv", "p.toml", 1.0);
    (fit(&lab), printed)
}

/// Eight hours of a service with a capacity of 100, under an HPA at `percent`.
fn hours(cpu: Cpu, percent: u32, more: &str) -> Vec<Interval> {
    let scenario = format!(
        "duration = '8h'
        load = {{ shape = 'sine', low = 400, high = 1200, period = '2h', noise = {{ sd = 0.02, time = '3m' }} }}
        workload = {{ capacity = 100, cpu = {} }}
        cold_start.stages = [{{ time = '75s' }}]
        {more}",
        cpu.table()
    );
    monitoring::record(&scenario, &monitoring::hpa(percent, 2), cpu, &[])
}

#[track_caller]
fn assert_finds_and_predicts(name: &str) -> BTreeMap<String, Row> {
    let lab = Lab::new();
    assert!(!calibrate_recording(&lab, &format!("{name}-a")).contains("shared"));
    assert_is_true_and_predicts(&lab, name, &recording(&format!("{name}-b"), "history.csv"))
}

/// Checks the fit in `fit` against the truth of the recording `NAME-a`, and returns its scores on a history of `NAME-b`.
#[track_caller]
pub fn assert_is_true_and_predicts(lab: &Lab, name: &str, history: &str) -> BTreeMap<String, Row> {
    let [a, b] = ["a", "b"].map(|run| format!("{name}-{run}"));
    let (fit, cold_start) = (fit(lab), truth(&a, "cold_start_median"));
    assert_near(fit["workload.cpu.per_request"]["value"], truth(&a, "cpu_per_request"), 0.05);
    assert!((fit["workload.cpu.idle"]["value"] - truth(&a, "cpu_idle")).abs() < 0.02 * truth(&a, "cpu_request"));
    assert_near(fit["cold_start"]["value"], cold_start, (8.0 / cold_start).max(0.2));
    assert_near(fit["workload.capacity"]["value"], truth(&a, "capacity"), 0.1);

    let (scores, _) = backtest(lab, "fit/scenario.toml", history, &recording(&b, "hpa.yaml"));
    assert_near(scores["replica_hours"]["simulated"], scores["replica_hours"]["real"], 0.06);
    assert!((scores["reversals"]["simulated"] - scores["reversals"]["real"]).abs() <= 1.0);
    assert!(scores["count_error"]["simulated"] < scores["naive_count_error"]["simulated"]);
    scores
}

#[test]
fn a_real_service_is_learned_and_predicted_under_another_load_and_policy() {
    let scores = assert_finds_and_predicts("plain");
    assert_near(scores["error_rate"]["simulated"], scores["error_rate"]["real"], 0.3);
}

#[test]
fn a_real_service_that_burns_cpu_as_it_starts_is_learned_and_predicted() {
    assert_finds_and_predicts("slow-start");
}

#[test]
fn a_shared_database_is_named_as_the_limit() {
    let lab = Lab::new();
    let printed = calibrate_recording(&lab, "shared-db-a");
    assert_near(
        fit(&lab)["service.shared.workload.capacity"]["value"],
        truth("shared-db-a", "database_capacity"),
        0.05,
    );
    let rate = printed.split("stopped helping at ").nth(1).and_then(|rest| rest.split(' ').next()).unwrap();
    assert_near(rate.parse().unwrap(), 40.0, 0.05);
}

#[test]
fn a_service_that_was_never_overloaded_gives_only_a_bound() {
    let (fit, printed) = calibrated(&hours(CPU, 60, ""), &SERVICE_COLUMNS);
    let capacity = &fit["workload.capacity"];
    assert_eq!(capacity.text("source"), "bound");
    assert!(capacity["value"] <= 100.0 && capacity["high"] > 100.0, "{capacity:?}");
    assert_near(fit["workload.cpu.per_request"]["value"], 0.01, 0.02);
    assert_near(fit["workload.service_time"]["value"], 0.08, 0.05);
    assert_near(fit["cold_start"]["value"], 75.0, 0.2);
    assert_has(&printed, &["only a lower bound", "To narrow the answer most"]);
}

#[test]
fn a_service_that_never_scaled_gives_no_cold_start() {
    let scenario = format!(
        "duration = '3h'
        load = {{ shape = 'sine', low = 20, high = 80, period = '1h' }}
        workload = {{ capacity = 100, cpu = {} }}
        cold_start.stages = [{{ time = '75s' }}]",
        CPU.table()
    );
    let (fit, printed) =
        calibrated(&monitoring::record(&scenario, &monitoring::hpa(60, 2), CPU, &[]), &SERVICE_COLUMNS);
    assert_eq!(fit["cold_start"].text("source"), "default");
    assert_has(&printed, &["The cold start is assumed"]);
}

#[test]
fn with_only_a_load_and_a_count_the_policy_itself_shows_the_cpu() {
    let (fit, _) = calibrated(&hours(CPU, 60, ""), &["replicas"]);
    // A replica reaches the target of 0.6 cores at 50 requests a second.
    assert_near(fit["workload.cpu.idle"]["value"] + 50.0 * fit["workload.cpu.per_request"]["value"], 0.6, 0.06);
}

#[test]
fn a_change_in_the_cost_of_a_request_is_reported_and_not_averaged_over() {
    let costlier = Cpu { per_request: 0.013, ..CPU };
    let (fit, printed) = calibrated(&[hours(CPU, 60, ""), hours(costlier, 60, "")].concat(), &SERVICE_COLUMNS);
    assert_has(&printed, &["The CPU per request changed", "Mon 5 Jan 08:"]);
    assert_near(fit["workload.cpu.per_request"]["value"], 0.013, 0.03);
}

#[test]
fn a_change_of_policy_is_reported() {
    let (_, printed) = calibrated(&[hours(CPU, 45, ""), hours(CPU, 60, "")].concat(), &SERVICE_COLUMNS);
    assert_has(&printed, &["The policy changed", "Mon 5 Jan 08:", "only after that"]);
}

#[test]
fn a_gap_and_an_incident_leave_the_figures_as_they_were() {
    let (lab, history) = (Lab::new(), monitoring::history(&hours(CPU, 60, ""), 60, 60, &SERVICE_COLUMNS));
    let damaged = history.lines().enumerate().filter(|(row, _)| !(100..140).contains(row)).map(|(row, line)| {
        let mut cells = Vec::from_iter(line.split(','));
        if (250..265).contains(&row) {
            cells[5..7].copy_from_slice(&["200", "3.5"]);
        }
        cells.join(",") + "\n"
    });
    lab.write("h.csv", String::from_iter(damaged)).write("p.toml", monitoring::hpa(60, 2));
    assert_has(&calibrate(&lab, "h.csv", "p.toml", 1.0), &["that load does not explain", "Mon 5 Jan 04:10"]);
    assert_eq!(fit(&lab)["workload.capacity"].text("source"), "bound");
    assert_near(fit(&lab)["workload.cpu.per_request"]["value"], 0.01, 0.02);
}

#[test]
fn a_history_that_the_policy_cannot_have_produced_is_refused() {
    let (lab, [history, policy]) = (Lab::new(), ["history.csv", "hpa.yaml"].map(|file| recording("plain-a", file)));
    let refuses = |setting: &str, reason: &str| {
        let request = "scenario.workload.cpu.request=0.5";
        let arguments = ["calibrate", &history, "-p", &policy, "--set", request, "--set", setting, "--out", "fit"];
        lab.refuses(&arguments, &["cannot have produced this history", reason]);
        assert!(!lab.path("fit/scenario.toml").exists());
    };
    refuses("policy.spec.maxReplicas=4", "its maximum is 4");
    refuses("policy.spec.metrics.0.resource.target.averageUtilization=25", "replicas on average");
}

#[test]
fn a_given_figure_is_kept_and_threads_change_no_byte() {
    let (lab, [history, policy]) = (Lab::new(), ["history.csv", "hpa.yaml"].map(|file| recording("plain-a", file)));
    let written = ["1", "3"].map(|jobs| {
        let given = ["--set", "scenario.workload.cpu.request=0.5", "--set", "scenario.workload.capacity=8.25"];
        let flags = [
            "calibrate",
            &history,
            "-p",
            &policy,
            "--until",
            "15m",
            "--jobs",
            jobs,
            "--no-report",
            "--out",
            "fit",
            "--availability",
            "90%",
        ];
        let printed = lab.run(&[&flags[..], &given].concat()).stdout;
        [printed, lab.read("fit/scenario.toml"), lab.read("fit/fit.csv"), lab.read("fit/backtest.csv")]
    });
    assert_eq!(written[0], written[1]);
    let capacity = &fit(&lab)["workload.capacity"];
    assert_eq!((capacity["low"], capacity["high"], capacity.text("source")), (8.25, 8.25, "given"));
    assert_has(
        &lab.run(&["run", "fit/scenario.toml", "--no-report"]).stdout,
        &["20 plausible draws", "SLO: 90% of requests served"],
    );
}

#[test]
fn a_scenario_of_the_users_own_is_not_written_over() {
    let (lab, [history, policy]) = (Lab::new(), ["history.csv", "hpa.yaml"].map(|file| recording("plain-a", file)));
    lab.write("fit/scenario.toml", "mine")
        .refuses(&["calibrate", &history, "-p", &policy, "--out", "fit"], &["overwrite"]);
    assert_eq!(lab.read("fit/scenario.toml"), "mine");
}

#[test]
fn init_calibrates_on_an_export_that_has_a_count_and_guesses_if_that_fails() {
    let lab = Lab::new();
    let history = monitoring::history(&hours(CPU, 60, "")[..2000], 60, 60, &SERVICE_COLUMNS);
    lab.write("h.csv", history.replace("cpu_cores", "unused")).write("p.toml", monitoring::hpa(60, 2));
    lab.run(&["init", "fitted", "--load", "h.csv", "--policy", "p.toml", "--capacity", "100"]);
    assert_has(&lab.read("fitted/scenario.toml"), &["capacity = 100", "# given", "# fitted", "[uncertainty]"]);
    lab.run(&["check", "fitted/checks.toml"]);

    lab.write("other.toml", monitoring::hpa(60, 50));
    let flags = ["--column", "load", "--values", "per-second"];
    let done = lab.run(&[&["init", "guessed", "--load", "h.csv", "--policy", "other.toml"], &flags[..]].concat());
    assert_has(&done.stderr, &["the figures are guessed", "its minimum is 50"]);
    assert_has(&lab.read("guessed/scenario.toml"), &["GUESS"]);
}

#[test]
fn requests_that_were_shed_unseen_do_not_pass_for_capacity() {
    let overloads = "[[load]]\nshape = 'square'\nlow = 300\nhigh = 1500\nperiod = '40m'";
    let workload = format!("workload = {{ capacity = 100, cpu = {} }}", CPU.table());
    let scenario = format!("duration = '4h'\n{workload}\ncold_start.stages = [{{ time = '75s' }}]\n{overloads}");
    let intervals = monitoring::record(&scenario, &monitoring::hpa(60, 2), CPU, &[]);
    for columns in [&["replicas", "ready", "cpu_cores"][..], &["replicas", "ready", "cpu_cores", "latency_mean"]] {
        let capacity = &calibrated(&intervals, columns).0["workload.capacity"];
        assert!(capacity["low"] <= 102.0 && capacity["high"] >= 98.0, "{columns:?}: {capacity:?}");
    }
}

#[test]
fn one_wild_sample_of_the_load_is_named_and_does_not_bend_the_cpu_line() {
    let (lab, history) = (Lab::new(), monitoring::history(&hours(CPU, 60, ""), 60, 60, &SERVICE_COLUMNS));
    let mut lines = Vec::from_iter(history.lines().map(|line| Vec::from_iter(line.split(','))));
    lines[200][1] = "900000";
    lab.write("h.csv", String::from_iter(lines.iter().map(|cells| cells.join(",") + "\n")));
    assert_has(
        &calibrate(lab.write("p.toml", monitoring::hpa(60, 2)), "h.csv", "p.toml", 1.0),
        &["The load at Mon 5 Jan 03:20"],
    );
    assert_near(fit(&lab)["workload.cpu.per_request"]["value"], 0.01, 0.02);
}

/// Calibrates three hours of workers that finish 5 items a second each. Returns the fit and what was printed.
fn calibrated_workers(workload: &str, policy: &str) -> (BTreeMap<String, Row>, String) {
    let cpu = Cpu { idle: 0.05, per_request: 0.19, startup: (0.0, 0.0) };
    let scenario = format!(
        "duration = '3h'
        load = {{ shape = 'sine', low = 20, high = 60, period = '1h' }}
        workload = {{ capacity = 5, concurrency = 1, cpu = {}, {workload} }}
        cold_start.stages = [{{ time = '60s' }}]",
        cpu.table()
    );
    let (lab, intervals) = (Lab::new(), monitoring::record(&scenario, policy, cpu, &[]));
    lab.write("h.csv", monitoring::history(&intervals, 30, 30, &["desired", "ready", "backlog", "cpu_cores"]));
    let printed = calibrate(lab.write("p.toml", policy), "h.csv", "p.toml", 1.0);
    (fit(&lab), printed)
}

#[test]
fn a_queue_on_its_backlog_is_no_stream_job_whether_it_empties_or_stands() {
    for items in [50, 1000] {
        let policy =
            format!("min = 1\nmax = 40\nrule = [{{ kind = 'proportional', signal = 'backlog', target = {items} }}]");
        let (fit, printed) = calibrated_workers("kind = 'queue'", &policy);
        assert!(!printed.contains("stream job"), "{printed}");
        assert_near(fit["workload.capacity"]["value"], 5.0, 0.1);
    }
}

#[test]
fn a_stream_job_is_known_by_its_pauses() {
    let job = "kind = 'stream', state = { rescale = 'restart', overhead = '45s' }";
    let (fit, printed) = calibrated_workers(job, &monitoring::hpa(70, 2));
    assert_has(&printed, &["taken as a stream job"]);
    assert_near(fit["workload.state.overhead"]["value"], 45.0, 0.25);
}

#[test]
fn the_waits_behind_a_random_balancer_do_not_pass_for_a_lower_capacity() {
    let scenario = format!(
        "duration = '4h'
        load = {{ shape = 'square', low = 400, high = 1000, period = '40m' }}
        workload = {{ capacity = 100, concurrency = 2, queue = 30, balancer = 'random', cpu = {} }}
        cold_start.stages = [{{ time = '75s' }}]",
        CPU.table()
    );
    let (fit, printed) =
        calibrated(&monitoring::record(&scenario, &monitoring::hpa(60, 2), CPU, &[]), &SERVICE_COLUMNS);
    assert_near(fit["workload.capacity"]["value"], 100.0, 0.04);
    assert!(
        printed.lines().any(|line| line.split_whitespace().eq(["workload.balancer", "random", "fitted"])),
        "{printed}"
    );
}

#[test]
fn a_calibration_that_has_failed_can_be_repeated_in_its_folder() {
    let lab = Lab::new();
    let row = |minute| format!("2026-03-02T00:{minute:02}:00Z,{},{}\n", 60_000_000 + 1000 * minute, 60 + minute / 30);
    lab.write("h.csv", format!("time,load,ready\n{}", String::from_iter((0..60).map(row))));
    lab.write("p.toml", monitoring::hpa(60, 2));
    let calibrate = ["calibrate", "h.csv", "-p", "p.toml", "--no-report", "--out", "fit"];
    lab.refuses(&[&calibrate[..], &["--engine", "request"]].concat(), &["use `--engine flow`"]);
    lab.run(&calibrate);
}
