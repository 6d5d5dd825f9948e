//! A history is read alike however it was saved, and refused with the cause where it is unclear.

use crate::histories::recording;
use crate::lab::{Lab, assert_has, assert_near, clockwork, fixed, rows};

fn lab() -> Lab {
    let lab = Lab::new();
    lab.write("s.toml", clockwork("1h", "['0s', 7]", "")).write("p.toml", fixed(4));
    lab
}

fn arguments<'a>(history: &[&'a str]) -> Vec<&'a str> {
    [&["backtest", "s.toml", "-p", "p.toml", "--no-report", "--format", "csv"], history].concat()
}

/// A header, and 30 rows of a minute each with the cells that `row` gives.
fn table(header: &str, row: impl Fn(u32) -> String) -> String {
    format!("{header}\n{}", String::from_iter((0..30).map(|minute| row(minute) + "\n")))
}

#[test]
fn usual_names_units_and_separators_give_the_same_scores() {
    let lab = lab();
    let clean = |minute| format!("2026-03-02T10:{minute:02}:00Z,{},5,0.02,0.25", 300 + minute);
    let saved = |minute| format!("2026-03-02 10:{minute:02};{};5;2,0;250\n", 300 + minute);
    lab.write("clean.csv", table("time,load,replicas,error_rate,latency_mean", clean));
    lab.write("saved.csv", table("Checkout\n\nTime;Requests/s;PODS;Error rate (%);Response time (ms)", saved));
    let [clean, saved] = ["clean.csv", "saved.csv"].map(|file| lab.run(&arguments(&[file])));
    assert_eq!(clean.stdout, saved.stdout);
    assert_has(&saved.stderr, &["replicas = `PODS`", "latency_mean = `Response time (ms)` (milliseconds)"]);
}

#[test]
fn a_prometheus_answer_for_each_role_gives_what_one_table_does() {
    let (lab, file) = (lab(), |name: &str| recording("plain-a", name));
    let answers = crate::lab::files_below(file("query_range"), "json");
    let answers = Vec::from_iter(answers.iter().map(|path| path.to_str().unwrap()));
    let [apart, together] = [&answers[..], &[&file("history.csv")]].map(|it| rows(&lab.run(&arguments(it)).stdout));
    for score in &apart {
        let same = together.iter().find(|it| it.text("measure") == score.text("measure")).unwrap();
        ["real", "simulated"].into_iter().for_each(|column| assert_near(score[column], same[column], 0.001));
    }
    assert!(apart.len() >= 5);
}

#[test]
fn two_columns_that_could_have_a_role_need_a_map() {
    let lab = lab();
    lab.write("h.csv", table("seconds,web rps,api rps,replicas", |minute| format!("{},500,100,4", 60 * minute)));
    lab.refuses(&arguments(&["h.csv"]), &["`web rps`", "`api rps`", "--map load="]);
    assert_has(&lab.run(&arguments(&["h.csv", "--map", "load=api rps"])).stderr, &["load = `api rps`", "not used: "]);
    lab.refuses(&arguments(&["h.csv", "--map", "lode=api rps"]), &["no role `lode`", "load"]);
}

#[test]
fn an_unclear_history_is_refused_with_the_cause() {
    let lab = lab();
    for (header, cells, cause) in [
        ("load,restarts", "500,0", "no count of replicas"),
        ("users,replicas", "500,4", "which a number of `users` cannot replace"),
        ("load,replicas,latency", "500,4,120", "in seconds or in milliseconds"),
        ("load,replicas,latency_p99", "500,4,350", "in seconds or in milliseconds"),
        ("load,replicas,cold_start", "500,4,2m", "times that end in `m`"),
        ("load,replicas,error_rate", "500,4,3", "not a share"),
        ("load,replicas,cpu", "500,4,505m", "those of one replica or of all"),
        ("load,replicas,errors", "500,4,6000", "more `errors` than `load`"),
        ("load,replicas", "0,4", "fewer than 10 rows with both"),
    ] {
        lab.write("h.csv", table(&format!("seconds,{header}"), |minute| format!("{},{cells}", 60 * minute)));
        lab.refuses(&arguments(&["h.csv"]), &[cause]);
    }
}

#[test]
fn errors_that_name_no_unit_are_in_that_of_the_load() {
    let (lab, header) = (lab(), "seconds,RequestCount,HTTPCode_Target_5XX_Count,DesiredTaskCount");
    lab.write("h.csv", table(header, |minute| format!("{},6000,60,4", 60 * minute)));
    assert_has(&lab.run(&arguments(&["h.csv"])).stdout, &["error_rate,0.01,"]);
}

#[test]
fn a_file_in_another_time_zone_is_noticed() {
    let (lab, load) = (lab(), |hour: f64| 300.0 + 200.0 * (hour * std::f64::consts::TAU / 24.0).sin());
    let write = |role: &str, value: &dyn Fn(f64) -> f64| {
        let row = |row: u32| format!("{},{:.0}", 1_767_571_200 + 600 * row, value(f64::from(row) / 6.0));
        lab.write(&format!("{role}.csv"), format!("time,{role}\n{}", Vec::from_iter((0..288).map(row)).join("\n")));
    };
    write("load", &load);
    for (hours_ahead, is_noticed) in [(0.0, false), (2.0, true)] {
        write("replicas", &|hour| load(hour - hours_ahead) / 20.0);
        let notes = lab.run(&arguments(&["load.csv", "replicas.csv"])).stderr;
        assert_eq!(notes.contains("if it is 2h earlier"), is_noticed, "{notes}");
    }
}

#[test]
fn a_total_is_not_added_to_its_parts() {
    let lab = lab();
    let stacked = |minute| ["a,100,1", "b,50,2", "Total,150,3"].map(|it| format!("{},{it}", 60 * minute)).join("\n");
    lab.write("h.csv", table("seconds,pod,load,replicas", stacked));
    lab.refuses(&arguments(&["h.csv"]), &["`Total`", "twice", "--series"]);
    assert_has(&lab.run(&arguments(&["h.csv", "--series", "Total"])).stdout, &["peak_replicas,3,"]);

    lab.write("load.csv", table("seconds,web-1,web-2,Total", |minute| format!("{},100,50,150", 60 * minute)));
    lab.write("replicas.csv", table("seconds,replicas", |minute| format!("{},3", 60 * minute)));
    lab.refuses(&arguments(&["load.csv", "replicas.csv"]), &["`Total`", "twice", "--map load="]);
}

#[test]
fn dates_that_fit_both_orders_get_a_warning() {
    let lab = lab();
    lab.write("h.csv", table("time,load,replicas", |minute| format!("03/04/2026 10:{minute:02},100,4")));
    assert_has(&lab.run(&arguments(&["h.csv"])).stderr, &["day first or month first"]);
    assert!(!lab.run(&arguments(&["h.csv", "--date-order", "day-first"])).stderr.contains("month first"));
}

#[test]
fn a_scenarios_own_history_has_only_the_series_that_it_lists() {
    let lab = lab();
    let stacked = |minute| ["api,100,2", "web,50,1", "db,900,20"].map(|it| format!("{},{it}", 60 * minute)).join("\n");
    lab.write("h.csv", table("seconds,name,rps,replicas", stacked)).write(
        "s.toml",
        "workload.capacity = 100
         cold_start.stages = []
         load = { shape = 'trace', file = 'h.csv', column = ['rps'], series = ['api', 'web'] }",
    );
    assert_has(&lab.run(&arguments(&[])).stdout, &["peak_replicas,3,"]);
}
