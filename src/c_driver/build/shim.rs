//! Writing out the kernel shim.

use std::path::Path;

use super::super::error::BuildError;
use super::super::source::SourceFile;
use super::options::Flavour;
use super::our_files::FILES;
use super::plan::{ARCHIVE, Plan};
use super::tree_headers::Tree;

/// What a kernel's build adds to the flags of every driver.
const KERNEL_FLAGS: &str = concat!(
    "-funsigned-char -fshort-wchar -fno-common -Werror=implicit-int ",
    env!("QUIET_KERNEL_FLAGS"),
    " -include mgm_config.h -include kernel/kernel.h -include mgm_tree.h"
);

const PUBLIC_HEADERS: &[(&str, &str)] = &[
    ("mgm_driver.h", include_str!("../../../include/mgm_driver.h")),
    ("mgm_trace.h", include_str!("../../../include/mgm_trace.h")),
];
/// `build.rs` compiles it.
const COMPILED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libmgm_shim.a"));

impl Plan<'_> {
    /// The public headers and our C, of which any driver may need some.
    pub(super) fn write_our_files(&self) -> Result<(), BuildError> {
        for (name, text) in PUBLIC_HEADERS.iter().chain(FILES) {
            self.write(Path::new("shim").join(name), text)?;
        }
        self.write(ARCHIVE, COMPILED)
    }

    /// Puts a driver on the shim. `device` is the file that stands for the rest of the driver.
    pub(super) fn use_shim(
        &mut self,
        main: &SourceFile,
        module: &str,
        device: &str,
    ) -> Result<(), BuildError> {
        self.kernel_flags = Some(KERNEL_FLAGS.split_whitespace().map(Into::into).collect());
        self.tree = Tree::of(&main.path, self.options);
        self.write_config(main, module)?;
        let Flavour::Bare(device) = self.options.flavour else {
            self.our_units.push(Path::new("shim").join(device));
            return Ok(());
        };
        self.write("bare.c", device)?;
        let kernel = FILES.iter().map(|(name, _)| *name).filter(|name| {
            name.starts_with("kernel/") && name.ends_with(".c") && *name != "kernel/sync.c"
        });
        self.our_units
            .extend(kernel.map(|name| Path::new("shim").join(name)).chain(["bare.c".into()]));
        Ok(())
    }
}
