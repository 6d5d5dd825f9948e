//! The commands beyond a plain run, on a graph.

use crate::histories::by;
use crate::lab::{Lab, assert_has, rows};

/// The database serves 500 requests a second, and has connections for 12 replicas of `api`.
const SHOP: &str = "
    duration = '30m'
    cold_start.stages = ['30s']
    slo.availability = '99%'
    [service.web]
    load = { shape = 'steps', between = 'linear', points = [['0s', 200], ['10m', 400], ['20m', 200]] }
    workload = { capacity = 100, service_time = '10ms', concurrency = 16 }
    calls = [{ to = 'api' }]
    [service.api]
    workload = { capacity = 50, service_time = '20ms', concurrency = 8 }
    calls = [{ to = 'db', pool = 8 }]
    [service.db]
    workload = { replicas = 1, concurrency = 5, service_time = '10ms', queue = 200, max_connections = 96 }";

fn shop(api_max: u32) -> Lab {
    let policy = |name: &str, max: u32| {
        format!(
            "[service.{name}]\nmax = {max}\ndown.window = '5m'\nrule = [{{ kind = 'proportional', signal = 'cpu', target = 0.4 }}]\n"
        )
    };
    let lab = Lab::new();
    lab.write("s.toml", SHOP).write("p.toml", policy("web", 20) + &policy("api", api_max));
    lab
}

#[test]
fn the_report_draws_the_graph_and_advice_stays_within_the_connections() {
    let lab = shop(5);
    let printed =
        lab.run(&["run", "s.toml", "-p", "p.toml", "--seeds", "2", "--no-cross-check", "--out", "out"]).stdout;
    assert_has(&printed, &["errors appear at web, and api causes"]);
    let advised = printed.split("policy.service.api.max=").nth(1).and_then(|rest| rest.split('`').next()).unwrap();
    assert!((8..=12).contains(&advised.parse::<u32>().unwrap()), "{printed}");
    assert_has(&lab.read("out/report.html"), &["who calls whom", "errors caused"]);
    assert!(!rows(&lab.read("out/timelines/s/p/db.csv")).is_empty());
}

#[test]
fn a_sweep_varies_any_service_and_has_a_row_for_each() {
    let lab = shop(12);
    let vary = "scenario.service.db.workload.concurrency=3,5";
    let printed = lab
        .run(&["sweep", "s.toml", "-p", "p.toml", "--vary", vary, "--no-report", "--format", "csv", "--out", "out"])
        .stdout;
    let errors = Vec::from_iter(rows(&printed).iter().map(|row| row["error_rate"]));
    // Three slots serve 300 a second, and 30,000 of the 480,000 requests are above that rate.
    assert!((0.05..0.08).contains(&errors[0]) && errors[1] < 1e-3, "{errors:?}");
    assert_eq!(rows(&lab.read("out/services.csv")).len(), 2 * 3);
}

#[test]
fn a_check_can_require_a_measure_of_one_service() {
    let lab = shop(12);
    let suite = |limit: u32| {
        format!(
            "[[check]]\nname = 'shop'\nscenario = 's.toml'\npolicy = 'p.toml'\nrequire = ['service.api.peak_replicas <= {limit}']"
        )
    };
    lab.write("c.toml", suite(12)).run(&["check", "c.toml"]);
    assert_has(
        &lab.write("c.toml", suite(11)).try_run(&["check", "c.toml"]).stdout,
        &["FAIL", "service.api.peak_replicas <= 11"],
    );
    lab.write("c.toml", suite(12).replace("service.api", "service.apj"))
        .refuses(&["check", "c.toml"], &["`apj`", "`api`"]);
}

#[test]
fn a_tune_changes_several_services_and_its_winner_runs() {
    let lab = shop(12);
    let [web, api] = ["web", "api"].map(|name| format!("--vary=policy.service.{name}.rule.0.target=0.4,0.7"));
    lab.run(&["tune", "s.toml", "-p", "p.toml", &web, &api, "--no-report", "--out", "tuned"]);
    let hours = |policy: &str| {
        lab.run(&["run", "s.toml", "-p", policy, "--no-report", "--no-cross-check", "--out", "out"]);
        let services = by("service", &lab.read("out/services.csv"));
        ["web", "api"].map(|name| services[name]["machine_hours"])
    };
    let (given, tuned) = (hours("p.toml"), hours("tuned/p-tuned.toml"));
    assert!(tuned[0] < 0.8 * given[0] && tuned[1] < 0.9 * given[1], "{given:?} {tuned:?}");
}

#[test]
fn items_that_a_queue_loses_miss_the_slo_though_no_client_sees_an_error() {
    let scenario = "duration = '10m'
        slo.availability = '99.9%'
        [service.web]
        load = { shape = 'constant', rate = 100 }
        workload = { capacity = 200, replicas = 2 }
        calls = [{ to = 'workers', per_request = 3 }]
        [service.workers]
        workload = { kind = 'queue', replicas = 1, capacity = 80, timeout = '20s' }";
    let lab = Lab::new();
    let done = lab.write("s.toml", scenario).run(&["run", "s.toml", "--no-report"]);
    assert_has(&done.stdout, &["misses the SLO: at workers"]);
}
