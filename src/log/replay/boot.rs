//! One host from one boot to the next: its cards and its interfaces.

use std::collections::BTreeMap;
use std::time::Duration;

use mgm_hw_model::Gid;
use rustc_hash::FxHashMap;

use super::crashes::Crashes;
use super::event::{EventKind, LogEvent};
use super::incident::{Incidents, Report};
use super::interface::Interface;
use super::listings::{Listings, News};
use super::mckey::Run;
use super::order::{Tick, When};
use super::output::Output;
use super::trace::Cards;
use crate::driver::Verb;
use crate::log::diagnosis::{Advice, Diagnosis, Evidence, Layer, Line};
use crate::log::input::Time;
use crate::log::parse::{
    CardMessage, Cause, CommandFailure, Context, Effect, Failure, GroupStep, Ipoib, Mckey, Message,
    Notice, Reporter, Tool, is_usual_interface,
};
use crate::log::phrases::label;
use crate::report::rules::log as rules;

/// How many different notices are kept apart. After that, the values in them are not.
const MAX_NOTICES: usize = 1000;

#[derive(Debug, Default)]
pub struct Boot {
    /// Empty if the log does not say.
    pub host: String,
    /// Which of the host's boots in the logs this is, from 1.
    pub number: u32,
    /// Whether no later boot follows it.
    pub is_current: bool,
    pub cards: Cards,
    pub interfaces: Vec<Interface>,
    by_name: FxHashMap<String, usize>,
    pub incidents: Incidents,
    /// By the card or the interface that printed it, and by its text.
    pub notices: BTreeMap<(String, String), (Advice, Option<Gid>, Evidence)>,
    pub crashes: Crashes,
    pub listings: Listings,
    mckey: Option<Run>,
    /// The first two numbers of the kernel's version, if its banner is in the log.
    pub kernel: Option<[u32; 2]>,
    /// Failures of commands that have nothing to do with multicast.
    pub other_failures: Option<(CommandFailure, Evidence)>,
    /// Whether one of them was a timeout or an internal error.
    pub is_card_stuck: bool,
    /// Its latest message, and the latest uptime that one gave.
    pub(super) now: When,
    pub(super) uptime: Duration,
    /// The latest time in this file, since the clock was last seen to go back.
    pub(super) newest: Option<Time>,
    pub(super) runs_backwards: bool,
    /// When lines were last lost, and when the only card was last reset.
    lost: Tick,
    reset: Tick,
}

impl Boot {
    pub(super) fn new(host: &str, number: u32) -> Self {
        Self { host: host.into(), number, is_current: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.cards.all.is_empty() && self.interfaces.is_empty() && self.listings.is_empty()
    }

    pub(super) fn label(&self) -> String {
        label(&self.host, "")
    }

    pub(super) fn end(&mut self) {
        self.is_current &= self.is_empty();
    }

    /// Says whether the message told anything about multicast.
    pub(super) fn apply(
        &mut self,
        message: Message,
        context: &Context<'_>,
        out: &mut Output,
    ) -> bool {
        let Context { line, source, .. } = *context;
        match message {
            Message::Printk(verb, it) => {
                self.cards.named(source, &out.options).apply_printk(verb, it, context, out)
            }
            Message::Trace(record) => {
                if let Some(report) =
                    self.cards.serving(context, &out.options).apply_trace(record, context, out)
                {
                    self.incidents.report(report, &self.now, &mut out.events);
                }
            }
            Message::Failure(failure) => self.apply_failure(failure, context, out),
            Message::Card(CardMessage::OtherFailure(failure)) => {
                self.other_failures.get_or_insert((failure, Evidence::default())).1.add(line);
                self.is_card_stuck |= failure.is_the_cards_own();
            }
            Message::Card(_) if context.is_mlx4 => {}
            Message::Card(message) => {
                let is_restart = matches!(message, CardMessage::Probe | CardMessage::Init(_));
                self.cards.apply(message, context, out);
                self.note_reset(is_restart);
            }
            Message::Ipoib(message) => return self.apply_ipoib(message, source, out),
            Message::Tool(tool) => return self.apply_tool(tool, context),
            Message::Mckey(step) => {
                if let Mckey::Joined(group) = step {
                    out.events.push(
                        LogEvent::new(line, EventKind::JoinOk, Some(group)).with_result(Ok(())),
                    );
                }
                return out.programs.apply(&mut self.mckey, step, line);
            }
            Message::Notice(notice) => self.apply_notice(notice, context, out),
            Message::Garbled { may_change_table, excerpt } => {
                let message =
                    format!("this looks like a multicast message, but does not parse: `{excerpt}`");
                let next = "compare it with the original log; docs/logs.md lists the wordings";
                out.found.add(
                    Diagnosis::new(&rules::UNPARSED_LINE, Layer::Log, line, message).next(next),
                );
                if may_change_table {
                    self.forget(line, out);
                }
                return false;
            }
            other => {
                self.apply_aside(other, context, out);
                return false;
            }
        }
        true
    }

    /// The messages that any host has, with or without InfiniBand.
    fn apply_aside(&mut self, message: Message, context: &Context<'_>, out: &mut Output) {
        match message {
            Message::Boot(version) => self.kernel = Some(version),
            Message::Crash(crash, task) => self.crashes.begin(crash, task, context.line),
            Message::LinesLost => self.forget(context.line, out),
            Message::RenamedFrom(old) => {
                // Another interface may have had the new name.
                self.by_name.remove(context.source);
                if let Some(position) = self.by_name.remove(&old) {
                    self.by_name.insert(context.source.into(), position);
                    self.interfaces[position].name = context.source.into();
                }
            }
            _ => {}
        }
    }

    /// Lines were lost, so nothing is known any more.
    pub(super) fn forget(&mut self, line: Line, out: &mut Output) {
        self.now.tick += 1;
        self.lost = self.now.tick;
        self.cards.forget(out);
        if !self.is_empty() {
            let message =
                self.label() + "lines were lost, so what the table holds is unknown from here";
            let next = "capture it again with dmesg -w, and a larger log_buf_len";
            out.found.add(Diagnosis::new(&rules::LINES_LOST, Layer::Log, line, message).next(next));
        }
    }

    /// With two cards, the log does not say which interfaces are those of the one that restarts.
    fn note_reset(&mut self, is_restart: bool) {
        if is_restart && self.cards.all.len() == 1 {
            self.reset = self.now.tick;
        }
    }

    fn apply_notice(&mut self, notice: Notice, context: &Context<'_>, out: &mut Output) {
        let Notice { advice, mut text, effect } = notice;
        let mut group = None;
        match effect {
            Effect::None => {}
            Effect::EmptiesTable => {
                self.cards.restart(context.source, None, out);
                self.note_reset(true);
            }
            Effect::FailsJoin(errno) => {
                let event = LogEvent::new(context.line, EventKind::JoinFailed, None);
                out.events.push(LogEvent { result: errno.map(Err), ..event });
                self.mckey.iter_mut().for_each(|run| out.programs.give_up(run));
            }
            Effect::EndsProgram => {
                let run = self.mckey.get_or_insert_default();
                out.programs.give_up(run);
                group = run.group;
            }
        }
        if self.notices.len() >= MAX_NOTICES {
            text = format!("and again, with other values ({})", advice.rule.id());
        }
        let entry = self.notices.entry((context.source.into(), text));
        entry.or_insert((advice, group, Evidence::default())).2.add(context.line);
    }

    fn apply_failure(&mut self, mut failure: Failure, context: &Context<'_>, out: &mut Output) {
        let report = if failure.reporter >= Reporter::IpoibErrno {
            let position = self.interface_named(context.source);
            if failure.verb == Some(Verb::Detach) {
                let leaving = self.interfaces[position].leaving.take();
                failure.group = leaving.filter(|(_, it)| self.now.is_close_to(it)).map(|it| it.0);
            }
            Report { failure, interface: Some(position), ..Report::default() }
        } else {
            // Only mthca's stock lines can belong to a trace, and only its errnos are known.
            let is_mthca = !context.is_mlx4
                && failure.reporter != Reporter::Return
                && failure.qpn.and(failure.group).is_none();
            failure.errno = failure.errno.filter(|_| is_mthca || !failure.is_errno_inferred);
            let card = is_mthca.then(|| self.cards.named(context.source, &out.options));
            let call = card.and_then(|card| card.apply_failure(&failure, context, out));
            if let Some(Cause::AlreadyMember) = failure.cause {
                let event =
                    LogEvent::new(context.line, EventKind::Attach, None).with_result(Ok(()));
                call.is_none().then(|| out.events.push(LogEvent { qpn: failure.qpn, ..event }));
                return;
            }
            Report::of_card(context.source, failure, call)
        };
        self.incidents.report(report, &self.now, &mut out.events);
    }

    fn apply_ipoib(&mut self, mut message: Ipoib, source: &str, out: &mut Output) -> bool {
        let position = match message {
            Ipoib::Group(_, GroupStep::Listed { .. }) => {
                let (name, is_first) = self.listings.next_row();
                let position = self.interface_named(&name);
                // A listing has all of the groups, so those that it does not repeat are gone.
                if is_first {
                    self.interfaces[position].flushed = self.now.tick;
                }
                position
            }
            // Every kind of interface says these.
            Ipoib::LinkReady | Ipoib::LinkNotReady
                if !self.by_name.contains_key(source) && !is_usual_interface(source) =>
            {
                return false;
            }
            _ => self.interface_named(source),
        };
        // After a failed attach, IPoIB reports a failed join too.
        if let Ipoib::Group(
            group,
            step @ (GroupStep::AttachFailed | GroupStep::Failed { send_only: false, .. }),
        ) = message
        {
            let (reporter, errno) = match step {
                GroupStep::Failed { errno, .. } => (Reporter::IpoibJoin, Some(errno)),
                _ => (Reporter::IpoibGroup, None),
            };
            let failure = Failure {
                reporter,
                verb: Some(Verb::Attach),
                group: Some(group),
                errno,
                ..Failure::default()
            };
            let report = Report { failure, interface: Some(position), ..Report::default() };
            if errno.is_none() || self.incidents.would_join(&report, &self.now) {
                self.incidents.report(report, &self.now, &mut out.events);
                message = Ipoib::Group(group, GroupStep::AttachFailed);
            }
        }
        self.interfaces[position].apply(message, &self.now, &mut out.events);
        true
    }

    fn interface_named(&mut self, name: &str) -> usize {
        self.by_name.get(name).copied().unwrap_or_else(|| {
            self.by_name.insert(name.into(), self.interfaces.len());
            self.interfaces.push(Interface::new(name));
            self.interfaces.len() - 1
        })
    }

    fn apply_tool(&mut self, tool: Tool, context: &Context<'_>) -> bool {
        match self.listings.apply(tool, context.source, context.line) {
            News::Nothing => return false,
            News::Listed => {}
            News::Shape(shape) => self.cards.tell_every_card(shape),
            News::Carrier(name, has_carrier) => {
                let position = self.interface_named(&name);
                match has_carrier {
                    true => self.interfaces[position].carrier.add(&self.now),
                    false => self.interfaces[position].no_carrier.add(None, &self.now),
                }
            }
        }
        true
    }

    pub(super) fn finish(&mut self, out: &mut Output) {
        self.cards.all.iter_mut().for_each(|card| card.finish(self.is_current, out));
        self.incidents.close();
        for interface in &mut self.interfaces {
            (interface.lost, interface.runs_backwards) = (self.lost, self.runs_backwards);
            interface.flushed = interface.flushed.max(self.reset);
        }
    }
}
