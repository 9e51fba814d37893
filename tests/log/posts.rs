//! What people post besides a kernel's log: programs' output, backtraces and the vendor's dump.

use crate::common::{mgm, mgm_with_input};
use crate::{events, findings, replay, rows};

#[test]
fn a_failed_multicast_event_is_a_failed_join_whoever_prints_it() {
    for (line, event) in [
        ("[MCAST] bad event: event=13, str=RDMA_CM_EVENT_MULTICAST_ERROR, status=-110", "-110"),
        (
            "[1770000000.123456] [n1:77:0] TL ERROR got RDMA_CM_EVENT_MULTICAST_ERROR (status -22)",
            "-22",
        ),
        ("Jun  1 10:00:00 n1 feed[9]: status 110 for event RDMA_CM_EVENT_MULTICAST_ERROR", "-110"),
        ("mckey: event: RDMA_CM_EVENT_MULTICAST_ERROR, error: -102", "-102"),
        ("cm event RDMA_CM_EVENT_MULTICAST_JOIN, status: -22", "-22"),
        ("RDMA CM: MULTICAST_ERROR: failed to join multicast. status -12", "-12"),
        ("received multicast error (13): status -110", "-110"),
        ("unexpected event RDMA_CM_EVENT_MULTICAST_ERROR", ""),
    ] {
        let ran = replay(line, &[]).exits(1);
        assert_eq!(findings(&ran), ["error join-failed sa"], "{line}");
        assert_eq!(events(&ran), [format!("join-failed {event}").trim_end()], "{line}");
    }
    for line in [
        "\tcase RDMA_CM_EVENT_MULTICAST_ERROR:",
        "if (event->event == RDMA_CM_EVENT_MULTICAST_ERROR) {",
        "event: RDMA_CM_EVENT_MULTICAST_JOIN, status: 0",
    ] {
        replay(line, &[]).exits(2);
    }
}

#[test]
fn mckey_fails_in_the_applications_layer() {
    let start = "mckey: starting server\nmckey: joining\n";
    for (line, rule) in [
        ("mckey: event: RDMA_CM_EVENT_ADDR_ERROR, error: -19", "program-failed"),
        ("mckey: event: RDMA_CM_EVENT_ADDR_ERROR, error: -110", "program-failed"),
        ("mckey: addr bind failure: No such device", "program-failed"),
        ("mckey: unable to create QP: Cannot allocate memory", "program-failed"),
        ("mckey: message_size 4000 is larger than active mtu 2048", "program-failed"),
        ("mckey: failure joining: Invalid argument", "join-failed"),
        ("getaddrinfo failed (Name or service not known)", "program-failed"),
    ] {
        let ran = replay(format!("{start}{line}\ntest complete\nreturn status -1\n"), &[]);
        assert_eq!(findings(&ran.exits(1)), [format!("error {rule} application")], "{line}");
    }
    replay("return status -1\n", &[]).exits(2);
}

#[test]
fn mckeys_sender_and_receiver_have_to_share_a_group() {
    let run = |role, last| {
        format!("mckey: starting {role}\nmckey: joined dgid: ::ffff:239.5.6.{last} mlid 0x0 sl 0\n")
    };
    let ran = replay(run("server", 7) + &run("client", 7), &[]).exits(0);
    assert_eq!(events(&ran), ["join-ok ::ffff:239.5.6.7 0"; 2]);
    assert!(ran.rules().is_empty());
    assert!(replay(run("server", 7) + &run("server", 8), &[]).rules().is_empty());
    let apart = replay(run("server", 7) + &run("client", 8), &[]).says("239.5.6.8");
    assert_eq!(findings(&apart), ["warning different-groups application"]);
}

#[test]
fn each_blocked_task_is_reported_as_the_kernel_or_crash_prints_it() {
    let kernel = replay(include_str!("../fixtures/logs/synthetic-blocked.log"), &[]);
    assert_eq!(rows(&kernel.says("ifconfig:4120"), "findings", &["lines"]), ["[4,6]", "[7,9]"]);
    let sysrq = |frame| format!("task:w state:D stack:0\nCall Trace:\n {frame}+0x1/0x20\n");
    let ran =
        replay(["ipoib_stop", "ext4_sync_fs", "ipoib_stop", "mthca_cmd"].map(sysrq).concat(), &[]);
    assert_eq!(rows(&ran, "findings", &["count"]), ["2", "1"]);

    let task = |pid, frames: &str| {
        format!("PID: {pid}  TASK: ffff8881  CPU: 0  COMMAND: \"w\"\n{frames}\n")
    };
    let blocked = |frame| format!(" #0 [ffffc900] schedule at ffffffff81\n #1 [ffffc910] {frame}");
    let log = [
        task(5, &blocked("ext4_sync_fs at ffffffffc1 [ext4]")),
        task(6, &blocked("mcast_work_handler at ffffffffc2 [ib_core]")),
        task(
            7,
            " #0 [ffffc900] page_fault at ffffffff81\n    [exception RIP: ipoib_mcast_send+88]",
        ),
    ];
    let ran = replay(log.concat(), &[]).exits(0);
    assert_eq!(findings(&ran), ["warning kernel-trace driver", "warning kernel-trace ipoib"]);
    ran.says("blocked in mcast_work_handler [ib_core] (PID 6)").says("crashed in ipoib_mcast_send");
    replay(&log[0], &[]).exits(2);
}

#[test]
fn mlxmcg_gives_its_groups_and_their_qps() {
    let path = "tests/fixtures/logs/synthetic-mlxmcg.txt";
    let dump = std::fs::read_to_string(path).unwrap();
    let squeezed = dump.lines().map(|it| Vec::from_iter(it.split_whitespace()).join(" ") + "\n");
    for dump in [dump.clone(), squeezed.collect()] {
        let ran = replay(&dump, &[]).exits(0);
        let groups = rows(&ran, "groups", &["index", "mac", "port", "received"]);
        assert_eq!(groups, ["689 [72,74]", "32770 01:00:5e:05:06:07 2 [262224]"]);
        assert_eq!(rows(&ran, "groups", &["gid"])[0], "ff12:401b:ffff::f05:607");
        assert_eq!(rows(&ran, "tables", &["entries", "heads", "entry_size"]), ["65536 32768 64"]);
    }
    mgm(&["replay", path]).says("`SB` stands for its QPs");
    mgm(&["table", path]).exits(2).says("mgm replay");
}

#[test]
fn the_drivers_lines_mean_what_their_source_does() {
    for (line, finding, words) in [
        ("mlx4_en: eth2: Fail to attach multicast address", "error attach-failed", "those frames"),
        ("mlx4_en: eth2: Failed to attach multicast address", "warning attach-failed", "VXLAN"),
        ("mlx4_en 0000:03:00.0: Failed Attaching Broadcast", "error attach-failed", "ARP"),
        (
            "mlx4_en: eth2: Failed entering multicast promisc mode",
            "error attach-failed",
            "all-multicast",
        ),
        (
            "ib0: packet len 3000 (> 2048) too long to send, dropping",
            "note size-limit",
            "2048 bytes",
        ),
    ] {
        assert_eq!(
            rows(&replay(line, &[]).says(words), "findings", &["severity", "rule"]),
            [finding]
        );
    }
    let attach = "<mlx4_ib> mlx4_ib_mcg_attach: multicast attach op failed, err -12\n\
        ib0: failed to attach to multicast group, ret = -12\n";
    assert_eq!(
        rows(&replay(attach, &[]).says("mlx4_ib reports"), "findings", &["lines"]),
        ["[1,2]"]
    );
    assert!(!mgm_with_input(&["replay", "-"], attach).stdout.contains("host"));

    let failed = "ib0: multicast join failed for ff12:401b:ffff::f05:607, status -22";
    replay(format!("Linux version 6.1.0\n{failed}"), &[]).says("lost for either kind of join");
    replay(failed, &[]).says("does not say which");
}
