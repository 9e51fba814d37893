//! Building a driver into a shared object, in a temporary folder.

mod compiler;
mod shim;

use std::fs;
use std::hash::BuildHasher;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use rustc_hash::FxBuildHasher;
use tempfile::TempDir;

use super::source::{DriverSource, SourceFile};
use super::{BuildError, CDriver};

/// What a build is for.
#[derive(Clone, Debug, Default)]
pub enum Flavour {
    #[default]
    Checking,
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
    pub flavour: Flavour,
}

/// A driver that is ready to load.
#[derive(Debug)]
pub struct Built {
    folder: TempDir,
    source: PathBuf,
    library: PathBuf,
    /// The code that is the user's, and the code that is ours, for reports.
    pub yours: Vec<String>,
    pub shim: Vec<String>,
}

impl Built {
    pub fn library(&self) -> &Path {
        &self.library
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

impl DriverSource {
    pub fn build(&self, options: &BuildOptions) -> Result<Built, BuildError> {
        let folder = tempfile::Builder::new().prefix("mgm-").tempdir()?;
        let (source, library) = (self.path().to_owned(), folder.path().join("driver.so"));
        let yours = vec![source.display().to_string()];
        let built = Built { folder, source, library, yours, shim: Vec::new() };
        let mut build =
            Build { built, options, user_units: Vec::new(), our_units: vec!["bounds.c".into()] };
        match self {
            Self::Library(path) => return Ok(Built { library: path.clone(), ..build.built }),
            Self::Portable(main) => build.add_user_file(main)?,
            Self::Kernel { main, allocator, header } => {
                build.add_kernel_files(main, allocator.as_ref(), header.as_ref())?;
            }
        }
        build.write_our_files()?;
        build.compile(matches!(self, Self::Kernel { .. }))?;
        Ok(build.built)
    }
}

struct Build<'a> {
    built: Built,
    options: &'a BuildOptions,
    user_units: Vec<PathBuf>,
    our_units: Vec<PathBuf>,
}

impl Build<'_> {
    fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<(), BuildError> {
        let path = self.built.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(fs::write(path, content)?)
    }

    /// Compiling a copy keeps the file's name off the command line, and lets the shim's headers
    /// win over those beside it.
    fn add_user_file(&mut self, file: &SourceFile) -> Result<(), BuildError> {
        let name = PathBuf::from(format!("user{}.c", self.user_units.len()));
        self.write(&name, [line_marker(&file.path, 1).as_bytes(), &file.bytes].concat())?;
        self.user_units.push(name);
        Ok(())
    }
}

/// A `#line` directive, so that messages and `__FILE__` name the user's file.
fn line_marker(path: &Path, line: usize) -> String {
    let path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let escaped = path.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}"));
    format!("#line {line} \"{}\"\n", escaped.collect::<String>())
}
