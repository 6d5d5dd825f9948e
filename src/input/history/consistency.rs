//! Finds columns of a history that contradict the others, which is a sign of a wrong unit or time zone.

use crate::error::{Diagnostic, Error, Result};
use crate::history::History;
use crate::history::role::Role;
use crate::statistics::mean;
use crate::units::Span;

pub(super) fn refuse_more_errors_than_requests(history: &History) -> Result<()> {
    let rows = history.get(Role::Errors).unwrap_or(&[]).iter().zip(history.load()).filter(|(errors, _)| **errors > 0.0);
    let excessive = rows.clone().filter(|&(errors, load)| *errors > 2.0 * load).count();
    if excessive >= 3 && 4 * excessive > rows.count() {
        return Err(Error::new("the history often has more `errors` than `load`")
            .remedy("give the two in the same unit, or say in their headings what each is, such as `per minute`"));
    }
    Ok(())
}

/// A warning if a column that grows with the load follows it much better when it is moved by whole half-hours.
pub(super) fn shift_warning(history: &History, role: Role, name: &str) -> Option<Diagnostic> {
    const HALF_HOUR: Span = Span::of_seconds(1800);
    let column = history.get(role).filter(|_| role == Role::CpuCores || Role::COUNTS.contains(&role))?;
    let unexplained = |half_hours: i64| {
        let rows = history.rows_in(HALF_HOUR * half_hours.abs());
        let [early, late] = if half_hours < 0 { [column, history.load()] } else { [history.load(), column] };
        Some(1.0 - correlation(early, late.get(rows..).filter(|rest| rest.len() > rows)?)?)
    };
    let (half_hours, least) =
        (-23..=24).filter_map(|it| Some((it, unexplained(it)?))).min_by(|a, b| a.1.total_cmp(&b.1))?;
    // A count trails a falling load by its scale-down window, which may be half an hour.
    (half_hours.abs() >= 2 && least < 0.2 && least < 0.5 * unexplained(0)?).then(|| {
        Diagnostic::Warning(format!(
            "`{name}` follows the load best if it is {} {}; if its times are local, give `--time-zone`",
            HALF_HOUR * half_hours.abs(),
            if half_hours < 0 { "later" } else { "earlier" }
        ))
    })
}

/// Pearson's correlation, over the rows that both columns have.
fn correlation(a: &[f64], b: &[f64]) -> Option<f64> {
    let of = |term: fn(f64, f64) -> f64| {
        mean(a.iter().zip(b).filter(|(a, b)| !(*a + *b).is_nan()).map(|(&a, &b)| term(a, b)))
    };
    let (mean_a, mean_b) = (of(|a, _| a)?, of(|_, b| b)?);
    let spread = ((of(|a, _| a * a)? - mean_a.powi(2)) * (of(|_, b| b * b)? - mean_b.powi(2))).sqrt();
    // The spread of a constant column is rounding error.
    Some((of(|a, b| a * b)? - mean_a * mean_b) / spread).filter(|_| spread > 1e-6 * (mean_a * mean_b).abs())
}

/// Drops the resource requests and limits that correlate with the replica count, since they are totals and not per replica.
pub(super) fn drop_totals(history: &mut History) -> Vec<Diagnostic> {
    let is_total = |role: &Role| history.get(*role).and_then(|it| correlation(it, history.existing().1)) > Some(0.9);
    let totals = Vec::from_iter([Role::CpuRequest, Role::CpuLimit, Role::MemoryRequest].into_iter().filter(is_total));
    history.columns.retain(|role, _| !totals.contains(role));
    let note = |role: &Role| {
        Diagnostic::Warning(format!(
            "`{}` changes with the replica count, so it is not a value per replica, and is not used",
            role.name()
        ))
    };
    totals.iter().map(note).collect()
}
