//! A bad day: what is added to the user's scenario, and the time over which the result is judged.

use std::ops::Range;

use crate::error::Result;
use crate::setup::Setup;
use crate::study::setting::Setting;
use crate::units::{Span, Time};

/// The length of the window in which an incident is judged.
pub(crate) const WINDOW: Span = Span::of_seconds(1800);

#[derive(Clone)]
pub(crate) struct BadDay {
    pub stressors: Vec<Stressor>,
    /// The time that is measured. The run ends with it.
    pub window: Range<Time>,
    /// The time at the start of the scenario that is not simulated. A run's own times are this much earlier.
    pub skip: Span,
}

impl BadDay {
    /// When the trouble begins, which may be before the window.
    pub(super) fn onset(&self) -> Time {
        changes(&self.stressors).map_or(self.window.start, |it| it.start.min(self.window.start))
    }
}

/// One thing that makes a day worse than the scenario has it.
#[derive(Clone)]
pub(crate) enum Stressor {
    /// A factor on all the load.
    Growth(f64),
    /// A factor on the cold start, for the whole run.
    ColdStart(f64),
    /// Another value for a key of the scenario.
    Setting(Setting),
    /// Without `lasts`, a fault that is not over in an instant stays to the end of the run.
    Fault { kind: StressFault, from: Time, lasts: Option<Span> },
}

#[derive(Clone, Copy)]
pub(crate) enum StressFault {
    Surge {
        factor: f64,
    },
    /// The dip comes `times` times, with gaps that are as long as itself.
    Dip {
        share: f64,
        times: u32,
    },
    CreateOutage,
    ReplicaLoss {
        share: f64,
    },
    ZoneLoss {
        zones: u32,
    },
    Slowdown {
        factor: f64,
    },
    MetricsGap {
        share: f64,
    },
    CheckFailure {
        share: f64,
    },
    Rollout,
}

impl Stressor {
    /// Gives an end to a surge or a slowdown that has none.
    pub(super) fn end_after(&mut self, length: Span) {
        if let Self::Fault { kind: StressFault::Surge { .. } | StressFault::Slowdown { .. }, lasts, .. } = self {
            lasts.get_or_insert(length);
        }
    }

    /// From the first to the last change that a fault makes. `None` for what holds from t = 0.
    pub fn changes(&self) -> Option<Range<Time>> {
        let Self::Fault { kind, from, lasts } = *self else { return None };
        let lengths = if let StressFault::Dip { times, .. } = kind { 2 * times - 1 } else { 1 };
        Some(from..from + lasts.unwrap_or_default() * lengths.into())
    }
}

/// From the first to the last change that some stressors make. `None` if none of them is a fault.
pub(super) fn changes(stressors: &[Stressor]) -> Option<Range<Time>> {
    stressors.iter().filter_map(Stressor::changes).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

/// A scenario and a policy that can be read again with a bad day added.
pub(crate) trait Stressable: Sync {
    /// Without draws, each uncertain figure has its fitted value.
    fn setup(&self, day: &BadDay, with_draws: bool) -> Result<Setup>;

    /// The key that holds the maximum of the service that `setup` has in focus.
    fn maximum_key(&self, setup: &Setup) -> Option<String>;

    /// The setting that raises the minimum of the service in focus for some time.
    fn raised_minimum(&self, setup: &Setup, replicas: u32, during: Range<Time>) -> Result<Setting>;

    /// A copy of the scenario and the policy, with some keys of the policy changed.
    fn with_policy(&self, settings: &[Setting]) -> Result<Box<dyn Stressable>>;
}
