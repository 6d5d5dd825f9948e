//! The arrival times and sizes of requests. Both depend only on the scenario and the seed, so policies that are
//! compared get the same requests.

use std::sync::Arc;

use crate::random::{Batch, RandomSource, RandomStream};
use crate::scenario::Scenario;
use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::service::ServiceSpec;
use crate::scenario::service_id::ServiceId;
use crate::scenario::workload::Arrivals as Spacing;
use crate::units::{Span, Time};

/// The longest time for which a sloping load is treated as constant.
pub(super) const MAX_SEGMENT: Span = Span::of_seconds(1);

/// A stream of arrival times, in order.
pub(super) struct Arrivals {
    /// The time of the next arrival.
    pub next: Time,
    upcoming: Batch<Time>,
    sources: Sources,
}

/// Merges generated arrivals with those replayed from request logs.
struct Sources {
    generated: GeneratedArrivals,
    next_generated: Time,
    /// A cursor into each request log.
    logs: Vec<LogCursor>,
}

/// The times of a request log, and how many of them have been used.
struct LogCursor {
    times: Arc<Vec<Time>>,
    used: usize,
}

/// Arrivals generated from a rate. The gap between two is the time over which the rate integrates to one exponential
/// draw, or to exactly 1 for even spacing.
struct GeneratedArrivals {
    /// The source of further segments. `None` for a constant rate that ends with its only segment.
    load: Option<LoadCursor>,
    end: Time,
    /// The source of Poisson gaps. `None` for even spacing.
    rng: Option<RandomStream>,
    segment: RateSegment,
    /// How many of the segment's expected `requests` have been used up.
    used: f64,
}

/// An interval with a constant arrival rate.
#[derive(Clone, Copy)]
struct RateSegment {
    from: Time,
    until: Time,
    requests: f64,
    mean_gap_seconds: f64,
}

impl RateSegment {
    fn new(from: Time, until: Time, rate: f64) -> Self {
        Self { from, until, requests: rate * (until - from).seconds(), mean_gap_seconds: 1.0 / rate }
    }
}

/// The load from a service's clients that do not wait, in one run. Can produce the same arrivals any number of times.
pub(super) struct ClientLoad {
    scenario: Arc<Scenario>,
    service: ServiceId,
    /// The seed of the run.
    seed: u64,
}

impl ClientLoad {
    pub fn new(scenario: &Arc<Scenario>, service: ServiceId, seed: u64) -> Self {
        Self { scenario: Arc::clone(scenario), service, seed }
    }

    /// Requests per second at t = 0.
    pub fn first_rate(&self) -> f64 {
        LoadCursor::of_clients(&self.scenario, self.service, None, self.seed).first_rate()
    }

    /// The arrivals from t = 0 on.
    pub fn arrivals(&self) -> Arrivals {
        let load = LoadCursor::without_logs(&self.scenario, self.service, self.seed);
        let components = self.scenario.service(self.service).load.iter();
        let logs =
            components.filter_map(|component| self.scenario.replayable_log(self.service, component)?.as_ref().ok());
        let logs = logs.map(|times| LogCursor { times: Arc::clone(times), used: 0 }).collect();
        self.start(RandomSource::Arrivals(0), Some(load), RateSegment::new(Time::ZERO, Time::ZERO, 0.0), logs)
    }

    /// Arrivals at a steady rate for about `span` before t = 0.
    pub fn warmup_arrivals(&self, rate: f64, span: Span) -> Arrivals {
        // A whole number of gaps, so that even arrivals keep their spacing across t = 0.
        let seconds = if rate > 0.0 { (rate * span.seconds()).floor() / rate } else { 0.0 };
        let segment = RateSegment::new(Time::ZERO - Span::nearest(seconds), Time::ZERO, rate);
        self.start(RandomSource::Arrivals(1), None, segment, Vec::new())
    }

    fn start(
        &self,
        source: RandomSource,
        load: Option<LoadCursor>,
        segment: RateSegment,
        logs: Vec<LogCursor>,
    ) -> Arrivals {
        let spec = self.scenario.service(self.service);
        let rng = (spec.workload.arrivals == Spacing::Poisson).then(|| RandomStream::new(spec.seed(self.seed), source));
        // Even arrivals start half a gap in.
        let used = if rng.is_some() { 0.0 } else { -0.5 };
        let mut generated = GeneratedArrivals { load, end: self.scenario.timing.end, rng, segment, used };
        let mut sources = Sources { next_generated: generated.next(), generated, logs };
        Arrivals { next: sources.next(), upcoming: Batch::new(), sources }
    }
}

impl Arrivals {
    /// Advances `next` to the following arrival.
    #[inline(always)]
    pub fn pop(&mut self) {
        self.next = self.upcoming.next(|| self.sources.next());
    }
}

impl Sources {
    #[inline(always)]
    fn next(&mut self) -> Time {
        let logged = if self.logs.is_empty() { None } else { self.next_logged() };
        logged.unwrap_or_else(|| std::mem::replace(&mut self.next_generated, self.generated.next()))
    }

    /// Takes the earliest arrival left in any log, if it comes before the next generated arrival.
    #[inline(never)]
    fn next_logged(&mut self) -> Option<Time> {
        let heads = self.logs.iter_mut().filter_map(|log| Some((*log.times.get(log.used)?, log)));
        let (at, log) = heads.min_by_key(|&(at, _)| at).filter(|&(at, _)| at < self.next_generated)?;
        log.used += 1;
        Some(at)
    }
}

impl GeneratedArrivals {
    #[inline(always)]
    fn next(&mut self) -> Time {
        self.used += if let Some(rng) = &mut self.rng { rng.exponential() } else { 1.0 };
        if self.used >= self.segment.requests && !self.next_segment() {
            return Time::NEVER;
        }
        self.segment.from + Span::nearest(self.used * self.segment.mean_gap_seconds)
    }

    /// Advances to the segment that holds the next arrival. Returns false if there are no more arrivals.
    #[cold]
    fn next_segment(&mut self) -> bool {
        while self.used >= self.segment.requests {
            let from = self.segment.until;
            let Some(load) = self.load.as_mut().filter(|_| from < self.end) else { return false };
            let breakpoint = load.next_breakpoint(from).min(self.end);
            let until = if load.is_sloped() { breakpoint.min(from + MAX_SEGMENT) } else { breakpoint };
            self.used -= self.segment.requests;
            self.segment = RateSegment::new(from, until, load.mean(from, until));
        }
        true
    }
}

/// A stream of request sizes: the work of each request, in mean service times.
pub(super) struct RequestSizes {
    rng: RandomStream,
    cv: f64,
    batch: Batch<f32>,
}

impl RequestSizes {
    pub fn new(spec: &ServiceSpec, seed: u64, source: RandomSource) -> Self {
        Self { rng: RandomStream::new(seed, source), cv: spec.workload.service_cv, batch: Batch::new() }
    }

    #[inline(always)]
    pub fn next(&mut self) -> f32 {
        self.batch.next(|| self.rng.gamma(self.cv) as f32)
    }
}
