//! The scenario that a calibration fills in, with the policy that ran.

use super::figure::{Figure, Figures};
use crate::error::{Result, WithNotes};
use crate::history::History;
use crate::setup::Setup;

/// Builds a setup from any figures. Its load is a placeholder, for the caller to replace.
pub(crate) trait Model: Sync {
    /// Whether the user has given a figure, which is then not fitted.
    fn is_given(&self, figure: Figure) -> bool;

    /// Whether a queue becomes a stream job if the figures include a pause.
    fn may_pause(&self) -> bool;

    /// Figures that the user has given are ignored, and those that are left out take the scenario's defaults. The
    /// setup leaves out the callees, so their time counts as the service's own.
    fn setup(&self, figures: &Figures) -> Result<WithNotes<Setup>>;

    /// Like [`Model::setup`], with the callees and their policies.
    fn setup_with_callees(&self, figures: &Figures) -> Result<Setup>;

    /// The name and the history of each service that the user says this one calls.
    fn callees(&self) -> Vec<(&str, &History)>;
}
