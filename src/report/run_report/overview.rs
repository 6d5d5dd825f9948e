//! The one table that a terminal shows by default, and the notes that explain it.

use crate::measure::{Measure, Unit};
use crate::report::cost::CostWords;
use crate::report::document::{Block, Grid};
use crate::report::objective;
use crate::report::tables::measure_cell;
use crate::report::text::{self, and_list};
use crate::study::choice::common_basis;
use crate::study::comparison::{Comparison, PolicyResult};
use crate::study::objective::Standard;
use crate::study::runs::Runs;

/// The table and its notes. `standards` has each scenario's, or `None` where there is no SLO to judge by.
pub(in crate::report) fn blocks(comparisons: &[Comparison], standards: &[Option<&Standard>]) -> [Block; 2] {
    let cost = CostWords::new(common_basis(comparisons), comparisons[0].scenario.currency.as_deref());
    let table = table(comparisons, standards, cost);
    let notes = slo_notes(comparisons, standards).into_iter().chain(cost.note()).chain([legend(comparisons, &table)]);
    let notes = Block::List(notes.collect());
    [Block::Grid(table), notes]
}

fn table(comparisons: &[Comparison], standards: &[Option<&Standard>], cost: CostWords<'_>) -> Grid {
    let names_scenario = comparisons.len() > 1;
    let names_policy = !names_scenario || comparisons[0].policies.len() > 1;
    let is_judged = standards.iter().any(Option::is_some);
    let columns =
        [service_columns(comparisons), cost.columns(), vec![("reversals".into(), Measure::Reversals)]].concat();
    let labels = |scenario: &str, policy: &str, met: String| {
        let labels = [(names_scenario, scenario.into()), (names_policy, policy.into()), (is_judged, met)];
        Vec::from_iter(labels.into_iter().filter(|(is_shown, _)| *is_shown).map(|(_, label)| label))
    };
    let (mut rows, mut passes) = (Vec::new(), Vec::new());
    for (Comparison { scenario, policies, .. }, standard) in comparisons.iter().zip(standards) {
        for PolicyResult { name, runs, .. } in policies {
            let grade = standard.map(|standard| standard.grade(runs));
            let labels = labels(&scenario.name, name, grade.map_or(String::new(), objective::cell));
            rows.push(labels.into_iter().chain(columns.iter().map(|&(_, measure)| cell(runs, measure))).collect());
            passes.push(grade.is_none_or(|grade| grade.is_met()));
        }
    }
    let labels = labels("scenario", "policy", "SLO met".into());
    let results = is_judged.then_some((labels.len() - 1, passes));
    Grid { results, ..Grid::new(labels.into_iter().chain(columns.into_iter().map(|(heading, _)| heading)), rows) }
}

/// The columns on what clients get. A queue's items wait where a service's requests fail.
fn service_columns(comparisons: &[Comparison]) -> Vec<(String, Measure)> {
    let window = comparisons[0].scenario.slo.window;
    let worst = match comparisons.iter().all(|comparison| comparison.scenario.slo.window == window) {
        true if window.seconds() % 60.0 == 0.0 => format!("worst {} min", window.seconds() / 60.0),
        true => format!("worst {window}"),
        false => "worst window".into(),
    };
    let mut columns = match comparisons.iter().any(|comparison| comparison.scenario.keeps_backlog) {
        true => vec![("not served".into(), Measure::Availability), ("worst lag".into(), Measure::MaxLag)],
        false => vec![("error rate".into(), Measure::ErrorRate), (worst, Measure::WorstErrorRate)],
    };
    columns.push(("p99 latency".into(), Measure::ClientLatencyP99));
    columns
}

fn cell(runs: &Runs, measure: Measure) -> String {
    match measure {
        Measure::Availability => {
            objective::bad_share(runs, measure).map_or("-".into(), |it| text::estimate(it, Unit::Share))
        }
        _ => measure_cell(runs, measure),
    }
}

/// Each SLO once, with the names of its scenarios unless all share it.
fn slo_notes(comparisons: &[Comparison], standards: &[Option<&Standard>]) -> Vec<String> {
    let stated = comparisons.iter().zip(standards).filter_map(|(comparison, standard)| {
        Some((objective::standard((*standard)?), comparison.scenario.name.clone()))
    });
    let note = |(sentence, names): (String, Vec<String>)| match names.len() == comparisons.len() {
        true => sentence,
        false => format!("{}: {sentence}", and_list(&names)),
    };
    text::grouped_by_sentence(stated).into_iter().map(note).collect()
}

/// The meaning of the table's less usual headings and signs.
fn legend(comparisons: &[Comparison], table: &Grid) -> String {
    let mut legend = String::from(text::REVERSAL_DEFINITION);
    let mut policies = comparisons.iter().flat_map(|comparison| &comparison.policies);
    if policies.any(|policy| policy.runs.or_zero(Measure::Retries) >= 1.0) {
        legend += " Latency includes the time for retries.";
    }
    if table.rows.iter().flatten().any(|cell| cell.starts_with("no (") || cell.starts_with("yes (")) {
        legend += " In brackets: the runs that meet the SLO.";
    }
    if table.rows.iter().flatten().any(|cell| cell.contains('±')) {
        let seeds = comparisons.iter().map(|comparison| comparison.first().runs.0.len()).max().unwrap_or(1);
        legend += &match comparisons.iter().map(Comparison::draws).max().unwrap_or(0) {
            0 => format!(" ± is the 95% interval of {seeds} runs."),
            draws => format!(" ± is the 95% range over {draws} plausible draws of the scenario's figures."),
        };
    }
    legend
}
