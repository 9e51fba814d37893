//! Recognising, in an InfiniHost's table that broke no rule before, the writes that plainly break none.
//!
//! This is for speed alone, and can only acquit: whatever it does not recognise goes to the rules.
//! `routine_tests.rs` holds it to the same findings as they give.

use mgm_hw_model::layout::{Entry, Slot};
use mgm_hw_model::{ChainEnd, Entries, Geometry, Gid, Index, Qpn};

use super::chain::Chain;
use super::links::Links;
use super::membership::GroupCall;

/// The bytes of an entry that hold its link.
const LINK_SIZE: usize = 4;

/// Whether such a table's members are told by their slots alone, as all of this file assumes.
pub fn knows(geometry: Geometry) -> bool {
    let card = geometry.description();
    !card.entry.is_counted() && !card.has_ethernet
}

/// What a call's writes amount to.
pub enum Writes {
    /// The call's QP has joined or left an entry that stays where it is.
    EditMembers,
    /// No chain changes before the last write, which is to the chain of the call's group.
    EndInOwnChain,
    Other,
}

#[inline]
pub fn classify(call: &GroupCall<'_>, links: &Links) -> Writes {
    let Some((&last, leading)) = call.change.journal.written().split_last() else {
        return Writes::Other;
    };
    let chain_of = |index| match call.change.table.geometry().is_head(index) {
        true => Some(index),
        false => links.bucket_of(index),
    };
    for (writes, &index) in (1..).zip(leading) {
        let moment = call.change.journal.rewound(call.change.table, writes);
        if members_after_edit(call, index, &moment).is_none() && chain_of(index).is_some() {
            return Writes::Other;
        }
    }
    match members_after_edit(call, last, call.change.table) {
        Some(1..) => Writes::EditMembers,
        _ if chain_of(last) == Some(call.head) => Writes::EndInOwnChain,
        _ => Writes::Other,
    }
}

/// How many members the group's own entry has, if it is at `index` and only they have changed.
#[inline]
fn members_after_edit(call: &GroupCall<'_>, index: Index, table: &impl Entries) -> Option<usize> {
    let (_, old) = call.own.ok().filter(|&(own, _)| own == index)?;
    let new = table.entry(index).filter(|&new| header(new) == header(old))?;
    members_if_others_kept(old.member_words(), new, call.qpn)
}

fn header(entry: Entry<'_>) -> Option<&[u8; Entry::HEADER_SIZE]> {
    entry.bytes().first_chunk()
}

/// Whether the chain ends well, holds the other groups' bytes in their old order, and has the
/// call's own group once, or not at all if nobody else was in it.
pub fn keeps_other_groups(call: &GroupCall<'_>, before: &Chain, after: &Chain) -> bool {
    let (group, qpn) = (call.key.gid(), call.qpn);
    let old_entries = before.entries().iter().filter_map(|&index| call.change.earlier.entry(index));
    let mut others = old_entries.filter(|old| old.gid() != group && old.gid() != Gid::ZERO);
    let mut own_members = Some(call.own.map_or(&[][..], |(_, entry)| entry.member_words()));

    let mut is_in_order = |new: Entry<'_>| match new.gid() {
        Gid::ZERO => after.end() == ChainEnd::Unused(call.head) && new.next().is_none(),
        gid if gid == group => {
            let members = own_members.take().and_then(|old| members_if_others_kept(old, new, qpn));
            matches!(members, Some(1..)) && gid.is_multicast() && new.reserved_bits_at().is_none()
        }
        _ => others.next().is_some_and(|old| is_same_but_for_link(old, new)),
    };
    matches!(after.end(), ChainEnd::LastLink | ChainEnd::Unused(_))
        && after
            .entries()
            .iter()
            .all(|&at| call.change.table.entry(at).is_some_and(&mut is_in_order))
        && others.next().is_none()
        && own_members.is_none_or(|gone| gone.iter().all(|&word| word == word_of(qpn)))
}

fn is_same_but_for_link(old: Entry<'_>, new: Entry<'_>) -> bool {
    std::ptr::eq(old.bytes(), new.bytes())
        || old.bytes()[LINK_SIZE..] == new.bytes()[LINK_SIZE..] && new.reserved_bits_at().is_none()
}

/// How many members an entry has, if they are the old ones with at most `qpn` appended or removed.
/// A removal may close the gap with the last member, or by moving the rest down.
#[inline]
pub(super) fn members_if_others_kept(old: &[[u8; 4]], entry: Entry<'_>, qpn: Qpn) -> Option<usize> {
    let (new, own) = (entry.member_words(), word_of(qpn));
    let are_kept = match (old.split_last(), new.split_last()) {
        (_, Some((last, rest))) if new.len() > old.len() => {
            *last == own && rest == old && !old.contains(&own)
        }
        (Some((last, rest)), _) if new.len() == rest.len() => {
            let slot = old.iter().position(|&word| word == own)?;
            let (kept, moved) = new.split_at(slot);
            kept == &old[..slot]
                && (moved.split_first().is_some_and(|it| it == (last, &rest[slot + 1..]))
                    || moved == &old[slot + 1..])
        }
        _ => new == old,
    };
    (are_kept && entry.member_behind_gap().is_none()).then_some(new.len())
}

fn word_of(qpn: Qpn) -> [u8; 4] {
    Slot::holding(qpn).word().to_be_bytes()
}
