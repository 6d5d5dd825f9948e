//! The appendix of a report page: the decision logs, the assumptions and the command that reproduces it.

use crate::error::Diagnostic;
use crate::measure::Unit;
use crate::measure::rescale_log::Rescale;
use crate::report::document::{Block, Document, Grid};
use crate::report::text::amount;
use crate::scenario::timing::Timing;
use crate::study::comparison::{Assumptions, Comparison, ScenarioSummary};
use crate::study::recording::{DecisionRow, MAX_KEPT, Recording};
use crate::units::Time;

/// The scalesim version and the command line that produced a result.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Provenance {
    pub version: String,
    pub command: String,
}

impl Provenance {
    pub fn document(&self) -> Document {
        let text = format!("Made by scalesim {}. This command gives the same figures again:", self.version);
        Document(vec![Block::Heading("Reproducing it".into()), Block::Text(text), Block::Command(self.command.clone())])
    }
}

/// A time of the run as a date if the scenario has dates, or else as the time since the start.
pub(super) fn format_time(timing: &Timing, at: Time) -> String {
    if timing.has_real_dates {
        timing.calendar.timestamp(at).strftime("%-d %b %H:%M:%S").to_string()
    } else {
        at.to_string()
    }
}

/// A collapsed table of each policy's first changes and rescales.
pub(super) fn logs(comparison: &Comparison) -> Vec<Block> {
    let timing = &comparison.scenario.timing;
    let decision_row = |row: &DecisionRow| {
        let counts = format!("{} to {}", row.current, row.desired);
        vec![format_time(timing, row.at), counts, row.reason.into(), row.explanation.clone()]
    };
    let rescale_row = |rescale: &Rescale| {
        let times =
            [rescale.pause, rescale.catch_up, rescale.worst_lag, rescale.held].map(|it| amount(it, Unit::Seconds));
        let widths = format!("{} to {}", rescale.from, rescale.to);
        [&[format_time(timing, rescale.at), widths][..], &times, &[amount(rescale.hours_saved, Unit::Hours)]].concat()
    };
    let mut details = Vec::new();
    for policy in &comparison.policies {
        let Some(Recording { changes, rescales, .. }) = &policy.recording else { continue };
        let changes = Grid::new(["time", "replicas", "reason", "arithmetic"], changes.iter().map(decision_row));
        let headings = ["time", "width", "pause", "catching up", "worst lag", "held", "hours saved"];
        let grids = [("decisions", changes), ("ledger", Grid::new(headings, rescales.iter().map(rescale_row)))];
        for (name, grid) in grids.into_iter().filter(|(_, grid)| !grid.rows.is_empty()) {
            details.push(Block::Details(format!("{}: {name}", policy.name), vec![Block::Grid(grid)]));
        }
    }
    let text = format!(
        "The first {MAX_KEPT} changes of each policy in the first seed, with their reasons. The CSV files beside this \
         page have them all."
    );
    let opening = (!details.is_empty()).then(|| [Block::Heading("Decisions".into()), Block::Text(text)]);
    opening.into_iter().flatten().chain(details).collect()
}

/// What one case assumes, as sentences.
pub(crate) fn assumptions(scenario: &str, policy: &str, assumptions: &Assumptions) -> Vec<String> {
    let (run_options, defaults) = (engine_and_seeds(assumptions), defaults(assumptions, ""));
    let run = format!("{scenario} under {policy}: the {run_options}. Defaults: {defaults}");
    assumptions.notes.iter().filter_map(Diagnostic::text).chain([run]).collect()
}

fn engine_and_seeds(Assumptions { engine, seeds, .. }: &Assumptions) -> String {
    format!("{engine} engine, with seeds {} to {}", seeds.start, seeds.end - 1)
}

/// The page's section on assumptions and applied defaults.
pub(super) fn assumptions_section(comparison: &Comparison) -> Vec<Block> {
    let first = &comparison.first().assumptions;
    let any = |has: fn(&ScenarioSummary) -> bool| comparison.by_service().iter().any(|service| has(&service.scenario));
    let shared = match any(|service| !service.calls.is_empty()) {
        true => "Services depend on nothing but the calls that the scenario lists.",
        false => "Nothing that the replicas share, such as a database, runs out.",
    };
    let clients = match any(|service| service.has_users) {
        true => "Users with a think time send their next request only after an answer.",
        false => "Clients send the same load however slow the service is.",
    };
    let mut sentences = vec![format!("The {}.", engine_and_seeds(first)), format!("{shared} {clients}")];
    for note in comparison.policies.iter().flat_map(|policy| &policy.assumptions.notes) {
        sentences.extend(note.text().filter(|text| !sentences.contains(text)));
    }
    let row = |name: &str, assumptions, prefix| vec![name.into(), defaults(assumptions, prefix)];
    let policies = comparison.policies.iter().map(|policy| row(&policy.name, &policy.assumptions, "policy."));
    let rows = [row(&comparison.scenario.name, first, "scenario.")].into_iter().chain(policies);
    let defaults = Grid::new(["file", "defaults that were applied"], rows.filter(|row| !row[1].is_empty()));
    vec![Block::Heading("Assumptions".into()), Block::List(sentences), Block::Grid(defaults)]
}

/// The defaults whose keys start with `prefix`, written without that prefix.
fn defaults(assumptions: &Assumptions, prefix: &str) -> String {
    let defaults = assumptions.defaults.iter();
    Vec::from_iter(defaults.filter_map(|(key, value)| Some(format!("{} = {value}", key.strip_prefix(prefix)?))))
        .join("; ")
}
