//! Logs: from text to events, their replay on the model, and the diagnosis.
//!
//! `carrier` undoes what mailers and loggers did to the text, and `grammar` turns it into messages.
//! Each goes to its host's `machine`, or to `sa`, and all write into one `notebook`.

mod card;
mod carrier;
mod dump;
mod event;
mod grammar;
mod incident;
mod ipoib;
mod machine;
pub mod meaning;
mod message;
mod notebook;
mod printk;
mod sa;
mod script;
mod snapshot;
mod trace;
pub mod unstable;

use std::io::{self, Read};
use std::rc::Rc;
use std::time::Duration;

use rustc_hash::FxHashMap;

pub use self::card::{Card, Shape};
pub use self::dump::{Dump, DumpError, LoneEntry};
pub use self::event::{Event, Kind};
pub use self::ipoib::{Interface, Membership, State, Story};
pub use self::machine::Machine;
pub use self::message::Line;
use self::message::{Context, Message};
use self::notebook::Layer;
pub use self::notebook::{Diagnosis, Notebook};
pub use self::printk::{ComparedCall, Field};
pub use self::sa::SaGroup;
use self::sa::SaLog;
pub use self::snapshot::{Snapshot, TableGroup};
use crate::report::Rule;
use crate::report::rules::log as rules;
use crate::text::Pins;

/// Processors stamp their lines slightly out of order. A clock that goes back further has restarted.
const CLOCK_SLACK: Duration = Duration::from_secs(2);
/// What syslog calls a host early in its boot.
const UNNAMED_HOSTS: [&str; 2] = ["localhost", "localhost.localdomain"];

#[derive(Debug, Default)]
pub struct Options {
    /// Overrides what the logs say of a table.
    pub shape: Shape,
    pub pins: Rc<Pins>,
    /// Whether each table is empty where its log begins.
    pub from_reset: bool,
    pub allowed: Vec<&'static Rule>,
    /// Events and calls take memory, so they are kept only for whoever wants them.
    pub keep_events: bool,
    pub keep_calls: bool,
}

/// Reads logs in turn, and makes one picture of them.
#[derive(Debug)]
pub struct Replay {
    options: Options,
    book: Notebook,
    machines: Vec<Machine>,
    /// Each host's latest boot.
    current: FxHashMap<String, usize>,
    /// Whose the lines are that name no host.
    heading: String,
    sa: SaLog,
    recognised: u64,
}

/// What the logs come to.
#[derive(Debug)]
pub struct Picture {
    pub book: Notebook,
    pub machines: Vec<Machine>,
    pub sa_groups: Vec<SaGroup>,
    /// Each traced card of a host's last boot, by its position in `machines` and in their cards.
    pub tables: Vec<([usize; 2], Snapshot)>,
    /// How many messages said something about multicast.
    pub recognised: u64,
}

impl Replay {
    /// `files` names the logs, for messages.
    pub fn new(files: Vec<String>, options: Options) -> Self {
        let book = Notebook::new(files, options.keep_events, &options.allowed);
        let (machines, current, heading, sa) = Default::default();
        Self { options, book, machines, current, heading, sa, recognised: 0 }
    }

    /// Reads the log whose name is at position `file`.
    pub fn read(&mut self, file: usize, input: impl Read) -> io::Result<()> {
        grammar::read(file, input, |message, context| self.hear(message, context))
    }

    fn hear(&mut self, message: Message, context: &Context<'_>) {
        self.book.now += u64::from(message != Message::Heading);
        let is_news = match message {
            Message::Heading => {
                // The first lines may have come before any heading, or have lost theirs.
                if self.heading.is_empty() && !self.current.contains_key(context.host) {
                    self.rename("", context.host);
                }
                context.host.clone_into(&mut self.heading);
                false
            }
            Message::HostNamed(name) => {
                UNNAMED_HOSTS.into_iter().for_each(|old| self.rename(old, &name));
                false
            }
            Message::Sa(message) => self.sa.hear(message, context.line, &mut self.book),
            Message::JournalReboot => {
                for &position in self.current.values() {
                    let machine = &mut self.machines[position];
                    machine.is_current = machine.is_empty();
                }
                false
            }
            // A logger's own marker does not say whose lines it lost.
            Message::LinesLost if context.host.is_empty() => {
                self.machine(context, false);
                let mut positions: Vec<_> = self.current.values().copied().collect();
                positions.sort_unstable();
                positions
                    .into_iter()
                    .for_each(|at| self.machines[at].forget(context.line, &mut self.book));
                false
            }
            message => {
                let position = self.machine(context, message == Message::Boot);
                let (machine, book) = (&mut self.machines[position], &mut self.book);
                machine.watch_clock(context, book);
                if let Message::Garbled { excerpt, .. } = &message {
                    let message = format!(
                        "this looks like a multicast message, but does not parse: `{excerpt}`"
                    );
                    let diagnosis =
                        Diagnosis::new(&rules::UNPARSED_LINE, Layer::Log, context.line, message);
                    book.note(
                        diagnosis.next(
                            "compare it with the original log; docs/logs.md lists the wordings",
                        ),
                    );
                }
                if let Message::LinesLost | Message::Garbled { may_change_table: true, .. } =
                    message
                {
                    machine.forget(context.line, book);
                }
                machine.hear(message, context, &self.options, book)
            }
        };
        self.recognised += u64::from(is_news);
    }

    fn rename(&mut self, old: &str, new: &str) {
        let Some(position) = self.current.remove(old) else { return };
        if let Some(earlier) = self.current.insert(new.into(), position) {
            self.machines[earlier].is_current = false;
            self.machines[position].boot = self.machines[earlier].boot + 1;
        }
        self.machines[position].host = new.into();
    }

    /// The machine that a message is from, which is a new one after a reboot.
    fn machine(&mut self, context: &Context<'_>, is_boot: bool) -> usize {
        let mut boot = 1;
        let host = if context.host.is_empty() { &self.heading } else { context.host };
        if let Some(&position) = self.current.get(host) {
            let machine = &mut self.machines[position];
            let last = std::mem::replace(&mut machine.uptime, Duration::ZERO);
            let went_back =
                context.uptime.is_some_and(|now| now < last.saturating_sub(CLOCK_SLACK));
            if machine.is_empty() || (machine.is_current && !is_boot && !went_back) {
                machine.uptime = context.uptime.unwrap_or(last);
                return position;
            }
            (machine.is_current, boot) = (false, machine.boot + 1);
        }
        let mut machine = Machine::new(host, boot);
        machine.uptime = context.uptime.unwrap_or_default();
        self.current.insert(host.into(), self.machines.len());
        self.machines.push(machine);
        self.machines.len() - 1
    }

    pub fn finish(self) -> Picture {
        let Self { mut book, mut machines, sa, recognised, .. } = self;
        machines.iter_mut().for_each(|machine| machine.diagnose(&sa, &mut book));
        sa.diagnose(&mut book);
        book.diagnoses.sort_by_key(|it| {
            (std::cmp::Reverse(it.finding.severity()), it.evidence.lines.first().copied())
        });

        let mut tables = Vec::new();
        for (position, machine) in machines.iter().enumerate().filter(|(_, it)| it.is_current) {
            let cards = machine.cards.iter().enumerate();
            tables
                .extend(cards.filter_map(|(nth, card)| Some(([position, nth], card.snapshot()?))));
        }
        Picture { book, machines, sa_groups: sa.groups, tables, recognised }
    }
}

impl Picture {
    /// Each traced card, with its machine and its table.
    pub fn traced(&self) -> impl Iterator<Item = (&Machine, &Card, &Snapshot)> + Clone {
        self.tables.iter().map(|([machine, card], snapshot)| {
            (&self.machines[*machine], &self.machines[*machine].cards[*card], snapshot)
        })
    }
}
