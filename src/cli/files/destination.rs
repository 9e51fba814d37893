//! What an output's path leads to.

use std::path::{self, Path, PathBuf};
use std::{fs, io};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

#[derive(Debug)]
pub enum Destination {
    StandardOutput,
    StandardError,
    /// A pipe, a device, or a file that the shell opened for us, as `/dev/fd/3`. It is added to.
    Stream,
    /// A file to create or replace, by its path with no link in it.
    File(PathBuf),
}

impl Destination {
    /// Follows links one at a time, since the last may name a descriptor or lead to nothing yet.
    pub fn of(path: &Path) -> io::Result<Self> {
        let (descriptors, mut path) = (fs::canonicalize("/dev/fd").ok(), path::absolute(path)?);
        for _ in 0..MAX_LINKS {
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { break };
            let folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
            if descriptors.as_ref() == Some(&folder) {
                return Ok(match name.to_str() {
                    Some("1") => Self::StandardOutput,
                    Some("2") => Self::StandardError,
                    _ => Self::Stream,
                });
            }
            match fs::read_link(&path) {
                Ok(target) => path = folder.join(target),
                Err(_) if fs::metadata(&path).is_ok_and(|found| !found.is_file()) => break,
                Err(_) => return Ok(Self::File(folder.join(name))),
            }
        }
        Ok(Self::Stream)
    }
}
