//! The verdict of a diagnosis: why a run's replica count behaved as it did.

use serde::Serialize;

/// In rising order of seriousness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Verdict {
    Steady,
    /// The count moves because the load does.
    Tracking,
    /// The count oscillates even under flat load and without noise.
    SelfInduced,
    /// Uneven load across the replicas is the cause.
    Skew,
    /// Noise in the metrics makes the count oscillate.
    Noise,
    /// A service that this one calls causes most of its failures, or its backlog.
    Dependency,
    /// The fleet stays overloaded, but its signal does not call for more replicas.
    WrongSignal,
    /// The load is beyond what the maximum, or a fixed count, can serve.
    Overloaded,
    /// The count goes to the maximum whatever the load.
    Runaway,
    /// The policy's own controllers shrink a fleet that cannot grow back.
    Ratchet,
}

impl Verdict {
    pub const NAMED: [(&str, Self); 10] = [
        ("steady", Self::Steady),
        ("tracking", Self::Tracking),
        ("self-induced", Self::SelfInduced),
        ("skew", Self::Skew),
        ("noise", Self::Noise),
        ("dependency", Self::Dependency),
        ("wrong-signal", Self::WrongSignal),
        ("overloaded", Self::Overloaded),
        ("runaway", Self::Runaway),
        ("ratchet", Self::Ratchet),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMED.into_iter().find(|&(known, _)| known == name).map(|(_, verdict)| verdict)
    }

    /// Whether the count does what the load calls for.
    pub fn is_sound(self) -> bool {
        matches!(self, Self::Steady | Self::Tracking)
    }
}
