//! The checks on each line of a call, and what a value that fails one does to traffic.

use mgm_hw_model::layout::Slot;

use super::call::OpenCall;
use super::chains::Chains;
use super::check::{Checked, LineCheck};
use super::walk::Walk;
use crate::driver::Verb;
use crate::log::parse::{Cause, Failure, Printk};
use crate::log::replay::output::PrintedCall;
use crate::log::replay::output::{TraceField, TraceValue};
use crate::log::replay::trace::facts::CardFacts;
use crate::log::replay::trace::table::Members;
use crate::report::rules::log as rules;
use crate::text::Counted;

/// One line of the open call, with all that it is checked against.
pub struct Verifier<'a> {
    pub chains: &'a mut Chains,
    pub open: &'a mut OpenCall,
    pub card: &'a mut CardFacts,
    pub check: &'a mut LineCheck,
}

/// The members of the call's entry, which are none if the group is new.
pub fn members_of(chains: &Chains, open: &OpenCall) -> Members {
    open.entry().map_or(Members::none(open.compared.lines[1]), |at| chains.table.members(at))
}

impl Verifier<'_> {
    /// Checks a line of the trace, and says what it shows of the time before the log.
    pub fn printk(self, line: Printk) -> Checked<Option<&'static str>> {
        let Self { chains, open, card, check } = self;
        let (PrintedCall { verb, qpn, group, .. }, geometry) =
            (open.compared.call, card.geometry());
        match line {
            Printk::Call { .. } => Ok(None),
            Printk::Found { hash: head, prev, index } => {
                if let Some(pin) = card.bucket(group) {
                    let fact = format_args!("that is the bucket of {group}");
                    check
                        .expect(TraceField::Hash, Some(head), Some(pin.value))
                        .because(pin.since, fact)?;
                } else if geometry.is_head(head) {
                    check.take(TraceField::Hash, Some(head));
                    card.pin(group, check.known(head));
                } else {
                    return check
                        .expect(TraceField::Hash, Some(head), "a head")
                        .since(None, "there is no such head");
                }
                let is_blank =
                    |at| chains.table.group(at).is_none() && chains.table.link(at).is_none();
                let is_unseen =
                    prev.is_some() && chains.table.reset.is_none() && chains.of(head).all(is_blank);
                let walk =
                    Walk { group: open.known(group), head, prev, index, geometry, chains, check };
                open.found = Some((head, walk.locate()?));
                Ok(is_unseen.then_some("a chain held groups"))
            }
            Printk::Gid(logged) => {
                open.has_gid = true;
                let compared =
                    check.expect(TraceField::Gid, TraceValue::Gid(logged), TraceValue::Gid(group));
                compared.because(open.compared.lines[0], "the call names that group")?;
                if open.is_absent() && chains.next_free(geometry) == Some(None) {
                    let refused = check.expect(TraceField::Outcome, "a new entry", "ENOMEM");
                    return refused.since(None, "every AMGM entry is in use");
                }
                Ok(None)
            }
            Printk::Slot { slot, word } => {
                let (slot, members) = (slot as usize, members_of(chains, open));
                if slot >= geometry.slots() {
                    let refused =
                        check.expect(TraceField::Slot, TraceValue::Count(slot), "no such slot");
                    return refused.since(None, "an entry has fewer");
                }
                open.write = Some((slot, check.known(Slot::from_word(word))));
                let is_unseen = if verb == Verb::Attach {
                    members.check_add(open.known(qpn), slot, word, check)?;
                    slot > members.at_least() + members.doubtful.len()
                } else {
                    members.check_remove(qpn, slot, word, check)?;
                    !members.has(qpn) && !members.doubtful.contains(&qpn)
                };
                Ok(is_unseen.then_some("an entry held QPs"))
            }
        }
    }

    /// Checks that the model would have refused the call too.
    pub fn refusal(self, error: &Failure) -> Checked {
        let Self { chains, open, card, check } = self;
        let (PrintedCall { qpn, group, .. }, members) =
            (open.compared.call, members_of(chains, open));
        let ([call_line, last_line], is_absent) = (open.compared.lines, open.is_absent());
        if let Some([logged, own]) =
            error.qpn.map(|it| [it, qpn].map(|it| TraceValue::Hex(it.get())))
        {
            check
                .expect(TraceField::Qpn, logged, own)
                .because(call_line, "the call names that QP")?;
        }
        if let Some([logged, own]) = error.group.map(|it| [it, group].map(TraceValue::Gid)) {
            check
                .expect(TraceField::Gid, logged, own)
                .because(call_line, "the call names that group")?;
        }
        if error.entry.and(open.entry()).is_some() {
            let compared = check.expect(TraceField::Index, error.entry, open.entry());
            compared.because(last_line, "the walk ended there")?;
        }
        let (is_repeat, count) =
            (matches!(error.cause, Some(Cause::AlreadyMember)), members.slots.len());
        let [lacks_member, is_full, lacks_entry] =
            [&rules::NOT_A_MEMBER, &rules::GROUP_FULL, &rules::TABLE_FULL]
                .map(|it| error.breaks(it));
        // These say that the group has no entry, and the others that it has.
        let says_absent = lacks_entry || error.group.is_some();
        let (since, fact) = match chains.next_free(card.geometry()).flatten() {
            _ if is_repeat && members.excludes(qpn) => {
                (Some(members.since), format!("QP {qpn} is no member"))
            }
            _ if (lacks_member || is_full) && members.has(qpn) => {
                (Some(members.since), format!("QP {qpn} is a member"))
            }
            _ if (lacks_member || lacks_entry) && says_absent != is_absent => {
                (Some(last_line), "the walk ended elsewhere".into())
            }
            _ if is_full && members.is_counted && !card.admits_capacity(count) => {
                (None, format!("the entry has {}", Counted(count, "member")))
            }
            Some(free) if lacks_entry => (None, format!("entry {free} is free")),
            _ => return Ok(()),
        };
        check.expect(TraceField::Outcome, "a refusal", "another outcome").since(since, fact)
    }
}

/// What follows for traffic from a wrong value.
#[rustfmt::skip]
pub fn effect(field: TraceField, open: &OpenCall, members: &Members) -> String {
    use TraceField::{Gid, Hash, Index, Outcome, Prev, Qpn, Slot, Word};
    let PrintedCall { verb, qpn, group, .. } = open.compared.call;
    let written = open.write.and_then(|(_, word)| word.value.member());
    let replaced = open.write.and_then(|(slot, _)| *members.slots.get(slot)?);
    match (field, verb, written, replaced) {
        (Hash, ..) => "The card looks in one bucket only, so members in another get nothing".into(),
        (Prev, ..) => "A link written to the wrong entry cuts groups off their chain".into(),
        (Index, ..) => format!("The card does not look for {group} there, and what that entry held is at risk"),
        (Gid, ..) => format!("The call does not act on {group}, so QP {qpn} is not served"),
        (Slot, .., Some(other)) if other != qpn => format!("That slot is overwritten, so QP {other} stops receiving"),
        (Slot, Verb::Attach, ..) if members.has(qpn) => format!("QP {qpn} is in the entry already, and a second slot means two copies"),
        (Slot, Verb::Attach, ..) => format!("The slot is not the first free one, so the card may never reach QP {qpn}"),
        (Slot, Verb::Detach, ..) => "The wrong slot is written, so the members are not those that the calls say".into(),
        (Word, Verb::Attach, None, _) => format!("The valid bit (80000000) is missing, so QP {qpn} gets nothing"),
        (Word, Verb::Attach, Some(other), _) if other != qpn => format!("QP {other} gets the packets, and QP {qpn} gets none"),
        (Word, Verb::Attach, ..) => "Reserved bits are set, so Linux will not find this QP to detach it".into(),
        (Word, Verb::Detach, None, _) => "The slot is left invalid, so the members behind it are cut off".into(),
        (Word, Verb::Detach, Some(other), _) => format!("QP {other} gets packets in the last member's place"),
        (Qpn | Outcome, ..) => "The table does not hold what the earlier lines say".into(),
    }
}
