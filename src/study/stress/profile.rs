//! A run minute by minute, from which the times that are worth a closer look are chosen.

use std::ops::Range;

use super::day::{BadDay, WINDOW};
use crate::measure::record::{FleetStatus, Observer, StepTraffic};
use crate::scenario::Scenario;
use crate::scenario::slo::{ASSUMED_AVAILABILITY, Slo};
use crate::scenario::timing::Timing;
use crate::study::objective::ASSUMED_EXTRA_LAG;
use crate::units::{Span, Time};

const MAX_BINS: i64 = 50_000;

/// The measured part of one run.
pub(super) struct Profile {
    pub services: Vec<ServiceProfile>,
    pub during: Range<Time>,
    pub bin_length: Span,
}

pub(super) struct ServiceProfile {
    /// `None` if no client sees the service's failures.
    slo: Option<Slo>,
    keeps_backlog: bool,
    from: Time,
    /// How much earlier the times of the run are than those of the profile.
    skip: Span,
    bin_length: Span,
    pub bins: Vec<Bin>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Bin {
    finished: f64,
    failed: f64,
    slow: f64,
    /// The highest lag, in seconds.
    lag: f64,
    /// The most replicas that the load would keep busy.
    pub demand: f64,
    /// The replicas that are ready at the end.
    pub ready: f64,
}

/// A minute, unless the scenario is very short or very long.
fn bin_length(timing: &Timing) -> Span {
    let seconds = timing.measured().seconds() as i64;
    Span::of_seconds(if seconds < 3600 { (seconds / 60).max(1) } else { 60 * (1 + seconds / 60 / MAX_BINS) })
}

impl Profile {
    /// An empty profile, whose `services` are to observe a run of a day.
    pub fn new(scenario: &Scenario, day: &BadDay) -> Self {
        let (Range { start: from, end }, bin_length) = (day.window.clone(), bin_length(&scenario.timing));
        let count = ((end - from - Span::TICK).nanos() / bin_length.nanos() + 1) as usize;
        let services = scenario.measured_ids().map(|id| ServiceProfile {
            slo: Some(scenario.service(id).slo).filter(|_| scenario.service(id).is_user_facing()),
            keeps_backlog: scenario.service(id).workload.as_queue().is_some(),
            from,
            skip: day.skip,
            bin_length,
            bins: vec![Bin::default(); count],
        });
        Self { services: services.collect(), during: from..end, bin_length }
    }

    /// About how much of what the SLOs allow is used in a window. Above 1 is a miss.
    pub fn used(&self, window: &Range<Time>) -> f64 {
        self.services.iter().map(|service| service.used(window)).fold(0.0, f64::max)
    }

    /// The mean number of ready replicas in a window, of all services.
    pub fn mean_ready(&self, window: &Range<Time>) -> f64 {
        let mean = |bins: &[Bin]| bins.iter().map(|bin| bin.ready).sum::<f64>() / bins.len() as f64;
        self.services.iter().map(|service| mean(service.bins_in(window))).sum()
    }

    /// The window that uses most, of those that are not `is_excused`, with how much it uses.
    pub fn worst_window(&self, is_excused: impl Fn(&Range<Time>) -> bool) -> Option<(Range<Time>, f64)> {
        let starts = (0..).map(|index| self.during.start + self.bin_length * index);
        let windows = starts.map(|from| from..from + WINDOW).take_while(|window| window.end <= self.during.end);
        windows.fold(None, |worst, window| match self.used(&window) {
            used if worst.as_ref().is_none_or(|worst| used > worst.1) && !is_excused(&window) => Some((window, used)),
            _ => worst,
        })
    }

    /// Whether some service misses its SLO in the last five minutes, and is not catching up on a backlog.
    pub fn ends_badly(&self) -> bool {
        let window = (self.during.end - Span::of_seconds(300)).max(self.during.start)..self.during.end;
        self.services.iter().any(|service| {
            let bins = service.bins_in(&window);
            service.used(&window) > 1.0 && bins[bins.len() - 1].lag >= bins[0].lag
        })
    }
}

impl ServiceProfile {
    fn index_of(&self, at: Time) -> usize {
        (((at - self.from).nanos() / self.bin_length.nanos()).max(0) as usize).min(self.bins.len() - 1)
    }

    /// The bins that a window covers. Never empty.
    fn bins_in(&self, window: &Range<Time>) -> &[Bin] {
        &self.bins[self.index_of(window.start)..=self.index_of(window.end - Span::TICK)]
    }

    fn used(&self, window: &Range<Time>) -> f64 {
        let Some(slo) = self.slo else { return 0.0 };
        let (mut finished, mut failed, mut slow, mut lag) = (1e-3, 0.0, 0.0, 0.0_f64);
        for bin in self.bins_in(window) {
            (finished, failed, slow) = (finished + bin.finished, failed + bin.failed, slow + bin.slow);
            lag = lag.max(bin.lag);
        }
        let of_errors = failed / finished / (1.0 - slo.availability.unwrap_or(ASSUMED_AVAILABILITY));
        let of_latency = slo.latency.map_or(0.0, |latency| (failed + slow) / finished / (1.0 - latency.share));
        of_errors.max(of_latency).max(lag / (slo.lag.map_or(ASSUMED_EXTRA_LAG, Span::seconds) + 1e-6))
    }
}

impl Observer for ServiceProfile {
    fn step(&mut self, from: Time, until: Time, status: FleetStatus, traffic: &StepTraffic) {
        let (from, until) = (from + self.skip, until + self.skip);
        if from < self.from {
            return;
        }
        let steps = self.index_of(from)..=self.index_of(until - Span::TICK);
        let share = 1.0 / steps.clone().count() as f64;
        for bin in &mut self.bins[steps] {
            bin.finished += share * (traffic.served + traffic.failed);
            bin.failed += share * traffic.failed;
            bin.slow += share * traffic.slow;
            bin.lag = bin.lag.max(if self.keeps_backlog { traffic.lag } else { 0.0 });
            bin.demand = bin.demand.max(traffic.demand / (until - from).seconds());
            bin.ready = status.ready.into();
        }
    }
}
