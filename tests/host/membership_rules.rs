//! Each rule that compares a call's result with delivery, broken by a scripted call.

use mgm_emu::hw::Transport;
use mgm_emu::{Fault, Geometry, Gid, Index, Limits, Qpn};

use crate::rig::*;

#[test]
fn a_success_must_take_effect() {
    let mut host = host_with(&[A]);
    let without_valid_bit = with_word(entry(A, &[P], 0), 0x24, 0x407);
    host.writing(&[(1, without_valid_bit)]).attach(Q, A).unwrap();
    let finding = &host.broke(&["attach-ineffective"]).findings()[0];
    assert_eq!((finding.gid(), finding.qpn()), (Some(A), Some(Q)));

    host.writing(&[]).detach(P, A).unwrap();
    host.broke(&["attach-ineffective", "detach-ineffective"]);
    host.saying("`detach 0x406 ff12::1a` returned 0");
}

#[test]
fn a_failure_must_leave_delivery_as_it_was() {
    let (with_q, without_q) = (&[P, Q][..], &[P][..]);
    for (attaches, before, after, rule) in [
        (true, without_q, with_q, "failed-attach-took-effect"),
        (true, with_q, without_q, "member-lost"),
        (false, with_q, without_q, "failed-detach-took-effect"),
        (false, without_q, with_q, "stranger-added"),
    ] {
        let mut host = host_on(&[(1, entry(A, before, 0))]);
        host.failing_after(&[(1, entry(A, after, 0))]);
        assert_eq!(if attaches { host.attach(Q, A) } else { host.detach(Q, A) }, ENOMEM);
        host.broke(&[rule]).saying("returned ENOMEM");
    }
}

#[test]
fn an_overwritten_slot_loses_a_member_and_judging_goes_on_from_there() {
    let mut host = host_with(&[A]);
    host.writing(&[(1, entry(A, &[Q], 0))]).attach(Q, A).unwrap();
    assert_eq!(host.detach(P, A), EINVAL);
    host.attach(R, A).unwrap();
    host.broke(&["member-lost"]).saying("QP 0x406 no longer receives ff12::1a");
}

#[test]
fn a_cut_link_loses_the_groups_behind_it() {
    let mut host = host_with(&[A, B, C]);
    host.writing(&[(1, entry(A, &[P], 0))]).detach(P, B).unwrap();
    host.broke(&["member-lost"]).saying("QP 0x406 no longer receives ff12::1c");
}

#[test]
fn a_stray_write_is_traced_to_the_chain_that_it_hits() {
    let mut host = host_with(&[A, B]);
    host.writing(&[(2, entry(X, &[P], 0)), (4, entry(B, &[R], 0))]).attach(P, X).unwrap();
    host.broke(&["member-lost", "stranger-added"]).saying("QP 0x408 receives ff12::1b");
}

#[test]
fn a_stale_link_brings_strangers_back() {
    let mut host = host_on(&[(5, entry(C, &[R], 0))]);
    host.writing(&[(1, entry(A, &[P], 5))]).attach(P, A).unwrap();
    host.broke(&["stranger-added"]).saying("QP 0x408 receives ff12::1c");
}

#[test]
fn no_bystander_may_miss_a_packet_between_two_writes() {
    let mut host = host_with(&[A, B]);
    let cleared_first = [(1, entry(Gid::ZERO, &[], 0)), (1, entry(B, &[P], 0))];
    host.writing(&cleared_first).detach(P, A).unwrap();
    host.broke(&["transient-loss"]).saying("ff12::1b after write 1, to 0x1");

    let mut host = host_with(&[A]);
    let spare = (7, entry(C, &[], 0));
    host.writing(&[spare, (1, entry(A, &[Q], 0)), (1, entry(A, &[P, Q], 0))]).attach(Q, A).unwrap();
    host.broke(&["transient-loss"])
        .saying("QP 0x406 misses packets for ff12::1a after write 2, to 0x1");
}

#[test]
fn a_loss_that_lasts_is_not_also_transient() {
    let mut host = host_with(&[A]);
    host.writing(&[(1, entry(A, &[Q], 0)), (1, entry(A, &[Q], 0))]).attach(Q, A).unwrap();
    host.broke(&["member-lost"]);
}

#[test]
fn linking_before_writing_is_a_warning() {
    let mut host = host_with(&[A]);
    host.writing(&[(1, entry(A, &[P], 4)), (4, entry(B, &[P], 0))]).attach(P, B).unwrap();
    host.broke(&["link-before-write"]).saying("warning[link-before-write]: entry 0x4");
}

#[test]
fn linking_before_writing_in_mid_chain_also_cuts_off_the_rest() {
    let mut host = host_with(&[A, B]);
    host.writing(&[(1, entry(A, &[P], 5)), (5, entry(C, &[P], 4))]).attach(P, C).unwrap();
    host.broke(&["link-before-write", "transient-loss"]).saying("after write 1, to 0x1");
}

#[test]
fn an_audit_stops_once_the_amgm_is_full() {
    let mut host = host_with(&[A, B, C]);
    assert_eq!(host.audit(), 5, "three empty heads and two AMGM entries");
    assert_eq!(host.send(C).received(), [P]);
    host.logged("").broke(&[]);

    let mut host = host_with(&[A, B, C, group(0x1d), group(0x1e)]);
    assert_eq!(host.audit(), 0, "empty heads cannot have leaked");
}

#[test]
fn an_audit_leaves_alone_a_user_of_its_own_groups() {
    let (group, audits_qp) = ("ff12:a0d1:ffff::4".parse().unwrap(), Qpn::new(0xa0d1));
    // The audit would put it in bucket 0, which is also where the hash puts it.
    for pin in [None, Some(0), Some(2)] {
        for members in [&[][..], &[P], &[audits_qp]] {
            let mut host = host_with(&[]);
            pin.inspect(|&bucket| host.pin(group, Index::new(bucket)).unwrap());
            members.iter().for_each(|&qpn| host.attach(qpn, group).unwrap());
            assert_eq!(host.audit(), 8 - members.len() as u32, "{pin:?} {members:?}");
            assert_eq!(host.card().bucket(group).get(), pin.unwrap_or(0));
            assert_eq!(host.send(group).received(), members);
            host.broke(&[]);
        }
    }
}

#[test]
fn an_audit_takes_another_qp_if_its_own_cannot_attach() {
    let (mut host, audits_qp) = (host_with(&[]), Qpn::new(0xa0d1));
    let mut connected = host.qp(audits_qp);
    connected.transport = Transport::Rc;
    host.set_qp(audits_qp, connected);
    assert_eq!(host.audit(), 8);
}

#[test]
fn an_attach_with_room_must_succeed() {
    for (what, qpn, group) in [("empty head", P, X), ("second QP", Q, A), ("repeat", P, A)] {
        let mut host = host_with(&[A]);
        assert_eq!(host.refusing().attach(qpn, group), ENOMEM, "{what}");
        host.broke(&["attach-refused"]).saying("had room");
    }
}

#[test]
fn the_last_slot_and_the_last_amgm_entry_count_as_room() {
    let mut host = host_on(&[(1, entry(A, &eight_qps()[..7], 0))]);
    assert_eq!(host.refusing().attach(Q, A), ENOMEM);
    host.broke(&["attach-refused"]);

    let mut host = host_with(&[A, B, C, X, Y]);
    assert_eq!(host.refusing().attach(P, group(0x1d)), ENOMEM);
    host.broke(&["attach-refused"]).saying("1 AMGM entry free");
}

#[test]
fn a_refusal_is_a_leak_only_if_an_entry_has_been_given_up() {
    let mut host = host_with(&[A]);
    assert_eq!(host.detach(P, B), EINVAL);
    assert_eq!(host.refusing().attach(P, B), ENOMEM);
    host.broke(&["attach-refused"]);

    let mut host = host_with(&[A, B]);
    host.writing(&[(1, entry(A, &[P], 0))]).detach(P, B).unwrap();
    host.broke(&[]);
    host.audit();
    host.broke(&["leaked-index"]);
}

#[test]
fn an_attach_that_failed_half_way_may_have_taken_an_index() {
    let mut host = host_with(&[A]);
    host.fail_command(3, Fault::Fail);
    assert_eq!(host.attach(P, B), EIO);
    assert_eq!(host.refusing().attach(P, B), ENOMEM);
    host.broke(&["leaked-index"]);

    let mut host = host_with(&[A]);
    assert_eq!(host.failing_after(&[(4, entry(B, &[P], 0))]).attach(P, B), ENOMEM);
    assert_eq!(host.refusing().attach(P, C), ENOMEM);
    host.broke(&["attach-refused", "leaked-index"]);
}

#[test]
fn entries_linked_at_init_count_as_taken_and_a_reset_forgets_them() {
    let mut host = host_on(&[(1, entry(A, &[P], 7)), (7, entry(B, &[P], 0))]);
    host.detach(P, B).unwrap();
    assert_eq!(host.refusing().attach(P, C), ENOMEM);
    host.broke(&["leaked-index"]);

    host.attach(P, C).unwrap();
    host.reset(Geometry::new(8, 4, 64).unwrap());
    host.attach(P, A).unwrap();
    assert_eq!(host.refusing().attach(P, B), ENOMEM);
    host.broke(&["attach-refused"]).saying("4 AMGM entries free");
}

#[test]
fn a_members_detach_must_succeed_unless_a_fault_excuses_it() {
    let mut host = host_with(&[A]);
    host.fail_command(1, Fault::Fail);
    assert_eq!(host.detach(P, A), EIO);
    host.broke(&[]);
    host.fail_command(1, Fault::Fail);
    assert_eq!(host.refusing().detach(P, A), ENOMEM);
    host.broke(&["detach-refused", "fault-not-reached"]);
}

#[test]
fn declared_limits_excuse_a_refusal_at_them_and_not_before() {
    let limits = Limits::default().with_qps_per_group(2).with_overflow_entries(1);
    let mut host = host_of(Puppet::declaring(limits), 8, 4);
    [(P, A), (Q, A), (P, B)].into_iter().for_each(|(qpn, to)| host.attach(qpn, to).unwrap());
    assert_eq!([host.refusing().attach(R, A), host.refusing().attach(P, C)], [ENOMEM; 2]);
    host.broke(&[]);
    assert_eq!(host.refusing().attach(Q, B), ENOMEM);
    host.broke(&["attach-refused"]);
}

#[test]
fn repeats_are_counted() {
    let mut host = host_with(&[]);
    (0..3).for_each(|_| host.writing(&[]).attach(P, A).unwrap());
    assert_eq!(host.broke(&["attach-ineffective"]).findings()[0].count(), 3);
}
