//! The rule for two calls that ran together: their outcome is that of one of the two orders.

use mgm_hw_model::layout::Opcode;
use mgm_hw_model::{ChainEnd, Entries, Key};

use super::bystanders::{Change, holds};
use super::membership::{GroupCall, Outcome};
use super::subscriptions::Subscriptions;
use crate::driver::{Actor, Interleaving, Journal, Request, Verb};
use crate::report::Finding;
use crate::report::rules::conduct;

/// Plain sets, on which the calls are made one after the other.
struct Expected<'a> {
    change: &'a Change<'a>,
    /// Those of Ethernet, and the members of the calls' own InfiniBand groups.
    sets: Subscriptions,
    /// The groups that have gained an entry, or with `false` lost theirs.
    new_entries: Vec<(Key, bool)>,
    linked: usize,
}

/// The Ethernet sets after an order that explains the outcomes, if there is one. `linked` AMGM
/// entries were in use before.
pub fn valid_order(
    change: &Change<'_>,
    [first, second]: [&Outcome; 2],
    sets: &Subscriptions,
    linked: usize,
) -> Option<Subscriptions> {
    let groups = || change.requests.iter().filter_map(|request| request.key());
    let infiniband = || groups().filter(|key| key.frame_class().is_none());
    let mut before = sets.clone();
    for key in infiniband() {
        let members = change.entry_in(change.earlier, key).into_iter().flat_map(|it| it.members());
        members.for_each(|qpn| before.set_attached(key, qpn, true));
    }
    let mut sets = [[first, second], [second, first]].into_iter().find_map(|order| {
        let mut expected =
            Expected { change, sets: before.clone(), new_entries: Vec::new(), linked };
        (order.iter().all(|outcome| expected.allows(outcome)) && expected.is_met())
            .then_some(expected.sets)
    })?;
    for key in infiniband() {
        sets.attached(key).clone().into_iter().for_each(|qpn| sets.set_attached(key, qpn, false));
    }
    Some(sets)
}

impl Expected<'_> {
    /// Makes a call, and says whether it may have this result now.
    fn allows(&mut self, outcome: &Outcome) -> bool {
        let Outcome { call, result, faulted, limits, .. } = *outcome;
        let geometry = self.change.table.geometry();
        let slots = limits.qps_per_group(geometry);
        if result.is_err() {
            let must_succeed = match call {
                Request::Attach { qpn, key, .. } if self.sets.attached(key).is_empty() => {
                    self.sets.has_room(key, qpn, slots)
                        && (self.chain_length(key) == 0
                            || self.linked < limits.overflow_entries(geometry))
                }
                Request::Attach { key, .. } => self.sets.receivers(key).count() < slots,
                Request::Detach { qpn, key, .. } => self.sets.attached(key).contains(&qpn),
                Request::Promisc { qpn, class, on } => self.sets.must_grant(qpn, class, on, slots),
            };
            return faulted || outcome.is_declined || !must_succeed;
        }
        let has_entry =
            |sets: &Subscriptions| call.key().map(|key| (key, !sets.attached(key).is_empty()));
        let before = has_entry(&self.sets);
        self.sets.apply(call);
        if let Some((key, is_new)) = has_entry(&self.sets).filter(|&now| Some(now) != before) {
            let is_in_amgm = self.chain_length(key) > usize::from(!is_new);
            let change = if is_new { 1 } else { -1 };
            self.linked = self.linked.saturating_add_signed(change * isize::from(is_in_amgm));
            self.new_entries.push((key, is_new));
        }
        true
    }

    fn chain_length(&self, key: Key) -> usize {
        let Change { earlier, hash, .. } = *self.change;
        let bucket = |key| hash.bucket(key, earlier.geometry());
        let in_chain = self.new_entries.iter().filter(|(other, _)| bucket(*other) == bucket(key));
        let growth = in_chain.map(|&(_, is_new)| if is_new { 1 } else { -1 }).sum();
        earlier.walk(bucket(key)).count().saturating_add_signed(growth)
    }

    /// Whether each call's own QP receives, or does not, as the sets say.
    fn is_met(&self) -> bool {
        self.change.requests.iter().all(|&request| {
            let qpn = request.qpn();
            match request {
                Request::Promisc { class, .. } => {
                    holds(self.change.table.default_entry(class), qpn)
                        == self.sets.promiscuous(class).contains(&qpn)
                }
                Request::Attach { key, .. } | Request::Detach { key, .. } => {
                    let receives = !self.sets.attached(key).is_empty()
                        && self.sets.receivers(key).any(|it| it == qpn);
                    holds(self.change.entry_in(self.change.table, key), qpn) == receives
                }
            }
        })
    }
}

pub fn no_valid_order(change: &Change<'_>, interleaving: &Interleaving) -> Finding {
    let receiving = change.requests.iter().filter_map(|request| {
        let (qpn, key) = (request.qpn(), request.key()?);
        let does = if holds(change.entry_in(change.table, key), qpn) { "is" } else { "is not" };
        Some(format!(", {qpn} {does} in {key}"))
    });
    let mut receiving: Vec<_> = receiving.collect();
    receiving.dedup();
    let (calls, results) = (change.in_words(), interleaving.results_in_words());
    let message = format!(
        "{calls} returned {results}{}, and neither order of them gives that",
        receiving.concat()
    );
    Finding::new(&conduct::NO_VALID_ORDER, message)
}

/// Explains a wrong outcome, if one call wrote an entry between the other's read and its write.
pub fn interference(journal: &Journal, interleaving: &Interleaving) -> Option<Finding> {
    let records = journal.records();
    let commands =
        || records.iter().enumerate().map(|(at, it)| (at, it, interleaving.actor_of(at)));
    commands().filter(|(_, record, _)| record.is_write()).find_map(|(at, write, writer)| {
        let of_other = || commands().filter(move |&(.., caller)| caller != writer);
        let (_, read, reader) = of_other().find(|&(earlier, it, _)| {
            earlier < at && it.opcode == Opcode::READ_MGM && it.index == write.index
        })?;
        let (_, later, _) =
            of_other().find(|&(later, it, by)| later > at && by == reader && it.is_write())?;
        let [one, other] = Actor::names([reader, writer]);
        let message = format!(
            "{one} reads entry {} at {} and writes at {}, and between the two {other} \
             writes that entry at {}",
            read.index?, read.origin, later.origin, write.origin,
        );
        Some(Finding::new(&conduct::COMMAND_WITHOUT_LOCK, message).at(later.origin))
    })
}

/// How many of the two calls may have taken an AMGM index, in one order or another.
pub fn overflow_requests(change: &Change<'_>, outcomes: &[Outcome; 2]) -> usize {
    let [first, second] = outcomes.each_ref().map(|outcome| GroupCall::new(change, outcome));
    let may_overflow = |call: &GroupCall<'_>, other: &Option<GroupCall<'_>>| {
        let collides = other.as_ref().is_some_and(|other| {
            other.verb == Verb::Attach && other.head == call.head && other.key != call.key
        });
        let is_at_head = match call.own {
            Ok((index, _)) | Err(ChainEnd::Unused(index)) => index == call.head,
            Err(_) => false,
        };
        call.verb == Verb::Attach && (collides || !is_at_head)
    };
    [(&first, &second), (&second, &first)]
        .into_iter()
        .filter(|(call, other)| call.as_ref().is_some_and(|call| may_overflow(call, other)))
        .count()
}
