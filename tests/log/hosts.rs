//! A success makes up for a failure only on the same host and interface, and only if it is later.

use crate::common::{mgm, mgm_with_input};
use crate::{BROADCAST, Scratch, replay, rows};

const GROUP: &str = "ff12:401b:ffff:0000:0000:0000:0f05:0607";
const READY: &str = "IPv6: ADDRCONF(NETDEV_CHANGE): ib0: link becomes ready";

fn failed(group: &str) -> String {
    format!("ib0: multicast join failed for {group}, status -22")
}

fn recovers(rules: Vec<String>) -> bool {
    rules.contains(&"recovered".to_owned())
}

#[test]
fn times_are_read_with_their_years_and_zones() {
    for (earlier, later) in [
        ("2025-06-01T10:00:05+00:00", "2026-06-01T10:00:00+00:00"),
        ("2026-06-01T11:00:00+02:00", "2026-06-01T10:00:00Z"),
        ("2026-06-01T10:00:00+0000", "2026-06-01T05:30:00-0500"),
        ("Sun 2026-10-25 02:40:00 CEST", "Sun 2026-10-25 02:10:00 CET"),
        ("Sun 2026-10-25 02:10:00 AEDT", "Sun 2026-10-25 02:40:00 AEDT"),
        ("Dec 31 23:59:59", "Jan  1 00:00:00"),
        ("Feb 28 23:00:00", "Mar  1 01:00:00"),
        ("Jun  1 10:00:00.100000", "Jun  1 10:00:00.900000"),
        ("1770000000.000000", "1770000001.000000"),
        ("May 20 10:00:00", "2026-06-01T09:00:00+00:00"),
        ("[Sun Jun  1 10:00:05 2025]", "[Mon Jun  1 10:00:00 2026]"),
    ] {
        let log = |first, second| {
            format!("{first} n1 kernel: {}\n{second} n1 kernel: {READY}\n", failed(BROADCAST))
        };
        assert_eq!(replay(log(earlier, later), &[]).exits(0).rules(), ["recovered"], "{earlier}");
        assert!(!recovers(replay(log(later, earlier), &[]).exits(1).rules()), "{earlier}");
    }
    // Without a zone or a year, these could be in either order.
    for (first, second) in
        [("Jun  1 10:00:00", "2026-06-01T11:00:00Z"), ("Sep  1 10:00:00", "Feb  1 10:00:00")]
    {
        let log =
            format!("{first} n1 kernel: {}\n{second} n1 kernel: {READY}\n", failed(BROADCAST));
        replay(log, &[]).exits(1).says("not shown to be later");
    }
}

#[test]
fn a_log_that_runs_backwards_proves_nothing_within_a_second() {
    let line = |second, text: &str| format!("Jun  1 10:00:{second} n1 kernel: {text}\n");
    let tie = line(30, &failed(BROADCAST)) + &line(30, READY);
    replay(tie.clone() + &line(31, "ib0: restarting multicast task"), &[]).exits(0);
    replay(tie + &line(29, "ib0: restarting multicast task"), &[]).exits(1);
}

#[test]
fn two_files_are_of_one_host_only_if_they_say_so() {
    let scratch = Scratch::new();
    for (first, second, status) in [
        ("Jun  1 10:00:00 n1 kernel: ", "Jun  1 10:00:09 n1 kernel: ", 0),
        ("Jun  1 10:00:09 n1 kernel: ", "Jun  1 10:00:00 n1 kernel: ", 1),
        ("Jun  1 10:00:00 n1 kernel: ", "Jun  1 10:00:00 n1 kernel: ", 1),
        ("Jun  1 10:00:00 localhost kernel: ", "Jun  1 10:00:09 localhost kernel: ", 1),
        ("[Mon Jun  1 10:00:00 2026] ", "[Mon Jun  1 10:00:09 2026] ", 1),
        ("[  5.000000] ", "[  9.000000] ", 1),
        ("[root@n1 ~]# dmesg\n", "", 1),
    ] {
        let failure = scratch.write("a", format!("{first}{}\n", failed(BROADCAST)));
        let success = scratch.write("b", format!("{second}{READY}\n"));
        mgm(&["replay", &failure, &success]).exits(status);
        mgm(&["replay", &success, &failure]).exits(status);
    }
    let trace = "examples/two-qps-one-gid.dmesg";
    let twin = scratch.write("twin", std::fs::read(trace).unwrap());
    assert_eq!(
        rows(&mgm(&["replay", "--json", trace, &twin]).exits(0), "groups", &["host"]),
        [trace, &twin]
    );
}

#[test]
fn a_name_in_a_form_that_is_not_known_still_tells_hosts_apart() {
    for form in ["WHO: ", "[WHO] ", "WHO | ", "host=WHO msg=", "03.06.26,WHO,", "WHO [ 5.000000] "]
    {
        for (names, status) in [(["rack-1", "rack-1"], 0), (["rack-1", "rack-2"], 1)] {
            let [first, second] = names.map(|name| form.replace("WHO", name));
            replay(format!("{first}{}\n{second}{READY}\n", failed(BROADCAST)), &[]).exits(status);
        }
    }
    replay(format!("alpha: {}\nbeta: {READY}\n", failed(BROADCAST)), &[]).exits(1);
}

#[test]
fn each_heading_and_collector_tells_hosts_apart() {
    for form in [
        "WHO:/tmp # dmesg\nTEXT",
        "(base) [me@WHO /var/log]$ dmesg\nTEXT",
        "WHO ~ # dmesg\nTEXT",
        "$ ssh -p 22 root@WHO dmesg\nTEXT",
        "$ ssh -l root -i ~/.ssh/key -oBatchMode=yes -q WHO dmesg\nTEXT",
        "[me@head ~]$ srun -w WHO dmesg\nTEXT",
        "[me@head ~]$ tail -n 50 WHO/dmesg\nTEXT",
        "\x1b]0;root@WHO: ~\x07\x1b[01;32mroot@WHO\x1b[00m:~# dmesg\nTEXT",
        "root@WHO ~ % dmesg\nTEXT",
        "[1] 10:11:12 [SUCCESS] WHO\nTEXT",
        "::::::::::::::\nWHO.txt\n::::::::::::::\nTEXT",
        "$ cat WHO.log\nTEXT",
        "=== WHO ===\nTEXT",
        "WHO | CHANGED | rc=0 >>\nTEXT",
        "/var/log/messages:Jun  1 10:00:00 WHO kernel: TEXT",
        "Mär  1 10:00:00 WHO kernel: TEXT",
        "2026-06-01T10:00:00Z,WHO,kernel,TEXT",
        r#"{"message":"TEXT","host":"WHO"}"#,
    ] {
        let on = |host, text: &str| form.replace("WHO", host).replace("TEXT", text) + "\n";
        replay(on("alpha", &failed(BROADCAST)) + &on("alpha", READY), &[]).exits(0);
        replay(on("alpha", &failed(BROADCAST)) + &on("beta", READY), &[]).exits(1);
    }
}

#[test]
fn a_number_tells_hosts_apart_in_a_bare_heading_or_a_tasks_label() {
    for form in ["nWHO\n", "### nodeWHO\n", "WHO: [  5.000000] ", "WHO: ", "[1,WHO]<stdout>:"] {
        let on = |number, text: &str| format!("{}{text}\n", form.replace("WHO", number));
        replay(on("1", &failed(BROADCAST)) + &on("1", READY), &[]).exits(0);
        replay(on("1", &failed(BROADCAST)) + &on("2", READY), &[]).exits(1);
    }
    for between in ["## Later\n", "17:"] {
        replay(format!("{}\n{between}{READY}\n", failed(BROADCAST)), &[]).exits(0);
    }
}

#[test]
fn the_order_on_the_page_is_no_proof_across_two_filters() {
    let log = |second: &str, [early, late]: [&str; 2]| {
        let failure = failed(BROADCAST);
        format!(
            "[root@n1 ~]# dmesg | grep fail\n{early}{failure}\n[root@n1 ~]# {second}\n{late}{READY}\n"
        )
    };
    replay(log("dmesg | tail", ["", ""]), &[]).exits(0);
    replay(log("dmesg | grep ready", ["", ""]), &[]).exits(1);
    replay(log("dmesg | grep ready", ["[  5.000000] ", "[  9.000000] "]), &[]).exits(0);
    let dated = ["[  5.000000] ", "Mar  1 09:00:00 n1 kernel: "];
    replay(log("grep ready /var/log/messages", dated), &[]).exits(1);
}

#[test]
fn a_date_in_another_language_orders_lines_only_within_its_day() {
    for (success, status) in
        [("Okt 01 10:00:09", 0), ("Okt 01 09:00:09", 1), ("Mai 01 11:00:00", 1)]
    {
        let failure = failed(BROADCAST);
        let log = format!("Okt 01 10:00:00 n1 kernel: {failure}\n{success} n1 kernel: {READY}\n");
        replay(log, &[]).exits(status);
    }
}

#[test]
fn a_rotated_log_without_years_is_not_later_than_the_one_that_followed_it() {
    let scratch = Scratch::new();
    for (newer, older) in [("syslog", "syslog.11"), ("messages-20260105", "messages-20250309")] {
        for (names, status) in [([newer, older], 1), ([older, newer], 0)] {
            let failure = format!("Jan  2 10:00:00 n1 kernel: {}\n", failed(BROADCAST));
            let success = format!("Feb  3 10:00:00 n1 kernel: {READY}\n");
            let files = [scratch.write(names[0], failure), scratch.write(names[1], success)];
            mgm(&["replay", &files[0], &files[1]]).exits(status);
        }
    }
}

#[test]
fn a_success_that_a_sentence_mentions_is_none() {
    for lead in ["I never see \"", "There is no "] {
        replay(format!("{}\n{lead}ib0: link becomes ready\n", failed(BROADCAST)), &[]).exits(1);
    }
    replay(format!("{}\nib0: link becomes ready\n", failed(BROADCAST)), &[]).exits(0);
}

#[test]
fn a_banner_counts_however_far_into_a_file_it_is() {
    let noise = "Jun  1 10:00:00 n0 sshd[411]: Accepted publickey for root\n".repeat(40_000);
    let banner = |host| format!("{noise}---------------\n{host}\n---------------\n{noise}");
    let log = |host| format!("{}{}\n{}{READY}\n", banner("n1"), failed(BROADCAST), banner(host));
    replay(log("n1"), &[]).exits(0);
    replay(log("n2"), &[]).exits(1);
}

#[test]
fn another_boot_or_another_writer_makes_up_for_nothing() {
    let entry = |boot, text: &str| format!("_HOSTNAME=n1\n_BOOT_ID={boot}\nMESSAGE={text}\n\n");
    replay(entry("aa", &failed(BROADCAST)) + &entry("aa", READY), &[]).exits(0);
    replay(entry("aa", &failed(BROADCAST)) + &entry("bb", READY), &[]).exits(1);
    replay(format!("{}\n\nLast week I wrote:\n> {READY}\n", failed(BROADCAST)), &[]).exits(1);
}

#[test]
fn a_success_has_to_go_as_far_as_the_failure_did() {
    let full = format!("ib0: joining MGID {GROUP}\n{}\n", failed(GROUP));
    let joined = format!("ib0: join completion for {GROUP} (status 0)\n");
    replay(format!("{full}{joined}"), &[]).exits(0);
    replay(format!("{full}{}", joined.replace("join", "sendonly join")), &[]).exits(1);
    replay(format!("{full}{}", failed(GROUP).replace("-22", "-102")), &[]).exits(1);

    let unattached = format!("ib0: couldn't attach QP to multicast group {GROUP}\n{joined}");
    replay(&unattached, &[]).exits(1);
    replay(format!("{unattached}ib0: MGID {GROUP} AV 0, LID 0xc003, SL 0"), &[]).exits(0);
}

#[test]
fn an_all_clear_needs_a_join_that_worked_and_no_doubt() {
    let verdict = |log: String, flags| replay(log, flags).exits(0).json()["verdict"].clone();
    assert_eq!(verdict(format!("{READY}\n"), &[]), "joins-work");
    assert_eq!(verdict(format!("{READY}\nState: Active\nState: Down\n"), &[]), "joins-work");
    for doubt in [
        format!("ib0: joining MGID {GROUP}"),
        "ib0: Port state change event".into(),
        "ib1: restarting multicast task".into(),
        "ib0: a line that is new".into(),
        "** 3 printk messages dropped **".into(),
        "mckey: joining".into(),
        "hca_id: mlx4_0\n\tstate:\tPORT_DOWN (1)".into(),
        "Port 1:\n\tState: Initializing".into(),
        "bond0: link status definitely down for interface ib0, disabling it".into(),
        "bond0: (slave ib0): link status definitely down, disabling slave".into(),
        "<info> device (ib0): state change: activated -> unavailable".into(),
        "ib0: Lost carrier".into(),
        "RIP: 0010:ipoib_mcast_join+0x12/0x40 [ib_ipoib]".into(),
        format!("Then I get \"{}\" again.", &failed(GROUP)[5..]),
    ] {
        assert_eq!(verdict(format!("{READY}\n{doubt}\n"), &[]), "unproven", "{doubt}");
    }
    assert_eq!(verdict("ib0: restarting multicast task".into(), &[]), "unproven");
    assert_eq!(
        verdict(format!("{READY}\n{}", failed(GROUP)), &["--allow", "join-failed"]),
        "unproven"
    );
}

#[test]
fn a_file_that_cannot_be_read_is_refused_beside_a_good_one() {
    let scratch = Scratch::new();
    let good = scratch.write("syslog", READY);
    let noise = Vec::from_iter((0..4000u32).map(|it| (it.wrapping_mul(2_654_435_761) >> 13) as u8));
    for (bytes, cause) in [
        (&b"\xfd7zXZ\0\0\x04"[..], "xzcat"),
        (b"\x28\xb5\x2f\xfd\x04", "zstdcat"),
        (b"BZh91AY&SY", "bzcat"),
        (b"LPKSHHRH\0", "journalctl --file"),
        (&noise, "no text"),
        (br#"{"_HOSTNAME":"n1","MESSAGE":"ib0: multicast jo"#, "cut short or wrapped"),
    ] {
        let ran = mgm(&["replay", &good, &scratch.write("syslog.2", bytes)]).exits(2);
        assert_eq!(ran.says("syslog.2").says(cause).stdout, "");
    }
    mgm_with_input(&["replay", "-", &good], "cron\n").exits(0).says("nothing in it was recognised");
}
