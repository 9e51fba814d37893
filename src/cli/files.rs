//! Opening inputs, and writing outputs whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::Failure;
use crate::scenario::Scenario;
use crate::text::Printable;

pub fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

/// A path as messages show it.
pub fn display_name(path: &Path) -> String {
    if is_standard_input(path) {
        return "standard input".to_owned();
    }
    Printable(&path.to_string_lossy()).to_string()
}

/// Opens a file, or standard input for `-`.
pub fn open(path: &Path) -> Result<Box<dyn Read>, Failure> {
    if is_standard_input(path) {
        return Ok(Box::new(io::stdin().lock()));
    }
    Ok(Box::new(File::open(path).map_err(|error| Failure::in_file(path, error))?))
}

pub fn read_scenario(path: &Path) -> Result<Scenario, Failure> {
    Scenario::read(open(path)?).map_err(|error| Failure::in_file(path, error))
}

pub fn create_folder(path: &Path) -> Result<(), Failure> {
    fs::create_dir_all(path).map_err(|error| Failure::in_file(path, error))
}

/// Refuses outputs that would overwrite an input, or each other.
pub fn refuse_overwriting<'a>(
    inputs: impl IntoIterator<Item = &'a PathBuf>,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Failure> {
    let identity = |path: &Path| fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok();
    let mut taken: Vec<_> = inputs.into_iter().filter_map(|path| identity(path)).collect();
    for output in outputs.into_iter().filter(|path| !is_device(path)) {
        if identity(output).is_some_and(|output| taken.contains(&output)) {
            let message =
                format_args!("{} is named twice, and would be lost", display_name(output));
            return Err(Failure::new(message).hint("give each output a file of its own"));
        }
        taken.extend(identity(output));
    }
    Ok(())
}

/// A pipe or a device, which is written in place since it cannot be replaced.
fn is_device(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file())
}

/// A file that takes its name only on [`OutputFile::commit`]. Dropped, it leaves nothing behind.
pub struct OutputFile {
    writer: BufWriter<File>,
    temporary: Option<TempPath>,
    path: PathBuf,
}

impl OutputFile {
    pub fn create(path: &Path) -> Result<Self, Failure> {
        if is_standard_input(path) {
            let failure =
                Failure::new("`-` cannot name an output, since results go to standard output");
            return Err(failure.hint("name a file"));
        }
        Self::open(path).map_err(|error| Failure::in_file(path, error))
    }

    /// Creates the file if its flag was given.
    pub fn create_if(path: Option<&PathBuf>) -> Result<Option<Self>, Failure> {
        path.map(|path| Self::create(path)).transpose()
    }

    fn open(path: &Path) -> io::Result<Self> {
        if is_device(path) {
            let writer = BufWriter::new(File::create(path)?);
            return Ok(Self { writer, temporary: None, path: path.to_owned() });
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        let file =
            tempfile::Builder::new().prefix(".mgm").make_in(folder, |at| File::create_new(at));
        let (file, temporary) = file?.into_parts();
        Ok(Self { writer: BufWriter::new(file), temporary: Some(temporary), path })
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
        let Self { mut writer, temporary, path } = self;
        let rename = |()| temporary.map_or(Ok(()), |file| Ok(file.persist(&path)?));
        writer.flush().and_then(rename).map_err(|error| Failure::in_file(&path, error))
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
