//! The cluster in a report: what its nodes were used for, their chart, and who waited for whom.

use crate::measure::cluster_log::{ClusterLog, WaitCause};
use crate::measure::{Measure, Unit};
use crate::report::chart;
use crate::report::document::{Block, Grid};
use crate::report::text::{amount, counted, percent};
use crate::scenario::service_id::ServiceId;
use crate::study::comparison::Comparison;

const MAX_CHARTED_POLICIES: usize = 4;
const MAX_SENTENCES: usize = 12;

fn log_of(comparison: &Comparison, policy: usize) -> Option<&ClusterLog> {
    comparison.by_service()[0].policies[policy].recording.as_ref()?.cluster.as_ref()
}

/// The section of the page. Empty without nodes, and where one service has nodes of one type in one zone.
pub(super) fn section(comparison: &Comparison) -> Vec<Block> {
    if log_of(comparison, 0).is_none_or(|log| comparison.services.is_empty() && log.offerings.len() == 1) {
        return Vec::new();
    }
    let mut blocks = vec![
        Block::Heading("The cluster".into()),
        Block::Text(
            "A service is charged for the share of each node that its pods request. The rest of the nodes is idle."
                .into(),
        ),
    ];
    blocks.push(Block::Grid(table(comparison)));
    let (scenario, seed) = (&comparison.scenario, comparison.first().assumptions.seeds.start);
    for (index, policy) in comparison.policies.iter().enumerate().take(MAX_CHARTED_POLICIES) {
        let Some(log) = log_of(comparison, index) else { continue };
        let (name, title) = (
            format!("{}-nodes-{}", scenario.name, policy.name),
            format!("{}: the nodes under {} (seed {seed})", scenario.name, policy.name),
        );
        blocks.push(Block::Chart(chart::cluster::figure(name, title, scenario, log)));
        blocks.push(Block::List(waits(comparison, log).into_iter().chain(preemptions(comparison, log)).collect()));
    }
    blocks.extend((comparison.policies.len() > MAX_CHARTED_POLICIES).then(|| {
        Block::Text(format!(
            "Only the first {MAX_CHARTED_POLICIES} policies are charted. `nodes/` has the nodes of all."
        ))
    }));
    blocks
}

fn table(comparison: &Comparison) -> Grid {
    let is_priced = comparison.first().runs.mean(Measure::IdleCost).is_some();
    let columns = [
        ("most nodes", Measure::PeakNodes),
        ("nodes added", Measure::NodesAdded),
        ("nodes lost", Measure::NodesLost),
        ("waiting for nodes", Measure::UnplacedSeconds),
        ("preempted", Measure::Preempted),
        ("idle node-hours", Measure::IdleNodeHours),
    ];
    let rows = comparison.policies.iter().map(|policy| {
        let figures = columns.map(|(_, measure)| amount(policy.runs.or_zero(measure), measure.unit()));
        let idle = is_priced
            .then(|| percent(policy.runs.or_zero(Measure::IdleCost) / policy.runs.or_zero(Measure::Cost).max(1e-12)));
        [policy.name.clone()].into_iter().chain(figures).chain(idle).collect()
    });
    let headings =
        ["policy"].into_iter().chain(columns.map(|it| it.0)).chain(is_priced.then_some("idle share of the cost"));
    Grid { by_policy: true, ..Grid::new(headings, rows) }
}

fn name(comparison: &Comparison, service: ServiceId) -> &str {
    if comparison.services.is_empty() { "the service" } else { &comparison.services[service.0].scenario.service }
}

/// What pending pods waited for, the longest wait first.
fn waits(comparison: &Comparison, log: &ClusterLog) -> Vec<String> {
    let mut waits = Vec::from_iter(log.waits.iter().filter(|&(_, &seconds)| seconds >= 1.0));
    waits.sort_by(|a, b| b.1.total_cmp(a.1));
    let sentence = |(&(service, cause), &seconds): (&(ServiceId, WaitCause), &f64)| {
        let cause = match cause {
            WaitCause::NewNodes => "for new nodes".into(),
            WaitCause::RoomHeldBy(holder) => {
                format!("in full pools, where {} held the most room", name(comparison, holder))
            }
            WaitCause::Limit => "in full pools".into(),
            WaitCause::LostZone => "for a zone that was down, the only one that their spread allowed".into(),
            WaitCause::Constraints => "because their spread allowed no further pod".into(),
        };
        format!("The pods of {} waited {} in all {cause}.", name(comparison, service), amount(seconds, Unit::Seconds))
    };
    waits.into_iter().take(MAX_SENTENCES).map(sentence).collect()
}

fn preemptions(comparison: &Comparison, log: &ClusterLog) -> Vec<String> {
    let mut counts = Vec::from_iter(log.preemptions.iter().filter(|&(_, &pods)| pods > 0));
    counts.sort_by_key(|&(_, &pods)| std::cmp::Reverse(pods));
    let sentence = |(&(victim, by), &pods): (&(ServiceId, ServiceId), &u32)| {
        format!(
            "The pods of {} preempted {} of {}.",
            name(comparison, by),
            counted(pods.into(), "pod"),
            name(comparison, victim)
        )
    };
    counts.into_iter().take(MAX_SENTENCES).map(sentence).collect()
}
