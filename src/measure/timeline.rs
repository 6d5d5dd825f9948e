//! Resamples part of a run into a bounded number of evenly spaced rows.

use std::ops::Range;

use serde::Serialize;

use super::record::{FleetStatus, Observer, Observers, StepTraffic};
use crate::scenario::service_id::ServiceId;
use crate::scenario::workload::Workload;
use crate::units::{Span, Time};

const MAX_ROWS: i64 = 6000;

/// One row of a [`Timeline`]. Rates are means per second since the previous row, and `status` applies from `at`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Row {
    pub at: Time,
    pub load: f64,
    pub served: f64,
    pub failed: f64,
    /// The replicas that the load would keep busy.
    pub demand: f64,
    /// Requests per second that `min_ready` replicas could serve. Zero until [`Timeline::set_capacity`] is called.
    pub capacity: f64,
    responses: f64,
    latency_sum: f64,
    pub backlog: f64,
    pub lag: f64,
    pub status: FleetStatus,
    /// The highest load since the previous row. Rows keep such extremes so that downsampling a long run loses none.
    pub peak_load: f64,
    pub peak_desired: u32,
    pub min_ready: u32,
    pub peak_starting: u32,
    pub peak_failed: f64,
    pub peak_lag: f64,
    pub paused: bool,
}

impl Row {
    /// The mean latency, in seconds, of the requests answered since the previous row.
    pub fn latency(&self) -> Option<f64> {
        (self.responses > 0.0).then(|| self.latency_sum / self.responses)
    }

    fn rates(&mut self) -> [&mut f64; 6] {
        [
            &mut self.load,
            &mut self.served,
            &mut self.failed,
            &mut self.demand,
            &mut self.responses,
            &mut self.latency_sum,
        ]
    }
}

type Column = (&'static str, fn(&Row) -> Option<f64>);

/// The columns of a timeline, as users get it.
pub(crate) const COLUMNS: [Column; 17] = [
    ("t", |row| Some(row.at.seconds())),
    ("load", |row| Some(row.load)),
    ("served", |row| Some(row.served)),
    ("failed", |row| Some(row.failed)),
    ("backlog", |row| Some(row.backlog)),
    ("desired", |row| Some(row.status.desired.into())),
    ("starting", |row| Some(row.status.starting.into())),
    ("ready", |row| Some(row.status.ready.into())),
    ("billed", |row| Some(row.status.billed.into())),
    ("machines", |row| Some(row.status.machines.into())),
    ("pending", |row| Some(row.status.pending.into())),
    ("cpu_request", |row| Some(row.status.cpu_request)),
    ("demand", |row| Some(row.demand)),
    ("latency", Row::latency),
    ("lag", |row| Some(row.lag)),
    ("paused", |row| Some(row.status.paused.into())),
    ("degraded", |row| Some(row.status.degraded.into())),
];

/// An observer that records the interval `during` of a run as rows.
#[derive(Serialize)]
pub(crate) struct Timeline {
    pub during: Range<Time>,
    #[serde(skip)]
    intervals: i64,
    rows: Vec<Row>,
    /// The row being accumulated, with totals in place of rates.
    #[serde(skip)]
    open: Row,
    /// The previous step, whose backlog and lag the current step starts from.
    #[serde(skip)]
    previous: StepTraffic,
    /// Whether the last row fell on the end of a step. Its status then predates that instant's events, and is replaced
    /// by the next step's.
    #[serde(skip)]
    awaiting_status: bool,
}

impl Timeline {
    pub fn new(during: Range<Time>) -> Self {
        let duration = (during.end - during.start).nanos();
        let spacings = [1, 5, 15, 30, 60, 300, 900, 3600, 21_600, 86_400].map(|s| Span::of_seconds(s).nanos());
        let spacing = spacings.into_iter().find(|spacing| duration / spacing <= MAX_ROWS);
        let intervals = spacing.map_or(MAX_ROWS, |spacing| (duration / spacing).max(1));
        let (open, previous) = Default::default();
        Self { during, intervals, rows: Vec::new(), open, previous, awaiting_status: false }
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Shifts a finished timeline later in time.
    pub fn delay(&mut self, by: Span) {
        self.during = self.during.start + by..self.during.end + by;
        self.rows.iter_mut().for_each(|row| row.at += by);
    }

    /// Fills in each row's capacity, allowing for how much work a request took at that time.
    pub fn set_capacity(&mut self, workload: &Workload) {
        for row in &mut self.rows {
            let per_replica = if row.demand > 0.0 { row.load / row.demand } else { workload.capacity };
            row.capacity = workload.effective_workers(row.min_ready.min(row.status.width)) * per_replica;
        }
    }

    /// Adds `seconds` at the given rates to the open row.
    fn accumulate(&mut self, mut rates: Row, seconds: f64) {
        let open = &mut self.open;
        open.rates().into_iter().zip(rates.rates()).for_each(|(total, rate)| *total += *rate * seconds);
        open.status = rates.status;
        open.peak_load = open.peak_load.max(rates.load);
        open.peak_desired = open.peak_desired.max(rates.peak_desired);
        open.peak_starting = open.peak_starting.max(rates.status.starting);
        open.peak_failed = open.peak_failed.max(rates.failed);
        open.peak_lag = open.peak_lag.max(rates.peak_lag);
        open.paused |= rates.status.paused;
        open.min_ready = open.min_ready.min(rates.min_ready);
    }

    /// Ends the open row at the fraction `progress` of the step that gave `traffic`.
    fn close(&mut self, traffic: &StepTraffic, progress: f64) {
        let mut open = self.open;
        let seconds = (open.at - self.time_of(self.rows.len() - 1)).seconds();
        let between = |before: f64, after: f64| before + (after - before) * progress;
        open.rates().into_iter().for_each(|total| *total /= seconds);
        self.push(Row {
            backlog: between(self.previous.backlog, traffic.backlog),
            lag: between(self.previous.lag, traffic.lag),
            ..open
        });
    }

    fn push(&mut self, row: Row) {
        self.rows.push(row);
        self.open = Row { at: self.time_of(self.rows.len()), min_ready: u32::MAX, ..Row::default() };
    }

    fn time_of(&self, row: usize) -> Time {
        let nanos =
            i128::from((self.during.end - self.during.start).nanos()) * row as i128 / i128::from(self.intervals);
        self.during.start + Span::of_nanos(nanos as i64)
    }
}

/// Each service has the timeline at its index.
impl Observers for Vec<Timeline> {
    fn of(&mut self, service: ServiceId) -> Option<&mut dyn Observer> {
        self.get_mut(service.0).map(|timeline| timeline as _)
    }
}

impl Observer for Timeline {
    fn start(&mut self, _: FleetStatus, steady: &StepTraffic) {
        self.previous = *steady;
    }

    fn step(&mut self, from: Time, until: Time, status: FleetStatus, traffic: &StepTraffic) {
        if until <= self.during.start || from >= self.during.end {
            return self.start(status, traffic);
        }
        let seconds = (until - from).seconds();
        let mut rates = Row { status, peak_desired: status.desired, min_ready: status.ready, ..Row::default() };
        let totals =
            [traffic.offered, traffic.served, traffic.failed, traffic.demand, traffic.responses, traffic.latency_sum];
        rates.rates().into_iter().zip(totals).for_each(|(rate, total)| *rate = total / seconds);
        (rates.peak_load, rates.peak_lag) = (rates.load, traffic.lag);
        match self.rows.last_mut() {
            None => self.push(Row {
                at: self.during.start,
                backlog: self.previous.backlog,
                lag: self.previous.lag,
                ..rates
            }),
            Some(row) if self.awaiting_status => row.status = status,
            Some(_) => {}
        }
        let mut now = from.max(self.during.start);
        while now < until.min(self.during.end) {
            let stop = self.open.at.min(until);
            self.accumulate(rates, (stop - now).seconds());
            now = stop;
            self.awaiting_status = now == self.open.at;
            if now == self.open.at {
                self.close(traffic, (now - from).seconds() / seconds);
            }
        }
        self.previous = *traffic;
    }
}
