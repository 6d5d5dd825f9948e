//! Lets a Kubernetes autoscaler scale a Flink job. Its pods are TaskManagers, each of which runs several replicas.

use std::sync::Arc;

use crate::policy::actions::Actions;
use crate::policy::bounds::Bounds;
use crate::policy::controller::{Controller, ControllerFactory};
use crate::policy::fleet_view::{FleetView, ReplicaInfo, Sample, StreamJobStatus};
use crate::policy::observation::{Observation, Reading};
use crate::policy::service::ServicePolicy;
use crate::scenario::MAX_REPLICAS;
use crate::scenario::metrics::Signal;
use crate::scenario::resources::Resources;
use crate::units::{Span, Time};

/// Turns a policy that counts TaskManagers of `slots` slots into one that counts subtasks.
pub(crate) fn with_slots(policy: ServicePolicy, slots: u32) -> ServicePolicy {
    let Some(scaler) = policy.scaler.clone().filter(|_| slots > 1) else { return policy };
    let pods = policy.bounds;
    let bounds = Bounds { min: subtasks(pods.min, slots), max: subtasks(pods.max, slots) };
    ServicePolicy { bounds, ..policy }.scaled_by(PodScaler { scaler, pods, slots })
}

fn subtasks(pods: u32, slots: u32) -> u32 {
    pods.saturating_mul(slots).min(MAX_REPLICAS)
}

/// A scaler that counts pods, with its bounds in pods.
struct PodScaler<S> {
    scaler: S,
    pods: Bounds,
    slots: u32,
}

impl ControllerFactory for PodScaler<Arc<dyn ControllerFactory>> {
    fn start(&self) -> Box<dyn Controller + Send> {
        Box::new(PodScaler { scaler: self.scaler.start(), pods: self.pods, slots: self.slots })
    }
}

impl Controller for PodScaler<Box<dyn Controller + Send>> {
    fn signals(&self) -> Vec<Signal> {
        self.scaler.signals()
    }

    fn wake(&mut self, seen: &Observation<'_>, actions: &mut Actions) -> Time {
        let slots = self.slots;
        let (desired, ready) = (seen.desired.div_ceil(slots), seen.ready.div_ceil(slots));
        let readings = seen.readings.map(|it| it.map(|it| Reading { ready: it.ready.div_ceil(slots), ..it }));
        let fleet = TaskManagers { subtasks: seen.fleet, slots };

        let mut in_pods = Actions::new(self.pods);
        in_pods.start_logging(actions.explanation.is_some());
        in_pods.set_current(desired);
        let next = self
            .scaler
            .wake(&Observation { desired, ready, readings: &readings, fleet: &fleet, ..*seen }, &mut in_pods);
        if let Some(mut decision) = in_pods.decision {
            decision.desired = subtasks(decision.desired, slots);
            decision.recommended = decision.recommended.map(|pods| subtasks(pods, slots));
            actions.scale(decision);
            actions
                .explain(|| format!("in TaskManagers of {slots} slots: {}", in_pods.explanation.unwrap_or_default()));
        }
        next
    }
}

/// The fleet as pods. Each run of `slots` subtasks, in the order of their creation, is a pod like the first of them.
struct TaskManagers<'a> {
    subtasks: &'a dyn FleetView,
    slots: u32,
}

impl TaskManagers<'_> {
    fn pod(&self, subtask: ReplicaInfo) -> ReplicaInfo {
        let (slots, each) = (f64::from(self.slots), subtask.requests);
        ReplicaInfo { requests: Resources::new(each.cores() * slots, each.bytes as f64 * slots), ..subtask }
    }

    fn per_pod(&self, signal: Signal, per_subtask: f64) -> f64 {
        let adds_up = signal.is_total() || matches!(signal, Signal::Cpu | Signal::Memory);
        if adds_up { per_subtask * f64::from(self.slots) } else { per_subtask }
    }
}

impl FleetView for TaskManagers<'_> {
    fn replicas(&self) -> Box<dyn Iterator<Item = ReplicaInfo> + '_> {
        Box::new(self.subtasks.replicas().step_by(self.slots as usize).map(|subtask| self.pod(subtask)))
    }

    fn groups(&self, young: Span, visit: &mut dyn FnMut(&ReplicaInfo, u32)) {
        let mut visited = 0_u32;
        self.subtasks.groups(young, &mut |subtask, count| {
            let pods = (visited + count).div_ceil(self.slots) - visited.div_ceil(self.slots);
            visited += count;
            if pods > 0 {
                visit(&self.pod(*subtask), pods);
            }
        });
    }

    fn existing(&self) -> u32 {
        self.subtasks.existing().div_ceil(self.slots)
    }

    fn sample(&self, signal: Signal, replica: &ReplicaInfo) -> Option<Sample> {
        self.subtasks.sample(signal, replica).map(|it| Sample { value: self.per_pod(signal, it.value), ..it })
    }

    fn past_usage(&self, signal: Signal) -> Option<f64> {
        self.subtasks.past_usage(signal).map(|usage| self.per_pod(signal, usage))
    }

    fn limits(&self) -> [Option<f64>; 2] {
        self.subtasks.limits().map(|limit| Some(limit? * f64::from(self.slots)))
    }

    fn has_requests(&self) -> bool {
        self.subtasks.has_requests()
    }

    fn next_request(&self) -> Time {
        self.subtasks.next_request()
    }

    fn job(&self) -> Option<StreamJobStatus> {
        self.subtasks.job()
    }

    fn partitions(&self) -> Option<u32> {
        self.subtasks.partitions()
    }

    fn out_of_memory(&self) -> Option<(Time, ReplicaInfo)> {
        self.subtasks.out_of_memory().map(|(at, subtask)| (at, self.pod(subtask)))
    }

    fn expected_startup(&self) -> Span {
        self.subtasks.expected_startup()
    }

    fn failing(&self) -> Vec<ReplicaInfo> {
        self.subtasks.failing()
    }
}
