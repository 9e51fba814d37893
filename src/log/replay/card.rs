//! One card from one reset to the next.

use super::event::EventId;
use super::facts::CardFacts;
use super::incident::FailureReport;
use super::observations::Observations;
use super::printk::PrintkReplay;
use super::snapshot::Snapshot;
use super::trace::TraceReplay;
use crate::driver::{Request, Verb};
use crate::log::parse::{DriverError, Line, MessageContext, Printk, TraceLine};
use crate::scenario::Scenario;

#[derive(Debug, Default)]
pub struct LoggedCard {
    /// Its PCI address or device name; empty if the log does not say.
    pub name: String,
    pub facts: CardFacts,
    /// Whether the probe printed its wrong `Max QP/MCG`.
    pub has_misprint: bool,
    /// The table as the logs leave it, if the card is traced and its host has not booted again.
    pub snapshot: Option<Box<Snapshot>>,
    /// The line at which the table was last known to be empty, if nothing was lost since.
    reset: Option<Line>,
    printk: Option<Box<PrintkReplay>>,
    trace: Option<Box<TraceReplay>>,
}

impl LoggedCard {
    pub(super) fn new(name: &str, reset: Option<Line>, facts: CardFacts) -> Self {
        Self { name: name.into(), facts, reset, ..Self::default() }
    }

    pub(super) fn is_traced(&self) -> bool {
        self.printk.is_some() || self.trace.is_some()
    }

    pub(super) fn apply_printk(
        &mut self,
        verb: Verb,
        line: Printk,
        context: &MessageContext<'_>,
        out: &mut Observations,
    ) {
        // If a driver prints both traces, the portable one says more.
        if self.trace.is_none() {
            let printk = self.printk.get_or_insert_with(|| Box::new(PrintkReplay::new(self.reset)));
            printk.apply(verb, line, context, &mut self.facts, out);
        }
    }

    /// Gives the failure that the line tells of, if any.
    pub(super) fn apply_trace(
        &mut self,
        line: TraceLine,
        context: &MessageContext<'_>,
        out: &mut Observations,
    ) -> Option<FailureReport> {
        if let TraceLine::Call(_, Some(geometry)) = line {
            self.facts.tell(geometry.into());
        }
        let geometry = self.facts.geometry();
        // The log began within a call, or has lost the line that set the table up anew.
        if self.trace.take_if(|trace| trace.geometry() != geometry).is_some() {
            self.reset = None;
        }
        if let Some(mut printk) = self.printk.take() {
            printk.finish(&mut self.facts, out);
            self.reset = None;
        }
        let trace =
            self.trace.get_or_insert_with(|| Box::new(TraceReplay::new(geometry, self.reset)));
        let report = trace.apply(line, context.line, context.task, &mut self.facts, out)?;
        Some(FailureReport { card: self.name.clone(), ..report })
    }

    /// Gives the traced call that a stock message belongs to, if there is one.
    pub(super) fn apply_error(
        &mut self,
        error: DriverError,
        context: &MessageContext<'_>,
        out: &mut Observations,
    ) -> Option<(Request, EventId)> {
        let printk = self.printk.as_mut();
        let call = printk.and_then(|it| it.apply_error(error, context, &mut self.facts, out));
        call.map(|(call, event)| (call.into(), event)).or_else(|| self.trace.as_ref()?.open_call())
    }

    pub(super) fn is_serving(&self, task: Option<u64>) -> bool {
        self.trace.as_ref().is_some_and(|trace| trace.is_serving(task))
    }

    /// Lines were lost, so the table is unknown again.
    pub(super) fn forget(&mut self, out: &mut Observations) {
        self.reset = None;
        self.printk.iter_mut().for_each(|printk| printk.forget(&mut self.facts, out));
        self.trace.iter_mut().for_each(|trace| trace.forget());
    }

    /// Ends its trace, and takes the snapshot if it is wanted.
    pub(super) fn finish(&mut self, wants_snapshot: bool, out: &mut Observations) {
        if let Some(mut printk) = self.printk.take() {
            printk.finish(&mut self.facts, out);
            self.snapshot = wants_snapshot.then(|| printk.snapshot(self.facts.geometry()).into());
        }
        if let Some(mut trace) = self.trace.take() {
            trace.finish(out);
            self.snapshot = wants_snapshot.then(|| trace.into_snapshot().into());
        }
    }

    pub fn scenario(&self) -> Scenario {
        self.facts.calls.scenario(self.facts.geometry(), self.facts.pins())
    }
}
