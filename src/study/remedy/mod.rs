//! What is wrong with a result, and a change that has been run and found to help.

mod changes;
pub(crate) mod lever;
pub(crate) mod problem;
pub(crate) mod suggestion;

use std::cmp::Reverse;

use serde::Serialize;

use super::bottleneck::Bottleneck;
use super::case::CaseResult;
use super::runs::Runs;
use crate::measure::verdict::Verdict;
use crate::scenario::service_id::ServiceId;
use problem::Problem;
use suggestion::Suggestion;

/// The verdict of a case over all its seeds.
#[derive(Serialize)]
pub(crate) struct Diagnosis {
    /// The most frequent verdict.
    pub verdict: Verdict,
    /// The named service that has the verdict, if the case has several.
    pub service: Option<String>,
    /// The runs that have that verdict, with the measures of that service.
    pub runs: Runs,
    /// `None` if nothing is wrong.
    pub remedy: Option<Remedy>,
}

#[derive(Serialize)]
pub(crate) struct Remedy {
    pub problem: Problem,
    /// The named service that has the problem, if the case has several.
    pub service: Option<String>,
    /// The names of the signals that the policy reads.
    pub signals: Vec<&'static str>,
    /// How many changes were run.
    pub changes_tried: usize,
    /// The best change, if any helps.
    pub suggestion: Option<Suggestion>,
}

impl Diagnosis {
    /// `None` for runs that have no verdict.
    pub(super) fn of(result: &CaseResult, bottleneck: Option<&Bottleneck>) -> Option<Self> {
        let (verdict, runs) = result.runs.verdict()?;
        let seeds_with =
            |id: &ServiceId| runs.0.iter().filter(|run| run.of_service(*id).verdict == Some(verdict)).count();
        let id = result.case.scenario().measured_ids().min_by_key(|id| Reverse(seeds_with(id)))?;
        if !result.is_total() {
            return Some(Self { verdict, service: None, runs, remedy: Remedy::of(result, result, false) });
        }
        let subject = result.of_service(bottleneck.map_or(id, |bottleneck| bottleneck.id));
        let remedy = Remedy::of(result, &subject, bottleneck.is_some());
        Some(Self {
            verdict,
            service: Some(result.case.scenario().service(id).name.clone()),
            runs: runs.of_service(id),
            remedy,
        })
    }
}

impl Remedy {
    /// The remedy for one `service` of a result, which may be the result itself.
    fn of(whole: &CaseResult, service: &CaseResult, is_bottleneck: bool) -> Option<Self> {
        let own = || Problem::of(service.runs.verdict()?.0, service);
        let problem = match is_bottleneck {
            true => Problem::of_bottleneck(own(), whole, service),
            false => own()?,
        };
        let scenario = service.case.scenario();
        let (changes_tried, suggestion) = suggestion::search(problem, whole, scenario.focus);
        Some(Self {
            problem,
            service: whole.is_total().then(|| scenario.primary().name.clone()),
            signals: service.case.policy().signals(scenario).iter().map(|signal| signal.name()).collect(),
            changes_tried,
            suggestion,
        })
    }
}
