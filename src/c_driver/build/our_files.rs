//! The shim's source, which is built into the program.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::super::declarations::identifiers;
use super::definitions::{directive, embedded_structs, logical_lines};

/// Every file below `shim/`, by its path there. `build.rs` makes it.
pub const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/shim_files.rs"));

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
