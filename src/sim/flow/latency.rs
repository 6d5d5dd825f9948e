//! The `flow` engine's latency distribution. Steps only add weights; the distribution is built once, at the end.

use super::retried::RetriedLatency;
use super::sojourn::Sojourn;
use crate::measure::record::Latency;
use crate::sim::bins::{Bins, log_bin};

/// The waits of requests that had about the same mean service time. Waits are in mean service times.
pub(super) struct ServiceTimeBucket {
    /// The [`log_bin`] of the mean service time.
    key: u64,
    requests: f64,
    /// The sum of the requests' service times.
    service_seconds: f64,
    undelayed: f64,
    waits: Bins,
    /// Requests delayed by a steady queue, binned by a parameter of that queue from which the model can rebuild their
    /// waits.
    steady_queues: Bins,
}

impl ServiceTimeBucket {
    /// Records requests that met a steady queue, which made the share `delayed` of them wait. `service` is the mean
    /// service time in seconds, and `queue_param` is later passed to `to_waits` in [`LatencyAccumulator::take`].
    #[inline]
    pub fn add_steady(&mut self, requests: f64, service: f64, delayed: f64, queue_param: f64) {
        self.count(requests, service);
        self.undelayed += requests * (1.0 - delayed);
        self.steady_queues.add(queue_param, requests * delayed);
    }

    /// Records requests with a known mean `wait`, in mean service times. `service` is in seconds.
    pub fn add_wait(&mut self, requests: f64, service: f64, wait: f64) {
        self.count(requests, service);
        self.waits.add(wait, requests);
    }

    #[inline]
    fn count(&mut self, requests: f64, service: f64) {
        self.requests += requests;
        self.service_seconds += requests * service;
    }
}

#[derive(Default)]
pub(super) struct LatencyAccumulator(Vec<ServiceTimeBucket>);

impl LatencyAccumulator {
    /// The bucket for a mean service time in seconds. There are eight buckets for each doubling of the service time.
    #[inline]
    pub fn bucket(&mut self, service: f64) -> &mut ServiceTimeBucket {
        let key = log_bin(service, 3);
        match self.0.iter().position(|bucket| bucket.key == key) {
            Some(index) => &mut self.0[index],
            None => self.add_bucket(key),
        }
    }

    #[cold]
    fn add_bucket(&mut self, key: u64) -> &mut ServiceTimeBucket {
        let (waits, steady_queues) = (Bins::new(), Bins::new());
        self.0.push_mut(ServiceTimeBucket {
            key,
            requests: 0.0,
            service_seconds: 0.0,
            undelayed: 0.0,
            waits,
            steady_queues,
        })
    }

    /// Empties the accumulator, and returns the latency of the requests answered within `timeout` seconds. `to_waits`
    /// turns a steady queue's parameter and weight into waits.
    pub fn take(
        &mut self,
        slots: f64,
        service_scv: f64,
        timeout: f64,
        retried: &mut RetriedLatency,
        to_waits: impl Fn(f64, f64, &mut Bins),
    ) -> Option<Latency> {
        let mut mixture = Vec::new();
        for mut bucket in self.0.drain(..).filter(|bucket| bucket.requests > 0.0) {
            bucket.waits.add(0.0, bucket.undelayed);
            for (queue_param, weight) in bucket.steady_queues.filled() {
                to_waits(queue_param, weight, &mut bucket.waits);
            }
            let service = bucket.service_seconds / bucket.requests;
            let parts = bucket.waits.filled();
            mixture.extend(parts.map(|(wait, weight)| (Sojourn::new(wait, slots, service_scv, service), weight)));
        }
        Mixture(mixture).summary(timeout, Mixture(retried.take()))
    }
}

/// A weighted mixture of sojourn time distributions.
pub(super) struct Mixture(pub Vec<(Sojourn, f64)>);

impl Mixture {
    /// `self` has every attempt. `retried` has the whole latency of the requests that were served on a later one.
    pub fn summary(mut self, timeout: f64, mut retried: Self) -> Option<Latency> {
        let served = self.sum(|sojourn| 1.0 - sojourn.survival(timeout));
        if served < 1e-9 {
            return None;
        }
        let mean = self.sum(|sojourn| sojourn.mean_within(timeout)) / served;
        self.0.retain(|&(sojourn, weight)| weight > 1e-8 * served && sojourn.shift <= timeout * (1.0 + 1e-9));
        let late = self.sum(|sojourn| sojourn.survival(timeout));
        let longest = self.upper_bound().min(timeout);
        let slower = |time| (self.sum(|sojourn| sojourn.survival(time)) - late) / served;
        let exceeded_by = |share: f64| {
            let time = quantile(share, longest, slower);
            // Fixed latencies are steps in the distribution, and the answer may be the last step before `time`. In a graph
            // they mix with latencies that vary, which can put the answer far beyond that step.
            let steps = self.0.iter().filter(|(sojourn, _)| sojourn.is_fixed()).map(|(sojourn, _)| sojourn.shift);
            let last_step = steps.filter(|&step| step <= time * (1.0 + 1e-9)).reduce(f64::max);
            last_step.filter(|&step| slower(step) <= share * (1.0 + 1e-5)).unwrap_or(time)
        };
        retried.0.retain(|&(_, weight)| weight > 1e-6 * served);
        let (p50, p99, retried_requests) = (exceeded_by(0.5), exceeded_by(0.01), retried.sum(|_| 1.0));
        let first_attempt_share = (1.0 - retried_requests / served).max(0.0);
        let longest = longest.max(retried.upper_bound());
        let slower_than = Box::new(move |time| {
            let slower = ((self.sum(|sojourn| sojourn.survival(time)) - late) / served).max(0.0);
            let retried = retried.sum(|sojourn| sojourn.survival(time)) / served.max(retried_requests);
            [slower, first_attempt_share * slower + retried]
        });
        let client_p99 = match first_attempt_share > 1.0 - 1e-5 {
            true => p99,
            false => quantile(0.01, longest, |time| slower_than(time)[1]).max(p99),
        };
        Some(Latency { mean, p50, p99, client_p99, slower_than })
    }

    fn upper_bound(&self) -> f64 {
        self.0.iter().map(|(sojourn, _)| sojourn.upper_bound()).fold(0.0, f64::max)
    }

    fn sum(&self, of: impl Fn(&Sojourn) -> f64) -> f64 {
        self.0.iter().map(|(sojourn, weight)| weight * of(sojourn)).sum()
    }
}

/// The time, up to `longest`, that `share` of the requests exceed. `slower` gives the share that exceeds a time.
fn quantile(share: f64, longest: f64, slower: impl Fn(f64) -> f64) -> f64 {
    find_root(longest, |time| libm::log(slower(time).max(1e-300) / share))
}

/// The root of a decreasing function that is positive at 0 and negative at `high`. If the search ends on a jump, the
/// result is never below the root. The log of a latency's tail is nearly linear, so false position needs few
/// iterations.
fn find_root(high: f64, decreasing: impl Fn(f64) -> f64) -> f64 {
    let (mut low, mut high) = ((0.0, decreasing(0.0)), (high, f64::NEG_INFINITY));
    for iteration in 0..200 {
        let interpolate = high.1 > -30.0 && iteration % 4 != 3;
        let share = if interpolate { (low.1 / (low.1 - high.1)).clamp(0.001, 0.999) } else { 0.5 };
        let time = low.0 + (high.0 - low.0) * share;
        let value = decreasing(time);
        if value.abs() < 1e-6 {
            return time;
        }
        *(if value > 0.0 { &mut low } else { &mut high }) = (time, value);
        if high.0 - low.0 < 1e-6 * high.0 {
            break;
        }
    }
    high.0
}
