//! Real services with a shared database, a back tier, or users who wait.

use super::ENGINES;
use crate::histories::{Outcome, calibrated_tiers, with_true_figures};
use crate::lab::{Lab, assert_near, rows};
use crate::reference::reference;

const SHARED_DB: [&str; 1] = ["shared-db"];
const CHAIN: [&str; 2] = ["chain-front", "chain-back"];

#[track_caller]
fn assert_close(tiers: &[&str], simulated: &[Outcome], hours: f64, errors: f64) {
    for (tier, simulated) in tiers.iter().zip(simulated) {
        let real = Outcome::real(tier);
        assert_near(simulated.hours, real.hours, hours);
        // The back tier failed only 29 requests, in one overload, so its share is judged to 0.1 percentage points.
        assert_near(simulated.errors, real.errors, errors.max(0.001 / real.errors));
        assert!((simulated.peak - real.peak).abs() <= 2.0, "{tier}: {} for {}", simulated.peak, real.peak);
    }
}

#[test]
fn the_true_figures_give_what_really_happened() {
    for (tiers, engine) in [&SHARED_DB[..], &CHAIN].into_iter().flat_map(|tiers| ENGINES.map(|engine| (tiers, engine)))
    {
        assert_close(tiers, &with_true_figures(tiers, engine), 0.06, 0.3);
    }
}

#[test]
fn a_shared_limit_is_learned_as_a_dependency_and_predicts_another_run() {
    assert_close(&SHARED_DB, &calibrated_tiers(&SHARED_DB), 0.1, 0.4);
}

#[test]
fn two_tiers_are_learned_together_and_predict_another_run() {
    assert_close(&CHAIN, &calibrated_tiers(&CHAIN), 0.1, 0.4);
}

#[test]
#[ignore = "needs the reference data"]
fn a_load_test_of_users_who_wait_has_its_real_latency() {
    let file = |name: &str| reference(&format!("data/histories/php-bursts/{name}"));
    let history = rows(&std::fs::read_to_string(file("bursts/history.csv")).unwrap());
    let real = history.iter().map(|row| row["load"] * row["latency"]).sum::<f64>()
        / history.iter().map(|row| row["load"]).sum::<f64>();
    // The users run for 20 s of every 30, and think for 0.1 to 1 s.
    let points = history.iter().map(|row| format!("['{}s', {}], ['{}s', 0]", row["t"], row["users"], row["t"] + 20.0));
    let load = format!(
        "scenario.load={{ shape = 'steps', think = '550ms', points = [{}] }}",
        Vec::from_iter(points).join(", ")
    );
    for (engine, noise) in [("flow", "scenario.metrics.noise=false"), ("request", "scenario.metrics.noise=true")] {
        let flags = ["--set", &load, "--set", "scenario.duration=30m", "--set", noise, "--engine", engine];
        let done = Lab::new()
            .run(&[&["run", &file("bursts/scenario.toml"), "--no-report", "--format", "csv"], &flags[..]].concat());
        assert_near(rows(&done.stdout)[0]["latency_mean"], real, 0.35);
    }
}
