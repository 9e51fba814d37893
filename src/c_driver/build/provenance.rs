//! Telling the report what came from the user's tree, and what the shim chose for the driver.

use std::collections::BTreeSet;
use std::path::Path;

use super::super::declarations::identifiers;
use super::config::USUAL_VERSION;
use super::plan::Plan;

const VERSION: &str = "LINUX_VERSION_CODE";

impl Plan<'_> {
    pub(super) fn note_tree(&mut self) {
        let Some(tree) = &self.tree else { return };
        let names = self.tree_headers.iter().filter_map(|it| it.file_name()?.to_str());
        let names = Vec::from_iter(names.collect::<BTreeSet<_>>());
        if !names.is_empty() {
            self.yours.push(format!("parts of the tree's {}", names.join(" ")));
        }
        if !tree.prefers_plain {
            self.shim.push("the plain headers, since the tree's do not compile here".into());
        }
        let inputs = tree.plain_headers().map(Path::to_owned).chain(self.tree_headers.clone());
        let inputs: Vec<_> = inputs.chain([tree.root.join("Makefile")]).collect();
        inputs.iter().for_each(|path| self.note_input(path));
    }

    /// Each is named only if the driver's main file has a use for it.
    pub(super) fn note_our_choices(&mut self) {
        let Some((_, main)) = self.user_units.first().filter(|_| self.kernel_flags.is_some())
        else {
            return;
        };
        let words: Vec<_> = identifiers(&main.code).collect();
        let parameters = words.windows(2).filter(|pair| pair[0].starts_with("module_param"));
        self.shim.extend(parameters.map(|pair| format!("the default of {}", pair[1])));
        if words.iter().any(|it| it.starts_with("debugfs_create") || *it == "device_create_file") {
            self.shim.push("debugfs and sysfs files that nobody reads".into());
        }
        let is_set = self.options.flags.defines.iter().any(|it| it.starts_with(VERSION));
        if self.mentions.names.contains(VERSION) && self.kernel_version().is_none() && !is_set {
            self.shim.push(format!("{VERSION} as {}.{}", USUAL_VERSION[0], USUAL_VERSION[1]));
        }
    }
}
