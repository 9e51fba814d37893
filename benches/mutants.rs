//! Scores `mgm check` on mechanical mutants of Linux's `mthca_mcg.c`: each operator and constant
//! changed, and each statement dropped. Every survivor must be accounted for in `mutants.txt`.
//! An argument such as `120-210` keeps to those lines.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Range;
use std::process::{Command, ExitCode};

use regex::Regex;

const TREE: &str = "target/linux/6.12";
const ACCOUNTS: &str = include_str!("linux/mutants.txt");

const OPERATORS: &[(&str, &[&str])] = &[
    (" == ", &[" != "]),
    (" != ", &[" == "]),
    (" < ", &[" <= ", " > "]),
    (" && ", &[" || "]),
    (" << ", &[" >> "]),
    (" >> ", &[" << "]),
    (" | ", &[" & ", " ^ "]),
    (" & ", &[" | "]),
    (" - ", &[" + "]),
    (" + ", &[" - "]),
    ("(!", &["("]),
    ("++", &["--"]),
    ("if (", &["if (0 && ", "if (1 || "]),
    ("cpu_to_be32", &[""]),
    ("be32_to_cpu", &[""]),
];

/// Blanks comments, strings and directives, and keeps every offset.
fn code_only(source: &str) -> String {
    let skipped = Regex::new(r#"(?s)/\*.*?\*/|"[^"]*"|#[^\n]*"#).unwrap();
    skipped
        .replace_all(source, |found: &regex::Captures<'_>| "@".repeat(found[0].len()))
        .into_owned()
}

fn mutations(source: &str) -> Vec<(Range<usize>, String)> {
    let code = code_only(source);
    let mut found = Vec::new();
    for (from, replacements) in OPERATORS {
        for (at, _) in code.match_indices(from) {
            found.extend(replacements.iter().map(|to| (at..at + from.len(), (*to).to_owned())));
        }
    }
    for number in Regex::new(r"\b\d+\b").unwrap().find_iter(&code) {
        let value: i32 = number.as_str().parse().unwrap();
        found.extend([value + 1, value - 1].map(|near| (number.range(), format!("({near})"))));
    }
    let statements =
        Regex::new(r"(?m)^\t+((?:[*\w>\[\] -]+ = |\w+\(|goto |break|return )[^;{]*;)").unwrap();
    let declaration = Regex::new(r"^(struct|int|u8|u16) ").unwrap();
    let statements = statements.captures_iter(&code).filter_map(|found| found.get(1));
    found.extend(
        statements
            .filter(|it| !declaration.is_match(it.as_str()))
            .map(|it| (it.range(), ";".to_owned())),
    );
    found.sort_by_key(|(range, _)| range.start);
    found
}

/// As in `82:3 goto -> ;`: the place, the first word that goes, and what comes.
fn name(source: &str, range: &Range<usize>, to: &str) -> String {
    let before = &source[..range.start];
    let (line, column) =
        (before.lines().count(), before.rsplit('\n').next().unwrap_or_default().len());
    let from = source[range.clone()].trim();
    let from =
        if to == ";" { from.split(['(', ' ', ';']).next().unwrap_or_default() } else { from };
    format!("{line}:{} {from} -> {}", column + 1, to.trim()).trim().to_owned()
}

fn main() -> ExitCode {
    let Ok(source) = fs::read_to_string(format!("{TREE}/drivers/infiniband/hw/mthca/mthca_mcg.c"))
    else {
        eprintln!("no mutants; run scripts/fetch-linux.sh");
        return ExitCode::FAILURE;
    };
    let folder = tempfile::tempdir().unwrap();
    let check = |flags: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mgm"));
        command.arg("check").arg(folder.path()).args(flags).output().unwrap().status.code()
    };
    let accounted: BTreeSet<&str> =
        ACCOUNTS.lines().filter(|line| !line.starts_with('#')).collect();
    let mut score: BTreeMap<&str, u32> = BTreeMap::new();
    let lines = std::env::args().find_map(|word| {
        let (first, last) = word.split_once('-')?;
        Some(first.parse().ok()?..=last.parse().ok()?)
    });
    for (range, to) in mutations(&source) {
        let line = source[..range.start].lines().count();
        if lines.as_ref().is_some_and(|lines| !lines.contains(&line)) {
            continue;
        }
        let mutant = [&source[..range.start], &to, &source[range.end..]].concat();
        fs::write(folder.path().join("mthca_mcg.c"), mutant).unwrap();
        let name = name(&source, &range, &to);
        let fate = match check(&["--depth", "4"]) {
            Some(1) => "caught",
            Some(2) => "not compiled",
            Some(0) if check(&["--depth", "5", "--faults", "--baseline", TREE]) == Some(1) => {
                "caught under faults"
            }
            Some(0) if accounted.contains(name.as_str()) => "accounted for",
            Some(0) => "UNACCOUNTED",
            other => panic!("{name}: mgm ended with {other:?}"),
        };
        println!("{fate:>19}  {name}");
        *score.entry(fate).or_default() += 1;
    }
    println!("{score:?}");
    if score.contains_key("UNACCOUNTED") { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
