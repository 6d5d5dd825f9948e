//! A weighted histogram on a log scale, in which each bin remembers the mean of what fell in it.

const SMALLEST: f64 = 1.0 / (1u64 << 24) as f64;

/// For each bin, its weight and the weighted sum of its values. A doubling has 2 to the power `FINE` bins.
pub(super) struct Bins<const FINE: u32 = 4>(Box<[(f64, f64)]>);

impl<const FINE: u32> Bins<FINE> {
    const SHIFT: u32 = f64::MANTISSA_DIGITS - 1 - FINE;
    /// Enough for 64 octaves of either sign.
    const PER_SIGN: usize = 64 << FINE;

    pub fn new() -> Self {
        Self(vec![(0.0, 0.0); 2 * Self::PER_SIGN].into())
    }

    #[inline]
    pub fn add(&mut self, value: f64, weight: f64) {
        let steps = (value.abs().to_bits().saturating_sub(SMALLEST.to_bits()) >> Self::SHIFT) as usize;
        let bin = &mut self.0[steps.min(Self::PER_SIGN - 1) + if value < 0.0 { Self::PER_SIGN } else { 0 }];
        bin.0 += weight;
        bin.1 += weight * value;
    }

    /// The mean and the weight of each bin that has any. Those that are not negative come first, in rising order.
    pub fn filled(&self) -> impl Iterator<Item = (f64, f64)> {
        self.0.iter().filter(|(weight, _)| *weight > 0.0).map(|&(weight, sum)| (sum / weight, weight))
    }
}
