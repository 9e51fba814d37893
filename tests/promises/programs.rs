//! The first promise: a program written against the release keeps working.

use regex::Regex;

use crate::compare::Promised;
use crate::release::{Release, Version};

/// A better search may find another reproducer for a rule.
const VERDICT: Promised = Promised::Only(&["schema", "rule", "severity", "standing", "entry_size"]);

pub const MLX4: &str = "6.12/drivers/net/ethernet/mellanox/mlx4/mcg.c";

pub fn keep_working(release: &mut Release) {
    commands_and_flags(release, "");
    release.compare("rules", Promised::Values);
    for address in ["ff12:401b:ffff::1", "224.0.0.1", "ff02::1 --pkey 0x8001", "01:00:5e:00:00:01"]
    {
        release.compare(&format!("gid {address}"), Promised::Values);
    }
    for mistake in ["run absent", "run Cargo.toml", "check Cargo.toml", "gid 1", "rules x", "x"] {
        release.run_both(mistake);
    }
    checks(release);
    shared_objects(release);
    if release.version >= Version::Second {
        release.compare("check connectx --faults --depth 2", VERDICT);
        release.compare(&format!("check {MLX4} --depth 4"), VERDICT);
        release.compare("check 6.12 --faults --depth 3", VERDICT);
        release
            .compare("hash examples/made-up.pins --predict ff12:401b:ffff::7f", Promised::Values);
    }
}

/// Every command and flag in the release's help is still there, and takes a value if it did.
fn commands_and_flags(release: &mut Release, command: &str) {
    let flag = Regex::new(r"(?m)^ {2,6}(?:(-\w), )?(--?[\w-]+)( <)?").unwrap();
    let flags = |help: &str| -> Vec<String> {
        let spellings = |found: regex::Captures<'_>| {
            let value = if found.get(3).is_some() { " VALUE" } else { "" };
            [1, 2].map(|group| found.get(group).map(|name| format!("{}{value}", name.as_str())))
        };
        flag.captures_iter(help).flat_map(spellings).flatten().collect()
    };
    let [old, new] = release.run_both(&format!("{command} --help"));
    let (old_flags, new_flags) = (flags(&old), flags(&new));
    assert!(old_flags.contains(&"--help".to_owned()), "{old}");
    for flag in old_flags.iter().filter(|flag| !new_flags.contains(flag)) {
        release.note(command, format_args!("{flag} is gone"));
    }
    if command.is_empty() {
        let listed = old.split("Commands:\n").nth(1).unwrap().lines();
        let names = listed.map_while(|line| line.split_whitespace().next());
        names.filter(|&name| name != "help").for_each(|name| commands_and_flags(release, name));
    }
}

/// The release's example driver after an edit.
pub fn edited_example(release: &Release, name: &str, from: &str, to: &str) -> String {
    let source = release.read("examples/driver.c");
    assert!(source.contains(from), "no {from:?}");
    release.write(name, source.replacen(from, to, 1))
}

pub fn wrong_shift(release: &Release) -> String {
    edited_example(release, "wrong-shift.c", "index << 6", "index << 5")
}

/// The release's drivers compile against this tree's header and shim, and get their verdicts.
fn checks(release: &mut Release) {
    let wrong = wrong_shift(release);
    for arguments in [
        "reference --faults",
        "hardened --faults --entry-size 64 --seed 7",
        "examples/driver.c",
        "tests/check/heads_only.c --allow attach-refused",
        "tests/check/heads_only.c -I include",
        &format!("{wrong} --baseline examples/driver.c"),
        &format!("examples/driver.c --baseline {wrong}"),
    ] {
        release.compare(&format!("check {arguments} --depth 3"), VERDICT);
    }
    release.compare(&format!("triage fuzz/seeds/attach_detach --driver {wrong}"), VERDICT);
}

/// Libraries built on the release's header.
fn shared_objects(release: &mut Release) {
    // A loader that read past the released struct would meet these bytes.
    let padded = release.read("examples/driver.c").replace(
        "const struct mgm_driver mgm_driver = {",
        "const struct { struct mgm_driver released; uint64_t behind[32]; } mgm_driver_padded \
         __asm__(\"mgm_driver\") = { .behind = { [0 ... 31] = 0x0101010101010101 }, .released = {",
    );
    let padded = release.write("padded.c", padded.replace("cleanup,\n};", "cleanup,\n} };"));
    let declaration = ".init = init, .entry_size = 64, .max_overflow_entries = 1,";
    let overstepping = edited_example(release, "declaring.c", ".init = init,", declaration);
    for source in [padded, overstepping, wrong_shift(release)] {
        let built = release.run("cc", &format!("-shared -fPIC -Iinclude {source} -o {source}.so"));
        assert!(built.status.success(), "{built:?}");
        release.compare(&format!("check {source}.so --depth 3"), VERDICT);
    }
    release.compare("run examples/collision-chain.mgm --driver padded.c.so", Promised::Values);
}
