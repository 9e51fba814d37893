//! Drivers may differ from mthca in these ways, and the judge must have nothing to say.

use mgm_emu::{Gid, Host};

use crate::rig::*;

#[track_caller]
fn is_accepted(host: &mut Host<Puppet>, groups_of_p: &[Gid]) {
    for group in [A, B, C, X] {
        let receives = host.send(group).received().contains(&P);
        assert_eq!(receives, groups_of_p.contains(&group), "{group}");
    }
    host.broke(&[]);
}

#[test]
fn a_new_group_may_take_any_index_and_any_place_in_the_chain() {
    let mut host = host_with(&[A, B]);
    host.writing(&[(7, entry(C, &[P], 4)), (1, entry(A, &[P], 7))]).attach(P, C).unwrap();
    is_accepted(&mut host, &[A, B, C]);

    let mut host = host_with(&[A, B]);
    host.writing(&[(6, entry(A, &[P], 4)), (1, entry(C, &[P], 6))]).attach(P, C).unwrap();
    is_accepted(&mut host, &[A, B, C]);
}

#[test]
fn an_entry_may_be_linked_empty_and_filled_afterwards() {
    let mut host = host_with(&[A]);
    let writes = [(4, entry(B, &[], 0)), (1, entry(A, &[P], 4)), (4, entry(B, &[P], 0))];
    host.writing(&writes).attach(P, B).unwrap();
    is_accepted(&mut host, &[A, B]);
}

#[test]
fn slots_may_be_in_any_order_and_invalid_ones_may_hold_anything() {
    let mut host = host_with(&[A]);
    host.writing(&[(1, with_word(entry(A, &[Q, P], 0), 0x28, 0x7fff_ffff))]).attach(Q, A).unwrap();
    is_accepted(&mut host, &[A]);
}

#[test]
fn a_repeated_attach_may_rewrite_a_full_entry_or_be_refused() {
    let full = [(1, entry(A, &eight_qps(), 0))];
    let mut host = host_on(&full);
    host.writing(&full).attach(P, A).unwrap();
    assert_eq!(host.refusing().attach(P, A), ENOMEM);
    is_accepted(&mut host, &[A]);
}

#[test]
fn a_strangers_detach_may_return_anything() {
    let mut host = host_with(&[A]);
    host.writing(&[]).detach(Q, A).unwrap();
    assert_eq!(host.refusing().detach(P, B), ENOMEM);
    is_accepted(&mut host, &[A]);
}

#[test]
fn a_freed_entry_may_keep_its_member_or_be_scribbled_on() {
    let mut host = host_with(&[A, B, C]);
    host.writing(&[(1, entry(A, &[P], 5))]).detach(P, B).unwrap();
    host.writing(&[(1, entry(A, &[P], 0)), (5, vec![0xa5; 64])]).detach(P, C).unwrap();
    host.writing(&[(4, vec![0xa5; 64]), (2, entry(X, &[P], 0))]).attach(P, X).unwrap();
    is_accepted(&mut host, &[A, X]);
}

#[test]
fn a_zero_gid_head_may_keep_slots_and_a_link_that_would_deliver_nothing() {
    for behind in [entry(B, &[], 0), entry(Y, &[Q], 0), vec![0; 64]] {
        let mut host = host_on(&[(1, entry(A, &[P], 0)), (4, behind)]);
        host.writing(&[(1, entry(Gid::ZERO, &[P], 4))]).detach(P, A).unwrap();
        is_accepted(&mut host, &[]);
    }
}

#[test]
fn the_tail_may_be_moved_into_the_head() {
    let mut host = host_with(&[A, B, C]);
    host.writing(&[(1, entry(C, &[P], 4)), (4, entry(B, &[P], 0))]).detach(P, A).unwrap();
    is_accepted(&mut host, &[B, C]);
}
