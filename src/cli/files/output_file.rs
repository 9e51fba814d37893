//! Writing a file whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rustix::fs::{AtFlags, CWD};

use super::super::failure::Failure;
use super::super::output;
use super::super::paths::{display_name, is_standard_input};
use super::claims::claim_output;
use super::destination::Destination;

/// Outputs for `/dev/stdout`. They wait for the report to end, so that the two do not mix.
static AFTER_REPORT: Mutex<Vec<File>> = Mutex::new(Vec::new());

/// A file that has no name before [`OutputFile::commit`], so that nothing is left of it however
/// the process ends. Only a pipe or a device gets its bytes as they come.
pub struct OutputFile {
    writer: BufWriter<File>,
    destination: Destination,
    path: PathBuf,
}

impl OutputFile {
    pub fn create(path: &Path) -> Result<Self, Failure> {
        if is_standard_input(path) {
            let failure =
                Failure::new("`-` cannot name an output, since results go to standard output");
            return Err(failure.hint("name a file"));
        }
        let destination = claim_output(path)?;
        let file = match &destination {
            Destination::Stream => OpenOptions::new().append(true).open(path),
            Destination::File(real) => tempfile::tempfile_in(folder_of(real)),
            Destination::StandardOutput | Destination::StandardError => tempfile::tempfile(),
        };
        let writer = BufWriter::new(file.map_err(|error| Failure::in_file(path, error))?);
        Ok(Self { writer, destination, path: path.to_owned() })
    }

    /// Creates the file if its flag was given.
    pub fn create_if(path: Option<&PathBuf>) -> Result<Option<Self>, Failure> {
        path.map(|path| Self::create(path)).transpose()
    }

    /// Writes the rest of the content, and commits.
    pub fn finish_with(
        mut self,
        write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<(), Failure> {
        write(&mut self.writer).map_err(|error| Failure::in_file(&self.path, error))?;
        self.commit()
    }

    pub fn commit(self) -> Result<(), Failure> {
        let Self { writer, destination, path } = self;
        let deliver = |file: File| match destination {
            Destination::Stream => Ok(()),
            Destination::File(real) => replace(&real, &file),
            Destination::StandardError => copy_all(&file, &mut io::stderr()),
            Destination::StandardOutput => {
                AFTER_REPORT.lock().unwrap_or_else(PoisonError::into_inner).push(file);
                Ok(())
            }
        };
        let file = writer.into_inner().map_err(|error| error.into_error());
        file.and_then(deliver).map_err(|error| Failure::in_file(&path, error))
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let named =
            |error: io::Error| io::Error::other(format!("{}: {error}", display_name(&self.path)));
        self.writer.write(bytes).map_err(named)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Prints the outputs that were committed for `/dev/stdout`. Call it once the report has ended.
pub fn append_to_report() -> io::Result<()> {
    let files = std::mem::take(&mut *AFTER_REPORT.lock().unwrap_or_else(PoisonError::into_inner));
    let mut out = output::raw_stdout();
    files.iter().try_for_each(|file| copy_all(file, &mut out))?;
    out.flush()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn copy_all(mut file: &File, to: &mut impl Write) -> io::Result<()> {
    file.rewind()?;
    io::copy(&mut file, to).map(drop)
}

/// Puts the content at the path in one step, with the owner and mode of the file that was there.
fn replace(path: &Path, content: &File) -> io::Result<()> {
    let earlier = fs::metadata(path).ok();
    let inherit = |file: &File| {
        let Some(earlier) = &earlier else { return Ok(()) };
        // Only root may give a file away.
        let _ = fchown(file, None, Some(earlier.gid()))
            .and_then(|()| fchown(file, Some(earlier.uid()), None));
        file.set_permissions(earlier.permissions())
    };
    inherit(content)?;
    let descriptor = format!("/proc/self/fd/{}", content.as_raw_fd());
    let name = |name: &Path| {
        rustix::fs::linkat(CWD, &descriptor, CWD, name, AtFlags::SYMLINK_FOLLOW).or_else(|_| {
            // Some file systems, such as NFS, cannot name a file that has no name.
            let mut copy = File::create_new(name)?;
            let copied = inherit(&copy).and_then(|()| copy_all(content, &mut copy));
            copied.inspect_err(|_| drop(fs::remove_file(name)))
        })
    };
    Ok(tempfile::Builder::new().prefix(".mgm").make_in(folder_of(path), name)?.persist(path)?)
}
