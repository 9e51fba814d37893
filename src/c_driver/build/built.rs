//! A compiled driver: its shared object, the files that it was built from, and the way to load it.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use rustc_hash::FxBuildHasher;
use tempfile::TempDir;

use super::super::coverage::{Coverage, NoCoverage};
use super::super::error::BuildError;
use super::super::library::LibraryFile;
use super::super::loaded::CDriver;

/// A driver that is ready to load.
#[derive(Debug)]
pub struct Built {
    pub(super) folder: TempDir,
    pub(super) file: LibraryFile,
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

    /// The main file, or the prebuilt library, as the user named it.
    pub fn source(&self) -> &Path {
        &self.source
    }

    /// Whether instances can run on several threads. Another's library may share state among them.
    pub fn is_our_build(&self) -> bool {
        self.library.starts_with(self.folder.path())
    }

    /// Loads an instance with static variables of its own.
    pub fn load(&self) -> Result<CDriver, BuildError> {
        CDriver::load(&self.file, FxBuildHasher.hash_one(&self.library))
    }

    /// Makes the instances that are loaded from now on mark the lines that they run.
    pub fn measure_coverage(&self) {
        self.file.measure_coverage();
    }

    /// What all of those instances have run so far.
    pub fn coverage(&self) -> Result<Coverage, NoCoverage> {
        self.file.coverage()
    }
}
