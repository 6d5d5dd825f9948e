//! Reads what a workload says about its own deploys: the strategy, and the count that applying it sets.

use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::input::platforms::kubernetes::values::{int_or_percent, seconds};
use crate::policy::bounds::IntOrPercent;
use crate::policy::lifecycle::rollout::DEFAULT_STEP;
use crate::units::Span;

/// A Deployment's rollout settings, which are the defaults of `[rollout]`.
#[derive(Clone, Copy)]
pub(crate) struct RolloutDefaults {
    pub max_surge: IntOrPercent,
    pub max_unavailable: IntOrPercent,
    pub min_ready: Span,
    /// The count that a deploy sets, whatever the autoscaler had chosen.
    pub replicas: Option<u32>,
}

impl Default for RolloutDefaults {
    fn default() -> Self {
        Self { max_surge: DEFAULT_STEP, max_unavailable: DEFAULT_STEP, min_ready: Span::ZERO, replicas: None }
    }
}

impl RolloutDefaults {
    /// Reads the strategy from a workload's `spec`.
    pub(super) fn read(spec: &Table<'_>) -> Result<Self> {
        let mut rollout = Self::default();
        spec.platform_section("strategy", &[], |strategy| {
            if strategy.get("type").is_some_and(|it| it.as_text() == Some("Recreate")) {
                (rollout.max_surge, rollout.max_unavailable) = (IntOrPercent::Replicas(0), IntOrPercent::Share(1.0));
            }
            strategy.platform_section("rollingUpdate", &[], |table| {
                for (key, field) in
                    [("maxSurge", &mut rollout.max_surge), ("maxUnavailable", &mut rollout.max_unavailable)]
                {
                    *field = table.optional(key, int_or_percent)?.unwrap_or(*field);
                }
                Ok(())
            })
        })?;
        rollout.min_ready = spec.optional("minReadySeconds", |it| seconds(it, 0..=86_400))?.unwrap_or_default();
        Ok(rollout)
    }
}

/// Whether an object is the output of `kubectl get`.
pub(super) fn is_from_cluster(object: &Value<'_>) -> bool {
    ["uid", "resourceVersion"].iter().any(|key| object.at(&["metadata", key]).is_some())
}

/// The file that `kubectl apply` last sent for an object.
pub(super) fn last_applied(object: &Value<'_>) -> Option<serde_json::Value> {
    let text = object.node.text_at(&["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"])?;
    serde_json::from_str(text).ok()
}
