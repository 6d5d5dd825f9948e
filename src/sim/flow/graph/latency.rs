//! The latency distribution of one service of a graph, over a whole run.

use std::collections::BTreeMap;

use crate::measure::record::Latency;
use crate::sim::bins::log_bin;
use crate::sim::flow::latency::Mixture;
use crate::sim::flow::moments::Branch;

#[derive(Default)]
pub(super) struct LatencyMixture {
    /// The longest timeout of any of the service's clients and callers.
    pub timeout_seconds: f64,
    /// The attempts that are answered without an error, whether in time or not.
    pub attempts: Branches,
    /// The whole latency of the requests that are served on a retry.
    pub retried: Branches,
}

/// Numbers of requests with their latencies. Those of about the same mean and variance are merged.
#[derive(Default)]
pub(super) struct Branches {
    merged: BTreeMap<[u64; 2], Branch>,
    /// The entry that was added to last, which the next step nearly always adds to again. It is not in `merged` yet.
    latest: ([u64; 2], Branch),
}

impl LatencyMixture {
    pub fn take(&mut self) -> Option<Latency> {
        self.attempts.take().summary(self.timeout_seconds, self.retried.take())
    }
}

impl Branches {
    #[inline]
    pub fn add(&mut self, requests: Branch) {
        let key = [log_bin(requests.time.mean, 2), log_bin(requests.time.variance, 0)];
        if key != self.latest.0 {
            self.store_latest(key);
        }
        self.latest.1 = self.latest.1.or(requests);
    }

    fn store_latest(&mut self, next_key: [u64; 2]) {
        let (key, requests) = std::mem::replace(&mut self.latest, (next_key, Branch::NONE));
        let merged = self.merged.entry(key).or_default();
        *merged = merged.or(requests);
    }

    fn take(&mut self) -> Mixture {
        self.store_latest([0; 2]);
        let filled = std::mem::take(&mut self.merged).into_values().filter(|requests| requests.share > 0.0);
        Mixture(filled.map(|requests| (requests.time.distribution(), requests.share)).collect())
    }
}
