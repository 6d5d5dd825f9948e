//! Rewrites the figures in `docs/model/validation.md`.
//!
//! Name some of [`PARTS`] after `--` to measure only those. `--reuse` keeps the `request` runs of `engines` from the last
//! time, which saves nearly all of the wait while working on `flow`.

mod answers;
mod calibration;
mod engines;
#[expect(dead_code, reason = "it is shared with the tests")]
#[path = "../../tests/suite/generate.rs"]
mod generate;
#[path = "../../tests/suite/graphs.rs"]
mod graphs;
#[path = "../../tests/suite/histories.rs"]
mod histories;
mod hpa;
#[expect(dead_code, reason = "it is shared with the tests")]
#[path = "../../tests/suite/lab.rs"]
mod lab;
#[path = "../../tests/suite/monitoring.rs"]
mod monitoring;
#[path = "../../tests/suite/plant.rs"]
mod plant;
mod stress;
mod worlds;

/// Measures something, and returns its text for the page.
type Part = fn() -> String;

const PARTS: [(&str, Part); 12] = [
    ("hpa", recorded_hpa),
    ("recordings", calibration::recordings),
    ("dependencies", calibration::dependencies),
    ("flink", calibration::flink),
    ("coverage", calibration::coverage),
    ("week", calibration::week),
    ("engines", bundled_scenarios),
    ("generated", || engines::summary(&engines::compare_generated())),
    ("graphs", || engines::table(&engines::compare_graphs())),
    ("tunes", answers::tunes),
    ("stress", stress::against_random_search),
    ("suggestions", answers::suggestions),
];

fn recorded_hpa() -> String {
    let compared = plant::compare_all();
    hpa::draw(&compared, &lab::project("docs/model/hpa.svg"));
    hpa::table(&compared)
}

fn bundled_scenarios() -> String {
    engines::table(&engines::compare_all(std::env::args().any(|argument| argument == "--reuse")))
}

/// Replaces the page's text between `<!-- mark -->` and `<!-- end of mark -->`.
fn rewrite(mark: &str, text: &str) {
    let path = lab::project("docs/model/validation.md");
    let mut page = std::fs::read_to_string(&path).unwrap();
    let (opens, closes) = (format!("<!-- {mark} -->\n"), format!("<!-- end of {mark} -->"));
    page.replace_range(page.find(&opens).unwrap() + opens.len()..page.find(&closes).unwrap(), text);
    std::fs::write(path, page).unwrap();
}

fn main() {
    let named = Vec::from_iter(std::env::args().skip(1).filter(|argument| !argument.starts_with("--")));
    for (mark, measure) in PARTS.into_iter().filter(|(mark, _)| named.is_empty() || named.iter().any(|it| it == mark)) {
        rewrite(mark, &measure());
    }
}
