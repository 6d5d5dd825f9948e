//! Builds a Kustomize overlay with the real `kustomize` or `kubectl`, and finds the files that it is made of.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::documents::Documents;
use super::program::{self, Failure};
use crate::error::{Diagnostic, Error, Result, SourceSpan};
use crate::input::doc::names::path_within;
use crate::input::doc::node::{ConfigNode, Data};
use crate::input::doc::{file, yaml};
use crate::input::platforms::kubernetes::object::{kind, target};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const PATCH_KEYS: [&str; 3] = ["patches", "patchesStrategicMerge", "patchesJson6902"];

pub(crate) struct Overlay {
    pub documents: Documents,
    pub kustomization: PathBuf,
    /// The files that the kustomization itself names, and so none of its bases'.
    pub own_files: Vec<PathBuf>,
    pub paths: Vec<PathBuf>,
}

/// The kustomization that `path` is, or that the folder `path` has.
pub(super) fn find(path: &Path) -> Option<PathBuf> {
    let is_one = FILE_NAMES.iter().any(|name| path.ends_with(name));
    is_one.then(|| path.to_owned()).into_iter().chain(FILE_NAMES.map(|name| path.join(name))).find(|it| it.is_file())
}

impl Overlay {
    pub fn build(name: &str, kustomization: PathBuf) -> Result<Self> {
        // An absolute path cannot be taken for a flag or a URL. Both programs leave plugins off unless told otherwise.
        let folder = std::path::absolute(&kustomization)
            .map_err(|error| file::unreadable(&kustomization, &error))?
            .with_file_name("");
        let build = |[program, verb]: [&str; 2]| program::output(Command::new(program).arg(verb).arg(&folder), "");
        let output = match build(["kustomize", "build"]) {
            Err(Failure::NotInstalled) => build(["kubectl", "kustomize"]),
            result => result,
        };
        let output = output.map_err(|failure| match failure {
            Failure::NotInstalled => {
                Error::new(format!("{name} is a Kustomize overlay, and neither `kustomize` nor `kubectl` is installed"))
                    .remedy("install one of them, or give the built manifests")
            }
            Failure::Failed(message) => Error::new(format!(
                "kustomize cannot build {name}: {}",
                message.split_once("Error: ").map_or(&*message, |it| it.1)
            ))
            .remedy("if it needs flags or plugins, build it yourself and pipe the result to `-p -`"),
        })?;
        let own_files = named_in(&kustomization, None).into_iter().filter(|path| path.is_file()).collect();
        let mut paths = Vec::new();
        collect_paths(&kustomization, &mut paths);
        Ok(Self { documents: Documents::of_output(name, &output)?, kustomization, own_files, paths })
    }
}

/// The files and folders that a kustomization names, under any key or only under some.
fn named_in(kustomization: &Path, keys: Option<&[&str]>) -> Vec<PathBuf> {
    let documents = file::read(kustomization).and_then(|file| yaml::documents(&file)).unwrap_or_default();
    let scalars = documents.iter().flat_map(ConfigNode::scalars);
    let texts =
        scalars.filter(|(path, _)| keys.is_none_or(|keys| path.first().is_some_and(|it| keys.contains(&it.as_str()))));
    // A generator names a file as KEY=PATH.
    let names = texts.filter_map(|(_, node)| node.text_at(&[])?.rsplit('=').next());
    names.map(|name| path_within(&kustomization.with_file_name(""), name)).filter(|path| path.exists()).collect()
}

fn collect_paths(kustomization: &Path, paths: &mut Vec<PathBuf>) {
    paths.push(kustomization.into());
    for path in named_in(kustomization, None) {
        match find(&path) {
            Some(base) if !paths.contains(&base) => collect_paths(&base, paths),
            None if path.is_file() => paths.push(path),
            _ => {}
        }
    }
}

/// Refuses a file that is a patch and no whole manifest. Warns of a whole manifest that an overlay uses as a patch.
pub(super) fn check_not_a_patch(file: &SourceSpan, documents: &[ConfigNode]) -> Result<Option<Diagnostic>> {
    let path = path_within(Path::new(""), &file.source.name);
    let patches_it = |folder: &&Path| find(folder).is_some_and(|it| named_in(&it, Some(&PATCH_KEYS)).contains(&path));
    let overlay = path.ancestors().skip(1).take(2).find(patches_it);
    let overlay = overlay.map(|folder| if folder.as_os_str().is_empty() { Path::new(".") } else { folder }.display());
    let is_json_patch =
        |document: &ConfigNode| matches!(document.data, Data::List(_)) && document.at_path(&["0", "op"]).is_some();
    let is_whole = |document: &ConfigNode| match kind(document) {
        "HorizontalPodAutoscaler" | "ScaledObject" => target(document).is_some(),
        kind => !["", "Deployment", "StatefulSet"].contains(&kind),
    };
    match overlay {
        Some(overlay) if documents.iter().any(is_whole) => Ok(Some(Diagnostic::Warning(format!(
            "{} is a patch of the Kustomize overlay {overlay}. To read what is deployed, give that folder",
            file.source.name
        )))),
        Some(overlay) => Err(file
            .at(0..0)
            .error("this is a Kustomize patch, and not a whole manifest")
            .remedy(format!("give its overlay, which is the folder `{overlay}`"))),
        None if documents.iter().any(is_json_patch) => Err(file
            .at(0..0)
            .error("this is a JSON patch, and not a whole manifest")
            .remedy("give the folder of its Kustomize overlay")),
        None => Ok(None),
    }
}
