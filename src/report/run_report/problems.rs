//! At most one line for each policy that has a problem, and one on results that the fast engine may have got wrong.

use super::services;
use crate::report::recommendation::place;
use crate::report::text::{and_list, capitalised};
use crate::report::{caveat, objective, remedy};
use crate::study::caveat::Caveat;
use crate::study::choice::{Candidate, Choice};
use crate::study::comparison::{Comparison, PolicyResult};

pub(super) fn lines(choice: &Choice<'_>) -> Vec<String> {
    let line = |(policy, candidate): (usize, &Candidate)| {
        let mut worst_first = [candidate.worst.0].into_iter().chain(0..choice.comparisons.len());
        worst_first.find_map(|scenario| {
            let problem = problem(choice, scenario, policy)?;
            Some(format!("{}{}: {problem}", choice.name(policy), place(choice.comparisons, scenario)))
        })
    };
    choice.candidates.iter().enumerate().filter_map(line).chain(engine_warning(choice.comparisons)).collect()
}

/// The most serious problem of a policy in one scenario, if it has any.
fn problem(choice: &Choice<'_>, scenario: usize, policy: usize) -> Option<String> {
    let result = &choice.comparisons[scenario].policies[policy];
    let grade = choice.standards[scenario].grade(&result.runs);
    // Errors that the SLO allows need no remedy.
    let needs_remedy = !grade.is_met() || result.unsound_verdict().is_some();
    let remedy = result.diagnosis.as_ref().and_then(|it| it.remedy.as_ref()).filter(|_| needs_remedy);
    let is_in_the_answer = choice.chosen.is_none() && choice.best() == policy;
    let miss = (!grade.is_met() && !is_in_the_answer).then(|| objective::miss(grade, &result.runs));
    let caveat = result.caveats.iter().find(|it| !matches!(it, Caveat::Approximate(_))).map(caveat::sentence);
    let problem = remedy.map(remedy::brief).or_else(|| caveat.or(miss).map(|clause| clause + "."))?;
    // A service that causes its own trouble is named by the remedy already.
    let is_elsewhere = needs_remedy && result.bottleneck.as_ref().is_some_and(|it| it.name != it.felt_at);
    Some(match services::bottleneck(result).filter(|_| is_elsewhere) {
        Some(bottleneck) => {
            format!("{bottleneck} {}", if problem.starts_with("at ") { capitalised(&problem) } else { problem })
        }
        None => problem,
    })
}

/// A warning that names the policies whose figures should be confirmed with the exact engine.
pub(in crate::report) fn engine_warning(comparisons: &[Comparison]) -> Option<String> {
    let is_doubtful = |policy: &&PolicyResult| {
        policy.caveats.iter().any(|caveat| matches!(caveat, Caveat::Approximate(_)))
            || policy.cross_check.as_ref().is_some_and(|check| !check.differences.is_empty())
    };
    let doubtful = Vec::from_iter(comparisons.iter().flat_map(|comparison| &comparison.policies).filter(is_doubtful));
    let mut names = Vec::new();
    for policy in &doubtful {
        names.extend((!names.contains(&policy.name)).then(|| policy.name.clone()));
    }
    let example = doubtful.iter().find_map(|policy| {
        let difference = caveat::engine_difference(policy.cross_check.as_ref()?.differences.first()?);
        Some(if names.len() > 1 {
            format!(" For {}, {difference}.", policy.name)
        } else {
            format!(" Its {difference}.")
        })
    });
    let (names, example) = (and_list(&names), example.unwrap_or_default());
    (!doubtful.is_empty()).then(|| {
        format!("warning: the fast engine flow is only rough for {names}.{example} Confirm with `--engine request`.")
    })
}
