//! Turns the series that have a role into one column, in the role's unit and on the history's grid of times.

use std::collections::BTreeMap;

use super::matching::Candidate;
use super::names::stated_unit;
use crate::error::{Error, Result};
use crate::history::role::Role;
use crate::input::trace::export::Series;
use crate::input::trace::heading::total_among_parts;
use crate::scenario::MAX_REPLICAS;
use crate::statistics::{mean, median, quantile};

/// Evenly spaced times, in microseconds.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub first: i64,
    pub step: i64,
    pub rows: usize,
}

pub(super) struct Column {
    /// The values, with NaN for those that are missing.
    pub values: Vec<f64>,
    /// The name of the unit in which the file's values were read, if one was stated or inferred.
    pub unit: Option<&'static str>,
}

/// Reads the column of one of the `roles`, which include the load.
pub(super) fn read(role: Role, roles: &BTreeMap<Role, Candidate<'_>>, grid: Grid) -> Result<Column> {
    let (candidate, load) = (&roles[&role], &roles[&Role::Load]);
    if let Some(error) = candidate.series.iter().find_map(|series| series.error.clone()) {
        return Err(error);
    }
    refuse_total_among_parts(role, candidate)?;
    let (first, export) = (candidate.series[0], candidate.export);
    if role == Role::Cpu && first.is_in_cores() {
        let name = &candidate.name;
        return Err(Error::new(format!("`{name}` is in cores, and may be those of one replica or of all"))
            .remedy(format!("add `--map cpu_per_replica={name}` or `--map cpu_cores={name}`")));
    }
    let is_time =
        matches!(role, Role::LatencyMean | Role::LatencyP50 | Role::LatencyP99 | Role::ColdStart | Role::Window);
    if is_time && first.is_in_cores() {
        return Err(Error::new(format!(
            "`{}` has times that end in `m`, which is read as thousandths",
            candidate.name
        ))
        .remedy("write them like `2min`, `120s` or `500ms`"));
    }
    let of_requests = |series: &Series| match std::ptr::eq(export, load.export) {
        true => export.with_default_kind_of(series, load.series[0]),
        false => series.clone(),
    };
    let in_role_units = |series: &Series| match role {
        Role::Load | Role::Errors => export.per_second(&of_requests(series)),
        Role::CpuCores if series.heading.contains("seconds_total") && !series.heading.contains('(') => {
            series.growth_per_second()
        }
        _ => series.clone(),
    };
    let parts = Vec::from_iter(candidate.series.iter().map(|series| resampled(&in_role_units(series), role, grid)));
    let combined = |row: usize| {
        let known = parts.iter().map(|part| part[row]).filter(|value| !value.is_nan());
        if role.is_total() { known.reduce(|sum, value| sum + value) } else { mean(known) }.unwrap_or(f64::NAN)
    };
    let mut values = Vec::from_iter((0..grid.rows).map(combined));
    let unit = match role {
        Role::Load | Role::Errors => Some((export.value_kind_name(&of_requests(first)), 1.0)),
        _ if first.is_in_base_units() => None,
        _ => match stated_unit(&candidate.name, role).or_else(|| stated_unit(&first.heading, role)) {
            None => unstated_unit(role, &values, roles)?,
            stated => stated,
        },
    };
    values.iter_mut().for_each(|value| *value *= unit.map_or(1.0, |(_, factor)| factor));
    let most = if Role::COUNTS.contains(&role) { f64::from(MAX_REPLICAS) } else { 1e15 };
    if let Some(value) = values.iter().find(|&&value| value > most) {
        let cause = format!(
            "`{}` reaches {value:e}, which is over the limit of {most:e} for `{}`",
            candidate.name,
            role.name()
        );
        return Err(Error::new(cause)
            .remedy(format!("correct it, or choose another column with `--map {}=COLUMN`", role.name())));
    }
    Ok(Column { values, unit: unit.map(|(name, _)| name) })
}

fn refuse_total_among_parts(role: Role, candidate: &Candidate<'_>) -> Result<()> {
    let total = |name: fn(&Series) -> &String| total_among_parts(candidate.series.iter().map(|&series| name(series)));
    let (total, flag) = match (total(|series| &series.label), total(|series| &series.heading)) {
        _ if !role.is_total() => return Ok(()),
        (Some(label), _) => (label, "--series NAME".into()),
        (None, Some(heading)) => (heading, format!("--map {}=COLUMN", role.name())),
        (None, None) => return Ok(()),
    };
    let file = candidate.export.name();
    Err(Error::new(format!("`{total}` in {file} looks like the sum of the others, and would count them twice"))
        .remedy(format!("name it alone with `{flag}`")))
}

/// The unit of values that are too large to be in the role's own, where only one is likely.
fn unstated_unit(
    role: Role,
    values: &[f64],
    roles: &BTreeMap<Role, Candidate<'_>>,
) -> Result<Option<(&'static str, f64)>> {
    let (name, has) = (&roles[&role].name, |other| roles.contains_key(&other));
    // A latency of minutes is plausible behind a backlog, and as the tail of a plausible mean or median.
    let may_be_long =
        has(Role::Backlog) || (role == Role::LatencyP99 && (has(Role::LatencyMean) || has(Role::LatencyP50)));
    let (usual, most) =
        (median(values.iter().copied()).unwrap_or(0.0), quantile(values.iter().copied(), 1.0).unwrap_or(0.0));
    match role {
        Role::Cpu if usual > 5.0 => Ok(Some(("percent", 0.01))),
        Role::ErrorRate if most > 1.01 => Err(Error::new(format!("`{name}` reaches {most}, so it is not a share"))
            .remedy(format!("put `%` in its heading or, if it is per second, add `--map errors={name}`"))),
        Role::LatencyMean | Role::LatencyP50 | Role::LatencyP99 if usual >= 30.0 && !may_be_long => {
            Err(Error::new(format!("`{name}` is usually {usual}, and may be in seconds or in milliseconds"))
                .remedy("put `(s)` or `(ms)` in its heading"))
        }
        _ => Ok(None),
    }
}

/// A series' value at each time of the grid: the nearest point's, or the mean over the step for a finer series of rates.
fn resampled(Series { points, step, .. }: &Series, role: Role, grid: Grid) -> Vec<f64> {
    let is_averaged = !role.is_gauge() && 3 * step < 2 * grid.step;
    let value_at = |at: i64| {
        let passed = |time: i64| points.partition_point(|point| point.0 <= time);
        if is_averaged {
            return mean(points[passed(at - grid.step + step / 2)..passed(at + step / 2)].iter().map(|point| point.1));
        }
        let near = &points[passed(at - step / 2 - 1)..passed(at + step / 2)];
        near.iter().min_by_key(|point| (point.0 - at).abs()).map(|point| point.1)
    };
    (0..grid.rows as i64).map(|row| value_at(grid.first + row * grid.step).unwrap_or(f64::NAN)).collect()
}
