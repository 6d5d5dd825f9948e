//! A policy's files, and the one tree that they make with their manifests, scripts and overrides.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::export;
use super::service::read;
use crate::error::{Diagnostic, Result, SourceSpan, WithNotes};
use crate::input::doc::file;
use crate::input::doc::keys::KeyRecord;
use crate::input::doc::names::{FileArg, path_within};
use crate::input::doc::node::{ConfigNode, Data, Entry};
use crate::input::doc::overrides::{Override, Target};
use crate::input::doc::read::{read_with, record_keys};
use crate::input::doc::table::Table;
use crate::input::manifests::parameter::{self, Group, Parameter};
use crate::input::manifests::{self, Opened, Source, terraform};
use crate::input::platforms::kubernetes::{convert_to_v2, hpa};
use crate::input::platforms::{aws, unmodelled};
use crate::policy::Policy;
use crate::policy::hpa::spec::Spec;

/// An opened policy, which can be read many times with different overrides.
#[derive(Clone)]
pub(crate) struct PolicyFile {
    pub name: String,
    /// What `-p` named. Manifests for different services make one policy together.
    pub files: Vec<FileArg>,
    folder: PathBuf,
    /// The policy's TOML, if it has any.
    root: ConfigNode,
    parts: Vec<Part>,
    /// What `manifest` keys have named so far.
    manifests: Arc<Mutex<BTreeMap<String, Arc<Source>>>>,
}

/// One autoscaler that was given directly, and not through `manifest`.
#[derive(Clone)]
pub(crate) struct Part {
    /// `None` if it is the whole policy.
    pub service: Option<String>,
    source: Arc<Source>,
    object: Option<String>,
    without_parameters: Arc<OnceLock<Result<ConfigNode>>>,
}

/// A policy's tree, with what it was made from.
pub(crate) struct Expanded {
    pub tree: ConfigNode,
    pub sources: Vec<Arc<Source>>,
    scripts: Vec<PathBuf>,
}

impl Part {
    pub fn new(service: Option<String>, source: Arc<Source>, object: Option<String>) -> Self {
        Self { service, source, object, without_parameters: Arc::default() }
    }

    fn tree(&self, parameters: &[Parameter]) -> Result<ConfigNode> {
        let tree = || self.source.tree(parameters, self.object.as_deref());
        if parameters.is_empty() { self.without_parameters.get_or_init(tree).clone() } else { tree() }
    }
}

impl PolicyFile {
    pub fn open(named: &FileArg, name: String) -> Result<Self> {
        Self::of_opened(named, name, manifests::open(named)?)
    }

    pub fn of_opened(named: &FileArg, name: String, opened: Opened) -> Result<Self> {
        let (root, parts) = match opened {
            Opened::Source(source) => {
                let root = ConfigNode::empty(&named.without_object());
                (root, vec![Part::new(None, source, named.object.clone())])
            }
            Opened::Other(file) if named.object.is_some() => {
                return Err(file.at(0..0).error("this file holds one policy").remedy("remove the `#NAME`"));
            }
            Opened::Other(file) => {
                (ConfigNode::from_toml(&file).map_err(|error| unmodelled::error(&file).unwrap_or(error))?, Vec::new())
            }
        };
        let folder = named.path.parent().unwrap_or(&named.path).to_owned();
        Ok(Self { name, files: vec![named.clone()], folder, root, parts, manifests: Arc::default() })
    }

    /// A policy with an autoscaler for each of some services. Any other service keeps its count.
    pub fn of_services(name: String, files: Vec<FileArg>, parts: Vec<Part>) -> Self {
        let mut root = ConfigNode::empty(&name);
        root.put(&["service"], ConfigNode::empty(&name));
        for service in parts.iter().filter_map(|part| part.service.as_deref()) {
            root.put(&["service", service], ConfigNode::empty(&name));
        }
        Self { name, files, folder: PathBuf::new(), root, parts, manifests: Arc::default() }
    }

    /// The files, each as `-p` would name it.
    pub fn arguments(&self) -> Vec<String> {
        self.files.iter().map(|file| format!("{}{file}", self.service_prefix(file))).collect()
    }

    /// The `NAME=` of one of the files if it gives that file to a service, or else nothing.
    pub fn service_prefix(&self, file: &FileArg) -> String {
        let is_service = |name: &&str| self.parts.iter().any(|part| part.service.as_deref() == Some(*name));
        file.name.as_deref().filter(is_service).map(|service| format!("{service}=")).unwrap_or_default()
    }

    /// Whether two policies are the same files and objects, by whatever paths.
    pub fn has_same_files(&self, other: &Self) -> bool {
        let identity = |file: &FileArg| {
            let file = file.map_paths(|path| path.canonicalize()).ok()?;
            Some((file.path, file.inputs, file.object))
        };
        self.files.iter().map(identity).eq(other.files.iter().map(identity))
    }

    /// Whether some of the manifests are made from a chart's values or from Terraform's files, and are not written out.
    pub fn is_generated(&self, overrides: &[Override]) -> bool {
        let is_generated = |source: &Arc<Source>| source.takes(Group::Values) || source.takes(Group::Var);
        self.expanded(overrides).is_ok_and(|it| it.sources.iter().any(is_generated))
    }

    /// The policy's own TOML file, if it has one.
    pub fn toml(&self) -> Option<&SourceSpan> {
        (self.parts.is_empty() && !self.files.is_empty()).then_some(&self.root.place)
    }

    /// Every file that the policy is read from. A chart is there as its folder.
    pub fn paths(&self, overrides: &[Override]) -> Result<Vec<PathBuf>> {
        let Expanded { sources, scripts, .. } = self.expanded(overrides)?;
        let given = self.files.iter().map(|file| file.path.clone()).filter(|path| path.is_file());
        Ok(given.chain(sources.iter().flat_map(|source| source.paths.clone())).chain(scripts).collect())
    }

    /// The name of the workload that the policy scales, if it is a Kubernetes object.
    pub fn workload_name(&self) -> Result<Option<String>> {
        let tree = self.tree(&[])?;
        let name = tree.text_at(&["spec", "scaleTargetRef", "name"]).or(tree.text_at(&["metadata", "name"]));
        Ok(name.map(str::to_owned))
    }

    /// This policy, with `other` as that of the service `name`. A service that `other` names becomes `name-OTHER`, as it
    /// does in a service's `base`.
    pub fn with_service(self, name: &str, other: &Self) -> Result<Self> {
        let mut tree = other.tree(&[])?;
        let mut root = self.root.clone();
        for Entry { key, value, .. } in tree.take("service").iter().flat_map(ConfigNode::entries) {
            root.put(&["service", &format!("{name}-{key}")], value.clone());
        }
        root.put(&["service", name], tree);
        Ok(Self { root, ..self })
    }

    pub fn read(&self, overrides: &[Override]) -> Result<WithNotes<Policy>> {
        self.read_with(overrides, |file| read(file, &self.name))
    }

    /// The file's HorizontalPodAutoscaler, or `None` if it has none. The whole policy is validated either way.
    pub fn read_hpa(&self, overrides: &[Override]) -> Result<WithNotes<Option<Spec>>> {
        self.read_with(overrides, |file| {
            read(file, &self.name)?;
            let is_hpa = file.get("kind").is_some_and(|kind| kind.as_text() == Some("HorizontalPodAutoscaler"));
            is_hpa.then(|| hpa::spec(file, None)).transpose()
        })
    }

    fn read_with<T>(&self, overrides: &[Override], read: impl Fn(&Table<'_>) -> Result<T>) -> Result<WithNotes<T>> {
        let Expanded { tree, sources, .. } = self.expanded(overrides)?;
        let mut result = read_with(&tree, Target::Policy, &[], |root| root.table(read)).map_err(|error| {
            if sources.iter().any(|source| source.is_terraform()) { terraform::explain(error, &tree) } else { error }
        })?;
        result.notes.extend(sources.iter().flat_map(|source| source.notes.clone()));
        Ok(result)
    }

    /// The keys that the reader asks for when it reads the file with `overrides`.
    pub fn keys(&self, overrides: &[Override]) -> Result<KeyRecord> {
        Ok(record_keys(&self.tree(overrides)?, |file| read(file, &self.name)))
    }

    /// The value that `key` would replace: the one in the files after `overrides`, or else the default.
    pub fn value_before(&self, overrides: &[Override], key: &Override) -> Option<String> {
        let Expanded { tree, sources, .. } = self.expanded(overrides).ok()?;
        let of_source = |(group, path)| sources.iter().find_map(|source| source.value_of(group, path));
        let written = tree.at_path(&key.path).or(self.root.at_path(&key.path)).cloned();
        written.or_else(|| parameter::named_by(key).and_then(of_source)).map(|node| node.spelled()).or_else(|| {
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
    pub fn tree(&self, overrides: &[Override]) -> Result<ConfigNode> {
        Ok(self.expanded(overrides)?.tree)
    }

    pub fn expanded(&self, overrides: &[Override]) -> Result<Expanded> {
        let overrides = overrides.iter().filter(|setting| setting.target == Target::Policy).cloned();
        let (of_services, mut others): (Vec<_>, Vec<_>) =
            overrides.partition(|setting| setting.has_prefix(&["service"]) && setting.path.len() > 2);
        let mut all = Expanded { tree: self.root.clone(), sources: Vec::new(), scripts: Vec::new() };
        let shared = parameter::take(&mut all.tree, &mut others)?;
        all.tree = self.expand(None, all.tree.clone(), (&shared, others), &mut all)?;
        for setting in &of_services {
            let path = ["service", &setting.path[1]];
            if all.tree.at(&path).is_none() {
                all.tree.put(&path, ConfigNode::table(&all.tree.place.setting(setting.to_string())));
            }
        }
        for Entry { key: name, mut value, .. } in all.tree.get("service").map_or(Vec::new(), |it| it.entries().to_vec())
        {
            let own = of_services.iter().filter(|setting| setting.path[1] == name);
            let mut own = Vec::from_iter(own.map(|it| Override { path: it.path[2..].into(), ..it.clone() }));
            let (parameters, first_source) = (parameter::take(&mut value, &mut own)?, all.sources.len());
            let tree = self.expand(Some(&name), value, (&[&shared[..], &parameters].concat(), own), &mut all)?;
            all.tree.put(&["service", &name], tree);
            check_parameters_are_used(&parameters, &all.sources[first_source..])?;
        }
        check_parameters_are_used(&shared, &all.sources)?;
        Ok(all)
    }

    /// The tree of one service's policy, as [`Self::tree`] describes. The paths of `overrides` start at `root`. What it
    /// reads is added to `all`.
    fn expand(
        &self,
        service: Option<&str>,
        mut root: ConfigNode,
        (parameters, overrides): (&[Parameter], Vec<Override>),
        all: &mut Expanded,
    ) -> Result<ConfigNode> {
        if let Some(part) = self.parts.iter().find(|part| part.service.as_deref() == service) {
            let own_keys = std::mem::replace(&mut root, part.tree(parameters)?);
            root.merge(own_keys);
            all.sources.push(Arc::clone(&part.source));
        }
        let (manifest_overrides, other_overrides): (Vec<_>, Vec<_>) =
            overrides.iter().partition(|setting| setting.has_prefix(&["manifest"]));
        manifest_overrides.iter().try_for_each(|setting| setting.apply(&mut root))?;
        for path in root.take("manifest").iter().flat_map(ConfigNode::one_or_many) {
            let text = path
                .text_at(&[])
                .ok_or_else(|| path.place.error("`manifest` must be a path").remedy("write it like \"hpa.yaml\""))?;
            let named = FileArg::within(&self.folder, text);
            let source = all.sources.push_mut(self.manifest(&named).map_err(|error| error.or_at(&path.place))?);
            add_manifest(&mut root, source.tree(parameters, named.object.as_deref())?, &path.place)?;
        }
        convert_to_v2::apply_overrides(&mut root, &other_overrides)?;
        embed_scripts(&mut root, &self.folder, &mut all.scripts)?;
        Ok(root)
    }

    fn manifest(&self, named: &FileArg) -> Result<Arc<Source>> {
        let (mut known, key) = (self.manifests.lock().unwrap_or_else(PoisonError::into_inner), named.without_object());
        let source = known.get(&key).cloned().map_or_else(|| Source::open(named), Ok)?;
        Ok(Arc::clone(known.entry(key).or_insert(source)))
    }
}

/// Refuses a parameter that would have no effect.
fn check_parameters_are_used(parameters: &[Parameter], sources: &[Arc<Source>]) -> Result<()> {
    let Some(unused) = parameters.iter().find(|it| !sources.iter().any(|source| source.takes(it.group))) else {
        return Ok(());
    };
    let format = if unused.group == Group::Var { "`.tf` files" } else { "a Helm chart" };
    let remedy = "change the manifest's own key, such as `policy.spec.maxReplicas`";
    Err(unused.value.place.error(format!("this is for {format}, which this policy does not have")).remedy(remedy))
}

fn add_manifest(root: &mut ConfigNode, mut tree: ConfigNode, place: &SourceSpan) -> Result<()> {
    // One NodePool that is named takes the place of the several that another manifest brings.
    match [&*root, &tree].map(|it| it.get("node_pool").map(|pools| matches!(pools.data, Data::List(_)))) {
        [Some(true), Some(_)] => drop(root.take("node_pool")),
        [Some(false), Some(true)] => drop(tree.take("node_pool")),
        _ => {}
    }
    let exclusive_keys = ["kind", "vpa", "node_pool", "Resources", "TargetValue", "PolicyType"];
    let [root_is_aws, manifest_is_aws] = [&*root, &tree].map(|it| aws::is_aws(it.entries()));
    if exclusive_keys.into_iter().any(|key| root.get(key).and(tree.get(key)).is_some())
        || (root_is_aws && tree.get("kind").is_some())
        || (manifest_is_aws && root.get("kind").is_some())
    {
        return Err(place
            .error("a service can have only one autoscaler of each kind")
            .remedy("keep one autoscaler in `manifest`; to compare two, give each with its own `-p`"));
    }
    root.merge(tree);
    Ok(())
}

/// Replaces each script rule's `file` with a `source` that holds the file's text, and adds the file to `paths`.
fn embed_scripts(node: &mut ConfigNode, folder: &Path, paths: &mut Vec<PathBuf>) -> Result<()> {
    if node.text_at(&["kind"]).is_some_and(|kind| kind.eq_ignore_ascii_case("script"))
        && let Some(path) = node.text_at(&["file"]).filter(|_| node.get("source").is_none())
    {
        let script = file::read(paths.push_mut(path_within(folder, path))).map_err(|error| error.or_at(&node.place))?;
        node.take("file");
        node.put(&["source"], ConfigNode::text(&script.source.text, &script));
    }
    match &mut node.data {
        Data::List(items) => items.iter_mut().try_for_each(|item| embed_scripts(item, folder, paths)),
        Data::Table(entries) => {
            let mut may_hold_scripts =
                entries.iter_mut().filter(|entry| entry.key == "rule" || entry.key == "neighbour");
            may_hold_scripts.try_for_each(|entry| embed_scripts(&mut entry.value, folder, paths))
        }
        _ => Ok(()),
    }
}
