//! The latency, from their first attempt, of the requests that are served on a later one.

use std::collections::BTreeMap;

use super::sojourn::Sojourn;
use crate::sim::bins::log_bin;

pub(super) struct RetriedLatency {
    /// The SLO's latency in seconds, which is infinite if there is none.
    limit: f64,
    bins: Vec<Bin>,
    /// The bins of each retry: the first, the second and so on.
    retries: Vec<BinsOfRetry>,
}

/// Requests whose mean latencies are within 3% of each other.
struct Bin {
    /// The latency of the first requests in the bin, which stands for all.
    latency: Sojourn,
    slow_share: f64,
    requests: f64,
}

/// Indexes of bins, by the [`log_bin`] of their mean latency.
#[derive(Clone, Default)]
struct BinsOfRetry {
    all: BTreeMap<u64, usize>,
    /// The entry that was used last, which the next step nearly always uses again.
    last: Option<(u64, usize)>,
}

impl RetriedLatency {
    pub fn new(limit: Option<f64>, retries: usize) -> Self {
        Self { limit: limit.unwrap_or(f64::INFINITY), bins: Vec::new(), retries: vec![BinsOfRetry::default(); retries] }
    }

    /// Records requests that were served on the retry with the index `retry`, and returns how many of them miss the SLO's
    /// latency. `latency` gives the distribution that has the mean `mean_seconds`.
    #[inline]
    pub fn add(&mut self, retry: usize, requests: f64, mean_seconds: f64, latency: impl FnOnce() -> Sojourn) -> f64 {
        let (key, BinsOfRetry { all, last }) = (log_bin(mean_seconds, 5), &mut self.retries[retry]);
        let new_bin = || {
            let latency = latency();
            self.bins.push(Bin { latency, slow_share: latency.survival(self.limit), requests: 0.0 });
            self.bins.len() - 1
        };
        let index = match *last {
            Some((last_key, index)) if last_key == key => index,
            _ => last.insert((key, *all.entry(key).or_insert_with(new_bin))).1,
        };
        self.bins[index].requests += requests;
        requests * self.bins[index].slow_share
    }

    /// Takes each latency that was recorded, with its number of requests.
    pub fn take(&mut self) -> Vec<(Sojourn, f64)> {
        self.bins.iter_mut().map(|bin| (bin.latency, std::mem::take(&mut bin.requests))).collect()
    }
}
