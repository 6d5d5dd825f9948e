//! The appendix of a report page: the assumptions, and the command that reproduces it.

use crate::error::Diagnostic;
use crate::report::document::{Block, Document, Grid};
use crate::study::comparison::{Assumptions, Comparison, ScenarioSummary};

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
