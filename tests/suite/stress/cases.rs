//! The cases that `stress` saves: they fail again, cannot be made smaller, and are of use to `check` and `tune`.

use std::process::Stdio;
use std::time::Duration;

use super::{flat, lab, on_cpu, stress};
use crate::lab::{Lab, assert_has, files_below, fixed, rows};

const NOISY: &str = "duration = '2h'
    load = [{ shape = 'sine', low = 500, high = 900, period = '2h', noise = { sd = 0.03 } }]
    workload.capacity = 100
    cold_start.stages = [{ time = { median = '60s', p95 = '90s' } }]
";

/// The share of some other seeds in which a case meets its SLO.
fn slo_met(lab: &Lab, case: &str, flags: &[&str]) -> f64 {
    let run = ["run", case, "--seed", "500", "--no-report", "--no-cross-check", "--format", "csv", "--out", "rerun"];
    rows(&lab.run(&[&run, flags].concat()).stdout)[0]["slo_met"]
}

#[test]
fn every_case_fails_again_on_other_seeds() {
    // The scenario has a base of its own, and overrides that its cases must carry.
    let lab = lab("base = 'usual/noisy.toml'", &on_cpu(20));
    lab.write("usual/noisy.toml", NOISY);
    stress(&lab, &["--budget", "400", "--set", "scenario.load.0.high=1000", "--set", "policy.max=30"]);
    let mut cases = files_below(lab.path("out/cases"), "toml");
    cases.retain(|case| !case.ends_with("usual.toml"));
    assert!(cases.len() >= 7, "{cases:?}");
    for case in &cases {
        assert!(slo_met(&lab, case.to_str().unwrap(), &["--set", "policy.max=30"]) <= 0.5, "{case:?}");
    }
    let checked = lab.try_run(&["check", "out/stress-checks.toml", "--seed", "900", "--format", "csv"]);
    let failed = rows(&checked.stdout).into_iter().filter(|row| row.text("result") == "fail");
    assert_eq!(
        std::collections::BTreeSet::from_iter(failed.map(|row| row.text("check").to_owned())).len(),
        cases.len()
    );
    assert_eq!(checked.code, 1);
}

#[test]
fn no_part_of_a_bad_day_can_be_dropped_and_each_has_its_own_cause() {
    let lab = lab(&flat(), &on_cpu(30));
    stress(&lab, &["--axis", "step", "--budget", "800"]);
    let (finds, mut dropped) = (rows(&lab.read("out/finds.csv")), 0);
    for find in &finds {
        assert_eq!(finds.iter().filter(|other| other.text("kind") == find.text("kind")).count(), 1);
        let text = lab.read(&format!("out/{}", find.text("case")));
        let parts = Vec::from_iter(text.split("[[fault]]"));
        for left_out in (1..parts.len()).filter(|_| parts.len() > 2) {
            lab.write("out/cases/p/less.toml", [&parts[..left_out], &parts[left_out + 1..]].concat().join("[[fault]]"));
            assert_eq!(slo_met(&lab, "out/cases/p/less.toml", &[]), 1.0, "{text} without part {left_out}");
            dropped += 1;
        }
    }
    assert!(dropped >= 2, "{finds:?}");
}

#[test]
fn tuning_against_a_bad_day_gives_a_policy_that_survives_it() {
    let lab = lab(&flat(), &on_cpu(30));
    stress(&lab, &["--axis", "step", "--budget", "300"]);
    let case = "out/cases/p/day-scaled-in.toml";
    assert_eq!(slo_met(&lab, case, &[]), 0.0);
    lab.run(&["tune", "s.toml", case, "-p", "p.toml", "--no-report", "--out", "tuned"]);
    assert_eq!(slo_met(&lab, case, &["-p", "tuned/p-tuned.toml"]), 1.0);
    let checked = lab.try_run(&["check", "out/stress-checks.toml", "-p", "tuned/p-tuned.toml", "--format", "csv"]);
    assert_has(&checked.stdout, &["p: day-scaled-in,slo_met >= 90%,pass"]);
    // Stressing the tuned policy leaves the earlier cases where they are.
    stress(&lab, &["-p", "tuned/p-tuned.toml", "--axis", "step"]);
    assert!(lab.path(case).exists() && lab.path("out/cases/p-tuned/step.toml").exists());
}

#[test]
fn the_result_is_the_same_on_any_number_of_threads() {
    let lab = lab(NOISY, &on_cpu(20));
    let with =
        |jobs| stress(&lab, &["--axis", "step,replica-loss", "--budget", "200", "--seeds", "3", "--jobs", jobs]).stdout;
    assert_eq!(with("1"), with("4"));
}

#[test]
fn finding_nothing_says_what_was_searched() {
    let printed = stress(&lab(&flat(), &fixed(100)), &["--axis", "step", "--budget", "200"]).stdout;
    assert_has(
        &printed,
        &["None of the 200 bad days that were tried breaks it", "a sudden rise of 100% for 10m", "Other days may"],
    );
    assert!(!printed.contains("safe"));
}

#[test]
fn the_exact_engine_checks_a_case_and_the_page_has_its_chart() {
    let lab = lab(&flat().replace("400", "100"), &fixed(2));
    let printed = lab.run(&["stress", "s.toml", "-p", "<b>=p.toml", "--axis", "step", "--out", "out"]).stdout;
    assert_has(&printed, &["failed again on fresh seeds. The exact engine agrees on 1."]);
    let page = lab.read("out/report.html");
    assert!(page.contains("<svg") && page.contains("&lt;b&gt;: step") && !page.contains("<b>"));
    assert_eq!(files_below(lab.path("out/charts"), "png").len(), 1);
}

#[test]
fn a_policy_of_several_manifests_is_one_check() {
    let service =
        |name| format!("[service.{name}]\nload = [{{ shape = 'constant', rate = 400 }}]\nworkload.capacity = 100\n");
    let hpa = |name| std::fs::read_to_string(crate::lab::project("policies/hpa.yaml")).unwrap().replace("web", name);
    let lab = Lab::new();
    lab.write("s.toml", format!("duration = '1h'\n{}{}", service("a"), service("b")));
    lab.write("a.yaml", hpa("a")).write("b.yaml", hpa("b").replace("40", "20"));
    let stress =
        ["stress", "s.toml", "-p", "a.yaml", "-p", "b.yaml", "--axis", "growth", "--seeds", "2", "--out", "out"];
    let printed = lab.run(&[&stress[..], &["--no-report", "--no-cross-check"]].concat()).stdout;
    assert_has(&printed, &["b gives way, since maxReplicas (20) binds"]);
    assert_eq!(lab.try_run(&["check", "out/stress-checks.toml"]).code, 1);
}

#[test]
fn what_was_found_is_kept_when_the_command_is_stopped() {
    let lab = lab(&flat(), &fixed(10));
    let arguments = ["stress", "s.toml", "-p", "p.toml", "--axis", "step", "--budget", "1000000", "--out", "out"];
    let mut child = lab.command(&arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let has_a_find = || std::fs::read_to_string(lab.path("out/finds.csv")).is_ok_and(|text| text.lines().count() > 1);
    while !has_a_find() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(child.try_wait().unwrap().is_none());
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(rows(&lab.read("out/stress.csv"))[0]["limit"], 2.5);
    assert_eq!(lab.try_run(&["check", "out/stress-checks.toml"]).code, 1);
}

#[test]
fn a_case_is_not_written_over_its_own_base() {
    let lab = lab(&flat(), &fixed(10));
    stress(&lab, &["--axis", "step"]);
    lab.refuses(&["stress", "out/cases/p/step.toml", "--out", "out"], &["would replace", "--out"]);
    lab.refuses(&["stress", "s.toml", "out/cases/p/step.toml", "-p", "p.toml"], &["one scenario"]);
}

#[test]
fn the_command_that_tunes_against_a_case_does_not_undo_its_stress() {
    let lab = lab(&(flat() + "[[fault]]\nkind = 'crash'\nfrom = '1h'\nshare = 1"), &on_cpu(30));
    let printed = stress(&lab, &["--axis", "step", "--budget", "100", "--set", "scenario.fault=[]"]).stdout;
    let tune = printed.lines().find(|line| line.contains("scalesim tune")).unwrap();
    assert!(tune.contains("out/cases/p/usual.toml") && !tune.contains("--set"), "{tune}");
    assert_eq!(slo_met(&lab, "out/cases/p/usual.toml", &[]), 1.0);
}
