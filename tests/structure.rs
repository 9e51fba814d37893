//! The shape of the code: which folder may use which.

#[path = "structure/imports.rs"]
mod imports;

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use self::imports::Imports;

const FOLDERS: [&str; 16] = [
    "text",
    "report",
    "hash",
    "driver",
    "judge",
    "host",
    "c_driver",
    "scenario",
    "check",
    "fabric",
    "subnet",
    "simulation",
    "dump",
    "log",
    "vm",
    "cli",
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|ending| ending == "rs")).collect()
}

#[test]
fn each_folder_imports_only_from_those_before_it() {
    let import = Regex::new(r"\bcrate::(\w*)").unwrap();
    for (position, folder) in FOLDERS.iter().enumerate() {
        for file in sources(&Path::new("src").join(folder)) {
            let text = fs::read_to_string(&file).unwrap();
            for found in import.captures_iter(&text) {
                assert!(
                    FOLDERS[..=position].contains(&&found[1]),
                    "{} uses {}",
                    file.display(),
                    &found[0]
                );
            }
            let is_unsafe = text.contains("allow(unsafe_code)");
            assert!(!is_unsafe || ["c_driver", "vm"].contains(folder), "{}", file.display());
        }
    }
    let folders =
        fs::read_dir("src").unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(folders.count(), FOLDERS.len());
}

#[test]
fn the_files_of_a_folder_import_in_no_circle() {
    let mut circles = String::new();
    for src in ["src", "hw-model/src"].map(Path::new) {
        for (folder, imports) in Imports::read(src, &sources(src)).circles() {
            circles += &format!("\n{}/{folder}: {}", src.display(), imports.join(", "));
        }
    }
    assert!(circles.is_empty(), "these imports lie on circles:{circles}");
}
