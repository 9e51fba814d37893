//! Line coverage, in the text, in JSON and in an lcov file.

use std::fs;

use serde_json::Value;

use crate::Edited;
use crate::common::{command, mgm, run};
use crate::portable::{example, on_collision};

/// Each line that ends in `never` cannot run, and each that ends in `runs` does.
const BRANCHES: &str = "
    for (int i = 0; i < 2; i++) {
        if (qpn == 0xffffffff)
            break; // never
        if (i == 1)
            break; // runs
        if (qpn == 0xffffffff)
            goto done; // never
        if (i == 0)
            continue; // runs
        qpn++; // never
    }
    done: if (qpn == 0xffffffff)
        return -1; // never
";

fn lines_ending_in(driver: &Edited, ending: &str) -> Vec<u64> {
    let source = fs::read_to_string(&driver.path).unwrap();
    (1..).zip(source.lines()).filter(|it| it.1.ends_with(ending)).map(|it| it.0).collect()
}

fn missed_lines(report: &Value) -> Vec<u64> {
    let missed = report["coverage"]["missed"].as_array().unwrap();
    missed.iter().map(|it| it["line"].as_u64().unwrap()).collect()
}

fn branches_are_told_apart(compiler: &str) {
    let driver = on_collision(BRANCHES);
    let lcov = driver.beside("lcov.info");
    let check = ["check", &driver.path, "--depth", "1", "--json", "--lcov", &lcov];
    let report = run(command(&check).env("CC", compiler)).exits(0).json();
    let (missed, lcov) = (missed_lines(&report), fs::read_to_string(lcov).unwrap());
    for (ending, count) in [("// never", 0), ("// runs", 1)] {
        for line in lines_ending_in(&driver, ending) {
            assert_eq!(missed.contains(&line), count == 0, "line {line}");
            assert!(lcov.contains(&format!("\nDA:{line},{count}\n")), "line {line} in {lcov}");
        }
    }
    let Value::Object(coverage) = &report["coverage"] else { panic!("{report}") };
    let (lines, covered) = (coverage["lines"].as_u64().unwrap(), &coverage["covered"]);
    assert_eq!(*covered, lines - missed.len() as u64);
    assert_eq!(coverage["missed"][0]["file"], driver.path);
    assert!(lcov.starts_with(&format!("TN:\nSF:{}\n", driver.path)), "{lcov}");
    assert!(lcov.ends_with(&format!("LF:{lines}\nLH:{covered}\nend_of_record\n")), "{lcov}");
}

#[test]
fn each_branch_counts_even_if_it_is_a_bare_jump() {
    branches_are_told_apart("cc");
}

#[test]
#[ignore = "needs clang"]
fn clang_s_build_is_measured_alike() {
    branches_are_told_apart("clang");
}

#[test]
fn the_line_behind_a_crash_never_ran() {
    let driver = on_collision("\n*(volatile int *)8 = 0; // runs\nqpn++; // never\n");
    let missed = missed_lines(&driver.check(&["--json"]).exits(1).json());
    assert!(!missed.contains(&lines_ending_in(&driver, "// runs")[0]));
    assert!(missed.contains(&lines_ending_in(&driver, "// never")[0]));
}

#[test]
fn a_pass_lists_what_never_ran_and_leaves_out_what_nothing_calls() {
    let rare = "int rare(int x)\n{\n\treturn x + 1;\n}\nint unused(int x) { return x; }\n";
    let init = "static int init(const struct mgm_bus *bus)\n{";
    let driver = example(&[(init, &format!("{rare}{init} if (!bus) rare(1);"))]);
    let first = driver.line_of("int rare") + 1;
    mgm(&["check", &driver.path, "--depth", "1"])
        .exits(0)
        .says("never ran  driver.c: ")
        .says(&format!(", {first}-{}", first + 2))
        .says("left out  unused, which no entry point reaches");
}

#[test]
fn a_prebuilt_library_says_that_it_has_no_coverage() {
    let driver = example(&[]);
    let check = ["check", &driver.prebuilt(), "--depth", "1"];
    mgm(&check).exits(0).says("coverage  none: the driver is a prebuilt library");
    mgm(&[&check[..], &["--lcov", &driver.beside("lcov.info")]].concat()).exits(2).says("prebuilt");
}
