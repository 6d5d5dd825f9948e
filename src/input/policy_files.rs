//! Opens the policy files that are given for a scenario, and matches manifests to its services by name.

use super::doc::names::{FileArg, distinct};
use super::doc::node::ConfigNode;
use super::doc::{file, yaml};
use super::platforms::kubernetes::Objects;
use super::policy::{PolicyFile, is_platform_file};
use super::scenario::ScenarioFile;
use crate::error::{Result, listed};

/// One of the files given.
struct Given<'a> {
    file: &'a FileArg,
    name: String,
    /// The autoscalers in the file that scale one of the scenario's services, each with the name of that service.
    autoscalers: Vec<(String, ConfigNode)>,
}

/// The rival policies in `files`, for a scenario.
///
/// Manifests that scale different services are parts of one policy. Those that scale the same service are rivals, and
/// each is joined by the manifests that have no rival.
pub(super) fn open(files: &[FileArg], scenario: &ScenarioFile) -> Result<Vec<PolicyFile>> {
    let read = |(file, name)| Ok(Given { file, name, autoscalers: autoscalers(file, scenario)? });
    let given = files.iter().zip(distinct(files)?).map(read).collect::<Result<Vec<_>>>()?;
    let files_scaling =
        |service: &str| given.iter().filter(|it| it.autoscalers.iter().any(|it| it.0 == service)).count();
    let (shared, rivals): (Vec<_>, Vec<_>) = given.iter().partition(|it| {
        !it.autoscalers.is_empty() && it.autoscalers.iter().all(|(service, _)| files_scaling(service) == 1)
    });
    let open_rival = |&rival: &&Given<'_>| match rival.autoscalers[..] {
        [] => PolicyFile::open(rival.file, rival.name.clone()),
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

fn join(name: String, parts: &[&Given<'_>]) -> PolicyFile {
    let arguments = parts.iter().map(|part| part.file.to_string()).collect();
    PolicyFile::of_services(name, arguments, parts.iter().flat_map(|part| part.autoscalers.clone()).collect())
}

/// The Kubernetes autoscalers in a file that scale one of the scenario's named services. Empty for any other kind of file.
fn autoscalers(named: &FileArg, scenario: &ScenarioFile) -> Result<Vec<(String, ConfigNode)>> {
    let services = scenario.service_names();
    // A pipe can be read only once, so it is left for `PolicyFile::open`.
    if services.is_empty() || !named.path.is_file() {
        return Ok(Vec::new());
    }
    let file = file::read(&named.path)?;
    let documents = if is_platform_file(&file) { yaml::documents(&file).unwrap_or_default() } else { Vec::new() };
    let mut found = Objects::new(&file, documents).by_workload();
    let is_chosen =
        |tree: &ConfigNode| named.object.is_none() || tree.text_at(&["metadata", "name"]) == named.object.as_deref();
    found.retain(|(_, tree)| is_chosen(tree));
    if let [(workload, tree)] = &mut found[..]
        && !services.contains(&workload.as_str())
    {
        match named.name.as_ref().filter(|name| services.contains(&name.as_str())) {
            Some(service) => workload.clone_from(service),
            None if scenario.names_every_service() => {
                let cause = format!(
                    "this scales `{workload}`, and the services of {} are {}",
                    scenario.name,
                    listed(&services)
                );
                let remedy = format!("say which it is for, as in `-p {}={}`", services[0], named.path.display());
                return Err(tree.place.error(cause).remedy(remedy));
            }
            None => {}
        }
    }
    found.retain(|(workload, _)| services.contains(&workload.as_str()));
    for (service, tree) in &found {
        let scalers = found.iter().filter(|other| other.0 == *service);
        let names = Vec::from_iter(scalers.filter_map(|(_, tree)| tree.text_at(&["metadata", "name"])));
        if names.len() > 1 {
            let cause = format!("`{service}` has more than one autoscaler in this file: {}", listed(&names));
            return Err(tree.place.error(cause).remedy(format!("choose one, as in `{named}#{}`", names[0])));
        }
    }
    Ok(found)
}
