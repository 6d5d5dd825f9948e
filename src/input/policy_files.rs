//! Opens the policy files that are given for a scenario, and matches manifests to its services by name.

use std::sync::Arc;

use super::doc::names::{FileArg, distinct};
use super::doc::node::ConfigNode;
use super::doc::overrides::{Override, Target};
use super::manifests::{self, Opened, Source, parameter};
use super::platforms::kubernetes::Objects;
use super::platforms::kubernetes::object::{full_name, has_name, name};
use super::policy::PolicyFile;
use super::policy::file::Part;
use super::scenario::ScenarioFile;
use crate::error::{Error, Result, SourceSpan, listed};

/// One of the files given.
struct Given<'a> {
    file: &'a FileArg,
    name: String,
    opened: Opened,
    /// The autoscalers in the file that scale one of the scenario's services.
    autoscalers: Vec<Part>,
}

/// The rival policies in `files`, for a scenario.
///
/// Manifests that scale different services are parts of one policy. Those that scale the same service are rivals, and
/// each is joined by the manifests that have no rival.
pub(super) fn open(files: &[FileArg], scenario: &ScenarioFile, overrides: &[Override]) -> Result<Vec<PolicyFile>> {
    let read = |(file, name)| {
        let opened = manifests::open(file)?;
        let autoscalers = match &opened {
            Opened::Source(source) if !scenario.service_names().is_empty() => {
                autoscalers(file, source, scenario, overrides)?
            }
            Opened::Other(text) => refuse_toml_for_service(file, text, scenario).map(|()| Vec::new())?,
            Opened::Source(_) => Vec::new(),
        };
        Ok(Given { file, name, opened, autoscalers })
    };
    let given = files.iter().zip(distinct(files)?).map(read).collect::<Result<Vec<_>>>()?;
    let files_scaling =
        |part: &Part| given.iter().filter(|it| it.autoscalers.iter().any(|it| it.service == part.service)).count();
    let (shared, rivals): (Vec<_>, Vec<_>) = given
        .iter()
        .partition(|it| !it.autoscalers.is_empty() && it.autoscalers.iter().all(|part| files_scaling(part) == 1));
    let open_rival = |&rival: &&Given<'_>| match rival.autoscalers[..] {
        [] => PolicyFile::of_opened(rival.file, rival.name.clone(), rival.opened.clone()),
        _ => Ok(join(rival.name.clone(), &[&[rival], &shared[..]].concat())),
    };
    let mut policies = rivals.iter().map(open_rival).collect::<Result<Vec<_>>>()?;
    if let Some(first) = shared.first().filter(|_| rivals.iter().all(|rival| rival.autoscalers.is_empty())) {
        let names = Vec::from_iter(shared.iter().map(|it| it.name.as_str()));
        let name = if names.len() > 3 { "manifests".into() } else { names.join("+") };
        let label = shared
            .iter()
            .filter_map(|it| it.file.name.clone())
            .find(|it| !scenario.service_names().contains(&it.as_str()));
        let position = given.iter().take_while(|it| it.name != first.name).count();
        policies.insert(position, join(label.unwrap_or(name), &shared));
    } else if given.is_empty() {
        policies.push(join("fixed".into(), &[]));
    }
    Ok(policies)
}

/// `NAME=` gives a manifest to a service, but only labels a TOML policy, whose top-level keys are for the top-level service.
fn refuse_toml_for_service(named: &FileArg, text: &SourceSpan, scenario: &ScenarioFile) -> Result<()> {
    let services = scenario.service_names();
    let is_other_service = |name: &&str| services.contains(name) && !scenario.is_only_or_top_level(name);
    if let Some(name) = named.name.as_deref().filter(is_other_service)
        && ConfigNode::from_toml(text).is_ok_and(|root| root.get("service").is_none())
    {
        let cause = format!("`{name}=` gives only a manifest to a service, and {named} is a TOML policy");
        return Err(Error::new(cause).remedy(format!("put its keys under `[service.{name}]`")));
    }
    Ok(())
}

fn join(name: String, parts: &[&Given<'_>]) -> PolicyFile {
    let files = parts.iter().map(|part| part.file.clone()).collect();
    PolicyFile::of_services(name, files, parts.iter().flat_map(|part| part.autoscalers.clone()).collect())
}

/// The autoscalers of a source that are for one of the scenario's named services: by the workload that each scales, or
/// by the `NAME=` before the file.
fn autoscalers(
    named: &FileArg,
    source: &Arc<Source>,
    scenario: &ScenarioFile,
    overrides: &[Override],
) -> Result<Vec<Part>> {
    let services = scenario.service_names();
    let mut overrides = Vec::from_iter(overrides.iter().filter(|it| it.target == Target::Policy).cloned());
    let documents = source.documents(&parameter::take(&mut ConfigNode::empty(&named.to_string()), &mut overrides)?)?;
    let objects = Objects::new(&documents.file, documents.all);
    let mut found = objects.by_workload();
    found.retain(|(_, scaler)| named.object.as_deref().is_none_or(|wanted| has_name(scaler, wanted)));
    let named_service = named.name.as_deref().filter(|name| services.contains(name));
    if let [(workload, scaler)] = &mut found[..] {
        *workload = named_service.unwrap_or(workload);
        if !services.contains(workload) && scenario.names_every_service() {
            let cause =
                format!("this scales `{workload}`, and the services of {} are {}", scenario.name, listed(&services));
            let remedy = format!("say which it is for, as in `-p {}={}`", services[0], named.without_object());
            return Err(scaler.place.error(cause).remedy(remedy));
        }
    }
    found.retain(|(workload, _)| services.contains(workload));
    // An AWS group or a VPA is not in `found`, so only `NAME=` can say which service it is for.
    if let Some(service) = named_service.filter(|_| found.is_empty()) {
        return Ok(vec![Part::new(Some(service.into()), Arc::clone(source), named.object.clone())]);
    }
    for (service, scaler) in &found {
        let names = Vec::from_iter(found.iter().filter(|other| other.0 == *service).map(|(_, scaler)| name(scaler)));
        if names.len() > 1 {
            let cause = format!("`{service}` has more than one autoscaler in this file: {}", listed(&names));
            return Err(scaler.place.error(cause).remedy(format!("choose one, as in `{named}#{}`", names[0])));
        }
    }
    let part =
        |(service, scaler): (&str, _)| Part::new(Some(service.into()), Arc::clone(source), Some(full_name(scaler)));
    Ok(found.into_iter().map(part).collect())
}
