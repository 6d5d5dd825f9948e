//! A change that a setting makes to a policy, and an edit that is proposed for it.

use crate::error::SourceSpan;
use crate::input::doc::difference::Difference;
use crate::input::doc::node::ConfigNode;
use crate::input::doc::overrides::Override;
use crate::input::manifests::parameter::Group;

/// How many edits are tried for one value.
pub(super) const MAX_PROPOSALS: usize = 30;

/// A file with its new text.
pub(super) type Proposal = (SourceSpan, String);

/// What one setting changes.
pub(super) struct Change<'a> {
    pub setting: &'a Override,
    /// The policy's tree without the setting.
    pub tree: &'a ConfigNode,
    /// The first place at which the setting changes that tree.
    pub difference: &'a Difference<'a>,
    pub value: ConfigNode,
    /// If the setting is an input to the manifests, its group and path.
    pub parameter: Option<(Group, &'a [String])>,
}
