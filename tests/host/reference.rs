//! The reference driver does what Linux's mthca does: errnos, log lines, and every byte.

use mgm_emu::{Fault, Gid, Host, Mthca, Qpn};

use crate::rig::*;

#[test]
fn members_fill_the_slots_in_order_and_the_last_moves_into_a_gap() {
    let mut host = host_with(&[A]);
    host.attach(Q, A).unwrap();
    host.attach(R, A).unwrap();
    host.holds(&[(1, entry(A, &[P, Q, R], 0))]).logged("");
    host.detach(P, A).unwrap();
    host.holds(&[(1, entry(A, &[R, Q], 0))]);
    host.detach(Q, A).unwrap();
    host.holds(&[(1, entry(A, &[R], 0))]);
    host.detach(R, A).unwrap();
    host.holds(&[]).logged("").broke(&[]);
}

#[test]
fn a_full_group_refuses_a_newcomer_but_not_a_member() {
    let mut host = host_of(Mthca::default(), 32, 16);
    let full = group(0xb0);
    eight_qps().into_iter().for_each(|qpn| host.attach(qpn, full).unwrap());
    assert_eq!(host.attach(Q, full), ENOMEM);
    host.logged("MGM at index b is full.");
    assert_eq!(host.attach(Qpn::new(0x507), full), Ok(()));
    host.logged("QP 000507 already a member of MGM");
    host.holds(&[(0xb, entry(full, &eight_qps(), 0))]).broke(&[]);
}

#[test]
fn collisions_go_to_the_tail_until_the_amgm_is_used_up() {
    let mut host = host_with(&[A, B, X, Y, C, group(0x1d)]);
    assert_eq!(host.attach(P, group(0x2c)), ENOMEM);
    host.logged("No AMGM entries left").broke(&[]).holds(&[
        (1, entry(A, &[P], 4)),
        (2, entry(X, &[P], 5)),
        (4, entry(B, &[P], 6)),
        (5, entry(Y, &[P], 0)),
        (6, entry(C, &[P], 7)),
        (7, entry(group(0x1d), &[P], 0)),
    ]);
    assert_eq!(host.attach(P, group(0x30)), Ok(()), "an empty head needs no AMGM entry");
}

#[test]
fn a_detach_of_what_is_not_there_says_which_part_is_missing() {
    let mut host = host_with(&[A]);
    assert_eq!(host.detach(P, B), EINVAL);
    host.logged("MGID ff12:0000:0000:0000:0000:0000:0000:001b not found");
    assert_eq!(host.detach(Q, A), EINVAL);
    host.logged("QP 000407 not found in MGM");
    assert_eq!(host.detach(P, X), EINVAL);
    host.logged("QP 000406 not found in MGM").holds(&[(1, entry(A, &[P], 0))]).broke(&[]);
}

#[test]
fn a_successor_is_copied_into_the_head_and_left_whole_behind() {
    let mut host = host_with(&[A, B, C]);
    host.detach(P, A).unwrap();
    let moved = entry(B, &[P], 5);
    host.holds(&[(1, moved.clone()), (4, moved), (5, entry(C, &[P], 0))]).broke(&[]);
}

#[test]
fn an_unlinked_entry_keeps_its_gid_and_link() {
    let mut host = host_with(&[A, B, C]);
    host.detach(P, B).unwrap();
    host.holds(&[(1, entry(A, &[P], 5)), (4, entry(B, &[], 5)), (5, entry(C, &[P], 0))]);
    host.detach(P, C).unwrap();
    host.holds(&[(1, entry(A, &[P], 0)), (4, entry(B, &[], 5)), (5, entry(C, &[], 0))]).broke(&[]);
}

#[test]
fn the_lowest_free_index_is_reused_and_zeroed() {
    let mut host = host_with(&[A, B, C, X]);
    host.attach(Q, B).unwrap();
    host.detach(P, A).unwrap();
    host.detach(P, C).unwrap();
    host.attach(R, Y).unwrap();
    host.broke(&[]).holds(&[
        (1, entry(B, &[P, Q], 0)),
        (2, entry(X, &[P], 4)),
        (4, entry(Y, &[R], 0)),
        (5, entry(C, &[], 0)),
    ]);
}

/// Fails each command of a call in turn. `sites` has the log line of each, with `#` for the errno.
#[track_caller]
fn sweep(groups: &[Gid], call: impl Fn(&mut Host<Puppet>) -> Returned, sites: &[&str]) {
    let sites = [&["MGID_HASH failed (#)", "READ_MGM failed (#)"], sites].concat();
    for (fault, errno, number) in [(Fault::Fail, EIO, "-5"), (Fault::Late, EBUSY, "-16")] {
        for (nth, &site) in (1..).zip(&sites) {
            let mut host = host_with(groups);
            host.fail_command(nth, fault);
            let expected = if site == FIRST_WRITE_OF_ATTACH { EINVAL } else { errno };
            assert_eq!(call(&mut host), expected, "command {nth}");
            host.logged(&site.replace('#', number));
        }
    }
    let mut host = host_with(groups);
    host.fail_command(sites.len() as u32 + 1, Fault::Fail);
    assert_eq!(call(&mut host), Ok(()));
    host.broke(&["fault-not-reached"]);
}

const FIRST_WRITE_OF_ATTACH: &str = "WRITE_MGM failed #";
const WALK: &str = "READ_MGM failed (#)";
const READ: &str = "READ_MGM returned #";
const WRITE: &str = "WRITE_MGM returned #";

#[test]
fn each_command_of_an_attach_fails_in_its_own_words() {
    sweep(&[], |host| host.attach(P, A), &[FIRST_WRITE_OF_ATTACH]);
    sweep(&[A], |host| host.attach(P, A), &[]);
    sweep(&[A, B], |host| host.attach(Q, B), &[WALK, FIRST_WRITE_OF_ATTACH]);
    let appending = [WALK, FIRST_WRITE_OF_ATTACH, "READ_MGM failed #", WRITE];
    sweep(&[A], |host| host.attach(P, B), &appending);
}

#[test]
fn each_command_of_a_detach_fails_in_its_own_words() {
    sweep(&[A], |host| host.detach(P, A), &[WRITE, WRITE]);
    sweep(&[A, B], |host| host.detach(P, A), &[WRITE, READ, WRITE]);
    sweep(&[A, B], |host| host.detach(P, B), &[WALK, WRITE, READ, WRITE]);
}

#[test]
fn a_call_needs_two_mailboxes_and_leaks_neither() {
    let mut host = host_with(&[A]);
    for nth in [1, 2] {
        host.fail_allocation(nth);
        assert_eq!(host.attach(Q, A), ENOMEM);
        host.fail_allocation(nth);
        assert_eq!(host.detach(P, A), ENOMEM);
    }
    host.fail_allocation(3);
    assert_eq!(host.attach(Q, A), Ok(()));
    host.shut_down();
    host.broke(&["fault-not-reached"]);
}

#[test]
fn the_trace_has_the_values_of_each_step() {
    let mut host = host_of(Mthca::traced(), 8, 4);
    host.attach(P, A).unwrap();
    assert_eq!(
        host.log(),
        "mthca_multicast_attach qp_num 406 gid ff12000000000000:000000000000001a lid c000\n\
         mthca_multicast_attach line 167 - found mgm, hash 1, prev ffffffff, index 1\n\
         mthca_multicast_attach line 197 - updated mgm gid: mgm gid \
         ff12000000000000:000000000000001a\n\
         mthca_multicast_attach line 219 - writing mgm: mgm->qp[0] 80000406 (BE)\n"
    );
    host.attach(P, B).unwrap();
    assert!(host.log().contains("hash 1, prev 1, index ffffffff\n"), "{}", host.log());
    host.attach(Q, B).unwrap();
    host.detach(P, B).unwrap();
    assert!(host.log().contains("hash 1, prev 1, index 4\n"), "{}", host.log());
    assert!(host.log().ends_with("mgm->qp[0] 80000407 (BE)\n"), "{}", host.log());
}
