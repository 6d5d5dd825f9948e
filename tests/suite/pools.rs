//! Queues and stream jobs whose answer can be worked out by hand. A worker does 100 items a second.

use crate::lab::{Lab, Row, assert_has, assert_near, clockwork, fixed, rows, summary};

pub fn schedule(steps: &str) -> String {
    format!("min = 0\nmax = 999\nrule = [{{ kind = 'schedule', steps = [{steps}] }}]\n")
}

fn stream(rate: u32, replicas: u32, state: &str) -> String {
    let workload = format!("kind = 'stream'\nreplicas = {replicas}\nstate = {{ {state} }}");
    clockwork("1h", &format!("['0s', {rate}]"), &workload)
}

fn queue(steps: &str, keys: &str) -> String {
    clockwork("1h", steps, &format!("kind = 'queue'\n{keys}"))
}

/// The pause, in seconds, of one rescale of a job whose whole state takes 1,000 s to move.
fn pause(from: u32, to: u32, keys: &str) -> f64 {
    let state = format!("size = '100GB', {keys}");
    summary(&stream(1, from, &state), &fixed(to))["pause_seconds"]
}

#[test]
fn the_share_that_moves_follows_the_ownership() {
    for (ownership, to_nine, to_sixteen) in
        [("modulo", 8.0 / 9.0, 0.5), ("key-groups", 60.0 / 128.0, 120.0 / 128.0), ("consistent", 1.0 / 9.0, 0.5)]
    {
        let keys = format!("bandwidth = '100MB/s', overhead = '10s', ownership = '{ownership}'");
        for (from, to, share) in [(8, 9, to_nine), (9, 8, to_nine), (8, 16, to_sixteen), (16, 8, to_sixteen)] {
            assert_near(pause(from, to, &keys), 10.0 + 1000.0 * share, 1e-9);
        }
    }
}

#[test]
fn a_restart_moves_everything_at_the_bandwidth_of_its_new_width() {
    let keys = "bandwidth_per_worker = '100MB/s', rescale = 'restart', overhead = { up = '3s', down = '50s' }";
    assert_eq!([pause(8, 10, keys), pause(8, 4, keys)], [103.0, 300.0]);
}

fn paused_for_a_minute(lab: &Lab, state: &str) -> Row {
    let scenario = stream(7200, 100, &format!("overhead = '60s', {state}")) + "lag_budget = '30s'";
    lab.simulate(&scenario, &schedule("['5m', 120]"), &[])
}

#[test]
fn a_pause_leaves_a_backlog_that_spare_capacity_clears() {
    let lab = Lab::new();
    let run = paused_for_a_minute(&lab, "");
    // The lag is over 30 s for the second half of the pause and the first half of the catching up.
    for (measure, value) in
        [("max_backlog", 432_000.0), ("catch_up_seconds", 90.0), ("max_lag", 60.0), ("over_budget_seconds", 75.0)]
    {
        assert_near(run[measure], value, 2e-3);
    }
    assert_eq!(run["fixed_width"], 72.0);
    assert_near(run["hours_saved"], 72.0 - (100.0 * 5.0 + 120.0 * 55.0) / 60.0, 1e-9);

    let change = rows(&lab.read("out/ledgers/s/p.csv")).remove(0);
    assert_eq!(
        ["t", "from", "to", "pause_seconds", "hours_paused"].map(|c| change[c]),
        [360.0, 100.0, 120.0, 60.0, 2.0]
    );
    assert_near(change["catch_up_seconds"], 90.0, 1e-3);
    assert_near(change["hours_saved"], -20.0 * 54.0 / 60.0, 1e-9);
}

#[test]
fn a_restart_replays_the_work_since_its_checkpoint() {
    // The job stops at 360 s, 100 s after a checkpoint. Replaying the 720,000 items takes 60 s at the new width.
    let run = paused_for_a_minute(&Lab::new(), "rescale = 'restart', checkpoint = '130s'");
    assert_near(run["pause_seconds"], 120.0, 1e-6);
    assert_near(run["lost_work"], 720_000.0 * 0.08, 1e-6);
    assert_near(run["served"] + run["pending"], 7200.0 * 3600.0, 1e-9);
}

#[test]
fn micro_batches_change_width_at_a_boundary() {
    let lab = Lab::new();
    assert_near(paused_for_a_minute(&lab, "rescale = 'micro-batch', batch = '100s'")["max_lag"], 160.0, 1e-3);
    assert_eq!(rows(&lab.read("out/ledgers/s/p.csv"))[0]["t"], 400.0);
}

fn widths(scenario: &str, policy: &str) -> Vec<(f64, f64)> {
    let lab = Lab::new();
    lab.simulate(scenario, policy, &[]);
    rows(&lab.read("out/ledgers/s/p.csv")).iter().map(|change| (change["t"], change["to"])).collect()
}

#[test]
fn a_decision_during_a_pause_takes_effect_after_it() {
    let steps = "['1m', 6], ['2m', 3], ['3m', 4]";
    assert_eq!(widths(&stream(1, 8, "overhead = '5m'"), &schedule(steps)), [(60.0, 6.0), (360.0, 4.0)]);
}

#[test]
fn a_job_goes_ahead_with_the_workers_that_it_got() {
    // Two new workers are ready at 60 s. The other two are refused until 30 min, and accepted at 1,830 s.
    let fault = "[[fault]]\nkind = 'create-failure'\nfrom = '10s'\nuntil = '30m'";
    let scenario = stream(1, 4, "overhead = '10s', patience = '2m'") + fault;
    assert_eq!(widths(&scenario, &schedule("['0s', 6], ['15s', 8]")), [(180.0, 6.0), (1890.0, 8.0)]);
}

#[test]
fn a_job_is_never_narrower_than_its_state() {
    // Five workers can hold the state until it passes 50 GB, at 30 min.
    let scenario = stream(1, 8, "size = '45GB', growth = '10GB/h', max_per_worker = '10GB', bandwidth = '1TB/s'");
    let found = widths(&scenario, &fixed(2));
    assert_eq!(Vec::from_iter(found.iter().map(|&(at, to)| (at.round(), to))), [(0.0, 5.0), (1860.0, 6.0)]);
}

#[test]
fn the_busiest_worker_sets_the_pace() {
    for (keys, useful) in
        [("partitions = 4", 4.0), ("partitions = 12", 6.0), ("skew = { replicas = 0, load = 0.4 }", 2.5)]
    {
        let run = summary(&queue("['0s', 900]", &format!("replicas = 10\n{keys}")), &fixed(10));
        assert_near(run["served"], useful * 100.0 * 3600.0, 1e-4);
    }
}

#[test]
fn work_that_waits_past_its_deadline_fails() {
    let run = summary(&queue("['0s', 300]", "replicas = 2\ntimeout = '5m'"), &fixed(2));
    assert_near(run["max_lag"], 300.0, 1e-6);
    assert_near(run["failed"], 100.0 * 3600.0 - 300.0 * 300.0, 1e-3);
}

#[test]
fn slots_share_a_billed_machine() {
    let run = summary(&queue("['0s', 1]", "replicas = 9\nslots = 4"), &fixed(9));
    assert_eq!([run["replica_hours"], run["machine_hours"]], [9.0, 3.0]);
}

#[test]
fn a_removed_workers_job_finishes_starts_again_or_fails() {
    // Ten of twelve workers are half-way through a 20-minute job, on average, when one is removed.
    let run = |removal: &str, remove: &str| {
        let scenario = queue("['0s', 0.0083333333]", &format!("replicas = 12\nconcurrency = 1\n{removal}"));
        summary(
            &scenario.replace("capacity = 100", "service_time = '20m'"),
            &format!("remove = '{remove}'\n{}", schedule("['30m', 11]")),
        )
    };
    let busy = 10.0 / 12.0;
    let finished = run("", "youngest");
    assert_near(finished["machine_hours"], 11.5 + busy * 600.0 / 3600.0, 1e-4);
    assert_eq!([finished["lost_work"], finished["failed"]], [0.0, 0.0]);
    let requeued = run("removal = 'requeue'", "youngest");
    assert_near(requeued["lost_work"], busy * 600.0, 1e-6);
    assert_eq!([requeued["machine_hours"], requeued["failed"]], [11.5, 0.0]);
    assert_near(run("removal = 'fail'", "youngest")["failed"], busy, 1e-6);
    assert_near(run("removal = 'fail'\ndrain = '15m'", "youngest")["failed"], busy / 4.0, 1e-6);
    assert_eq!(run("removal = 'fail'", "idle-first")["failed"], 0.0);
}

#[test]
fn the_catch_up_rule_sizes_for_the_input_or_the_backlog() {
    let policy = "max = 999\nrule = [{ kind = 'catch-up', target = 0.8, within = '10m', pause = '5m' }]";
    // 7,200 a second at 80% needs 90 workers. Also clearing a five-minute backlog within ten minutes needs 108.
    assert_eq!(summary(&stream(7200, 90, ""), policy)["changes"], 0.0);
    assert_eq!(widths(&stream(7200, 80, ""), policy), [(60.0, 108.0)]);
}

#[test]
fn the_catch_up_rule_does_not_take_a_missing_backlog_for_an_empty_one() {
    let gap = "[[fault]]\nkind = 'metrics-gap'\nsignals = ['backlog']";
    assert_eq!(summary(&(stream(7200, 200, "") + gap), "max = 999\nrule = [{ kind = 'catch-up' }]")["changes"], 0.0);
}

#[test]
fn a_job_that_never_catches_up_says_so() {
    let lab = Lab::new();
    let run = lab.simulate(&stream(300, 2, ""), &fixed(2), &[]);
    assert_near(run["unserved_rate"], 1.0 / 3.0, 1e-3);
    assert_eq!(run["fixed_width"], 3.0);
    // An hour of 100 excess items a second, plus 16 in service.
    let table = lab.run(&["run", "s.toml", "-p", "p.toml", "--no-report"]).stdout;
    assert_has(&table, &["never catches up", "200/s of the 300/s", "360,016 items are still pending", "33.3%"]);
}

#[test]
fn a_queue_at_exactly_its_capacity_wanders_off() {
    let scenario = "duration = '1h'
        load = [{ shape = 'constant', rate = 3 }]
        workload = { kind = 'queue', capacity = 1, concurrency = 1, replicas = 3, lag_budget = '5s' }
        cold_start.stages = ['1m']";
    // The mean of a reflected random walk with a variance of 6 a second is sqrt(2 / pi x 6 x t).
    let run = summary(scenario, &fixed(3));
    assert_near(run["max_backlog"], (std::f64::consts::FRAC_2_PI * 6.0 * 3600.0).sqrt(), 0.02);
    assert_eq!(run["fixed_width"], 4.0);
}
