//! A mistake in a file, with its place.

use std::ops::Range;

/// A mistake in a line of text: where it is, what is wrong, and what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {}, column {}: {}", .0.line, self.column(), .0.message)]
pub struct Located(Box<Mistake>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Mistake {
    line: u32,
    text: String,
    span: Range<usize>,
    message: String,
    hint: Option<String>,
}

impl Located {
    /// `span` counts bytes of `text`.
    pub(crate) fn new(line: u32, text: &str, span: Range<usize>, message: impl ToString) -> Self {
        let (text, message) = (text.to_owned(), message.to_string());
        Self(Box::new(Mistake { line, text, span, message, hint: None }))
    }

    pub(crate) fn hint(mut self, hint: impl ToString) -> Self {
        self.0.hint = Some(hint.to_string());
        self
    }

    /// The line's number, from 1.
    pub fn line(&self) -> u32 {
        self.0.line
    }

    /// The column in characters, from 1.
    pub fn column(&self) -> usize {
        self.split().0.chars().count() + 1
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to write instead.
    pub fn advice(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The line in three pieces: before the mistake, the mistake, and after it.
    pub fn split(&self) -> (&str, &str, &str) {
        let Mistake { text, span, .. } = &*self.0;
        let boundary = |from| (from..text.len()).find(|&at| text.is_char_boundary(at));
        let [start, end] = [span.start, span.end].map(|at| boundary(at).unwrap_or(text.len()));
        (&text[..start], &text[start..end], &text[end..])
    }
}

/// Why a file could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InputError {
    /// The bytes could not be had.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The text has a mistake.
    #[error(transparent)]
    Mistake(#[from] Located),
}
