//! What a caller may ask of a build.

use std::path::PathBuf;

/// What a build is for.
#[derive(Clone, Debug, Default)]
pub enum Flavour {
    #[default]
    Checking,
    /// As for fuzzing, but with no coverage and no sanitizer to call.
    Uninstrumented,
    /// With libFuzzer's coverage, and these sanitizers. It needs clang.
    Fuzzing { address_sanitizer: bool },
    /// Fully optimised and unchecked, with this C in place of the shim's device and locks.
    Bare(&'static str),
}

#[derive(Clone, Debug, Default)]
pub struct BuildOptions {
    /// Overrides MTHCA_MGM_ENTRY_SIZE.
    pub entry_size: Option<u32>,
    pub include_folders: Vec<PathBuf>,
    /// Headers to include in front of each of the user's files.
    pub includes: Vec<PathBuf>,
    /// More `.c` files of the driver.
    pub sources: Vec<PathBuf>,
    /// Macros, each as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// A tree, and the copy of it that is being built. Findings name the tree's files.
    pub copied_from: Option<(PathBuf, PathBuf)>,
    pub flavour: Flavour,
}
