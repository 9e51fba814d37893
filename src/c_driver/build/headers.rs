//! The kernel's headers. The shim is included in front of each file, so they need only exist: each
//! one that the user's files name is made as an empty file. What is taken from the tree's own
//! goes into `mgm_tree.h`.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use regex::bytes::Regex;

use super::super::error::BuildError;
use super::mentions::Mentions;
use super::plan::Plan;

const KERNEL_FOLDERS: [&str; 8] =
    ["asm", "asm-generic", "crypto", "linux", "net", "rdma", "uapi", "vdso"];

/// The lines of the tree's inline functions are not the driver's, so a finding keeps the caller's.
const AROUND_EXTRACT: [&str; 2] = [
    "#pragma push_macro(\"SHIM_TRACED\")\n#undef SHIM_TRACED\n#define SHIM_TRACED(call) (call)\n\
     #define inline inline __attribute__((__always_inline__))\n",
    "#undef inline\n#pragma pop_macro(\"SHIM_TRACED\")\n",
];

impl Plan<'_> {
    pub(super) fn write_kernel_headers(&mut self) -> Result<(), BuildError> {
        self.mentions = self.read_includes()?;
        let Mentions { names, kernel_headers, tested } = &self.mentions;
        for name in kernel_headers.iter().filter(|_| self.kernel_flags.is_some()) {
            self.write(Path::new("shim").join(name), "")?;
        }
        let extract = self.tree.as_mut().map(|tree| {
            // The compiler does not complain of a macro that an `#if` misses.
            let tested = tested.iter().filter(|name| tree.has_macro(name, kernel_headers));
            let tested: Vec<_> = tested.cloned().collect();
            if !tested.is_empty() {
                tree.supply(tested, kernel_headers);
            }
            tree.extract(names)
        });
        let (extract, [before, after]) = (extract.unwrap_or_default(), AROUND_EXTRACT);
        self.tree_headers = extract.sources;
        self.write("shim/mgm_tree.h", [before, &extract.text, after].concat())
    }

    fn read_includes(&self) -> Result<Mentions, BuildError> {
        let include =
            Regex::new(r#"(?m-u)^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)"#).expect("it is valid");
        let shim = self.folder.path().join("shim");
        // In a real tree's folder, the kernel's headers would bring in the whole kernel.
        let named = self
            .options
            .flags
            .include_folders
            .iter()
            .filter(|it| !it.join("linux/kernel.h").exists());
        let folders: Vec<_> = [self.source.with_file_name(""), shim.clone()]
            .into_iter()
            .chain(named.chain(&self.header_folders).cloned())
            .collect();
        let mut unread: Vec<PathBuf> = self.options.flags.includes.clone();
        unread.extend(self.forced_headers.iter().map(|name| self.source.with_file_name(name)));
        let units = self.user_units.iter().map(|(unit, _)| unit).chain(&self.our_units);
        unread.extend(units.map(|unit| self.folder.path().join(unit)));

        let (mut read, mut mentions) = (BTreeSet::new(), Mentions::default());
        let ours = fs::canonicalize(&shim)?;
        while let Some(path) = unread.pop() {
            let Some(path) =
                fs::canonicalize(path).ok().filter(|it| it.is_file() && read.insert(it.clone()))
            else {
                continue;
            };
            let source = fs::read(&path)?;
            if !path.starts_with(&ours) {
                mentions.add(&source);
            }
            for found in include.captures_iter(&source) {
                let name = Path::new(OsStr::from_bytes(&found[1]));
                let places = path.parent().into_iter().chain(folders.iter().map(PathBuf::as_path));
                let header = places.map(|folder| folder.join(name)).find(|it| it.is_file());
                match header.filter(|_| !self.mentions.kernel_headers.contains(name)) {
                    Some(header) => unread.push(header),
                    None if is_kernels(name) => drop(mentions.kernel_headers.insert(name.into())),
                    None => {}
                }
            }
        }
        Ok(mentions)
    }
}

/// `linux/mlx4` is the user's own folder, which we must not write to.
fn is_kernels(name: &Path) -> bool {
    KERNEL_FOLDERS.iter().any(|folder| name.starts_with(folder))
        && !name.starts_with("linux/mlx4")
        && name.components().all(|part| matches!(part, Component::Normal(_)))
}
