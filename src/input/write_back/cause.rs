//! The sentences that say why a setting cannot be written back.

use std::sync::Arc;

use crate::error::Error;
use crate::input::doc::overrides::key_of;
use crate::input::manifests::{Format, Source};

pub(super) const NOT_IN_FILES: &str = "The policy came from a pipe, or its files could not be copied to try an edit.";
pub(super) const CONFLICT: &str = "Each value can be written alone, but together the edits give another policy.";
pub(super) const NO_PLACE: &str = "The files have no place for such a value.";

/// What an edit that sets the wanted value does besides.
pub(super) enum SideEffect {
    /// The path of another key of the policy that changes.
    OtherKey(Vec<String>),
    OtherAutoscaler,
    FailedValidation,
}

impl SideEffect {
    /// `key` is the key that the edit was for.
    pub fn describe(&self, key: &str) -> String {
        let effect = match self {
            Self::OtherKey(path) => format!("also change `{}`", key_of("policy", path)),
            Self::OtherAutoscaler => "also change another autoscaler".into(),
            Self::FailedValidation => "fail the `validation` of a Terraform variable".into(),
        };
        format!("Editing `{key}` would {effect}.")
    }
}

pub(super) fn failed(error: &Error) -> String {
    format!("The edited policy could not be read: {}.", error.cause())
}

/// Why no edit of `sources` sets a value at all.
pub(super) fn no_place(sources: &[Arc<Source>]) -> &'static str {
    let of_format = |source: &Arc<Source>| match source.format {
        Format::TerraformJson(_) => Some("The output of `terraform show -json` is not edited; give the `.tf` files."),
        Format::Terraform(_) => {
            Some("Only a literal is edited in Terraform, and not one in a module or a default that others may share.")
        }
        Format::Chart(_) => Some("No value of the chart was found that sets it."),
        Format::Plain(_) | Format::Overlay(_) => None,
    };
    sources.iter().find_map(of_format).unwrap_or(NO_PLACE)
}
