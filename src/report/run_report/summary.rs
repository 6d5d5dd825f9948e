//! What a terminal shows of some comparisons.

use super::{overview, problems, services};
use crate::report::document::{Block, Detail, Document};
use crate::report::text::grouped_by_sentence;
use crate::report::{caveat, objective, recommendation, tables, verdict};
use crate::study::choice::Choice;
use crate::study::comparison::{Assumptions, Comparison, PolicyResult};
use crate::study::objective::Standard;

/// The answer to a choice, and the evidence for it. `tune_command` is the command that tunes the best policy.
pub(crate) fn summary(choice: &Choice<'_>, detail: Detail, tune_command: Option<String>) -> Document {
    let standards = Vec::from_iter(choice.standards.iter().map(Some));
    let mut blocks = vec![Block::Lead(recommendation::lead(choice))];
    match detail {
        Detail::Brief => {
            blocks.extend(overview::blocks(choice.comparisons, &standards));
            if let [only] = choice.comparisons {
                blocks.extend(services::table(only, choice.best(), 8));
            }
            blocks.push(Block::List(problems::lines(choice)));
        }
        Detail::Full => {
            blocks.push(Block::List(recommendation::others(choice)));
            blocks.extend(details(choice.comparisons, &standards));
        }
    }
    let purpose =
        if choice.chosen.is_some() { "To look for a cheaper setting:" } else { "To look for a setting that meets it:" };
    blocks.extend(tune_command.map(|command| Block::NextStep(purpose.into(), command)));
    Document(blocks)
}

/// Every table and finding of each scenario.
pub(in crate::report) fn details(comparisons: &[Comparison], standards: &[Option<&Standard>]) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (comparison, &standard) in comparisons.iter().zip(standards) {
        let scenario = &comparison.scenario;
        blocks.push(Block::Title(format!("{} ({})", scenario.name, describe_runs(comparison))));
        blocks.extend([Block::Text(scenario.description.clone()), tables::headline(comparison)]);
        blocks.extend([Block::Text(tables::headline_terms()), tables::service_level(comparison, standard)]);
        blocks.extend(standard.map(|standard| Block::Text(objective::standard(standard))));
        blocks.extend(
            [tables::ranges, tables::backlog, tables::nodes_and_resizing, tables::faults]
                .iter()
                .filter_map(|table| table(comparison)),
        );
        blocks.extend(tables::differences(comparison));
        blocks.extend(services::details(comparison));
        blocks.extend([verdict::lines(comparison), caveats(comparison)].map(Block::List));
    }
    blocks
}

/// The length, the engine and the seeds of the runs, in words.
pub(super) fn describe_runs(comparison: &Comparison) -> String {
    let Assumptions { engine, seeds, .. } = &comparison.first().assumptions;
    let seeds = match (seeds.end - seeds.start, comparison.draws()) {
        (1, _) => format!("seed {}", seeds.start),
        (count, 0) => format!("means of {count} seeds, ± 95% intervals"),
        (count, draws) => format!("means of {count} seeds, ± the 95% spread of {draws} plausible draws"),
    };
    format!("{}, {engine} engine, {seeds}", comparison.scenario.timing.measured())
}

/// Each caveat once, after the names of the policies that it is about.
pub(in crate::report) fn caveats(comparison: &Comparison) -> Vec<String> {
    let of_policy = |policy: &PolicyResult| {
        let sentences =
            policy.caveats.iter().map(caveat::sentence).chain(policy.cross_check.iter().map(caveat::cross_check));
        Vec::from_iter(sentences.map(|sentence| (sentence, policy.name.clone())))
    };
    let caveats = grouped_by_sentence(comparison.policies.iter().flat_map(of_policy));
    caveats.into_iter().map(|(sentence, names)| format!("{}: {sentence}", names.join(", "))).collect()
}
