//! Computes a replica count from one metric, as `replica_calculator.go` does. The order of the floating-point
//! operations affects the results, so none may be rearranged.

use super::cluster::{Cluster, Phase, Pod, Status};
use super::spec::{Flags, Metric, MetricSource, Spec, Target};
use crate::units::Time;

/// The replica count that one metric asks for, with the figures behind it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Proposal {
    pub replicas: u32,
    /// The metric's value, in the unit of its target.
    pub value: i64,
    /// The pod count that the ratio of value to target is multiplied by.
    pub pods: i64,
    /// The number of unready pods, whose samples were ignored or taken as zero.
    pub unready: i64,
    /// The number of pods without a sample, for which a value was assumed.
    pub missing: i64,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Scaled,
    WithinTolerance,
    /// With values assumed for unready and missing pods, the metric points the other way, so the count is kept.
    DirectionReversed,
}

/// Why a metric gave no proposal.
pub(super) type Failure = &'static str;

pub(super) fn for_metric(
    metric: &Metric,
    spec: &Spec,
    cluster: &impl Cluster,
    pods: &mut Vec<Pod>,
) -> Result<Proposal, Failure> {
    pods.clear();
    let is_single_value = matches!(metric.source, MetricSource::Object | MetricSource::External);
    if !is_single_value || matches!(metric.target, Target::Value(_)) {
        cluster.pods(metric, pods);
    }
    if !is_single_value {
        return per_pod(metric, spec, cluster, pods);
    }
    let value = cluster.value(metric).ok_or("no value was returned")?;
    let (count, pods, outcome) = match metric.target {
        Target::AverageValue(target) => match cluster.existing() {
            existing if spec.tolerated().contains(&(value as f64 / (target as f64 * f64::from(existing)))) => {
                (existing.into(), 1, Outcome::WithinTolerance)
            }
            _ => (value as f64 / target as f64, 1, Outcome::Scaled),
        },
        Target::Value(target) => {
            let ratio = value as f64 / target as f64;
            let is_ready = |pod: &&Pod| pod.phase == Phase::Running && matches!(pod.ready, Some((Status::True, _)));
            let ready: i64 = pods.iter().filter(is_ready).map(|pod| i64::from(pod.count)).sum();
            match cluster.replicas() {
                0 => (ratio, 1, Outcome::Scaled),
                current if spec.tolerated().contains(&ratio) => (current.into(), ready, Outcome::WithinTolerance),
                _ if pods.is_empty() => return Err("no pods returned by selector"),
                _ => (ratio * ready as f64, ready, Outcome::Scaled),
            }
        }
        Target::Utilization(_) | Target::Unusable => return Err("invalid object metric source"),
    };
    Ok(Proposal { replicas: ceil(count), value, pods, unready: 0, missing: 0, outcome })
}

/// Rounds up, saturating on overflow. The real controller wraps around instead, and scales down.
fn ceil(count: f64) -> u32 {
    count.ceil() as u32
}

/// Division of 128 bits is a slow library call, and nearly all sums fit in 64.
fn divide(total: i128, by: i128) -> i128 {
    match (u64::try_from(total), u64::try_from(by)) {
        (Ok(total), Ok(by)) => (total / by).into(),
        _ => total / by,
    }
}

/// Totals over a set of pods.
#[derive(Clone, Copy, Default)]
struct Sums {
    pods: i64,
    values: i128,
    requests: i128,
}

impl Sums {
    fn add(&mut self, pod: &Pod, value: i128) {
        self.pods += i64::from(pod.count);
        self.values += i128::from(pod.count) * value;
        self.requests += i128::from(pod.count) * i128::from(pod.request.unwrap_or(0));
    }

    fn plus(self, other: Self) -> Self {
        Self {
            pods: self.pods + other.pods,
            values: self.values + other.values,
            requests: self.requests + other.requests,
        }
    }

    /// The pods' mean value, truncated to a whole percent or thousandth, and its ratio to the target.
    fn value_and_ratio(self, target: Target) -> (i64, f64) {
        let (value, target) = match target {
            Target::Utilization(percent) => (divide(100 * self.values, self.requests), percent),
            Target::AverageValue(target) | Target::Value(target) => (divide(self.values, self.pods.into()), target),
            Target::Unusable => (0, 1),
        };
        let value = value.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        (value, value as f64 / target as f64)
    }
}

/// The proposal for a Resource, ContainerResource or Pods metric.
fn per_pod(metric: &Metric, spec: &Spec, cluster: &impl Cluster, pods: &[Pod]) -> Result<Proposal, Failure> {
    let is_cpu = metric.is_resource() && metric.name == "cpu";
    // Missing pods are summed as if fully used, which is what the HPA assumes when scaling down.
    let [mut counted, mut unready, mut missing] = [Sums::default(); 3];
    for pod in pods.iter().filter(|pod| !pod.deleting && pod.phase != Phase::Failed) {
        match (pod.sample, metric.target) {
            _ if pod.phase == Phase::Pending => unready.add(pod, 0),
            (None, Target::Utilization(percent)) => {
                missing.add(pod, i128::from(pod.request.unwrap_or(0)) * i128::from(percent.max(100)) / 100);
            }
            (None, Target::AverageValue(target)) => missing.add(pod, target.into()),
            (Some(sample), _) if !is_cpu || is_cpu_sample_usable(pod, cluster.now(), spec.flags) => {
                counted.add(pod, sample.value.into())
            }
            _ => unready.add(pod, 0),
        }
    }
    if counted.pods == 0 {
        return Err("did not receive metrics for any ready pods");
    }
    if matches!(metric.target, Target::Utilization(_))
        && (counted.requests == 0 || pods.iter().any(|pod| pod.request.is_none()))
    {
        return Err("missing request");
    }

    let (current, (_, initial_ratio)) = (cluster.replicas(), counted.value_and_ratio(metric.target));
    let assumes_values = missing.pods > 0 || (unready.pods > 0 && initial_ratio > 1.0);
    let all = match initial_ratio {
        _ if !assumes_values || initial_ratio == 1.0 => counted,
        ..1.0 => counted.plus(missing),
        _ => counted.plus(unready).plus(Sums { values: 0, ..missing }),
    };
    let (value, ratio) = all.value_and_ratio(metric.target);
    let replicas = ceil(ratio * all.pods as f64);
    let contrary = |above: bool, below: bool| (ratio < 1.0 && above) || (ratio > 1.0 && below);
    let outcome = if spec.tolerated().contains(&ratio) {
        Outcome::WithinTolerance
    } else if assumes_values
        && (contrary(initial_ratio > 1.0, initial_ratio < 1.0) || contrary(replicas > current, replicas < current))
    {
        Outcome::DirectionReversed
    } else {
        Outcome::Scaled
    };
    let replicas = if outcome == Outcome::Scaled { replicas } else { current };
    Ok(Proposal { replicas, value, pods: all.pods, unready: unready.pods, missing: missing.pods, outcome })
}

/// Whether a pod's CPU sample counts as demand, and not as start-up work.
fn is_cpu_sample_usable(pod: &Pod, now: Time, flags: Flags) -> bool {
    let (Some((status, changed)), Some(started), Some(sample)) = (pod.ready, pod.started, pod.sample) else {
        return false;
    };
    if now < started + flags.cpu_initialization_period {
        status != Status::False && sample.at >= changed + sample.window
    } else {
        // A pod that lost its readiness later on still counts.
        status != Status::False || changed >= started + flags.initial_readiness_delay
    }
}
