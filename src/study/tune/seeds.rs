//! Which seeds and which part of a scenario a setting is run on, and how many seeds.

use serde::Serialize;

use crate::scenario::Scenario;
use crate::sim::engine::Engine;
use crate::study::case::Case;
use crate::units::{Span, Time};

/// How far past the user's seeds those of a confirmation begin, which is more than a search ever uses.
pub(super) const FRESH_SEED_OFFSET: u64 = 1_000_000;

/// With this many seeds, a bad seed that comes once in a hundred is missed less than 2% of the time.
const ENOUGH_SEEDS: f64 = 400.0;

/// The seeds and the time range on which a setting is scored.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Split {
    /// The first seeds, without the held-out end of a trace.
    Train,
    /// Fresh seeds, over the whole of each scenario.
    Validation,
    /// The validation seeds, measured only over the held-out end of a trace.
    Holdout,
}

/// The start of the last `share` of a trace, which is held out from the search. `None` if the load is not a trace, if
/// the share is zero, or if a fault would be hidden from the search.
pub(super) fn holdout_start(scenario: &Scenario, share: f64) -> Option<Time> {
    let from = scenario.timing.end - Span::nearest(scenario.timing.measured().seconds() * share);
    let hides_a_fault =
        scenario.faults.iter().any(|fault| fault.from >= from || (from..scenario.timing.end).contains(&fault.until));
    (scenario.services.iter().any(|it| it.is_measured && it.trace_step.is_some())
        && from < scenario.timing.end
        && !hides_a_fault)
        .then_some(from)
}

/// How far the scoring of a setting has gone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    FirstTwo,
    /// The number of seeds that the user gave, or the default.
    AsGiven,
    Fourfold,
    /// Enough seeds to meet the rare bad ones, or as many as can be afforded.
    Enough,
    /// Three times `Enough`, for a mean that passes with an interval that does not.
    Narrower,
    /// Nine times `Enough`.
    Narrowest,
}

impl Stage {
    pub fn last_of(split: Split) -> Self {
        if split == Split::Train { Self::Enough } else { Self::Narrowest }
    }

    pub fn next(self) -> Self {
        match self {
            Self::FirstTwo => Self::AsGiven,
            Self::AsGiven => Self::Fourfold,
            Self::Fourfold => Self::Enough,
            Self::Enough => Self::Narrower,
            Self::Narrower | Self::Narrowest => Self::Narrowest,
        }
    }

    /// How many seeds have been run by the end of this stage. `given` is the policy as given.
    pub fn seeds(self, given: &Case, split: Split) -> u64 {
        let count = given.seed_count();
        let is_random = given.scenario().is_random(given.engine == Engine::Request) || given.setup.draw_count() > 0;
        let enough = || (affordable_seeds(given, split).clamp(10.0, ENOUGH_SEEDS) as u64).max(count);
        match self {
            Self::FirstTwo => count.min(2),
            _ if !is_random => count,
            Self::AsGiven => count,
            Self::Fourfold => (4 * count).min(enough()),
            Self::Enough => enough(),
            Self::Narrower => 3 * enough(),
            Self::Narrowest => 9 * enough(),
        }
    }
}

/// The seeds that take a second or two in all. This goes by the size of a run and not by the clock, so that the result
/// is the same on any machine.
fn affordable_seeds(case: &Case, split: Split) -> f64 {
    const REQUESTS_PER_STEP: f64 = 4.0;
    let interval = case.policy().primary().summary.interval.min(Span::of_seconds(15));
    let requests = case.setup.simulated_requests(case.engine, case.seeds.start).unwrap_or(f64::INFINITY);
    let services = case.scenario().measured_ids().count() as f64;
    let steps = services * case.scenario().timing.end.seconds() / interval.seconds() + requests / REQUESTS_PER_STEP;
    // A search scores many settings, and a confirmation only a few.
    (if split == Split::Train { 2e6 } else { 16e6 }) / steps
}
