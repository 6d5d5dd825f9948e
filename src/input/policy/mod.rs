//! Reads a policy: scalesim's own TOML, a Kubernetes or AWS file, or TOML that names such files in `manifest`.

mod dampers;
mod disruption_budget;
pub(crate) mod export;
mod guard;
pub(super) mod lifecycle;
mod minimum;
mod nodes;
mod placement;
mod removal;
mod rules;
pub(super) mod schedule;
mod script;
mod vertical;
mod workload;

use std::path::PathBuf;
use std::sync::Arc;

use super::doc::keys::{KeyRecord, TEXTS};
use super::doc::names::{FileArg, path_within};
use super::doc::node::{ConfigNode, Data, Entry};
use super::doc::overrides::{Override, Target};
use super::doc::read::{read_with, record_keys};
use super::doc::table::Table;
use super::doc::{file, yaml};
use super::platforms::kubernetes::deployment::Deployment;
use super::platforms::kubernetes::{Objects, convert_to_v2, hpa, related_objects};
use super::platforms::{self, aws, unmodelled};
use crate::error::{Diagnostic, Result, SourceSpan, WithNotes};
use crate::policy::Policy;
use crate::policy::bounds::Bounds;
use crate::policy::hpa::spec::Spec;
use crate::policy::needs::Needs;
use crate::policy::nodes::NodePolicy;
use crate::policy::rule::Rule;
use crate::policy::scaler::Scaler;
use crate::policy::service::{PolicySummary, Selector, ServicePolicy};
use crate::policy::vertical::Vertical;
use crate::scenario::MAX_REPLICAS;
use crate::scenario::service_id::ServiceId;

/// A parsed policy file, which can be read many times with different overrides.
#[derive(Clone)]
pub(crate) struct PolicyFile {
    pub name: String,
    /// The files, each as `-p` would name it. Manifests for different services make one policy together.
    pub arguments: Vec<String>,
    folder: PathBuf,
    root: ConfigNode,
}

impl PolicyFile {
    pub fn open(named: &FileArg, name: String) -> Result<Self> {
        let file = file::read(&named.path)?;
        let root = match (is_platform_file(&file), named.object.as_deref()) {
            (true, object) => platform_tree(&file, object)?,
            (false, None) => ConfigNode::from_toml(&file).map_err(|error| unmodelled::error(&file).unwrap_or(error))?,
            (false, Some(_)) => {
                return Err(file.at(0..0).error("this file holds one policy").remedy("remove the `#NAME`"));
            }
        };
        Ok(Self {
            name,
            arguments: vec![named.to_string()],
            folder: named.path.parent().unwrap_or(&named.path).to_owned(),
            root,
        })
    }

    /// A policy that gives each named service the tree of its manifest. Any other service keeps its count.
    pub(super) fn of_services(name: String, arguments: Vec<String>, trees: Vec<(String, ConfigNode)>) -> Self {
        let place = SourceSpan::whole(&name, 1, String::new());
        let mut root = ConfigNode::table(&place);
        root.put(&["service"], ConfigNode::table(&place));
        trees.into_iter().for_each(|(service, tree)| root.put(&["service", &service], tree));
        Self { name, arguments, folder: PathBuf::new(), root }
    }

    /// The name of the workload that the policy scales, if it is a Kubernetes object.
    pub(super) fn workload_name(&self) -> Result<Option<String>> {
        let tree = self.tree(&[])?;
        let name = tree.text_at(&["spec", "scaleTargetRef", "name"]).or(tree.text_at(&["metadata", "name"]));
        Ok(name.map(str::to_owned))
    }

    /// This policy, with `other` as that of the service `name`. A service that `other` names becomes `name-OTHER`, as it
    /// does in a service's `base`.
    pub(super) fn with_service(self, name: &str, other: &Self) -> Result<Self> {
        let (mut root, mut tree) = (self.tree(&[])?, other.tree(&[])?);
        for Entry { key, value, .. } in tree.take("service").iter().flat_map(ConfigNode::entries) {
            root.put(&["service", &format!("{name}-{key}")], value.clone());
        }
        root.put(&["service", name], tree);
        Ok(Self { root, ..self })
    }

    pub fn read(&self, overrides: &[Override]) -> Result<WithNotes<Policy>> {
        read_with(&self.tree(overrides)?, Target::Policy, &[], |root| root.table(|file| read(file, &self.name)))
    }

    /// The file's HorizontalPodAutoscaler, or `None` if it has none. The whole policy is validated either way.
    pub fn read_hpa(&self, overrides: &[Override]) -> Result<WithNotes<Option<Spec>>> {
        let read_hpa = |file: &Table<'_>| {
            read(file, &self.name)?;
            let is_hpa = file.get("kind").is_some_and(|kind| kind.as_text() == Some("HorizontalPodAutoscaler"));
            is_hpa.then(|| hpa::spec(file, None)).transpose()
        };
        read_with(&self.tree(overrides)?, Target::Policy, &[], |root| root.table(read_hpa))
    }

    /// The keys that the reader asks for when it reads the file with `overrides`.
    pub fn keys(&self, overrides: &[Override]) -> Result<KeyRecord> {
        Ok(record_keys(&self.tree(overrides)?, |file| read(file, &self.name)))
    }

    /// The value that `key` would replace: the one in the file after `overrides`, or else the default.
    pub fn value_before(&self, overrides: &[Override], key: &Override) -> Option<String> {
        let tree = self.tree(overrides).ok()?;
        let written = tree.at_path(&key.path);
        written.map(|node| node.to_json().to_string().trim_matches('"').into()).or_else(|| {
            let notes = self.read(overrides).ok()?.notes;
            notes.iter().filter_map(Diagnostic::as_default).find(|it| it.0 == key.path.join(".")).map(|it| it.1.into())
        })
    }

    /// The policy with `overrides` applied, as files in its original format: the extension and the text of each.
    /// All are to be saved under `stem`, and the first is the one to run.
    pub fn export(&self, overrides: &[Override], stem: &str) -> Result<Vec<export::ExportedFile>> {
        export::policy(self.tree(overrides)?, stem)
    }

    /// The file's tree with its manifests merged in, `overrides` applied and scripts embedded. A manifest's key has the
    /// same path whether the manifest is given directly or through `manifest`.
    pub(super) fn tree(&self, overrides: &[Override]) -> Result<ConfigNode> {
        let overrides = overrides.iter().filter(|setting| setting.target == Target::Policy);
        let (of_services, others): (Vec<_>, Vec<_>) =
            overrides.partition(|setting| setting.has_prefix(&["service"]) && setting.path.len() > 2);
        let mut root = self.expand(self.root.clone(), others)?;
        for setting in &of_services {
            let path = ["service", &setting.path[1]];
            if root.at(&path).is_none() {
                root.put(&path, ConfigNode::table(&root.place.setting(setting.to_string())));
            }
        }
        for Entry { key: name, value, .. } in root.get("service").map_or(Vec::new(), |named| named.entries().to_vec()) {
            let own = of_services.iter().filter(|setting| setting.path[1] == name);
            let own = Vec::from_iter(own.map(|&it| Override { path: it.path[2..].into(), ..it.clone() }));
            root.put(&["service", &name], self.expand(value, own.iter().collect())?);
        }
        Ok(root)
    }

    /// The tree of one service's policy, as [`Self::tree`] describes. The paths of `overrides` start at `root`.
    fn expand(&self, mut root: ConfigNode, overrides: Vec<&Override>) -> Result<ConfigNode> {
        let (manifest_overrides, other_overrides): (Vec<_>, Vec<_>) =
            overrides.into_iter().partition(|setting| setting.has_prefix(&["manifest"]));
        manifest_overrides.iter().try_for_each(|setting| setting.apply(&mut root))?;
        let manifests = match root.take("manifest") {
            Some(ConfigNode { data: Data::List(paths), .. }) => paths,
            other => Vec::from_iter(other),
        };
        for path in manifests {
            let text = path
                .text_at(&[])
                .ok_or_else(|| path.place.error("`manifest` must be a path").remedy("write it like \"hpa.yaml\""))?;
            let named = FileArg::within(&self.folder, text);
            let file = file::read(&named.path).map_err(|error| error.or_at(&path.place))?;
            let mut tree = platform_tree(&file, named.object.as_deref())?;
            // One NodePool that is named takes the place of the several that another manifest brings.
            match [&root, &tree].map(|it| it.get("node_pool").map(|pools| matches!(pools.data, Data::List(_)))) {
                [Some(true), Some(_)] => drop(root.take("node_pool")),
                [Some(false), Some(true)] => drop(tree.take("node_pool")),
                _ => {}
            }
            let exclusive_keys = ["kind", "vpa", "node_pool", "Resources", "TargetValue", "PolicyType"];
            let [root_is_aws, manifest_is_aws] = [&root, &tree].map(|it| aws::is_aws(it.entries()));
            if exclusive_keys.into_iter().any(|key| root.get(key).and(tree.get(key)).is_some())
                || (root_is_aws && tree.get("kind").is_some())
                || (manifest_is_aws && root.get("kind").is_some())
            {
                return Err(path
                    .place
                    .error("a service can have only one autoscaler of each kind")
                    .remedy("keep one autoscaler in `manifest`; to compare two, give each with its own `-p`"));
            }
            root.merge(tree);
        }
        convert_to_v2::apply_overrides(&mut root, &other_overrides)?;
        self.embed_scripts(&mut root)?;
        Ok(root)
    }

    /// Replaces each script rule's `file` with a `source` that holds the file's text.
    fn embed_scripts(&self, node: &mut ConfigNode) -> Result<()> {
        if node.text_at(&["kind"]).is_some_and(|kind| kind.eq_ignore_ascii_case("script"))
            && let Some(path) = node.text_at(&["file"]).filter(|_| node.get("source").is_none())
        {
            let script = file::read(&path_within(&self.folder, path)).map_err(|error| error.or_at(&node.place))?;
            node.take("file");
            node.put(&["source"], ConfigNode::text(&script.source.text, &script));
        }
        match &mut node.data {
            Data::List(items) => items.iter_mut().try_for_each(|item| self.embed_scripts(item)),
            Data::Table(entries) => {
                let mut may_hold_scripts =
                    entries.iter_mut().filter(|entry| entry.key == "rule" || entry.key == "neighbour");
                may_hold_scripts.try_for_each(|entry| self.embed_scripts(&mut entry.value))
            }
            _ => Ok(()),
        }
    }
}

/// The tree of the autoscaler in a Kubernetes or AWS file, with its related objects. `name` picks one of several.
fn platform_tree(file: &SourceSpan, name: Option<&str>) -> Result<ConfigNode> {
    let tree = yaml::documents(file).and_then(|documents| {
        match documents.iter().any(|document| aws::is_aws(document.entries())) {
            true => Ok(aws::tree(documents, name)),
            false => Objects::new(file, documents).choose(name),
        }
    });
    tree.map_err(|error| unmodelled::error(file).filter(|_| name.is_none()).unwrap_or(error))
}

/// A policy with no horizontal scaling. The count stays at the workload's `replicas`, or else where the scenario starts
/// it.
fn unscaled_policy(deployment: Option<&Deployment<'_>>) -> Result<ServicePolicy> {
    let replicas = deployment.map(Deployment::replicas).transpose()?.flatten();
    Ok(ServicePolicy { bounds: replicas.map_or(Bounds::WIDEST, Bounds::exactly), ..ServicePolicy::unscaled() })
}

/// Whether a file is a Kubernetes or AWS file rather than scalesim's TOML. A pipe or a file without a known extension
/// is judged by its content.
pub(super) fn is_platform_file(file: &SourceSpan) -> bool {
    let (name, text) = (&file.source.name, &file.source.text);
    let has_marker = || ["apiVersion", "AWS::", "\"ScalingPolicies\""].iter().any(|marker| text.contains(marker));
    yaml::has_yaml_extension(name) || (!name.to_lowercase().ends_with(".toml") && has_marker())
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
pub(super) fn read(file: &Table<'_>, name: &str) -> Result<Policy> {
    file.notes.add(Diagnostic::input(file.place));
    let named = file.get("service");
    let mut services = Vec::new();
    let mut nodes;
    let is_of_no_service =
        |entry: &Entry| ["service", "description", "nodes", "node_pool"].contains(&entry.key.as_str());
    if named.is_some() && file.entries.iter().all(is_of_no_service) {
        nodes = nodes::read(file)?;
    } else {
        let policy;
        (policy, nodes) = service_policy(file)?;
        let applies_to = if file.entries.iter().all(is_of_no_service) { Selector::First } else { Selector::Implied };
        services.push(ServicePolicy { applies_to, ..policy });
        let neighbour = ("neighbour", "The policy of the scenario's second service.");
        services.extend(file.optional(neighbour, |value| value.table(native_policy))?);
    }
    file.allow(&["description"]);
    file.section(("service", "A whole policy for each named service of the scenario."), |named| {
        for (name, value) in named.all() {
            file.notes.add(Diagnostic::input(&value.node.place));
            let (policy, own_nodes) = value.table(service_policy)?;
            services.push(ServicePolicy { applies_to: Selector::Named(name.into()), ..policy });
            if own_nodes.is_explicit() {
                nodes = own_nodes;
            }
        }
        Ok(())
    })?;
    if services.is_empty() {
        services.push(ServicePolicy { applies_to: Selector::First, ..ServicePolicy::unscaled() });
    }
    Ok(Policy { name: name.into(), services, focus: ServiceId::FIRST, nodes })
}

/// Reads the policy of one service, and that of the nodes which it runs on.
fn service_policy(file: &Table<'_>) -> Result<(ServicePolicy, NodePolicy)> {
    file.optional(("description", "A note for people, which changes no result."), |value| value.text())?;
    // `manifest` has already been removed from the tree. Allowing the key lets the error for a misspelling suggest it.
    file.allow(&["manifest"]);
    file.declare(
        ("manifest", "Files as they are deployed, in place of rules and dampers. FILE#NAME picks one object."),
        &TEXTS,
    );
    for key in related_objects::KEYS {
        file.declare((key, "A Kubernetes object that a manifest usually brings with it."), &[]);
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
