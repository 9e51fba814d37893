//! Replaying the printks of the 2006 trace.
//!
//! They tell where a walk ended and which slot was written, but not what else the table holds, and
//! a log can begin at any time. So this model is of what is known: each fact has the line that
//! showed it, a value that follows from known facts is checked, and any other is learned.

mod chain;
mod check;
mod members;
mod outcome;
mod verify;

use std::collections::BTreeMap;

use mgm_hw_model::layout::Slot;
use mgm_hw_model::{Gid, Index};

use self::chain::{Chain, Overflow, Place};
use self::check::{Check, Checked, Contradiction};
pub use self::check::{ComparedCall, Field, Known, Transcript};
use super::Line;
use super::card::{Bench, Hardware, Shape};
use super::event::{Event, EventId, Kind};
use super::message::{Complaint, Context, Printk};
use super::notebook::{Diagnosis, Layer};
use super::snapshot::{Draft, Sketch, Snapshot};
use crate::driver::{Call, Verb};
use crate::report::rules::{log as rules, table};
use crate::text::Errno;

#[derive(Debug, Default)]
pub struct PrintkModel {
    chains: BTreeMap<Index, Chain>,
    overflow: Overflow,
    /// The line since which every change to the table has been seen.
    reset: Option<Line>,
    open: Option<OpenCall>,
    /// Whether lines are being skipped until the next call.
    is_adrift: bool,
    has_diverged: bool,
    /// Whether a failed command may have left an entry with no members.
    may_have_empty_entries: bool,
    /// Whether an entry may be both linked and free, after which no chain can be predicted.
    may_be_damaged: bool,
}

/// A call whose lines are still coming. It takes effect when they end, since a write is logged
/// before it is tried.
#[derive(Debug)]
struct OpenCall {
    compared: ComparedCall,
    event: EventId,
    found: Option<(Index, Place)>,
    has_gid: bool,
    write: Option<(usize, Known<Slot>)>,
    complaint: Option<Complaint>,
    diverges: bool,
}

impl OpenCall {
    fn known<T>(&self, value: T) -> Known<T> {
        Known { value, since: self.compared.lines[0] }
    }

    /// Whether such a line can come next.
    fn expects(&self, verb: Verb, line: Printk) -> bool {
        let is_found = self.found.is_some();
        verb == self.compared.call.verb
            && self.write.is_none()
            && self.complaint.is_none()
            && match line {
                Printk::Call { .. } => false,
                Printk::Found { .. } => !is_found,
                Printk::Gid(_) => is_found && !self.has_gid,
                Printk::Slot { .. } => is_found,
            }
    }
}

impl PrintkModel {
    /// A model of a table that has been empty since a line, or of which nothing is known.
    pub fn new(reset: Option<Line>) -> Self {
        let mut model = Self { reset, ..Self::default() };
        model.overflow.lowest_free = reset.map(|since| Known { value: 0, since });
        model
    }

    /// Lines were lost, so nothing is known any more.
    pub fn forget(&mut self, bench: &mut Bench<'_>) {
        self.close(bench, false);
        let Self { has_diverged, may_be_damaged, .. } = *self;
        *self = Self {
            is_adrift: true,
            has_diverged,
            may_be_damaged,
            may_have_empty_entries: true,
            ..Self::default()
        };
    }

    pub fn hear(&mut self, verb: Verb, line: Printk, context: &Context<'_>, bench: &mut Bench<'_>) {
        if let Printk::Call { qpn, group, lid } = line {
            self.close(bench, true);
            return self.begin(Call { verb, qpn, group, lid }, context.line, bench);
        }
        match &self.open {
            Some(open) if open.diverges => {}
            Some(open) if open.expects(verb, line) => {
                self.check(context, bench, |model, open, check, sizes| {
                    model.verify(line, open, check, sizes)
                });
            }
            _ if self.is_adrift => {}
            _ => {
                let message = "a call's first lines are missing, so the table is unknown from here";
                bench.book.note(Diagnosis::new(
                    &rules::LINES_LOST,
                    Layer::Log,
                    context.line,
                    message,
                ));
                self.forget(bench);
            }
        }
    }

    /// Takes a stock message as the end of the open call, if it can be, and gives that call.
    pub fn hear_complaint(
        &mut self,
        complaint: Complaint,
        context: &Context<'_>,
        bench: &mut Bench<'_>,
    ) -> Option<(Call, EventId)> {
        let open = self.open.as_mut().filter(|open| open.admits(complaint))?;
        if !matches!(complaint, Complaint::Firmware(..)) {
            open.complaint = Some(complaint);
            if !open.diverges {
                self.check(context, bench, |model, open, check, sizes| {
                    model.verify_complaint(complaint, open, check, sizes)
                });
            }
            let open = self.open.as_mut()?;
            let result = complaint.errno().map_or(Ok(()), Err::<(), Errno>);
            let kind = Kind::of_call(open.compared.call.verb, result.is_ok());
            bench.book.events.amend(&mut open.event, kind, |event| event.result = Some(result));
        }
        self.open.as_ref().map(|open| (open.compared.call, open.event))
    }

    fn begin(&mut self, call: Call, line: Line, bench: &mut Bench<'_>) {
        let event = Event::new(line, Kind::of_call(call.verb, true), Some(call.group));
        self.is_adrift = false;
        self.open = Some(OpenCall {
            compared: ComparedCall {
                call,
                lines: [line; 2],
                comparisons: Vec::with_capacity(Field::TRACED.len()),
            },
            event: bench.book.events.push(Event { qpn: Some(call.qpn), ..event }),
            found: None,
            has_gid: false,
            write: None,
            complaint: None,
            diverges: false,
        });
    }

    /// Runs the checks on one line of the open call.
    fn check(
        &mut self,
        context: &Context<'_>,
        bench: &mut Bench<'_>,
        verify: impl FnOnce(
            &mut Self,
            &mut OpenCall,
            &mut Check<'_>,
            &mut Hardware,
        ) -> Checked<Option<String>>,
    ) {
        let Some(mut open) = self.open.take() else { return };
        let mut comparisons = std::mem::take(&mut open.compared.comparisons);
        let mut check =
            Check { line: context.line, book: bench.book, comparisons: &mut comparisons };
        let verdict = verify(self, &mut open, &mut check, bench.hardware);
        (open.compared.comparisons, open.compared.lines[1]) = (comparisons, context.line);
        let Call { group, qpn, .. } = open.compared.call;
        match verdict {
            Ok(None) => {}
            Ok(Some(remark)) => {
                let note = Diagnosis::new(&rules::UNSEEN_STATE, Layer::Log, context.line, remark);
                bench.book.note(note.next("if the log does start at a reset, add --from-reset"));
            }
            Err(contradiction) => {
                open.diverges = true;
                if !std::mem::replace(&mut self.has_diverged, true) {
                    let diagnosis = self.divergence(&open, &contradiction, context, bench);
                    bench.book.note(diagnosis.about(Some(group), Some(qpn)));
                }
            }
        }
        self.open = Some(open);
    }

    fn divergence(
        &self,
        open: &OpenCall,
        contradiction: &Contradiction,
        context: &Context<'_>,
        bench: &Bench<'_>,
    ) -> Diagnosis {
        let Contradiction { field, logged, model, because } = contradiction;
        // The first value of a trace line is its source line, and a stock message has just one.
        let excerpt = match field {
            Field::Outcome => context.whole(),
            _ if open.complaint.is_some() => context.excerpt(0),
            Field::Prev | Field::Word => context.excerpt(2),
            Field::Index => context.excerpt(3),
            _ => context.excerpt(1),
        };
        let place = bench.book.cite(Line { number: excerpt.line, ..context.line });
        let message = format!(
            "{} is {logged} at {place}, column {}, where the model has {model}: {because}. {}",
            field.name(),
            excerpt.column,
            self.effect(open, contradiction),
        );
        let (layer, next) = match field {
            Field::Hash => (
                Layer::Firmware,
                "check the table's shape (--heads), then the card: ibv_devinfo -v",
            ),
            _ => (Layer::Driver, "test the driver's source: mgm check mthca_mcg.c"),
        };
        let is_assumed = bench.hardware.stated() == Shape::default();
        let next = match is_assumed && because.contains(&bench.hardware.geometry().to_string()) {
            true => {
                "that shape is assumed; if yours differs, give --entries, --heads or --entry-size"
            }
            false => next,
        };
        Diagnosis::new(&rules::DIVERGENCE, layer, context.line, message).showing(excerpt).next(next)
    }

    /// Ends the log.
    pub fn finish(&mut self, bench: &mut Bench<'_>) {
        self.close(bench, false);
        let nodes = self.chains.values().flat_map(|chain| &chain.nodes);
        for node in nodes.filter(|node| node.members.slots.is_empty() && !self.has_diverged) {
            if let (Some(group), Some(line)) = (node.group, node.members.complete) {
                let message = format!("{} stays in its chain with no members", group.value);
                let diagnosis = Diagnosis::new(&table::EMPTY_GROUP, Layer::Driver, line, message);
                bench.book.note(
                    diagnosis
                        .about(Some(group.value), None)
                        .next("attach and detach that group once more"),
                );
            }
        }
    }

    /// The table as far as it is known.
    pub fn snapshot(&self, mut draft: Draft) -> Snapshot {
        let nodes = self.chains.values().flat_map(|chain| &chain.nodes);
        draft.reserve(nodes.filter_map(|node| Some(node.index?.value)));
        for (&bucket, chain) in &self.chains {
            let groups: Vec<(Gid, _)> =
                chain.nodes.iter().filter_map(|node| Some((node.group?.value, node))).collect();
            draft.is_complete &= chain.complete.is_some() && groups.len() == chain.nodes.len();
            let entries = groups.into_iter().map(|(group, node)| {
                let members = &node.members;
                let mut unplaced = members.unplaced.iter().map(|member| member.value);
                let placed = members
                    .slots
                    .iter()
                    .map(|slot| slot.map(|it| it.value).or_else(|| unplaced.next()));
                let mut slots: Vec<_> = placed.collect();
                slots.extend(unplaced.map(Some));
                let is_exact =
                    members.complete.is_some() && members.slots.iter().all(Option::is_some);
                let is_head = std::ptr::eq(node, &chain.nodes[0]);
                let index = node.index.map(|it| it.value).or(is_head.then_some(bucket));
                Sketch { group, index, slots, is_exact, doubtful: members.doubtful.clone() }
            });
            draft.add_chain(bucket, entries);
        }
        draft.finish()
    }
}
