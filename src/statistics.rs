//! Summaries of a sample, and the normal distribution. Every summary skips NaN, which marks a missing value.

/// The value below which `share` of the sample lies, interpolated between neighbours. `None` for an empty sample.
pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut sorted = Vec::from_iter(values.into_iter().filter(|value| !value.is_nan()));
    sorted.sort_by(f64::total_cmp);
    let rank = share * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    Some(if below == above { below } else { below + (above - below) * rank.fract() })
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(values, 0.5)
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    weighted_mean(values.into_iter().map(|value| (value, 1.0)))
}

/// The mean of pairs of a value and its weight.
pub(crate) fn weighted_mean(pairs: impl IntoIterator<Item = (f64, f64)>) -> Option<f64> {
    let known = pairs.into_iter().filter(|(value, weight)| !(value * weight).is_nan());
    let (sum, weights) =
        known.fold((0.0, 0.0), |(sum, weights), (value, weight)| (sum + value * weight, weights + weight));
    (weights > 0.0).then(|| sum / weights)
}

/// The 5th and the 95th percentile, between which 90% of the sample lies.
pub(crate) fn central_range(values: &[f64]) -> Option<[f64; 2]> {
    Some([quantile(values.iter().copied(), 0.05)?, quantile(values.iter().copied(), 0.95)?])
}

/// The probability that a standard normal variable is below `z`.
pub(crate) fn normal_cdf(z: f64) -> f64 {
    libm::erfc(-z / std::f64::consts::SQRT_2) / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_values_are_skipped() {
        let values = [4.0, f64::NAN, 1.0, 2.0, 9.0];
        assert_eq!((median(values), mean(values), quantile(values, 1.0)), (Some(3.0), Some(4.0), Some(9.0)));
        assert_eq!((median([f64::NAN]), mean([])), (None, None));
    }
}
