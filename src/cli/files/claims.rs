//! The files that this command reads and writes, by what they are and not by their names.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::super::failure::Failure;
use super::super::paths::{display_name, is_standard_input};
use super::destination::Destination;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum FileId {
    Existing { device: u64, inode: u64 },
    Future(PathBuf),
}

impl FileId {
    /// A pipe or a device has none, as it keeps nothing that could be lost.
    fn of(found: io::Result<Metadata>) -> Option<Self> {
        let found = found.ok().filter(Metadata::is_file)?;
        Some(Self::Existing { device: found.dev(), inode: found.ino() })
    }

    fn of_stream(stream: BorrowedFd<'_>) -> Option<Self> {
        Self::of(stream.try_clone_to_owned().and_then(|stream| File::from(stream).metadata()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    /// As standard output or standard error, which may share a file.
    Print,
    Write,
}

#[derive(Clone, Default)]
struct Claims(BTreeMap<FileId, (Access, String)>);

static CLAIMS: Mutex<Claims> = Mutex::new(Claims(BTreeMap::new()));

fn with_claims<T>(work: impl FnOnce(&mut Claims) -> T) -> T {
    work(&mut CLAIMS.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Claims {
    fn add(&mut self, id: Option<FileId>, access: Access, name: String) -> Result<(), Failure> {
        let Some(id) = id else { return Ok(()) };
        let message = match self.0.get(&id) {
            None => {
                self.0.insert(id, (access, name));
                return Ok(());
            }
            Some((earlier, _)) if *earlier == access && access != Access::Write => return Ok(()),
            Some((Access::Read, input)) => format!("writing {name} would spoil the input {input}"),
            Some((_, output)) if access == Access::Read => {
                format!("writing {output} would spoil the input {name}")
            }
            Some((_, output)) => format!("{output} and {name} are one file, so one would be lost"),
        };
        Err(Failure::new(message).hint("give each output a file of its own"))
    }

    fn add_input(&mut self, path: &Path) -> Result<(), Failure> {
        let id = match is_standard_input(path) {
            true => FileId::of_stream(io::stdin().as_fd()),
            false => FileId::of(fs::metadata(path)),
        };
        // In `mgm replay * >report`, the shell has emptied the last report, and nothing is lost.
        let is_printed_to = |id| self.0.get(id).is_some_and(|claim| claim.0 == Access::Print);
        if id.as_ref().is_some_and(is_printed_to)
            && fs::metadata(path).is_ok_and(|it| it.len() == 0)
        {
            return Ok(());
        }
        self.add(id, Access::Read, display_name(path))
    }

    fn add_output(&mut self, path: &Path) -> Result<Destination, Failure> {
        let destination = Destination::of(path).map_err(|error| Failure::in_file(path, error))?;
        if let Destination::File(_) | Destination::Stream = destination {
            self.add(FileId::of(fs::metadata(path)), Access::Write, display_name(path))?;
        }
        if let Destination::File(real) = &destination {
            self.add(Some(FileId::Future(real.clone())), Access::Write, display_name(path))?;
        }
        Ok(destination)
    }
}

/// Claims the files that the shell has sent standard output and standard error to.
pub fn claim_standard_streams() -> Result<(), Failure> {
    with_claims(|claims| {
        let (output, error) = (io::stdout(), io::stderr());
        claims.add(FileId::of_stream(output.as_fd()), Access::Print, "standard output".into())?;
        claims.add(FileId::of_stream(error.as_fd()), Access::Print, "standard error".into())
    })
}

/// Claims a file that something else reads, such as the compiler.
pub fn claim_input(path: &Path) -> Result<(), Failure> {
    with_claims(|claims| claims.add_input(path))
}

pub fn claim_output(path: &Path) -> Result<Destination, Failure> {
    with_claims(|claims| claims.add_output(path))
}

/// Refuses at once, and without claiming anything, what would be refused when it is opened.
pub fn refuse_overwriting<'a>(
    inputs: impl IntoIterator<Item = &'a PathBuf>,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Failure> {
    let mut claims = with_claims(|claims| claims.clone());
    inputs.into_iter().try_for_each(|path| claims.add_input(path))?;
    outputs.into_iter().try_for_each(|path| claims.add_output(path).map(drop))
}
