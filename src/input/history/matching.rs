//! Decides which series of some exports have which role.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::names::role_of;
use crate::error::{Error, Result, listed, suggest};
use crate::history::role::Role;
use crate::input::doc::names::stem;
use crate::input::trace::export::{Export, Series};

/// One `--map ROLE=COLUMN|FILE`. With nothing after the `=`, no column has the role.
#[derive(Clone)]
pub(crate) struct Mapping {
    pub role: Role,
    pub source: String,
}

impl FromStr for Mapping {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, source) = text.split_once('=').ok_or("write ROLE=COLUMN or ROLE=FILE, such as load=rps")?;
        Ok(Self { role: Role::named(name)?, source: source.trim().into() })
    }
}

/// Series that together may have a role: a column, the rows of one label, or a whole file.
#[derive(Clone)]
pub(super) struct Candidate<'a> {
    pub name: String,
    pub export: &'a Export,
    pub series: Vec<&'a Series>,
}

impl Candidate<'_> {
    fn overlaps(&self, other: &Self) -> bool {
        self.series.iter().any(|&ours| other.series.iter().any(|&theirs| std::ptr::eq(ours, theirs)))
    }
}

pub(super) struct Matched<'a> {
    pub roles: BTreeMap<Role, Candidate<'a>>,
    /// The names of the columns that have no role.
    pub unused: Vec<String>,
}

pub(super) fn match_roles<'a>(exports: &'a [(PathBuf, Export)], mappings: &[Mapping]) -> Result<Matched<'a>> {
    let candidates = Vec::from_iter(exports.iter().flat_map(|(path, export)| candidates(path, export)));
    let mut roles = BTreeMap::new();
    for mapping in mappings.iter().filter(|mapping| !mapping.source.is_empty()) {
        roles.insert(mapping.role, mapped(mapping, exports, &candidates)?);
    }
    let is_free = |candidate: &Candidate<'_>, roles: &BTreeMap<Role, Candidate<'_>>| {
        !roles.values().any(|taken| taken.overlaps(candidate))
    };
    for (name, role) in Role::NAMED.into_iter().filter(|(_, role)| mappings.iter().all(|it| it.role != *role)) {
        let fitting = candidates.iter().filter(|candidate| is_free(candidate, &roles));
        let fitting =
            Vec::from_iter(fitting.filter_map(|it| Some((role_of(&it.name).filter(|it| it.0 == role)?.1, it))));
        let Some(&(closest, best)) = fitting.iter().min_by_key(|(looseness, _)| *looseness) else { continue };
        // Names with unknown words may be about anything, so they all tie.
        let ties = |looseness: usize| looseness == closest || closest > 1;
        if let Some((_, rival)) = fitting.iter().find(|(looseness, it)| ties(*looseness) && !it.overlaps(best)) {
            let cause = format!("both `{}` and `{}` could be the history's `{name}`", best.name, rival.name);
            return Err(Error::new(cause)
                .remedy(format!("choose one with `--map {name}=COLUMN`, or neither with `--map {name}=`")));
        }
        roles.insert(role, best.clone());
    }
    let mut unused: Vec<&Candidate<'_>> = Vec::new();
    for candidate in candidates.iter().filter(|candidate| is_free(candidate, &roles)) {
        unused.extend((!unused.iter().any(|it| it.overlaps(candidate))).then_some(candidate));
    }
    Ok(Matched { unused: unused.iter().map(|it| it.name.clone()).collect(), roles })
}

fn whole_file<'a>(path: &Path, export: &'a Export) -> Candidate<'a> {
    Candidate { name: stem(path), export, series: export.series.iter().collect() }
}

/// A file's columns, or its labels if they name the roles. If none of them names a role, the file's own name may.
fn candidates<'a>(path: &Path, export: &'a Export) -> Vec<Candidate<'a>> {
    let grouped = |name: fn(&Series) -> &String| {
        let mut groups: Vec<Candidate<'a>> = Vec::new();
        for series in &export.series {
            match groups.iter_mut().find(|group| group.name == *name(series)) {
                Some(group) => group.series.push(series),
                None => groups.push(Candidate { name: name(series).clone(), export, series: vec![series] }),
            }
        }
        groups
    };
    let has_role = |candidate: &Candidate<'_>| role_of(&candidate.name).is_some();
    let (columns, labels) = (grouped(|series| &series.heading), grouped(|series| &series.label));
    let is_stacked = columns.len() == 1 && labels.len() > 1 && !has_role(&columns[0]) && labels.iter().any(has_role);
    let mut candidates = if is_stacked { labels } else { columns };
    let (file, roles) =
        (whole_file(path, export), Vec::from_iter(candidates.iter().map(|it| role_of(&it.name).map(|it| it.0))));
    // The series of one query all suggest the same role, which the file's name then overrules or confirms.
    let is_one_query = roles.iter().all(|role| *role == roles[0]);
    let is_exact = |candidate: &Candidate<'_>| role_of(&candidate.name).is_some_and(|(_, looseness)| looseness == 0);
    if is_one_query && has_role(&file) && (is_exact(&file) || !candidates.iter().any(is_exact)) {
        candidates = vec![file];
    }
    candidates
}

fn mapped<'a>(
    mapping: &Mapping,
    exports: &'a [(PathBuf, Export)],
    candidates: &[Candidate<'a>],
) -> Result<Candidate<'a>> {
    let source = &mapping.source;
    if let Some((path, export)) = exports.iter().find(|(path, _)| path == Path::new(source)) {
        return Ok(whole_file(path, export));
    }
    let of_export = |(_, export): &'a (PathBuf, Export)| {
        let is_named =
            |series: &&Series| [&series.heading, &series.label].iter().any(|it| it.eq_ignore_ascii_case(source));
        let series = Vec::from_iter(export.series.iter().filter(is_named));
        (!series.is_empty()).then(|| Candidate { name: source.clone(), export, series })
    };
    let mut found = Vec::from_iter(exports.iter().filter_map(of_export));
    if found.is_empty() {
        found.extend(candidates.iter().filter(|it| it.name.eq_ignore_ascii_case(source)).cloned());
    }
    match found.len() {
        1 => Ok(found.swap_remove(0)),
        0 => {
            let names = Vec::from_iter(candidates.iter().map(|candidate| candidate.name.as_str()));
            Err(Error::new(format!("the history has no column of numbers or file `{source}`"))
                .remedy(suggest(source, &names)))
        }
        _ => {
            let files = listed(&Vec::from_iter(found.iter().map(|candidate| candidate.export.name())));
            Err(Error::new(format!("`{source}` is in {files}")).remedy("map the role to one of the files"))
        }
    }
}
