//! Tests of `report.html`, and of how users' text is escaped in every output.

use std::process::Command;

use crate::lab::{Lab, assert_has, clockwork, fixed, project};

const NASTY: &str = "=1+1 <script>alert(1)</script> & \"](x)";

#[test]
fn the_page_opens_with_the_choice_its_cost_and_why_the_others_lose() {
    let lab = Lab::new();
    lab.write("s.toml", format!("currency = 'EUR'\n{}", clockwork("2h", "['0s', 1000]", "replicas = 12")));
    lab.write("small.toml", fixed(8)).write("right.toml", fixed(11)).write("large.toml", fixed(12));
    lab.run(&[
        "run",
        "s.toml",
        "-p",
        "small.toml",
        "-p",
        "right.toml",
        "-p",
        "large.toml",
        "--price",
        "0.5",
        "--out",
        "out",
    ]);
    let page = lab.read("out/report.html");
    assert_has(
        &page[..page.find("<table").unwrap()],
        &[
            "Choose right: it is the cheapest of the 2 policies that meet the assumed SLO. It costs 4,015 EUR a month.",
            "small misses the SLO: 20% of requests are not served",
            "large meets the SLO, and costs 9% more (mostly: headroom)",
        ],
    );
    assert_has(&page, &["workload.timeout = 30s", "scalesim run s.toml -p small.toml", env!("CARGO_PKG_VERSION")]);
}

#[test]
fn the_dots_of_many_policies_are_numbered() {
    let lab = Lab::new();
    lab.write("s.toml", clockwork("10m", "['0s', 100]", ""));
    let files = Vec::from_iter((2..15).map(|count| (format!("fixed-{count}.toml"), count)));
    let mut arguments = vec!["run", "s.toml", "--out", "out"];
    for (file, count) in &files {
        lab.write(file, fixed(*count));
        arguments.extend(["-p", file.as_str()]);
    }
    lab.run(&arguments);
    assert_has(&lab.read("out/charts/s-cost.svg"), &["1: fixed-2", "13: fixed-14", "\n13\n"]);
}

#[test]
fn the_delay_is_added_up_and_sets_the_headroom() {
    let lab = Lab::new();
    let policy = "max = 40\nrule = [{ kind = 'proportional', signal = 'cpu', target = 0.6 }]";
    lab.simulate(&clockwork("2h", "['0s', 400], ['1h', 1000]", "[metrics]\ndelay = '20s'"), policy, &[]);
    // Half the window, a sample, its delivery, a decision and the start: 7.5 + 15 + 20 + 15 + 60.
    assert_has(
        &lab.read("out/report.html"),
        &["\"total\">118 s<", "\"headroom needed\">150%<", "\"busy at most\">40%<"],
    );
    assert!(lab.path("out/charts/s-incident.png").exists());
}

#[test]
fn names_descriptions_and_headings_stay_text() {
    let lab = Lab::new();
    lab.write("t.csv", format!("t,\"{}\"\n0,5\n60,7\n120,6\n", NASTY.replace('"', "\"\"")));
    let load = "load = [{ shape = 'trace', file = 't.csv', values = 'per-second' }]";
    lab.write("s.toml", format!("description = '{NASTY}'\ncurrency = '{NASTY}'\nprice = 1\n{load}\nworkload.capacity = 9\ncold_start.stages = []"));
    let (named, vary) = (format!("{NASTY}/../../../x=p.toml"), format!("scenario.description='{NASTY}',b"));
    let shared = ["s.toml", "-p", &named, "-p", "p.toml", "--out", "deep/out", "--format", "markdown"];
    for command in [&["run"][..], &["sweep", "--vary", &vary, "--vary", "policy.max=3,4"]] {
        let markdown = lab.write("p.toml", fixed(2)).run(&[command, &shared].concat()).stdout;
        assert!(!markdown.contains("<script") && !markdown.contains("\"](x)"));
        assert_has(&lab.read("deep/out/report.html"), &["&lt;script&gt;"]);
        assert_has(&lab.read("deep/out/runs.csv"), &["\"'=1+1"]);
        let charts = std::fs::read_dir(lab.path("deep/out/charts")).unwrap().map(|entry| entry.unwrap().path());
        for file in charts.filter(|path| path.extension().unwrap() == "svg").chain([lab.path("deep/out/report.html")]) {
            assert!(!std::fs::read_to_string(&file).unwrap().contains("<script"), "{file:?}");
        }
    }
    assert_eq!(
        [std::fs::read_dir(lab.path("deep")), std::fs::read_dir(lab.path(""))].map(|it| it.unwrap().count()),
        [1, 4]
    );
}

/// A headless browser that works in the lab's folder.
#[cfg(unix)]
pub fn chromium(lab: &Lab) -> Command {
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync \
        --disable-component-update";
    let is_root = std::os::unix::fs::MetadataExt::uid(&lab.path("").metadata().unwrap()) == 0;
    let mut browser = Command::new(std::env::var("CHROMIUM").unwrap_or("chromium".into()));
    browser.current_dir(lab.path("")).args(flags.split_whitespace().chain(is_root.then_some("--no-sandbox")));
    browser.arg(format!("--user-data-dir={}", lab.path("profile").display()));
    browser
}

/// Opens a page at two widths, and returns what is wrong with it. The page's Content Security Policy turns any network
/// request into an error on the console.
#[cfg(unix)]
pub fn faults_in_a_browser(lab: &Lab, page: &str) -> Vec<String> {
    let check = "const page = this.contentDocument; page.querySelectorAll('details').forEach(it => it.open = true);
        const { scrollWidth, clientWidth } = page.documentElement;
        console.log(scrollWidth > clientWidth ? 'scrolls sideways' : page.querySelector('svg') ? 'fine' : 'empty')";
    lab.write(
        "frames.html",
        [1280, 400].map(|width| format!("<iframe width={width} src='{page}' onload=\"{check}\"></iframe>")).concat(),
    );
    let mut browser = chromium(lab);
    browser
        .args(["--allow-file-access-from-files", "--enable-logging=stderr", "--dump-dom"])
        .arg(lab.path("frames.html"));
    let log = String::from_utf8(browser.output().unwrap().stderr).unwrap();
    let (fine, faults): (Vec<_>, Vec<_>) =
        log.lines().filter(|line| line.contains("CONSOLE")).partition(|it| it.contains("\"fine\""));
    faults.into_iter().map(Into::into).chain((fine.len() != 2).then(|| "not fine at both widths".into())).collect()
}

#[test]
#[cfg(unix)]
#[ignore = "needs Chromium"]
fn a_browser_finds_no_error_no_request_and_no_sideways_scrolling() {
    let lab = Lab::new();
    let scenarios =
        ["flapping", "transcoder-outage", "rescale-spiral"].map(|name| project(&format!("scenarios/{name}.toml")));
    lab.run(&["run", &scenarios[0], &scenarios[1], &scenarios[2], "--price", "0.4", "--out", "run"]);
    let vary = ["--vary", "policy.rule.0.target=0.4..0.8:0.1", "--vary", "scenario.metrics.delay=0s..1m:20s"];
    let shared = [&scenarios[0], "-p", &project("policies/flapping/textbook.toml"), vary[0], vary[1]];
    lab.run(&[&["sweep", "--out", "sweep"], &shared[..], &vary[2..]].concat());
    lab.run(&[&["tune", "--out", "tune", "--require", "error_rate <= 5%"], &shared[..]].concat());
    for page in ["run/report.html", "sweep/report.html", "tune/report.html"] {
        assert_eq!(faults_in_a_browser(&lab, page), [""; 0], "{page}");
    }
    lab.write("bad.html", lab.read("sweep/report.html") + "<img src=missing.png><p style='min-width:500px'>wide");
    assert_has(&faults_in_a_browser(&lab, "bad.html").concat(), &["missing.png", "scrolls sideways"]);
}

#[test]
fn each_incident_has_its_decisions_and_reference_matter_is_folded() {
    let lab = Lab::new();
    let policy = "min = 3\nmax = 40\nrule = [{ kind = 'proportional', signal = 'rate', target = 50 }]";
    lab.simulate(
        &clockwork("12h", "['0s', 400], ['2h', 1200], ['3h', 400], ['8h', 2000], ['9h', 400]", ""),
        policy,
        &[],
    );
    let page = lab.read("out/report.html");
    let at = |text: &str| page.find(text).unwrap_or_else(|| panic!("no {text}"));
    // 400 a second ask for 8 replicas, 1,200 for 24 and 2,000 for 40.
    let order = [
        "<h1>How the policy p does in s",
        "the worst incident, around 8h",
        " to 40<",
        "second worst incident, around 2h",
        " to 24<",
    ];
    assert!(order.map(at).is_sorted());
    assert!(at(" to 24<") < at("<summary>Elasticity") && !page.contains("third worst"));
}

#[test]
fn a_policy_that_idles_at_its_minimum_is_told_so() {
    let lab = Lab::new();
    let policy = "min = 20\nmax = 40\nrule = [{ kind = 'proportional', signal = 'cpu', target = 0.6 }]";
    lab.simulate(&clockwork("2h", "['0s', 400]", ""), policy, &[]);
    assert_has(
        &lab.read("out/report.html"),
        &["at its minimum of 20 for 100% of the time, and uses 20% of its capacity"],
    );
}
