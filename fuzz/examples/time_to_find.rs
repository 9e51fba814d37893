//! Measures how long the `c_driver` target takes, from an empty corpus, to find each defect of
//! 2005 when it is put back into Linux's file, and two defects in the drivers as they are.

#[allow(dead_code)]
#[path = "../../tests/linux/defects.rs"]
mod defects;

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use mgm_emu::{Rule, Severity};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const RUNS: u32 = 5;
const LIMIT_SECONDS: f64 = 60.0;

fn main() -> Result<()> {
    let [_, target, tree] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: time_to_find C_DRIVER_BINARY LINUX_TREE".into());
    };
    let linux = &Path::new(tree).join("drivers/infiniband/hw/mthca");
    let mlx4 = Path::new(tree).join("drivers/net/ethernet/mellanox/mlx4");
    let scratch = tempfile::tempdir()?;
    let source = fs::read_to_string(linux.join("mthca_mcg.c"))?;
    for name in ["mthca_allocator.c", "mthca_dev.h"] {
        fs::copy(linux.join(name), scratch.path().join(name))?;
    }
    let fuzzer = |faults: bool| {
        let mut command = Command::new(target);
        command.env("MGM_DRIVER", scratch.path()).env("MGM_FAULTS", u8::from(faults).to_string());
        command.arg(format!("-artifact_prefix={}/", scratch.path().display()));
        command.arg(format!("-max_total_time={LIMIT_SECONDS}"));
        command
    };

    println!("| Defect | Median, s | Slowest, s | Found as |\n|---|---|---|---|");
    for defect in &defects::DEFECTS {
        fs::write(scratch.path().join("mthca_mcg.c"), defect.apply(&source))?;
        measure(defect.name, fuzzer(defect.needs_faults).env("MGM_BASELINE", linux))?;
    }
    fs::write(scratch.path().join("mthca_mcg.c"), source)?;
    measure("self-linked entry", fuzzer(true).env("MGM_ALLOW", errors_except("chain-cycle")))?;
    let others = errors_except("promisc-ineffective");
    measure("mlx4's moved entry", fuzzer(false).env("MGM_DRIVER", mlx4).env("MGM_ALLOW", others))
}

/// Other findings would come first, and end the run.
fn errors_except(sought: &str) -> String {
    let others = Rule::all().filter(|it| it.severity() == Severity::Error && it.id() != sought);
    others.map(Rule::id).collect::<Vec<_>>().join(",")
}

/// Prints a row of the table. A run that finds nothing counts as infinite.
fn measure(name: &str, fuzzer: &mut Command) -> Result<()> {
    let (mut times, mut rules) = (Vec::new(), Vec::new());
    for seed in 1..=RUNS {
        // The last of several `-seed` flags counts.
        let output = fuzzer.arg(format!("-seed={seed}")).output()?;
        let text = String::from_utf8_lossy(&output.stderr);
        let word_after = |start| {
            text.lines().find_map(|line| line.strip_prefix(start)?.split([' ', ':']).next())
        };
        let seconds: f64 = word_after("mgm: ").ok_or(text.to_string())?.parse()?;
        let rule = word_after("# ");
        times.push(if rule.is_some() { seconds } else { f64::INFINITY });
        rules.extend(rule.map(|rule| format!("`{rule}`")));
    }
    times.sort_by(f64::total_cmp);
    rules.sort();
    rules.dedup();
    let (median, slowest) = (times[times.len() / 2], times[times.len() - 1]);
    println!("| {name} | {median:.2} | {slowest:.2} | {} |", rules.join(", "));
    Ok(())
}
