//! The statistics that the `request` engine accumulates, for the current step and for the whole run.

use crate::measure::record::{Latency, Totals};
use crate::scenario::service::ServiceSpec;
use crate::scenario::workload::OnTermination;
use crate::sim::bins::Bins;
use crate::sim::traffic::Step;
use crate::units::{Span, Time};

pub(super) struct StepStats {
    /// The step in progress.
    pub step: Step,
    pub totals: Totals,
    /// Requests that are waiting now.
    waiting: f64,
    /// The time for which requests wait for their calls in this step, summed over the requests.
    pub blocked_seconds: f64,
    /// The latencies of served requests in seconds, in bins less than 1% wide.
    latencies: Bins<7>,
    /// `None` unless a request can have several attempts, or the SLO has a latency.
    clients: Option<ClientLatency>,
}

/// Latency as clients see it, from a request's first attempt.
struct ClientLatency {
    latencies: Bins<7>,
    /// The SLO's latency in seconds, which is infinite if there is none.
    limit: f64,
}

impl StepStats {
    /// `has_retried_calls` says whether another service retries its calls to this one.
    pub fn new(spec: &ServiceSpec, has_retried_calls: bool) -> Self {
        let may_try_again = has_retried_calls
            || spec.workload.as_service().is_some_and(|service| service.retries.is_some())
            || matches!(spec.workload.on_termination, OnTermination::Requeue(_));
        // A fixed service time that equals the limit is within it, whatever the rounding error.
        let limit = spec.latency_limit_seconds().map(|limit| limit + 1e-8);
        let clients = (may_try_again || limit.is_some())
            .then(|| ClientLatency { latencies: Bins::new(), limit: limit.unwrap_or(f64::INFINITY) });
        let (step, totals) = Default::default();
        Self { step, totals, waiting: 0.0, blocked_seconds: 0.0, latencies: Bins::new(), clients }
    }

    /// Begins a step, with `waiting` requests already queued.
    pub fn begin_step(&mut self, from: Time, until: Time, waiting: f64) {
        self.step = Step { until, seconds: (until - from).seconds(), noise_unchanged: true, ..Step::default() };
        (self.waiting, self.blocked_seconds) = (0.0, 0.0);
        self.add_waiting(from, waiting);
    }

    /// Changes the number of waiting requests by `change`, from `now` on.
    #[inline]
    pub fn add_waiting(&mut self, now: Time, change: f64) {
        self.waiting += change;
        self.step.usage.waiting += change * (self.step.until - now).approx_seconds();
    }

    /// Changes the number of requests that wait for their calls by `change`, from `now` on.
    pub fn add_blocked(&mut self, now: Time, change: f64) {
        self.blocked_seconds += change * (self.step.until - now).approx_seconds();
    }

    /// Records an answer that took `latency`. `earlier_seconds` is the time from the request's first attempt to this
    /// one, or `None` if the answer is an error or the client had given up, in which case the request does not count as served.
    #[inline(always)]
    pub fn record_answer(&mut self, latency: Span, earlier_seconds: Option<f32>) {
        let (traffic, latency) = (&mut self.step.traffic, latency.approx_seconds());
        traffic.responses += 1.0;
        traffic.latency_sum += latency;
        let Some(earlier_seconds) = earlier_seconds else { return };
        traffic.served += 1.0;
        self.latencies.add(latency, 1.0);
        if let Some(clients) = &mut self.clients {
            let latency = latency + f64::from(earlier_seconds);
            clients.latencies.add(latency, 1.0);
            traffic.slow += f64::from(latency > clients.limit);
        }
    }

    pub fn end_step(&mut self) -> Step {
        let step = &mut self.step;
        step.traffic.backlog = self.waiting;
        step.in_system += self.waiting;
        step.usage.waiting = step.usage.waiting.max(0.0);
        step.usage.in_system += step.usage.waiting;

        *step
    }

    pub fn take_totals(&mut self) -> Totals {
        let take = |latencies: &mut Bins<7>| Vec::from_iter(std::mem::replace(latencies, Bins::new()).filled());
        let (bins, client_bins) = (take(&mut self.latencies), self.clients.as_mut().map(|it| take(&mut it.latencies)));
        let served: f64 = bins.iter().map(|&(_, count)| count).sum();
        let quantile = |bins: &[(f64, f64)], share: f64| {
            let mut cumulative = 0.0;
            bins.iter().find_map(|&(latency, count)| {
                cumulative += count;
                (cumulative >= share * served).then_some(latency)
            })
        };
        let latency = || {
            let client_bins = client_bins.unwrap_or_else(|| bins.clone());
            Some(Latency {
                mean: bins.iter().map(|(latency, count)| latency * count).sum::<f64>() / served,
                p50: quantile(&bins, 0.5)?,
                p99: quantile(&bins, 0.99)?,
                client_p99: quantile(&client_bins, 0.99)?,
                slower_than: Box::new(move |time| {
                    [&bins, &client_bins]
                        .map(|bins| bins.iter().filter(|bin| bin.0 > time).map(|bin| bin.1).sum::<f64>() / served)
                }),
            })
        };
        Totals { latency: latency(), ..std::mem::take(&mut self.totals) }
    }
}
