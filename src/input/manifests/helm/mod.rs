//! Renders a Helm chart with the real `helm template`.

mod renders;

use std::path::{Path, PathBuf};
use std::process::Command;

use super::documents::Documents;
use super::parameter::{Group, Parameter};
use super::program::{self, Failure};
use crate::error::{Error, Result, suggest};
use crate::input::doc::node::{ConfigNode, Data};
use crate::input::doc::overrides::key_of;
use crate::input::doc::{file, yaml};
use renders::Renders;

/// The keys under `helm`, with their flags.
const OPTIONS: [(&str, &str); 4] = [
    ("release", "--name-template"),
    ("namespace", "--namespace"),
    ("kube_version", "--kube-version"),
    ("api_versions", "--api-versions"),
];

pub(crate) struct Chart {
    name: String,
    pub path: PathBuf,
    /// The chart's own `values.yaml`, if it has one, and then the files that override it.
    pub values_files: Vec<PathBuf>,
    /// All those files, merged.
    pub values: ConfigNode,
    renders: Renders,
}

/// The chart that `path` is, as a folder, an archive or a `Chart.yaml`.
pub(super) fn find(path: &Path) -> Option<PathBuf> {
    let folder = if path.ends_with("Chart.yaml") { path.with_file_name("") } else { path.to_owned() };
    let is_archive = path.extension().is_some_and(|it| it == "tgz") && path.is_file();
    (is_archive || folder.join("Chart.yaml").is_file()).then_some(folder)
}

/// The chart that a file is in, or is one folder down in.
pub(super) fn around(file: &Path) -> Option<PathBuf> {
    file.ancestors().skip(1).take(2).find_map(find)
}

/// Whether a key of a chart's values is likely to configure an autoscaler.
pub(crate) fn is_about_scaling(key: &str) -> bool {
    ["scal", "hpa", "keda"].iter().any(|word| key.to_lowercase().contains(word))
}

impl Chart {
    pub fn open(name: String, path: PathBuf, given: &[PathBuf]) -> Result<Self> {
        let own = Some(path.join("values.yaml")).filter(|it| it.is_file());
        let values_files = Vec::from_iter(own.into_iter().chain(given.iter().cloned()));
        let mut values = ConfigNode::empty(&name);
        for path in &values_files {
            // Whether a values file is valid is for helm to say, whose YAML parser takes more than ours.
            let documents = yaml::documents(&file::read(path)?).unwrap_or_default();
            documents.into_iter().for_each(|document| values.overlay(document));
        }
        Ok(Self { name, path, values_files, values, renders: Renders::default() })
    }

    pub fn documents(&self, parameters: &[Parameter]) -> Result<Documents> {
        let mut documents = self.renders.get(parameters, &|parameters| self.render(parameters))?;
        for (nth, parameter) in parameters.iter().enumerate().filter(|(_, it)| it.group == Group::Values) {
            if self.values.at_path(&parameter.path).is_none() {
                self.check_is_read(parameters, nth, &documents)?;
            }
            // A reader records what a `--vary` such as 100m..500m is a range of by the place of its value.
            let is_given =
                |node: &ConfigNode| node.text_at(&[]).is_some_and(|it| Some(it) == parameter.value.text_at(&[]));
            for document in &mut documents.all {
                document.for_each_scalar(&mut |node| {
                    node.place = if is_given(node) { &parameter.value } else { &*node }.place.clone()
                });
            }
        }
        Ok(documents)
    }

    /// Refuses a key that no values file has, unless the chart renders differently with another value for it.
    fn check_is_read(&self, parameters: &[Parameter], nth: usize, documents: &Documents) -> Result<()> {
        let (Parameter { path, value, .. }, mut others) = (&parameters[nth], parameters.to_vec());
        others[nth].value.data = match value.data {
            Data::Bool(flag) => Data::Bool(!flag),
            Data::Number(7919.0) => Data::Number(1.0),
            _ => Data::Number(7919.0),
        };
        if !self
            .renders
            .get(&others, &|it| self.render(it))
            .is_ok_and(|other| renders::differences(&other, documents).is_empty())
        {
            return Ok(());
        }
        let depth = (0..path.len()).rfind(|&depth| self.values.at_path(&path[..depth]).is_some()).unwrap_or(0);
        let siblings = self.values.at_path(&path[..depth]).map_or(&[][..], ConfigNode::entries);
        let remedy = suggest(&path[depth], &Vec::from_iter(siblings.iter().map(|entry| entry.key.as_str())));
        Err(value.place.error(format!("{} does not use the value `{}`", self.name, path.join("."))).remedy(remedy))
    }

    fn render(&self, parameters: &[Parameter]) -> Result<Documents> {
        // An absolute path cannot be taken for a flag, a URL or a chart in a repository.
        let absolute = |path: &Path| {
            std::path::absolute(Path::new(".").join(path)).map_err(|error| file::unreadable(path, &error))
        };
        let mut command = Command::new("helm");
        command.args(["template", "--skip-tests", "--namespace=default"]).arg(absolute(&self.path)?);
        command.envs([("HELM_NO_PLUGINS", "1"), ("HELM_PLUGINS", "/dev/null"), ("KUBECONFIG", "/dev/null")]);
        for path in self.values_files.iter().filter(|&path| *path != self.path.join("values.yaml")) {
            // helm reads this flag as a row of CSV.
            command.arg(format!("--values=\"{}\"", absolute(path)?.display().to_string().replace('"', "\"\"")));
        }
        let mut values = ConfigNode::table(&self.values.place);
        for Parameter { group, path, value } in parameters {
            match group {
                Group::Helm => _ = command.args(flags(path, value)?),
                _ => {
                    let (path, value) = self.with_whole_list(&values, path, value);
                    values.set(path, value);
                }
            }
        }
        match program::output(command.arg("--values=-"), &values.to_json().to_string()) {
            Ok(output) => Documents::of_output(&self.name, &output),
            Err(failure) => Err(self.error(failure)),
        }
    }

    /// The path and the value that set `path` on top of the values files and `set_already`. Helm replaces a list as a
    /// whole, so a value within one comes with all of that list.
    pub fn with_whole_list<'a>(
        &self,
        set_already: &ConfigNode,
        path: &'a [String],
        value: &ConfigNode,
    ) -> (&'a [String], ConfigNode) {
        for (outer, inner) in (1..path.len()).map(|depth| path.split_at(depth)) {
            if let Some(list @ ConfigNode { data: Data::List(_), .. }) =
                set_already.at_path(outer).or(self.values.at_path(outer))
            {
                let mut list = list.clone();
                list.set(inner, value.clone());
                return (outer, list);
            }
        }
        (path, value.clone())
    }

    /// The remedy for a chart that renders no autoscaler.
    pub fn how_to_turn_scaling_on(&self) -> String {
        let is_switch = |(path, node): &(Vec<String>, &ConfigNode)| {
            let key = path.join(".").to_lowercase();
            matches!(node.data, Data::Bool(false)) && key.ends_with("enabled") && is_about_scaling(&key)
        };
        let switch = self.values.scalars().into_iter().filter(is_switch).map(|it| it.0).min_by_key(Vec::len);
        let key = key_of("policy.values", &switch.unwrap_or(vec!["KEY".into()]));
        format!("give the values that turn it on, as `{}+FILE` or `--set {key}=true`", self.path.display())
    }

    fn error(&self, failure: Failure) -> Error {
        let (name, folder) = (&self.name, self.path.display());
        match failure {
            Failure::NotInstalled => Error::new(format!("{name} is a Helm chart, and `helm` is not installed"))
                .remedy("install helm, or give the rendered manifests"),
            Failure::Failed(message) => match message.split_once("missing in charts/ directory:") {
                Some((_, missing)) => Error::new(format!("{name} lacks charts that it depends on:{missing}"))
                    .remedy(format!("fetch them with `helm dependency build {folder}`")),
                None => {
                    let lines = message.lines().filter(|line| !line.is_empty() && !line.starts_with("Use --debug"));
                    Error::new(format!(
                        "helm cannot render {name}: {}",
                        Vec::from_iter(lines).join("\n").trim_start_matches("Error: ")
                    ))
                    .remedy(format!("if it needs more values, give `{folder}+FILE` or `--set policy.values.KEY=VALUE`"))
                }
            },
        }
    }
}

fn flags(path: &[String], value: &ConfigNode) -> Result<Vec<String>> {
    let key = path.join(".");
    let Some((_, flag)) = OPTIONS.iter().find(|it| it.0 == key) else {
        let remedy = if key == "values" {
            "give a values file as CHART+FILE".into()
        } else {
            suggest(&key, &OPTIONS.map(|it| it.0))
        };
        return Err(value.place.error(format!("unknown key `helm.{key}`")).remedy(remedy));
    };
    if key == "kube_version" && value.text_at(&[]).is_none() {
        return Err(value.place.error("`helm.kube_version` must be text").remedy("write it like \"1.30.0\""));
    }
    Ok(value.one_or_many().iter().map(|it| format!("{flag}={}", it.spelled())).collect())
}
