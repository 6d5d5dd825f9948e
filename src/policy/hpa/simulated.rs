//! Runs the HPA as a controller in a simulation, showing it the fleet as the Kubernetes API would.

use super::Hpa;
use super::cluster::{Cluster, Phase, Pod, Sample, Status};
use super::spec::{Metric, MetricSource};
use crate::policy::actions::Actions;
use crate::policy::controller::Controller;
use crate::policy::fleet_view::ReplicaPhase;
use crate::policy::observation::Observation;
use crate::scenario::metrics::{MetricMapping, Signal};
use crate::units::{Span, Time};

impl Controller for Hpa {
    fn signals(&self) -> Vec<Signal> {
        self.spec.metrics.iter().filter_map(resource_signal).collect()
    }

    fn wake(&mut self, seen: &Observation<'_>, actions: &mut Actions) -> Time {
        self.act(seen, actions, &|name| seen.value(seen.mapping(name)?))
    }
}

/// Gives the value of an Object or External metric by its name.
type MetricsAdapter<'a> = &'a dyn Fn(&str) -> Option<f64>;

impl Hpa {
    /// Runs one sync on the simulated fleet, and returns when the next is due.
    pub fn act(&mut self, seen: &Observation<'_>, actions: &mut Actions, adapter: MetricsAdapter<'_>) -> Time {
        let cluster =
            SimulatedCluster { seen, adapter, initialisation_period: self.spec.flags.cpu_initialization_period };
        let off = self.is_off(seen.desired);
        // A disabled HPA bypasses the policy's bounds, which would raise the count from zero and so re-enable it.
        let decision = self.sync(&cluster, |it| if off { actions.emit_unbounded(it) } else { actions.scale(it) });
        actions.explain(|| self.explain(decision));
        seen.now + self.spec.flags.sync_period
    }
}

fn resource_signal(metric: &Metric) -> Option<Signal> {
    metric.is_resource().then(|| if metric.name == "cpu" { Signal::Cpu } else { Signal::Memory })
}

struct SimulatedCluster<'a> {
    seen: &'a Observation<'a>,
    adapter: MetricsAdapter<'a>,
    /// The age up to which the HPA treats a pod as initialising.
    initialisation_period: Span,
}

/// Rounds a time down to whole seconds, as Kubernetes API timestamps are.
fn api_timestamp(time: Time) -> Time {
    time.round_down(Time::ZERO, Span::of_seconds(1))
}

fn thousandths(value: f64) -> i64 {
    (value * 1000.0 + 0.5) as i64
}

impl Cluster for SimulatedCluster<'_> {
    fn now(&self) -> Time {
        self.seen.now
    }

    fn replicas(&self) -> u32 {
        self.seen.desired
    }

    fn existing(&self) -> u32 {
        self.seen.fleet.existing()
    }

    fn pods(&self, metric: &Metric, pods: &mut Vec<Pod>) {
        let mapping = match metric.source {
            MetricSource::Object | MetricSource::External => None,
            _ => resource_signal(metric).map(MetricMapping::plain).or_else(|| self.seen.mapping(&metric.name)),
        };
        let reporting = mapping.and_then(|mapping| self.seen.reading(mapping.signal)).map_or(1.0, |it| it.reporting);
        let mut silent = ((1.0 - reporting) * f64::from(self.seen.ready) + 0.5) as u32;
        self.seen.fleet.groups(self.initialisation_period, &mut |replica, count| {
            let sample = mapping.and_then(|mapping| Some((self.seen.fleet.sample(mapping.signal, replica)?, mapping)));
            let request = match &metric.source {
                _ if metric.lacks_request => None,
                MetricSource::ContainerResource { request: Some(request), .. } => Some(*request),
                _ if metric.name == "cpu" => Some(thousandths(replica.requests.cores())),
                _ => Some(thousandths(replica.requests.bytes as f64)),
            };
            let pod = Pod {
                count,
                phase: if replica.phase == ReplicaPhase::Pending { Phase::Pending } else { Phase::Running },
                deleting: false,
                started: Some(api_timestamp(replica.launched)),
                ready: Some((
                    if replica.phase == ReplicaPhase::Ready { Status::True } else { Status::False },
                    api_timestamp(replica.since),
                )),
                request,
                sample: sample.filter(|_| reporting > 0.0).map(|(sample, mapping)| Sample {
                    value: thousandths(mapping.of(sample.value)),
                    at: api_timestamp(sample.at),
                    window: sample.window,
                }),
            };
            let silenced = if replica.phase == ReplicaPhase::Ready { silent.min(count) } else { 0 };
            silent -= silenced;
            if silenced < count {
                pods.push(Pod { count: count - silenced, ..pod });
            }
            if silenced > 0 {
                pods.push(Pod { count: silenced, sample: None, ..pod });
            }
        });
    }

    fn value(&self, metric: &Metric) -> Option<i64> {
        (self.adapter)(&metric.name).map(thousandths)
    }
}
