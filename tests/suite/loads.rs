//! Each shape of load offers the integral of its curve.

use crate::lab::{Lab, Row, assert_near, fixed};

fn run(lab: &Lab, duration: &str, load: &str, flags: &[&str]) -> Row {
    let rest = "workload.capacity = 100\ncold_start.stages = []";
    lab.simulate(&format!("duration = '{duration}'\nload = [{load}]\n{rest}"), &fixed(10), flags)
}

#[test]
fn shapes_offer_their_integrals() {
    for (load, offered) in [
        ("{ shape = 'steps', points = [['10m', 1], ['30m', 3]] }", 1200.0 + 3.0 * 1800.0),
        ("{ shape = 'ramp', from = 2, to = 4, at = '10m', over = '20m' }", 2.0 * 600.0 + 3.0 * 1200.0 + 4.0 * 1800.0),
        ("{ shape = 'sine', low = 1, high = 5, period = '20m' }", 3.0 * 3600.0),
        ("{ shape = 'sine', low = 0, high = 2, period = '4h' }", 3600.0 - 7200.0 / std::f64::consts::PI),
        ("{ shape = 'square', low = 1, high = 9, period = '10m', high_for = '1m' }", 6.0 * (540.0 + 9.0 * 60.0)),
        ("{ shape = 'spike', rate = 10, at = '5m', rise = '1m', lasts = '2m', fall = '4m' }", 10.0 * 270.0),
        ("{ shape = 'constant', rate = 2 }, { shape = 'constant', rate = 3 }", 5.0 * 3600.0),
    ] {
        assert_near(run(&Lab::new(), "1h", load, &["--no-report"])["offered"], offered, 1e-9);
    }
}

#[test]
fn a_daily_load_peaks_by_the_local_clock_and_follows_the_week() {
    let lab = Lab::new();
    let load = "{ shape = 'daily', low = 0, high = 2, peak = '09:00', weekly = [1, 1, 1, 1, 1, 0.5, 0] }";
    assert_near(run(&lab, "7d", load, &["--no-report"])["offered"], 5.5 * 86_400.0, 1e-9);
    run(&lab, "1d", load, &["--set", "scenario.load.0.time_zone=America/New_York"]);
    let peak = lab.timeline().into_iter().max_by(|a, b| a["load"].total_cmp(&b["load"])).unwrap();
    assert_near(peak["t"], 14.0 * 3600.0, 1e-3);
}

#[test]
fn random_loads_keep_their_means() {
    for (load, mean) in [
        ("{ shape = 'bursts', rate = 100, every = '5m', lasts = '1m' }", 20.0),
        ("{ shape = 'constant', rate = 20, noise = { sd = 0.5, time = '2m' } }", 20.0),
    ] {
        let run = run(&Lab::new(), "1d", load, &["--no-report", "--seeds", "40"]);
        assert!(run["offered_ci"] > 0.0 && run["offered_ci"] < 0.03 * run["offered"]);
        assert!((run["offered"] - mean * 86_400.0).abs() < 1.5 * run["offered_ci"], "{run:?}");
    }
}

#[test]
fn a_calendar_time_counts_from_a_trace_however_its_shape_is_spelled() {
    let lab = Lab::new();
    let rows = (0..20).map(|minute| format!("2026-03-01T00:{minute:02}:00Z,100\n"));
    lab.write("t.csv", format!("time,rate\n{}", String::from_iter(rows)));
    let scenario = "workload.capacity = 100
        cold_start.stages = ['30s']
        load = [
            { shape = 'Trace', file = 't.csv', values = 'per-second' },
            { shape = 'spike', at = '2026-03-01T00:10:00Z', rate = 900, lasts = '5m' },
        ]";
    assert_near(lab.simulate(scenario, &fixed(20), &[])["offered"], 100.0 * 1200.0 + 900.0 * 300.0, 0.01);
}
