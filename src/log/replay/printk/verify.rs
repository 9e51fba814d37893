//! The checks on each line of a call.

use mgm_hw_model::Index;
use mgm_hw_model::layout::Slot;

use super::call::OpenCall;
use super::chain::{KnownChain, Lookup, WalkEnd};
use super::table::KnownTable;
use crate::driver::{Call, Verb};
use crate::log::parse::{DriverError, Printk};
use crate::log::replay::comparison::{Basis, Checked, LineCheck, TraceField, TraceValue};
use crate::log::replay::evidence::Known;
use crate::log::replay::facts::CardFacts;
use crate::log::replay::observations::Remark;

/// One line of the open call, with all that it is checked against.
pub struct Verifier<'a> {
    pub table: &'a mut KnownTable,
    pub open: &'a mut OpenCall,
    pub card: &'a mut CardFacts,
    pub check: LineCheck<'a>,
}

impl Verifier<'_> {
    /// Checks a line of the trace, and says what it shows of the time before the log.
    pub fn printk(self, line: Printk) -> Checked<Option<Remark>> {
        let Self { table, open, card, mut check } = self;
        let (Call { verb, qpn, group, .. }, geometry) = (open.compared.call, card.geometry());
        match line {
            Printk::Call { .. } => Ok(None),
            Printk::Found { hash, prev, index } => {
                let lookup = Lookup { group: open.known(group), prev, index, geometry };
                verify_hash(hash, lookup, &mut check, card)?;
                let chain =
                    table.chains.entry(hash).or_insert_with(|| KnownChain::new(hash, table.reset));
                let is_new = matches!(&chain.nodes[..], [only] if only.group.is_none())
                    && chain.complete.is_none();
                open.found = Some((hash, chain.locate(lookup, &mut table.overflow, &mut check)?));
                Ok((is_new && prev.is_some()).then_some(Remark::UnseenGroups))
            }
            Printk::Gid(logged) => {
                open.has_gid = true;
                let because = Basis::CallNamesGroup(open.compared.lines[0]);
                check.expect(TraceField::Gid, [logged, group].map(TraceValue::Gid), because)?;
                if open.is_absent() && table.overflow.predict(geometry) == Some(None) {
                    let logged = TraceValue::Words("a new entry");
                    check.refuse(TraceField::Outcome, logged, "ENOMEM", Basis::NoFreeEntry)?;
                }
                Ok(None)
            }
            Printk::Slot { slot, word } => {
                let slot = slot as usize;
                if slot >= geometry.slots() {
                    check.refuse(
                        TraceField::Slot,
                        TraceValue::Count(slot),
                        "no such slot",
                        Basis::Shape,
                    )?;
                }
                open.write = Some((slot, check.known(Slot::from_word(word))));
                let is_unseen = table.with_members(open, |members| match verb {
                    Verb::Attach => {
                        let is_unseen = slot > members.at_least() + members.doubtful.len();
                        members
                            .check_add(open.known(qpn), slot, word, &mut check)
                            .map(|()| is_unseen)
                    }
                    Verb::Detach => {
                        let is_unseen =
                            members.find(qpn).is_none() && !members.doubtful.contains(&qpn);
                        members.check_remove(qpn, slot, word, &mut check).map(|()| is_unseen)
                    }
                })?;
                Ok(is_unseen.then_some(Remark::UnseenMembers))
            }
        }
    }

    /// Checks that the model would have refused the call too.
    pub fn error(self, error: DriverError) -> Checked {
        let Self { table, open, card, mut check } = self;
        let (Call { qpn, group, .. }, [call_line, last_line]) =
            (open.compared.call, open.compared.lines);
        let member = table.with_members(open, |members| members.find(qpn));
        let as_member = member.map(|member| Basis::MemberSince(member.since));
        let walk = Basis::WalkEndedElsewhere(last_line);
        if let DriverError::QpNotFound(logged) | DriverError::AlreadyMember(logged) = error {
            let values = [logged, qpn].map(|qpn| TraceValue::Hex(qpn.get()));
            check.expect(TraceField::Qpn, values, Basis::CallNamesQp(call_line))?;
        }
        let (logged, objection) = match error {
            DriverError::GroupNotFound(logged) => {
                let values = [logged, group].map(TraceValue::Gid);
                check.expect(TraceField::Gid, values, Basis::CallNamesGroup(call_line))?;
                ("group not found", (!open.is_absent()).then_some(walk))
            }
            DriverError::QpNotFound(_) => {
                ("QP not found", as_member.or(open.is_absent().then_some(walk)))
            }
            DriverError::AlreadyMember(_) => {
                let since = table.with_members(open, |members| members.excludes(qpn));
                ("already a member", since.map(Basis::NoMemberSince))
            }
            DriverError::GroupFull(logged) => {
                let count = table.with_members(open, |members| {
                    members.complete.map(|since| Known { value: members.slots.len(), since })
                });
                let too_few = count.filter(|count| !card.admits_capacity(count.value));
                if let (Some((bucket, WalkEnd::At(at))), Some(node)) =
                    (open.found, table.node(open))
                {
                    let own = if at == 0 { Some(bucket) } else { node.index.map(|it| it.value) };
                    check.expect(
                        TraceField::Index,
                        [Some(logged), own],
                        Basis::WalkEndedThere(last_line),
                    )?;
                }
                ("group full", as_member.or(too_few.map(Basis::MemberCount)))
            }
            DriverError::TableFull => {
                let free = table.overflow.predict(card.geometry()).flatten().map(Basis::FreeEntry);
                ("no AMGM entry left", if open.is_absent() { free } else { Some(walk) })
            }
            _ => return Ok(()),
        };
        let logged = TraceValue::Words(logged);
        objection
            .map_or(Ok(()), |because| check.refuse(TraceField::Outcome, logged, "another", because))
    }
}

fn verify_hash(
    hash: Index,
    lookup: Lookup,
    check: &mut LineCheck<'_>,
    card: &mut CardFacts,
) -> Checked {
    if let Some(pin) = card.bucket(lookup.group.value) {
        return check.expect(TraceField::Hash, [Some(hash), Some(pin.value)], Basis::Pinned(pin));
    }
    if !lookup.geometry.is_head(hash) {
        return check.refuse(TraceField::Hash, Some(hash), "a head", Basis::Shape);
    }
    check.take(TraceField::Hash, Some(hash));
    card.pin(lookup.group.value, check.known(hash));
    Ok(())
}
