//! Building a driver as it was at an earlier git revision, for `--baseline git:REV`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::build::{BuildOptions, Built};
use super::copy::TreeCopy;
use super::error::BuildError;
use super::git::Revision;

impl Built {
    /// The same driver at a revision of its repository. `options` are those that built this one.
    pub fn at_revision(&self, name: &str, options: &BuildOptions) -> Result<Self, BuildError> {
        let failed = |error: io::Error| BuildError::Revision(name.to_owned(), error.to_string());
        let (mut copy, root, main) = self.copy_of_revision(name).map_err(failed)?;

        let prefix = copy.place(&root).join("").display().to_string();
        let rename = |text: &str| text.replace(&prefix, &format!("{name}:"));
        match copy.build(&main, &root, options) {
            Ok(mut built) => {
                let read = built.inputs().iter().map(|it| copy.original(it));
                let todays =
                    read.filter(|it| copy.untracked.contains(it) || !it.starts_with(&root));
                let todays = todays.map(|it| {
                    format!("today's {}", it.strip_prefix(&root).unwrap_or(&it).display())
                });
                built.yours = built.yours.iter().map(|it| rename(it)).chain(todays).collect();
                Ok(built)
            }
            Err(BuildError::Compile { path, messages }) => {
                let path = rename(&path.to_string_lossy()).into();
                Err(BuildError::Compile { path, messages: rename(&messages) })
            }
            Err(error) => Err(failed(io::Error::other(rename(&error.to_string())))),
        }
    }

    /// Gives the copy, the top of the working tree, and the main file.
    fn copy_of_revision(&self, name: &str) -> io::Result<(TreeCopy, PathBuf, PathBuf)> {
        let main = fs::canonicalize(self.source())
            .map_err(|_| io::Error::other("the driver must be a file in a git repository"))?;
        let revision = Revision::open(main.parent().unwrap_or(&main), name)?;
        let root = revision.root.clone();
        let mut copy = TreeCopy::new(Some(revision))?;
        if !copy.fetch(&main)? {
            let main: &Path = main.strip_prefix(&root).unwrap_or(&main);
            return Err(io::Error::other(format!("that revision has no {}", main.display())));
        }
        // An `#include` that a macro spells out leads to no file, so today's build names those.
        for input in self.inputs().iter().flat_map(fs::canonicalize) {
            copy.fetch(&input)?;
        }
        Ok((copy, root, main))
    }
}
