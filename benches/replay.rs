//! How fast `mgm replay` reads, with `grep` over the same file as the yardstick.
//!
//! The files are made afresh under the target folder, and need 1.3 GB.
//! Run it with `--profile release`: the profile for benchmarks optimises more than users get.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use tempfile::NamedTempFile;

const NOISE: [&str; 8] = [
    "sshd[2211]: Accepted publickey for deploy from 192.0.2.17 port 50022 ssh2: ED25519 SHA256:n0tAReAlKey",
    "systemd[1]: Started Session 4711 of user deploy.",
    "kernel: EXT4-fs (sda1): mounted filesystem with ordered data mode. Quota mode: none.",
    "CRON[9090]: (root) CMD (command -v debian-sa1 > /dev/null && debian-sa1 1 1)",
    "slurmd[1402]: launch task StepId=88213.0 request from UID:1007 GID:1007 HOST:192.0.2.4 PORT:41872",
    "kernel: audit: type=1400 audit(1700000000.123:42): apparmor=\"STATUS\" operation=\"profile_load\"",
    "postfix/smtp[771]: 4F2A1C0: to=<ops@example.org>, relay=mail.example.org[192.0.2.25]:25, status=sent",
    "chronyd[640]: Selected source 192.0.2.123 (time.example.org)",
];

fn stamp(nth: u64) -> String {
    format!(
        "Dec 25 {:02}:{:02}:{:02} node{}",
        nth / 3600 % 24,
        nth / 60 % 60,
        nth % 60,
        nth / 4000 % 8
    )
}

/// The nth line of the lives of 512 groups: each is joined, attached, used and left, over and over.
fn relevant(nth: u64) -> String {
    let group = format!("ff12:401b:ffff:0000:0000:0000:0001:{:04x}", nth / 4 % 512);
    let message = match nth % 4 {
        0 => format!("joining MGID {group}"),
        1 => format!("join completion for {group} (status 0)"),
        2 => format!("MGID {group} AV ffff88081063ea80, LID 0xc004, SL 0"),
        _ => format!("leaving MGID {group}"),
    };
    format!("{} kernel: [{:6}.{:06}] ib0: {message}\n", stamp(nth), nth / 1000, nth % 1000)
}

fn file_of(lines: impl Iterator<Item = String>) -> NamedTempFile {
    let file = NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).expect("a scratch file");
    let mut writer = BufWriter::new(File::create(&file).expect("it was just made"));
    lines.for_each(|line| writer.write_all(line.as_bytes()).expect("the disk has room"));
    writer.flush().expect("the disk has room");
    file
}

/// 1 GB, of which one line in a thousand is relevant.
fn syslog() -> NamedTempFile {
    let line = |nth: u64| match nth % 1000 {
        0 => relevant(nth / 1000),
        _ => format!("{} {}\n", stamp(nth), NOISE[(nth * nth / 7 % 8) as usize]),
    };
    let mut size = 0;
    file_of((0..).map(line).take_while(|line| {
        size += line.len();
        size <= 1_000_000_000
    }))
}

fn dense() -> NamedTempFile {
    file_of((0..1_000_000).map(relevant))
}

/// 100 MB with no line end.
fn one_line() -> NamedTempFile {
    file_of((0..800_000).map(|nth| relevant(nth).replace('\n', "        ")))
}

/// Failed attaches, each on an interface of its own that is then renamed.
fn renamed(count: u64) -> NamedTempFile {
    file_of((0..count).map(|nth| {
        format!(
            "ib{nth}: failed to attach to multicast group, ret = -12\nibp{nth}: renamed from ib{nth}\n"
        )
    }))
}

/// The output is captured, since grep stops at the first match when it writes to /dev/null.
fn run(command: &mut Command, log: &Path) {
    let output = command.arg(log).env("LC_ALL", "C.UTF-8").output().expect("it starts");
    assert!(output.status.code().is_some_and(|code| code < 2), "{output:?}");
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let makers: [(_, fn() -> _); 5] = [
        ("syslog", syslog),
        ("dense", dense),
        ("one-line", one_line),
        ("renamed-20000", || renamed(20_000)),
        ("renamed-200000", || renamed(200_000)),
    ];
    for (name, make) in makers {
        let log = std::cell::LazyCell::new(make);
        let mut benches = criterion.benchmark_group(format!("replay/{name}"));
        benches.sample_size(10).sampling_mode(SamplingMode::Flat);
        benches.warm_up_time(Duration::from_millis(100));
        benches.bench_function("mgm", |bencher| {
            let path = log.path();
            bencher.iter(|| run(Command::new(env!("CARGO_BIN_EXE_mgm")).arg("replay"), path));
        });
        benches.bench_function("grep", |bencher| {
            let (path, pattern) = (log.path(), "mthca|mlx4|MGID|multicast");
            bencher.iter(|| run(Command::new("grep").args(["-cE", pattern]), path));
        });
    }
    criterion.final_summary();
}
