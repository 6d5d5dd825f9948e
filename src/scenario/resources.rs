//! Amounts of CPU and memory.

use std::ops::{Add, Sub};

/// A core is worth this many GiB of memory, which is about the ratio of cloud prices.
pub(crate) const GIB_PER_CORE: f64 = 8.0;

/// CPU and memory, in whole units so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Resources {
    microcores: u64,
    pub bytes: u64,
}

impl Resources {
    pub fn new(cores: f64, bytes: f64) -> Self {
        // The cap is low enough that a sum over the largest fleet fits in a `u64`.
        const MAX_UNITS: f64 = 1e13;
        Self { microcores: (cores * 1e6).round().min(MAX_UNITS) as u64, bytes: bytes.round().min(MAX_UNITS) as u64 }
    }

    /// The lesser amount of each resource.
    pub fn each_min(self, other: Self) -> Self {
        Self { microcores: self.microcores.min(other.microcores), bytes: self.bytes.min(other.bytes) }
    }

    #[inline]
    pub fn cores(self) -> f64 {
        self.microcores as i64 as f64 * 1e-6
    }

    #[inline]
    pub fn gib(self) -> f64 {
        self.bytes as i64 as f64 / f64::from(1 << 30)
    }

    /// CPU and memory as one figure, in cores.
    pub fn worth(self) -> f64 {
        self.cores() + self.gib() / GIB_PER_CORE
    }

    /// What is left of `self` after `used`, which may be more.
    pub fn less(self, used: Self) -> Self {
        self - self.each_min(used)
    }

    pub fn fits(self, available: Self) -> bool {
        self.microcores <= available.microcores && self.bytes <= available.bytes
    }

    /// The dominant share: the larger of the CPU and memory fractions of `whole` that `self` takes.
    pub fn dominant_share(self, whole: Self) -> f64 {
        (self.microcores as f64 / whole.microcores as f64).max(self.bytes as f64 / whole.bytes as f64)
    }

    /// The smaller of the CPU and memory fractions of `whole` that `self` takes.
    pub fn least_share(self, whole: Self) -> f64 {
        (self.microcores as f64 / whole.microcores as f64).min(self.bytes as f64 / whole.bytes as f64)
    }

    /// How many pods of this size fit in `available`.
    pub fn count_fitting_in(self, available: Self) -> u64 {
        (available.microcores / self.microcores.max(1)).min(available.bytes / self.bytes.max(1))
    }
}

impl Add for Resources {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { microcores: self.microcores + other.microcores, bytes: self.bytes + other.bytes }
    }
}

impl Sub for Resources {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self { microcores: self.microcores.strict_sub(other.microcores), bytes: self.bytes.strict_sub(other.bytes) }
    }
}
