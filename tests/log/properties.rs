//! What may never change a verdict, over all fixtures.

use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::carriers::{LOGGERS, carried, stamped, wraps};
use crate::common::{Ran, mgm};
use crate::{BROADCAST, Scratch, items, replay, rows, seeded};

/// Every log in the repository whose lines are as the kernel or a program printed them.
fn fixtures() -> impl Strategy<Value = String> {
    let files = ["tests/fixtures/logs", "examples"].map(|it| fs::read_dir(it).unwrap());
    let mut paths: Vec<_> = files.into_iter().flatten().map(|it| it.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == "log" || it == "dmesg"));
    paths.sort();
    let bare = |line: &str| match line.split_once("] ").filter(|_| line.starts_with('[')) {
        Some((_, message)) => format!("{message}\n"),
        None => format!("{line}\n"),
    };
    let read = |path| fs::read_to_string(path).unwrap().lines().map(bare).collect::<String>();
    let mut logs: Vec<_> = paths.iter().map(read).collect();
    // A trace with a wrong value, and one that never ends.
    let trace = read(&"examples/two-qps-one-gid.dmesg".into());
    logs.push(trace.replace("80000407", "00000407"));
    logs.push(trace.trim_end().rsplit_once('\n').unwrap().0.to_owned() + "\n");
    select(logs)
}

/// The exit status, the verdict, and each rule that is broken.
fn verdict(ran: &Ran) -> (i32, String, Vec<String>) {
    let mut broken = rows(ran, "findings", &["severity", "rule", "layer"]);
    broken.sort();
    broken.dedup();
    (ran.status, ran.json()["verdict"].as_str().unwrap().into(), broken)
}

fn syslog(host: &str, second: usize, line: &str) -> String {
    format!("Mar  3 10:{:02}:{:02} {host} kernel: {line}\n", second / 60, second % 60)
}

const JOURNALS: usize = 6;

/// The nth line of a host in one of `journalctl`'s formats with named fields.
pub fn journal(format: usize, host: &str, nth: usize, line: &str) -> String {
    let time = 1_770_000_000_000_000 + 1000 * nth;
    let fields =
        [("__REALTIME_TIMESTAMP", &*time.to_string()), ("MESSAGE", line), ("_HOSTNAME", host)]
            .map(|(name, value)| (name, value.to_owned()));
    let each = |field: &dyn Fn(&str, &str) -> String| {
        Vec::from_iter(fields.iter().map(|it| field(it.0, &it.1)))
    };
    let json = each(&|name, value| format!("\"{name}\":{}", serde_json::json!(value)));
    match format {
        0 => each(&|name, value| format!("{name}={value}\n")).concat() + "_PID=0\n\n",
        1 => {
            let heading =
                format!("Mon 2026-02-02 03:40:00.{:06} CET [s=1;i={nth:x}]\n", 1000 * nth);
            heading
                + "    PRIORITY=4\n"
                + &each(&|name, it| format!("    {name}={it}\n"))[1..].concat()
        }
        2 => format!("{{{}}}\n", json.join(",")),
        3 => format!("{{\n\t{}\n}}\n", json.join(",\n\t").replace("\":\"", "\" : \"")),
        4 => format!("data: {{{}}}\n\n", json.join(",")),
        _ => format!("\x1e{{{}}}\n", json.join(",")),
    }
}

/// A line in each form that names its host.
fn on_host(form: usize, host: &str, nth: usize, line: &str) -> String {
    match form.checked_sub(JOURNALS) {
        None => journal(form, host, nth, line),
        Some(0) => syslog(host, nth, line),
        Some(1) => format!("{host}: [{:5}.000000] {line}\n", 100 + nth),
        Some(2) => format!("[{:5}.000000] {host} kernel: {line}\n", 100 + nth),
        Some(3) => format!("----------------\n{host}\n----------------\n{line}\n"),
        Some(4) => format!("==> {host}.log <==\n{line}\n"),
        _ => format!("me@desk:~$ ssh root@{host} dmesg\n{line}\n"),
    }
}

const NOISE: [&str; 4] = [
    "sshd[411]: error: Connection failed for root from 192.0.2.7",
    "kernel: EXT4-fs (sda1): mounted filesystem with ordered data mode",
    "systemd[1]: Started Session 7 of user zoë.",
    "kernel: e1000e 0000:00:19.0 eth0: NIC Link is Up",
];

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn no_logger_or_mailer_changes_a_verdict(
        log in fixtures(),
        logger in 0..LOGGERS,
        wrap in wraps(),
        quote in select(&["", "> ", "> > "]),
    ) {
        let other = replay(carried(&log, logger, wrap, quote, "\n"), &[]);
        prop_assert_eq!(verdict(&other), verdict(&replay(&log, &[])), "{}", other.stdout);
    }

    #[test]
    fn no_journal_or_editor_changes_a_verdict(
        log in fixtures(),
        form in 0..JOURNALS + 6,
        end in select(&["\n", "\r\n", "\r"]),
        space in select(&[" ", "\u{a0}"]),
        encoding in 0..4,
    ) {
        let lines = log.lines().enumerate().map(|(nth, line)| on_host(form, "n1", nth, line));
        let text = lines.collect::<String>().replace('\n', end).replace(' ', space);
        let bytes: Vec<u8> = match encoding {
            0 => text.into(),
            1 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
            2 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        };
        prop_assert_eq!(verdict(&replay(bytes, &[])), verdict(&replay(&log, &[])));
    }

    #[test]
    fn no_padding_changes_a_verdict(
        log in fixtures(),
        logger in select(&[0, 1, 7, 9]),
        counts in prop::collection::vec(prop_oneof![20 => 0..3usize, 5 => 300..400usize, 1 => Just(6000)], 32),
    ) {
        let padded = log.lines().enumerate().map(|(nth, line)| {
            let noise = (0..counts[nth % 32]).map(|it| match logger {
                1 => stamped(1, nth, NOISE[it % 4]) + "\n",
                _ => format!("Dec  5 14:31:56 node7 {}\n", NOISE[it % 4]),
            });
            noise.collect::<String>() + &stamped(logger, nth, line) + "\n"
        });
        prop_assert_eq!(verdict(&replay(padded.collect::<String>(), &[])), verdict(&replay(&log, &[])));
    }

    #[test]
    fn no_split_into_files_changes_a_verdict(log in fixtures(), cuts: [Index; 2], turn in 0..6usize) {
        let lines = Vec::from_iter(log.lines().enumerate().map(|(nth, line)| syslog("n1", nth, line)));
        let mut cuts = cuts.map(|cut| cut.index(lines.len()));
        cuts.sort();
        let scratch = Scratch::new();
        let parts = [("syslog.2", 0..cuts[0]), ("syslog.1", cuts[0]..cuts[1]), ("syslog", cuts[1]..lines.len())];
        let mut files = parts.map(|(name, part)| scratch.write(name, lines[part].concat()));
        files.rotate_left(turn % 3);
        files[..1 + turn / 3].reverse();
        let split = mgm(&["replay", "--json", &files[0], &files[1], &files[2]]);
        prop_assert_eq!(verdict(&split), verdict(&replay(&log, &[])));
    }

    #[test]
    fn another_hosts_healthy_lines_never_improve_a_verdict(log in fixtures(), form in 0..JOURNALS + 8) {
        // The other host succeeds with each interface and group that the first one names.
        let clean = replay(&log, &[]);
        let groups = rows(&clean, "events", &["gid"]).into_iter().chain([BROADCAST.into()]);
        let groups = Vec::from_iter(groups.filter(|group| !group.is_empty()));
        let healthy = ["ib0", "ib2", "storage0"].into_iter().flat_map(|name| {
            groups.iter().map(move |it| format!("{name}: MGID {it} AV 0, LID 0xc001, SL 0"))
        });
        let healthy = healthy.chain(["mgm-trace/1 end-attach dev=x qpn=0x407 gid=ff12::1 err=0;".into()]);
        let own = Vec::from_iter(log.lines().map(|line| ("n1", line.to_owned())));
        let both = own.iter().cloned().chain(healthy.map(|line| ("n2", line)));
        let scratch = Scratch::new();
        let ran = match form.checked_sub(JOURNALS + 6) {
            None => replay(String::from_iter(both.enumerate().map(|(nth, it)| on_host(form, it.0, nth, &it.1))), &[]),
            // Nothing but the files tells the two apart.
            Some(logger) => {
                let lines = Vec::from_iter(both.enumerate().map(|(nth, it)| stamped(logger, nth, &it.1) + "\n"));
                let (first, second) = lines.split_at(own.len());
                mgm(&["replay", "--json", &scratch.write("a", first.concat()), &scratch.write("b", second.concat())])
            }
        };
        let (before, after) = (verdict(&clean), verdict(&ran));
        prop_assert!(after.0 >= before.0 && before.2.iter().all(|it| after.2.contains(it)), "{after:?}");
    }

    #[test]
    fn a_log_that_is_cut_short_is_not_called_right_for_what_was_cut(log in fixtures(), cut: Index) {
        let kept = &log[..cut.index(log.len())];
        let ran = replay(kept, &[]);
        let verdict = if ran.status == 2 { String::new() } else { verdict(&ran).1 };
        let count = |words: &[&str]| words.iter().map(|it| kept.matches(it).count()).sum::<usize>();
        if verdict == "table-right" {
            prop_assert_eq!(count(&["qp_num", "1 attach"]), count(&["(BE)", "a0a err=0;"]), "{}", kept);
            prop_assert!(kept.trim_end_matches(['m', '\n']).ends_with([')', ';']), "{kept}");
            prop_assert!(items(&ran, "events").iter().all(|event| event["errno"] == 0));
        }
        if verdict == "joins-work" {
            let last = kept.lines().last().unwrap();
            prop_assert!(!last.contains("fail") && !last.contains("joining MGID"), "{kept}");
            prop_assert!(count(&["becomes ready", "(status 0)", "joined dgid"]) > 0, "{kept}");
        }
    }
}
