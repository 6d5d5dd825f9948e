//! The result of one run.

use std::sync::Arc;

use super::cluster::ClusterOutcome;
use super::record::{Latency, StepBlame};
use super::timeline::{COLUMNS, Timeline};
use super::{Measure, Measures, cost, total};
use crate::scenario::Scenario;
use crate::scenario::service::ServiceSpec;

/// What a finished simulation measured.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    measures: Measures,
    timelines: Vec<ServiceTimeline>,
}

/// What one service did over a run, in up to 6,000 evenly spaced rows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ServiceTimeline {
    /// The service's name.
    pub service: String,
    /// The name and the values of each column, as in the command's `timelines/`.
    pub columns: Vec<(&'static str, Vec<Option<f64>>)>,
}

/// What was measured of one service.
pub(crate) struct ServiceOutcome {
    pub measures: Measures,
    pub latency: Option<Latency>,
    /// The sums of the steps' blame. `None` for a service with no calls.
    pub blame: Option<StepBlame>,
}

impl Outcome {
    /// `services` has the outcome of each measured service, in the scenario's order.
    pub(crate) fn new(scenario: &Scenario, mut services: Vec<ServiceOutcome>, cluster: Option<ClusterOutcome>) -> Self {
        for (id, ServiceOutcome { measures, .. }) in scenario.service_ids().zip(&mut services) {
            match cluster.as_ref().filter(|_| scenario.service(id).runs_on_nodes()) {
                Some(cluster) if scenario.names_services => cluster.attribute(id, measures),
                Some(cluster) => cluster.charge_in_full(measures),
                None => measures[Measure::Cost] = cost::of_replicas(scenario, scenario.service(id), measures),
            }
            cost::add_monthly(scenario, measures);
        }
        let mut all = if scenario.names_services { Measures::EMPTY } else { services.swap_remove(0).measures };
        cluster.iter().for_each(|cluster| cluster.add_own_measures(&mut all));
        if !scenario.names_services {
            return Self { measures: all, timelines: Vec::new() };
        }
        for ServiceOutcome { measures, .. } in &mut services {
            measures[Measure::FailedCaused] = measures[Measure::FailedCaused].or(measures[Measure::Failed]);
        }
        total::add_client_measures(
            scenario,
            &Vec::from_iter(services.iter().map(|it| (&it.measures, it.latency.as_ref(), it.blame))),
            &mut all,
        );
        all.services =
            scenario.services.iter().zip(services).map(|(spec, it)| (spec.name.clone(), it.measures)).collect();
        total::add_fleet_measures(scenario, &mut all);
        Self { measures: all, timelines: Vec::new() }
    }

    pub(crate) fn with_timelines(self, scenario: &Scenario, timelines: &[Timeline]) -> Self {
        let of_service = |(service, timeline): (&Arc<ServiceSpec>, &Timeline)| ServiceTimeline {
            service: service.name.clone(),
            columns: COLUMNS.map(|(name, value)| (name, timeline.rows().iter().map(value).collect())).into(),
        };
        Self { timelines: scenario.services.iter().zip(timelines).map(of_service).collect(), ..self }
    }

    /// A timeline for each service, if the run began with [`crate::Simulation::with_timelines`].
    pub fn timelines(&self) -> &[ServiceTimeline] {
        &self.timelines
    }

    /// The measures of the run. [`Measures::service`] has those of each named service.
    pub fn into_measures(self) -> Measures {
        self.measures
    }
}
