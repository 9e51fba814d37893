//! The multicast core and its consumers.

use crate::{PAIR, run};

#[test]
fn two_consumers_share_one_membership() {
    let ran = run(&format!(
        "{PAIR}join 1 ff12::1\njoin 2 ff12::1\nexpect pending\nwait 1s
        on b send ff12::1\nexpect received 1 2
        join 3 ff12::1 qkey=7\nwait 0s\nexpect EINVAL
        join 2 ff12::1\nexpect EEXIST
        leave 1 ff12::1\nwait 1s\nexpect views ff12::1 sa=yes
        leave 2 ff12::1\nwait 1s\nexpect views ff12::1 sa=no
        leave 2 ff12::1\nexpect ENOENT"
    ));
    assert_eq!((ran.times("sa-join"), ran.times("sa-leave")), (vec![0.0], vec![2.0]));
}

#[test]
fn each_join_state_is_counted_and_left_alone() {
    let ran = run(&format!(
        "{PAIR}on b join 1 ff12::1\njoin 1 ff12::1\njoin 2 ff12::1 state=send-only-full\nwait 1s
        leave 1 ff12::1\nwait 1s
        expect views ff12::1 host=yes sa=yes card=no\nexpect agreement"
    ));
    ran.tells("sa-ok", "state full+send-only-full").tells("sa-leave", "(full)");
}

#[test]
fn a_rejoin_that_beats_the_worker_never_reaches_the_sa() {
    let rejoin = |pause: &str, sa: &str| {
        run(&format!(
            "switch x\nswitch y\nlink x y\nhost a at y\nset reregister=off
            join 1 ff12::1\nwait 1s\ncut x y\nwait 10s\nrestore x y\nwait 10s
            leave 1 ff12::1\n{pause}\njoin 1 ff12::1\nwait 1s\nexpect ok
            expect views ff12::1 host=yes sa={sa}"
        ))
    };
    assert_eq!(rejoin("", "no").times("sa-join").len(), 1);
    assert_eq!(rejoin("wait 0s", "yes").times("sa-join").len(), 2);
}

#[test]
fn a_join_times_out_as_its_kernel_does() {
    for (stack, sends, end) in [("linux-6.12", 11, 3.3), ("linux-2.6.24", 1, 3.0)] {
        let ran = run(&format!(
            "switch sw\nhost a at sw stack={stack}
            sa silent 1h\njoin 1 ff12::1\nwait 1min\nexpect ETIMEDOUT"
        ));
        assert_eq!((ran.times("sa-join").len(), ran.times("join-failed")), (sends, vec![end]));
    }
}

#[test]
fn which_events_void_a_membership_depends_on_the_kernel() {
    for (event, modern, old) in [
        ("port-active", "ok", "ok"),
        ("pkey-change", "ok", "ok"),
        ("sm-change", "ok", "ENETRESET"),
        ("port-error", "ENETRESET", "ENETRESET"),
        ("lid-change", "ENETRESET", "ENETRESET"),
        ("client-reregister", "ENETRESET", "ENETRESET"),
    ] {
        for (stack, result) in [("linux-6.12", modern), ("linux-2.6.24", old)] {
            let ran = run(&format!(
                "switch sw\nhost a at sw stack={stack}
                join 1 ff12::1\nwait 1s\nevent {event}\nwait 1s\nexpect {result}"
            ));
            assert!(ran.times("sa-leave").is_empty());
        }
    }
}

#[test]
fn ipoib_joins_broadcast_first_and_backs_off() {
    let ran = run(&format!(
        "{PAIR}sa busy 5\nipoib join ff02::1\nipoib up
        ipoib send broadcast\nexpect packet dropped
        wait 1min\nexpect views ff12:601b:ffff::1 host=yes sa=yes card=yes
        ipoib down\nwait 1s\nexpect views broadcast host=no sa=no card=no"
    ));
    assert_eq!(ran.times("ipoib-join"), [0.0, 2.001, 6.002, 14.003, 30.004, 46.005, 46.006]);
}

#[test]
fn ipoib_holds_only_so_many_packets() {
    for (stack, limit) in [("linux-6.12", 64), ("linux-2.6.24", 3)] {
        let sends = "ipoib send 224.0.0.9\n".repeat(70);
        let ran = run(&format!(
            "switch sw\nhost a at sw stack={stack}\nhost b at sw
            ipoib up\non b ipoib up\non b ipoib join 224.0.0.9\nwait 1s\n{sends}wait 1s
            expect views 224.0.0.9 host=yes sa=yes card=no"
        ));
        assert_eq!(ran.each("packet-arrived", "host"), vec!["b"; limit]);
        assert_eq!(ran.times("packet-dropped").len(), 70 - limit);
    }
}

#[test]
fn a_sends_join_gives_up_and_only_a_modern_one_creates_the_group() {
    let send = |stack: &str, trouble: &str| {
        run(&format!(
            "switch sw\nhost a at sw stack={stack}
            ipoib up\nwait 1s\n{trouble}\nipoib send 224.0.0.9\nwait 1min"
        ))
    };
    assert_eq!(send("linux-6.12", "").times("packet-sent"), [1.001]);
    assert_eq!(send("linux-6.12", "sa busy 1").times("packet-sent"), [3.002]);
    assert_eq!(send("linux-6.12", "sa busy 2").times("packet-dropped"), [3.002]);
    assert_eq!(send("linux-2.6.24", "").each("sa-refused", "status"), [0x600]);
}

#[test]
fn a_subscription_replaces_a_sends_membership() {
    let ran = run(&format!(
        "{PAIR}ipoib up\nwait 1s\nipoib send 224.0.0.9\nipoib join 224.0.0.9\nwait 1s
        ipoib send 224.0.0.9\nexpect received 0x404\nexpect agreement"
    ));
    ran.tells("packet-dropped", "deleted the group's entry");
}

#[test]
fn a_failed_attach_fails_the_join() {
    let ran = run(&format!(
        "{PAIR}fail 1\njoin 1 ff12::1\nwait 1s\nexpect EIO
        expect views ff12::1 host=no sa=no card=no
        fail 2\nipoib up\nwait 1s\nexpect views broadcast host=no sa=no card=no
        wait 2s\nexpect views broadcast host=yes sa=yes card=yes"
    ));
    assert_eq!(ran.each("attach-failed", "errno"), [-5, -5]);
}

#[test]
fn a_detach_behind_a_consumers_back_is_reported_once() {
    let ran = run(&format!(
        "{PAIR}join 1 ff12::1\nwait 1s\ndetach 1 ff12::1\nwait 1s\nevent port-active\nwait 1s
        on b send ff12::1"
    ));
    ran.tells("packet-arrived", "dropped by the card: the table has no entry for the group");
    assert_eq!(ran.rules(), ["joined-not-attached"]);
    assert_eq!(ran.0["findings"][0]["count"], 1);
}

#[test]
fn ibal_has_no_count_so_one_leave_undoes_two_joins() {
    let ran = run("switch sw\nhost pc at sw stack=windows\nset join-handle=callback
        ibal join 1 ff12::1\nibal join 2 ff12::1\nwait 1s\nibal leave 1 ff12::1\nwait 1s
        expect views ff12::1 host=yes sa=no card=yes");
    assert_eq!(ran.rules(), ["sa-forgot-port"]);
}

#[test]
fn an_idle_send_only_membership_expires_and_a_busy_one_does_not() {
    let leaves = |more: &str| {
        let start = "ipoib up\nwait 1s\nipoib send 239.1.1.1\nwait 40s";
        run(&format!("{PAIR}{start}\n{more}\nwait 5min\nexpect agreement")).times("sa-leave")
    };
    assert_eq!(leaves(""), [61.0]);
    assert_eq!(leaves("ipoib send 239.1.1.1"), [101.0]);
    assert_eq!(leaves("ipoib join 239.1.1.1").len(), 1);
}
