//! Switches, sweeps and the SA, and the hop that a lost packet is traced to.

use crate::{PAIR, run};

/// Four switches in a ring with a chord, and a member on each.
const RING: &str = "switch w\nswitch x\nswitch y\nswitch z
    link w x\nlink x y\nlink y z\nlink z w\nlink x z
    host a at w\nhost b at x\nhost c at y\nhost d at z
    on a join 1 ff12::1\non b join 1 ff12::1\non c join 1 ff12::1\non d join 1 ff12::1
    wait 1s\n";

#[test]
fn on_a_topology_with_cycles_each_member_gets_one_copy() {
    for sender in ["a", "b", "c", "d"] {
        let ran = run(&format!("{RING}on {sender} send ff12::1"));
        let mut reached = ran.each("packet-arrived", "host");
        reached.sort_by_key(ToString::to_string);
        assert_eq!(reached, ["a", "b", "c", "d"]);
        assert_eq!(ran.each("packet-arrived", "received"), vec![serde_json::json!([1]); 4]);
    }
}

#[test]
fn a_cut_loses_packets_until_the_sweep_routes_round_it() {
    let ran = run(&format!(
        "{RING}cut w x
        send ff12::1\non b expect received none\non d expect received 1
        wait 9s
        send ff12::1\non b expect received 1\non c expect received 1
        expect agreement"
    ));
    ran.tells("packet-lost", "the link w - x is cut");
    assert!(ran.times("port-dropped").is_empty());
}

#[test]
fn a_flap_between_two_sweeps_goes_unseen() {
    let ran =
        run(&format!("{RING}cut x y\ncut y z\nwait 2s\nrestore y x\nwait 1min\nexpect agreement"));
    assert!(ran.times("port-dropped").is_empty() && ran.times("port-event").is_empty());
}

#[test]
fn a_hosts_own_link_raises_events_and_ipoib_joins_again() {
    let ran = run(&format!(
        "{PAIR}set reregister=off\nipoib up\nipoib join 224.0.0.1\non b ipoib up\nwait 1s
        cut a sw\nwait 1s\nexpect views 224.0.0.1 host=no card=no sa=yes
        on b ipoib send broadcast
        restore a sw\nwait 10s\nexpect views 224.0.0.1 host=yes card=yes sa=yes"
    ));
    ran.tells("port-event", "port-error").tells("port-event", "port-active");
    ran.tells("packet-lost", "a's port is not active");
}

#[test]
fn each_hop_is_named() {
    let ran = run("switch x\nswitch y\nlink x y\nhost a at x\nhost b at x\nhost c at y
        on a join 1 ff12::1\non b attach 2 ff12::1\nwait 1s
        on c send ff12::1
        on b send ff12::1 port=2
        on a send ff12::1
        on b send ff12::1 qkey=5
        on b qp 3 state=init\non b send ff12::1 from=3\nexpect packet dropped");
    ran.tells("packet-lost", "switch y has no entry for LID 0xc001")
        .tells("packet-lost", "port 2, which has no cable")
        .tells("packet-lost", "switch x does not forward LID 0xc001 to b")
        .tells("packet-arrived", "dropped for 0x1: the QP's Q_Key 0xb1b is not the packet's")
        .tells("packet-dropped", "the sending QP is not a UD QP in state Rts");
    assert_eq!(ran.rules()[0], "attached-not-joined");
}

#[test]
fn refusals_carry_opensms_status() {
    let ran = run(&format!(
        "{PAIR}set mlids=2
        join 1 ff12::1 create=off\nwait 1s\nexpect EINVAL
        join 1 ff12::1 state=send-only\nwait 1s
        join 1 ff12::1\nwait 1s\nexpect ok
        on b join 1 ff12::1 qkey=7\nwait 1s
        join 1 ff12::2\nwait 1s
        sa busy 1\non b join 1 ff12::1\nwait 1s\non b expect EINVAL"
    ));
    assert_eq!(ran.each("sa-refused", "status"), [0x600, 0x200, 0x200, 0x100, 0x001]);
}

#[test]
fn the_last_full_member_takes_the_group_and_its_mlid_with_it() {
    let ran = run(&format!(
        "{PAIR}join 1 ff12::1\nwait 1s
        on b join 1 ff12::1 state=non-member\nwait 1s
        leave 1 ff12::1\nwait 1s
        on b expect views ff12::1 host=yes sa=no card=yes
        join 1 ff12::2\nwait 1s"
    ));
    ran.tells("group-created", "ff12::2 with MLID 0xc001");
    assert_eq!(ran.rules(), ["sa-forgot-port"]);
}

/// What the comparison with OpenSM found, kept here for runs without it.
#[test]
fn the_last_full_member_loses_its_whole_record() {
    let ran = run(&format!(
        "{PAIR}join 1 ff12::1\njoin 2 ff12::1 state=send-only-full\nwait 1s
        leave 1 ff12::1\nwait 1s\nexpect views ff12::1 host=yes sa=no"
    ));
    assert!(ran.times("group-deleted").is_empty());
}

#[test]
fn a_restart_loses_every_join_and_only_those_who_are_told_and_listen_join_again() {
    let restart = |reregister: &str, expectations: &str| {
        run(&format!(
            "{PAIR}set reregister={reregister}\non a ipoib up\non b ipoib up
            on b join 1 ff12::1\non b join 2 ff12::2 rejoin=on\nwait 1s\nsa restart\nwait 1s
            on b expect views ff12::1 sa=no card=yes\n{expectations}"
        ))
    };
    let told = "on a ipoib send broadcast\non b expect received 0x404
        on a send ff12::2\non b expect received 2";
    assert_eq!(restart("on", told).times("restart"), [1.0]);
    let untold = "on a ipoib send broadcast\non b expect received none
        on b expect views ff12::2 host=yes sa=no card=yes";
    assert!(restart("off", untold).rules().contains(&"sa-forgot-port"));
}
