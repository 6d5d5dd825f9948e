//! Runs several policies on one scenario, and collects everything that a report shows about them.

use std::io;
use std::ops::Range;

use rayon::prelude::*;
use serde::Serialize;

use super::bottleneck::Bottleneck;
use super::case::{Case, CaseResult, Progress, collect_in_order};
use super::caveat::Caveat;
use super::cost::CostBasis;
use super::cross_check::{self, CrossCheck};
use super::incident;
use super::reaction_time::ReactionTime;
use super::recording::{self, Recording, RunLog};
use super::remedy::Diagnosis;
use super::runs::Runs;
use crate::error::{Diagnostic, Error, Result};
use crate::measure::Measure;
use crate::measure::verdict::Verdict;
use crate::scenario::Scenario;
use crate::scenario::call::Call;
use crate::scenario::fault::Fault;
use crate::scenario::metrics::Signal;
use crate::scenario::slo::Slo;
use crate::scenario::timing::Timing;
use crate::units::Time;

/// The results of one scenario under each of several policies.
#[derive(Serialize)]
pub(crate) struct Comparison {
    pub scenario: ScenarioSummary,
    /// The policies in the order given; never empty. All ran on the same seeds.
    pub policies: Vec<PolicyResult>,
    /// Whether the runs were diagnosed, so that they have verdicts and attributions.
    pub is_diagnosed: bool,
    pub basis: CostBasis,
    /// One comparison per service, if the scenario names its services. The recordings are kept in these.
    pub services: Vec<Self>,
}

/// The facts about a scenario that a report needs.
#[derive(Serialize)]
pub(crate) struct ScenarioSummary {
    pub name: String,
    pub description: String,
    pub timing: Timing,
    /// The name of the service that the SLO and the facts about the workload are of.
    pub service: String,
    pub names_services: bool,
    pub is_user_facing: bool,
    pub slo: Slo,
    /// The calls that the service makes.
    #[serde(skip)]
    pub calls: Vec<Call>,
    /// Whether the service has clients that wait for each answer.
    pub has_users: bool,
    /// `None` if the scenario does not name its currency.
    pub currency: Option<String>,
    /// Whether the workload is a queue or a stream job, which keeps a backlog where a service sheds requests.
    pub keeps_backlog: bool,
    /// The mean time of a request, with its calls, when no service is busy.
    pub service_seconds: f64,
    /// Whether the service has nodes to itself.
    pub has_nodes: bool,
    /// When each fault is active. The range of a single crash is empty.
    pub faults: Vec<Range<Time>>,
}

/// The results of one policy in a comparison.
#[derive(Serialize)]
pub(crate) struct PolicyResult {
    pub name: String,
    pub assumptions: Assumptions,
    pub runs: Runs,
    pub caveats: Vec<Caveat>,
    /// The check against the `request` engine, if it has found a difference or has replaced a caveat.
    pub cross_check: Option<CrossCheck>,
    pub diagnosis: Option<Diagnosis>,
    pub bottleneck: Option<Bottleneck>,
    /// `None` without a diagnosis, and for a policy that reads no signal.
    pub reaction: Option<Reaction>,
    /// The requests served, as a share of what the replicas that were paid for could have served.
    pub utilization: f64,
    /// The CPU usage that the policy aims at, as a share of the request.
    pub cpu_target: Option<f64>,
    /// The minimum and the share of the first seed that is spent at it, if that is most of a run that leaves replicas idle.
    pub held_by_minimum: Option<(u32, f64)>,
    pub has_guard: bool,
    pub resizes_pods: bool,
    /// The first seed in detail, if it was recorded.
    pub recording: Option<Recording>,
}

/// How a case was run, and what was assumed in reading its files.
#[derive(Serialize)]
pub(crate) struct Assumptions {
    pub engine: &'static str,
    pub seeds: Range<u64>,
    /// The facts and warnings that came from reading the files.
    pub notes: Vec<Diagnostic>,
    /// The keys that the files omit, with their default values.
    pub defaults: Vec<(String, String)>,
}

/// How long a policy takes to respond to a rise in load, and the headroom that this scenario's load then needs.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Reaction {
    pub time: ReactionTime,
    /// The largest relative growth of the load within the reaction time.
    pub headroom: f64,
    /// The highest utilisation that leaves `headroom` spare.
    pub max_utilization: f64,
}

/// Runs the cases, which must be grouped by scenario, and returns a comparison for each scenario.
///
/// In the first seed of a case, each service is recorded for which `open_log` gives a log. It is called with that service
/// in focus.
pub(crate) fn compare<Log: RunLog, E: From<Error> + From<io::Error>>(
    cases: Vec<Case>,
    open_log: impl Fn(&Case) -> Option<Log> + Sync,
    progress: Progress<'_>,
) -> Result<Vec<Comparison>, E> {
    let run_first_seed = |case: &Case| {
        let services = case.scenario().measured_ids().take(recording::MAX_SERVICES);
        recording::record(case, services.map_while(|id| open_log(&case.focused_on(id))).collect(), progress)
    };
    let run = |case: Case| {
        let other_seeds = case.seeds.start + 1..case.seeds.end;
        let (first, others) = rayon::join(|| run_first_seed(&case), || case.run_all(other_seeds, progress));
        let ((measures, recordings), mut runs) = (first?, others?);
        runs.0.insert(0, measures);
        Ok((CaseResult { case, runs }, recordings))
    };
    let (results, recordings): (Vec<_>, Vec<_>) =
        collect_in_order(cases.into_par_iter().with_max_len(1).map(run))?.into_iter().unzip();
    let mut recordings = recordings.into_iter().collect::<io::Result<Vec<_>>>()?.into_iter();
    let mut checks = cross_check::check_all(&results).into_iter();
    let scenarios = results.chunk_by(|a, b| a.case.scenario().name() == b.case.scenario().name());
    let compare = |results: &[CaseResult]| {
        let checks = checks.by_ref().take(results.len()).collect();
        Comparison::of(results, recordings.by_ref().take(results.len()).collect(), checks)
    };
    Ok(scenarios.map(compare).collect::<Result<_>>()?)
}

impl Comparison {
    /// The comparison of one result, with nothing recorded.
    pub(super) fn of_one(result: CaseResult) -> Result<Self> {
        Self::of(&[result], vec![Vec::new()], vec![None])
    }

    /// `recordings` has those of each result, by service.
    fn of(
        results: &[CaseResult],
        mut recordings: Vec<Vec<Recording>>,
        checks: Vec<Option<CrossCheck>>,
    ) -> Result<Self> {
        incident::record(results, &mut recordings)?;
        let mut recordings = Vec::from_iter(recordings.into_iter().map(Vec::into_iter));
        let mut next_recordings = || Vec::from_iter(recordings.iter_mut().map(Iterator::next));
        let named = results[0].case.scenario().measured_ids().filter(|_| results[0].is_total());
        let services = Vec::from_iter(named.map(|id| {
            let results = Vec::from_iter(results.iter().map(|result| result.of_service(id)));
            Self::of_service(&results, next_recordings(), vec![None; results.len()])
        }));
        Ok(Self { services, ..Self::of_service(results, next_recordings(), checks) })
    }

    fn of_service(
        results: &[CaseResult],
        mut recordings: Vec<Option<Recording>>,
        checks: Vec<Option<CrossCheck>>,
    ) -> Self {
        let first = &results[0].case;
        for timeline in recordings.iter_mut().flatten().flat_map(Recording::timelines_mut) {
            timeline.set_capacity(&first.scenario().primary().workload);
        }
        let policies = results.par_iter().zip(recordings).zip(checks);
        Self {
            scenario: ScenarioSummary::of(first.scenario()),
            policies: policies.map(|((result, recording), check)| PolicyResult::of(result, recording, check)).collect(),
            is_diagnosed: first.references.diagnosis,
            basis: CostBasis::of(results.iter().map(|result| &result.case.setup)),
            services: Vec::new(),
        }
    }

    /// The comparison of each service, which is this one unless the scenario names its services.
    pub fn by_service(&self) -> &[Self] {
        if self.services.is_empty() { std::slice::from_ref(self) } else { &self.services }
    }

    /// How many draws of the scenario's uncertain figures were run. Zero if it has none.
    pub fn draws(&self) -> usize {
        self.first().runs.by_draw().len()
    }

    /// The policy that the others are compared with.
    pub fn first(&self) -> &PolicyResult {
        &self.policies[0]
    }
}

impl ScenarioSummary {
    pub(super) fn of(scenario: &Scenario) -> Self {
        Self {
            name: scenario.name.clone(),
            description: scenario.description.clone(),
            timing: scenario.timing,
            service: scenario.primary().name.clone(),
            names_services: scenario.names_services,
            is_user_facing: scenario.primary().is_user_facing(),
            slo: scenario.primary().slo,
            calls: scenario.graph.calls_from(scenario.focus).copied().collect(),
            has_users: scenario.primary().think_times().iter().any(Option::is_some),
            currency: scenario.prices.currency.clone(),
            keeps_backlog: scenario.primary().workload.as_queue().is_some(),
            service_seconds: scenario.primary().idle_seconds(),
            has_nodes: scenario.primary().runs_on_nodes() && !scenario.names_services,
            faults: scenario.faults.iter().map(Fault::active).collect(),
        }
    }
}

impl PolicyResult {
    fn of(result: &CaseResult, recording: Option<Recording>, check: Option<CrossCheck>) -> Self {
        // A cross-check replaces the caveats on the `flow` engine, which only say that the engines may differ.
        let mut caveats = result.caveats();
        let replaced = caveats.extract_if(.., |it| check.is_some() && matches!(it, Caveat::Approximate(_))).count();
        let (CaseResult { case, runs }, bottleneck) = (result, Bottleneck::of(result));
        let reaction = result.reaction_time().filter(|_| case.references.diagnosis).map(|time| {
            let headroom = time.headroom(case.scenario(), case.seeds.start);
            Reaction { time, headroom, max_utilization: 1.0 / (1.0 + headroom) }
        });
        let utilization = runs.or_zero(Measure::Served)
            / (3600.0 * runs.or_zero(Measure::ReplicaHours) * case.scenario().primary().workload.capacity).max(1e-9);
        let bounds = case.policy().primary().bounds;
        let at_minimum = recording.as_ref().filter(|_| bounds.min < bounds.max).map(|recording| {
            let rows = recording.timeline.rows();
            (bounds.min, rows.iter().filter(|row| row.status.desired <= bounds.min).count() as f64 / rows.len() as f64)
        });
        Self {
            name: case.policy().name.clone(),
            assumptions: Assumptions::of(case),
            runs: runs.clone(),
            caveats,
            cross_check: check.filter(|check| replaced > 0 || !check.differences.is_empty()),
            diagnosis: Diagnosis::of(result, bottleneck.as_ref()),
            bottleneck,
            reaction,
            utilization,
            held_by_minimum: at_minimum.filter(|&(min, share)| min > 2 && share > 0.5 && utilization < 0.4),
            cpu_target: case
                .policy()
                .primary()
                .summary
                .share_target
                .filter(|it| it.signal == Signal::Cpu)
                .map(|it| it.target),
            has_guard: case.policy().primary().removal.guard.is_some(),
            resizes_pods: case.policy().primary().needs.vpa_limit_mode.is_some(),
            recording,
        }
    }

    /// The verdict, unless it is `steady` or `tracking`.
    pub fn unsound_verdict(&self) -> Option<Verdict> {
        Some(self.diagnosis.as_ref()?.verdict).filter(|verdict| !verdict.is_sound())
    }
}

impl Assumptions {
    pub fn of(case: &Case) -> Self {
        let defaults = case.notes.iter().filter_map(Diagnostic::as_default);
        Self {
            engine: case.setup.engine_for(case.engine).name(),
            seeds: case.seeds.clone(),
            notes: case.notes.iter().filter(|note| note.text().is_some()).cloned().collect(),
            defaults: defaults.map(|(key, value)| (key.into(), value.into())).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::error::WithNotes;
    use crate::measure::record::Removal;
    use crate::measure::rescale_log::Rescale;
    use crate::study::case::RunOptions;
    use crate::study::recording::DecisionRow;
    use crate::{Engine, Policy, Setup};

    struct NoLog;

    impl RunLog for NoLog {
        fn decision(&mut self, _: &DecisionRow) {}
        fn removal(&mut self, _: &Removal) {}
        fn rescale(&mut self, _: &Rescale) {}
        fn finish(self, _: &Recording) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_comparison_is_plain_data() -> Result<(), Box<dyn std::error::Error>> {
        let scenario = Scenario::load("scenarios/flapping.toml")?;
        let setup = Setup::new(&scenario, &Policy::load("policies/flapping/fixed-12.toml")?)?;
        let options = RunOptions { engine: Engine::Flow, first_seed: 4, seeds: Some(2), diagnose: true };
        let cases = vec![options.case(WithNotes { value: setup, notes: Vec::new() })];
        let comparisons = compare::<_, Box<dyn std::error::Error>>(cases, |_| Some(NoLog), &|_| {})?;
        let data = serde_json::to_value(&comparisons[0])?;
        assert_eq!(data["scenario"]["timing"]["end"], scenario.timing.end.seconds());
        let policy = &data["policies"][0];
        assert_eq!(policy["assumptions"]["seeds"], json!({ "start": 4, "end": 6 }));
        assert_eq!(policy["runs"][1]["final_replicas"], 12.0);
        assert_eq!(policy["diagnosis"]["verdict"], "steady");
        assert_eq!(policy["recording"]["timeline"]["rows"][0]["load"], 470.0);
        Ok(())
    }
}
