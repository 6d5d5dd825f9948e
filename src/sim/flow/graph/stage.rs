//! What becomes of the calls that a request makes at one point: several in turn, or several at once.

use std::sync::LazyLock;

use crate::sim::flow::moments::{Branch, Moments, NEGLIGIBLE, Outcome};
use crate::statistics::normal_cdf;

/// Makes a call `count` times in turn on average, and stops at the first failure. Also returns the mean number made.
#[inline]
pub(super) fn in_turn(call: Outcome, count: f64) -> (Outcome, f64) {
    if count == 1.0 { (call, 1.0) } else { repeated(call, count) }
}

fn repeated(call: Outcome, count: f64) -> (Outcome, f64) {
    let (whole, mut all, mut doubled) = (count as u32, Outcome::INSTANT, call);
    for bit in 0..u32::BITS - whole.leading_zeros() {
        if whole >> bit & 1 == 1 {
            all = all.then(doubled);
        }
        doubled = doubled.then(doubled);
    }
    let all = all.mix(all.then(call), count - f64::from(whole));
    (all, if call.failed.share > NEGLIGIBLE { all.failed.share / call.failed.share } else { count })
}

/// Makes each call its mean number of times, all at once, and waits for all.
pub(super) fn at_once(calls: &[(Outcome, f64)]) -> Outcome {
    let served_share = calls.iter().map(|(call, count)| power(call.served.share, *count)).product::<f64>();
    let served = Branch { share: served_share, time: longest(calls) };
    let failures = calls.iter().fold(Branch::NONE, |all, (call, count)| all.or(call.failed.times(*count)));
    let time = if failures.time.mean > served.time.mean { failures.time } else { served.time };
    Outcome { served, failed: Branch { share: (1.0 - served_share).max(0.0), time } }
}

/// A batch of `count` calls that has `pool` connections. Returns the time until the last call has one, and the calls that
/// are then outstanding. Those calls carry the chance of failure of the whole batch.
pub(super) fn through_pool(mut call: Outcome, count: f64, pool: f64) -> (Moments, (Outcome, f64)) {
    if count <= pool {
        return (Moments::ZERO, (call, count));
    }
    let (hold, waiting) = (call.time(), count - pool);
    call.served.share = libm::pow(call.served.share, count / pool);
    call.failed.share = 1.0 - call.served.share;
    (Moments::gamma(waiting * hold.mean / pool, hold.scv() / waiting.max(1.0)), (call, pool))
}

/// The chance that all of a random number of trials succeed. That number is one of the two integers nearest to `count`.
fn power(chance: f64, count: f64) -> f64 {
    let whole = count as i32;
    chance.powi(whole) * (1.0 - (count - f64::from(whole)) * (1.0 - chance))
}

/// The middles of some slices of the standard normal distribution, each with the share that is in it or below it.
static SLICES: LazyLock<[(f64, f64); 24]> = LazyLock::new(|| {
    std::array::from_fn(|index| {
        let middle = -2.75 + 0.35 * index as f64;
        (middle, if index == 23 { 1.0 } else { normal_cdf(middle + 0.175) })
    })
});

/// The time of the slowest of some independent calls that succeed.
fn longest(calls: &[(Outcome, f64)]) -> Moments {
    let mut points = Vec::with_capacity(SLICES.len() * calls.len());
    for (index, (call, count)) in calls.iter().enumerate() {
        let Moments { mean, variance, third } = call.served.time;
        // The cube root of a gamma variable is nearly normal (Wilson and Hilferty), unless its skew is extreme.
        let skew = if variance > 0.0 { (third / (variance * variance.sqrt())).clamp(0.2, 3.0) } else { 1.0 };
        let quantile = |normal: f64| {
            let root = (1.0 - skew * skew / 36.0 + normal * skew / 6.0).max(0.0);
            (mean + variance.sqrt() * 2.0 / skew * (root.powi(3) - 1.0)).max(0.0)
        };
        points.extend(SLICES.iter().map(|&(middle, below)| (quantile(middle), index, power(below, *count))));
    }
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut done = Vec::from_iter(calls.iter().map(|(_, count)| power(0.0, *count)));
    let mut longest = Branch { share: done.iter().product(), time: Moments::ZERO };
    for (time, index, share) in points {
        done[index] = share;
        longest =
            longest.or(Branch { share: done.iter().product::<f64>() - longest.share, time: Moments::fixed(time) });
    }
    longest.time
}
