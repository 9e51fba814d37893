//! Writing out the kernel shim.

use std::path::Path;
use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::super::declarations::identifiers;
use super::super::error::BuildError;
use super::super::source::SourceFile;
use super::definitions::{directive, embedded_structs, logical_lines};
use super::options::Flavour;
use super::plan::{ARCHIVE, Plan};
use super::tree::Tree;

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
/// Every file below `shim/`, by its path there. `build.rs` makes both.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/shim_files.rs"));
const COMPILED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libmgm_shim.a"));

/// The text of one of the shim's files.
pub fn our_file(name: &str) -> &'static str {
    FILES.iter().find(|file| file.0 == name).map_or("", |file| file.1)
}

/// The shim's macros, and each word of its declarations. A tag is written as in `struct_page`.
pub fn defined_names() -> &'static FxHashSet<String> {
    /// What the compiler's own headers give it.
    const STANDARD: &str = "NULL SIZE_MAX bool false offsetof size_t true __attribute__ inline";
    static NAMES: LazyLock<FxHashSet<String>> = LazyLock::new(|| {
        let mut names: FxHashSet<_> = identifiers(STANDARD).map(str::to_owned).collect();
        let headers = FILES.iter().filter(|it| it.0.starts_with("kernel/") && it.0.ends_with(".h"));
        for code in headers.map(|(_, text)| logical_lines(text.as_bytes())) {
            for line in code.lines() {
                match directive(line) {
                    Some(("define", rest)) => {
                        names.extend(identifiers(rest).next().map(Into::into))
                    }
                    Some(_) => {}
                    None => {
                        names.extend(
                            identifiers(line).map(Into::into).chain(embedded_structs(line)),
                        );
                    }
                }
            }
        }
        names
    });
    &NAMES
}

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
