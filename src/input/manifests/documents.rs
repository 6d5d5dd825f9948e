//! The Kubernetes objects or AWS documents of a file, of a folder or of a program's output.

use std::path::Path;

use crate::error::{Diagnostic, Error, Result, SourceSpan, WithNotes, listed};
use crate::input::doc::node::ConfigNode;
use crate::input::doc::{file, yaml};
use crate::input::platforms::kubernetes::Objects;
use crate::input::platforms::kubernetes::object::{full_name, is_horizontal_autoscaler, kind};
use crate::input::platforms::{aws, unmodelled};

#[derive(Clone)]
pub(crate) struct Documents {
    /// Where an error about all of them points.
    pub file: SourceSpan,
    pub all: Vec<ConfigNode>,
}

impl Documents {
    pub fn of_file(file: &SourceSpan) -> Result<Self> {
        let all = yaml::documents(file).map_err(|error| unmodelled::error(file).unwrap_or(error))?;
        Ok(Self { file: file.clone(), all })
    }

    /// The output of helm or kustomize, without what is secret, very long or different each time.
    pub fn of_output(name: &str, output: &str) -> Result<Self> {
        let is_left_out = |line: &str| ["kind: Secret", "kind: CustomResourceDefinition"].contains(&line.trim_end());
        // Charts put a checksum or a random text in an annotation, to restart the pods on a change.
        let is_kept = |line: &&str| !["checksum/", "rollme:"].iter().any(|it| line.trim_start().starts_with(it));
        let documents = output.split("\n---\n").filter(|document| !document.lines().any(is_left_out));
        let text =
            Vec::from_iter(documents.map(|it| Vec::from_iter(it.lines().filter(is_kept)).join("\n"))).join("\n---\n");
        Ok(Self {
            all: yaml::documents(&SourceSpan::whole(name, 1, text + "\n"))?,
            file: ConfigNode::empty(name).place,
        })
    }

    /// Reads a folder as `kubectl apply -f` does: its YAML and JSON files in order, and none of its subfolders.
    pub fn of_folder(folder: &Path) -> Result<WithNotes<Self>> {
        let (mut all, mut notes, entries) = (Vec::<ConfigNode>::new(), Vec::new(), file::list(folder)?);
        for path in entries.iter().filter(|path| is_manifest(path)) {
            for document in yaml::documents(&file::read(path)?)? {
                let identity = |object: &ConfigNode| {
                    Some((kind(object).to_owned(), full_name(object)))
                        .filter(|_| object.at(&["metadata", "name"]).is_some())
                };
                let is_same =
                    |other: &mut ConfigNode| identity(other).is_some_and(|it| Some(it) == identity(&document));
                for earlier in all.extract_if(.., is_same).filter(is_horizontal_autoscaler) {
                    let (name, first) = (full_name(&earlier), &earlier.place.source.name);
                    notes.push(Diagnostic::Warning(format!("{} replaces the `{name}` of {first}", path.display())));
                }
                all.push(document);
            }
        }
        if all.is_empty() {
            let folders = Vec::from_iter(entries.iter().filter(|path| path.is_dir()).map(|path| path.display()));
            let remedy = match folders[..] {
                [] => "give a folder of manifests, a Helm chart, a Kustomize overlay or a Terraform module".into(),
                _ => format!("subfolders are not read, so give one of {}", listed(&folders)),
            };
            return Err(Error::new(format!("{} has no manifest in it", folder.display())).remedy(remedy));
        }
        Ok(WithNotes { value: Self { file: SourceSpan::whole(folder.display(), 1, String::new()), all }, notes })
    }

    /// The tree of the only autoscaler, or of the one called `name`, with its related objects.
    pub fn tree(self, name: Option<&str>) -> Result<ConfigNode> {
        let (of_aws, others): (Vec<_>, Vec<_>) = self.all.into_iter().partition(|it| aws::is_aws(it.entries()));
        let is_kubernetes = of_aws.is_empty() || others.iter().any(is_horizontal_autoscaler);
        let is_of_aws = |name| aws::has_resource(&of_aws, name);
        match is_kubernetes && !name.is_some_and(is_of_aws) {
            true => Objects::new(&self.file, others).choose(name),
            false => Ok(aws::tree(of_aws, name)),
        }
        .map_err(|error| unmodelled::error(&self.file).filter(|_| name.is_none()).unwrap_or(error))
    }
}

pub(super) fn is_manifest(path: &Path) -> bool {
    path.is_file() && yaml::has_yaml_extension(&path.to_string_lossy())
}
