//! A weighted histogram on a log scale, in which each bin also keeps the mean of its values.

/// The magnitude at which the log scale starts. Smaller values share the first bin of their sign.
const SMALLEST: f64 = 1.0 / (1u64 << 24) as f64;

/// The key of the log-scale bin that a non-negative value is in, where each doubling spans `2^precision_bits` bins.
#[inline(always)]
pub(super) fn log_bin(value: f64, precision_bits: u32) -> u64 {
    value.to_bits() >> (f64::MANTISSA_DIGITS - 1 - precision_bits)
}

/// Each bin's weight and the weighted sum of its values. Each doubling of the value spans `2^PRECISION_BITS` bins.
pub(super) struct Bins<const PRECISION_BITS: u32 = 4>(Box<[(f64, f64)]>);

impl<const PRECISION_BITS: u32> Bins<PRECISION_BITS> {
    /// The low mantissa bits that do not affect a value's bin.
    const SHIFT: u32 = f64::MANTISSA_DIGITS - 1 - PRECISION_BITS;
    /// The number of bins for each sign, which covers 64 doublings.
    const PER_SIGN: usize = 64 << PRECISION_BITS;

    pub fn new() -> Self {
        Self(vec![(0.0, 0.0); 2 * Self::PER_SIGN].into())
    }

    #[inline]
    pub fn add(&mut self, value: f64, weight: f64) {
        let index = (value.abs().to_bits().saturating_sub(SMALLEST.to_bits()) >> Self::SHIFT) as usize;
        let bin = &mut self.0[index.min(Self::PER_SIGN - 1) + if value < 0.0 { Self::PER_SIGN } else { 0 }];
        bin.0 += weight;
        bin.1 += weight * value;
    }

    /// The mean and the weight of each non-empty bin. The non-negative bins come first, in rising order.
    pub fn filled(&self) -> impl Iterator<Item = (f64, f64)> {
        self.0.iter().filter(|(weight, _)| *weight > 0.0).map(|&(weight, sum)| (sum / weight, weight))
    }
}
