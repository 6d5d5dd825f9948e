//! The VPA's recommender, which turns pods' usage into recommended requests. CPU is in whole millicores and memory in
//! whole bytes, because the VPA truncates to those at each step.

use std::collections::BTreeMap;
use std::f64::consts::LN_2;

use super::histogram::Histogram;
use crate::policy::fleet_view::ReplicaId;
use crate::units::{Span, Time};

const DAY: Span = Span::of_seconds(86_400);
const MEBI: f64 = 1_048_576.0;

/// CPU in millicores, and memory in bytes.
pub(crate) type Amounts = [f64; 2];

/// The recommender's settings.
#[derive(Clone, Copy)]
pub(crate) struct RecommenderConfig {
    pub percentile: f64,
    pub margin: f64,
    pub half_life: Span,
    pub min_allowed: Amounts,
    pub max_allowed: Amounts,
}

impl RecommenderConfig {
    /// The smallest recommendation, unless `max_allowed` is lower still.
    pub const FLOOR: Amounts = [25.0, 250.0 * MEBI];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Recommendation {
    pub lower: Amounts,
    pub target: Amounts,
    pub upper: Amounts,
}

#[derive(Clone)]
pub(super) struct Recommender {
    config: RecommenderConfig,
    histograms: [Histogram; 2],
    peaks: BTreeMap<ReplicaId, MemoryPeak>,
    /// The times of the first and the last CPU sample.
    sampled: Option<(Time, Time)>,
    sample_count: f64,
}

/// A pod's highest memory in its current day.
#[derive(Clone)]
struct MemoryPeak {
    day_ends: Time,
    usage: f64,
    /// The pod's sample in the histogram, which an OOM kill raises above `usage`.
    sample: Option<f64>,
}

impl Recommender {
    pub fn new(config: RecommenderConfig) -> Self {
        let histograms = [10.0, 1e7].map(|first| Histogram::new(first, config.half_life));
        Self { config, histograms, peaks: BTreeMap::new(), sampled: None, sample_count: 0.0 }
    }

    /// Adds the samples of one pod that used `usage`, sampled once a minute, for `history` before t = 0.
    pub fn backfill(&mut self, usage: Amounts, history: Span) {
        let half_life = self.config.half_life.seconds();
        let seconds = half_life / LN_2 * (1.0 - libm::exp2(-history.seconds() / half_life));
        self.histograms[0].add(usage[0], seconds / 60.0, Time::ZERO);
        self.histograms[1].add(usage[1], seconds / DAY.seconds(), Time::ZERO);
        self.sampled = Some((Time::ZERO - history, Time::ZERO));
        self.sample_count += history.seconds() / 60.0;
    }

    pub fn observe(&mut self, now: Time, pod: ReplicaId, [cpu, memory]: Amounts) {
        self.histograms[0].add(cpu, 1.0, now);
        self.sampled = Some((self.sampled.map_or(now, |(first, _)| first), now));
        self.sample_count += 1.0;
        self.update_peak(now, pod, memory, memory);
    }

    pub fn out_of_memory(&mut self, now: Time, pod: ReplicaId, request: f64) {
        let used = self.peaks.get(&pod).map_or(request, |peak| peak.usage.max(request));
        self.update_peak(now, pod, 0.0, (1.2 * used).max(used + 100.0 * MEBI).floor());
    }

    /// Drops the memory peaks of pods whose day has ended.
    pub fn drop_expired_peaks(&mut self, now: Time) {
        self.peaks.retain(|_, peak| now < peak.day_ends);
    }

    pub fn recommend(&self) -> Option<Recommendation> {
        let (first, last) = self.sampled?;
        let RecommenderConfig { percentile, margin, min_allowed, max_allowed, .. } = self.config;
        let confidence = ((last - first).seconds() / DAY.seconds()).min(self.sample_count / 1440.0);
        let at = |share: f64, factor: f64| {
            [0, 1].map(|resource| {
                // Rounding error can put a bucket's edge just below a whole number.
                let usage = (self.histograms[resource].percentile(share) + 1e-9).floor();
                let amount = ((usage + (margin * usage).floor()) * factor).floor();
                amount.max(RecommenderConfig::FLOOR[resource]).max(min_allowed[resource]).min(max_allowed[resource])
            })
        };
        Some(Recommendation {
            lower: at(0.5_f64.min(percentile), (1.0 + 0.001 / confidence).powi(-2)),
            target: at(percentile, 1.0),
            upper: at(0.95_f64.max(percentile), 1.0 + 1.0 / confidence),
        })
    }

    /// Updates a pod's memory peak. A pod contributes one sample a day, its highest, dated at that day's end.
    fn update_peak(&mut self, now: Time, pod: ReplicaId, usage: f64, sample: f64) {
        let peak = self.peaks.entry(pod).or_insert(MemoryPeak { day_ends: now + DAY, usage: 0.0, sample: None });
        peak.usage = peak.usage.max(usage);
        if peak.sample.is_none_or(|recorded| sample > recorded) {
            if let Some(recorded) = peak.sample.replace(sample) {
                self.histograms[1].add(recorded, -1.0, peak.day_ends);
            }
            self.histograms[1].add(sample, 1.0, peak.day_ends);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIBI: f64 = 1024.0 * MEBI;

    fn new_recommender() -> Recommender {
        Recommender::new(RecommenderConfig {
            percentile: 0.9,
            margin: 0.15,
            half_life: DAY,
            min_allowed: [0.0; 2],
            max_allowed: [f64::INFINITY; 2],
        })
    }

    fn observe_minutes(
        recommender: &mut Recommender,
        minutes: std::ops::RangeInclusive<i64>,
        usage: Amounts,
    ) -> Recommendation {
        for now in minutes.map(|minute| Time::ZERO + Span::of_seconds(60 * minute)) {
            recommender.drop_expired_peaks(now);
            recommender.observe(now, 0, usage);
        }
        recommender.recommend().unwrap()
    }

    #[test]
    fn a_target_is_the_edge_of_a_bucket_and_a_margin() {
        let target = |cpu| observe_minutes(&mut new_recommender(), 0..=9, [cpu, GIBI]).target;
        assert_eq!([500.0, 100.0, 1000.0, 5.0].map(|cpu| target(cpu)[0]), [587.0, 126.0, 1168.0, 25.0]);
        assert_eq!(target(1.0)[1], 1_238_659_775.0);
    }

    #[test]
    fn the_bounds_close_in_as_confidence_grows() {
        let bounds =
            [60, 1440, 7 * 1440].map(|minutes| observe_minutes(&mut new_recommender(), 0..=minutes, [500.0, 0.0]));
        assert_eq!(bounds.map(|it| [it.lower[0], it.upper[0]]), [[559.0, 14_675.0], [585.0, 1174.0], [586.0, 670.0]]);
    }

    #[test]
    fn a_kill_for_memory_adds_a_sample_above_the_request() {
        let target = |request| {
            let mut recommender = new_recommender();
            observe_minutes(&mut recommender, 0..=0, [1.0, 1.0]);
            recommender.out_of_memory(Time::ZERO, 0, request);
            recommender.recommend().unwrap().target[1]
        };
        assert_eq!([200.0 * MEBI, GIBI].map(target), [380_258_472.0, 1_555_165_137.0]);
    }

    #[test]
    fn a_target_follows_a_rise_in_hours_and_a_fall_in_days() {
        for (before, after, minutes, target) in [(100.0, 500.0, 219, 587.0), (500.0, 100.0, 4784, 126.0)] {
            let mut recommender = new_recommender();
            recommender.backfill([before, 0.0], DAY * 100);
            assert_ne!(observe_minutes(&mut recommender, 1..=minutes - 3, [after, 0.0]).target[0], target);
            assert_eq!(observe_minutes(&mut recommender, minutes - 2..=minutes + 2, [after, 0.0]).target[0], target);
        }
    }
}
