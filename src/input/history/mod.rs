//! Reads a history: one export with a column for each role, or a file for each role.

mod column;
mod consistency;
mod matching;
mod names;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::trace::export::{Export, extent};
use super::trace::flags::read_with_flags;
use crate::error::{Diagnostic, Error, Result, WithNotes, listed};
use crate::history::role::Role;
use crate::history::{History, window};
use crate::statistics::median;
use crate::units::{Span, grouped};
use column::Grid;
pub(crate) use matching::Mapping;
use matching::{Candidate, Matched};

pub(super) const MIN_ROWS: i64 = 10;
/// Six weeks at 15 s, or nearly six months at one minute.
pub(super) const MAX_ROWS: i64 = 250_000;

/// The files of a history, and how to read them.
#[derive(Default)]
pub(crate) struct HistoryFiles {
    pub paths: Vec<PathBuf>,
    pub mappings: Vec<Mapping>,
    /// The keys of a trace, which apply to every file.
    pub keys: Vec<(&'static str, String)>,
}

impl HistoryFiles {
    pub fn read(&self) -> Result<WithNotes<History>> {
        let exports = self.exports()?;
        let Matched { roles, unused } = matching::match_roles(&exports, &self.mappings)?;
        let (load, grid) = grid(&roles, &unused)?;
        let (mut columns, mut matches) = (BTreeMap::new(), Vec::new());
        // A source that counts the step after each time, as CloudWatch does, also averages over that step.
        let rates_lag = if load.export.counts_ahead(load.series[0]) { grid.step } else { 0 };
        for (&role, candidate) in &roles {
            let first = grid.first - if role.is_gauge() { 0 } else { rates_lag };
            let column = column::read(role, &roles, Grid { first, ..grid })?;
            let unit = column.unit.map_or(String::new(), |unit| format!(" ({unit})"));
            matches.push(format!("{} = `{}`{unit}", role.name(), candidate.name));
            columns.insert(role, column.values);
        }
        load.export.fill_gaps(columns.entry(Role::Load).or_default())?;
        let step = Span::of_nanos(1000 * grid.step);
        let start = Timestamp::from_microsecond(grid.first).ok().filter(|_| load.export.is_dated);
        let mut history = History { start, first_row: 0, step, window: step, columns };
        zero_missing_errors(&mut history);
        history.columns.retain(|role, values| *role == Role::Load || values.iter().any(|value| !value.is_nan()));
        refuse_if_empty(&history)?;
        consistency::refuse_more_errors_than_requests(&history)?;
        let how = set_window(&mut history, load);

        let mut notes =
            vec![Diagnostic::Fact(describe(&history, how)), Diagnostic::Fact(format!("roles: {}", matches.join(", ")))];
        notes.extend((!unused.is_empty()).then(|| Diagnostic::Fact(format!("not used: {}", listed(&unused)))));
        notes.extend(exports.iter().flat_map(|(_, export)| &export.warnings).cloned().map(Diagnostic::Warning));
        notes.extend(consistency::drop_totals(&mut history));
        let mut of_other_files = roles.iter().filter(|(_, it)| !std::ptr::eq(it.export, load.export));
        notes.extend(of_other_files.find_map(|(&role, it)| consistency::shift_warning(&history, role, &it.name)));
        Ok(WithNotes { value: history, notes })
    }

    /// The files that are listed or mapped.
    pub fn all_paths(&self) -> Vec<PathBuf> {
        let mut paths = self.paths.clone();
        for path in self.mappings.iter().map(|mapping| Path::new(&mapping.source)).filter(|path| path.is_file()) {
            paths.extend((!paths.iter().any(|known| known == path)).then(|| path.to_owned()));
        }
        paths
    }

    fn exports(&self) -> Result<Vec<(PathBuf, Export)>> {
        let read = |path: PathBuf| Ok((path.clone(), read_with_flags(&path, &self.keys, Export::read)?.value));
        let exports = self.all_paths().into_iter().map(read).collect::<Result<Vec<_>>>()?;
        if let Some((_, empty)) = exports.iter().find(|(_, export)| export.series.is_empty()) {
            return Err(Error::new(format!("{} has too few values", empty.name())).remedy("export a longer time range"));
        }
        Ok(exports)
    }
}

/// The load, and a grid at the load's step over the time that also has a replica count.
fn grid<'a>(roles: &'a BTreeMap<Role, Candidate<'a>>, unused: &[String]) -> Result<(&'a Candidate<'a>, Grid)> {
    let others =
        if unused.is_empty() { String::new() } else { format!("; the columns with no role are {}", listed(unused)) };
    let Some(load) = roles.get(&Role::Load) else {
        let why = if roles.contains_key(&Role::Users) { ", which a number of `users` cannot replace" } else { "" };
        return Err(Error::new(format!("the history has no `load`{why}"))
            .remedy(format!("name the arrivals per second with `--map load=COLUMN`{others}")));
    };
    let Some(count) = Role::COUNTS.iter().find_map(|role| roles.get(role)) else {
        return Err(Error::new("the history has no count of replicas")
            .remedy(format!("name one with `--map replicas=COLUMN`, or `desired` or `ready`{others}")));
    };
    let times = |candidate: &Candidate<'_>| extent(candidate.series.iter().copied());
    let (step, loads, counts) = (load.series[0].step, times(load), times(count));
    let on_grid = |at: i64| loads.start + (at - loads.start + step / 2).div_euclid(step) * step;
    let shared = on_grid(loads.start.max(counts.start))..loads.end.min(counts.end);
    if shared.is_empty() {
        let cause = format!("`{}` and `{}` have no time in common", load.name, count.name);
        return Err(Error::new(cause).remedy("export them over the same range"));
    }
    let kept = load.export.slice(shared)?;
    let first = on_grid(kept.start);
    match (kept.end - first + step / 2) / step {
        rows @ ..MIN_ROWS => Err(Error::new(format!("the history has {rows} rows, and needs {MIN_ROWS}"))
            .remedy("export a longer time range")),
        rows if rows > MAX_ROWS || kept.end - first > Span::LONGEST.nanos() / 1000 => {
            Err(Error::new(format!("the history is over the limit of {} rows or ten years", grouped(MAX_ROWS as f64)))
                .remedy("look for a stray date, cut it with `--from` and `--until`, or export a longer step"))
        }
        rows => Ok((load, Grid { first, step, rows: rows as usize })),
    }
}

/// Sets missing errors to zero in the rows that have a load, since a query for errors returns nothing while there are none.
fn zero_missing_errors(history: &mut History) {
    let load = history.load().to_vec();
    for (_, errors) in history.columns.iter_mut().filter(|(role, _)| matches!(role, Role::Errors | Role::ErrorRate)) {
        errors.iter_mut().zip(&load).filter(|(it, load)| it.is_nan() && !load.is_nan()).for_each(|(it, _)| *it = 0.0);
    }
}

fn refuse_if_empty(history: &History) -> Result<()> {
    let rows = history.load().iter().zip(history.serving().1);
    match rows.filter(|&(&load, &count)| load > 0.0 && count > 0.0).count() as i64 {
        ..MIN_ROWS => {
            Err(Error::new(format!("the history has fewer than {MIN_ROWS} rows with both load and replicas"))
                .remedy("check its roles, or export a time in which the service was in use"))
        }
        _ => Ok(()),
    }
}

/// Sets the time that the history's rates were averaged over, and says where it came from.
fn set_window(history: &mut History, load: &Candidate<'_>) -> &'static str {
    let in_column = history.columns.remove(&Role::Window).and_then(median).map(Span::nearest);
    let averaged = [Role::Load, Role::Cpu, Role::CpuCores, Role::CpuPerReplica, Role::LatencyMean];
    let detected = || window::detect(&Vec::from_iter(averaged.iter().filter_map(|&role| history.get(role))));
    let (window, how) = (load.export.window().map(|window| (window, "as given")))
        .or(in_column.map(|window| (window, "as its column says")))
        .or_else(|| Some((history.step * detected()? as i64, "as their noise shows")))
        .or_else(|| Some((load.series[0].query_range()?, "as the query says")))
        .unwrap_or((history.step, "unless `--window` says otherwise"));
    history.window = window.max(history.step);
    how
}

fn describe(history: &History, how: &str) -> String {
    let missing =
        history.load().iter().zip(history.asked().1).filter(|(load, count)| (*load + *count).is_nan()).count();
    format!(
        "history: {}{}, step {}, {}; rates are means over {}, {how}",
        history.span(),
        history.start.map_or(String::new(), |start| format!(" from {start}")),
        history.step,
        if missing == 0 { "no gaps".into() } else { format!("{missing} rows missing") },
        history.window
    )
}
