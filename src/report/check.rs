//! Renders the results of a suite of checks: as a document, as rows, as JUnit XML and as a baseline file.

use maud::{PreEscaped, html};

use super::caveat;
use super::document::{Block, Document, Grid};
use super::sheet::{Cell, RowSet};
use super::text::{amount, counted, printable};
use crate::input::suite::{Baseline, CheckBaseline, Origin};
use crate::measure::Unit;
use crate::measure::requirement::{Aggregation, Requirement};
use crate::study::check::CheckResult;
use crate::study::judge::{CannotEvaluate, DIGITS, Judgement, Observed};
use crate::units::significant;

/// A requirement's observed value, limit and baseline, as text. A part that does not apply is empty.
#[derive(Default)]
pub(super) struct CheckText {
    pub value: String,
    limit: String,
    baseline: String,
}

/// Formats an observation. A value gets more than three digits only if it would otherwise look the same as its limit.
pub(super) fn check_text(requirement: &Requirement, observed: Observed) -> CheckText {
    let unit = requirement.measure().map_or(Unit::Plain, |measure| measure.unit());
    let in_full = |value: f64| match unit {
        Unit::Share if value > 0.0 && value < 1e-9 => format!("{:e}%", significant(100.0 * value, DIGITS)),
        Unit::Share => format!("{}%", significant(100.0 * value, DIGITS)),
        Unit::Seconds => format!("{value} s"),
        _ => value.to_string(),
    };
    match observed {
        Observed::Verdict(verdict) => CheckText { value: verdict.name().into(), ..CheckText::default() },
        Observed::Value { value, limit, baseline } => {
            let hides_difference = value != limit && amount(value, unit) == amount(limit, unit);
            let text = |figure: f64| if hides_difference { in_full(figure) } else { amount(figure, unit) };
            CheckText { value: text(value), limit: text(limit), baseline: baseline.map(text).unwrap_or_default() }
        }
    }
}

impl CheckText {
    pub fn sentence(&self) -> String {
        let parts = [(" against a limit of ", &self.limit), (" and a baseline of ", &self.baseline)];
        parts
            .into_iter()
            .filter(|part| !part.1.is_empty())
            .fold(self.value.clone(), |text, (words, part)| format!("{text}{words}{part}"))
    }
}

fn status(result: &Result<Judgement, CannotEvaluate>) -> &'static str {
    match result {
        Ok(Judgement { passes: true, .. }) => "pass",
        Ok(_) => "FAIL",
        Err(_) => "ERROR",
    }
}

/// A sentence for each requirement of a check that did not pass.
pub(crate) fn failure_messages(check: &CheckResult) -> Vec<String> {
    let message = |(requirement, result): &(Requirement, _)| {
        let why = match result {
            Ok(Judgement { passes: true, .. }) => return None,
            Ok(Judgement { observed, .. }) if check.over == Aggregation::Worst => {
                format!("the worst seed has {}", check_text(requirement, *observed).sentence())
            }
            Ok(Judgement { observed, .. }) => format!("it is {}", check_text(requirement, *observed).sentence()),
            Err(CannotEvaluate::NoValue) => {
                "the measure has no value in at least one seed, so it cannot be judged".into()
            }
            Err(CannotEvaluate::StaleBaseline) => String::from(
                "the policy is as it was, so the scenario or scalesim has changed since the baseline; `scalesim check \
                 --update` records a new one",
            ),
            Err(CannotEvaluate::NoBaseline) => {
                "the baseline has no figure for it; `scalesim check --update` records one".into()
            }
        };
        Some(format!("{}: {why}", requirement.text))
    };
    check.judgements.iter().filter_map(message).collect()
}

pub(crate) fn document(checks: &[CheckResult]) -> Document {
    let passed = checks.iter().filter(|check| check.passes()).count();
    let lead = Block::Lead(format!("{passed} of {} passed.", counted(checks.len() as f64, "check")));
    Document(vec![lead]).then(details(checks, "baseline", "add `--update` to record it as the new baseline"))
}

/// Each requirement, and each failure. `baseline` heads the earlier figures, and `to_accept` says how to accept a change.
pub(super) fn details(checks: &[CheckResult], baseline: &str, to_accept: &str) -> Document {
    let rows = checks.iter().flat_map(|check| {
        check.judgements.iter().enumerate().map(|(index, (requirement, result))| {
            let CheckText { value, limit, baseline } =
                result.map(|it| check_text(requirement, it.observed)).unwrap_or_default();
            let name = if index == 0 { check.name.clone() } else { String::new() };
            vec![name, status(result).into(), requirement.text.clone(), value, limit, baseline]
        })
    });
    let passes = checks.iter().flat_map(|check| &check.judgements).map(|(_, result)| result.is_ok_and(|it| it.passes));
    let grid = Grid::new(["check", "result", "requirement", "value", "limit", baseline], rows);
    let failed: Vec<_> = checks.iter().filter(|check| !check.passes()).collect();
    let is_empty = grid.rows.is_empty();
    let mut blocks =
        Vec::from_iter((!is_empty).then(|| Block::Grid(Grid { results: Some((1, passes.collect())), ..grid })));
    blocks.push(Block::List(
        checks
            .iter()
            .flat_map(|check| check.caveats.iter().map(|it| format!("{}: {}", check.name, caveat::sentence(it))))
            .collect(),
    ));
    for check in &failed {
        blocks.extend([
            Block::Heading(format!("Failed: {}", check.name)),
            Block::List(failure_messages(check)),
            Block::NextStep("To see why:".into(), check.command.clone()),
        ]);
    }
    let mut judgements = failed.iter().flat_map(|check| &check.judgements);
    if judgements.any(|(requirement, result)| requirement.needs_baseline() && result.is_ok_and(|it| !it.passes)) {
        blocks.push(Block::Text(format!("If the change is intended, {to_accept}.")));
    }
    Document(blocks)
}

pub(crate) fn row_set(checks: &[CheckResult]) -> RowSet {
    let rows = checks.iter().flat_map(|check| {
        check.judgements.iter().map(|(requirement, result)| {
            let cells = match result.map(|judgement| judgement.observed) {
                Ok(Observed::Value { value, limit, baseline }) => [value.into(), limit.into(), baseline.into()],
                Ok(Observed::Verdict(verdict)) => [verdict.name().into(), Cell::Empty, Cell::Empty],
                Err(_) => [const { Cell::Empty }; 3],
            };
            [[&*check.name, &requirement.text, &status(result).to_lowercase()].map(Cell::from), cells].concat()
        })
    });
    RowSet::new(&["check", "requirement", "result", "value", "limit", "baseline"], rows)
}

pub(crate) fn junit(suite: &str, checks: &[CheckResult]) -> String {
    let errors = checks.iter().filter(|check| check.has_errors()).count();
    let (failures, suite) = (checks.iter().filter(|check| !check.passes()).count() - errors, printable(suite));
    let xml = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites {
            testsuite name=(suite) tests=(checks.len()) failures=(failures) errors=(errors) {
                @for check in checks {
                    @let message = printable(&failure_messages(check).join("; "));
                    @let command = printable(&check.command);
                    testcase classname=(suite) name=(printable(&check.name)) {
                        @if check.has_errors() {
                            error message=(message) { (message) "\n" (command) }
                        } @else if !check.passes() {
                            failure message=(message) { (message) "\n" (command) }
                        }
                    }
                }
            }
        }
    };
    xml.into_string() + "\n"
}

/// The text of a baseline file. Each measure has its own line, so that a diff shows just what changed.
pub(crate) fn baseline(baseline: &Baseline) -> String {
    let mut text = String::from("# Written by `scalesim check --update`. A pair is the lowest and the highest seed.\n");
    for (name, CheckBaseline { origin, measures }) in &baseline.0 {
        text += &format!("\n[{}]\n", serde_json::Value::from(name.as_str()));
        if let Some(Origin { engine, first_seed, seeds, policy_fingerprint: policy }) = origin {
            text += &format!(
                "from = {{ engine = {engine:?}, first_seed = {first_seed}, seeds = {seeds}, policy = {policy:?} }}\n"
            );
        }
        for recorded in measures {
            let ([low, high], name) = (recorded.range, recorded.measure.name());
            text += &if recorded.over == Aggregation::Mean {
                format!("{name} = {low:?}\n")
            } else {
                format!("{name} = [{low:?}, {high:?}]\n")
            };
        }
    }
    text
}
