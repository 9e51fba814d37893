//! The one kind of error.

/// An error is a message for whoever started the run.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
