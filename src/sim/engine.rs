//! The choice of traffic model.

use std::str::FromStr;

use crate::error::{Error, choose};

/// How traffic is modelled. Everything else in a run is the same for every engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Rates and backlogs, with queueing formulas and sampling noise. Its cost does not grow with
    /// the request rate.
    #[default]
    Flow,
    /// Every request arrives, waits and is served. It is exact, and its cost grows with the requests.
    Request,
}

impl Engine {
    pub(crate) const ALL: [Self; 2] = [Self::Flow, Self::Request];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Flow => "flow",
            Self::Request => "request",
        }
    }
}

/// Reads `flow` or `request`.
impl FromStr for Engine {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        choose("engine", name, &Self::ALL.map(|engine| (engine.name(), engine)))
    }
}
