//! The faults that a scenario injects, when each is active, and the backoff between retries.

use std::ops::Range;

use super::cluster::NodeScope;
use super::metrics::Signal;
use super::placement::LossDelays;
use super::service_id::ServiceId;
use super::zones::ZoneSet;
use crate::units::{Span, Time};

/// A fault that is active from `from` (inclusive) to `until` (exclusive).
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub from: Time,
    pub until: Time,
    pub kind: FaultKind,
    pub target: FaultTarget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FaultTarget {
    Service(ServiceId),
    Nodes(NodeScope),
}

#[derive(Clone, Debug)]
pub(crate) enum FaultKind {
    /// This share of creates fails, at random.
    CreateFailure { share: f64, mode: CreateMode },
    /// Creates beyond `count` in each `per` are refused.
    CreateThrottle { count: u32, per: Span },
    /// Creates are refused while at least `replicas` replicas exist.
    Quota { replicas: u32 },
    /// This share of deletes is refused, at random, and the replica carries on.
    DeleteFailure { share: f64 },
    /// This share of the ready replicas reports none of these signals.
    MetricsGap { share: f64, signals: Vec<Signal> },
    /// `share` of the load is withheld. Afterwards, the fraction `herd` of the withheld requests arrives, spread over
    /// `over`.
    LoadDip { share: f64, herd: f64, over: Span },
    /// The load is multiplied by `factor`.
    LoadSurge { factor: f64 },
    /// This share of the replicas fails its health checks, but still serves normally.
    CheckFailure { share: f64 },
    /// Requests take `factor` times as long, and use no more CPU.
    SlowDependency { factor: f64 },
    /// A replica that is launched meanwhile takes `factor` times as long to become ready.
    SlowStart { factor: f64 },
    /// A new version is released, which replaces every replica.
    Rollout,
    /// This share of the replicas that are ready when the fault begins does no work and fails its health checks.
    Broken { share: f64 },
    /// This share of the ready replicas crashes when the fault begins.
    Crash { share: f64 },
    /// Replicas crash one at a time, at random moments that are `every` apart on average.
    Crashes { every: Span },
    /// Machines stop without warning. A replica that is not on modelled nodes is a machine of its own.
    MachineLoss { victims: Victims, response: LossResponse },
    /// The cloud takes machines back, `notice` after it has said so.
    SpotReclaim { victims: Victims, notice: Span },
}

/// Which machines a fault takes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Victims {
    /// This share of them, when the fault begins.
    Share(f64),
    /// One at a time, at random moments that are this far apart on average.
    Every(Span),
    /// All that are in these zones, where nothing can be launched until the fault ends.
    Zones(ZoneSet),
    /// All that are in this many zones: of those that are up when the fault begins, the ones with the most replicas.
    FullestZones(usize),
}

/// The scenario's overrides of the platform's [`LossDelays`]. Both count from the loss of the machine.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LossResponse {
    pub noticed_after: Option<Span>,
    pub replaced_after: Option<Span>,
}

impl LossResponse {
    /// The times until a lost replica gets no more requests, and until it is replaced.
    pub fn delays(self, platform: LossDelays) -> [Span; 2] {
        let noticed = self.noticed_after.unwrap_or(platform.notice);
        [noticed, self.replaced_after.unwrap_or(noticed + platform.toleration)]
    }
}

impl FaultKind {
    /// The machines that the fault takes, if it takes any.
    pub fn victims(&self) -> Option<Victims> {
        match *self {
            Self::MachineLoss { victims, .. } | Self::SpotReclaim { victims, .. } => Some(victims),
            _ => None,
        }
    }
}

/// How a create fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CreateMode {
    Refuse,
    /// Nothing is launched, and the platform reports the failure only after this long.
    Hang(Span),
    /// The replica is launched and billed but never becomes ready, and is abandoned after this long.
    NeverReady(Span),
}

impl Fault {
    /// When the fault acts. The range is empty for one that happens at an instant.
    pub fn active(&self) -> Range<Time> {
        let is_instant = matches!(self.kind, FaultKind::Crash { .. } | FaultKind::Rollout)
            || matches!(self.kind.victims(), Some(Victims::Share(_)));
        self.from..if is_instant { self.from } else { self.until }
    }

    pub fn covers(&self, time: Time) -> bool {
        (self.from..self.until).contains(&time)
    }

    pub fn is_random(&self) -> bool {
        match self.kind {
            FaultKind::CreateFailure { share, .. } | FaultKind::DeleteFailure { share } => 0.0 < share && share < 1.0,
            FaultKind::Crashes { .. } => true,
            _ => matches!(self.kind.victims(), Some(Victims::Every(_))),
        }
    }
}

/// The kinds of the faults that are active at `now`.
pub(crate) fn active(faults: &[Fault], now: Time) -> impl Iterator<Item = &FaultKind> {
    faults.iter().filter(move |fault| fault.covers(now)).map(|fault| &fault.kind)
}

/// The zones that are down at `now`.
pub(crate) fn lost_zones<'a>(faults: impl IntoIterator<Item = &'a Fault>, now: Time) -> ZoneSet {
    faults.into_iter().filter(|fault| fault.covers(now)).fold(ZoneSet::NONE, |lost, fault| match fault.kind.victims() {
        Some(Victims::Zones(zones)) => lost | zones,
        _ => lost,
    })
}

/// The latest end time of any fault, ignoring faults that never end.
pub(crate) fn last_end<'a>(faults: impl IntoIterator<Item = &'a Fault>) -> Option<Time> {
    faults.into_iter().map(|fault| fault.until).filter(|&until| until < Time::NEVER).max()
}

/// Exponential backoff: the wait starts at `first`, and grows by `factor` with each consecutive failure up to `max`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Backoff {
    pub first: Span,
    pub factor: f64,
    pub max: Span,
}

impl Backoff {
    /// The wait after `failures` consecutive failures. One failure gives `first`.
    pub fn after(self, failures: u32) -> Span {
        let growth = libm::pow(self.factor, f64::from(failures.saturating_sub(1)));
        Span::nearest(self.first.seconds() * growth).min(self.max)
    }
}
