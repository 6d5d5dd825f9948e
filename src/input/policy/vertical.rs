//! Reads the vertical autoscaler, from `[vertical]` or a VerticalPodAutoscaler.

use crate::error::{Diagnostic, Result};
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::input::platforms::kubernetes::deployment::Deployment;
use crate::input::platforms::kubernetes::hpa::object_reference;
use crate::input::platforms::shared::OBJECT_KEYS;
use crate::policy::vertical::recommender::{Amounts, RecommenderConfig};
use crate::policy::vertical::{LimitMode, Mode, Rules};
use crate::units::{Span, grouped};

const VERTICAL: (&str, &str) = ("vertical", "The vertical autoscaler, which changes the requests of pods.");
const RESOURCES: [(&str, usize); 2] = [("cpu", 0), ("memory", 1)];

/// The settings that a VerticalPodAutoscaler object can hold. The others are flags of the cluster's VPA components.
struct VpaSpec {
    mode: Mode,
    /// Whether CPU and memory are resized, in that order.
    controls: [bool; 2],
    limits: LimitMode,
    min_allowed: Amounts,
    max_allowed: Amounts,
    min_replicas: u32,
}

pub(super) fn read(file: &Table<'_>, deployment: Option<&Deployment<'_>>) -> Result<Option<Rules>> {
    match file.get("vpa") {
        Some(object) => {
            file.section(VERTICAL, |table| rules(table, manifest_spec(&object, deployment)?, deployment)).map(Some)
        }
        None => file.optional(VERTICAL, |value| value.table(|table| rules(table, native_spec(table)?, deployment))),
    }
}

fn rules(
    table: &Table<'_>,
    VpaSpec { mode, controls, limits, min_allowed, max_allowed, min_replicas }: VpaSpec,
    deployment: Option<&Deployment<'_>>,
) -> Result<Rules> {
    if min_allowed[0] > max_allowed[0] || min_allowed[1] > max_allowed[1] {
        return Err(table
            .place
            .error("the vertical autoscaler's minimum is above its maximum")
            .remedy("lower the minimum or raise the maximum"));
    }
    let method = RecommenderConfig {
        percentile: table.with_default(
            ("percentile", "The percentile of usage that the request follows."),
            0.9,
            |value| value.share().and(value.positive()),
        )?,
        margin: table.with_default(("margin", "The share that is added to that percentile."), 0.15, |value| {
            value.number_in(0.0..=10.0)
        })?,
        half_life: table.with_default(("half_life", "The age at which a sample counts half."), "1d", |value| {
            value.span_at_least(Span::of_seconds(3600))
        })?,
        min_allowed,
        max_allowed,
    };
    Ok(Rules {
        method,
        mode,
        controls,
        limits,
        min_replicas,
        restarts_on_resize: deployment.map_or([false; 2], Deployment::restarts_on_resize),
        history: table
            .with_default(("history", "How long usage was watched before the run."), "8d", |value| value.span())?,
        tolerance: table.with_default(
            ("eviction_tolerance", "The share of the pods that may be evicted or resized at once."),
            0.5,
            |value| value.share(),
        )?,
        lifetime: table.with_default(
            ("lifetime", "A pod within the recommended range is resized only once it is this old."),
            "12h",
            |value| value.span(),
        )?,
        threshold: table.with_default(
            ("threshold", "A pod within the recommended range is resized only if its request is off by this share."),
            0.1,
            |value| value.non_negative(),
        )?,
    })
}

fn controlled_resources(list: Option<Value<'_>>) -> Result<[bool; 2]> {
    let listed = list.map(|list| list.each(|name| name.choice(&RESOURCES))).transpose()?;
    Ok([0, 1].map(|resource| listed.as_ref().is_none_or(|listed| listed.contains(&resource))))
}

/// Reads from `[vertical]` the settings that a VerticalPodAutoscaler would otherwise give.
fn native_spec(table: &Table<'_>) -> Result<VpaSpec> {
    const MODES: [(&str, Mode); 5] = [
        ("recreate", Mode::Recreate),
        ("in-place-or-recreate", Mode::InPlaceOrRecreate),
        ("in-place", Mode::InPlace),
        ("initial", Mode::Initial),
        ("off", Mode::Off),
    ];
    let bound = |key: (_, _), unset: f64| {
        table.section(key, |it| {
            Ok([
                it.optional(("cpu", "The bound on the CPU request."), |value| value.cores())?
                    .map_or(unset, |cores| (1000.0 * cores).round().max(1.0)),
                it.optional(("memory", "The bound on the memory request."), Value::bytes)?
                    .map_or(unset, |bytes| bytes.max(1.0)),
            ])
        })
    };
    Ok(VpaSpec {
        mode: table.with_default(("mode", "How a new size is applied."), "recreate", |value| value.choice(&MODES))?,
        controls: controlled_resources(table.get(("resources", "The resources to resize. The default is both.")))?,
        limits: table.with_default(
            ("limits", "Whether limits keep their ratio to requests, or stay as they are."),
            "keep-ratio",
            |it| it.choice(&[("keep-ratio", LimitMode::KeepRatio), ("fixed", LimitMode::Fixed)]),
        )?,
        min_allowed: bound(("min", "The lowest requests."), 0.0)?,
        max_allowed: bound(("max", "The highest requests."), f64::INFINITY)?,
        min_replicas: table.with_default(
            ("min_replicas", "With fewer replicas than this, none is evicted or resized."),
            2,
            |value| value.replicas(),
        )?,
    })
}

fn manifest_spec(object: &Value<'_>, deployment: Option<&Deployment<'_>>) -> Result<VpaSpec> {
    const MODES: [(&str, Mode); 6] = [
        ("Recreate", Mode::Recreate),
        ("Auto", Mode::Recreate),
        ("InPlaceOrRecreate", Mode::InPlaceOrRecreate),
        ("InPlace", Mode::InPlace),
        ("Initial", Mode::Initial),
        ("Off", Mode::Off),
    ];
    let read_spec = |spec: &Table<'_>| {
        spec.platform_section("targetRef", &[], object_reference)?;
        spec.unmodelled(&["recommenders", "startupBoost"]);
        let (mode, min_replicas) = spec.section("updatePolicy", |table| {
            table.unmodelled(&["evictionRequirements", "evictAfterOOMSeconds"]);
            Ok((
                table.with_default("updateMode", "Recreate", |it| it.exactly(&MODES))?,
                table.with_default("minReplicas", 2, |it| it.replicas())?,
            ))
        })?;
        let read = |table: &Table<'_>| container_spec(table, mode, min_replicas);
        spec.platform_section("resourcePolicy", &[], |table| match container_policy(table, deployment) {
            Some(policy) => policy.table(read),
            None => object.section(&["spec", "resourcePolicy", "containerPolicies", "*"], read),
        })
    };
    let vpa_spec = object.platform_table(OBJECT_KEYS, |table| table.section("spec", read_spec))?;
    let range = |resource: usize, unit: f64, suffix: &str| match [
        vpa_spec.min_allowed[resource].max(RecommenderConfig::FLOOR[resource]),
        vpa_spec.max_allowed[resource],
    ] {
        [min_allowed, max_allowed] if max_allowed.is_finite() => {
            format!(
                "{}{suffix} to {}{suffix}",
                grouped(min_allowed.min(max_allowed) / unit),
                grouped(max_allowed / unit)
            )
        }
        [min_allowed, _] => format!("at least {}{suffix}", grouped(min_allowed / unit)),
    };
    let file = &object.node.place.source.name;
    object.notes.add(Diagnostic::input(&object.node.place));
    object.notes.add(Diagnostic::Fact(format!(
        "{file}: a vertical autoscaler, with requests of {} CPU and {}",
        range(0, 1.0, "m"),
        range(1, 1_048_576.0, "Mi")
    )));
    Ok(vpa_spec)
}

/// The container policy for the pod's main container, or else the `*` policy. A pod is simulated as one container.
fn container_policy<'a>(resource_policy: &Table<'a>, deployment: Option<&Deployment<'_>>) -> Option<Value<'a>> {
    let policies = resource_policy.get("containerPolicies").map(|list| list.items()).unwrap_or_default();
    let name = |policy: &Value<'a>| policy.node.text_at(&["containerName"]).unwrap_or("*");
    let guess = || {
        let mut active = policies.iter().filter(|it| name(it) != "*" && it.node.text_at(&["mode"]) != Some("Off"));
        let main = active.next().map_or("*", name);
        (main, policies.iter().all(|it| name(it) == main))
    };
    let (main, is_only_container) = deployment.and_then(Deployment::main_container).unwrap_or_else(guess);
    if !is_only_container {
        let file = &resource_policy.place.source.name;
        resource_policy.notes.warn(format!("{file}: a pod is sized as one container here, by the policy for `{main}`"));
    }
    policies.into_iter().filter(|it| [main, "*"].contains(&name(it))).min_by_key(|it| name(it) != main)
}

fn container_spec(table: &Table<'_>, mode: Mode, min_replicas: u32) -> Result<VpaSpec> {
    const VALUES: [(&str, LimitMode); 2] =
        [("RequestsAndLimits", LimitMode::KeepRatio), ("RequestsOnly", LimitMode::Fixed)];
    table.allow(&["containerName"]);
    table.unmodelled(&[
        "oomBumpUpRatio",
        "oomMinBumpUp",
        "memoryAggregationIntervalSeconds",
        "memoryAggregationIntervalCount",
        "startupBoost",
    ]);
    let bound = |key, unset: f64| {
        table.section(key, |it| {
            let amount = |name, unit: f64| {
                it.optional(name, |value| Ok((value.quantity()?.thousandths() as f64 / unit).max(1.0)))
            };
            Ok([amount("cpu", 1.0)?.unwrap_or(unset), amount("memory", 1000.0)?.unwrap_or(unset)])
        })
    };
    Ok(VpaSpec {
        mode: table.with_default("mode", "Auto", |value| value.exactly(&[("Auto", mode), ("Off", Mode::Off)]))?,
        controls: controlled_resources(table.get("controlledResources"))?,
        limits: table.with_default("controlledValues", VALUES[0].0, |value| value.exactly(&VALUES))?,
        min_allowed: bound("minAllowed", 0.0)?,
        max_allowed: bound("maxAllowed", f64::INFINITY)?,
        min_replicas,
    })
}
