//! The table of a scenario's services, and the sentence that names its bottleneck.

use crate::measure::{Measure, Unit};
use crate::report::document::{Block, Grid};
use crate::report::tables::measure_cell;
use crate::report::text::{amount, percent};
use crate::study::bottleneck::{Bottleneck, Harm};
use crate::study::comparison::{Comparison, PolicyResult};

/// Where the trouble of a policy appeared, and which service caused it.
pub(super) fn bottleneck(policy: &PolicyResult) -> Option<String> {
    let Bottleneck { name, felt_at, harm, .. } = policy.bottleneck.as_ref()?;
    Some(match *harm {
        Harm::Errors { share } if name == felt_at => format!("{name} causes {} of the errors itself.", percent(share)),
        Harm::Errors { share } => format!("errors appear at {felt_at}, and {name} causes {} of them.", percent(share)),
        Harm::Delay { seconds } => {
            format!("delays appear at {felt_at}, and {name} causes them for {}.", amount(seconds, Unit::Seconds))
        }
    })
}

/// The services that say most about a comparison, in the scenario's order: bottlenecks, then those that users face, and
/// then those whose count changes.
pub(super) fn notable(comparison: &Comparison, most: usize) -> Vec<&Comparison> {
    let mut services = Vec::from_iter(comparison.services.iter().enumerate());
    services.sort_by_key(|&(index, service)| {
        let is_bottleneck =
            comparison.policies.iter().any(|it| it.bottleneck.as_ref().is_some_and(|it| it.id.0 == index));
        let is_scaled = service.policies.iter().any(|policy| policy.runs.or_zero(Measure::Changes) > 0.0);
        (!is_bottleneck, !service.scenario.is_user_facing, !is_scaled)
    });
    services.truncate(most);
    services.sort_by_key(|&(index, _)| index);
    services.into_iter().map(|(_, service)| service).collect()
}

/// The table of at most `most` services under one policy. Empty if the scenario does not name its services.
pub(super) fn table(comparison: &Comparison, policy: usize, most: usize) -> Vec<Block> {
    let (whole, services) = (&comparison.policies[policy], notable(comparison, most));
    let has_backlog = services.iter().any(|service| service.scenario.keeps_backlog);
    let columns = [("error rate", Measure::ErrorRate), ("p99 latency", Measure::LatencyP99)].into_iter();
    let columns = columns.chain(has_backlog.then_some(("worst lag", Measure::MaxLag)));
    let columns = Vec::from_iter(columns.chain([("hours", Measure::MachineHours)]));
    let row = |service: &&Comparison| {
        let PolicyResult { runs, diagnosis, .. } = &service.policies[policy];
        let caused = match runs.or_zero(Measure::FailedCaused) / whole.runs.or_zero(Measure::FailedCaused) {
            share if share >= 0.005 && whole.runs.or_zero(Measure::FailedCaused) >= 1.0 => percent(share),
            _ => "-".into(),
        };
        let verdict = diagnosis.as_ref().map_or("-", |diagnosis| diagnosis.verdict.name());
        let others = [format!("{:.0}", runs.or_zero(Measure::PeakReady)), caused, verdict.into()];
        let figures = columns.iter().map(|&(_, measure)| match measure {
            Measure::MaxLag if !service.scenario.keeps_backlog => "-".into(),
            _ => measure_cell(runs, measure),
        });
        [service.scenario.service.clone()].into_iter().chain(figures).chain(others).collect()
    };
    let first = format!("under {}", whole.name);
    let headings =
        [first.as_str()].into_iter().chain(columns.iter().map(|it| it.0)).chain(["peak", "errors caused", "verdict"]);
    let grid = (!services.is_empty()).then(|| Block::Grid(Grid::new(headings, services.iter().map(row))));
    let idle = whole.runs.mean(Measure::IdleNodeHours).filter(|_| grid.is_some());
    let idle = idle.map(|hours| Block::Text(format!("Another {} node-hours are idle.", amount(hours, Unit::Hours))));
    let omitted = comparison.services.len() - services.len();
    let note = (omitted > 0).then(|| Block::Text(format!("`services.csv` has these and the other {omitted}.")));
    grid.into_iter().chain(idle).chain(note).collect()
}

/// The table of every service under each policy, and each policy's bottleneck.
pub(super) fn details(comparison: &Comparison) -> Vec<Block> {
    let tables = (0..comparison.policies.len()).flat_map(|policy| table(comparison, policy, 100));
    let sentences =
        comparison.policies.iter().filter_map(|policy| Some(format!("{}: {}", policy.name, bottleneck(policy)?)));
    tables.chain((!comparison.services.is_empty()).then(|| Block::List(sentences.collect()))).collect()
}
