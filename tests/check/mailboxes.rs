//! The forms in which `--patch` takes a series.

use std::fs::{self, File};
use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::json;

use crate::common::{Ran, run};
use crate::repository::{RIGHT, Repository, WRONG};
use crate::series::column;

/// The second applies only after the first.
const BREAKS: &str =
    "--- a/src/shift.h\n+++ b/src/shift.h\n@@ -1 +1 @@\n-#define SHIFT 6\n+#define SHIFT 5\n";
const MENDS: &str =
    "--- a/src/shift.h\n+++ b/src/shift.h\n@@ -1 +1 @@\n-#define SHIFT 5\n+#define SHIFT 6\n";
/// `BREAKS`.
const IN_BASE64: &str = "LS0tIGEvc3JjL3NoaWZ0LmgKKysrIGIvc3JjL3NoaWZ0LmgKQEAgLTEgKzEgQEAK\n\
    LSNkZWZpbmUgU0hJRlQgNgorI2RlZmluZSBTSElGVCA1Cg==";

fn mail(subject: &str, body: &str) -> String {
    with_header(subject, "MIME-Version: 1.0", body)
}

fn with_header(subject: &str, header: &str, body: &str) -> String {
    let start = "From 0 Mon Sep 17 00:00:00 2001\nFrom: A <a@example.org>";
    format!("{start}\nSubject: {subject}\n{header}\n\n{body}\n")
}

fn both() -> [String; 2] {
    [mail("[PATCH 1/2] Break", BREAKS), mail("[PATCH 2/2] Mend", MENDS)]
}

#[track_caller]
fn breaks_and_mends(ran: Ran) {
    let ran = ran.exits(1);
    assert_eq!(column(&ran, "subject"), json!(["Break", "Mend"]));
    assert_eq!(column(&ran, "verdict"), json!(["failed", "passed"]));
}

#[test]
#[ignore = "needs git"]
fn a_thread_gives_its_series_however_it_was_saved() {
    let repository = Repository::with_base();
    fs::remove_dir_all(repository.file(".git")).unwrap();
    let quoted: String = BREAKS.lines().map(|line| format!("> {line}\n")).collect();
    let printable = MENDS.replace("SHIFT 6", "SHI=\nFT=206");
    let thread = [
        mail("[PATCH 1/2] An earlier try", MENDS),
        mail("[PATCH 2/2] Its second half", MENDS),
        with_header(
            "[PATCH v2 2/2]\n =?UTF-8?q?Mend?=",
            "Content-Transfer-Encoding: quoted-printable",
            &printable,
        ),
        mail("Re: [PATCH v2 1/2] Break", &format!("{quoted}\nWhy?\n---\nA. Reader")),
        mail("[PATCH v2 0/2] Cover", &format!("Interdiff against v1:\n{MENDS}")),
        with_header("[PATCH v2 1/2] Break", "Content-Transfer-Encoding: base64", IN_BASE64),
        mail("[PATCH] Mangled", "<html>--- a/src/shift.h<br>+++ b/src/shift.h<br></html>"),
        mail("Re: [PATCH v2 2/2] Mend", &format!("Or rather:\n\n{BREAKS}")),
    ]
    .concat();
    let ran = repository.check_mailbox(&thread, &["--json"]).says("which has no diff");
    breaks_and_mends(ran.says("which v2 replaces").says("the diff in a reply"));

    let as_on_windows = format!("\u{feff}Saved on Monday\n\n{thread}").replace('\n', "\r\n");
    repository.write("src/shift.h", RIGHT.replace('\n', "\r\n"));
    breaks_and_mends(repository.check_mailbox(as_on_windows, &["--json"]));
    let mut compressed = GzEncoder::new(Vec::new(), Default::default());
    compressed.write_all(thread.as_bytes()).unwrap();
    breaks_and_mends(repository.check_mailbox(compressed.finish().unwrap(), &["--json"]));
}

#[test]
#[ignore = "needs git"]
fn patches_come_as_files_as_a_folder_or_on_standard_input() {
    let (repository, [first, second]) = (Repository::with_base(), both());
    repository.write("out/0001.patch", &first);
    repository.write("out/0002.patch", &second);
    repository.write("out/notes.txt", BREAKS);
    breaks_and_mends(repository.check(&["--json", "--patch", "out/0002.patch", "out/0001.patch"]));
    breaks_and_mends(repository.check(&["--json", "--patch", "out"]));
    repository.write("series.mbox", first + &second);
    let mut piped =
        repository.command(&["check", "--patch", "-", "src/driver.c", "--depth=2", "--json"]);
    breaks_and_mends(run(piped.stdin(File::open(repository.file("series.mbox")).unwrap())));
}

#[test]
#[ignore = "needs git"]
fn a_plain_diff_may_start_from_any_folder_above_the_driver() {
    let repository = Repository::with_base();
    for prefixes in [["a/src/", "b/src/"], ["a/", "b/"], ["src/", "src/"], ["", ""]] {
        let diff = BREAKS.replace("a/src/", prefixes[0]).replace("b/src/", prefixes[1]);
        let ran = repository.check_mailbox(diff, &["--json"]).exits(1);
        assert_eq!(column(&ran, "subject"), json!(["series.mbox"]));
    }
}

#[test]
#[ignore = "needs git"]
fn a_diff_needs_no_last_line_end() {
    Repository::with_base().check_mailbox(BREAKS.trim_end(), &[]).exits(1);
}

#[test]
#[ignore = "needs git"]
fn a_patch_that_cannot_be_used_is_named() {
    let repository = Repository::with_base();
    let second = |diff: &str| mail("[PATCH 1/2] Break", BREAKS) + &mail("[PATCH 2/2] Bad", diff);
    let outside = "--- /dev/null\n+++ b/../outside.h\n@@ -0,0 +1 @@\n+1\n";
    for (mailbox, reason) in [
        (
            second(&MENDS.replace("SHIFT 5", "SHIFT 4")),
            "patch 2 (Bad) does not apply: patch failed: src/shift.h:1",
        ),
        (second(&format!(" {}", MENDS.replace('\n', "\n "))), "patch 2 (Bad) does not apply"),
        (second(BREAKS), "has this change already"),
        (
            second(&MENDS.replace("@@ -1 +1 @@", "@@ -1,9 +1,9 @@")),
            "patch 2 (Bad) does not apply: corrupt",
        ),
        (
            second(&MENDS.replace("#define SHIFT 6", "oops")),
            "after patch 2 (Bad), src/driver.c does not compile",
        ),
        (second(outside), "patch 2 (Bad) does not apply: ../outside.h is outside the tree"),
        (
            mail("Re: [PATCH] Break", "> --- a/src/shift.h\n> +++ b/src/shift.h\n> @@ -1 +1 @@\n"),
            "no patch",
        ),
        (String::new(), "no patch"),
    ] {
        repository.check_mailbox(mailbox, &[]).exits(2).says(reason);
    }
    repository.check(&["--patch", "nowhere"]).exits(2).says("nowhere: No such file");
    repository.check(&["stray"]).exits(2).says("unexpected argument 'stray'");
}

#[test]
#[ignore = "needs git"]
fn a_link_that_a_patch_makes_leads_nowhere() {
    let (repository, target) = (Repository::with_base(), tempfile::tempdir().unwrap());
    repository.write("notes/a", "1\n");
    let link = format!(
        "diff --git a/notes b/notes\nnew file mode 120000\n--- /dev/null\n+++ b/notes\n\
         @@ -0,0 +1 @@\n+{}\n\\ No newline at end of file\n",
        target.path().display()
    );
    let through = "--- a/notes/a\n+++ b/notes/a\n@@ -1 +1 @@\n-1\n+2\n";
    repository.check_mailbox(mail("Link", &link) + &mail("Write", through), &[]).exits(2);
    assert_eq!(fs::read_dir(target.path()).unwrap().count(), 0);
}

#[test]
#[ignore = "needs git"]
fn a_subject_cannot_drive_the_terminal() {
    let repository = Repository::with_base();
    let mailbox = mail("[PATCH] =?UTF-8?q?a=1B[2Jb?=", BREAKS);
    for (header, status) in [(RIGHT, 1), (WRONG, 2)] {
        repository.write("src/shift.h", header);
        let ran = repository.check_mailbox(&mailbox, &[]).exits(status).says("a\\u{1b}[2Jb");
        assert!(!(ran.stdout + &ran.stderr).contains('\x1b'));
    }
}
