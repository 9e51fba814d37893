//! IPoIB's part in multicast, after `ipoib_multicast.c`: one interface, in the default partition.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt::Display;
use std::time::Duration;

use mgm_hw_model::{Gid, Lid, PKey, Qpn};

use super::machine::{Machine, Output, Timer};
use super::multicast::{Core, MemberId};
use crate::driver::{Request, Verb};
use crate::host::{CallError, Datagram};
use crate::subnet::mgid;
use crate::subnet::packet::{Fate, Packet, Unsent};
use crate::subnet::port::{PortEvent, PortState};
use crate::subnet::record::{JoinState, Record, Terms};
use crate::subnet::settings::{JoinOnSend, Stack};
use crate::subnet::timeline::{Consumer, What};
use crate::text::Errno;
use crate::text::wording::ipoib as says;

/// The QP of every host's interface.
const QP: Qpn = Qpn::new(0x404);
const MAX_BACKOFF: Duration = Duration::from_secs(16);
const NO_BACKOFF: Duration = Duration::from_secs(1);
/// Linux leaves a send-only group at the first of its half-minutely checks after this long.
const IDLE_LIMIT: Duration = Duration::from_secs(60);
const MAX_LOGGED_FAILURES: u32 = 20;
/// Stands for the kernel pointer that the log shows.
const ADDRESS_HANDLE: i64 = 0x100_0000_0000;

fn broadcast() -> Gid {
    mgid::broadcast(PKey::DEFAULT)
}

#[derive(Default)]
struct Entry {
    /// It was made by a send, and not asked for.
    is_for_sending: bool,
    member: Option<MemberId>,
    is_joining: bool,
    /// What its address handle was made from.
    record: Option<Record>,
    is_attached: bool,
    /// The last delay, if the last join failed.
    backoff: Option<Duration>,
    not_before: Duration,
    logged_failures: u32,
    held: Vec<Packet>,
    last_sent: Duration,
    /// When it is next checked for idleness. A timer for any other time is an earlier entry's.
    next_check: Option<Duration>,
}

impl Entry {
    fn check_after(&mut self, machine: &mut Machine<'_>, group: Gid, delay: Duration) {
        self.next_check = Some(machine.now + delay);
        machine.after(delay, Timer::IpoibIdle(group));
    }
}

#[derive(Default)]
pub struct Ipoib {
    is_up: bool,
    /// The groups that the IP stack wants. They outlive a flush.
    subscriptions: BTreeSet<Gid>,
    entries: BTreeMap<Gid, Entry>,
    /// The entries, other than the broadcast group's, that may be due for a join.
    due: VecDeque<Gid>,
    joins_in_flight: usize,
    is_flush_due: bool,
}

impl Ipoib {
    /// Its QP, if it believes that to be attached to the group.
    pub fn attached(&self, group: Gid) -> Option<Qpn> {
        self.entries.get(&group).filter(|entry| entry.is_attached).map(|_| QP)
    }

    pub fn is_flushing(&self) -> bool {
        self.is_flush_due
    }

    /// The broadcast group's record. Until there is one, nothing else is joined or sent.
    fn broadcast_record(&self) -> Option<Record> {
        self.entries.get(&broadcast()).filter(|_| !self.is_flush_due)?.record
    }

    pub fn set_up(&mut self, machine: &mut Machine<'_>, core: &mut Core, is_up: bool) {
        if std::mem::replace(&mut self.is_up, is_up) == is_up {
            return;
        }
        if is_up { self.restart(machine, core) } else { self.ask_flush(machine) }
    }

    pub fn subscribe(
        &mut self,
        machine: &mut Machine<'_>,
        core: &mut Core,
        group: Gid,
        is_wanted: bool,
    ) {
        if is_wanted {
            self.subscriptions.insert(group);
        } else {
            self.subscriptions.remove(&group);
        }
        self.reconcile(machine, core, group);
    }

    pub fn send(&mut self, machine: &mut Machine<'_>, packet: Packet) {
        let group = packet.group;
        let may_join = match machine.settings.join_on_send {
            JoinOnSend::Never => false,
            JoinOnSend::Ipv4 => mgid::signature(group) == mgid::IPV4_SIGNATURE,
            JoinOnSend::Always => true,
        };
        let limit = machine.settings.stack.hold_limit();
        self.entries.entry(group).and_modify(|entry| entry.last_sent = machine.now);
        let fate = match self.entries.get(&group) {
            _ if self.broadcast_record().is_none() => Fate::Dropped(Unsent::NoCarrier),
            Some(&Entry { record: Some(record), .. }) => {
                return transmit(machine, packet, record);
            }
            Some(entry) if entry.held.len() >= limit => Fate::Dropped(Unsent::QueueFull(limit)),
            Some(_) => Fate::Held,
            None if may_join => {
                log(machine, says::SEND_ONLY_SETUP.with([group.into()]));
                Fate::Held
            }
            None => Fate::Refused,
        };
        machine.outbox.push(Output::Kept(packet, fate));
        if fate == Fate::Held {
            let new = Entry { is_for_sending: true, last_sent: machine.now, ..Entry::default() };
            let entry = self.entries.entry(group).or_insert(new);
            entry.held.push(packet);
            machine.soon(Timer::IpoibJoin(group));
            let expires = entry.is_for_sending && machine.settings.stack == Stack::Linux6_12;
            if expires && entry.next_check.is_none() {
                entry.check_after(machine, group, IDLE_LIMIT);
            }
        }
    }

    pub fn leave_if_idle(&mut self, machine: &mut Machine<'_>, core: &mut Core, group: Gid) {
        let now = machine.now;
        let entry = self.entries.get_mut(&group).filter(|entry| entry.next_check == Some(now));
        let Some(entry) = entry else { return };
        match (entry.last_sent + IDLE_LIMIT).saturating_sub(now) {
            _ if entry.is_joining => entry.check_after(machine, group, IDLE_LIMIT),
            Duration::ZERO => self.remove(machine, core, group),
            rest => entry.check_after(machine, group, rest),
        }
    }

    pub fn event(&mut self, machine: &mut Machine<'_>, event: PortEvent) {
        let stack = machine.settings.stack;
        if !self.is_up {
            return;
        }
        let flushes = event.flushes_ipoib(stack);
        if stack != Stack::Linux2_6_24 {
            let values = [(event as i64).into(), "mthca0".into(), 1.into()];
            log(machine, says::NUMBERED_EVENT.with(values));
        } else if flushes {
            log(machine, says::PORT_EVENT.with([]));
        } else {
            log(machine, says::PKEY_EVENT.with([1.into()]));
        }
        if flushes {
            self.ask_flush(machine);
        }
    }

    /// Leaves every group, and starts again if the interface is up.
    pub fn flush(&mut self, machine: &mut Machine<'_>, core: &mut Core) {
        if !self.is_flush_due || (self.joins_in_flight > 0 && waits_for_joins(machine)) {
            return;
        }
        let mut groups: Vec<Gid> = self.entries.keys().copied().collect();
        groups.sort_by_key(|&group| group == broadcast());
        machine.tell(What::IpoibFlushed);
        log(machine, says::FLUSHING_GROUPS.with([]));
        groups.into_iter().for_each(|group| self.remove(machine, core, group));
        self.due.clear();
        self.is_flush_due = false;
        machine.mark_all_changed();
        self.restart(machine, core);
    }

    /// Starts the joins that can start, now that `group` may need one.
    pub fn join_task(&mut self, machine: &mut Machine<'_>, core: &mut Core, group: Gid) {
        self.due.push_back(group);
        if machine.port != PortState::Active || self.is_flush_due {
            return;
        }
        let Some(model) = self.broadcast_record() else {
            return self.join(machine, core, broadcast(), Terms::JOIN_ONLY);
        };
        let terms = Terms { qkey: Some(model.qkey), mtu: Some(model.mtu), ..Terms::CREATE };
        let one_at_a_time = machine.settings.stack == Stack::Linux2_6_24;
        while !(one_at_a_time && self.joins_in_flight > 0)
            && let Some(group) = self.due.pop_front()
        {
            self.join(machine, core, group, terms);
        }
    }

    pub fn completed(
        &mut self,
        machine: &mut Machine<'_>,
        core: &mut Core,
        group: Gid,
        result: Result<Record, Errno>,
    ) {
        let stack = machine.settings.stack;
        let Some(entry) = self.entries.get_mut(&group) else { return };
        let (is_for_sending, was_joining) = (entry.is_for_sending, entry.is_joining);
        entry.is_joining = false;
        let values = [group.into(), result.err().unwrap_or(Errno::new(0)).into()];
        match (is_for_sending, stack) {
            (false, _) => log(machine, says::JOIN_COMPLETION.with(values)),
            (true, Stack::Linux2_6_24) => {}
            (true, _) => log(machine, says::SEND_ONLY_COMPLETION.with(values)),
        }
        // The event that voids a membership also brings a flush, and only that joins again.
        if !was_joining {
            return;
        }
        self.joins_in_flight -= 1;
        let attaches = !is_for_sending || stack == Stack::Windows;
        if let Err(errno) = result.and_then(|it| self.finish(machine, group, it, attaches)) {
            self.failed(machine, core, group, errno);
        }
        self.reconcile(machine, core, group);
        let is_flush_due = self.is_flush_due;
        machine.soon(if is_flush_due { Timer::IpoibFlush } else { Timer::IpoibJoin(group) });
    }

    fn ask_flush(&mut self, machine: &mut Machine<'_>) {
        self.is_flush_due = true;
        machine.soon(Timer::IpoibFlush);
    }

    fn restart(&mut self, machine: &mut Machine<'_>, core: &mut Core) {
        let subscriptions = self.subscriptions.clone();
        machine.steps += subscriptions.len();
        for group in [broadcast()].into_iter().chain(subscriptions) {
            self.reconcile(machine, core, group);
        }
    }

    /// Makes a group's entry fit what the IP stack wants. A subscription replaces a send's entry.
    fn reconcile(&mut self, machine: &mut Machine<'_>, core: &mut Core, group: Gid) {
        let is_wanted = group == broadcast() || self.subscriptions.contains(&group);
        match self.entries.get(&group) {
            _ if !self.is_up || self.is_flush_due => return,
            Some(entry) if entry.is_for_sending != is_wanted => return,
            Some(entry) if entry.is_joining && waits_for_joins(machine) => return,
            Some(_) => self.remove(machine, core, group),
            None => {}
        }
        if is_wanted {
            self.entries.insert(group, Entry::default());
        }
        machine.soon(Timer::IpoibJoin(group));
    }

    /// Joins a group, if its entry needs that and is not backing off.
    fn join(&mut self, machine: &mut Machine<'_>, core: &mut Core, group: Gid, terms: Terms) {
        let now = machine.now;
        let Some(entry) = self.entries.get(&group) else { return };
        let has_no_use = entry.is_for_sending && entry.held.is_empty();
        if entry.member.is_some() || now < entry.not_before || has_no_use {
            return;
        }
        let (request, is_logged) = match (entry.is_for_sending, machine.settings.stack) {
            (true, Stack::Linux6_12) => ((JoinState::SEND_ONLY_FULL, terms), true),
            (true, Stack::Linux2_6_24) => ((JoinState::FULL, Terms::JOIN_ONLY), false),
            _ => ((JoinState::FULL, terms), true),
        };
        if is_logged {
            log(machine, says::JOINING.with([group.into()]));
        }
        machine.tell(What::IpoibJoining(group));
        let member = core.join(machine, Consumer::Ipoib, group, request);
        self.joins_in_flight += 1;
        let entry = self.entries.entry(group).or_default();
        (entry.member, entry.is_joining) = (Some(member), true);
    }

    /// Attaches the QP, makes the address handle, and sends what was held.
    fn finish(
        &mut self,
        machine: &mut Machine<'_>,
        group: Gid,
        record: Record,
        attaches: bool,
    ) -> Result<(), Errno> {
        if attaches && let Err(errno) = call(machine, Verb::Attach, group, record.mlid) {
            log(machine, says::ATTACH_ERRNO.with([errno.into()]));
            log(machine, says::ATTACH_FAILED.with([group.into()]));
            return Err(errno);
        }
        let values = [group.into(), ADDRESS_HANDLE.into(), record.mlid.into(), 0.into()];
        log(machine, says::JOINED.with(values));
        let entry = self.entries.entry(group).or_default();
        (entry.record, entry.is_attached, entry.backoff) = (Some(record), attaches, None);
        for packet in std::mem::take(&mut entry.held) {
            transmit(machine, packet, record);
        }
        Ok(())
    }

    /// Backs off for 2, 4, 8, 16, 16... seconds. A send's join soon gives up instead.
    fn failed(&mut self, machine: &mut Machine<'_>, core: &mut Core, group: Gid, errno: Errno) {
        let now = machine.now;
        let is_modern = machine.settings.stack == Stack::Linux6_12;
        let entry = self.entries.entry(group).or_default();
        let is_send_only = entry.is_for_sending && is_modern;
        let is_logged = entry.logged_failures < MAX_LOGGED_FAILURES;
        entry.logged_failures += u32::from(is_logged && !(is_send_only && errno == Errno::EINVAL));
        let member = entry.member.take();

        if entry.is_for_sending && (entry.backoff.take().is_some() || !is_modern) {
            for packet in std::mem::take(&mut entry.held) {
                machine.drop_packet(packet, Unsent::JoinFailed(errno));
            }
        } else {
            let delay = MAX_BACKOFF.min(2 * entry.backoff.unwrap_or(NO_BACKOFF));
            (entry.backoff, entry.not_before) = (Some(delay), now + delay);
            machine.after(delay, Timer::IpoibJoin(group));
        }
        if is_logged {
            let wording = if is_send_only { says::SEND_ONLY_FAILED } else { says::JOIN_FAILED };
            log(machine, wording.with([group.into(), errno.into()]));
        }
        if let Some(member) = member {
            core.leave(machine, member);
        }
    }

    fn remove(&mut self, machine: &mut Machine<'_>, core: &mut Core, group: Gid) {
        let Some(entry) = self.entries.remove(&group) else { return };
        self.joins_in_flight -= usize::from(entry.is_joining);
        if let Some(member) = entry.member {
            core.leave(machine, member);
        }
        if let Some(record) = entry.record.filter(|_| entry.is_attached) {
            log(machine, says::LEAVING.with([group.into()]));
            if let Err(errno) = call(machine, Verb::Detach, group, record.mlid) {
                log(machine, says::DETACH_FAILED.with([errno.into()]));
            }
        }
        log(machine, says::DELETING.with([group.into()]));
        for packet in entry.held {
            machine.drop_packet(packet, Unsent::EntryDeleted);
        }
    }
}

/// 2.6.24 cancels a join in flight when its entry goes. Later kernels let it end first.
fn waits_for_joins(machine: &Machine<'_>) -> bool {
    machine.settings.stack != Stack::Linux2_6_24
}

fn call(machine: &mut Machine<'_>, verb: Verb, group: Gid, lid: Lid) -> Result<(), Errno> {
    machine.consumer_call(Request::with_lid(verb, QP, group, lid)).map_err(|error| match error {
        CallError::Errno(errno) => errno,
        CallError::Stopped => Errno::EIO,
    })
}

fn transmit(machine: &mut Machine<'_>, packet: Packet, record: Record) {
    let datagram = Datagram::to(packet.group).with_sender(QP);
    machine.transmit(packet, datagram.with_lid(record.mlid).with_qkey(record.qkey));
}

fn log(machine: &mut Machine<'_>, line: impl Display) {
    machine.log(format_args!("ib0: {line}"));
}
