//! Gets manifests from where a repository keeps them: a file, a folder, a Helm chart, a Kustomize overlay or Terraform.

pub(crate) mod documents;
pub(crate) mod helm;
pub(crate) mod kustomize;
pub(crate) mod parameter;
pub(crate) mod program;
pub(crate) mod terraform;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::doc::names::FileArg;
use super::doc::node::ConfigNode;
use super::doc::{file, yaml};
use super::platforms::aws;
use super::platforms::kubernetes::object::{is_horizontal_autoscaler, kind};
use crate::error::{Diagnostic, Error, Result, SourceSpan};
use documents::Documents;
use helm::Chart;
use kustomize::Overlay;
use parameter::{Group, Parameter};
use terraform::Configuration;

/// The largest output of `terraform show -json`, which holds a whole state.
const MAX_JSON_BYTES: u64 = 256 << 20;

pub(crate) struct Source {
    pub format: Format,
    /// The files that the manifests come from. A chart is there as its folder.
    pub paths: Vec<PathBuf>,
    pub notes: Vec<Diagnostic>,
}

pub(crate) enum Format {
    /// Manifests as their author wrote them.
    Plain(Documents),
    /// The output of `terraform show -json`.
    TerraformJson(Documents),
    Overlay(Overlay),
    Chart(Chart),
    Terraform(Configuration),
}

/// What a `-p` names.
#[derive(Clone)]
pub(crate) enum Opened {
    /// A file that is no manifest, and so should be scalesim's own TOML.
    Other(SourceSpan),
    Source(Arc<Source>),
}

/// Whether a path names manifests that are more than one file, or that some program must render.
pub(crate) fn is_project(named: &FileArg) -> bool {
    let path = &named.path;
    path.is_dir()
        || !named.inputs.is_empty()
        || helm::find(path).or(kustomize::find(path)).is_some()
        || is_terraform_file(path)
}

fn is_terraform_file(path: &Path) -> bool {
    terraform::is_configuration(path) || terraform::is_variable_file(path)
}

/// Whether a file is a Kubernetes, AWS or Terraform file rather than scalesim's TOML. A pipe or a file without a known
/// extension is judged by its content.
pub(crate) fn is_platform_file(file: &SourceSpan) -> bool {
    let (name, text) = (&file.source.name, &file.source.text);
    let has_marker = || ["apiVersion", "AWS::", "\"ScalingPolicies\""].iter().any(|marker| text.contains(marker));
    yaml::has_yaml_extension(name)
        || terraform::is_json(text)
        || (!name.to_lowercase().ends_with(".toml") && has_marker())
}

pub(crate) fn open(named: &FileArg) -> Result<Opened> {
    if is_project(named) {
        return Source::of_project(named).map(|source| Opened::Source(Arc::new(source)));
    }
    let file =
        file::read_up_to(&named.path, |head| if terraform::is_json(head) { MAX_JSON_BYTES } else { file::MAX_BYTES })?;
    match is_platform_file(&file) {
        true => Source::of_file(&file, named).map(|source| Opened::Source(Arc::new(source))),
        false => Ok(Opened::Other(file)),
    }
}

impl Source {
    /// Opens what a policy's `manifest` names, which cannot be scalesim's own format.
    pub fn open(named: &FileArg) -> Result<Arc<Self>> {
        match open(named)? {
            Opened::Source(source) => Ok(source),
            Opened::Other(file) => Self::of_file(&file, named).map(Arc::new),
        }
    }

    fn of_file(file: &SourceSpan, named: &FileArg) -> Result<Self> {
        let paths = vec![named.path.clone()];
        if terraform::is_json(&file.source.text) {
            return Ok(Self { format: Format::TerraformJson(terraform::of_json(file)?), paths, notes: Vec::new() });
        }
        let documents = Documents::of_file(file)?;
        let is_values = |document: &ConfigNode| kind(document).is_empty() && !aws::is_aws(document.entries());
        if let Some(chart) = helm::around(&named.path).filter(|_| documents.all.iter().all(is_values)) {
            return Self::of_chart(named, chart, &paths);
        }
        let notes = Vec::from_iter(kustomize::check_not_a_patch(file, &documents.all)?);
        Ok(Self { format: Format::Plain(documents), paths, notes })
    }

    fn of_project(named: &FileArg) -> Result<Self> {
        let (path, name) = (&named.path, named.without_object());
        if let Some(chart) = helm::find(path) {
            return Self::of_chart(named, chart, &named.inputs);
        } else if path.is_file() && is_terraform_file(path) {
            let own = terraform::is_variable_file(path).then(|| path.clone());
            return Self::of_terraform(
                name,
                &path.with_file_name(""),
                &Vec::from_iter(own.into_iter().chain(named.inputs.clone())),
            );
        } else if !path.is_dir() {
            // This reports a path that does not exist.
            _ = file::open(path)?;
        } else if kustomize::find(path).is_none() && file::list(path)?.iter().any(|it| terraform::is_configuration(it))
        {
            return Self::of_terraform(name, path, &named.inputs);
        }
        if !named.inputs.is_empty() {
            let cause =
                format!("{} is no Helm chart and no Terraform module, so it takes no file after `+`", path.display());
            return Err(Error::new(cause)
                .remedy("to join manifests, put them in one folder or list them in a policy's `manifest`"));
        } else if let Some(kustomization) = kustomize::find(path) {
            let overlay = Overlay::build(&name, kustomization)?;
            return Ok(Self { paths: overlay.paths.clone(), format: Format::Overlay(overlay), notes: Vec::new() });
        }
        let (read, paths) =
            (Documents::of_folder(path)?, file::list(path)?.into_iter().filter(|it| documents::is_manifest(it)));
        Ok(Self { format: Format::Plain(read.value), paths: paths.collect(), notes: read.notes })
    }

    fn of_chart(named: &FileArg, chart: PathBuf, values_files: &[PathBuf]) -> Result<Self> {
        let paths = [std::slice::from_ref(&chart), values_files].concat();
        Ok(Self {
            format: Format::Chart(Chart::open(named.without_object(), chart, values_files)?),
            paths,
            notes: Vec::new(),
        })
    }

    fn of_terraform(name: String, folder: &Path, variable_files: &[PathBuf]) -> Result<Self> {
        let configuration = Configuration::open(name, folder, variable_files)?;
        let (paths, notes) = (configuration.paths.clone(), configuration.notes.clone());
        Ok(Self { format: Format::Terraform(configuration), paths, notes })
    }

    pub fn is_terraform(&self) -> bool {
        matches!(self.format, Format::Terraform(_) | Format::TerraformJson(_))
    }

    pub fn takes(&self, group: Group) -> bool {
        matches!(
            (&self.format, group),
            (Format::Chart(_), Group::Values | Group::Helm) | (Format::Terraform(_), Group::Var)
        )
    }

    /// The documents under those `parameters` that this source takes.
    pub fn documents(&self, parameters: &[Parameter]) -> Result<Documents> {
        let parameters = Vec::from_iter(parameters.iter().filter(|it| self.takes(it.group)).cloned());
        match &self.format {
            Format::Plain(documents)
            | Format::TerraformJson(documents)
            | Format::Overlay(Overlay { documents, .. }) => Ok(documents.clone()),
            Format::Chart(chart) => chart.documents(&parameters),
            Format::Terraform(configuration) => configuration.documents(&parameters),
        }
    }

    /// The tree of the only autoscaler, or of the one called `object`.
    pub fn tree(&self, parameters: &[Parameter], object: Option<&str>) -> Result<ConfigNode> {
        let documents = self.documents(parameters)?;
        let has_no_autoscaler = object.is_none() && !documents.all.iter().any(is_horizontal_autoscaler);
        documents.tree(object).map_err(|error| match &self.format {
            Format::Chart(chart) if has_no_autoscaler => error.remedy(chart.how_to_turn_scaling_on()),
            _ => error,
        })
    }

    /// The value that the files give to a parameter.
    pub fn value_of(&self, group: Group, path: &[String]) -> Option<ConfigNode> {
        match (&self.format, group) {
            (Format::Chart(chart), Group::Values) => chart.values.at_path(path).cloned(),
            (Format::Terraform(configuration), Group::Var) => configuration.variables().ok()?.at_path(path).cloned(),
            _ => None,
        }
    }
}
