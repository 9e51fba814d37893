//! The kernel's headers. The shim is included in front of each file, so they need only exist: each
//! one that the user's files name is made as an empty file.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use regex::bytes::Regex;

use super::super::error::BuildError;
use super::plan::Plan;

const KERNEL_FOLDERS: [&str; 8] =
    ["asm", "asm-generic", "crypto", "linux", "net", "rdma", "uapi", "vdso"];

impl Plan<'_> {
    pub(super) fn write_kernel_headers(&self) -> Result<(), BuildError> {
        let include =
            Regex::new(r#"(?m-u)^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)"#).expect("it is valid");
        let shim = self.folder.path().join("shim");
        // In a real tree's folder, the kernel's headers would bring in the whole kernel.
        let named =
            self.options.include_folders.iter().filter(|it| !it.join("linux/kernel.h").exists());
        let folders: Vec<_> = [self.source.with_file_name(""), shim.clone()]
            .into_iter()
            .chain(named.chain(&self.header_folders).cloned())
            .collect();
        let mut unread: Vec<PathBuf> = self.options.includes.clone();
        unread.extend(self.forced_headers.iter().map(|name| self.source.with_file_name(name)));
        let units = self.user_units.iter().map(|(unit, _)| unit).chain(&self.our_units);
        unread.extend(units.map(|unit| self.folder.path().join(unit)));

        let mut read = BTreeSet::new();
        while let Some(path) = unread.pop() {
            let Some(path) =
                fs::canonicalize(path).ok().filter(|it| it.is_file() && read.insert(it.clone()))
            else {
                continue;
            };
            for found in include.captures_iter(&fs::read(&path)?) {
                let name = Path::new(OsStr::from_bytes(&found[1]));
                let places = path.parent().into_iter().chain(folders.iter().map(PathBuf::as_path));
                match places.map(|folder| folder.join(name)).find(|it| it.is_file()) {
                    Some(header) => unread.push(header),
                    None if is_kernels(name) => self.write(shim.join(name), "")?,
                    None => {}
                }
            }
        }
        Ok(())
    }
}

/// `linux/mlx4` is the user's own folder, which we must not write to.
fn is_kernels(name: &Path) -> bool {
    KERNEL_FOLDERS.iter().any(|folder| name.starts_with(folder))
        && !name.starts_with("linux/mlx4")
        && name.components().all(|part| matches!(part, Component::Normal(_)))
}
