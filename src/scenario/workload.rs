//! A service's workload: the capacity and resource use of one replica, and how work reaches it.

use super::fault::Backoff;
use super::points::Points;
use super::resources::Resources;
use super::scalability::{Contenders, Scalability};
use super::state::{Runtime, State};
use crate::units::{Span, round_up};

/// The cores that a replica requests if neither the scenario nor the policy says.
pub(crate) const DEFAULT_CPU_REQUEST: f64 = 1.0;

#[derive(Clone, Debug)]
pub(crate) struct Workload {
    pub kind: Kind,
    /// The number of warm replicas at t = 0. Defaults to the count at which the policy would hold the first load.
    pub replicas: Option<u32>,
    /// How long before t = 0 the first replicas were created. `None` if that was too long ago to matter.
    pub age: Option<Span>,
    /// Requests per second that one warm replica serves at full utilisation.
    pub capacity: f64,
    /// Requests that one replica serves at once.
    pub concurrency: u32,
    /// Requests that one replica can hold while they wait for calls. Never less than `concurrency`.
    pub threads: u32,
    pub scalability: Option<Scalability>,
    /// The connections that one replica accepts from the pools of its callers.
    pub max_connections: Option<u32>,
    pub arrivals: Arrivals,
    /// The coefficient of variation (standard deviation over mean) of the service time, which is gamma distributed.
    pub service_cv: f64,
    /// A time-varying factor on each request's service time and CPU use.
    pub work_factor: Points,
    pub skew: Option<Skew>,
    /// How long a removed replica drains. It is billed meanwhile.
    pub drain: Span,
    /// What happens to work that is still in flight when `drain` ends.
    pub on_termination: OnTermination,
    /// Replicas that share one billed machine.
    pub per_machine: u32,
    pub cpu: Cpu,
    pub memory: Memory,
    /// Whether resource limits stay fixed when requests are resized, instead of scaling in proportion.
    pub fixed_limits: bool,
    pub health_probe: Option<HealthProbe>,
    pub readiness: Option<Readiness>,
}

impl Workload {
    /// A new replica's memory use when all of its concurrency slots and its queue are full.
    pub fn peak_memory_bytes(&self) -> f64 {
        let max_in_flight = self.concurrency + self.as_service().map_or(0, |service| service.queue);
        self.memory.idle + self.memory.per_request * f64::from(max_in_flight)
    }

    /// Mean seconds that a request holds its slot on a warm replica.
    pub fn service_seconds(&self) -> f64 {
        f64::from(self.concurrency) / self.capacity
    }

    /// The squared coefficient of variation of the service time.
    pub fn service_scv(&self) -> f64 {
        self.service_cv * self.service_cv
    }

    /// The share of requests that take longer than `limit` on a warm replica, with no wait at all.
    pub fn share_served_slower_than(&self, limit: Span) -> f64 {
        let (relative_limit, scv) = (limit.seconds() / self.service_seconds(), self.service_scv());
        if scv > 0.0 {
            statrs::function::gamma::gamma_ur(1.0 / scv, relative_limit / scv)
        } else {
            f64::from(relative_limit < 1.0)
        }
    }

    /// The law by which the requests on one replica slow each other down, if they do.
    pub fn request_contention(&self) -> Option<Scalability> {
        self.scalability.filter(|law| law.across == Contenders::Requests)
    }

    /// How many times as long a request takes because `ready` replicas contend with each other.
    pub fn slowdown_with(&self, ready: u32) -> f64 {
        self.scalability.filter(|law| law.across == Contenders::Replicas).map_or(1.0, |law| law.slowdown(ready.into()))
    }

    pub fn is_random(&self) -> bool {
        self.arrivals == Arrivals::Poisson || self.service_cv > 0.0
    }

    /// A replica's resource requests, before any vertical scaling.
    pub fn requests(&self) -> Resources {
        Resources::new(self.cpu.request, self.memory.request)
    }

    /// The CPU settings of a replica whose request has been resized to `request` cores.
    pub fn cpu_at(&self, request: f64) -> Cpu {
        let [limit, ceiling] =
            [self.cpu.limit, self.cpu.ceiling].map(|it| self.limit_at(it, request / self.cpu.request));
        Cpu { request, limit, ceiling, ..self.cpu }
    }

    /// The `cpu` signal of a warm replica that is overloaded.
    pub fn saturated_cpu_share(&self) -> f64 {
        (self.cpu.idle + self.cpu.per_request * self.capacity).min(self.cpu.max_cores()) / self.cpu.request
    }

    /// The memory limit, in bytes, of a replica whose requests have been resized to `size`.
    pub fn memory_limit(&self, size: Resources) -> Option<f64> {
        self.limit_at(self.memory.limit, size.bytes as f64 / self.requests().bytes as f64)
    }

    /// A limit after its request has been multiplied by `growth`.
    fn limit_at(&self, limit: Option<f64>, growth: f64) -> Option<f64> {
        limit.map(|limit| if self.fixed_limits { limit } else { limit * growth })
    }

    /// Whether some replicas get more of the load than others, by skew or by connections that last.
    pub fn is_uneven(&self) -> bool {
        self.skew.is_some() || self.as_service().is_some_and(|service| service.max_connection_age.is_some())
    }

    /// Makes the time `length` the new t = 0.
    pub(super) fn skip(&mut self, length: Span) {
        self.work_factor.skip(length);
        self.age = self.age.map(|age| age + length);
        if let Kind::Queue(QueueWorkload { state: Some(state), .. }) = &mut self.kind {
            state.bytes += state.growth * length.seconds();
        }
    }

    pub fn make_even(&mut self) {
        self.skew = None;
        if let Kind::Service(service) = &mut self.kind {
            service.max_connection_age = None;
        }
    }

    pub fn as_service(&self) -> Option<&ServiceWorkload> {
        if let Kind::Service(service) = &self.kind { Some(service) } else { None }
    }

    pub fn as_queue(&self) -> Option<&QueueWorkload> {
        if let Kind::Queue(queue) = &self.kind { Some(queue) } else { None }
    }

    pub fn state(&self) -> Option<&State> {
        self.as_queue()?.state.as_ref()
    }

    /// The time between the batches of a micro-batch job. Zero for any other workload.
    pub fn batch_interval(&self) -> Span {
        match self.state().map(|state| state.runtime) {
            Some(Runtime::MicroBatch { batch }) => batch,
            _ => Span::ZERO,
        }
    }

    /// The throughput of `workers` workers, in units of one worker. Uneven partitions or skew make it less than
    /// `workers`, because the busiest worker is the bottleneck.
    pub fn effective_workers(&self, workers: u32) -> f64 {
        let mut effective = f64::from(workers);
        if let Some(partitions) = self.as_queue().and_then(|queue| queue.partitions).filter(|_| workers > 0) {
            effective = f64::from(partitions) / f64::from(partitions.div_ceil(workers));
        }
        match self.skew.map(|skew| (skew.hot_replicas(workers), skew.load)) {
            Some((hot @ 1.., load)) => effective.min(f64::from(hot) / load),
            _ => effective,
        }
    }
}

/// What happens to work in flight when its replica terminates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OnTermination {
    Finish,
    /// The item rejoins the back of the backlog after this delay, and is processed from the start.
    Requeue(Span),
    Fail,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Service(ServiceWorkload),
    Queue(QueueWorkload),
}

/// Replicas behind a balancer. Each has its own queue, and sheds what that cannot hold.
#[derive(Clone, Debug)]
pub(crate) struct ServiceWorkload {
    /// The most requests that can wait in each replica, including on the `threads` beyond its `concurrency`.
    pub queue: u32,
    /// A request that is unanswered after this long has failed, though the replica still works on it.
    pub timeout: Span,
    pub balancer: Balancer,
    /// If set, a client stays with one replica until its connection is this old, and then picks one at random.
    pub max_connection_age: Option<Span>,
    pub retries: Option<Retries>,
    pub buffer: Option<Buffer>,
}

/// A queue in front of all the replicas, which holds requests while none is ready.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Buffer {
    pub capacity: u32,
    /// Whether the buffer also holds requests that the ready replicas have no room for.
    pub takes_overflow: bool,
}

impl ServiceWorkload {
    pub fn is_random(&self) -> bool {
        self.balancer == Balancer::Random || self.retries.is_some()
    }
}

/// What a client does when a request is shed or times out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Retries {
    /// The most retries of one request, not counting its first attempt.
    pub count: u32,
    /// The mean wait before each retry. The actual wait is random.
    pub backoff: Backoff,
    /// The most retries, as a share of first attempts.
    pub budget: Option<f64>,
}

/// Health checks wait in a replica's queue, so that overload can fail them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HealthProbe {
    pub timeout: Span,
    /// The share of shed or timed-out health checks that count as failures.
    pub share: f64,
}

/// Takes replicas that fail their checks out of traffic, until they pass again.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Readiness {
    pub period: Span,
    pub failures: u32,
    pub successes: u32,
    /// When no more than this share of replicas is ready, the balancer also routes to the unready ones.
    pub fail_open: Option<f64>,
}

/// Workers that consume one shared backlog, oldest item first.
#[derive(Clone, Debug)]
pub(crate) struct QueueWorkload {
    /// The state of a stream job, which pauses to change width. `None` for a plain queue.
    pub state: Option<State>,
    /// The number of partitions, each of which is read by one worker at a time.
    pub partitions: Option<u32>,
    /// An item that has waited this long is dropped, and has failed.
    pub deadline: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Balancer {
    RoundRobin,
    Random,
    LeastBusy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arrivals {
    Poisson,
    Even,
}

impl Arrivals {
    /// The squared coefficient of variation of the time between arrivals.
    pub fn scv(self) -> f64 {
        match self {
            Self::Poisson => 1.0,
            Self::Even => 0.0,
        }
    }
}

/// Uneven routing: a hot share of the replicas takes a larger share of the load.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Skew {
    pub replicas: f64,
    pub load: f64,
}

impl Skew {
    /// The number of hot replicas in a fleet of the given size. Zero if rounding up would leave each with no more load
    /// than the other replicas.
    pub fn hot_replicas(self, fleet: u32) -> u32 {
        let hot = round_up(self.replicas * f64::from(fleet)).max(1);
        if f64::from(hot) < self.load * f64::from(fleet) { hot } else { 0 }
    }
}

/// The CPU request, limit and usage of one replica, in cores.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cpu {
    pub request: f64,
    pub idle: f64,
    /// The CPU time of one request, in core-seconds.
    pub per_request: f64,
    pub limit: Option<f64>,
    /// The most that a replica manages to use, where locks or throttling keep that below its limit.
    pub ceiling: Option<f64>,
    pub startup: Option<StartupCpu>,
    pub scaling: Option<CpuScaling>,
}

/// Makes a replica's capacity proportional to its CPU request, for requests of up to `up_to` cores.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CpuScaling {
    /// The CPU request, in cores, at which a replica has the workload's `capacity`.
    pub rated: f64,
    pub up_to: f64,
}

/// Extra cores used from the moment a replica is created, ready or not.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StartupCpu {
    pub extra: f64,
    pub time: Span,
}

impl Cpu {
    /// The most cores that a replica can use. Infinite if it has neither a limit nor a ceiling.
    pub fn max_cores(&self) -> f64 {
        self.limit.unwrap_or(f64::INFINITY).min(self.ceiling.unwrap_or(f64::INFINITY))
    }

    /// Cores used with no requests to serve.
    pub fn baseline(&self, in_startup_burst: bool) -> f64 {
        let startup_cores = self.startup.filter(|_| in_startup_burst).map_or(0.0, |startup| startup.extra);
        (self.idle + startup_cores).min(self.max_cores())
    }

    /// The most requests per second that the CPU limit and ceiling allow.
    pub fn max_rate(&self, in_startup_burst: bool) -> f64 {
        match self.per_request {
            0.0 => f64::INFINITY,
            per_request => (self.max_cores() - self.baseline(in_startup_burst)) / per_request,
        }
    }

    /// The factor by which the CPU request scales a replica's capacity.
    pub fn capacity_factor(&self) -> f64 {
        self.scaling.map_or(1.0, |CpuScaling { rated, up_to }| self.request.min(up_to) / rated.min(up_to))
    }
}

/// The memory request, limit and usage of one replica, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory {
    pub request: f64,
    pub idle: f64,
    /// Bytes used for each request in flight on the replica.
    pub per_request: f64,
    /// Bytes that a replica gains with each second of its age, and never gives back.
    pub growth: f64,
    /// The memory limit in bytes. A replica that exceeds it is OOM-killed.
    pub limit: Option<f64>,
}

impl Memory {
    /// The bytes that a replica has gained by `age`.
    pub fn grown(&self, age: Span) -> f64 {
        self.growth * age.seconds().max(0.0)
    }
}
