//! Helpers that the readers of Kubernetes manifests and AWS files share.

use crate::error::Result;
use crate::input::doc::table::Table;
use crate::policy::bounds::Bounds;
use crate::policy::rule::Rule;
use crate::policy::scaler::Scaler;
use crate::policy::service::{PolicySummary, ServicePolicy};

/// A policy, and a one-line description of it for the user.
pub(crate) type PolicyWithSummary = (ServicePolicy, String);

/// The key `controller`, with its description.
pub(crate) const CONTROLLER: (&str, &str) =
    ("controller", "Settings of the platform's controller that its manifest cannot hold.");

/// The keys that every Kubernetes object has besides its `spec`.
pub(crate) const OBJECT_KEYS: &[&str] = &["apiVersion", "kind", "metadata", "status"];

/// Fails if a policy that uses a manifest also has scalesim's own scaling keys, or any of `extra_keys`.
pub(crate) fn reject_native_keys(file: &Table<'_>, extra_keys: &[&'static str]) -> Result<()> {
    let keys = ["interval", "up", "down", "limits"].iter().chain(extra_keys);
    let Some(key) = keys.into_iter().find(|&&key| file.get(key).is_some()) else { return Ok(()) };
    let remedy = "the manifest does the scaling: change it there, or with a key such as `policy.spec.maxReplicas`";
    Err(file.error(key, "does not apply to a manifest").remedy(remedy))
}

/// A policy that keeps a fixed replica count, for an autoscaler that is paused or disabled.
pub(super) fn constant_policy(replicas: u32) -> ServicePolicy {
    let summary = PolicySummary::default();
    let scaler = Scaler { interval: summary.interval, rules: vec![Rule::Fixed(replicas)], dampers: Default::default() };
    ServicePolicy::scaling(Bounds::exactly(replicas), scaler, summary)
}
