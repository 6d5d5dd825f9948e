//! Which policy to choose, what it costs, what it trades away and why the others lose, in plain sentences.

use super::cost::CostWords;
use super::objective;
use super::tables::{CAUSE_NAMES, USE_NAMES};
use super::text::{and_list, percent};
use super::{trade, verdict};
use crate::measure::Measure;
use crate::measure::attribution::{CAUSES, USES};
use crate::study::choice::Choice;
use crate::study::comparison::Comparison;
use crate::study::runs::Runs;

/// How the choice is made, as the page explains it.
pub(super) const RULE: &str = "The recommended policy is the cheapest that meets the SLO in every scenario. A policy \
    meets the SLO if it does so on average, and in at least 9 of 10 runs.";

/// The answer, in one sentence, and then its cost and what it trades away.
pub(super) fn lead(choice: &Choice<'_>) -> String {
    let (best, scenarios) = (choice.best(), choice.comparisons.len());
    let (name, slo) = (choice.name(best), slo_name(choice));
    let everywhere = if scenarios > 1 { format!(" in all {scenarios} scenarios") } else { String::new() };
    let meeting = choice.candidates.iter().filter(|candidate| candidate.meets_slo()).count();
    let answer = match (choice.candidates.len(), meeting) {
        (1, 0) => format!("{name} misses {slo}{}.", miss(choice, best)),
        (1, _) => format!("{name} meets {slo}{everywhere}."),
        (_, 0) => format!("No policy meets {slo}{everywhere}. The nearest is {name}{}.", miss(choice, best)),
        (_, 1) => format!("Choose {name}: it is the only policy that meets {slo}{everywhere}."),
        (_, _) => format!("Choose {name}: it is the cheapest of the {meeting} policies that meet {slo}{everywhere}."),
    };
    Vec::from_iter([answer, cost(choice, best)].into_iter().chain(trade_off(choice)).chain(flips(choice))).join(" ")
}

pub(super) fn slo_name(choice: &Choice<'_>) -> &'static str {
    if choice.standards.iter().flat_map(|standard| &standard.0).all(|service| service.stated.is_empty()) {
        "the assumed SLO"
    } else {
        "the SLO"
    }
}

/// The words ` in SCENARIO`, if there are several.
pub(super) fn place(comparisons: &[Comparison], scenario: usize) -> String {
    if comparisons.len() > 1 { format!(" in {}", comparisons[scenario].scenario.name) } else { String::new() }
}

/// Where and how a policy misses the SLO by most, as words to end a sentence with.
fn miss(choice: &Choice<'_>, policy: usize) -> String {
    let (scenario, grade) = choice.candidates[policy].worst;
    let runs = &choice.comparisons[scenario].policies[policy].runs;
    format!("{}: {}", place(choice.comparisons, scenario), objective::miss(grade, runs))
}

/// What a policy costs in the first scenario, which is usually the ordinary traffic.
fn cost(choice: &Choice<'_>, policy: usize) -> String {
    let Comparison { scenario, policies, .. } = &choice.comparisons[0];
    let cost = CostWords::new(choice.basis, scenario.currency.as_deref()).of(&policies[policy].runs);
    match choice.basis.is_money {
        true => format!("It costs {cost}{}.", place(choice.comparisons, 0)),
        false if choice.comparisons.len() > 1 => {
            format!("In {}, it uses {cost} in {}.", scenario.name, scenario.timing.measured())
        }
        false => format!("It uses {cost} in {}.", scenario.timing.measured()),
    }
}

/// What the chosen policy gives up to be cheaper than another that meets the SLO, or what meeting the SLO costs.
fn trade_off(choice: &Choice<'_>) -> Option<String> {
    let (chosen, candidates) = (choice.chosen?, &choice.candidates);
    let cost = |policy: usize| candidates[policy].cost;
    let others = || (0..candidates.len()).filter(|&other| other != chosen);
    let rivals = others().filter(|&other| candidates[other].meets_slo());
    let rivals = rivals.map(|rival| (rival, trade::worse_figures(choice.comparisons, choice.basis, chosen, rival)));
    let Some((rival, worse)) = rivals.min_by(|a, b| b.1.len().cmp(&a.1.len()).then(cost(a.0).total_cmp(&cost(b.0))))
    else {
        let cheapest =
            others().min_by(|&a, &b| cost(a).total_cmp(&cost(b))).filter(|&it| cost(it) < 0.99 * cost(chosen))?;
        let saving = percent(1.0 - cost(cheapest) / cost(chosen));
        return Some(format!("{} costs {saving} less, but misses the SLO.", choice.name(cheapest)));
    };
    let price = match 1.0 - cost(chosen) / cost(rival) {
        saving @ 0.005.. => format!("It costs {} less than {}", percent(saving), choice.name(rival)),
        _ => format!("It costs about the same as {}", choice.name(rival)),
    };
    Some(format!("{price}{}.", trade::clause(&worse)))
}

/// A sentence on how the choice changes within the scenario's uncertainty, if it does in a tenth of the draws or more.
fn flips(choice: &Choice<'_>) -> Option<String> {
    let by_draw = choice.chosen_by_draw();
    let draws_of = |policy: Option<usize>| by_draw.iter().filter(|&&chosen| chosen == policy).count();
    if by_draw.len() < 2 || 10 * draws_of(choice.chosen) > 9 * by_draw.len() {
        return None;
    }
    let doubt = format!("The scenario's figures are uncertain. Of {} plausible sets of them (draws),", by_draw.len());
    if choice.candidates.len() == 1 {
        return Some(format!("{doubt} the SLO is met in {}.", draws_of(Some(0))));
    }
    let outcomes = (0..choice.candidates.len()).map(Some).chain([None]).filter(|&policy| draws_of(policy) > 0);
    let outcomes = outcomes.map(|it| format!("{} in {}", it.map_or("none", |it| choice.name(it)), draws_of(it)));
    Some(format!("{doubt} the choice flips: it is {}.", and_list(&Vec::from_iter(outcomes))))
}

/// A sentence for each policy but the best, on why it loses.
pub(super) fn others(choice: &Choice<'_>) -> Vec<String> {
    let best = choice.best();
    let sentence = |policy: usize| {
        let candidate = &choice.candidates[policy];
        let scenario = if candidate.meets_slo() { 0 } else { candidate.worst.0 };
        let comparison = &choice.comparisons[scenario];
        let (loser, winner) = (&comparison.policies[policy], &comparison.policies[best]);
        let why = match candidate.cost / choice.candidates[best].cost - 1.0 {
            _ if !candidate.meets_slo() => {
                let cause = largest_excess(&CAUSE_NAMES, &CAUSES, &loser.runs, &winner.runs);
                format!("misses the SLO{}{cause}", miss(choice, policy))
            }
            extra @ 0.001.. => {
                let usage = largest_excess(&USE_NAMES, &USES, &loser.runs, &winner.runs);
                format!("meets the SLO, and costs {} more{usage}", percent(extra))
            }
            _ => "meets the SLO at the same cost, and has at least as many reversals".into(),
        };
        let flaw = loser.unsound_verdict().map_or(String::new(), |it| format!(" It {}.", verdict::behaviour(it)));
        format!("{} {why}.{flaw}", loser.name)
    };
    (0..choice.candidates.len()).filter(|&policy| policy != best).map(sentence).collect()
}

/// The name of the part of a total by which one policy most exceeds another, in brackets.
fn largest_excess(names: &[&str], parts: &[Measure], loser: &Runs, winner: &Runs) -> String {
    let excess = |part: Measure| loser.or_zero(part) - winner.or_zero(part);
    let exceeded = names.iter().zip(parts).filter(|(_, part)| excess(**part) > 1e-3);
    exceeded
        .max_by(|a, b| excess(*a.1).total_cmp(&excess(*b.1)))
        .map_or(String::new(), |(name, _)| format!(" (mostly: {name})"))
}
