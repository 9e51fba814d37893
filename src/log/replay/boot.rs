//! One host from one boot to the next: its cards and its interfaces.

use std::collections::BTreeMap;
use std::time::Duration;

use mgm_hw_model::Gid;
use rustc_hash::FxHashMap;

use super::card::LoggedCard;
use super::crashes::Crashes;
use super::event::{EventKind, LogEvent};
use super::evidence::{Evidence, Known, Tick};
use super::facts::{CardFacts, ReplayOptions, Shape};
use super::incident::{FailureReport, Incidents};
use super::interface::{GroupHistory, GroupState, Interface, Membership};
use super::listings::{Listings, News};
use super::observations::{Observations, Remark};
use crate::log::input::WallClock;
use crate::log::parse::{
    CardMessage, CommandFailure, DriverError, GroupStep, Ipoib, Line, Message, MessageContext,
    Module, Notice, Tool, TraceLine,
};

/// Processors stamp their lines slightly out of order, but by no more than this.
pub const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// Far more than any host has. Further names share the last card.
const MAX_CARDS: usize = 64;

#[derive(Debug, Default)]
pub struct Boot {
    /// Empty if the log does not say.
    pub host: String,
    /// Which of the host's boots in the logs this is, from 1.
    pub number: u32,
    /// Whether no later boot follows it.
    pub is_current: bool,
    pub cards: Vec<LoggedCard>,
    pub interfaces: Vec<Interface>,
    /// What `ibv_devinfo` says of each device.
    pub devices: Vec<DeviceInfo>,
    pub(super) uptime: Duration,
    /// Syslog's time on its latest line that had one, and that line's file.
    clock: Option<(WallClock, usize)>,
    by_name: FxHashMap<String, usize>,
    /// The shape of a card that has not told its own.
    shape: Shape,
    pub incidents: Incidents,
    /// Each notice, with the card or the interface that printed it.
    pub notices: BTreeMap<(String, Notice), (Module, Evidence)>,
    pub crashes: Crashes,
    pub listings: Listings,
    /// The first two numbers of the kernel's version, if its banner is in the log.
    pub kernel: Option<[u32; 2]>,
    pub(super) looked_at: Tick,
    /// When lines were last lost, and when the only card was last reset.
    lost: Tick,
    reset: Tick,
    /// Failures of commands that have nothing to do with multicast.
    pub other_failures: Option<(CommandFailure, Evidence)>,
    /// Whether one of them was a timeout or an internal error.
    pub is_card_stuck: bool,
}

#[derive(Debug, Default)]
pub struct DeviceInfo {
    pub name: String,
    pub groups: Option<u32>,
    pub qps_per_group: Option<u32>,
}

impl Boot {
    pub(super) fn new(host: &str, number: u32) -> Self {
        Self { host: host.into(), number, is_current: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.cards.is_empty()
            && self.interfaces.is_empty()
            && self.devices.is_empty()
            && self.listings.addresses().next().is_none()
    }

    pub fn ending(&self, interface: &Interface, group: Gid, history: &GroupHistory) -> GroupState {
        interface.ending(group, history, self.lost, self.reset)
    }

    /// The groups that an interface's QP should be attached to now.
    pub fn inferred<'a>(&self, interface: &'a Interface) -> Vec<(Gid, &'a GroupHistory)> {
        let mut histories = interface.histories();
        histories.retain(|&(group, history)| {
            history.membership == Membership::Full
                && self.ending(interface, group, history) == GroupState::Joined
        });
        histories
    }

    /// The card of that name. Lines that name none are about the first.
    fn card(&mut self, name: &str, options: &ReplayOptions) -> &mut LoggedCard {
        let is_it =
            |card: &LoggedCard| name.is_empty() || card.name.is_empty() || card.name == name;
        let position = self.cards.iter().position(is_it).unwrap_or_else(|| {
            if self.cards.len() < MAX_CARDS {
                let reset = (options.from_reset && self.lost == 0).then(Line::default);
                self.cards.push(LoggedCard::new(name, reset, CardFacts::new(self.shape, options)));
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
    pub(super) fn apply(
        &mut self,
        message: Message,
        context: &MessageContext<'_>,
        options: &ReplayOptions,
        out: &mut Observations,
    ) -> bool {
        match message {
            Message::Printk(verb, line) => {
                self.card(context.source, options).apply_printk(verb, line, context, out)
            }
            Message::Trace(record) => self.apply_trace(record, context, options, out),
            Message::DriverError(error) => self.apply_error(error, context, options, out),
            Message::Card(message) => return self.apply_card(message, context, options, out),
            Message::Ipoib(message) => return self.apply_ipoib(message, context, out),
            Message::Tool(tool) => return self.apply_tool(tool, context, out),
            Message::Notice(notice) => {
                let entry = self.notices.entry((context.source.into(), notice));
                entry.or_insert((context.module, Evidence::default())).1.add(context.line);
                if notice.empties_table() {
                    self.restart(context.source, None, options, out);
                }
                if let Notice::MckeyJoined(group) = notice {
                    out.events.push(
                        LogEvent::new(context.line, EventKind::JoinOk, Some(group))
                            .with_result(Ok(())),
                    );
                }
            }
            Message::Boot(version) => {
                self.kernel = Some(version);
                return false;
            }
            Message::Crash(crash) => {
                self.crashes.begin(crash, context.line);
                return false;
            }
            Message::Frame(frame) => return self.crashes.add_frame(frame, context.line),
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
    pub(super) fn watch_clock(&mut self, context: &MessageContext<'_>, out: &mut Observations) {
        let Some(now) = context.clock else { return };
        let last = self.clock.replace((now, context.line.file));
        let last = last.filter(|&(_, file)| file == context.line.file);
        if last.and_then(|(last, _)| now.before(last)).is_some_and(|step| step > CLOCK_SLACK) {
            out.remark(context.line, Remark::ClockWentBack { host: self.host.clone() });
        }
    }

    /// Lines were lost, so nothing is known any more.
    pub(super) fn forget(&mut self, when: Tick, line: Line, out: &mut Observations) {
        self.lost = when;
        self.cards.iter_mut().for_each(|card| card.forget(out));
        if !self.is_empty() {
            out.remark(line, Remark::LinesLost { host: self.host.clone() });
        }
    }

    fn apply_trace(
        &mut self,
        record: TraceLine,
        context: &MessageContext<'_>,
        options: &ReplayOptions,
        out: &mut Observations,
    ) {
        let serving = self.cards.iter().position(|card| card.is_serving(context.task));
        let card = match serving.filter(|_| context.source.is_empty()) {
            Some(position) => &mut self.cards[position],
            None => self.card(context.source, options),
        };
        if let Some(report) = card.apply_trace(record, context, out) {
            self.incidents.report(report, context.line, out);
        }
    }

    fn apply_error(
        &mut self,
        error: DriverError,
        context: &MessageContext<'_>,
        options: &ReplayOptions,
        out: &mut Observations,
    ) {
        let call =
            match context.module == Module::Mlx4 || matches!(error, DriverError::Mlx5Failed(..)) {
                true => None,
                false => self.card(context.source, options).apply_error(error, context, out),
            };
        match (error, call) {
            (DriverError::AlreadyMember(_), Some(_)) => {}
            (DriverError::AlreadyMember(qpn), None) => {
                let event =
                    LogEvent::new(context.line, EventKind::Attach, None).with_result(Ok(()));
                out.events.push(LogEvent { qpn: Some(qpn), ..event });
            }
            _ => self.incidents.report(
                FailureReport::of(error, context).during(call),
                context.line,
                out,
            ),
        }
    }

    fn apply_card(
        &mut self,
        message: CardMessage,
        context: &MessageContext<'_>,
        options: &ReplayOptions,
        out: &mut Observations,
    ) -> bool {
        let (line, name) = (context.line, context.source);
        match message {
            CardMessage::OtherFailure(failure) => {
                self.other_failures.get_or_insert((failure, Evidence::default())).1.add(line);
                self.is_card_stuck |= failure.is_the_cards_own();
            }
            _ if context.module == Module::Mlx4 => {}
            CardMessage::Probe => self.restart(name, Some(line), options, out),
            CardMessage::Init(geometry) => {
                self.restart(name, Some(line), options, out);
                self.card(name, options).facts.tell(geometry.into());
            }
            CardMessage::EveryTable(geometry) => self.tell_every_card(geometry.into()),
            CardMessage::Profile { entries, entry_size } => {
                let shape = Shape {
                    entries: Some(entries),
                    entry_size: Some(entry_size),
                    ..Shape::default()
                };
                self.card(name, options).facts.tell(shape);
            }
            CardMessage::Bucket(group, value) => {
                let bucket = Known { value, since: line };
                self.card(name, options).facts.observe_bucket(group, bucket, out);
            }
            CardMessage::MisprintedLimit => self.card(name, options).has_misprint = true,
        }
        true
    }

    /// Starts a card afresh. Its table is known to be empty only if the log shows the restart.
    fn restart(
        &mut self,
        name: &str,
        reset: Option<Line>,
        options: &ReplayOptions,
        out: &mut Observations,
    ) {
        let shape = self.shape;
        let card = self.card(name, options);
        card.finish(false, out);
        *card = LoggedCard::new(&card.name, reset, CardFacts::new(shape, options));
        // With two cards, the log does not say which interfaces are this one's.
        if self.cards.len() == 1 {
            self.reset = out.now;
        }
    }

    fn apply_ipoib(
        &mut self,
        message: Ipoib,
        context: &MessageContext<'_>,
        out: &mut Observations,
    ) -> bool {
        if let Ipoib::Group(_, GroupStep::Listed { .. }) = message {
            let (name, is_first) = self.listings.next_row();
            let position = self.interface_named(&name);
            self.interfaces[position].note_listing(is_first, out.now);
            self.interfaces[position].apply(message, context, &mut self.incidents, out);
            return true;
        }
        let position = match self.by_name.get(context.source) {
            Some(&position) => position,
            // Every kind of interface says this.
            None if message == Ipoib::LinkReady => return false,
            None => self.interface_named(context.source),
        };
        self.interfaces[position].apply(message, context, &mut self.incidents, out);
        true
    }

    fn interface_named(&mut self, name: &str) -> usize {
        *self.by_name.entry(name.into()).or_insert_with(|| {
            self.interfaces.push(Interface::new(name));
            self.interfaces.len() - 1
        })
    }

    fn apply_tool(
        &mut self,
        tool: Tool,
        context: &MessageContext<'_>,
        out: &mut Observations,
    ) -> bool {
        if matches!(tool, Tool::Device | Tool::MaxGroups(_) | Tool::MaxQpsPerGroup(_)) {
            return self.apply_device(&tool, context);
        }
        match self.listings.apply(tool, context.line) {
            News::Nothing => return false,
            News::Listed => {}
            News::Carrier(name, has_carrier) => {
                let position = self.interface_named(&name);
                self.interfaces[position].note_carrier(has_carrier, context.line, out.now);
            }
        }
        true
    }

    fn apply_device(&mut self, tool: &Tool, context: &MessageContext<'_>) -> bool {
        let is_new = match (tool, self.devices.last()) {
            (Tool::MaxGroups(_), Some(last)) => last.groups.is_some(),
            (Tool::MaxQpsPerGroup(_), Some(last)) => last.qps_per_group.is_some(),
            _ => true,
        };
        if is_new {
            self.devices.push(DeviceInfo { name: context.source.into(), ..DeviceInfo::default() });
        }
        let Some(device) = self.devices.last_mut() else { return false };
        match *tool {
            Tool::MaxGroups(groups) => device.groups = Some(groups),
            Tool::MaxQpsPerGroup(qps) => device.qps_per_group = Some(qps),
            _ => return true,
        }
        if let Some(shape) = device.shape() {
            self.tell_every_card(shape);
        }
        true
    }

    fn tell_every_card(&mut self, shape: Shape) {
        self.shape = shape;
        let unused = self.cards.iter_mut().filter(|card| !card.is_traced());
        unused.for_each(|card| card.facts.tell(card.facts.stated().or(shape)));
    }

    pub fn interface(&self, name: &str) -> Option<&Interface> {
        Some(&self.interfaces[*self.by_name.get(name)?])
    }

    pub(super) fn finish(&mut self, out: &mut Observations) {
        self.cards.iter_mut().for_each(|card| card.finish(self.is_current, out));
        self.incidents.close();
    }
}

impl DeviceInfo {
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
