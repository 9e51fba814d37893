//! The rules for a whole driver stack, which is seen command by command, with its QPs' lives.

use std::collections::BTreeMap;
use std::mem::take;

use mgm_hw_model::layout::{Entry, Opcode, Status};
use mgm_hw_model::{BucketHash, Entries, FrameClass, Index, Key, Protocol, Qpn, Table};

use crate::driver::Record;
use crate::report::rules::stack::{DESTROYED_MEMBER, PROTOCOL_CHANGED, STRAY_WRITE};
use crate::report::{Finding, Findings, Severity};
use crate::text::Counted;

/// A table with the hash that tells which of its entries a packet can reach.
#[derive(Clone, Copy)]
pub struct Chains<'a> {
    pub table: &'a Table,
    pub hash: &'a BucketHash,
}

impl<'a> Chains<'a> {
    /// The entry, if it is in its group's chain.
    fn linked(self, index: Index) -> Option<Entry<'a>> {
        let head = self.hash.bucket(self.table.entry(index)?.key(), self.table.geometry());
        self.table.walk(head).find(|&(at, _)| at == index).map(|(_, entry)| entry)
    }

    /// Each place that holds a QP, in words, with its protocol.
    fn places_of(self, qpn: Qpn) -> Vec<(String, Protocol)> {
        let holds = |entry: Option<Entry<'_>>| entry.is_some_and(|it| it.has_member(qpn));
        let classes = FrameClass::ALL.into_iter().filter(|&it| holds(self.table.default_entry(it)));
        let defaults = classes.map(|it| (format!("the default entry {it}"), Protocol::Ethernet));
        let indices = self.table.written().iter().filter(|&&it| holds(self.table.entry(it)));
        let keys = indices.filter_map(|&index| Some((index, self.linked(index)?.key())));
        defaults
            .chain(keys.map(|(at, key)| (format!("entry {at} ({key})"), key.protocol())))
            .collect()
    }
}

#[derive(Debug, Default)]
pub struct StackJudge {
    /// The group that the call under way has hashed.
    hashed: Option<Key>,
    last_read: Option<Index>,
    /// The group that the write under way replaces in a chain, and the one behind it.
    replaced: Option<(Key, Option<Key>)>,
    /// The entries in no chain that the call has written, each with the finding if it stays so.
    unlinked: BTreeMap<Index, Finding>,
    /// Members of InfiniBand groups that are in reset, each with its completion queue.
    in_reset: BTreeMap<Qpn, u32>,
}

impl StackJudge {
    pub fn before_write(&mut self, chains: Chains<'_>, index: Index) {
        let next_of = |entry: Entry<'_>| Some(chains.table.entry(entry.next()?)?.key());
        self.replaced = chains.linked(index).map(|entry| (entry.key(), next_of(entry)));
    }

    /// Takes a table command, with its number, and the group if it hashed one.
    pub fn after(
        &mut self,
        chains: Chains<'_>,
        (number, record): (u64, &Record),
        hashed: Option<Key>,
        findings: &mut Findings,
    ) {
        match (record.opcode, record.index) {
            _ if record.status != Status::OK || record.fault.is_some() => self.unlinked.clear(),
            (Opcode::MGID_HASH, _) => self.hashed = hashed,
            (Opcode::WRITE_MGM, Some(index)) => self.judge_write(chains, number, index, findings),
            _ => {}
        }
        self.last_read = record.index.filter(|_| record.opcode == Opcode::READ_MGM);
    }

    fn judge_write(&mut self, chains: Chains<'_>, number: u64, index: Index, found: &mut Findings) {
        let Some(entry) = chains.table.entry(index).filter(|it| it.member_count() > 0) else {
            return drop(self.unlinked.remove(&index));
        };
        let key = entry.key();
        let finding = |rule, what: String| {
            Finding::new(rule, format!("command {number} {what}")).with_gid(key.gid())
        };
        match self.replaced {
            // A head may take over the next entry, whatever that holds.
            Some((old, next)) if old.gid() == key.gid() && old != key && next != Some(key) => {
                let what = format!("turns entry {index} ({old}) into one for {}", key.protocol());
                found.push(finding(&PROTOCOL_CHANGED, what));
            }
            None if !chains.table.geometry().is_head(index) => {
                let what = format!("writes entry {index} ({key}), which is in no chain");
                // An attach has no reason to read a free entry, or to fill it with another group.
                if self.last_read == Some(index) && self.hashed != Some(key) {
                    found.push(finding(&STRAY_WRITE, what));
                } else {
                    self.unlinked.insert(index, finding(&STRAY_WRITE, what));
                }
            }
            _ => {}
        }
        self.unlinked.retain(|&index, _| entry.next() != Some(index));
    }

    /// The call under way has ended.
    pub fn end_call(&mut self, chains: Chains<'_>, findings: &mut Findings) {
        let unlinked = take(&mut self.unlinked).into_iter();
        let strays = unlinked.filter(|&(index, _)| chains.linked(index).is_none());
        strays.for_each(|(_, finding)| findings.push(finding));
    }

    pub fn qp_opened(&mut self, qpn: Qpn) {
        self.in_reset.remove(&qpn);
    }

    pub fn qp_reset(&mut self, chains: Chains<'_>, qpn: Qpn, cq: u32, findings: &mut Findings) {
        let places = chains.places_of(qpn);
        if places.iter().any(|&(_, protocol)| protocol == Protocol::Ethernet) {
            report_member(chains, qpn, Severity::Error, findings);
        } else if !places.is_empty() {
            self.in_reset.insert(qpn, cq);
        }
    }

    pub fn cq_closed(&mut self, chains: Chains<'_>, closed: u32, findings: &mut Findings) {
        self.in_reset.retain(|&qpn, &mut cq| {
            if cq == closed {
                report_member(chains, qpn, Severity::Error, findings);
            }
            cq != closed
        });
    }

    /// The table is gone, or the guest is.
    pub fn end(&mut self, chains: Chains<'_>, findings: &mut Findings) {
        self.end_call(chains, findings);
        for qpn in take(self).in_reset.into_keys() {
            report_member(chains, qpn, Severity::Warning, findings);
        }
    }
}

fn report_member(chains: Chains<'_>, qpn: Qpn, severity: Severity, findings: &mut Findings) {
    let places = chains.places_of(qpn);
    let Some(((first, _), others)) = places.split_first() else { return };
    let fate = if severity == Severity::Error { "destroyed" } else { "reset or destroyed" };
    let mut message = format!("QP {qpn} is {fate}, but stays in {first}");
    if !others.is_empty() {
        message += &format!(", and in {}", Counted(others.len(), "other place"));
    }
    findings.push(Finding::new(&DESTROYED_MEMBER, message).with_qpn(qpn).with_severity(severity));
}
