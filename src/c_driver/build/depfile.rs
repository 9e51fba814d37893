//! The list of headers that a compiler writes for `make`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// The files that it names by an absolute path. Ours are relative to the build's folder.
pub fn absolute_paths(text: &[u8]) -> Vec<PathBuf> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"(?-u)(?:\\ |\S)+", r"\\([ #])|\$(\$)"].map(|it| Regex::new(it).expect("a constant"))
    });
    let [word, escape] = &*PATTERNS;
    let words = word.find_iter(text).map(|word| escape.replace_all(word.as_bytes(), b"$1$2"));
    words
        .map(|word| PathBuf::from(OsStr::from_bytes(&word)))
        .filter(|it| it.is_absolute())
        .collect()
}

#[test]
fn escapes_are_undone_and_our_files_left_out() {
    let paths = absolute_paths(b"user0.o: user0.c /a\\ b/$$c\\#.h \\\n shim/x.h /d.h\n");
    assert_eq!(paths, ["/a b/$c#.h", "/d.h"].map(PathBuf::from));
}
