//! Fitting the shim to `mthca_mcg.c`. Each header that lies beside it is used whole, and the shim
//! has a stand-in for each that does not.

use std::fmt::Write;

use super::super::declarations::{self, identifiers};
use super::super::error::BuildError;
use super::super::source::SourceFile;
use super::our_files::our_file;
use super::plan::{Plan, line_marker};

const ENTRY_SIZE: &str = "MTHCA_MGM_ENTRY_SIZE";
/// What a partial header may define in place of the stand-in.
const REPLACEABLE: [&str; 4] =
    [ENTRY_SIZE, "MTHCA_QP_PER_MGM", "struct_mthca_alloc", "struct_mthca_mcg_table"];
/// What `device.c` sets up if the device has it. Older kernels lack some.
const OPTIONAL: &str = "num_ports num_qps reserved_qps MTHCA_FLAG_MEMFREE MTHCA_FLAG_PCIE \
    MTHCA_FLAG_SINAI_OPT fw_ver cap_mask_mutex hcr_mutex sm_lock mthca_qp_table active";

impl Plan<'_> {
    pub(super) fn add_mthca(&mut self, main: &SourceFile) -> Result<(), BuildError> {
        self.add_user_file(main)?;
        self.use_shim(main, "ib_mthca", "mthca/device.c")?;
        if let Some(allocator) = main.sibling("mthca_allocator.c")? {
            self.add_user_file(&allocator)?;
            self.yours.push("mthca_allocator.c".into());
        } else {
            self.our_units.push("shim/mthca/allocator.c".into());
            self.shim.push("the allocator".into());
        }

        let passes_status = main.passes_status();
        let mut settings = format!(
            "#define MGM_PASSES_STATUS {}\n#define SHIM_STATUS_PARAMETER {}\n#define SHIM_ENTRY_SIZE {}\n",
            u8::from(passes_status),
            if passes_status { ", u8 *status" } else { "" },
            self.options.entry_size.unwrap_or(256),
        );
        let device = self.add_device_header(main, &mut settings)?;
        let provider = main.sibling("mthca_provider.h")?;
        let qp_has_mutex = provider.is_none_or(|header| header.mentions("mutex"));
        let fields = OPTIONAL
            .split_whitespace()
            .map(|name| (name, identifiers(&device).any(|it| it == name)));
        for (name, is_there) in fields.chain([("mutex", qp_has_mutex)]) {
            let body = if is_there { "__VA_ARGS__" } else { "(void)0" };
            let _ = writeln!(settings, "#define IF_HAS_{name}(...) {body}");
        }
        self.write("shim/mgm_settings.h", settings)?;

        let fits =
            |it: &SourceFile| it.mentions("mthca_READ_MGM") && it.passes_status() == passes_status;
        if !main.sibling("mthca_cmd.h")?.is_some_and(|header| fits(&header)) {
            self.write("mthca_cmd.h", our_file("mthca/headers/mthca_cmd.h"))?;
        }
        let era = if passes_status { "as until 2011, with a status" } else { "as today" };
        self.shim.extend(["the kernel".into(), format!("the commands ({era})")]);
        Ok(())
    }

    /// Gives the code of the header that defines the device.
    fn add_device_header(
        &mut self,
        main: &SourceFile,
        settings: &mut String,
    ) -> Result<String, BuildError> {
        let header = main.sibling("mthca_dev.h")?;
        let declared = header.iter().flat_map(|header| declarations::declarations(&header.code));
        let names: Vec<_> = declared.flat_map(|declaration| declaration.names).collect();
        let has = |name: &str| names.iter().any(|it| it == name);

        let (mut copy, mut is_resized) = (String::new(), false);
        if let Some(header) = &header {
            self.note_input(&header.path);
            let text = String::from_utf8_lossy(&header.bytes);
            let size = self.options.entry_size.filter(|&size| {
                declarations::value_of(&header.code, ENTRY_SIZE) != Some(size.into())
            });
            let resized = size.map(|size| declarations::with_value(&text, ENTRY_SIZE, size));
            is_resized = resized.is_some();
            copy = format!(
                "#pragma once\n{}{}",
                line_marker(&header.path, 1),
                resized.as_deref().unwrap_or(&text)
            );
        }
        let is_whole = has("struct_mthca_dev");
        // Another of the user's headers could reach the original first, with its own entry size.
        if !is_whole || is_resized {
            self.forced_headers.push("mthca_dev.h");
        }
        if let Some(header) = header.filter(|_| is_whole) {
            self.write("mthca_dev.h", copy)?;
            self.yours.push("mthca_dev.h and the headers beside it".into());
            return Ok(header.code);
        }
        for name in REPLACEABLE {
            let shown = name.replace("struct_", "struct ");
            if has(name) {
                let _ = writeln!(settings, "#define MGM_HAS_{name}");
                self.yours.push(format!("{shown} from mthca_dev.h"));
            } else if name == ENTRY_SIZE {
                self.shim.extend([shown, "struct mthca_dev".into()]);
            }
        }
        let stand_in = our_file("mthca/headers/mthca_dev.h");
        self.write("shim_partial_header.h", copy)?;
        self.write("mthca_dev.h", stand_in)?;
        Ok(stand_in.to_owned())
    }
}
