//! A boot's cards, each from one reset to the next.

use super::commands::TraceReplay;
use super::facts::CardFacts;
use super::printk::PrintkReplay;
use super::table::Snapshot;
use crate::driver::{Request, Verb};
use crate::log::diagnosis::{Known, Line};
use crate::log::parse::{CardMessage, Context, Failure, Printk, TraceLine};
use crate::log::replay::event::EventId;
use crate::log::replay::incident::Report;
use crate::log::replay::options::{ReplayOptions, Shape};
use crate::log::replay::output::Output;
use crate::scenario::HostScenario;

/// Far more than any host has. Further names share the last card.
const MAX_CARDS: usize = 64;

#[derive(Debug, Default)]
pub struct Cards {
    pub all: Vec<LoggedCard>,
    /// The shape of a card that has not told its own.
    shape: Shape,
    has_lost_lines: bool,
}

#[derive(Debug, Default)]
pub struct LoggedCard {
    /// Its PCI address or device name; empty if the log does not say.
    pub name: String,
    pub facts: CardFacts,
    /// Whether the probe printed its wrong `Max QP/MCG`.
    pub has_misprint: bool,
    /// The table as the logs leave it, if the card is traced and its host has not booted again.
    pub snapshot: Option<Box<Snapshot>>,
    /// The line at which the table was last known to be empty, if nothing has happened since.
    reset: Option<Line>,
    trace: Option<Trace>,
}

#[derive(Debug)]
enum Trace {
    Printks(Box<PrintkReplay>),
    Commands(Box<TraceReplay>),
}

impl Cards {
    /// The card of that name. Lines that name none are about the first.
    pub fn named(&mut self, name: &str, options: &ReplayOptions) -> &mut LoggedCard {
        let is_it =
            |card: &LoggedCard| name.is_empty() || card.name.is_empty() || card.name == name;
        let position = self.all.iter().position(is_it).unwrap_or_else(|| {
            if self.all.len() < MAX_CARDS {
                let reset = (options.from_reset && !self.has_lost_lines).then(Line::default);
                let facts = CardFacts::new(self.shape, options);
                self.all.push(LoggedCard { reset, facts, ..LoggedCard::default() });
            }
            self.all.len() - 1
        });
        let card = &mut self.all[position];
        if card.name.is_empty() {
            card.name.push_str(name);
        }
        card
    }

    /// The card of a trace's line. A kprobe's return names none, but its task is in a call to one.
    pub fn serving(&mut self, context: &Context<'_>, options: &ReplayOptions) -> &mut LoggedCard {
        let serves = |card: &LoggedCard| matches!(&card.trace, Some(Trace::Commands(it)) if it.is_serving(context.task()));
        match context.source.is_empty().then(|| self.all.iter().position(serves)).flatten() {
            Some(position) => &mut self.all[position],
            None => self.named(context.source, options),
        }
    }

    pub fn apply(&mut self, message: CardMessage, context: &Context<'_>, out: &mut Output) {
        let Context { line, source: name, .. } = *context;
        match message {
            CardMessage::Probe => self.restart(name, Some(line), out),
            CardMessage::Init(geometry) => {
                self.restart(name, Some(line), out);
                self.named(name, &out.options).facts.tell(geometry.into());
            }
            CardMessage::EveryTable(geometry) => self.tell_every_card(geometry.into()),
            CardMessage::Profile { entries, entry_size } => {
                let shape = Shape {
                    entries: Some(entries),
                    entry_size: Some(entry_size),
                    ..Shape::default()
                };
                self.named(name, &out.options).facts.tell(shape);
            }
            CardMessage::Bucket(group, value) => {
                self.named(name, &out.options).facts.observe_bucket(
                    group.into(),
                    Known { value, since: line },
                    out,
                );
            }
            CardMessage::MisprintedLimit => self.named(name, &out.options).has_misprint = true,
            CardMessage::OtherFailure(_) => {}
        }
    }

    /// Starts a card afresh. Its table is known to be empty only if the log shows the restart.
    pub fn restart(&mut self, name: &str, reset: Option<Line>, out: &mut Output) {
        let facts = CardFacts::new(self.shape, &out.options);
        let card = self.named(name, &out.options);
        card.finish(false, out);
        *card = LoggedCard {
            name: std::mem::take(&mut card.name),
            reset,
            facts,
            ..LoggedCard::default()
        };
    }

    pub fn tell_every_card(&mut self, shape: Shape) {
        self.shape = shape;
        let unused = self.all.iter_mut().filter(|card| card.trace.is_none());
        unused.for_each(|card| card.facts.tell(card.facts.stated().or(shape)));
    }

    /// Lines were lost, so the tables are unknown again.
    pub fn forget(&mut self, out: &mut Output) {
        self.has_lost_lines = true;
        for card in &mut self.all {
            card.reset = None;
            match &mut card.trace {
                Some(Trace::Printks(trace)) => trace.forget(&mut card.facts, out),
                Some(Trace::Commands(trace)) => trace.forget(),
                None => {}
            }
        }
    }
}

impl LoggedCard {
    pub fn apply_printk(
        &mut self,
        verb: Verb,
        line: Printk,
        context: &Context<'_>,
        out: &mut Output,
    ) {
        let start =
            || Trace::Printks(PrintkReplay::new(self.facts.geometry(), self.reset.take()).into());
        // If a driver prints both traces, the portable one says more.
        if let Trace::Printks(trace) = self.trace.get_or_insert_with(start) {
            trace.apply(verb, line, context, &mut self.facts, out);
        }
    }

    /// Gives the failure that the line tells of, if any.
    pub fn apply_trace(
        &mut self,
        line: TraceLine,
        context: &Context<'_>,
        out: &mut Output,
    ) -> Option<Report> {
        if let TraceLine::Call(_, Some(geometry)) = line {
            self.facts.tell(geometry.into());
        }
        // Another shape means that the log began within a call, or has lost the line that set the
        // table up anew.
        let geometry = self.facts.geometry();
        if !matches!(&self.trace, Some(Trace::Commands(it)) if it.geometry() == geometry) {
            self.finish(false, out);
            self.trace =
                Some(Trace::Commands(TraceReplay::new(geometry, self.reset.take()).into()));
        }
        let Some(Trace::Commands(trace)) = &mut self.trace else { return None };
        let (failure, call) =
            trace.apply(line, context.line, context.task(), &mut self.facts, out)?;
        Some(Report::of_card(&self.name, failure, call))
    }

    /// Gives the traced call that a stock message belongs to, if there is one.
    pub fn apply_failure(
        &mut self,
        failure: &Failure,
        context: &Context<'_>,
        out: &mut Output,
    ) -> Option<(Request, EventId)> {
        match self.trace.as_mut()? {
            Trace::Printks(trace) => trace.apply_failure(failure, context, &mut self.facts, out),
            Trace::Commands(trace) => trace.open_call(),
        }
    }

    /// Ends its trace, and takes the snapshot if it is wanted.
    pub fn finish(&mut self, wants_snapshot: bool, out: &mut Output) {
        let snapshot = self.trace.take().map(|trace| match trace {
            Trace::Printks(trace) => trace.finish(&mut self.facts, out),
            Trace::Commands(trace) => trace.finish(out),
        });
        self.snapshot = snapshot.filter(|_| wants_snapshot).map(Box::new);
    }

    pub fn scenario(&self) -> HostScenario {
        self.facts.calls.scenario(self.facts.geometry(), self.facts.pins())
    }
}
