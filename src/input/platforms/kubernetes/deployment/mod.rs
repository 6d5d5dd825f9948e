//! Reads the workload that an autoscaler scales: its requests, its rollout settings and what it asks of its nodes.

mod annotations;
mod container;
mod placement;
mod pod;
mod rollout;
mod unread;

use super::object::{kind, name, namespace};
use crate::error::{Diagnostic, Result, listed, suggest};
use crate::input::doc::node::ConfigNode;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::input::platforms::shared::OBJECT_KEYS;
use crate::policy::hpa::spec::{Metric, MetricSource, Target};
use crate::policy::needs::{PodPlacement, ResourceRequirements};
use crate::scenario::MAX_REPLICAS;
use crate::scenario::placement::PodRules;
use crate::units::grouped;
use annotations::Annotations;
use container::{Container, RESOURCES, Resources};
use pod::Pod;
pub(crate) use rollout::RolloutDefaults;
use unread::keys_in_use;

/// The keys of a Deployment's, a ReplicaSet's or a StatefulSet's `spec` that change nothing about scaling.
const INERT: &[&str] = &[
    "ordinals",
    "persistentVolumeClaimRetentionPolicy",
    "progressDeadlineSeconds",
    "revisionHistoryLimit",
    "selector",
    "serviceName",
    "volumeClaimTemplates",
];

/// The workload that an autoscaler scales: a Deployment, or any other object with a pod template.
pub(crate) struct Deployment<'a> {
    /// The workload's file, kind and name, for messages.
    pub title: String,
    object: Value<'a>,
    pod: Pod,
    rollout: RolloutDefaults,
    /// The keys that would change a rollout, and are not modelled.
    unread_by_rollout: Vec<String>,
    pub cpu: Option<ResourceRequirements>,
    pub memory: Option<ResourceRequirements>,
    /// Whether a vertical autoscaler gives the pods their CPU and their memory requests.
    pub is_sized_by_vpa: [bool; 2],
}

impl<'a> Deployment<'a> {
    /// `default_requests` are the CPU and the memory that the namespace gives a container that requests none, in
    /// thousandths.
    pub fn read(object: Value<'a>, default_requests: [Option<i64>; 2]) -> Result<Self> {
        let title = format!("{}: {} {}", object.node.place.source.name, kind(object.node), name(object.node));
        let read_spec = |spec: &Table<'_>| {
            // `replicas` is read only where it has an effect, since templates often leave a placeholder there.
            spec.allow(&["replicas"]);
            let is_parallel = spec.get("podManagementPolicy").is_some_and(|it| it.as_text() == Some("Parallel"));
            if kind(object.node) == "StatefulSet" && !is_parallel {
                spec.notes.warn(format!(
                    "{title} starts and stops its pods one at a time, and here they all start at once, so it scales \
                     more slowly than shown; `podManagementPolicy: Parallel` makes it behave as modelled"
                ));
            }
            let pod = spec.platform_section("template", &[], Pod::read)?;
            Ok((pod, RolloutDefaults::read(spec)?, keys_in_use(spec, &["paused", "updateStrategy"])))
        };
        let (mut pod, rollout, unread_by_rollout) =
            object.platform_table(OBJECT_KEYS, |table| table.platform_section("spec", INERT, read_spec))?;
        for Container { resources, .. } in &mut pod.containers {
            resources.requests = [0, 1].map(|resource| resources.requests[resource].or(default_requests[resource]));
        }
        let (cpu, memory) = (requirements(&object, &pod, 0)?, requirements(&object, &pod, 1)?);
        let deployment =
            Self { title, object, pod, rollout, unread_by_rollout, cpu, memory, is_sized_by_vpa: [false; 2] };
        deployment.describe();
        Ok(deployment)
    }

    /// The part of an autoscaler that describes its pods, if it is its own workload, as a Knative Service or a
    /// ScaledJob is. The autoscaler's own reader checks its other keys.
    pub fn within(autoscaler: &Table<'_>) -> Option<ConfigNode> {
        const POD_PATHS: [&[&str]; 6] = [
            &["kind"],
            &["metadata"],
            &["spec", "template", "metadata", "annotations"],
            &["spec", "template", "spec", "containers"],
            &["spec", "template", "spec", "initContainers"],
            &["spec", "template", "spec", "volumes"],
        ];
        let at = |path: &[&str]| autoscaler.entries.iter().find(|entry| entry.key == path[0])?.value.at(&path[1..]);
        let of_job = at(&["spec", "jobTargetRef", "template"]);
        of_job.or(at(&["spec", "template", "spec", "containers"]))?;
        let mut workload = ConfigNode::table(autoscaler.place);
        for path in POD_PATHS {
            at(path).into_iter().for_each(|node| workload.put(path, node.clone()));
        }
        of_job.into_iter().for_each(|template| workload.put(&["spec", "template"], template.clone()));
        Some(workload)
    }

    /// Says what the workload overrides in the scenario, and what it leaves to the scenario.
    fn describe(&self) {
        let note = |fact: String| self.object.notes.add(Diagnostic::Fact(format!("{} {fact}", self.title)));
        for (name, requirements, unit, suffix) in
            [("cpu", self.cpu, 1e-3, "m"), ("memory", self.memory, 1_048_576.0, "Mi")]
        {
            let Some(ResourceRequirements { request, limit }) = requirements else { continue };
            let amount = |amount: f64| grouped(amount / unit).replace(',', "") + suffix;
            let limit = limit.map_or("no limit".into(), |limit| format!("limit {}", amount(limit)));
            note(format!("overrides the scenario's {name}: request {}, {limit}", amount(request)));
        }
        if !self.pod.unread.lifecycle.is_empty() {
            let keys = listed(&Vec::from_iter(self.pod.unread.lifecycle.iter().map(String::as_str)));
            note(format!("starts, is probed and stops as the scenario says, not by {keys}"));
        }
    }

    /// The workload's `spec.replicas`.
    pub fn replicas(&self) -> Result<Option<u32>> {
        self.object.at(&["spec", "replicas"]).map(|value| value.replicas()).transpose()
    }

    /// The defaults of `[rollout]`. If an autoscaler sets the count, warns that a deploy resets it.
    pub fn rollout(&self, is_scaled: bool) -> RolloutDefaults {
        let replicas = if is_scaled { self.applied_replicas() } else { None };
        if let Some(replicas) = replicas {
            self.object.notes.warn(format!(
                "{} has `spec.replicas`, so a deploy that applies it resets the count to {replicas}, whatever the \
                 autoscaler had chosen; remove the key. A `[rollout]` shows the effect",
                self.title
            ));
        }
        RolloutDefaults { replicas, ..self.rollout }
    }

    /// The count that a deploy would write. In an object that came from a cluster, `spec.replicas` is only the count at
    /// that moment, so what counts is the file that was last applied.
    fn applied_replicas(&self) -> Option<u32> {
        let written = self.replicas().unwrap_or_default();
        if !rollout::is_from_cluster(&self.object) {
            return written;
        }
        let applied = rollout::last_applied(&self.object);
        if written.is_some() && applied.is_none() {
            self.object.notes.add(Diagnostic::Fact(format!(
                "{} came from a cluster, so its `spec.replicas` is ignored; remove the key before you apply this file",
                self.title
            )));
        }
        applied?["spec"]["replicas"].as_u64()?.try_into().ok().filter(|&count| count <= MAX_REPLICAS)
    }

    /// Warns of the settings that the policy's `[rollout]` does not follow.
    pub fn warn_of_unread_by_rollout(&self) {
        for key in &self.unread_by_rollout {
            self.object.notes.warn(format!("{}: `{key}` is not modelled; describe it under `[rollout]`", self.title));
        }
    }

    /// Where the pods may run, and what they ask of the node autoscaler. `class` is the PriorityClass that they name.
    pub fn placement(&self, class: Option<&ConfigNode>) -> PodPlacement {
        let Annotations { safe_to_evict, scale_up_delay, protected_for, ref disposable_volumes } = self.pod.annotations;
        let local_volume = self.pod.local_volumes.iter().find(|name| !disposable_volumes.contains(name)).cloned();
        // Cluster Autoscaler is slower to evict the pods of this namespace.
        let system = (namespace(self.object.node) == Some("kube-system")).then(|| "namespace: kube-system".into());
        let has_local_storage = local_volume.is_some();
        let mut placement = PodPlacement {
            title: self.title.clone(),
            rules: PodRules {
                safe_to_evict,
                has_local_storage,
                scale_up_delay,
                protected_for,
                ..self.pod.placement.rules
            },
            local_volume,
            unread: self.pod.unread.placement.iter().cloned().chain(system).collect(),
            ..self.pod.placement.clone()
        };
        placement::apply_class(&mut placement, class);
        placement
    }

    /// Whether resizing the CPU, and the memory, restarts a container.
    pub fn restarts_on_resize(&self) -> [bool; 2] {
        [0, 1].map(|resource| self.pod.containers.iter().any(|it| it.restarts_on_resize[resource]))
    }

    /// The name of the container that asks for the most CPU, and whether it is the only one.
    pub fn main_container(&self) -> Option<(&str, bool)> {
        let main = self.pod.containers.iter().rev().max_by_key(|it| it.resources.requests[0])?;
        Some((&main.name, self.pod.containers.len() == 1))
    }

    /// The named container's request for `resource`, in thousandths of a core or of a byte.
    pub fn container_request(&self, name: &Value<'_>, resource: &str) -> Result<Option<i64>> {
        let (wanted, containers) = (name.text()?, &self.pod.containers);
        let Some(container) = containers.iter().find(|it| it.name == wanted) else {
            let names = Vec::from_iter(containers.iter().map(|it| it.name.as_str()));
            return Err(name.error("is not a container of the pod").remedy(suggest(wanted, &names)));
        };
        Ok(container.resources.requests[index_of(resource)])
    }

    /// Marks a metric that has a utilisation target but no request to divide by, and warns that the metric always fails.
    pub fn check_request(&self, metric: &mut Metric) {
        let (resource, containers) = (index_of(&metric.name), &self.pod.containers);
        let has_none = |container: &&Container| container.resources.requests[resource].is_none();
        let without_request = match &metric.source {
            MetricSource::ContainerResource { container, .. } => {
                containers.iter().filter(has_none).find(|it| it.name == *container)
            }
            _ if [self.cpu, self.memory][resource].is_some() => None,
            // If every container has a request, then all of them are 0.
            _ => containers.iter().find(has_none).or(containers.first()),
        };
        let needs_request = matches!(metric.target, Target::Utilization(_)) && !self.is_sized_by_vpa[resource];
        let Some(Container { name: container, .. }) = without_request.filter(|_| needs_request) else { return };
        metric.lacks_request = true;
        let (title, name, example) = (&self.title, &metric.name, ["100m", "128Mi"][resource]);
        self.object.notes.warn(format!(
            "{title} has no {name} request for the container `{container}`, so the HPA cannot compute utilization. \
             Here, as in a cluster, it never scales on {name} and never scales down. Add the request; or, if the \
             namespace's LimitRange supplies one, add `--set policy.default_requests.{name}={example}`"
        ));
    }
}

fn index_of(resource: &str) -> usize {
    usize::from(resource != RESOURCES[0])
}

/// The pod's request and limit for one resource, in cores or bytes. The pod has each only if it sets one at pod level or
/// all its containers do.
fn requirements(object: &Value<'_>, pod: &Pod, resource: usize) -> Result<Option<ResourceRequirements>> {
    let total = |amounts: fn(&Resources) -> [Option<i64>; 2]| {
        let mut parts = pod.containers.iter().map(|container| amounts(&container.resources)[resource]);
        let sum = parts.try_fold(0_i64, |sum, part| Some(sum.saturating_add(part?)));
        amounts(&pod.resources)[resource].or(sum).filter(|&total| total > 0).map(|total| total as f64 / 1000.0)
    };
    let (request, limit) = (total(|it| it.requests), total(|it| it.limits));
    if request > limit && limit.is_some() {
        let cause = format!("asks for more {} than its limit", RESOURCES[resource]);
        return Err(object.error(cause).remedy("raise the limit"));
    }
    Ok(request.map(|request| ResourceRequirements { request, limit }))
}
