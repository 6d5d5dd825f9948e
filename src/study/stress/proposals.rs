//! Proposes the bad days to try: a survey of single parts and pairs, random days, and smaller variants of a find.

use super::parts::{DaySpace, MAX_DELAY, Placed, Point};
use crate::random::{RandomSource, RandomStream};
use crate::units::Time;

const MAX_PARTS: usize = 3;

/// At how many of the times each single part is surveyed.
const SURVEYED_TIMES: usize = 4;

pub(super) struct Proposals<'a> {
    space: &'a DaySpace,
    rng: RandomStream,
}

/// Each part alone at its bounds, and then each pair, together and in turn. Most causes show in one of these.
pub(super) fn survey(space: &DaySpace) -> Vec<Point> {
    let placed = |part: usize, share: f64, delay| {
        let levels = space.parts[part].tops().into_iter().map(|top| (share * f64::from(top)).ceil() as u32);
        (part, Placed { delay, levels: levels.collect() })
    };
    let (parts, mut points) = (0..space.parts.len(), Vec::new());
    for &time in space.times.candidates.iter().take(SURVEYED_TIMES) {
        points.extend(parts.clone().map(|part| Point { time, parts: [placed(part, 1.0, 0)].into() }));
    }
    let time = space.times.candidates[0];
    for share in [0.6, 0.3] {
        points.extend(parts.clone().map(|part| Point { time, parts: [placed(part, share, 0)].into() }));
        for (first, second) in parts.clone().flat_map(|a| parts.clone().map(move |b| (a, b))).filter(|(a, b)| a != b) {
            let (first, earlier) = placed(first, share, 0);
            let delays = [space.delay_after(first, &earlier)].into_iter().chain((first < second).then_some(0));
            let pair = |delay| Point { time, parts: [(first, earlier.clone()), placed(second, share, delay)].into() };
            points.extend(delays.map(pair));
        }
    }
    points
}

impl<'a> Proposals<'a> {
    pub fn new(space: &'a DaySpace, seed: u64) -> Self {
        Self { space, rng: RandomStream::new(seed, RandomSource::Search) }
    }

    pub fn index_below(&mut self, count: usize) -> usize {
        self.rng.below(count as u32) as usize
    }

    fn candidate_time(&mut self) -> Time {
        self.space.times.candidates[self.index_below(self.space.times.candidates.len())]
    }

    pub fn random(&mut self) -> Point {
        let mut point = Point { time: self.candidate_time(), parts: [].into() };
        for _ in 0..=self.index_below(MAX_PARTS) {
            let share = self.rng.uniform();
            self.add_part(&mut point, share.sqrt());
        }
        point
    }

    /// A day like `parent` that is smaller, or now and then as large. `None` if a few tries give none.
    pub fn variant(&mut self, parent: &Point) -> Option<Point> {
        let size = self.space.size(parent);
        (0..20).find_map(|_| {
            let mut point = parent.clone();
            for _ in 0..=self.index_below(3) {
                self.change(&mut point);
            }
            let own = self.space.size(&point);
            (!point.parts.is_empty() && (own < size || (own == size && self.rng.chance(0.1)))).then_some(point)
        })
    }

    fn change(&mut self, point: &mut Point) {
        let (amounts, parts) = (point.amounts(), point.part_indexes());
        match self.rng.below(10) {
            0..=5 if !amounts.is_empty() => {
                let amount = amounts[self.index_below(amounts.len())];
                let (level, top) = (point.level(amount), self.space.top(amount));
                let step = 1 + (self.rng.exponential() * f64::from(top) / 12.0) as u32;
                let level = if self.rng.chance(0.6) { level.saturating_sub(step) } else { level + step };
                *point = point.with_level(amount, level.clamp(1, top));
            }
            6 if self.rng.chance(0.5) => point.time = self.candidate_time(),
            6 => {
                let steps = (3.0 * self.rng.normal()).round() as i64;
                point.time = self.space.times.shifted(point.time, steps).unwrap_or(point.time);
            }
            7 if parts.len() > 1 => {
                let (part, delay) = (parts[self.index_below(parts.len())], self.delay(point));
                point.parts.entry(part).and_modify(|placed| placed.delay = delay);
            }
            8 if parts.len() > 1 => *point = point.without(parts[self.index_below(parts.len())]),
            _ if parts.len() < MAX_PARTS => self.add_part(point, 0.3),
            _ => {}
        }
    }

    /// Adds a part, or replaces it if the point has it. Its amounts are up to `share` of their bounds.
    fn add_part(&mut self, point: &mut Point, share: f64) {
        let (part, delay) = (self.index_below(self.space.parts.len()), self.delay(point));
        let level = |top: u32| 1 + self.rng.below(((share * f64::from(top)).ceil() as u32).max(1));
        point
            .parts
            .insert(part, Placed { delay, levels: self.space.parts[part].tops().into_iter().map(level).collect() });
    }

    /// A delay that begins with one of the point's parts, at its end, or at random.
    fn delay(&mut self, point: &Point) -> u32 {
        let other = point.parts.iter().nth(self.index_below(point.parts.len().max(1)));
        match (other, self.rng.below(3)) {
            (None, _) => 0,
            (Some((_, placed)), 0) => placed.delay,
            (Some((&part, placed)), 1) => self.space.delay_after(part, placed),
            _ => self.rng.below(MAX_DELAY + 1),
        }
    }
}
