//! One host from one boot to the next: its cards and its interfaces.

use std::time::Duration;

use mgm_hw_model::Gid;
use rustc_hash::FxHashMap;

use super::card::{Card, Shape};
use super::carrier::WallClock;
use super::event::{Event, Kind};
use super::incident::{Cause, Incidents, Report, Voice};
use super::ipoib::{Interface, Membership, State, Story};
use super::meaning::{Groups, Mgid, Numbered, Role};
use super::message::{CardNews, Complaint, Context, Failure, Ipoib, Message, Record, Tool};
use super::notebook::{Diagnosis, Evidence, Layer, Notebook, Tick};
use super::printk::Known;
use super::sa::SaLog;
use super::trace::Failed;
use super::{CLOCK_SLACK, Line, Options};
use crate::report::Severity;
use crate::report::rules::log as rules;

/// Far more than any host has. Further names share the last card.
const MAX_CARDS: usize = 64;

#[derive(Debug, Default)]
pub struct Machine {
    /// Empty if the log does not say.
    pub host: String,
    /// Which of the host's boots in the logs this is, from 1.
    pub boot: u32,
    /// Whether no later boot follows it.
    pub is_current: bool,
    pub cards: Vec<Card>,
    pub interfaces: Vec<Interface>,
    /// What `ibv_devinfo` says of each device.
    pub devices: Vec<Device>,
    pub(super) uptime: Duration,
    /// Syslog's time on its latest line that had one, and that line's file.
    clock: Option<(WallClock, usize)>,
    by_name: FxHashMap<String, usize>,
    /// The shape of a card that has not told its own.
    shape: Shape,
    incidents: Incidents,
    /// When lines were last lost, and when the only card was last reset.
    lost: Tick,
    reset: Tick,
    /// Failures of commands that have nothing to do with multicast.
    other_failures: Option<(Failure, Evidence)>,
    invalid_addresses: (Vec<Gid>, Evidence),
}

#[derive(Debug, Default)]
pub struct Device {
    pub name: String,
    pub groups: Option<u32>,
    pub qps_per_group: Option<u32>,
}

/// The start of a sentence about an interface or a card.
pub fn label(host: &str, name: &str) -> String {
    match (host, name) {
        ("", "") => String::new(),
        ("", only) | (only, "") => format!("{only}: "),
        _ => format!("{name} on {host}: "),
    }
}

impl Machine {
    pub(super) fn new(host: &str, boot: u32) -> Self {
        Self { host: host.into(), boot, is_current: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.cards.is_empty() && self.interfaces.is_empty() && self.devices.is_empty()
    }

    pub fn ending(&self, interface: &Interface, group: Gid, story: &Story) -> State {
        interface.ending(group, story, self.lost, self.reset)
    }

    /// The groups that an interface's QP should be attached to now.
    pub fn inferred<'a>(&self, interface: &'a Interface) -> Vec<(Gid, &'a Story)> {
        let mut stories = interface.stories();
        stories.retain(|&(group, story)| {
            story.membership == Membership::Full
                && self.ending(interface, group, story) == State::Joined
        });
        stories
    }

    /// The card of that name. Lines that name none are about the first.
    fn card(&mut self, name: &str, options: &Options) -> &mut Card {
        let is_it = |card: &Card| name.is_empty() || card.name.is_empty() || card.name == name;
        let position = self.cards.iter().position(is_it).unwrap_or_else(|| {
            if self.cards.len() < MAX_CARDS {
                let reset = (options.from_reset && self.lost == 0).then(Line::default);
                self.cards.push(Card::new(name, reset, self.shape, options));
            }
            self.cards.len() - 1
        });
        let card = &mut self.cards[position];
        if card.name.is_empty() {
            card.name.push_str(name);
        }
        card
    }

    /// Says whether the message told anything about multicast.
    pub(super) fn hear(
        &mut self,
        message: Message,
        context: &Context<'_>,
        options: &Options,
        book: &mut Notebook,
    ) -> bool {
        match message {
            Message::Printk(verb, line) => {
                self.card(context.source, options).hear_printk(verb, line, context, book)
            }
            Message::Trace(record) => self.hear_trace(record, context, options, book),
            Message::Complaint(complaint) => self.hear_complaint(complaint, context, options, book),
            Message::Card(news) => return self.hear_news(news, context, options, book),
            Message::Ipoib(message) => return self.hear_ipoib(message, context, book),
            Message::Tool(tool) => return self.hear_tool(tool, context),
            Message::RenamedFrom(old) => {
                if let Some(position) = self.by_name.remove(&old) {
                    self.by_name.insert(context.source.into(), position);
                    self.interfaces[position].name = context.source.into();
                    self.incidents.rename(&old, context.source);
                }
                return false;
            }
            _ => return false,
        }
        true
    }

    /// Warns if the lines run backwards, since an old success would then pass for a recovery.
    pub(super) fn watch_clock(&mut self, context: &Context<'_>, book: &mut Notebook) {
        let Some(now) = context.clock else { return };
        let last = self.clock.replace((now, context.line.file));
        let last = last.filter(|&(_, file)| file == context.line.file);
        if last.and_then(|(last, _)| now.before(last)).is_some_and(|step| step > CLOCK_SLACK) {
            let message = format!(
                "{}the time goes back, and lines are read as oldest first, so a recovery may be none",
                label(&self.host, "")
            );
            let warning = Diagnosis::new(&rules::OUT_OF_ORDER, Layer::Log, context.line, message);
            book.note(
                warning.next("if this is from journalctl -r, reverse it: tac LOG | mgm replay -"),
            );
        }
    }

    /// Lines were lost, so nothing is known any more.
    pub(super) fn forget(&mut self, line: Line, book: &mut Notebook) {
        self.lost = book.now;
        self.cards.iter_mut().for_each(|card| card.forget(book));
        if !self.is_empty() {
            let message = format!(
                "{}lines were lost, so what the table holds is unknown from here",
                label(&self.host, "")
            );
            let note = Diagnosis::new(&rules::LINES_LOST, Layer::Log, line, message);
            book.note(note.next("capture it again with dmesg -w, and a larger log_buf_len"));
        }
    }

    fn hear_trace(
        &mut self,
        record: Record,
        context: &Context<'_>,
        options: &Options,
        book: &mut Notebook,
    ) {
        let serving = self.cards.iter().position(|card| card.is_serving(context.task));
        let card = match serving.filter(|_| context.source.is_empty()) {
            Some(position) => &mut self.cards[position],
            None => self.card(context.source, options),
        };
        let Some(failed) = card.hear_trace(record, context, book) else { return };
        let report = Report { card: card.name.clone(), ..Report::default() };
        let report = match failed {
            Failed::Command(opcode, failure) => {
                let cause = Some(Cause::Command(opcode, failure));
                Report { voice: Voice::CommandTrace, cause, ..report }.during(card.open_call())
            }
            Failed::Call(call, event, errno, cause) => {
                Report { voice: Voice::Return, errno: Some(errno), cause, ..report }
                    .during(Some((call, event)))
            }
        };
        self.incidents.report(report, context.line, book);
    }

    fn hear_complaint(
        &mut self,
        complaint: Complaint,
        context: &Context<'_>,
        options: &Options,
        book: &mut Notebook,
    ) {
        let call = match context.is_mlx4 {
            true => None,
            false => self.card(context.source, options).hear_complaint(complaint, context, book),
        };
        match (complaint, call) {
            (Complaint::AlreadyMember(_), Some(_)) => {}
            (Complaint::AlreadyMember(qpn), None) => {
                let event = Event::new(context.line, Kind::Attach, None).with_result(Ok(()));
                book.events.push(Event { qpn: Some(qpn), ..event });
            }
            _ => self.incidents.report(
                Report::of(complaint, context.source).during(call),
                context.line,
                book,
            ),
        }
    }

    fn hear_news(
        &mut self,
        news: CardNews,
        context: &Context<'_>,
        options: &Options,
        book: &mut Notebook,
    ) -> bool {
        let (line, name) = (context.line, context.source);
        let failed = |what: String| {
            let message = format!("{}{what}", label(context.host, name));
            Diagnosis::new(&rules::CARD_FAILED, Layer::Firmware, line, message)
                .next("read the lines before it: dmesg | grep -E 'mthca|mlx4'; and check the firmware's version")
        };
        match news {
            CardNews::OtherFailure(failure) if !failure.is_the_cards_own() => return false,
            CardNews::OtherFailure(failure) => {
                self.other_failures.get_or_insert((failure, Evidence::default())).1.add(line);
                return false;
            }
            CardNews::ProbeFailed(errno) => book.note(failed(format!(
                "the probe failed with {}, so the card is not in use. That is no multicast fault",
                Numbered(errno)
            ))),
            CardNews::TableInitFailed => book.note(
                failed("the driver could not set up its multicast table".into())
                    .severity(Severity::Error),
            ),
            CardNews::Catastrophe => {
                book.note(failed(
                    "the card met a catastrophic error, and the driver's restart empties its table"
                        .into(),
                ));
                self.restart(name, None, options, book);
            }
            _ if context.is_mlx4 => return false,
            CardNews::Probe => self.restart(name, Some(line), options, book),
            CardNews::Init(geometry) => {
                self.restart(name, Some(line), options, book);
                self.card(name, options).hardware.tell(geometry.into());
            }
            CardNews::EveryTable(geometry) => self.tell_every_card(geometry.into()),
            CardNews::Profile { entries, entry_size } => {
                let shape =
                    Shape { entries: Some(entries), heads: None, entry_size: Some(entry_size) };
                self.card(name, options).hardware.tell(shape);
            }
            CardNews::Bucket(group, value) => {
                self.card(name, options)
                    .bench(book)
                    .observe_bucket(group, Known { value, since: line });
            }
            CardNews::MisprintedLimit => self.card(name, options).has_misprint = true,
        }
        true
    }

    /// Starts a card afresh. Its table is known to be empty only if the log shows the restart.
    fn restart(&mut self, name: &str, reset: Option<Line>, options: &Options, book: &mut Notebook) {
        let shape = self.shape;
        let card = self.card(name, options);
        card.finish(book);
        *card = Card::new(&card.name, reset, shape, options);
        // With two cards, the log does not say which interfaces are this one's.
        if self.cards.len() == 1 {
            self.reset = book.now;
        }
    }

    fn hear_ipoib(&mut self, message: Ipoib, context: &Context<'_>, book: &mut Notebook) -> bool {
        let position = match self.by_name.get(context.source) {
            Some(&position) => position,
            // Every kind of interface says this.
            None if message == Ipoib::LinkReady => return false,
            None => {
                self.by_name.insert(context.source.into(), self.interfaces.len());
                self.interfaces.push(Interface::new(context.source));
                self.interfaces.len() - 1
            }
        };
        self.interfaces[position].hear(message, context, &mut self.incidents, book);
        true
    }

    fn hear_tool(&mut self, tool: Tool, context: &Context<'_>) -> bool {
        if let Tool::LinkAddress(group) = tool {
            if Mgid(group).role() == Role::Invalid {
                self.invalid_addresses.0.push(group);
                self.invalid_addresses.1.add(context.line);
            }
            return true;
        }
        let is_new = match (tool, self.devices.last()) {
            (Tool::MaxGroups(_), Some(last)) => last.groups.is_some(),
            (Tool::MaxQpsPerGroup(_), Some(last)) => last.qps_per_group.is_some(),
            _ => true,
        };
        if is_new {
            self.devices.push(Device { name: context.source.into(), ..Device::default() });
        }
        let Some(device) = self.devices.last_mut() else { return false };
        match tool {
            Tool::MaxGroups(groups) => device.groups = Some(groups),
            Tool::MaxQpsPerGroup(qps) => device.qps_per_group = Some(qps),
            _ => return false,
        }
        if let Some(shape) = device.shape() {
            self.tell_every_card(shape);
        }
        true
    }

    fn tell_every_card(&mut self, shape: Shape) {
        self.shape = shape;
        let unused = self.cards.iter_mut().filter(|card| !card.is_traced());
        unused.for_each(|card| card.hardware.tell(card.hardware.stated().or(shape)));
    }

    pub(super) fn diagnose(&mut self, sa: &SaLog, book: &mut Notebook) {
        let host = match (self.boot, self.is_current) {
            (1, true) => self.host.clone(),
            (boot, _) if self.host.is_empty() => format!("boot {boot}"),
            (boot, _) => format!("{}, boot {boot}", self.host),
        };
        self.cards.iter_mut().for_each(|card| card.finish(book));
        self.interfaces.iter().for_each(|interface| interface.diagnose(&host, sa, book));
        let joined_after = |name: &str, group, time| {
            self.by_name
                .get(name)
                .is_some_and(|&at| self.interfaces[at].has_joined_after(group, time))
        };
        self.incidents.diagnose(&host, self.other_failures.is_some(), joined_after, book);

        let who = label(&host, "");
        if let Some((failure, evidence)) = self.other_failures.take() {
            let message = format!(
                "{who}firmware commands that are not about multicast fail, the first with {failure}"
            );
            let diagnosis = Diagnosis::new(&rules::CARD_FAILED, Layer::Firmware, evidence, message);
            book.note(diagnosis.next("see whether the card answers: ibv_devinfo; if not, reload the driver or reset the card"));
        }
        let (groups, evidence) = std::mem::take(&mut self.invalid_addresses);
        if !groups.is_empty() {
            let message = format!(
                "{who}the link addresses include {}. IPoIB ignores such an address, and never joins the group",
                Groups(&groups)
            );
            let diagnosis = Diagnosis::new(&rules::INVALID_MGID, Layer::Ipoib, evidence, message);
            book.note(diagnosis.about(groups.first().copied(), None).next(
                "check that the IPoIB module was built for this kernel: modinfo ib_ipoib; uname -r",
            ));
        }
    }
}

impl Device {
    /// The table that the limits imply, if the device is one that we model.
    pub fn shape(&self) -> Option<Shape> {
        let shape = Shape {
            entries: Some(self.groups?),
            ..Shape::with_slots(self.qps_per_group? as usize)?
        };
        let is_ours = self.name.is_empty() || self.name.starts_with("mthca");
        Some(shape).filter(|shape| is_ours && shape.geometry().is_ok())
    }
}
