//! The report of checks that compare the policies with those at a git ref.

use super::check;
use super::cost::{self, CostWords};
use super::document::{Block, Document, Grid};
use super::stress::words;
use super::text::{amount, and_list, counted};
use crate::measure::cost::months;
use crate::measure::{Measure, Unit};
use crate::study::check::CheckResult;
use crate::study::policy_change::{Against, PolicyChange};

const MAX_KEYS: usize = 20;

/// The verdict, the changed keys of each policy with their effect, and then the checks.
pub(crate) fn document(against: &Against, checks: &[CheckResult]) -> Document {
    let Against { reference, changes, new, notes } = against;
    let (failed, all) = (checks.iter().filter(|check| !check.passes()).count(), counted(checks.len() as f64, "check"));
    let verdict = match failed {
        0 => format!("PASS: {} of {all} passed against {reference}.", checks.len()),
        _ => format!("FAIL: {failed} of {all} failed against {reference}."),
    };
    let costs = changes.iter().map(|change| cost_sentence(change, changes.len() > 1));
    let unchanged = (changes.is_empty() && new.is_empty()).then(|| "No setting of a policy has changed.".to_owned());
    let new = (!new.is_empty()).then(|| {
        format!("{reference} does not have {}, so requirements that refer to a baseline were left out.", and_list(new))
    });
    let mut blocks =
        vec![Block::Lead(verdict), Block::Text(Vec::from_iter(costs.chain(unchanged).chain(new)).join(" "))];
    let warnings = changes.iter().flat_map(|change| &change.warnings).map(|warning| format!("Warning: {warning}."));
    blocks.push(Block::List(warnings.chain(notes.iter().cloned()).collect()));
    for change in changes {
        blocks.push(Block::Heading(format!("What changed in {}", change.policy)));
        blocks.extend(keys(change, reference));
        blocks.extend([Block::Heading(format!("What it does in \"{}\"", change.check)), figures(change, reference)]);
    }
    blocks.extend((!changes.is_empty()).then(|| Block::Heading("Checks".into())));
    Document(blocks).then(check::details(checks, reference, "widen the requirement, or merge in spite of this check"))
}

/// Each measure of cost with its unit, and its value for a month before and after.
fn monthly_costs(change: &PolicyChange) -> Vec<(String, [f64; 2])> {
    let (words, months) = (CostWords::new(change.basis, change.currency.as_deref()), months(change.measured));
    let cost = |(unit, measure): (String, Measure)| match change.runs.each_ref().map(|runs| runs.or_zero(measure)) {
        money if change.basis.is_money => (unit, money),
        hours => (format!("{unit} a month"), hours.map(|hours| hours / months)),
    };
    words.columns().into_iter().map(cost).collect()
}

fn cost_sentence(change: &PolicyChange, is_named: bool) -> String {
    let subject = if is_named { format!("The change of {}", change.policy) } else { "The change".into() };
    let moved =
        monthly_costs(change).into_iter().filter(|(_, [before, after])| (after - before).abs() > 0.0005 * before);
    let may_be_chance = change.runs[1].figure_differs_by_chance(&change.runs[0], |run| change.basis.of_run(run));
    let clauses = moved.map(|(unit, [before, after])| {
        let (verb, size) = (if after > before { "costs a further" } else { "saves" }, (after - before).abs());
        format!("{verb} {} {unit} ({})", amount(size, Unit::Plain), cost::change(before, after, may_be_chance))
    });
    let clauses = Some(and_list(&Vec::from_iter(clauses))).filter(|it| !it.is_empty());
    format!("{subject} {}.", clauses.as_deref().unwrap_or("costs the same"))
}

fn keys(PolicyChange { keys, .. }: &PolicyChange, reference: &str) -> Vec<Block> {
    let row = |(key, values): &(String, [Option<String>; 2])| {
        [key.clone()].into_iter().chain(values.iter().map(|value| value.clone().unwrap_or("unset".into()))).collect()
    };
    let more = (keys.len() > MAX_KEYS).then(|| Block::Text(format!("{} more keys differ.", keys.len() - MAX_KEYS)));
    match keys.is_empty() {
        true => vec![Block::Text("Only keys that do not affect scaling differ, such as images and labels.".into())],
        false => [Block::Grid(Grid::new(["key", reference, "now"], keys.iter().take(MAX_KEYS).map(row)))]
            .into_iter()
            .chain(more)
            .collect(),
    }
}

fn figures(change: &PolicyChange, reference: &str) -> Block {
    let loss = change.runs[1].loss_measure();
    let measures = [
        ("runs that meet the SLO", Measure::SloMet),
        (if loss == Measure::ErrorRate { "requests that fail" } else { "work not done" }, loss),
        ("p99 latency", Measure::ClientLatencyP99),
        ("most replicas", Measure::PeakReplicas),
    ];
    let measured = measures.into_iter().filter_map(|(name, measure)| {
        let [before, after] = change.runs.each_ref().map(|runs| Some(amount(runs.mean(measure)?, measure.unit())));
        Some(vec![name.into(), before?, after?])
    });
    let costs = monthly_costs(change)
        .into_iter()
        .map(|(unit, [before, after])| vec![unit, amount(before, Unit::Plain), amount(after, Unit::Plain)]);
    let limits = change.limits.iter().flat_map(|[before, after]| before.iter().zip(after));
    let limits =
        limits.map(|(before, after)| vec![words::limit_name(&before.axis), words::cell(before), words::cell(after)]);
    Block::Grid(Grid::new(["figure", reference, "now"], measured.chain(costs).chain(limits)))
}
