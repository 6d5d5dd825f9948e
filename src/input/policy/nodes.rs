//! Reads a node loop: `[nodes]`, or a Karpenter NodePool.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::schedule;
use super::upkeep::portion;
use crate::input::error::Result;
use crate::input::kubernetes::deployment::Deployment;
use crate::input::notes::Note;
use crate::input::table::Table;
use crate::input::value::Value;
use crate::policy::nodes::autoscaler::{Autoscaler, Flags};
use crate::policy::nodes::karpenter::{Budget, Karpenter, Rules};
use crate::policy::nodes::{Keeper, Limits, NodePolicy, Reserve};
use crate::policy::upkeep::rollout::Portion;
use crate::units::Span;

#[derive(Clone, Copy)]
enum Kind {
    Autoscaler,
    Consolidating,
    Fixed,
}

pub(super) fn read(file: &Table<'_>, deployment: Option<&Deployment<'_>>) -> Result<NodePolicy> {
    const KINDS: [(&str, Kind); 3] =
        [("cluster-autoscaler", Kind::Autoscaler), ("consolidating", Kind::Consolidating), ("fixed", Kind::Fixed)];
    let annotation = |name| deployment.and_then(|it| it.pod_annotation(name)?.flag().ok());
    let evicts = annotation("cluster-autoscaler.kubernetes.io/safe-to-evict") != Some(false);
    let is_pinned = annotation("karpenter.sh/do-not-disrupt") == Some(true);
    let karpenter = |rules: Rules| {
        let rules = if is_pinned { Rules { only_when_empty: true, expire_after: None, ..rules } } else { rules };
        Keeper::Loop(Arc::new(Karpenter::new(rules)))
    };
    let own = |table: &Table<'_>| {
        Ok(match table.or("kind", KINDS[0].0, |kind| kind.choice(&KINDS))? {
            Kind::Autoscaler => Keeper::Loop(Arc::new(Autoscaler::new(autoscaler(table, evicts)?))),
            Kind::Consolidating => karpenter(consolidating(table)?),
            Kind::Fixed => Keeper::Nobody,
        })
    };
    let limits = file.optional("node_pool", limits)?.unwrap_or(Limits::NONE);
    let keeper = match file.get("node_pool") {
        Some(object) => karpenter(node_pool(&object, file.section("nodes", reserve)?, limits)?),
        None => file.optional("nodes", |value| value.table(own))?.unwrap_or(Keeper::Usual),
    };
    Ok(NodePolicy { keeper, limits, safe_to_evict: evicts })
}

fn reserve(table: &Table<'_>) -> Result<Reserve> {
    Ok(Reserve {
        min: table.or("min", 0, |value| value.whole(0..=10_000))?,
        spare: table.or("spare", 0, |value| value.whole(0..=1000))?,
        provision_time: table.or("provision_time", Reserve::USUAL.provision_time, |value| value.period())?,
    })
}

fn autoscaler(table: &Table<'_>, evicts: bool) -> Result<Flags> {
    let (usual, span) = (Flags::USUAL, |key, usual: Span| table.or(key, usual, |value| value.span()));
    Ok(Flags {
        reserve: reserve(table)?,
        scan: table.or("scan", usual.scan, |value| value.span_from(Span::of_seconds(1)))?,
        new_pod_delay: span("new_pod_delay", usual.new_pod_delay)?,
        utilization: table.or("utilization", usual.utilization, |value| value.share())?,
        unneeded: span("unneeded", usual.unneeded)?,
        delay_after_add: span("delay_after_add", usual.delay_after_add)?,
        backoff: span("backoff", usual.backoff)?,
        max_backoff: span("max_backoff", usual.max_backoff)?,
        evicts,
    })
}

fn span_or_never(value: &Value<'_>) -> Result<Option<Span>> {
    if value.choice(&[("never", ())]).is_ok() { Ok(None) } else { value.span().map(Some) }
}

fn standing(nodes: Portion) -> Budget {
    Budget { nodes, covers: [true; 2], schedule: None }
}

fn consolidating(table: &Table<'_>) -> Result<Rules> {
    Ok(Rules {
        reserve: reserve(table)?,
        consolidate_after: table.or("consolidate_after", "0s", span_or_never)?,
        only_when_empty: table.or("only_when_empty", false, |value| value.flag())?,
        expire_after: table.or("expire_after", "never", span_or_never)?,
        budgets: vec![standing(table.or("budget", "10%", portion)?)],
    })
}

fn limits(object: &Value<'_>) -> Result<Limits> {
    object.section(&["spec", "limits"], |table| {
        let limit = |key| table.get(key).map_or(Ok(f64::INFINITY), |it| it.quantity().map(|it| it.approximately()));
        let limits = Limits { cores: limit("cpu")?, bytes: limit("memory")?, nodes: limit("nodes")? };
        table.the_rest().iter().for_each(Value::warn_unmodelled);
        Ok(limits)
    })
}

fn node_pool(object: &Value<'_>, reserve: Reserve, limits: Limits) -> Result<Rules> {
    const POLICIES: [(&str, bool); 3] =
        [("WhenEmptyOrUnderutilized", false), ("WhenUnderutilized", false), ("WhenEmpty", true)];
    let file = &object.node.place.source.name;
    let expiry =
        object.at(&["spec", "template", "spec", "expireAfter"]).or(object.at(&["spec", "disruption", "expireAfter"]));
    let rules = object.section(&["spec", "disruption"], |table| {
        table.allow(&["expireAfter"]);
        let budgets = table.optional("budgets", |list| list.each(|value| value.table(budget)))?;
        Ok(Rules {
            reserve,
            consolidate_after: table.or("consolidateAfter", "0s", span_or_never)?,
            only_when_empty: table.or("consolidationPolicy", POLICIES[0].0, |value| value.exactly(&POLICIES))?,
            expire_after: expiry.as_ref().map_or(Ok(Some(Span::of_seconds(720 * 3600))), span_or_never)?,
            budgets: budgets.unwrap_or(vec![standing(Portion::Share(0.1))]),
        })
    })?;
    let after = |span: Option<Span>| span.map_or("never".into(), |span| format!("after {span}"));
    let limits = [(limits.cores, "CPUs"), (limits.bytes / f64::from(1 << 30), "GiB"), (limits.nodes, "nodes")];
    let limits = limits.into_iter().filter(|limit| limit.0.is_finite());
    let blocked = rules.budgets.iter().any(|budget| budget.nodes.of(1, |share| share.ceil() as u32) == 0);
    object.notes.add(Note::input(&object.node.place));
    object.notes.add(Note::Fact(format!(
        "{file}: a node loop, which consolidates {} and expires nodes {}{}{}",
        after(rules.consolidate_after),
        after(rules.expire_after),
        String::from_iter(limits.map(|(most, unit)| format!(", up to {most} {unit}"))),
        if blocked { "; a budget of 0 blocks consolidation while it is active" } else { "" }
    )));
    if object.at(&["spec", "template", "spec", "requirements"]).is_some() {
        object.notes.warn(format!("{file}: `requirements` are not modelled. Every node has the scenario's size"));
    }
    object.at(&["spec", "replicas"]).iter().for_each(Value::warn_unmodelled);
    Ok(rules)
}

fn budget(table: &Table<'_>) -> Result<Budget> {
    let reasons = ["Empty", "Underutilized", "Drifted"];
    let listed = table.optional("reasons", |list| list.each(|reason| reason.exactly(&reasons.map(|it| (it, it)))))?;
    let schedule = table.optional("schedule", |cron| {
        Ok((schedule::cron(cron, &TimeZone::UTC)?, table.need("duration", "8h")?.length()?))
    })?;
    let covers = [0, 1].map(|index| listed.as_ref().is_none_or(|listed| listed.contains(&reasons[index])));
    Ok(Budget { nodes: table.or("nodes", "10%", portion)?, covers, schedule })
}
