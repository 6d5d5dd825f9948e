//! The text of a diagnosis: the verdict, the evidence for it and the remedy.

use super::document::{Block, Grid};
use super::remedy;
use super::text::{amount, counted, percent};
use crate::measure::Measure;
use crate::measure::verdict::Verdict;
use crate::study::comparison::{Comparison, PolicyResult};
use crate::study::remedy::Diagnosis;

fn evidence(Diagnosis { verdict, runs, .. }: &Diagnosis) -> String {
    let of = |measure: Measure| amount(runs.or_zero(measure), measure.unit());
    let [reversals, changes] = [(Measure::Reversals, "reversal"), (Measure::Changes, "change")]
        .map(|(measure, noun)| counted(runs.or_zero(measure), noun));
    let others = [(Measure::NodeReversals, "the node count"), (Measure::ResizeReversals, "the CPU request")];
    let others = others.into_iter().filter(|&(measure, _)| runs.or_zero(measure) > 0.0);
    let reversals = others.fold(reversals, |text, (measure, what)| format!("{text} and {} of {what}", of(measure)));
    match verdict {
        Verdict::Steady => format!("{changes} and {reversals}"),
        Verdict::Tracking if runs.mean(Measure::ReversalsFlat).is_none() => {
            format!("{changes} of the replica count")
        }
        Verdict::Tracking => format!("{reversals}, and {} when the load is held constant", of(Measure::ReversalsFlat)),
        Verdict::SelfInduced => {
            format!("{reversals}, and {} with a constant load and no noise", of(Measure::ReversalsQuiet))
        }
        Verdict::Noise => format!(
            "{reversals}, {} with a constant load, and {} when the noise is removed too",
            of(Measure::ReversalsFlat),
            of(Measure::ReversalsQuiet)
        ),
        Verdict::Skew => {
            format!("{} goes unserved, and {} with even routing", of(Measure::UnservedRate), of(Measure::UnservedEven))
        }
        Verdict::Dependency if runs.or_zero(Measure::Failed) >= 1.0 => format!(
            "{} of its requests fail, and the services that it calls cause {} of those",
            of(Measure::ErrorRate),
            percent((1.0 - runs.or_zero(Measure::FailedCaused) / runs.or_zero(Measure::Failed)).max(0.0))
        ),
        Verdict::Dependency => format!("its lag reaches {} while it waits for them", of(Measure::MaxLag)),
        Verdict::WrongSignal => {
            format!(
                "overloaded for {} without a break, and its rules ask for no more replicas",
                of(Measure::BlindSeconds)
            )
        }
        Verdict::Runaway => {
            format!("at its maximum for {} of the time, and it goes there on a light load too", of(Measure::TimeAtMax))
        }
        Verdict::Overloaded => {
            format!(
                "{} goes unserved, with at most {} ready",
                of(Measure::UnservedRate),
                counted(runs.or_zero(Measure::PeakReady), "replica")
            )
        }
        Verdict::Ratchet => {
            format!(
                "its own controllers removed {} that could not be replaced",
                counted(runs.or_zero(Measure::Destroyed), "replica")
            )
        }
    }
}

/// What a policy with this verdict does, as words to follow the policy's name.
pub(super) fn behaviour(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Steady => "keeps a steady replica count",
        Verdict::Tracking => "follows the traffic, and does not flap on its own",
        Verdict::SelfInduced => "flaps on its own",
        Verdict::Noise => "flaps on the noise in its metrics",
        Verdict::Skew => "does not see that a few replicas are overloaded",
        Verdict::Dependency => "is held back by a service that it calls",
        Verdict::WrongSignal => "does not see an overload",
        Verdict::Overloaded => "has too few replicas for the load",
        Verdict::Runaway => "scales to its maximum whatever the load",
        Verdict::Ratchet => "removes replicas that it cannot replace",
    }
}

/// The verdict's name, with how many seeds share it unless all do.
fn label(policy: &PolicyResult, Diagnosis { verdict, service, runs, .. }: &Diagnosis) -> String {
    let (agreeing, all) = (runs.0.len(), policy.runs.0.len());
    let name = service.as_ref().map_or(verdict.name().into(), |service| format!("{} at {service}", verdict.name()));
    if agreeing == all { name } else { format!("{name} in {agreeing} of {all} seeds") }
}

fn diagnosed(comparison: &Comparison) -> impl Iterator<Item = (&PolicyResult, &Diagnosis)> {
    comparison.policies.iter().filter_map(|policy| Some((policy, policy.diagnosis.as_ref()?)))
}

/// A line for each policy, and then one for each remedy.
pub(super) fn lines(comparison: &Comparison) -> Vec<String> {
    let (mut lines, mut remedies) = (Vec::new(), Vec::new());
    for (policy, diagnosis) in diagnosed(comparison) {
        let (label, behaviour) = (label(policy, diagnosis), behaviour(diagnosis.verdict));
        lines.push(format!("{}: {label}. It {behaviour}: {}.", policy.name, evidence(diagnosis)));
        remedies
            .extend(diagnosis.remedy.as_ref().map(|it| format!("Remedy for {}: {}", policy.name, remedy::text(it))));
    }
    [lines, remedies].concat()
}

pub(super) fn table(comparison: &Comparison) -> Block {
    let rows = diagnosed(comparison).map(|(policy, diagnosis)| {
        let remedy = diagnosis.remedy.as_ref().map_or_else(|| without_remedy(policy), remedy::text);
        vec![policy.name.clone(), label(policy, diagnosis), evidence(diagnosis), remedy]
    });
    Block::Grid(Grid { by_policy: true, ..Grid::new(["policy", "verdict", "evidence", "remedy"], rows) })
}

/// What to say of a policy that has no errors or flapping to mend.
fn without_remedy(policy: &PolicyResult) -> String {
    policy.held_by_minimum.map_or("None needed.".into(), |(min, share)| {
        format!(
            "It is at its minimum of {min} for {} of the time, and uses {} of its capacity. `scalesim review` finds how low \
             that can safely go.",
            percent(share),
            percent(policy.utilization)
        )
    })
}
