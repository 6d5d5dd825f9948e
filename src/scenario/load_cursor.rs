//! Walks a scenario's load forward in time, giving its exact mean over any step.

use std::collections::VecDeque;
use std::f64::consts::{PI, TAU};

use jiff::Timestamp;

use super::Scenario;
use super::dip::{Dip, DipEffect};
use super::fault::FaultKind;
use super::load::{Bursts, Daily, LoadComponent, Noise, Shape, Sine, Square};
use super::points::{Interpolation, Line};
use super::service_id::ServiceId;
use super::timing::Calendar;
use crate::random::{RandomSource, RandomStream, lognormal_factor};
use crate::units::{Span, Time};

/// A forward-only cursor over one service's load, for one seed. Its memory does not grow with the length of the run.
pub(crate) struct LoadCursor {
    components: Vec<ComponentCursor>,
    calendar: Calendar,
    dips: Vec<Dip>,
    dip_effect: DipEffect,
    /// Other loads that add to this one, each with a factor.
    derived_from: Vec<(f64, Self)>,
    /// The summed rate of the components that are constant until `until`, which is usually all of them.
    flat_rate: f64,
    sloped: bool,
    until: Time,
}

impl LoadCursor {
    /// The replicas that a service's highest load keeps fully busy.
    pub fn peak_replicas(scenario: &Scenario, service: ServiceId) -> f64 {
        let step = (scenario.timing.end.since_start() / 10_000).max(Span::of_seconds(1));
        let rates = Self::new(scenario, service, 0).means(step, scenario.timing.end);
        rates.into_iter().fold(0.0, f64::max) / scenario.service(service).capacity_with_calls()
    }

    /// The requests per second that a service gets from its clients and its callers, if no service is busy or fails.
    /// `seed` is the run's seed, not the service's.
    pub fn new(scenario: &Scenario, service: ServiceId, seed: u64) -> Self {
        let mut derived_from = Vec::new();
        for (id, reaching) in scenario.service_ids().zip(scenario.graph.requests_reaching(service)) {
            let spec = scenario.service(id);
            for think in
                spec.think_times().into_iter().filter(|&think| reaching > 0.0 && (id, think) != (service, None))
            {
                let rate_per_unit = think.map_or(1.0, |think| 1.0 / (think.seconds() + spec.idle_seconds()));
                derived_from.push((reaching * rate_per_unit, Self::of_clients(scenario, id, think, seed)));
            }
        }
        Self { derived_from, ..Self::of_clients(scenario, service, None, seed) }
    }

    /// The number of a service's users that have one `think` time or, for `None`, the rate of its other clients.
    pub fn of_clients(scenario: &Scenario, service: ServiceId, think: Option<Span>, seed: u64) -> Self {
        let without_dips = || Self::without_dips(scenario, service, think, seed);
        let dips = scenario.faults_affecting(service).filter_map(|fault| {
            let (share, herd, over) = match fault.kind {
                FaultKind::LoadDip { share, herd, over } => (share, herd, over),
                FaultKind::LoadSurge { factor } => (1.0 - factor, 0.0, Span::ZERO),
                _ => return None,
            };
            let released = herd > 0.0 && fault.until < scenario.timing.end;
            let requests_in_dip = || without_dips().total(fault.from, fault.until);
            let herd_rate = if released { requests_in_dip() * share * herd / over.seconds() } else { 0.0 };
            Some(Dip { during: fault.from..fault.until, share, herd_until: fault.until + over, herd_rate })
        });
        Self { dips: dips.collect(), ..without_dips() }
    }

    /// A load of `rate` requests per second for ever.
    pub fn constant(rate: f64) -> Self {
        let (calendar, dip_effect) = (
            Calendar { start: Timestamp::UNIX_EPOCH, is_stopped: false },
            DipEffect { kept_share: 1.0, herd_rate: 0.0, until: Time::NEVER },
        );
        Self {
            components: Vec::new(),
            calendar,
            dips: Vec::new(),
            dip_effect,
            derived_from: Vec::new(),
            flat_rate: rate,
            sloped: false,
            until: Time::NEVER,
        }
    }

    /// The rate of the clients that do not wait, without those whose requests are replayed from a log.
    pub fn without_logs(scenario: &Scenario, service: ServiceId, seed: u64) -> Self {
        let mut cursor = Self::of_clients(scenario, service, None, seed);
        let mut components = scenario.service(service).load.iter().filter(|component| component.think.is_none());
        cursor
            .components
            .retain(|_| components.next().is_some_and(|it| scenario.replayable_log(service, it).is_none()));
        cursor
    }

    fn without_dips(scenario: &Scenario, service: ServiceId, think: Option<Span>, seed: u64) -> Self {
        let service = scenario.service(service);
        let (components, seed) =
            (service.load.iter().enumerate().filter(|(_, it)| it.think == think), service.seed(seed));
        let components = components.map(|(index, component)| ComponentCursor::new(component, index, seed)).collect();
        let (calendar, dip_effect) =
            (scenario.timing.calendar, DipEffect { kept_share: 1.0, herd_rate: 0.0, until: Time::ZERO });
        Self { components, calendar, dip_effect, until: Time::ZERO, ..Self::constant(0.0) }
    }

    /// The number of requests from `from` to `until`. Advances the cursor, which must not be past `from`.
    pub fn total(&mut self, from: Time, until: Time) -> f64 {
        let (mut now, mut total) = (from.max(Time::ZERO), 0.0);
        while now < until {
            let next = self.next_breakpoint(now).min(until);
            total += self.mean(now, next) * (next - now).seconds();
            now = next;
        }
        total
    }

    /// The mean rate in each consecutive interval of `length`, from t = 0 to `end`.
    pub fn means(mut self, length: Span, end: Time) -> Vec<f64> {
        let starts = (0..).map(|index| Time::ZERO + length * index).take_while(|&from| from < end);
        let intervals = starts.map(|from| (from, (from + length).min(end)));
        intervals.map(|(from, until)| self.total(from, until) / (until - from).seconds()).collect()
    }

    /// The rate of each service at t = 0.
    pub fn first_rates(scenario: &Scenario, seed: u64) -> Vec<f64> {
        scenario.service_ids().map(|id| Self::new(scenario, id, seed).first_rate()).collect()
    }

    /// The rate at t = 0.
    pub fn first_rate(&mut self) -> f64 {
        self.next_breakpoint(Time::ZERO);
        self.mean(Time::ZERO, Time::ZERO)
    }

    /// Advances to `now`, and returns the latest time at which a step from there may end: the next jump in the rate, or
    /// sooner where the rate changes continuously.
    #[inline]
    pub fn next_breakpoint(&mut self, now: Time) -> Time {
        if now >= self.until {
            self.move_to(now);
        }
        self.until
    }

    /// Whether the rate changes before [`LoadCursor::next_breakpoint`].
    pub fn is_sloped(&self) -> bool {
        self.sloped
    }

    /// The mean rate over a step that ends no later than [`LoadCursor::next_breakpoint`].
    #[inline]
    pub fn mean(&self, from: Time, until: Time) -> f64 {
        if self.sloped { self.sloped_mean(from, until) } else { self.flat_rate }
    }

    #[inline(never)]
    fn sloped_mean(&self, from: Time, until: Time) -> f64 {
        self.components
            .iter()
            .map(|component| component.segment.mean(from, until) * component.noise_factor)
            .sum::<f64>()
            * self.dip_effect.kept_share
            + self.dip_effect.herd_rate
            + self.derived_from.iter().map(|(factor, load)| factor * load.mean(from, until)).sum::<f64>()
    }

    #[inline(always)]
    fn move_to(&mut self, now: Time) {
        // Fast path for a lone trace, which reaches a new point every few steps and has nothing to be combined with.
        if let ([ComponentCursor { shape: Shape::Points(points), noise: None, points_passed, .. }], [], []) =
            (&mut self.components[..], &self.dips[..], &self.derived_from[..])
            && points.between == Interpolation::Hold
        {
            Line { value: self.flat_rate, until: self.until, .. } = points.line_at(now, points_passed);
        } else {
            self.move_all_to(now);
        }
    }

    #[inline(never)]
    fn move_all_to(&mut self, now: Time) {
        (self.flat_rate, self.sloped, self.until) = (0.0, false, Time::NEVER);
        for component in &mut self.components {
            self.until = self.until.min(component.move_to(now, self.calendar));
            match component.segment {
                Segment::Line(line) if line.per_second == 0.0 => self.flat_rate += line.value * component.noise_factor,
                _ => self.sloped = true,
            }
        }
        if now >= self.dip_effect.until {
            self.dip_effect = DipEffect::at(now, &self.dips);
        }
        self.flat_rate = self.flat_rate * self.dip_effect.kept_share + self.dip_effect.herd_rate;
        self.until = self.until.min(self.dip_effect.until);
        for (factor, load) in &mut self.derived_from {
            self.until = self.until.min(load.next_breakpoint(now));
            (self.flat_rate, self.sloped) = (self.flat_rate + *factor * load.flat_rate, self.sloped || load.sloped);
        }
    }
}

/// An interval of one load component with no jump or corner in it.
#[derive(Clone, Copy)]
enum Segment {
    Line(Line),
    Wave { sine: Sine, until: Time },
}

impl Segment {
    fn flat(rate: f64, until: Time) -> Self {
        Self::Line(Line::flat(rate, until))
    }

    fn until(&self) -> Time {
        match *self {
            Self::Line(Line { until, .. }) | Self::Wave { until, .. } => until,
        }
    }

    /// The end of the longest step from `now` over which a constant rate is a good approximation.
    #[inline]
    fn next_breakpoint(&self, now: Time) -> Time {
        let (origin, stride) = match self {
            Self::Line(line) if line.per_second == 0.0 => return line.until,
            Self::Line(line) => (line.from, (line.until - line.from) / 4),
            Self::Wave { sine, .. } => (Time::ZERO, sine.period / 48),
        };
        let stride = stride.max(Span::of_millis(1));
        (now.round_down(origin, stride) + stride).min(self.until())
    }

    fn mean(&self, from: Time, until: Time) -> f64 {
        match self {
            Self::Line(line) => line.mean(from, until),
            Self::Wave { sine, .. } => {
                let turns = |span: Span| span.seconds() / sine.period.seconds();
                let half_angle = PI * turns(until - from);
                let middle = TAU * turns(from - from.round_down(sine.peak, sine.period)) + half_angle;
                let flattening = if half_angle > 0.0 { libm::sin(half_angle) / half_angle } else { 1.0 };
                sine.low + (sine.high - sine.low) * (1.0 + flattening * libm::cos(middle)) / 2.0
            }
        }
    }
}

/// The current position in one load component.
struct ComponentCursor {
    shape: Shape,
    segment: Segment,
    points_passed: usize,
    bursts: BurstCursor,
    noise: Option<NoiseCursor>,
    noise_factor: f64,
}

impl ComponentCursor {
    fn new(component: &LoadComponent, index: usize, seed: u64) -> Self {
        Self {
            shape: component.shape.clone(),
            segment: Segment::flat(0.0, Time::ZERO),
            points_passed: 0,
            bursts: BurstCursor::new(RandomStream::new(seed, RandomSource::Bursts(index))),
            noise: component
                .noise
                .map(|noise| NoiseCursor::new(noise, RandomStream::new(seed, RandomSource::LoadNoise(index)))),
            noise_factor: 1.0,
        }
    }

    /// Advances to `now`, and returns the component's next breakpoint.
    fn move_to(&mut self, now: Time, calendar: Calendar) -> Time {
        match &self.shape {
            _ if now < self.segment.until() => {}
            Shape::Points(points) => self.segment = Segment::Line(points.line_at(now, &mut self.points_passed)),
            Shape::Sine(sine) => self.segment = Segment::Wave { sine: *sine, until: Time::NEVER },
            Shape::Daily(daily) => self.segment = daily_segment_at(daily, now, calendar),
            Shape::Square(square) => self.segment = square_segment_at(square, now),
            Shape::Bursts(bursts) => self.segment = self.bursts.segment_at(bursts, now),
        }
        let breakpoint = self.segment.next_breakpoint(now);
        let Some(noise) = &mut self.noise else { return breakpoint };
        self.noise_factor = noise.factor_at(now);
        breakpoint.min(noise.until)
    }
}

fn square_segment_at(square: &Square, now: Time) -> Segment {
    let falls = now.round_down(square.origin, square.period) + square.period;
    let rises = falls - square.high_for;
    if now < rises { Segment::flat(square.low, rises) } else { Segment::flat(square.high, falls) }
}

#[inline(never)]
fn daily_segment_at(daily: &Daily, now: Time, calendar: Calendar) -> Segment {
    let period = Span::of_seconds(86_400);
    let today = daily.time_zone.to_datetime(calendar.timestamp(now)).date();
    let instant = |local| daily.time_zone.to_timestamp(local).ok().map(|at| calendar.time(at));
    let midnight = today.tomorrow().ok().and_then(|tomorrow| instant(tomorrow.into()));
    let factor = daily.weekly[today.weekday().to_monday_zero_offset() as usize];
    let peak = instant(today.to_datetime(daily.peak)).unwrap_or(now);
    let sine = Sine { low: daily.low * factor, high: daily.high * factor, period, peak };
    // Where the clocks go back across midnight, the next midnight can already be in the past.
    Segment::Wave { sine, until: midnight.filter(|&at| at > now).unwrap_or(now + period / 24) }
}

/// Draws the start times of random bursts, and tracks those in progress.
struct BurstCursor {
    stream: RandomStream,
    next_start: Option<Time>,
    ends: VecDeque<Time>,
}

impl BurstCursor {
    fn new(stream: RandomStream) -> Self {
        Self { stream, next_start: None, ends: VecDeque::new() }
    }

    #[inline(never)]
    fn segment_at(&mut self, bursts: &Bursts, now: Time) -> Segment {
        let mut gap = || Span::nearest(bursts.every.seconds() * self.stream.exponential());
        let mut start = self.next_start.unwrap_or_else(|| Time::ZERO + gap());
        while start <= now {
            self.ends.push_back(start + bursts.lasts);
            start += gap();
        }
        self.next_start = Some(start);
        while self.ends.pop_front_if(|end| *end <= now).is_some() {}
        let until = self.ends.front().map_or(start, |&end| end.min(start));
        Segment::flat(bursts.rate * self.ends.len() as f64, until)
    }
}

/// Load noise as a first-order autoregressive process, redrawn four times per correlation time.
struct NoiseCursor {
    noise: Noise,
    stream: RandomStream,
    level: f64,
    until: Time,
}

impl NoiseCursor {
    const DRAWS_PER_CORRELATION_TIME: i64 = 4;

    fn new(noise: Noise, mut stream: RandomStream) -> Self {
        Self { noise, level: stream.normal(), stream, until: Time::ZERO }
    }

    #[inline(never)]
    fn factor_at(&mut self, now: Time) -> f64 {
        let ar_coefficient = libm::exp(-1.0 / Self::DRAWS_PER_CORRELATION_TIME as f64);
        while self.until <= now {
            self.level =
                ar_coefficient * self.level + (1.0 - ar_coefficient * ar_coefficient).sqrt() * self.stream.normal();
            self.until += self.noise.time / Self::DRAWS_PER_CORRELATION_TIME;
        }
        lognormal_factor(self.level, self.noise.sd)
    }
}
