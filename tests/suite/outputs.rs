//! What `run` prints and writes.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::lab::{Lab, assert_has, assert_near, clockwork, fixed, project, rows};

#[test]
fn the_table_has_a_row_for_each_policy_and_the_files_agree_with_it() {
    let lab = Lab::new();
    let scenario = project("scenarios/brief-dips.toml");
    let table = lab.run(&["run", &scenario, "--verbose"]).stdout;
    assert_has(&table, &["error rate", "p99", "machine-hours", "reversals", "period", "cpu-cooldown", "±"]);

    let (runs, summary) = (rows(&lab.read("outputs/brief-dips/runs.csv")), lab.read("outputs/brief-dips/summary.csv"));
    assert_eq!(runs.len(), 30);
    assert!(std::fs::read(lab.path("outputs/brief-dips/charts/brief-dips.png")).unwrap().starts_with(b"\x89PNG"));
    let mean = runs[10..20].iter().map(|run| run["failed"]).sum::<f64>() / 10.0;
    assert_near(rows(&summary)[1]["failed"], mean, 1e-9);
    assert_eq!(lab.run(&["run", &scenario, "--format", "csv"]).stdout, summary);
    let json = lab.run(&["run", &scenario, "--format", "json", "--no-report"]).stdout;
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json[1]["failed"].as_f64(), Some(rows(&summary)[1]["failed"]));
    assert!(json[0]["period"].is_null());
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

#[test]
fn another_kind_of_command_removes_the_tables_of_a_run() {
    let lab = Lab::new();
    lab.simulate(&clockwork("1h", "['0s', 100]", ""), &fixed(2), &[]);
    lab.write("s.toml", format!("policies = ['p.toml']\n{}", lab.read("s.toml")));
    lab.run(&["review", "s.toml", "--out", "out"]);
    for table in ["out/runs.csv", "out/summary.csv", "out/differences.csv"] {
        assert!(!lab.path(table).exists(), "{table}");
    }
}

#[test]
fn a_folder_describes_one_run_and_keeps_the_users_own_files() {
    let lab = Lab::new();
    let scenario = clockwork("10m", "['0s', 100]", "");
    lab.simulate(&scenario, &fixed(2), &[]);
    lab.write("out/charts/mine.png", "a chart of my own");
    let said = lab.run(&["run", "s.toml", "-p", "p.toml", "--out", "out", "--no-report"]).stderr;
    assert!(!lab.path("out/report.html").exists() && !lab.path("out/timelines").exists());
    assert_eq!(lab.read("out/charts/mine.png"), "a chart of my own");
    assert_has(&said, &["mine.png"]);
}

#[test]
#[cfg(unix)]
fn a_run_waits_for_another_that_is_writing_to_its_folder() {
    let lab = Lab::new();
    lab.write("s.toml", clockwork("10m", "['0s', 100]", "")).write("p.toml", fixed(2)).write("out/notes.txt", "");
    let other = std::fs::File::open(lab.path("out")).unwrap();
    other.lock().unwrap();
    let mut command = lab.command(&["run", "s.toml", "-p", "p.toml", "--out", "out", "--no-report"]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(child.stderr.take().unwrap()).lines();
    assert_has(&said.next().unwrap().unwrap(), &["waiting"]);
    assert!(!lab.path("out/runs.csv").exists());
    drop(other);
    assert!(child.wait().unwrap().success() && lab.path("out/runs.csv").exists());
}

#[test]
fn a_rule_over_both_services_warns_if_there_is_only_one() {
    let (lab, policy) =
        (Lab::new(), "max = 9\nrule = [{ kind = 'proportional', signal = 'rate', over = 'both', target = 70 }]");
    lab.write("s.toml", clockwork("10m", "['0s', 100]", "")).write("p.toml", policy);
    assert_has(&lab.run(&["run", "s.toml", "-p", "p.toml", "--no-report"]).stderr, &["has no `[neighbour]`"]);
}
