//! Reads the policy of each service from a tree that already holds its manifests.

use std::sync::Arc;

use super::{
    dampers, disruption_budget, guard, lifecycle, minimum, nodes, placement, removal, rules, vertical, workload,
};
use crate::error::{Diagnostic, Result};
use crate::input::doc::keys::{TEXTS, ValueType};
use crate::input::doc::node::Entry;
use crate::input::doc::table::Table;
use crate::input::manifests::parameter::Group;
use crate::input::platforms::kubernetes::deployment::Deployment;
use crate::input::platforms::kubernetes::related_objects;
use crate::input::platforms::{self, aws};
use crate::policy::Policy;
use crate::policy::bounds::Bounds;
use crate::policy::needs::Needs;
use crate::policy::nodes::NodePolicy;
use crate::policy::rule::Rule;
use crate::policy::scaler::Scaler;
use crate::policy::service::{PolicySummary, Selector, ServicePolicy};
use crate::policy::vertical::Vertical;
use crate::scenario::MAX_REPLICAS;
use crate::scenario::service_id::ServiceId;

/// A policy with no horizontal scaling. The count stays at the workload's `replicas`, or else where the scenario starts
/// it.
fn unscaled_policy(deployment: Option<&Deployment<'_>>) -> Result<ServicePolicy> {
    let replicas = deployment.map(Deployment::replicas).transpose()?.flatten();
    Ok(ServicePolicy { bounds: replicas.map_or(Bounds::WIDEST, Bounds::exactly), ..ServicePolicy::unscaled() })
}

/// Reads a policy in scalesim's own format: bounds, rules and dampers.
fn native_policy(file: &Table<'_>) -> Result<ServicePolicy> {
    let (min, max) = (
        file.with_default(("min", "The fewest replicas."), 1, |value| value.replicas())?,
        file.required(("max", "The most replicas. It is required, unless a manifest has it."), "40")?
            .whole(1..=MAX_REPLICAS)?,
    );
    if min > max {
        return Err(file
            .error("min", format_args!("is above `max`, which is {max}"))
            .remedy("lower one or raise the other"));
    }
    let interval = file.with_default(("interval", "The time between decisions."), "15s", |value| value.period())?;
    let rules = file.each(("rule", "Rules that recommend a count. The highest recommendation wins."), |rule| {
        rules::read(rule, interval)
    })?;
    if rules.is_empty() {
        return Err(file.missing("rule", "add a `[[rule]]` table, such as `kind = \"fixed\"` with `replicas = 6`"));
    }
    let scaler = Scaler { interval, rules, dampers: dampers::read(file)? };
    let summary = PolicySummary {
        share_target: scaler.share_target(),
        ..PolicySummary::deciding_every(interval, scaler.scale_up_delay())
    };
    let reads_neighbour = scaler.rules.iter().filter_map(Rule::reader).any(|reader| reader.includes_peer);
    let needs = Needs { reads_neighbour, ..Needs::default() };
    Ok(ServicePolicy { needs, ..ServicePolicy::scaling(Bounds { min, max }, scaler, summary) })
}

/// Reads a policy from a tree in which its manifests and scripts are already embedded.
pub(crate) fn read(file: &Table<'_>, name: &str) -> Result<Policy> {
    file.notes.add(Diagnostic::input(file.place));
    let named = file.get("service");
    let mut services = Vec::new();
    let mut nodes;
    let is_policy_wide = |entry: &Entry| ["service", "description", "nodes", "node_pool"].contains(&entry.key.as_str());
    if named.is_some() && file.entries.iter().all(is_policy_wide) {
        nodes = nodes::read(file)?;
    } else {
        let policy;
        (policy, nodes) = service_policy(file)?;
        let applies_to = if file.entries.iter().all(is_policy_wide) { Selector::First } else { Selector::Implied };
        services.push(ServicePolicy { applies_to, ..policy });
        let neighbour = ("neighbour", "The policy of the scenario's second service.");
        services.extend(file.optional(neighbour, |value| value.table(native_policy))?);
    }
    file.allow(&["description"]);
    let mut settings = node_settings(file.entries);
    file.section(("service", "A whole policy for each named service of the scenario."), |named| {
        for (name, value) in named.all() {
            file.notes.add(Diagnostic::input(&value.node.place));
            let (policy, own_nodes) = value.table(service_policy)?;
            services.push(ServicePolicy { applies_to: Selector::Named(name.into()), ..policy });
            if own_nodes.is_explicit() {
                let own_settings = node_settings(value.node.entries());
                if nodes.is_explicit() && own_settings != settings {
                    value.warn(format!(
                        "a cluster has one node autoscaler, and that of `{name}` replaces the one before it; write \
                         `nodes` and give the NodePools in one place"
                    ));
                }
                (nodes, settings) = (own_nodes, own_settings);
            }
        }
        Ok(())
    })?;
    if services.is_empty() {
        services.push(ServicePolicy { applies_to: Selector::First, ..ServicePolicy::unscaled() });
    }
    Ok(Policy { name: name.into(), services, focus: ServiceId::FIRST, nodes })
}

/// The keys of a policy that set up its node autoscaler.
fn node_settings(entries: &[Entry]) -> [Option<serde_json::Value>; 2] {
    ["nodes", "node_pool"].map(|key| entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.to_json()))
}

/// Reads the policy of one service, and that of the nodes which it runs on.
fn service_policy(file: &Table<'_>) -> Result<(ServicePolicy, NodePolicy)> {
    file.optional(("description", "A note for people, which changes no result."), |value| value.text())?;
    // `manifest` has already been removed from the tree. Allowing the key lets the error for a misspelling suggest it.
    file.allow(&["manifest"]);
    file.declare(
        ("manifest", "Files, folders, charts or overlays as they are deployed, in place of rules and dampers. FILE#NAME picks one object."),
        &TEXTS,
    );
    for (_, key, description) in Group::ALL {
        file.declare((key, description), &[ValueType::Table]);
    }
    for key in related_objects::KEYS {
        file.declare(key, &[]);
    }
    let own_workload = Deployment::within(file);
    let mut deployment = workload::read(file, own_workload.as_ref())?;
    let vertical = vertical::read(file, deployment.as_ref())?;
    if let (Some(deployment), Some(rules)) = (&mut deployment, &vertical) {
        deployment.is_sized_by_vpa = rules.sets_requests();
    }
    let deployment = deployment.as_ref();
    let has = |key| file.get(key).is_some();
    let mut policy = match () {
        () if has("kind") => minimum::read(file, platforms::read_manifest(file, deployment)?)?,
        () if aws::is_aws(file.entries) => minimum::read(file, aws::read(file)?)?,
        () if ["vpa", "vertical", "node_pool", "placement", "nodes", "disruption_budget"].into_iter().any(has)
            && !has("max")
            && !has("rule") =>
        {
            unscaled_policy(deployment)?
        }
        () => native_policy(file)?,
    };
    removal::read(file, &mut policy.removal)?;
    (policy.needs.cpu, policy.needs.memory) = deployment.map_or((None, None), |it| (it.cpu, it.memory));
    let rollout = deployment.map(|it| it.rollout(policy.summary.scales));
    deployment.filter(|_| has("rollout")).inspect(|it| it.warn_of_unread_by_rollout());
    lifecycle::read(file, rollout.unwrap_or_default(), &mut policy)?;
    let read_guard = |table: &Table<'_>| guard::read(table, policy.summary.interval);
    policy.removal.guard = file
        .optional(("guard", "Stops controllers from destroying replicas that could not be replaced."), |value| {
            value.table(read_guard)
        })?
        .flatten();
    let nodes = nodes::read(file)?;
    placement::read(file, deployment, &mut policy.needs.placement)?;
    policy.removal.disruption_budget = disruption_budget::read(file)?;
    related_objects::warn_of_unread(file);
    if let Some(rules) = vertical {
        policy.controllers.push(Arc::new(Vertical::new(rules)));
        (policy.needs.vpa_limit_mode, policy.needs.per_replica_samples) = (Some(rules.limits), true);
    }
    Ok((policy, nodes))
}
