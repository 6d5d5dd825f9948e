//! Reads a Karpenter NodePool.

use jiff::tz::TimeZone;

use crate::error::{Diagnostic, Result};
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::input::platforms::cron;
use crate::input::platforms::kubernetes::labels;
use crate::input::platforms::kubernetes::values::int_or_percent;
use crate::input::platforms::shared::OBJECT_KEYS;
use crate::policy::bounds::IntOrPercent;
use crate::policy::nodes::NodePoolPolicy;
use crate::policy::nodes::karpenter::rules::{Consolidation, NodeBudget, Rules};
use crate::policy::nodes::selector::LabelRequirement;
use crate::policy::rule::schedule::When;
use crate::scenario::cluster::PoolLimits;
use crate::units::Span;

const DEFAULT_EXPIRY: Span = Span::of_seconds(720 * 3600);

/// What a NodePool's `template` says of each node.
struct Template {
    /// `expireAfter`, if it is written. `Some(None)` means never.
    expire_after: Option<Option<Span>>,
    termination_grace: Option<Span>,
    do_not_disrupt: bool,
    requirements: Vec<LabelRequirement>,
    has_taints: bool,
}

pub(super) fn read(object: &Value<'_>) -> Result<NodePoolPolicy> {
    let name = object.node.text_at(&["metadata", "name"]).unwrap_or_default();
    let read_spec = |spec: &Table<'_>| {
        let template = spec.platform_section("template", &[], template)?;
        Ok(NodePoolPolicy {
            name: Some(name.into()),
            source: object.node.place.source.name.clone(),
            rules: spec.section("disruption", |table| rules(table, &template))?,
            limits: spec.section("limits", limits)?,
            weight: spec.get("weight").and_then(|weight| weight.whole(0..=100).ok()),
            requirements: template.requirements,
            labels: labels::pairs(object.node.at(&["spec", "template", "metadata", "labels"])),
            has_taints: template.has_taints,
        })
    };
    let pool = object.platform_table(OBJECT_KEYS, |table| table.platform_section("spec", &[], read_spec))?;
    object.notes.add(Diagnostic::input(&object.node.place));
    object.notes.add(Diagnostic::Fact(format!(
        "{}: NodePool {name} is {}",
        pool.source,
        describe(&pool.rules, pool.limits)
    )));
    Ok(pool)
}

pub(super) fn span_or_never(value: &Value<'_>) -> Result<Option<Span>> {
    if value.choice(&[("never", ())]).is_ok() { Ok(None) } else { value.span().map(Some) }
}

fn template(table: &Table<'_>) -> Result<Template> {
    let do_not_disrupt = table.platform_section("metadata", &["labels"], |metadata| {
        metadata.platform_section("annotations", &["*"], |annotations| {
            Ok(annotations.get("karpenter.sh/do-not-disrupt").is_some_and(|it| it.flag().unwrap_or(false)))
        })
    })?;
    // The pods are taken to tolerate the taints, and the scenario says how long a node takes to boot.
    table.platform_section("spec", &["nodeClassRef", "startupTaints"], |spec| {
        let requirements = spec.get("requirements").map_or(Some(Vec::new()), |list| labels::requirements(list.node));
        if requirements.is_none() {
            spec.notes.warn(format!("{}: `requirements` cannot be read, and have no effect", spec.place.source.name));
        }
        Ok(Template {
            expire_after: spec.optional("expireAfter", span_or_never)?,
            termination_grace: spec.optional("terminationGracePeriod", Value::span)?,
            do_not_disrupt,
            requirements: requirements.unwrap_or_default(),
            has_taints: spec.get("taints").is_some_and(|list| !list.items().is_empty()),
        })
    })
}

fn rules(disruption: &Table<'_>, template: &Template) -> Result<Rules> {
    const POLICIES: [(&str, Consolidation); 4] = [
        ("WhenEmptyOrUnderutilized", Consolidation::WhenPodsFit),
        ("WhenUnderutilized", Consolidation::WhenPodsFit),
        ("WhenEmpty", Consolidation::WhenEmpty),
        ("Balanced", Consolidation::Balanced),
    ];
    // v1beta1 has `expireAfter` here.
    let older_expiry = disruption.optional("expireAfter", span_or_never)?;
    let budgets = disruption.optional("budgets", |list| list.each(|value| value.table(budget)))?;
    let consolidate_after = disruption.with_default("consolidateAfter", "0s", span_or_never)?;
    Ok(Rules {
        consolidate_after: consolidate_after.filter(|_| !template.do_not_disrupt),
        consolidation: disruption
            .with_default("consolidationPolicy", POLICIES[0].0, |value| value.exactly(&POLICIES))?,
        expire_after: template.expire_after.or(older_expiry).unwrap_or(Some(DEFAULT_EXPIRY)),
        budgets: budgets.unwrap_or(vec![NodeBudget::always(IntOrPercent::Share(0.1))]),
        termination_grace: template.termination_grace,
    })
}

/// Reads one of a NodePool's disruption budgets.
fn budget(table: &Table<'_>) -> Result<NodeBudget> {
    let reasons = ["Empty", "Underutilized", "Drifted"];
    let listed = table.optional("reasons", |list| list.each(|reason| reason.exactly(&reasons.map(|it| (it, it)))))?;
    let schedule = table.optional("schedule", |cron| {
        let when = match cron.text()?.starts_with('@') {
            true => cron::read(cron, &TimeZone::UTC)?,
            false => When::Cron(Box::new(cron::read_robfig(cron)?), TimeZone::UTC),
        };
        Ok((when, table.required("duration", "8h")?.positive_span()?))
    })?;
    let covers = [0, 1].map(|index| listed.as_ref().is_none_or(|listed| listed.contains(&reasons[index])));
    Ok(NodeBudget { nodes: table.with_default("nodes", "10%", int_or_percent)?, covers, schedule })
}

fn limits(table: &Table<'_>) -> Result<PoolLimits> {
    let limit = |key| table.get(key).map_or(Ok(f64::INFINITY), |it| it.quantity().map(|it| it.approximately()));
    let limits = PoolLimits { cores: limit("cpu")?, bytes: limit("memory")?, nodes: limit("nodes")? as u32 };
    table.warn_of_remaining(&[]);
    Ok(limits)
}

fn describe(rules: &Rules, limits: PoolLimits) -> String {
    let after = |span: Option<Span>| span.map_or("never".into(), |span| format!("after {span}"));
    let limits = [(limits.cores, "CPUs"), (limits.bytes / f64::from(1 << 30), "GiB"), (limits.nodes.into(), "nodes")];
    let limits = limits.into_iter().filter(|limit| limit.0 < f64::from(u32::MAX));
    let blocked = rules.budgets.iter().any(|budget| budget.nodes.of(1, |share| share.ceil() as u32) == 0);
    format!(
        "a node autoscaler, which consolidates {} and expires nodes {}{}{}",
        after(rules.consolidate_after),
        after(rules.expire_after),
        String::from_iter(limits.map(|(max, unit)| format!(", up to {max} {unit}"))),
        if blocked { "; a budget of 0 blocks consolidation while it is active" } else { "" }
    )
}
