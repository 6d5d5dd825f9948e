//! The keys of a user's files that a remedy may change, each with what it does.

use crate::error::Result;
use crate::setup::Setup;
use crate::study::setting::Setting;
use crate::units::{Span, significant};

/// A scenario and a policy that can be read again with some keys changed.
pub(crate) trait Adjustable: Send + Sync {
    /// The levers of the service that `setup` has in focus.
    fn levers(&self, setup: &Setup) -> Vec<Lever>;

    fn setup(&self, settings: &[Setting]) -> Result<Setup>;
}

/// What a lever does, on any platform.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LeverRole {
    Minimum,
    Maximum,
    FixedCount,
    Target,
    Tolerance,
    ScaleDownWindow,
    MetricWindow,
    QueuePlaces,
    Drain,
    Partitions,
    NodeLimit,
    SpareNodes,
    Priority,
    UndampScaleUp,
    OtherSignal,
    CountReady,
    SeparateAutoscalers,
    Guard,
    CreateFirst,
    ReplaceBroken,
    LeastBusy,
    EvenRouting,
    RetryBudget,
    ConnectionAge,
    /// The connections that a service accepts.
    Connections,
    /// The connections that each replica holds to a service that it calls.
    Pool,
}

pub(crate) enum Lever {
    /// A key that takes a number or a time. `value` is what the file says, in seconds for a time.
    Number { role: LeverRole, key: String, value: Option<f64>, notation: Notation },
    /// Some keys that are set together, in one way.
    Switch { role: LeverRole, settings: Vec<Setting> },
}

/// How the value of a key is written.
#[derive(Clone, Copy)]
pub(crate) enum Notation {
    Whole,
    /// A whole number where that is close enough, since some platforms take no other.
    Decimal,
    /// A utilisation in whole percent.
    Percent,
    /// A utilisation as a share of 1.
    Share,
    /// A time with its unit.
    Duration,
    /// A time as a whole number of minutes, with the unit.
    Minutes,
    /// A Kubernetes quantity.
    Quantity,
}

impl Notation {
    pub fn write(self, value: f64) -> String {
        match self {
            Self::Whole | Self::Percent => value.round().to_string(),
            Self::Decimal | Self::Quantity if value >= 10.0 => significant(value, 3).round().to_string(),
            Self::Decimal | Self::Share => significant(value, 2).to_string(),
            Self::Quantity => format!("{}m", (1000.0 * significant(value, 2)).round()),
            Self::Duration => Span::of_seconds(value.ceil() as i64).to_string(),
            Self::Minutes => format!("{}m", (value / 60.0).ceil()),
        }
    }
}
