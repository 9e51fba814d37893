//! Judging each patch of a series: `--commits`, and what `--patch` shares with it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::common::{Ran, run};
use crate::repository::{RIGHT, Repository, WRONG};

const FREES: &str = "\tif (error && error != -EBUSY)\n\t\tin_use[index] = false;\n";
/// An attach to a full entry.
const REFUSES: &str = "bus))\n\t\treturn -ENOMEM;";
const ACCEPTS: &str = "bus))\n\t\treturn 0;";
const COMMITS: [&str; 3] = ["--commits", "base..HEAD", "--json"];

/// One field of each patch.
pub fn column(ran: &Ran, field: &str) -> Value {
    ran.json()["series"].as_array().unwrap().iter().map(|it| it[field].clone()).collect()
}

/// A harmless patch, a wrong one, another harmless one, and the one that mends the second.
fn wrong_in_the_middle() -> Repository {
    let repository = Repository::with_base();
    repository.commit_edit("Start the rotation at 1", "rotation = 0;", "rotation = 1;");
    repository.commit_edit("Refuse less", REFUSES, ACCEPTS);
    repository.commit_edit("Say more", "/*\n", "/*\n * One more line.\n");
    repository.commit_edit("Refuse again", ACCEPTS, REFUSES);
    repository
}

#[test]
#[ignore = "needs git"]
fn the_wrong_patch_is_named_though_a_later_one_mends_it() {
    let repository = wrong_in_the_middle();
    let commits = repository.check(&COMMITS).exits(1);
    assert_eq!(column(&commits, "verdict"), json!(["passed", "failed", "passed", "passed"]));
    let rules = column(&commits, "new")[1].clone();
    assert!(rules[0].is_string() && commits.json()["complete"] == true);
    assert_eq!(column(&commits, "new"), json!([[], rules, [], []]));
    assert_eq!(column(&commits, "fixed"), json!([[], [], [], rules]));
    assert_eq!(commits.json()["findings"][0]["patch"], 2);

    let mailbox = repository.mail(&["--cover-letter"]);
    let mailed = repository.check_mailbox(&mailbox, &["--json"]).exits(1);
    for field in ["subject", "new", "fixed"] {
        assert_eq!(column(&mailed, field), column(&commits, field));
    }
    let text = repository.check_mailbox(&mailbox, &["--out", "out"]).exits(1);
    let text = text.says("patch 2 (Refuse less) introduces:").says("in patch 2 (");
    text.says("patch 4 (Refuse again) fixes:")
        .says("ff12:401b:ffff::1` returns ENOMEM, and no rule");
    assert!(repository.file(&format!("out/0002-{}.mgm", rules[0].as_str().unwrap())).is_file());
}

#[test]
#[ignore = "needs git"]
fn a_patch_stands_in_a_series_as_it_does_against_its_parent_alone() {
    let repository = Repository::with_base();
    repository.commit_edit("Leak", FREES, "");
    repository.commit_edit("Refuse less", REFUSES, ACCEPTS);
    repository.commit_edit("Free", "again. */\n", &format!("again. */\n{FREES}"));
    let series = repository.check(&[&COMMITS[..], &["--faults"]].concat()).exits(1);
    assert_eq!(column(&series, "fixed"), json!([[], [], ["leaked-index"]]));
    for causes in column(&series, "causes").as_array().unwrap().iter().rev() {
        let alone = repository.check(&["--baseline", "git:HEAD~", "--faults", "--json"]).json();
        let alone = alone["causes"].as_array().unwrap().iter();
        assert_eq!(
            *causes,
            Value::from_iter(alone.filter(|it| it["standing"] != "unchanged").cloned())
        );
        repository.git(&["reset", "-q", "--hard", "HEAD~"]);
    }
}

#[test]
#[ignore = "needs git"]
fn a_hang_is_laid_at_its_own_patch() {
    let repository = Repository::with_base();
    repository.commit_edit("Refuse less", REFUSES, ACCEPTS);
    repository.commit_edit("Hang", "\t(void)gid;", "\twhile (!edit->found) {}");
    repository.commit_edit("Go on", "\twhile (!edit->found) {}", "\t(void)gid;");
    let ran = repository.check(&COMMITS).exits(1);
    assert_eq!(column(&ran, "verdict"), json!(["failed", "failed", "incomplete"]));
    assert_eq!(column(&ran, "new")[1], json!(["driver-hang"]));
    let report = ran.json();
    assert!(report["complete"] == false && !report["missing"].to_string().contains("patch 1"));
}

#[test]
#[ignore = "needs git"]
fn what_did_not_run_is_never_passed() {
    let repository = Repository::with_base();
    repository.commit("src/other.c", "int other(void) { return 1; }\n");
    repository.commit_edit(
        "Add a spare",
        "static int init(",
        "int spare(void)\n{\n\treturn 1;\n}\n\nstatic int init(",
    );
    repository.commit_edit(
        "Another errno",
        "if (!in_use)\n\t\treturn -ENOMEM;",
        "if (!in_use)\n\t\treturn -EIO;",
    );
    repository.git(&["commit", "-qm", "Nothing", "--allow-empty"]);
    let ran = repository.check(&COMMITS).exits(2).says("no patch was checked");
    assert_eq!(column(&ran, "verdict"), json!(vec!["not checked"; 4]));
    assert_eq!(ran.json()["complete"], false);
    let source = fs::read_to_string(repository.file("src/driver.c")).unwrap();
    let line = source.lines().position(|it| it.contains("if (!in_use)")).unwrap() + 2;
    let never_ran = json!([{ "file": "src/driver.c", "line": line, "removed": false }]);
    assert_eq!(column(&ran, "never_ran")[2], never_ran);

    repository.write("src/other.c", "int other(void) { return 2; }\n");
    repository.commit_edit(
        "Both kinds",
        "rotation = 0;",
        "rotation = 1;\n#ifdef OFF\n\trotation = 2;\n#endif",
    );
    let ran = repository.check(&["--commits", "HEAD~3..", "--faults", "--json"]).exits(0);
    assert_eq!(column(&ran, "verdict"), json!(["passed", "not checked", "passed"]));
    assert_eq!(column(&ran, "not_run"), json!([[], [], ["src/other.c"]]));
    let caveats = "(patch 1 not checked; 1 changed file not run; 1 changed line never ran; error";
    repository.check(&["--commits", "HEAD~2.."]).exits(0).says(caveats);
}

#[test]
#[ignore = "needs git"]
fn sarif_names_the_patch_and_has_the_line_of_the_last_revision() {
    let repository = Repository::with_base();
    repository.commit_edit("Crash", "\t(void)gid;", "\t*(volatile int *)8 = 0;");
    repository.commit_edit("Say more", "/*\n", "/*\n * One more line.\n");
    repository.commit("src/other.c", "");
    repository
        .check(&["--commits", "base..", "--sarif", "out.sarif", "--lcov", "out.info"])
        .exits(1);
    let read = |name| fs::read_to_string(repository.file(name)).unwrap();
    let run = &serde_json::from_str::<Value>(&read("out.sarif")).unwrap()["runs"][0];
    let [result] = &run["results"].as_array().unwrap()[..] else { panic!("{run}") };
    assert_eq!(
        (&result["ruleId"], &result["properties"]["patch"]),
        (&json!("driver-crash"), &json!(1))
    );
    assert!(result["message"]["text"].as_str().unwrap().contains(" Crash): "), "{result}");
    let line = read("src/driver.c").lines().position(|it| it.contains("volatile")).unwrap() + 1;
    let place =
        json!({ "artifactLocation": { "uri": "src/driver.c" }, "region": { "startLine": line } });
    assert_eq!(result["locations"][0]["physicalLocation"], place);
    let notes = run["invocations"][0]["toolExecutionNotifications"].to_string();
    assert!(notes.contains("patch 3 (") && notes.contains("not checked"), "{notes}");
    assert!(read("out.info").contains(&format!("DA:{line},1\n")));
}

#[test]
#[ignore = "needs git"]
fn a_branch_that_is_merged_has_its_own_rows() {
    let repository = Repository::with_base();
    repository.git(&["checkout", "-qb", "topic"]);
    repository.commit("src/shift.h", WRONG);
    repository.commit("src/shift.h", &format!("/* Mended. */\n{RIGHT}"));
    repository.git(&["checkout", "-q", "main"]);
    repository.commit_edit("Start the rotation at 1", "rotation = 0;", "rotation = 1;");
    repository.git(&["merge", "-q", "-m", "Merge", "topic"]);
    let ran = repository.check(&COMMITS).exits(1);
    assert_eq!(column(&ran, "subject")[3], "Merge");
    let failed = ran.json()["findings"][0]["patch"].as_u64().unwrap() as usize - 1;
    assert_eq!(column(&ran, "commit")[failed], repository.git(&["rev-parse", "topic~"]).trim());
    assert_eq!(column(&ran, "verdict").to_string().matches("failed").count(), 1);
}

#[test]
#[ignore = "needs git"]
fn a_driver_is_followed_when_it_is_renamed() {
    let repository = Repository::with_base();
    repository.git(&["mv", "src/driver.c", "src/table.c"]);
    repository.commit_all("Rename");
    repository.commit("src/shift.h", WRONG);
    let arguments = ["check", "src/table.c", "--depth", "2"];
    let commits = run(repository.command(&arguments).args(COMMITS)).exits(1);
    let mailed = repository.check_mailbox(repository.mail(&["-M"]), &["--json"]).exits(1);
    for ran in [commits, mailed] {
        assert_eq!(column(&ran, "verdict"), json!(["passed", "failed"]));
    }
}

#[test]
#[ignore = "needs git"]
fn the_user_s_files_index_and_hooks_are_left_alone() {
    let repository = Repository::with_base();
    repository.commit("src/shift.h", WRONG);
    let mailbox = repository.git(&["format-patch", "--stdout", "base"]);
    repository.write("series.mbox", &mailbox);
    repository.write("src/shift.h", RIGHT);
    repository.git(&["config", "apply.whitespace", "error"]);
    let hook = format!("#!/bin/sh\ntouch {}\n", repository.file("hook-ran").display());
    for name in ["applypatch-msg", "post-checkout", "post-index-change", "reference-transaction"] {
        let name = format!(".git/hooks/{name}");
        repository.write(&name, &hook);
        fs::set_permissions(repository.file(&name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    repository.git(&["config", "core.fsmonitor", ".git/hooks/post-checkout"]);
    repository.write(".config", "");
    let everything = || {
        let mut find = std::process::Command::new("find");
        run(find.arg(repository.file("")).args(["-printf", "%p %s %T@\n"])).stdout
    };
    let before = everything();
    repository.check(&COMMITS).exits(1);
    repository.check(&["--patch", "series.mbox"]).exits(1);
    repository.check(&["--patch", "series.mbox", "--sarif", "src/shift.h"]).exits(2).says("spoil");
    assert_eq!(everything(), before);
}

#[test]
#[ignore = "needs git"]
fn a_range_that_cannot_be_judged_is_refused_with_the_reason() {
    let repository = Repository::with_base();
    repository.commit("src/shift.h", "oops\n");
    repository.commit("src/shift.h", RIGHT);
    for (range, reason) in [
        ("HEAD..HEAD", "has no commit"),
        ("HEAD..base", "has no commit"),
        ("HEAD", "write A..B"),
        ("nowhere..HEAD", "no such revisions"),
        ("--output=a..b", "no such revisions"),
        ("base..HEAD", "src/shift.h), src/driver.c does not compile"),
    ] {
        repository.check(&[&format!("--commits={range}")]).exits(2).says(reason);
    }
    repository.check(&["--commits", "HEAD~..HEAD", "--bisect"]).exits(125).says("before patch 1 (");
    fs::remove_dir_all(repository.file(".git")).unwrap();
    repository.check(&COMMITS).exits(2).says("not a git repository");
}
