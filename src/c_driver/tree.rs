//! Linux's two drivers in a kernel tree, and which of their files differ from a baseline's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use mgm_hw_model::Family;

use super::git::Revision;

pub struct LinuxDriver {
    pub name: &'static str,
    pub family: Family,
    /// Its main file, from the root of a tree.
    pub main: &'static str,
    pub(super) folders: &'static [&'static str],
}

pub static LINUX_DRIVERS: [LinuxDriver; 2] = [
    LinuxDriver {
        name: "mthca",
        family: Family::InfiniHost,
        main: "drivers/infiniband/hw/mthca/mthca_mcg.c",
        folders: &["drivers/infiniband/hw/mthca"],
    },
    LinuxDriver {
        name: "mlx4",
        family: Family::ConnectX,
        main: "drivers/net/ethernet/mellanox/mlx4/mcg.c",
        folders: &["drivers/net/ethernet/mellanox/mlx4", "include/linux/mlx4"],
    },
];

impl LinuxDriver {
    pub fn is_in(&self, tree: &Path) -> bool {
        tree.join(self.main).is_file()
    }

    /// Its C files and headers in `tree` that another tree lacks, or has with other bytes.
    pub fn changed_from_tree(&self, tree: &Path, other: &Path) -> io::Result<Vec<PathBuf>> {
        self.changed(tree, |path| Ok(fs::read(other.join(path)).ok()))
    }

    /// The same for a revision of the repository that holds the tree.
    pub fn changed_from_revision(&self, tree: &Path, name: &str) -> io::Result<Vec<PathBuf>> {
        let mut revision = Revision::open(tree, name)?;
        let inside = fs::canonicalize(tree)?;
        let inside = inside.strip_prefix(&revision.root).map_err(io::Error::other)?.to_owned();
        self.changed(tree, |path| revision.read(&inside.join(path)))
    }

    fn changed(
        &self,
        tree: &Path,
        mut earlier: impl FnMut(&Path) -> io::Result<Option<Vec<u8>>>,
    ) -> io::Result<Vec<PathBuf>> {
        let mut changed = BTreeSet::new();
        for folder in self.folders.iter().map(Path::new).filter(|it| tree.join(it).is_dir()) {
            for entry in fs::read_dir(tree.join(folder))? {
                let path = folder.join(entry?.file_name());
                let is_source = path.extension().is_some_and(|it| it == "c" || it == "h");
                if is_source && fs::read(tree.join(&path)).ok() != earlier(&path)? {
                    changed.insert(tree.join(path));
                }
            }
        }
        Ok(changed.into_iter().collect())
    }
}
