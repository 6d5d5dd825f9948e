//! What a service did, as series on one grid of time. A real service's history comes from its monitoring, and a run can
//! be recorded as one too.

pub(crate) mod role;
pub(crate) mod window;

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;

use crate::statistics::mean;
use crate::units::{Span, Time};
use role::Role;

/// Row `i` is at t = `i * step`. NaN marks a missing value.
#[derive(Clone, Debug)]
pub(crate) struct History {
    /// The calendar time of the first row, if it is known.
    pub start: Option<Timestamp>,
    /// How many earlier rows have been sliced off.
    pub first_row: usize,
    pub step: Span,
    /// A rate or a mean covers this time before its row. Never less than `step`.
    pub window: Span,
    /// Columns of equal length: `load`, at least one count, and any others.
    pub columns: BTreeMap<Role, Vec<f64>>,
}

/// A time in a history, as its owner would look it up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Moment {
    At(Timestamp),
    /// The time since the first row, in a history with no dates.
    After(Span),
}

impl History {
    pub fn rows(&self) -> usize {
        self.load().len()
    }

    pub fn time(&self, row: usize) -> Time {
        Time::ZERO + self.step * row as i64
    }

    /// Each row stands for one step.
    pub fn span(&self) -> Span {
        self.time(self.rows()).since_start()
    }

    /// How many rows cover `span`, rounded up.
    pub fn rows_in(&self, span: Span) -> usize {
        (span.nanos() as u64).div_ceil(self.step.nanos() as u64) as usize
    }

    pub fn window_rows(&self) -> usize {
        self.rows_in(self.window)
    }

    pub fn get(&self, role: Role) -> Option<&[f64]> {
        self.columns.get(&role).map(Vec::as_slice)
    }

    /// The first of `roles` that the history has.
    pub fn first_of(&self, roles: impl IntoIterator<Item = Role>) -> Option<(Role, &[f64])> {
        roles.into_iter().find_map(|role| Some((role, self.get(role)?)))
    }

    pub fn load(&self) -> &[f64] {
        &self.columns[&Role::Load]
    }

    /// The count that is nearest to what the policy asked for.
    pub fn asked(&self) -> (Role, &[f64]) {
        self.first_of(Role::COUNTS).unwrap_or((Role::Desired, &[]))
    }

    /// The count that is nearest to what was paid for.
    pub fn existing(&self) -> (Role, &[f64]) {
        self.first_of([Role::Replicas]).unwrap_or_else(|| self.asked())
    }

    /// The count that is nearest to what took traffic.
    pub fn serving(&self) -> (Role, &[f64]) {
        self.first_of([Role::Ready]).unwrap_or_else(|| self.existing())
    }

    /// The workers that a stream job ran on, or was restarting on. It widens once all of its new workers are ready, and
    /// narrows as soon as it is asked to.
    pub fn widths(&self) -> Vec<f64> {
        let (asked, ready) = (held(self.asked().1), held(self.serving().1));
        let mut width = ready[0];
        let next = |(&asked, &ready): (&f64, &f64)| {
            width = if ready >= asked { asked } else { width.min(ready) };
            width
        };
        asked.iter().zip(&ready).map(next).collect()
    }

    /// Failures per second.
    pub fn errors(&self) -> Option<Vec<f64>> {
        let from_share = || Some(self.get(Role::ErrorRate)?.iter().zip(self.load()).map(|(a, b)| a * b).collect());
        self.get(Role::Errors).map(<[_]>::to_vec).or_else(from_share)
    }

    /// The rows whose instants span the window of `row`, which include the one at its start.
    pub fn window_of(&self, row: usize) -> Range<usize> {
        row.saturating_sub(self.window_rows())..row + 1
    }

    /// A gauge's mean over each row's window, so that it can be set against a rate.
    pub fn averaged(&self, gauge: &[f64]) -> Vec<f64> {
        let over = |rows: &[f64]| mean(rows.windows(2).map(|pair| pair[0].midpoint(pair[1]))).unwrap_or(rows[0]);
        (0..gauge.len()).map(|row| over(&gauge[self.window_of(row)])).collect()
    }

    /// Requests finished per second: the load, less what failed and what the backlog grew by.
    pub fn served(&self) -> Vec<f64> {
        let (errors, backlog) = (self.errors(), self.get(Role::Backlog));
        let known = |value: f64| if value.is_nan() { 0.0 } else { value };
        let growth = |row: usize, backlog: &[f64]| {
            let first = self.window_of(row).start;
            known((backlog[row] - backlog[first]) / (self.time(row) - self.time(first)).seconds())
        };
        let lost =
            |row: usize| errors.as_ref().map_or(0.0, |it| known(it[row])) + backlog.map_or(0.0, |it| growth(row, it));
        self.load().iter().enumerate().map(|(row, load)| load - lost(row).min(*load)).collect()
    }

    /// What each ready replica served per second. NaN where there was none.
    pub fn served_per_replica(&self) -> Vec<f64> {
        let rates =
            self.served().into_iter().zip(self.averaged(self.serving().1)).map(|(served, ready)| served / ready);
        rates.map(|rate| if rate.is_finite() { rate } else { f64::NAN }).collect()
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let columns = self.columns.iter().map(|(&role, column)| (role, column[rows.clone()].to_vec()));
        Self {
            start: self.timestamp(rows.start),
            first_row: self.first_row + rows.start,
            columns: columns.collect(),
            ..*self
        }
    }

    /// Consecutive ranges of about equal length that cover the rows: at most `most`, and none much under `shortest`.
    pub fn blocks(&self, shortest: Span, most: usize) -> Vec<Range<usize>> {
        let (rows, count) = (self.rows(), (self.rows() / self.rows_in(shortest)).clamp(1, most));
        (0..count).map(|block| block * rows / count..(block + 1) * rows / count).collect()
    }

    pub fn timestamp(&self, row: usize) -> Option<Timestamp> {
        Timestamp::from_nanosecond(self.start?.as_nanosecond() + i128::from(self.time(row).since_start().nanos())).ok()
    }

    pub fn moment(&self, row: usize) -> Moment {
        self.timestamp(row).map_or(Moment::After(self.step * (self.first_row + row) as i64), Moment::At)
    }

    /// This history on the rows of `other`, each from the row that is nearest in time. Rows that it does not cover are
    /// NaN. Unless both have dates, they are taken to begin together.
    pub fn aligned_with(&self, other: &Self) -> Self {
        let offset = match self.start.zip(other.start) {
            Some((ours, theirs)) => theirs.duration_since(ours).as_secs_f64(),
            None => (other.step * other.first_row as i64 - self.step * self.first_row as i64).seconds(),
        };
        let value = |column: &[f64], row: usize| {
            let nearest = ((offset + other.time(row).seconds()) / self.step.seconds()).round();
            column.get(nearest as usize).filter(|_| nearest >= 0.0).copied().unwrap_or(f64::NAN)
        };
        let aligned =
            |(&role, column): (&Role, &Vec<f64>)| (role, (0..other.rows()).map(|row| value(column, row)).collect());
        Self { columns: self.columns.iter().map(aligned).collect(), window: self.window.max(other.step), ..*other }
    }

    /// The load in each step from its row on, with gaps filled and the averaging undone.
    pub fn restored_load(&self) -> Vec<f64> {
        window::restore(&interpolated(self.load()), self.step, self.window)
    }
}

/// A column with each gap filled by a straight line, and gaps at the ends by the nearest value.
pub(crate) fn interpolated(column: &[f64]) -> Vec<f64> {
    let known = Vec::from_iter((0..column.len()).filter(|&row| !column[row].is_nan()));
    let value = |row: usize| {
        let passed = known.partition_point(|&other| other <= row);
        match (passed.checked_sub(1).map(|index| known[index]), known.get(passed).copied()) {
            (Some(from), Some(to)) => {
                column[from] + (column[to] - column[from]) * (row - from) as f64 / (to - from) as f64
            }
            (Some(only), None) | (None, Some(only)) => column[only],
            (None, None) => 0.0,
        }
    };
    (0..column.len()).map(value).collect()
}

/// A column with each gap filled by the value before it, and a gap at the start by the first value.
pub(crate) fn held(column: &[f64]) -> Vec<f64> {
    let mut last = column.iter().copied().find(|value| !value.is_nan()).unwrap_or(0.0);
    let hold = |&value: &f64| {
        last = if value.is_nan() { last } else { value };
        last
    };
    column.iter().map(hold).collect()
}
