//! From a healthy scenario and a vulnerable policy alone, `stress` finds the bundled lessons, and finds less once they are cured.

use super::{limit, stress};
use crate::lab::{Lab, Row, project, rows};

/// A bundled scenario without its faults, as `s.toml`.
fn healthy(name: &str) -> Lab {
    let (lab, lesson) = (Lab::new(), std::fs::read_to_string(project(&format!("scenarios/{name}.toml"))).unwrap());
    lab.write("s.toml", lesson.split("[[fault]]").next().unwrap());
    lab
}

fn under<'a>(lab: &'a Lab, policy: &str) -> &'a Lab {
    lab.write("p.toml", std::fs::read(project(&format!("policies/{policy}.toml"))).unwrap())
}

fn finds(lab: &Lab, policy: &str, flags: &[&str]) -> Vec<Row> {
    stress(under(lab, policy), &[&["--axis", "step", "--budget", "600", "--seeds", "3"], flags].concat());
    rows(&lab.read("out/finds.csv"))
}

/// The find with this symptom or kind of cause, if there is one.
fn find<'a>(finds: &'a [Row], kind: &str) -> Option<&'a Row> {
    finds.iter().find(|row| [row.text("kind"), row.text("symptom")].contains(&kind))
}

/// Checks that the first policy has a find of some kind whose day has some words, and the second a larger one or none.
#[track_caller]
fn is_cured([before, after]: [Vec<Row>; 2], kind: &str, words: &[&str]) {
    let found = find(&before, kind).unwrap_or_else(|| panic!("no {kind} in {before:?}"));
    assert!(words.iter().all(|word| found.text("day").contains(word)), "{found:?}");
    assert!(find(&after, kind).is_none_or(|cured| cured["size"] > found["size"]), "{found:?} {after:?}");
}

#[test]
fn brief_dips() {
    let lab = healthy("brief-dips");
    let steady = ["--set", "scenario.load.1.low=450"];
    is_cured(["cpu-cooldown", "cpu"].map(|policy| finds(&lab, policy, &steady)), "scaled-in", &["dip"]);
}

#[test]
fn outage_in_the_trough() {
    let lab = healthy("outage-in-the-trough");
    let outage = |policy| limit(under(&lab, policy), "create-outage", &["--seeds", "3"]);
    assert!(outage("cpu")["limit"] < 14.0 * 3600.0);
    // The load is lowest at 02:00, and has risen by a third at about 05:00.
    let case: toml::Table = lab.read("out/cases/p/create-outage.toml").parse().unwrap();
    let hour: u32 = case["fault"][0]["from"].as_str().unwrap().split('h').next().unwrap().parse().unwrap();
    assert!((2..6).contains(&hour), "{case}");
    assert_eq!(outage("outage/floor").text("limit"), "");
}

#[test]
fn retry_storm() {
    let lab = healthy("retry-storm");
    let with = |flags| finds(&lab, "retry-storm/fixed-20", flags);
    let [before, after] = [&[][..], &["--set", "scenario.workload.retries.budget=0.1"]].map(with);
    assert_eq!(find(&before, "collapse").unwrap().text("kind"), "retries");
    assert!(find(&after, "collapse").is_none(), "{after:?}");
}

#[test]
fn outage_scale_in() {
    let lab = healthy("outage-scale-in");
    let both = ["cpu", "outage/guard-with-probe"].map(|policy| finds(&lab, policy, &[]));
    is_cured(both, "scale-in-in-outage", &["dip", "create outage"]);
}

#[test]
fn stranded_rollout() {
    let lab = healthy("stranded-rollout");
    // The policies' own rollouts are put off until after the run, and three quarters of the replicas serve the load.
    let flags = ["--set", "policy.rollout.at=9h", "--set", "scenario.load.0.rate=1200"];
    let both = ["retire-first", "surge-only"].map(|it| finds(&lab, &format!("stranded-rollout/{it}"), &flags));
    is_cured(both, "rollout-in-outage", &["rollout", "create outage"]);
}

#[test]
fn slow_dependency() {
    let lab = healthy("slow-dependency");
    let [cpu, busy] =
        ["cpu", "slow-dependency/cpu-and-busy"].map(|it| limit(under(&lab, it), "slow-dependency", &["--seeds", "3"]));
    assert!(
        cpu.text("cause").contains("asks for no more replicas") && busy["limit"] > cpu["limit"],
        "{cpu:?} {busy:?}"
    );
}

#[test]
fn flapping() {
    let lab = healthy("flapping");
    let settled = ["--set", "scenario.workload.replicas=8", "--set", "scenario.metrics.noise=false"];
    let [before, after] = ["textbook", "window"].map(|it| finds(&lab, &format!("flapping/{it}"), &settled));
    assert!(find(&before, "flapping").is_some() && find(&after, "flapping").is_none(), "{before:?} {after:?}");
}
