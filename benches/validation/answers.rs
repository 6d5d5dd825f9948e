//! Checks on generated worlds that the winner of a tune keeps its limit, and that a suggestion does what it says.

use crate::generate::Dice;
use crate::lab::{Lab, Row, rows};
use crate::worlds::World;

const TUNES: usize = 30;
const SUGGESTION_WORLDS: u64 = 200;

/// The summary of a policy in the lab's scenario.
fn summary(lab: &Lab, policy: &str, flags: &[&str]) -> Row {
    let run = ["run", "s.toml", "-p", policy, "--no-report", "--no-cross-check", "--format", "csv", "--out", "rerun"];
    rows(&lab.run(&[&run, flags].concat()).stdout).remove(0)
}

/// Tunes a world, and returns its limit and the winner's summary on 300 other seeds. `None` if no setting passes.
fn tune(seed: u64) -> Option<(f64, Row)> {
    let (lab, limit) = (World::noisy(seed).lab(), Dice::new(!seed).pick(&[1e-4, 1e-3, 4e-3, 1e-2]));
    let requirement = format!("error_rate <= {}%", 100.0 * limit);
    let ranges = ["--vary", "policy.rule.0.target=0.3..0.9:0.01", "--vary", "policy.down.window=0s..15m:1m"];
    let command =
        ["tune", "s.toml", "-p", "p.toml", "--require", &requirement, "--margin", "0", "--no-report", "--out", "out"];
    let tuned = lab.try_run(&[&command[..], &ranges].concat());
    assert!(tuned.code < 2, "world {seed}: {}", tuned.stderr);
    (tuned.code == 0).then(|| (limit, summary(&lab, "out/p-tuned.toml", &["--seed", "5000", "--seeds", "300"])))
}

pub fn tunes() -> String {
    let winners = Vec::from_iter((0..).inspect(|seed| eprintln!("tune {seed}")).filter_map(tune).take(TUNES));
    let excess = |(limit, run): &(f64, Row)| run["error_rate"] - limit;
    format!(
        "Of {TUNES} winners, the mean is beyond the limit for {}, and beyond it by more than its own interval for {}. \
         The highest mean is {:.0}% of its limit.\n",
        winners.iter().filter(|winner| excess(winner) > 0.0).count(),
        winners.iter().filter(|winner| excess(winner) > winner.1["error_rate_ci"]).count(),
        100.0 * winners.iter().map(|(limit, run)| run["error_rate"] / limit).fold(0.0, f64::max),
    )
}

/// Applies a suggestion. Returns whether it gives the figures that were printed, and whether it helps on other seeds.
fn apply(lab: &Lab, suggestion: &Row) -> (bool, bool) {
    let set = Vec::from_iter(suggestion.text("set").split(' ').flat_map(|setting| ["--set", setting]));
    let (measure, other_seeds) = (suggestion.text("measure"), ["--seed", "5000", "--seeds", "20"]);
    let (before, after) = (summary(lab, "p.toml", &[]), summary(lab, "p.toml", &set));
    let printed = ["before", "after", "hours_before", "hours_after"].map(|column| suggestion[column]);
    let found = [before[measure], after[measure], before["machine_hours"], after["machine_hours"]];
    let is_as_printed = printed.iter().zip(found).all(|(printed, found)| (printed - found).abs() <= 1e-6 * found);
    let elsewhere = |flags: &[&str]| summary(lab, "p.toml", &[flags, &other_seeds].concat())[measure];
    (is_as_printed && after[measure] < before[measure], elsewhere(&set) < elsewhere(&[]))
}

pub fn suggestions() -> String {
    let mut outcomes = Vec::new();
    for seed in 0..SUGGESTION_WORLDS {
        let lab = World::any(seed).lab();
        lab.run(&["run", "s.toml", "-p", "p.toml", "--no-cross-check", "--out", "out"]);
        for suggestion in rows(&std::fs::read_to_string(lab.path("out/suggestions.csv")).unwrap_or_default()) {
            outcomes.push(apply(&lab, &suggestion));
            eprintln!("world {seed}: {} {:?}", suggestion.text("set"), outcomes.last().unwrap());
        }
    }
    format!(
        "{SUGGESTION_WORLDS} worlds get {} suggestions. Applied with `--set`, {} help and give the figures that were \
         printed, and {} also help on 20 other seeds.\n",
        outcomes.len(),
        outcomes.iter().filter(|outcome| outcome.0).count(),
        outcomes.iter().filter(|outcome| outcome.1).count(),
    )
}
