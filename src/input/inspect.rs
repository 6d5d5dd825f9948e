//! Reads one file on its own, and works out whether it is a trace, a policy or a scenario.

use std::path::Path;
use std::sync::Arc;

use super::doc::file;
use super::doc::names::{FileArg, STANDARD_INPUT, stem};
use super::doc::node::ConfigNode;
use super::doc::overrides::Override;
use super::manifests::{self, is_platform_file, terraform};
use super::platforms::unmodelled;
use super::policy::PolicyFile;
use super::scenario::ScenarioFile;
use super::trace::flags::read_with_flags;
use super::trace::{Trace, Traces, is_json};
use crate::error::{Diagnostic, Result, SourceSpan, WithNotes};
use crate::policy::Policy;
use crate::scenario::Scenario;

pub(crate) enum Inspection {
    Trace(Arc<Trace>),
    Policy(Box<Policy>),
    Scenario(Box<Scenario>),
}

/// Detects a file's kind and reads it. `trace_keys` are the trace options that a scenario would give in `[[load]]`.
pub(crate) fn inspect(
    file: &FileArg,
    trace_keys: &[(&str, String)],
    overrides: &[Override],
) -> Result<WithNotes<Inspection>> {
    let path = &file.path;
    let is_toml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    let read_head = || Ok(SourceSpan::whole(path.display(), 1, file::head(path, file::open(path)?, 1 << 16)?));
    let may_be_a_trace = !is_toml && !manifests::is_project(file) && path != STANDARD_INPUT;
    if let Some(head) =
        may_be_a_trace.then(read_head).transpose()?.filter(|head| !terraform::is_json(&head.source.text))
        && (!is_platform_file(&head) || !trace_keys.is_empty() || is_json(&head.source.text))
    {
        let may_be_a_policy = trace_keys.is_empty() && !is_json(&head.source.text);
        let explain = |error| unmodelled::error(&head).filter(|_| may_be_a_policy).unwrap_or(error);
        return Ok(with_unused(
            trace(path, trace_keys).map_err(explain)?.map(Inspection::Trace),
            overrides.first().map(|_| "set"),
        ));
    }
    Ok(with_unused(settings(file, is_toml, overrides)?, trace_keys.iter().map(|(key, _)| *key)))
}

/// Adds a warning for each flag that does not apply to this kind of file.
fn with_unused<'a>(mut read: WithNotes<Inspection>, flags: impl IntoIterator<Item = &'a str>) -> WithNotes<Inspection> {
    let kind = if matches!(read.value, Inspection::Trace(_)) { "a trace" } else { "a scenario or a policy" };
    let warning = |flag: &str| Diagnostic::Warning(format!("`--{}` has no effect on {kind}", flag.replace('_', "-")));
    read.notes.extend(flags.into_iter().map(warning));
    read
}

/// Reads a scenario or a policy.
fn settings(file: &FileArg, is_toml: bool, overrides: &[Override]) -> Result<WithNotes<Inspection>> {
    let path = &file.path;
    let root = is_toml.then(|| ConfigNode::from_toml(&file::read(path)?)).transpose()?;
    let describes_a_service =
        |table: &ConfigNode| ["load", "base", "calls"].into_iter().any(|key| table.get(key).is_some());
    let services = root.iter().flat_map(|root| root.entries_of("service"));
    if root.iter().chain(services.map(|entry| &entry.value)).any(describes_a_service) {
        return Ok(ScenarioFile::open(path, stem(path))?.read(overrides)?.map(|it| Inspection::Scenario(it.into())));
    }
    Ok(PolicyFile::open(file, stem(path))?.read(overrides)?.map(|it| Inspection::Policy(it.into())))
}

/// Reads a trace whose options (`keys`) come from command-line flags.
pub(super) fn trace(path: &Path, keys: &[(&str, String)]) -> Result<WithNotes<Arc<Trace>>> {
    read_with_flags(path, keys, |table| Traces::default().read(table, Path::new("")))
}
