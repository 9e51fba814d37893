//! Paths as the user types and reads them.

use std::path::Path;

use crate::text::Printable;

pub fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

/// A path as messages show it.
pub fn display_name(path: &Path) -> String {
    if is_standard_input(path) {
        return "standard input".to_owned();
    }
    Printable(&path.to_string_lossy()).to_string()
}

/// A path from the current folder, if it lies below that.
pub fn shortened(path: &Path) -> &Path {
    let below = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    below.unwrap_or(path)
}
