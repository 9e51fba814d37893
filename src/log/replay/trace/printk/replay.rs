//! Sorting the lines of a printk trace into calls, and applying each call to the table.

use mgm_hw_model::Geometry;

use super::call::{CallEffect, OpenCall};
use super::chains::Chains;
use super::check::{Checked, Contradiction, LineCheck};
use super::verify::{Verifier, effect, members_of};
use super::walk::WalkEnd;
use crate::driver::{Request, Verb};
use crate::log::diagnosis::{Diagnosis, Known, Layer, Line};
use crate::log::parse::{Context, Failure, Printk, Reporter};
use crate::log::replay::event::{EventId, EventKind, LogEvent};
use crate::log::replay::options::Shape;
use crate::log::replay::output::PrintedCall;
use crate::log::replay::output::{ComparedCall, Comparison, Output, TraceField};
use crate::log::replay::trace::facts::CardFacts;
use crate::log::replay::trace::scenario::{CallFault, LoggedCall};
use crate::log::replay::trace::table::Snapshot;
use crate::report::rules::{log as rules, table};
use crate::text::Errno;

#[derive(Debug, Default)]
pub struct PrintkReplay {
    chains: Chains,
    open: Option<OpenCall>,
    /// Whether lines are being skipped until the next call.
    is_skipping: bool,
    has_diverged: bool,
    /// Whether a failed command may have left an entry with no members.
    may_have_empty_entries: bool,
    /// Whether an entry may be both linked and free, after which no chain can be predicted.
    may_be_damaged: bool,
}

/// What ends a call's lines.
#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    NextCall,
    Loss,
    Log,
}

impl PrintkReplay {
    pub fn new(geometry: Geometry, reset: Option<Line>) -> Self {
        Self { chains: Chains::new(geometry, reset), ..Self::default() }
    }

    /// Lines were lost, so nothing is known any more.
    pub fn forget(&mut self, card: &mut CardFacts, out: &mut Output) {
        self.close(card, out, End::Loss);
        self.chains = Chains::new(card.geometry(), None);
        (self.is_skipping, self.may_have_empty_entries) = (true, true);
    }

    pub fn apply(
        &mut self,
        verb: Verb,
        line: Printk,
        context: &Context<'_>,
        card: &mut CardFacts,
        out: &mut Output,
    ) {
        if let Printk::Call { qpn, group, lid } = line {
            self.close(card, out, End::NextCall);
            let event = LogEvent::new(context.line, EventKind::of_call(verb, true), Some(group));
            let event = out.events.push(LogEvent { qpn: Some(qpn), ..event });
            let (call, lines) = (PrintedCall { verb, qpn, group, lid }, [context.line; 2]);
            let compared = ComparedCall { call, lines, comparisons: Vec::new() };
            let (found, has_gid, write, error, diverges) = Default::default();
            self.open = Some(OpenCall { compared, event, found, has_gid, write, error, diverges });
            self.is_skipping = false;
            out.comparisons.begun += 1;
            return;
        }
        match &self.open {
            Some(open) if open.diverges => {}
            Some(open) if open.expects(verb, line) => {
                self.check(context, card, out, |it| it.printk(line))
            }
            _ if self.is_skipping => {}
            _ => {
                out.lost(
                    context.line,
                    "a call's first lines are missing, so the table is unknown from here",
                );
                self.forget(card, out);
            }
        }
    }

    /// Takes a stock message as the end of the open call, if it can be, and gives that call.
    pub fn apply_failure(
        &mut self,
        error: &Failure,
        context: &Context<'_>,
        card: &mut CardFacts,
        out: &mut Output,
    ) -> Option<(Request, EventId)> {
        let open = self.open.as_mut().filter(|open| open.admits(error))?;
        if error.reporter != Reporter::Firmware {
            open.error = Some(*error);
            let result = error.errno.map_or(Ok(()), Err::<(), Errno>);
            let kind = EventKind::of_call(open.compared.call.verb, result.is_ok());
            out.events.amend(&mut open.event, kind, |event| event.result = Some(result));
            if !open.diverges {
                self.check(context, card, out, |it| it.refusal(error).map(|()| None));
            }
        }
        self.open.as_ref().map(|open| (open.compared.call.request(), open.event))
    }

    /// Runs the checks on one line of the open call.
    fn check(
        &mut self,
        context: &Context<'_>,
        card: &mut CardFacts,
        out: &mut Output,
        verify: impl FnOnce(Verifier<'_>) -> Checked<Option<&'static str>>,
    ) {
        let Some(mut open) = self.open.take() else { return };
        let comparisons = std::mem::take(&mut open.compared.comparisons);
        let check = &mut LineCheck { line: context.line, comparisons };
        let result = verify(Verifier { chains: &mut self.chains, open: &mut open, card, check });
        open.compared.comparisons = std::mem::take(&mut check.comparisons);
        open.compared.lines[1] = context.line;
        open.diverges |= result.is_err();
        match result {
            Ok(Some(unseen)) => {
                let message = format!("{unseen} that the log does not show being attached");
                out.unseen(
                    context.line,
                    &message,
                    "if the log does start at a reset, add --from-reset",
                );
            }
            Err(contradiction) if !self.has_diverged => {
                self.report(&open, &contradiction, context, card, out)
            }
            _ => {}
        }
        self.has_diverged |= open.diverges;
        self.open = Some(open);
    }

    fn report(
        &self,
        open: &OpenCall,
        contradiction: &Contradiction,
        context: &Context<'_>,
        card: &CardFacts,
        out: &mut Output,
    ) {
        let Contradiction { comparison: Comparison { field, logged, model }, ref fact, since } =
            *contradiction;
        let model = model.unwrap_or(logged);
        // The first value of a trace line is its source line, and a stock message has just one.
        let excerpt = context.record.excerpt(match field {
            TraceField::Outcome => context.fields.whole.clone(),
            _ if open.error.is_some() => context.fields.span(0),
            TraceField::Prev | TraceField::Word => context.fields.span(2),
            TraceField::Index => context.fields.span(3),
            _ => context.fields.span(1),
        });
        let basis = match since {
            Some(line) => format!("as {} gives it", out.found.cite(line)),
            None => format!("in a table of {}", card.geometry()),
        };
        let message = format!(
            "{} is {logged} at {}, column {}, where the model has {model}: {fact}, {basis}. {}",
            field.name(),
            out.found.cite(Line { number: excerpt.line, ..context.line }),
            excerpt.column,
            effect(field, open, &members_of(&self.chains, open)),
        );
        let layer = if field == TraceField::Hash { Layer::Firmware } else { Layer::Driver };
        let next = match layer {
            _ if since.is_none() && card.stated() == Shape::default() => {
                "that shape is assumed; if yours differs, give --entries, --heads or --entry-size"
            }
            Layer::Driver => "test the driver's source: mgm check mthca_mcg.c",
            _ => "check the table's shape (--heads), then the card: ibv_devinfo -v",
        };
        let PrintedCall { group, qpn, .. } = open.compared.call;
        let diagnosis = Diagnosis::new(&rules::DIVERGENCE, layer, context.line, message).next(next);
        out.found.add(diagnosis.about(Some(group), Some(qpn)).showing(excerpt));
    }

    /// Settles the open call's outcome, and applies it.
    fn close(&mut self, card: &mut CardFacts, out: &mut Output, end: End) {
        let Some(mut open) = self.open.take() else { return };
        let (call, [line, last_line]) = (open.compared.call, open.compared.lines);
        out.comparisons.add(&open.compared, open.diverges);
        let (mut effect, mut fault) = (open.effect(), open.fault());
        let mut result = open.error.map(|error| error.errno.map_or(Ok(()), Err));
        let mut members = members_of(&self.chains, &open);
        // `already a member` is a debug message, so a repeated attach can end without a word.
        let may_repeat =
            members.has(call.qpn) || end == End::NextCall && !members.excludes(call.qpn);
        let is_guessed = result.is_none() && open.write.is_none() && !members.has(call.qpn);
        if result.is_none() && (open.write.is_some() || open.has_gid && may_repeat) {
            result = Some(Ok(()));
            out.events.amend(&mut open.event, EventKind::of_call(call.verb, true), |it| {
                it.result = result
            });
        }
        let was_absent = open
            .error
            .is_some_and(|it| it.breaks(&rules::NOT_A_MEMBER) || it.breaks(&rules::GROUP_FULL));
        if let Some(at) = open.entry().filter(|_| open.write.is_none() && !open.diverges)
            && (result == Some(Ok(())) || was_absent)
        {
            members.settle(call.qpn, !was_absent);
            self.chains.table.set_members(at, members);
        }
        match end {
            _ if result.is_some() || open.diverges => {
                let is_sure = !open.diverges && !self.may_be_damaged && !is_guessed;
                out.comparisons.verified += u64::from(is_sure)
            }
            End::NextCall if open.found.is_none() => {
                fault = Some(CallFault::Allocation);
                out.events.amend(&mut open.event, EventKind::of_call(call.verb, false), |_| {});
                out.lost(
                    line,
                    "a call ends before its walk, as it does when no mailbox can be allocated",
                );
            }
            End::Log => out.unfinished(call.request(), line),
            _ => {
                effect = if end == End::NextCall { CallEffect::UnsureOfChain } else { effect };
                out.lost(line, "a call's last lines are missing, so its outcome is unknown");
            }
        }
        if effect == CallEffect::UnsureOfTable && !std::mem::replace(&mut self.may_be_damaged, true)
        {
            let message = "a link that timed out may have been written, and the driver has freed \
                its entry, so the chains are unknown until the next reset";
            let diagnosis = Diagnosis::new(&rules::UNSEEN_STATE, Layer::Driver, last_line, message);
            out.found
                .add(diagnosis.next("reload the driver, before that entry is handed out again"));
        }
        card.calls.record(LoggedCall { call: call.request(), result, fault });
        self.may_have_empty_entries |= !matches!(effect, CallEffect::None | CallEffect::Whole);
        match self.may_be_damaged || self.chains.is_crowded() {
            true => self.chains = Chains::new(card.geometry(), None),
            false => self.take_effect(&open, effect, card.geometry()),
        }
    }

    fn take_effect(&mut self, open: &OpenCall, effect: CallEffect, geometry: Geometry) {
        let (chains, call, line) = (&mut self.chains, open.compared.call, open.compared.lines[1]);
        let Some((head, end)) = open.found else { return };
        let at = match end {
            WalkEnd::At(at) => at,
            _ if effect == CallEffect::None || call.verb == Verb::Detach => return,
            WalkEnd::UnusedHead => chains.append(head, None, open.known(call.group), geometry),
            WalkEnd::After(last) => {
                chains.append(head, Some(last), open.known(call.group), geometry)
            }
        };
        let (mut members, is_link_known) =
            (chains.table.members(at), chains.table.link(at).is_some());
        // A walk that ends at a head does not tell whether the head is the group's or unused.
        let may_be_unused =
            at == head && members.at_least() == 0 && !members.is_counted && !is_link_known;
        match (effect, open.write) {
            (CallEffect::Whole, Some((slot, word))) if open.diverges => {
                members.overwrite(slot, word.value)
            }
            (CallEffect::Whole, Some((slot, _))) if call.verb == Verb::Attach => {
                members.add(call.qpn, slot);
                // A first member in a head: nothing can be behind what was unused.
                if slot == 0 && chains.of(head).count() == 1 && !self.may_have_empty_entries {
                    chains.table.set_link(head, Some(Known { value: None, since: line }));
                }
            }
            (CallEffect::Whole | CallEffect::LeftEmpty, Some((slot, word))) => {
                members.remove(call.qpn, slot, word.value.member())
            }
            (CallEffect::UnsureOfSlot | CallEffect::UnsureOfChain, _) => members.doubt(call.qpn),
            _ if may_be_unused => return chains.forget_order(head, line),
            _ => return,
        }
        members.since = open.write.map_or(line, |(_, word)| word.since);
        chains.table.set_members(at, members);
        match effect {
            CallEffect::Whole if open.empties_entry() && !open.diverges => {
                chains.remove(head, at, line)
            }
            CallEffect::UnsureOfChain => chains.forget_order(head, line),
            _ => {}
        }
    }

    /// Ends the log.
    pub fn finish(mut self, card: &mut CardFacts, out: &mut Output) -> Snapshot {
        self.close(card, out, End::Log);
        let known = &self.chains.table;
        let mut empty = Vec::from_iter(known.shown.iter().filter_map(|(&at, shown)| {
            let group = known.group(at)?.value;
            (!self.has_diverged
                && group != Default::default()
                && known.members(at).slots.is_empty())
            .then_some((shown.count?, group))
        }));
        empty.sort_unstable();
        for (line, group) in empty {
            let message = format!("{group} stays in its chain with no members");
            let diagnosis = Diagnosis::new(&table::EMPTY_GROUP, Layer::Driver, line, message);
            out.found.add(
                diagnosis.about(Some(group), None).next("attach and detach that group once more"),
            );
        }
        self.chains.table.into_snapshot(card.geometry(), |_, at, _| Some(at))
    }
}
