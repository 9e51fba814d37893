//! The identifiers, kernel headers and tested macros that appear in a driver's own files. They
//! decide which definitions the build takes from the user's kernel tree.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rustc_hash::FxHashSet;

use super::super::declarations::identifiers;
use super::definitions::{directive, logical_lines};

#[derive(Debug, Default)]
pub struct Mentions {
    pub names: FxHashSet<String>,
    pub kernel_headers: BTreeSet<PathBuf>,
    /// The macros that they test, and do not define.
    pub tested: BTreeSet<String>,
}

impl Mentions {
    pub fn add(&mut self, source: &[u8]) {
        let code = logical_lines(source);
        for name in identifiers(&code) {
            if !self.names.contains(name) {
                self.names.insert(name.to_owned());
            }
        }
        for (word, rest) in code.lines().filter_map(directive) {
            let names =
                identifiers(rest).filter(|it| *it != "defined" && !it.starts_with("CONFIG_"));
            match word {
                "if" | "ifdef" | "ifndef" | "elif" => self.tested.extend(names.map(Into::into)),
                "define" => names.take(1).for_each(|name| _ = self.tested.remove(name)),
                _ => {}
            }
        }
    }
}
