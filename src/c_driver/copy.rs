//! A temporary copy of as much of a source tree as a driver's build can read, taken from the disk
//! or from a git revision. Patches are applied here, so the user's files stay as they are.
//!
//! A file is copied when it is first asked for. Paths that go in and out are the originals', and
//! are absolute.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use regex::bytes::Regex;
use tempfile::TempDir;

use super::build::{BuildOptions, Built, CompileFlags, SEARCHED, implied_headers};
use super::error::BuildError;
use super::git::Revision;
use super::source::DriverSource;

pub struct TreeCopy {
    /// It stands for `/`.
    folder: TempDir,
    /// Without one, the originals are on the disk.
    revision: Option<Revision>,
    /// The files that have been copied, or found not to exist.
    asked: BTreeSet<PathBuf>,
    /// Those that were taken from the disk since git does not track them, such as `.config`.
    pub untracked: BTreeSet<PathBuf>,
}

impl TreeCopy {
    pub fn new(revision: Option<Revision>) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("mgm-").tempdir()?;
        Ok(Self { folder, revision, asked: BTreeSet::new(), untracked: BTreeSet::new() })
    }

    /// Where the copy of a file is.
    pub fn place(&self, path: &Path) -> PathBuf {
        self.folder.path().join(path.strip_prefix("/").unwrap_or(path))
    }

    /// The file that a path in the copy stands for. Any other path stands for itself.
    pub fn original(&self, path: &Path) -> PathBuf {
        let path = Path::new("/").join(path.strip_prefix(self.folder.path()).unwrap_or(path));
        without_dots(&path)
    }

    /// Copies a file unless that has been done, and says whether the copy has it.
    pub fn fetch(&mut self, path: &Path) -> io::Result<bool> {
        static CRLF: LazyLock<Regex> = LazyLock::new(|| Regex::new("\r\n").expect("it is valid"));
        let place = self.place(path);
        if self.asked.insert(path.to_owned())
            && let Some(content) = self.read_original(path)?
        {
            fs::create_dir_all(place.parent().unwrap_or(&place))?;
            // Git takes the carriage returns out of a mail, so its lines would match no others.
            match content.contains(&0) {
                true => fs::write(&place, content)?,
                false => fs::write(&place, CRLF.replace_all(&content, b"\n"))?,
            }
        }
        Ok(place.is_file())
    }

    fn read_original(&mut self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        if let Some(revision) = &mut self.revision
            && let Ok(inside) = path.strip_prefix(&revision.root)
        {
            let content = revision.read(inside)?;
            // A file that is new since the revision stays out.
            if content.is_some()
                || has_ending(path, "c")
                || !path.is_file()
                || Revision::is_tracked_today(path)
            {
                return Ok(content);
            }
            self.untracked.insert(path.to_owned());
        }
        let named = |error| io::Error::other(format!("{}: {error}", path.display()));
        path.is_file().then(|| fs::read(path).map_err(named)).transpose()
    }

    /// What the original of a folder holds directly.
    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        if let Some(revision) = &self.revision
            && let Ok(inside) = folder.strip_prefix(&revision.root)
        {
            return Ok(revision.list(inside)?.iter().map(|it| revision.root.join(it)).collect());
        }
        Ok(fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect())
    }

    /// Makes this a copy of another revision, and gives the files that differ there.
    pub fn switch_to(&mut self, revision: Revision) -> io::Result<Vec<PathBuf>> {
        let changed = self.revision.as_ref().map_or(Ok(Vec::new()), |it| it.differences(&revision));
        let changed: Vec<_> = changed?.iter().map(|it| revision.root.join(it)).collect();
        self.revision = Some(revision);
        for path in &changed {
            let below = self.asked.range(path.clone()..).take_while(|it| it.starts_with(path));
            for stale in below.cloned().collect::<Vec<_>>() {
                if self.place(&stale).is_file() {
                    fs::remove_file(self.place(&stale))?;
                }
                self.asked.remove(&stale);
            }
        }
        Ok(changed)
    }

    /// Builds the driver as the copy has it. The paths of `options` that lie in `tree` mean the
    /// copy's files too.
    pub fn build(
        &mut self,
        main: &Path,
        tree: &Path,
        options: &BuildOptions,
    ) -> Result<Built, BuildError> {
        let CompileFlags { include_folders, includes, sources, defines } = &options.flags;
        let in_tree =
            |path: &PathBuf| fs::canonicalize(path).ok().filter(|it| it.starts_with(tree));
        let named = includes.iter().chain(sources).filter_map(in_tree).collect();
        let folders: Vec<_> = include_folders.iter().filter_map(in_tree).collect();
        self.fetch_driver(main, named, &folders).map_err(BuildError::Copy)?;

        let moved = |paths: &[PathBuf]| -> Vec<PathBuf> {
            paths.iter().map(|it| in_tree(it).map_or(it.clone(), |it| self.place(&it))).collect()
        };
        let flags = CompileFlags {
            include_folders: moved(include_folders),
            includes: moved(includes),
            sources: moved(sources).into_iter().filter(|it| it.exists()).collect(),
            defines: defines.clone(),
        };
        let copied_from = Some(("/".into(), self.folder.path().join("")));
        let options = BuildOptions { flags, copied_from, ..options.clone() };
        DriverSource::open(&self.place(main))?.build(&options)
    }

    /// Copies the files beside the main one, what the build takes from a kernel tree, and each
    /// file that an `#include` in those might mean.
    fn fetch_driver(
        &mut self,
        main: &Path,
        mut wanted: Vec<PathBuf>,
        include_folders: &[PathBuf],
    ) -> io::Result<()> {
        static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?-u)#[ \t]*include[ \t]*(["<])([^">\n]+)"#).expect("it is valid")
        });
        let beside = main.parent().unwrap_or(main);
        let mut listed = vec![beside.to_owned()];
        let mut searched = include_folders.to_vec();
        // mlx4's `alloc.c` and public headers may be found through `-I`.
        listed.extend(include_folders.iter().flat_map(|it| [it.clone(), it.join("linux/mlx4")]));
        for root in include_folders.iter().map(PathBuf::as_path).chain([beside]) {
            let Some(root) = kernel_root(root) else { continue };
            searched.extend(SEARCHED.map(|it| root.join(it)));
            listed.push(root.join("include/linux/mlx4"));
            wanted.extend(["Makefile", "Kbuild", ".config"].map(|it| root.join(it)));
            wanted.extend(implied_headers().map(|it| root.join("include").join(it)));
        }
        for folder in listed {
            let files = self.list(&folder)?.into_iter();
            wanted.extend(files.filter(|it| has_ending(it, "c") || has_ending(it, "h")));
        }
        // A patch may have added files, which no original folder lists.
        wanted.extend(self.asked.iter().filter(|it| it.parent() == Some(beside)).cloned());
        wanted.extend([main.to_owned(), beside.join("Kconfig")]);
        wanted.extend(beside.ancestors().map(|it| it.join(".config")));

        let (mut seen, mut looked_up) = (BTreeSet::new(), BTreeSet::new());
        while let Some(path) = wanted.pop() {
            let path = without_dots(&path);
            if !seen.insert(path.clone()) || !self.fetch(&path)? {
                continue;
            }
            for found in INCLUDE.captures_iter(&fs::read(self.place(&path))?) {
                let name = Path::new(OsStr::from_bytes(&found[2]));
                if &found[1] == b"\"" {
                    wanted
                        .extend(path.parent().into_iter().chain([beside]).map(|it| it.join(name)));
                }
                if looked_up.insert(name.to_owned()) {
                    let generic =
                        name.strip_prefix("asm").map(|it| Path::new("asm-generic").join(it));
                    for name in generic.iter().map(PathBuf::as_path).chain([name]) {
                        wanted.extend(searched.iter().map(|folder| folder.join(name)));
                    }
                }
            }
        }
        Ok(())
    }
}

/// The top of the kernel tree, or of the part of one, that a path lies in.
pub fn kernel_root(path: &Path) -> Option<&Path> {
    // `/usr/include/linux` is the system's.
    let is_root = |it: &&Path| it.join("include/linux").is_dir() && *it != Path::new("/usr");
    path.ancestors().find(is_root)
}

/// An absolute path without `.` and `..`.
fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
        plain
    })
}

pub fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|it| it == ending)
}
