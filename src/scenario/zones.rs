//! Availability zones, which are known by their position in the scenario.

use std::ops::{BitAnd, BitOr, Not};

pub(crate) const MAX_ZONES: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ZoneSet(u32);

impl ZoneSet {
    pub const ALL: Self = Self(u32::MAX);
    pub const NONE: Self = Self(0);

    pub fn contains(self, zone: usize) -> bool {
        self.0 >> zone & 1 == 1
    }

    /// The members, in a scenario of `zones` zones.
    pub fn iter(self, zones: usize) -> impl Iterator<Item = usize> + Clone {
        (0..zones).filter(move |&zone| self.contains(zone))
    }
}

impl FromIterator<usize> for ZoneSet {
    fn from_iter<Zones: IntoIterator<Item = usize>>(zones: Zones) -> Self {
        Self(zones.into_iter().fold(0, |bits, zone| bits | 1 << zone))
    }
}

impl BitAnd for ZoneSet {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for ZoneSet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Not for ZoneSet {
    type Output = Self;
    fn not(self) -> Self {
        Self(!self.0)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Zones {
    /// There is at least one.
    pub names: Vec<String>,
    /// Whether the user gave the names. Otherwise the zones are lettered from `a`.
    pub are_named: bool,
}

impl Zones {
    pub fn count(&self) -> usize {
        self.names.len()
    }
}
