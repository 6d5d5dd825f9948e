//! The HTML page of `run`: the recommendation first, and then the evidence.

use super::summary::{caveats, describe_runs};
use super::{appendix, cluster, services};
use crate::measure::Measure;
use crate::measure::attribution::{CAUSES, USES};
use crate::measure::timeline::Timeline;
use crate::report::chart::{call_graph, overview, tradeoff};
use crate::report::document::{Block, Document};
use crate::report::tables::{self, CAUSE_NAMES, USE_NAMES};
use crate::report::text::and_list;
use crate::report::{recommendation, verdict};
use crate::study::choice::Choice;
use crate::study::comparison::Comparison;
use crate::study::objective::Standard;
use crate::study::recording::Recording;

const MAX_CHARTED_SERVICES: usize = 6;

/// The page of a choice: the answer, and then the evidence from each scenario.
pub(crate) fn page(choice: &Choice<'_>) -> Document {
    let names = Vec::from_iter(choice.comparisons.iter().map(|comparison| comparison.scenario.name.clone()));
    let standards = Vec::from_iter(choice.standards.iter().map(Some));
    let mut blocks = vec![Block::Title(and_list(&names))];
    if let [only] = choice.comparisons {
        blocks.push(Block::Text(only.scenario.description.clone()));
    }
    blocks.extend([Block::Lead(recommendation::lead(choice)), Block::List(recommendation::others(choice))]);
    blocks.extend(super::overview::blocks(choice.comparisons, &standards));
    blocks.extend((choice.candidates.len() > 1).then(|| Block::Text(recommendation::RULE.into())));
    for (comparison, standard) in choice.comparisons.iter().zip(standards) {
        blocks.extend((names.len() > 1).then(|| title(comparison)).into_iter().flatten());
        blocks.extend(of_scenario(comparison, standard));
    }
    Document(blocks)
}

/// The evidence from each scenario, for a page that has given its own answer.
pub(crate) fn evidence(comparisons: &[Comparison]) -> Document {
    let sections = comparisons.iter().flat_map(|comparison| {
        title(comparison).into_iter().chain(of_scenario(comparison, Standard::stated(comparison).as_ref()))
    });
    Document(sections.collect())
}

fn title(Comparison { scenario, .. }: &Comparison) -> [Block; 2] {
    [Block::Title(scenario.name.clone()), Block::Text(scenario.description.clone())]
}

fn of_scenario(comparison: &Comparison, standard: Option<&Standard>) -> Vec<Block> {
    let mut blocks = figures(comparison, standard);
    blocks.extend(if comparison.services.is_empty() { of_only_service(comparison) } else { of_services(comparison) });
    blocks.extend(appendix::assumptions_section(comparison));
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
        blocks.push(Block::Details(format!("{name}: errors, hours and decisions"), explanations(service)));
    }
    blocks
}

fn explanations(comparison: &Comparison) -> Vec<Block> {
    let attributions = comparison.is_diagnosed.then(|| attributions(comparison)).into_iter().flatten();
    attributions.chain(breakdowns(comparison)).chain(appendix::logs(comparison)).collect()
}

fn section(heading: &str, text: &str, block: Option<Block>) -> Vec<Block> {
    block.map_or(Vec::new(), |block| vec![Block::Heading(heading.into()), Block::Text(text.into()), block])
}

fn figures(comparison: &Comparison, standard: Option<&Standard>) -> Vec<Block> {
    let legend = format!("{}. {}", describe_runs(comparison), tables::HEADLINE_TERMS);
    let mut blocks = section("The comparison", &legend, Some(tables::headline(comparison)));
    blocks.push(tables::service_level(comparison, standard));
    blocks.extend(tables::ranges(comparison));
    blocks.push(Block::List(caveats(comparison)));
    let paired = format!("How each policy differs from {}, on the same random traffic:", comparison.policies[0].name);
    blocks.extend((comparison.policies.len() > 1).then_some(Block::Text(paired)));
    blocks.extend(tables::differences(comparison));
    blocks.extend((comparison.policies.len() > 1).then(|| Block::Chart(tradeoff::of_policies(comparison))));
    blocks
}

fn charts(comparison: &Comparison, name: &str) -> Vec<Block> {
    let seed = comparison.first().assumptions.seeds.start;
    let chart = |file_name: String, period: &str, timeline: fn(&Recording) -> Option<&Timeline>| {
        let policies = comparison.policies.iter().map(|policy| {
            let timeline = timeline(policy.recording.as_ref()?)?;
            Some(overview::PolicyTimeline { name: &policy.name, resizes_pods: policy.resizes_pods, timeline })
        });
        let title = format!("{name}: {period} (seed {seed})");
        Some(Block::Chart(overview::figure(
            file_name,
            title,
            &comparison.scenario,
            &policies.collect::<Option<Vec<_>>>()?,
        )))
    };
    let blocks = [
        chart(name.into(), "the whole run", |recording| Some(&recording.timeline)),
        chart(format!("{name}-incident"), "the worst incident", |recording| recording.incident.as_ref()),
    ];
    blocks.into_iter().flatten().collect()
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
            Some(tables::elasticity(comparison)),
        ),
    ];
    sections.into_iter().flatten().collect()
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
