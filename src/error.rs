//! Errors, with their source location and remedy, and the diagnostics that reading input produces.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;

use crate::random::fingerprint;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// The first words of the error for manifests that are valid but have no autoscaler.
pub(crate) const NO_AUTOSCALER: &str = "there is no autoscaler";

/// An error for input that cannot be used. It displays as a message with the file, the line, the cause and a remedy.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    cause: String,
    place: Option<SourceSpan>,
    remedy: Option<String>,
}

/// Text that an error can point into: a file, one line of a file, or an argument.
#[derive(Debug)]
pub(crate) struct SourceText {
    pub name: String,
    pub text: String,
    pub first_line: usize,
    /// Whether the text is a `--set` or a `--vary`, and not part of a file.
    pub is_override: bool,
}

/// A byte range of a [`SourceText`], for an error to point at.
#[derive(Clone, Debug)]
pub(crate) struct SourceSpan {
    pub source: Arc<SourceText>,
    pub range: Range<usize>,
}

impl SourceSpan {
    /// A span over all of `text`, which starts on line `first_line` of the source called `name`.
    pub fn whole(name: impl fmt::Display, first_line: usize, text: String) -> Self {
        Self::all_of(SourceText { name: name.to_string(), text, first_line, is_override: false })
    }

    /// A span over `text`, a `--set` or `--vary` argument that overrides part of this span's file.
    pub fn setting(&self, text: String) -> Self {
        Self::all_of(SourceText {
            name: format!("a setting for {}", self.source.name),
            text,
            first_line: 1,
            is_override: true,
        })
    }

    fn all_of(source: SourceText) -> Self {
        Self { range: 0..source.text.len(), source: Arc::new(source) }
    }

    pub fn is_within(&self, outer: &Self) -> bool {
        Arc::ptr_eq(&self.source, &outer.source)
            && outer.range.start <= self.range.start
            && self.range.end <= outer.range.end
    }

    /// The text that the span covers.
    pub fn text(&self) -> &str {
        &self.source.text[self.range.clone()]
    }

    pub fn is_override(&self) -> bool {
        self.source.is_override
    }

    /// A span over `range` of the same source, widened to character boundaries.
    pub fn at(&self, range: Range<usize>) -> Self {
        let text = &self.source.text;
        let start = text.floor_char_boundary(range.start);
        Self { source: Arc::clone(&self.source), range: start..text.ceil_char_boundary(range.end).max(start) }
    }

    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error(Box::new(Details { cause: cause.into(), place: Some(self.clone()), remedy: None }))
    }
}

impl Error {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self(Box::new(Details { cause: cause.into(), place: None, remedy: None }))
    }

    pub(crate) fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.0.remedy = Some(remedy.into());
        self
    }

    /// Appends `line` to the remedy, if the remedy has a backticked term that starts with one of `words`.
    pub(crate) fn remedy_for(mut self, words: &[&str], line: &str) -> Self {
        let mentions_a_word = |remedy: &&mut String| words.iter().any(|word| remedy.contains(&format!("`{word}")));
        self.0.remedy.iter_mut().filter(mentions_a_word).for_each(|remedy| remedy.extend(["\n", line]));
        self
    }

    pub(crate) fn cause(&self) -> &str {
        &self.0.cause
    }

    pub(crate) fn is_at(&self, place: &SourceSpan) -> bool {
        self.0.place.as_ref().is_some_and(|own| own.is_within(place) && own.range == place.range)
    }

    /// The `KEY=VALUE` that the error points into, if it is not in a file.
    pub(crate) fn setting(&self) -> Option<&str> {
        self.0.place.as_ref().filter(|place| place.is_override()).map(|place| place.source.text.as_str())
    }

    /// Sets the error's location, unless it already has one.
    pub(crate) fn or_at(mut self, place: &SourceSpan) -> Self {
        self.0.place.get_or_insert_with(|| place.clone());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { cause, place, remedy } = &*self.0;
        let mut group = Group::with_title(Level::ERROR.primary_title(cause));
        if let Some(SourceSpan { source, .. }) = place.as_ref().filter(|it| it.source.text.is_empty()) {
            group = group.element(Origin::path(&source.name));
        } else if let Some(SourceSpan { source, range }) = place {
            // Mark only the first line of the span: the rest of a long table would bury the message.
            let line = source.text[range.clone()].lines().next().map_or(0, str::len);
            let marked = AnnotationKind::Primary.span(range.start..range.start + line);
            let snippet = Snippet::source(&source.text).line_start(source.first_line).path(&source.name);
            group = group.element(snippet.annotation(marked));
        }
        if let Some(remedy) = remedy {
            group = group.element(Level::HELP.message(remedy));
        }
        f.write_str(&Renderer::plain().render(&[group]))
    }
}

impl std::error::Error for Error {}

/// The known word of which `given` is most likely a misspelling, if any is close enough.
pub(crate) fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given = given.to_lowercase();
    let distances = known.into_iter().map(|word| (strsim::damerau_levenshtein(&given, &word.to_lowercase()), word));
    distances.filter(|&(distance, word)| distance <= word.len().div_ceil(3)).min().map(|(_, word)| word)
}

/// A remedy for an unknown word: the nearest known one, or else all of them.
pub(crate) fn suggest(given: &str, known: &[&str]) -> String {
    match nearest(given, known.iter().copied()) {
        Some(word) => format!("did you mean `{word}`?"),
        None if known.is_empty() => "remove it".into(),
        None => format!("use one of {}", listed(known)),
    }
}

/// Looks up `name` in `choices`. The error for an unknown name calls it a `kind`, and suggests a known one.
pub(crate) fn choose<T: Copy>(kind: &str, name: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|(known, _)| *known == name).map(|&(_, choice)| choice).ok_or_else(|| {
        let known = Vec::from_iter(choices.iter().map(|&(known, _)| known));
        Error::new(format!("there is no {kind} `{name}`")).remedy(suggest(name, &known))
    })
}

/// Formats words as a comma-separated list in backticks, truncated after 30.
pub(crate) fn listed(words: &[impl fmt::Display]) -> String {
    const MAX_LISTED: usize = 30;
    let shown: Vec<_> = words.iter().take(MAX_LISTED).map(|word| format!("`{word}`")).collect();
    shown.join(", ") + if words.len() > MAX_LISTED { ", ..." } else { "" }
}

/// A note about the input that is not an error.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Diagnostic {
    /// A statement of how a file was interpreted.
    Fact(String),
    /// A reason to doubt the result.
    Warning(String),
    /// A key that the file omits, and the default value that it took.
    Default { key: String, value: String },
    /// The fingerprint of a file that was read.
    Input(u64),
}

impl Diagnostic {
    pub fn input(file: &SourceSpan) -> Self {
        Self::Input(fingerprint(file.source.text.as_bytes()))
    }

    /// The text to print for the user. `None` for diagnostics that are only recorded.
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Fact(fact) => Some(fact.clone()),
            Self::Warning(warning) => Some(format!("warning: {warning}")),
            Self::Default { .. } | Self::Input(_) => None,
        }
    }

    /// The text of each warning among some notes.
    pub fn warnings<'a>(notes: impl IntoIterator<Item = &'a Self>) -> impl Iterator<Item = String> {
        notes.into_iter().filter(|note| matches!(note, Self::Warning(_))).filter_map(Self::text)
    }

    /// The text of each fact among some notes.
    pub fn facts<'a>(notes: impl IntoIterator<Item = &'a Self>) -> impl Iterator<Item = String> {
        notes.into_iter().filter(|note| matches!(note, Self::Fact(_))).filter_map(Self::text)
    }

    pub fn as_warning(&self) -> Option<&str> {
        if let Self::Warning(warning) = self { Some(warning) } else { None }
    }

    pub fn as_input(&self) -> Option<u64> {
        if let Self::Input(fingerprint) = self { Some(*fingerprint) } else { None }
    }

    pub fn as_default(&self) -> Option<(&str, &str)> {
        if let Self::Default { key, value } = self { Some((key, value)) } else { None }
    }
}

/// A value read from input, with the diagnostics that reading it produced.
#[derive(Clone, Debug)]
pub(crate) struct WithNotes<T> {
    pub value: T,
    pub notes: Vec<Diagnostic>,
}

impl<T> WithNotes<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> WithNotes<U> {
        WithNotes { value: change(self.value), notes: self.notes }
    }

    /// The value, and the text of each warning once.
    pub fn with_warnings(self) -> (T, Vec<String>) {
        let mut warnings = Vec::new();
        for note in self.notes {
            if let Diagnostic::Warning(warning) = note
                && !warnings.contains(&warning)
            {
                warnings.push(warning);
            }
        }
        (self.value, warnings)
    }

    /// Appends the diagnostics to `notes`, and returns the value.
    pub fn drain_notes_into(mut self, notes: &mut Vec<Diagnostic>) -> T {
        notes.append(&mut self.notes);
        self.value
    }
}
