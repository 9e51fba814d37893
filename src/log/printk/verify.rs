//! The checks on each line of a call.

use mgm_hw_model::Index;
use mgm_hw_model::layout::{Opcode, Slot};

use super::chain::{Chain, Lookup, Node, Place};
use super::check::{Check, Checked, Contradiction, Field, Value};
use super::members::Members;
use super::{OpenCall, PrintkModel};
use crate::driver::{Call, Verb};
use crate::log::card::Hardware;
use crate::log::message::{Complaint, Printk, Site};
use crate::text::Counted;

/// What a line shows of the time before the log, if anything.
type Remark = Option<String>;

impl OpenCall {
    /// Whether the driver could print this at the point that the call has reached.
    pub(super) fn admits(&self, complaint: Complaint) -> bool {
        let (is_found, is_written) = (self.found.is_some() || self.diverges, self.write.is_some());
        self.complaint.is_none()
            && complaint.verb().is_none_or(|verb| verb == self.compared.call.verb)
            && match complaint {
                _ if self.diverges => true,
                Complaint::Firmware(..) => true,
                Complaint::CommandFailed(Opcode::READ_MGM, _, Site::Unknown) => true,
                Complaint::CommandFailed(Opcode::MGID_HASH, ..) | Complaint::ZeroGidInChain => {
                    !is_found
                }
                Complaint::CommandFailed(..) => is_written,
                _ => is_found && !is_written,
            }
    }
}

impl PrintkModel {
    fn node(&self, open: &OpenCall) -> Option<&Node> {
        let (bucket, Place::At(at)) = open.found? else { return None };
        self.chains.get(&bucket)?.nodes.get(at)
    }

    /// Runs `work` on the members of the call's entry, which are none if the group is new.
    fn with_members<T>(&self, open: &OpenCall, work: impl FnOnce(&Members) -> T) -> T {
        match self.node(open) {
            Some(node) => work(&node.members),
            None => {
                let since = open.found.and_then(|(bucket, _)| self.chains.get(&bucket)?.complete);
                work(&Members::none(since.unwrap_or(open.compared.lines[1])))
            }
        }
    }

    pub(super) fn verify(
        &mut self,
        line: Printk,
        open: &mut OpenCall,
        check: &mut Check<'_>,
        hardware: &mut Hardware,
    ) -> Checked<Remark> {
        let Call { verb, qpn, group, .. } = open.compared.call;
        match line {
            Printk::Call { .. } => Ok(None),
            Printk::Found { hash, prev, index } => {
                let lookup =
                    Lookup { group: open.known(group), prev, index, geometry: hardware.geometry() };
                verify_hash(hash, lookup, check, hardware)?;
                let chain = self.chains.entry(hash).or_insert_with(|| Chain::new(hash, self.reset));
                let is_new = chain.nodes.len() == 1
                    && chain.nodes[0].group.is_none()
                    && chain.complete.is_none();
                open.found = Some((hash, chain.locate(lookup, &mut self.overflow, check)?));
                Ok((is_new && prev.is_some()).then(|| {
                    "a chain held groups that the log does not show being attached".into()
                }))
            }
            Printk::Gid(logged) => {
                open.has_gid = true;
                check.expect(Field::Gid, [logged, group].map(Value::Gid), |book| {
                    format!("{} names that group", book.cite(open.compared.lines[0]))
                })?;
                let is_absent = open.found.is_some_and(|(_, place)| place == Place::Absent);
                if is_absent && self.overflow.predict(hardware.geometry()) == Some(None) {
                    let because = format!(
                        "every AMGM entry is in use, in a table of {}",
                        hardware.geometry()
                    );
                    check.refuse(Field::Outcome, Value::Words("a new entry"), "ENOMEM", because)?;
                }
                Ok(None)
            }
            Printk::Slot { slot, word } => {
                let (slot, geometry) = (slot as usize, hardware.geometry());
                if slot >= geometry.slots() {
                    let because = format!("the table has {geometry}");
                    check.refuse(Field::Slot, Value::Count(slot), "no such slot", because)?;
                }
                open.write = Some((slot, check.known(Slot::from_word(word))));
                self.with_members(open, |members| {
                    match verb {
                        Verb::Attach => members.check_add(open.known(qpn), slot, word, check),
                        Verb::Detach => members.check_remove(qpn, slot, word, check),
                    }?;
                    let is_unseen = match verb {
                        Verb::Attach => slot > members.at_least() + members.doubtful.len(),
                        Verb::Detach => {
                            members.find(qpn).is_none() && !members.doubtful.contains(&qpn)
                        }
                    };
                    Ok(is_unseen.then(|| {
                        "an entry held QPs that the log does not show being attached".into()
                    }))
                })
            }
        }
    }

    /// Checks that the model would have refused the call too.
    pub(super) fn verify_complaint(
        &mut self,
        complaint: Complaint,
        open: &mut OpenCall,
        check: &mut Check<'_>,
        hardware: &mut Hardware,
    ) -> Checked<Remark> {
        let Call { qpn, group, .. } = open.compared.call;
        let call_line = check.book.cite(open.compared.lines[0]);
        let is_absent = open.found.is_some_and(|(_, place)| place == Place::Absent);
        let member = self.with_members(open, |members| members.find(qpn));
        let as_member = member
            .map(|member| format!("QP {qpn} is a member since {}", check.book.cite(member.since)));
        let walk =
            || format!("the walk in {} ended elsewhere", check.book.cite(open.compared.lines[1]));

        let (logged, objection) = match complaint {
            Complaint::GroupNotFound(logged) => {
                let objection = (!is_absent).then(walk);
                check.expect(Field::Gid, [logged, group].map(Value::Gid), |_| {
                    format!("{call_line} names that group")
                })?;
                ("group not found", objection)
            }
            Complaint::QpNotFound(logged) | Complaint::AlreadyMember(logged) => {
                let verdict = match complaint {
                    Complaint::QpNotFound(_) => {
                        ("QP not found", as_member.or(is_absent.then(walk)))
                    }
                    _ => {
                        let since = self.with_members(open, |members| members.excludes(qpn));
                        (
                            "already a member",
                            since.map(|line| {
                                format!("QP {qpn} is no member, going by {}", check.book.cite(line))
                            }),
                        )
                    }
                };
                let values = [logged, qpn].map(|qpn| Value::Hex(qpn.get()));
                check.expect(Field::Qpn, values, |_| format!("{call_line} names that QP"))?;
                verdict
            }
            Complaint::GroupFull(logged) => {
                let count = self.with_members(open, |members| {
                    members.complete.map(|since| (members.slots.len(), since))
                });
                let too_few = count.filter(|&(count, _)| !hardware.admits_capacity(count)).map(
                    |(count, since)| {
                        let (geometry, since) = (hardware.geometry(), check.book.cite(since));
                        format!(
                            "the entry has {} since {since}, in a table of {geometry}",
                            Counted(count, "member")
                        )
                    },
                );
                if let (Some((bucket, Place::At(at))), Some(node)) = (open.found, self.node(open)) {
                    let own =
                        if at == 0 { Some(bucket) } else { node.index.map(|index| index.value) };
                    let walk = check.book.cite(open.compared.lines[1]);
                    check.expect(Field::Index, [Some(logged), own], |_| {
                        format!("the walk before {walk} ended there")
                    })?;
                }
                ("group full", as_member.or(too_few))
            }
            Complaint::TableFull => {
                let free = self.overflow.predict(hardware.geometry()).flatten();
                let free = free.map(|index| {
                    format!("entry {index} is free, in a table of {}", hardware.geometry())
                });
                ("no AMGM entry left", if is_absent { free } else { Some(walk()) })
            }
            _ => return Ok(None),
        };
        objection.map_or(Ok(None), |because| {
            check.refuse(Field::Outcome, Value::Words(logged), "another", because).map(|()| None)
        })
    }

    /// What a wrong value does to traffic.
    pub(super) fn effect(&self, open: &OpenCall, contradiction: &Contradiction) -> String {
        let Call { verb, qpn, group, .. } = open.compared.call;
        let (slot, word) = open.write.map_or((0, Slot::EMPTY), |(slot, word)| (slot, word.value));
        let (replaced, is_repeat) = self.with_members(open, |members| {
            (
                members.slots.get(slot).copied().flatten().filter(|_| open.write.is_some()),
                members.find(qpn).is_some(),
            )
        });
        match (contradiction.field, verb, word.member(), replaced) {
            (Field::Hash, ..) => {
                "The card looks in one bucket only, so members in another get nothing".into()
            }
            (Field::Prev, ..) => {
                "A link written to the wrong entry cuts groups off their chain".into()
            }
            (Field::Index, ..) => format!(
                "The card does not look for {group} there, and what that entry held is at risk"
            ),
            (Field::Gid, ..) => {
                format!("The call does not act on {group}, so QP {qpn} is not served")
            }
            (Field::Slot, .., Some(other)) if other.value != qpn => {
                format!("That slot is overwritten, so QP {} stops receiving", other.value)
            }
            (Field::Slot, Verb::Attach, ..) if is_repeat => {
                format!("QP {qpn} is in the entry already, and a second slot means two copies")
            }
            (Field::Slot, Verb::Attach, ..) => {
                format!("The slot is not the first free one, so the card may never reach QP {qpn}")
            }
            (Field::Slot, Verb::Detach, ..) => {
                "The wrong slot is written, so the members are not those that the calls say".into()
            }
            (Field::Word, Verb::Attach, None, _) => {
                format!("The valid bit (80000000) is missing, so QP {qpn} gets nothing")
            }
            (Field::Word, Verb::Attach, Some(other), _) if other != qpn => {
                format!("QP {other} gets the packets, and QP {qpn} gets none")
            }
            (Field::Word, Verb::Attach, ..) => {
                "Reserved bits are set, so Linux will not find this QP to detach it".into()
            }
            (Field::Word, Verb::Detach, None, _) => {
                "The slot is left invalid, so the members behind it are cut off".into()
            }
            (Field::Word, Verb::Detach, Some(other), _) => {
                format!("QP {other} gets packets in the last member's place")
            }
            (Field::Qpn | Field::Outcome, ..) => {
                "The table does not hold what the earlier lines say".into()
            }
        }
    }
}

fn verify_hash(
    hash: Index,
    lookup: Lookup,
    check: &mut Check<'_>,
    hardware: &mut Hardware,
) -> Checked {
    let (group, geometry) = (lookup.group.value, lookup.geometry);
    if let Some(pin) = hardware.bucket(group) {
        return check.expect(Field::Hash, [Some(hash), Some(pin.value)], |book| {
            format!("{} gives that bucket for {group}", book.cite(pin.since))
        });
    }
    if !geometry.is_head(hash) {
        return check.refuse(
            Field::Hash,
            Some(hash),
            "a head",
            format!("the table has {geometry}"),
        );
    }
    check.take(Field::Hash, Some(hash));
    hardware.pin(group, check.known(hash));
    Ok(())
}
