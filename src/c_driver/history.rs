//! Building a driver as it was at an earlier git revision.
//!
//! Only what the driver can use is copied out, so this is quick in a tree of any size: the files
//! that today's build read, the C files beside the main one, and whatever those included then.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use regex::bytes::Regex;

use super::build::{BuildOptions, Built, CompileFlags};
use super::error::BuildError;
use super::git::Revision;
use super::source::DriverSource;

impl Built {
    /// The same driver at a revision of its repository. `options` are those that built this one.
    pub fn at_revision(&self, name: &str, options: &BuildOptions) -> Result<Self, BuildError> {
        let failed = |error: io::Error| BuildError::Revision(name.to_owned(), error.to_string());
        let copy = tempfile::Builder::new().prefix("mgm-").tempdir()?;
        let (main, options, todays) = self.copy_out(name, options, copy.path()).map_err(failed)?;

        let prefix = copy.path().join("").display().to_string();
        let rename = |text: &str| text.replace(&prefix, &format!("{name}:"));
        match DriverSource::open(&main).and_then(|source| source.build(&options)) {
            Ok(mut built) => {
                built.yours = built.yours.iter().map(|it| rename(it)).collect();
                let todays = todays.iter().map(|it| format!("today's {}", it.display()));
                built.yours.extend(todays);
                Ok(built)
            }
            Err(BuildError::Compile { path, messages }) => {
                let path = rename(&path.to_string_lossy()).into();
                Err(BuildError::Compile { path, messages: rename(&messages) })
            }
            Err(error) => Err(failed(io::Error::other(rename(&error.to_string())))),
        }
    }

    /// Fills the folder `copy`, and gives the main file, the options for building there, and the
    /// files that the revision cannot supply.
    fn copy_out(
        &self,
        name: &str,
        options: &BuildOptions,
        copy: &Path,
    ) -> io::Result<(PathBuf, BuildOptions, Vec<PathBuf>)> {
        let main = fs::canonicalize(self.source())
            .map_err(|_| io::Error::other("the driver must be a file in a git repository"))?;
        let mut revision = Revision::open(main.parent().unwrap_or(&main), name)?;
        let root = revision.root.clone();
        let in_tree = |path: &PathBuf| {
            Some(fs::canonicalize(path).ok()?.strip_prefix(&root).ok()?.to_owned())
        };
        let main = in_tree(&main).unwrap_or(main);
        if revision.read(&main)?.is_none() {
            return Err(io::Error::other(format!("that revision has no {}", main.display())));
        }

        let inputs: Vec<_> = self.inputs().iter().filter_map(in_tree).collect();
        let mut wanted = revision.list(main.parent().unwrap_or(&main))?;
        wanted.retain(|path| has_ending(path, "c") || has_ending(path, "h"));
        wanted.extend(inputs.iter().cloned());
        let include_folders: Vec<_> =
            options.flags.include_folders.iter().filter_map(in_tree).collect();
        copy_with_headers(&mut revision, wanted, &include_folders, copy)?;
        // What git does not know, such as `.config`, is today's. A file that is new stays out.
        let mut todays = Vec::new();
        for path in inputs.iter().filter(|it| !has_ending(it, "c") && !copy.join(it).exists()) {
            if !Revision::is_tracked_today(&root.join(path)) {
                write(&copy.join(path), &fs::read(root.join(path))?)?;
                todays.push(path.clone());
            }
        }
        todays.extend(self.inputs().iter().filter(|it| in_tree(it).is_none()).cloned());

        let moved = |paths: &[PathBuf]| -> Vec<PathBuf> {
            paths
                .iter()
                .map(|it| in_tree(it).map_or_else(|| it.clone(), |it| copy.join(it)))
                .collect()
        };
        let options = BuildOptions {
            flags: CompileFlags {
                include_folders: moved(&options.flags.include_folders),
                includes: moved(&options.flags.includes),
                sources: moved(&options.flags.sources)
                    .into_iter()
                    .filter(|it| it.exists())
                    .collect(),
                defines: options.flags.defines.clone(),
            },
            copied_from: Some((root.clone(), copy.to_owned())),
            ..options.clone()
        };
        Ok((copy.join(main), options, todays))
    }
}

/// Copies those of the files that the revision has, and each file that an `#include` might mean.
fn copy_with_headers(
    revision: &mut Revision,
    mut wanted: Vec<PathBuf>,
    include_folders: &[PathBuf],
    copy: &Path,
) -> io::Result<()> {
    let include = Regex::new(r#"(?-u)#[ \t]*include[ \t]*["<]([^">\n]+)"#).expect("it is valid");
    let mut asked = BTreeSet::new();
    while let Some(path) = wanted.pop() {
        let Some(path) = inside_tree(&path).filter(|path| asked.insert(path.clone())) else {
            continue;
        };
        let Some(content) = revision.read(&path)? else { continue };
        write(&copy.join(&path), &content)?;
        for found in include.captures_iter(&content) {
            let folders = include_folders.iter().map(PathBuf::as_path).chain(path.parent());
            wanted.extend(folders.map(|folder| folder.join(OsStr::from_bytes(&found[1]))));
        }
    }
    Ok(())
}

/// A relative path without `.` and `..`, unless it leaves the tree.
fn inside_tree(path: &Path) -> Option<PathBuf> {
    path.components().try_fold(PathBuf::new(), |mut plain, part| match part {
        Component::Normal(name) => Some(plain.join(name)),
        Component::CurDir => Some(plain),
        Component::ParentDir => plain.pop().then_some(plain),
        Component::RootDir | Component::Prefix(_) => None,
    })
}

fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|it| it == ending)
}

fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::write(path, content)
}
