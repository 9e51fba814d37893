//! Finding a driver's main file from the path that a user gives, and telling its kind: one of
//! Linux's two, source for `mgm_driver.h`, or a shared object.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use mgm_hw_model::Family;

use super::declarations::{self, without_comments};
use super::error::BuildError;
use super::tree::LINUX_DRIVERS;
use crate::text::decoded;

/// A file that defines one of these is a driver's main file.
pub const ENTRY_POINTS: [&str; 3] =
    ["mgm_driver", "mthca_multicast_attach", "mlx4_multicast_attach"];
const MAX_SOURCE_BYTES: u64 = 16 << 20;
/// Where a folder may have a driver. A tree with both means mthca.
const IN_FOLDER: [&str; 4] = ["mthca_mcg.c", "mcg.c", LINUX_DRIVERS[0].main, LINUX_DRIVERS[1].main];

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
    /// `mthca_mcg.c`, or mlx4's `mcg.c`, for the kernel shim.
    Kernel(Family, SourceFile),
    /// Source that defines `mgm_driver`.
    Portable(SourceFile),
    /// A library that exports `mgm_driver`.
    Library(PathBuf),
}

impl DriverSource {
    /// Takes a source file, a shared object, a kernel driver's folder, or a kernel tree's root.
    pub fn open(path: &Path) -> Result<Self, BuildError> {
        if path.is_dir() {
            let found = IN_FOLDER.into_iter().map(|name| path.join(name)).find(|it| it.is_file());
            return Self::open(
                &found.ok_or_else(|| BuildError::NoDriverInFolder(path.to_owned()))?,
            );
        }
        let main = SourceFile::read(path)?;
        if main.bytes.starts_with(b"\x7fELF") {
            return Ok(Self::Library(main.path));
        }
        match () {
            () if main.mentions("mgm_driver") => Ok(Self::Portable(main)),
            () if main.mentions("mthca_multicast_attach") => {
                Ok(Self::Kernel(Family::InfiniHost, main))
            }
            () if main.mentions("mlx4_multicast_attach") => {
                Ok(Self::Kernel(Family::ConnectX, main))
            }
            () => Err(BuildError::NotADriver(main.path)),
        }
    }

    /// The file of the same driver as `like`, if the path is a tree that has it.
    pub fn open_like(path: &Path, like: Family) -> Result<Self, BuildError> {
        let driver = LINUX_DRIVERS.iter().find(|it| it.family == like && it.is_in(path));
        Self::open(&driver.map_or(path.to_owned(), |driver| path.join(driver.main)))
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Kernel(_, main) | Self::Portable(main) => &main.path,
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

    pub(super) fn mentions(&self, name: &str) -> bool {
        declarations::identifiers(&self.code).any(|word| word == name)
    }

    /// The file of this name in the same folder, if there is one.
    pub(super) fn sibling(&self, name: &str) -> Result<Option<Self>, BuildError> {
        let path = self.path.with_file_name(name);
        (!self.is_piped() && path.is_file()).then(|| Self::read(&path)).transpose()
    }

    /// Whether its commands take a last argument for the status, as they did until 2011.
    pub fn passes_status(&self) -> bool {
        declarations::argument_count(&self.code, "mthca_WRITE_MGM") == Some(4)
    }
}
