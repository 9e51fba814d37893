//! The temporary folder of a build, and what is to be compiled in it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use tempfile::TempDir;

use super::super::coverage::LeftOut;
use super::super::declarations::select;
use super::super::error::BuildError;
use super::super::library::LibraryFile;
use super::super::source::SourceFile;
use super::built::Built;
use super::mentions::Mentions;
use super::options::BuildOptions;
use super::tree_headers::Tree;

/// The shim's own C, compiled ahead of time.
pub const ARCHIVE: &str = "shim.a";
pub const LIBRARY: &str = "driver.so";

pub struct Plan<'a> {
    pub options: &'a BuildOptions,
    pub source: &'a Path,
    pub folder: TempDir,
    /// The files to compile, in the build's folder. Each of the user's has its original.
    pub user_units: Vec<(PathBuf, SourceFile)>,
    pub our_units: Vec<PathBuf>,
    /// What a driver on the shim is compiled with. There is none for a portable one.
    pub kernel_flags: Option<Vec<OsString>>,
    /// Headers that are included in front of each file, behind those that the user names.
    pub forced_headers: Vec<&'static str>,
    /// More folders that the user's files include from.
    pub header_folders: Vec<PathBuf>,
    /// The kernel tree that the driver belongs to, and the headers that were taken from it.
    pub tree: Option<Tree>,
    pub tree_headers: BTreeSet<PathBuf>,
    pub mentions: Mentions,
    pub left_out: Option<&'static LeftOut>,
    pub yours: Vec<String>,
    pub shim: Vec<String>,
    inputs: BTreeSet<PathBuf>,
}

impl<'a> Plan<'a> {
    pub fn new(source: &'a Path, options: &'a BuildOptions) -> Result<Self, BuildError> {
        Ok(Self {
            options,
            source,
            folder: tempfile::Builder::new().prefix("mgm-").tempdir()?,
            user_units: Vec::new(),
            our_units: Vec::new(),
            kernel_flags: None,
            forced_headers: Vec::new(),
            header_folders: Vec::new(),
            tree: None,
            tree_headers: BTreeSet::new(),
            mentions: Mentions::default(),
            left_out: None,
            yours: vec![source.display().to_string()],
            shim: Vec::new(),
            inputs: BTreeSet::new(),
        })
    }

    pub fn write(&self, name: impl AsRef<Path>, text: impl AsRef<[u8]>) -> Result<(), BuildError> {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(fs::write(path, text)?)
    }

    pub fn note_input(&mut self, path: &Path) {
        self.inputs.extend(path::absolute(path).ok().filter(|path| path.is_file()));
    }

    /// Compiling a copy keeps the file's name off the command line, and its encoding from the
    /// compiler.
    pub fn add_user_file(&mut self, file: &SourceFile) -> Result<(), BuildError> {
        let name = PathBuf::from(format!("user{}.c", self.user_units.len()));
        self.write(&name, [line_marker(&file.path, 1).as_bytes(), &file.bytes].concat())?;
        self.user_units.push((name, file.clone()));
        self.note_input(&file.path);
        Ok(())
    }

    /// A library that is given by a relative path is one that was built here.
    pub fn finish(self, library: &Path) -> Result<Built, BuildError> {
        let library = self.folder.path().join(library);
        Ok(Built {
            file: LibraryFile::read(&library, self.folder.path(), self.left_out)?,
            library,
            folder: self.folder,
            source: self.source.to_owned(),
            inputs: self.inputs.into_iter().collect(),
            yours: self.yours,
            shim: self.shim,
        })
    }
}

/// The definitions of these names in a file, and whatever they use of it, each at its own line.
pub fn excerpt(file: &SourceFile, names: &[&str]) -> String {
    let original = String::from_utf8_lossy(&file.bytes);
    let lines: Vec<_> = original.lines().collect();
    let mut text = String::new();
    for declaration in select(&file.code, names) {
        let own = lines.iter().skip(declaration.line - 1).take(declaration.text.lines().count());
        text += &line_marker(&file.path, declaration.line);
        text.extend(own.map(|line| format!("{line}\n")));
    }
    text
}

/// A `#line` directive, so that messages and `__FILE__` name the user's file.
pub fn line_marker(path: &Path, line: usize) -> String {
    let path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let escaped = path.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}"));
    format!("#line {line} \"{}\"\n", escaped.collect::<String>())
}
