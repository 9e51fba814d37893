//! `--baseline git:REV` and `--bisect`.

use crate::common::Ran;
use crate::portable::example;
use crate::repository::{RIGHT, Repository, WRONG};

fn standing(ran: Ran) -> String {
    ran.json()["findings"][0]["standing"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs git"]
fn the_baseline_has_the_headers_of_its_revision() {
    let repository = Repository::new();
    // Today's driver does not read this header, which is gone from the working tree.
    repository.write("src/old/value.h", WRONG);
    repository.commit("src/shift.h", "#include \"old/value.h\"\n");
    repository.git(&["rm", "-qr", "src/old"]);
    repository.commit("src/shift.h", RIGHT);
    let against = |revision| repository.check(&["--json", "--baseline", revision]);
    assert_eq!(standing(against("git:HEAD~1").exits(0).says("HEAD~1:src/driver.c")), "fixed");

    repository.write("src/shift.h", WRONG);
    assert_eq!(standing(against("git:HEAD").exits(1)), "new");
    assert_eq!(standing(against("git:HEAD~1").exits(0)), "unchanged");
    assert_eq!(repository.git(&["status", "--porcelain", "src"]), " M src/shift.h\n");
}

#[test]
#[ignore = "needs git"]
fn a_header_in_a_submodule_is_that_of_the_revision_too() {
    let repository = Repository::new();
    let inner = |arguments: &[&str]| repository.git(&[&["-C", "src/inner"], arguments].concat());
    repository.write("src/inner/value.h", RIGHT);
    for arguments in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "right"]] {
        inner(arguments);
    }
    repository.commit("src/shift.h", "#include \"inner/value.h\"\n");
    let against = || repository.check(&["--json", "--baseline", "git:HEAD"]);
    assert_eq!(against().exits(0).rules(), [""; 0]);
    repository.write("src/inner/value.h", WRONG);
    assert_eq!(standing(against().exits(1)), "new");
    inner(&["commit", "-qam", "wrong"]);
    assert_eq!(standing(against().exits(1)), "new");
}

#[test]
#[ignore = "needs git"]
fn a_header_that_git_does_not_have_is_named_as_today_s() {
    let repository = Repository::new();
    repository.commit("src/shift.h", "#include \"made.h\"\n");
    repository.write("src/made.h", RIGHT);
    repository.check(&["--baseline", "git:HEAD"]).exits(0).says("today's src/made.h");
}

#[test]
#[ignore = "needs git"]
fn a_revision_that_cannot_be_had_is_refused_with_the_reason() {
    let repository = Repository::new();
    repository.git(&["commit", "-qm", "empty", "--allow-empty"]);
    repository.commit("src/shift.h", "oops\n");
    repository.write("src/shift.h", RIGHT);
    for (revision, reason) in [
        ("git:nowhere", "no such revision"),
        ("git:--help", "no such revision"),
        ("git:HEAD~1", "has no src/driver.c"),
        ("git:HEAD", "HEAD:src/driver.c does not compile"),
    ] {
        repository.check(&["--baseline", revision]).exits(2).says(reason);
    }
    example(&[]).check(&["--baseline", "git:HEAD"]).exits(2).says("not a git repository");
}

#[test]
fn bisecting_skips_only_what_does_not_compile() {
    let broken = example(&[("#include <string.h>", "oops")]);
    broken.check(&[]).exits(2);
    broken.check(&["--bisect"]).exits(125).says("does not compile");
    broken.check(&["--bisect", "--entry-size", "100"]).exits(2);
    example(&[("index << 6", "index << 5")]).check(&["--bisect"]).exits(1);
}
