//! Seeded random numbers. Each source of randomness has its own stream, so a draw depends only on the seed, the source
//! and its earlier draws. Policies that are compared therefore see the same traffic.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Exp1, StandardNormal};

/// A source of randomness in a run. The index distinguishes several sources of one kind.
#[derive(Clone, Copy)]
pub(crate) enum RandomSource {
    Bursts(usize),
    LoadNoise(usize),
    SampleNoise(usize),
    ColdStart,
    CreateFailure,
    DeleteFailure,
    Crashes(usize),
    /// Which health checks fail.
    Checks,
    Arrivals(usize),
    /// The service times of individual requests.
    Sizes,
    Routing,
    Retries,
    /// Spreads the requests of a log within one tick of its timestamps.
    LogJitter,
    /// The tuner's search for parameters.
    Search,
    NodeBoot,
    NodeFailure,
    /// The resampling and the search of one stage of a calibration.
    Calibration(usize),
    /// How many calls a request makes to one service, and when they are retried.
    Calls(usize),
    /// The think times of one population of users.
    Think(usize),
    /// When one fault takes a machine, and which.
    Losses(usize),
    /// Cluster Autoscaler's choice among equally good types of node.
    Expander,
}

impl RandomSource {
    /// The source's stream number. Seeded results depend on these numbers: add new ones, and never renumber.
    fn stream(self) -> u64 {
        let (kind, index) = match self {
            Self::Bursts(component) => (1, component),
            Self::LoadNoise(component) => (2, component),
            Self::SampleNoise(signal) => (3, signal),
            Self::ColdStart => (4, 0),
            Self::CreateFailure => (5, 0),
            Self::DeleteFailure => (6, 0),
            Self::Crashes(fault) => (7, fault),
            Self::Checks => (8, 0),
            Self::Arrivals(period) => (9, period),
            Self::Sizes => (10, 0),
            Self::Routing => (11, 0),
            Self::Retries => (12, 0),
            Self::LogJitter => (13, 0),
            Self::Search => (14, 0),
            Self::NodeBoot => (15, 0),
            Self::NodeFailure => (16, 0),
            Self::Calibration(stage) => (17, stage),
            Self::Calls(call) => (18, call),
            Self::Think(population) => (19, population),
            Self::Losses(fault) => (20, fault),
            Self::Expander => (21, 0),
        };
        kind << 32 | index as u64
    }
}

/// The sequence of random draws of one [`RandomSource`].
pub(crate) struct RandomStream(ChaCha8Rng);

impl RandomStream {
    pub fn new(seed: u64, source: RandomSource) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(source.stream());
        Self(rng)
    }

    /// True with the given probability.
    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.random::<f64>() < probability
    }

    /// A uniform draw from [0, 1).
    pub fn uniform(&mut self) -> f64 {
        self.0.random()
    }

    /// A uniform draw from `0..count`, which must not be empty.
    pub fn below(&mut self, count: u32) -> u32 {
        self.0.random_range(0..count)
    }

    /// A normal draw with mean 0 and standard deviation 1.
    #[inline(always)]
    pub fn normal(&mut self) -> f64 {
        StandardNormal.sample(&mut self.0)
    }

    /// An exponential draw with mean 1.
    #[inline(always)]
    pub fn exponential(&mut self) -> f64 {
        Exp1.sample(&mut self.0)
    }

    /// A gamma draw with mean 1 and standard deviation `sd`.
    #[inline(always)]
    pub fn gamma(&mut self, sd: f64) -> f64 {
        match sd {
            0.0 => 1.0,
            1.0 => self.exponential(),
            ..1.0 => self.unscaled_gamma(1.0 / (sd * sd)) * sd * sd,
            _ => {
                let shape = 1.0 / (sd * sd);
                self.unscaled_gamma(shape + 1.0) * libm::exp(-self.exponential() / shape) * sd * sd
            }
        }
    }

    /// A gamma draw with scale 1 and a `shape` of at least 1, by Marsaglia and Tsang's method. The one in `rand_distr` is
    /// not bit-identical across machines.
    #[inline(always)]
    fn unscaled_gamma(&mut self, shape: f64) -> f64 {
        let d = shape - 1.0 / 3.0;
        loop {
            let x = self.normal();
            let v = (1.0 + x / (9.0 * d).sqrt()).powi(3);
            if v <= 0.0 {
                continue;
            }
            // Their squeeze accepts nine draws in ten without a logarithm, and only draws that the full test accepts.
            let (exponential, squeeze) = (self.exponential(), 0.0331 * x.powi(4));
            if exponential * (1.0 - squeeze) > squeeze || -exponential < x * x / 2.0 + d * (1.0 - v + libm::log(v)) {
                return d * v;
            }
        }
    }
}

/// A buffer of values that are generated 64 at a time, which is much faster than generating each on demand.
pub(crate) struct Batch<T> {
    values: [T; 64],
    used: usize,
}

impl<T: Copy + Default> Batch<T> {
    pub fn new() -> Self {
        Self { values: [T::default(); 64], used: usize::MAX }
    }

    #[inline(always)]
    pub fn next(&mut self, make: impl FnMut() -> T) -> T {
        if self.used >= self.values.len() {
            self.refill(make);
        }
        self.used += 1;
        self.values[(self.used - 1) % 64]
    }

    #[inline(never)]
    fn refill(&mut self, make: impl FnMut() -> T) {
        self.values.fill_with(make);
        self.used = 0;
    }
}

/// A uniform draw from [0, 1) that depends on `index` and not on earlier draws. For sources whose draws have no fixed
/// order, such as the health check of one replica at one time.
pub(crate) fn uniform_at(seed: u64, source: RandomSource, index: [u64; 2]) -> f64 {
    // SplitMix64's finaliser.
    let mix = |state: u64, word: u64| {
        let z = (state ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    };
    ([seed, source.stream(), index[0], index[1]].into_iter().fold(0, mix) >> 11) as f64 / (1u64 << 53) as f64
}

/// Turns a standard normal draw into a lognormal factor with mean 1 and standard deviation `relative_sd`.
pub(crate) fn lognormal_factor(normal: f64, relative_sd: f64) -> f64 {
    // libm, because the system's maths differs in its last bits from one machine to the next.
    let variance = libm::log1p(relative_sd * relative_sd);
    libm::exp(variance.sqrt() * normal - variance / 2.0)
}

/// The FNV-1a hash of `bytes`. Unlike the standard hasher, it is the same on every machine and in every release.
pub(crate) fn fingerprint(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}
