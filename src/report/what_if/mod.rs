//! The parts of the page of `serve` that the server renders. Each is HTML, in which users' text is escaped.

pub(crate) mod chart;
pub(crate) mod graph;

use std::io;

use super::document::{Block, Grid};
use super::run_report::decisions::{DECISION_HEADINGS, decision_cells};
use super::run_report::{overview, summary};
use super::text::percent;
use super::{html, objective, patch, recommendation};
use crate::error::{Diagnostic, listed};
use crate::input::doc::overrides::Override;
use crate::input::write_back::FileEdit;
use crate::scenario::timing::Timing;
use crate::study::choice::{Choice, common_basis};
use crate::study::comparison::Comparison;
use crate::study::what_if::LastDecision;

/// Which files the page has changed. This decides the baseline that the changed run is compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Changed {
    Nothing,
    /// The files as given are the baseline.
    World,
    Policy,
    /// The baseline is the given policy in the changed world, so that both policies meet the same load and faults.
    Both,
}

impl Changed {
    /// The names of the runs, that of the baseline first.
    pub fn labels(self) -> &'static [&'static str] {
        match self {
            Self::Nothing => &["as given"],
            Self::World => &["world as given", "changed world"],
            Self::Policy | Self::Both => &["policy as given", "changed policy"],
        }
    }
}

/// The answer and its table. There is a comparison of one policy for each of [`Changed::labels`].
pub(crate) fn figures(changed: Changed, mut comparisons: Vec<Comparison>) -> io::Result<String> {
    for (comparison, &label) in comparisons.iter_mut().zip(changed.labels()) {
        (comparison.scenario.name, comparison.policies[0].name) = (label.into(), label.into());
    }
    // Each run is judged alone, as the command that the page offers for it would judge it.
    let choices = Vec::from_iter(comparisons.chunks(1).map(Choice::among));
    let standards = Vec::from_iter(choices.iter().map(|choice| choice.standards.first()));
    let [mut table, notes] = overview::blocks(&comparisons, &standards);
    if let Block::Grid(grid) = &mut table {
        grid.headings[0].clear();
    }
    let own_notes = &comparisons[comparisons.len() - 1].first().assumptions.notes;
    let (warnings, facts) = (Diagnostic::warnings(own_notes), Diagnostic::facts(own_notes).collect());
    let caveats = comparisons.iter().flat_map(summary::caveats).chain(warnings).collect();
    let details = Block::Details("The SLO, and how to read the table".into(), vec![notes, Block::List(facts)]);
    html::fragment(&[Block::Lead(lead(changed, &comparisons, &choices)), table, Block::List(caveats), details])
}

fn lead(changed: Changed, comparisons: &[Comparison], choices: &[Choice<'_>]) -> String {
    let choice = &choices[choices.len() - 1];
    let subject = match changed {
        Changed::Nothing => "The policy",
        Changed::World => "In the changed world, the policy",
        Changed::Policy => "The changed policy",
        Changed::Both => "In the changed world, the changed policy",
    };
    let ((_, grade), slo) = (choice.candidates[0].worst, recommendation::slo_name(choice));
    let verdict = match grade.is_met() {
        true => format!("{subject} meets {slo}."),
        false => format!("{subject} misses {slo}: {}.", objective::miss(grade, &choice.comparisons[0].first().runs)),
    };
    let [baseline, own] = comparisons else { return verdict };
    let baseline_name = if changed == Changed::World { "in the world as given" } else { "the policy as given" };
    let basis = common_basis(comparisons);
    let [before, after] = [baseline, own].map(|it| it.first().runs.mean_of(|run| basis.of_run(run)));
    match after / before - 1.0 {
        // The costs of runs of different lengths cannot be compared.
        _ if baseline.scenario.timing.measured() != own.scenario.timing.measured() || before == 0.0 => verdict,
        more @ 0.001.. => format!("{verdict} It costs {} more than {baseline_name}.", percent(more)),
        less @ ..-0.001 => format!("{verdict} It costs {} less than {baseline_name}.", percent(-less)),
        _ => format!("{verdict} It costs the same as {baseline_name}."),
    }
}

/// The command of each run, that of the changed one first. `first_step` is what must be run before them.
pub(crate) fn commands(changed: Changed, commands: Vec<String>, first_step: Option<&str>) -> io::Result<String> {
    let first_step = first_step.map(|it| Block::NextStep("Write the lessons to a folder first:".into(), it.into()));
    let labelled = changed.labels().iter().zip(commands).rev();
    let commands = labelled.map(|(label, command)| Block::NextStep(format!("For the row \"{label}\":"), command));
    html::fragment(&Vec::from_iter(first_step.into_iter().chain(commands)))
}

/// The last decision of each run.
pub(crate) fn decisions(changed: Changed, runs: &[(Timing, LastDecision)]) -> io::Result<String> {
    let row = |(&label, (timing, last)): (&&str, &(Timing, LastDecision))| {
        Some([vec![label.into()], decision_cells(timing, last.decision.as_ref()?)].concat())
    };
    let rows = Vec::from_iter(changed.labels().iter().zip(runs).filter_map(row));
    html::fragment(&[match rows.is_empty() {
        true => Block::Text("No policy has made a decision for this service by that time.".into()),
        false => Block::Grid(Grid::new([""].into_iter().chain(DECISION_HEADINGS), rows)),
    }])
}

/// The edits to the policy's and the scenario's files, as one patch.
pub(crate) fn diff(edits: &[FileEdit], unwritten: &[Override]) -> io::Result<String> {
    let note = match unwritten {
        [] if edits.is_empty() => "Nothing is changed.".into(),
        [] => String::new(),
        _ => format!("No edit was found for {}. Make that change by hand, or use the command.", listed(unwritten)),
    };
    let diff = (!edits.is_empty()).then(|| Block::Diff(patch::text(edits)));
    html::fragment(&Vec::from_iter([Block::Text(note)].into_iter().chain(diff)))
}
