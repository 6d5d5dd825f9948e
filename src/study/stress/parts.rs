//! The parts that bad days are made of, each within plausible bounds, and the days that they span.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::axis::KeyRange;
use super::day::{StressFault, Stressor};
use super::times::Times;
use crate::scenario::service::ServiceSpec;
use crate::setup::Setup;
use crate::units::{Span, Time};

/// A part begins up to this many [`DELAY_STEP`]s after the time of its day.
pub(super) const MAX_DELAY: u32 = 20;
pub(super) const DELAY_STEP: Span = Span::of_seconds(30);

/// The size of a part that has no amount.
const FIXED_SIZE: f64 = 0.25;

#[derive(Clone)]
pub(crate) enum Part {
    Surge,
    Dip,
    CreateOutage,
    ReplicaLoss,
    Slowdown,
    MetricsGap,
    CheckFailure,
    Rollout,
    Key(Arc<KeyRange>),
}

impl Part {
    /// The parts that could make a difference to a setup.
    pub(super) fn usual(setup: &Setup) -> Vec<Self> {
        let (scenario, policy) = (setup.scenario(), setup.policy());
        let ids = policy.scaled_ids(scenario);
        let any = |test: &dyn Fn(&ServiceSpec) -> bool| ids.iter().any(|&id| test(scenario.service(id)));
        let reads_signals = ids.iter().any(|&id| !policy.signals_of(scenario, id).is_empty());
        let checks_health = ids.iter().any(|id| policy.services[id.0].summary.checks_health);
        let parts = [
            (Self::Surge, true),
            (Self::Dip, reads_signals),
            (Self::CreateOutage, true),
            (Self::ReplicaLoss, true),
            (Self::Slowdown, true),
            (Self::MetricsGap, reads_signals),
            (Self::CheckFailure, checks_health || any(&|it| it.workload.readiness.is_some())),
            // Stream jobs and ScaledJobs have no rolling update.
            (Self::Rollout, !setup.runs_jobs() && !any(&|it| it.workload.state().is_some())),
        ];
        parts.into_iter().filter_map(|(part, applies)| applies.then_some(part)).collect()
    }

    /// For each of the part's amounts, the highest level. The lowest is 1.
    pub(super) fn tops(&self) -> Vec<u32> {
        match self {
            Self::Surge | Self::Slowdown | Self::MetricsGap => vec![20, 20],
            Self::Dip => vec![16, 20, 5],
            Self::CreateOutage => vec![30],
            Self::ReplicaLoss => vec![10],
            Self::CheckFailure => vec![10, 20],
            Self::Rollout => Vec::new(),
            Self::Key(range) => vec![range.values.len() as u32 - 1],
        }
    }

    /// The part at its plausible bounds.
    pub fn harshest(&self) -> Stressor {
        self.stressor(&self.tops(), Time::ZERO)
    }

    fn stressor(&self, levels: &[u32], from: Time) -> Stressor {
        let percent = |step: u32| f64::from(step * levels[0]) / 100.0;
        let factor = |step: u32| f64::from(100 + step * levels[0]) / 100.0;
        let seconds = |amount: usize, step: u32| Some(Span::of_seconds((step * levels[amount]).into()));
        let (kind, lasts) = match self {
            Self::Surge => (StressFault::Surge { factor: factor(5) }, seconds(1, 30)),
            Self::Dip => (StressFault::Dip { share: percent(5), times: levels[2] }, seconds(1, 30)),
            Self::CreateOutage => (StressFault::CreateOutage, seconds(0, 60)),
            Self::ReplicaLoss => (StressFault::ReplicaLoss { share: percent(5) }, None),
            Self::Slowdown => (StressFault::Slowdown { factor: factor(15) }, seconds(1, 30)),
            Self::MetricsGap => (StressFault::MetricsGap { share: percent(5) }, seconds(1, 60)),
            Self::CheckFailure => (StressFault::CheckFailure { share: percent(5) }, seconds(1, 30)),
            Self::Rollout => (StressFault::Rollout, None),
            Self::Key(range) => return range.stressor(levels[0] as usize),
        };
        Stressor::Fault { kind, from, lasts }
    }
}

/// One day of a [`DaySpace`].
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Point {
    /// When a part with no delay begins.
    pub time: Time,
    /// By the index of the part.
    pub parts: BTreeMap<usize, Placed>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Placed {
    /// Counted in [`DELAY_STEP`]s.
    pub delay: u32,
    pub levels: Vec<u32>,
}

/// One amount of a point: the index of its part, and its place among that part's amounts.
pub(super) type Amount = (usize, usize);

impl Point {
    pub fn part_indexes(&self) -> Vec<usize> {
        self.parts.keys().copied().collect()
    }

    pub fn amounts(&self) -> Vec<Amount> {
        self.parts.iter().flat_map(|(&part, placed)| (0..placed.levels.len()).map(move |nth| (part, nth))).collect()
    }

    pub fn level(&self, (part, nth): Amount) -> u32 {
        self.parts[&part].levels[nth]
    }

    pub fn with_level(&self, (part, nth): Amount, level: u32) -> Self {
        let mut point = self.clone();
        point.parts.entry(part).and_modify(|placed| placed.levels[nth] = level);
        point
    }

    pub fn without(&self, part: usize) -> Self {
        let mut point = self.clone();
        point.parts.remove(&part);
        point
    }
}

/// Every combination of some parts, at each of some times.
pub(super) struct DaySpace {
    pub parts: Vec<Part>,
    pub times: Times,
    /// A part that would begin at or after this is left out.
    pub end: Time,
}

impl DaySpace {
    pub fn stressors(&self, point: &Point) -> Vec<Stressor> {
        let start = |placed: &Placed| point.time + DELAY_STEP * placed.delay.into();
        let mut parts = Vec::from_iter(point.parts.iter().filter(|(_, placed)| start(placed) < self.end));
        parts.sort_by_key(|(_, placed)| placed.delay);
        parts.into_iter().map(|(&part, placed)| self.parts[part].stressor(&placed.levels, start(placed))).collect()
    }

    /// The sum over the parts of how far each goes towards its bounds, from 0 to 1.
    pub fn size(&self, point: &Point) -> f64 {
        let of_part = |(&part, Placed { levels, .. }): (&usize, &Placed)| {
            let shares =
                levels.iter().zip(self.parts[part].tops()).map(|(&level, top)| f64::from(level) / f64::from(top));
            if levels.is_empty() { FIXED_SIZE } else { shares.sum::<f64>() / levels.len() as f64 }
        };
        // Rounding lets equal sizes compare as equal.
        (point.parts.iter().map(of_part).sum::<f64>() * 1e9).round() / 1e9
    }

    pub fn top(&self, (part, nth): Amount) -> u32 {
        self.parts[part].tops()[nth]
    }

    /// The point with some of its amounts higher by `levels`, as far as their bounds allow.
    pub fn raised(&self, point: &Point, amounts: &[Amount], levels: u32) -> Point {
        let raise = |point: Point, &it| point.with_level(it, (point.level(it) + levels).min(self.top(it)));
        amounts.iter().fold(point.clone(), raise)
    }

    /// The delay at which a part follows the end of another.
    pub fn delay_after(&self, part: usize, placed: &Placed) -> u32 {
        let end = self.parts[part].stressor(&placed.levels, Time::ZERO).changes().map_or(Time::ZERO, |it| it.end);
        (placed.delay + (end.since_start().nanos() / DELAY_STEP.nanos()) as u32).min(MAX_DELAY)
    }
}
