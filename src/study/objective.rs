//! Holds the runs of a policy to an SLO: the scenario's own, with assumed objectives where it has too few.

use std::sync::Arc;

use serde::Serialize;

use super::case::Case;
use super::comparison::{Comparison, ScenarioSummary};
use super::runs::Runs;
use crate::error::Result;
use crate::measure::requirement::{Limit, Relation, Requirement};
use crate::measure::{Measure, Measures};
use crate::scenario::Scenario;
use crate::scenario::service::ServiceSpec;
use crate::scenario::service_id::ServiceId;
use crate::scenario::slo::{ASSUMED_AVAILABILITY, LatencyObjective, Slo};
use crate::units::{Span, significant};

/// A policy meets an SLO if it does so on average, and in at least this share of its seeds.
pub(crate) const MET_IN_SEEDS: f64 = 0.9;

/// Without an SLO, latency or lag may be this many times that of the best policy.
pub(crate) const ASSUMED_SLOWDOWN: f64 = 2.0;
/// The seconds of lag that are allowed on top of [`ASSUMED_SLOWDOWN`], since the best policy's lag may be nearly zero.
pub(crate) const ASSUMED_EXTRA_LAG: f64 = 60.0;
/// Without an SLO, a service's p99 latency may be this many mean service times, however slow the best policy is. That is
/// about ten times the p99 of an idle replica.
const ASSUMED_SERVICE_TIMES: f64 = 50.0;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Objective {
    Availability(f64),
    Latency(LatencyObjective),
    /// The most seconds that the 99th percentile of the clients' latency may be.
    LatencyP99(f64),
    Lag(Span),
}

impl Objective {
    pub fn all_of(slo: &Slo) -> Vec<Self> {
        let objectives =
            [slo.availability.map(Self::Availability), slo.latency.map(Self::Latency), slo.lag.map(Self::Lag)];
        objectives.into_iter().flatten().collect()
    }

    pub fn limit(self) -> Limit {
        let (measure, relation, plus) = match self {
            Self::Availability(share) => (Measure::Availability, Relation::AtLeast, share),
            Self::Latency(latency) => (Measure::WithinLatency, Relation::AtLeast, latency.share),
            Self::LatencyP99(seconds) => (Measure::ClientLatencyP99, Relation::AtMost, seconds),
            Self::Lag(lag) => (Measure::MaxLag, Relation::AtMost, lag.seconds()),
        };
        Limit { measure, relation, times_baseline: None, plus }
    }

    /// How much of what the objective allows a run uses. Above 1 is a miss.
    fn used_by(self, run: &Measures) -> f64 {
        let Limit { measure, relation, plus: limit, .. } = self.limit();
        match run[measure] {
            Some(share) if relation.is_floor() => (1.0 - share) / (1.0 - limit),
            Some(value) => value / (limit + 1e-6),
            // A run that serves nothing has no latency, and is judged by its availability.
            None => 0.0,
        }
    }
}

/// The requirements of a scenario's SLOs, to be met in `met_in_seeds` of the seeds. A `lag_budget` alone counts as an SLO
/// only if the user has given no requirement.
pub(crate) fn requirements(scenario: &Scenario, user_has_requirements: bool, met_in_seeds: f64) -> Vec<Requirement> {
    let in_seeds =
        Limit { measure: Measure::SloMet, relation: Relation::AtLeast, times_baseline: None, plus: met_in_seeds };
    let mut requirements = Vec::new();
    for ServiceSpec { name, slo, .. } in scenario.services.iter().map(Arc::as_ref) {
        if slo.has_objective() && (slo.is_explicit || !user_has_requirements) {
            let objectives =
                Objective::all_of(slo).into_iter().chain(slo.assumed_availability().map(Objective::Availability));
            let own = [in_seeds].into_iter().chain(objectives.map(Objective::limit)).map(Requirement::from);
            requirements.extend(own.map(|it| if scenario.names_services { it.for_service(name) } else { it }));
        }
    }
    requirements
}

/// Whether some runs meet their scenario's SLO, as far as their measures alone can tell. `None` if it has none.
pub(crate) fn meet_own_slo(runs: &Runs) -> Option<bool> {
    Some(runs.mean(Measure::SloMet)? >= MET_IN_SEEDS - 1e-9 && is_within(runs.or_zero(Measure::BudgetUsed)))
}

/// The objectives that the policies of one scenario are held to, for each service that has any. Never empty.
#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Standard(pub Vec<ServiceStandard>);

#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct ServiceStandard {
    #[serde(skip)]
    pub id: ServiceId,
    pub name: String,
    pub stated: Vec<Objective>,
    pub assumed: Vec<Objective>,
}

/// How a policy did against a [`Standard`].
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Grade {
    pub seeds: usize,
    pub seeds_met: usize,
    /// The objective of which the policy uses most, on average, and the service that has it.
    pub hardest: Objective,
    #[serde(skip)]
    pub service: ServiceId,
    /// How much of what `hardest` allows is used. Above 1 is a miss.
    pub used: f64,
}

impl Standard {
    /// The SLOs with nothing assumed. `None` if they have no objective.
    pub fn stated(comparison: &Comparison) -> Option<Self> {
        Some(Self::of(comparison, |_| Vec::new())).filter(|standard| !standard.0.is_empty())
    }

    /// The standard for choosing among a comparison's policies.
    pub fn for_choice(comparison: &Comparison) -> Self {
        Self::of(comparison, assumed_objectives)
    }

    /// The standard that some policies of one scenario are stressed against. A backlog that has no SLO may lag a little more
    /// than it does under the best of them, with no stress.
    pub fn for_stress(cases: &[Case]) -> Result<Self> {
        let scenario = cases[0].scenario();
        let needs_lag = |service: &ServiceSpec| service.workload.as_queue().is_some() && !service.slo.has_objective();
        let run = |case: &Case| case.without_references().run_own_seeds();
        let needs_runs = scenario.measured_ids().any(|id| needs_lag(scenario.service(id)));
        let rivals = cases.iter().filter(|_| needs_runs).map(run).collect::<Result<Vec<_>>>()?;
        let services = scenario.measured_ids().map(|id| {
            let service = scenario.service(id);
            let best = rivals.iter().map(|runs| runs.of_service(id).or_zero(Measure::MaxLag)).reduce(f64::min);
            let lag = best.filter(|_| needs_lag(service)).map(assumed_lag);
            let availability = service.slo.assumed_availability().filter(|_| service.is_user_facing());
            let assumed = availability.map(Objective::Availability).into_iter().chain(lag).collect();
            ServiceStandard { id, name: service.name.clone(), stated: Objective::all_of(&service.slo), assumed }
        });
        Ok(Self(services.filter(|it| !it.stated.is_empty() || !it.assumed.is_empty()).collect()))
    }

    fn of(comparison: &Comparison, assume: fn(&Comparison) -> Vec<Objective>) -> Self {
        let services = comparison.by_service().iter().enumerate().map(|(index, service)| ServiceStandard {
            id: ServiceId(index),
            name: service.scenario.service.clone(),
            stated: Objective::all_of(&service.scenario.slo),
            assumed: assume(service),
        });
        Self(services.filter(|it| !it.stated.is_empty() || !it.assumed.is_empty()).collect())
    }

    pub fn grade(&self, runs: &Runs) -> Grade {
        let objectives =
            || self.0.iter().flat_map(|it| it.stated.iter().chain(&it.assumed).map(|&objective| (it.id, objective)));
        let means = runs.means();
        let used = objectives().map(|(id, it)| (id, it, it.used_by(means.of_service(id))));
        let (service, hardest, used) =
            used.reduce(|a, b| if b.2 > a.2 { b } else { a }).expect("a standard has an objective");
        let meets =
            |run: &&Measures| objectives().all(|(id, objective)| is_within(objective.used_by(run.of_service(id))));
        Grade { seeds: runs.0.len(), seeds_met: runs.0.iter().filter(meets).count(), hardest, service, used }
    }
}

/// What is assumed of one service. With no SLO, latency or lag is limited by what the best of the policies achieves.
fn assumed_objectives(Comparison { scenario, policies, .. }: &Comparison) -> Vec<Objective> {
    let ScenarioSummary { ref slo, keeps_backlog, service_seconds, is_user_facing, .. } = *scenario;
    if !is_user_facing {
        return Vec::new();
    }
    let rivals = || policies.iter().map(|policy| &policy.runs);
    // A policy that sheds its load may be quick with the rest.
    let is_available = |runs: &Runs| runs.or_zero(Measure::Availability) >= ASSUMED_AVAILABILITY;
    let any_is_available = rivals().any(is_available);
    let contenders = rivals().filter(|runs| is_available(runs) || !any_is_available);
    let measure = if keeps_backlog { Measure::MaxLag } else { Measure::ClientLatencyP99 };
    let best = contenders.filter_map(|runs| runs.mean(measure)).reduce(f64::min);
    let best = best.filter(|_| policies.len() > 1);
    let speed = match keeps_backlog {
        _ if slo.has_objective() => None,
        true => best.map(assumed_lag),
        false => {
            let limit = (ASSUMED_SLOWDOWN * best.unwrap_or(f64::INFINITY)).min(ASSUMED_SERVICE_TIMES * service_seconds);
            Some(Objective::LatencyP99(significant(limit, 2)))
        }
    };
    slo.assumed_availability().map(Objective::Availability).into_iter().chain(speed).collect()
}

fn assumed_lag(best_seconds: f64) -> Objective {
    Objective::Lag(Span::nearest(significant(ASSUMED_SLOWDOWN * best_seconds + ASSUMED_EXTRA_LAG, 2)))
}

/// A result that is exactly on its objective meets it, whatever the rounding error.
fn is_within(used: f64) -> bool {
    used <= 1.0 + 1e-9
}

impl Grade {
    pub fn is_met_on_average(self) -> bool {
        is_within(self.used)
    }

    pub fn is_met(self) -> bool {
        self.is_met_on_average() && self.seeds_met as f64 >= MET_IN_SEEDS * self.seeds as f64 - 1e-9
    }
}
