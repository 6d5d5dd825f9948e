//! One run is pinned, so that a change in the numbers cannot pass unnoticed. Other tests say whether they are right.

use crate::lab::{Lab, project};

fn assert_pinned(flags: &[&str], pinned: &str) {
    let scenario = project("scenarios/brief-dips.toml");
    let summary = Lab::new().run(&[&["run", &scenario, "--format", "csv"], flags].concat()).stdout;
    let remedy = format!("scalesim run scenarios/brief-dips.toml --format csv {} > {pinned}", flags.join(" "));
    assert_eq!(summary, std::fs::read_to_string(project(pinned)).unwrap(), "if that is meant: {remedy}");
}

#[test]
fn flow_gives_the_sample() {
    assert_pinned(&[], "outputs/sample/summary.csv");
}

#[test]
fn request_gives_the_sample() {
    let flags = ["--engine", "request", "--seeds", "1", "--set", "scenario.duration=25m", "--no-report"];
    assert_pinned(&flags, "outputs/sample/summary-request.csv");
}
