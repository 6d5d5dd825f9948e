//! Graphs whose results queueing theory gives, in both engines.

use super::{ENGINES, NO_POLICY, Run, constant, run, service};
use crate::lab::{Lab, assert_near, fixed};

const SECONDS: f64 = 7200.0;

fn in_both_engines(services: &[String], check: impl Fn(&Run)) {
    let scenario = format!("duration = '{SECONDS}s'\n{}", services.concat());
    ENGINES.into_iter().for_each(|engine| check(&run(&scenario, NO_POLICY, engine)));
}

/// The mean time in an M/M/c queue, by Erlang C.
fn erlang_c(servers: u32, rate: f64, seconds: f64) -> f64 {
    let (offered, count) = (rate * seconds, f64::from(servers));
    let blocked = (1..=servers).fold(1.0, |blocked, nth| offered * blocked / (f64::from(nth) + offered * blocked));
    seconds + blocked / (1.0 - offered / count * (1.0 - blocked)) * seconds / (count - offered)
}

/// The throughput and the response time of `users` who think for a second, by mean value analysis of single servers.
fn mean_value_analysis(demands: &[f64], users: u32) -> (f64, f64) {
    let (mut lengths, mut result) = (vec![0.0; demands.len()], (0.0, 0.0));
    for users in 1..=users {
        let times = Vec::from_iter(demands.iter().zip(&lengths).map(|(demand, length)| demand * (1.0 + length)));
        let response = times.iter().sum::<f64>();
        result = (f64::from(users) / (1.0 + response), response);
        lengths = times.iter().map(|time| result.0 * time).collect();
    }
    result
}

#[test]
fn a_tandem_takes_the_sum_of_its_erlang_c_times_and_fans_out_as_written() {
    let entry = constant(80.0) + "calls = [{ to = 'b' }, { to = 'c', per_request = 2.5 }]";
    in_both_engines(&[service("a", 500, 20.0, &entry), service("b", 2, 20.0, ""), service("c", 4, 14.0, "")], |run| {
        assert_near(run.total["latency_mean"], 0.02 + erlang_c(2, 80.0, 0.02) + 2.5 * erlang_c(4, 200.0, 0.014), 0.05);
        assert_near(run.services["b"]["offered"], run.total["offered"], 1e-4);
        assert_near(run.services["c"]["offered"], 2.5 * run.total["offered"], 0.002);
    });
}

#[test]
fn a_quiet_minute_with_fixed_service_times_does_not_hide_the_tail_of_the_busy_hours() {
    let fixed_time = "workload.service_cv = 0\n";
    let load = "load = { shape = 'steps', points = [['0s', 5], ['1m', 150]] }\n";
    let entry = format!("{fixed_time}{load}calls = [{{ to = 'b' }}]");
    // Near capacity, M/D/c delays about as many requests as M/M/c, for an exponential time that is half as long.
    let wait_if_delayed = 0.1 / (16.0 - 15.0);
    let delayed = (erlang_c(16, 150.0, 0.1) - 0.1) / wait_if_delayed;
    in_both_engines(&[service("a", 200, 1.0, &entry), service("b", 16, 100.0, fixed_time)], |run| {
        assert_near(run.total["latency_p99"], 0.101 + wait_if_delayed / 2.0 * (delayed / 0.01).ln(), 0.12);
    });
}

#[test]
fn a_pool_of_two_connections_is_a_queue_of_two_servers() {
    let entry = constant(80.0) + "calls = [{ to = 'b', pool = 2 }]";
    in_both_engines(&[service("a", 200, 1.0, &entry), service("b", 100, 20.0, "")], |run| {
        assert_near(run.total["latency_mean"], 0.001 + erlang_c(2, 80.0, 0.02), 0.05);
    });
}

#[test]
fn four_parallel_calls_take_the_fourth_harmonic_number_times_one() {
    let entry = constant(20.0) + "calls = [{ to = 'b', per_request = 4, parallel = true }]";
    in_both_engines(&[service("a", 200, 1.0, &entry), service("b", 100, 20.0, "")], |run| {
        assert_near(run.total["latency_mean"], 0.001 + 0.02 * (1.0 + 1.0 / 2.0 + 1.0 / 3.0 + 1.0 / 4.0), 0.02);
    });
}

#[test]
fn a_bottleneck_pins_the_throughput_of_any_number_of_callers() {
    for replicas in [1, 3, 20] {
        let callers = format!(
            "[service.a]\n{}workload = {{ replicas = {replicas}, concurrency = 8, service_time = '5ms' }}\ncalls = [{{ to = 'b' }}]\n",
            constant(150.0)
        );
        in_both_engines(&[callers, service("b", 2, 20.0, "")], |run| {
            assert_near(run.total["served"] / SECONDS, 100.0, 0.01);
            assert_eq!(run.services["b"]["failed"].round(), 0.0);
        });
    }
}

#[test]
fn clients_who_wait_are_served_as_mean_value_analysis_says() {
    for users in [5, 20, 40, 80] {
        let entry = format!(
            "load = {{ shape = 'constant', rate = {users}, think = '1s' }}\ncalls = [{{ to = 'b' }}, {{ to = 'c' }}]"
        );
        let (throughput, response) = mean_value_analysis(&[0.04, 0.03], users);
        in_both_engines(
            &[service("a", 1000, 0.01, &entry), service("b", 1, 40.0, ""), service("c", 1, 30.0, "")],
            |run| {
                assert_near(run.total["served"] / SECONDS, throughput, 0.04);
                assert_near(run.total["latency_mean"], response, 0.04);
            },
        );
    }
}

#[test]
fn two_tiers_with_two_retries_each_make_nine_attempts_and_a_budget_caps_them() {
    for (budget, attempts) in [("", 9.0), (", budget = 0.1", 1.1 * 1.1)] {
        let calls =
            |to: &str| format!("calls = [{{ to = '{to}', retries = {{ count = 2, backoff = '10ms'{budget} }} }}]");
        let broken = service("c", 4, 10.0, "[[fault]]\nkind = 'broken'\nservice = 'c'");
        in_both_engines(
            &[service("a", 100, 10.0, &(constant(10.0) + &calls("b"))), service("b", 100, 10.0, &calls("c")), broken],
            |run| {
                assert_near(
                    run.services["c"]["offered"] + run.services["c"]["retries"],
                    attempts * run.total["offered"],
                    0.01,
                );
                assert_near(run.total["error_rate"], 1.0, 0.001);
            },
        );
    }
}

#[test]
fn an_optional_call_fails_nothing_and_a_queued_one_takes_no_time() {
    let entry = constant(20.0) + "calls = [{ to = 'b', optional = true }, { to = 'c' }]";
    let workers = "[service.c]\nworkload = { kind = 'queue', replicas = 4, service_time = '100ms', concurrency = 1 }\n";
    let broken = service("b", 4, 10.0, "[[fault]]\nkind = 'broken'\nservice = 'b'");
    in_both_engines(&[service("a", 100, 10.0, &entry), workers.into(), broken], |run| {
        assert!(run.total["error_rate"] < 1e-9 && run.services["b"]["error_rate"] > 0.999);
        assert_near(run.total["latency_mean"], 0.01, 0.02);
        assert_near(run.services["c"]["latency_mean"], erlang_c(4, 20.0, 0.1), 0.03);
    });
}

#[test]
fn a_blocked_caller_is_busy_and_uses_no_cpu() {
    // By Little's law, 400 requests a second of 0.1 s hold 40 threads, and use 400 * 0.005 = 2 cores.
    let scenario = "duration = '10m'
        [service.a]
        load = { shape = 'constant', rate = 400 }
        workload = { capacity = 200, service_time = '5ms', concurrency = 20, replicas = 10 }
        calls = [{ to = 'b' }]\n"
        .to_owned()
        + &service("b", 200, 95.0, "");
    for (signal, target, replicas) in [("cpu", 0.22, 10.0), ("busy", 0.11, 19.0)] {
        let rule = format!("{{ kind = 'proportional', signal = '{signal}', target = {target}, tolerance = 0 }}");
        for engine in ENGINES {
            let run =
                run(&scenario, &format!("service.a = {{ max = 50, down.window = '1m', rule = [{rule}] }}"), engine);
            assert_near(run.services["a"]["replica_hours"] * 6.0, replicas, 0.06);
        }
    }
}

#[test]
fn a_batch_of_calls_goes_through_a_pool_in_turn() {
    // Two connections are busy until two of six calls are left, and those take the larger of two exponential times.
    let entry = constant(0.1) + "calls = [{ to = 'b', per_request = 6, parallel = true, pool = 2 }]";
    in_both_engines(&[service("a", 200, 1.0, &entry), service("b", 100, 20.0, "")], |run| {
        assert_near(run.total["latency_mean"], 0.001 + 4.0 * 0.01 + 1.5 * 0.02, 0.08);
    });
}

#[test]
fn regular_arrivals_and_regular_service_make_almost_no_queue() {
    // Each of 15 replicas gets every 15th arrival. By Kraemer and Langenbach-Belz, the wait at 70% is
    // 0.7 / 0.3 * (1/15 + 1/4) / 2 * exp(-2 * 0.3 * (14/15)^2 / (3 * 0.7 * (1/15 + 1/4))) = 0.168 service times.
    let scenario = "duration = '1h'
        cold_start.stages = []
        load = { shape = 'constant', rate = 210 }
        workload = { replicas = 15, concurrency = 1, service_time = '50ms', service_cv = 0.5, balancer = 'round-robin' }";
    for engine in ENGINES {
        let flags = ["--engine", engine, "--seeds", "1", "--no-report"];
        assert_near(Lab::new().simulate(scenario, &fixed(15), &flags)["latency_mean"], 0.05 * 1.168, 0.05);
    }
}
