//! What a verdict rests on: lines that were not understood, crashes, tools' output and time.

use crate::common::{mgm, mgm_with_input};
use crate::{BROADCAST, MTHCA, findings, items, replay, rows};

const GROUP: &str = "ff12:401b:ffff:0000:0000:0000:0f07:0809";
const ROUTERS: &str = "ff12:401b:ffff:0000:0000:0000:0000:0002";
const MLX4: &str = "mlx4_core 0000:81:00.0:";

fn joined(group: &str) -> String {
    format!("ib0: join completion for {group} (status 0)\n")
}

fn failed(group: &str) -> String {
    format!("ib0: multicast join failed for {group}, status -22\n")
}

fn text_of(log: &str) -> String {
    mgm_with_input(&["replay", "-"], log).stdout
}

#[test]
fn an_unknown_failure_of_the_stack_is_a_warning_and_other_lines_are_not() {
    for line in [
        format!("{MTHCA} the flux capacitor could not be charged"),
        format!("[  7.120000] {MLX4} widget 3 timed out"),
        "Mar  3 10:00:00 n7 kernel: ib0: something new went wrong (ret = -5)".into(),
        "infiniband mlx5_0: unable to frob".into(),
        "ibv_attach_mcast failed: Cannot allocate memory".into(),
        "[n01:1234:0] [LOG_CAT_MCAST] MCAST: Error in initializing vmc communicator".into(),
        "Couldn't attach QP to MultiCast group".into(),
        "[ 990.000000] NETDEV WATCHDOG: ib0 (mlx4_core): transmit queue 0 timed out".into(),
        "Oct 17 09:31:38 461345 [67EC4700] 0x01 -> frob: ERR 9999: a new kind".into(),
    ] {
        let log = format!("{}{line}\n", joined(BROADCAST));
        let found = rows(&replay(&log, &[]), "findings", &["severity", "rule"]);
        assert_eq!(found, ["warning unknown-failure"], "{line}");
        assert!(!text_of(&log).contains("needs fixing"), "{line}");
    }
    for unicast in [
        "PathRec status -22 for GID fe80::2:c902:0:1",
        "mark path LID 0x00000001 GID fe80::2:c902:0:1 invalid",
    ] {
        assert_eq!(findings(&replay(format!("{}ib0: {unicast}", joined(BROADCAST)), &[])), [""; 0]);
    }
    for (line, unread) in [
        (format!("{MTHCA} the flux capacitor is charged"), 1),
        ("sda: the write failed with an error".into(), 0),
        ("Do you know why the mcast join fails?".into(), 0),
    ] {
        let ran = replay(format!("{}{line}\n", joined(BROADCAST)), &[]).exits(0);
        assert_eq!(findings(&ran), [""; 0], "{line}");
        assert_eq!(ran.json()["lines"], serde_json::json!({"understood": 1, "unread": unread}));
    }
}

#[test]
fn only_a_file_with_nothing_of_ours_is_refused() {
    let about_the_card = format!("{MTHCA} FW version 000400070258, max commands 64\n");
    mgm_with_input(&["replay", "-"], about_the_card).exits(0).says("max commands 64");
    mgm_with_input(&["replay", "-"], "usb 1-1: new device\n").exits(2);
}

#[test]
fn a_crash_is_reported_only_with_infiniband_code_in_its_trace() {
    for heading in [
        "BUG: kernel NULL pointer dereference, address: 0000000000000008",
        "WARNING: CPU: 1 PID: 77 at lib/list_debug.c:29 __list_add_valid+0x60/0xa0",
        "INFO: task kworker/u8:2:91 blocked for more than 120 seconds.",
    ] {
        let log = |frame| format!("{}{heading}\nCall Trace:\n {frame}\n", joined(BROADCAST));
        let ours = replay(log("ipoib_mcast_dev_flush+0x1c/0x200 [ib_ipoib]"), &[]);
        assert_eq!(rows(&ours, "findings", &["rule"]), ["kernel-trace"], "{heading}");
        assert!(rows(&ours, "findings", &["message"])[0].contains("ipoib_mcast_dev_flush"));
        for frame in ["ext4_writepages+0x1c/0x200 [ext4]", "? ib_free_cq+0x1/0x20 [ib_core]"] {
            assert_eq!(findings(&replay(log(frame), &[])), [""; 0], "{frame}");
        }
    }
}

#[test]
fn a_dead_card_is_reported_without_a_multicast_line() {
    for line in [
        format!("{MLX4} Internal error detected:"),
        format!("{MLX4} device is going to be reset"),
        format!("{MTHCA} Failed to initialize queue pair table, aborting."),
        format!("{MTHCA} modify QP 0->1 returned -22."),
        "ib0: Failed to modify QP to RESET state".to_owned(),
    ] {
        let ran = replay(&line, &[]);
        assert_eq!(rows(&ran, "findings", &["rule"]), ["card-failed"], "{line}");
        assert!(!rows(&ran, "findings", &["message"])[0].contains("EBUSY"));
    }
}

#[test]
fn a_local_failure_is_never_laid_on_the_sa() {
    let no_pkey = format!("ib0: couldn't attach QP to multicast group {GROUP}\n{}", failed(GROUP));
    let no_handle = format!("ib0: ib_address_create failed -EINVAL\n{}", failed(GROUP));
    for log in [no_pkey, no_handle] {
        let layers = rows(&replay(&log, &[]), "findings", &["layer"]);
        assert!(!layers.is_empty() && !layers.contains(&"sa".to_owned()), "{log}");
    }
}

#[test]
fn a_group_that_waits_behind_another_is_a_warning() {
    let queued = format!("ib0: adding multicast entry for mgid {GROUP}\n");
    let retried = format!("ib0: joining MGID {ROUTERS}\n{}", failed(ROUTERS)).repeat(3);
    let is_starved = |log: String| replay(log, &[]).rules().contains(&"join-starved".to_owned());
    assert!(is_starved(format!("{queued}{retried}")));
    assert!(!is_starved(format!("{queued}{retried}{}", joined(GROUP))));
}

#[test]
fn a_log_in_reverse_order_is_no_recovery() {
    let stamped = |first, second| {
        let line = |second, text| format!("Mar  3 10:00:{second} n7 kernel: {text}");
        line(first, failed(BROADCAST)) + &line(second, joined(BROADCAST))
    };
    assert_eq!(replay(stamped(10, 20), &[]).exits(0).rules(), ["recovered"]);
    let reversed = replay(stamped(20, 10), &[]).exits(1);
    assert_eq!(reversed.rules(), ["broadcast-join-failed", "out-of-order"]);
}

#[test]
fn a_new_pkey_can_be_a_recovery() {
    let without = failed(&BROADCAST.replace("1b:ffff", "1b:8000"));
    let change = "ib0: pkey changed from 0x8000 to 0x8123\n";
    let ready = "IPv6: ADDRCONF(NETDEV_CHANGE): ib0: link becomes ready\n";
    assert_eq!(replay(&without, &[]).exits(1).rules(), ["invalid-mgid"]);
    assert_eq!(replay(without + change + ready, &[]).exits(0).rules(), ["recovered"]);
}

#[test]
fn listings_give_their_groups_and_an_ethernet_address_is_a_fault() {
    let address = "00:ff:ff:ff:ff:12:40:1b:ff:ff:00:00:00:00:00:00:0f:07:08:09";
    let packed = address.replace(':', "");
    for (listing, foreign) in [
        (format!("4:\tib0\n\tlink  {address}\n"), "\tlink  01:00:5e:07:08:09\n"),
        (format!("4    ib0     1     0     {packed}\n"), "4    ib0     1     0     01005e070809\n"),
    ] {
        let ran = replay(&listing, &[]).exits(0);
        assert_eq!(rows(&ran, "groups", &["gid"]), ["ff12:401b:ffff::f07:809"], "{listing}");
        assert_eq!(replay(listing + foreign, &[]).exits(1).rules(), ["invalid-mgid"]);
    }
    for spelling in [address, &packed, "ff0e::ffff:ef07:809"] {
        mgm(&["gid", spelling]).exits(0).says(".7.8.9");
    }
}

#[test]
fn a_later_snapshot_replaces_an_earlier_one() {
    let snapshot = |groups: &[&str]| {
        let entry = |group| {
            format!(
                "GID: {group}\n  created: 9\n  queuelen: 0\n  complete: yes\n  send_only: no\n\n"
            )
        };
        "# cat ib0.8042_mcg\n".to_owned() + &groups.iter().map(entry).collect::<String>()
    };
    let ran = replay(snapshot(&[GROUP, BROADCAST]) + &snapshot(&[BROADCAST]), &[]).exits(0);
    assert_eq!(rows(&ran, "groups", &["gid"]), ["ff12:401b:ffff::ffff:ffff"]);
}

#[test]
fn tools_that_report_trouble_are_read() {
    let too_slow = "-W- Port n7/P1 lid=0x0009 can not join due\n   to rate:10Gbps < group:40Gbps\n";
    assert_eq!(replay(too_slow, &[]).exits(1).rules(), ["rate-mismatch"]);
    let mckey = "mckey: joined dgid: ff0e::ffff:ef07:809 mlid 0x0 sl 0\n";
    assert_eq!(replay(mckey, &[]).exits(0).rules(), [""; 0]);
    let no_handle = format!("{mckey}mckey: failure creating address handle\n");
    assert_eq!(replay(no_handle, &[]).exits(1).rules(), ["no-address-handle"]);
}

#[test]
fn one_hosts_lost_lines_leave_anothers_table_alone() {
    let trace = include_str!("../../examples/two-qps-one-gid.dmesg").lines();
    let on_a: String = trace.map(|line| format!("Mar  3 10:00:00 a1 kernel: {line}\n")).collect();
    let lost = |host| format!("Mar  3 10:00:01 {host} kernel: printk: 9 messages suppressed.\n");
    let groups = |log: String| items(&replay(log, &[]), "groups");
    assert_eq!(groups(on_a.clone() + &lost("b2")), groups(on_a.clone()));
    assert_ne!(groups(on_a.clone() + &lost("a1")), groups(on_a));
}

#[test]
fn a_trace_is_not_right_if_its_header_counts_more_events() {
    let whole = std::fs::read_to_string("tests/fixtures/kprobe/guest.trace").unwrap();
    let end = whole.find("mgm_attach_done").unwrap();
    let start = &whole[..end + whole[end..].find('\n').unwrap()];
    let ran = replay(start, &[]).exits(0).says("that the trace does not have");
    assert_eq!(ran.json()["verdict"], "unproven");
    let without_header = start.replace("entries-written", "");
    assert_eq!(replay(without_header, &[]).json()["verdict"], "table-right");
    assert!(!replay(&whole, &[]).rules().contains(&"lines-lost".to_owned()));
}

#[test]
fn an_attach_that_shows_no_write_is_not_taken_for_a_repeat() {
    let whole = std::fs::read_to_string("examples/two-qps-one-gid.dmesg").unwrap();
    let first_write = whole.lines().find(|line| line.contains("writing mgm")).unwrap();
    let ran = replay(whole.replace(first_write, ""), &[]);
    assert_eq!(ran.json()["verdict"], "unproven");
}

#[test]
fn crashs_other_forms_of_a_frame_are_read() {
    for frame in [
        "#1 [ffffc90000abcdd0] ipoib_mcast_dev_flush+0x1a2 at ffffffffc0900000 [ib_ipoib]",
        "  [ffffc90000abcdd0] ipoib_mcast_dev_flush at ffffffffc0900000 [ib_ipoib]",
    ] {
        let task = format!("PID: 912  TASK: ffff888100000000  CPU: 3\n{frame}\n");
        assert_eq!(replay(&task, &[]).rules(), ["kernel-trace"], "{frame}");
        replay(task.replace("ipoib_mcast", "nfs").replace("ib_ipoib", "nfs"), &[]).exits(2);
    }
}
