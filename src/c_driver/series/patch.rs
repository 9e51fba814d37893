//! One patch of a series, and the errors that name it.

use std::io;
use std::path::PathBuf;

use super::super::error::BuildError;

/// Over ten times what a maintainer takes at once.
pub const MAX_PATCHES: usize = 1000;
const SHORT_HASH: usize = 12;

#[derive(Clone, Debug)]
pub struct Patch {
    /// Its place in the series, from 1.
    pub number: usize,
    /// Without `[PATCH 1/2]`. A plain diff has the name of its file.
    pub subject: String,
    pub commit: Option<String>,
    /// The files that it changes, adds or removes, by their absolute paths.
    pub touched: Vec<PathBuf>,
}

impl Patch {
    /// Its subject, behind its commit if it is one.
    pub fn title(&self) -> String {
        let hash = self.commit.iter().map(|hash| &hash[..SHORT_HASH]);
        hash.chain([self.subject.as_str()]).collect::<Vec<_>>().join(" ")
    }

    /// As in `patch 2 (Free the index)`.
    pub fn name(&self) -> String {
        format!("patch {} ({})", self.number, self.title())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SeriesError {
    /// What is wrong with the mails or the range, and what to do about it.
    #[error("{0}")]
    Unusable(String, &'static str),
    #[error("{patch} does not apply: {reason}")]
    DoesNotApply { patch: String, reason: String, is_applied_already: bool },
    /// The words say which revision, as in `after patch 2 (...)`.
    #[error("{0}, {1}")]
    Build(String, BuildError),
    #[error(transparent)]
    NoDriver(#[from] BuildError),
    #[error("cannot read the series: {0}")]
    Io(#[from] io::Error),
}

impl SeriesError {
    pub fn too_long() -> Self {
        let message = format!("the series has over {MAX_PATCHES} patches");
        Self::Unusable(message, "check a part of it, or all of it at once with `--baseline`")
    }
}
