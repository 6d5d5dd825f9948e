//! What `run` prints and writes.

use crate::lab::{Lab, assert_has, assert_near, clockwork, fixed, project, rows};

#[test]
fn the_table_has_a_row_for_each_policy_and_the_files_agree_with_it() {
    let lab = Lab::new();
    let scenario = project("scenarios/brief-dips.toml");
    let table = lab.run(&["run", &scenario]).stdout;
    assert_has(&table, &["error rate", "p99", "machine-hours", "reversals", "period", "cpu-cooldown", "±"]);

    let (runs, summary) = (rows(&lab.read("outputs/brief-dips/runs.csv")), lab.read("outputs/brief-dips/summary.csv"));
    assert_eq!(runs.len(), 30);
    let mean = runs[10..20].iter().map(|run| run["failed"]).sum::<f64>() / 10.0;
    assert_near(rows(&summary)[1]["failed"], mean, 1e-9);
    assert_eq!(lab.run(&["run", &scenario, "--format", "csv"]).stdout, summary);
    let json = lab.run(&["run", &scenario, "--format", "json", "--no-report"]).stdout;
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json[1]["failed"].as_f64(), Some(rows(&summary)[1]["failed"]));
    assert!(json[0]["period"].is_null());
    assert!(std::fs::read(lab.path("outputs/brief-dips/charts/brief-dips.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn a_timeline_adds_up_to_its_run() {
    let lab = Lab::new();
    let run = lab.simulate(&clockwork("3d", "['0s', 300], ['1001s', 900]", "replicas = 4"), &fixed(6), &[]);
    let timeline = lab.timeline();
    for (column, measure) in [("load", "offered"), ("failed", "failed")] {
        let total = timeline.windows(2).map(|two| two[1][column] * (two[1]["t"] - two[0]["t"])).sum();
        assert_near(total, run[measure], 1e-9);
    }
    assert_eq!((run["seeds"], run.text("failed_ci")), (1.0, ""), "nothing is random");
}

#[test]
fn names_stay_text_and_stay_inside_the_folder() {
    let lab = Lab::new();
    lab.write("s.toml", clockwork("1m", "['0s', 1]", "")).write("p.toml", fixed(1));
    let names = ["-p", "../../up=p.toml", "-p", "+1|<b>=p.toml"];
    let markdown = lab.run(&[&["run", "s.toml", "--out", "a/b", "--format", "markdown"], &names[..]].concat()).stdout;
    assert_has(&markdown, &["+1\\|&lt;b&gt;"]);
    assert_has(&lab.read("a/b/summary.csv"), &["s,'+1|<b>,"]);
    assert!(!lab.read("a/b/charts/s.svg").contains("<b>"));
    assert_eq!(std::fs::read_dir(lab.path("a/b/timelines/s")).unwrap().count(), 2);
    assert_eq!(std::fs::read_dir(lab.path("a")).unwrap().count(), 1);
}
