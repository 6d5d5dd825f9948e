//! Names the service that caused most of the trouble in a scenario of several, and where that trouble appeared.

use serde::Serialize;

use super::backlog::ends_behind;
use super::case::CaseResult;
use crate::measure::{Measure, Measures};
use crate::scenario::service_id::ServiceId;

/// The share of a service's requests that may fail before a bottleneck is looked for.
const NOTABLE_LOSS: f64 = 1e-4;

#[derive(Clone, Serialize)]
pub(crate) struct Bottleneck {
    #[serde(skip)]
    pub id: ServiceId,
    pub name: String,
    /// The service whose clients or backlog suffered most from it, which may be the bottleneck itself.
    pub felt_at: String,
    pub harm: Harm,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Harm {
    /// The bottleneck caused this share of all the failures.
    Errors { share: f64 },
    /// The bottleneck caused a backlog or slow answers for this long.
    Delay { seconds: f64 },
}

impl Bottleneck {
    /// `None` for a single service, and where no service fails requests, is late or misses its latency.
    pub(super) fn of(result: &CaseResult) -> Option<Self> {
        let (scenario, means) = (result.case.scenario(), result.is_total().then(|| result.runs.means())?);
        let greatest = |ids: &[ServiceId], figure: &dyn Fn(&Measures) -> f64| {
            let figures = ids.iter().rev().map(|&id| (id, figure(means.of_service(id))));
            figures.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|&(_, figure)| figure > 0.0)
        };
        let all = Vec::from_iter(scenario.service_ids());
        let suffering = |suffers: &dyn Fn(ServiceId, &Measures) -> bool| {
            let user_facing = all.iter().copied().filter(|&id| scenario.service(id).is_user_facing());
            Vec::from_iter(user_facing.filter(|&id| suffers(id, means.of_service(id))))
        };
        let failing = suffering(&|_, run| run.or_zero(Measure::ErrorRate) > NOTABLE_LOSS);
        let (mut victims, (id, harm)) = if failing.is_empty() {
            let late = suffering(&|id, run| {
                let is_slow =
                    scenario.service(id).slo.latency.is_some_and(|it| run.or_zero(Measure::WithinLatency) < it.share);
                is_slow
                    || run.or_zero(Measure::OverBudgetSeconds) > 0.0
                    || ends_behind(result.case.setup.focused_on(id).scenario(), run)
            });
            let (id, seconds) = greatest(&all, &|run| run.or_zero(Measure::BottleneckSeconds))?;
            (late, (id, Harm::Delay { seconds }))
        } else {
            let (id, caused) = greatest(&all, &Measures::caused)?;
            (failing, (id, Harm::Errors { share: caused / means.caused() }))
        };
        let requests = scenario.graph.requests_reaching(id);
        victims.retain(|victim| requests[victim.0] > 0.0);
        let felt_at =
            greatest(&victims, &|run| run.or_zero(Measure::Failed)).map(|it| it.0).or(victims.first().copied())?;
        let name = |id| scenario.service(id).name.clone();
        Some(Self { id, name: name(id), felt_at: name(felt_at), harm })
    }
}
