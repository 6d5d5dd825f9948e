//! The worst incidents of a comparison, each enlarged, with the decisions that led to it.

use super::decisions::{DECISION_HEADINGS, decision_cells};
use crate::measure::timeline::{Row, Timeline};
use crate::report::chart::overview::{self, PolicyTimeline};
use crate::report::document::{Block, Grid};
use crate::report::text::moment;
use crate::study::comparison::Comparison;
use crate::study::recording::{DecisionRow, Incident};
use crate::units::{Span, Time};

/// How many of a policy's decisions are shown before the worst moment, and after it.
const DECISIONS: [usize; 2] = [4, 1];

/// `name` is the stem of the charts' files.
pub(super) fn blocks(comparison: &Comparison, name: &str) -> Vec<Block> {
    let of_each_policy = |nth: usize| -> Option<Vec<&Incident>> {
        comparison.policies.iter().map(|policy| policy.recording.as_ref()?.incidents.get(nth)).collect()
    };
    (0..).map_while(of_each_policy).enumerate().flat_map(|(nth, all)| incident(comparison, name, nth, &all)).collect()
}

fn harm(comparison: &Comparison, timeline: &Timeline) -> f64 {
    let of_row = |row: &Row| if comparison.scenario.keeps_backlog { row.peak_lag } else { row.failed };
    timeline.rows().iter().map(of_row).sum()
}

fn incident(comparison: &Comparison, name: &str, nth: usize, incidents: &[&Incident]) -> Vec<Block> {
    let (timing, worst_at) = (&comparison.scenario.timing, incidents[0].worst_at);
    let harm = |index: usize| harm(comparison, &incidents[index].timeline);
    let mut shown = Vec::from_iter(0..incidents.len());
    shown.sort_by(|&a, &b| harm(b).total_cmp(&harm(a)));
    let worst = shown[0];
    let omitted = shown.len().saturating_sub(overview::MAX_LINES);
    if omitted > 0 {
        // The policy that does best stays, for comparison.
        shown.drain(overview::MAX_LINES - 1..shown.len() - 1);
    }
    shown.sort_unstable();

    let timeline = |&index: &usize| {
        let policy = &comparison.policies[index];
        PolicyTimeline {
            index,
            name: &policy.name,
            resizes_pods: policy.resizes_pods,
            timeline: &incidents[index].timeline,
        }
    };
    let (rank, suffix) = [("worst", ""), ("second worst", "-2"), ("third worst", "-3")][nth];
    let minute = worst_at.round_down(Time::ZERO, Span::of_seconds(60));
    let seed = comparison.first().assumptions.seeds.start;
    let title = format!("{name}: the {rank} incident, around {} (seed {seed})", moment(timing, minute));
    let timelines = Vec::from_iter(shown.iter().map(timeline));
    let mut blocks = vec![Block::Chart(overview::figure(
        format!("{name}-incident{suffix}"),
        title,
        &comparison.scenario,
        &timelines,
    ))];
    blocks.extend((omitted > 0).then(|| {
        Block::Text(format!("These are the policies that do worst here, and the best. {omitted} more are left out."))
    }));

    let row = |row| decision_cells(timing, row);
    let (decisions, policy) = (leading_decisions(incidents[worst]), &comparison.policies[worst].name);
    if !decisions.is_empty() && harm(worst) > 0.0 {
        blocks.push(Block::Text(format!("What {policy} decided around that time:")));
        blocks.push(Block::Grid(Grid::new(DECISION_HEADINGS, decisions.iter().map(row))));
    }
    blocks
}

/// The decisions in the chart that are nearest to its worst moment, or else the last one before the chart begins.
fn leading_decisions(Incident { worst_at, timeline, decisions }: &Incident) -> &[DecisionRow] {
    let [first, next] = [timeline.during.start, *worst_at].map(|time| decisions.partition_point(|it| it.at <= time));
    let first = first.min(next.saturating_sub(1)).max(next.saturating_sub(DECISIONS[0]));
    &decisions[first..decisions.len().min(next + DECISIONS[1])]
}
