//! Reads the configuration of real autoscalers: Kubernetes manifests and AWS files.

pub(crate) mod aws;
pub(crate) mod cron;
pub(crate) mod kubernetes;
pub(crate) mod placeholder;
pub(crate) mod shared;
pub(crate) mod unmodelled;

use super::doc::table::Table;
use crate::error::{Diagnostic, Result};
use crate::policy::service::ServicePolicy;
use kubernetes::deployment::Deployment;
use kubernetes::{flink, hpa, keda, knative};
use shared::{PolicyWithSummary, reject_native_keys};

type KindReader = fn(&Table<'_>, Option<&Deployment<'_>>) -> Result<PolicyWithSummary>;

const KINDS: [(&str, KindReader); 5] = [
    ("HorizontalPodAutoscaler", hpa::read),
    ("ScaledObject", keda::read),
    ("ScaledJob", keda::job::read),
    ("Service", knative::read),
    ("FlinkDeployment", flink::read),
];

/// Reads a Kubernetes autoscaler with the reader for its `kind`.
pub(super) fn read_manifest(file: &Table<'_>, deployment: Option<&Deployment<'_>>) -> Result<ServicePolicy> {
    file.allow(&["metadata", "status"]);
    reject_native_keys(file, &["min", "max"])?;
    let kind = file.required("kind", KINDS[0].0)?;
    file.notes.add(Diagnostic::input(&kind.node.place));
    let (policy, description) = kind.exactly(&KINDS)?(file, deployment)?;
    file.notes.add(Diagnostic::Fact(format!("{}: {description}", kind.node.place.source.name)));
    flink::count_task_managers(file, policy)
}
