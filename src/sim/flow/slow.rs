//! The share of requests that miss the SLO's latency. The exact formulas are too slow for every step, so their values
//! are tabulated on first use.

use std::collections::BTreeMap;

use super::queue_positions::QueuePositions;
use super::sojourn::Sojourn;
use crate::sim::bins::log_bin;

/// The slow shares of one service, for each mean service time that it has had.
pub(super) struct SlowShares {
    /// The latency limit in seconds.
    pub limit: f64,
    slots: f64,
    service_scv: f64,
    /// Service times that differ by under 1% share their curves, which are those of the first to be seen.
    curves: BTreeMap<u64, SlowCurves>,
}

/// The slow shares at one mean service time.
pub(super) struct SlowCurves {
    /// The latency limit in mean service times.
    limit: f64,
    slots: f64,
    service_scv: f64,
    undelayed: f64,
    by_wait: LazyCurve,
    /// For the requests that a steady queue delays, by that queue's parameter.
    by_queue: LazyCurve,
}

impl SlowShares {
    pub fn new(limit: f64, slots: f64, service_scv: f64) -> Self {
        Self { limit, slots, service_scv, curves: BTreeMap::new() }
    }

    #[inline]
    pub fn at(&mut self, service_seconds: f64) -> &mut SlowCurves {
        self.curves.entry(log_bin(service_seconds, 7)).or_insert_with(|| {
            let (limit, slots, service_scv) = (self.limit / service_seconds, self.slots, self.service_scv);
            let undelayed = Sojourn::gamma(1.0, service_scv).survival(limit);
            SlowCurves { limit, slots, service_scv, undelayed, by_wait: LazyCurve::new(), by_queue: LazyCurve::new() }
        })
    }
}

impl SlowCurves {
    /// The slow share of requests with a known mean `wait`, in mean service times.
    pub fn after_wait(&mut self, wait: f64) -> f64 {
        self.by_wait.at(wait, |wait| Sojourn::new(wait, self.slots, self.service_scv, 1.0).survival(self.limit))
    }

    /// The slow share of the requests that meet a replica's steady queue, which delays the share `delayed` of them.
    #[inline]
    pub fn in_replica_queue(&mut self, delayed: f64, log_ratio: f64, positions: &QueuePositions) -> f64 {
        let if_delayed = self.by_queue.at(log_ratio, |log_ratio| {
            let sojourn = |wait| Sojourn::new(wait, self.slots, self.service_scv, 1.0);
            let mut slow = 0.0;
            positions.for_each_share(log_ratio, |_, wait, share| {
                slow += share * self.by_wait.at(wait, |wait| sojourn(wait).survival(self.limit));
            });
            slow
        });
        self.undelayed + delayed * (if_delayed - self.undelayed)
    }

    /// The slow share of the items of a shared backlog, of which the share `delayed` waits for an exponential time with
    /// the mean `wait`, in mean service times.
    #[inline]
    pub fn in_shared_queue(&mut self, delayed: f64, wait: f64) -> f64 {
        let exact = |wait| (Sojourn::gamma(wait, 1.0) + Sojourn::gamma(1.0, self.service_scv)).survival(self.limit);
        self.undelayed + delayed * (self.by_queue.at(wait, exact) - self.undelayed)
    }
}

/// A function that is interpolated between points on a log scale, each computed on first use. NaN marks the others.
struct LazyCurve(Box<[f32]>);

impl LazyCurve {
    const OCTAVES: u32 = 48;
    /// Arguments that are nearer to zero than this, or further than [`Self::LARGEST`], take the value at that bound.
    const SMALLEST: f64 = 1.0 / Self::LARGEST;
    const LARGEST: f64 = (1 << (Self::OCTAVES / 2)) as f64;
    const POINTS_PER_OCTAVE_LOG2: u32 = 5;
    const SHIFT: u32 = f64::MANTISSA_DIGITS - 1 - Self::POINTS_PER_OCTAVE_LOG2;
    const POINTS_PER_SIGN: usize = (Self::OCTAVES << Self::POINTS_PER_OCTAVE_LOG2) as usize + 2;

    fn new() -> Self {
        Self(vec![f32::NAN; 2 * Self::POINTS_PER_SIGN].into())
    }

    #[inline(always)]
    fn at(&mut self, argument: f64, mut exact: impl FnMut(f64) -> f64) -> f64 {
        let bits = argument.abs().clamp(Self::SMALLEST, Self::LARGEST).to_bits() - Self::SMALLEST.to_bits();
        let (below, past) = (bits >> Self::SHIFT, bits & ((1 << Self::SHIFT) - 1));
        let first = below as usize + if argument < 0.0 { Self::POINTS_PER_SIGN } else { 0 };
        let pair = &mut self.0[first..first + 2];
        if (pair[0] + pair[1]).is_nan() {
            for (point, value) in (below..).zip(&mut *pair).filter(|(_, value)| value.is_nan()) {
                *value =
                    exact(f64::from_bits(Self::SMALLEST.to_bits() + (point << Self::SHIFT)).copysign(argument)) as f32;
            }
        }
        f64::from(pair[0]) + f64::from(pair[1] - pair[0]) * past as i64 as f64 / (1_u64 << Self::SHIFT) as f64
    }
}
