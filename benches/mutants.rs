//! Scores `mgm check` on mechanical mutants of Linux's drivers: each operator and constant changed,
//! and each statement dropped. Every survivor must be accounted for in a list under `linux/`.
//! The argument `mlx4` takes that driver instead of mthca, and one such as `120-210` keeps to those lines.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::{Range, RangeInclusive};
use std::process::{Command, ExitCode};

use regex::Regex;

const TREE: &str = "target/linux/6.12";
const MLX4_FOLDER: &str = "target/linux/6.12/drivers/net/ethernet/mellanox/mlx4";

struct Subject {
    folder: &'static str,
    file: &'static str,
    accounts: &'static str,
    lines: &'static [RangeInclusive<usize>],
    /// One mutant in so many is tried.
    sample: usize,
    /// The flags of the first check, and of the one that its survivors get.
    checks: [&'static [&'static str]; 2],
}

const MTHCA: Subject = Subject {
    folder: "target/linux/6.12/drivers/infiniband/hw/mthca",
    file: "mthca_mcg.c",
    accounts: include_str!("linux/mutants.txt"),
    lines: &[1..=usize::MAX],
    sample: 1,
    checks: [&["--depth", "4"], &["--depth", "5", "--faults", "--baseline", TREE]],
};

/// Only the code of B0 steering. Stock fails, so each check needs the baseline and is slower.
const MLX4: Subject = Subject {
    folder: MLX4_FOLDER,
    file: "mcg.c",
    accounts: include_str!("linux/mutants_mlx4.txt"),
    lines: &[82..=750, 1104..=1333],
    sample: 12,
    checks: [
        &["-I", MLX4_FOLDER, "--depth", "3", "--baseline", TREE],
        &["-I", MLX4_FOLDER, "--depth", "4", "--faults", "--baseline", TREE],
    ],
};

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
    let subject = if std::env::args().any(|word| word == "mlx4") { MLX4 } else { MTHCA };
    let Ok(source) = fs::read_to_string(format!("{}/{}", subject.folder, subject.file)) else {
        eprintln!("no mutants; run scripts/fetch-linux.sh");
        return ExitCode::FAILURE;
    };
    let folder = tempfile::tempdir().unwrap();
    let check = |flags: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mgm"));
        command.arg("check").arg(folder.path()).args(flags).output().unwrap().status.code()
    };
    let accounted: BTreeSet<&str> =
        subject.accounts.lines().filter(|line| !line.starts_with('#')).collect();
    let mut score: BTreeMap<&str, u32> = BTreeMap::new();
    let lines = std::env::args().find_map(|word| {
        let (first, last) = word.split_once('-')?;
        Some(first.parse().ok()?..=last.parse().ok()?)
    });
    let line_of = |range: &Range<usize>| source[..range.start].lines().count();
    let mut mutations = mutations(&source);
    mutations.retain(|(range, _)| subject.lines.iter().any(|it| it.contains(&line_of(range))));
    for (range, to) in mutations.into_iter().step_by(subject.sample) {
        if lines.as_ref().is_some_and(|lines| !lines.contains(&line_of(&range))) {
            continue;
        }
        let mutant = [&source[..range.start], &to, &source[range.end..]].concat();
        fs::write(folder.path().join(subject.file), mutant).unwrap();
        let name = name(&source, &range, &to);
        let fate = match check(subject.checks[0]) {
            Some(1) => "caught",
            Some(2) => "not compiled",
            Some(0) if check(subject.checks[1]) == Some(1) => "caught under faults",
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
