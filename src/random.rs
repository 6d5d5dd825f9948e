//! Seeded chance. Every source has its own stream, so a draw depends on the seed, the source and how
//! many that source has made, and rival policies meet the same traffic.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, StandardNormal};

/// Where chance enters a run. The index tells apart several sources of one kind.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Bursts(usize),
    LoadNoise(usize),
    SampleNoise(usize),
    ColdStart,
    CreateFailure,
    DeleteFailure,
    Crashes(usize),
    Checks,
}

impl Source {
    /// These numbers are part of every seeded result: add to them, never renumber.
    fn stream(self) -> u64 {
        let (kind, index) = match self {
            Self::Bursts(part) => (1, part),
            Self::LoadNoise(part) => (2, part),
            Self::SampleNoise(signal) => (3, signal),
            Self::ColdStart => (4, 0),
            Self::CreateFailure => (5, 0),
            Self::DeleteFailure => (6, 0),
            Self::Crashes(fault) => (7, fault),
            Self::Checks => (8, 0),
        };
        kind << 32 | index as u64
    }
}

/// One source's draws, in order.
pub(crate) struct Stream(ChaCha8Rng);

impl Stream {
    pub fn new(seed: u64, source: Source) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(source.stream());
        Self(rng)
    }

    /// True with the given probability.
    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.random::<f64>() < probability
    }

    /// One of `0..count`, which must not be empty.
    pub fn below(&mut self, count: u32) -> u32 {
        self.0.random_range(0..count)
    }

    /// Mean 0, standard deviation 1.
    pub fn normal(&mut self) -> f64 {
        self.0.sample(StandardNormal)
    }

    /// Mean 1.
    pub fn exponential(&mut self) -> f64 {
        self.0.sample(Exp1)
    }
}

/// A draw from 0 up to 1 for a source that has no order, such as a check of one replica at one time.
pub(crate) fn uniform_at(seed: u64, source: Source, index: [u64; 2]) -> f64 {
    // SplitMix64's finaliser.
    let mix = |state: u64, word: u64| {
        let z = (state ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    };
    ([seed, source.stream(), index[0], index[1]].into_iter().fold(0, mix) >> 11) as f64 / (1u64 << 53) as f64
}

/// Turns a standard normal draw into a positive factor with mean 1 and the given spread.
pub(crate) fn lognormal_factor(normal: f64, relative_sd: f64) -> f64 {
    // libm, because the system's maths differs in its last bits from one machine to the next.
    let variance = libm::log1p(relative_sd * relative_sd);
    libm::exp(variance.sqrt() * normal - variance / 2.0)
}

/// FNV-1a: the same on every machine and in every release, which the standard hasher does not promise.
pub(crate) fn fingerprint(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}
