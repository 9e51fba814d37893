//! From the path that a user gives to the files that make up their driver.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::declarations::{self, without_comments};
use super::error::BuildError;
use crate::text::decoded;

const MAX_SOURCE_BYTES: u64 = 16 << 20;
const IN_KERNEL_TREE: &str = "drivers/infiniband/hw/mthca";

/// One of the user's files.
#[derive(Clone, Debug)]
pub struct SourceFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// The text with comments and strings blanked, for searching.
    pub code: String,
}

/// What kind of driver a path holds.
#[derive(Clone, Debug)]
pub enum DriverSource {
    /// `mthca_mcg.c`, for the kernel shim, and what lies beside it.
    Kernel { main: SourceFile, allocator: Option<SourceFile>, header: Option<SourceFile> },
    /// Source that defines `mgm_driver`.
    Portable(SourceFile),
    /// A library that exports `mgm_driver`.
    Library(PathBuf),
}

impl DriverSource {
    /// Takes a source file, a shared object, the folder of `mthca_mcg.c`, or a kernel tree's root.
    pub fn open(path: &Path) -> Result<Self, BuildError> {
        if path.is_dir() {
            let mut files =
                ["", IN_KERNEL_TREE].into_iter().map(|at| path.join(at).join("mthca_mcg.c"));
            let found = files.find(|file| file.is_file());
            return Self::open(
                &found.ok_or_else(|| BuildError::NoDriverInFolder(path.to_owned()))?,
            );
        }
        let main = SourceFile::read(path)?;
        if main.bytes.starts_with(b"\x7fELF") {
            return Ok(Self::Library(main.path));
        }
        let mentions = |name| declarations::identifiers(&main.code).any(|word| word == name);
        if mentions("mgm_driver") {
            return Ok(Self::Portable(main));
        }
        if !mentions("mthca_multicast_attach") {
            return Err(BuildError::NotADriver(main.path));
        }
        let sibling = |name| {
            let sibling = path.with_file_name(name);
            (!main.is_piped() && sibling.is_file()).then(|| SourceFile::read(&sibling)).transpose()
        };
        Ok(Self::Kernel {
            allocator: sibling("mthca_allocator.c")?,
            header: sibling("mthca_dev.h")?,
            main,
        })
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Kernel { main, .. } | Self::Portable(main) => &main.path,
            Self::Library(path) => path,
        }
    }
}

impl SourceFile {
    pub(super) fn read(path: &Path) -> Result<Self, BuildError> {
        let mut file = Self { path: path.to_owned(), bytes: Vec::new(), code: String::new() };
        let input = match file.is_piped() {
            true => Ok(Box::new(io::stdin()) as Box<dyn Read>),
            false => File::open(path).map(|opened| Box::new(opened) as _),
        };
        input
            .and_then(|input| {
                decoded(input).take(MAX_SOURCE_BYTES + 1).read_to_end(&mut file.bytes)
            })
            .map_err(|error| BuildError::File(path.to_owned(), error))?;
        if file.bytes.starts_with(b"\x7fELF") {
            return Ok(file);
        }
        if file.bytes.len() as u64 > MAX_SOURCE_BYTES {
            return Err(BuildError::TooLarge(file.path));
        }
        file.code = without_comments(&String::from_utf8_lossy(&file.bytes));
        Ok(file)
    }

    pub(super) fn is_piped(&self) -> bool {
        self.path == Path::new("-")
    }

    /// Whether its commands take a last argument for the status, as they did until 2011.
    pub fn passes_status(&self) -> bool {
        declarations::argument_count(&self.code, "mthca_WRITE_MGM") == Some(4)
    }
}
