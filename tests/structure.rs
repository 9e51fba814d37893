//! The shape of the code: which folder may use which, and which names are public.

#[path = "structure/imports.rs"]
mod imports;

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use self::imports::Imports;

const FOLDERS: [&str; 15] = [
    "text", "report", "hash", "driver", "judge", "host", "c_driver", "fabric", "subnet",
    "scenario", "check", "dump", "log", "vm", "cli",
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

/// The names that a `lib.rs` makes public, sorted.
fn public_names(path: &str) -> String {
    let text = fs::read_to_string(path).unwrap();
    let text = text.replace("pub mod unstable {", "pub mod unstable;");
    let (item, name) = (r"(?m)^pub (?:use|mod) ([^;{]*\{[^}]*\};|[^;{]*)", r"(\w+)\s*(?:,|\}|$)");
    let (item, name) = (Regex::new(item).unwrap(), Regex::new(name).unwrap());
    let items = item.captures_iter(&text).map(|found| found.get(1).unwrap().as_str());
    let mut names: Vec<String> =
        items.flat_map(|item| name.captures_iter(item).map(|found| found[1].to_owned())).collect();
    names.sort();
    names.join(" ")
}

/// A name here is a promise: add to these lists with care, and never take from them.
#[test]
fn the_public_names_are_these() {
    assert_eq!(
        public_names("src/lib.rs"),
        "Bus CallError Cast Check CheckReport CommandError ConnectXDriver Counterexample Datagram \
         Driver Errno Family Fault Finding FrameClass Geometry Gid Hardened Host Index InputError \
         Key Lid Limits Located Loopback Mac Mailbox Mthca PinError Port Qpn Receives Rule \
         Scenario Severity Standing hw unstable"
    );
    assert_eq!(
        public_names("hw-model/src/lib.rs"),
        "AffineHash BadAddress BucketHash Card Cast ChainEnd Completion DropReason Entries Family \
         Fault FrameClass Geometry GeometryError Gid HostMemory Index Key Lid Loopback Mac \
         MacSyntaxError Model Observer PKey PciDevice PciObserver PciRegion Port Protocol QKey \
         QpAttributes QpState Qpn QpnRangeError ReceiveQueues Reception Table Transport Walk \
         layout unstable"
    );
    assert_eq!(
        public_names("hw-model/src/layout/mod.rs"),
        "Addressing Command CommandRegister DeviceLimits Entry EntryMut InitHca MAILBOX_SIZE \
         Opcode Packet PacketError Slot Status"
    );
}
