//! Writing out the kernel shim, fitted to the user's files.

use std::fmt::Write;
use std::path::Path;

use super::super::declarations::{self, identifiers};
use super::super::error::BuildError;
use super::super::source::SourceFile;
use super::options::Flavour;
use super::plan::{ARCHIVE, Plan, line_marker};

const PUBLIC_HEADERS: &[(&str, &str)] = &[
    ("mgm_driver.h", include_str!("../../../include/mgm_driver.h")),
    ("mgm_trace.h", include_str!("../../../include/mgm_trace.h")),
];
/// Every file below `shim/`, by its path there. `build.rs` makes both.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/shim_files.rs"));
const COMPILED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libmgm_shim.a"));

/// The shim is included first, so these need only exist.
const EMPTY_HEADERS: &str = "\
    mthca_dev.h mthca_cmd.h mthca_memfree.h mthca_provider.h asm/barrier.h asm/bitops.h \
    asm/byteorder.h asm/io.h asm/page.h asm/semaphore.h asm/unaligned.h linux/array_size.h \
    linux/atomic.h linux/bitfield.h linux/bitmap.h linux/bitops.h linux/bits.h linux/bug.h \
    linux/build_bug.h linux/cleanup.h linux/compiler.h linux/container_of.h linux/delay.h \
    linux/dev_printk.h linux/device.h linux/dma-mapping.h linux/err.h linux/errno.h \
    linux/export.h linux/gfp.h linux/gfp_types.h linux/hardirq.h linux/idr.h linux/in6.h \
    linux/init.h linux/jiffies.h linux/ktime.h linux/kernel.h linux/limits.h linux/list.h linux/lockdep.h \
    linux/log2.h linux/minmax.h linux/mm.h linux/module.h linux/moduleparam.h linux/mutex.h \
    linux/pci.h linux/printk.h linux/ratelimit.h linux/rwsem.h linux/sched.h linux/semaphore.h \
    linux/slab.h linux/spinlock.h linux/stddef.h linux/string.h linux/swab.h linux/types.h \
    linux/unaligned.h linux/vmalloc.h net/ipv6.h rdma/ib_addr.h rdma/ib_cache.h rdma/ib_verbs.h";

impl Plan<'_> {
    /// The public headers and our C, of which any driver may need some.
    pub(super) fn write_our_files(&self) -> Result<(), BuildError> {
        for (name, text) in PUBLIC_HEADERS.iter().chain(FILES) {
            self.write(Path::new("shim").join(name), text)?;
        }
        self.write(ARCHIVE, COMPILED)
    }

    pub(super) fn add_kernel_files(
        &mut self,
        main: &SourceFile,
        allocator: Option<&SourceFile>,
        header: Option<&SourceFile>,
    ) -> Result<(), BuildError> {
        const ENTRY_SIZE: &str = "MTHCA_MGM_ENTRY_SIZE";
        const TABLE: &str = "struct_mthca_mcg_table";
        const ALLOCATOR: [&str; 5] = [
            "struct_mthca_alloc",
            "mthca_alloc",
            "mthca_free",
            "mthca_alloc_init",
            "mthca_alloc_cleanup",
        ];
        let mut wanted = vec![ENTRY_SIZE, "MTHCA_QP_PER_MGM", TABLE];
        let mut users = vec![main.code.as_str()];

        self.add_user_file(main)?;
        if let Some(allocator) = allocator {
            self.add_user_file(allocator)?;
            self.yours.push("mthca_allocator.c".into());
            wanted.extend(ALLOCATOR);
            users.push(&allocator.code);
        } else {
            self.our_units.push("shim/mthca/allocator.c".into());
            self.shim.push("the allocator".into());
        }

        let mut settings =
            format!("#define MGM_PASSES_STATUS {}\n", u8::from(main.passes_status()));
        let (mut types, mut functions, mut names) = (String::new(), String::new(), Vec::new());
        if let Some(header) = header {
            self.note_input(&header.path);
            let supplied = FILES
                .iter()
                .filter(|(name, _)| name.ends_with(".h"))
                .flat_map(|(_, text)| identifiers(text))
                .collect();
            for declaration in declarations::select(&header.code, &wanted, &users, &supplied) {
                let lifted = if declaration.is_function() { &mut functions } else { &mut types };
                *lifted += &line_marker(&header.path, declaration.line);
                *lifted += &match self.options.entry_size {
                    Some(size) => declarations::with_value(declaration.text, ENTRY_SIZE, size),
                    None => declaration.text.to_owned(),
                };
                lifted.push('\n');
                names.extend(declaration.names);
            }
        }
        for name in wanted.iter().filter(|&wanted| names.iter().any(|name| name == wanted)) {
            let _ = writeln!(settings, "#define MGM_HAS_{name}");
        }
        let _ =
            writeln!(settings, "#define MGM_ENTRY_SIZE {}", self.options.entry_size.unwrap_or(256));
        self.write("shim/mgm_settings.h", settings)?;
        self.write("shim/mgm_lifted_types.h", types)?;
        self.write("shim/mgm_lifted_functions.h", functions)?;

        for (name, shown) in [(ENTRY_SIZE, ENTRY_SIZE), (TABLE, "struct mthca_mcg_table")] {
            let is_overridden = name == ENTRY_SIZE && self.options.entry_size.is_some();
            match names.iter().any(|lifted| lifted == name) && !is_overridden {
                true => self.yours.push(format!("{shown} from mthca_dev.h")),
                false => self.shim.push(shown.into()),
            }
        }
        let era = if main.passes_status() { "as until 2011, with a status" } else { "as today" };
        self.shim.extend(["mailboxes, locks, printk".into(), format!("the commands ({era})")]);

        match &self.options.flavour {
            Flavour::Bare(runtime) => {
                self.write("bare.c", runtime)?;
                self.our_units.push("bare.c".into());
                let kernel = FILES.iter().map(|(name, _)| *name).filter(|name| {
                    name.starts_with("kernel/") && name.ends_with(".c") && *name != "kernel/sync.c"
                });
                self.our_units.extend(kernel.map(|name| Path::new("shim").join(name)));
            }
            _ => self.our_units.push("shim/mthca/device.c".into()),
        }
        let mut empty = EMPTY_HEADERS.split_whitespace();
        empty.try_for_each(|name| self.write(Path::new("shim").join(name), ""))
    }
}
