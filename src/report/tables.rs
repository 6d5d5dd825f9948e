//! The tables that compare one scenario's policies side by side.

use super::cost::CostWords;
use super::document::{Block, Grid};
use super::objective;
use super::text::{self, REVERSAL_DEFINITION, amount};
use crate::measure::attribution::{CAUSES, USES};
use crate::measure::{Measure, Unit};
use crate::study::comparison::{Comparison, PolicyResult, Reaction};
use crate::study::objective::Standard;
use crate::study::reaction_time::ReactionTime;
use crate::study::runs::Runs;
use crate::units::Span;

/// A heading, and the measure under it.
pub(super) type Column<'a> = (&'a str, Measure);

const HEADLINE: [Column; 7] = [
    ("error rate", Measure::ErrorRate),
    ("p99 latency", Measure::LatencyP99),
    ("machine-hours", Measure::MachineHours),
    ("changes", Measure::Changes),
    ("reversals", Measure::Reversals),
    ("swing", Measure::Swing),
    ("period", Measure::Period),
];

/// What the less usual headings of [`headline`] mean.
pub(super) fn headline_terms() -> String {
    format!(
        "{REVERSAL_DEFINITION} Swing is the usual size of a rise or fall in the replica count, and period is the usual \
         time between its peaks."
    )
}

/// The columns for which paired differences between policies are shown.
pub(super) const PAIRED: [Column; 4] = [HEADLINE[0], HEADLINE[1], HEADLINE[2], HEADLINE[4]];

const BACKLOG: [Column; 8] = [
    ("worst lag", Measure::MaxLag),
    ("over budget", Measure::OverBudgetSeconds),
    ("pauses", Measure::Pauses),
    ("paused", Measure::PauseSeconds),
    ("catching up", Measure::CatchUpSeconds),
    ("lost work", Measure::LostWork),
    ("fixed width", Measure::FixedWidth),
    ("hours saved", Measure::HoursSaved),
];

const FAULTS: [Column; 13] = [
    ("fewest ready", Measure::MinReady),
    ("creates failed", Measure::CreatesFailed),
    ("lost to scale-in", Measure::DestroyedByScaleIn),
    ("lost to health", Measure::DestroyedByHealth),
    ("lost to rollout", Measure::DestroyedByRollout),
    ("lost to retirement", Measure::DestroyedByRetirement),
    ("lost to nodes", Measure::DestroyedByNodes),
    ("lost to resizing", Measure::DestroyedByResize),
    ("crashed", Measure::Crashed),
    ("deferred", Measure::Deferred),
    ("probes", Measure::Probes),
    ("retries", Measure::Retries),
    ("recovery", Measure::RecoverySeconds),
];

const NODES_AND_RESIZING: [Column; 10] = [
    ("replica-hours", Measure::ReplicaHours),
    ("nodes added", Measure::NodesAdded),
    ("node reversals", Measure::NodeReversals),
    ("most nodes", Measure::PeakNodes),
    ("nodes lost", Measure::NodesLost),
    ("waiting for nodes", Measure::UnplacedSeconds),
    ("evictions", Measure::Evictions),
    ("preempted", Measure::Preempted),
    ("resizes", Measure::Resizes),
    ("last CPU request", Measure::FinalCpuRequest),
];

const ELASTICITY: [Column; 5] = [
    ("mean shortfall", Measure::Shortfall),
    ("mean surplus", Measure::Surplus),
    ("time short", Measure::TimeShort),
    ("time over", Measure::TimeOver),
    ("jitter per minute", Measure::Jitter),
];

/// The display names of [`CAUSES`], in the same order.
pub(super) const CAUSE_NAMES: [&str; CAUSES.len()] = [
    "paused",
    "after machines were lost",
    "at the maximum",
    "creates failing",
    "waiting for a cold start",
    "held back by a damper",
    "not yet seen by the policy",
    "queueing by chance",
];
/// The display names of [`USES`], in the same order.
pub(super) const USE_NAMES: [&str; USES.len()] =
    ["serving", "headroom", "starting", "held by a damper", "held by the minimum", "draining", "empty room on nodes"];

/// A measure's mean and interval as the text of a cell, or `-` if it has no value.
pub(super) fn measure_cell(runs: &Runs, measure: Measure) -> String {
    runs.estimate(measure).map_or("-".into(), |value| text::estimate(value, measure.unit()))
}

fn by_policy(headings: Vec<String>, policies: &[PolicyResult], cells: impl Fn(&PolicyResult) -> Vec<String>) -> Grid {
    let row = |policy: &PolicyResult| [vec![policy.name.clone()], cells(policy)].concat();
    Grid { by_policy: true, ..Grid::new(headings, policies.iter().map(row)) }
}

fn headings(first_heading: &str, columns: &[Column]) -> Vec<String> {
    [first_heading].into_iter().chain(columns.iter().map(|&(heading, _)| heading)).map(Into::into).collect()
}

fn of_measures(first_heading: &str, columns: &[Column], comparison: &Comparison) -> Grid {
    by_policy(headings(first_heading, columns), &comparison.policies, |it| {
        columns.iter().map(|column| measure_cell(&it.runs, column.1)).collect()
    })
}

/// The columns that are non-zero for some policy. `MinReady` is always kept, since zero matters there.
fn non_zero_columns(
    columns: impl IntoIterator<Item = Column<'static>>,
    comparison: &Comparison,
) -> Vec<Column<'static>> {
    let is_used = |&(_, measure): &Column| {
        measure == Measure::MinReady
            || comparison.policies.iter().any(|policy| policy.runs.or_zero(measure).abs() > 1e-6)
    };
    columns.into_iter().filter(is_used).collect()
}

pub(super) fn headline(comparison: &Comparison) -> Block {
    let (scenario, mut columns) = (&comparison.scenario, Vec::from(HEADLINE));
    let cost = scenario.currency.as_ref().map_or("cost".into(), |currency| format!("cost ({currency})"));
    columns.splice(3..3, comparison.first().runs.mean(Measure::Cost).map(|_| (cost.as_str(), Measure::Cost)));
    columns.splice(1..1, scenario.keeps_backlog.then_some(("unserved", Measure::UnservedRate)));
    Block::Grid(of_measures("policy", &columns, comparison))
}

/// The table of the SLO's measures and of what the replicas request. A column with no value is left out.
pub(super) fn service_level(comparison: &Comparison, standard: Option<&Standard>) -> Block {
    let monthly = CostWords::new(comparison.basis, comparison.scenario.currency.as_deref()).unit(Measure::MonthlyCost);
    let mut columns = vec![
        ("error budgets used", Measure::BudgetUsed),
        ("within latency", Measure::WithinLatency),
        ("worst window", Measure::WorstErrorRate),
        ("time in breach", Measure::BreachSeconds),
        ("p99 with retries", Measure::ClientLatencyP99),
        ("core-hours", Measure::CoreHours),
        ("GiB-hours", Measure::GibHours),
        (&monthly, Measure::MonthlyCost),
    ];
    columns.retain(|&(_, measure)| comparison.policies.iter().any(|policy| policy.runs.mean(measure).is_some()));
    let mut grid = of_measures("service level", &columns, comparison);
    if let Some(standard) = standard {
        let grades = Vec::from_iter(comparison.policies.iter().map(|policy| standard.grade(&policy.runs)));
        grid.headings.insert(1, "SLO met".into());
        grid.rows.iter_mut().zip(&grades).for_each(|(row, &grade)| row.insert(1, objective::cell(grade)));
        grid.results = Some((1, grades.iter().map(|grade| grade.is_met()).collect()));
    }
    Block::Grid(grid)
}

/// The table of where 90% of the draws lie. `None` unless several draws were run.
pub(super) fn ranges(comparison: &Comparison) -> Option<Block> {
    let cell = |runs: &Runs, measure: Measure| match runs.range_over_draws(measure) {
        Some(range) => text::range(range, measure.unit()),
        None => "-".into(),
    };
    let cells = |policy: &PolicyResult| PAIRED.iter().map(|column| cell(&policy.runs, column.1)).collect();
    let grid = || by_policy(headings("in 90% of draws", &PAIRED), &comparison.policies, cells);
    (comparison.draws() > 1).then(|| Block::Grid(grid()))
}

/// The table of each policy's paired differences from the first policy.
pub(super) fn differences(comparison: &Comparison) -> Vec<Block> {
    let (first, others) = (comparison.first(), &comparison.policies[1..]);
    if others.is_empty() {
        return Vec::new();
    }
    let difference =
        |policy: &PolicyResult, measure: Measure| Some((policy.runs.difference(&first.runs, measure)?, measure.unit()));
    let cells = |policy: &PolicyResult| {
        let cell = |measure| difference(policy, measure).map_or("-".into(), |(it, unit)| text::difference(it, unit));
        PAIRED.iter().map(|&(_, measure)| cell(measure)).collect()
    };
    let grid = by_policy(headings(&format!("against {}", first.name), &PAIRED), others, cells);
    let mut all =
        others.iter().flat_map(|policy| PAIRED.iter().filter_map(|&(_, measure)| difference(policy, measure)));
    let noisy = all.any(|(difference, unit)| text::is_marked_as_noise(difference, unit));
    let legend = noisy.then(|| Block::Text("~ marks a difference that is so small that it may be chance.".into()));
    [Block::Grid(Grid { by_policy: false, ..grid })].into_iter().chain(legend).collect()
}

/// The table of lag, pauses and hours saved. `None` unless the workload keeps a backlog.
pub(super) fn backlog(comparison: &Comparison) -> Option<Block> {
    let columns = non_zero_columns(BACKLOG, comparison);
    let applies = comparison.scenario.keeps_backlog && !columns.is_empty();
    applies.then(|| Block::Grid(of_measures("backlog", &columns, comparison)))
}

pub(super) fn faults(comparison: &Comparison) -> Option<Block> {
    let applies = !comparison.scenario.faults.is_empty() || comparison.policies.iter().any(|policy| policy.has_guard);
    applies.then(|| Block::Grid(of_measures("faults", &non_zero_columns(FAULTS, comparison), comparison)))
}

pub(super) fn nodes_and_resizing(comparison: &Comparison) -> Option<Block> {
    let applies = comparison.policies.iter().any(|policy| policy.runs.mean(Measure::FinalCpuRequest).is_some());
    applies
        .then(|| Block::Grid(of_measures("resources", &non_zero_columns(NODES_AND_RESIZING, comparison), comparison)))
}

pub(super) fn elasticity(comparison: &Comparison) -> Block {
    Block::Grid(of_measures("policy", &ELASTICITY, comparison))
}

/// A table of a total, and of each part's share of it.
pub(super) fn shares(
    total: Column<'static>,
    names: &[&'static str],
    parts: &[Measure],
    comparison: &Comparison,
) -> Block {
    let parts = non_zero_columns(names.iter().copied().zip(parts.iter().copied()), comparison);
    let cells = |PolicyResult { runs, .. }: &PolicyResult| {
        let whole = runs.or_zero(total.1);
        let share = |&(_, part): &Column| match runs.or_zero(part) / whole {
            share if share >= 0.005 && whole >= 0.05 => format!("{:.0}%", 100.0 * share),
            _ => "-".into(),
        };
        [amount(whole, total.1.unit())].into_iter().chain(parts.iter().map(share)).collect()
    };
    Block::Grid(by_policy(headings("policy", &[&[total], &parts[..]].concat()), &comparison.policies, cells))
}

pub(super) fn reaction_times(comparison: &Comparison) -> Option<Block> {
    type Part = (&'static str, fn(ReactionTime) -> Span);
    const PARTS: [Part; 9] = [
        ("averaging", |time| time.averaging),
        ("next sample", |time| time.sampling),
        ("delivery", |time| time.delivery),
        ("next decision", |time| time.deciding),
        ("policy's own wait", |time| time.scale_up_delay),
        ("new node", |time| time.new_node),
        ("cold start", |time| time.cold_start),
        ("warm-up or pause", |time| time.settling),
        ("total", ReactionTime::total),
    ];
    let reaction_times: Vec<_> = comparison.policies.iter().filter_map(|policy| Some(policy.reaction?.time)).collect();
    let parts: Vec<_> =
        PARTS.into_iter().filter(|(_, part)| reaction_times.iter().any(|&time| !part(time).is_zero())).collect();
    let cells = |policy: &PolicyResult| {
        let Some(Reaction { time, headroom, max_utilization }) = policy.reaction else {
            return vec!["-".into(); parts.len() + 2];
        };
        let durations = parts.iter().map(|(_, part)| amount(part(time).seconds(), Unit::Seconds));
        durations.chain([headroom, max_utilization].map(|share| format!("{:.0}%", 100.0 * share))).collect()
    };
    let names =
        ["policy"].into_iter().chain(parts.iter().map(|part| part.0)).chain(["headroom needed", "busy at most"]);
    (!reaction_times.is_empty())
        .then(|| Block::Grid(by_policy(names.map(Into::into).collect(), &comparison.policies, cells)))
}
