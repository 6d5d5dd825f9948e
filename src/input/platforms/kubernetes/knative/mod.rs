//! Reads a Knative Service, and the cluster's `config-autoscaler` ConfigMap if the file has it.

mod settings;

use super::deployment::Deployment;
use super::values::seconds;
use crate::error::Result;
use crate::input::doc::node::{ConfigNode, Entry};
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::input::platforms::shared::PolicyWithSummary;
use crate::policy::bounds::Bounds;
use crate::policy::knative::Knative;
use crate::policy::knative::spec::{BUCKET, TICK};
use crate::policy::needs::{Needs, WorkloadRequirement};
use crate::policy::service::{PolicySummary, ServicePolicy};
use crate::scenario::MAX_REPLICAS;
use crate::scenario::metrics::PartialSampling;
use crate::scenario::workload::Buffer;
use crate::units::{Span, round_for_log};
use settings::Settings;

const PREFIX: &str = "autoscaling.knative.dev/";
/// How many requests the activator can queue for a revision that has a hard concurrency limit.
const ACTIVATOR_QUEUE_CAPACITY: u32 = 10_000;

/// The keys of a revision's spec that change nothing about scaling. Its containers are read as a Deployment's are.
const INERT_IN_REVISION: [&str; 16] = [
    "affinity",
    "automountServiceAccountToken",
    "containers",
    "dns*",
    "enableServiceLinks",
    "host*",
    "imagePullSecrets",
    "initContainers",
    "nodeSelector",
    "runtimeClassName",
    "schedulerName",
    "securityContext",
    "serviceAccountName",
    "shareProcessNamespace",
    "tolerations",
    "volumes",
];

/// What a Service's `spec.template` says.
struct Revision {
    annotations: ConfigNode,
    /// `containerConcurrency`, if it is not 0.
    limit: Option<u32>,
    timeout: Span,
    progress_deadline: Span,
}

pub(crate) fn read(root: &Table<'_>, _: Option<&Deployment<'_>>) -> Result<PolicyWithSummary> {
    root.allow(&["apiVersion"]);
    check_service_annotations(root)?;
    let (spec, Revision { limit, timeout, .. }) =
        root.platform_section("config", &["apiVersion", "kind", "metadata"], |config| {
            config.platform_section("data", &["_example", "activator-capacity"], |cluster| {
                // Knative keeps this key in `config-defaults`, which is not read.
                let highest_limit = cluster.optional("container-concurrency-max-limit", |it| it.whole(1..=10_000))?;
                let revision =
                    root.platform_section("spec", &[], |spec| revision(spec, highest_limit.unwrap_or(1000)))?;
                let annotations = Value { path: "annotations".into(), node: &revision.annotations, notes: root.notes };
                let spec = annotations.platform_table(&[], |annotations| {
                    Settings { annotations, cluster }.spec(revision.limit, revision.progress_deadline)
                })?;
                Ok((spec, revision))
            })
        })?;

    let bounds = Bounds { min: spec.min.min(spec.max), max: spec.max.max(spec.min) };
    let takes_overflow = limit.is_some() && spec.burst_capacity != 0.0;
    let buffer = Buffer { capacity: if limit.is_some() { ACTIVATOR_QUEUE_CAPACITY } else { u32::MAX }, takes_overflow };
    let description = format!(
        "a Knative Service of {} to {} pods, on {} at {} a pod, over {} and in panic over {}",
        bounds.min,
        if bounds.max == MAX_REPLICAS { "any number of".into() } else { bounds.max.to_string() },
        spec.signal.name(),
        round_for_log(spec.target),
        spec.stable_span(),
        BUCKET * spec.panic_window as i64
    );
    let needs = Needs {
        sampling: vec![(spec.signal, PartialSampling::every(BUCKET))],
        workload: WorkloadRequirement::Proxied { buffer, timeout, max_concurrency: limit },
        ..Needs::default()
    };
    let summary = PolicySummary::deciding_every(TICK, spec.stable_span() / 2);
    Ok((ServicePolicy { needs, ..ServicePolicy::scaling(bounds, Knative::new(spec), summary) }, description))
}

/// Refuses autoscaling annotations on the Service itself, and warns if the Service is for Cloud Run.
fn check_service_annotations(root: &Table<'_>) -> Result<()> {
    let entries = |key, path: &[&str]| Some(root.get(key)?.at(path)?.node.entries());
    let on_service = entries("metadata", &["annotations"]).unwrap_or_default();
    let others = [entries("metadata", &["labels"]), entries("spec", &["template", "metadata", "annotations"])];
    let is_of_cloud_run =
        |entry: &&Entry| entry.key.starts_with("run.googleapis.com/") || entry.key == "cloud.googleapis.com/location";
    if let Some(entry) = on_service.iter().chain(others.into_iter().flatten().flatten()).find(is_of_cloud_run) {
        root.notes.warn(format!(
            "{}: this Service is for Cloud Run, and runs here as Knative would run it. Cloud Run's autoscaler is a \
             different one; docs/how-to/other-platforms.md has a policy that is nearer to it",
            entry.place.source.name
        ));
    }
    let Some(stray) = on_service.iter().find(|entry| entry.key.starts_with(PREFIX)) else { return Ok(()) };
    let remedy = "move it to `spec.template.metadata.annotations`";
    Err(stray.place.error("this annotation is on the Service, where Knative refuses it").remedy(remedy))
}

fn revision(spec: &Table<'_>, highest_limit: u32) -> Result<Revision> {
    if spec.get("traffic").is_some_and(|traffic| traffic.items().len() > 1) {
        spec.unmodelled(&["traffic"]);
    }
    spec.platform_section("template", &[], |template| {
        let inert = ["name", "generateName", "namespace", "labels", "creationTimestamp"];
        let (annotations, progress_deadline) = template.platform_section("metadata", &inert, |metadata| {
            let all = metadata.get("annotations");
            let deadline = all.as_ref().and_then(|all| all.at(&["serving.knative.dev/progress-deadline"]));
            let deadline = deadline.map_or(Ok(Span::of_seconds(600)), |value| value.go_duration())?;
            Ok((canonical_annotations(all, metadata), deadline))
        })?;
        template.platform_section("spec", &INERT_IN_REVISION, |pod| {
            let limit = pod.with_default("containerConcurrency", 0, |value| match value.whole(0..=10_000)? {
                limit if limit <= highest_limit => Ok(limit),
                _ => Err(value.error(format_args!("is over Knative's limit of {highest_limit}")).remedy(
                    "if your cluster has a higher limit, add `--set policy.config.data.container-concurrency-max-limit=N`",
                )),
            })?;
            let timeout = pod.with_default("timeoutSeconds", 300, |value| seconds(value, 1..=86_400))?;
            Ok(Revision { annotations, limit: Some(limit).filter(|&limit| limit > 0), timeout, progress_deadline })
        })
    })
}

/// The autoscaling annotations, without their prefix and in kebab case. A key in kebab case wins over the same key in
/// camel case.
fn canonical_annotations(annotations: Option<Value<'_>>, metadata: &Table<'_>) -> ConfigNode {
    let all = annotations.iter().flat_map(|value| value.node.entries());
    let mut autoscaling: Vec<_> =
        all.filter(|entry| entry.key.starts_with(PREFIX) || entry.place.is_override()).collect();
    autoscaling.sort_by_key(|entry| (entry.value.place.is_override(), !entry.key.contains(char::is_uppercase)));
    let to_kebab_case = |c: char| c.is_uppercase().then_some('-').into_iter().chain(c.to_lowercase());
    let renamed = |entry: &Entry| Entry {
        key: match entry.key.strip_prefix(PREFIX) {
            // The one annotation that Knative knows only in kebab case.
            Some(key @ "activationScale") => key.into(),
            Some(key) => key.chars().flat_map(to_kebab_case).collect(),
            None => format!("'{}'", entry.key),
        },
        ..entry.clone()
    };
    ConfigNode::of_entries(metadata.place, autoscaling.into_iter().map(renamed))
}
