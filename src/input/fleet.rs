//! Finds the scenarios and the pulled histories in the files and folders that `review` and `serve` are given.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::doc::file;
use super::doc::names::{path_within, stem};
use super::doc::node::ConfigNode;
use crate::error::{Diagnostic, Error, Result, WithNotes};

const MAX_SERVICES: usize = 1000;
const MAX_DEPTH: usize = 6;
/// The name under which `init` and `calibrate` save a scenario. Its folder is that of one service.
const OWN_SCENARIO: &str = "scenario.toml";

/// The folder, among the results of a review, that has the scenarios which it has calibrated.
pub(crate) const CALIBRATED: &str = "calibrated";

pub(crate) struct Member {
    pub name: String,
    pub source: Source,
}

pub(crate) enum Source {
    Scenario(PathBuf),
    /// A folder that `pull` wrote for one HPA.
    Pulled(PathBuf),
}

impl Source {
    fn path(&self) -> &Path {
        let (Self::Scenario(path) | Self::Pulled(path)) = self;
        path
    }
}

/// What a folder is searched for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    /// Each service once, whether it has a scenario or only a history.
    Services,
    Scenarios,
}

/// Each service once, with a name of its own.
pub(crate) fn services(paths: &[PathBuf]) -> Result<WithNotes<Vec<Member>>> {
    find(paths, Wanted::Services)
}

/// Every scenario with its name, also those that are variants or parts of others.
pub(crate) fn scenarios(paths: &[PathBuf]) -> Result<Vec<(String, PathBuf)>> {
    Ok(find(paths, Wanted::Scenarios)?.value.into_iter().map(|it| (it.name, it.source.path().into())).collect())
}

fn find(paths: &[PathBuf], wanted: Wanted) -> Result<WithNotes<Vec<Member>>> {
    let (mut sources, mut notes) = (Vec::new(), Vec::new());
    for path in paths {
        let mut found = Vec::new();
        match path.is_dir() {
            true => search(path, wanted, 0, &mut found)?,
            false => found.push((Source::Scenario(path.clone()), Links::default())),
        }
        if found.is_empty() {
            let (what, remedy) = match wanted {
                Wanted::Services => (
                    "scenario or history",
                    "give scenario files, folders that hold them, or the folder that `scalesim pull` wrote",
                ),
                Wanted::Scenarios => {
                    ("scenario", "make one with `scalesim init`, or from a history with `scalesim calibrate`")
                }
            };
            return Err(Error::new(format!("there is no {what} in {}", path.display())).remedy(remedy));
        }
        if wanted == Wanted::Services && found.len() > 1 {
            found = without_parts_of_others(found, &mut notes);
        }
        sources.extend(found.into_iter().map(|(source, _)| source));
    }
    let mut seen = BTreeSet::new();
    sources.retain(|source| seen.insert(real(source.path())));
    let members = names(&sources).into_iter().zip(sources).map(|(name, source)| Member { name, source });
    Ok(WithNotes { value: members.collect(), notes })
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn tree(path: &Path) -> Option<ConfigNode> {
    ConfigNode::from_toml(&file::read(path).ok()?).ok()
}

fn search(folder: &Path, wanted: Wanted, depth: usize, found: &mut Vec<(Source, Links)>) -> Result<()> {
    let has = |name: &str| folder.join(name).is_file();
    let scenario = |path: PathBuf, root: Option<ConfigNode>| {
        let links = root.map(|root| Links::of(&root, folder)).unwrap_or_default();
        (Source::Scenario(path), links)
    };
    if wanted == Wanted::Services && has(OWN_SCENARIO) {
        let path = folder.join(OWN_SCENARIO);
        let root = tree(&path);
        found.push(scenario(path, root));
    } else if wanted == Wanted::Services && has("history.csv") && (has("hpa.yaml") || has("queries.json")) {
        found.push((Source::Pulled(folder.into()), Links::default()));
    } else if depth == 0 || has(OWN_SCENARIO) || (depth <= MAX_DEPTH && !has(".scalesim-files")) {
        for path in file::list(folder)?.into_iter().filter(|path| !(path.ends_with(CALIBRATED) && has("review.csv"))) {
            if path.is_dir() {
                search(&path, wanted, depth + 1, found)?;
            } else if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")) {
                // A file that cannot be read counts, so that the review lists it and does not silently leave a service out.
                let root = tree(&path);
                if root.as_ref().is_none_or(is_scenario) {
                    found.push(scenario(path, root));
                }
            }
        }
    }
    match found.len() {
        ..=MAX_SERVICES => Ok(()),
        _ => Err(Error::new(format!("there are over {MAX_SERVICES} services")).remedy("give fewer at a time")),
    }
}

fn is_scenario(root: &ConfigNode) -> bool {
    let describes_one = |table: &ConfigNode| ["load", "workload", "base"].iter().any(|key| table.get(key).is_some());
    describes_one(root) || service_tables(root).any(describes_one)
}

fn service_tables(root: &ConfigNode) -> impl Iterator<Item = &ConfigNode> {
    root.entries_of("service").iter().map(|entry| &entry.value)
}

/// How a scenario is linked to other files.
#[derive(Default)]
struct Links {
    has_policies: bool,
    base: Option<PathBuf>,
    bases_of_services: Vec<PathBuf>,
}

impl Links {
    fn of(root: &ConfigNode, folder: &Path) -> Self {
        let base = |table: &ConfigNode| Some(real(&path_within(folder, table.text_at(&["base"])?)));
        Self {
            has_policies: root.get("policies").is_some(),
            base: base(root),
            bases_of_services: service_tables(root).filter_map(base).collect(),
        }
    }
}

/// Leaves out the scenarios that would count a service's cost a second time.
fn without_parts_of_others(found: Vec<(Source, Links)>, notes: &mut Vec<Diagnostic>) -> Vec<(Source, Links)> {
    let all = Vec::from_iter(found.iter().map(|(source, links)| (source.path(), real(source.path()), links)));
    let reason = |own: &PathBuf, links: &Links| {
        all.iter().find_map(|(given, other, others)| {
            let relation = match () {
                _ if others.bases_of_services.contains(own) => "is a service of",
                _ if links.base.as_ref() == Some(other) && !links.has_policies && others.has_policies => {
                    "is a variant of"
                }
                _ if others.base.as_ref() == Some(own) && !links.has_policies && others.has_policies => {
                    "is the base of"
                }
                _ => return None,
            };
            Some(format!("{relation} {}", given.display()))
        })
    };
    let note = |(given, own, links): &(&Path, PathBuf, &Links)| {
        Some(Diagnostic::Fact(format!("{} {}, and is not reviewed by itself", given.display(), reason(own, links)?)))
    };
    let left_out = Vec::from_iter(all.iter().map(note));
    let kept = found.into_iter().zip(&left_out).filter(|(_, note)| note.is_none()).map(|(it, _)| it).collect();
    notes.extend(left_out.into_iter().flatten());
    kept
}

/// A service is named after its file or its folder, and after the folders above if that is not enough.
fn names(sources: &[Source]) -> Vec<String> {
    let parts = |source: &Source| {
        let path = real(source.path());
        let folder = if matches!(source, Source::Pulled(_)) { Some(&*path) } else { path.parent() };
        let folders = folder.into_iter().flatten().rev().map(|name| name.to_string_lossy().into_owned());
        let file = (matches!(source, Source::Scenario(_)) && !path.ends_with(OWN_SCENARIO)).then(|| stem(&path));
        // `pull` suggests a folder `fit` within that of each service.
        Vec::from_iter(file.into_iter().chain(folders.skip_while(|name| name == "fit")))
    };
    let all = Vec::from_iter(sources.iter().map(parts));
    let name = |(index, own): (usize, &Vec<String>)| {
        let is_unique = |&count: &usize| all.iter().filter(|other| other.get(..count) == own.get(..count)).count() == 1;
        match (1..=own.len()).find(is_unique) {
            Some(count) => Vec::from_iter(own[..count].iter().rev().map(String::as_str)).join("/"),
            None => sources[index].path().display().to_string(),
        }
    };
    all.iter().enumerate().map(name).collect()
}
