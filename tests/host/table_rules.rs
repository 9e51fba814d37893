//! Each rule on a table's bytes, broken by a scripted call.

use mgm_emu::{Gid, Host, Severity};

use crate::rig::*;

/// Head 1 holds `A` and links to `B` in entry 4. An attach of `Q` to `B` then writes this there.
fn after_writing_b(bytes: Vec<u8>) -> Host<Puppet> {
    let mut host = host_with(&[A, B]);
    host.writing(&[(4, bytes)]).attach(Q, B).unwrap();
    host
}

#[test]
fn a_chain_must_end_with_a_zero_link() {
    for (next, rule, message) in [
        (4, "chain-cycle", "in chain 0x1, entry 0x4 links to itself"),
        (1, "chain-cycle", "in chain 0x1, entry 0x4 links to 0x1"),
        (8, "link-out-of-range", "entry 0x4 links to 0x8"),
        (5, "zero-gid-in-chain", "chain 0x1 leads to entry 0x5"),
    ] {
        after_writing_b(entry(B, &[P, Q], next)).broke(&[rule]).saying(message);
    }
}

#[test]
fn an_entry_must_be_packed_clean_and_free_of_repeats() {
    let sound = || entry(B, &[P, Q], 0);
    for (bytes, rule, message) in [
        (entry(B, &[Q, P, Q], 0), "duplicate-member", "QP 0x407 more than once"),
        (with_word(sound(), 0x3c, 0x8000_0408), "slot-gap", "QP 0x408 behind invalid slot 2"),
        (with_word(sound(), 0x00, 1), "reserved-bits", "offset 0x0"),
        (with_word(sound(), 0x0c, 1), "reserved-bits", "offset 0xc"),
        (with_word(sound(), 0x24, 0x8100_0407), "reserved-bits", "offset 0x24"),
    ] {
        let host = after_writing_b(bytes);
        let finding = &host.broke(&[rule]).saying(message).findings()[0];
        assert_eq!((finding.severity(), finding.gid()), (Severity::Error, Some(B)));
    }
}

#[test]
fn an_emptied_entry_must_leave_its_chain() {
    let mut host = host_with(&[A, B]);
    host.writing(&[(4, entry(B, &[], 0))]).detach(P, B).unwrap();
    host.broke(&["empty-group"]);
}

#[test]
fn a_head_is_no_overflow_entry() {
    let mut host = host_with(&[A]);
    host.writing(&[(3, entry(B, &[P], 0)), (1, entry(A, &[P], 3))]).attach(P, B).unwrap();
    host.broke(&["link-into-heads", "wrong-bucket"]).saying("chain 0x1 links to 0x3");
}

#[test]
fn a_group_belongs_in_its_own_bucket() {
    let mut host = host_with(&[]);
    host.writing(&[(3, entry(X, &[P], 0))]).attach(P, X).unwrap();
    host.broke(&["attach-ineffective", "wrong-bucket"]).saying("its bucket, 0x2");
}

#[test]
fn a_group_has_one_entry() {
    for groups in [&[A][..], &[A, B]] {
        let mut host = host_with(groups);
        let tail = if groups.len() == 1 { (1, entry(A, &[P], 7)) } else { (4, entry(B, &[P], 7)) };
        host.writing(&[(7, entry(A, &[Q], 0)), tail]).attach(Q, A).unwrap();
        host.broke(&["attach-ineffective", "duplicate-group"]).saying("entry 0x1 and entry 0x7");
    }
}

#[test]
fn a_unicast_gid_in_a_chain_is_a_warning() {
    let mut host = host_with(&[]);
    host.writing(&[(1, entry("fe80::10".parse().unwrap(), &[P], 0))]).detach(P, A).unwrap();
    host.broke(&["non-multicast-entry", "stranger-added"]).saying("warning[non-multicast-entry]");
}

#[test]
fn a_head_that_is_merely_zeroed_hides_its_successors() {
    let mut host = host_with(&[A, B]);
    host.writing(&[(1, entry(Gid::ZERO, &[], 4))]).detach(P, A).unwrap();
    host.broke(&["group-behind-unused-head", "member-lost"]).saying("ff12::1b at 0x4");
}

#[test]
fn two_chains_must_not_meet() {
    let mut host = host_with(&[A, B]);
    host.writing(&[(2, entry(X, &[P], 4))]).attach(P, X).unwrap();
    host.broke(&["shared-entry", "wrong-bucket"]).saying("entry 0x4 is in the chains of both");
}

#[test]
fn a_shared_entry_is_still_watched_when_either_chain_lets_go() {
    let shared = [(1, entry(A, &[P], 4)), (2, entry(X, &[P], 4)), (4, entry(B, &[P], 0))];
    let mut host = host_on(&shared);
    host.writing(&[(2, entry(X, &[P, Q], 0))]).attach(Q, X).unwrap();
    host.writing(&[(4, entry(B, &[Q], 0))]).attach(Q, B).unwrap();
    host.broke(&["member-lost"]);

    let mut host = host_on(&shared);
    host.writing(&[(1, entry(A, &[P], 0))]).detach(P, B).unwrap();
    host.writing(&[(4, entry(Y, &[Q, Q], 0))]).attach(Q, Y).unwrap();
    host.broke(&["duplicate-member"]);
}

#[test]
fn old_damage_to_an_entry_is_not_blamed_on_a_call_that_passes_it() {
    let damaged = entry(B, &[P, P], 5);
    let mut host = host_on(&[(1, entry(A, &[P], 4)), (4, damaged), (5, entry(C, &[P], 0))]);
    host.attach(Q, A).unwrap();
    host.attach(Q, C).unwrap();
    host.broke(&[]);

    let mut host =
        host_on(&[(1, entry(A, &[P], 4)), (4, entry(B, &[P], 5)), (5, entry(C, &[], 0))]);
    host.detach(P, B).unwrap();
    host.broke(&[]);
}
