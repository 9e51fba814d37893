//! The latent defects of Linux's driver, which the reference driver shares and the judge reports.

use mgm_emu::{Fault, Gid};

use crate::rig::*;

#[test]
fn a_failed_unlink_strands_an_empty_entry_until_the_group_is_used_again() {
    for nth in [5, 6] {
        let mut host = host_with(&[A, B]);
        host.fail_command(nth, Fault::Fail);
        assert_eq!(host.detach(P, B), EIO);
        host.holds(&[(1, entry(A, &[P], 4)), (4, entry(B, &[], 0))]);
        assert_eq!(host.detach(P, B), EINVAL);

        host.attach(Q, B).unwrap();
        host.detach(Q, B).unwrap();
        host.holds(&[(1, entry(A, &[P], 0)), (4, entry(B, &[], 0))]);
        host.broke(&["empty-group", "failed-detach-took-effect"]);
    }
}

#[test]
fn a_failed_copy_up_strands_the_head_and_the_qp_cannot_be_destroyed() {
    for nth in [4, 5] {
        let mut host = host_with(&[B]);
        host.attach(Q, A).unwrap();
        host.fail_command(nth, Fault::Fail);
        assert_eq!(host.detach(P, B), EIO);
        host.holds(&[(1, entry(B, &[], 4)), (4, entry(A, &[Q], 0))]);
        assert_eq!(host.send(A).received(), [Q]);
        assert_eq!(host.detach(P, B), EINVAL);
        assert_eq!(host.destroy_qp(P).map_err(Into::into), EBUSY);
        host.broke(&["empty-group", "failed-detach-took-effect"]);
    }
}

#[test]
fn a_late_link_frees_a_linked_entry_which_then_links_to_itself() {
    let mut host = host_with(&[A]);
    host.fail_command(6, Fault::Late);
    assert_eq!(host.attach(P, B), EBUSY);
    host.broke(&["failed-attach-took-effect"]);

    assert_eq!(host.attach(Q, C), Ok(()));
    host.holds(&[(1, entry(A, &[P], 4)), (4, entry(C, &[Q], 4))]);
    assert_eq!(host.attach(R, B), STOPPED);
    host.broke(&["chain-cycle", "failed-attach-took-effect", "member-lost", "runaway-walk"]);
    host.logged("");
}

#[test]
fn after_a_late_link_another_bucket_shares_the_entry() {
    let mut host = host_with(&[A, X]);
    host.fail_command(6, Fault::Late);
    assert_eq!(host.attach(P, B), EBUSY);
    host.attach(Q, Y).unwrap();
    host.broke(&["failed-attach-took-effect", "member-lost", "shared-entry", "wrong-bucket"]);
}

#[test]
fn a_late_first_write_leaves_a_member_that_can_be_destroyed() {
    let mut host = host_with(&[A]);
    host.fail_command(3, Fault::Late);
    assert_eq!(host.attach(Q, A), EINVAL);
    assert_eq!(host.destroy_qp(Q), Ok(()));
    host.holds(&[(1, entry(A, &[P, Q], 0))]).broke(&["failed-attach-took-effect"]);
}

#[test]
fn a_late_removal_leaks_the_index() {
    for (group, last_write) in [(A, 5), (B, 6)] {
        let mut host = host_with(&[A, B]);
        host.fail_command(last_write, Fault::Late);
        assert_eq!(host.detach(P, group), EBUSY);
        host.broke(&["failed-detach-took-effect"]);
        host.audit();
        host.broke(&["failed-detach-took-effect", "leaked-index"]).saying("1 AMGM entry");
    }
}

#[test]
fn a_link_that_fails_cleanly_leaves_only_harmless_bytes() {
    for nth in [5, 6] {
        let mut host = host_with(&[A]);
        host.fail_command(nth, Fault::Fail);
        assert_eq!(host.attach(Q, B), EIO);
        host.holds(&[(1, entry(A, &[P], 0)), (4, entry(B, &[Q], 0))]);
        host.attach(R, C).unwrap();
        host.holds(&[(1, entry(A, &[P], 4)), (4, entry(C, &[R], 0))]).broke(&[]);
    }
}

#[test]
fn a_late_detach_is_busy_though_the_qp_is_gone() {
    let mut host = host_with(&[A]);
    host.attach(Q, A).unwrap();
    for qpn in [Q, P] {
        host.fail_command(3, Fault::Late);
        assert_eq!([host.detach(qpn, A), host.detach(qpn, A)], [EBUSY, EINVAL]);
    }
    host.holds(&[(1, entry(A, &[], 0))]);
    host.broke(&["empty-group", "failed-detach-took-effect", "failed-detach-took-effect"]);
}

#[test]
fn a_new_group_adopts_what_a_dirty_head_holds() {
    let mut host = host_on(&[(1, entry(Gid::ZERO, &[R], 6))]);
    host.attach(P, A).unwrap();
    host.holds(&[(1, entry(A, &[R, P], 6))]).broke(&["stranger-added", "zero-gid-in-chain"]);
}

#[test]
fn a_member_behind_a_gap_cannot_leave_and_is_added_twice() {
    let mut host = host_on(&[(1, with_word(entry(A, &[P, R, Q], 0), 0x24, 0))]);
    assert_eq!(host.detach(Q, A), EINVAL);
    host.attach(Q, A).unwrap();
    host.holds(&[(1, entry(A, &[P, Q, Q], 0))]).broke(&["duplicate-member"]);
}

#[test]
fn a_member_with_a_reserved_bit_is_not_recognised() {
    let mut host = host_on(&[(1, with_word(entry(A, &[], 0), 0x20, 0xc000_0406))]);
    assert_eq!(host.detach(P, A), EINVAL);
    host.attach(P, A).unwrap();
    host.broke(&["detach-refused", "duplicate-member", "reserved-bits"]);
}

#[test]
fn a_zero_gid_in_the_amgm_closes_its_bucket() {
    let mut host = host_on(&[(1, entry(A, &[P], 4))]);
    assert_eq!(host.attach(P, B), EINVAL);
    host.logged("Found zero MGID in AMGM.").broke(&[]);
}

#[test]
fn freeing_a_head_is_a_bug() {
    for group in [A, B] {
        let mut host = host_on(&[(1, entry(A, &[P], 3)), (3, entry(B, &[P], 0))]);
        assert_eq!(host.detach(P, group), STOPPED);
        host.saying("error[driver-bug]");
    }
}
