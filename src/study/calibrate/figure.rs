//! The figures of a service that a calibration fits.

use std::collections::BTreeMap;

use crate::scenario::metrics::Signal;
use crate::scenario::service::ServiceSpec;
use crate::scenario::workload::Balancer;
use crate::units::significant;

/// Times are in seconds, CPU in cores and memory in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Figure {
    Capacity,
    ServiceTime,
    ServiceCv,
    Queue,
    CpuRequest,
    CpuLimit,
    CpuIdle,
    CpuPerRequest,
    CpuCeiling,
    StartupCpu,
    StartupTime,
    /// How old the replicas were at the first row.
    Age,
    MemoryRequest,
    MemoryIdle,
    MemoryPerRequest,
    /// How long a stream job stops to change its width.
    Pause,
    RestoreCpu,
    /// The median time from a replica's creation until it is ready.
    ColdStart,
    ColdStartP95,
    MetricsWindow,
    MetricsDelay,
    /// 1 if requests go to replicas at random, and 0 if they go in turn.
    RandomBalancer,
    /// The requests per second that a dependency of all the replicas serves.
    SharedCapacity,
    /// The part of a request's time that it spends at that dependency.
    SharedTime,
}

/// The value of `workload.balancer` that a value of [`Figure::RandomBalancer`] stands for.
pub(crate) fn balancer_name(value: f64) -> &'static str {
    if value > 0.5 { "random" } else { "round-robin" }
}

pub(crate) type Figures = BTreeMap<Figure, f64>;

impl Figure {
    pub const ALL: [Self; 24] = [
        Self::Capacity,
        Self::ServiceTime,
        Self::ServiceCv,
        Self::Queue,
        Self::CpuRequest,
        Self::CpuLimit,
        Self::CpuIdle,
        Self::CpuPerRequest,
        Self::CpuCeiling,
        Self::StartupCpu,
        Self::StartupTime,
        Self::Age,
        Self::MemoryRequest,
        Self::MemoryIdle,
        Self::MemoryPerRequest,
        Self::Pause,
        Self::RestoreCpu,
        Self::ColdStart,
        Self::ColdStartP95,
        Self::MetricsWindow,
        Self::MetricsDelay,
        Self::RandomBalancer,
        Self::SharedCapacity,
        Self::SharedTime,
    ];

    /// `None` if the service has no such figure.
    pub(super) fn value_in(self, service: &ServiceSpec) -> Option<f64> {
        let (workload, cpu) = (&service.workload, &service.workload.cpu);
        Some(match self {
            Self::Capacity => workload.capacity,
            Self::ServiceTime => workload.service_seconds(),
            Self::ServiceCv => workload.service_cv,
            Self::Queue => workload.as_service()?.queue.into(),
            Self::CpuRequest => cpu.request,
            Self::CpuLimit => cpu.limit?,
            Self::CpuIdle => cpu.idle,
            Self::CpuPerRequest => cpu.per_request,
            Self::CpuCeiling => cpu.ceiling?,
            Self::StartupCpu => cpu.startup?.extra,
            Self::StartupTime => cpu.startup?.time.seconds(),
            Self::Age => workload.age?.seconds(),
            Self::MemoryRequest => workload.memory.request,
            Self::MemoryIdle => workload.memory.idle,
            Self::MemoryPerRequest => workload.memory.per_request,
            Self::Pause => workload.state()?.overhead_up.seconds(),
            Self::RestoreCpu => workload.state()?.restore_cpu,
            Self::ColdStart => service.cold_start.typical().seconds(),
            Self::ColdStartP95 => service.cold_start.p95().seconds(),
            Self::MetricsWindow => service.metrics[Signal::Cpu].window.seconds(),
            Self::MetricsDelay => service.metrics[Signal::Cpu].delay.seconds(),
            Self::RandomBalancer => f64::from(workload.as_service()?.balancer == Balancer::Random),
            Self::SharedCapacity | Self::SharedTime => return None,
        })
    }

    /// A value with no more digits than a history can support.
    pub(super) fn rounded(self, value: f64) -> f64 {
        match self {
            Self::Queue
            | Self::RandomBalancer
            | Self::StartupTime
            | Self::Age
            | Self::MetricsDelay
            | Self::MetricsWindow => value.round(),
            Self::Pause | Self::ColdStart | Self::ColdStartP95 => significant((10.0 * value).round() / 10.0, 3),
            Self::ServiceCv => (20.0 * value).round() / 20.0,
            _ => significant(value, 3),
        }
    }
}
