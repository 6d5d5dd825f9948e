//! Records a run as monitoring would, so that it can be compared with a real history row by row.

use super::record::{FleetStatus, Observer, StepTraffic};
use crate::history::History;
use crate::history::role::Role;
use crate::units::Time;

/// The traffic in the step before a row, and the state at the row.
#[derive(Clone, Copy, Default)]
struct Row {
    offered: f64,
    failed: f64,
    responses: f64,
    latency_sum: f64,
    backlog: f64,
    /// The replica counts, in the order of [`Role::COUNTS`].
    counts: [u32; 3],
}

/// An observer that records a row at the time of each row of the history `like`.
pub(crate) struct Recorder<'a> {
    like: &'a History,
    rows: Vec<Row>,
    open: Row,
    /// The backlog at the end of the previous step.
    backlog: f64,
}

impl<'a> Recorder<'a> {
    pub fn like(history: &'a History) -> Self {
        Self { like: history, rows: Vec::with_capacity(history.rows()), open: Row::default(), backlog: 0.0 }
    }

    pub fn finish(self) -> History {
        let Self { like, rows, .. } = self;
        let sum = |row: usize, of: fn(&Row) -> f64| {
            rows[like.window_of(row)].iter().rev().take(like.window_rows()).map(of).sum::<f64>()
        };
        let seconds = |row: usize| like.step.seconds() * (row + 1).min(like.window_rows()) as f64;
        let column = |value: &dyn Fn(usize) -> f64| Vec::from_iter((0..rows.len()).map(value));
        let counts = (0..).zip(Role::COUNTS).map(|(index, role)| (role, column(&|row| rows[row].counts[index].into())));
        let others = [
            (Role::Load, column(&|row| sum(row, |it| it.offered) / seconds(row))),
            (Role::Errors, column(&|row| sum(row, |it| it.failed) / seconds(row))),
            (Role::LatencyMean, column(&|row| sum(row, |it| it.latency_sum) / sum(row, |it| it.responses))),
            (Role::Backlog, column(&|row| rows[row].backlog)),
        ];
        History { columns: counts.chain(others).collect(), ..*like }
    }

    fn add(&mut self, traffic: &StepTraffic, times: f64) {
        self.open.offered += times * traffic.offered;
        self.open.failed += times * traffic.failed;
        self.open.responses += times * traffic.responses;
        self.open.latency_sum += times * traffic.latency_sum;
    }

    fn close(&mut self, status: FleetStatus, backlog: f64) {
        let counts = [status.desired, status.billed, status.ready];
        self.rows.push(Row { backlog, counts, ..std::mem::take(&mut self.open) });
    }
}

impl Observer for Recorder<'_> {
    fn start(&mut self, status: FleetStatus, steady: &StepTraffic) {
        self.add(steady, self.like.step.seconds());
        self.close(status, steady.backlog);
        self.backlog = steady.backlog;
    }

    fn step(&mut self, from: Time, until: Time, status: FleetStatus, traffic: &StepTraffic) {
        let (mut now, seconds) = (from, (until - from).seconds());
        while now < until && self.rows.len() < self.like.rows() {
            let row_at = self.like.time(self.rows.len());
            let stop = row_at.min(until);
            self.add(traffic, (stop - now).seconds() / seconds);
            if stop == row_at {
                self.close(status, self.backlog + (traffic.backlog - self.backlog) * (stop - from).seconds() / seconds);
            }
            now = stop;
        }
        self.backlog = traffic.backlog;
    }
}
