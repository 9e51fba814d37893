//! Sorting the lines of a printk trace into calls.

use mgm_hw_model::Geometry;
use mgm_hw_model::layout::Slot;

use super::call::{CallEffect, OpenCall};
use super::chain::WalkEnd;
use super::table::KnownTable;
use super::verify::Verifier;
use crate::driver::{Call, Verb};
use crate::log::parse::{DriverError, Line, MessageContext, Printk};
use crate::log::replay::calls::{CallFault, LoggedCall};
use crate::log::replay::comparison::{Checked, ComparedCall, Contradiction, LineCheck, TraceField};
use crate::log::replay::event::{EventId, EventKind, LogEvent};
use crate::log::replay::evidence::Known;
use crate::log::replay::facts::{CardFacts, Shape};
use crate::log::replay::observations::{Divergence, Observations, Remark};
use crate::log::replay::snapshot::Snapshot;
use crate::text::Errno;

#[derive(Debug, Default)]
pub struct PrintkReplay {
    table: KnownTable,
    open: Option<OpenCall>,
    /// Whether lines are being skipped until the next call.
    is_skipping: bool,
    has_diverged: bool,
}

impl PrintkReplay {
    /// A model of a table that has been empty since a line, or of which nothing is known.
    pub fn new(reset: Option<Line>) -> Self {
        let mut table = KnownTable { reset, ..KnownTable::default() };
        table.overflow.lowest_free = reset.map(|since| Known { value: 0, since });
        Self { table, ..Self::default() }
    }

    /// Lines were lost, so nothing is known any more.
    pub fn forget(&mut self, card: &mut CardFacts, out: &mut Observations) {
        self.close(card, out, false);
        let may_be_damaged = self.table.may_be_damaged;
        self.table =
            KnownTable { may_be_damaged, may_have_empty_entries: true, ..Default::default() };
        self.is_skipping = true;
    }

    pub fn apply(
        &mut self,
        verb: Verb,
        line: Printk,
        context: &MessageContext<'_>,
        card: &mut CardFacts,
        out: &mut Observations,
    ) {
        if let Printk::Call { qpn, group, lid } = line {
            self.close(card, out, true);
            return self.begin(Call { verb, qpn, group, lid }, context.line, out);
        }
        match &self.open {
            Some(open) if open.diverges => {}
            Some(open) if open.expects(verb, line) => {
                self.check(context, card, out, |verifier| verifier.printk(line));
            }
            _ if self.is_skipping => {}
            _ => {
                out.remark(context.line, Remark::CallLacksStart);
                self.forget(card, out);
            }
        }
    }

    /// Takes a stock message as the end of the open call, if it can be, and gives that call.
    pub fn apply_error(
        &mut self,
        error: DriverError,
        context: &MessageContext<'_>,
        card: &mut CardFacts,
        out: &mut Observations,
    ) -> Option<(Call, EventId)> {
        let open = self.open.as_mut().filter(|open| open.admits(error))?;
        if !matches!(error, DriverError::Firmware(..)) {
            open.error = Some(error);
            if !open.diverges {
                self.check(context, card, out, |verifier| verifier.error(error).map(|()| None));
            }
            let open = self.open.as_mut()?;
            let result = error.errno().map_or(Ok(()), Err::<(), Errno>);
            let kind = EventKind::of_call(open.compared.call.verb, result.is_ok());
            out.events.amend(&mut open.event, kind, |event| event.result = Some(result));
        }
        self.open.as_ref().map(|open| (open.compared.call, open.event))
    }

    fn begin(&mut self, call: Call, line: Line, out: &mut Observations) {
        let event = LogEvent::new(line, EventKind::of_call(call.verb, true), Some(call.group));
        self.is_skipping = false;
        self.open = Some(OpenCall {
            compared: ComparedCall {
                call,
                lines: [line; 2],
                comparisons: Vec::with_capacity(TraceField::TRACED.len()),
            },
            event: out.events.push(LogEvent { qpn: Some(call.qpn), ..event }),
            found: None,
            has_gid: false,
            write: None,
            error: None,
            diverges: false,
        });
    }

    /// Runs the checks on one line of the open call.
    fn check(
        &mut self,
        context: &MessageContext<'_>,
        card: &mut CardFacts,
        out: &mut Observations,
        verify: impl FnOnce(Verifier<'_>) -> Checked<Option<Remark>>,
    ) {
        let Some(mut open) = self.open.take() else { return };
        let mut comparisons = std::mem::take(&mut open.compared.comparisons);
        let check = LineCheck { line: context.line, comparisons: &mut comparisons };
        let result = verify(Verifier { table: &mut self.table, open: &mut open, card, check });
        (open.compared.comparisons, open.compared.lines[1]) = (comparisons, context.line);
        open.diverges |= result.is_err();
        let remark = result.unwrap_or_else(|contradiction| {
            let is_first = !std::mem::replace(&mut self.has_diverged, true);
            is_first.then(|| self.divergence(&open, *contradiction, context, card))
        });
        out.remarks.extend(remark.map(|remark| (context.line, remark)));
        self.open = Some(open);
    }

    fn divergence(
        &self,
        open: &OpenCall,
        contradiction: Contradiction,
        context: &MessageContext<'_>,
        card: &CardFacts,
    ) -> Remark {
        // The first value of a trace line is its source line, and a stock message has just one.
        let excerpt = match contradiction.field {
            TraceField::Outcome => context.whole(),
            _ if open.error.is_some() => context.excerpt(0),
            TraceField::Prev | TraceField::Word => context.excerpt(2),
            TraceField::Index => context.excerpt(3),
            _ => context.excerpt(1),
        };
        let call = open.compared.call;
        let (replaced, was_member) = self.table.with_members(open, |members| {
            let replaced = open.write.and_then(|(slot, _)| *members.slots.get(slot)?);
            (replaced.map(|it| it.value), members.find(call.qpn).is_some())
        });
        Remark::Divergence(Box::new(Divergence {
            call,
            contradiction,
            excerpt,
            geometry: card.geometry(),
            is_shape_assumed: card.stated() == Shape::default(),
            word: open.write.map_or(Slot::EMPTY, |(_, word)| word.value),
            replaced,
            was_member,
        }))
    }

    /// Applies the open call. `is_whole` says that the next call's line is what ends it.
    fn close(&mut self, card: &mut CardFacts, out: &mut Observations, is_whole: bool) {
        let Some(mut open) = self.open.take() else { return };
        let (call, line) = (open.compared.call, open.compared.lines[0]);
        out.comparisons.add(&open.compared, open.diverges);
        let (mut effect, mut fault) = (open.effect(), open.fault());
        let mut result = open.error.map(|error| error.errno().map_or(Ok(()), Err));

        let node = open.found.and_then(|(bucket, place)| match place {
            WalkEnd::At(at) => self.table.chains.get_mut(&bucket)?.nodes.get_mut(at),
            _ => None,
        });
        // `already a member` is a debug message, so a repeated attach can end without a word.
        let may_repeat = node.as_ref().is_some_and(|node| {
            let members = &node.members;
            members.find(call.qpn).is_some() || (is_whole && members.excludes(call.qpn).is_none())
        });
        if result.is_none() && (open.write.is_some() || (open.has_gid && may_repeat)) {
            result = Some(Ok(()));
            out.events.amend(&mut open.event, EventKind::of_call(call.verb, true), |event| {
                event.result = result
            });
        }
        if let Some(node) = node.filter(|_| open.write.is_none() && !open.diverges) {
            let was_absent =
                matches!(open.error, Some(DriverError::QpNotFound(_) | DriverError::GroupFull(_)));
            if result == Some(Ok(())) || was_absent {
                node.members.settle(open.known(call.qpn), !was_absent);
            }
        }
        if result.is_none() && !open.diverges {
            let ends_before_walk = is_whole && open.found.is_none();
            if ends_before_walk {
                fault = Some(CallFault::Allocation);
                out.events.amend(&mut open.event, EventKind::of_call(call.verb, false), |_| {});
            } else if is_whole {
                effect = CallEffect::UnsureOfChain;
            }
            out.remark(
                line,
                if ends_before_walk { Remark::CallEndsBeforeWalk } else { Remark::CallLacksEnd },
            );
        }
        if effect == CallEffect::UnsureOfTable && !self.table.may_be_damaged {
            out.remark(open.compared.lines[1], Remark::LinkMayBeWritten);
        }
        card.calls.record(LoggedCall { call: call.into(), result, fault });
        self.table.apply(&open, effect, card.geometry());
    }

    /// Ends the log.
    pub fn finish(&mut self, card: &mut CardFacts, out: &mut Observations) {
        self.close(card, out, false);
        let nodes = self.table.chains.values().flat_map(|chain| &chain.nodes);
        for node in nodes.filter(|node| node.members.slots.is_empty() && !self.has_diverged) {
            if let (Some(group), Some(line)) = (node.group, node.members.complete) {
                out.remark(line, Remark::EmptyGroup(group.value));
            }
        }
    }

    pub fn snapshot(&self, geometry: Geometry) -> Snapshot {
        self.table.snapshot(geometry)
    }
}
