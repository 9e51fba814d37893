//! The settings of a build: whether it is for checking, fuzzing or a benchmark, and the user's
//! `-I`, `-D`, `--include` and `--source`.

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
    pub flags: CompileFlags,
    /// A tree, and the copy of it that is being built. Findings name the tree's files.
    pub copied_from: Option<(PathBuf, PathBuf)>,
    pub flavour: Flavour,
}

/// What the user adds to a build, with flags of `mgm` or variables of a fuzz target.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(about = None, long_about = None))]
pub struct CompileFlags {
    /// Also look for a driver's headers in this folder
    #[cfg_attr(feature = "cli", arg(short = 'I', value_name = "DIR"))]
    pub include_folders: Vec<PathBuf>,
    /// Include this header in front of a driver's own files
    #[cfg_attr(feature = "cli", arg(long = "include", value_name = "FILE"))]
    pub includes: Vec<PathBuf>,
    /// Compile this `.c` file of the driver too. One beside the main file is found without it
    #[cfg_attr(feature = "cli", arg(long = "source", value_name = "FILE"))]
    pub sources: Vec<PathBuf>,
    /// Define a macro
    #[cfg_attr(feature = "cli", arg(short = 'D', value_name = "NAME[=VALUE]", value_parser = macro_definition))]
    pub defines: Vec<String>,
}

fn macro_definition(text: &str) -> Result<String, &'static str> {
    let name = text.split(['=', '(']).next().unwrap_or_default();
    let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    is_name.then(|| text.to_owned()).ok_or("write NAME or NAME=VALUE, with a name as in C")
}

impl CompileFlags {
    pub fn options(&self, entry_size: Option<u32>) -> BuildOptions {
        BuildOptions { entry_size, flags: self.clone(), ..BuildOptions::default() }
    }
}
