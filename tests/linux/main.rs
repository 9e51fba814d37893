//! Linux's own driver under `mgm check`. `scripts/fetch-linux.sh` fetches it.

#[path = "../common/mod.rs"]
mod common;
mod defects;
mod deferred;
mod differential;
mod kernel_api;
mod machines;
mod mlx4;
mod mlx4_differential;
mod mlx4_edits;
mod newest;
mod outside_mlx4;
mod outside_mthca;
mod patches;
mod repairs;
mod rewrites;
mod series;
mod standings;
mod states;
mod trees;
mod twins;
mod verdicts;

use std::fs;
use std::path::{Path, PathBuf};

use common::mgm;
use defects::{DEFECTS, each, edited, nth};
use serde_json::Value;
use tempfile::TempDir;

const TREE: &str = "target/linux/6.12";

fn stock(name: &str) -> String {
    let path = Path::new(TREE).join("drivers/infiniband/hw/mthca").join(name);
    fs::read_to_string(path).expect("run scripts/fetch-linux.sh first")
}

/// A folder that holds a driver's files.
struct Patched(TempDir);

impl Patched {
    fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn alone(source: &str) -> Self {
        Self::empty().with("mthca_mcg.c", source)
    }

    fn with(self, name: &str, text: &str) -> Self {
        fs::write(self.file(name), text).unwrap();
        self
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }
}

fn finding<'a>(report: &'a Value, rule: &str) -> &'a Value {
    let mut findings = report["findings"].as_array().unwrap().iter();
    let found = findings.find(|it| it["rule"] == rule && it["severity"] == "error");
    found.unwrap_or_else(|| panic!("no {rule} in {report:#}"))
}

fn run(scenario: &str, driver: &str) -> common::Ran {
    common::mgm_with_input(&["run", "-", "--json", "--driver", driver], scenario)
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn stock_linux_passes() {
    for tree in ["target/linux/6.1", TREE] {
        mgm(&["check", tree]).exits(0).says("mthca_allocator.c").says("passed: no findings");
    }
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn each_2005_defect_has_a_short_reproducer_that_stock_linux_passes() {
    for defect in &DEFECTS {
        let driver = Patched::alone(&defect.apply(&stock("mthca_mcg.c")));
        let faults: &[&str] =
            if defect.needs_faults { &["--faults", "--baseline", TREE] } else { &[] };
        let report = mgm(&[&["check", driver.path(), "--json"], faults].concat()).exits(1).json();
        let scenario = finding(&report, defect.rule)["scenario"].as_str().unwrap();
        let calls = scenario
            .lines()
            .filter(|line| line.starts_with("attach") || line.starts_with("detach"));
        assert!(calls.count() <= 6 && !scenario.contains("\naudit"), "{}: {scenario}", defect.name);
        assert!(scenario.contains(" at mthca_mcg.c:"), "{scenario}");
        assert!(run(scenario, driver.path()).exits(1).rules().contains(&defect.rule.to_owned()));
        run(scenario, TREE).exits(0);
    }
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn faults_expose_the_latent_defects_and_a_baseline_forgives_them() {
    let report = mgm(&["check", TREE, "--faults", "--json"]).exits(1).json();
    for rule in [
        "empty-group",
        "leaked-index",
        "chain-cycle",
        "failed-attach-took-effect",
        "failed-detach-took-effect",
    ] {
        let scenario = finding(&report, rule)["scenario"].as_str().unwrap();
        assert!(
            run(scenario, "reference").exits(1).rules().contains(&rule.to_owned()),
            "{scenario}"
        );
    }
    let same = mgm(&["check", "target/linux/6.1", "--faults", "--baseline", TREE, "--json"])
        .exits(0)
        .json();
    assert!(same["findings"].as_array().unwrap().iter().all(|it| it["standing"] == "unchanged"));
    mgm(&["check", "hardened", "--faults"]).exits(0).says("no findings");
    mgm(&["check", "hardened", "--faults", "--baseline", TREE]).exits(0).says("fixed");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn misconduct_is_a_finding() {
    const LOCK: &str = "mutex_lock(&dev->mcg_table.mutex);";
    for (rule, edit) in [
        ("command-without-lock", nth(1, LOCK, "")),
        (
            "command-without-lock",
            each(
                "\tif (i != 1)",
                "\tmutex_unlock(&dev->mcg_table.mutex); mutex_lock(&dev->mcg_table.mutex); if (i != 1)",
            ),
        ),
        (
            "command-without-lock",
            each(
                "\tif (!link)",
                "mutex_unlock(&dev->mcg_table.mutex); mutex_lock(&dev->mcg_table.mutex); if (!link)",
            ),
        ),
        (
            "member-lost",
            each(
                "memcmp(mgm->gid, gid, 16)",
                "(*(u64 *)mgm->gid ^ *(u64 *)gid ^ *(u64 *)(mgm->gid + 8) ^ *(u64 *)(gid + 8))",
            ),
        ),
        ("lock-held-on-return", nth(0, "mutex_unlock(", "(void)(")),
        ("lock-misuse", each("mutex_init(", "(void)(")),
        ("driver-crash", nth(0, "i < MTHCA_QP_PER_MGM", "i <= MTHCA_QP_PER_MGM")),
        ("driver-crash", each("link = 1;", "*(volatile int *)0 = 1;")),
        ("driver-bug", each("link = 1;", "BUG();")),
        ("driver-hang", each("link = 1;", "for (;;);")),
        ("runaway-walk", each("*index = be32_to_cpu(", "err = 0 & be32_to_cpu(")),
        ("memory-misuse", each("memcpy(mgid, gid, 16);", "mthca_free_mailbox(dev, mailbox);")),
        (
            "transient-loss",
            each(
                "mgm->qp[loc]   =",
                "hash = i; i = mgm->qp[0]; mgm->qp[0] = 0; mthca_WRITE_MGM(dev, index, mailbox); mgm->qp[0] = i; i = hash; mgm->qp[loc] =",
            ),
        ),
    ] {
        let driver = Patched::alone(&edited(&stock("mthca_mcg.c"), &[edit]));
        let report = mgm(&["check", driver.path(), "--json"]).exits(1).json();
        let scenario = finding(&report, rule)["scenario"].as_str().unwrap();
        assert!(
            run(scenario, driver.path()).exits(1).rules().contains(&rule.to_owned()),
            "{scenario}"
        );
    }
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn the_files_beside_the_driver_are_used() {
    let beside = |header: &str, allocator: &str| {
        let driver = Patched::alone(&stock("mthca_mcg.c"));
        driver.with("mthca_dev.h", header).with("mthca_allocator.c", allocator)
    };
    let (header, allocator) = (stock("mthca_dev.h"), stock("mthca_allocator.c"));

    let small = beside(
        &edited(&header, &[each("MTHCA_MGM_ENTRY_SIZE  = 0x100", "MTHCA_MGM_ENTRY_SIZE = 0x40")]),
        &allocator,
    );
    mgm(&["check", small.path(), "--depth", "2"]).exits(0).says("64 bytes, 8 QPs");
    mgm(&["check", small.path(), "--depth", "2", "--entry-size", "128"]).exits(0).says("24 QPs");

    let short = beside(&edited(&header, &[each("/ 16 - 2)", "/ 16 - 3)")]), &allocator);
    mgm(&["check", short.path(), "--depth", "2"]).exits(1);
    let leaky = beside(&header, &edited(&allocator, &[each("__clear_bit(", "(void)(")]));
    mgm(&["check", leaky.path()]).exits(1).says("leaked-index");
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn the_trace_header_prints_what_replays_clean() {
    let include =
        each("#include \"mthca_cmd.h\"", "#include \"mthca_cmd.h\"\n#include \"mgm_trace.h\"");
    let traced = edited(&stock("mthca_mcg.c"), &[include]);
    for source in [rewrites::as_in_2006(&traced), traced] {
        let driver = Patched::alone(&source);
        let [log, ran, replayed] =
            ["dmesg", "ran", "replayed"].map(|name| driver.file(name).display().to_string());
        for example in ["two-qps", "collision-chain", "full-group"] {
            let scenario = format!("examples/{example}.mgm");
            mgm(&["run", &scenario, "--driver", driver.path(), "--dmesg", &log, "--image", &ran])
                .exits(0);
            mgm(&["replay", &log, "--from-reset", "--image", &replayed]).exits(0);
            assert!(fs::read(&ran).unwrap() == fs::read(&replayed).unwrap(), "{example}");
        }
    }
}

#[test]
#[ignore = "needs Linux's source: scripts/fetch-linux.sh"]
fn a_helper_is_taken_from_a_file_that_needs_the_whole_kernel() {
    let calling =
        each("mgid = mailbox->buf;", "u8 *bytes_of(void *); mgid = bytes_of(mailbox->buf);");
    let main = stock("mthca_main.c") + "u8 *bytes_of(void *buffer)\n{\n\treturn buffer;\n}\n";
    let mut driver = Patched::alone(&edited(&stock("mthca_mcg.c"), &[calling]));
    for file in fs::read_dir(Path::new(TREE).join("drivers/infiniband/hw/mthca")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        if name.ends_with(".h") {
            driver = driver.with(&name, &stock(&name));
        }
    }
    let driver = driver.with("mthca_main.c", &main);
    mgm(&["check", driver.path(), "--depth", "2"]).exits(0).says("bytes_of from mthca_main.c");
}
