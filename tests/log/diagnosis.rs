//! Does this error matter, and which layer is at fault?

use crate::common::{mgm, mgm_with_input};
use crate::{BROADCAST, MTHCA, Scratch, events, findings, replay, rows};

const ROUTERS: &str = "ff12:601b:ffff:0000:0000:0000:0000:0016";
const OTHER: &str = "ff12:401b:ffff:0000:0000:0000:0001:0203";
const OPENSM: &str = "Oct 17 09:31:38 461345 [67EC4700] 0x01 -> mcmr_rcv_join_mgrp:";

fn failed(group: &str, errno: i32) -> String {
    format!("ib0: multicast join failed for {group}, status {errno}\n")
}

#[test]
fn each_thing_that_happened_is_one_event_at_its_first_line() {
    let ran = replay(include_str!("../fixtures/logs/synthetic-mixed.log"), &[]).exits(1);
    let expected = "3 join, 4 join-failed -110, 6 join, 7 join-ok 0, 11 join, 12 join-ok 0, 15 join, \
        16 join-failed -22, 17 port-event, 18 join, 19 join-ok 0, 20 attach-failed -12, 24 leave, \
        25 detach-failed -16";
    assert_eq!(rows(&ran, "events", &["line", "kind", "errno"]).join(", "), expected);
    let groups = rows(&ran, "groups", &["gid", "source", "interface", "mlid", "index", "received"]);
    assert_eq!(groups, ["ff12:401b:ffff::ffff:ffff inferred ib0 49152 []"]);
    let rules = [
        "group-full [20,21,22,23]",
        "detach-failed [25]",
        "recovered [4,5]",
        "send-only-refused [16]",
    ];
    assert_eq!(rows(&ran, "findings", &["rule", "lines"]), rules);
}

#[test]
fn a_failed_join_matters_according_to_its_group_and_what_follows() {
    let joining = |group| format!("ib0: joining MGID {group}\n");
    let sender = |group| {
        format!("ib0: setting up send only multicast group for {group}\n{}", joining(group))
    };
    let ready = "IPv6: ADDRCONF(NETDEV_CHANGE): ib0: link becomes ready\n";
    for (log, expected) in [
        (failed(BROADCAST, -22), "error broadcast-join-failed sa"),
        (failed(BROADCAST, -110), "error broadcast-join-failed sa"),
        (failed(BROADCAST, -11), "warning broadcast-join-failed sa"),
        (failed(BROADCAST, -11).repeat(3), "error broadcast-join-failed sa"),
        (failed(BROADCAST, -22) + ready, "note recovered sa"),
        (failed(BROADCAST, -22) + &ready.replace("ib0", "ib1"), "error broadcast-join-failed sa"),
        (failed(BROADCAST, -12), "error broadcast-join-failed ipoib"),
        ("ib0: ib_address_create failed -ENOMEM".into(), "warning join-failed ipoib"),
        ("ib0: failed to allocate broadcast group".into(), "warning join-failed ipoib"),
        ("ib0: ipoib_mcast_leave on an in-flight join".into(), "warning join-failed ipoib"),
        (failed(BROADCAST, -102), "warning join-failed ipoib"),
        (joining(OTHER) + &failed(OTHER, -102), "warning join-failed ipoib"),
        (sender(OTHER) + &failed(OTHER, -102), "note join-failed sa"),
        (failed(ROUTERS, -22), "note send-only-refused sa"),
        (joining(ROUTERS) + &failed(ROUTERS, -22), "error join-failed sa"),
        (failed(OTHER, -22), "warning join-failed sa"),
        (joining(OTHER) + &failed(OTHER, -22), "error join-failed sa"),
        (sender(OTHER) + &failed(OTHER, -22), "warning send-only-refused sa"),
        (sender(ROUTERS) + &failed(ROUTERS, -22), "note send-only-refused sa"),
        (sender(OTHER) + &failed(OTHER, -110), "warning join-failed sa"),
        (failed(&BROADCAST.replace("ff12", "0012"), -22), "error invalid-mgid ipoib"),
        (failed(&BROADCAST.replace("1b:ffff", "1b:8000"), -22), "error invalid-mgid ipoib"),
        ("reached max retry count. status=-22  .Giving up".into(), "warning leave-given-up sa"),
    ] {
        assert_eq!(findings(&replay(&log, &[])), [expected], "{log}");
    }
}

#[test]
fn a_full_join_attaches_until_it_is_left_and_a_send_only_join_never_does() {
    let joined = format!("ib0: join completion for {OTHER} (status 0)\n");
    for (log, groups) in [
        (joined.clone(), 1),
        (joined.replace("join", "sendonly join"), 0),
        (format!("{joined}ib0: flushing multicast list\n"), 0),
        (format!("{joined}ib0: leaving MGID {OTHER}\n"), 0),
        (format!("{joined}** 7 printk messages dropped **\n"), 0),
    ] {
        assert_eq!(rows(&replay(&log, &[]).exits(0), "groups", &["gid"]).len(), groups, "{log}");
    }
}

#[test]
fn retries_without_a_pause_are_a_storm() {
    for (pause, is_storm) in [(0.01, true), (2.0, false)] {
        let once = |nth| {
            let time = format!("[{:.6}]", 50.0 + pause * f64::from(nth));
            format!(
                "{time} ib0: no multicast record for {ROUTERS}, starting sendonly join\n{time} {}",
                failed(ROUTERS, -22)
            )
        };
        let rules = replay((0..10).map(once).collect::<String>(), &[]).exits(0).rules();
        assert_eq!(rules.contains(&"retry-storm".to_owned()), is_storm);
    }
}

#[test]
fn a_failed_attach_that_a_later_join_repairs_is_no_error() {
    let failure = format!(
        "{MTHCA} Command 26 completed with status 01\n{MTHCA} WRITE_MGM failed -5\n\
         ib0: failed to attach to multicast group, ret = -22\n\
         ib0: couldn't attach QP to multicast group {OTHER}\n{}",
        failed(OTHER, -22)
    );
    let ran = replay(&failure, &[]).exits(1);
    assert_eq!(rows(&ran, "events", &["line", "kind", "errno"]), ["1 attach-failed -22"]);
    assert_eq!(findings(&ran), ["error command-failed firmware"]);
    let repaired = format!("{failure}ib0: MGID {OTHER} AV 00000000c0ffee00, LID 0xc003, SL 0\n");
    assert_eq!(replay(repaired, &[]).exits(0).rules(), ["recovered"]);
}

#[test]
fn mlx4_is_diagnosed_and_not_replayed() {
    for (message, rule) in [
        ("MGM at index 3f is full", "group-full"),
        ("Found zero MGID in AMGM", "zero-gid-in-chain"),
        ("Got AMGM index 12 < 4096", "link-into-heads"),
        ("MGM entry 7 had AMGM index 12 < 4096", "link-into-heads"),
        ("entry 4100 had next AMGM index 12 < 4096", "link-into-heads"),
        ("command 0x26 failed: fw status = 0x1", "command-failed"),
        ("command 0x25 timed out (go bit not cleared)", "command-failed"),
    ] {
        let ran = replay(format!("mlx4_core 0000:48:00.0: {message}\n"), &[]).exits(1);
        assert_eq!(ran.rules(), [rule]);
        assert!(rows(&ran, "tables", &["entries"]).is_empty());
    }
}

#[test]
fn opensm_is_read_in_the_wordings_of_its_releases() {
    let port = "0x0002c90300000001 (node1 HCA-1)";
    let masks = "method = SubnAdmSet, scope_state = 0x1, component mask = 0x0000000000010083, \
                 expected comp mask = 0x00000000000130c7";
    for (error, severity, group) in [
        (
            format!(
                "1B11: {masks}, MGID: 0xff12401bffff0000 : 0x00000000ffffffff from port {port}"
            ),
            "error",
            "ff12:401b:ffff::ffff:ffff",
        ),
        (
            format!("1B11: {masks}, MGID:\nff12:601b:ffff::1\n6 from port {port}"),
            "note",
            "ff12:601b:ffff::16",
        ),
        (
            format!(
                "1B11: Port {port} failed to join non-existing multicast group with MGID ff12:401b:ffff::7, \
                  insufficient components specified for implicit create (comp_mask 0x10083)"
            ),
            "warning",
            "ff12:401b:ffff::7",
        ),
        (
            format!(
                "1B12: validate_more_comp_fields, validate_port_caps, or JoinState = 0 failed for MGID: \
                  ff12:401b:ffff::1 port {port}, sending IB_SA_MAD_STATUS_REQ_INVALID"
            ),
            "error",
            "ff12:401b:ffff::1",
        ),
    ] {
        let ran = replay(format!("{OPENSM} ERR {error}\n").repeat(50), &[])
            .says("50 requests from port 0x0002c90300000001");
        assert_eq!(events(&ran), vec![format!("sa-refused {group}"); 50]);
        assert_eq!(findings(&ran), [format!("{severity} sa-refused sa")]);
    }
    let detailed =
        format!("{OPENSM} Port's MTU 4 is less than 5\n{OPENSM} ERR 1B12: failed from port {port}");
    replay(detailed, &[]).exits(1).says("the port's MTU is 2048 and the group needs 4096");
}

#[test]
fn several_files_make_one_picture() {
    let scratch = Scratch::new();
    let dmesg = scratch.write("dmesg", failed(BROADCAST, -22));
    let record = "MCMemberRecord group dump:\n\tMGID....ff12:401b:ffff::ffff:ffff\n\tMlid....0xC000\n\tMtu.....0x85\n\tRate....0x87\n";
    let saquery = scratch.write("saquery", record);
    let ran = mgm(&["replay", "--json", &dmesg, &saquery]).exits(1).says("MTU 4096 at 40 Gb/s");
    assert_eq!(rows(&ran, "findings", &["file"]), [dmesg]);
    assert_eq!(rows(&ran, "groups", &["source", "mlid"]), ["sa 49152"]);
}

#[test]
fn an_allowed_rule_is_not_reported() {
    let log = failed(BROADCAST, -22);
    assert!(replay(&log, &["--allow", "broadcast-join-failed"]).exits(0).rules().is_empty());
    mgm_with_input(&["replay", "-"], log).exits(1).says("layer: SA").says("next: ");
}

#[test]
fn a_qp_is_not_paired_with_the_group_of_another_failure() {
    let log = format!("{MTHCA} QP 00004a not found in MGM\n{MTHCA} MGID {OTHER} not found\n");
    assert_eq!(
        rows(&replay(log, &[]), "findings", &["qpn", "gid"]),
        ["74", "ff12:401b:ffff::1:203"]
    );
}

#[test]
fn opensm_loses_joins_by_a_restart_or_a_dropped_port_and_not_by_its_first_start() {
    let line = |text: &str| format!("Oct 17 09:31:38 461345 [67EC4700] {text}\n");
    let [master, exit] = ["0x80 -> Entering MASTER state", "0x80 -> Exiting SM"].map(line);
    let standby = line("0x80 -> Entering STANDBY state");
    let port = "port with GUID:0x0002c90300001111 LID range [4, 4] of node:n7";
    let dropped = line(&format!("0x02 -> drop_mgr_remove_port: Removed {port}"));
    let found = line(&format!("0x02 -> state_mgr_report_new_ports: Discovered new {port}"));
    let early_trap = line("0x01 -> osm_get_port_by_mad_addr: ERR 7504: Lid is out of range: 3");
    let another_daemon = "Oct 17 09:31:39 n7 Keepalived_vrrp[9]: (VI_1) Entering MASTER STATE\n";
    for healthy in [&found, &early_trap, another_daemon] {
        assert_eq!(findings(&replay(format!("{master}{healthy}"), &[]).exits(0)), [""; 0]);
    }
    let standby_restarts = format!("{standby}{exit}{standby}{exit}");
    assert_eq!(findings(&replay(standby_restarts, &[]).exits(0)), [""; 0]);
    for (rest, words) in [
        (exit.clone(), "has exited"),
        (standby.clone(), "master changed"),
        (exit.clone() + &standby, "master changed"),
        (exit + &master, "started again"),
        (dropped.clone(), "dropped port 0x0002c90300001111, and has found 0 again"),
        (dropped + &found, "has found 1 again"),
    ] {
        let ran = replay(master.clone() + &rest, &[]).exits(0).says(words);
        assert_eq!(findings(&ran), ["warning sa-lost-joins sa"], "{rest}");
    }
}
