//! A scenario's `[uncertainty]` reaches the results of `run`, `check` and `tune`.

use crate::lab::{Lab, assert_has, assert_near, clockwork, fixed, rows};

/// A load of 400 a second, on replicas whose capacity is 100, 80, 50 or 125.
fn lab() -> Lab {
    let (lab, draws) =
        (Lab::new(), "[uncertainty]\n'workload.capacity' = { fitted = 100, draws = [100, 80, 50, 125] }");
    lab.write("s.toml", clockwork("1h", "['0s', 400]", "") + draws);
    lab.write("five.toml", fixed(5)).write("nine.toml", fixed(9));
    lab
}

fn run(lab: &Lab, flags: &[&str]) -> String {
    lab.run(&[&["run", "s.toml", "-p", "five.toml", "--no-report", "--no-cross-check", "--out", "out"], flags].concat())
        .stdout
}

#[test]
fn seeds_take_the_draws_in_turn_and_more_seeds_do_not_narrow_the_range() {
    let lab = lab();
    let [few, many] = ["4", "40"].map(|seeds| rows(&run(&lab, &["--seeds", seeds, "--format", "csv"])).remove(0));
    // Only the third draw is short of capacity: it serves 250 of 400.
    let failed = Vec::from_iter(rows(&lab.read("out/runs.csv")).iter().map(|run| (1000.0 * run["error_rate"]).round()));
    assert_eq!(failed, [0.0, 0.0, 375.0, 0.0].repeat(10));
    assert_near(few["error_rate"], 0.375 / 4.0, 0.01);
    assert!(few["error_rate_ci"] > 0.1);
    assert_near(many["error_rate_ci"], few["error_rate_ci"], 1e-9);
}

#[test]
fn a_figure_that_the_user_changes_is_certain() {
    let summary = rows(&run(&lab(), &["--set", "scenario.workload.capacity=40", "--format", "csv"])).remove(0);
    assert_near(summary["error_rate"], 0.5, 0.01);
}

#[test]
fn a_choice_that_flips_between_draws_says_so() {
    assert_has(
        &lab().run(&["run", "s.toml", "-p", "five.toml", "-p", "nine.toml", "-v"]).stdout,
        &["in 90% of draws", "the choice flips", "five in 3", "nine in 1"],
    );
}

#[test]
fn a_check_that_passes_on_the_mean_names_the_draws_that_fail() {
    let (lab, check) =
        (lab(), "[[check]]\nname = 'a'\nscenario = 's.toml'\npolicy = 'five.toml'\nrequire = ['error_rate <= 20%']");
    let done = lab.write("checks.toml", check).run(&["check", "checks.toml"]);
    assert_has(&(done.stdout + &done.stderr), &["fails in 1 of the 4 plausible draws"]);
    assert_eq!(lab.write("checks.toml", format!("{check}\nover = 'worst'")).try_run(&["check", "checks.toml"]).code, 1);
}

#[test]
fn tune_sizes_for_the_draws_and_not_for_the_fitted_value() {
    let search = ["--vary", "policy.rule.0.replicas=4..12", "--require", "error_rate <= 1%", "--margin", "0"];
    let printed = lab().run(&[&["tune", "s.toml", "-p", "nine.toml", "--no-report"], &search[..]].concat()).stdout;
    assert_has(&printed, &["policy.rule.0.replicas         9      8"]);
}

#[test]
fn draws_must_line_up_and_name_a_key_that_is_there() {
    let lab = lab();
    for (more, cause) in [
        ("'workload.service_cv' = { draws = [0, 1] }", "has 2 draws"),
        ("'workload.nothing' = { draws = [1, 2, 3, 4] }", "which the scenario does not have"),
    ] {
        lab.write("bad.toml", format!("{}\n{more}", lab.read("s.toml")));
        lab.refuses(&["run", "bad.toml", "-p", "five.toml"], &[cause]);
    }
}

#[test]
fn a_new_median_makes_its_p95_certain_too() {
    let lab = lab();
    let scenario = "duration = '10m'\nload = [{ shape = 'constant', rate = 400 }]\nworkload.capacity = 100
        cold_start.stages = [{ time = { median = '20s', p95 = '30s' } }]
        [uncertainty]
        'cold_start.stages.0.time.median' = { fitted = '20s', draws = ['15s', '25s'] }
        'cold_start.stages.0.time.p95' = { fitted = '30s', draws = ['18s', '40s'] }";
    lab.write("s.toml", scenario);
    assert_has(&run(&lab, &["--set", "scenario.cold_start.stages.0.time.median=25s"]), &["five meets"]);
}
