//! Gives each service of a scenario the part of a policy that is meant for it.

use crate::error::{Error, Result, listed, suggest};
use crate::policy::Policy;
use crate::policy::needs::WorkloadRequirement;
use crate::policy::service::{Selector, ServicePolicy};
use crate::scenario::Scenario;
use crate::scenario::service_id::ServiceId;
use crate::scenario::workload::DEFAULT_CPU_REQUEST;

/// Makes the scenario's `price` that of a replica of `policy`, unless the scenario says what the price is for.
pub(crate) fn price_by(scenario: &mut Scenario, policy: &Policy) {
    // A policy that does not fit is refused when it is set up.
    for (id, service) in scenario.service_ids().zip(bind(scenario, policy).unwrap_or_default()) {
        scenario.price_replicas_of(id, service.needs.cpu.map_or(DEFAULT_CPU_REQUEST, |cpu| cpu.request));
    }
}

/// The policy of each service, in the scenario's order. A service that the policy omits keeps its replica count.
pub(crate) fn bind(scenario: &Scenario, policy: &Policy) -> Result<Vec<ServicePolicy>> {
    let mut bound = vec![None; scenario.services.len()];
    for (position, part) in policy.services.iter().enumerate() {
        let id = target(scenario, policy, position)?;
        if bound[id.0].replace(part).is_some() {
            let cause = format!("{} has two policies for `{}`", policy.name, scenario.service(id).name);
            return Err(Error::new(cause).remedy("keep either the top-level keys or the `[service.NAME]` table"));
        }
    }
    // Flink's autoscaler is set up once, and scales every vertex of its job.
    for vertices in scenario.graph.stream_jobs() {
        let of_job = vertices.iter().find_map(|id| bound[id.0].filter(|part| scales_a_job(part)));
        vertices.iter().for_each(|id| bound[id.0] = bound[id.0].or(of_job));
    }
    let named = |(id, part): (ServiceId, Option<&ServicePolicy>)| ServicePolicy {
        applies_to: Selector::Named(scenario.service(id).name.clone()),
        ..part.cloned().unwrap_or_else(ServicePolicy::unscaled)
    };
    Ok(scenario.service_ids().zip(bound).map(named).collect())
}

fn scales_a_job(part: &ServicePolicy) -> bool {
    matches!(part.needs.workload, WorkloadRequirement::StreamJob { .. })
}

/// The service that the part of a policy at `position` is for.
fn target(scenario: &Scenario, policy: &Policy, position: usize) -> Result<ServiceId> {
    let (part, [policy, scenario_name]) = (&policy.services[position], [&policy.name, &scenario.name]);
    let names = || Vec::from_iter(scenario.services.iter().map(|service| service.name.as_str()));
    match &part.applies_to {
        Selector::First => Ok(ServiceId::FIRST),
        Selector::Named(name) => scenario.service_named(name).ok_or_else(|| {
            let cause = format!("{policy} has a policy for `{name}`, and {scenario_name} has no such service");
            Error::new(cause).remedy(suggest(name, &names()))
        }),
        Selector::Implied if position > 0 => scenario.has_neighbour().then_some(ServiceId(1)).ok_or_else(|| {
            let cause = format!("{policy} has a policy for a second service, and {scenario_name} has no `[neighbour]`");
            Error::new(cause).remedy("add a `[neighbour]` table to the scenario")
        }),
        Selector::Implied => match &scenario.graph.stream_jobs()[..] {
            [vertices] if scales_a_job(part) => Ok(vertices[0]),
            _ if scenario.has_top_level_service || scenario.services.len() == 1 => Ok(ServiceId::FIRST),
            _ => Err(Error::new(format!(
                "the policy {policy} does not say which service of {scenario_name} it is for"
            ))
            .remedy(format!(
                "put its keys, or `manifest = \"FILE\"`, under `[service.NAME]` in a policy file, or name the service \
                 after the workload that the manifest scales; the services are {}",
                listed(&names())
            ))),
        },
    }
}
