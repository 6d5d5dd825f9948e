//! The axes along which a policy's limits are found, each with the amounts that are tried.

use std::sync::Arc;

use super::day::{StressFault, Stressor};
use crate::scenario::Scenario;
use crate::study::setting::Setting;
use crate::units::{Span, Time};

#[derive(Clone, PartialEq)]
pub(crate) enum Axis {
    Growth,
    Step,
    ColdStart,
    CreateOutage,
    ReplicaLoss,
    ZoneLoss,
    SlowDependency,
    /// A key that the user varies. Its amounts count its values.
    Key(Arc<KeyRange>),
}

/// The values of a key on one side of the scenario's own.
#[derive(PartialEq)]
pub(crate) struct KeyRange {
    pub key: String,
    /// The scenario's own value, and then the others by their distance from it. Each has its number, if it is a quantity.
    pub values: Vec<(String, Option<f64>)>,
}

impl KeyRange {
    pub fn stressor(&self, level: usize) -> Stressor {
        Stressor::Setting(Setting { key: self.key.clone(), value: self.values[level].0.clone() })
    }
}

/// Round amounts from `first` on. Each of `steps` is a step and the amount up to which it is used, in hundredths.
fn amounts(first: i32, steps: &[(i32, i32)]) -> Vec<f64> {
    let next = |&amount: &i32| steps.iter().find(|&&(_, end)| amount < end).map(|(step, _)| amount + step);
    std::iter::successors(Some(first), next).map(|hundredths| f64::from(hundredths) / 100.0).collect()
}

impl Axis {
    pub const NAMED: [(&str, Self); 7] = [
        ("growth", Self::Growth),
        ("step", Self::Step),
        ("cold-start", Self::ColdStart),
        ("create-outage", Self::CreateOutage),
        ("replica-loss", Self::ReplicaLoss),
        ("zone-loss", Self::ZoneLoss),
        ("slow-dependency", Self::SlowDependency),
    ];

    pub fn name(&self) -> &str {
        match self {
            Self::Key(range) => &range.key,
            _ => Self::NAMED.iter().find(|(_, axis)| axis == self).map_or("", |(name, _)| name),
        }
    }

    /// What a scenario lacks for this axis to mean anything, if it does.
    pub fn lacks(&self, scenario: &Scenario) -> Option<&'static str> {
        let starts_at_once = scenario.services.iter().all(|service| service.cold_start.typical().is_zero());
        match self {
            Self::ColdStart if starts_at_once => Some("a `[cold_start]`"),
            Self::ZoneLoss if scenario.zones.count() == 1 => Some("several `zones`"),
            _ => None,
        }
    }

    /// Whether the stress begins at some time, so that the worst time must be found.
    pub fn is_timed(&self) -> bool {
        !matches!(self, Self::Growth | Self::ColdStart | Self::Key(_))
    }

    /// The amount that leaves the scenario as it is.
    pub fn no_stress(&self) -> f64 {
        f64::from(matches!(self, Self::Growth | Self::Step | Self::ColdStart | Self::SlowDependency))
    }

    /// The amounts to try, in rising order. The first is no stress at all.
    pub fn amounts(&self, scenario: &Scenario) -> Vec<f64> {
        match self {
            Self::Growth | Self::Step | Self::SlowDependency => {
                amounts(100, &[(1, 300), (5, 1000), (10, 3000), (50, 10_000)])
            }
            Self::ColdStart => amounts(100, &[(5, 300), (10, 1000), (50, 2000)]),
            Self::CreateOutage => {
                let steps =
                    [(5, 120), (15, 600), (60, 10_800), (300, 86_400)].map(|(step, end)| (100 * step, 100 * end));
                let mut seconds = amounts(0, &steps);
                let within_run = seconds.partition_point(|&it| it <= scenario.timing.measured().seconds());
                seconds.truncate(within_run.max(2));
                seconds
            }
            Self::ReplicaLoss => amounts(0, &[(1, 100)]),
            Self::ZoneLoss => (0..=scenario.zones.count()).map(|zones| zones as f64).collect(),
            Self::Key(range) => (0..range.values.len()).map(|level| level as f64).collect(),
        }
    }

    pub fn stressor(&self, amount: f64, from: Time) -> Stressor {
        let (kind, lasts) = match self {
            Self::Growth => return Stressor::Growth(amount),
            Self::ColdStart => return Stressor::ColdStart(amount),
            Self::Key(range) => return range.stressor(amount as usize),
            Self::Step => (StressFault::Surge { factor: amount }, None),
            Self::CreateOutage => (StressFault::CreateOutage, Some(Span::nearest(amount))),
            Self::ReplicaLoss => (StressFault::ReplicaLoss { share: amount }, None),
            Self::ZoneLoss => (StressFault::ZoneLoss { zones: amount as u32 }, None),
            Self::SlowDependency => (StressFault::Slowdown { factor: amount }, None),
        };
        Stressor::Fault { kind, from, lasts }
    }

    /// By what share two amounts may differ and still count as the same limit.
    pub fn tolerance(&self) -> f64 {
        if matches!(self, Self::Growth | Self::Step | Self::SlowDependency) { 0.05 } else { 0.2 }
    }
}
