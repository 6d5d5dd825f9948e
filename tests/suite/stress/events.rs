//! The plan for an event, against hand arithmetic.

use super::{flat, lab, on_cpu, stress};
use crate::lab::{Lab, Row, assert_has, clockwork, project, rows};

fn plan(lab: &Lab, flags: &[&str]) -> Row {
    rows(&stress(lab, &[&["--format", "csv", "--event"], flags].concat()).stdout).remove(0)
}

#[test]
fn the_minimum_serves_the_event_and_is_raised_one_cold_start_before_it() {
    let hpa = format!("manifest = '{}'", project("policies/hpa.yaml"));
    let lab = lab(&flat(), &on_cpu(10));
    for (policy, flags) in [(on_cpu(10), &[][..]), (hpa, &["--set", "policy.spec.maxReplicas=10"])] {
        lab.write("p.toml", policy);
        for load in ["5x", "2000"] {
            let plan = plan(&lab, &[&["1h", "--event-load", load], flags].concat());
            assert_eq!(
                ["minimum", "raise_at", "maximum", "peak_replicas"].map(|it| plan[it]),
                [20.0, 3540.0, 20.0, 20.0]
            );
        }
    }
}

#[test]
fn the_command_that_is_printed_runs_the_plan() {
    let lab = lab(&clockwork("2h", "['0s', 400], ['1h', 2000], ['90m', 400]", ""), &on_cpu(40));
    let printed =
        stress(&lab, &["--event", "2026-01-05 01:00", "--event-lasts", "30m", "--set", "policy.max=12"]).stdout;
    assert_has(&printed, &["raise the maximum to 20, and the minimum to 20 by 59m, which is 1m before the event"]);
    let command =
        shlex::split(printed.lines().find_map(|line| line.trim().strip_prefix("scalesim ")).unwrap()).unwrap();
    let slo_met = |words: &[String]| {
        let words = Vec::from_iter(words.iter().map(String::as_str).chain([
            "--no-report",
            "--format",
            "csv",
            "--no-cross-check",
        ]));
        rows(&lab.run(&words).stdout)[0]["slo_met"]
    };
    assert_eq!([slo_met(&command), slo_met(&command[..command.len() - 2])], [1.0, 0.0]);
}

#[test]
fn a_small_event_needs_no_plan() {
    let printed = stress(&lab(&flat(), &on_cpu(30)), &["--event", "1h", "--event-load", "1.5x"]).stdout;
    assert_has(&printed, &["p keeps the SLO through the event as it is.", "30 as it is (6 would do)"]);
}

#[test]
fn no_plan_gets_past_a_quota() {
    let lab = lab(&(flat() + "[[fault]]\nkind = 'quota'\nreplicas = 12"), &on_cpu(30));
    let finished =
        lab.try_run(&["stress", "s.toml", "-p", "p.toml", "--event", "1h", "--event-load", "5x", "--no-report"]);
    assert_eq!(finished.code, 1);
    assert_has(&finished.stdout, &["No minimum or maximum of p keeps the SLO: no replica can be added to the 12"]);
}

#[test]
fn an_event_must_be_within_the_scenario() {
    let lab = lab(&flat(), &on_cpu(30));
    let refused =
        |flags: &[&str], words| lab.refuses(&[&["stress", "s.toml", "-p", "p.toml", "--event"], flags].concat(), words);
    refused(&["3h"], &["not within the scenario", "to 2h"]);
    refused(&["09:00"], &["not a time"]);
    refused(&["1h", "--event-load", "300"], &["peaks at 400"]);
}
