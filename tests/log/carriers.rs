//! The same log, however it was carried.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use proptest::prelude::*;

use crate::common::{mgm, mgm_with_input};
use crate::printk::TRACE;
use crate::round_trip::scenarios;
use crate::{BROADCAST, MTHCA, Scratch, events, findings, replay, rows, seeded};

const MIXED: &str = include_str!("../fixtures/logs/synthetic-mixed.log");

pub const LOGGERS: usize = 10;

/// The nth line as one of the loggers prints it.
pub fn stamped(logger: usize, nth: usize, line: &str) -> String {
    let (seconds, micros) = (100 + nth / 7, nth % 7 * 1001);
    match logger {
        0 => line.to_owned(),
        1 => format!("[{seconds:5}.{micros:06}] {line}"),
        2 => format!("[Fri Dec 25 12:00:59 2026] {line}"),
        3 => format!("kern  :warn  : [{seconds:5}.{micros:06}] {line}"),
        4 => format!("<4>[{seconds:5}.{micros:06}][  T{nth}] {line}"),
        5 => format!(
            "\x1b[32m[{seconds:5}.{micros:06}] \x1b[0m\x1b[33m{}\x1b[0m",
            line.replacen(": ", ": \x1b[0m\x1b[1m", 1)
        ),
        6 => format!("4,{},{seconds}{micros:06},-;{line}", 900 + nth),
        7 => format!("Dec  5 14:31:56 node7 kernel: {line}"),
        8 => format!("Feb 15 14:31:56 node7.example.org kernel: [{seconds:5}.{micros:06}] {line}"),
        _ => format!("2026-12-25T14:31:56.{micros:06}+01:00 node7 kernel: {line}"),
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Wrap {
    None,
    /// Each line is cut every so many characters.
    Fold(usize),
    /// Each line is cut once, at a place that moves from line to line.
    Cut(usize),
    /// Words are filled to a width, line by line or across lines.
    Words(usize, bool),
    Flatten,
}

fn wrapped(lines: Vec<String>, wrap: Wrap) -> Vec<String> {
    let fill = |text: &str, width: usize| {
        let mut filled = vec![String::new()];
        for word in text.split(' ') {
            match filled.last_mut().filter(|line| line.len() + word.len() < width) {
                Some(line) => *line = format!("{line} {word}"),
                None => filled.push(word.to_owned()),
            }
        }
        filled
    };
    let each = |cut: &dyn Fn(usize, &str) -> Vec<String>| {
        lines.iter().enumerate().flat_map(|(nth, line)| cut(nth, line)).collect()
    };
    match wrap {
        Wrap::None => lines,
        Wrap::Fold(width) => each(&|_, line| {
            line.as_bytes().chunks(width).map(|it| String::from_utf8_lossy(it).into()).collect()
        }),
        Wrap::Cut(step) => each(&|nth, line| {
            let (start, rest) = line.split_at((nth + 1) * step % (line.len() + 1));
            vec![start.into(), rest.into()]
        }),
        Wrap::Words(width, false) => each(&|_, line| fill(line, width)),
        Wrap::Words(width, true) => fill(&lines.join(" "), width),
        Wrap::Flatten => vec![lines.join(" ")],
    }
}

pub fn wraps() -> impl Strategy<Value = Wrap> {
    prop_oneof![
        Just(Wrap::None),
        (20..100usize).prop_map(Wrap::Fold),
        (1..200usize).prop_map(Wrap::Cut),
        (30..100usize, prop::bool::ANY).prop_map(|(width, across)| Wrap::Words(width, across)),
        Just(Wrap::Flatten),
    ]
}

pub fn carried(log: &str, logger: usize, wrap: Wrap, quote: &str, end: &str) -> String {
    // No mail holds colours, so nothing cuts one in two.
    let wrap = if logger == 5 { Wrap::None } else { wrap };
    let lines = log.lines().enumerate().map(|(nth, line)| stamped(logger, nth, line));
    let quoted =
        wrapped(lines.collect(), wrap).into_iter().map(|line| format!("{quote}{line}{end}"));
    format!("On Monday, you wrote:{end}{}{end}Does this matter?{end}", quoted.collect::<String>())
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn prefixes_quoting_and_rewrapping_change_no_event(
        scenario in prop::option::weighted(0.3, scenarios(true)),
        logger in 0..LOGGERS,
        wrap in wraps(),
        quote in prop::sample::select(&["", "> ", ">>> ", "> > ", " | ", "&gt; "]),
        end in prop::sample::select(&["\n", "\r\n", "\r\r\n", "\n\n"]),
    ) {
        let log = scenario.map_or(MIXED.to_owned(), |it| Scratch::new().dmesg_of(&it, &[]).0);
        let (clean, other) = (replay(&log, &[]), replay(carried(&log, logger, wrap, quote, end), &[]));
        prop_assert_eq!(events(&other), events(&clean));
        prop_assert_eq!(other.status, clean.status);
        prop_assert_eq!(rows(&other, "groups", &["gid", "received"]), rows(&clean, "groups", &["gid", "received"]));
    }
}

#[test]
fn files_as_editors_save_them_read_the_same() {
    let utf16 =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let clean = replay(MIXED, &[]);
    let variants: [Vec<u8>; 7] = [
        MIXED.replace('-', "\u{2013}").replace('\'', "\u{2019}").into(),
        format!("\u{feff}{}", MIXED.replace('\n', "\r\n")).into(),
        utf16(&MIXED.replace('\n', "\r\n")),
        MIXED.to_uppercase().into(),
        MIXED.replace(' ', "\u{a0}").into(),
        MIXED.replace(' ', "\t").into(),
        MIXED
            .bytes()
            .flat_map(|byte| if byte == b':' { vec![0, byte, 0xfe] } else { vec![byte] })
            .collect(),
    ];
    for variant in variants {
        // A line that was not understood is quoted in its own case.
        assert_eq!(replay(variant, &[]).stdout.to_lowercase(), clean.stdout.to_lowercase());
    }
    assert_eq!(events(&replay(MIXED.replace('\n', "\r"), &[])), events(&clean));
}

#[test]
fn quoted_printable_is_decoded() {
    let mail = "> ib0: failed to attach to multi=\n> cast group, ret =3D -1=\n2\n>=20\n";
    assert_eq!(events(&replay(mail, &[])), ["attach-failed -12"]);
}

#[test]
fn source_code_patches_and_prose_yield_no_events() {
    let mail = format!(
        r#"Subject: Re: multicast join failed for {BROADCAST}, status -22
I think that the message No AMGM entries left is wrong, and ERR 1B11 too.
	mthca_err(dev, "No AMGM entries left\n");
	mthca_err(dev, "MGM at index %x is full.\n", index);
	printk("ib0: Port state change event\n");
	printk("mthca_multicast_attach qp_num %x gid %llx:%llx lid %x\n", qp, a, b, lid);
	ipoib_warn(priv, "multicast join failed for "
		   IPOIB_GID_FMT ", status %d\n",
	OSM_LOG(sa->p_log, OSM_LOG_ERROR, "ERR 1B12: "
> @@ -1,2 +1,3 @@
>   * ib0: joining MGID {BROADCAST}
> + * ib0: multicast join failed for {BROADCAST}, status -22
>   */
> ib1: leaving MGID {BROADCAST}
"#
    );
    let ran = replay(mail, &[]).exits(0);
    assert_eq!(rows(&ran, "events", &["line", "kind"]), ["14 leave"]);
    assert!(ran.rules().is_empty());
}

#[test]
fn a_damaged_line_is_reported_and_not_guessed_at() {
    for damaged in [
        format!("ib0: multicast join failed for {BROADCAST}, status"),
        format!("ib0: multicast join failed for {BROADCAST}, status -2z"),
        format!("ib0: multicast join failed for {BROADCAST}, status -1>"),
        format!("ib0: joining MGID {}", &BROADCAST[..37]),
        format!("ib0: MGID {} AV ffff8800, LID 0xc000, SL 0", BROADCAST.replace("401b", "4o1b")),
        "ib0: multicast join fai".to_owned(),
        format!("{MTHCA} QP 00040z not found in MGM"),
        "mthca_multicast_attach qp_num 4o8 gid \x1b]0;title\x07".to_owned(),
        "mgm-trace/2 init dev=card0;".to_owned(),
    ] {
        let ran = replay(format!("{TRACE}{damaged}\n"), &[]).exits(0);
        assert_eq!(events(&ran).len(), 2, "{damaged}");
        assert_eq!(rows(&ran, "findings", &["rule", "line"])[0], "unparsed-line 10", "{damaged}");
        assert!(ran.stderr.contains("line 10") && !ran.stderr.contains(['\x1b', '\x07']));
    }
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let log = TRACE.replace("80000407 (BE)", "00000407 (BE) \x1b]0;title\x07\u{9b}\u{202e}");
    let ran = mgm_with_input(&["replay", "-"], log).exits(1);
    assert!(!ran.stdout.contains(|c: char| c != '\n' && !(' '..='~').contains(&c)));
}

#[test]
fn a_gap_in_kmsg_is_a_loss() {
    let log = TRACE.replace("[1]", "[2]");
    let numbered = |gap: usize| -> String {
        let record =
            |(nth, line)| stamped(6, nth + gap * usize::from(nth > 4), line) + "\n SUBSYSTEM=pci\n";
        log.lines().enumerate().map(record).collect()
    };
    replay(numbered(0), &[]).exits(1);
    assert_eq!(replay(numbered(4), &[]).exits(0).rules(), ["lines-lost", "unseen-state"]);
}

#[test]
fn hosts_cards_and_boots_stay_apart() {
    let failed = format!("ib0: multicast join failed for {BROADCAST}, status -22");
    let joined = format!("ib0: join completion for {BROADCAST} (status 0)");
    for (first, second, status) in [
        ("May  1 10:00:00 a1 kernel: ", "May  1 10:00:01 a1 kernel: ", 0),
        ("May  1 10:00:00 a1 kernel: ", "May  1 10:00:01 b2 kernel: ", 1),
        ("node1: [ 5.000000] ", "node2: [ 6.000000] ", 1),
        ("[50.000000] ", "[ 9.000000] ", 1),
        ("[50.000000] ", "[49.999000] ", 0),
        ("", "-- Reboot --\n", 1),
        ("May  1 10:00:00 localhost kernel: ", "May  1 10:00:01 a1 kernel: ", 1),
        (
            "May  1 10:00:00 localhost kernel: ",
            "May  1 10:00:00 a1 systemd[1]: Hostname set to <a1>.\nMay  1 10:00:01 a1 kernel: ",
            0,
        ),
        ("", "[root@a1 ~]# dmesg\n", 1),
        ("Error: ", "", 0),
    ] {
        replay(format!("{first}{failed}\n{second}{joined}\n"), &[]).exits(status);
    }
    let on_card = |card| {
        TRACE.replace("mthca_multicast", &format!("ib_mthca 0000:0{card}:00.0: mthca_multicast"))
    };
    let ran = replay(on_card(1) + &on_card(2), &[]).exits(0);
    assert_eq!(rows(&ran, "groups", &["card"]), ["0000:01:00.0", "0000:02:00.0"]);
}

#[test]
fn each_way_of_naming_a_host_tells_two_apart() {
    let failed = format!("ib0: multicast join failed for {BROADCAST}, status -22");
    for carrier in [
        "WHO: [ 5.000000] TEXT",
        "WHO1: TEXT",
        "logs/WHO.dmesg:[ 5.000000] TEXT",
        "> WHO.dmesg:17:[ 5.000000] TEXT",
        "Sun 2024-03-03 10:00:11 CET WHO kernel: TEXT",
        "Mar  3 10:00:11 WHO [ 5.000000] TEXT",
        "<4>1 2024-03-03T10:00:11.003Z WHO kernel - - - TEXT",
        r#"{"MESSAGE":"TEXT","_HOSTNAME":"WHO"}"#,
        "---------------\nWHO (7)\n---------------\nTEXT",
        "[root@WHO ~]# dmesg | grep ib0\nTEXT",
        "> me@WHO:/tmp$ dmesg\n> TEXT",
    ] {
        let on = |host, text: &str| carrier.replace("WHO", host).replace("TEXT", text) + "\n";
        for (second, rule) in [("a", "recovered"), ("b", "broadcast-join-failed")] {
            let ran = replay(on("a", &failed) + &on(second, "ib0: link becomes ready"), &[]);
            assert_eq!(ran.rules(), [rule], "{carrier}");
        }
    }
}

#[test]
fn a_link_may_come_up_under_a_new_name_or_in_a_daemons_words() {
    let failed = format!("kernel: ib0: multicast join failed for {BROADCAST}, status -22");
    let renamed = "kernel: ib_mthca 0000:04:00.0 ibp4s0: renamed from ib0 (while UP)";
    for (later, status) in [
        (&[renamed, "kernel: ibp4s0: link becomes ready"][..], 0),
        (&[renamed, "kernel: ib0: link becomes ready"], 1),
        (&["systemd-networkd[9]: ib0: Gained carrier"], 0),
        (&["systemd-networkd[9]: eth0: Gained carrier"], 1),
        (
            &["NetworkManager[9]: <info>  [1709456415.1234] device (ib0): carrier: link connected"],
            0,
        ),
    ] {
        let lines = [failed.as_str()].into_iter().chain(later.iter().copied());
        let log: String = lines.map(|line| format!("Mar 03 10:00:11 node1 {line}\n")).collect();
        replay(log, &[]).exits(status);
    }
}

#[test]
fn a_log_that_runs_backwards_gets_a_warning() {
    let line = |time| format!("{time} node1 kernel: ib0: joining MGID {BROADCAST}\n");
    for (second, warns) in
        [("Mar 03 10:00:01", true), ("Mar 03 10:05:30", false), ("Mar 04 01:00:00", false)]
    {
        let ran = replay(line("Mar 03 10:05:31") + &line(second), &[]).exits(0);
        assert_eq!(ran.rules() == ["out-of-order"], warns, "{second}");
    }
}

#[test]
fn a_reply_that_quotes_a_trace_does_not_repeat_it() {
    let quoted: String = TRACE.lines().map(|line| format!("> {line}\n")).collect();
    let ran = replay(format!("{TRACE}\nOn Tuesday, you wrote:\n{quoted}"), &[]).exits(0);
    assert_eq!(events(&ran), events(&replay(TRACE, &[])));
}

#[test]
fn lines_that_syslog_dresses_differently_belong_to_their_host() {
    let on_host =
        |log: &str| -> String { log.lines().map(|line| stamped(7, 0, line) + "\n").collect() };
    let failed = format!("ib0: multicast join failed for {BROADCAST}, status -22");
    let ready = "IPv6: ADDRCONF(NETDEV_CHANGE): ib0: link becomes ready";
    let log = on_host(&format!("{failed}\nmessage repeated 2 times: [ {failed}]\n{ready}"));
    assert_eq!(replay(log, &[]).exits(0).rules(), ["recovered"]);

    let trace = on_host(TRACE);
    replay(trace.repeat(2), &[]).exits(1);
    for marker in
        ["-- Reboot --", "Dec  5 14:32:00 node7 systemd-journald[1]: Missed 9 kernel messages"]
    {
        replay(format!("{trace}{marker}\n{trace}"), &[]).exits(0);
    }
}

#[test]
fn no_line_of_a_long_file_is_lost() {
    let noise = "Dec  5 14:31:56 node7 sshd[411]: Accepted publickey for root from 192.0.2.7\n";
    let (mut log, mut expected) = (noise.repeat(60_000), Vec::new());
    let mut lines = 60_000;
    for round in 0..400 {
        log += &noise.repeat(round % 97);
        log += &format!(
            "Dec  5 14:31:57 node7 kernel: IB0: Multicast join\n failed for {BROADCAST},\n status -110\n"
        );
        expected.push((lines + round % 97 + 1).to_string());
        lines += round % 97 + 3;
    }
    let ran = replay(log, &[]);
    assert_eq!(rows(&ran, "events", &["line"]), expected);
    assert_eq!(findings(&ran), ["error broadcast-join-failed sa"]);
}

#[test]
fn a_lone_line_is_read_far_into_a_long_file_as_at_its_start() {
    let noise = "Dec  5 14:31:56 node7 sshd[411]: Accepted publickey for root from 192.0.2.7\n";
    let opensm = "Oct 17 09:31:38 461345 [67EC4700]";
    let lines = [
        "4    ib0             1     0     00ffffff0012401bffff00000000000000000001".to_owned(),
        format!("{opensm} 0x01 -> frob: ERR 9999: a new kind"),
        format!("{opensm} 0x02 -> drop_mgr_remove_port: Removed port with GUID:0x11 LID range"),
        format!("{opensm} 0x80 -> Exiting SM"),
    ];
    let spread = lines.join(&format!("\n{}", noise.repeat(100)));
    let at_start = findings(&replay(&spread, &[]));
    assert_eq!(at_start.len(), lines.len());
    let far = replay(noise.repeat(60_000) + &spread, &[]);
    assert_eq!(findings(&far), at_start);
    let mut numbers = rows(&far, "findings", &["line"]);
    numbers.sort();
    assert_eq!(numbers, ["60001", "60102", "60203", "60304"]);
}

#[test]
fn a_column_is_right_far_into_one_long_line() {
    let padding = 5 << 20;
    let flat = TRACE.replace("80000407", "00000407").replace('\n', " ");
    let column = padding + 1 + flat.find("00000407").unwrap() + 1;
    let ran = replay(format!("{} {flat}", "x".repeat(padding)), &[]).exits(1);
    assert_eq!(rows(&ran, "findings", &["line", "column"]), [format!("1 {column}")]);
}

#[test]
fn gzip_is_unpacked_and_a_file_with_nothing_in_it_is_named() {
    let gzip = |text: &str| {
        let mut packer = GzEncoder::new(Vec::new(), Compression::default());
        packer.write_all(text.as_bytes()).unwrap();
        packer.finish().unwrap()
    };
    let (start, end) = MIXED.split_at(MIXED.len() / 2);
    let packed = [gzip(start), gzip(end)].concat();
    assert_eq!(replay(&packed, &[]).stdout, replay(MIXED, &[]).stdout);
    replay(&packed[..packed.len() - 20], &[]).exits(2).says("standard input");

    let scratch = Scratch::new();
    let [old, empty] = [scratch.write("syslog.2.gz", packed), scratch.write("syslog.1", "cron\n")];
    let ran = mgm(&["replay", &old, &empty]).exits(1).says("syslog.1: nothing in it");
    assert!(!ran.stderr.contains("syslog.2.gz"));
}
