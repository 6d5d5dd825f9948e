//! A weighted histogram on a log scale, in which each bin remembers the mean of what fell in it.

const BINS_PER_OCTAVE_LOG2: u32 = 4;
const SHIFT: u32 = f64::MANTISSA_DIGITS - 1 - BINS_PER_OCTAVE_LOG2;
const SMALLEST: f64 = 1.0 / (1u64 << 24) as f64;
/// Enough for 64 octaves of either sign.
const PER_SIGN: usize = 64 << BINS_PER_OCTAVE_LOG2;

/// For each bin, its weight and the weighted sum of its values.
pub(super) struct Bins(Box<[(f64, f64)]>);

impl Bins {
    pub fn new() -> Self {
        Self(vec![(0.0, 0.0); 2 * PER_SIGN].into())
    }

    #[inline]
    pub fn add(&mut self, value: f64, weight: f64) {
        let steps = (value.abs().to_bits().saturating_sub(SMALLEST.to_bits()) >> SHIFT) as usize;
        let bin = &mut self.0[steps.min(PER_SIGN - 1) + if value < 0.0 { PER_SIGN } else { 0 }];
        bin.0 += weight;
        bin.1 += weight * value;
    }

    /// The mean and the weight of each bin that has any.
    pub fn filled(&self) -> impl Iterator<Item = (f64, f64)> {
        self.0.iter().filter(|(weight, _)| *weight > 0.0).map(|&(weight, sum)| (sum / weight, weight))
    }
}
