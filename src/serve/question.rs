//! What the page asks. A question holds the page's whole state, so the server keeps none.

use serde::Deserialize;

use crate::input::what_if::Changes;

#[derive(Deserialize)]
pub(super) struct Question {
    /// A random number for each browser tab.
    pub tab: u32,
    /// Rises whenever the tab's state changes.
    pub turn: u64,
    /// The names of what is shown. `None` stands for the first.
    pub scenario: Option<String>,
    pub policy: Option<String>,
    pub service: Option<String>,
    #[serde(flatten)]
    pub changes: Changes,
    #[serde(flatten)]
    pub topic: Topic,
}

/// Times are in seconds since t = 0.
#[derive(Deserialize)]
#[serde(tag = "topic", rename_all = "lowercase")]
pub(super) enum Topic {
    /// The scenarios, with their policies.
    Catalogue,
    /// The main controls, and one for each of `keys`.
    Controls {
        keys: Vec<String>,
    },
    /// The chart and the figures of the first seed.
    Run {
        zoom: Option<[f64; 2]>,
    },
    /// The figures of all the seeds.
    Figures,
    Decision {
        at: f64,
    },
    Diff,
}
