//! `review`, on small fleets whose costs and limits can be worked out by hand.

use std::process::Command;

use crate::lab::{Finished, Lab, Row, assert_has, assert_near, clockwork, project, rows};

/// 400 requests a second keep four replicas busy, so a target of 60% asks for seven. A replica costs 73 a month.
fn add(lab: &Lab, name: &str, policy: &str) {
    let scenario = clockwork("3h", "['0s', 400]", "");
    let file = format!("price = 0.1\npolicies = ['{name}.policy.toml']\n{scenario}[slo]\navailability = '99.9%'");
    lab.write(&format!("fleet/{name}.toml"), file).write(&format!("fleet/{name}.policy.toml"), policy);
}

fn scaling(min: u32, max: u32) -> String {
    format!(
        "min = {min}  # a comment\nmax = {max}\nrule = [{{ kind = 'proportional', signal = 'cpu', target = 0.6 }}]\n"
    )
}

fn fleet() -> Lab {
    let lab = Lab::new();
    add(&lab, "fine", &scaling(2, 40));
    add(&lab, "idle", &scaling(30, 40));
    add(&lab, "small", &scaling(2, 3));
    add(&lab, "spare", &scaling(10, 40));
    add(&lab, "tight", &scaling(2, 8));
    lab
}

fn review(lab: &Lab, flags: &[&str]) -> Vec<Row> {
    rows(&lab.run(&[&["review", "fleet", "--out", "out", "--format", "csv"], flags].concat()).stdout)
}

fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row.text(name)).collect()
}

#[test]
fn risks_come_before_savings_and_the_totals_are_those_of_the_rows() {
    let lab = fleet();
    let services = review(&lab, &[]);
    assert_eq!(column(&services, "service"), ["small", "tight", "idle", "spare", "fine"]);
    assert_eq!(column(&services, "status"), ["at risk", "at risk", "can save", "can save", "fine"]);
    for (service, replicas) in services.iter().zip([3.0, 7.0, 30.0, 10.0, 7.0]) {
        assert_near(service["monthly_cost"], 73.0 * replicas, 1e-9);
    }
    // Six replicas would survive 50% more load with nothing to spare, but no target up to 65% asks for fewer than seven.
    assert_near(services[2]["monthly_saving"], 73.0 * 23.0, 1e-9);
    assert_near(services[3]["monthly_saving"], 73.0 * 3.0, 1e-9);
    assert_eq!([services[0]["slo_met"], services[0]["growth_limit"], services[1]["growth_limit"]], [0.0, 0.75, 2.0]);
    let lead = "The 5 services cost 4,161 USD a month. 1,898 USD (46%) of that can be saved safely. 2 are at risk: small and tight.";
    assert_has(&lab.read("out/report.html"), &[lead, "Never checked against a recorded history: all services."]);
    assert_has(
        &lab.read("out/review.md"),
        &[lead, "1. **small: raise the maximum from 3", "3. **idle: lower the minimum from 30"],
    );
}

#[test]
fn each_patch_gives_the_promised_figures_and_leaves_nothing_to_do() {
    let lab = fleet();
    let services = review(&lab, &[]);
    for service in &services[..4] {
        let patch = format!("out/{}", service.text("patch"));
        let applied = Finished::of(Command::new("git").current_dir(lab.path("")).args(["apply", &patch]));
        assert_eq!(applied.code, 0, "{}", applied.stderr);
        let scenario = format!("fleet/{}.toml", service.text("service"));
        let run =
            rows(&lab.run(&["run", &scenario, "--no-report", "--out", "run", "--format", "csv"]).stdout).remove(0);
        let promised = service["monthly_cost"] - service["monthly_saving"] + service["monthly_cost_of_fix"];
        assert_near(run["monthly_cost"], promised, 1e-9);
        assert_eq!(run["slo_met"], 1.0);
    }
    assert_has(&lab.read("fleet/idle.policy.toml"), &["  # a comment"]);
    assert_eq!(column(&review(&lab, &[]), "status"), ["fine"; 5]);
    assert!(!lab.path("out/patches").exists());
}

#[test]
fn a_saving_keeps_the_surge_that_is_asked_for() {
    let lab = Lab::new();
    add(&lab, "idle", &scaling(30, 40));
    // Four times the load needs 16 replicas at once.
    let idle = review(&lab, &["--surge", "300%"]).remove(0);
    let replicas = (idle["monthly_cost"] - idle["monthly_saving"]) / 73.0;
    assert!((15.99..=17.01).contains(&replicas), "{replicas}");
}

#[test]
fn the_time_until_the_maximum_follows_the_rate_of_growth() {
    let lab = Lab::new();
    add(&lab, "tight", &scaling(2, 8));
    let [slow, fast] = ["0.2%", "10%"].map(|rate| review(&lab, &["--growth", rate]).remove(0));
    assert_eq!([slow.text("status"), fast.text("status")], ["fine", "at risk"]);
    // Seven replicas hold 420 a second at their target, and 462 within a tolerance of 10%.
    assert!((1.05..=1.17).contains(&1.1_f64.powf(fast["months_to_maximum"])));
    assert_near(slow["months_to_maximum"] / fast["months_to_maximum"], 1.1_f64.ln() / 1.002_f64.ln(), 1e-6);
}

#[test]
fn a_service_that_cannot_be_run_is_listed_and_a_variant_is_not_counted_twice() {
    let lab = Lab::new();
    add(&lab, "web", &scaling(2, 40));
    lab.write("fleet/<b>=1.toml", "load = [").write("fleet/spike.toml", "base = 'web.toml'\ngrowth = 2");
    let services = review(&lab, &[]);
    assert_eq!(column(&services, "service"), ["web", "<b>=1"]);
    assert_eq!(services[1].text("status"), "not run");
    let page = lab.read("out/report.html");
    assert_has(&page, &["The service costs 511 USD", "&lt;b&gt;=1: could not be run", "is a variant of"]);
    assert!(!page.contains("<b>"));
    lab.refuses(&["review", "fleet/<b>=1.toml"], &["no service could be run"]);
    lab.write("empty/notes.txt", "").refuses(&["review", "empty"], &["no scenario or history in empty"]);
}

#[test]
fn costs_in_different_units_are_not_added_up() {
    let lab = Lab::new();
    for name in ["a", "b", "c"] {
        add(&lab, name, &scaling(2, 40));
    }
    lab.write("fleet/b.toml", format!("currency = 'EUR'\n{}", lab.read("fleet/b.toml")));
    lab.write("fleet/c.toml", lab.read("fleet/c.toml").replace("price = 0.1", ""));
    let printed = lab.run(&["review", "fleet", "--no-report"]).stdout;
    assert_has(&printed, &["cost 511 EUR, 511 USD and 5,110 machine-hours a month"]);
}

#[test]
fn the_folder_of_a_pull_is_calibrated_and_checked_against_its_history() {
    let lab = Lab::new();
    for file in ["history.csv", "hpa.yaml"] {
        lab.write(
            &format!("fleet/web/{file}"),
            std::fs::read(project(&format!("tests/histories/plain-a/{file}"))).unwrap(),
        );
    }
    let web = review(&lab, &["--price", "0.1", "--availability", "90%", "--seeds", "3"]).remove(0);
    assert_eq!(web.text("service"), "web");
    assert!(web["backtest_error"] < 0.2);
    let scenario = "out/calibrated/web/scenario.toml";
    let run = lab.run(&["run", scenario, "--seeds", "3", "--no-report", "--no-cross-check", "--format", "csv"]);
    assert_near(rows(&run.stdout)[0]["monthly_cost"], web["monthly_cost"], 1e-9);
}

#[test]
#[ignore = "needs Chromium"]
fn the_first_page_prints_on_one_sheet() {
    let lab = fleet();
    (0..8).for_each(|index| {
        add(&lab, &format!("a-service-with-a-long-name-{index}"), &scaling(2 + 4 * index, 4 + 5 * index))
    });
    lab.write("fleet/broken.toml", "load = [");
    review(&lab, &[]);
    let page = lab.read("out/report.html");
    let sheets = |html: &str| {
        lab.write("print.html", html);
        crate::report::chromium(&lab).arg("--print-to-pdf=print.pdf").arg(lab.path("print.html")).output().unwrap();
        let pdf = std::fs::read(lab.path("print.pdf")).unwrap();
        String::from_utf8_lossy(&pdf).matches("/Type /Page\n").count()
    };
    assert_eq!(sheets(&page[..page.find("<h1>The services").unwrap()]), 1);
    assert!(sheets(&page) > 3);
    assert_eq!(crate::report::faults_in_a_browser(&lab, "out/report.html"), [""; 0]);
}

#[test]
fn the_first_page_says_what_the_flags_and_a_short_run_mean_for_its_figures() {
    let lab = Lab::new();
    add(&lab, "fine", &scaling(2, 40));
    let flags = ["--availability", "99%", "--set", "policy.max=50", "--format", "markdown", "--no-report"];
    let page = lab.run(&[&["review", "fleet"], &flags[..]].concat()).stdout;
    assert_has(&page, &["not by the flags: fine", "Simulated for under a day", "All figures assume", "policy.max=50"]);
}
