//! What a reader has to tell the user besides its result.

use std::cell::RefCell;

use super::error::Place;
use crate::random::fingerprint;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Note {
    /// What a file was understood to say.
    Fact(String),
    /// A reason to doubt the result.
    Warning(String),
    /// A key that was not written, and the value that it took.
    Default { key: String, value: String },
    /// The fingerprint of a file that was read.
    Input(u64),
}

impl Note {
    pub(super) fn input(file: &Place) -> Self {
        Self::Input(fingerprint(file.source.text.as_bytes()))
    }

    /// What is to be said aloud, if anything.
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Fact(fact) => Some(fact.clone()),
            Self::Warning(warning) => Some(format!("warning: {warning}")),
            Self::Default { .. } | Self::Input(_) => None,
        }
    }

    pub fn as_default(&self) -> Option<(&str, &str)> {
        if let Self::Default { key, value } = self { Some((key, value)) } else { None }
    }
}

#[derive(Default)]
pub(super) struct Notes(RefCell<Vec<Note>>);

impl Notes {
    pub fn add(&self, note: Note) {
        self.0.borrow_mut().push(note);
    }

    pub fn warn(&self, warning: impl Into<String>) {
        self.add(Note::Warning(warning.into()));
    }

    pub fn into_vec(self) -> Vec<Note> {
        self.0.into_inner()
    }
}
