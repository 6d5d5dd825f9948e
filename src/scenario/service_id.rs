//! The identifier of a service within a scenario.

/// A service's position in its scenario.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ServiceId(pub usize);

impl ServiceId {
    /// The service that the top-level keys of a file describe, if they describe one.
    pub const FIRST: Self = Self(0);
}
