//! The HTML page of `run`: the recommendation first, and then the evidence.

use super::summary::{caveats, describe_runs};
use super::{appendix, cluster, decisions, incidents, services};
use crate::error::Diagnostic;
use crate::measure::Measure;
use crate::measure::attribution::{CAUSES, USES};
use crate::report::chart::{call_graph, overview, tradeoff};
use crate::report::document::{Block, Document, Grid};
use crate::report::tables::{self, CAUSE_NAMES, USE_NAMES};
use crate::report::text::and_list;
use crate::report::{recommendation, verdict};
use crate::study::choice::Choice;
use crate::study::comparison::Comparison;
use crate::study::objective::Standard;

const MAX_CHARTED_SERVICES: usize = 6;

/// The page of a run: the answer, the evidence from each scenario, and then the reference matter.
/// Scenarios that have the same policies share one of the `choices`.
pub(crate) fn page(choices: &[Choice<'_>]) -> Document {
    let comparisons = Vec::from_iter(choices.iter().flat_map(|choice| choice.comparisons));
    let mut blocks = if choices.len() > 1 { all_choices(choices) } else { Vec::new() };
    for choice in choices {
        blocks.extend(answer(choice));
        for comparison in choice.comparisons {
            blocks.extend((choice.comparisons.len() > 1).then(|| title(comparison)).into_iter().flatten());
            blocks.extend(of_scenario(comparison));
        }
    }
    let standards = choices.iter().flat_map(|choice| &choice.standards);
    let sections = comparisons.iter().zip(standards).flat_map(|(comparison, standard)| {
        let sections = figures(comparison, Some(standard)).into_iter().chain(reference(comparison));
        folded(sections, (comparisons.len() > 1).then_some(&comparison.scenario.name))
    });
    Document(blocks.into_iter().chain([Block::Heading("Reference".into())]).chain(sections).collect())
}

/// The evidence from each scenario, for a page that has given its own answer.
pub(crate) fn evidence(comparisons: &[Comparison]) -> Document {
    let mut blocks = Vec::new();
    for comparison in comparisons {
        blocks.extend(title(comparison).into_iter().chain(figures(comparison, Standard::stated(comparison).as_ref())));
        blocks.extend(of_scenario(comparison));
    }
    blocks.push(Block::Heading("Reference".into()));
    blocks.extend(
        comparisons.iter().flat_map(|it| folded(reference(it), (comparisons.len() > 1).then_some(&it.scenario.name))),
    );
    Document(blocks)
}

/// The answers to several choices, before any of them is explained.
fn all_choices(choices: &[Choice<'_>]) -> Vec<Block> {
    let scenarios: usize = choices.iter().map(|choice| choice.comparisons.len()).sum();
    let unmet = Vec::from_iter(choices.iter().filter(|choice| choice.chosen.is_none()).map(scenario_names));
    let lead = match unmet.is_empty() {
        true => format!("Each of the {scenarios} scenarios has a policy that meets its SLO."),
        false => format!("No policy meets the SLO in {}.", and_list(&unmet)),
    };
    let row = |choice: &Choice<'_>| vec![scenario_names(choice), recommendation::lead(choice)];
    vec![
        Block::Title(format!("Autoscaling policies in {scenarios} scenarios")),
        Block::Lead(lead),
        Block::Grid(Grid::new(["scenario", "answer"], choices.iter().map(row))),
        Block::Text(
            "If these are different services, `scalesim review` adds up their costs and ranks their risks.".into(),
        ),
    ]
}

fn scenario_names(choice: &Choice<'_>) -> String {
    match choice.comparisons.len() {
        ..=3 => and_list(&Vec::from_iter(choice.comparisons.iter().map(|it| it.scenario.name.clone()))),
        count => format!("{} and {} other scenarios", choice.comparisons[0].scenario.name, count - 1),
    }
}

/// Which policy to choose, what that trades away, and one table over all the scenarios.
fn answer(choice: &Choice<'_>) -> Vec<Block> {
    let mut blocks = vec![Block::Title(match choice.candidates.len() {
        1 => format!("How the policy {} does in {}", choice.name(0), scenario_names(choice)),
        count => format!("{count} autoscaling policies compared in {}", scenario_names(choice)),
    })];
    if let [only] = choice.comparisons {
        blocks.push(Block::Text(only.scenario.description.clone()));
    }
    blocks.extend([Block::Lead(recommendation::lead(choice)), Block::List(recommendation::others(choice))]);
    blocks.extend(super::overview::blocks(choice.comparisons, &Vec::from_iter(choice.standards.iter().map(Some))));
    blocks.extend((choice.candidates.len() > 1).then(|| Block::Text(recommendation::RULE.into())));
    blocks
}

fn title(Comparison { scenario, .. }: &Comparison) -> [Block; 2] {
    [Block::Title(scenario.name.clone()), Block::Text(scenario.description.clone())]
}

fn of_scenario(comparison: &Comparison) -> Vec<Block> {
    let mut warnings =
        Vec::from_iter(comparison.policies.iter().flat_map(|it| Diagnostic::warnings(&it.assumptions.notes)));
    warnings.sort();
    warnings.dedup();
    let mut blocks = vec![Block::List([caveats(comparison), warnings].concat())];
    blocks.extend(tables::ranges(comparison));
    blocks.extend((comparison.policies.len() > 1).then(|| Block::Chart(tradeoff::of_policies(comparison))));
    blocks.extend(if comparison.services.is_empty() { of_only_service(comparison) } else { of_services(comparison) });
    blocks
}

fn of_only_service(comparison: &Comparison) -> Vec<Block> {
    let charts =
        [Block::Heading("What happened".into())].into_iter().chain(charts(comparison, &comparison.scenario.name));
    charts.chain(cluster::section(comparison)).chain(verdicts(comparison)).chain(explanations(comparison)).collect()
}

/// The call graph, the table of services and the verdicts, and then the charts of the services that matter most.
fn of_services(comparison: &Comparison) -> Vec<Block> {
    let mut blocks = vec![Block::Heading("The services".into())];
    blocks.extend(call_graph::figure(comparison).map(Block::Chart));
    blocks.extend(services::details(comparison).into_iter().chain(verdicts(comparison)));
    blocks.extend(cluster::section(comparison));
    for service in services::notable(comparison, MAX_CHARTED_SERVICES) {
        let name = &service.scenario.service;
        blocks.push(Block::Heading(format!("What happened at {name}")));
        blocks.extend(charts(service, &format!("{}-{name}", comparison.scenario.name)));
        let details = explanations(service).into_iter().chain(reference_of_service(service));
        blocks.push(Block::Details(format!("{name}: errors, hours and decisions"), details.collect()));
    }
    blocks
}

fn explanations(comparison: &Comparison) -> Vec<Block> {
    let attributions = comparison.is_diagnosed.then(|| attributions(comparison)).into_iter().flatten();
    attributions.chain(breakdowns(comparison)).collect()
}

fn reference(comparison: &Comparison) -> Vec<Block> {
    let of_service = comparison.services.is_empty().then(|| reference_of_service(comparison)).into_iter().flatten();
    of_service.chain(appendix::assumptions_section(comparison)).collect()
}

/// Turns each section into one that is closed until a reader opens it.
fn folded(sections: impl IntoIterator<Item = Block>, scenario: Option<&String>) -> Vec<Block> {
    let mut folded = Vec::new();
    for block in sections {
        match (block, folded.last_mut()) {
            (Block::Heading(heading), _) => {
                let label = scenario.map_or(heading.clone(), |scenario| format!("{scenario}: {heading}"));
                folded.push(Block::Details(label, Vec::new()));
            }
            (block, Some(Block::Details(_, blocks))) => blocks.push(block),
            (block, _) => folded.push(block),
        }
    }
    folded
}

fn section(heading: &str, text: &str, block: Option<Block>) -> Vec<Block> {
    block.map_or(Vec::new(), |block| vec![Block::Heading(heading.into()), Block::Text(text.into()), block])
}

fn figures(comparison: &Comparison, standard: Option<&Standard>) -> Vec<Block> {
    let legend = format!("{}. {}", describe_runs(comparison), tables::headline_terms());
    let mut blocks = section("The comparison", &legend, Some(tables::headline(comparison)));
    blocks.push(tables::service_level(comparison, standard));
    let paired = format!("How each policy differs from {}, on the same random traffic:", comparison.policies[0].name);
    blocks.extend((comparison.policies.len() > 1).then_some(Block::Text(paired)));
    blocks.extend(tables::differences(comparison));
    blocks
}

fn charts(comparison: &Comparison, name: &str) -> Vec<Block> {
    let policies = comparison.policies.iter().enumerate().map(|(index, policy)| {
        let timeline = &policy.recording.as_ref()?.timeline;
        Some(overview::PolicyTimeline { index, name: &policy.name, resizes_pods: policy.resizes_pods, timeline })
    });
    let title = format!("{name}: the whole run (seed {})", comparison.first().assumptions.seeds.start);
    let policies = policies.collect::<Option<Vec<_>>>();
    let whole = policies.map(|it| Block::Chart(overview::figure(name.into(), title, &comparison.scenario, &it)));
    whole.into_iter().chain(incidents::blocks(comparison, name)).collect()
}

fn verdicts(comparison: &Comparison) -> Vec<Block> {
    section(
        "Why the replica count changes",
        "To reach each verdict, the run is repeated with a constant load, without noise, or with even routing.",
        comparison.is_diagnosed.then(|| verdict::table(comparison)),
    )
}

fn attributions(comparison: &Comparison) -> Vec<Block> {
    let failed = match comparison.first().runs.mean(Measure::FailedCaused) {
        Some(_) => ("failures caused", Measure::FailedCaused),
        None => ("failed", Measure::Failed),
    };
    let failing = comparison.policies.iter().any(|policy| policy.runs.or_zero(failed.1) >= 0.5);
    let sections = [
        section(
            "Where the errors came from",
            "Each failed request is counted under the first cause that applied when it failed, from left to right.",
            failing.then(|| tables::shares(failed, &CAUSE_NAMES, &CAUSES, comparison)),
        ),
        section(
            "Where the machine-hours went",
            "Headroom is idle capacity that the rules asked for.",
            Some(tables::shares(("machine-hours", Measure::MachineHours), &USE_NAMES, &USES, comparison)),
        ),
    ];
    sections.into_iter().flatten().collect()
}

fn reference_of_service(comparison: &Comparison) -> Vec<Block> {
    let sections = [
        section(
            "How long scaling up takes",
            "This is the time from a rise in load until the replicas for it are ready. The headroom needed is the most that \
             this load grows in that time. Keep utilisation below the last column, or new replicas arrive too late.",
            tables::reaction_times(comparison),
        ),
        section(
            "Elasticity",
            "These are SPEC's measures. They compare the ready replicas with the fewest that could serve the load. Jitter is \
             how much more the replica count changes than that demand does.",
            comparison.is_diagnosed.then(|| tables::elasticity(comparison)),
        ),
    ];
    sections.into_iter().flatten().chain(decisions::logs(comparison)).collect()
}

fn breakdowns(comparison: &Comparison) -> impl Iterator<Item = Block> {
    let backlog_note = "The fixed width is the smallest fixed number of workers that keeps the lag within its budget. Hours saved are against that.";
    let faults_note = "A replica counts as lost to a controller if that controller removed it while new replicas could not be created.";
    let sections = [
        section("Is autoscaling worth it?", backlog_note, tables::backlog(comparison)),
        section(
            "Nodes and resizing",
            "An eviction sends a pod through its cold start again.",
            tables::nodes_and_resizing(comparison),
        ),
        section("Faults", faults_note, tables::faults(comparison)),
    ];
    sections.into_iter().flatten()
}
