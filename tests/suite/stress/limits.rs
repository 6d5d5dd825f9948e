//! The limit along each axis, against hand arithmetic.

use std::fmt::Write;

use super::{flat, lab, limit, on_cpu, stress};
use crate::lab::{assert_has, assert_near, clockwork, fixed, rows};

#[test]
fn ten_fixed_replicas_survive_what_they_can_serve() {
    let lab = lab(&flat(), &fixed(10));
    let json = stress(&lab, &["--budget", "0", "--format", "json"]).stdout;
    let limits: Vec<serde_json::Value> = serde_json::from_str(&json).unwrap();
    let of = |axis: &str| limits.iter().find(|row| row["axis"] == axis).map(|row| row["limit"].as_f64());
    // They serve 1,000 a second, and four of them serve the 400.
    assert_eq!(["growth", "step", "slow-dependency"].map(of), [Some(Some(2.5)); 3]);
    assert_eq!(
        ["replica-loss", "create-outage", "cold-start", "zone-loss"].map(of),
        [Some(Some(0.6)), Some(None), Some(None), None]
    );
    assert_has(
        &lab.read("out/stress.csv"),
        &["policy,axis,limit,cause,case\n", "the 10 replicas are full,cases/p/growth.toml"],
    );
}

#[test]
fn growth_ends_at_the_maximum_whatever_count_the_run_starts_with() {
    for start in ["", "replicas = 7"] {
        let growth = limit(&lab(&clockwork("2h", "['0s', 400]", start), &on_cpu(30)), "growth", &[]);
        assert_eq!((growth["limit"], growth.text("cause")), (7.5, "the maximum (30) binds"));
    }
}

#[test]
fn a_short_incident_does_not_hide_in_a_long_run() {
    // Ten minutes at 800 in four days. The whole run would meet 99.9% up to a factor of 1.8.
    let lab = lab(&clockwork("4d", "['0s', 400], ['2d', 800], ['2d10m', 400]", ""), &fixed(10));
    for axis in ["growth", "step"] {
        assert_eq!(limit(&lab, axis, &[])["limit"], 1.25);
    }
}

#[test]
fn an_outage_is_worst_just_before_the_load_rises() {
    // The policy asks for more replicas within 30 s of the rise, and until they come 300 requests a second fail.
    let scenario = clockwork("6h", "['0s', 400], ['3h', 1000]", "replicas = 7") + "[slo]\navailability = '95%'";
    let lab = lab(&scenario, &on_cpu(30));
    // At 95%, about 90,000 requests may fail, which takes 300 s. The cold start takes 60 of those.
    let outage = limit(&lab, "create-outage", &[]);
    assert!((150.0..=240.0).contains(&outage["limit"]), "{outage:?}");
    assert_has(outage.text("cause"), &["no replica can be added to the 7"]);
}

#[test]
fn a_longer_cold_start_matters_where_the_load_rises() {
    // From 3h on, 300 requests a second fail until new replicas are ready. 5% of a window is 42,000 to 90,000 requests,
    // by where it begins, which is 140 to 300 s.
    let scenario = clockwork("6h", "['0s', 400], ['3h', 1000]", "replicas = 7") + "[slo]\navailability = '95%'";
    let cold_start = limit(&lab(&scenario, &on_cpu(30)), "cold-start", &[]);
    assert!((1.8..=2.4).contains(&cold_start["limit"]), "{cold_start:?}");
}

#[test]
fn zones_are_lost_until_the_rest_are_too_few() {
    // Twelve replicas in four zones: one zone serves 300 a second, and two serve the 400. Nothing replaces them in time.
    let scenario = format!("zones = 4\n{}[slo]\navailability = '95%'\n", flat().replace("'60s'", "'1h'"));
    assert_eq!(limit(&lab(&scenario, &fixed(12)), "zone-loss", &[])["limit"], 2.0);
    lab(&flat(), &fixed(12))
        .refuses(&["stress", "s.toml", "-p", "p.toml", "--axis", "zone-loss"], &["several `zones`"]);
}

#[test]
fn a_requirement_takes_the_place_of_the_slo() {
    // A fifth fails at 1,250 a second.
    let lab = lab(&(flat() + "[slo]\navailability = '99.99%'"), &fixed(10));
    assert_eq!(limit(&lab, "growth", &["--require", "error_rate <= 20%"])["limit"], 3.1);
    let refused =
        |requirement, words| lab.refuses(&["stress", "s.toml", "-p", "p.toml", "--require", requirement], words);
    refused("cost <= 1.1 * baseline", &["no baseline"]);
    refused("fixed_width <= 3", &["has no value"]);
}

#[test]
fn a_backlog_is_held_to_its_lag() {
    // At a factor f, 400 (f - 2.5) items a second pile up for 30 minutes, and ten workers do 300,000 in five.
    let scenario = clockwork("2h", "['0s', 400]", "kind = 'queue'") + "[slo]\nlag = '5m'";
    assert_near(limit(&lab(&scenario, &fixed(10)), "step", &[])["limit"], 2.5 + 300_000.0 / 400.0 / 1800.0, 0.005);
}

#[test]
fn the_service_that_gives_way_first_is_named() {
    let scenario = "duration = '1h'
        cold_start.stages = [{ time = '60s' }]
        [service.web]
        load = [{ shape = 'constant', rate = 400 }]
        workload = { capacity = 100, concurrency = 64, service_time = '40ms' }
        calls = [{ to = 'db', per_request = 2 }]
        [service.db]
        workload = { capacity = 2400, concurrency = 32, queue = 400 }";
    // The database keeps the one replica that today's load needs, and serves three times its 800 calls a second.
    let growth = limit(&lab(scenario, &format!("[service.web]\n{}", on_cpu(100))), "growth", &[]);
    assert_near(growth["limit"], 3.0, 0.03);
    assert_has(growth.text("cause"), &["db gives way"]);
}

#[test]
fn policies_stand_side_by_side() {
    let lab = lab(&flat(), &fixed(10));
    lab.write("q.toml", fixed(3));
    let printed = stress(&lab, &["-p", "q.toml", "--axis", "growth,step"]).stdout;
    assert_has(&printed, &["p survives 2.5x today's traffic and a sudden rise of 150%.", "growth   2.5x  0.75x"]);
    assert_has(&printed, &["q misses the SLO with no stress at all: the 3 replicas are full. It survives 0.75x"]);
}

#[test]
fn a_time_that_fails_with_no_stress_is_named_and_judged_by_the_whole_run() {
    // 0.1% of the run is 69,800 requests. In the one minute, 60 (1200 f - 1000) fail, which is that many at f = 1.8.
    let lab = lab(&clockwork("2d", "['0s', 400], ['1d', 1200], ['1d1m', 400]", ""), &fixed(10));
    let printed = stress(&lab, &["--axis", "step"]).stdout;
    assert_has(&printed, &["a sudden rise of 80%", "Warning: p already misses the SLO in the 30m from 23h3"]);
}

#[test]
fn a_scenario_with_no_load_is_refused() {
    lab(&flat().replace("400", "0"), &fixed(10)).refuses(&["stress", "s.toml", "-p", "p.toml"], &["has no load"]);
}

#[test]
fn a_limit_holds_in_nine_of_ten_draws() {
    let draws = (0..20).fold(String::new(), |list, nth| list + &format!("{}, ", 100 - 2 * nth));
    let scenario = flat() + &format!("[uncertainty]\n'workload.capacity' = {{ fitted = 100, draws = [{draws}] }}");
    // The three lowest are 62, 64 and 66. At 1.6 only the lowest fails, by 3%, which takes the mean of all below 99.9%.
    let growth = limit(&lab(&scenario, &fixed(10)), "growth", &[])["limit"];
    assert!((1.55..1.6).contains(&growth), "{growth}");
}

#[test]
fn a_short_lead_in_gives_the_limits_of_a_run_from_the_start() {
    let mut trace = String::from("time,rps\n");
    for minute in 0..2880 {
        let rate = 800.0 - 500.0 * (f64::from(minute) / 1440.0 * std::f64::consts::TAU).cos();
        _ = writeln!(trace, "{},{}", 1_772_409_600 + 60 * minute, rate + f64::from(minute * 37 % 41));
    }
    let scenario = flat()
        .replace("duration = '2h'", "")
        .replace("shape = 'steps', points = [['0s', 400]]", "shape = 'trace', file = 't.csv', values = 'per-second'");
    let lab = lab(&scenario, &on_cpu(60));
    lab.write("t.csv", trace);
    let limits = |flags: &[&str]| {
        let printed = stress(&lab, &[&["--axis", "growth,step,create-outage"], flags].concat()).stdout;
        (printed.contains("from at least 1h before"), rows(&lab.read("out/stress.csv")))
    };
    // A policy that retires replicas by age is always run from t = 0.
    let ((is_short, short), (is_also_short, whole)) = (limits(&[]), limits(&["--set", "policy.retire.age=3000d"]));
    assert!(is_short && !is_also_short);
    short.iter().zip(whole).for_each(|(short, whole)| assert_near(short["limit"], whole["limit"], 0.05));
}

#[test]
fn a_varied_key_has_a_limit_on_each_side_of_its_own_value() {
    let lab = lab(&flat(), &fixed(10));
    stress(&lab, &["--axis", "step", "--vary", "scenario.workload.capacity=10..200:5"]);
    let limits = rows(&lab.read("out/stress.csv"));
    assert_eq!(Vec::from_iter(limits.iter().map(|row| row.text("limit"))), ["2.5", "", "40"]);
    assert_has(&lab.read(&format!("out/{}", limits[2].text("case"))), &["scenario.workload.capacity=35"]);
    let refused = |vary, words| lab.refuses(&["stress", "s.toml", "-p", "p.toml", "--vary", vary], words);
    refused("policy.max=1..9", &["part of the policy"]);
    refused("scenario.workload.capcity=1..9", &["capacity"]);
}
