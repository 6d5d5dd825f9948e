//! The result of one check of a suite.

use std::ops::Range;

use serde::Serialize;

use super::case::{Case, CaseResult};
use super::caveat::Caveat;
use super::judge::{CannotEvaluate, Judgement};
use super::runs::Runs;
use crate::error::Result;
use crate::measure::Measure;
use crate::measure::requirement::{Aggregation, Requirement};
use crate::sim::engine::Engine;

type Judgements = Vec<(Requirement, Result<Judgement, CannotEvaluate>)>;

#[derive(Serialize)]
pub(crate) struct CheckResult {
    pub name: String,
    pub over: Aggregation,
    pub judgements: Judgements,
    pub caveats: Vec<Caveat>,
    /// The command line that reproduces this check's runs.
    pub command: String,
}

impl CheckResult {
    /// Whether any requirement could not be judged.
    pub fn has_errors(&self) -> bool {
        self.judgements.iter().any(|(_, judgement)| judgement.is_err())
    }

    pub fn passes(&self) -> bool {
        self.judgements.iter().all(|(_, judgement)| judgement.is_ok_and(|judgement| judgement.passes))
    }
}

/// The measures that a baseline records: those in the check's requirements, and some headline measures.
pub(crate) fn baseline_measures(requirements: &[Requirement]) -> impl Iterator<Item = Measure> {
    const ALWAYS: [Measure; 5] =
        [Measure::ErrorRate, Measure::LatencyP99, Measure::MachineHours, Measure::Reversals, Measure::CoreHours];
    let is_required = |measure| requirements.iter().any(|requirement| requirement.measure() == Some(measure));
    Measure::ALL.iter().copied().filter(move |&measure| ALWAYS.contains(&measure) || is_required(measure))
}

/// The runs that a baseline's figures came from.
pub(crate) struct BaselineRuns {
    pub engine: Engine,
    pub seeds: Range<u64>,
    /// Whether the policy is just as it was then.
    pub is_same_policy: bool,
}

/// Holds a result to some requirements. One that refers to the baseline is judged on the baseline's own seeds and
/// engine, since any others would differ from it by chance alone.
pub(crate) fn judge(
    result: &CaseResult,
    requirements: &[Requirement],
    over: Aggregation,
    baseline: &dyn Fn(Measure) -> Option<[f64; 2]>,
    origin: Option<BaselineRuns>,
) -> Result<(Judgements, Vec<Caveat>)> {
    let (case, mut caveats) = (&result.case, result.caveats());
    let mut like_baseline = None;
    if let Some(BaselineRuns { engine, seeds, .. }) = &origin
        && (*engine, seeds) != (case.engine, &case.seeds)
        && requirements.iter().any(Requirement::needs_baseline)
    {
        like_baseline = Some(Case { engine: *engine, ..case.clone() }.run_all(seeds.clone(), &|_| {})?);
        caveats.push(Caveat::BaselineOnItsOwnSeeds {
            engine: engine.name(),
            first_seed: seeds.start,
            last_seed: seeds.end - 1,
        });
    }
    let judge = |requirement: &Requirement| {
        let runs = like_baseline.as_ref().filter(|_| requirement.needs_baseline()).unwrap_or(&result.runs);
        let before = requirement.baseline_measure().and_then(baseline);
        let judgement = runs.judge(requirement, over, before)?;
        let has_moved = requirement.measure().is_some_and(|measure| runs.value_range(measure, over) != before);
        let is_stale = requirement.needs_baseline() && has_moved && origin.as_ref().is_some_and(|it| it.is_same_policy);
        if is_stale && !judgement.passes { Err(CannotEvaluate::StaleBaseline) } else { Ok(judgement) }
    };
    let judgements = Vec::from_iter(requirements.iter().map(|requirement| (requirement.clone(), judge(requirement))));
    // A baseline holds means over all the draws, so only a fixed limit can be put to a single draw.
    let draws = if over == Aggregation::Mean { result.runs.by_draw() } else { Vec::new() };
    for (requirement, judgement) in judgements.iter().filter(|it| !it.0.needs_baseline()) {
        let fails = |runs: &&Runs| runs.judge(requirement, over, None).is_ok_and(|it| !it.passes);
        let failing = draws.iter().filter(fails).count();
        if judgement.is_ok() && (1..draws.len()).contains(&failing) {
            caveats.push(Caveat::DependsOnTheDraw {
                requirement: requirement.text.clone(),
                failing,
                draws: draws.len(),
            });
        }
    }
    let fails_baseline =
        judgements.iter().any(|(it, judgement)| it.needs_baseline() && judgement.is_ok_and(|it| !it.passes));
    caveats.extend((origin.is_none() && fails_baseline).then_some(Caveat::BaselineOfUnknownOrigin));
    caveats
        .extend(compares_hours_of_other_pods(result, requirements, over, baseline).then_some(Caveat::PodSizeChanged));
    Ok((judgements, caveats))
}

/// Whether a requirement holds hours of replicas to a baseline at which a replica requested other cores. `cost` counts too,
/// if its price is only that of the policy's own replica.
fn compares_hours_of_other_pods(
    CaseResult { case, runs }: &CaseResult,
    requirements: &[Requirement],
    over: Aggregation,
    baseline: &dyn Fn(Measure) -> Option<[f64; 2]>,
) -> bool {
    let scenario = case.scenario();
    let has_own_price = scenario.prices.resources.is_none()
        && scenario.primary().priced_cores == Some(scenario.primary().workload.cpu.request);
    let counts_replicas = |requirement: &Requirement| match requirement.measure() {
        Some(Measure::Cost | Measure::MonthlyCost) => has_own_price,
        measure => matches!(measure, Some(Measure::MachineHours | Measure::ReplicaHours)),
    };
    let cores_each = |figures: &dyn Fn(Measure) -> Option<[f64; 2]>| {
        Some(figures(Measure::CoreHours)?[1] / figures(Measure::MachineHours)?[1])
    };
    let growth =
        cores_each(&|measure| runs.value_range(measure, over)).zip(cores_each(baseline)).map(|(now, then)| now / then);
    scenario.nodes.is_none()
        && requirements.iter().any(|requirement| requirement.needs_baseline() && counts_replicas(requirement))
        && growth.is_some_and(|growth| (growth - 1.0).abs() > 0.05)
}
