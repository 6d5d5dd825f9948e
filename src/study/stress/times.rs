//! Chooses the times of a scenario at which stress is likely to do most harm.

use std::ops::RangeInclusive;

use super::day::WINDOW;
use super::profile::{Bin, Profile};
use crate::units::{Span, Time};

const TIMES_PER_RANKING: usize = 4;

/// No stress begins this early, since a run starts with the fleet for its first load and not the one that the policy keeps.
const LEAD_IN: Span = Span::of_seconds(600);

/// How far ahead a shortage is looked for, in bins.
const LOOKAHEAD: usize = 1440;

/// Scores the first of some bins as a time for stress. Higher is worse for the service.
type Ranking = fn(&[Bin], usize) -> f64;

/// Each takes the bins from a time on, and the number of bins in a window.
const RANKINGS: [Ranking; 4] = [
    // The least headroom.
    |bins, _| bins[0].demand / bins[0].ready.max(1.0),
    // The soonest that the replicas would be too few, if none were added.
    |bins, _| {
        let is_short = |bin: &Bin| bin.demand > bins[0].ready;
        -(bins.iter().take(LOOKAHEAD).position(is_short).unwrap_or(LOOKAHEAD) as f64)
    },
    // The most load.
    |bins, window| bins.iter().take(window).map(|bin| bin.demand).sum(),
    // The fewest replicas.
    |bins, _| -bins[0].ready,
];

/// The times at which stress may begin. Each leaves a window, or half of the run, after it.
#[derive(Clone)]
pub(super) struct Times {
    /// The likeliest to be worst, apart from each other. The first few are of different kinds.
    pub candidates: Vec<Time>,
    allowed: RangeInclusive<Time>,
    step: Span,
}

impl Times {
    /// For stress that holds from t = 0.
    pub fn only_zero() -> Self {
        Self { candidates: vec![Time::ZERO], allowed: Time::ZERO..=Time::ZERO, step: Span::TICK }
    }

    /// The time that is `steps` bins of the profile from another, if it is allowed. A bin is usually a minute.
    pub fn shifted(&self, at: Time, steps: i64) -> Option<Time> {
        Some(at + self.step * steps).filter(|at| self.allowed.contains(at))
    }
}

pub(super) fn choose(profile: &Profile) -> Times {
    let (during, length) = (&profile.during, profile.during.end - profile.during.start);
    let time = |index: usize| during.start + profile.bin_length * index as i64;
    let (earliest, latest) = (Time::ZERO + LEAD_IN.min(length / 6), during.end - WINDOW.min(length / 2));
    let allowed = Vec::from_iter((0..).take_while(|&it| time(it) <= latest).filter(|&it| time(it) >= earliest));
    let window = (WINDOW.nanos() / profile.bin_length.nanos()).max(1) as usize;
    let mut rankings = Vec::from_iter(RANKINGS.iter().map(|ranking| {
        let scores = |index: usize| profile.services.iter().map(move |it| ranking(&it.bins[index..], window));
        // Rounding gives a tie to the earlier time, which leaves more of the run for what follows.
        let score = |index| (1e3 * scores(index).fold(f64::MIN, f64::max)).round() as i64;
        let mut ranked = allowed.clone();
        ranked.sort_by_cached_key(|&index| -score(index));
        ranked.into_iter().map(time)
    }));
    let (mut times, gap) = (Vec::<Time>::new(), WINDOW.min(length / 30));
    for turn in 0..TIMES_PER_RANKING * RANKINGS.len() {
        let is_apart = |at: &Time| times.iter().all(|&other| (*at - other).max(other - *at) >= gap);
        times.extend(rankings[turn % RANKINGS.len()].find(is_apart));
    }
    let candidates = if times.is_empty() { vec![latest] } else { times };
    Times { candidates, allowed: earliest.max(during.start)..=latest, step: profile.bin_length }
}
