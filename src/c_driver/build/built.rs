//! The product of a build.

use std::fs;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use rustc_hash::FxBuildHasher;
use tempfile::TempDir;

use super::super::error::BuildError;
use super::super::loaded::CDriver;

/// A driver that is ready to load.
#[derive(Debug)]
pub struct Built {
    pub(super) folder: TempDir,
    pub(super) source: PathBuf,
    pub(super) library: PathBuf,
    pub(super) inputs: Vec<PathBuf>,
    /// The code that is the user's, and the code that is ours, for reports.
    pub yours: Vec<String>,
    pub shim: Vec<String>,
}

impl Built {
    pub fn library(&self) -> &Path {
        &self.library
    }

    /// Every file of the user's that the build read, by its absolute path, sorted.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    /// Loads an instance with static variables of its own.
    pub fn load(&self) -> Result<CDriver, BuildError> {
        let identity = FxBuildHasher.hash_one(&self.source);
        // The loader shares one file between all who open it, so each instance gets a copy.
        let copy = tempfile::Builder::new()
            .suffix(".so")
            .disable_cleanup(true)
            .tempfile_in(&self.folder)?;
        fs::copy(&self.library, &copy)?;
        CDriver::load(copy.path(), identity, self.library.starts_with(&self.folder))
    }
}
