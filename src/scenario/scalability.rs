//! The universal scalability law: work takes longer as more of it runs at once.

#[derive(Clone, Copy, Debug)]
pub(crate) struct Scalability {
    /// The share of the work that only one can do at a time. It makes throughput level off.
    pub contention: f64,
    /// The cost of keeping each pair in step. It makes throughput fall past a peak.
    pub coherency: f64,
    pub across: Contenders,
}

/// What the law counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contenders {
    /// The requests that one replica is working on.
    Requests,
    /// The replicas that are ready.
    Replicas,
}

impl Scalability {
    /// How many times as long work takes with `count` contenders as with one.
    #[inline]
    pub fn slowdown(self, count: f64) -> f64 {
        1.0 + (count - 1.0).max(0.0) * (self.contention + self.coherency * count)
    }

    /// The highest throughput with up to `most` contenders, in units of the throughput of one.
    pub fn peak_throughput(self, most: f64) -> f64 {
        let count = ((1.0 - self.contention) / self.coherency).sqrt().min(most).max(1.0);
        count / self.slowdown(count)
    }
}
