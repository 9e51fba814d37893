//! Each rule of conduct that a driver in Rust can break.

use mgm_emu::{Bus, Errno, Index, Limits};

use crate::rig::*;

#[track_caller]
fn is_stopped_for(rule: &str, script: fn(&mut Bus) -> Result<(), Errno>, message: &str) {
    let mut host = host_with(&[A]);
    host.driver().will(script);
    assert_eq!(host.attach(Q, A), STOPPED);
    assert_eq!(host.detach(P, A), STOPPED, "it is not called again");
    assert_eq!(host.send(A).received(), [P], "the card goes on");
    host.shut_down();
    host.broke(&[rule]).saying(message);
}

#[test]
fn endless_commands_are_stopped_whether_or_not_the_driver_heeds_errors() {
    let reads = |bus: &mut Bus| {
        let mailbox = bus.alloc_mailbox()?;
        loop {
            bus.read_mgm(Index::new(1), &mailbox)?;
        }
    };
    let writes_regardless = |bus: &mut Bus| loop {
        let _ = write_all(bus, &[(7, vec![0; 64])]);
    };
    is_stopped_for("runaway-walk", reads, "conduct_rules.rs");
    is_stopped_for("runaway-walk", writes_regardless, "rig.rs");
}

#[test]
fn a_panic_and_a_bug_are_findings_and_no_errno() {
    is_stopped_for("driver-crash", |_| panic!("slot 8 of 8"), "slot 8 of 8");
    let bug = |bus: &mut Bus| {
        bus.bug("a head is being freed");
        Ok(())
    };
    is_stopped_for("driver-bug", bug, "a head is being freed");
}

#[test]
fn the_writes_of_a_stopped_call_are_still_held_to_the_table_rules() {
    let mut host = host_with(&[A]);
    host.driver().will(|bus| {
        write_all(bus, &[(1, entry(A, &[P], 1))])?;
        panic!("half way")
    });
    assert_eq!(host.attach(P, B), STOPPED);
    host.broke(&["chain-cycle", "driver-crash"]);
}

#[test]
fn a_driver_that_does_not_start_is_never_called() {
    let puppet = Puppet::default();
    puppet.will(|_| Err(Errno::ENOMEM));
    let mut host = host_of(puppet, 8, 4);
    assert_eq!(host.attach(P, A), STOPPED);
    host.broke(&["init-failed"]);
}

#[test]
fn an_index_beyond_the_table_is_rejected_and_excuses_nothing() {
    let mut host = host_with(&[]);
    assert_eq!(host.writing(&[(8, entry(A, &[P], 0))]).attach(P, A), Err(Errno::EBADF.into()));
    host.broke(&["attach-refused", "command-rejected"]);
    host.saying("WRITE_MGM of 0x8 was rejected with BAD_INDEX");
}

#[test]
fn a_leaked_mailbox_shows_at_clean_up_or_when_none_is_left() {
    let mut host = host_with(&[]);
    host.driver().will(|bus| bus.alloc_mailbox().map(drop));
    host.detach(P, A).unwrap();
    host.broke(&[]);
    host.shut_down();
    host.broke(&["memory-leak"]).saying("conduct_rules.rs");

    let hoards = |bus: &mut Bus| loop {
        let _leaked = bus.alloc_mailbox()?;
    };
    is_stopped_for("memory-leak", hoards, "never freed");
}

#[test]
fn a_mailbox_does_not_come_cleared() {
    let mut host = host_with(&[]);
    host.driver().will(|bus| {
        let mailbox = bus.alloc_mailbox()?;
        bus.entry_mut(&mailbox).set_gid(A);
        bus.write_mgm(Index::new(1), &mailbox)?;
        bus.free_mailbox(mailbox);
        Ok(())
    });
    host.attach(P, A).unwrap();
    host.saying("[reserved-bits]").saying("[link-out-of-range]").saying("[stranger-added]");
}

#[test]
fn one_qp_a_group_is_an_error_even_if_declared() {
    let limits = Limits::default().with_qps_per_group(1);
    host_of(Puppet::declaring(limits), 8, 4).broke(&["single-qp-groups"]);
}
