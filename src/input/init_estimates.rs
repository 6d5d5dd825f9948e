//! Estimates the figures of the scenario that `init` writes, from the user's trace and policy if there are any.

use std::collections::BTreeMap;
use std::path::Path;

use super::doc::names::{FileArg, stem};
use super::inspect;
use super::metric_guess::MetricGuess;
use super::policy::PolicyFile;
use super::policy_hints::PolicyHints;
use crate::error::Result;
use crate::policy::bounds::Bounds;
use crate::policy::needs::ResourceRequirements;
use crate::policy::service::{ServicePolicy, UsageTarget};
use crate::scenario::metrics::Signal;
use crate::units::{Span, Time, significant};

/// The figures that `init` puts in a new scenario.
pub(crate) struct InitEstimates {
    pub duration: Span,
    /// The peak load in requests per second, and its time.
    pub peak: (f64, Time),
    /// When the load has been lowest for a while.
    pub quietest: Time,
    /// Requests per second per replica, chosen so that the peak needs about two thirds of the policy's maximum (capped
    /// for a large maximum) at 60% utilisation.
    pub capacity: f64,
    /// The workload kind: `service`, `queue` or `stream`.
    pub kind: &'static str,
    pub is_kind_guessed: bool,
    /// CPU in cores, if the policy scales on it or states it.
    pub cpu: Option<Resource>,
    /// Memory in bytes, if the policy scales on it.
    pub memory: Option<Resource>,
    /// A guess of the bytes that a replica uses, if the policy has a workload that could be given a limit.
    pub memory_in_use: Option<f64>,
    /// The policy's custom metrics.
    pub names: Vec<MetricGuess>,
    pub has_nodes: bool,
}

/// A replica's request and limit for one resource, and the usage that the policy targets.
#[derive(Clone, Copy)]
pub(crate) struct Resource {
    pub request: f64,
    pub limit: f64,
    pub target: f64,
    /// Whether the request is the policy's own, and not a guess.
    pub is_stated: bool,
}

/// Estimates a scenario's figures. Without a trace, assumes one day that peaks at 1,000 requests per second at 14:00.
pub(crate) fn estimate(trace: Option<(&Path, &[(&str, String)])>, policy: Option<&FileArg>) -> Result<InitEstimates> {
    let (mut duration, mut peak) = (Span::of_seconds(86_400), (1000.0, Time::ZERO + Span::of_seconds(14 * 3600)));
    let mut quietest = Time::ZERO + Span::of_seconds(2 * 3600);
    if let Some((path, keys)) = trace {
        let trace = inspect::trace(path, keys)?.value;
        let peak_point = trace.rates.points.iter().find(|point| point.1 == trace.peak);
        (duration, peak) = (trace.span, (trace.peak, peak_point.map_or(Time::ZERO, |point| point.0)));
        quietest = quietest_time(trace.rates.points.iter().copied(), duration);
    }
    let read = |file: &FileArg| PolicyFile::open(file, stem(&file.path))?.read(&[]);
    let set_remedy = "`init` has no `--set`: give it a TOML policy with those keys and `manifest = \"FILE\"`";
    let policy = policy.map(read).transpose().map_err(|error| error.remedy_for(&["--set"], set_remedy))?;
    let has_nodes = policy.as_ref().is_some_and(|read| read.value.nodes.is_explicit());
    let policy = policy.map_or(ServicePolicy::within(Bounds::exactly(40)), |read| read.value.primary().clone());
    let PolicyHints { kind, is_kind_guessed, names, signals } = PolicyHints::of(&policy);
    let resource = |signal: Signal, requirements: Option<ResourceRequirements>, default_request: f64| {
        let request = requirements.map_or(default_request, |it| it.request);
        let limit = requirements.and_then(|it| it.limit).unwrap_or(f64::INFINITY);
        // The scenario's default of one core at full load would be cut by a lower limit.
        let is_stated = requirements.is_some();
        (signals.contains(&signal) || (signal == Signal::Cpu && is_stated)).then(|| Resource {
            is_stated,
            request,
            limit,
            target: target_usage(&policy, signal, request).min(0.95 * limit),
        })
    };
    let replicas = f64::from(policy.bounds.max.min(60.max(2 * policy.bounds.min))) * 2.0 / 3.0;
    let min_capacity = if kind == "service" { 1.0 } else { 0.01 };
    Ok(InitEstimates {
        duration,
        peak,
        quietest,
        capacity: significant((peak.0 / (0.6 * replicas.max(1.0))).max(min_capacity), 2),
        kind,
        is_kind_guessed,
        cpu: resource(Signal::Cpu, policy.needs.cpu, 1.0),
        memory: resource(Signal::Memory, policy.needs.memory, f64::from(1 << 30)),
        memory_in_use: policy.needs.memory.map(|it| 0.6 * it.request).or(policy.needs.cpu.map(|_| f64::from(64 << 20))),
        names,
        has_nodes,
    })
}

/// The end of the half hour with the lowest mean of some rates, or of a shorter time in a short run.
pub(crate) fn quietest_time(rates: impl Iterator<Item = (Time, f64)>, duration: Span) -> Time {
    let (length, mut sums) =
        (Span::of_seconds(1800).min(duration / 4).max(Span::TICK), BTreeMap::<_, (f64, f64)>::new());
    for (at, rate) in rates.filter(|(at, _)| at.since_start() < duration) {
        let (sum, count) = sums.entry(at.round_down(Time::ZERO, length)).or_default();
        (*sum, *count) = (*sum + rate, *count + 1.0);
    }
    let means = sums.into_iter().map(|(from, (sum, count))| (from, sum / count));
    means.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(Time::ZERO, |(from, _)| from + length)
}

/// The usage that the policy aims at, in cores or bytes.
fn target_usage(policy: &ServicePolicy, signal: Signal, request: f64) -> f64 {
    match if signal == Signal::Cpu { policy.summary.cpu_target } else { policy.summary.memory_target } {
        Some(UsageTarget::PercentOfRequest(percent)) => request * percent / 100.0,
        Some(UsageTarget::Amount(amount)) => amount,
        None => 0.6 * request,
    }
}
