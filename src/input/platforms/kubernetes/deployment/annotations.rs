//! Reads the annotations of a pod that bear on scaling. Any other annotation is ignored without a warning.

use super::unread::Unread;
use crate::error::Result;
use crate::input::doc::node::Data;
use crate::input::doc::table::Table;
use crate::input::doc::value::{Value, parse_span};
use crate::scenario::placement::PodEviction;
use crate::units::Span;

/// What a pod asks of the node autoscalers.
#[derive(Default)]
pub(super) struct Annotations {
    /// Cluster Autoscaler's `safe-to-evict`.
    pub safe_to_evict: Option<PodEviction>,
    /// Cluster Autoscaler's `safe-to-evict-local-volumes`.
    pub disposable_volumes: Vec<String>,
    /// Cluster Autoscaler's `pod-scale-up-delay`.
    pub scale_up_delay: Span,
    /// Karpenter's `do-not-disrupt`: how long after its start a pod is protected.
    pub protected_for: Option<Span>,
}

impl Annotations {
    pub(super) fn read(table: &Table<'_>, unread: &mut Unread) -> Result<Self> {
        let mut annotations = Self::default();
        for (key, value) in table.all() {
            let text = match value.node.data {
                Data::Bool(true) => "true",
                Data::Bool(false) => "false",
                _ => value.as_text().unwrap_or_default(),
            };
            match (key.split_once('/').unwrap_or_default(), text) {
                (("cluster-autoscaler.kubernetes.io", "safe-to-evict"), _) => {
                    annotations.safe_to_evict = match text {
                        "true" => Some(PodEviction::Allowed),
                        "false" => Some(PodEviction::Blocked),
                        "on-completion" => Some(PodEviction::OnCompletion),
                        _ => ignore(&value, "\"true\", \"false\" or \"on-completion\""),
                    }
                }
                (("cluster-autoscaler.kubernetes.io", "safe-to-evict-local-volumes"), _) => {
                    annotations.disposable_volumes = text.split(',').map(str::to_owned).collect();
                }
                (("cluster-autoscaler.kubernetes.io", "pod-scale-up-delay"), _) => {
                    let delay = go_duration(text).or_else(|| ignore(&value, "a duration such as \"600s\""));
                    annotations.scale_up_delay = delay.unwrap_or_default();
                }
                (("karpenter.sh", "do-not-disrupt"), "true") => annotations.protected_for = Some(Span::LONGEST),
                (("karpenter.sh", "do-not-disrupt"), "false") => {}
                (("karpenter.sh", "do-not-disrupt"), _) => {
                    annotations.protected_for =
                        go_duration(text).or_else(|| ignore(&value, "\"true\", or a duration such as \"48h\""));
                }
                (("cluster-autoscaler.kubernetes.io" | "karpenter.sh", _), _) => {
                    _ = unread.placement.insert(key.into())
                }
                _ => {}
            }
        }
        warn_of_injected_proxy(table);
        Ok(annotations)
    }
}

/// Parses a duration as Go does, which knows no days, spaces or capitals.
fn go_duration(text: &str) -> Option<Span> {
    parse_span(text).filter(|_| text.chars().all(|it| it.is_ascii_digit() || ".hmsun".contains(it)))
}

/// Warns of a value that the real controller cannot parse, and so ignores.
fn ignore<T>(value: &Value<'_>, valid: &str) -> Option<T> {
    value.warn(format!("`{}` has no effect, here or in a cluster; write {valid}", value.path));
    None
}

/// Warns if a service mesh adds a container to the pod, since that container's requests are in no manifest.
fn warn_of_injected_proxy(table: &Table<'_>) {
    let injects = |(key, value): &(&str, Value<'_>)| match *key {
        "sidecar.istio.io/inject" => value.flag().unwrap_or(false),
        "linkerd.io/inject" => value.as_text() != Some("disabled"),
        _ => ["sidecar.istio.io/proxyCPU", "sidecar.istio.io/proxyMemory"].iter().any(|it| key.starts_with(it)),
    };
    if let Some((key, _)) = table.all().into_iter().find(injects) {
        table.notes.warn(format!(
            "{}: by `{key}`, a service mesh adds a proxy to each pod. Its requests count toward utilization, and \
             without them an HPA cannot act; add the proxy to `containers` as it is in a running pod",
            table.place.source.name
        ));
    }
}
