//! The steady state of a queue with several servers and a finite waiting room.
//!
//! With exponential service, an arrival finds a geometric number waiting (Takács's solution of
//! GI/M/c), and cutting that off at the waiting room is exact for Poisson arrivals and close for
//! smoother ones. Other service times stretch the queue so that the mean wait follows
//! Pollaczek-Khinchine. Times are in mean service times throughout.

use std::f64::consts::PI;

use libm::{exp, expm1, log, log1p};

use crate::scenario::workload::Workload;

/// How close to 1 a load may be for its steady state to be computed.
pub(super) const NEAREST_TO_CAPACITY: f64 = 1.0 / (1 << 20) as f64;

/// The parameters of a queue, apart from its load. All are dimensionless, so runs and scenarios can share its table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct QueueModel {
    /// Servers per replica.
    pub slots: u32,
    /// Waiting places per replica.
    pub queue_capacity: u32,
    /// Replicas that share their arrivals so evenly that they act as one queue.
    pub pooled: u32,
    /// The squared coefficient of variation of the time between arrivals, from 0 to 1.
    pub arrival_scv: f64,
    /// The squared coefficient of variation of the service time.
    pub service_scv: f64,
}

/// How a replica's slots are modelled. For a service with no calls, these are its `concurrency` and `service_cv`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Slots {
    pub count: u32,
    /// The squared coefficient of variation of the time for which a request holds its slot.
    pub scv: f64,
    /// The squared coefficient of variation of the time between the arrivals at the whole service.
    pub arrival_scv: f64,
}

impl Slots {
    pub fn of(workload: &Workload) -> Self {
        Self { count: workload.concurrency, scv: workload.service_scv(), arrival_scv: workload.arrivals.scv() }
    }
}

/// A queue's steady state at one load.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SteadyState {
    /// The share of arrivals that is shed because the queue is full.
    pub loss: f64,
    /// The share of servers in use.
    pub busy: f64,
    /// Requests waiting, per replica.
    pub waiting: f64,
    /// The share of admitted requests that has to wait.
    pub delayed: f64,
    /// The log of how much likelier each position in a replica's queue is than the one ahead of it.
    pub log_ratio: f64,
}

impl QueueModel {
    /// The steady state at `load`, which is arrivals over capacity and must not be exactly 1.
    pub fn steady(&self, load: f64) -> SteadyState {
        if load == 0.0 {
            return SteadyState { log_ratio: -EXTREME_LOG_RATIO, ..SteadyState::default() };
        }
        if self.is_deterministic() {
            return self.deterministic(load);
        }
        let servers = f64::from(self.slots) * f64::from(self.pooled);
        let positions = f64::from(self.queue_capacity) * f64::from(self.pooled);
        let (if_exponential, regularity) = (log_ratio(load, self.arrival_scv), self.regularity(load));
        let log_ratio = self.stretch(if_exponential, regularity * regularity);
        let erlang = ErlangTerms::of(self.equivalent_load(load), servers, self.arrival_scv);

        let over_tail = ((1.0 + erlang.free) / erlang.boundary).max(0.0) * exp(-positions * log_ratio);
        let loss = ((1.0 - load) / (over_tail - load)).clamp((1.0 - 1.0 / load).max(0.0), 1.0);
        let delayed =
            if self.queue_capacity == 0 { 0.0 } else { 1.0 / (1.0 - erlang.free / expm1(positions * log_ratio)) };
        let busy = load * (1.0 - loss);
        let per_replica = |ratio: f64| (ratio * f64::from(self.pooled)).clamp(-EXTREME_LOG_RATIO, EXTREME_LOG_RATIO);
        // A delayed request waits for the residual service time plus the services of the requests ahead.
        let wait = |ratio: f64| self.residual() + mean_ahead(per_replica(ratio), self.queue_capacity.into());
        let delayed = match regularity {
            1.0 => delayed,
            _ => (delayed * regularity * wait(self.stretch(if_exponential, 1.0)) / wait(log_ratio)).min(1.0),
        };
        let (waiting, log_ratio) = (busy * delayed * wait(log_ratio), per_replica(log_ratio));
        SteadyState { loss, busy, waiting: waiting.min(self.queue_capacity.into()), delayed, log_ratio }
    }

    /// Whether neither arrivals nor service times are random. If so, the queue is empty below capacity and full above.
    pub fn is_deterministic(&self) -> bool {
        self.arrival_scv + self.service_scv == 0.0
    }

    /// How many times as long the queue is as with Poisson arrivals and exponential service. Never quite zero.
    pub fn variability(&self) -> f64 {
        self.arrival_scv.midpoint(self.service_scv).max(1e-3)
    }

    /// The mean time left of a service in progress, in mean service times.
    pub fn residual(&self) -> f64 {
        if self.is_deterministic() { 1.0 } else { (1.0 + self.service_scv) / 2.0 }
    }

    fn deterministic(&self, load: f64) -> SteadyState {
        // The two tabulated loads nearest to capacity both stand for a load of exactly 1, which sheds nothing.
        let over = load > 1.0;
        let load = if (load - 1.0).abs() < 1.001 * NEAREST_TO_CAPACITY { 1.0 } else { load };
        SteadyState {
            loss: (1.0 - 1.0 / load).max(0.0),
            busy: load.min(1.0),
            waiting: if over { self.queue_capacity.into() } else { 0.0 },
            delayed: if over && self.queue_capacity > 0 { 1.0 } else { 0.0 },
            log_ratio: if over { EXTREME_LOG_RATIO } else { -EXTREME_LOG_RATIO },
        }
    }

    /// Scales the mean distance of the queue from its nearer end by the variability of service, and by `factor`.
    fn stretch(&self, log_ratio: f64, factor: f64) -> f64 {
        let variability = factor * (self.arrival_scv + self.service_scv) / (self.arrival_scv + 1.0);
        log1p(expm1(log_ratio.abs().min(EXTREME_LOG_RATIO)) / variability).copysign(log_ratio)
    }

    /// The factor on the mean wait where arrivals are more regular than Poisson, by Kraemer and Langenbach-Belz, over their
    /// factor for exponential service. Its square gives about the exact decay of the queue's tail.
    fn regularity(&self, load: f64) -> f64 {
        let (arrival, service) = (self.arrival_scv.min(1.0), self.service_scv);
        let weight = 2.0 * (1.0 - load).max(0.0) * (1.0 - arrival).powi(2) / (3.0 * load.max(0.3));
        exp(-weight * (1.0 / (arrival + service) - 1.0 / (arrival + 1.0))).max(1e-3)
    }

    /// The load at which exponential service times would keep all servers busy as often as this model's do at `load`.
    fn equivalent_load(&self, load: f64) -> f64 {
        if self.service_scv == 1.0 {
            return load;
        }
        // Peakedness is the variance of the number of busy servers over its mean, with unlimited servers.
        let peakedness = |gini: f64| self.arrival_scv + (1.0 - self.arrival_scv) * gini;
        let relative = peakedness(gamma_gini(self.service_scv)) / peakedness(0.5);
        exp(log(load) / relative.sqrt()).clamp(1e-3, 1e3)
    }
}

/// The size of log ratio beyond which the queue counts as always empty (negative) or always full (positive).
const EXTREME_LOG_RATIO: f64 = 30.0;

/// The two constants that the servers contribute to a queue with exponential service.
struct ErlangTerms {
    /// The odds of finding a free server, if the queue were unbounded.
    free: f64,
    /// The correction to the geometric tail at the last queue position, which is 1 for Poisson arrivals.
    boundary: f64,
}

impl ErlangTerms {
    fn of(load: f64, servers: f64, arrival_scv: f64) -> Self {
        let log_ratio = log_ratio(load, arrival_scv);
        let slope = -expm1((1.0 + arrival_scv) * log_ratio - log(load));
        let ratio = exp(log_ratio);
        let (mut sum, mut product) = (0.0, 1.0);
        for j in (1..=servers as u64).map(|j| j as f64) {
            // The odds that one of j services ends before the next arrival.
            let x = j / (servers * load);
            let odds = expm1(if arrival_scv > 0.0 { log1p(arrival_scv * x) / arrival_scv } else { x });
            product *= (servers - j + 1.0) / j * odds;
            let (above, below) = (servers - j - servers / (1.0 + odds), servers - j - servers * ratio);
            let weight = if below.abs() < 1e-7 { slope } else { above / below };
            let term = product * weight * (1.0 + 1.0 / odds);
            sum += term;
            if term < 1e-17 * sum || sum > 1e100 {
                break;
            }
        }
        Self { free: sum * -expm1(log_ratio), boundary: slope / (1.0 - load) }
    }
}

/// The log of the root, other than 1, of `ratio = A((1 - ratio) / load)`, where A is the Laplace
/// transform of a gamma time between arrivals.
fn log_ratio(load: f64, arrival_scv: f64) -> f64 {
    // In this form the trivial root is divided out, so the equation stays well-behaved at capacity.
    let log_growth = |x: f64| if x == 0.0 { 0.0 } else { log(expm1(x) / x) };
    let error = |s: f64| log_growth(s) - log_growth(-arrival_scv * s) - log(load);
    let (mut s0, mut error0, mut s1) = (0.0, -log(load), 2.0 * log(load) / (1.0 + arrival_scv));
    for _ in 0..100 {
        let error1 = error(s1);
        if error1.abs() < 1e-14 || error1 == error0 {
            break;
        }
        (s0, error0, s1) = (s1, error1, s1 - error1 * (s1 - s0) / (error1 - error0));
    }
    s1
}

/// The mean of a geometric distribution over `0..places`.
fn mean_ahead(log_ratio: f64, positions: f64) -> f64 {
    if (log_ratio * positions).abs() < 1e-3 {
        return ((positions - 1.0) / 2.0 + log_ratio * (positions * positions - 1.0) / 12.0).max(0.0);
    }
    1.0 / expm1(-log_ratio) - positions / expm1(-log_ratio * positions)
}

/// The Gini coefficient of a gamma distribution with mean 1: half the mean difference between two draws.
fn gamma_gini(scv: f64) -> f64 {
    if scv == 0.0 {
        return 0.0;
    }
    exp(libm::lgamma(1.0 / scv + 0.5) - libm::lgamma(1.0 / scv + 1.0)) / PI.sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn single_server(queue_capacity: u32, arrival_scv: f64, service_scv: f64) -> QueueModel {
        QueueModel { slots: 1, queue_capacity, pooled: 1, arrival_scv, service_scv }
    }

    #[test]
    fn even_arrivals_match_the_chain_solved_by_hand() {
        // D/M/1/2 at load 0.8. Between arrivals 0 or 1 services end with Poisson(1.25) chances a0, a1.
        let (a0, a1) = (exp(-1.25), 1.25 * exp(-1.25));
        let finds_one = (1.0 - a0) / a0;
        let finds_none = (finds_one + 1.0) * (1.0 - a0 - a1) / a0;
        let loss = single_server(1, 0.0, 1.0).steady(0.8).loss;
        assert!((loss * (1.0 + finds_one + finds_none) - 1.0).abs() < 0.005, "{loss}");
    }

    #[test]
    fn one_server_waits_as_pollaczek_khinchine_says() {
        for scv in [0.0, 0.25, 4.0] {
            let waiting = single_server(10_000, 1.0, scv).steady(0.8).waiting;
            assert!((waiting / (0.8 * 0.8 * (1.0 + scv) / (2.0 * 0.2)) - 1.0).abs() < 1e-6, "{scv}: {waiting}");
        }
    }
}
