//! The metrics pipeline for one signal: averaged over a window, sampled on a period, delivered late.

use std::collections::VecDeque;
use std::ops::Range;

use super::per_replica::PerReplicaIntegral;
use super::replica_set::ReplicaSet;
use crate::policy::fleet_view::{ReplicaInfo, Sample};
use crate::policy::observation::Reading;
use crate::random::{RandomSource, RandomStream};
use crate::scenario::fault::{self, FaultKind};
use crate::scenario::metrics::{Sampling, Signal};
use crate::scenario::workload::Workload;
use crate::sim::noise::Noise;
use crate::sim::traffic::{Step, Traffic};
use crate::units::{Span, Time, round_up};

/// A signal is `(fixed + traffic) / weight`, and only the part that comes from traffic is noisy.
#[derive(Clone, Copy, Default)]
struct Sums {
    fixed: f64,
    traffic: f64,
    weight: f64,
}

impl Sums {
    /// The traffic-driven part, per ready replica.
    fn per_replica(self, replicas: &ReplicaSet) -> f64 {
        self.traffic / f64::from(replicas.count.ready.max(1))
    }

    fn add(&mut self, other: Self, times: f64) {
        self.fixed += other.fixed * times;
        self.traffic += other.traffic * times;
        self.weight += other.weight * times;
    }
}

/// What a sample is taken from.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub replicas: &'a ReplicaSet,
    /// The service's last step.
    pub step: &'a Step,
    pub traffic: &'a dyn Traffic,
    /// The service's index in `traffic`.
    pub member: usize,
}

pub(super) struct MetricPipeline {
    pub signal: Signal,
    sampling: Sampling,
    next_sample: Time,
    /// When the next averaging window opens.
    next_window: Time,
    /// Whether each window opens as the one before closes, and its sample arrives at once, as by default.
    is_undelayed: bool,
    /// Whether the signal is memory that grows with age. The growth is added to each sample, so steps can still repeat.
    grows: bool,
    /// The sums over the last step.
    last_step: Sums,
    /// The sums since the start of the newest window.
    newest: Sums,
    /// For each older window that is still open, the sums from its start to the start of the next.
    older: VecDeque<Sums>,
    noise: Option<Noise>,
    /// Whether `noise` is configured with the traffic model's current parameters.
    noise_is_current: bool,
    /// Samples that are taken and not yet delivered, with the time at which each arrives.
    delayed_samples: VecDeque<(Time, Option<Reading>)>,
    /// One replica's share of the signal over time. Kept only for a policy that reads a sample per replica.
    per_replica: Option<PerReplicaIntegral>,
}

impl MetricPipeline {
    /// A pipeline that has always been sampling the steady state in the source's step, one second of the initial load.
    /// `delivered` receives the last sample to arrive before t = 0.
    pub fn new(
        signal: Signal,
        source @ Source { replicas, step, .. }: Source<'_>,
        per_replica: bool,
        delivered: &mut Option<Reading>,
    ) -> Self {
        let (metrics, seed) = (&replicas.spec.metrics, replicas.seed);
        let sampling = metrics[signal];
        let first = (Time::ZERO - sampling.delay).round_down(Time::ZERO + sampling.offset, sampling.interval);
        let noise = || Noise::new(sampling, RandomStream::new(seed, RandomSource::SampleNoise(signal as usize)));
        let mut pipeline = Self {
            signal,
            sampling,
            next_sample: first,
            next_window: if sampling.window.is_zero() { Time::NEVER } else { first - sampling.window },
            is_undelayed: false,
            grows: signal == Signal::Memory && replicas.spec.workload.memory.growth > 0.0,
            last_step: Sums::default(),
            newest: Sums::default(),
            older: VecDeque::new(),
            // The flow engine has no model of the noise in failures.
            noise: (metrics.noise && signal != Signal::Errors).then(noise),
            noise_is_current: false,
            delayed_samples: VecDeque::new(),
            per_replica: None,
        };
        let past = pipeline.sums_over(step, replicas);
        pipeline.per_replica =
            per_replica.then(|| PerReplicaIntegral::new(pipeline.max_sample_age(), past.per_replica(replicas)));
        let mut now = pipeline.next_event();
        while now < Time::ZERO {
            pipeline.tick(now, source, delivered);
            let until = pipeline.next_event().min(Time::ZERO);
            pipeline.newest.add(past, (until - now).seconds());
            now = until;
        }
        pipeline.is_undelayed = sampling.window == sampling.interval
            && sampling.delay.is_zero()
            && replicas.faults.is_empty()
            && !pipeline.grows;
        pipeline
    }

    /// The CPU or the memory that one replica uses in a step of one second.
    pub fn usage_per_replica(&self, one_second: &Step, replicas: &ReplicaSet) -> f64 {
        let sums = self.sums_over(one_second, replicas);
        (sums.fixed + sums.traffic) / f64::from(replicas.count.ready.max(1))
    }

    pub fn next_event(&self) -> Time {
        self.next_sample.min(self.next_window)
    }

    /// How far into the past the latest sample can reach.
    pub fn max_sample_age(&self) -> Span {
        self.sampling.window + self.sampling.delay + self.sampling.interval
    }

    /// One replica's sample within `reading`. `None` if the replica was launched after the sample's window opened, or
    /// has no value for the signal.
    pub fn of_replica(
        &self,
        workload: &Workload,
        reading: Reading,
        replica: &ReplicaInfo,
        in_service: Range<Time>,
    ) -> Option<Sample> {
        let (at, window, launched) = (reading.at, self.sampling.window, replica.launched);
        if launched > at - window {
            return None;
        }
        let traffic = match window.is_zero() {
            true if in_service.contains(&at) => reading.traffic / f64::from(reading.ready.max(1)),
            true => 0.0,
            false => {
                let gain = self.per_replica.as_ref()?.gain(in_service.start.max(at - window), in_service.end.min(at));
                gain / window.seconds() * reading.noise
            }
        };
        let value = match self.signal {
            Signal::Cpu => {
                let burst_ends = launched + workload.cpu.startup.map_or(Span::ZERO, |startup| startup.time);
                let burst_share = ((burst_ends - (at - window)).seconds() / window.seconds()).clamp(0.0, 1.0);
                traffic + workload.cpu.baseline(true) * burst_share + workload.cpu.baseline(false) * (1.0 - burst_share)
            }
            Signal::Memory => traffic + workload.memory.idle + self.grown(workload, replica, at),
            Signal::Busy | Signal::Rate | Signal::Concurrency | Signal::Backlog | Signal::Errors => traffic,
            Signal::Latency | Signal::Lag | Signal::Capacity => {
                Some(reading.value).filter(|_| in_service.start < at)?
            }
        };
        Some(Sample { value, at, window })
    }

    /// Adds a newly computed step to the open windows.
    #[inline(always)]
    pub fn record(&mut self, step: &Step, replicas: &ReplicaSet) {
        self.last_step = self.sums_over(step, replicas);
        self.noise_is_current &= step.noise_unchanged;
        self.record_again(step.until, replicas);
    }

    /// Adds a repeat of the last step, ending at `until`, to the open windows.
    #[inline(always)]
    pub fn record_again(&mut self, until: Time, replicas: &ReplicaSet) {
        self.newest.add(self.last_step, 1.0);
        if let Some(integral) = &mut self.per_replica {
            integral.add(until, self.last_step.per_replica(replicas));
        }
    }

    /// Takes the sample and opens the window that are due now, if any, and delivers what has arrived.
    #[inline(always)]
    pub fn tick(&mut self, now: Time, source: Source<'_>, delivered: &mut Option<Reading>) {
        if !self.is_undelayed {
            self.tick_slow(now, source, delivered);
        } else if now == self.next_sample {
            let sums = std::mem::take(&mut self.newest);
            *delivered = self.read(now, sums, 1.0, source);
            [self.next_sample, self.next_window] = [now + self.sampling.interval; 2];
        }
    }

    /// The general case of [`Self::tick`], for any window, delay and faults.
    #[inline(never)]
    fn tick_slow(
        &mut self,
        now: Time,
        source @ Source { replicas, step, .. }: Source<'_>,
        delivered: &mut Option<Reading>,
    ) {
        if now == self.next_sample {
            let mut sums =
                if self.sampling.window.is_zero() { self.gauge(step, replicas) } else { self.close_window() };
            if self.grows {
                sums.fixed += sums.weight * self.grown_share(now, replicas);
            }
            let reading = self.read(now, sums, self.reporting(now, replicas), source);
            if self.sampling.delay.is_zero() {
                *delivered = reading;
            } else {
                self.delayed_samples.push_back((now + self.sampling.delay, reading));
            }
            self.next_sample += self.sampling.interval;
        }
        if now == self.next_window {
            let sums = std::mem::take(&mut self.newest);
            if self.next_sample - self.sampling.window < now {
                self.older.push_back(sums);
            }
            self.next_window += self.sampling.interval;
        }
        while let Some((_, sample)) = self.delayed_samples.pop_front_if(|(arrives, _)| *arrives <= now) {
            *delivered = sample;
        }
    }

    /// The memory that a replica has gained with age, on average over the window that ends at `at`.
    fn grown(&self, workload: &Workload, replica: &ReplicaInfo, at: Time) -> f64 {
        if self.grows { workload.memory.grown(at - self.sampling.window / 2 - replica.aged_from()) } else { 0.0 }
    }

    /// The memory that the ready replicas have gained with age, as a share of their requests.
    fn grown_share(&self, now: Time, replicas: &ReplicaSet) -> f64 {
        let ready = replicas.iter().filter(|replica| replica.serving().is_some());
        let bytes: f64 = ready.map(|replica| self.grown(&replicas.spec.workload, &replica.info, now)).sum();
        bytes / (replicas.count.ready_requests.bytes as f64).max(1.0)
    }

    /// Closes the oldest open window, and returns its sums.
    #[inline]
    fn close_window(&mut self) -> Sums {
        let mut sums = self.newest;
        if !self.older.is_empty() {
            self.older.iter().for_each(|&part| sums.add(part, 1.0));
            self.older.pop_front();
        }
        sums
    }

    /// Turns a window's sums into a noisy reading. `None` if they have no weight, as for CPU with no ready replica.
    #[inline(always)]
    fn read(
        &mut self,
        now: Time,
        sums: Sums,
        reporting: f64,
        Source { replicas, traffic, member, .. }: Source<'_>,
    ) -> Option<Reading> {
        let mut factor = 1.0;
        if let Some(noise) = &mut self.noise {
            if !std::mem::replace(&mut self.noise_is_current, true) {
                noise.reconfigure(traffic.service(member).noise_params(self.signal));
            }
            factor = noise.next();
        }
        let value = if reporting > 0.0 { (sums.fixed + sums.traffic * factor) / sums.weight } else { 0.0 };
        let (traffic, ready) = (sums.traffic * factor, replicas.count.ready);
        (sums.weight > 0.0).then_some(Reading { value, reporting, at: now, noise: factor, traffic, ready })
    }

    /// The share of the ready replicas that no fault has silenced.
    fn reporting(&self, now: Time, replicas: &ReplicaSet) -> f64 {
        let silenced = fault::active(&replicas.faults, now).filter_map(|fault| match fault {
            FaultKind::MetricsGap { share, signals } if signals.contains(&self.signal) => Some(*share),
            _ => None,
        });
        let ready = f64::from(replicas.count.ready.max(1));
        silenced.reduce(f64::max).map_or(1.0, |share| 1.0 - f64::from(round_up(share * ready)) / ready)
    }

    /// The signal's sums over one step.
    #[inline(always)]
    fn sums_over(&self, step: &Step, replicas: &ReplicaSet) -> Sums {
        let (workload, usage) = (&replicas.spec.workload, &step.usage);
        let ready_time = f64::from(replicas.count.ready) * step.seconds;
        let traffic_only = |traffic, weight| Sums { fixed: 0.0, traffic, weight };
        match self.signal {
            Signal::Cpu => {
                let (cpu, burst_time) = (&workload.cpu, f64::from(replicas.count.in_startup_burst) * step.seconds);
                Sums {
                    fixed: cpu.idle * ready_time
                        + if burst_time > 0.0 { (cpu.baseline(true) - cpu.idle) * burst_time } else { 0.0 },
                    traffic: cpu.per_request * usage.work + usage.restore_cpu,
                    weight: replicas.count.ready_requests.cores() * step.seconds,
                }
            }
            Signal::Memory => self.memory(usage.in_system, replicas, step.seconds),
            Signal::Busy => traffic_only(usage.busy, ready_time),
            Signal::Latency => traffic_only(step.traffic.latency_sum, step.traffic.responses),
            Signal::Lag => traffic_only(usage.lag, step.seconds),
            Signal::Rate => traffic_only(usage.attempts, step.seconds),
            Signal::Concurrency => traffic_only(usage.in_system, step.seconds),
            Signal::Backlog => traffic_only(usage.waiting, step.seconds),
            Signal::Errors => traffic_only(step.traffic.failed, step.seconds),
            Signal::Capacity => traffic_only(step.traffic.responses, usage.busy),
        }
    }

    /// The signal at the end of a step.
    #[inline(never)]
    fn gauge(&self, step: &Step, replicas: &ReplicaSet) -> Sums {
        let traffic_only = |traffic| Sums { fixed: 0.0, traffic, weight: 1.0 };
        match self.signal {
            Signal::Memory => self.memory(step.in_system, replicas, 1.0),
            Signal::Lag => traffic_only(step.traffic.lag),
            Signal::Concurrency => traffic_only(step.in_system),
            Signal::Backlog => traffic_only(step.traffic.backlog),
            Signal::Cpu | Signal::Busy | Signal::Latency | Signal::Rate | Signal::Capacity | Signal::Errors => {
                self.sums_over(step, replicas)
            }
        }
    }

    fn memory(&self, in_system: f64, replicas: &ReplicaSet, seconds: f64) -> Sums {
        let memory = &replicas.spec.workload.memory;
        Sums {
            fixed: memory.idle * f64::from(replicas.count.ready) * seconds,
            traffic: memory.per_request * in_system,
            weight: replicas.count.ready_requests.bytes as f64 * seconds,
        }
    }
}
