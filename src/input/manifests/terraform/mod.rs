//! Reads the scaling resources of Terraform and OpenTofu, without running either.

mod aws;
mod expression;
mod functions;
mod kubernetes;
mod module;
mod resource;
mod scope;
mod show_json;
mod types;
mod value;

use std::path::{Path, PathBuf};

use hcl_edit::Span;
use hcl_edit::structure::{Block, Body};
pub(crate) use module::is_configuration;
pub(crate) use show_json::is_json;

use super::documents::Documents;
use super::parameter::Parameter;
use crate::error::{Diagnostic, Error, NO_AUTOSCALER, Result, SourceSpan, listed, suggest};
use crate::input::doc::node::ConfigNode;
use crate::input::doc::overrides::key_of;
use crate::input::doc::{file, yaml};
use crate::input::platforms::placeholder::Placeholder;
use crate::input::platforms::unmodelled;
use expression::Names;
use module::{GIVE_JSON, Module, label};
use resource::Resource;
use scope::{Scope, Work};
use value::{Attributes, Kind, Value};

/// A root module with its variable files.
pub(crate) struct Configuration {
    name: String,
    root: Module,
    /// A later file overrides an earlier one. A file in JSON has no HCL body.
    variable_files: Vec<(SourceSpan, Option<Body>)>,
    pub paths: Vec<PathBuf>,
    pub notes: Vec<Diagnostic>,
}

pub(crate) fn is_variable_file(path: &Path) -> bool {
    [".tfvars", ".tfvars.json"].iter().any(|ending| path.to_string_lossy().ends_with(ending))
}

/// The documents of the output of `show -json`.
pub(super) fn of_json(file: &SourceSpan) -> Result<Documents> {
    let (name, resources) = (&file.source.name, show_json::resources(file)?);
    documents(&resources, SourceSpan::whole(name, 1, String::new())).ok_or_else(|| nothing_scales(name))
}

fn documents(resources: &[Resource], file: SourceSpan) -> Option<Documents> {
    let objects = Vec::from_iter(resources.iter().filter_map(kubernetes::object));
    let all = Vec::from_iter(aws::template(resources, &file).into_iter().chain(objects));
    (!all.is_empty()).then_some(Documents { file, all })
}

fn nothing_scales(name: &str) -> Error {
    Error::new(format!("{NO_AUTOSCALER} in {name}: no Auto Scaling group, scalable target or HPA"))
        .remedy("if a variable turns one on, set it with `--set policy.var.NAME=VALUE`")
}

impl Configuration {
    /// Reads a folder as `terraform plan` would, with a `-var-file` for each of `given`.
    pub fn open(name: String, folder: &Path, given: &[PathBuf]) -> Result<Self> {
        let mut paths = Vec::new();
        let root = Module::read(folder, 0, &mut paths)?;
        let beside = Vec::from_iter(file::list(folder)?.into_iter().filter(|path| is_variable_file(path)));
        let is_default =
            |path: &&PathBuf| path.file_prefix().is_some_and(|it| it == "terraform") && !is_automatic(path);
        let files = beside.iter().filter(is_default).chain(beside.iter().filter(|it| is_automatic(it))).chain(given);
        let mut variable_files = Vec::new();
        for path in files {
            let file = file::read(paths.push_mut(path.clone()))?;
            let body = (!yaml::has_yaml_extension(&file.source.name)).then(|| module::parse(&file)).transpose()?;
            variable_files.push((file, body));
        }
        let unread =
            Vec::from_iter(beside.iter().filter(|it| given.is_empty() && !paths.contains(it)).map(|it| it.display()));
        let unread = unread.first().map(|first| {
            format!("{name}: Terraform reads {} only if told to. To read one, give `{name}+{first}`", listed(&unread))
        });
        let remote = root.remote_calls().into_iter().filter(|(_, call)| call.body.to_string().contains("autoscal"));
        let remote = remote.map(|(file, call)| {
            format!(
                "{}: the module `{}` is not local, and was not read. If it scales this service, {GIVE_JSON}",
                file.source.name,
                label(call, 0)
            )
        });
        let notes = unread.into_iter().chain(remote).map(Diagnostic::Warning).collect();
        Ok(Self { name, root, variable_files, paths, notes })
    }

    pub fn documents(&self, parameters: &[Parameter]) -> Result<Documents> {
        let work = Work::default();
        let resources = Scope::new(&self.root, String::new(), self.inputs(parameters)?, &work).resources();
        if work.is_over_limit() {
            return Err(
                Error::new(format!("the expressions of {} are too many or too deep", self.name)).remedy(GIVE_JSON)
            );
        }
        let resources = resources.map_err(|(address, count)| {
            let name = count.first_unknown().map(|it| it.name).unwrap_or_default();
            count
                .place
                .error(format!("how many there are of `{address}` depends on {}", unknown(&name)))
                .remedy(remedy(&name, None))
        })?;
        documents(&resources, SourceSpan::whole(&self.name, 1, String::new())).ok_or_else(|| {
            let remote = Vec::from_iter(self.root.remote_calls().into_iter().map(|(_, call)| label(call, 0)));
            self.root.sources().find_map(unmodelled::error).unwrap_or_else(|| match remote[..] {
                [] => nothing_scales(&self.name),
                _ => nothing_scales(&self.name)
                    .remedy(format!("only local modules are read, and not {}: {GIVE_JSON}", listed(&remote))),
            })
        })
    }

    /// The values that the variable files and the `parameters` give.
    fn inputs(&self, parameters: &[Parameter]) -> Result<Attributes> {
        let (work, mut inputs) = (Work::default(), Attributes::new());
        let scope = Scope::new(&self.root, String::new(), Attributes::new(), &work);
        for (file, body) in &self.variable_files {
            match body {
                Some(body) => inputs.extend(scope::arguments(&scope.context(file), body)),
                None => {
                    let documents = yaml::documents(file)?;
                    inputs.extend(
                        documents
                            .iter()
                            .flat_map(ConfigNode::entries)
                            .map(|it| (it.key.clone(), Value::of_node(&it.value))),
                    );
                }
            }
        }
        for Parameter { path, value, .. } in parameters {
            let (name, within) = (&path[0], &path[1..]);
            let Some(old) = Scope::new(&self.root, String::new(), inputs.clone(), &work).value("var", name) else {
                let cause = format!("{} has no variable `{name}`", self.name);
                return Err(value.place.error(cause).remedy(suggest(name, &self.variable_names())));
            };
            let mut new = old.to_node().filter(|_| !old.is_unknown()).unwrap_or(ConfigNode::table(&value.place));
            new.set(within, value.clone());
            inputs.insert(name.clone(), Value::of_node(&new));
        }
        Ok(inputs)
    }

    fn variable_names(&self) -> Vec<&str> {
        self.root.blocks("variable").map(|(_, block)| label(block, 0)).collect()
    }

    /// A table of the root module's variables whose values the files give.
    pub fn variables(&self) -> Result<ConfigNode> {
        let (work, mut table) = (Work::default(), ConfigNode::empty(&self.name));
        let scope = Scope::new(&self.root, String::new(), self.inputs(&[])?, &work);
        for name in self.variable_names() {
            let value = scope.value("var", name).filter(|value| !value.is_unknown()).and_then(|value| value.to_node());
            value.into_iter().for_each(|value| table.put(&[name], value));
        }
        Ok(table)
    }

    /// How many `validation` blocks of the root module's variables are known to fail.
    pub fn failed_validations(&self) -> usize {
        let work = Work::default();
        let scope = Scope::new(&self.root, String::new(), self.inputs(&[]).unwrap_or_default(), &work);
        let conditions = self.root.blocks("variable").flat_map(|(file, variable)| {
            let conditions = variable.body.get_blocks("validation").filter_map(|it| it.body.get_attribute("condition"));
            conditions.map(move |condition| (file, &condition.value))
        });
        conditions.filter(|(file, it)| matches!(scope.context(file).argument(it).kind, Kind::Bool(false))).count()
    }

    /// Whether an edit at `place` is for this configuration alone. Others may share a module that is outside its folder
    /// and, if it has a variable file, the declarations of its variables.
    pub fn owns(&self, place: &SourceSpan) -> bool {
        let is_in = |(file, block): (&SourceSpan, &Block)| place.is_within(&file.at(block.span().unwrap_or_default()));
        let is_shared_default = !self.variable_files.is_empty() && self.root.blocks("variable").any(is_in);
        let folder = self.root.sources().next().map(|file| Path::new(&file.source.name).with_file_name(""));
        self.variable_files.iter().any(|(file, _)| place.is_within(file))
            || (!is_shared_default && folder.is_some_and(|folder| Path::new(&place.source.name).starts_with(folder)))
    }

    /// The variable file that overrides all others, if there is any.
    pub fn last_variable_file(&self) -> Option<&SourceSpan> {
        self.variable_files.last().map(|(file, _)| file)
    }
}

fn is_automatic(variable_file: &Path) -> bool {
    variable_file.file_name().is_some_and(|name| name.to_string_lossy().contains(".auto.tfvars"))
}

fn unknown(name: &str) -> String {
    if name.contains(' ') {
        format!("{name}, which scalesim cannot evaluate")
    } else {
        format!("`{name}`, whose value is not in the files")
    }
}

/// The ways to give an unknown value. `key` is where the policy has it.
fn remedy(name: &str, key: Option<String>) -> String {
    match key {
        _ if name.starts_with("var.") => format!("add `--set policy.{name}=VALUE` or a `.tfvars` file, or {GIVE_JSON}"),
        Some(key) => format!("add `--set '{key}=VALUE'`, or {GIVE_JSON}"),
        None => GIVE_JSON.into(),
    }
}

/// If a reader's error is at a value of `tree` that only Terraform could know, returns an error that says so.
pub(crate) fn explain(error: Error, tree: &ConfigNode) -> Error {
    let found = tree.scalars().into_iter().find_map(|(path, node)| {
        let name = Placeholder::within(node.text_at(&[])?)?.name;
        error.is_at(&node.place).then_some((path, node, name))
    });
    let Some((path, node, name)) = found else { return error };
    node.place.error(format!("this depends on {}", unknown(&name))).remedy(remedy(&name, Some(key_of("policy", &path))))
}
